"""The engines that run plans: DuckDB, any that SQLAlchemy reaches, and Spark."""

import os
import sys
from typing import Any

from sqlenc.engines.base import Backend
from sqlenc.errors import DatabaseError

Database = Any  # a DuckDB path or connection, a SQLAlchemy URL or engine, or a SparkSession


def default_database() -> str:
    return os.environ.get("SQLENC_DB") or "sqlenc.duckdb"


def connect(db: Database, *, dialect: str | None = None, memory_limit: str | None = None) -> Backend:
    """The back end for `db`; None is a DuckDB in memory. Nothing is opened until it is used."""
    if isinstance(db, Backend):
        return db
    if isinstance(db, str) and db.startswith("duckdb://"):
        db = db.removeprefix("duckdb://").removeprefix("/") or None
    if (isinstance(db, str) and "://" in db) or _is(db, "sqlalchemy", "Engine") or _is(db, "sqlalchemy", "URL"):
        from sqlenc.engines.warehouse import Warehouse

        return Warehouse(db, dialect, memory_limit)
    if any(_is(db, module, "SparkSession") for module in ("pyspark.sql.session", "pyspark.sql.connect.session")):
        from sqlenc.engines.spark import Spark

        return Spark(db, dialect, memory_limit)
    if db is None or isinstance(db, str | os.PathLike) or _is(db, "duckdb", "DuckDBPyConnection"):
        from sqlenc.engines.duck import Duck

        return Duck(db, memory_limit, dialect)
    raise DatabaseError(
        f"`db` is a {type(db).__name__}. "
        "Give a DuckDB path or connection, a SQLAlchemy URL or engine, or a SparkSession."
    )


def _is(value: object, module: str, name: str) -> bool:
    """isinstance, without importing a library that the caller cannot have used."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))
