"""What only a driver's own interface can do: bulk loads, streams, and functions for SQLite."""

import io
import math
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from sqlenc.compiler.dialects import Dialect
from sqlenc.compiler.names import md5_60

if TYPE_CHECKING:
    import pyarrow as pa

# Drivers whose executemany is quick, and how they mark a parameter.
_MARKS = {"pysqlite": "?", "pymysql": "%s", "mysqldb": "%s"}


def load(connection: sa.Connection, d: Dialect, table: str, batch: "pa.RecordBatch") -> bool:
    """Add rows to a table in bulk. False if the driver has no way."""
    from sqlenc.engines import transfer

    raw: Any = connection.connection.dbapi_connection
    driver = connection.dialect.driver
    if driver in ("psycopg", "psycopg2") and (statement := d.copy_from_client(table)):
        _copy(raw, statement, batch)
    elif connection.dialect.name == "clickhousedb":
        _insert_arrow(raw.client, table, batch)
    elif mark := _MARKS.get(driver):
        name = table.replace("%", "%%") if mark == "%s" else table
        statement = d.sql.transfer.insert(name, [", ".join([mark] * batch.num_columns)])
        connection.exec_driver_sql(statement, transfer.values(batch))
    else:
        return False
    return True


def _copy(raw: Any, statement: str, batch: "pa.RecordBatch") -> None:
    """Arrow quotes all text, which keeps the empty string apart from NULL."""
    from pyarrow import csv

    csv.write_csv(batch, data := io.BytesIO(), csv.WriteOptions(include_header=False))
    with raw.cursor() as cursor:
        if hasattr(cursor, "copy_expert"):
            data.seek(0)
            cursor.copy_expert(statement, data)
        else:
            with cursor.copy(statement) as copy:
                copy.write(data.getbuffer())


def _insert_arrow(client: Any, table: str, batch: "pa.RecordBatch") -> None:
    import pyarrow as pa

    with pa.ipc.new_stream(data := io.BytesIO(), batch.schema) as writer:
        writer.write_batch(batch)
    client.raw_insert(table, insert_block=data.getvalue(), fmt="ArrowStream")


def fetch(connection: sa.Connection, sql: str, size: int) -> Iterator[Sequence[Sequence[Any]]]:
    """The rows of a SELECT, without the driver holding all of them at once."""
    if connection.dialect.name == "clickhousedb":
        raw: Any = connection.connection.driver_connection
        with raw.client.query_row_block_stream(sql, settings={"max_block_size": size}) as blocks:
            yield from filter(None, blocks)
        return
    size = min(size, connection.get_execution_options().get("max_row_buffer", size))  # see `begin`
    options = {"no_parameters": True, "stream_results": True, "max_row_buffer": size}
    with connection.exec_driver_sql(sql, execution_options=options) as result:
        yield from result.partitions(size)


def begin(connection: sa.Connection, d: Dialect, *, write: bool) -> None:
    """Sets a connection up as the dialect asks, whichever way its engine was set to commit.

    Where DDL can be rolled back, that opens a transaction which DDL is a part of.
    """
    raw: Any = connection.connection.driver_connection
    if d.max_fetch:
        connection.execution_options(max_row_buffer=d.max_fetch)
    if connection.dialect.name == "sqlite":
        _add_functions(raw)
        connection.begin()
        if not raw.in_transaction:
            connection.exec_driver_sql(d.begin(write))
    elif d.autocommit:
        connection.execution_options(isolation_level="AUTOCOMMIT")  # the pool puts the old mode back
    elif d.transactional and getattr(raw, "autocommit", False) is True:
        connection.detach()  # so that the pool gets no connection back in another mode
        raw.autocommit = False


def _add_functions(sqlite: Any) -> None:
    def hashed(text: str | None) -> int | None:
        return None if text is None else md5_60(text)

    def regexp(pattern: str, text: str | None) -> bool | None:
        return None if text is None else bool(re.fullmatch(pattern, str(text)))

    def floor(number: float | None) -> float | None:
        """Replaces the floor that SQLAlchemy registers, which fails on NULL, infinity and anything past 2^63."""
        return number if number is None or math.isinf(number) else float(math.floor(number))

    sqlite.create_function("floor", 1, floor, deterministic=True)
    sqlite.create_function("md5_60", 1, hashed, deterministic=True)
    sqlite.create_function("regexp", 2, regexp, deterministic=True)
