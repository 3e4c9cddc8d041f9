"""What the compiler knows besides the spec: the shape of a source, and what a survey of its rows found."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Literal

from sqlenc.errors import DataError, SpecError, suggest

Kind = Literal["text", "integer", "float", "boolean", "date", "timestamp"]
Task = Literal["binary", "regression", "multiclass"]
Value = str | int | float | None  # as a key holds it: booleans, dates and timestamps are text
Category = tuple[Value, ...]  # a value for each column of a cross

# How a column holds its values, where that decides which category each one is. values.sql reads each form.
#   float32: 13.99 is the number that those digits spell.      decimal: it may have more digits than a double.
#   enum: its values have a declared order.                    padded: in this text, 13.0 stands for 13.
#   unknown: the model knows no value of it, of any type.      nanoseconds: DuckDB's finest timestamp with a zone.
#   instant: a timestamp with a zone, which some engines show on the session's clock.
Form = Literal["float32", "decimal", "enum", "padded", "unknown", "nanoseconds", "instant"]


@dataclass(frozen=True)
class Source:
    """The columns of the rows that a plan is given."""

    label: str  # what messages call it
    columns: Mapping[str, Kind]
    position: str | None = None  # one more column, which numbers the rows of a file or frame from 0
    verbatim: Mapping[str, str] = field(default_factory=dict)  # further columns that hold a column as it was spelled
    table: str = ""  # the name of their table, which no CTE may take
    forms: Mapping[str, Form] = field(default_factory=dict)
    orders: Mapping[str, Sequence[object]] = field(default_factory=dict)  # the levels of ordered categoricals
    words: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # how a model spells a boolean's two values
    derived: tuple[str, ...] = ()  # those of its columns that the spec has added
    edges: Mapping[str, Sequence[float]] = field(default_factory=dict)  # those that were learned for its bins
    # To relabel rows, each comes twice: with its new labels and a `sign` of 1, and with its old ones and -1.
    sign: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)  # the columns that then hold them as numbers, by target

    def find(self, name: str) -> str | None:
        """The column called `name`, ignoring case where that is unambiguous."""
        if name in self.columns:
            return name
        alike = [column for column in self.columns if column.casefold() == name.casefold()]
        if len(alike) > 1:
            raise DataError(f"{self.label} has columns {alike}, so {name!r} is ambiguous. Spell it as one of them.")
        return alike[0] if alike else None

    def require(self, name: str) -> str:
        if (found := self.find(name)) is None:
            raise DataError(f"{self.label} has no column {name!r}. {suggest(name, self.columns)}")
        return found

    def kind(self, name: str) -> Kind:
        return self.columns[self.require(name)]


@dataclass(frozen=True)
class Label:
    """How the target is read."""

    task: Task
    kind: Kind
    classes: tuple[Value, ...] = ()  # binary: the negatives, then the positives
    positives: tuple[Value, ...] = ()


@dataclass(frozen=True)
class Vocabulary:
    """What was frozen about one encoded column."""

    size: int  # the number of codes, the rare bin included
    categories: tuple[Category, ...] | None = None  # None when they live in a fitted table instead
    has_rare: bool = False


@dataclass(frozen=True)
class Facts:
    """What a fit learns before it compiles, and keeps in the manifest."""

    kinds: dict[str, Kind]  # by the spec's column names
    taken: tuple[str, ...] = ()  # the source's columns, which generated names avoid
    labels: dict[str, Label] = field(default_factory=dict)  # of each target that an encoder reads
    vocabularies: dict[str, Vocabulary] = field(default_factory=dict)  # by Feature.id
    folds: tuple[Value, ...] = ()  # the values of `fold_column`, where an encoder needs them
    orders: dict[str, tuple[Value, ...]] = field(default_factory=dict)  # declared orders, by column
    edges: dict[str, tuple[float, ...]] = field(default_factory=dict)  # learned for bins, by column
    is_timed: bool = True  # whether a new row's own time counts, which in format 1 it does not
    special: dict[str, int] = field(default_factory=dict)  # how many special values end the order of bins
    exact_numbers: bool = True  # whether 32-bit floats and long decimals are keyed by their digits

    @property
    def label(self) -> Label | None:
        """That of the first target."""
        return next(iter(self.labels.values()), None)

    def levels(self, name: str) -> tuple[Value, ...]:
        """A column's declared order, without its special values."""
        return self.orders.get(name, ())[: -self.special.get(name, 0) or None]


@dataclass(frozen=True)
class Batch:
    """The rows that went into a model at one time."""

    rows: int  # those that were new to it
    fingerprint: int | None = None  # of their ids
    label: str | None = None
    times: tuple[int | float, ...] = ()  # their earliest and latest
    sums: tuple[float, ...] = ()  # a fingerprint of their categories and labels
    relabelled: int = 0  # the number of earlier rows that it gave labels


def as_value(value: object, kind: Kind, where: str) -> Value:
    """A value from the spec or from an engine, as the key of a column of this kind holds it."""
    if value is None:
        return None
    try:
        if kind == "float":
            if not math.isfinite(number := float(str(value))):
                raise ValueError("SQL has no literal for it")
            return number
        if kind == "integer":
            return int(value) if isinstance(value, int | float) and value == int(value) else int(str(value))
        if kind == "date":
            return date.fromisoformat(str(value)).isoformat()
        if kind == "timestamp":
            return as_utc(datetime.fromisoformat(str(value))).replace(tzinfo=None).isoformat(" ", "microseconds")
        if kind == "boolean":
            return {"true": "true", "1": "true", "false": "false", "0": "false"}[str(value).lower()]
    except (ValueError, KeyError, OverflowError):
        raise SpecError(f"{where}: {value!r} does not suit a column of type {kind}. Correct or remove it.") from None
    return str(value).lower() if isinstance(value, bool) else str(value)


def as_utc(moment: datetime) -> datetime:
    """A time without a zone is taken to be UTC."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def spell(value: Value) -> str:
    """A value as it goes into a column's name."""
    if value is None or value == "":
        return "(null)" if value is None else "(empty)"
    if isinstance(value, str):
        return value
    return str(int(value) if value % 1 == 0 else value).replace("-", "minus ")
