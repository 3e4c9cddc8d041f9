"""Fit, transform, update and store."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from sqlenc.engines import Database, default_database
from sqlenc.engines.workspace import Workspace
from sqlenc.errors import DatabaseError, ModelError
from sqlenc.io.destinations import Destination, Out, destination
from sqlenc.io.guard import check_file, held_files
from sqlenc.io.reading import Reading
from sqlenc.io.sources import Rows
from sqlenc.model.categories import Categories, mapping
from sqlenc.model.location import ModelLocation
from sqlenc.model.manifest import Model
from sqlenc.model.store import Store, stored_models
from sqlenc.runs import Addition, Run
from sqlenc.spec import Spec

if TYPE_CHECKING:
    from sqlenc.analysis.report import Report

SpecLike = Spec | Mapping[str, Any] | str | os.PathLike[str]


class Encoder:
    """Encodes categorical columns inside a database.

    Args:
        spec: a YAML or JSON file, a dict or a Spec.
        db: a DuckDB path or connection, or a SQLAlchemy URL or engine. The default is a DuckDB in memory.
        schema: where the model's tables go.
        dialect: a dialect's name or file, for a database whose own sqlenc does not know.
        memory_limit: for DuckDB, such as "2GB". Beyond it, work spills to disk.

    A source is a frame, or the name of a file, glob or table. With `out`, a file or table, rows are written there and
    their number is returned. Otherwise a frame is returned, or with `sparse` a SciPy matrix of the encoded columns.
    """

    _copies: tuple[Model, ...] = ()  # what it has saved, and so may replace

    def __init__(
        self,
        spec: SpecLike,
        db: Database = None,
        *,
        schema: str | None = None,
        dialect: str | None = None,
        memory_limit: str | None = None,
    ) -> None:
        self.spec = Spec.load(spec)
        self.location = ModelLocation(db, schema, dialect, memory_limit)
        self._model: Model | None = None
        if isinstance(spec, str | os.PathLike):
            self.location.files[Path(spec).absolute()] = "the spec"

    @classmethod
    def of(cls, model: Model, place: ModelLocation) -> Self:
        """The encoder of a model that is stored in `place`."""
        encoder = cls.__new__(cls)
        encoder.spec, encoder.location, encoder._model = model.spec, place, model
        return encoder

    def __repr__(self) -> str:
        state = f"fitted on {self._model.rows:,} rows" if self._model else "not fitted"
        return f"<sqlenc.Encoder {self.spec.name!r} in {self.location.backend.label}, {state}>"

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model, and nothing about its database. It comes back in a DuckDB in memory."""
        if self._model is None:
            return {"spec": self.spec.to_dict()}
        with self.location.store(self.spec.name, write=False) as store:
            return {"spec": self.spec.to_dict(), "model": self._model.to_json(), "tables": store.download(self._model)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.spec, self.location, self._model = Spec.load(state["spec"]), ModelLocation(None), None
        if "model" in state:
            with self.location.changing(self.spec.name) as store:
                self._model = store.upload(Model.from_json(state["model"], self.spec.name), state["tables"])
            self.spec = self._model.spec  # which has been migrated

    @property
    def model(self) -> Model:
        if self._model is None:
            raise ModelError(
                f"The encoder {self.spec.name!r} is not fitted. Call fit or fit_transform, or use sqlenc.load."
            )
        return self._model

    @property
    def columns(self) -> list[str]:
        """The names of the encoded columns."""
        return [column.name for column in self.model.contents.columns]

    def tables(self) -> dict[str, str]:
        """The table that holds each fitted step. The names change with every fit and update."""
        with self.location.store(self.spec.name, write=False) as store:
            return {step: str(table) for step, table in store.tables(self.model.contents).items()}

    def fit(self, source: Rows, *, overwrite: bool = False, reading: Reading | None = None) -> Self:
        """Fit, without the training rows. To train a model use `fit_transform`: `transform` leaks their labels."""
        with self.location.changing(self.spec.name) as store:
            run = self._start_fit(store, overwrite, None)
            model = run.fit(store, run.open(source, reading), None)[0]
            store.commit(model)
            store.clear_older(model.contents)
        self._model = model
        return self

    def fit_transform(
        self,
        source: Rows,
        out: Out = None,
        *,
        overwrite: bool = False,
        sparse: bool = False,
        reading: Reading | None = None,
    ) -> Any:
        """Fit, and encode each training row from only the rows that the scheme lets it see."""
        with _delivering(destination(out, overwrite=overwrite, sparse=sparse)) as to:
            with self.location.changing(self.spec.name) as store:
                run = self._start_fit(store, overwrite, to)
                opened = run.open(source, reading)
                model, plan = run.fit(store, opened, to.prepare(store.work, opened))
                result = to.write(store.work, opened, plan)
                opened.verify_unchanged()
                if lags := to.lags(store.work):
                    store.mark_unfinished(model.contents)
                store.commit(model)
                to.commit(store.work)
                store.clear_older(model.contents)
            self._model = model
        if lags:  # all is written by now, so a failure here is not the fit's
            with suppress(DatabaseError), self.location.store(self.spec.name, write=True) as store:
                store.mark_finished(model.contents)
        return result

    def _start_fit(self, store: Store, overwrite: bool, to: Destination | None) -> Run:
        if not overwrite:
            store.refuse_to_replace([self._model] if self._model else [])
        return Run(self.spec, store.work, self.location.files, to)

    def transform(
        self,
        source: Rows,
        out: Out = None,
        *,
        overwrite: bool = False,
        sparse: bool = False,
        reading: Reading | None = None,
    ) -> Any:
        """Encode new rows from the fitted tables. It never reads a label."""
        only_hashes = all(encoding.type == "hash" for encoding in self.spec.encoders)
        model = self._model if only_hashes else self.model
        with (
            _delivering(destination(out, overwrite=overwrite, sparse=sparse)) as to,
            self._using(model, write=to.needs_write) as work,
        ):
            run = Run(self.spec, work, self.location.files, to, model)
            opened = run.open(source, reading, scoring=True)
            result = to.write(work, opened, run.score(opened, to.prepare(work, opened)))
            opened.verify_unchanged()
            to.commit(work)
        return result

    def inverse_transform(self, frame: Any) -> Any:
        """`frame`, with each column of categories in place of its codes. Unseen and rare values come back missing."""
        from sqlenc.model.inverse import inverse

        with self._using(self.model) as work:
            return inverse(Categories(self.model, work), frame)

    def mapping(self, column: str | Sequence[str]) -> Any:
        """A pandas frame of each fitted category of a column or cross, its counts, and what `transform` gives it."""
        with self._using(self.model) as work:
            return mapping(Categories(self.model, work), column)

    def report(
        self, source: Rows = None, out: Out = None, *, overwrite: bool = False, reading: Reading | None = None
    ) -> "Report":
        """An HTML page on each encoded column, which is saved if `out` names a file.

        With a `source` of new rows, it also shows how they differ.
        """
        from sqlenc.analysis.report import Report

        with self._using(self.model) as work:
            run = Run(self.spec, work, self.location.files, None, self.model)
            opened = None if source is None else run.open(source, reading, scoring=True)
            held = {**self.location.files, **held_files(work, opened)}
            if out is not None:
                check_file(Path(out).expanduser(), held, overwrite=overwrite)
            page = Report(self.model, work, opened, held)
        if out is not None:
            page.save(out, overwrite)
        return page

    @contextmanager
    def _using(self, model: Model | None, *, write: bool = False) -> Iterator[Workspace]:
        """A workspace whose refs are the fitted tables of `model`."""
        try:
            with self.location.store(self.spec.name, write=write) as store:
                if model:
                    store.use(model)
                yield store.work
        except DatabaseError as error:
            if model and error.sql:  # a table that has gone is the likeliest cause
                with self.location.store(self.spec.name, write=False) as store:
                    store.verify(model)
            raise

    def update(self, source: Rows, *, batch: object = None, reading: Reading | None = None) -> bool:
        """Add rows, without reading the earlier ones. The statistics become those of one fit on all of them.

        Returns False, and changes nothing, if these very ids or this `batch` label were added before.
        """
        spec = self.spec
        if inexact := [encoding.type for encoding in spec.encoders if not encoding.additive]:
            raise ModelError(f"{inexact[0]} cannot be updated exactly. Fit {spec.name!r} again, on all the rows.")
        with self.location.changing(spec.name) as store:
            store.verify(self.model)
            store.use(self.model)
            run = Run(spec, store.work, self.location.files, None, self.model)
            how = Addition(None if batch is None else str(batch))
            if (model := run.update(store, run.open(source, reading), None, how)[0]) is None:
                return False
            store.commit(model)
            store.clear_older(model.contents)
        self._model = model
        return True

    def save(
        self, db: Database, *, schema: str | None = None, dialect: str | None = None, overwrite: bool = False
    ) -> Self:
        """Copy the model to another database, and return the encoder that scores there."""
        with self.location.store(self.spec.name, write=False) as store:
            tables = store.download(self.model)
        place = ModelLocation(db, schema, dialect)
        with place.changing(self.spec.name) as store:
            if store.holds(self.model):
                return self.of(self.model, place)
            if not overwrite:
                store.refuse_to_replace(self._copies)
            copy = store.upload(self.model, tables)
        self._copies += (copy,)
        return self.of(copy, place)


@contextmanager
def _delivering(to: Destination) -> Iterator[Destination]:
    try:
        yield to
        to.publish()
    finally:
        to.discard()


def load(name: str, db: Database = None, **options: Any) -> Encoder:
    """The stored model called `name`. `db` defaults to $SQLENC_DB, then to sqlenc.duckdb; `options` are Encoder's."""
    place = _stored_in(db, options)
    with place.store(name, write=False) as store:
        return Encoder.of(store.read(), place)


def list_models(db: Database = None, **options: Any) -> list[Encoder]:
    """Every stored model. The arguments are those of `load`."""
    place = _stored_in(db, options)
    with place.workspace(write=False) as work:
        return [Encoder.of(model, place) for model in stored_models(work)]


def drop_model(name: str, db: Database = None, **options: Any) -> None:
    """Delete a stored model, even a damaged one. The arguments are those of `load`."""
    with _stored_in(db, options).changing(name) as store:
        store.drop()


def _stored_in(db: Database, options: dict[str, Any]) -> ModelLocation:
    return ModelLocation(default_database() if db is None else db, **options)
