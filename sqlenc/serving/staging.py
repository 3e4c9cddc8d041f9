"""Works out, in a DuckDB in memory, the queries of a model that are the same for every request."""

from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from sqlenc.compiler.expressions import sql
from sqlenc.compiler.names import Namer
from sqlenc.compiler.plan import Select
from sqlenc.compiler.queries import Query, Writing
from sqlenc.engines.base import Table
from sqlenc.engines.duck import DuckSession
from sqlenc.model.manifest import Model
from sqlenc.model.store import Store

if TYPE_CHECKING:
    import pyarrow as pa


class Staging:
    """A table of the model is fetched only when a query reads it, so the ids never are."""

    def __init__(self, model: Model, store: Store, session: DuckSession, writing: Writing) -> None:
        self._model, self._store, self._session = model, store, session
        self._writing, self.sql = replace(writing, dialect=session.dialect), session.dialect.sql.serving
        self._tables: dict[Query, str] = {}
        self._fitted, self._namer = cache(self._fetch), Namer()

    def _fetch(self, name: str) -> str:
        contents, table = self._model.contents, Table((), f"fitted_{name}")
        alone = Model(self._model.spec, replace(contents, tables={name: contents.tables[name]}))
        self._session.upload(table, self._store.download(alone)[name].to_reader())
        return table.sql(self._session.dialect)

    def table(self, query: Query) -> str:
        """The table that holds a query's rows."""
        if query.storage == "fitted" and self._writing.stored.get(query.name, query) is None:
            return self._fitted(query.name)
        if query not in self._tables:
            select = Select.parse(self._writing.alone(sql.select.everything(query))).resolve(self._fitted)
            self._tables[query] = table = self._namer.numbered(f"staged_{query.name}")
            self._session.query(self._session.dialect.create_table(table, select), f"working out {query.name}")
        return self._tables[query]

    def release(self, query: Query) -> None:
        if table := self._tables.pop(query, None):
            self._session.query(self._session.dialect.drop_table(table), f"dropping {query.name}")

    def rows(self, select: str) -> "pa.Table":
        import pyarrow as pa

        rows = self._session.download(select, {})
        types = (each.with_type(pa.int64()) if pa.types.is_decimal(each.type) else each for each in rows.schema)
        return rows.cast(pa.schema(types))  # a sum of integers has 128 bits
