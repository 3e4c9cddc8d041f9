"""A scorer's tables. Each holds what one join reads, and no more, so that a request only seeks indexes."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from sqlenc.compiler.dialects import Dialect
from sqlenc.compiler.expressions import Expr, Text, column, needs_of, render, replacing, sql
from sqlenc.compiler.joins import Join, Joined
from sqlenc.compiler.names import Namer
from sqlenc.compiler.queries import Key, Query, Rows, RowValue
from sqlenc.serving.staging import Staging
from sqlenc.serving.steps import StepJoin

_BATCH = 50_000


class Tables:
    def __init__(self, db: sqlite3.Connection, d: Dialect, staging: Staging) -> None:
        self._db, self._d, self._sql, self._staging = db, d, d.sql.serving, staging
        self._namer, self._is_fixed = Namer(["scorer", "parameters", "outputs", "refusals"]), cache(self._reads_no_row)
        self.held: dict[Query, str] = {}  # the queries that are now tables of the scorer
        self.after: float | None = None  # a time that every request is later than

    def _reads_no_row(self, query: Query) -> bool:
        needs = () if query.storage == "fitted" else query.select.needs
        inner = (each for each in needs if isinstance(each, Query))
        return not any(isinstance(each, Rows) for each in needs) and all(map(self._is_fixed, inner))

    def answered(self, values: Mapping[str, Expr]) -> dict[str, Expr]:
        """The planner's answers, with each join to a stack made a constant, or a join to a table of its own."""
        values = self._with_constants(values)
        readers: defaultdict[Query, defaultdict[Join, list[Expr]]] = defaultdict(lambda: defaultdict(list))
        for value in dict.fromkeys(values.values()):
            for join in _columns_read([value]):
                readers[join.query][join].append(value)
        found: dict[Expr, Expr] = {}
        for query, joins in readers.items():
            if not self._is_fixed(query):
                self._hold_inside(query)
                continue
            for join, some in joins.items():
                found |= self._read(join, some)
            self._staging.release(query)
        change = replacing(found)
        return {name: change(value) for name, value in values.items()}

    def _with_constants(self, values: Mapping[str, Expr]) -> dict[str, Expr]:
        found: dict[Expr, Expr] = {}
        for join, columns in _columns_read(values.values()).items():
            if self._is_fixed(join.query) and not (join.keys or isinstance(join, StepJoin)):
                for name, value in zip(columns, self.constants(join, columns), strict=True):
                    found[Joined(join, name)] = Text(self._sql.constant(value))
        change = replacing(found)
        return {name: change(value) for name, value in values.items()}

    def _read(self, join: Join, readers: Sequence[Expr]) -> dict[Expr, Expr]:
        """Makes the table for a join. Returns what replaces the join's columns, or else its readers as a whole."""
        columns = _columns_read(readers)[join]
        if isinstance(join, StepJoin):
            own = self._steps(join, [each for each in columns if each != "moment"])
            return {
                Joined(join, each): Joined(own, each) if each in join.extremes else Joined(own, each).or_else()
                for each in columns
            }
        of_stored = replacing({Joined(join, each): column("source", each) for each in columns})
        if len(readers) <= len(columns) and not any(of_stored(each).needs for each in readers):
            return dict(zip(readers, self._precomputed(join, columns, list(map(of_stored, readers))), strict=True))
        own = self._by_key(join, columns)
        return {Joined(join, each): Joined(own, each) for each in columns}

    def _precomputed(self, join: Join, columns: Sequence[str], formulas: Sequence[Expr]) -> Iterator[Expr]:
        """Formulas that the joined row alone decides are stored in its place, so a request only looks them up."""
        values = {f"value_{place}": render(each, self._d, str) for place, each in enumerate(formulas, 1)}
        own = self._by_key(join, columns, values | {"found": "1"})
        unseen = self._db.execute(self._sql.evaluate(values.values(), columns), [None] * len(columns)).fetchone()
        for name, default in zip(values, unseen, strict=True):
            yield sql.serving.stored_or(Joined(own, name), Joined(own, "found"), self._sql.constant(default))

    def _by_key(self, join: Join, columns: Sequence[str], formulas: Mapping[str, str] | None = None) -> Join:
        select = self._picked(join, [*(key.column for key in join.keys), *columns])
        name = self._table(f"{join.owner}_{join.query.name}", join.keys, select, formulas)
        self.held[part := replace(join.query, name=name)] = name
        return Join(part, join.keys)

    def constants(self, join: Join, columns: Sequence[str]) -> list[Any]:
        rows = self._staging.rows(self._picked(join, columns))
        return [each[0].as_py() if rows.num_rows else None for each in rows.columns]

    def _picked(self, join: Join, columns: Sequence[str], prefixed: Sequence[str] = ()) -> str:
        table = self._staging.table(join.query)
        return str(self._staging.sql.picked(table, columns, prefixed, join.group, join.variant))

    def _steps(self, join: StepJoin, columns: Sequence[str]) -> Join:
        keys = (*join.keys, *join.order)
        select = self._picked(join, [key.column for key in keys], columns)
        if self.after is not None:
            select = self._staging.sql.in_force(select, join.keys, join.order, self.after)
        name = self._table(f"{join.owner}_steps", keys, select, numbered=True)
        self.held[steps := replace(join.query, name=name)] = name
        own, before = ({key.column: key.value for key in each} for each in (join.keys, join.order))
        step = RowValue(f"{name}__step", lambda: sql.serving.last_step(steps, own, before))
        return Join(steps, (Key("rowid", "integer", step, nullable=False),))

    def _hold_inside(self, query: Query) -> None:
        """What a query on the row reads of the model becomes a table too. Tokens are found by their `category`."""
        for inner in needs_of(Query, [query.select]):
            if not self._is_fixed(inner):
                self._hold_inside(inner)
            elif inner not in self.held:
                keys = inner.keys or (Key("category", "text", Text("")),)
                self.held[inner] = self._table(inner.name, keys, self._picked(Join(inner, ()), ["*"]))

    def _table(
        self,
        wanted: str,
        keys: Sequence[Key],
        select: str,
        formulas: Mapping[str, str] | None = None,
        *,
        numbered: bool = False,
    ) -> str:
        """The rows of `select`, or their keys and some `formulas` of them.

        One seek finds a row and its values: in the primary key, or where a key is NULL in an index of them all.
        """
        name, names = self._namer.numbered(wanted), [key.column for key in keys]
        rows, table = self._staging.rows(self._staging.sql.in_order(select, names)), self._sql.kept(name)
        types = dict.fromkeys([*names, *formulas] if formulas else rows.column_names, "")
        types |= {key.column: self._sql.key_type(key.kind) for key in keys}
        evaluated = formulas and self._sql.evaluate([*names, *formulas.values()], rows.column_names)
        insert = self._sql.insert(table, rows.num_columns, evaluated)
        needs_index = numbered or any(rows[each].null_count for each in names)
        self._db.execute("begin")
        self._db.execute(self._sql.define(table, types, () if needs_index else names))
        for batch in rows.to_batches(_BATCH):
            values = zip(*(each.to_pylist() for each in batch.columns), strict=True)
            self._db.executemany(insert, values)
        if needs_index:
            indexed = names if numbered else list(dict.fromkeys([*names, *types]))
            self._db.execute(self._sql.index(name, self._namer.numbered(f"{name}_index"), indexed))
        self._db.execute("commit")
        return name


def _columns_read(values: Iterable[Expr]) -> dict[Join, list[str]]:
    found: defaultdict[Join, list[str]] = defaultdict(list)
    for need in needs_of(Joined, values):
        found[need.join].append(need.column)
    return found
