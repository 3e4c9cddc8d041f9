"""Database URLs: the engine that one stands for, and the secrets in it that no message may repeat."""

import re
import traceback
from urllib.parse import quote, quote_plus

import sqlalchemy as sa

from sqlenc.errors import DatabaseError

# SQLAlchemy's names that differ from those of sqlenc's dialects and extras.
_ALIASES = {"hive": "spark", "clickhousedb": "clickhouse", "chdb": "clickhouse", "postgres": "postgresql"}
# How a URL starts that uses the driver of each extra.
_EXTRAS = {
    "bigquery": "bigquery",
    "clickhouse": "clickhousedb",
    "databricks": "databricks",
    "mariadb": "mariadb+pymysql",
    "mssql": "mssql+pymssql",
    "mysql": "mysql+pymysql",
    "postgresql": "postgresql+psycopg",
    "redshift": "redshift+psycopg2",
    "snowflake": "snowflake",
    "spark": "hive",
    "trino": "trino",
}
_SECRET = r"\w*(?:pass|pwd|secret|token|credential|key)\w*"
_ASSIGNED = re.compile(rf"(?i)(?:^|[;\s]){_SECRET}\s*=\s*(?:\{{((?:[^}}]|\}}\}})*)\}}|'([^']*)'|([^;]*))")


def engine_name(name: str) -> str:
    """What sqlenc calls the engine that SQLAlchemy calls `name`."""
    return _ALIASES.get(name, name)


def create_engine(given: str | sa.URL) -> sa.Engine:
    """A URL that names no driver gets SQLAlchemy's choice, or failing that the one that sqlenc's extra installs."""
    url = _parse(given)
    extra = engine_name(url.get_backend_name())
    drivers = [url.drivername, *([_EXTRAS[extra]] if extra in _EXTRAS and "+" not in url.drivername else [])]
    problem = broken = ""
    patience = {"timeout": 30} if extra == "sqlite" and "timeout" not in url.query else {}  # as for a DuckDB file
    for driver in drivers:
        try:
            return sa.create_engine(url.set(drivername=driver), pool_pre_ping=True, connect_args=patience)
        except Exception as error:  # each dialect reads the URL in its own way
            if module := _failed_module(error):
                broken = without_secrets(f"importing {module} fails with {type(error).__name__}: {error}", url)
            elif not isinstance(error, ImportError | sa.exc.NoSuchModuleError):
                problem = without_secrets(str(error), url)
                break
    if problem:
        raise DatabaseError(f"Cannot use the URL {label(url)}: {problem} Correct it.")
    if broken:
        fix = f"Run: pip install 'sqlenc[{extra}]'" if extra in _EXTRAS else "Upgrade or reinstall it."
        raise DatabaseError(
            f"The driver for {url.drivername} is installed, but {broken.rstrip('.')}. "
            f"It may not work with SQLAlchemy {sa.__version__}, or may lack a package that it needs. {fix}"
        )
    fix = "Check how the URL starts, or install the database's SQLAlchemy dialect."
    if extra in _EXTRAS:
        fix = f"Run: pip install 'sqlenc[{extra}]'"
        fix += "" if _EXTRAS[extra] in drivers else f", and start the URL with {_EXTRAS[extra]}://"
    raise DatabaseError(f"The driver for {url.drivername} is not installed. {fix}")


def _failed_module(error: Exception) -> str | None:
    """The module that was found, and was being imported, when `error` was raised."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    return next((frame.f_globals.get("__name__") for frame in frames if frame.f_code.co_name == "<module>"), None)


def _parse(given: str | sa.URL) -> sa.URL:
    try:
        url = sa.make_url(given)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    # After a bare @ in a password, the rest of it would pass for the host or the database.
    if url is None or "@" in (url.host or "") or (url.password and "@" in (url.database or "")):
        raise DatabaseError(
            "`db` is not a valid URL. Write it as dialect://user:password@host:port/name, "
            "with any @ in the password as %40."
        )
    return url


def label(url: sa.URL) -> str:
    return url.set(query={}).render_as_string(hide_password=True)


def without_secrets(message: str, url: sa.URL) -> str:
    """`message` without the URL's password, or any in its query or in an ODBC string there."""
    secrets = [str(url.password or "")]
    for name, values in url.normalized_query.items():
        for value in values:
            secrets += [value] if re.fullmatch(_SECRET, name, re.IGNORECASE) else []
            secrets += [part for found in _ASSIGNED.findall(value) for part in found]
    spellings = {form for secret in secrets for form in (secret, quote(secret, ""), quote_plus(secret)) if secret}
    for spelling in sorted(spellings, key=len, reverse=True):
        message = message.replace(spelling, "***")
    return message
