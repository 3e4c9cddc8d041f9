"""What every engine offers to the tests."""

import contextlib
import gc
import importlib.util
import itertools
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
import sqlalchemy as sa


class Engine:
    """An engine is started once per run, and gives each test an empty database."""

    name: str
    db: str  # what `sqlenc.Encoder(db=)` and `--db` take
    has_nan = True  # whether a column of doubles can hold NaN
    has_infinity = True
    keeps_case = True  # whether a table's columns keep the case of their names

    def __init__(self):
        self._numbers = itertools.count(1)

    @classmethod
    def missing(cls):
        """What must be installed before this engine can run, or None."""

    def start(self):
        """Start the server, if there is one."""

    def stop(self):
        """Stop whatever `start` started, even if it got only half way."""

    def open(self, directory):
        """Point `db` at an empty database. `directory` is a fresh folder."""
        raise NotImplementedError

    def close(self):
        """Discard the database of `open`."""

    def shared(self):
        """A context in which another process can open `db`."""
        if not isinstance(self.db, str):
            pytest.skip(f"{self.name} lives in this process")
        return contextlib.nullcontext()

    def create_schema(self):
        """Make another schema beside the default one, and give its name."""
        self.query(f"create schema {(name := self.new_name('other'))}")
        return name

    def query(self, sql):
        """Run one statement and commit. Gives its rows as a frame, if it has any."""
        raise NotImplementedError

    def run_script(self, script):
        """Run statements that each end a line with a semicolon, on one connection."""
        raise NotImplementedError

    @property
    def dialect(self):
        return self.name

    def tables(self):
        """The sorted names of the tables in the default schema."""
        raise NotImplementedError

    def quote(self, name):
        return '"' + name.replace('"', '""') + '"'

    def new_name(self, stem="rows"):
        """A table name that is not in use."""
        return f"{stem}_{next(self._numbers)}"

    def put(self, frame, name=None, *, keep_nan=False):
        """Store a frame as a new table and give its name. Missing values become NULL, unless `keep_nan`."""
        name = name or self.new_name()
        self._create(name, self.as_arrow(frame, keep_nan))
        return name

    def as_arrow(self, frame, keep_nan):
        return pa.table({column: _to_arrow(frame[column], keep_nan and self.has_nan) for column in frame.columns})

    def get(self, table):
        """A whole table, in no particular order."""
        return self.query("select * from " + ".".join(self.quote(part) for part in table.split(".")))

    def _create(self, name, table):
        raise NotImplementedError


class SqlAlchemyEngine(Engine):
    """Subclasses give `create_database`, and override `column_type` or `table_options` where they must."""

    def create_database(self, directory):
        """Make an empty database and give its URL."""
        raise NotImplementedError

    def drop_database(self):
        """Undo `create_database`."""

    def column_type(self, arrow_type):
        if pa.types.is_boolean(arrow_type):
            return sa.Boolean()
        if pa.types.is_integer(arrow_type):
            return sa.BigInteger()
        if pa.types.is_floating(arrow_type):
            return sa.Double()
        if pa.types.is_decimal(arrow_type):
            return sa.Numeric(arrow_type.precision, arrow_type.scale)
        if pa.types.is_date(arrow_type):
            return sa.Date()
        if pa.types.is_timestamp(arrow_type):
            return sa.DateTime(timezone=arrow_type.tz is not None)
        return sa.Text()

    def table_options(self):
        """Further arguments to `sqlalchemy.Table`."""
        return []

    def open(self, directory):
        self.db = self.create_database(directory)
        self.sqlalchemy = sa.create_engine(self.db)

    def close(self):
        self.sqlalchemy.dispose()
        self.drop_database()

    def quote(self, name):
        return self.sqlalchemy.dialect.identifier_preparer.quote_identifier(name)

    def query(self, sql):
        with self.sqlalchemy.begin() as connection:
            return self.rows(connection, sql)

    def run_script(self, script):
        with self.sqlalchemy.connect() as connection:
            for statement in filter(str.strip, script.split(";\n")):
                self.rows(connection, statement)
            connection.commit()

    def rows(self, connection, sql):
        result = connection.exec_driver_sql(sql, execution_options={"no_parameters": True})
        if not result.returns_rows:
            return None
        return pd.DataFrame([tuple(row) for row in result], columns=list(result.keys()))

    def tables(self):
        return sorted(sa.inspect(self.sqlalchemy).get_table_names())

    def _create(self, name, table):
        # Plain keys keep awkward column names out of the driver's parameter syntax.
        keys = [f"c{i}" for i in range(table.num_columns)]
        columns = [
            sa.Column(field.name, self.column_type(field.type), key=key, quote=True)
            for key, field in zip(keys, table.schema, strict=True)
        ]
        created = sa.Table(name, sa.MetaData(), *columns, *self.table_options())
        with self.sqlalchemy.begin() as connection:
            created.create(connection)
            if table.num_rows:
                self.insert(connection, created, table.rename_columns(keys).to_pylist())

    def insert(self, connection, created, rows):
        connection.execute(created.insert(), rows)


class Server(SqlAlchemyEngine):
    """A child process that listens on loopback, with a schema for each test."""

    process = None
    cascade = ""

    def command(self):
        """Prepare the folder `home`, and give the command that serves on `port`."""
        raise NotImplementedError

    def url(self, schema):
        """The URL of a schema, or with None that of the server."""
        raise NotImplementedError

    def start(self):
        self.home, self.port = Path(tempfile.mkdtemp(prefix=f"sqlenc-{self.name}-")), free_port()
        log = self.home / "log"
        with log.open("w") as output:
            self.process = subprocess.Popen(self.command(), cwd=self.home, stdout=output, stderr=output)
        deadline = time.monotonic() + 300
        while True:
            try:
                self.administer("select 1")
                return
            except Exception as error:  # each driver has its own ways to say "not yet"
                if self.process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{self.name} did not start: {log.read_text()[-3000:]}") from error
            time.sleep(0.3)

    def stop(self):
        gc.collect()  # so that connections in discarded pools close while the server can still answer
        if self.process:
            self.process.kill()
            self.process.wait()
        shutil.rmtree(self.home)

    def administer(self, sql):
        with sa.create_engine(self.url(None), poolclass=sa.NullPool).begin() as connection:
            result = connection.exec_driver_sql(sql)
            return result.fetchall() if result.returns_rows else None

    def create_database(self, directory):
        self.database = self.new_name("test")
        self.administer(f"create schema {self.database}")
        return self.url(self.database)

    def drop_database(self):
        self.administer(f"drop schema {self.database} {self.cascade}")


def missing_package(*names):
    return next((f"the Python package {name}" for name in names if importlib.util.find_spec(name) is None), None)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _to_arrow(series, keep_nan):
    if keep_nan and series.dtype == "float64":
        return pa.array(series.to_numpy(), from_pandas=False)
    array = pa.array(series, from_pandas=True)
    return array.cast(pa.string()) if pa.types.is_null(array.type) or pa.types.is_dictionary(array.type) else array
