"""Named values of a row, and the SELECT that works them out layer by layer."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from sqlenc.compiler.dialects import Dialect
from sqlenc.compiler.facts import Kind, Value
from sqlenc.compiler.names import Namer
from sqlenc.compiler.plan import ref


@dataclass(frozen=True)
class Key:
    """One part of a join key: a value of the row, and the column that holds it in a table."""

    value: str
    column: str
    kind: Kind
    nullable: bool = True
    order: tuple[Value, ...] = ()  # that of its values, if one is declared


@dataclass(frozen=True)
class Lookup:
    """A step that rows are joined to, or a `part` of one. Without keys it has a single row."""

    name: str
    keys: tuple[Key, ...]
    part: str | None = None  # a subquery

    @property
    def table(self) -> str:
        return self.part or ref(self.name)


@dataclass(frozen=True)
class Binding:
    sql: str
    needs: tuple[str, ...] = ()
    lookup: Lookup | None = None
    reads_source: bool = False


@dataclass(frozen=True)
class Layer:
    name: str
    bindings: list[tuple[str, str]]
    lookups: list[Lookup]
    costly: bool


class Scope:
    """The values that have been given names. Each name has a double underscore, which no output column has."""

    def __init__(self, dialect: Dialect, taken: Iterable[str]) -> None:
        self._dialect = dialect
        self._namer = Namer(taken)
        self.bindings: dict[str, Binding] = {}
        self.costly: set[str] = set()  # values that are better stored than worked out at every use

    def read(self, owner: str, hint: str, sql: str) -> str:
        """Name a value that is read from the source's own columns."""
        return self._bind(owner, hint, Binding(sql, reads_source=True))

    def let(self, owner: str, hint: str, sql: str, lookup: Lookup | None = None) -> str:
        """Name a value that follows from other named values, and from the columns of `lookup`."""
        keys = [key.value for key in lookup.keys] if lookup else []
        return self._bind(owner, hint, Binding(sql, (*keys, *self.named_in(sql)), lookup))

    def pull(self, owner: str, lookup: Lookup, column: str) -> str:
        """Name a column of `lookup`; it is NULL for a row without a match."""
        return self.let(owner, column, self._dialect.sql.select.qualified(lookup.name, column), lookup)

    def _bind(self, owner: str, hint: str, binding: Binding) -> str:
        name = self._namer.name(binding.sql, f"{owner[:30].rstrip('_')}__{hint}")
        self.bindings.setdefault(name, binding)
        return name

    def forget_joins(self) -> None:
        """Free every name that depends on a join, so that another scheme can use the same names."""
        joined: set[str] = set()
        for name, binding in list(self.bindings.items()):
            if binding.lookup or joined.intersection(binding.needs):
                joined.add(name)
                self._namer.release(self.bindings.pop(name).sql)

    def named_in(self, sql: str) -> list[str]:
        """The names that `sql` uses, outside its literals."""
        literal = r"'(?:[^'\\]|\\.)*'" if self._dialect.text("'") == r"'\''" else "'[^']*'"
        return [word for word in re.findall(rf"--.*|{literal}|\w+", sql) if word in self.bindings]

    def closure(self, expressions: Iterable[str], given: Collection[str] = ()) -> set[str]:
        """Every name that `expressions` depend on. What lies behind a `given` name is left out."""
        found: set[str] = set()
        pending = [name for sql in expressions for name in self.named_in(sql)]
        while pending:
            if (name := pending.pop()) not in found:
                found.add(name)
                pending += () if name in given else self.bindings[name].needs
        return found

    def ordered(self, names: Collection[str]) -> list[str]:
        return [name for name in self.bindings if name in names]

    def lookups(self, names: Iterable[str]) -> list[Lookup]:
        return list(dict.fromkeys(lookup for name in names if (lookup := self.bindings[name].lookup)))

    def select(
        self,
        table: str,
        columns: Sequence[tuple[str, str]],
        *,
        carried: Sequence[str] = (),
        given: Collection[str] = (),
        where: str | None = None,
        order: Sequence[str] = (),
        limit: int | None = None,
    ) -> str:
        """A SELECT of (name, SQL) `columns`. `table` has the `carried` columns, and the `given` names worked out."""
        used = self.ordered(self.closure([*(sql for _, sql in columns), where or "", *order], given))
        layers = self._layers([name for name in used if name not in given])
        if layers and not (layers[-1].lookups or where or order):
            last = dict(layers[-1].bindings)
            if all(name == sql for name, sql in columns):  # nothing is left to do after the last layer
                columns = [(name, last.get(name, name)) for name, _ in columns]
                layers.pop()
        passed = [*carried, *(name for name in used if name in given)]
        return str(self._dialect.sql.select.layered(table, "source", passed, layers, columns, where, order, limit))

    def select_for_each(self, cells: Lookup, columns: Sequence[tuple[str, str]]) -> str:
        """A SELECT of the keys of `cells`, and of `columns` that depend on a row only through those keys."""
        held, keys = {key.value for key in cells.keys}, [key.column for key in cells.keys]
        joined, *derived = self._layers(self.ordered(self.closure((sql for _, sql in columns), held) - held))
        others = [
            replace(lookup, keys=tuple(replace(key, value=key.column) for key in lookup.keys))
            for lookup in joined.lookups
            if lookup != cells
        ]
        layers = [replace(joined, lookups=others), *derived]
        columns = [*((key, key) for key in keys), *columns]
        return str(self._dialect.sql.select.layered(cells.table, cells.name, keys, layers, columns))

    def _layers(self, names: list[str]) -> list[Layer]:
        """Each value goes in the first layer that has all it needs, except that all joins share one layer."""
        todo = set(names)

        @cache
        def earliest(name: str) -> int:
            return max((depth(need) + 1 for need in self.bindings[name].needs if need in todo), default=0)

        def depth(name: str) -> int:
            return joined if self.bindings[name].lookup else earliest(name)

        joined = 0
        joined = max((earliest(name) for name in names if self.bindings[name].lookup), default=len(names))
        layers: list[Layer] = []
        for level in sorted({depth(name) for name in names}):
            here = [name for name in names if depth(name) == level]
            title = "prepared" if level < joined else "visible" if level == joined else "derived"
            if level != joined and any(self.bindings[name].reads_source for name in here):
                title = "typed"
            repeats = sum(layer.name.startswith(title) for layer in layers)
            bindings = [(name, self.bindings[name].sql) for name in here]
            title += f"_{repeats + 1}" if repeats else ""
            layers.append(Layer(title, bindings, self.lookups(here), not self.costly.isdisjoint(here)))
        return layers
