"""Queries as values, and the one way in which they become statements: a query that is read once is a CTE."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from sqlenc.compiler.dialects import Dialect
from sqlenc.compiler.expressions import Expr, Text, needs_of, render, sql
from sqlenc.compiler.facts import Kind, Source, Value
from sqlenc.compiler.names import Namer, comment
from sqlenc.compiler.plan import ROWS, SOURCE, Select, Step, ref
from sqlenc.errors import SpecError

_MANY_FEATURES = 16  # beyond which a join should not read a whole stack to find one of them


@dataclass(frozen=True, eq=False)
class RowValue(Expr):
    """A value that follows from one source row: its key, label, fold or the like."""

    name: str
    formula: Callable[[], Expr]  # called only if the value is used, as new rows may lack the columns behind it
    kind: Kind = "integer"
    note: str = ""
    costly: bool = False  # whether it is better stored than worked out at each reading


class Provided(RowValue):
    """With coded keys, a value that is put beside the rows from outside SQL."""

    def __init__(self, name: str, kind: Kind = "integer") -> None:
        super().__init__(name, lambda: Text(name), kind)


@dataclass(frozen=True)
class Key:
    """One part of a join key: the column that holds it in a table, and the row's value for it."""

    column: str
    kind: Kind
    value: Expr
    nullable: bool = True
    order: tuple[Value, ...] = ()  # that of its values, if one is declared
    tells_feature: bool = False  # whether no two features share a value of it


@dataclass(frozen=True, eq=False)
class Query(Expr):
    """One SELECT. In an expression it stands for its table, or for its name as a CTE."""

    name: str
    description: str
    select: Expr
    keys: tuple[Key, ...] = ()  # with `feature` in a stack, the columns that tell its rows apart
    columns: tuple[str, ...] = ()  # the others, where a reader must know them
    features: int = 0  # how many it stacks
    storage: Literal["auto", "cte", "table", "fitted"] = "auto"
    is_fenced: bool = False  # whether, as a CTE, it must be worked out on its own and not merged into its reader


@dataclass(frozen=True, eq=False)
class Rows(Expr):
    """The source's rows, with these values as columns."""

    values: tuple[RowValue, ...]
    table: str = ROWS  # with coded keys, the ref that holds them

    @classmethod
    def for_(cls, *expressions: Expr) -> "Rows":
        return cls(tuple(needs_of(RowValue, expressions)))


@dataclass(frozen=True)
class Written(Select):
    """A query's SQL, and the query, which dbt writes again in another way."""

    query: Query = field(compare=False, repr=False)


def query_of(select: Select) -> Query:
    assert isinstance(select, Written)
    return select.query


@dataclass(frozen=True)
class Writing:
    """How a plan is to be written."""

    dialect: Dialect
    source: Source
    indent: bool = False  # which would change a literal that holds a line break
    may_build: bool = False  # whether it may make tables
    copy_rows: bool = False  # whether the source may give other rows when it is read again
    is_coded: bool = False  # whether the rows' values are fetched once, and then read from refs
    # The fitted tables that are already there. One that is held in another form comes with the SELECT that gives it.
    stored: Mapping[str, Expr | None] = field(default_factory=dict)
    held: Mapping[Query, str] = field(default_factory=dict)  # other queries that are already there, with their refs

    def alone(self, query: Expr) -> str:
        """A SELECT, with all that it reads as CTEs."""
        return Statements(self, [final := Query("result", "", query)]).select(final).resolve(ref)


class Statements:
    """The `steps` that must run before the `finals` can, and the SELECT of each of those."""

    def __init__(self, writing: Writing, finals: Sequence[Query], fitted: Sequence[Query] = ()) -> None:
        self._writing, self._d = writing, writing.dialect
        self._rows: dict[Rows, Query] = {}
        self.row_values: defaultdict[str, dict[RowValue, None]] = defaultdict(dict)  # with coded keys, by ref
        order, reads = self._ordered([*fitted, *finals])
        values = list(dict.fromkeys(value for rows in self._rows for value in rows.values))
        if writing.may_build and len(self._rows) > 1 and (writing.copy_rows or any(map(_is_costly, values))):
            self._rows = dict.fromkeys(self._rows, rows_query(values, "table"))
            order, reads = self._ordered([*fitted, *finals])

        namer = Namer([SOURCE, *(query.name for query in order if query in fitted or self._is_stored(query))])
        self._tables = {query: query.name for query in order if query in fitted or self._is_stored(query)}
        self._tables |= writing.held
        for query in order:
            wanted = query.storage == "table" or (query.storage != "cte" and reads[query] > 1)
            if wanted and writing.may_build and query not in self._tables:
                self._tables[query] = namer.numbered(query.name)
        self.steps = tuple(
            Step(
                name,
                self.select(query),
                query.description,
                query in fitted,
                ("feature",) * bool(query.features) + tuple(key.column for key in query.keys),
                query.features > _MANY_FEATURES,
            )
            for query in order
            if (name := self._tables.get(query)) and not self._is_stored(query)
        )

    def _is_stored(self, query: Query) -> bool:
        return self._select(query) is None

    def _select(self, query: Query) -> Expr | None:
        if query in self._writing.held:
            return None
        return self._writing.stored.get(query.name, query.select) if query.storage == "fitted" else query.select

    def _reads(self, query: Query) -> list[Query]:
        needs = select.needs if (select := self._select(query)) else ()
        for rows in (each for each in needs if isinstance(each, Rows)):
            if self._writing.is_coded:
                self.row_values[rows.table] |= dict.fromkeys(rows.values)
            elif rows not in self._rows:
                self._rows[rows] = rows_query(rows.values, "cte")
        read = (self._rows.get(each) if isinstance(each, Rows) else each for each in needs)
        return [each for each in read if isinstance(each, Query)]

    def _ordered(self, roots: Sequence[Query], stop: Collection[Query] = ()) -> tuple[list[Query], Counter[Query]]:
        """Each query after those that it reads, and how often each is read. A chain may be too long to recurse on."""
        order: dict[Query, None] = {}
        reads: Counter[Query] = Counter()
        pending = [(query, False) for query in reversed(roots)]
        while pending:
            query, is_ready = pending.pop()
            if is_ready:
                order[query] = None
            elif query not in order:
                reads.update(inputs := [each for each in self._reads(query) if each not in stop])
                pending += [(query, True), *((each, False) for each in reversed(inputs))]
        return list(order), reads

    def select(self, query: Query) -> Select:
        """A query, after the CTEs that it reads."""
        *ctes, _ = self._ordered([query], self._tables)[0]
        namer, d = Namer([self._writing.source.table]), self._d
        names = {each: namer.numbered(each.name) for each in ctes}

        def spell(need: Query | Rows | RowValue) -> str:
            if isinstance(need, RowValue):
                return need.name
            if isinstance(need, Rows) and self._writing.is_coded:
                return ref(need.table)
            table = self._rows[need] if isinstance(need, Rows) else need
            return names.get(table) or ref(self._tables[table])

        bodies = [
            (name, comment(each.description, 116), render(self._select(each) or each.select, d, spell), each.is_fenced)
            for each, name in names.items()
        ]
        # With coded keys no join picks one feature from the rest, and the model follows the dictionary's order.
        ordered = query.features > _MANY_FEATURES and query in self._tables and not self._writing.is_coded
        text = d.sql.select.statement(
            bodies, render(self._select(query) or query.select, d, spell), self._writing.indent, ordered
        )
        if d.max_statement and len(text.encode()) > d.max_statement:
            raise SpecError(
                f"The step {query.name} would be {len(text.encode()):,} bytes of SQL, and {d.name} allows "
                f"{d.max_statement:,}. Encode fewer columns in one spec, or write the output to a table."
            )
        return Written(Select.parse(text).parts, query)


def _is_costly(value: RowValue) -> bool:
    return value.costly or any(map(_is_costly, needs_of(RowValue, [value.formula()])))


def in_layers(values: Iterable[RowValue]) -> list[dict[RowValue, Expr]]:
    """The values and all that they are made from, with their formulas. Each comes a layer after those it reads."""
    layers: defaultdict[int, dict[RowValue, Expr]] = defaultdict(dict, {0: {}})

    @cache
    def depth(value: RowValue) -> int:
        formula = value.formula()
        found = max((depth(each) + 1 for each in needs_of(RowValue, [formula])), default=0)
        layers[found][value] = formula
        return found

    return [layers[each] for each in range(max(map(depth, values), default=0) + 1)]


def add_layer(table: Expr, layer: Mapping[RowValue, Expr], *, keep: bool = True) -> Expr:
    return sql.select.added(table, [(value.name, formula, value.note) for value, formula in layer.items()], keep)


def rows_query(values: Iterable[RowValue], storage: Literal["cte", "table"]) -> Query:
    table: Expr = Text(ref(SOURCE))
    *earlier, last = in_layers(values)
    for name, layer in zip(["typed", "hashed", "shuffled"], earlier, strict=False):
        table = Query(
            name, "", add_layer(table, layer, keep=name != "typed"), storage="cte", is_fenced=_any_costly(layer)
        )
    select, description = add_layer(table, last, keep=bool(earlier)), "The source, with exact keys and plain numbers."
    return Query(ROWS, description, select, storage=storage, is_fenced=_any_costly(last))


def _any_costly(values: Iterable[RowValue]) -> bool:
    return any(value.costly for value in values)
