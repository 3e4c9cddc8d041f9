"""Joins rows to the tables that their formulas read, within the engine's limits on one query."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from sqlenc.compiler.dialects import Dialect
from sqlenc.compiler.expressions import Expr, Named, Text, column, needs_of, render, replacing, rewriter, sql
from sqlenc.compiler.names import Namer, identifier
from sqlenc.compiler.queries import Key, Query, Rows, RowValue, add_layer, in_layers
from sqlenc.compiler.requests import ALL_ROWS, Grouping

Columns = Mapping[str, Expr]


@dataclass(frozen=True)
class Join:
    """The row of a query that has a row's keys and, in a stack, this feature and variant."""

    query: Query
    keys: tuple[Key, ...]
    group: Grouping | None = None
    variant: str | None = None

    @property
    def owner(self) -> str:
        """What its alias starts with. ClickHouse would take an alias for a CTE of the same name."""
        return "overall" if self.group == ALL_ROWS else identifier(self.group.name) if self.group else "own"


@dataclass(frozen=True)
class Joined(Expr):
    join: Join
    column: str

    @property
    def needs(self) -> tuple[Expr, ...]:
        return self, *(key.value for key in self.join.keys)

    @property
    def source(self) -> Join | Query:
        """What it takes a join to. One fetches all that a table has for no key, such as each feature's m."""
        return self.join if self.join.keys else self.join.query


def select(base: Expr, alias: str, columns: Columns, where: Expr | None = None, order: Expr | None = None) -> Expr:
    """The `columns` of each row of `base`, with the joins that they need."""
    everything, namer = [*columns.values(), *filter(None, [where, order])], Namer([alias])
    joins, held = _joins(alias, everything, namer)
    bind = replacing(held)
    if needs_of(Named, everything):  # the joins then go in a SELECT of their own, which the named values follow
        early, where = (where, None) if where and not needs_of(Named, [where]) else (None, where)
        early, bind = early and bind(early), _layered(alias, held, namer)
        first, *later = in_layers(needs_of(RowValue, map(bind, everything)))
        joined = sql.select.rows(base, alias, joins, {value.name: each for value, each in first.items()}, early)
        base, alias, joins = Query("joined", "What each row may see.", joined), "", []
        for layer in later:
            base = Query(f"with_{next(iter(layer)).name.partition('__')[0]}", "", add_layer(base, layer))
    values = {name: bind(each) for name, each in columns.items()}
    return sql.select.rows(base, alias, joins, values, where and bind(where), order and bind(order))


def _joins(alias: str, expressions: Sequence[Expr], namer: Namer) -> tuple[list[Expr], dict[Expr, Text]]:
    """The joins that the expressions need, and the column that then holds each of their needs."""
    wanted: defaultdict[Join | Query, list[Joined]] = defaultdict(list)
    for need in needs_of(Joined, expressions):
        wanted[need.source].append(need)
    held: dict[Expr, Text] = {value: column(alias, value.name) for value in needs_of(RowValue, expressions)}
    joins: list[Expr] = []
    for source, needs in wanted.items():
        if isinstance(source, Join):
            name = namer.numbered(f"{source.owner}_{source.query.name}")
            values = [held.get(key.value, key.value) for key in source.keys]
            joins.append(sql.select.join(source.query, name, source.group, source.variant, source.keys, values))
            held |= {need: column(name, need.column) for need in needs}
        else:
            is_overall, own = all(need.join.group == ALL_ROWS for need in needs), Namer()
            name = namer.numbered("overall" if is_overall else f"all_{source.name}")
            owners = [need.join.owner if need.join.group and not is_overall else "" for need in needs]
            picks = {
                own.numbered(f"{owner}_{need.column}".strip("_")): need
                for owner, need in zip(owners, needs, strict=True)
            }
            rows = {picked: (need.column, need.join.group, need.join.variant) for picked, need in picks.items()}
            constants = Query(f"from_{source.name}", "", sql.stacks.constants(source, rows))
            joins.append(sql.select.cross_join(constants, name))
            held |= {need: column(name, picked) for picked, need in picks.items()}
    return joins, held


def _layered(alias: str, held: Mapping[Expr, Text], namer: Namer) -> Callable[[Expr], Expr]:
    """A function that makes a row's value of each column that an expression reads, and of each named part."""

    def as_value(part: Expr) -> RowValue | None:
        if isinstance(part, Named):
            return RowValue(namer.numbered(f"{part.name}__value"), lambda: bind(part.arguments[0]))
        if part in held or (isinstance(part, Text) and part.sql.startswith(f"{alias}.")):
            text = held.get(part, part)
            name = part.name if isinstance(part, RowValue) else namer.numbered(str(text).replace(".", "__"))
            return RowValue(name, lambda: text)
        return None

    return (bind := rewriter(as_value))


def select_rows(columns: Columns, where: Expr | None = None, order: Expr | None = None) -> Expr:
    """The same, for each source row."""
    return select(Rows.for_(*columns.values(), *filter(None, [where, order])), "source", columns, where, order)


def runs(columns: Columns, dialect: Dialect, carried: int = 0) -> list[dict[str, Expr]]:
    """The columns, in runs that each keep to the engine's limits on one query's joins, columns and length."""
    found: list[dict[str, Expr]] = [{}]
    needs: set[Expr] = set()
    joins: set[Join | Query] = set()
    size, is_layered = 0, False
    for name, value in columns.items():
        own, own_joins = set(value.needs), {need.source for need in needs_of(Joined, [value])}
        own_size = len(render(value, dialect, lambda _: "x" * 40)) + 80 if dialect.max_statement else 0
        has_names = any(isinstance(need, Named) for need in own)
        too_many = not own <= needs and (
            len(joins) + len(own_joins - joins) > dialect.max_joins
            or ((is_layered or has_names) and carried + len(needs) + len(own - needs) > dialect.max_columns)
        )
        if found[-1] and (too_many or 2 * (size + own_size) > dialect.max_statement > 0):
            found.append({})
            needs, joins, size, is_layered = set(), set(), 0, False
        found[-1][name], size, is_layered = value, size + own_size, is_layered or has_names
        needs |= own
        joins |= own_joins
    return found


def in_parts(columns: Columns, dialect: Dialect, row_key: Key | None, carried: int) -> Columns:
    """The columns, such that one query can give them all. Too many are worked out in parts, which are joined back.

    A part has a row for each source row, or where rows have no key, for each combination of the values that it reads.
    """
    most = len(columns) + 1
    while 1 < len(split := runs(columns, dialect, carried)) < most:  # parts may in turn be too many to join
        columns, most = {}, len(split)
        for run in split:
            keys: Sequence[Key] = (
                [row_key]
                if row_key
                else [
                    Key(f"key_{place}", value.kind, value)
                    for place, value in enumerate(needs_of(RowValue, run.values()))
                ]
            )
            held = {f"value_{place}": value for place, value in enumerate(run.values(), 1)}
            wanted = {key.column: key.value for key in keys} | held
            rows = Rows.for_(*wanted.values())
            base = rows if row_key else Query("distinct_rows", "", sql.select.distinct(rows, rows.values))
            part = Query(
                "part",
                "Some of the encoded columns.",
                select(base, "source", wanted),
                tuple(keys),
                storage="table",
                is_fenced=True,
            )
            join = Join(part, tuple(keys))
            columns |= {name: Joined(join, each) for name, each in zip(run, held, strict=True)}
    return columns
