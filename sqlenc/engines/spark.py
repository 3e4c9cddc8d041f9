"""Spark, through a SparkSession of the caller's, whose settings are left as they are."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from sqlenc.compiler.dialects import get_dialect
from sqlenc.engines.base import Backend, Table
from sqlenc.engines.remote import RemoteSession

if TYPE_CHECKING:
    import pyarrow as pa


class SparkRun(RemoteSession):
    """Its connection is the SparkSession."""

    def _execute(self, sql: str) -> Sequence[Sequence[Any]]:
        return [tuple(row) for row in self.connection.sql(sql).collect()]

    def _append(self, table: Table, batch: "pa.RecordBatch") -> None:
        import pyarrow as pa

        if int(self.connection.version.split(".")[0]) < 4:  # it takes no Arrow table
            super()._append(table, batch)
            return
        name = table.sql(self.dialect)
        self.connection.createDataFrame(pa.table(batch), self.connection.table(name).schema).write.insertInto(name)

    def _fetch(self, sql: str, size: int) -> Iterator[Sequence[Sequence[Any]]]:
        frame = self.connection.sql(sql)
        instants = [type_name == "timestamp" for _, type_name in frame.dtypes]
        rows = frame.toLocalIterator()
        while batch := list(itertools.islice(rows, size)):
            yield [tuple(map(_in_utc, row, instants)) for row in batch] if any(instants) else batch


def _in_utc(value: Any, is_instant: bool) -> Any:
    """PySpark gives an instant as the time on this machine's clock."""
    return value.astimezone(UTC) if is_instant and isinstance(value, datetime) else value


class Spark(Backend):
    label = "Spark"

    def __init__(self, spark: Any, dialect: str | None, memory_limit: str | None) -> None:
        self._spark, self._memory_limit = spark, memory_limit
        self.dialect = get_dialect(dialect or "spark")

    @contextmanager
    def session(self, *, write: bool) -> Iterator[SparkRun]:
        session = SparkRun(self._spark, self.dialect, self._memory_limit, write=write)
        with session.cleanup:
            yield session
