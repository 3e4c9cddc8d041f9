"""Measures the columns of a source in SQL, and says what each appears to be."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from sqlenc.compiler.facts import Kind
from sqlenc.compiler.inputs import NUMERIC, Inputs
from sqlenc.compiler.plan import SOURCE, ref
from sqlenc.engines.base import Ask, extremes

# "code" is a number that is encoded as a category too.
Content = Literal["category", "code", "leak", "number", "gappy", "time", "constant", "unique", "prose"]

FEW = 10  # categories
_COLUMNS_AT_ONCE = 25
_EVIDENCE = 20  # rows, below which a perfect prediction may be luck
_UNEXPLAINED = 0.02  # of the label's variance, below which a column restates it

_KEY_WORDS = r"id|uuid|guid|key|pk|index|rownames|(row|user|item|order|customer|product|movie|store|session|account)id"
_CODE_WORDS = (
    r"code|cd|no|nr|number|type|category|class|group|segment|cluster|status|zip|zipcode|postcode|postal|fips|sku|ip|"
    r"user|customer|account|item|product|brand|store|shop|merchant|vendor|department|dept|region|district|state|"
    r"country|city|site|app|device|os|channel|campaign|publisher|advertiser|flight|route|station"
)
_MEASURE_WORDS = r"n|num|count|total|sum|mean|avg|min|max|per|amount|price|rate|days"
_QUANTITY_WORDS = (
    r"age|years?|months?|weeks?|day|hours?|minutes?|seconds?|duration|distance|miles|km|length|width|height|weight|"
    r"size|area|speed|income|salary|cost|value|score|rating|quantity|qty|percent|pct"
)
_DATE = r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d{4})([ T].*)?"


@dataclass(frozen=True)
class Profile:
    """One column. Each count is of rows."""

    name: str
    kind: Kind
    rows: int
    present: int
    distinct: int
    lowest: Any = None
    highest: Any = None
    fractions: int = 0
    numbers: int = 0  # text that spells a number
    gaps: int = 0  # text such as NA
    prose: int = 0

    @property
    def _words(self) -> list[str]:
        return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", self.name)]

    @property
    def is_named_quantity(self) -> bool:
        return any(re.fullmatch(f"{_MEASURE_WORDS}|{_QUANTITY_WORDS}", word) for word in self._words)

    def _ends_in(self, pattern: str) -> bool:
        """Whether the last word of the name is one of these, and no word marks a measure."""
        words = self._words
        is_measure = any(re.fullmatch(_MEASURE_WORDS, word) for word in words)
        return bool(words and re.fullmatch(pattern, words[-1]) and not is_measure)

    @property
    def is_numeric(self) -> bool:
        return self.kind in NUMERIC or self.numbers > 0.95 * (self.present - self.gaps)

    @property
    def may_be_code(self) -> bool:
        """Whether it holds whole numbers that repeat."""
        return self.is_numeric and not self.fractions and not self.gaps and self.distinct <= 0.95 * self.present

    @property
    def is_key(self) -> bool:
        """Whether it could serve as `id`."""
        return self.distinct == self.rows and self.kind in ("integer", "text") and self.content not in ("prose", "time")

    @property
    def is_named_key(self) -> bool:
        return self._ends_in(_KEY_WORDS)

    @property
    def is_serial(self) -> bool:
        return self.kind == "integer" and self.highest - self.lowest < 2 * self.rows

    @cached_property
    def content(self) -> Content:
        if self.distinct + (self.present < self.rows) < 2:
            return "constant"
        if self._is_time:
            return "time"
        if self.kind == "boolean":
            return "number"
        is_code = self._ends_in(f"{_KEY_WORDS}|{_CODE_WORDS}") and not self.fractions
        if self.is_numeric and not is_code:
            if self.kind != "text" or self.gaps:
                return "gappy" if self.gaps else "number"
            if self.distinct > FEW:
                return "number"
        if 2 * self.prose > self.present and 5 * self.distinct > self.present:
            return "prose"
        return "unique" if self.distinct > 0.95 * self.present and 2 * self.present > self.rows else "category"

    @property
    def _is_time(self) -> bool:
        if self.kind == "text":
            return all(re.fullmatch(_DATE, str(value)) for value in (self.lowest, self.highest))
        if self.kind in NUMERIC:  # seconds since 1970, or finer
            return self._ends_in("time|timestamp|ts|epoch|at|date") and self.lowest > 1e7
        return self.kind in ("date", "timestamp")


def profiles(inputs: Inputs, ask: Ask) -> Iterator[Profile]:
    """Every column of the source."""
    names, survey = list(inputs.source.columns), inputs.sql.survey
    for start in range(0, len(names), _COLUMNS_AT_ONCE):
        wanted = {name: _measures(inputs, name) for name in names[start : start + _COLUMNS_AT_ONCE]}
        asked = [inputs.d.count("*"), *(sql for measures in wanted.values() for sql in measures.values())]
        answers = iter(ask(survey.measured(ref(SOURCE), asked))[0])
        rows = next(answers)
        for name, measures in wanted.items():
            yield Profile(name, inputs.source.columns[name], rows, **{each: next(answers) for each in measures})


def _measures(inputs: Inputs, name: str) -> dict[str, str]:
    d, survey, sql = inputs.d, inputs.sql.survey, inputs.sql.profile
    value, kind = inputs.column(name)
    key = sql.key(value, kind)
    measures = {"present": d.count(key), "distinct": survey.distinct_count(key)}
    if kind in NUMERIC:
        measures |= zip(("lowest", "highest"), extremes(d, key), strict=True)
    if kind == "float":
        measures["fractions"] = survey.rows_where(sql.has_fraction(key))
    if kind == "text":
        text = d.as_text(value)
        filled = inputs.sql.select.case(survey.is_not(sql.is_gap(value)), text, None)
        measures |= zip(("lowest", "highest"), extremes(d, filled), strict=True)
        conditions = {"numbers": d.spells_number(text), "gaps": sql.is_gap(value), "prose": sql.is_prose(value)}
        conditions["fractions"] = sql.has_point(value)
        measures |= {each: survey.rows_where(condition) for each, condition in conditions.items()}
    return measures


class Leaks:
    """Finds the columns that alone predict the label almost perfectly."""

    def __init__(self, inputs: Inputs, target: str, ask: Ask) -> None:
        self._inputs, self._ask, self._sql = inputs, ask, inputs.sql.profile
        self._task, self._label = inputs.facts.labels[target].task, inputs.label_sql(target)
        if self._task != "multiclass":
            self._label = self._sql.finite(self._label)
            average = inputs.sql.select.function("avg", [self._label])
            ((mean,),) = ask(inputs.sql.survey.measured(ref(SOURCE), [average]))
            self._label = self._sql.centred(self._label, float(mean or 0))
        self._variance = self._within(None) or 0.0

    def has(self, column: Profile) -> bool:
        if column.content == "constant" or not self._variance:
            return False
        within = self._within(self._sql.key(*self._inputs.column(column.name)))
        if within is not None and within < _UNEXPLAINED * self._variance:
            return True
        return column.content in ("number", "gappy") and self._task != "multiclass" and self._follows(column)

    def _within(self, key: str | None) -> float | None:
        """The label's variance among rows that share a key, if enough do."""
        scatter = self._sql.scatter(ref(SOURCE), key, self._label, self._task == "multiclass")
        rows, groups, squares = self._ask(scatter)[0]
        spare = float(rows or 0) - groups
        return float(squares) / spare if spare >= max(_EVIDENCE, float(rows or 0) / 4) else None

    def _follows(self, column: Profile) -> bool:
        """Whether the label is a line through a number, or a threshold on it."""
        number = self._sql.finite(self._inputs.sql.values.number(*self._inputs.column(column.name)))
        found = self._ask(self._sql.association(ref(SOURCE), number, self._label))[0]
        rows, x_variance, y_variance, covariance, above, *ranges = found
        if rows < _EVIDENCE or min(x_variance, y_variance) <= 0:
            return False
        if self._task == "binary" and min(above, rows - above) >= _EVIDENCE / 4:
            lowest_above, highest_above, lowest_below, highest_below = ranges
            return bool(lowest_above > highest_below or highest_above < lowest_below)
        return bool(covariance**2 > (1 - _UNEXPLAINED) * x_variance * y_variance)
