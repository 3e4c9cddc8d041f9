"""A row as an encoder sees it: every method gives an expression that a formula can use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from sqlenc.compiler.expressions import Expr, Text, is_known, sql, when
from sqlenc.compiler.facts import spell
from sqlenc.compiler.inputs import Inputs
from sqlenc.compiler.names import Namer, identifier
from sqlenc.compiler.plan import PREVIOUS, SOURCE, ref
from sqlenc.compiler.queries import Query
from sqlenc.compiler.requests import ALL_ROWS, Grouping, Measure, Seen, View

Reader = Callable[[Measure], Expr]


@dataclass(frozen=True)
class Outcome:
    """A number whose mean is estimated: the target, or for multiclass the 0/1 indicator of one class."""

    parts: tuple[str, ...]  # what it adds to an output's name
    suffix: str  # what it adds to a measure's name
    value: Expr
    total: Measure
    moments: tuple[Measure, Measure, Measure]  # the count, sum and sum of squares that variances come from
    place: int | None = None

    def __str__(self) -> str:
        return f"class {self.parts[0]}" if self.parts else "the target"


class Row:
    """The measures that every model keeps, and what is commonly made of them."""

    def __init__(self, inputs: Inputs, *, updating: bool = False) -> None:
        self.inputs, self.facts, self.roles, self.updating = inputs, inputs.facts, inputs.roles, updating
        label, weight = inputs.label, inputs.weight
        self.rows = self.plain_rows = Measure("row_count", "count", None, "The number of rows.")
        self.labels = self.plain_labels = Measure("label_count", "count", label, "The number of labelled rows.")
        self.squares: Measure | None = None
        if weight:
            self.labels = Measure("label_count", "sum", when(is_known(label), weight), "The labelled rows' weight.")
            self.plain_labels = Measure("unweighted_labels", "count", self.weighed(label), "Those above 0.")
        if weight and self.roles.counts:
            self.rows = Measure("row_count", "sum", weight, "The weight of the rows.")
            self.plain_rows = Measure("unweighted_rows", "count", self.weighed(Text("1")), "Those above 0.")
        elif weight:
            self.squares = Measure("weight_squares", "sum", when(is_known(label), weight * weight), "Its squares.")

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
        label, namer = self.facts.label, Namer()
        if label is None or label.task != "multiclass":
            return (self._outcome((), "", self.inputs.label, None),) if label else ()
        return tuple(
            self._outcome(
                (spell(value),),
                "_" + namer.claim(identifier(f"c {spell(value)}", 20)[2:] or "c"),
                sql.values.is_class(self.inputs.label, place),
                place,
            )
            for place, value in enumerate(label.classes)
        )

    def _outcome(self, parts: tuple[str, ...], suffix: str, value: Expr, place: int | None) -> Outcome:
        about = f"The rows of class {parts[0]}" if parts else "The sum of the target"
        total = Measure(f"label_sum{suffix}", "sum", self.weighted(value), f"{about}.")
        count, weigh = self.for_variance
        if self.origin:
            shifted = self.inputs.value(
                "row__shifted", lambda: value - sql.select.scalar("origin", self.origin), kind="float"
            )
            sums = Measure("shifted_sum", "sum", weigh(shifted), "The sum of the target less its origin.")
            squares = Measure("shifted_squares", "sum", weigh(shifted * shifted), "The sum of the squares of that.")
        else:  # a 0 or a 1 is its own square
            unweighted = Measure(f"unweighted_sum{suffix}", "sum", weigh(value), f"{about}, without weights.")
            sums = squares = unweighted if self.squares else total
        return Outcome(parts, suffix, value, total, (count, sums, squares), place)

    @cached_property
    def origin(self) -> Query | None:
        """Squares of a target near 1e9 would lose its variance, so they are taken about its mean."""
        if not (self.facts.label and self.facts.label.task == "regression"):
            return None
        select = sql.select.picked(ref(PREVIOUS + "origin"), ["origin"])
        if not self.updating and self.inputs.source.find(str(self.roles.target)):  # new rows need no label
            select = sql.stacks.origin(ref(SOURCE), self.inputs.label_sql)
        return Query("origin", "What the target is shifted by before it is squared.", select, storage="fitted")

    @cached_property
    def measures(self) -> list[Measure]:
        sums = [measure for each in self.outcomes for measure in (each.total, *each.moments)]
        return list(dict.fromkeys([self.rows, self.plain_rows, *(self.label_counts if sums else ()), *sums]))

    def guard(self, measure: Measure) -> Measure | None:
        """Subtracting weights can leave 1e-17 where no row is left. This exact count tells."""
        exact = self.plain_rows if measure == self.rows else self.plain_labels
        return exact if self.roles.weight and measure.aggregate == "sum" and measure in self.measures else None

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
        return lambda measure: Seen(measure, group, view)

    def overall(self, measure: Measure) -> Expr:
        return self.effective(self.reader(ALL_ROWS, "prior"), measure)

    def prior(self, outcome: Outcome) -> Expr:
        """The mean of the outcome; NULL while no row is visible."""
        return Seen(outcome.total, ALL_ROWS, "prior") / Seen(self.labels, ALL_ROWS, "prior")

    def was_fitted(self, group: Grouping) -> Expr:
        """The condition that some training row had this row's category."""
        return is_known(Seen(self.rows, group, "all"))
