"""DuckDB, through its own API."""

import os
import re
import secrets
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import duckdb

from sqlenc.compiler.dialects import Dialect, get_dialect
from sqlenc.compiler.facts import Kind
from sqlenc.engines.base import Backend, Session, Table
from sqlenc.errors import DatabaseError, SpecError, SqlencError

if TYPE_CHECKING:
    import pyarrow as pa

Result = TypeVar("Result")

PATIENCE = 30  # seconds to wait for another user of a file; DuckDB allows one writer or many readers

_OPENING = threading.Lock()  # a thread can otherwise be handed a database that another is still setting up

_IDLE: dict[tuple[int, str | None], duckdb.DuckDBPyConnection] = {}  # by process and memory limit


class DuckSession(Session):
    failures = (duckdb.Error,)
    is_local = True
    has_collation = False  # whether text from Arrow is compared inexactly

    def __init__(self, connection: duckdb.DuckDBPyConnection, dialect: Dialect, *, closes: bool = False) -> None:
        super().__init__(connection, dialect)
        self.closes = closes
        self._worker = ThreadPoolExecutor(1)

    def _interruptible(self, work: Callable[[], Result]) -> Result:
        """DuckDB can keep the calling thread for a whole statement, so Ctrl-C needs that to be another one."""
        if self.is_brief:
            return work()
        running = self._worker.submit(work)
        try:
            return running.result()
        finally:
            while not running.done():
                self.connection.interrupt()
                wait([running], 0.05)

    def _execute(self, sql: str) -> Sequence[Sequence[Any]]:
        return self._interruptible(lambda: self.connection.execute(sql).fetchall())

    def has_schema(self, namespace: tuple[str, ...]) -> bool:
        """In features.duckdb, `features` names the database, and a schema of that name would be ambiguous."""
        return (".".join(namespace).lower(),) in self.query(self.dialect.databases, "listing databases")

    def register(self, rows: "pa.Table | pa.RecordBatchReader") -> Table:
        """Local rows under a name, without a copy, until the session ends."""
        name = f"sqlenc_rows_{secrets.token_hex(4)}"
        with self.doing("reading a frame"):
            self.connection.register(name, rows)
        if not self.closes:
            self.cleanup.callback(self._unregister, name)
        return Table((), name)

    def _unregister(self, name: str) -> None:
        with suppress(duckdb.Error):
            self.connection.unregister(name)

    def upload(self, table: Table, rows: "pa.RecordBatchReader") -> None:
        d, local = self.dialect, self.register(rows)
        self.query(d.create_table(table.sql(d), d.sql.select.everything(local.sql(d))), f"writing {table}")

    def download(self, sql: str, kinds: Mapping[str, Kind]) -> "pa.Table":
        with self.doing("fetching rows", sql):
            return self._interruptible(lambda: self.connection.sql(sql).to_arrow_table())

    def stream(self, sql: str) -> "pa.RecordBatchReader":
        with self.doing("fetching rows", sql):
            return self.connection.sql(sql).to_arrow_reader(100_000)


class Duck(Backend):
    """A file is open only while an operation runs, and read-only if it can be, so that processes can share it."""

    def __init__(
        self,
        db: "str | os.PathLike[str] | duckdb.DuckDBPyConnection | None",
        memory_limit: str | None,
        dialect: str | None = None,
    ) -> None:
        self.dialect = get_dialect(dialect or "duckdb")
        if not hasattr(self.dialect, "is_own_file"):  # only duckdb, and a file that has it as a parent, do
            raise SpecError(f"The dialect {dialect!r} cannot run in DuckDB. Remove it, or give another `db`.")
        self._memory_limit = memory_limit
        self._borrowed = db if isinstance(db, duckdb.DuckDBPyConnection) else None
        self.path = Path(db).expanduser().absolute() if isinstance(db, str | os.PathLike) and db != ":memory:" else None
        self._memory: duckdb.DuckDBPyConnection | None = None
        self._lock = threading.RLock()
        if self.path and re.search(r"(?i)(password|pwd)=|:.*@", str(db)):
            raise DatabaseError(
                "`db` looks like a connection string. Write it as a URL: dialect://user:password@host/name."
            )
        self.label = str(db) if self.path else "DuckDB"

    def not_a_database(self) -> DatabaseError:
        return DatabaseError(
            f"{self.label} cannot hold models: `db` (--db) is a DuckDB database, such as models.duckdb, or a URL, "
            "such as sqlite:///models.sqlite. A data file is given as the source."
        )

    @contextmanager
    def session(self, *, write: bool) -> Iterator[DuckSession]:
        with self._session(write) as session, session.cleanup, self._transaction(session):
            yield session

    @contextmanager
    def _transaction(self, session: DuckSession) -> Iterator[None]:
        probe = self.dialect.transaction_id
        if self._borrowed:
            sorts_backwards, session.has_collation = session.query(self.dialect.habits, "connecting")[0]
            if sorts_backwards:
                raise DatabaseError("This connection sorts in descending order by default. Run `reset default_order`.")
        if self._borrowed and session.query(probe, "connecting") == session.query(probe, "connecting"):
            try:
                yield  # the caller has a transaction open, and it is theirs to end
            except SqlencError as error:
                try:
                    session.query(probe, "checking the transaction")
                except DatabaseError:
                    error.args = (f"{error} DuckDB has aborted your open transaction: roll it back and redo it.",)
                raise
            return
        session.connection.begin()
        try:
            yield
            with session.doing("committing"):
                session.connection.commit()
        except BaseException:
            with suppress(duckdb.Error):
                session.connection.rollback()
            raise

    @contextmanager
    def _session(self, write: bool) -> Iterator[DuckSession]:
        if self._borrowed:
            with self._lock:
                yield DuckSession(self._borrowed, self.dialect)
        elif self.path is None or not (write or self.path.exists()):
            with self._lock:
                is_new = self._memory is None
                self._memory = self._memory or self._in_memory()
                cursor = self._memory.cursor()
            with cursor:
                session = DuckSession(cursor, self.dialect, closes=True)
                session.is_new = is_new
                yield session
        else:
            with self._file(self.path, write) as session:
                yield session

    def _in_memory(self) -> duckdb.DuckDBPyConnection:
        """Starting an engine is a fifth of a small fit, so the last one to fall idle is emptied and used again."""
        key = os.getpid(), self._memory_limit
        engine = _IDLE.pop(key, None) or self._configured(duckdb.connect())
        weakref.finalize(self, _retire, engine, self.dialect.empty_memory, key)
        return engine

    @contextmanager
    def _file(self, path: Path, write: bool) -> Iterator[DuckSession]:
        is_new = not path.exists()
        with self._lock:  # while a writer waits for this process's readers to finish, no more of them start
            connection = self._open(path, write)
        with connection:
            session = DuckSession(connection, self.dialect)
            if not session.query(self.dialect.is_own_file, "connecting")[0][0]:
                raise self.not_a_database()
            try:
                self._configured(connection)
                yield session
            except BaseException:
                with suppress(DatabaseError, OSError):
                    if is_new and not session.tables(()):
                        path.unlink()  # a failed first fit leaves no file; it is still locked, so no one else has it
                raise

    def _open(self, path: Path, write: bool) -> duckdb.DuckDBPyConnection:
        deadline, read_only = time.monotonic() + PATIENCE, not write
        while True:
            try:
                with _OPENING:
                    return duckdb.connect(path, read_only=read_only)
            except duckdb.Error as error:
                if re.search(r"not a valid DuckDB database|sqlite_scanner", str(error)):
                    raise self.not_a_database() from None
                here = isinstance(error, duckdb.ConnectionException) or "handle conflict" in str(error)
                busy = here or "lock" in str(error).lower()
                if not busy or time.monotonic() > deadline:
                    fix = "Close the other connection, or pass it as `db`." if busy else "Check the path."
                    raise DatabaseError(f"Cannot open the DuckDB file {self.label}: {error} {fix}") from None
            # Within one process every connection to a file has the same mode, so a reader tries both.
            read_only = not write and not (here and read_only)
            time.sleep(0.02)

    def _configured(self, connection: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
        with suppress(duckdb.Error):  # it cannot change once another connection has spilled to it
            spill = Path(tempfile.gettempdir(), f"sqlenc-{secrets.token_hex(8)}")
            connection.execute(self.dialect.configure("temp_directory", str(spill)))
        if self._memory_limit:
            limit = self.dialect.configure("memory_limit", self._memory_limit)
            DuckSession(connection, self.dialect).query(limit, "setting the memory limit (write it as 2GB or 500MB)")
        return connection


def _retire(engine: duckdb.DuckDBPyConnection, empty: str, key: tuple[int, str | None]) -> None:
    if key[0] == os.getpid():  # a forked process has none of the engine's threads
        with suppress(duckdb.Error):
            _IDLE[key] = engine.execute(empty)
