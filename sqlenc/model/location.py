"""Where models live: a database and a schema."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlenc.compiler.dialects import get_dialect
from sqlenc.engines import Database, connect
from sqlenc.engines.base import Backend, Table
from sqlenc.engines.duck import Duck
from sqlenc.engines.workspace import Workspace
from sqlenc.io.datafile import is_file
from sqlenc.model.store import Store


class ModelLocation:
    """A database, and the schema in it that holds models."""

    def __init__(
        self, db: Database, schema: str | None = None, dialect: str | None = None, memory_limit: str | None = None
    ) -> None:
        self.backend: Backend = connect(db, dialect=dialect, memory_limit=memory_limit)
        if isinstance(self.backend, Duck) and self.backend.path and is_file(self.backend.path.name):
            raise self.backend.not_a_database()
        self._schema = schema
        self.turn = threading.RLock()  # held by the thread that is changing a model, until its encoder has the new one
        self.files: dict[Path, str] = {}  # those that it has read, each with what it is
        while dialect and dialect.endswith(".sql"):
            self.files[Path(dialect).absolute()] = "the dialect"
            dialect = getattr(get_dialect(dialect), "parent", None)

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

    @contextmanager
    def changing(self, name: str) -> Iterator[Store]:
        """The store of a model that is to be replaced. Where the engine has locks, its writers take turns."""
        while True:
            with self.store(name, write=True) as store:
                if store.lock():
                    yield store
                    return
