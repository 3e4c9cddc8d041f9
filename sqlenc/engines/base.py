"""What a back end must offer."""

import logging
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from sqlenc.compiler.dialects import Dialect
from sqlenc.compiler.facts import Form, Kind
from sqlenc.errors import DatabaseError, DataError, SqlencError

if TYPE_CHECKING:
    import pyarrow as pa

log = logging.getLogger("sqlenc")

Ask = Callable[[str], Sequence[Sequence[Any]]]  # runs a SELECT, and gives its rows

_PART = r'"(?:[^"]|"")+"|`[^`]+`|[^."`]+'
QUERY = re.compile(r"[\s(]*(select|with)\s.*\bfrom\b", re.IGNORECASE | re.DOTALL)

# Any other type is read as text.
_KINDS: dict[Kind, str] = {
    "boolean": r"bool(ean)?",
    "integer": r"(u?(tiny|small|medium)?int(eger|2|4|8|16|32)?|bigint|int64)(\(\d+\))?"
    r"|(decimal|numeric|number)\((\d|1[0-8])(,0)?\)",
    "float": r"(float|double|real)[\w ]*(\(.*\))?|(decimal|numeric|number)(\(\d+,[1-9]\d*\))?",
    "date": r"date",
    "timestamp": r"(timestamp|datetime)[\w ()]*",
}
_DECIMAL = r"(decimal|(big)?numeric|number)(\(\d+,[1-9]\d*\).*)?"
# Whole numbers that may not fit 64 bits. They are integers if they do, and otherwise text.
_WIDE = r"(decimal|numeric|number)\((19|[2-9]\d|\d{3,})(,0)?\).*|u?(hugeint|int128|int256)|ubigint|uint64|.* unsigned"


def _plain_type(type_name: str | bytes) -> str:
    """A SQL type in lower case, without the wrappers that only say how it is stored."""
    name = (type_name.decode() if isinstance(type_name, bytes) else type_name).lower().replace(", ", ",")
    while wrapped := re.fullmatch(r"(?:nullable|lowcardinality)\((.*)\)", name):
        name = wrapped[1]
    return name


def extremes(d: Dialect, value: str) -> list[str]:
    """The aggregates for the lowest and the highest of a value."""
    return [d.sql.select.function(name, [value]) for name in ("min", "max")]


def wide_kinds(d: Dialect, table: str, names: Sequence[str], ask: Ask) -> dict[str, Kind]:
    """The kinds of columns of whole numbers that may not fit 64 bits. In SQL, the comparison itself can overflow."""
    measures = [each for name in names for each in extremes(d, d.sql.values.column(name))]
    found = ask(d.sql.survey.measured(table, measures))[0] if names else ()
    ends = (Decimal(str(end or 0)) for end in found)
    fits = [end.is_finite() and -(2**63) <= end < 2**63 for end in ends]
    return {name: "integer" if fits[2 * place] and fits[2 * place + 1] else "text" for place, name in enumerate(names)}


@dataclass(frozen=True)
class Table:
    """A table's name, and the catalog and schema that it is in, if they are given."""

    namespace: tuple[str, ...]
    name: str

    @classmethod
    def parse(cls, text: str, dialect: Dialect) -> "Table":
        """As in SQL, a part without quotes takes the engine's own case."""
        if QUERY.match(text):
            raise DataError(
                "That is a query, and sqlenc takes the name of a table or view. Save the query as a view, with "
                "`create view NAME as ...`, and give its name. A spec can also pick training rows with `where`, and "
                "add columns with `derive`."
            )
        if not re.fullmatch(rf"({_PART})(\.({_PART})){{0,2}}", text):
            raise DataError(
                f"{text!r} is not the name of a table. Write it as table, schema.table or catalog.schema.table."
            )
        *namespace, name = (
            part[1:-1].replace('""', '"') if part[0] in '"`' else dialect.fold(part) for part in re.findall(_PART, text)
        )
        return cls(tuple(namespace), name)

    @classmethod
    def parse_schema(cls, text: str | None, dialect: Dialect) -> tuple[str, ...]:
        """The namespace that `schema` or `catalog.schema` names."""
        named = cls.parse(text, dialect) if text else None
        return (*named.namespace, named.name) if named else ()

    def sql(self, dialect: Dialect) -> str:
        return ".".join(dialect.quote(part) for part in (*self.namespace, self.name))

    def __str__(self) -> str:
        return ".".join((*self.namespace, self.name))


@dataclass(frozen=True)
class Subquery(Table):
    """A SELECT in the place of a table."""

    select: str

    def sql(self, dialect: Dialect) -> str:
        return str(dialect.sql.select.subquery(self.select))


class Session(ABC):
    """One connection, for one operation. Where the engine allows, all that it does is one transaction."""

    # What the driver raises. Most raise more than their DB-API errors: those of HTTP, Thrift, gRPC and sockets.
    failures: tuple[type[BaseException], ...] = (Exception,)
    is_local = False  # whether it is DuckDB, which reads files and frames where they are
    memory_limit: str | None = None  # if it is not, for the DuckDB that reads and writes its files
    may_build = True  # whether the steps of a plan may become tables
    is_new = False  # whether the database was empty when the session began, and no one else can reach it
    is_brief = False  # set where the rows are so few that each statement is over in a moment
    closes = False  # whether the connection ends with the session, and takes its temporary objects along

    def __init__(self, connection: Any, dialect: Dialect) -> None:
        self.connection, self.dialect = connection, dialect
        self.cleanup = ExitStack()  # what to undo once the transaction has ended

    @contextmanager
    def doing(self, what: str, sql: str | None = None) -> Iterator[None]:
        """Logs a piece of work, and turns the driver's errors into one that names it."""
        if sql:
            log.debug("-- %s\n%s;", what, sql)
        started = time.perf_counter()
        try:
            yield
        except SqlencError:
            raise
        except self.failures as error:
            reason = self.explain(error)
            matches = ((re.search(pattern, reason), text) for pattern, text in self.dialect.advice.items())
            advice = [found.expand(text) for found, text in matches if found]
            failure = DatabaseError(" ".join([f"{self.dialect.name} failed while {what}: {reason}", *advice]), sql)
            try:
                raise failure from None
            finally:
                failure.__context__ = None  # the driver's own error may hold a password
        log.debug("-- %s took %.3f s\n", what, time.perf_counter() - started)

    def explain(self, error: BaseException) -> str:
        """The driver's message, without the statement or any password."""
        return re.split(r"\n\s*(?:LINE \d+:|\[SQL:|JVM stacktrace:|at [\w.$]+\()", str(error))[0].strip()

    def query(self, sql: str, what: str) -> Sequence[Sequence[Any]]:
        """Run a statement, and return its rows if it has any. `what` completes "failed while ..."."""
        with self.doing(what, sql):
            return self._execute(sql)

    @abstractmethod
    def _execute(self, sql: str) -> Sequence[Sequence[Any]]: ...

    def tables(self, namespace: tuple[str, ...]) -> list[str]:
        """The names of the tables and views in a schema; none if there is no such schema."""
        d = self.dialect
        try:
            return [str(row[d.listed_name]) for row in self.query(d.list_tables(namespace), "listing tables")]
        except DatabaseError as error:
            if d.no_schema and re.search(d.no_schema, str(error)):
                return []
            raise

    def types(self, table: Table) -> dict[str, str]:
        """The SQL type of each column, in lower case."""
        listing = self.dialect.list_columns(table.sql(self.dialect), table.namespace, table.name)
        return {str(row[0]): _plain_type(row[1]) for row in self.query(listing, f"reading the columns of {table}")}

    def columns(self, table: Table) -> dict[str, Kind]:
        return self.kinds(table, self.types(table))

    def forms(self, table: Table) -> dict[str, Form]:
        """The columns whose type holds values in a form that the kind does not tell."""
        patterns: dict[Form, str] = {
            "float32": self.dialect.float32,
            "decimal": _DECIMAL,
            "enum": r"enum\d*(\(.*)?",
            "nanoseconds": "timestamptz_ns",
        }
        return {
            name: form
            for name, type_name in self.types(table).items()
            for form, pattern in patterns.items()
            if pattern and re.fullmatch(pattern, type_name, re.DOTALL)
        }

    def kinds(self, table: Table, types: Mapping[str, str]) -> dict[str, Kind]:
        """The kinds of a table's columns, from their SQL `types`, and from their values where a type leaves it open."""
        d, ask = self.dialect, partial(self.query, what=f"examining {table}")
        patterns = [*d.kinds.items(), *_KINDS.items()]
        kinds, probes, wide = dict[str, Kind](), {}, []
        for name, type_name in types.items():
            kinds[name] = next((kind for kind, pattern in patterns if re.fullmatch(pattern, type_name)), "text")
            if probe := d.probe(d.sql.values.column(name), type_name):
                probes[name] = probe
            elif kinds[name] == "text" and re.fullmatch(_WIDE, type_name):
                wide.append(name)
        if probes:
            kinds |= zip(probes, ask(d.sql.survey.measured(table.sql(d), list(probes.values())))[0], strict=True)
        return kinds | wide_kinds(d, table.sql(d), wide, ask)

    @abstractmethod
    def upload(self, table: Table, rows: "pa.RecordBatchReader") -> None:
        """Create a table from local rows."""

    @abstractmethod
    def download(self, sql: str, kinds: Mapping[str, Kind]) -> "pa.Table":
        """The result of a SELECT. `kinds` has all of its columns, in order."""

    @cached_property
    def temporary(self) -> Sequence[str]:
        """What the dialect makes temporary, if this user has the right to."""
        asked = self.dialect.may_make_temporary
        return self.dialect.temporary if not asked or self.query(asked, "checking rights")[0][0] else ()

    def has_schema(self, namespace: tuple[str, ...]) -> bool:
        """Whether a schema surely exists."""
        return bool(self.tables(namespace))

    def find(self, table: Table) -> Table | None:
        """The existing table of this name, ignoring case where that is unambiguous."""
        alike = [name for name in self.tables(table.namespace) if name.casefold() == table.name.casefold()]
        if table.name in alike:
            return table
        return Table(table.namespace, alike[0]) if len(alike) == 1 else None


class Backend(ABC):
    dialect: Dialect
    label: str  # what messages call it; never with a password

    @abstractmethod
    def session(self, *, write: bool) -> AbstractContextManager[Session]:
        """Commits on success, and rolls back what it can on failure. Without `write`, nothing lasting is made."""
