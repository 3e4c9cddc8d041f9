"""Joins rows to their statistics and formulas, within the engine's limits on one query."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sqlenc.compiler.plan import SOURCE, Select, Step, ref
from sqlenc.compiler.scope import Key, Lookup
from sqlenc.compiler.tables import ROWS, Tables

Named = tuple[str, str]  # a column's quoted name, and its SQL


def with_rows(tables: Tables, steps: list[Step], carried: Sequence[str] = (), also: Iterable[str] = ()) -> list[Step]:
    """`steps`, after the step that holds the `carried` source columns and every named value that is read from it."""
    inputs, scope, wanted = tables.inputs, tables.inputs.scope, set(also)
    readers = [step for step in steps if ROWS in step.select.refs]
    if not (wanted or readers):
        return steps
    names = scope.ordered(wanted.union(*(scope.named_in("".join(step.select.parts)) for step in readers)))
    select = Select.parse(
        scope.select(ref(SOURCE), _as_they_are([*carried, *names]) or [("one", "1")], carried=carried)
    )
    stored = (tables.slot and not inputs.d.recomputes_folds) or scope.costly & scope.closure(names)
    rows = Step(ROWS, select, "The source, as the other steps read it.", "scratch" if stored else "view")
    first = [step for step in steps if step.name in select.refs]
    return [*first, rows, *(step for step in steps if step.name not in select.refs)]


@dataclass(frozen=True)
class EncodedRows:
    """One output row for each source row that meets `where`."""

    tables: Tables
    passed: list[Named]  # source columns
    encoded: list[Named]
    where: str | None
    order: list[str]  # source columns, too
    key: Key | None  # one that no two rows share

    @property
    def lookups(self) -> list[str]:
        """The steps that the rows are joined to."""
        scope = self.tables.inputs.scope
        return [name for each in scope.lookups(self._used(self.encoded)) for name in Select.parse(each.table).refs]

    def build(self, steps: list[Step], slot: Key | None, checked: list[str]) -> tuple[list[Step], str]:
        """`steps` with those that it adds, and its SELECT. `slot` is the training rows' fold, time or own key."""
        d, scope = self.tables.inputs.d, self.tables.inputs.scope
        carried = list(dict.fromkeys([*(column for _, column in self.passed), *self.order]))
        parts = self._runs(len(carried), d.brisk_joins) if d.brisk_joins and self.key else []
        key = self.key if parts[1:] else None
        # With a slot, rows are read from the very step that the statistics were counted from.
        table, given = (ROWS, [*self._prepared(slot), *([key.value] if key else [])]) if slot else (SOURCE, [])
        steps = with_rows(self.tables, steps, carried if slot else (), [*given, *checked])
        if key:
            return self._side_by_side(steps, parts, key, table, carried, given)
        *stages, last = self._runs(len(carried), d.max_joins)
        done: list[str] = []
        for number, stage in enumerate(stages, 1):
            pending = self._used(self.encoded[len(done) + len(stage) :], given)
            later = [name for name in pending if name in given or scope.bindings[name].reads_source]
            columns = [*_as_they_are([*carried, *done, *later]), *stage]
            select = scope.select(ref(table), columns, carried=[*carried, *done], given=given)
            table, given, done = f"stage_{number}", later, [*done, *(name for name, _ in stage)]
            steps.append(Step(table, Select.parse(select), "The rows, encoded as far as one query's limits allow."))
        return steps, self._select(table, [*_as_they_are(done), *last], [*carried, *done], given)

    def _side_by_side(
        self, steps: list[Step], parts: list[list[Named]], key: Key, table: str, carried: list[str], given: list[str]
    ) -> tuple[list[Step], str]:
        """Each part reads only its own columns, where a stage would copy all of them."""
        scope, encoded = self.tables.inputs.scope, list[Named]()
        for number, part in enumerate(parts, 1):
            step = Lookup(f"part_{number}", (key,))
            held = {f"value_{place}": sql for place, (_, sql) in enumerate(part, 1)}
            select = scope.select(ref(table), [(key.column, key.value), *held.items()], given=given)
            steps.append(Step(step.name, Select.parse(select), "Some of the encoded columns.", unique=(key.column,)))
            encoded += zip(dict(part), (scope.pull(step.name, step, column) for column in held), strict=True)
        return steps, self._select(table, encoded, carried, given)

    def _select(self, table: str, encoded: list[Named], carried: list[str], given: list[str]) -> str:
        scope, columns = self.tables.inputs.scope, [*self.passed, *encoded]
        return scope.select(ref(table), columns, carried=carried, given=given, where=self.where, order=self.order)

    def _used(self, columns: Sequence[Named], given: Sequence[str] = ()) -> list[str]:
        scope = self.tables.inputs.scope
        return scope.ordered(scope.closure([*(sql for _, sql in columns), self.where or ""], set(given)))

    def _prepared(self, slot: Key) -> list[str]:
        """The named values to take from the step `rows`: what is read from the source, and the keys of joins."""
        scope, used = self.tables.inputs.scope, self._used(self.encoded)
        keys = [key.value for lookup in scope.lookups(used) for key in lookup.keys]
        offered = [slot.value, *keys, *(name for name in used if scope.bindings[name].reads_source)]
        return [name for name in self._used(self.encoded, offered) if name in offered]

    def _runs(self, carried: int, max_joins: int) -> list[list[Named]]:
        """The encoded columns, in runs that each stay within `max_joins` and the engine's limit on columns."""
        d, scope = self.tables.inputs.d, self.tables.inputs.scope
        stages: list[list[Named]] = [[]]
        names: set[str] = set()
        for column in self.encoded:
            own = scope.closure([column[1]])
            both = names | own
            if (
                both != names
                and stages[-1]
                and (carried + len(both) > d.max_columns or len(scope.lookups(both)) > max_joins)
            ):
                carried += len(stages[-1])
                stages.append([])
                both = own
            stages[-1].append(column)
            names = both
        return stages


def _as_they_are(names: Iterable[str]) -> list[Named]:
    return [(name, name) for name in names]
