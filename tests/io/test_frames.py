"""Frames in, and the same kind out."""

import datetime
import os
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import sqlenc
from sqlenc.io.frames import as_frame

COUNT = {"encoders": [{"type": "count", "columns": ["c"]}]}
KINDS = {
    "pandas": pa.Table.to_pandas,
    "polars": pl.from_arrow,
    "lazy": lambda table: pl.from_arrow(table).lazy(),
    "arrow": lambda table: table,
    "relation": lambda table: duckdb.from_arrow(table),
}
NOON = pd.Timestamp("2024-03-01 12:00", tz="Asia/Tokyo")


def as_lists(frame):
    frame = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    return pa.table(frame).to_pydict()


def thrice(one, other, dtype=None):
    """A column whose counts are 2, 1, 2, 1."""
    return pd.Series([one, other, one, None], dtype=dtype)


@pytest.mark.parametrize("kind", KINDS)
def test_the_same_kind_and_order_come_out(kind):
    values = np.random.default_rng(0).integers(0, 5000, 150_000)
    given = KINDS[kind](pa.table({"n": np.arange(len(values)), "c": values}))
    encoder = sqlenc.Encoder(COUNT)
    for found in (encoder.fit_transform(given), encoder.transform(given)):
        assert type(found) is type(given)
        assert as_lists(found) == {"n": list(range(len(values))), "c_count": np.bincount(values)[values].tolist()}


@pytest.mark.parametrize("kind", KINDS)
def test_holdout_gives_the_later_rows_and_an_empty_frame_gives_none(kind):
    rows = pa.table(
        {"t": [4, 1, 3, 2], "c": list("baab"), "y": [0, 2, 0, 8], "note": pa.array("wxyz", pa.string_view())}
    )
    training = {"scheme": "holdout", "time": "t", "cutoff": 3}
    encoders = [{"type": "target", "columns": ["c"], "smoothing": 0}]
    encoder = sqlenc.Encoder({"target": "y", "keep": ["note"], "training": training, "encoders": encoders})
    assert (
        as_lists(encoder.fit_transform(KINDS[kind](rows))).items() >= {"note": ["w", "y"], "c_target": [8, 2]}.items()
    )
    assert as_lists(encoder.transform(KINDS[kind](rows.slice(0, 0)))) == {"note": [], "c_target": []}


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([5, 5, 5]),
        pd.Index([np.nan, 1.5, np.nan], name="c"),
        pd.Index(["x", 1, None]),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 1), (None, 0)], names=["p", "q"]),
        pd.date_range("2024-01-01", periods=3, tz="UTC")[::-1],
        pd.CategoricalIndex(list("zzy")),
    ],
)
def test_pandas_keeps_its_index(index):
    rows = pd.DataFrame({"c": list("aba"), "n": [1, 2, 3]}, index=index)
    expected = pd.DataFrame({"n": [1, 2, 3], "c_count": [2, 1, 2]}, index=index)
    pd.testing.assert_frame_equal(sqlenc.Encoder(COUNT).fit_transform(rows), expected)


def test_column_names_need_not_be_text():
    rows = pd.DataFrame({0: list("aba"), 1: [1, 2, 3], ("x", 2): 0})
    found = sqlenc.Encoder({"encoders": [{"type": "count", "columns": [0]}]}).fit_transform(rows)
    assert found.to_dict("list") == {1: [1, 2, 3], ("x", 2): [0, 0, 0], "0_count": [2, 1, 2]}


COLUMNS = {
    "category": thrice("a", "b", "category"),
    "integer category": pd.Series(pd.Categorical([7, 8, 7, None], categories=[9, 8, 7])),
    "mixed category": thrice("a", 1, "category"),
    "intervals": pd.Series(pd.cut([1, 9, 2, np.nan], [0, 5, 10])),
    "periods": thrice(pd.Period("2024-01"), pd.Period("2024-02")),
    "nullable integer": thrice(2**62, 2**62 + 1, "Int64"),
    "nullable boolean": thrice(True, False, "boolean"),
    "nullable text": thrice("", "a", "string"),
    "arrow text": thrice("a", "A", pd.ArrowDtype(pa.string())),
    "arrow float": thrice(0.5, 1.5, "float32[pyarrow]"),
    "half float": thrice(0.5, 1.5, "float16"),
    "sparse": thrice(1, 2, pd.SparseDtype(float)),
    "mixed": pd.Series([7.0, True, "7", pd.NA]),
    "decimal": pd.Series([Decimal("1.50"), Decimal("2"), Decimal("1.5"), Decimal("NaN")]),
    "long decimal": thrice(Decimal(10**45), Decimal(10**45 + 1)),
    "long integer": thrice(2**70, 2**70 + 1, object),
    "uint64": thrice(2**64 - 1, 2**64 - 2, "UInt64"),
    "uuid": thrice(uuid.UUID(int=1), uuid.UUID(int=2)),
    "dates": thrice(datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)),
    "zoned": thrice(NOON, NOON + pd.Timedelta("1us")),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_a_pandas_type_is_encoded_and_is_kept_as_it_was(name):
    rows = pd.DataFrame({"c": COLUMNS[name]})
    before, encoder = rows.copy(deep=True), sqlenc.Encoder(COUNT | {"keep": "all"})
    found = encoder.fit_transform(rows)
    pd.testing.assert_frame_equal(found, before.assign(c_count=[2, 1, 2, 1]))
    assert list(encoder.transform(rows.iloc[[3, 2]])["c_count"]) == [1, 2]
    assert encoder.transform(rows.iloc[:0]).shape == (0, 2)

    pd.testing.assert_frame_equal(rows, before)


def test_awkward_types_reach_every_engine(engine):
    rows = pd.DataFrame({name: COLUMNS[name] for name in ("integer category", "category", "uint64", "zoned")})
    encoder = sqlenc.Encoder({"encoders": [{"type": "count", "columns": list(rows)}]}, db=engine.db).fit(rows)
    moved = rows.assign(zoned=rows["zoned"].dt.tz_convert("America/Lima"))
    assert encoder.transform(moved).T.to_numpy().tolist() == [[2, 1, 2, 1]] * 4


def test_unsigned_numbers_serve_as_target_and_weight():
    rows = pd.DataFrame({"c": "a", "y": np.array([2, 10], np.uint64), "w": np.array([3, 1], np.uint64)})
    encoder = sqlenc.Encoder({"target": "y", "weight": "w", "encoders": [{"type": "target", "columns": ["c"]}]})
    assert list(encoder.fit(rows).transform(rows)["c_target"]) == [4, 4]


@pytest.mark.parametrize(
    ("one", "other", "dtype"),
    [("a", "b", pl.Categorical), ("a", "b", pl.Enum(["b", "a"])), (2**100, 1, pl.Int128), ("a", 1, pl.Object)],
)
def test_a_polars_type_is_encoded_and_kept(one, other, dtype):
    rows = pl.DataFrame([pl.Series("c", [one, other, one, None], dtype=dtype)])
    found = sqlenc.Encoder(COUNT | {"keep": "all"}).fit_transform(rows)
    assert (found["c"].dtype, found["c_count"].to_list()) == (rows["c"].dtype, [2, 1, 2, 1])


@pytest.mark.parametrize(
    ("given", "expected"),
    [(pd.DataFrame([[1, 2]], columns=["c", "c"]), "more than one column called 'c'"), ([["a"]], "A list cannot be")],
)
def test_what_is_not_a_usable_frame_is_refused(given, expected):
    with pytest.raises(sqlenc.DataError, match=expected):
        sqlenc.Encoder(COUNT).fit(given)


@pytest.mark.parametrize(
    "columns",
    [
        {"c": pd.Series(["a", "b\udc80"], dtype=object)},
        {"c": pd.Series([1, "b\udc80"], dtype=object)},
        {"c": pd.Categorical.from_codes([0], pd.Index(["b\udc80"], dtype=object))},
    ],
    ids=["text", "mixed", "categorical"],
)
def test_a_lone_surrogate_is_refused_with_its_column(columns):
    with pytest.raises(sqlenc.DataError, match="column 'c' has a lone surrogate"):
        sqlenc.Encoder(COUNT).fit(pd.DataFrame(columns))
    with pytest.raises(sqlenc.DataError, match=r"column 'n\\udc80' has a lone surrogate"):
        sqlenc.Encoder(COUNT).fit(pd.DataFrame([["a", 1]], columns=pd.Index(["c", "n\udc80"], dtype=object)))


@pytest.mark.parametrize("kind", ["pandas", "polars", "arrow"])
def test_a_declared_order_is_kept(kind):
    levels = ["low", "medium", "high"]
    rows = pd.DataFrame({"c": pd.Categorical(["high", "low"], levels, ordered=True), "d": pd.Categorical(["b", "a"])})
    polars = pl.DataFrame(rows.to_dict("list"), {"c": pl.Enum(levels), "d": pl.Categorical})
    frame = as_frame({"pandas": rows, "polars": polars, "arrow": pa.table(rows)}[kind])
    assert (frame.order("c"), frame.order("d"), frame.column("c").type.ordered) == (levels, None, True)


def test_levels_of_any_type_are_given_as_the_values_are():
    numbers, bins = pd.Categorical([1, None], [3, 1, 2], ordered=True), pd.cut([7, np.nan], [0, 5, 10])
    frame = as_frame(pd.DataFrame({"n": numbers, "b": bins}))
    assert (frame.order("n"), frame.order("b")) == ([3, 1, 2], ["(0, 5]", "(5, 10]"])
    assert frame.column("b").to_pylist() == ["(5, 10]", None]


def test_a_half_float_is_the_double_of_its_shortest_spelling():
    frame = as_frame(pd.DataFrame({"c": np.array([0.1, 13.99, np.nan], np.float16)}))
    assert frame.to_arrow(["c"], keys=["c"])["c"].to_pylist() == [0.1, 13.99, None]


def test_anything_with_an_arrow_stream_is_a_source():
    class Stream:
        def __arrow_c_stream__(self, requested_schema=None):
            return pa.table({"c": list("aab")}).__arrow_c_stream__(requested_schema)

    assert sqlenc.Encoder(COUNT).fit_transform(Stream()).to_pydict() == {"c_count": [2, 2, 1]}
    with pytest.raises(sqlenc.DataError, match="A Series cannot be"):
        sqlenc.Encoder(COUNT).fit(pd.Series(["a"]))


@pytest.mark.parametrize("kind", ["pandas", "relation"])
@pytest.mark.parametrize("stored", [False, True])
def test_one_encoder_scores_from_several_threads(tmp_path, stored, kind):
    encoders = [{"type": "count", "columns": ["c"]}, {"type": "multi_hot", "columns": ["c"], "categories": ["1"]}]
    encoder = sqlenc.Encoder({"encoders": encoders}, db=tmp_path / "models.duckdb" if stored else None)
    encoder.fit(pd.DataFrame({"c": [str(n) for n in range(24) for _ in range(n)]}))

    def score(n):
        rows = pd.DataFrame({"c": [str(n)] * 50})
        with duckdb.connect() as own:
            return as_lists(encoder.transform(own.from_df(rows) if kind == "relation" else rows))["c_count"]

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(score, range(24))) == [[n] * 50 for n in range(24)]


TRAIN = pd.DataFrame({"c": ["a b", "c", None, "a b", "d d"], "k": [1, 2, 3, 1, 1]})
NEW = pd.DataFrame({"c": ["d d", "new", None, "", "a b"], "k": [3, 1, 9, 2, 2]})


def both(*encoders):
    """The sparse and the dense output of the training rows, then of new ones."""
    encoder = sqlenc.Encoder({"encoders": [{"columns": ["c", "k"]} | each for each in encoders]})
    yield encoder.fit_transform(TRAIN, sparse=True).toarray(), encoder.fit_transform(TRAIN)
    yield encoder.transform(NEW, sparse=True).toarray(), encoder.transform(NEW)
    assert encoder.transform(NEW.iloc[:0], sparse=True).shape[0] == 0


@pytest.mark.parametrize(
    "encoders",
    [
        [{"type": "one_hot"}],
        [{"type": "one_hot", "min_count": 2}, {"type": "count"}],
        [{"type": "dummy"}],
        [{"type": "dummy", "columns": ["k"], "reference": 2}, {"type": "effect", "columns": ["c"]}],
        [{"type": "hash", "layout": "wide", "buckets": 3, "signed": True}],
    ],
)
def test_sparse_output_equals_dense(encoders):
    for sparse, dense in both(*encoders):
        np.testing.assert_array_equal(sparse, dense.to_numpy())


@pytest.mark.parametrize("options", [{}, {"signed": True}, {"signed": True, "tokens": True}])
def test_the_sparse_hash_layout_equals_the_wide_one(options):
    hashed = {"type": "hash", "buckets": 5, **options}
    wide, listed = both(hashed | {"layout": "wide"}), both(hashed | {"layout": "sparse"})
    for (_, dense), (sparse, _) in zip(wide, listed, strict=True):
        np.testing.assert_array_equal(sparse, dense.to_numpy())


def test_a_sparse_hash_index_has_a_block_of_buckets_for_each_column():
    for sparse, dense in both({"type": "hash", "buckets": 5, "signed": True}):
        blocks = [np.eye(5)[dense[f"{name}_hash"]] * dense[[f"{name}_hash_sign"]].to_numpy() for name in "ck"]
        np.testing.assert_array_equal(sparse, np.hstack(blocks))


@pytest.mark.parametrize("table", ["features", "shop.features", "memory.main.features"])
def test_an_engine_that_is_used_again_keeps_nothing_of_the_last_encoder(table):
    spec, frame = {"encoders": [{"type": "count", "columns": ["c"]}]}, pd.DataFrame({"c": list("aab")})
    alive = sqlenc.Encoder(spec).fit(frame)
    for _ in range(3):  # neither the model nor the table is there to be overwritten
        assert sqlenc.Encoder(spec).fit_transform(frame.head(1), table) == 1
    assert list(alive.transform(frame)["c_count"]) == [2, 2, 1]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_process_starts_an_engine_of_its_own():
    program = """
import multiprocessing, pandas, sqlenc
def total(rows):
    spec = {"encoders": [{"type": "count", "columns": ["c"]}]}
    return int(sqlenc.Encoder(spec).fit_transform(pandas.DataFrame({"c": ["a"] * rows}))["c_count"].sum())
total(3)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(total, [2, 50_000]))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120, check=True)
    assert done.stdout.strip() == str([2**2, 50_000**2])


def test_zoned_nanoseconds_serve_as_times_and_as_categories(engine, tmp_path):
    at = pd.to_datetime(["2024-01-01 09:00", "2024-01-02 09:00", "2024-01-02 09:00"]).tz_localize("Asia/Tokyo")
    frame = pd.DataFrame({"at": at.as_unit("ns"), "c": "a"})
    spec = {"keep": "none", "encoders": [{"type": "count", "columns": ["c"]}, {"type": "ordinal", "columns": ["at"]}]}
    encoder = sqlenc.Encoder(spec | {"training": {"scheme": "expanding", "time": "at"}}, engine.db)
    frame.to_parquet(path := tmp_path / "rows.parquet")
    for source in (frame, path):
        assert encoder.fit_transform(source).to_dict("list") == {"c_count": [0, 1, 1], "at_ordinal": [0, 1, 1]}
