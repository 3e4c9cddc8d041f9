"""Stacks: tables that hold the groups of several features, one below another, so that a step serves them all."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

from sqlenc.compiler.expressions import Expr, Text, needs_of, sql
from sqlenc.compiler.plan import PREVIOUS, ref
from sqlenc.compiler.queries import Key, Query, Rows, RowValue
from sqlenc.compiler.requests import Grouping, Measure
from sqlenc.compiler.row import Row


def keys_of(keyed: Iterable[Grouping | Query]) -> tuple[Key, ...]:
    """The key columns of a stack. A feature leaves NULL those that it has no key for."""
    return tuple({key.column: key for each in keyed for key in each.keys}.values())


def stack(
    features: Mapping[str, Mapping[str, Any]],
    keys: Sequence[Key],
    shared: Mapping[str, Expr],
    per_scan: int,
    rows_for: Callable[[Iterable[Any]], Expr],
) -> Expr:
    """A SELECT of some rows once for each of `features`, which have the values of their key columns."""
    named, scans = list(features.items()), []
    for start in range(0, len(named), per_scan):
        some = dict(named[start : start + per_scan])
        rows = rows_for(chain.from_iterable(each.values() for each in some.values()))
        scans.append(sql.stacks.scan(rows, some, keys, dict(shared)))
    return sql.select.union(scans)


def united(name: str, parts: Sequence[tuple[Query, str | None]]) -> Query:
    """Stacks, each with its `variant` or None, as one."""
    keys = keys_of(part for part, _ in parts)
    columns = tuple(dict.fromkeys(column for part, _ in parts for column in part.columns))
    if len(parts) == 1:
        return replace(parts[0][0], name=name)
    selects = [
        sql.stacks.padded(
            part,
            None,
            variant,
            keys,
            columns,
            {name: name for name in (*(key.column for key in part.keys), *part.columns)},
        )
        for part, variant in parts
    ]
    keys += (Key("variant", "text", Text("")),) * bool(parts[0][1])
    return Query(
        name, parts[0][0].description, sql.select.union(selects), keys, columns, sum(part.features for part, _ in parts)
    )


class Statistics:
    """The measures of every group, by category: the heart of a model."""

    def __init__(
        self,
        row: Row,
        groups: Sequence[Grouping],
        measures: Sequence[Measure],
        slot: Key | None,
        varied: Collection[str],
    ) -> None:
        self.row, self.groups, self.measures = row, groups, measures
        self.slot = slot  # the fold or time that the rows are also counted by
        self.varied = varied  # the names of the model's tables that hold several variants
        self.keys = keys_of(groups)

    def among(self, table: str, groups: Sequence[Grouping], held: int = 0) -> Expr | None:
        """The condition that picks these groups from a table, unless they are all the groups that are `held` there."""
        return (
            sql.stacks.among(table, [each.name for each in groups])
            if len(groups) < (held or len(self.groups))
            else None
        )

    def stacked(self, groups: Sequence[Grouping], shared: Mapping[str, Expr]) -> Query:
        """Each source row once for each group, with that group's keys and the `shared` columns."""
        keys, features = keys_of(groups), {each.name: {key.column: key.value for key in each.keys} for each in groups}
        per_scan = self.row.inputs.d.features_per_scan
        select = stack(features, keys, shared, per_scan, lambda values: Rows.for_(*values, *shared.values()))
        return Query("stacked", "Each row, once for each feature.", select, keys, features=len(groups))

    def distinct(self, group: Grouping) -> Query:
        """The categories that the rows have."""
        keys = {key.column: key.value for key in group.keys}
        select = sql.select.distinct(Rows.for_(*keys.values()), [sql.select.named(*pair) for pair in keys.items()])
        return Query("distinct_values", "", select)

    def _stack(self, name: str, description: str, select: Expr, *slot: Key, fitted: bool = False) -> Query:
        return Query(
            name, description, select, (*self.keys, *slot), (), len(self.groups), "fitted" if fitted else "auto"
        )

    def _counted(self, *slot: Key) -> Expr:
        values = {measure.name: measure.of for measure in self.measures}
        shared: dict[str, Expr] = {key.column: key.value for key in slot}
        shared |= {value.name: value for value in needs_of(RowValue, filter(None, values.values()))}
        keys = (*self.keys, *slot)
        if len(self.groups) > self.row.inputs.d.counts_apart:
            return sql.stacks.counted(self.stacked(self.groups, shared), keys, self.measures, values)
        selects = []
        for group in self.groups:
            own = {key.column: key.value for key in (*group.keys, *slot)}
            rows = Rows.for_(*own.values(), *shared.values())
            selects.append(sql.stacks.counted_apart(rows, group.name, own, keys, self.measures, values))
        return sql.select.union(selects)

    @cached_property
    def cells(self) -> Query:
        assert self.slot
        description = f"Counts and sums for each category and {self.slot.column}."
        return self._stack("cells", description, self._counted(self.slot), self.slot)

    def _with_previous(self, name: str, batch: Query, keys: Sequence[Key]) -> Query:
        """The rows of `batch`, and in an update those of the model's table too."""
        columns = ["feature", *(key.column for key in keys), *(measure.name for measure in self.measures)]
        parts = [sql.select.picked(each, columns) for each in (Text(ref(PREVIOUS + name)), batch)]
        return (
            Query("parts", "The model so far, and the batch.", sql.select.union(parts)) if self.row.updating else batch
        )

    @cached_property
    def totals(self) -> Query:
        batch = self.cells if self.slot else self._stack("batch", "What the batch adds.", self._counted())
        merged = sql.stacks.merged(self._with_previous("stats", batch, self.keys), self.keys, self.measures)
        select = merged if self.slot or self.row.updating else batch.select
        return self._stack("stats", "Counts and sums for each category.", select, fitted=True)

    def recent(self, groups: Sequence[Grouping]) -> tuple[Query, Query]:
        """With a delay or a window: the cells that an update may still need, and what scoring sees of them."""
        assert self.slot
        spans = self.row.inputs.span("delay"), self.row.inputs.span("window")
        cells = self._with_previous("history", self.cells, self.cells.keys)
        select = sql.time.history(cells, self.keys, self.slot, self.measures, *spans, self.among("parts", groups))
        history = self._stack(
            "history", "Counts and sums by time, as far back as an update needs.", select, self.slot, fitted=True
        )
        select = sql.stacks.merged(
            history, self.keys, self.measures, sql.time.has_arrived(history, self.slot, spans[0])
        )
        return history, self._stack("recent", "Counts and sums over the final window.", select, fitted=True)
