"""A value that an engine has no exact type for travels as text. These make that text, and bring the type back."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

import pyarrow as pa

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def is_clock(kind: pa.DataType) -> bool:
    """Whether it is a duration, an interval or a time of day."""
    return bool(pa.types.is_duration(kind) or pa.types.is_interval(kind) or pa.types.is_time(kind))


def as_clock_text(column: Any) -> Any:
    """Durations, intervals or times of day as DuckDB spells them, such as 26:30:00.5, but to the nanosecond."""
    if pa.types.is_interval(column.type):
        parts = column.to_pylist()
    else:
        unit, whole = _NANOSECONDS[column.type.unit], pa.int64() if column.type.bit_width == 64 else pa.int32()
        parts = [None if count is None else (0, 0, count * unit) for count in column.cast(whole).to_pylist()]
    return pa.array([None if each is None else _clock_text(*each) for each in parts], pa.string())


def _clock_text(months: int, days: int, nanoseconds: int) -> str:
    seconds, fraction = divmod(abs(nanoseconds), 10**9)
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}" + f".{fraction:09}".rstrip(".0")
    return f"{months} months " * bool(months) + f"{days} days " * bool(days) + "-" * (nanoseconds < 0) + clock


def _from_clock_text(text: str, unit: str) -> int:
    if not (found := re.fullmatch(r"(?:(-?\d+) days )?(-?)(\d+):(\d\d):(\d\d)\.?(\d*)", text)):
        raise ValueError("a month has no fixed length")
    days, sign, hours, minutes, seconds, fraction = found.groups("0")
    clock = ((int(hours) * 60 + int(minutes)) * 60 + int(seconds)) * 10**9 + int(fraction.ljust(9, "0"))
    return (int(days) * 86_400 * 10**9 + (-clock if sign else clock)) // _NANOSECONDS[unit]


def is_beyond_duckdb(kind: pa.DataType) -> bool:
    """Whether it is, or at any depth holds, a duration or a decimal of over 38 digits."""
    if pa.types.is_nested(kind):
        return any(is_beyond_duckdb(kind.field(place).type) for place in range(kind.num_fields))
    return bool(pa.types.is_duration(kind) or (pa.types.is_decimal(kind) and kind.precision > 38))


def as_json(value: object) -> str | None:
    """A list or a struct as text."""
    return None if value is None else json.dumps(value, default=str, ensure_ascii=False)


def needs_restoring(kind: pa.DataType) -> bool:
    """Whether a column of this type may come back from an engine in another."""
    exact = pa.types.is_decimal(kind) or pa.types.is_uint64(kind) or pa.types.is_float16(kind)
    return bool(exact or is_clock(kind) or is_binary(kind))


def is_binary(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind)


def restored(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    """A column in the type that it had at its source. Intervals become durations, or text if they count months."""
    if not is_clock(kind):
        return column.cast(kind)
    if pa.types.is_interval(kind):
        kind = pa.duration("us")
    if column.type == kind:
        return column
    if is_clock(column.type):
        column = pa.chunked_array(map(as_clock_text, column.chunks), pa.string())
    with suppress(ValueError):
        chunks = ([text and _from_clock_text(text, kind.unit) for text in each.to_pylist()] for each in column.chunks)
        return pa.chunked_array([pa.array(chunk, kind) for chunk in chunks], kind)
    return column


def as_numbers(column: pa.ChunkedArray, *, fractional: bool) -> pa.ChunkedArray:
    """Numbers that are given as text, as the first that changes none of them: doubles, decimals or text."""
    if fractional and all(Decimal(repr(float(number))) == number for number in _finite(column)):
        return column.cast(pa.float64())
    scale = max([0, *{-int(number.as_tuple().exponent) for number in _finite(column)}])
    if all(number.adjusted() + scale < 38 for number in _finite(column)):  # Arrow's cast overflows in silence
        with suppress(ValueError):  # at NaN
            return column.cast(pa.decimal128(38, scale))
    return column


def _finite(column: pa.ChunkedArray) -> Iterator[Decimal]:
    numbers = (Decimal(value) for chunk in column.chunks for value in chunk.drop_null().to_pylist())
    return filter(Decimal.is_finite, numbers)


def with_doubles(rows: pa.RecordBatchReader, names: Collection[str]) -> pa.RecordBatchReader:
    """The rows, with these columns of 32-bit floats as the doubles that their shortest decimals spell."""
    as_text, as_doubles = (
        pa.schema(field.with_type(kind) if field.name in names else field for field in rows.schema)
        for kind in (pa.string(), pa.float64())
    )
    batches = (batch.cast(as_text).cast(as_doubles) for batch in rows)
    return pa.RecordBatchReader.from_batches(as_doubles, batches) if names else rows
