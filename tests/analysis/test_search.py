"""The search finds what was planted in the data, and nothing in noise."""

import itertools
import logging
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import sqlenc
from sqlenc.analysis import sample
from sqlenc.analysis.starter import Budget, starter_spec
from sqlenc.cli import commands
from sqlenc.io.sources import open_source
from sqlenc.model.location import ModelLocation


def categories(random, size, **counts):
    return pd.DataFrame(
        {name: [f"{name}{n}" for n in random.integers(0, count, size)] for name, count in counts.items()}
    )


def effect(random, *columns):
    """A standard normal number for each combination of values."""
    codes, found = pd.MultiIndex.from_arrays(columns).factorize()
    return random.normal(size=len(found))[codes]


def planted(size=2500):
    random = np.random.default_rng(0)
    rows = categories(random, size, a=12, b=5, c=14).assign(
        id=np.arange(size),
        v=random.integers(0, 60, size) * 13,
        line=random.normal(size=size),
        bent=random.normal(size=size),
        placed=pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 60 * 24, size), "h"),
    )
    signal = effect(random, rows.a, rows.b) + effect(random, rows.v) + rows.line + 2 * rows.bent.abs()
    rows["y"] = signal + 1.5 * (rows.placed.dt.day_of_week == 2) + random.normal(size=size)
    rows.loc[::50, "y"] = rows.loc[1::40, "bent"] = rows.loc[2::90, "a"] = None
    return rows.assign(c=rows.c.where(rows.index % 3 > 0, rows.c.str.upper() + " "), later=rows.y * 3 + 1)


def encoded(spec, kind="target"):
    return {columns for each in spec.encoders if each.type == kind for columns in each.columns}


def crosses(spec):
    return {columns for columns in encoded(spec) if columns[1:]}


def test_what_was_planted_is_found_in_every_engine(engine):
    table = engine.put(planted())
    spec = sqlenc.suggest(table, "y", db=engine.db, rows=2000)
    assert encoded(spec) == {("a",), ("c_clean",), ("v",), ("bent_bin",), ("placed_weekday",), ("a", "b")}
    assert spec.to_dict() == sqlenc.suggest(planted()[::-1], "y", rows=2000).to_dict()
    assert set(spec.derive["c_clean"].clean) == {"trim", "lower"}
    assert spec.keep == ("id", "line", "bent", "placed", "y")
    assert engine.tables() == [table]


@pytest.mark.many_fits
def test_classes_are_searched_in_every_engine(engine):
    random = np.random.default_rng(1)
    rows = categories(random, 900, a=4, b=3, c=12).assign(id=[f"r{n}" for n in range(900)])
    scores = np.array([effect(random, rows.a, rows.b) for _ in range(7)]) + random.gumbel(size=(7, 900))
    table = engine.put(rows.assign(y=np.array(list("abcdefg"))[scores.argmax(0)]))
    assert crosses(sqlenc.suggest(table, "y", db=engine.db, rows=800)) == {("a", "b")}


def test_the_printed_spec_runs_and_its_gains_are_those_planted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(2)
    rows = categories(random, 20_000, a=15, b=12, c=200)
    alone, together = effect(random, rows.c), effect(random, rows.a, rows.b)
    for name in "ab":
        together -= pd.Series(together).groupby(rows[name]).transform("mean")
    rows["y"] = alone + together + 2 * random.normal(size=len(rows))
    rows.to_csv("rows.csv", index=False)
    printed = (
        CliRunner().invoke(commands, ["init", "rows.csv", "--target", "y", "--search"], catch_exceptions=False).stdout
    )
    for start, part in (("- c  # 200 values; gain ", alone), ("- [a, b]  # gain +", together)):
        assert float(printed.split(start)[1].split("%")[0]) == pytest.approx(100 * part.var() / rows.y.var(), rel=0.12)
    Path("spec.yml").write_text(printed)
    features = sqlenc.Encoder("spec.yml").fit_transform(rows)
    assert {"c_target", "c_joint", "c_count", "a_x_b_target", "a_x_b_joint", "a_x_b_count"} <= set(features)


def test_the_agreement_is_what_a_loop_over_pairs_gives():
    random = np.random.default_rng(3)
    rows = pd.DataFrame({"p": random.integers(0, 3, 60), "k": random.integers(0, 6, 60)})
    rows["y"] = 2 * effect(random, rows.p, rows.k) + rows.p + random.normal(size=60)
    expected = 0
    for _, parent in rows.groupby("p"):
        k, y, size = parent.k.to_numpy(), parent.y.to_numpy(), len(parent)
        weights = ((k[:, None] == k) - np.eye(size)) / ((k[:, None] == k).sum(1) - 1 + 2)
        sums = weights.sum(1)
        for i, j in itertools.permutations(range(size), 2):
            expected += (weights[i, j] - (sums[i] + sums[j] - sums.sum() / (size - 1)) / (size - 2)) * y[i] * y[j]
    with ModelLocation(None).workspace(write=False) as work:
        open_source(work, rows, {}, whole=True)
        draw = sample.Draw(("true",), ("source.y",), 60)
        drawn = sample.Sample(work, draw, {"p": "source.p", "k": "source.k"}, {}, {}, stored=True)
        (found,) = drawn.screen([sample.Test(("k",), ("p",), 2)])
    assert found.gain == pytest.approx(expected / 60, abs=1e-7)


NOISE = {
    "normal": lambda random, size: random.normal(size=size),
    "skewed": lambda random, size: random.lognormal(0, 2, size),
    "rare": lambda random, size: (random.random(size) < 0.01).astype(int),
    "classes": lambda random, size: random.choice(list("abc"), size),
}


@pytest.mark.parametrize("noise", NOISE)
def test_noise_gives_no_crosses_and_no_bins(noise):
    random = np.random.default_rng(4)
    rows = categories(random, 4000, a=2, b=2, c=3, d=5, e=12, f=40, g=300, h=2000)
    spec = sqlenc.suggest(rows.assign(x=random.normal(size=4000), y=NOISE[noise](random, 4000)), "y")
    assert not crosses(spec) and not spec.derive and set(spec.encoded_columns) == set(rows)


def test_effects_that_only_add_up_give_no_crosses():
    random = np.random.default_rng(5)
    rows = categories(random, 8000, a=4, b=30, c=400)
    rows = rows.assign(region=rows.c.str[-1], near=rows.a.where(random.random(8000) < 0.5, random.permutation(rows.a)))
    y = sum(effect(random, rows[name]) for name in rows) + random.normal(size=8000)
    assert not crosses(sqlenc.suggest(rows.assign(y=y), "y"))


def test_a_pair_leads_to_its_triple_within_the_budget():
    random = np.random.default_rng(6)
    rows = categories(random, 4000, a=5, b=5, c=4, d=11)
    rows["y"] = 2 * effect(random, rows.a, rows.b) + effect(random, rows.a, rows.b, rows.c) + random.normal(size=4000)
    assert {("a", "b"), ("a", "b", "c")} <= crosses(sqlenc.suggest(rows, "y"))
    assert crosses(sqlenc.suggest(rows, "y", crosses=1)) == {("a", "b")}
    assert not crosses(sqlenc.suggest(rows, "y", crosses=0))
    sampled = starter_spec(rows, target="y", budget=Budget(rows=500)).split("Searched on ")[1].split()[0]
    assert 420 < int(sampled) < 580


def test_each_of_several_targets_gets_its_crosses():
    random = np.random.default_rng(7)
    rows = categories(random, 3000, a=5, b=5, c=5, d=5)
    rows["spend"] = 1e6 * (effect(random, rows.a, rows.b) + random.normal(size=3000))
    rows["buys"] = pd.Series(effect(random, rows.c, rows.d) + random.normal(size=3000) > 0, dtype=float)[:2000]
    spec = sqlenc.suggest(rows, ["spend", {"column": "buys", "task": "binary"}])
    assert crosses(spec) == {("a", "b"), ("c", "d")}
    assert {"a_x_b_target_spend", "c_x_d_target_buys"} <= set(sqlenc.Encoder(spec).fit_transform(rows))


def test_spellings_stay_apart_where_the_label_tells_them_apart():
    random = np.random.default_rng(8)
    token = pd.Series(random.choice(["ab", "aB", "Ab", "cd", "CD"], 1000))
    spec = sqlenc.suggest(pd.DataFrame({"token": token, "y": effect(random, token) + random.normal(size=1000)}), "y")
    assert (spec.derive, spec.encoded_columns) == ({}, ["token"])


def test_the_search_reports_its_progress(caplog):
    with caplog.at_level(logging.INFO, "sqlenc"):
        spec = sqlenc.suggest(planted(600), "y")
    shares = [done / total for each in caplog.records for done, total in [getattr(each, "progress", (0, 0))] if total]
    assert len(set(shares)) > 5 and shares == sorted(shares) and shares[-1] == 1
    assert pickle.loads(pickle.dumps(spec)).to_dict() == spec.to_dict()


def test_names_stay_text():
    rows = planted(1500).rename(columns={"a": "a: [b], #c", "bent": '{{ "x" }}', "v": "key_0", "placed": "null"})
    spec = sqlenc.suggest(rows.assign(null_weekday=1), "y")
    assert {("a: [b], #c", "b"), ('{{ "x" }}_bin',), ("key_0",), ("null_weekday_2",)} <= encoded(spec)


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (None, {}, "--target"),
        (["y", "Y"], {}, "named twice"),
        ({"column": "y", "task": "count"}, {}, "task"),
        ("y", {"rows": 5}, "from 100 up"),
        ("y", {"crosses": -1}, "from 0 to 200"),
    ],
)
def test_a_bad_request_is_explained(target, options, message):
    with pytest.raises(sqlenc.SpecError, match=message):
        sqlenc.suggest(planted(200), target, **options)


@pytest.mark.parametrize("engine", ["duckdb"], indirect=True)
def test_a_table_needs_a_key_or_a_time(engine):
    rows = planted(1500)[["a", "b", "placed", "y"]]
    spec = sqlenc.suggest(engine.put(rows), "y", db=engine.db, rows=1200)
    assert (spec.training.scheme, crosses(spec), encoded(spec, "joint")) == ("expanding", {("a", "b")}, set())
    with pytest.raises(sqlenc.DataError, match="Add a row key"):
        sqlenc.suggest(engine.put(rows.drop(columns="placed"), "keyless"), "y", db=engine.db)


def test_too_many_columns_are_refused():
    with pytest.raises(sqlenc.DataError, match="at most 300"):
        sqlenc.suggest(pd.DataFrame(np.eye(301)).rename(columns=str), "0")
