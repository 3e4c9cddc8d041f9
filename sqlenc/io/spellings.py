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
Uses = Mapping[str, Use]  # by column

_TRIAL_ROWS = 500
_TESTS_AT_ONCE = 25  # the time to plan a query grows with the square of its aggregates
_BOOLEANS = [("true", "false"), ("True", "False"), ("TRUE", "FALSE")]
_DATES = ["%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"]
_DATES += [mark.join(parts) for mark in "/.-" for parts in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"))]
_CLOCKS = [" %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p", ""]


@dataclass(frozen=True)
class Parser:
    """Reads values that are spelled in one manner. templates/io/spellings.sql has the SQL for each name."""

    name: str
    forms: tuple[str, ...] = ()  # date formats, or the words for true and false
    decimal: str = "."
    allows_na: bool = False  # NA and its like stand for missing values
    exact: bool = False  # '' and NULL may not become one
    hint: str = ""  # if given, the column stays text, and the user is told this


_EMPTY = Parser("empty")
_COMMAS = Parser("commas", allows_na=True)


@dataclass(frozen=True)
class Field:
    """A column of the table of text."""

    name: str
    column: str
    use: Use | None
    quoted: bool | None = None  # for JSON, whether any of its values is a string


@dataclass(frozen=True)
class TypedField:
    """The SQL for a field's value, and for its text."""

    value: str
    spelled: str
    is_empty: bool = False
    is_rounded: bool = False  # so that only its text may be passed on


def _may_be_ambiguous(field: Field, parser: Parser) -> bool:
    """Whether another parser may fit too, as day first and month first do, so that all must be tried."""
    return field.use == "time" and bool(parser.forms)


class TypeDetector:
    """Types the fields of a table of text. `first` is the rowid of its first row."""

    def __init__(self, session: DuckSession, table: str, first: int, label: str, reading: Reading) -> None:
        self._session, self._table, self._first, self._label, self._reading = session, table, first, label, reading
        self._sql = session.dialect.sql.spellings

    def detect(self, fields: Sequence[Field]) -> dict[Field, TypedField]:
        """The first rows only rule parsers out. A parser is chosen once every row has passed its test."""
        if form := self._reading.date_format:
            with faults_of(f"--date-format {form}", "Write it with strptime's codes, as in %d/%m/%Y."):
                self._ask(self._sql.try_format(form))
        possible = self._trial({field: list(self._parsers(field)) for field in fields}, _TRIAL_ROWS)
        likeliest = {field: parsers[0] for field, parsers in possible.items() if parsers}
        found = self._test([pair for pair in likeliest.items() if not _may_be_ambiguous(*pair)])
        found |= self._trial({field: parsers for field, parsers in possible.items() if field not in found}, None)
        hints: dict[str, list[str]] = defaultdict(list)
        typed = {field: self._typed(field, found.get(field, []), hints) for field in fields}
        for hint, names in hints.items():
            log.warning("%s: %s %s", self._label, listed(names), f"{'stay' if names[1:] else 'stays'} text, {hint}")
        return typed

    def _parsers(self, field: Field) -> Iterator[Parser]:
        """The parsers that suit a field's use, best first."""
        reading, use, is_json = self._reading, field.use, field.quoted is not None
        decimal = "." if field.quoted is False else reading.decimal or "."
        given = []
        if form := reading.date_format:
            given = [Parser("moment" if re.search("%-?[HITXc]", form) else "day", (form,))]
        booleans = [Parser("boolean", words) for words in _BOOLEANS]
        integer, number = Parser("integer"), Parser("number", decimal=decimal)
        if use == "text":
            return
        yield _EMPTY
        if use in ("category", "hashed"):
            whole = Parser("whole_or_integer" if is_json else "whole", decimal=decimal)
            fractions = [Parser("float", decimal=decimal)] if use == "category" else []
            yield from (replace(parser, exact=True) for parser in given)
            if not field.quoted:
                yield from (replace(parser, exact=True) for parser in (integer, whole, *fractions, *booleans))
        elif use == "time":
            yield from (*given, integer, number, Parser("date"), Parser("timestamp"), Parser("utc"), Parser("zoned"))
            yield Parser("nanoseconds")
            for form in () if given else _DATES:
                yield from (Parser("day", (form,)), Parser("moment", tuple(form + clock for clock in _CLOCKS)))
        elif use:
            yield from (integer, number, *booleans)
            yield from (replace(parser, allows_na=True) for parser in (integer, number) if use == "number")
        else:
            if not field.quoted:
                yield from (integer, Parser("float", decimal=decimal), Parser("padded", decimal=decimal), *booleans)
            yield from (*given, Parser("date"), Parser("timestamp"), Parser("utc"))
            yield from () if is_json else self._near_misses(decimal)

    def _near_misses(self, decimal: str) -> Iterator[Parser]:
        """Text that an option would make numbers or dates of."""
        changes = "as reading numbers would change or merge some values."
        yield Parser("number", decimal=decimal, hint=changes)
        missing = "for values such as NA among the numbers. If those mean missing, say so, as in --null NA."
        yield Parser("number", decimal=decimal, allows_na=True, hint=missing)
        grouped = "for marks between thousands. Remove them; if one is a decimal mark, name it with --decimal."
        yield Parser("grouped", decimal=decimal, allows_na=True, hint=grouped)
        yield from () if self._reading.decimal else (_COMMAS,)
        yield Parser("dates", hint="for dates that are not ISO. To read them as dates, give --date-format.")

    def _text(self, column: str) -> str:
        return str(self._sql.without(column, self._reading.null)) if self._reading.null else column

    def _ask(self, sql: str) -> Sequence[Sequence[Any]]:
        return self._session.query(sql, f"finding the types in {self._label}")

    def _trial(self, parsers: Mapping[Field, list[Parser]], rows: int | None) -> dict[Field, list[Parser]]:
        """Of these parsers, those that fit the first rows, or for all. It suits many parsers."""
        if not (parsers := {field: each for field, each in parsers.items() if each}):
            return {}
        tried = list(dict.fromkeys(parser for each in parsers.values() for parser in each))
        trial = self._sql.trial(self._table, [field.column for field in parsers], self._text("cell"), tried, rows)
        passed = {column: dict(zip(tried, results, strict=True)) for column, *results in self._ask(trial)}
        if not passed:  # there are no rows
            return parsers
        return {field: [parser for parser in each if passed[field.column][parser]] for field, each in parsers.items()}

    def _test(self, pairs: Sequence[tuple[Field, Parser]]) -> dict[Field, list[Parser]]:
        """The fields whose one parser fits every row."""
        found: dict[Field, list[Parser]] = {}
        for start in range(0, len(pairs), _TESTS_AT_ONCE):
            batch = pairs[start : start + _TESTS_AT_ONCE]
            tests = [self._sql.holds(self._text(field.column), parser) for field, parser in batch]
            results = self._ask(self._session.dialect.sql.survey.measured(self._table, tests))[0]
            found |= {field: [parser] for (field, parser), holds in zip(batch, results, strict=True) if holds}
        return found

    def _typed(self, field: Field, parsers: list[Parser], hints: dict[str, list[str]]) -> TypedField:
        text, parser = self._text(field.column), next(iter(parsers), None)
        if field.use == "time":
            self._check_times(field, parsers)
        if parser == _COMMAS:
            raise DataError(
                f"{self._label}: column {field.name!r} has numbers with a decimal comma, "
                f"{self._example(field, Parser('number', allows_na=True))}. Read them with --decimal , "
                "or keep them as text with --decimal ."
            )
        if parser and parser.hint:
            hints[parser.hint].append(repr(field.name))
        if parser is None or parser.hint or parser == _EMPTY:
            blank_is_missing = field.use in ("label", "number", "time")
            return TypedField(self._sql.without(text, "") if blank_is_missing else text, text, parser == _EMPTY)
        if parser.allows_na:
            example = self._example(field, replace(parser, allows_na=False))
            log.warning("%s: in column %r, values %s are read as missing.", self._label, field.name, example)
        spelled = self._sql.pointed(text, parser.decimal)
        return TypedField(self._sql.read(text, parser), spelled, is_rounded=parser.name == "nanoseconds")

    def _check_times(self, field: Field, parsers: list[Parser]) -> None:
        where, form = f"{self._label}: column {field.name!r}", self._reading.date_format
        if not parsers:
            nearest = next(parser for parser in self._parsers(field) if parser.forms) if form else Parser("nanoseconds")
            raise DataError(
                f"{where} should hold times like {form or '2024-01-31 09:30:00'}, but has others, "
                f"{self._example(field, nearest)}. Correct them, or give their format with --date-format."
            )
        forms = list(
            dict.fromkeys(parser.forms[0] for parser in parsers if parser.name == parsers[0].name and parser.forms)
        )
        if len(forms) > 1 and "%m" in forms[0]:
            raise DataError(
                f"{where} has dates that may be day first or month first, {self._example(field, _EMPTY)}. "
                f"Say which: --date-format '{forms[0]}' or --date-format '{forms[1]}'."
            )

    def _example(self, field: Field, parser: Parser) -> str:
        """The first value that this parser cannot read."""
        value, row = self._ask(self._sql.example(self._table, self._text(field.column), parser))[0]
        return f"such as {value!r} (row {row - self._first + 1:,})"
