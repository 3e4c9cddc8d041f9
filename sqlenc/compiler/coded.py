"""Coded keys: the strategy for rows that fit in memory.

Arrow numbers the categories of all features, the same SQL works on those ids, and each row then takes its encoded
values by position, in the place of a join. io/coded.py does the numbering and the gathering.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from sqlenc.compiler.cells import ByCell
from sqlenc.compiler.expressions import Expr, Text, column, needs_of, sql
from sqlenc.compiler.inputs import Inputs
from sqlenc.compiler.joins import Columns, Joined, select
from sqlenc.compiler.names import identifier
from sqlenc.compiler.plan import DICTIONARY, ROWS, STACK, Coded, Gather, Numbering, ref
from sqlenc.compiler.queries import Key, Provided, Query, Rows, RowValue, Statements, rows_query
from sqlenc.compiler.requests import ALL_ROWS, Grouping
from sqlenc.compiler.schemes import EarlierRows, OtherFolds, Scheme
from sqlenc.compiler.stacks import Statistics


class Dictionary:
    """The groups whose categories are numbered. No two categories share an id, even in different groups."""

    def __init__(self, inputs: Inputs, groups: Sequence[Grouping]) -> None:
        self.inputs, self.groups = inputs, groups
        self.ids = {group: inputs.provided(f"{identifier(group.name)}__id") for group in groups}
        self.query = Query(DICTIONARY, "", sql.select.everything(ref(DICTIONARY)), (), (), len(groups), "cte")

    def coded(self, group: Grouping) -> Grouping:
        """The group, keyed by id."""
        key = Key("category_id", "integer", self.ids[group], nullable=False, tells_feature=True)
        return Grouping(group.name, (key,)) if group.keys else group

    def decoded(self, stack: Query, keys: Sequence[Key]) -> Query:
        """A stack that may be keyed by id, with the categories' own `keys` in its place."""
        keys = keys if stack.keys else ()
        return replace(
            stack, select=sql.coded.decoded(stack, ref(DICTIONARY), keys, bool(stack.keys)), keys=tuple(keys)
        )


class _Statistics(Statistics):
    def among(self, table: str, groups: Sequence[Grouping], held: int = 0) -> Expr | None:
        """Most steps want every feature, and testing each row against a long list of them is slow."""
        is_all_but_one = len(groups) + 1 == (held or len(self.groups)) and ALL_ROWS not in groups
        if is_all_but_one and held in (0, len(self.groups)):
            return sql.survey.is_not(sql.stacks.among(table, [ALL_ROWS.name]))
        return super().among(table, groups, held)


class CodedStatistics(_Statistics):
    """The same statistics, by id. A cell is one integer: the id times the number of folds, plus the fold."""

    def __init__(self, stats: Statistics, dictionary: Dictionary, folds: int) -> None:
        groups = list(map(dictionary.coded, stats.groups))
        super().__init__(stats.row, groups, stats.measures, stats.slot, stats.varied)
        self.keys = self.keys or (Key("category_id", "integer", Text(""), nullable=False, tells_feature=True),)
        self._folds, self._names = folds, [group.name for group in dictionary.groups]

    def stacked(self, groups: Sequence[Grouping], shared: Mapping[str, Expr]) -> Query:
        rows, where = Rows(Rows.for_(*shared.values()).values, STACK), self.among("source", groups, len(self._names))
        select = sql.coded.stacked(rows, self._names, self._folds, dict(shared), where)
        return Query("stacked", "Each row, once for each feature.", select, self.keys, features=len(groups))

    def categories(self, keys: Sequence[Key]) -> Query:
        return Query("categories", "", sql.coded.with_keys(self.totals, ref(DICTIONARY), keys))

    def _counted(self, *slot: Key) -> Expr:
        values = {measure.name: measure.of for measure in self.measures}
        rows = Rows(Rows.for_(*filter(None, values.values())).values, STACK)
        where = self.among("dictionary", self.groups, len(self._names))
        arguments = self._names, self._folds, bool(slot), self.measures, values, where
        return sql.coded.counted(rows, ref(DICTIONARY), *arguments)

    @cached_property
    def totals(self) -> Query:
        return replace(super().totals, name="totals", storage="auto")


class DecodedStatistics(_Statistics):
    """The statistics of the model, which has the categories themselves. Only a fit has `coded` ones to take."""

    def __init__(self, stats: Statistics, dictionary: Dictionary, coded: CodedStatistics) -> None:
        super().__init__(
            stats.row, stats.groups, stats.measures, stats.slot, stats.varied, keeps_cells=stats.keeps_cells
        )
        self._dictionary, self._coded = dictionary, coded

    def stacked(self, groups: Sequence[Grouping], shared: Mapping[str, Expr]) -> Query:
        return self._coded.stacked(groups, shared)

    def categories(self, keys: Sequence[Key]) -> Query:
        return self._coded.categories(keys)

    def distinct(self, group: Grouping) -> Query:
        return Query("distinct_values", "", sql.stacks.part(ref(DICTIONARY), [group.name]))

    @cached_property
    def totals(self) -> Query:
        return replace(self._dictionary.decoded(self._coded.totals, self.keys), name="stats", storage="fitted")


class Gathered(ByCell):
    """Moves formulas into tables of encoded cells, from which the rows then take their values by position."""

    def __init__(self, scheme: Scheme, dictionary: Dictionary) -> None:
        super().__init__(scheme)
        self.dictionary = dictionary
        self.gathers: dict[Query, dict[str, tuple[str, str]]] = {}
        self.outputs: tuple[str, ...] = ()
        self._owners: dict[tuple[Expr, ...], Grouping] = {}  # by the values of their keys
        for group in dictionary.groups:
            self._owners |= {tuple(key.value for key in each.keys): group for each in (group, dictionary.coded(group))}

    def cells_for(self, needs: Sequence[Joined]) -> tuple[Grouping, Query] | None:
        scheme, groups, slots, by_value = self.scheme, set[Grouping | None](), False, False
        for join in dict.fromkeys(need.join for need in needs):
            keys = [key for key in join.keys if key not in scheme.slot]
            groups.add(self._owners.get(tuple(key.value for key in keys)) if keys else join.group or ALL_ROWS)
            slots |= len(keys) < len(join.keys)
            by_value |= any(not key.tells_feature for key in keys)
        group, *others = groups - {ALL_ROWS} or [ALL_ROWS]
        if others or group is None or (slots and by_value):
            return None
        if not slots:
            return group, self.dictionary.query
        return group, scheme.visible if group in self._visible else scheme.stats.cells

    @cached_property
    def _visible(self) -> set[Grouping]:
        return set(self.scheme.wanted.groups)

    def read(
        self, cells: Query, groups: Sequence[Grouping], formulas: Columns, where: Expr | None
    ) -> dict[tuple[Grouping, str], Expr]:
        slot = () if cells is self.dictionary.query else self.scheme.slot
        cell: Expr = column("visible", "category_id")
        if slot:
            own = column("visible", slot[0].column)
            cell = cell * self.folds + own if isinstance(self.scheme, OtherFolds) else own
        query = Query("encoded", "", select(cells, "visible", {"cell": cell, **formulas}, where), slot)
        provided = self.scheme.inputs.provided
        values = {(each, name): provided(f"{identifier(each.name)}__{name}") for each in groups for name in formulas}
        self.gathers[query] = {value.name: (group.name, name) for (group, name), value in values.items()}
        return dict(values)

    @property
    def _fold(self) -> Key | None:
        return self.scheme.stats.slot if isinstance(self.scheme, OtherFolds) else None

    @property
    def folds(self) -> int:
        return folds_of(self.scheme.inputs, self._fold)

    def outside_sql(self, written: Statements) -> Coded:
        """What must be done for statements that have been written."""
        inputs, dictionary, fold = self.scheme.inputs, self.dictionary, self._fold
        shown, stacked = written.row_values[ROWS], written.row_values[STACK]
        plain, position = inputs.plain_keys(), inputs.passed(str(inputs.source.position))
        keys = needs_of(RowValue, (key.value for group in dictionary.groups for key in group.keys))
        wanted = [position, *shown, *stacked, *(key for key in keys if key not in plain)]
        rank = self.scheme.rank if isinstance(self.scheme, EarlierRows) and self.scheme.wanted.groups else None
        wanted += needs_of(RowValue, [fold.value] if fold else [rank] if rank else [])
        computed = [value for value in dict.fromkeys(wanted) if not isinstance(value, Provided)]
        rows = Query("result", "", sql.select.picked(rows_query(computed, "cte"), computed))
        return Coded(
            written.select(rows) if computed[1:] else None,
            {key.name: plain[key] for key in keys if key in plain},
            tuple(
                Numbering(group.name, {key.column: _name(key) for key in group.keys}, value.name, value in shown)
                for group, value in dictionary.ids.items()
            ),
            tuple(value.name for value in stacked if not isinstance(value, Provided)),
            _name(fold) if fold else None,
            rank.name if rank else None,
            self.folds,
            tuple(Gather(written.select(query), values, bool(query.keys)) for query, values in self.gathers.items()),
            self.outputs,
        )


def folds_of(inputs: Inputs, slot: Key | None) -> int:
    assert inputs.coding
    return len(inputs.coding.folds) if slot else 1


def _name(key: Key) -> str:
    assert isinstance(key.value, RowValue)
    return key.value.name
