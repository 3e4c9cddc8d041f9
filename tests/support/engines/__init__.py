"""The database engines that the tests run on.

To add one, subclass `SqlAlchemyEngine` or `Server`, say how to reach an empty database, and list the class below.
No engine loads or reads a table through sqlenc, so a fault in sqlenc cannot hide in the way a test does that.
"""

from engines.base import Engine, SqlAlchemyEngine, free_port
from engines.bigquery import ZetaSQL
from engines.embedded import ClickHouse, Coded, DuckDB, SQLite
from engines.postgresql import PostgreSQL
from engines.servers import MariaDB, MySQL, Spark, Trino
from engines.snowflake import FakeSnow

__all__ = ["DEFAULT", "ENGINES", "Engine", "PostgreSQL", "SqlAlchemyEngine", "free_port"]

_DEFAULT = (DuckDB, SQLite, PostgreSQL, MariaDB, ClickHouse)
DEFAULT = [engine.name for engine in _DEFAULT]
ENGINES = {engine.name: engine for engine in (*_DEFAULT, Coded, MySQL, Trino, Spark, ZetaSQL, FakeSnow)}
