"""Works a formula out once for each cell, a category in one fold or at one time, and not on every row."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sqlenc.compiler.expressions import CONDITION, Expr, column, needs_of, rewriter
from sqlenc.compiler.joins import Columns, Join, Joined, runs, select
from sqlenc.compiler.names import Namer, identifier
from sqlenc.compiler.queries import Key, Query, RowValue
from sqlenc.compiler.requests import ALL_ROWS, Grouping
from sqlenc.compiler.schemes import Scheme
from sqlenc.compiler.stacks import keys_of

_FEATURE = Key("feature", "text", column("visible", "feature"), nullable=False)


@dataclass(frozen=True)
class _Formula(Expr):
    """A part of an output that its group's row of the table `cells` decides. Like features have the same `value`."""

    group: Grouping
    cells: Query
    value: Expr


class ByCell:
    """Moves formulas into tables of encoded cells, to which the rows are then joined."""

    def __init__(self, scheme: Scheme) -> None:
        self.scheme = scheme

    def columns(self, columns: Columns, hints: Mapping[str, str]) -> Columns:
        """The columns, with what a cell decides read from such a table. `hints` name that table's columns."""
        find = rewriter(self._as_formula)
        columns = {name: find(value) for name, value in columns.items()}
        formulas: defaultdict[tuple[Grouping, Query], dict[Expr, str]] = defaultdict(dict)
        for name, value in columns.items():
            for formula in needs_of(_Formula, [value]):
                formulas[formula.group, formula.cells].setdefault(formula.value, hints[name])
        alike: defaultdict[tuple[Query, tuple[Expr, ...]], list[Grouping]] = defaultdict(list)
        for (group, cells), values in formulas.items():
            alike[cells, tuple(values)].append(group)

        placed: dict[Expr, Expr] = {}
        for (cells, _), groups in alike.items():
            namer, hinted = Namer(), formulas[groups[0], cells].items()
            named = {namer.numbered(identifier(f"encoded {hint}", 50)): value for value, hint in hinted}
            where = self.scheme.stats.among("visible", groups, cells.features)
            for run in runs(named, self.scheme.inputs.d, len(cells.keys) + 1):
                for (group, name), value in self.read(cells, groups, run, where).items():
                    placed[_Formula(group, cells, run[name])] = value
        place = rewriter(placed.get)
        return {name: place(value) for name, value in columns.items()}

    def read(
        self, cells: Query, groups: Sequence[Grouping], formulas: Columns, where: Expr | None
    ) -> dict[tuple[Grouping, str], Expr]:
        """How a row gets each formula's value, for each group."""
        keys = (*keys_of(groups), *self.scheme.slot)
        wanted = {key.column: column("visible", key.column) for key in (_FEATURE, *keys)} | dict(formulas)
        description = f"What each category is encoded as, from {self.scheme.about}."
        query = Query("encoded", description, select(cells, "visible", wanted, where), keys, (), len(groups))
        return {(group, name): Joined(self.scheme.join(query, group), name) for group in groups for name in formulas}

    def cells_for(self, needs: Sequence[Joined]) -> tuple[Grouping, Query] | None:
        """The group and its table of cells, if the needs are what is visible of one group, and what has no category."""
        scheme, joins = self.scheme, [need.join for need in needs]
        groups = {join.group for join in joins if join.query is scheme.visible}
        if not groups or len(groups - {ALL_ROWS}) > 1:
            return None
        group = next(iter(groups - {ALL_ROWS}), None) or ALL_ROWS
        others = [join for join in joins if join != scheme.join(scheme.visible, group)]
        if any(join.group not in (group, ALL_ROWS, None) or not {*join.keys} <= {*scheme.slot} for join in others):
            return None
        is_worth_it = scheme.slot or (group != ALL_ROWS and len(needs) > 1)
        return (group, scheme.visible) if is_worth_it else None

    def _as_formula(self, part: Expr) -> _Formula | None:
        needs = needs_of(Joined, [part])
        if not needs or part.precedence == CONDITION or not (found := self.cells_for(needs)):
            return None
        group, cells = found

        def of_cell(need: Expr) -> Expr | None:
            if not isinstance(need, Joined):
                return None
            join, is_own = need.join, need.join.group == group
            if is_own and join.query is cells:
                return column("visible", need.column)
            keys = tuple(replace(key, value=column("visible", key.column), order=()) for key in join.keys)
            if is_own and not any(key.tells_feature for key in keys):
                keys = (_FEATURE, *keys)
            return Joined(Join(join.query, keys, None if is_own else join.group, join.variant), need.column)

        value = rewriter(of_cell)(part)
        return None if needs_of(RowValue, [value]) else _Formula(group, cells, value)
