"""Tables that encoders ask for, and the two that sum across categories: automatic smoothing and the back-off bin."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import ClassVar, Self

from sqlenc.compiler.expressions import Expr, Text, column, sql, when
from sqlenc.compiler.options import Span
from sqlenc.compiler.queries import Query
from sqlenc.compiler.requests import Grouping, Measure, Seen, View
from sqlenc.compiler.row import Reader, Row
from sqlenc.compiler.schemes import OtherFolds, Scheme
from sqlenc.compiler.stacks import Statistics


@dataclass(frozen=True)
class Table:
    """A table that is more than measures by category, such as that of codes. A subclass has its options as fields."""

    name: ClassVar[str]  # in the model
    view: ClassVar[View] = "all"
    by_category: ClassVar[bool] = True  # otherwise it has one row for each feature
    is_fitted: ClassVar[bool] = True  # otherwise it is made for one feature, from the rows that are being encoded
    reads_pairs: ClassVar[bool] = False  # whether it is made from a cross of its feature with another column
    has_variances: ClassVar[bool] = False  # which lose digits twice as fast as sums do

    target: str | None = field(default=None, kw_only=True)  # where a spec has several
    span: Span | None = field(default=None, kw_only=True)

    def for_(self, row: Row) -> Self:
        """The same table, from the labels and the span of time that `row` is about."""
        target, span = row.target if row.is_among_several else None, row.span if self.view != "all" else None
        return replace(self, target=target, span=span)

    def reads(self, row: Row, group: Grouping) -> list[Seen]:
        """What it needs counted."""
        return []

    @property
    def reads_distinct(self) -> bool:
        """Whether it is made from the distinct values of the rows that are being encoded."""
        return False

    @property
    def variant(self) -> str:
        """What tells its rows from those of a table of the same name with other options."""
        options = {each.name: getattr(self, each.name) for each in fields(self) if each.repr}
        return ", ".join(f"{name} {value}" for name, value in options.items() if value is not None) or "default"

    def reading(self, stack_of: Callable[["Table"], Query]) -> Self:
        """The same table, given the stacks of any others that it is made from."""
        return self

    def build(self, scheme: Scheme, groups: Sequence[Grouping]) -> Query:
        """A stack of the groups, with the scheme's slot as a further key. A NULL fold stands for all rows."""
        raise NotImplementedError

    def checks(self, stats: Statistics, groups: Sequence[Grouping]) -> Iterator[tuple[str, Expr, str]]:
        """The name, the SELECT and the message of each check that a fit or an update must pass."""
        return iter(())


@dataclass(frozen=True)
class Lookup(Expr):
    """A column of a table, for the row's category; NULL if the table lacks that."""

    table: Table
    group: Grouping
    column: str


@dataclass(frozen=True)
class Summary(Table):
    by_category = False
    is_exact: ClassVar[bool] = False  # whether a fold's sums may not be found by subtracting from those of all rows

    def terms(self, row: Row, read: Reader, scale: Expr | None) -> dict[str, Expr]:
        """What one category adds to each sum."""
        raise NotImplementedError

    def measures(self, row: Row) -> list[Measure]:
        """Those that the terms read."""
        found: dict[Measure, Expr] = {}
        self.terms(row.of(self.target), lambda measure: found.setdefault(measure, Text("")), None)
        return list(found)

    def reads(self, row: Row, group: Grouping) -> list[Seen]:
        return [Seen(measure, group, self.view, self.span) for measure in self.measures(row)]

    def build(self, scheme: Scheme, groups: Sequence[Grouping]) -> Query:
        row, scale = scheme.row.of(self.target), column("stats", "scale") if isinstance(scheme, OtherFolds) else None
        terms = self.terms(row, lambda measure: column("stats", measure.name), scale)
        summed = scheme.summed(groups, terms, self.measures(row), exact=self.is_exact or row.roles.counts)
        return replace(summed, keys=scheme.slot, columns=tuple(terms), features=len(groups))


@dataclass(frozen=True)
class Smoothing(Summary):
    """m<suffix> for each outcome: the smoothing that `auto` estimates. NULL stands for infinity."""

    name, view, has_variances = "smoothing", "prior", True

    def terms(self, row: Row, read: Reader, scale: Expr | None) -> dict[str, Expr]:
        rows = read(row.plain_labels) if row.roles.counts else None
        return smoothing_terms({each.suffix: [*map(read, each.moments), rows] for each in row.outcomes})

    def build(self, scheme: Scheme, groups: Sequence[Grouping]) -> Query:
        suffixes, keys = (
            [each.suffix for each in scheme.row.of(self.target).outcomes],
            ["feature", *(key.column for key in scheme.slot)],
        )
        estimate = smoothing(super().build(scheme, groups), keys, suffixes, scheme.row.roles.counts)
        return replace(estimate, keys=scheme.slot, columns=tuple(f"m{x}" for x in suffixes), features=len(groups))


def smoothing_terms(moments: Mapping[str, Sequence[Expr | None]]) -> dict[str, Expr]:
    """By suffix, from a category's count, sum and sum of squares, and its unweighted count if weights are counts."""
    terms: dict[str, Expr] = {}
    for x, (n, total, squares, rows) in moments.items():
        assert n and total and squares
        terms |= {f"categories{x}": when((rows or n) > 0, 1, 0), f"weight{x}": n, f"weight_squares{x}": n * n}
        terms |= {f"total{x}": total, f"squares{x}": squares, f"explained{x}": (total * total / n).or_else()}
        terms |= {f"row_total{x}": rows} if rows else {}
    return terms


def smoothing(summed: Query, keys: Sequence[str], suffixes: Sequence[str], counts: bool) -> Query:
    select = sql.smoothing.spread(summed, keys, suffixes, counts)
    spread = Query("spread", "The sums of squares between and within categories.", select)
    description = "The variance within a category; NULL when there is one category, or one row in each."
    variances = Query("variances", description, sql.smoothing.variances(spread, suffixes))
    description = "m: the variance within categories over that between them; NULL if they differ only by chance."
    return Query("smoothing", description, sql.smoothing.m(variances, keys, suffixes, counts))


@dataclass(frozen=True)
class Pool(Summary):
    """The sums over the categories that have fewer than `min_count` labels."""

    name, view, is_exact = "rare", "labels", True

    min_count: float

    def is_rare(self, row: Row, read: Reader, scale: Expr | None) -> Expr:
        """The margin keeps a sum of fractional weights that should equal min_count from falling just short of it."""
        size = row.effective(read, row.labels)
        return (size * scale if scale else size) < self.min_count - 1e-9

    def terms(self, row: Row, read: Reader, scale: Expr | None) -> dict[str, Expr]:
        pooled = [*row.label_counts, *(each.total for each in row.outcomes)]
        return {measure.name: when(self.is_rare(row, read, scale), read(measure), 0) for measure in pooled}
