"""Snowflake's SQLAlchemy dialect over fakesnow, which translates Snowflake's SQL for a DuckDB in this process.

fakesnow takes the place of the connector's connection, so nothing logs in, detects the platform or leaves the process.
"""

import logging
from pathlib import Path

import sqlalchemy as sa

from engines.base import SqlAlchemyEngine, missing_package
from sqlenc.engines import connect


class FakeSnow(SqlAlchemyEngine):
    """Names are stored in upper case, as they are if written without quotes, and come back in lower case."""

    name = "fakesnow"
    dialect = str(Path(__file__).with_name("fakesnow.sql"))
    keeps_case = False

    @classmethod
    def missing(cls):
        return missing_package("fakesnow")

    def start(self):
        logging.getLogger("sqlglot").setLevel(logging.ERROR)  # it warns of each transient table

    def open(self, directory):
        from fakesnow.instance import FakeSnow as Account

        self._account = account = Account()
        account.duck_conn.execute("set global autoinstall_known_extensions = false")
        # A creator stands in for the dialect's own connect, which would send telemetry.
        self.sqlalchemy = sa.create_engine(
            "snowflake://me@account/shop/public", creator=lambda: account.connect("shop", "public", autocommit=False)
        )
        self.sqlalchemy.connect().close()  # the first connection makes the database
        self.db = connect(self.sqlalchemy, dialect=self.dialect)

    def close(self):
        self.sqlalchemy.dispose()
        self._account.duck_conn.close()

    def quote(self, name):
        return '"' + _folded(name).replace('"', '""') + '"'

    def tables(self):
        where = "table_schema = 'PUBLIC' and table_type = 'BASE TABLE'"
        found = self.query(f"select table_name from information_schema.tables where {where}")
        return sorted(name.lower() for name in found["table_name"])

    def _create(self, name, table):
        with self._account.duck_conn.cursor() as duck:
            rows = duck.from_arrow(table.rename_columns([_folded(column) for column in table.column_names]))
            rows.create(f"SHOP.PUBLIC.{self.quote(name)}")


def _folded(name):
    return name.upper() if name.isascii() else name
