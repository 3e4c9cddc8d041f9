"""Spark, through a SparkSession of the caller's, whose settings are left as they are."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from sqlenc.compiler.dialects import Dialect, get_dialect
from sqlenc.engines.base import Backend, Table
from sqlenc.engines.remote import RemoteSession

if TYPE_CHECKING:
    import pyarrow as pa


class SparkRun(RemoteSession):
    failures = (Exception,)  # PySpark's own, and those of Py4J or gRPC beneath it

    def __init__(
        self, spark: Any, dialect: Dialect, stack: ExitStack, memory_limit: str | None, *, write: bool
    ) -> None:
        super().__init__(dialect, stack, memory_limit, write=write)
        self._spark = spark

    def query(self, sql: str, what: str) -> Sequence[Sequence[Any]]:
        with self.doing(what, sql):
            return self._execute(sql)

    def _execute(self, sql: str) -> Sequence[Sequence[Any]]:
        return [tuple(row) for row in self._spark.sql(sql).collect()]

    def _append(self, table: Table, batch: "pa.RecordBatch") -> None:
        import pyarrow as pa

        if int(self._spark.version.split(".")[0]) < 4:  # it takes no Arrow table
            super()._append(table, batch)
            return
        name = table.sql(self.dialect)
        self._spark.createDataFrame(pa.table(batch), self._spark.table(name).schema).write.insertInto(name)

    def _fetch(self, sql: str, size: int) -> Iterator[Sequence[Sequence[Any]]]:
        frame = self._spark.sql(sql)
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
        with ExitStack() as stack:
            yield SparkRun(self._spark, self.dialect, stack, self._memory_limit, write=write)
