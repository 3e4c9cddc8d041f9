"""Where models live: a database and a schema."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlenc.engines import Database, connect
from sqlenc.engines.base import Backend, Table
from sqlenc.engines.workspace import Workspace
from sqlenc.model.store import Store


class ModelLocation:
    """A database, and the schema in it that holds models."""

    def __init__(
        self, db: Database, schema: str | None = None, dialect: str | None = None, memory_limit: str | None = None
    ) -> None:
        self.backend: Backend = connect(db, dialect=dialect, memory_limit=memory_limit)
        self._schema = schema

    @contextmanager
    def workspace(self, *, write: bool) -> Iterator[Workspace]:
        with self.backend.session(write=write) as session:
            schema = Table.parse_schema(self._schema, session.dialect)
            with Workspace.open(session, schema) as work:
                yield work

    @contextmanager
    def store(self, name: str, *, write: bool) -> Iterator[Store]:
        with self.workspace(write=write) as work:
            yield Store(work, name, self.backend.label)
