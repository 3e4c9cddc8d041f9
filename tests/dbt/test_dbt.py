"""Real `dbt build`s of exported models. dbt is slow to start, so each project holds many specs."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import samples
import sqlenc
from harness import Fitted, assert_same, differences
from sqlenc.dbt import export
from sqlenc.encoders import TYPES

EXAMPLES = Path(__file__).parents[2] / "examples"
ADAPTERS = {"duckdb": "duckdb", "postgresql": "postgres"}
on_both = pytest.mark.parametrize("engine", list(ADAPTERS), indirect=True)
on_duckdb = pytest.mark.parametrize("engine", ["duckdb"], indirect=True)


def dbt(root, *arguments, adapter="duckdb"):
    """Run dbt in a project, and give the status of each model and test by name."""
    if not all(importlib.util.find_spec(name) for name in ("dbt", "dbt.cli", f"dbt.adapters.{adapter}")):
        give_up = pytest.fail if os.environ.get("CI", "").lower() in ("true", "1") else pytest.skip
        give_up(f"needs dbt-core and dbt-{adapter}")
    results = root / "target" / "run_results.json"
    results.unlink(missing_ok=True)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("DBT_")}
    environment |= {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}
    options = ["--profiles-dir", ".", "--quiet", "--log-level-file", "none"]
    # Deprecations and other complaints about the project are errors; a test that warns is not one.
    options += ["--warn-error-options", '{"error": "all", "warn": ["LogTestResult", "RunResultWarning"]}']
    command = [sys.executable, "-c", "from dbt.cli.main import cli; cli()", *arguments, *options]
    done = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True, check=False)
    assert results.exists(), done.stdout + done.stderr
    found = json.loads(results.read_text())["results"]
    assert not [each["message"] for each in found if each["status"] == "error"]
    return {each["unique_id"].split(".")[2]: each["status"] for each in found}


def having(statuses, status):
    return {name for name, found in statuses.items() if found == status}


class Project:
    """A dbt project of someone else's, on an engine's default schema, which is also its source."""

    def __init__(self, engine, root):
        self.engine, self.root, self.adapter = engine, root, ADAPTERS[engine.name]
        if engine.name == "duckdb":
            output = {"path": engine.db, "schema": "main"}
        else:
            output = {"host": "127.0.0.1", "port": engine.port, "dbname": engine.database, "schema": "public"}
            output |= {"user": "postgres", "password": ""}
        self.source = output["schema"]
        profile = {"target": "test", "outputs": {"test": {"type": self.adapter, "threads": 1, **output}}}
        (root / "profiles.yml").write_text(json.dumps({"host": profile}))
        flags = {"send_anonymous_usage_stats": False, "use_fast_test_edges": True}
        (root / "dbt_project.yml").write_text(json.dumps({"name": "host", "profile": "host", "flags": flags}))

    def export(self, name, spec, sample, train, score=None, **options):
        relations = {"train": f"{self.source}.{train}", "score": score and f"{self.source}.{score}"}
        options = {"out": self.root / "models", "dialect": self.engine.name} | options
        return export(spec | {"name": name}, sample, **relations, **options)

    def run(self, *arguments):
        return dbt(self.root, *arguments, adapter=self.adapter)

    def replace(self, table, frame):
        self.engine.query(f"drop table {table}")
        self.engine.put(frame, table)

    def manifest(self):
        nodes = json.loads((self.root / "target" / "manifest.json").read_text())["nodes"]
        return {node["name"]: node for node in nodes.values()}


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
}
SPARSE = {"id": "id", "encoders": on("phrase", "hash", layout="sparse", tokens=True, buckets=3, signed=True)}
AWKWARD = [
    *("New York", "new_york", "O'Hare", "3rd", "US", "us", "東京", "a\\", ":x", "5%", "%s", 'say "no"', "a;b", "no"),
    *("{{ 1 }}", "{% raw %}", "{% endraw %}", "{# note", "{{{", "{\r", "{{ ref('x') }}", "a\nb", "a\r\nb", "a\u2028b"),
    *("x" * 79 + "1", "x" * 79 + "2", "-- c", "# d: e"),
]


@on_both
def test_every_encoder_and_scheme_gives_what_sqlenc_gives(engine, tmp_path):
    assert {each["type"] for spec in SPECS.values() for each in spec["encoders"]} == set(TYPES)
    assert {spec["training"]["scheme"] for spec in SPECS.values()} == {s["scheme"] for s in samples.SCHEMES.values()}
    project, frame, new = Project(engine, tmp_path), samples.sample(), samples.new_rows()
    engine.put(frame, "history"), engine.put(new, "today")
    names = {
        name: project.export(name, spec, frame, "history", "today", max_unseen=1).name for name, spec in SPECS.items()
    }
    project.export("sparse", SPARSE, frame, "history", "today", incremental=True)
    # An engine that allows few joins, and no WITH inside another.
    limits = f"{{% set parent = '{engine.name}' %}}{{% set max_joins = 1 %}}{{% set nests_with = false %}}"
    (limited := tmp_path / "limited.sql").write_text(limits)
    staged = {"id": "id", "keep": "none", "encoders": on("shop", "count") + on("member", "count", unseen="error")}
    project.export("staged", staged, frame, "history", "today", dialect=str(limited), max_unseen=1)
    key, column, kept = 'the {{ "id" }}', 'it\'s {% a %} "column"', "{# kept"
    text = pd.DataFrame({key: range(len(AWKWARD)), column: AWKWARD, kept: 1})
    awkward = {"id": key, "encoders": on(column, "one_hot", "hash")}
    project.export("{{ awkward }}", awkward, text, engine.put(text), engine.put(text), incremental=True)

    statuses = project.run("build")
    assert set(statuses.values()) == {"success", "pass"}

    manifest = project.manifest()
    for name, spec in SPECS.items():
        own = sqlenc.Encoder(spec)
        for output, expected in [("train", own.fit_transform(frame)), ("scored", own.transform(new))]:
            table = f"{names[name]}_{output}"
            assert_same(engine.get(table), expected, spec["id"])
            assert list(manifest[table]["columns"]) == list(expected.columns)
            assert all(each["description"] for each in manifest[table]["columns"].values())
    assert "(kfold, folds: 3, seed: 7)" in manifest["kfold_train"]["columns"]["shop_target"]["description"]
    for name, node in manifest.items():
        assert len(name) + len("__dbt_backup") * (node["resource_type"] == "model") <= 63

    assert {"staged__score_part", "staged__score_scan_unseen"} <= set(manifest)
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


@on_both
def test_empty_then_fit_then_score_daily_then_refit(engine, tmp_path):
    project, frame, new = Project(engine, tmp_path), samples.sample(), samples.new_rows()
    spec = samples.spec("kfold", "regression", encoders=on("shop", "target") + on("tags", "multi_hot"))
    sparse = SPARSE | {"encoders": on("shop", "hash", layout="sparse")}
    engine.put(frame, "history"), engine.put(new[:10], "today")
    project.export("daily", spec, frame, "history", "today", incremental=True, max_unseen=1)
    project.export("whole", spec | {"encoders": on("shop", "count")}, frame, "history", "today", max_unseen=1)
    project.export("sparse", sparse, frame, "history", "today", incremental=True)
    own = sqlenc.Encoder(spec)
    columns = list(own.fit_transform(frame).columns)

    def build(*arguments):
        statuses = project.run("build", *arguments)
        assert set(statuses.values()) == {"success", "pass"}
        scored = engine.get("daily_scored").set_index("id")
        return statuses, scored.drop(columns="fitted_at").reset_index(), scored["fitted_at"]

    _, scored, _ = build("--empty")
    for table in (scored, engine.get("daily_train")):
        assert (len(table), list(table.columns)) == (0, columns)

    _, scored, first = build()
    assert_same(scored, own.transform(new[:10]))

    # Scoring never reads the training table: it may change, or even go. Nor are rows scored a second time.
    changed = frame.assign(price=frame["price"] * 2)
    engine.query("drop table history")
    project.replace("today", new[5:].assign(shop=new["shop"].mask(new.index < 10, "b")))
    statuses, scored, stamps = build("--select", "tag:sqlenc_score")
    assert all("_score" in name for name in statuses)
    assert_same(scored, own.transform(new))
    assert set(stamps) == set(first)
    assert len(engine.get("whole_scored")) == len(new[5:])
    assert sorted(engine.get("sparse_scored")["id"]) == sorted(new["id"])

    # A refit scores anew every row that the source still has.
    engine.put(changed, "history")
    project.replace("today", new[5:])
    _, scored, stamps = build("--select", "tag:daily_fit", "tag:daily_score")
    refitted = sqlenc.Encoder(spec).fit(changed)
    assert differences(refitted.transform(new), own.transform(new))
    assert_same(scored, pd.concat([own.transform(new[:5]), refitted.transform(new[5:])]))
    assert set(stamps[stamps == first.iloc[0]].index) == set(new["id"][:5])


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
    "one_fold": ({"training": {"group": "g"}}, GOOD.assign(g="g"), "split_checks__check_folds"),
    "late": (
        {"training": {"scheme": "holdout", "time": "t", "cutoff": 6}},
        GOOD.assign(t=7),
        "split_checks__check_cutoff",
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

    statuses = project.run("build")
    assert having(statuses, "fail") == {
        *(f"{name}__fit_{test}" for name, (_, _, test) in REFUSED.items()),
        "strict__score_checks__check_seen_c_count",
        "folded__fit_checks__g_has_new_folds",
    }
    assert having(statuses, "warn") == {
        "drift__score_checks__c_unseen_share",
        "stale__fit_checks__plan_has_new_classes",
        *(f"stale__fit_checks__{stem}_vocabulary_is_stale" for stem in ("g", "digits", "c")),
    }
    # An error comes before any fitted table or output is replaced. A warning stops nothing.
    kept = {f"{name}{table}" for name in REFUSED for table in ("__stats", "_train")}
    assert {*kept, "strict_scored"} <= having(statuses, "skipped")
    assert {"drift_scored", "stale_train"} <= having(statuses, "success")

    for table in ("drift__stats", "drift_train"):
        engine.query(f"insert into {table} select * from {table} limit 1")
    engine.query("delete from drift_scored where id = 0")
    engine.query("update drift_scored set id = null where id = 1")
    assert having(project.run("test", "--select", "tag:drift_fit", "tag:drift_score"), "fail") == {
        "drift__fit_audit__stats_repeats_keys",
        "drift__fit_audit__rows_gained_or_lost",
        "drift_train__id_unique",
        "drift__score_audit__rows_gained_or_lost",
        "drift_scored__id_not_null",
    }


@on_duckdb
def test_a_stand_alone_project_builds_from_a_table_and_a_file(engine, tmp_path):
    spec, new = {"name": "alone", "id": "id", "target": "y", "encoders": TARGET}, GOOD[["id", "c"]]
    new.to_csv(path := tmp_path / "new.csv", index=False)
    table = f"main.{engine.put(GOOD)}"
    export(spec, table, out=tmp_path / "dbt", project=True, train=table, score=path, score_sample=path, db=engine.db)
    assert set(dbt(tmp_path / "dbt", "build").values()) == {"success", "pass"}
    assert_same(engine.get("alone_scored"), sqlenc.Encoder(spec).fit(GOOD).transform(new))


def test_the_example_is_current_and_builds(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "examples", ignore=shutil.ignore_patterns("target", "logs", "*.duckdb"))
    root = tmp_path / "examples" / "dbt"
    command = next(line for line in (root / "README.md").read_text().splitlines() if line.startswith("sqlenc dbt"))
    checked = subprocess.run([sys.executable, "-m", *command.split(), "--check"], cwd=root, capture_output=True)
    assert checked.returncode == 0, f"{checked.stderr.decode()}\nIn examples/dbt, run: {command}"
    statuses = dbt(root, "build")
    assert set(statuses.values()) == {"success", "pass"}
    assert {"flights_train", "flights_scored"} <= set(statuses)
