"""Coded keys: when they are used, and sources that are awkward to number. The conformance suite has the formulas."""

import datetime
import uuid

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import reference
import samples
import sqlenc
from harness import assert_close, assert_same
from sqlenc.io import coded, strategy

MEANS = {
    "target": "y",
    "keep": "none",
    "training": {"scheme": "in_sample"},
    "encoders": [{"type": "target", "columns": ["c", ["c", "d"]], "smoothing": 0}],
}
PROBE = [{"type": "target", "columns": ["shop", "size", ["colour", "day"]]}, {"type": "hash", "columns": ["shop"]}]


@pytest.fixture(autouse=True)
def runs(monkeypatch):
    """A list that gains an item for each run with coded keys, which even small files then have."""
    found, run = [], coded.run
    monkeypatch.setattr(coded, "run", lambda *given: found.append(given) or run(*given))
    monkeypatch.setattr(strategy, "FEW_ROWS", 1)
    monkeypatch.setattr(coded, "PARALLEL_ROWS", 1)
    return found


@pytest.mark.parametrize(
    ("training", "is_coded"),
    [
        *((training, "time" not in training or "cutoff" in training) for training in samples.SCHEMES.values()),
        ({"fold_column": "country_or_none"}, True),
        ({"fold_column": "id"}, False),
        ({"fold_column": "infinite"}, False),
        ({"folds": 21}, False),
    ],
    ids=str,
)
def test_a_fit_is_coded_unless_it_has_times_or_many_folds_and_scoring_always_is(runs, training, is_coded):
    frame, new = samples.sample().assign(country_or_none=lambda rows: rows["country"].fillna("")), samples.new_rows()
    frame["infinite"] = frame["share"].replace(0, np.inf)
    encoder = sqlenc.Encoder(spec := samples.spec(training, "binary", None, PROBE))
    assert_same(encoder.fit_transform(frame), reference.train(spec, frame))
    assert len(runs) == is_coded
    assert_same(encoder.transform(new), reference.score(spec, frame, new))
    assert len(runs) == is_coded + 1


def test_rows_beyond_the_memory_limit_are_not_coded(runs, tmp_path):
    n = np.arange(500_000)
    pd.DataFrame({"c": n % 3, "d": n % 2, "y": n % 3}).to_parquet(source := tmp_path / "rows.parquet")
    for limit in ("100MB", "1GB"):
        assert_close(sqlenc.Encoder(MEANS, memory_limit=limit).fit_transform(source)["c_target"], n % 3)
    assert len(runs) == 1


def levels(indices, values):
    return pa.DictionaryArray.from_arrays(pa.array(indices, pa.int8()), pa.array(values, pa.string()))


# In each, the first and last values are one category, and the middle two are another.
COLUMNS = {
    "dictionaries that differ": pa.chunked_array([levels([1, 0], ["b", "a", "unused"]), levels([1, 0], ["a", "b"])]),
    "a repeated level": levels([0, 1, 1, 2], ["a", "b", "a"]),
    "a null level and a null index": levels([0, 1, None, 0], ["a", None]),
    "an empty chunk": pa.chunked_array([["a", None], [], [None, "a"]], pa.string()),
    "a slice": pa.array(["x", "a", "", "", "a"])[1:],
    "views": pa.array(["", None, None, ""], pa.string_view()),
    "signed zeros and nan": pa.array([0.0, np.nan, None, -0.0]),
    "narrow integers": pa.array([-128, None, None, -128], pa.int8()),
    "dates": pa.array([datetime.date(2024, 1, 1), None, None, datetime.date(2024, 1, 1)]),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_equal_values_get_one_number(runs, tmp_path, kind):
    table = pa.table({"c": COLUMNS[kind], "d": [7, 7, 8, 7], "y": [1.0, 2.0, 4.0, 9.0]})
    sources = [table, pl.from_arrow(table)]
    if "null level" not in kind:  # which Parquet cannot hold
        pq.write_table(table, path := tmp_path / "rows.parquet", row_group_size=3)
        sources.append(path)
    for source in sources:
        encoder = sqlenc.Encoder(MEANS)
        for encoded in (encoder.fit_transform(source), encoder.transform(source)):
            assert list(np.asarray(encoded["c_target"])) == [5, 3, 3, 5]
            assert list(np.asarray(encoded["c_x_d_target"])) == [5, 2, 4, 5]
        assert list(encoder.mapping("c")["row_count"]) == [2, 2]
    assert len(runs) == 2 * len(sources)


@pytest.mark.parametrize("ending", ["parquet", "csv"])
def test_files_in_folders_keep_their_order_and_their_columns(runs, tmp_path, ending):
    frame = pd.DataFrame({"note": list("wxyz"), "c": ["a", "b", "b", "a"], "y": [1.0, 2.0, 4.0, 9.0]})
    for value, rows in [(7, frame[:3]), (8, frame[3:])]:
        (folder := tmp_path / "in" / f"d={value}").mkdir(parents=True)
        getattr(rows, f"to_{ending}")(folder / f"rows.{ending}", index=False)
    db = duckdb.connect(config={"preserve_insertion_order": False})
    sqlenc.Encoder(MEANS | {"keep": ["note"]}, db).fit_transform(f"{tmp_path}/in/*/*.{ending}", tmp_path / "out.csv")
    expected = {"note": list("wxyz"), "c_target": [5, 3, 3, 5], "c_x_d_target": [1, 3, 3, 9]}
    assert (pd.read_csv(tmp_path / "out.csv").to_dict("list"), len(runs)) == (expected, 1)


def test_a_kept_type_that_arrow_would_change_is_not_sent_through_it(runs, tmp_path):
    source, out, token = tmp_path / "in.parquet", tmp_path / "out.parquet", uuid.uuid4()
    duckdb.sql(f"select range as c, 1 as d, range as y, uuid '{token}' as token from range(3)").to_parquet(str(source))
    sqlenc.Encoder(MEANS | {"keep": ["token"]}).fit_transform(source, out)
    assert (duckdb.read_parquet(str(out)).fetchall()[2], runs) == ((token, 2, 2), [])


def test_text_that_is_not_utf8_is_refused(tmp_path):
    broken = pa.array([b"a", b"\xff"]).view(pa.string())
    pq.write_table(pa.table({"c": broken, "d": [1, 1], "y": [1, 2]}), source := tmp_path / "rows.parquet")
    with pytest.raises(sqlenc.DataError, match=r"column 'c' of .*rows.parquet"):
        sqlenc.Encoder(MEANS).fit_transform(source)


def test_each_output_can_be_changed_on_its_own():
    twice = [{"type": "target", "columns": "c", "smoothing": 0, "prefix": prefix} for prefix in "ab"]
    encoded = sqlenc.Encoder(MEANS | {"encoders": twice}).fit_transform(pd.DataFrame({"c": list("ab"), "y": [2, 3]}))
    encoded.loc[0, "a_target"] = -1.0
    assert encoded.to_dict("list") == {"a_target": [-1, 3], "b_target": [2, 3]}


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_default_collation_joins_no_categories(when):
    db, frame = duckdb.connect(), pd.DataFrame({"c": list("aAAb"), "d": 1, "y": [1, 5, 7, 9]})
    db.execute(f"set default_collation = '{'nocase' if when == 'before' else ''}'")
    encoder = sqlenc.Encoder(MEANS, db).fit(frame)
    db.execute("set default_collation = 'nocase'")
    assert list(encoder.transform(frame)["c_target"]) == [1, 6, 6, 9]
    stats = encoder.tables()["stats"]
    assert db.sql(f"select label_sum from {stats} where feature = 'c' and category = 'a'").fetchall() == [(1,)]


def test_a_kept_column_without_a_name_is_refused(tmp_path):
    frame = pd.DataFrame({"": [0, 1], "c": "a", "d": 1, "y": [1, 2]})
    with pytest.raises(sqlenc.DataError, match="without a name"):
        sqlenc.Encoder(MEANS | {"keep": "rest"}).fit_transform(frame, tmp_path / "out.csv")
