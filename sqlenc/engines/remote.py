"""What sessions on every engine but DuckDB share: moving rows in and out, with the dialect's own SQL."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlenc.compiler.dialects import Dialect
from sqlenc.compiler.facts import Kind
from sqlenc.engines.base import Session, Table
from sqlenc.errors import DataError

if TYPE_CHECKING:
    import pyarrow as pa

# The most that every engine takes in one INSERT.
_INSERT_ROWS, _INSERT_BYTES = 1000, 500_000
# Exact numbers that may have more than Arrow's 38 digits.
_UNBOUNDED = r"(big)?(numeric|decimal)|(big)?(numeric|decimal)\((39|[4-9]\d|\d{3,})\b.*"
# In Python a month would become 30 days, and a long number in JSON a float.
_CHANGED_BY_DRIVERS = r"interval\b.*|jsonb?"


class RemoteSession(Session):
    def __init__(self, connection: Any, dialect: Dialect, memory_limit: str | None, *, write: bool) -> None:
        super().__init__(connection, dialect)
        self.may_build, self.memory_limit = write, memory_limit
        # By column name, the types that rows had when they were read or sent, which a download gives back.
        self._declared: dict[str, str] = {}
        self._uploaded: dict[str, pa.DataType] = {}
        self._fractions_as_text: set[str] = set()
        self._losses: dict[str, str] = {}  # see transfer.outgoing

    def columns(self, table: Table) -> dict[str, Kind]:
        types = self.types(table)
        self._declared |= types
        kinds = self.kinds(table, types)
        return {name: "float" if name in self._fractions_as_text else kind for name, kind in kinds.items()}

    def upload(self, table: Table, rows: "pa.RecordBatchReader") -> None:
        from sqlenc.engines import transfer

        d, as_text = self.dialect, []
        long = [field.name for field in rows.schema if transfer.has_long_decimals(field.type)]
        if long and not self._has_decimals():
            whole = transfer.spooled(rows)
            rows = whole.to_reader()
            as_text = [name for name in long if not transfer.survives_without_decimals(whole[name])]
            self._fractions_as_text |= {name for name in as_text if getattr(whole[name].type, "scale", 0)}
        schema = transfer.portable_schema(rows.schema, as_text)
        types = {field.name: d.sql.transfer.column_type(transfer.type_name(field.type), field.type) for field in schema}
        self.query(d.define_table(table.sql(d), types, "upload" in self.temporary), f"creating {table}")
        with self.doing(f"uploading {table}"):
            for batch in transfer.outgoing(rows, schema, self._losses):
                try:
                    self._append(table, batch)
                except self.failures as error:
                    if found := transfer.awkward_value(batch):
                        fix = "Correct it, or drop the column from the source."
                        raise DataError(f"{found}, and {d.name} said: {self.explain(error)}. {fix}") from None
                    raise
        self._uploaded |= dict(zip(schema.names, schema.types, strict=True))

    def _has_decimals(self) -> bool:
        """SQLite takes the type, and stores a double."""
        number = "1.000000000000000000001"
        found = self.query(self.dialect.sql.transfer.long_decimal(number), "examining decimals")[0][0]
        return Decimal(str(found)) == Decimal(number)

    def require_exact(self, names: Sequence[str]) -> None:
        """Refuses to pass on an uploaded column whose values changed on the way."""
        if name := next((name for name in names if name in self._losses), None):
            raise DataError(
                f"The kept column {name!r} holds {self._losses[name]}, which an upload to {self.dialect.name} cannot "
                "keep. Convert the column, or leave it out with `keep`."
            )

    def kept_rows(self, sql: str, kinds: Mapping[str, Kind], kept: Sequence[str], folder: Path | None) -> "pa.Table":
        """A download in which the `kept` columns of a table lose nothing. With a `folder`, it is held there."""
        from sqlenc.engines import conversions, transfer

        d = self.dialect
        declared = {name: self._declared.get(name, "") for name in kept if name not in self._uploaded}
        numbers = [
            name for name, held in declared.items() if kinds[name] != "integer" and re.fullmatch(_UNBOUNDED, held)
        ]
        for name, held in declared.items():
            fine = re.match(r"(?:timestamp|datetime)\w*\(([789])", held)
            if fine and self.query(d.sql.transfer.finer_times(sql, name, int(fine[1])), f"examining {name}")[0][0]:
                raise DataError(
                    f"The kept column {name!r} holds nanoseconds, which the driver of {d.name} drops. "
                    "Write to a table, or leave the column out with `keep`."
                )
        if texts := [name for name, held in declared.items() if re.fullmatch(_CHANGED_BY_DRIVERS, held)]:
            sql = d.sql.transfer.with_text(sql, list(kinds), texts)
        batches = self._batches(sql, {name: "text" if name in numbers else kind for name, kind in kinds.items()})
        rows = transfer.spooled(batches, folder) if folder else batches.read_all()
        for name in numbers:
            column = conversions.as_numbers(rows[name], fractional=kinds[name] == "float")
            rows = rows.set_column(list(kinds).index(name), name, column)
        return rows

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
    def _fetch(self, sql: str, size: int) -> Iterator[Sequence[Sequence[Any]]]:
        """The rows of a SELECT, about `size` at a time."""

    def _batches(self, sql: str, kinds: Mapping[str, Kind]) -> "pa.RecordBatchReader":
        import pyarrow as pa

        from sqlenc.engines import transfer

        def arrow_type(name: str) -> "pa.DataType":
            declared = self._declared.get(name, "")
            zoned = bool(re.fullmatch(self.dialect.zoned, declared))
            if name in self._uploaded and kinds[name] == "text":
                return pa.string()
            return self._uploaded.get(name) or transfer.arriving_type(kinds[name], declared, zoned=zoned)

        schema = pa.schema([(name, arrow_type(name)) for name in kinds])

        def fetched() -> Iterator["pa.RecordBatch"]:
            with self.doing("fetching rows", sql):
                for rows in self._fetch(sql, max(1, transfer.BATCH_CELLS // len(schema))):
                    yield transfer.incoming(rows, schema)

        return pa.RecordBatchReader.from_batches(schema, fetched())

    def download(self, sql: str, kinds: Mapping[str, Kind]) -> "pa.Table":
        return self._batches(sql, kinds).read_all()
