"""Data frames in, and the same kind out. Kept columns never pass through the engine, so they stay as they are."""

import re
import sys
import threading
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlenc.engines.conversions import as_clock_text, as_json, is_beyond_duckdb
from sqlenc.errors import DataError

_SURROGATE = "a lone surrogate, which is not valid Unicode. Read the data again in its right encoding, or remove it."


class Frame:
    """An Arrow table or a Polars frame. `as_given` makes one of those into the kind of frame that the caller gave."""

    def __init__(self, native: Any, as_given: Callable[[Any], Any] = lambda frame: frame) -> None:
        self.native, self._as_given = native, as_given
        self.types: dict[str, Any] = {}  # the Arrow types of the columns that were read, before any change
        self._polars: Any = None if isinstance(native, pa.Table) else sys.modules.get("polars")
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise DataError(f"The frame has more than one column called {repeated[0]!r}. Rename or drop all but one.")
        if invalid := [name for name in self.names if re.search("[\ud800-\udfff]", name)]:
            raise DataError(f"The frame: the name of column {invalid[0]!r} has {_SURROGATE}")

    def __len__(self) -> int:
        return len(self.native)

    @cached_property
    def names(self) -> list[str]:
        return list(map(str, self.native.column_names if isinstance(self.native, pa.Table) else self.native.columns))

    def to_arrow(self, names: Sequence[str], keys: Collection[str | None]) -> dict[str, Any]:
        """Some of the columns. In those that are `keys`, a 16-bit float stands for its digits, so 0.1 stays 0.1."""
        return {name: widened(self.column(name), by_digits=name in keys) for name in names}

    def column(self, name: str) -> Any:
        """A column as Arrow, in a type that every engine reads once it is `widened`."""
        try:
            column = self._column(name)
        except UnicodeEncodeError as error:
            raise DataError(f"The frame: {error.object[:40]!r} in column {name!r} has {_SURROGATE}") from None
        self.types[name] = column.type
        return _readable(column)

    def _column(self, name: str) -> Any:
        column = self.native[name]
        if not self._polars:
            return column
        # Arrow lacks these types.
        return _as_text(column) if str(column.dtype) in ("Object", "Int128", "UInt128") else column.to_arrow()

    def order(self, name: str) -> list[Any] | None:
        """The declared levels of an ordered categorical, as `column` gives its values. None for any other column."""
        levels = self._levels(name)
        return None if levels is None else list(dict.fromkeys(widened(_readable(levels), by_digits=True).to_pylist()))

    def _levels(self, name: str) -> Any:
        column = self.native[name]
        if self._polars:
            return column.dtype.categories.to_arrow() if column.dtype == self._polars.Enum else None
        if not getattr(column.type, "ordered", False):
            return None
        return pa.chunked_array([chunk.dictionary for chunk in column.chunks], column.type.value_type)

    def beside(self, kept: Sequence[str], rows: Any, encoded: pa.Table, *, exact: bool = False) -> Any:
        """The `kept` columns of these `rows` (None for all), then the `encoded` columns.

        In pandas, integers with missing values become floats, unless they must stay `exact`.
        """
        own = [self.native[name] for name in kept]
        if self._polars:
            own = [column if rows is None else column.gather(rows) for column in own]
            return self._as_given(self._polars.DataFrame([*own, *self._polars.from_arrow(encoded)]))
        own = [column if rows is None else _without_views(column).take(rows).cast(column.type) for column in own]
        schema = pa.schema([*map(self.native.field, kept), *encoded.schema])
        return self._as_given(pa.table([*own, *encoded.columns], schema=schema))

    def like(self, table: pa.Table) -> Any:
        """`table` as this kind of frame."""
        return self._as_given(self._polars.from_arrow(table) if self._polars else table)


class Pandas(Frame):
    """Arrow has no place for pandas' index, its names that are not text, or its columns of objects."""

    @cached_property
    def _series(self) -> dict[str, Any]:
        return {name: series for name, (_, series) in zip(self.names, self.native.items(), strict=True)}

    def _column(self, name: str) -> Any:
        return from_pandas(self._series[name])

    def _levels(self, name: str) -> Any:
        dtype = self._series[name].dtype
        return from_pandas(dtype.categories.to_series()) if getattr(dtype, "ordered", False) else None

    def beside(self, kept: Sequence[str], rows: Any, encoded: pa.Table, *, exact: bool = False) -> Any:
        import pandas as pd

        chosen = set(kept)
        own = self.native.take([place for place, name in enumerate(self.names) if name in chosen], axis=1)
        own = own if rows is None else own.take(rows)
        if exact:
            added = to_pandas(encoded).set_axis(own.index)
        else:
            arrays = _writable(encoded)
            added = pd.DataFrame(arrays, index=own.index, copy=False)
        return pd.concat([own, added], axis=1) if kept else added

    def like(self, table: pa.Table) -> Any:
        return to_numpy_backed(table, date_as_object=True)


def _writable(encoded: pa.Table) -> dict[str, Any]:
    """Encoded columns in NumPy. They are no one else's, so one is copied only if it shares its memory with another."""
    arrays, taken = {}, set()
    for name, column in zip(encoded.column_names, encoded.columns, strict=True):
        array = column.to_numpy()
        if column.num_chunks == 1 and not array.flags.writeable and array.ctypes.data not in taken:
            taken.add(array.ctypes.data)
            chunk = column.chunk(0)
            array = np.frombuffer(chunk.buffers()[1], array.dtype, len(chunk), chunk.offset * array.itemsize)
        arrays[name] = np.require(array, requirements="W")
    return arrays


def as_frame(given: Any) -> Frame:
    polars, kind = sys.modules.get("polars"), type(given).__name__
    if "pandas" in sys.modules and isinstance(given, sys.modules["pandas"].DataFrame):
        return Pandas(given)
    if polars and isinstance(given, polars.DataFrame | polars.LazyFrame):
        return Frame(given) if isinstance(given, polars.DataFrame) else Frame(given.collect(), polars.DataFrame.lazy)
    if kind == "DuckDBPyRelation":  # it belongs to its own connection, so it is read once, into Arrow
        return Frame(given.to_arrow_table(), _as_relation)
    with suppress(pa.ArrowInvalid, TypeError, ValueError):  # a single column has a stream too
        if hasattr(given, "__arrow_c_stream__"):
            return Frame(given if isinstance(given, pa.Table) else pa.RecordBatchReader.from_stream(given).read_all())
    raise DataError(
        f"A {kind} cannot be a source. Give a pandas, Polars or Arrow frame, a DuckDB relation, "
        "or the name of a file or table."
    )


def _as_relation(table: pa.Table) -> Any:
    duckdb = sys.modules["duckdb"]
    # The default connection lets `duckdb.sql` query the result, but serves one thread at a time.
    return (duckdb if threading.current_thread() is threading.main_thread() else duckdb.connect()).from_arrow(table)


def from_pandas(series: Any) -> Any:
    """A series as Arrow. Mixed types, as read_csv leaves them, become text, in which 7 is '7'."""
    if hasattr(series, "sparse"):
        series = series.sparse.to_dense()
    with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
        array = pa.array(series, from_pandas=True)
        held = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        if series.dtype == object and pa.types.is_temporal(held):
            return _with_every_digit(series, array)
        if not isinstance(held, pa.BaseExtensionType):  # periods, intervals and UUIDs are known by their text
            return array
    if hasattr(series, "cat"):  # through its levels, or a missing value would turn (0, 5] into (0.0, 5.0]
        codes = series.cat.codes.to_numpy()
        return _as_text(series.cat.categories).take(pa.array(codes, mask=codes < 0))
    return _as_text(series.astype(object).where(series.notna(), None))


def _with_every_digit(series: Any, array: Any) -> Any:
    """Among objects, Arrow cuts times down to dates if the first is one, and drops nanoseconds."""
    kind, values = array.type, series.dropna()
    if pa.types.is_date(kind):
        has_times = any(issubclass(each, datetime) for each in set(map(type, values)))
        return _as_text(series.where(series.notna(), None)) if has_times else array
    if any(getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0) for value in values):
        finer = pa.duration("ns") if pa.types.is_duration(kind) else pa.timestamp("ns", kind.tz)
        return pa.array(series, finer, from_pandas=True)
    return array


def to_pandas(table: pa.Table) -> Any:
    """Integers and booleans with missing values get pandas' nullable types, in which no digit is lost."""
    import pandas as pd

    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    columns = zip(table.column_names, table.columns, strict=True)
    return pd.DataFrame(
        {name: column.to_pandas(types_mapper=nullable.get if column.null_count else None) for name, column in columns}
    )


def to_numpy_backed(table: pa.Table, *, date_as_object: bool = False) -> Any:
    """A pandas frame with NumPy's types, except in a column where those would round a value."""
    import pandas as pd

    exact = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if _rounds_as_float(column) and pa.types.is_integer(column.type):
            exact[name] = column.to_pandas(
                types_mapper={pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}.get
            )
        elif _rounds_as_float(column) or column.type == pa.time64("ns"):
            exact[name] = column.to_pandas(types_mapper=pd.ArrowDtype)
    frame = table.drop_columns(list(exact)).to_pandas(date_as_object=date_as_object)
    return frame.assign(**exact)[table.column_names] if exact else frame


def _rounds_as_float(column: Any) -> bool:
    """Whether it has, at any depth, missing values among integers beyond 2^53."""
    kind = column.type
    if pa.types.is_struct(kind):
        return any(_rounds_as_float(each) for each in column.flatten())
    if pa.types.is_map(kind):
        return _rounds_as_float(column.cast(pa.list_(kind.field(0))))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return _rounds_as_float(pc.list_flatten(column))
    is_wide = column.null_count > 0 and kind in (pa.int64(), pa.uint64())
    return is_wide and any(abs(end or 0) > 2**53 for end in pc.min_max(column).as_py().values())


def _as_text(values: Any) -> Any:
    return pa.array([_spelled(value) for value in values], pa.string())


def _spelled(value: object) -> str | None:
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating):
        return None if np.isnan(value) else str(int(value) if value.is_integer() else value)
    return None if value is None else str(value)


def _without_views(column: Any) -> Any:
    """Arrow cannot pick rows out of its view types."""
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return column.cast(plain[column.type]) if column.type in list(plain) else column


def _readable(column: Any) -> Any:
    kind, types = column.type, pa.types
    if types.is_dictionary(kind) and kind.value_type not in (pa.string(), pa.large_string(), pa.string_view()):
        return _readable(column.cast(kind.value_type))
    if types.is_uint64(kind):
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int64())
    if types.is_null(kind) or types.is_uint64(kind) or (types.is_decimal(kind) and kind.precision > 38):
        return column.cast(pa.string())
    if types.is_timestamp(kind) and kind.tz:  # some engines drop the zone, and keep the clock's reading
        return column.cast(pa.timestamp(kind.unit, "UTC"))
    if types.is_decimal256(kind):
        return column.cast(pa.decimal128(kind.precision, kind.scale))
    if types.is_nested(kind) and is_beyond_duckdb(kind):
        return pa.array(map(as_json, column.to_pylist()), pa.string())
    if types.is_interval(kind) and any(each.nanoseconds % 1000 for each in column.drop_null().to_pylist()):
        return as_clock_text(column)
    if kind == pa.duration("ns"):  # DuckDB's intervals end at microseconds
        try:
            return column.cast(pa.duration("us"))
        except pa.ArrowInvalid:
            return as_clock_text(column)
    return column


def widened(column: Any, *, by_digits: bool = False) -> Any:
    """16-bit floats as doubles."""
    if not (pa.types.is_float16(column.type) and by_digits):
        return column.cast(pa.float64()) if pa.types.is_float16(column.type) else column
    values, places = np.unique(column.to_numpy(zero_copy_only=False), return_inverse=True)
    return pa.array(values.astype(str).astype(float)[places], from_pandas=True)


def in_order(result: pa.Table, position: str) -> pa.Table:
    """A result's rows in source order, which joins do not keep."""
    positions = result.column(position).to_numpy()
    return result if (positions[1:] >= positions[:-1]).all() else result.take(np.argsort(positions, kind="stable"))


def sparse_matrix(entries: pa.Table, width: int) -> Any:
    """A SciPy CSR matrix, from each entry's position, column and value. Every row has an entry, if only a 0."""
    try:
        from scipy import sparse
    except ImportError:
        raise DataError("A sparse matrix needs SciPy. Install sqlenc[sklearn].") from None
    positions, columns, values = (column.to_numpy() for column in entries.columns)
    distinct, rows = np.unique(positions, return_inverse=True)
    filled = values != 0
    matrix = sparse.csr_matrix((values[filled], (rows[filled], columns[filled])), shape=(len(distinct), width))
    matrix.eliminate_zeros()  # where signed hashes cancel
    return matrix
