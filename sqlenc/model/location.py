"""Where models live: a database and a schema."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from sqlenc.compiler.dialects import get_dialect
from sqlenc.engines import Database, connect
from sqlenc.engines.base import Backend, Table
from sqlenc.engines.duck import Duck
from sqlenc.engines.workspace import Workspace
from sqlenc.io.datafile import is_file
from sqlenc.io.destinations import Destination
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
    def store(self, name: str, *, write: bool, to: Destination | None = None, lock: bool = False) -> Iterator[Store]:
        """Where the engine has locks, the writers of `to` take turns; with `lock`, so do those of the model."""
        while True:
            with self.workspace(write=write) as work:
                store = Store(work, name, self.backend.label)
                if (not lock or store.lock()) and (to is None or to.lock(work)):
                    yield store
                    return

    def changing(self, name: str, to: Destination | None = None) -> AbstractContextManager[Store]:
        """The store of a model that is to be replaced."""
        return self.store(name, write=True, to=to, lock=True)
