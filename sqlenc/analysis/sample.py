"""A sample of a source, in its engine, on which to measure how much of the label each grouping of rows explains."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement, count, islice, product
from statistics import NormalDist
from typing import Self

import numpy as np

from sqlenc.compiler.facts import Label
from sqlenc.compiler.plan import SOURCE, Select, ref
from sqlenc.engines.base import Table
from sqlenc.engines.workspace import Workspace

_CLASS_GROUPS = 5  # further classes are pooled with these, as the work grows with the square of their number
_TESTS_AT_ONCE = 20
_SUMS_AT_ONCE = 200
_WINDOWS_AT_ONCE = 3
_MOST_LINES = 40


@dataclass(frozen=True)
class Test:
    """Do the categories of `keys` explain anything within those of `parents`? Both are columns of a sample."""

    keys: tuple[str, ...]
    parents: tuple[str, ...] = ()
    m: float = 10.0  # the smoothing


@dataclass(frozen=True)
class Finding:
    """The answer to a test."""

    test: Test
    gain: float  # the share of the label's variance that it would explain on new rows
    chance: float  # that noise would do as well
    best_m: float


@dataclass(frozen=True)
class Draw:
    """Which rows to take from a source, and their outcomes, each as SQL."""

    conditions: tuple[str, ...]
    outcomes: tuple[str, ...]  # with means of 0, and variances that add up to 1
    rows: int  # roughly

    @classmethod
    def of(cls, work: Workspace, labels: Sequence[tuple[Label, str]], identity: Sequence[str], most: int) -> "Draw":
        """About `most` of the labelled rows, chosen by the integers of `identity`. Each target counts the same."""
        d, sql, source = work.d, work.d.sql, ref(SOURCE)
        labelled = sql.search.is_labelled([value for _, value in labels])
        rows = int(work.ask(sql.survey.measured(source, [sql.survey.rows_where(labelled)]))[0][0])
        outcomes = []
        for label, value in labels:
            values = [sql.profile.finite(value)]
            if label.task == "multiclass":
                groups = range(min(len(label.classes), _CLASS_GROUPS))
                values = [sql.values.is_class(d.mod(f"({value})", _CLASS_GROUPS), group) for group in groups]
            moments = _moments(work, source, values)
            scale = math.sqrt(len(labels) * sum(variance for _, variance in moments)) or 1.0
            outcomes += [sql.search.standardised(v, mean, scale) for v, (mean, _) in zip(values, moments, strict=True)]
        sampled = [sql.search.is_sampled(identity, most / rows)] if rows > most and identity else []
        return cls((labelled, *sampled), tuple(outcomes), min(rows, most))


def _moments(work: Workspace, table: str, values: Sequence[str]) -> list[tuple[float, float]]:
    """The mean and the variance of each value."""
    sql = work.d.sql
    means = _aggregated(work, table, [sql.select.function("avg", [value]) for value in values])
    centred = map(sql.profile.centred, values, means)
    squares = [sql.select.function("avg", [f"{each} * {each}"]) for each in centred]
    return list(zip(means, _aggregated(work, table, squares), strict=True))


def _aggregated(work: Workspace, table: str, measures: Sequence[str]) -> list[float]:
    batches = (measures[start : start + _SUMS_AT_ONCE] for start in range(0, len(measures), _SUMS_AT_ONCE))
    answers = (work.ask(work.d.sql.survey.measured(table, batch))[0] for batch in batches)
    return [_rounded(value) for answer in answers for value in answer]


def _rounded(value: float | None) -> float:
    """Without the last digits, which depend on the order in which an engine adds."""
    number = float(f"{float(value or 0):.12g}")
    return number if math.isfinite(number) else 0.0


class Sample:
    """The drawn rows. What is fitted is subtracted from the residuals, so later tests measure only what is new.

    `categories`, `bins` and `numbers` give the SQL for each of its columns, by name. It is a temporary table where
    the engine has them. Elsewhere it is a scratch table if `stored`, or else every question reads the source.
    """

    def __init__(
        self,
        work: Workspace,
        draw: Draw,
        categories: Mapping[str, str],
        bins: Mapping[str, tuple[str, int]],
        numbers: Mapping[str, str],
        *,
        stored: bool,
    ) -> None:
        self._work, self._sql = work, work.d.sql
        self._temporary = bool({"scratch", "upload"} & set(work.session.temporary))
        self._stored, self._versions = stored or self._temporary, count()
        self._scratch: Table | None = None
        self._residuals = [f"residual_{place}" for place in range(len(draw.outcomes))]
        self._columns = [*categories, *bins, *numbers]
        search = self._sql.search
        values = {**categories, **{name: number for name, (number, _) in bins.items()}, **numbers}
        values |= zip(self._residuals, draw.outcomes, strict=True)
        self._table = search.sampled(ref(SOURCE), values, draw.conditions)
        windows = {name: search.category(f"sampled.{name}") for name in categories}
        windows |= {name: search.bin(f"sampled.{name}", many) for name, (_, many) in bins.items()}
        size = max(_WINDOWS_AT_ONCE, math.ceil(len(windows) / (work.d.max_joins - 1)))
        is_wide = self._stored and len(windows) > size
        self._change({"row_key": search.row_key(f"sampled.{self._residuals[0]}")} if is_wide else {})
        moments = _moments(work, self._table, [f"source.{name}" for name in numbers])
        others = {name: f"sampled.{name}" for name in self._residuals}
        for name, (mean, variance) in zip(numbers, moments, strict=True):
            others[name] = search.standardised(f"sampled.{name}", mean, math.sqrt(variance) or 1.0)
        if is_wide:
            batches = [dict(islice(windows.items(), start, start + size)) for start in range(0, len(windows), size)]
            self._set_rows(search.with_windows(self._table, others, batches))
        else:
            self._change(windows | others)
        self.rows = int(_aggregated(work, self._table, [work.d.count("*")])[0])
        self._variance = 1.0  # of the residuals

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if self._scratch and not error:  # after an error, the workspace cleans up
            self._work.drop(self._scratch)

    def _change(self, changes: Mapping[str, str]) -> None:
        values = {name: f"sampled.{name}" for name in (*self._columns, *self._residuals)} | dict(changes)
        self._set_rows(self._sql.select.rows(self._table, "sampled", [], values))

    def _set_rows(self, select: str) -> None:
        work, d, old = self._work, self._work.d, self._scratch
        if not self._stored:
            self._table = f"({select})"
            return
        self._scratch = table = work.scratch_table(f"sample_{next(self._versions)}", () if self._temporary else None)
        create = d.create_temporary if self._temporary else d.create_scratch
        work.session.query(work.resolve(Select.parse(create(table.sql(d), select))), "sampling the source")
        work.tune(table, ())
        self._table = table.sql(d)
        if old:
            work.drop(old)

    def _products(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """The mean of the product of each pair of columns."""
        sums = [self._sql.search.sum_of_products(f"source.{left}", f"source.{right}") for left, right in pairs]
        return [each / max(self.rows, 1) for each in _aggregated(self._work, self._table, sums)]

    def sizes(self, keys: Sequence[str]) -> dict[str, int]:
        """The number of categories of each column."""
        counts = [self._sql.survey.distinct_count(f"source.{key}") for key in keys]
        return dict(zip(keys, map(int, _aggregated(self._work, self._table, counts)), strict=True))

    def screen(self, tests: Sequence[Test], done: Callable[[int], None] = lambda _: None) -> list[Finding]:
        """One pass for each test. A gain is right only if the test's m is near the best."""
        found: list[Finding] = []
        for start in range(0, len(tests), _TESTS_AT_ONCE):
            done(start)
            batch = tests[start : start + _TESTS_AT_ONCE]
            rows = sorted(
                self._work.ask(self._sql.search.agreement(self._table, self._residuals, batch)), key=lambda row: row[0]
            )
            found += [self._finding(test, *map(_rounded, row[1:])) for test, row in zip(batch, rows, strict=True)]
        return found

    def measure(self, tests: Sequence[Test]) -> list[Finding]:
        """Two passes, of which the first finds the best m."""
        return self.refine(self.screen(tests))

    def refine(self, findings: Sequence[Finding]) -> list[Finding]:
        """The same tests again, each at its best m."""
        again = iter(self.screen([replace(each.test, m=each.best_m) for each in findings if each.gain]))
        return [next(again) if each.gain else each for each in findings]

    def _finding(self, test: Test, agreement: float, exposure: float, size: float, *variances: float) -> Finding:
        variance = max(variances)
        if min(agreement, exposure, size, variance) <= 1e-9:
            return Finding(test, 0.0, 1.0, math.inf)
        # A chi-square with this mean and variance has a cube root that is close to normal (Wilson and Hilferty).
        spread = variance / (9 * size**2)
        z = ((1 + agreement / size) ** (1 / 3) - 1 + spread) / math.sqrt(spread)
        between = agreement / exposure
        best_m = max(self._variance / between - 1, 0.5)
        return Finding(
            test, round(agreement / self.rows, 8), float(f"{NormalDist().cdf(-z):.6g}"), float(f"{best_m:.4g}")
        )

    def subtract_means(self, finding: Finding) -> None:
        """Take the shrunk means of a test's cells off the residuals."""
        keys = finding.test.parents + finding.test.keys
        self._set_rows(self._sql.search.less_means(self._table, self._columns, self._residuals, keys, finding.best_m))
        self._variance = sum(self._products([(name, name) for name in self._residuals]))

    def lines(self, numbers: Sequence[str]) -> dict[str, float]:
        """The share of the variance that a straight line through each number explains."""
        squares = self._products([(name, name) for name in numbers])
        products = iter(self._products(list(product(numbers, self._residuals))))
        return {
            name: round(sum(next(products) ** 2 for _ in self._residuals) / (square or 1), 8)
            for name, square in zip(numbers, squares, strict=True)
        }

    def subtract_lines(self, numbers: Sequence[str]) -> None:
        """Take a linear regression on the most telling of the numbers off the residuals."""
        gains = self.lines(numbers)
        numbers = sorted(numbers, key=lambda name: -gains[name])[: min(_MOST_LINES, self.rows // 10)]
        if not numbers:
            return
        gram = np.zeros((len(numbers), len(numbers)))
        gram[np.triu_indices(len(numbers))] = self._products(list(combinations_with_replacement(numbers, 2)))
        gram += np.triu(gram, 1).T + np.eye(len(numbers)) / self.rows
        products = np.reshape(self._products(list(product(numbers, self._residuals))), (len(numbers), -1))
        slopes = np.linalg.solve(gram, products).round(9).T.tolist()
        less = self._sql.search.less_line
        self._change(
            {
                name: less(name, dict(zip(numbers, each, strict=True)))
                for name, each in zip(self._residuals, slopes, strict=True)
            }
        )
        self._variance = sum(self._products([(name, name) for name in self._residuals]))
