"""Real `dbt build`s of exported models. dbt is slow to start, so each project holds many specs."""

import itertools
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from projects import ADAPTERS, Project, assert_green, dbt, having, lint

import samples
import sqlenc
from harness import Fitted, assert_same, differences
from sqlenc.dbt import export, export_again
from sqlenc.encoders import TYPES

EXAMPLES = Path(__file__).parents[2] / "examples"
BOTH = "duckdb,postgresql"
on_both = pytest.mark.parametrize("engine", list(ADAPTERS), indirect=True)
on_duckdb = pytest.mark.parametrize("engine", ["duckdb"], indirect=True)


def on(column, *kinds, **options):
    return [{"type": kind, "columns": [column], **options} for kind in kinds]


CODES = ["ordinal", "one_hot", "rank_hot", "helmert", "backward_difference", "polynomial", "binary", "gray", "base_n"]
EVERY_TYPE = [
    *on("shop", "target", "count", "histogram", "woe", "bin_count", "hash"),
    *on("shop", "target", prefix="pooled", smoothing=2, min_count=3, noise={"gaussian": 0.25}),
    *on("shop", "bin_count", prefix="sketched", sketch={"width": 5, "depth": 2}),
    *on("shop", "ordinal", prefix="grouped", min_count=5),
    *on("shop", "one_hot", prefix="top", max_categories=4),
    *on("shop", "dummy", prefix="first"),
    *on("shop", "effect", prefix="versus"),
    *on("shop", *CODES),
    *on("zip", "target", parents=["city"], smoothing=3),
    *on("tags", "multi_hot", min_count=12),
    *on("phrase", "hash", layout="wide", buckets=4, tokens=True),
    {"type": "joint", "columns": ["shop", "city"], "passes": 1},
]
SMALL = on("shop", "target", "count")
LONG = "a name so long that nothing fits beside it in the names of PostgreSQL"
SPECS = {
    "kfold": samples.spec("kfold", "binary", encoders=EVERY_TYPE),
    "holdout": samples.spec("holdout", "regression", "copies", on("shop", "quantile")),
    "time": samples.spec("time", "multiclass", encoders=SMALL),
    "window": samples.spec("window", "binary", "share", SMALL),
    "shuffle": samples.spec("shuffle", "binary", encoders=SMALL) | {"id": "uid"},
    "leave_one_out": samples.spec("leave_one_out", "regression", encoders=SMALL),
    LONG: samples.spec("in_sample", "binary", encoders=SMALL),
    "timed": {
        "id": "id",
        "target": "clicked",
        "keep": "none",
        "training": {"scheme": "expanding", "time": "moment", "delay": "12h", "as_of": "row"},
        "encoders": [
            *on("shop", "target", windows=["9d", "all"], half_life="3d"),
            *on("city", "count", "recency", delay=0),
            *on("city", "aggregate", of="price", stats=["mean", "std", "max"], windows="7d"),
            *on("city", "aggregate", of="shop", stats="distinct", windows="5d"),
        ],
    },
    "derived": {
        "id": ["uid", "id"],
        "training": {"scheme": "kfold"},
        "where": "tick <> 3 -- {{ not this }}",
        "target": ["clicked", "plan"],
        "keep": ["band"],
        "derive": {
            "town": {"from": "shop", "clean": ["trim", "lower"]},
            "weekday": {"from": "day", "part": "weekday"},
            "band": {"from": "size", "bins": 3},
            "initial": {"sql": "case when colour <> 'a  (b' then substr(colour, 1, 1) end"},
        },
        "encoders": [
            {"type": "target", "columns": ["town", "weekday"], "crosses": 2},
            *on("band", "woe", monotonic="auto", target="clicked"),
            *on("initial", "count"),
        ],
    },
}
SPARSE = {"id": "id", "encoders": on("phrase", "hash", layout="sparse", tokens=True, buckets=3, signed=True)}
AWKWARD = [
    *("New York", "new_york", "O'Hare", "3rd", "US", "us", "東京", "a\\", ":x", "5%", "%s", 'say "no"', "a;b", "no"),
    *("{{ 1 }}", "{% raw %}", "{% endraw %}", "{# note", "{{{", "{\r", "{{ ref('x') }}", "a\nb", "a\r\nb", "a\u2028b"),
    *("x" * 79 + "1", "x" * 79 + "2", "-- c", "# d: e"),
]


def texts(rows, key):
    return rows.set_index(key).sort_index().filter(["band", "uid"]).astype("string").reset_index(drop=True)


@on_both
def test_every_encoder_and_scheme_gives_what_sqlenc_gives(engine, tmp_path):
    assert {each["type"] for spec in SPECS.values() for each in spec["encoders"]} == set(TYPES)
    assert {spec["training"]["scheme"] for spec in SPECS.values()} == {s["scheme"] for s in samples.SCHEMES.values()}
    project, frame, new = Project(engine, tmp_path), samples.sample(), samples.new_rows()
    new["moment"] = samples.sample(5, len(new))["moment"] + pd.Timedelta(days=4)  # some are after the last of `frame`
    engine.put(frame, "history"), engine.put(new, "today")
    names = {
        name: project.export(
            name, spec, frame, "history", "today", max_unseen=1, dialect=dialect, score_sample=new
        ).name
        for (name, spec), dialect in zip(SPECS.items(), itertools.cycle([engine.name, BOTH]))
    }
    project.export("sparse", SPARSE, frame, "history", "today", incremental=True)
    # An engine that allows few joins.
    limits = f"{{% set parent = '{engine.name}' %}}{{% set max_joins = 1 %}}"
    (limited := tmp_path / "limited.sql").write_text(limits)
    staged = {"id": "id", "keep": "none", "encoders": on("shop", "count") + on("member", "count", unseen="error")}
    project.export("staged", staged, frame, "history", "today", dialect=str(limited), max_unseen=1)
    key, column, kept = 'the {{ "id" }}', 'it\'s {% a %} "column"', "{# kept"
    text = pd.DataFrame({key: range(len(AWKWARD)), column: AWKWARD, kept: 1})
    awkward = {"id": key, "encoders": on(column, "one_hot", "hash")}
    project.export("{{ awkward }}", awkward, text, engine.put(text), engine.put(text), incremental=True, dialect=BOTH)

    assert_green(project.run("build" if engine.name == "postgresql" else "run"))  # the next tests try DuckDB's checks

    manifest = project.manifest()
    for name, spec in SPECS.items():
        own = sqlenc.Encoder(spec)
        for output, expected in [("train", own.fit_transform(frame)), ("scored", own.transform(new))]:
            table = f"{names[name]}_{output}"
            found, first = engine.get(table), np.ravel(spec["id"])[-1]
            pd.testing.assert_frame_equal(*(texts(rows, first) for rows in (found, expected)))
            assert_same(*(rows.drop(columns=texts(rows, first).columns) for rows in (found, expected)), first)
            assert list(manifest[table]["columns"]) == list(expected.columns)
            assert all(each["description"] for each in manifest[table]["columns"].values())
    assert "(kfold, folds: 3, seed: 7)" in manifest["kfold_train"]["columns"]["shop_target"]["description"]
    assert "as of the row's time." in manifest["timed_scored"]["columns"]["city_count"]["description"]
    assert "all other rows" in manifest["kfold_train"]["columns"]["shop_count"]["description"]
    for name, node in manifest.items():
        assert len(name) + len("__dbt_backup") * (node["resource_type"] == "model") <= 63

    assert_same(engine.get("staged_scored"), sqlenc.Encoder(staged).fit(frame).transform(new))

    expected = sorted(Fitted(engine, SPARSE, frame).score(new).itertuples(index=False))
    assert sorted(engine.get("sparse_scored").drop(columns="fitted_at").itertuples(index=False)) == expected

    own = sqlenc.Encoder(awkward)
    expected = own.fit_transform(text)
    assert_same(engine.get("awkward_train"), expected, key)
    assert_same(engine.get("awkward_scored").drop(columns="fitted_at"), expected, key)
    assert (expected[own.columns[:-1]].sum(axis=1) == 1).all()
    described = manifest["awkward_train"]["columns"]
    assert list(described) == list(expected.columns)
    for each in own.model.contents.columns:
        assert described[each.name]["description"].startswith(each.description)


TEAM = {
    "contract": True,
    "access": "public",
    "meta": {"owner": "risk", "sla": {"hours": 1e-05, "on_call": [None, "no"]}},
    "config": {"tags": "nightly"},
    "columns": {"shop_target": {"description": "Ours.", "data_tests": ["not_null"]}},
    "train": {"columns": {"price": {"tests": [{"not_null": {"name": "ours", "config": {"where": "id = 0"}}}]}}},
}


@on_both
def test_one_export_through_three_days_a_failed_refit_and_a_change_of_spec(engine, tmp_path):
    project, new = Project(engine, tmp_path), samples.new_rows()
    frame = samples.sample().pipe(lambda rows: rows.assign(price=rows["price"].mask(rows["id"] == 0, 20)))
    spec = samples.spec("kfold", "regression", encoders=on("shop", "target", smoothing=2)) | {
        "keep": ["price"],
        "dbt": TEAM,
    }
    sparse = SPARSE | {"encoders": on("shop", "hash", layout="sparse")}
    options = {"incremental": True, "max_unseen": 1, "dialect": BOTH}
    engine.put(frame, "history"), engine.put(new[:8], "today"), engine.put(new[20:], "backlog")
    project.export("daily", spec, frame, "history", "today", "backlog", **options)
    project.export("kept", spec | {"dbt": None}, frame, "history", "today", on_refit="keep", **options)
    project.export("sparse", sparse, frame, "history", "today", **options)
    own = sqlenc.Encoder(spec | {"keep": "none"})
    trained = own.fit_transform(frame)

    def scored(table="daily_scored"):
        return engine.get(table).drop(columns="fitted_at")

    def stamps():
        return engine.get("daily_scored").set_index("id")["fitted_at"]

    if engine.name == "postgresql":  # whose adapter then gives each relation an alias
        assert_green(project.run("run", "--empty", "--select", "tag:nightly"))
        assert (len(scored()), list(scored().columns)) == (0, list(trained.columns))

    assert_green(results := project.run("build"))
    assert_same(engine.get("daily_train").drop(columns="price"), trained)
    assert_same(scored(), own.transform(new[:8]))
    assert_same(scored("daily_scored_backlog"), own.transform(new[20:]))
    assert {"ours", "not_null_daily_scored__shop_target_"} <= set(results)
    first, manifest = stamps().iloc[0], project.manifest()
    config = manifest["daily_scored"]["config"]
    assert (config["contract"]["enforced"], config["access"], config["meta"]) == (True, "public", TEAM["meta"])
    assert manifest["daily_train"]["columns"]["shop_target"]["description"] == "Ours."
    assert not [hook for node in manifest.values() for hook in node["config"].get("pre-hook", ())]

    # Scoring never reads the training table: it may change, or even go. Nor are rows scored a second time.
    engine.query("drop table history")
    project.replace("today", new[4:16].assign(shop=new["shop"].mask(new.index < 8, "b")))
    assert_green(project.run("run", "--select", "tag:sqlenc_score"))
    assert_same(scored(), own.transform(new[:16]))
    assert sorted(engine.get("sparse_scored")["id"]) == sorted(new["id"][:16])

    # A refit fails at the last moment, on the team's own test. The third day is scored from the old fit.
    changed = frame.assign(price=frame["price"] * 2)
    project.replace("history", changed.assign(price=changed["price"].mask(changed["id"] == 0)))
    results = project.run("build", "--select", "tag:daily_fit")
    assert (having(results, "fail"), having(results, "skipped")) == ({"ours"}, {"daily__fitted"})
    project.replace("today", new[4:])
    assert_green(project.run("run", "--select", "daily_scored"))
    assert_same(scored(), own.transform(new))
    assert set(stamps()) == {first}

    # A changed spec cannot be scored from the old fit, not even without the tests.
    centred = spec | {"encoders": on("shop", "target", smoothing=2, center=True)}
    project.export("daily", centred, frame, "history", "today", **options)
    results = project.run("build", "--select", "tag:daily_score")
    assert having(results, "fail") == {"daily__score_checks__needs_a_refit"}
    if engine.name == "duckdb":
        project.run("run", "--select", "daily_scored", errors=["daily_scored"])
    assert_same(scored(), own.transform(new))

    # A refit scores anew every row that the source still has, unless they are to be kept.
    project.replace("history", changed)
    assert_green(project.run("run", "--exclude", "tag:sparse_fit", "tag:sparse_score"))
    refitted, plain = (sqlenc.Encoder(each | {"keep": "none"}).fit(changed) for each in (centred, spec))
    assert differences(plain.transform(new), own.transform(new))
    assert_same(scored(), pd.concat([own.transform(new[:4]), refitted.transform(new[4:])]))
    assert set(stamps()[stamps() == first].index) == set(new["id"][:4])
    assert_same(scored("kept_scored"), pd.concat([own.transform(new[:16]), plain.transform(new[16:])]))

    if engine.name == "postgresql":
        shutil.copy(EXAMPLES / "dbt" / ".sqlfluff", tmp_path)
        lint(tmp_path, "--dialect", "postgres", "models/daily/daily_scored.sql", "models/daily/daily__fit_rows.sql")


GOOD = pd.DataFrame(
    {
        "id": range(12),
        "c": list("aaaaabbbbbcd"),
        "y": [0, 1] * 6,
        "amount": np.arange(12) / 2,
        "plan": list("pqr") * 4,
        "w": 1.0,
        "t": range(12),
        "g": list("gh") * 6,
    }
)
TARGET, IN_SAMPLE = on("c", "target", smoothing=1), {"scheme": "in_sample"}
# What `sqlenc fit` refuses: changes to the spec, the training rows, and the test that must fail.
REFUSED = {
    "infinite": ({"target": "amount"}, GOOD.replace({"amount": {0.5: np.inf}}), "checks__amount_is_infinite"),
    "timeless": (
        {"training": {"scheme": "expanding", "time": "t"}},
        GOOD.astype({"t": "Int64"}).replace({"t": {3: None}}),
        "checks__t_is_null",
    ),
    "negative": ({"weight": "w"}, GOOD.assign(w=[-1.0] + [1.0] * 11), "checks__w_is_negative"),
    "repeated": ({}, GOOD.replace({"id": {1: 0}}), "checks__id_repeats"),
    "constant": ({}, GOOD.assign(y=1), "checks__y_never_varies"),
    "empty": ({"encoders": on("c", "count")}, GOOD[:0].astype({"c": "string"}), "checks__has_no_rows"),
    "third": ({"target": {"column": "y", "task": "binary"}}, GOOD.assign(y=[0, 1, 2] * 4), "checks__y_has_new_classes"),
    "one_fold": ({"training": {"group": "g"}}, GOOD.assign(g="g"), "steps__failed_folds"),
    "late": (
        {"training": {"scheme": "holdout", "time": "t", "cutoff": 6}},
        GOOD.assign(t=7),
        "steps__failed_cutoff",
    ),
}


@on_duckdb
def test_a_test_fails_when_its_condition_is_broken(engine, tmp_path):
    project, base = Project(engine, tmp_path), {"id": "id", "target": "y", "training": IN_SAMPLE, "encoders": TARGET}
    for name, (changes, frame, _) in REFUSED.items():
        with pytest.raises(sqlenc.DataError):
            sqlenc.Encoder(base | changes).fit_transform(frame)
        project.export(name, base | changes, GOOD, engine.put(frame))
    good, strangers = engine.put(GOOD), engine.put(GOOD.assign(c=list("aaaaaaaaaxyz"), g=list("g" * 11 + "x")))
    project.export("strict", base | {"encoders": on("c", "count", unseen="error")}, GOOD, good, strangers)
    drifting = [{"type": "count", "columns": ["c", "g", ["id", "plan"]]}]
    project.export("drift", base | {"encoders": drifting}, GOOD, good, strangers)
    encoders = [
        *TARGET,
        *on("g", "one_hot"),
        *on("g", "binary", prefix="digits"),
        *on("g", "one_hot", prefix="listed", categories=["g"]),
        *on("c", "one_hot", min_count=3),
        *on("c", "binary", prefix="roomy"),
    ]
    grown = GOOD.assign(plan=list("pqrs") * 3, g=list("ghij") * 3, c=list("aaabbbcccdef"))
    project.export("stale", base | {"target": "plan", "encoders": encoders}, GOOD, engine.put(grown))
    folded = base | {"target": "amount", "training": {"fold_column": "g"}, "encoders": on("c", "joint", passes=1)}
    project.export("folded", folded, GOOD, engine.put(grown))

    zips = {"id": "id", "encoders": on("t", "count")}
    padded = engine.put(GOOD.assign(t=["007", "7", "07"] * 4))
    project.export("padded", zips, GOOD, padded)
    gaps = GOOD.astype({"t": "Int64"}).replace({"t": {3: None}, "amount": {0.5: np.nan, 1: -np.inf, 2: 1e22}})
    project.export("gaps", zips | {"encoders": [{"type": "count", "columns": ["t", "amount"]}]}, gaps, engine.put(gaps))
    project.export("later", zips, GOOD, good, padded, max_unseen=1)

    statuses = project.run("build")
    assert having(statuses, "fail") == {
        "padded__fit_checks__t_is_no_plain_integer",
        "later__score_checks__t_is_no_plain_integer",
        *(f"{name}__fit_{test}" for name, (_, _, test) in REFUSED.items()),
        "strict__score_checks__check_seen_c_count",
        "folded__fit_checks__g_has_new_folds",
    }
    assert having(statuses, "warn") == {
        "drift__score_checks__c_unseen_percent",
        "stale__fit_checks__plan_has_new_classes",
        *(f"stale__fit_checks__{stem}_vocabulary_is_stale" for stem in ("g", "digits", "c")),
    }
    # An error comes before any fitted table or output is replaced. A warning stops nothing.
    kept = {f"{name}{table}" for name in REFUSED for table in ("__fitted", "_train")}
    assert {*kept, "strict_scored"} <= having(statuses, "skipped")
    assert {"drift_scored", "stale_train", "gaps__fitted"} <= having(statuses, "success")
    assert statuses["drift__score_checks__c_unseen_percent"]["failures"] == 25  # 3 rows of 12
    assert statuses["padded__fit_checks__t_is_no_plain_integer"]["failures"] == 8


@on_duckdb
def test_a_stand_alone_project_builds_from_a_table_and_a_file(engine, tmp_path):
    spec, new = {"name": "alone", "id": "id", "target": "y", "encoders": TARGET}, GOOD[["id", "c"]]
    new.to_csv(path := tmp_path / "new.csv", index=False)
    table = f"main.{engine.put(GOOD)}"
    export(spec, table, out=tmp_path / "dbt", project=True, train=table, score=path, score_sample=path, db=engine.db)
    assert_green(dbt(tmp_path / "dbt", "build"))
    assert_same(engine.get("alone_scored"), sqlenc.Encoder(spec).fit(GOOD).transform(new))


def test_the_example_is_current_and_builds_and_passes_sqlfluff(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "examples", ignore=shutil.ignore_patterns("target", "logs", "*.duckdb"))
    root = tmp_path / "examples" / "dbt"
    (done,) = export_again(root, check=True)
    assert not done.changed, f"{done.diff}\nRun `make examples`."
    assert_green(results := dbt(root, "build"))
    assert {"flights_train", "flights_scored"} <= set(results)
    lint(root, "models/features")
