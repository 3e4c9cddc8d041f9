"""Any database that SQLAlchemy reaches. Rows stay there, unless the source or the destination is local."""

import re
import warnings
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from sqlenc.compiler.dialects import Dialect, dialect_names, get_dialect
from sqlenc.engines import drivers, urls
from sqlenc.engines.base import Backend, Table
from sqlenc.engines.remote import RemoteSession
from sqlenc.errors import DatabaseError, SqlencError

if TYPE_CHECKING:
    import pyarrow as pa

_REFLECTED = {sa.Boolean: "boolean", sa.Integer: "bigint", sa.Float: "double", sa.Date: "date"}
_NOT_LET_IN = re.compile(
    r"authentication failed|no password supplied|using password:|login failed|incorrect username or password",
    re.IGNORECASE,
)
_PASSWORD_PLACES = {
    **dict.fromkeys(["postgresql", "redshift"], "leave it out of the URL, and put it in ~/.pgpass or $PGPASSWORD"),
    **dict.fromkeys(["mysql", "mariadb"], "put it in ~/.my.cnf, and end the URL with ?read_default_file=~/.my.cnf"),
}


class WarehouseSession(RemoteSession):
    connection: sa.Connection

    def explain(self, error: BaseException) -> str:
        error = getattr(error, "orig", None) or error
        status = getattr(next(iter(error.args), None), "status", None)  # Thrift's comes with a Java stack trace
        message = getattr(status, "errorMessage", None) or str(error)
        return urls.without_secrets(super().explain(Exception(message)), self.connection.engine.url)

    def _execute(self, sql: str) -> Sequence[Sequence[Any]]:
        # Without no_parameters, a driver takes % and : inside literals for placeholders.
        result = self.connection.exec_driver_sql(sql, execution_options={"no_parameters": True})
        return result.fetchall() if result.returns_rows else []

    def _fetch(self, sql: str, size: int) -> Iterator[Sequence[Sequence[Any]]]:
        return drivers.fetch(self.connection, sql, size)

    def _append(self, table: Table, batch: "pa.RecordBatch") -> None:
        if not drivers.load(self.connection, self.dialect, table.sql(self.dialect), batch):
            super()._append(table, batch)

    def tables(self, namespace: tuple[str, ...]) -> list[str]:
        if self.dialect.list_tables(namespace):
            return super().tables(namespace)
        with self.doing("listing tables"):
            inspector, schema = sa.inspect(self.connection), _schema(namespace)
            names = inspector.get_table_names(schema)
            with suppress(NotImplementedError):
                names = [*names, *inspector.get_view_names(schema)]
        return list(dict.fromkeys(map(self._as_stored, names)))

    def types(self, table: Table) -> dict[str, str]:
        if self.dialect.list_columns(table.sql(self.dialect), table.namespace, table.name):
            return super().types(table)
        with self.doing(f"reading the columns of {table}"), warnings.catch_warnings(action="ignore"):
            name = sa.quoted_name(table.name, quote=True)
            columns = sa.inspect(self.connection).get_columns(name, _schema(table.namespace))
        return {self._as_stored(column["name"]): _type_name(column["type"]) for column in columns}

    def _as_stored(self, name: str) -> str:
        """SQLAlchemy reports the upper-case names of an engine that folds to them in lower case."""
        dialect = self.connection.dialect
        return str(dialect.denormalize_name(name) if dialect.requires_name_normalize else name)


def _schema(namespace: tuple[str, ...]) -> str | None:
    return sa.quoted_name(namespace[0], quote=True) if len(namespace) == 1 else ".".join(namespace) or None


def _type_name(reflected: sa.types.TypeEngine[Any]) -> str:
    if isinstance(reflected, sa.DateTime):
        return "timestamp with time zone" if reflected.timezone else "timestamp"
    if name := next((name for family, name in _REFLECTED.items() if isinstance(reflected, family)), None):
        return name
    if isinstance(reflected, sa.Numeric):
        return f"decimal({reflected.precision},{reflected.scale or 0})" if reflected.precision else "decimal"
    return type(reflected).__name__.lower()


class Warehouse(Backend):
    def __init__(self, db: str | sa.URL | sa.Engine, dialect: str | None, memory_limit: str | None) -> None:
        if isinstance(db, sa.Engine):
            self._engine = db
        else:
            self._engine = urls.create_engine(db)
            weakref.finalize(self, self._engine.dispose)
        self._named, self._memory_limit = dialect, memory_limit
        self.label = urls.label(self._engine.url)
        self.dialect = self._choose()

    def _choose(self) -> Dialect:
        """Only once it has connected does SQLAlchemy know that a mysql:// URL leads to MariaDB."""
        known = self._engine.dialect
        name = "mariadb" if getattr(known, "is_mariadb", False) else urls.engine_name(known.name)
        return get_dialect(self._named or (name if name in dialect_names() else "standard"))

    @contextmanager
    def session(self, *, write: bool) -> Iterator[WarehouseSession]:
        with self._connect() as connection, ExitStack() as stack:
            self.dialect = d = self._choose()
            session = WarehouseSession(connection, d, self._memory_limit, write=write)
            stack.enter_context(session.cleanup)
            with session.doing("setting up the connection"):
                if d.isolation:
                    connection.execution_options(isolation_level=d.isolation)
                drivers.begin(connection, d, write=write)
            try:
                for setting in d.settings + d.tuning:
                    session.query(setting, "setting up the connection")
                yield session
                with session.doing("committing"):
                    connection.commit()
            finally:
                for reset in d.resets:
                    with suppress(SqlencError):
                        session.query(reset, "restoring the connection's settings")

    def _connect(self) -> sa.Connection:
        try:
            return self._engine.connect()
        except Exception as error:  # drivers raise their own errors here, and the system's
            found = str(getattr(error, "orig", None) or error).strip() or type(error).__name__
        reason = urls.without_secrets(found, self._engine.url).splitlines()[0]
        fix = "Check the URL, and that the server is running."
        if _NOT_LET_IN.search(found):
            elsewhere = _PASSWORD_PLACES.get(self.dialect.name, "put the whole URL in $SQLENC_DB")
            fix = (
                "The server is running, but did not accept the user or the password. In a URL, write @ as %40 and "
                f"% as %25. To keep the password off the command line, {elsewhere}."
            )
        raise DatabaseError(f"Cannot connect to {self.label}: {reason} {fix}")
