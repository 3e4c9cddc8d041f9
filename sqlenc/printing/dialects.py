"""Which dialect to print, when none is named."""

from sqlenc.compiler.dialects import dialect_names
from sqlenc.engines import Database
from sqlenc.errors import SpecError


def dialect_of(db: Database) -> str:
    """The name of a database's dialect, found without its driver and without connecting."""
    if type(db).__name__ == "SparkSession":
        return "spark"
    scheme, is_url, _ = str(getattr(db, "url", db)).partition("://")
    if not is_url:
        return "duckdb"
    from sqlenc.engines.urls import engine_name

    if (name := engine_name(scheme.partition("+")[0])) not in dialect_names():
        raise SpecError(f"sqlenc has no dialect for {name}. Name the SQL to write with --dialect.")
    return name
