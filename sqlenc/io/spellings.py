"""Decides the types of a text file's columns, from all of their values, and never so that a category changes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from sqlenc.engines.base import log
from sqlenc.engines.duck import DuckSession
from sqlenc.errors import DataError, listed
from sqlenc.io.datafile import faults_of
from sqlenc.io.reading import Reading

# What the spec uses a column for, which decides how text in a file is typed. In a "number", NA and its like are NULL.
# A "hashed" category is never made a fraction, which could not be hashed.
Use = Literal["category", "hashed", "text", "label", "number", "time"]

_TRIAL_ROWS = 500
_TESTS_AT_ONCE = 25  # the time to plan a query grows with the square of its aggregates
_BOOLEANS = [("true", "false"), ("True", "False"), ("TRUE", "FALSE")]
_DATES = ["%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"]
_DATES += [mark.join(parts) for mark in "/.-" for parts in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"))]
_CLOCKS = [" %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p", ""]


@dataclass(frozen=True)
class Way:
    """A way to spell values. templates/spellings.sql tests for it and reads it, by its name."""

    name: str
    forms: tuple[str, ...] = ()  # date formats, or the words for true and false
    decimal: str = "."
    gaps: bool = False  # NA and its like stand for missing values
    exact: bool = False  # '' and NULL may not become one
    hint: str = ""  # if given, the column stays text, and the user is told this


_EMPTY = Way("empty")
_COMMAS = Way("commas", gaps=True)


@dataclass(frozen=True)
class Field:
    """A column of the table of text."""

    name: str
    column: str
    use: Use | None
    quoted: bool | None = None  # for JSON, whether any of its values is a string


@dataclass(frozen=True)
class Typed:
    """The SQL for a field's value, and for its text."""

    value: str
    spelled: str
    is_empty: bool = False


def _is_guess(field: Field, way: Way) -> bool:
    """Whether a way counts only once its rivals are ruled out, as day first and month first do."""
    return field.use == "time" and bool(way.forms)


class Typist:
    """Types the fields of a table of text. `first` is the rowid of its first row."""

    def __init__(self, session: DuckSession, table: str, first: int, label: str, reading: Reading) -> None:
        self._session, self._table, self._first, self._label, self._reading = session, table, first, label, reading
        self._sql = session.dialect.sql.spellings

    def decide(self, fields: Sequence[Field]) -> dict[Field, Typed]:
        """The first rows only rule ways out. A way is chosen once every row has passed its test."""
        if form := self._reading.date_format:
            with faults_of(f"--date-format {form}", "Write it with strptime's codes, as in %d/%m/%Y."):
                self._ask(self._sql.try_format(form))
        possible = self._trial({field: list(self._ways(field)) for field in fields}, _TRIAL_ROWS)
        found = self._test(
            {field: ways[:1] for field, ways in possible.items() if ways and not _is_guess(field, ways[0])}
        )
        found |= self._trial({field: ways for field, ways in possible.items() if not found.get(field)}, None)
        hints: dict[str, list[str]] = defaultdict(list)
        typed = {field: self._typed(field, found.get(field, []), hints) for field in fields}
        for hint, names in hints.items():
            log.warning("%s: %s %s", self._label, listed(names), f"{'stay' if names[1:] else 'stays'} text, {hint}")
        return typed

    def _ways(self, field: Field) -> Iterator[Way]:
        """The ways that suit a field's use, best first."""
        reading, use, is_json = self._reading, field.use, field.quoted is not None
        decimal = "." if field.quoted is False else reading.decimal or "."
        given = []
        if form := reading.date_format:
            given = [Way("moment" if re.search("%-?[HITXc]", form) else "day", (form,))]
        booleans = [Way("boolean", words) for words in _BOOLEANS]
        integer, number = Way("integer"), Way("number", decimal=decimal)
        if use == "text":
            return
        yield _EMPTY
        if use in ("category", "hashed"):
            whole = Way("whole_or_integer" if is_json else "whole", decimal=decimal)
            fractions = [Way("float", decimal=decimal)] if use == "category" else []
            if not field.quoted:
                yield from (replace(way, exact=True) for way in (integer, whole, *fractions, *booleans))
        elif use == "time":
            yield from (*given, integer, number, Way("date"), Way("timestamp"), Way("utc"), Way("zoned"))
            for form in () if given else _DATES:
                yield from (Way("day", (form,)), Way("moment", tuple(form + clock for clock in _CLOCKS)))
        elif use:
            yield from (integer, number, *booleans)
            yield from (replace(way, gaps=True) for way in (integer, number) if use == "number")
        else:
            if not field.quoted:
                yield from (integer, Way("float", decimal=decimal), Way("padded", decimal=decimal), *booleans)
            yield from (*given, Way("date"), Way("timestamp"), Way("utc"))
            yield from () if is_json else self._near_misses(decimal)

    def _near_misses(self, decimal: str) -> Iterator[Way]:
        """Text that an option would make numbers or dates of."""
        changes = "as reading numbers would change or merge some values."
        yield Way("number", decimal=decimal, hint=changes)
        gaps = "for values such as NA among the numbers. If those mean missing, say so, as in --null NA."
        yield Way("number", decimal=decimal, gaps=True, hint=gaps)
        grouped = "for marks between thousands. Remove them; if one is a decimal mark, name it with --decimal."
        yield Way("grouped", decimal=decimal, gaps=True, hint=grouped)
        yield from () if self._reading.decimal else (_COMMAS,)
        yield Way("dates", hint="for dates that are not ISO. To read them as dates, give --date-format.")

    def _text(self, column: str) -> str:
        return str(self._sql.without(column, self._reading.null)) if self._reading.null else column

    def _ask(self, sql: str) -> Sequence[Sequence[Any]]:
        return self._session.query(sql, f"finding the types in {self._label}")

    def _trial(self, ways: Mapping[Field, list[Way]], rows: int | None) -> dict[Field, list[Way]]:
        """Of these ways, those that hold for the first rows, or for all. It suits many ways."""
        if not (ways := {field: each for field, each in ways.items() if each}):
            return {}
        tried = list(dict.fromkeys(way for each in ways.values() for way in each))
        trial = self._sql.trial(self._table, [field.column for field in ways], self._text("cell"), tried, rows)
        passed = {column: dict(zip(tried, results, strict=True)) for column, *results in self._ask(trial)}
        return {field: [way for way in each if passed[field.column][way]] for field, each in ways.items()}

    def _test(self, ways: Mapping[Field, list[Way]]) -> dict[Field, list[Way]]:
        """Of these ways, those that hold for every row. It suits a way or two for each field."""
        pairs = [(field, way) for field, each in ways.items() for way in each]
        found: dict[Field, list[Way]] = {field: [] for field in ways}
        for start in range(0, len(pairs), _TESTS_AT_ONCE):
            batch = pairs[start : start + _TESTS_AT_ONCE]
            tests = [self._sql.holds(self._text(field.column), way) for field, way in batch]
            results = self._ask(self._session.dialect.sql.survey.measured(self._table, tests))[0]
            for (field, way), holds in zip(batch, results, strict=True):
                found[field] += [way] * holds
        return found

    def _typed(self, field: Field, ways: list[Way], hints: dict[str, list[str]]) -> Typed:
        text, way = self._text(field.column), next(iter(ways), None)
        if field.use == "time":
            self._check_times(field, ways)
        if way == _COMMAS:
            raise DataError(
                f"{self._label}: column {field.name!r} has numbers with a decimal comma, "
                f"{self._example(field, Way('number', gaps=True))}. Read them with --decimal , or keep them as text "
                "with --decimal ."
            )
        if way and way.hint:
            hints[way.hint].append(repr(field.name))
        if way is None or way.hint or way == _EMPTY:
            blank_is_missing = field.use in ("label", "number", "time")
            return Typed(self._sql.without(text, "") if blank_is_missing else text, text, way == _EMPTY)
        if way.gaps:
            example = self._example(field, replace(way, gaps=False))
            log.warning("%s: in column %r, values %s are read as missing.", self._label, field.name, example)
        return Typed(self._sql.read(text, way), self._sql.pointed(text, way.decimal))

    def _check_times(self, field: Field, ways: list[Way]) -> None:
        where, form = f"{self._label}: column {field.name!r}", self._reading.date_format
        if not ways:
            nearest = next(way for way in self._ways(field) if way.forms) if form else Way("zoned")
            raise DataError(
                f"{where} should hold times like {form or '2024-01-31 09:30:00'}, but has others, "
                f"{self._example(field, nearest)}. Correct them, or give their format with --date-format."
            )
        forms = list(dict.fromkeys(way.forms[0] for way in ways if way.name == ways[0].name and way.forms))
        if len(forms) > 1 and "%m" in forms[0]:
            raise DataError(
                f"{where} has dates that may be day first or month first, {self._example(field, _EMPTY)}. "
                f"Say which: --date-format '{forms[0]}' or --date-format '{forms[1]}'."
            )

    def _example(self, field: Field, way: Way) -> str:
        """The first value that is not spelled in this way."""
        value, row = self._ask(self._sql.example(self._table, self._text(field.column), way))[0]
        return f"such as {value!r} (row {row - self._first + 1:,})"
