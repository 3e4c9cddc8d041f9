"""Rows on their way to or from a warehouse, as Arrow batches with types that every engine has."""

import mmap
import re
import tempfile
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sqlenc.compiler.facts import Kind, as_utc
from sqlenc.engines.conversions import as_clock_text, as_json, is_binary, is_clock
from sqlenc.errors import DataError

BATCH_CELLS = 500_000  # how many values are held as Python objects at a time

TYPES = {
    "boolean": pa.bool_(),
    "integer": pa.int64(),
    "float": pa.float64(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "zoned": pa.timestamp("us", "UTC"),
    "text": pa.string(),
}
_NAMES = {arrow_type: name for name, arrow_type in TYPES.items()}


def type_name(portable: pa.DataType) -> str:
    """A kind, or "zoned" or "decimal"."""
    return _NAMES.get(portable, "decimal")


def portable_schema(schema: pa.Schema, as_text: Collection[str] = ()) -> pa.Schema:
    return pa.schema([(each.name, pa.string() if each.name in as_text else _portable(each.type)) for each in schema])


def has_long_decimals(given: pa.DataType) -> bool:
    """Whether it may travel as decimals of more digits than a double holds."""
    portable = _portable(given)
    return bool(pa.types.is_decimal(portable) and portable.precision > 15)


def survives_without_decimals(column: pa.ChunkedArray) -> bool:
    """Whether an engine that stores decimals as 64-bit integers or as doubles keeps each of these."""
    numbers = (Decimal(value) for chunk in column.chunks for value in chunk.drop_null().to_pylist())
    if not _portable(column.type).scale:
        return all(-(2**63) <= number < 2**63 for number in numbers)
    return all(abs(number) < 10**15 and Decimal(f"{float(number):.15g}") == number for number in numbers)


def _portable(given: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(given):
        return _portable(given.value_type)
    if pa.types.is_uint64(given):
        return pa.decimal128(20, 0)
    if pa.types.is_decimal(given) and given.precision <= 38:
        return pa.decimal128(given.precision, given.scale)
    if pa.types.is_timestamp(given):
        return TYPES["zoned" if given.tz else "timestamp"]
    tests = {"boolean": "is_boolean", "integer": "is_integer", "float": "is_floating", "date": "is_date"}
    return TYPES[next((name for name, test in tests.items() if getattr(pa.types, test)(given)), "text")]


def outgoing(rows: pa.RecordBatchReader, schema: pa.Schema, losses: dict[str, str]) -> Iterator[pa.RecordBatch]:
    """Batches of a bounded size in a portable schema, with NaN as NULL: some engines cannot hold it.

    For a column whose values change on the way, `losses` gets what it holds that the engine cannot.
    """
    size = max(1, BATCH_CELLS // len(schema))
    for batch in rows:
        for start in range(0, batch.num_rows, size):
            sent = []
            for field, given in zip(schema, batch.slice(start, size).columns, strict=True):
                column = given.dictionary_decode() if pa.types.is_dictionary(given.type) else given
                sent.append(_sent(column, field.type))
                if is_binary(column.type) and sent[-1].cast(pa.binary()) != column.cast(pa.binary()):
                    losses[field.name] = "bytes that are not text"
                elif pa.types.is_timestamp(column.type) and sent[-1].cast(column.type) != column:
                    losses[field.name] = "nanoseconds"
            yield pa.record_batch(sent, schema=schema)


def _sent(column: pa.Array, wanted: pa.DataType) -> pa.Array:
    if is_clock(column.type):
        return as_clock_text(column)
    if wanted == pa.string() and column.type not in (pa.string(), pa.large_string()):
        return _array([_as_text(value) for value in column.to_pylist()], wanted)
    column = column.cast(wanted, safe=not pa.types.is_timestamp(wanted))
    return pc.if_else(pc.is_nan(column), None, column) if wanted == pa.float64() else column


def awkward_value(batch: pa.RecordBatch) -> str | None:
    """Names a column with a value that some engines refuse."""
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if column.type == pa.float64() and pc.any(pc.is_inf(column)).as_py():
            return f"The column {name!r} holds an infinity"
        if column.type == pa.string() and pc.any(pc.match_substring(column, "\0")).as_py():
            return f"The column {name!r} holds a NUL character"
    return None


def values(batch: pa.RecordBatch) -> list[tuple[Any, ...]]:
    """Rows of plain numbers and text. Times are in UTC."""
    columns = []
    for column in batch.columns:
        if pa.types.is_timestamp(column.type):
            column = column.cast(TYPES["timestamp"])
        spelled = pa.types.is_temporal(column.type)
        if pa.types.is_decimal(column.type):
            columns.append([None if value is None else format(value, "f") for value in column.to_pylist()])
        else:
            columns.append((column.cast(pa.string()) if spelled else column).to_pylist())
    return list(zip(*columns, strict=True))


def arriving_type(kind: Kind, declared: str, *, zoned: bool) -> pa.DataType:
    """The Arrow type for a column of this kind, which its table declares as `declared`."""
    digits = re.fullmatch(r"(?:decimal|numeric)\((\d+),(\d+)\).*", declared)
    if digits and kind != "integer" and int(digits[2]) <= int(digits[1]) <= 38:
        return pa.decimal128(int(digits[1]), int(digits[2]))
    if kind == "text" and re.fullmatch(r"bytea|bytes|\w*blob|(var)?binary.*", declared):
        return pa.binary()
    if kind == "text" and re.fullmatch(r"uint64|bigint.* unsigned", declared):
        return pa.uint64()
    return TYPES["zoned" if kind == "timestamp" and zoned else kind]


def incoming(rows: Sequence[Sequence[Any]], schema: pa.Schema) -> pa.RecordBatch:
    """A driver's rows, whatever Python types it chose for them."""
    columns = zip(schema, zip(*rows, strict=True), strict=True)
    return pa.record_batch([_received(field, list(column)) for field, column in columns], schema=schema)


def _received(field: pa.Field, column: list[Any]) -> pa.Array:
    convert: Any = _CONVERTERS.get(field.type)
    try:
        try:
            return _array(column, field.type)
        except (pa.ArrowException, TypeError):
            if convert is None:
                raise
            return _array([None if value is None else convert(value) for value in column], field.type)
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise DataError(
            f"The column {field.name!r} has a value that does not suit its type, {field.type}: {error}. "
            "Correct it, or leave the column out with `keep`."
        ) from None


def _array(column: list[Any], wanted: pa.DataType) -> pa.Array:
    """Numbers are cast, because building integers straight from fractions would cut them short in silence."""
    if wanted == pa.int64() or pa.types.is_decimal(wanted):
        found = pa.array(column)
        return found.cast(pa.string()).cast(wanted) if wanted != pa.int64() else found.cast(wanted)
    if pa.types.is_temporal(wanted) and any(isinstance(value, int | float) for value in column):
        raise TypeError("it is a number")
    return pa.array(column, wanted)


def _as_text(value: object) -> str | None:
    if isinstance(value, bytes | memoryview):
        return bytes(value).decode(errors="backslashreplace")
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, list | dict | tuple):
        return as_json(value)
    return None if value is None else str(value)


def _as_double(value: Any) -> float:
    if isinstance(value, int) and float(value) != value:
        raise ValueError(f"{value} would be rounded")
    return float(value)


def _as_moment(value: object) -> datetime:
    if re.search(r"[.]\d{6}0*[1-9]", str(value)):
        raise ValueError(f"{value} would lose its nanoseconds")
    return as_utc(datetime.fromisoformat(str(value)))


_CONVERTERS = {
    TYPES["boolean"]: bool,
    TYPES["float"]: _as_double,
    TYPES["date"]: lambda value: _as_moment(value).date(),
    TYPES["timestamp"]: _as_moment,
    TYPES["zoned"]: _as_moment,
    TYPES["text"]: _as_text,
}


def spooled(rows: pa.RecordBatchReader, folder: Path | None = None) -> pa.Table:
    """The rows as a table that lives in a nameless file in `folder`, and not in memory."""
    with tempfile.TemporaryFile(dir=folder) as file:
        with pa.ipc.new_stream(file, rows.schema) as writer:
            for batch in rows:
                writer.write_batch(batch)
        file.flush()
        return pa.ipc.open_stream(pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))).read_all()
