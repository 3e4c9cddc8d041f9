"""What sessions on every engine but DuckDB share: listing, describing and moving rows with the dialect's own SQL."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sqlenc.compiler.dialects import Dialect
from sqlenc.compiler.facts import Kind
from sqlenc.engines.base import Session, Table, plain_type
from sqlenc.errors import DatabaseError

if TYPE_CHECKING:
    import pyarrow as pa

    from sqlenc.engines.duck import DuckSession

# The most that every engine takes in one INSERT.
_INSERT_ROWS, _INSERT_BYTES = 1000, 500_000


class RemoteSession(Session):
    def __init__(self, dialect: Dialect, stack: ExitStack, memory_limit: str | None, *, write: bool) -> None:
        self.dialect, self.may_build = dialect, write
        self._stack, self._memory_limit = stack, memory_limit
        # By column name, the types that rows had when they were read or sent, which a download gives back.
        self._declared: dict[str, str] = {}
        self._uploaded: dict[str, pa.DataType] = {}

    @cached_property
    def local(self) -> "DuckSession":
        from sqlenc.engines.duck import Duck

        return self._stack.enter_context(Duck(None, self._memory_limit).session(write=False))

    def tables(self, namespace: tuple[str, ...]) -> list[str]:
        d = self.dialect
        try:
            return [str(row[d.listed_name]) for row in self.query(d.list_tables(namespace), "listing tables")]
        except DatabaseError as error:
            if d.no_schema and re.search(d.no_schema, str(error)):
                return []
            raise

    def columns(self, table: Table) -> dict[str, Kind]:
        types = self._types(table)
        self._declared |= types
        return self.kinds(table, types)

    def _types(self, table: Table) -> dict[str, str]:
        listing = self.dialect.list_columns(table.sql(self.dialect), table.namespace, table.name)
        return {str(row[0]): plain_type(row[1]) for row in self.query(listing, f"reading the columns of {table}")}

    def upload(self, table: Table, rows: "pa.RecordBatchReader") -> None:
        from sqlenc.engines import transfer

        d, schema = self.dialect, transfer.portable_schema(rows.schema)
        types = {field.name: d.sql.transfer.column_type(transfer.type_name(field.type), field.type) for field in schema}
        self.query(d.define_table(table.sql(d), types, "upload" in self.temporary), f"creating {table}")
        with self.doing(f"uploading {table}"):
            for batch in transfer.outgoing(rows):
                self._append(table, batch)
        self._uploaded |= dict(zip(schema.names, schema.types, strict=True))

    def _append(self, table: Table, batch: "pa.RecordBatch") -> None:
        """Many rows to an INSERT, as literals. It needs nothing of the driver."""
        from sqlenc.engines import transfer

        d, types = self.dialect, [(transfer.type_name(each), each) for each in batch.schema.types]
        chunks: list[list[str]] = [[]]
        size = 0
        for values in transfer.values(batch):
            row = d.sql.transfer.row(zip(values, types, strict=True))
            size += len(row.encode())
            if chunks[-1] and (size > _INSERT_BYTES or len(chunks[-1]) == _INSERT_ROWS):
                chunks.append([])
                size = len(row.encode())
            chunks[-1].append(row)
        for chunk in chunks:
            self._execute(d.sql.transfer.insert(table.sql(d), chunk))

    @abstractmethod
    def _execute(self, sql: str) -> object: ...

    @abstractmethod
    def _fetch(self, sql: str, size: int) -> Iterator[Sequence[Sequence[Any]]]:
        """The rows of a SELECT, about `size` at a time."""

    def batches(self, sql: str, kinds: Mapping[str, Kind]) -> "pa.RecordBatchReader":
        import pyarrow as pa

        from sqlenc.engines import transfer

        def arrow_type(name: str) -> "pa.DataType":
            declared = self._declared.get(name, "")
            zoned = bool(re.fullmatch(self.dialect.zoned, declared))
            return self._uploaded.get(name) or transfer.arriving_type(kinds[name], declared, zoned=zoned)

        schema = pa.schema([(name, arrow_type(name)) for name in kinds])

        def fetched() -> Iterator["pa.RecordBatch"]:
            with self.doing("fetching rows", sql):
                for rows in self._fetch(sql, max(1, transfer.BATCH_CELLS // len(schema))):
                    yield transfer.incoming(rows, schema)

        return pa.RecordBatchReader.from_batches(schema, fetched())

    def download(self, sql: str, kinds: Mapping[str, Kind]) -> "pa.Table":
        return self.batches(sql, kinds).read_all()
