"""Quantiles of a numeric target."""

from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field

from sqlenc.compiler.facts import Task
from sqlenc.compiler.names import slug
from sqlenc.compiler.plan import ref
from sqlenc.compiler.row import Row
from sqlenc.compiler.schemes import OtherFolds
from sqlenc.compiler.scope import Lookup
from sqlenc.compiler.tables import ROWS, Grouping
from sqlenc.encoders.base import Output, listify
from sqlenc.encoders.supervised import Evidence, Smoothed


class Quantile(Smoothed):
    """Quantiles of the category's target, each shrunk toward that of all rows."""

    type: Literal["quantile"]
    quantiles: Annotated[tuple[Annotated[float, Field(ge=0, le=1)], ...], BeforeValidator(listify)] = Field(
        (0.5,), min_length=1, max_length=101
    )

    tasks: ClassVar[tuple[Task, ...]] = ("regression",)
    additive: ClassVar[bool] = False

    @property
    def _by_column(self) -> dict[str, float]:
        return {f"quantile_{slug(f'{100 * q:.10g}')}": q for q in self.quantiles}

    def values(self, seen: Evidence) -> Iterator[Output]:
        row, of = seen.row, seen.grouping
        own, overall = self._table(row, of), self._table(row, row.tables.overall)
        for column, q in self._by_column.items():
            value = row.scope.pull(of.name, own, column)
            if self.min_count:
                pooled = row.scope.pull(f"{of.name}_rare", self._table(row, of, self.min_count), column)
                value = row.sql.values.choose(seen.is_rare, pooled, value)
            total, prior = row.sql.formulas.as_sum(seen.n, value), row.scope.pull("overall", overall, column)
            description = f"Quantile {q:g} of the target for this {seen.feature}: {self.how_shrunk(row)}."
            yield Output((column,), self.shrink(seen, seen.outcomes[0], total, prior), description)

    def _table(self, row: Row, of: Grouping, min_count: float | None = None) -> Lookup:
        inputs, scheme = row.inputs, row.scheme
        fold, folds = (scheme.slot, scheme.fold_table) if isinstance(scheme, OtherFolds) else (None, None)
        whose = "pooled over the rare among" if min_count else "for"
        return row.tables.add(
            ("rare_quantiles" if min_count else "quantiles") + ("_visible" if fold else ""),
            of,
            [*(() if min_count else of.keys), *([fold] if fold else [])],
            f"Quantiles of the target {whose} {of.about}, from {scheme.about}.",
            lambda: row.sql.quantile.table(
                ref(ROWS),
                of.keys,
                inputs.label,
                inputs.weight,
                fold,
                folds,
                self._by_column,
                min_count,
                inputs.roles.relative,
                *(scheme.scale_in_step() if min_count else (None, None)),
            ),
            variant=(self.quantiles, min_count),
            role="scratch" if fold else "fitted",
        )
