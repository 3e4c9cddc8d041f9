"""Engines that run inside the tests' own process."""

import contextlib
import gc
import shutil
import tempfile

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa

from engines.base import Engine, SqlAlchemyEngine, missing_package


class DuckDB(Engine):
    name = "duckdb"

    def open(self, directory):
        self.db = str(directory / "test.duckdb")

    def query(self, sql):
        with duckdb.connect(self.db) as connection:
            return connection.execute(sql).df()

    def run_script(self, script):
        self.query(script)

    def tables(self):
        return sorted(self.query("show tables")["name"])

    def _create(self, name, table):
        with duckdb.connect(self.db) as connection:
            connection.from_arrow(table).create(self.quote(name))


class Coded(DuckDB):
    """What is `put` stays an Arrow table, whose keys sqlenc codes."""

    name = "coded"

    def put(self, frame, name=None, *, keep_nan=False):
        return self.as_arrow(frame, keep_nan)


class SQLite(SqlAlchemyEngine):
    name = "sqlite"
    has_nan = False

    def create_database(self, directory):
        return f"sqlite:///{directory / 'test.sqlite'}"


class ClickHouse(SqlAlchemyEngine):
    """chdb, through the driver that also reaches servers. It runs for as long as any connection is open."""

    name = "clickhouse"

    @classmethod
    def missing(cls):
        return missing_package("chdb", "clickhouse_connect")

    def start(self):
        self._home = tempfile.mkdtemp(prefix="sqlenc-clickhouse-")
        self._server = sa.create_engine(self._url("default"))

    def stop(self):
        self._server.dispose()
        shutil.rmtree(self._home)

    def _url(self, database):
        return f"clickhousedb:///{database}?interface=chdb&path={self._home}"

    def _administer(self, sql):
        with self._server.connect() as connection:
            connection.exec_driver_sql(sql)

    def create_database(self, directory):
        self.database, self._directory = self.new_name("test"), directory
        self._administer(f"create database {self.database}")
        return self._url(self.database)

    def drop_database(self):
        self._administer(f"drop database {self.database} sync")

    def create_schema(self):
        self.query(f"create database {(name := self.new_name('other'))}")
        return name

    @contextlib.contextmanager
    def shared(self):
        gc.collect()
        self.sqlalchemy.dispose()
        self._server.dispose()
        yield

    def _create(self, name, table):
        pq.write_table(table, path := self._directory / f"{self.new_name()}.parquet")
        columns = ", ".join(f"{self.quote(field.name)} Nullable({self._type(field.type)})" for field in table.schema)
        self.query(f"create table {self.quote(name)} ({columns}) engine = MergeTree order by tuple()")
        self.query(f"insert into {self.quote(name)} select * from file('{path}')")

    def _type(self, arrow_type):
        if pa.types.is_decimal(arrow_type):
            return f"Decimal({arrow_type.precision}, {arrow_type.scale})"
        names = {sa.Boolean: "Bool", sa.BigInteger: "Int64", sa.Double: "Float64", sa.Date: "Date32", sa.Text: "String"}
        return names.get(type(self.column_type(arrow_type)), "DateTime64(6, 'UTC')")
