"""A row as an encoder sees it: every method gives an expression that a formula can use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from sqlenc.compiler.expressions import Expr, Text, call, is_known, sql, when
from sqlenc.compiler.facts import spell
from sqlenc.compiler.inputs import Inputs
from sqlenc.compiler.names import Namer, identifier, stem
from sqlenc.compiler.options import Span
from sqlenc.compiler.plan import PREVIOUS, SOURCE, ref
from sqlenc.compiler.queries import Query, RowValue
from sqlenc.compiler.requests import ALL_ROWS, Grouping, Measure, Seen, View

Reader = Callable[[Measure], Expr]


@dataclass(frozen=True)
class Outcome:
    """A number whose mean is estimated: the target, or for multiclass the 0/1 indicator of one class."""

    name: tuple[str, ...]  # that of its class, if it has one
    parts: tuple[str, ...]  # what it adds to an output's name
    suffix: str  # what it adds to a measure's name
    value: Expr
    total: Measure
    moments: tuple[Measure, Measure, Measure]  # the count, sum and sum of squares that variances come from
    place: int | None
    about: str

    def __str__(self) -> str:
        return self.about


class Row:
    """The measures that every model keeps, and what is commonly made of them.

    What concerns labels is about one `target`, by default the first. A row that is `alone` names it as if it were the
    only one.
    """

    def __init__(
        self, inputs: Inputs, target: str | None = None, *, updating: bool = False, alone: bool = False
    ) -> None:
        self.inputs, self.facts, self.roles, self.updating = inputs, inputs.facts, inputs.roles, updating
        self.target = target or next(iter(self.facts.labels), "")
        self.is_among_several = bool(self.target and self.roles.targets[1:]) and not alone
        self.ending: tuple[str, ...] = ()  # what its span adds to an output's name
        self.suffix = x = _suffixes(self.roles.targets)[self.target] if self.is_among_several else ""
        self.span: Span | None = None  # where it is not that of `training`
        self._others: dict[str | None, Row] = {}
        label, weight = self.label, inputs.weight
        self.rows = self.plain_rows = Measure("row_count", "count", None, "The number of rows.")
        self.labels = self.plain_labels = Measure(f"label_count{x}", "count", label, "The number of labelled rows.")
        self.squares: Measure | None = None
        if weight:
            self.labels = Measure(f"label_count{x}", "sum", when(is_known(label), weight), "The labelled rows' weight.")
            self.plain_labels = Measure(f"unweighted_labels{x}", "count", self.weighed(label), "Those above 0.")
        if weight and self.roles.counts:
            self.rows = Measure("row_count", "sum", weight, "The weight of the rows.")
            self.plain_rows = Measure("unweighted_rows", "count", self.weighed(Text("1")), "Those above 0.")
        elif weight:
            self.squares = Measure(f"weight_squares{x}", "sum", when(is_known(label), weight * weight), "Its squares.")

    def of(self, target: str | None) -> "Row":
        """The same row, for another target."""
        if target not in self._others:
            self._others[target] = Row(self.inputs, target, updating=self.updating)
            self._others[target]._others = self._others
        return self._others[target]

    def within(self, span: Span, ending: tuple[str, ...]) -> "Row":
        """The same row, seeing another span of time."""
        row = Row(self.inputs, self.target, updating=self.updating)
        row.span = None if span == self.roles.training.span else span
        row.ending, row._others = ending, self._others
        return row

    @property
    def parts(self) -> tuple[str, ...]:
        """What it adds to the name of an output that reads labels."""
        return (*self.ending, *[self.target] * self.is_among_several)

    @property
    def alone(self) -> "Row":
        return Row(self.inputs, self.target, updating=self.updating, alone=True)

    @property
    def each(self) -> list["Row"]:
        """One for each target that is read."""
        return list(map(self.of, self.facts.labels))

    @property
    def label(self) -> RowValue:
        return self.inputs.label(self.target)

    @property
    def is_regression(self) -> bool:
        return bool(self.target) and self.facts.labels[self.target].task == "regression"

    def weighed(self, value: Expr) -> Expr:
        """NULL on a row of weight 0."""
        return when(self.inputs.weight > 0, value) if self.inputs.weight else value

    def weighted(self, value: Expr) -> Expr:
        return value * self.inputs.weight if self.inputs.weight else value

    @property
    def label_counts(self) -> list[Measure]:
        return list(filter(None, dict.fromkeys([self.labels, self.plain_labels, self.squares])))

    @property
    def for_variance(self) -> tuple[Measure, Callable[[Expr], Expr]]:
        """How rows count toward a variance. Weights that only compare rows may spell the label, so have no say."""
        return (self.plain_labels, self.weighed) if self.squares else (self.labels, self.weighted)

    @cached_property
    def outcomes(self) -> tuple[Outcome, ...]:
        label, namer = self.facts.labels.get(self.target), Namer()
        if label is None or label.task != "multiclass":
            return (self._outcome((), self.suffix, self.label, None),) if label else ()
        return tuple(
            self._outcome(
                (spell(value),),
                "_" + namer.claim(identifier(f"c {spell(value)}", 20)[2:] or "c") + self.suffix,
                sql.values.is_class(self.label, place),
                place,
            )
            for place, value in enumerate(label.classes)
        )

    def _outcome(self, name: tuple[str, ...], suffix: str, value: Expr, place: int | None) -> Outcome:
        target = self.target if self.is_among_several else "the target"
        about = f"class {name[0]}{f' of {target}' * self.is_among_several}" if name else target
        summed = f"The rows of {about}" if name else f"The sum of {about}"
        total = Measure(f"label_sum{suffix}", "sum", self.weighted(value), f"{summed}.")
        count, weigh = self.for_variance
        if self.is_regression:
            shifted = self.shifted(f"origin{self.of(self.target).suffix}", value)
            sums = Measure(f"shifted_sum{suffix}", "sum", weigh(shifted), f"{summed} less its origin.")
            squares = Measure(f"shifted_squares{suffix}", "sum", weigh(shifted * shifted), "The squares of that.")
        else:  # a 0 or a 1 is its own square
            unweighted = Measure(f"unweighted_sum{suffix}", "sum", weigh(value), f"{summed}, without weights.")
            sums = squares = unweighted if self.squares else total
        return Outcome(name, (*self.parts, *name), suffix, value, total, (count, sums, squares), place, about)

    def shifted(self, origin: str, value: Expr) -> RowValue:
        """The value less a column of the table `origin`."""
        name = f"row__shifted{origin.removeprefix('origin')}"
        return self.inputs.value(name, lambda: value - sql.select.scalar(origin, self.origin), kind="float")

    @property
    def origin(self) -> Query | None:
        return self.of(None)._origin

    @cached_property
    def _origin(self) -> Query | None:
        """Squares of a number near 1e9 would lose its variance, so they are taken about a value near it."""
        inputs, targets = self.inputs, {f"origin{each.suffix}": each.target for each in self.each if each.is_regression}
        spreads = {f"origin_of_{stem(name)}": name for name in self.roles.spreads}
        if not (columns := targets | spreads):
            return None
        select = sql.select.picked(ref(PREVIOUS + "origin"), list(columns))
        if not self.updating and all(map(inputs.source.find, columns.values())):  # new rows need none of them
            origins = {name: call("avg", Text(inputs.label_sql(each))).or_else() for name, each in targets.items()}
            origins |= {name: sql.aggregate.nearest_zero(inputs.number_sql(each)) for name, each in spreads.items()}
            select = sql.select.rows(ref(SOURCE), "source", [], origins)
        return Query("origin", "What is taken from a number before it is squared.", select, storage="fitted")

    @cached_property
    def label_measures(self) -> list[Measure]:
        sums = [measure for each in self.outcomes for measure in (each.total, *each.moments)]
        return list(dict.fromkeys([*self.label_counts, *sums]))

    @cached_property
    def measures(self) -> list[Measure]:
        """Of every target."""
        labelled = [measure for each in self.each for measure in each.label_measures]
        return list(dict.fromkeys([self.rows, self.plain_rows, *labelled]))

    def guard(self, measure: Measure) -> Measure | None:
        """Subtracting weights can leave 1e-17 where no row is left. This exact count tells."""
        if not (self.roles.weight and measure.aggregate == "sum"):
            return None
        exact = (each.plain_labels for each in self.each if measure in each.label_measures)
        return self.plain_rows if measure == self.rows else next(exact, None)

    def effective(self, read: Reader, measure: Measure) -> Expr:
        """A sum over labelled rows, in units of one row's evidence.

        Where weights only compare rows, rows of total weight W are worth W^2 / (sum of w^2) rows, which is Kish's
        effective sample size: their number if the weights are equal, and 1 if one of them outweighs the rest.
        """
        return (read(measure) * self.unit(read)).or_else() if self.squares else read(measure)

    def unit(self, read: Reader) -> Expr:
        """How many rows' evidence a weight of 1 is."""
        assert self.squares
        return read(self.labels) / read(self.squares)

    def reader(self, group: Grouping, view: View = "labels") -> Reader:
        return lambda measure: Seen(measure, group, view, self.span)

    def overall(self, measure: Measure) -> Expr:
        return self.effective(self.reader(ALL_ROWS, "prior"), measure)

    def prior(self, outcome: Outcome) -> Expr:
        """The mean of the outcome; NULL while no row is visible."""
        read = self.reader(ALL_ROWS, "prior")
        return read(outcome.total) / read(self.labels)

    def was_fitted(self, group: Grouping) -> Expr:
        """The condition that some training row had this row's category."""
        return is_known(Seen(self.rows, group, "all"))


def _suffixes(targets: tuple[str, ...]) -> dict[str, str]:
    """What each target adds to a measure's name."""
    namer = Namer()
    return {target: f"__{namer.claim(identifier(target, 12))}" for target in targets}
