"""Stacks: tables that hold the groups of several features, one below another, so that a step serves them all."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

from sqlenc.compiler.expressions import Expr, Text, column, needs_of, sql, when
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
        *,
        keeps_cells: bool = False,
    ) -> None:
        self.row, self.groups, self.measures = row, groups, measures
        self.slot = slot  # the fold or time that the rows are also counted by
        self.varied = varied  # the names of the model's tables that hold several variants
        self.keeps_cells = keeps_cells  # whether they are the model's history, as they are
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

    def categories(self, keys: Sequence[Key]) -> Query:
        """The totals, keyed as the groups of a Table are, and with the categories' own `keys` too."""
        return self.totals

    def distinct(self, group: Grouping) -> Query:
        """The categories that the rows have."""
        keys = {key.column: key.value for key in group.keys}
        select = sql.select.distinct(Rows.for_(*keys.values()), [sql.select.named(*pair) for pair in keys.items()])
        return Query("distinct_values", "", select)

    def stack(self, name: str, description: str, select: Expr, *slot: Key, fitted: bool = False) -> Query:
        return Query(
            name, description, select, (*self.keys, *slot), (), len(self.groups), "fitted" if fitted else "auto"
        )

    @cached_property
    def _counting(self) -> Sequence[Measure]:
        """The measures. Where rows have a sign, one of -1 takes back what a row once added."""
        inputs = self.row.inputs
        if not inputs.source.sign:
            return self.measures
        sign = inputs.passed(inputs.source.sign)
        return [
            replace(each, aggregate="sum", of=sql.stacks.own(each, each.of) * sign) if each.adds else each
            for each in self.measures
        ]

    def _counted(self, *slot: Key) -> Expr:
        values = {measure.name: measure.of for measure in self._counting}
        shared: dict[str, Expr] = {key.column: key.value for key in slot}
        shared |= {value.name: value for value in needs_of(RowValue, filter(None, values.values()))}
        keys = (*self.keys, *slot)
        if len(self.groups) > self.row.inputs.d.counts_apart:
            return sql.stacks.counted(self.stacked(self.groups, shared), keys, self._counting, values)
        selects = []
        for group in self.groups:
            own = {key.column: key.value for key in (*group.keys, *slot)}
            rows = Rows.for_(*own.values(), *shared.values())
            selects.append(sql.stacks.counted_apart(rows, group.name, own, keys, self._counting, values))
        return sql.select.union(selects)

    @cached_property
    def cells(self) -> Query:
        assert self.slot
        description = f"Counts and sums for each category and {self.slot.column}."
        name = "history" if self.keeps_cells else "cells"
        return self.stack(name, description, self._counted(self.slot), self.slot, fitted=self.keeps_cells)

    def with_previous(self, name: str, batch: Query, keys: Sequence[Key]) -> Query:
        """The rows of `batch`, and in an update those of the model's table too."""
        columns = ["feature", *(key.column for key in keys), *(measure.name for measure in self.measures)]
        parts = [sql.select.picked(each, columns) for each in (Text(ref(PREVIOUS + name)), batch)]
        return (
            Query("parts", "The model so far, and the batch.", sql.select.union(parts)) if self.row.updating else batch
        )

    @cached_property
    def batch(self) -> Query:
        return self.cells if self.slot else self.stack("batch", "What the batch adds.", self._counted())

    def settled(self, merged: Expr, keys: Sequence[Key]) -> Expr:
        """Taking weighted labels back can leave 1e-17 where none is left."""
        if not (self.row.inputs.source.sign and self.row.roles.weight):
            return merged
        columns: dict[str, Expr] = {name: column("merged", name) for name in ("feature", *(key.column for key in keys))}
        for measure in self.measures:
            value, guard = column("merged", measure.name), self.row.guard(measure)
            columns[measure.name] = when(column("merged", guard.name) > 0, value, 0) if guard else value
        return sql.select.rows(Query("merged", "", merged), "merged", [], columns)

    @cached_property
    def totals(self) -> Query:
        merged = sql.stacks.merged(self.with_previous("stats", self.batch, self.keys), self.keys, self.measures)
        select = self.settled(merged, self.keys) if self.slot or self.row.updating else self.batch.select
        return self.stack("stats", "Counts and sums for each category.", select, fitted=True)
