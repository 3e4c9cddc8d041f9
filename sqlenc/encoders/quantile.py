"""Quantiles of a numeric target."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field

from sqlenc.compiler.expressions import Expr, Text, column, d, replacing, sql, when
from sqlenc.compiler.facts import Task
from sqlenc.compiler.names import slug
from sqlenc.compiler.options import listify
from sqlenc.compiler.queries import Query
from sqlenc.compiler.requests import ALL_ROWS, Grouping
from sqlenc.compiler.schemes import OtherFolds, Scheme
from sqlenc.compiler.tables import Lookup, Pool, Table
from sqlenc.encoders.base import Output
from sqlenc.encoders.supervised import Evidence, Smoothed


@dataclass(frozen=True)
class Quantiles(Table):
    name, view = "quantiles", "labels"

    quantiles: tuple[float, ...]

    @property
    def columns(self) -> dict[str, float]:
        return {f"quantile_{slug(f'{100 * q:.10g}')}": q for q in self.quantiles}

    def build(self, scheme: Scheme, groups: Sequence[Grouping]) -> Query:
        row, folds = scheme.row.of(self.target).alone, scheme.folds if isinstance(scheme, OtherFolds) else None
        values = {value.name: value for value in filter(None, [row.label, row.inputs.weight])}
        rows = scheme.stats.stacked(groups, {key.column: key.value for key in scheme.slot} | values)
        measures = row.label_counts
        stacked = replacing({value: column("stacked", name) for name, value in values.items()})
        counted = [each.of and stacked(each.of) for each in measures]
        select = sql.quantile.labels(rows, rows.keys, row.label, measures, counted, folds)
        labels = self._counted(
            scheme,
            Query("labels", "Each label that a category has, with its weight.", select, (*rows.keys, *scheme.slot)),
        )
        keys = labels.keys if self.by_category else scheme.slot
        ranked = Query("ranked", "The same in order, end to end.", sql.quantile.ranked(labels, keys, measures))
        n, one_row = column("ranked", "all_label_count"), Text("1")
        unit: Expr = (column("ranked", "all_weight_squares") / n).or_else() if row.squares else one_row
        if row.roles.counts:
            unit = d.least([(n / column("ranked", "all_unweighted_labels")).or_else(), 1])
        select = sql.quantile.quantiles(ranked, keys, self.columns, unit)
        return Query(
            self.name, f"Quantiles of the target, from {scheme.about}.", select, keys, tuple(self.columns), len(groups)
        )

    def _counted(self, scheme: Scheme, labels: Query) -> Query:
        return labels


@dataclass(frozen=True)
class RareQuantiles(Quantiles):
    """Those of the back-off bin."""

    name, by_category = "rare_quantiles", False

    min_count: float

    def _counted(self, scheme: Scheme, labels: Query) -> Query:
        row, scale = scheme.row.of(self.target).alone, column("ranked", "scale") if scheme.slot else None
        measures = row.label_counts
        sized = Query("sized", "", sql.quantile.ranked(labels, labels.keys, measures))
        is_rare = Pool(self.min_count).is_rare(row, lambda measure: column("ranked", f"all_{measure.name}"), scale)
        return Query(
            "rare_labels", "Those of the rare categories.", sql.quantile.only(sized, scheme.slot, measures, is_rare)
        )


class Quantile(Smoothed):
    """Quantiles of the category's target, each shrunk toward that of all rows."""

    type: Literal["quantile"]
    quantiles: Annotated[tuple[Annotated[float, Field(ge=0, le=1)], ...], BeforeValidator(listify)] = Field(
        (0.5,), min_length=1, max_length=101
    )

    tasks: ClassVar[tuple[Task, ...]] = ("regression",)
    additive: ClassVar[bool] = False

    def values(self, seen: Evidence) -> Iterator[Output]:
        table = Quantiles(self.quantiles).for_(seen.row)
        for name, q in table.columns.items():
            value: Expr = Lookup(table, seen.group, name)
            if self.min_count:
                rare = RareQuantiles(self.quantiles, self.min_count).for_(seen.row)
                value = when(seen.is_rare, Lookup(rare, seen.group, name), value)
            # It is shrunk as if it were the mean of the category's n rows.
            shrunk = self.shrink(seen, seen.row.outcomes[0], (seen.n * value).or_else(), Lookup(table, ALL_ROWS, name))
            about = f"Quantile {q:g} of {seen.row.outcomes[0]} for this {seen.feature}: {self.how_shrunk(seen.row)}."
            yield Output((name, *seen.row.parts), shrunk, about)
