"""Statistics of other columns by category, and the time since a category was seen: aggregate and recency."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from sqlenc.compiler.expressions import Expr, compare, d, is_known, sql, when
from sqlenc.compiler.inputs import NUMERIC
from sqlenc.compiler.names import stem
from sqlenc.compiler.options import Name, Training, listify
from sqlenc.compiler.queries import Query
from sqlenc.compiler.requests import Grouping, Measure, Now, Scale, Seen, View
from sqlenc.compiler.row import Row
from sqlenc.compiler.schemes import OtherFolds, Scheme
from sqlenc.compiler.stacks import keys_of
from sqlenc.compiler.tables import Lookup, Table
from sqlenc.compiler.timeline import Earlier
from sqlenc.encoders.base import Feature, Output, Summed
from sqlenc.errors import SpecError

Stat = Literal["sum", "mean", "std", "min", "max", "distinct"]
_MEANINGS = {
    "sum": "The sum",
    "mean": "The mean",
    "std": "The sample standard deviation",
    "min": "The lowest value",
    "max": "The highest value",
    "distinct": "The number of distinct values",
}


@dataclass(frozen=True)
class Distinct(Table):
    """The number of values of a column that each category has, from the counts of the two as a cross."""

    name, view, reads_pairs = "distinct_values", "labels", True

    feature: tuple[str, ...]
    of: str
    pair: Grouping = field(repr=False)

    def reads(self, row: Row, group: Grouping) -> list[Seen]:
        return [Seen(row.plain_rows, self.pair, self.view, self.span)]

    def build(self, scheme: Scheme, groups: Sequence[Grouping]) -> Query:
        (group,), rows, description = groups, scheme.row.plain_rows, f"The number of distinct values of {self.of}."
        if isinstance(scheme, Earlier):
            timeline, time = scheme.timeline, scheme.inputs.time
            select = sql.aggregate.appearances(timeline.past, self.pair, rows)
            appearances = Query("appearances", "When each value appears, and when it next does.", select)
            select = sql.aggregate.arrivals(appearances, timeline.points, group, time, scheme.span)
            select = sql.aggregate.present(Query("arrivals", "When it starts and stops to count.", select), group)
        elif isinstance(scheme, OtherFolds):
            where = scheme.stats.among("stats", [self.pair])
            select = sql.aggregate.in_other_folds(
                scheme.stats.totals, scheme.visible, scheme.folds, group, self.pair, rows, where
            )
        else:
            select = sql.aggregate.distinct(scheme.visible, group, self.pair, rows)
        return Query(self.name, description, select, (*keys_of(groups), *scheme.slot), ("value_count",), 1)


class Aggregate(Summed):
    """Statistics of other columns, over the rows of the category. NULL values are left out."""

    type: Literal["aggregate"]
    of: Annotated[tuple[Name, ...], BeforeValidator(listify)] = Field(min_length=1, max_length=100)
    """The columns to sum up. New rows need not have them."""
    stats: Annotated[tuple[Stat, ...], BeforeValidator(listify)] = Field(("mean",), min_length=1)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.half_life and not {"sum", "mean"} & set(self.stats):
            raise ValueError("only `sum` and `mean` fade with a `half_life`; add one of them, or remove it")
        if any(name.casefold() in map(str.casefold, path) for path in self.paths for name in self.of):
            raise ValueError("a column in `of` is also in `columns`, where it has one value a category; remove one")
        return self

    @property
    def measured(self) -> dict[str, tuple[str, ...]]:
        return dict.fromkeys(self.of, self.stats)

    def conflicts(self, training: Training) -> Iterator[tuple[str, str]]:
        yield from super().conflicts(training)
        is_by_row = training.scheme == "leave_one_out" or (training.scheme == "expanding" and not training.time)
        if is_by_row and (stat := next((each for each in self.stats if each in ("min", "max", "distinct")), None)):
            yield "stats", f"one row cannot be taken out of a `{stat}`; use kfold, or expanding with `time`"

    def outputs(self, row: Row, feature: Feature) -> Iterator[Output]:
        group, fades = row.inputs.grouping(feature.columns), row.span and row.span.half_life
        is_seen = row.reader(group, "rows")(row.plain_rows) > 0
        for given in dict.fromkeys(self.of):
            name = next((each for each in row.roles.targets if each.casefold() == given.casefold()), given)
            if name in row.facts.labels and row.facts.labels[name].task == "multiclass":
                raise SpecError(f"aggregate on {feature}: the classes of {name!r} are not numbers. Use histogram.")
            for stat in (each for each in dict.fromkeys(self.stats) if not fades or each in ("sum", "mean")):
                parts, description = (given, stat, *row.ending), f"{_MEANINGS[stat]} of {name} for this {feature}."
                if stat == "distinct":
                    table = Distinct(
                        feature.columns, name, row.inputs.grouping([*feature.columns, name]), span=row.span
                    )
                    output = Output(
                        parts, d.as_integer(Lookup(table, group, "value_count").or_else()), description, "integer"
                    )
                else:
                    output = Output(parts, _statistic(row, group, name, stat), description)
                yield self.unless_unseen(is_seen, output)


def _statistic(row: Row, group: Grouping, name: str, stat: str) -> Expr:
    """Only weights that are counts have a say."""
    is_label, value, copies = name in row.roles.targets, row.inputs.number(name), row.roles.counts
    view: View = "labels" if is_label or stat in ("min", "max") else "rows"

    def read(what: str, aggregate: Literal["count", "sum", "min", "max"], of: Expr) -> Expr:
        of = (row.weighted(of) if aggregate == "sum" else row.weighed(of)) if copies else of
        return row.reader(group, view)(Measure(f"{what}_of_{stem(name)}", aggregate, of, f"For the {stat} of {name}."))

    if stat == "min" or stat == "max":
        return read(stat, "min" if stat == "min" else "max", value)
    values = read("count", "count", value)
    n = read("weight", "sum", when(is_known(value), 1)) if copies else values
    if stat == "std":
        shifted = row.shifted(f"origin_of_{stem(name)}", value)
        return sql.aggregate.std(n, read("shifted_sum", "sum", shifted), read("squares", "sum", shifted * shifted))
    total = read("sum", "sum", value)
    if stat == "mean":
        return when(values > 0, total / n)
    is_share = is_label or row.roles.training.scheme == "holdout"
    return when(values > 0, total * Scale() if is_share else total, 0)


class Recency(Summed):
    """The time since the category's last or first visible row: in seconds, or in the unit of a numeric time."""

    type: Literal["recency"]
    stats: Annotated[tuple[Literal["last", "first"], ...], BeforeValidator(listify)] = Field(("last",), min_length=1)

    def conflicts(self, training: Training) -> Iterator[tuple[str, str]]:
        if not training.chronological:
            yield "type", "recency is measured in time, so it needs `training: {scheme: expanding, time: COLUMN}`"
        if self.half_life:
            yield "half_life", "a time does not fade; remove this"

    def outputs(self, row: Row, feature: Feature) -> Iterator[Output]:
        time, read = row.inputs.time, row.reader(row.inputs.grouping(feature.columns), "rows")
        is_numeric = row.facts.kinds[str(row.roles.training.time)] in NUMERIC
        moment = row.weighed(time.value) if row.roles.counts else time.value
        for stat in dict.fromkeys(self.stats):
            measure = Measure(
                f"{stat}_seen", "max" if stat == "last" else "min", moment, f"The {stat} time.", time.kind
            )
            since = d.as_double(Now() - read(measure))
            description = f"The {'time' if is_numeric else 'seconds'} since the {stat} visible row with this {feature}."
            yield Output(("since", stat, *row.ending), since if is_numeric else compare(since, "/", 10**6), description)
