"""A kept column has the same values at any destination as at its source, or is refused by name."""

import json
import random
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sqlenc
from sqlenc import DataError

SPEC = {"keep": ["n", "kept"], "encoders": [{"type": "count", "columns": ["c"]}]}


def decimals(precision, scale):
    kind = (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)
    return kind, lambda rng: Decimal(f"{rng.randrange(1 - 10**precision, 10**precision)}e-{scale}")


# Each type, and how to draw a value of it.
TYPES = {
    "int64": (pa.int64(), lambda rng: rng.randrange(-(2**63), 2**63)),
    "uint64": (pa.uint64(), lambda rng: rng.randrange(2**63, 2**64)),
    "small uint64": (pa.uint64(), lambda rng: rng.randrange(2**63)),
    "double": (pa.float64(), lambda rng: rng.uniform(-1, 1) * 10 ** rng.randrange(-300, 300)),
    "half": (pa.float16(), lambda rng: np.float16(rng.uniform(-9, 9))),
    "money": decimals(12, 2),
    "18 digits": decimals(18, 0),
    "30 digits": decimals(30, 0),
    "long fraction": decimals(38, 20),
    "short decimal256": (pa.decimal256(12, 2), decimals(12, 2)[1]),
    "50 digits": decimals(50, 5),
    "date": (pa.date32(), lambda rng: date(1950, 1, 1) + timedelta(rng.randrange(40_000))),
    "far date": (pa.date32(), lambda rng: rng.choice([date(9999, 12, 31), date(1500, 1, 1)])),
    "microseconds": (pa.timestamp("us"), lambda rng: rng.randrange(-(10**15), 2 * 10**15)),
    "far timestamp": (pa.timestamp("us"), lambda rng: 253402214400 * 10**6 + rng.randrange(10**9)),
    "whole nanoseconds": (pa.timestamp("ns"), lambda rng: 1000 * rng.randrange(2 * 10**15)),
    "nanoseconds": (pa.timestamp("ns"), lambda rng: rng.randrange(2 * 10**18) | 1),
    "zoned nanoseconds": (pa.timestamp("ns", "Asia/Tokyo"), lambda rng: rng.randrange(2 * 10**18) | 1),
    "seconds long": (pa.duration("s"), lambda rng: rng.randrange(-(10**7), 10**7)),
    "microseconds long": (pa.duration("us"), lambda rng: rng.randrange(-(10**13), 10**13)),
    "nanoseconds long": (pa.duration("ns"), lambda rng: rng.randrange(-(10**16), 10**16) | 1),
    "time of day": (pa.time64("us"), lambda rng: rng.randrange(86_400 * 10**6)),
    "text": (pa.string(), lambda rng: "".join(rng.choices("aA é🙂'\"\\,%\n", k=rng.randrange(1, 9)))),
    "bytes": (pa.binary(), lambda rng: b"\xff" + bytes(rng.choices(range(1, 256), k=4))),
}
NOT_UPLOADED = ("nanoseconds", "zoned nanoseconds", "bytes")


def sample(name):
    (kind, draw), rng = TYPES[name], random.Random(name)
    values = [None, *(draw(rng) for _ in range(5))]
    rng.shuffle(values)
    return pa.table({"n": range(6), "c": list("aabbab"), "kept": pa.array(values, kind)})


def plain(column):
    """Values that are equal only if nothing was lost, whatever their types."""
    column = pa.chunked_array([column]) if isinstance(column, pa.Array) else column
    if pa.types.is_timestamp(column.type) or pa.types.is_duration(column.type):
        unit = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}[column.type.unit]
        return [None if count is None else count * unit for count in column.cast(pa.int64()).to_pylist()]
    if pa.types.is_date(column.type):
        return plain(column.cast(pa.timestamp("s")))
    return column.to_pylist()


def read_text(text, kind):
    """A value that was stored as text, as `plain` gives it."""
    if pa.types.is_duration(kind):
        return pd.Timedelta(text.lstrip("-")).as_unit("ns").value * (-1 if text[0] == "-" else 1)
    if pa.types.is_time(kind):
        return time.fromisoformat(text)
    if pa.types.is_temporal(kind):
        return plain(pa.array([text]).cast(kind))[0]
    return text if kind == pa.string() else np.float16(text) if kind == pa.float16() else Decimal(text)


def assert_kept(found, given):
    kind = given.type
    if found.type in (pa.string(), pa.large_string()):
        values = [None if text is None else read_text(text, kind) for text in found.to_pylist()]
    elif pa.types.is_decimal(kind) and found.type == pa.float64():
        values = [None if number is None else Decimal(repr(number)) for number in found.to_pylist()]
    else:
        values = plain(found.cast(kind) if kind == pa.float16() else found)
    assert values == plain(given)


@pytest.mark.many_fits
@pytest.mark.parametrize("source", ["frame", "file"])
@pytest.mark.parametrize("name", TYPES)
def test_a_local_column_reaches_every_destination(engine, tmp_path, name, source):
    given = rows = sample(name)
    if source == "file":
        pq.write_table(rows, given := tmp_path / "in.parquet")
    encoder, out = sqlenc.Encoder(SPEC, engine.db).fit(given), tmp_path / "out.parquet"
    if source == "frame":
        assert encoder.transform(given)["kept"] == rows["kept"]
    if engine.name != "duckdb" and name in NOT_UPLOADED:
        for destination in (out, "copied", *([None] if source == "file" else [])):
            with pytest.raises(DataError, match="'kept'"):
                encoder.transform(given, destination)
        assert not out.exists() and "copied" not in engine.tables()
        return
    encoder.transform(given, out)
    found = pq.read_table(out)["kept"]
    assert_kept(found, rows["kept"])
    same_type = str(found.type).replace("128", "256") == str(rows["kept"].type).replace("128", "256")
    assert same_type or pa.types.is_timestamp(found.type)  # DuckDB gives an instant in UTC
    if source == "file":
        assert_kept(pa.array(encoder.transform(given)["kept"], from_pandas=True), rows["kept"])
    if name != "bytes":
        encoder.transform(given, tmp_path / "out.csv")
        texts = pd.read_csv(tmp_path / "out.csv", dtype=str)["kept"]
        if name != "double":
            assert_kept(pa.array(texts, pa.string(), from_pandas=True), rows["kept"])

    # The table that it writes is then the source.
    encoder.transform(given, "copied")
    again = sqlenc.Encoder(
        {"name": "again", "keep": "all", "encoders": [{"type": "hash", "columns": ["n"]}]}, engine.db
    )
    again.transform("copied", out, overwrite=True)
    assert_kept(pq.read_table(out).sort_by("n")["kept"], rows["kept"])
    assert_kept(pa.array(again.transform("copied").sort_values("n")["kept"], from_pandas=True), rows["kept"])


@pytest.mark.parametrize("name", ["int64", "uint64", "long fraction", "nanoseconds", "nanoseconds long"])
def test_json_output_has_every_digit(tmp_path, name):
    rows, out = sample(name), tmp_path / "out.jsonl"
    sqlenc.Encoder(SPEC).fit_transform(rows, out)
    texts = [json.loads(line, parse_int=str, parse_float=str)["kept"] for line in out.read_text().splitlines()]
    assert_kept(pa.array(texts), rows["kept"])


@pytest.mark.parametrize("make", [pl.from_arrow, lambda rows: rows.to_pandas(types_mapper=pd.ArrowDtype)])
@pytest.mark.parametrize("name", ["uint64", "zoned nanoseconds", "nanoseconds long"])
def test_pandas_and_polars_columns_reach_parquet(tmp_path, name, make):
    sqlenc.Encoder(SPEC).fit_transform(make(sample(name)), out := tmp_path / "out.parquet")
    assert plain(pq.read_table(out)["kept"]) == plain(sample(name)["kept"])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([pd.Timestamp(1001), None], [pd.Timestamp(1001), None]),
        ([pd.Timedelta(1001), None], [pd.Timedelta(1001), None]),
        ([date(2024, 1, 1), datetime(2024, 1, 1, 5)], ["2024-01-01", "2024-01-01 05:00:00"]),
    ],
)
def test_times_among_objects_are_not_cut_short(tmp_path, values, expected):
    rows = pd.DataFrame({"c": "a", "n": 1, "kept": pd.Series(values, dtype=object)})
    sqlenc.Encoder(SPEC).fit_transform(rows, out := tmp_path / "out.parquet")
    assert pq.read_table(out)["kept"].to_pylist() == expected


@pytest.mark.parametrize(
    ("kept", "expected"),
    [
        (pa.array([[Decimal(10**45 + 1)]]), f'["{10**45 + 1}"]'),
        (pa.array([{"wait": timedelta(0, 5, 1)}]), '{"wait": "0:00:05.000001"}'),
        (
            pa.array([[("a", 2**60 + 1), ("b", None)]], pa.map_(pa.string(), pa.int64())),
            [("a", 2**60 + 1), ("b", None)],
        ),
    ],
)
def test_nested_values_of_a_file_are_not_rounded(tmp_path, kept, expected):
    pq.write_table(pa.table({"c": ["a"], "n": [1], "kept": kept}), source := tmp_path / "in.parquet")
    assert sqlenc.Encoder(SPEC).fit_transform(source)["kept"].tolist() == [expected]


def test_a_column_that_is_not_kept_is_never_refused(engine, tmp_path):
    assert sqlenc.Encoder(SPEC | {"keep": ["n"]}, engine.db).fit_transform(sample("nanoseconds"), "copied") == 6


def test_small_integers_with_a_null_are_floats_in_pandas_and_long_ones_are_not(tmp_path):
    (path := tmp_path / "in.csv").write_text("c,n,kept\na,1,1234567890123456789\na,,\n")
    found = sqlenc.Encoder(SPEC).fit_transform(path)
    assert (found["n"].dtype, found["kept"].tolist()) == ("float64", [1234567890123456789, pd.NA])
    pq.write_table(pa.table({"c": ["a"], "n": [1], "kept": [[2**60 + 1, None]]}), path := tmp_path / "in.parquet")
    assert sqlenc.Encoder(SPEC).fit_transform(path)["kept"].tolist() == [[2**60 + 1, None]]


def test_text_output_is_spelled_as_its_source_on_every_engine(engine, tmp_path):
    (source := tmp_path / "in.csv").write_text("c,n,kept\na,1.50,TRUE\na,2.25,FALSE\n")
    sqlenc.Encoder(SPEC, engine.db).fit_transform(source, out := tmp_path / "out.csv")
    assert out.read_text() == "n,kept,c_count\n1.50,TRUE,2\n2.25,FALSE,2\n"


def test_long_decimals_still_serve_as_a_target(engine):
    rows = pd.DataFrame({"c": "a", "y": [Decimal(1) / 3, Decimal(2) / 3, Decimal(5)]})
    encoder = sqlenc.Encoder({"target": "y", "encoders": [{"type": "target", "columns": ["c"]}]}, engine.db)
    assert list(encoder.fit(rows).transform(rows)["c_target"]) == pytest.approx([2, 2, 2])


def test_a_parquet_target_of_durations_is_a_number_and_is_kept(tmp_path):
    waits = pa.array([1, 2, 6], pa.duration("s"))
    pq.write_table(pa.table({"c": ["a"] * 3, "y": waits}), source := tmp_path / "in.parquet")
    spec = {"target": "y", "training": {"scheme": "in_sample"}, "encoders": [{"type": "target", "columns": ["c"]}]}
    sqlenc.Encoder(spec).fit_transform(source, out := tmp_path / "out.parquet")
    assert pq.read_table(out).to_pydict() == {"y": waits.to_pylist(), "c_target": [3, 3, 3]}


@pytest.mark.parametrize("value", [float("inf"), "a\0b"])
def test_a_value_that_an_engine_lacks_is_kept_or_its_column_is_named(engine, tmp_path, value):
    rows, out = pa.table({"c": ["a"], "n": [1], "kept": [value]}), tmp_path / "out.parquet"
    try:
        sqlenc.Encoder(SPEC, engine.db).fit_transform(rows, out)
    except DataError as error:
        assert "'kept'" in str(error) and engine.name not in ("duckdb", "sqlite")
    else:
        assert pq.read_table(out)["kept"].to_pylist() == [value]


LONG = "12345678901234567890.123456789"


@pytest.mark.parametrize(
    ("engine", "value", "expected"),
    [
        ("postgresql", "cast(1.25 as numeric)", 1.25),
        ("postgresql", f"cast({LONG} as numeric)", Decimal(LONG)),
        ("postgresql", f"cast({LONG} as numeric(60, 9))", Decimal(LONG)),
        ("postgresql", f"cast({'7' * 50} as numeric)", "7" * 50),
        ("postgresql", "interval '1 month'", "1 mon"),
        ("postgresql", f"cast('[{LONG}]' as jsonb)", f"[{LONG}]"),
        ("mariadb", f"cast({LONG} as decimal(60, 9))", Decimal(LONG)),
        ("duckdb", f"cast('{2**100 + 1}' as hugeint)", 2**100 + 1),
        ("duckdb", f"cast('{2**127 - 1}' as hugeint)", str(2**127 - 1)),
        ("duckdb", "interval '2 days 0.000001 seconds'", timedelta(2, 0, 1)),
        ("duckdb", "[interval '1 microsecond']", "['00:00:00.000001']"),
        ("duckdb", "interval '1 month'", "1 months 00:00:00"),
        ("clickhouse", "toDateTime64('2024-01-01 00:00:00.000001', 9, 'UTC')", pd.Timestamp("2024-01-01 0:0:0.000001")),
        ("clickhouse", "toDateTime64('2024-01-01 00:00:00.000000001', 9, 'UTC')", DataError),
        ("sqlite", "0.5 union all select 'a', 2, 1234567890123456789", DataError),
    ],
    indirect=["engine"],
    ids=lambda value: str(value)[:30],
)
def test_an_engines_own_type_reaches_a_file_and_a_frame(engine, tmp_path, value, expected):
    value, union, rest = value.partition(" union all")
    engine.query(f"create view own as select 'a' as c, 1 as n, {value} as kept{union}{rest}")
    encoder, out = sqlenc.Encoder(SPEC, engine.db).fit("own"), tmp_path / "out.parquet"
    if expected is DataError:
        with pytest.raises(DataError, match="'kept'"):
            encoder.transform("own", out)
        return
    encoder.transform("own", out)
    assert pq.read_table(out)["kept"].to_pylist() == encoder.transform("own")["kept"].tolist() == [expected]


def test_durations_are_one_category_from_a_frame_a_file_and_another_engine(engine, tmp_path):
    rows = pd.DataFrame({"c": pd.to_timedelta(["26h", "26h", "1.5s"])})
    rows.to_parquet(file := tmp_path / "in.parquet")
    encoder = sqlenc.Encoder({"encoders": SPEC["encoders"]}, duckdb.connect()).fit(rows).save(engine.db)
    finer = pd.DataFrame({"c": pd.to_timedelta(["26h", "1.5s", "1.500000001s"])})
    assert list(encoder.transform(file)["c_count"]) == [2, 2, 1]
    assert list(encoder.transform(finer)["c_count"]) == [2, 1, 0]
