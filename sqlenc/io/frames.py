"""Data frames in, and the same kind out. Kept columns never pass through the engine, so they stay as they are."""

import sys
import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from sqlenc.compiler.plan import Column
from sqlenc.errors import DataError


class Frame(ABC):
    def __init__(self, native: Any) -> None:
        self.native = native
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise DataError(f"The frame has more than one column called {repeated[0]!r}. Rename or drop all but one.")

    def __len__(self) -> int:
        return len(self.native)

    @cached_property
    def names(self) -> list[str]:
        return [str(name) for name in self.native.columns]

    def to_arrow(self, names: Sequence[str], position: str) -> pa.Table:
        """Some of the columns, and one more that numbers the rows."""
        return pa.table({name: self.column(name) for name in names} | {position: np.arange(len(self))})

    def column(self, name: str) -> Any:
        """A column as Arrow, in a type that every engine reads."""
        return _readable(self._column(name))

    @abstractmethod
    def _column(self, name: str) -> Any: ...

    @abstractmethod
    def beside(self, kept: Sequence[str], rows: Any, encoded: pa.Table, *, exact: bool = False) -> Any:
        """The `kept` columns of these `rows` (None for all), then the `encoded` columns.

        In pandas, integers with missing values become floats, unless they must stay `exact`.
        """

    @abstractmethod
    def like(self, table: pa.Table) -> Any:
        """`table` as this kind of frame."""


class Pandas(Frame):
    def _column(self, name: str) -> Any:
        return from_pandas(self.native.iloc[:, self.names.index(name)])

    def beside(self, kept: Sequence[str], rows: Any, encoded: pa.Table, *, exact: bool = False) -> Any:
        import pandas as pd

        chosen = set(kept)
        own = self.native.iloc[slice(None) if rows is None else rows, [name in chosen for name in self.names]]
        if exact:
            added = to_pandas(encoded).set_axis(own.index)
        else:
            arrays = {name: np.require(encoded[name].to_numpy(), requirements="W") for name in encoded.column_names}
            added = pd.DataFrame(arrays, index=own.index, copy=False)
        return pd.concat([own, added], axis=1) if kept else added

    def like(self, table: pa.Table) -> Any:
        return table.to_pandas()


class Polars(Frame):
    def __init__(self, native: Any) -> None:
        self._polars = sys.modules["polars"]
        self._lazy = isinstance(native, self._polars.LazyFrame)
        super().__init__(native.collect() if self._lazy else native)

    def _column(self, name: str) -> Any:
        series = self.native.get_column(name)
        if str(series.dtype) in ("Object", "Int128", "UInt128"):  # Arrow has no such types
            return _as_text(series.to_list())
        return series.to_arrow()

    def beside(self, kept: Sequence[str], rows: Any, encoded: pa.Table, *, exact: bool = False) -> Any:
        own = [self.native.get_column(name) for name in kept]
        columns = [*(each if rows is None else each.gather(rows) for each in own), *self._polars.from_arrow(encoded)]
        return self._as_given(self._polars.DataFrame(columns))

    def like(self, table: pa.Table) -> Any:
        return self._as_given(self._polars.from_arrow(table))

    def _as_given(self, frame: Any) -> Any:
        return frame.lazy() if self._lazy else frame


class Arrow(Frame):
    @cached_property
    def names(self) -> list[str]:
        return list(self.native.column_names)

    def _column(self, name: str) -> Any:
        return self.native.column(name)

    def beside(self, kept: Sequence[str], rows: Any, encoded: pa.Table, *, exact: bool = False) -> Any:
        own = self.native.select(kept)
        columns = [column if rows is None else _without_views(column).take(rows).cast(column.type) for column in own]
        return self.like(pa.table([*columns, *encoded.columns], schema=pa.schema([*own.schema, *encoded.schema])))

    def like(self, table: pa.Table) -> Any:
        return table


class Relation(Arrow):
    """A DuckDB relation belongs to its own connection, so it is read once, into Arrow."""

    def like(self, table: pa.Table) -> Any:
        duckdb = sys.modules["duckdb"]
        # The default connection lets `duckdb.sql` query the result, but serves one thread at a time.
        return (duckdb if threading.current_thread() is threading.main_thread() else duckdb.connect()).from_arrow(table)


def as_frame(given: Any) -> Frame:
    polars, kind = sys.modules.get("polars"), type(given).__name__
    if "pandas" in sys.modules and isinstance(given, sys.modules["pandas"].DataFrame):
        return Pandas(given)
    if polars and isinstance(given, polars.DataFrame | polars.LazyFrame):
        return Polars(given)
    if kind == "DuckDBPyRelation":
        return Relation(given.to_arrow_table())
    if isinstance(given, pa.Table | pa.RecordBatch | pa.RecordBatchReader):
        return Arrow(pa.table(given))
    raise DataError(
        f"A {kind} cannot be a source. Give a pandas, Polars or Arrow frame, a DuckDB relation, "
        "or the name of a file or table."
    )


def from_pandas(series: Any) -> Any:
    """A series as Arrow. Mixed types, as read_csv leaves them, become text, in which 7 is '7'."""
    if hasattr(series, "sparse"):
        series = series.sparse.to_dense()
    with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
        array = pa.array(series, from_pandas=True)
        held = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        if not isinstance(held, pa.BaseExtensionType):  # periods, intervals and UUIDs are known by their text
            return array
    return _as_text(series.astype(object).where(series.notna(), None))


def to_pandas(table: pa.Table) -> Any:
    """Integers and booleans with missing values get pandas' nullable types, in which no digit is lost."""
    import pandas as pd

    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    columns = zip(table.column_names, table.columns, strict=True)
    return pd.DataFrame(
        {name: column.to_pandas(types_mapper=nullable.get if column.null_count else None) for name, column in columns}
    )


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
    return column.cast(pa.float64()) if types.is_float16(kind) else column


def in_order(result: pa.Table, position: str) -> tuple[Any, pa.Table]:
    """The positions of a result's rows, and its other columns, both in source order. Joins do not keep it."""
    positions, encoded = result.column(position).to_numpy(), result.drop_columns(position)
    if (positions[1:] >= positions[:-1]).all():
        return positions, encoded
    order = np.argsort(positions, kind="stable")
    return positions[order], encoded.take(order)


def sparse_matrix(rows: Any, height: int, encoded: pa.Table, columns: Sequence[Column], listed: bool) -> Any:
    """A SciPy CSR matrix. `encoded` is compact output, or if `listed` a bucket and a value for each of `rows`."""
    try:
        from scipy import sparse
    except ImportError:
        raise DataError("A sparse matrix needs SciPy. Install sqlenc[sklearn].") from None
    arrays = [column.to_numpy() for column in encoded.columns]
    if listed:
        return sparse.csr_matrix((arrays[1].astype(float), (rows, arrays[0])), shape=(height, columns[0].span))
    values, places, start = np.empty((len(rows), len(columns))), np.empty((len(rows), len(columns)), np.int64), 0
    for index, (column, array) in enumerate(zip(columns, arrays, strict=True)):
        entry = np.nan_to_num(array) if column.span else array
        values[:, index] = np.sign(entry) if column.span else entry
        places[:, index] = start + (np.maximum(np.abs(entry) - 1, 0) if column.span else 0)
        start += column.span or 1
    pointers = np.arange(len(rows) + 1) * len(columns)
    matrix = sparse.csr_matrix((values.ravel(), places.ravel(), pointers), shape=(len(rows), start))
    matrix.eliminate_zeros()
    return matrix
