"""A scorer's tables. All that does not depend on the row is worked out once, so that a request only seeks indexes."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

from sqlenc.compiler.expressions import Expr, Text, needs_of, replacing, sql
from sqlenc.compiler.joins import Join, Joined
from sqlenc.compiler.names import Namer, identifier
from sqlenc.compiler.plan import Select
from sqlenc.compiler.queries import Key, Query, Rows, RowValue, Writing
from sqlenc.serving.steps import StepJoin

if TYPE_CHECKING:
    import pyarrow as pa

_BATCH = 50_000


class Tables:
    """Fills `db` from the model's tables, which `download` gives by name. Only what a formula reads gets there."""

    def __init__(self, db: sqlite3.Connection, writing: Writing, download: Callable[[str], "pa.Table"]) -> None:
        self._db, self._writing, self._download = db, writing, download
        self._sql, self._namer = writing.dialect.sql.serving, Namer(["scorer", "parameters", "outputs", "refusals"])
        self._select = writing.dialect.sql.select
        self.after: float | None = None  # a time that every request is later than
        self.held: dict[Query, str] = {}  # the queries that are now tables of the scorer
        self._fitted, self.staged, self._is_fixed = cache(self._fitted_), cache(self._staged), cache(self._is_fixed_)
        db.execute(self._sql.attach())

    def close(self) -> None:
        self._db.execute(self._sql.detach())

    def _fitted_(self, name: str) -> str:
        """A table of the model, which is fetched when it is first read."""
        rows, table = self._download(name), self._sql.staged(self._namer.numbered(f"fitted_{name}"))
        self._db.execute(self._sql.define(table, dict.fromkeys(rows.column_names, "")))
        self._db.execute("begin")
        for batch in rows.to_batches(_BATCH):
            values = zip(*(column.to_pylist() for column in batch.columns), strict=True)
            self._db.executemany(self._sql.insert(table, rows.num_columns), values)
        self._db.execute("commit")
        return str(table)

    def _resolved(self, select: Expr) -> str:
        return Select.parse(self._writing.alone(select)).resolve(self._fitted)

    def _staged(self, query: Query) -> str:
        """A table of a query's rows, which lasts until `close`."""
        if query.storage == "fitted" and self._writing.stored.get(query.name, query) is None:
            table = self._fitted(query.name)
        else:
            table = self._sql.staged(self._namer.numbered(query.name))
            self._db.execute(self._writing.dialect.create_table(table, self._resolved(sql.select.everything(query))))
        if query.features:
            self._db.execute(self._sql.index_features(table, self._namer.numbered("by_feature")))
        return table

    def _is_fixed_(self, query: Query) -> bool:
        """Whether it is the same for every request."""
        needs = () if query.storage == "fitted" else query.select.needs
        return not any(
            isinstance(each, Rows) or (isinstance(each, Query) and not self._is_fixed(each)) for each in needs
        )

    def answered(self, values: Mapping[str, Expr]) -> dict[str, Expr]:
        """The planner's answers, with each join to a stack made one to a small table, or to a constant."""
        wanted: defaultdict[Join, list[Joined]] = defaultdict(list)
        for need in needs_of(Joined, values.values()):
            wanted[need.join].append(need)
        found: dict[Expr, Expr] = {}
        for join, needs in wanted.items():
            columns = [need.column for need in needs]
            if not self._is_fixed(join.query):
                self._hold_inside(join.query)
            elif isinstance(join, StepJoin):
                own = self._steps(join, columns)
                for need in needs:
                    value = Joined(own, need.column)
                    found[need] = value if need.column in join.extremes else value.or_else()
            elif join.keys:
                own = Join(self._part(join, columns), join.keys)
                found |= {need: Joined(own, need.column) for need in needs}
            else:
                row = self._db.execute(self._picked(join, columns)).fetchone() or [None] * len(needs)
                found |= {need: Text(self._sql.constant(value)) for need, value in zip(needs, row, strict=True)}
        change = replacing(found)
        return {name: change(value) for name, value in values.items()}

    def constant(self, need: Joined) -> Any:
        return self._db.execute(self._picked(need.join, [need.column])).fetchone()[0]

    def _picked(self, join: Join, columns: Sequence[str]) -> str:
        return str(self._sql.picked(self.staged(join.query), columns, join.group, join.variant))

    def _part(self, join: Join, columns: Sequence[str]) -> Query:
        select = self._picked(join, [*(key.column for key in join.keys), *columns])
        name = f"{identifier(join.group.name)}_{join.query.name}" if join.group else join.query.name
        part = replace(join.query, name=(name := self._table(name, join.keys, columns, select)), select=Text(select))
        self.held[part] = name
        return part

    def _steps(self, join: StepJoin, columns: Sequence[str]) -> Join:
        keys, name = (*join.keys, *join.order), self._namer.numbered(f"{join.owner}_steps")
        names, columns = [key.column for key in keys], [each for each in columns if each != "moment"]
        select = self._picked(join, [*names, *(self._select.named(each, f"after_{each}") for each in columns)])
        if self.after is not None:
            select = self._sql.in_force(select, [*names, *columns], join.keys, join.order, self.after)
        types = {key.column: self._sql.key_type(key.kind) for key in keys} | dict.fromkeys(columns, "")
        self._db.execute(self._sql.define(table := self._sql.kept(name), types))
        self._db.execute(self._sql.fill(table, select, len(keys)))
        self._db.execute(self._sql.index(name, self._namer.numbered(f"{name}_index"), names))
        self.held[steps := Query(name, "", Text(select))] = name
        own, before = ({key.column: key.value for key in each} for each in (join.keys, join.order))
        step = RowValue(f"{name}__step", lambda: sql.serving.last_step(steps, own, before))
        return Join(steps, (Key("rowid", "integer", step, nullable=False),))

    def _hold_inside(self, query: Query) -> None:
        """What a query on the row reads of the model, as a list of tokens does, becomes a table too."""
        for inner in needs_of(Query, [query.select]):
            if not self._is_fixed(inner):
                self._hold_inside(inner)
            elif inner not in self.held:
                keys = inner.keys or (Key("category", "text", Text("")),)
                rows = self._db.execute(self._sql.picked(table := self.staged(inner), ["*"], None, None))
                names = [key.column for key in keys]
                columns = [each[0] for each in rows.description if each[0] not in names]
                rows.close()
                select = self._sql.picked(table, [*names, *columns], None, None)
                self.held[inner] = self._table(inner.name, keys, columns, select)

    def _table(self, wanted: str, keys: Sequence[Key], columns: Sequence[str], select: str) -> str:
        """One seek finds a row and its values: in the primary key, or where a key is NULL in an index of them all."""
        name, names = self._namer.numbered(wanted), [key.column for key in keys]
        types = {key.column: self._sql.key_type(key.kind) for key in keys} | dict.fromkeys(columns, "")
        has_null = self._db.execute(self._sql.null_keys(select, names)).fetchone()
        self._db.execute(self._sql.define(table := self._sql.kept(name), types, () if has_null else names))
        self._db.execute(self._sql.fill(table, select, len(keys)))
        if has_null:
            self._db.execute(self._sql.index(name, self._namer.numbered(f"{name}_index"), list(types)))
        return name
