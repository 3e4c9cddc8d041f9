"""Fit, transform, update and store."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from sqlenc.engines import Database, default_database
from sqlenc.engines.workspace import Workspace
from sqlenc.errors import DatabaseError, ModelError, SpecError
from sqlenc.io.destinations import Destination, Out, delivering, destination
from sqlenc.io.figures import write_frame
from sqlenc.io.guard import check_file, held_files
from sqlenc.io.modes import Mode
from sqlenc.io.reading import Reading
from sqlenc.io.sources import Rows
from sqlenc.model.categories import Categories
from sqlenc.model.location import ModelLocation
from sqlenc.model.manifest import Model
from sqlenc.model.mapping import mapping
from sqlenc.model.store import stored_models
from sqlenc.operating import changes
from sqlenc.operating.views import make_view, view_name, views_of
from sqlenc.runs import Addition, Run
from sqlenc.spec import Spec

if TYPE_CHECKING:
    from sqlenc.analysis.report import Report
    from sqlenc.serving.scorer import Scorer

SpecLike = Spec | Mapping[str, Any] | str | os.PathLike[str]
Result = TypeVar("Result")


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
    A `mode` writes into a table that is there: "append", "merge" (by id) or "replace". `keep` is how many earlier
    generations the model keeps from then on, for `rollback`.
    """

    _copies: tuple[Model, ...] = ()  # what it has saved, and so may replace
    rows_written: int | None = None  # how many training rows the last fit or update wrote to its `out`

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
        model, tables = self._download()
        return {"spec": model.spec.to_dict(), "model": model.to_json(), "tables": tables}

    def _download(self) -> tuple[Model, dict[str, Any]]:
        def download(model: Model) -> tuple[Model, dict[str, Any]]:
            with self.location.store(self.spec.name, write=False) as store:
                tables = store.download(model)
            return model.whole({step: len(rows) for step, rows in tables.items()}), tables

        return self._steadily(download)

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
        """The table that holds each fitted step. The names change with every fit and update.

        Where an update only added rows, the earlier ones are in further tables, such as "history (generation 2)".
        """
        contents = self.model.contents
        with self.location.store(self.spec.name, write=False) as store:
            return {
                step if generation == contents.generation else f"{step} (generation {generation})": str(table)
                for step in contents.tables
                for generation, table in reversed(store.parts(contents, step).items())
            }

    def views(self) -> dict[str, str]:
        """The source of each view that follows the model."""
        with self.location.store(self.spec.name, write=False) as store:
            store.work.is_dry = True
            return {str(view.table): view.source for view in views_of(store)}

    def generations(self) -> list[Self]:
        """An encoder for each stored generation, latest first."""
        with self.location.store(self.spec.name, write=False) as store:
            return [self.of(model, self.location) for model in store.generations()]

    @property
    def generation(self) -> int:
        """The number of the generation that it scores with."""
        return self.model.contents.generation

    def fit(
        self, source: Rows, *, overwrite: bool = False, keep: int | None = None, reading: Reading | None = None
    ) -> Self:
        """Fit, without the training rows. To train a model use `fit_transform`: `transform` leaks their labels."""
        self._change(source, reading, None, keep, overwrite=overwrite)
        return self

    def fit_transform(
        self,
        source: Rows,
        out: Out = None,
        *,
        overwrite: bool = False,
        sparse: bool = False,
        mode: Mode | None = None,
        keep: int | None = None,
        reading: Reading | None = None,
    ) -> Any:
        """Fit, and encode each training row from only the rows that the scheme lets it see."""
        to = destination(out, overwrite=overwrite, sparse=sparse, mode=mode, ids=self.spec.ids)
        return self._change(source, reading, to, keep, overwrite=overwrite)[1]

    def update(
        self,
        source: Rows,
        *,
        batch: object = None,
        relabel: bool = False,
        force: bool = False,
        out: Out = None,
        overwrite: bool = False,
        mode: Mode | None = None,
        keep: int | None = None,
        reading: Reading | None = None,
    ) -> bool:
        """Add rows, without reading the earlier ones. The statistics become those of one fit on all of them.

        Args:
            batch: a label for these rows.
            relabel: give rows that were already counted the labels that they have here.
            force: add the rows even if their times jump so far that a window is emptied.
            out: where the batch's own training rows go. They are written even if the batch is skipped.

        Returns False, and leaves the model as it is, if there are no rows or these very rows were added before.
        """
        if inexact := [encoding.type for encoding in self.spec.encoders if not encoding.additive]:
            raise ModelError(f"{inexact[0]} cannot be updated exactly. Fit {self.spec.name!r} again, on all the rows.")
        to = destination(out, overwrite=overwrite, mode=mode, ids=self.spec.ids) if out or mode else None
        return self._change(source, reading, to, keep, Addition(None if batch is None else str(batch), relabel, force))[
            0
        ]

    def _change(
        self,
        source: Rows,
        reading: Reading | None,
        to: Destination | None,
        keep: int | None,
        addition: Addition | None = None,
        *,
        overwrite: bool = False,
    ) -> tuple[bool, Any]:
        """Fit, or make an `addition`. Returns whether there is a new generation, and what `to` made of the rows."""
        if keep is not None and (type(keep) is not int or keep < 0):
            raise SpecError(f"`keep` is {keep!r}. Give the number of earlier generations to keep: 0 or more.")
        place = self.location
        with place.turn, delivering(to):
            with place.changing(self.spec.name, to) as store:
                if addition:
                    store.require_latest(self.model)
                    store.verify(self.model)
                    store.use(self.model)
                elif not overwrite:
                    store.refuse_to_replace([self._model] if self._model else [])
                run = Run(self.spec, store.work, place.files, to, self.model if addition else None)
                built, result = changes.build(store, run, run.open(source, reading), to, addition)
                model = store.keeping(built, keep) if built else self.model
                lags = changes.commit(store, model, to, is_new=built is not None)
            self._model, self.rows_written = model, result if isinstance(result, int) else None
        if lags:  # all is written by now, so a failure here is not the fit's
            with suppress(DatabaseError), place.store(self.spec.name, write=True) as store:
                store.mark_finished(model.contents)
        return built is not None, result

    def rollback(self, to: int | None = None) -> bool:
        """Go back to the generation before, or to the one numbered `to`. The later ones are dropped.

        Returns False if the stored model is already at `to`, so that a job which names it can be retried.
        """
        with self.location.turn:
            with self.location.changing(self.spec.name) as store:
                if to is None:
                    store.require_latest(self.model)
                changed, model = changes.roll_back(store, to)
            self.spec, self._model = model.spec, model
        return changed

    def transform(
        self,
        source: Rows,
        out: Out = None,
        *,
        overwrite: bool = False,
        sparse: bool = False,
        mode: Mode | None = None,
        view: bool = False,
        reading: Reading | None = None,
    ) -> Any:
        """Encode new rows from the fitted tables. It never reads a label.

        With `view`, `out` becomes a view of the table `source`, which follows every refit, update and rollback.
        """
        if view:
            name = view_name(out, mode is not None or sparse)
            with self.location.turn, self.location.changing(self.spec.name) as store:
                store.require_latest(self.model)
                return make_view(store, self.model, source, name, overwrite=overwrite)

        def score(model: Model | None) -> Any:
            to = destination(out, overwrite=overwrite, sparse=sparse, mode=mode, ids=self.spec.ids)
            with delivering(to), self._using(model, to) as work:
                run = Run(model.spec if model else self.spec, work, self.location.files, to, model)
                opened = run.open(source, reading, scoring=True)
                result = to.write(work, opened, run.score(opened, to.prepare(work, opened)))
                opened.verify_unchanged()
                to.commit(work)
            return result

        needs_no_fit = self._model is None and all(encoding.type == "hash" for encoding in self.spec.encoders)
        return score(None) if needs_no_fit else self._steadily(score)

    def scorer(self, *, past: bool = True) -> "Scorer":
        """A snapshot of the model that encodes one row in microseconds. Threads may share it; refits leave it be.

        Without `past`, it refuses times up to the last training time, and so holds less of the model's history.
        """
        from sqlenc.serving.building import build_scorer

        def build(model: Model) -> "Scorer":
            with self.location.store(self.spec.name, write=False) as store:
                return build_scorer(model, store, self.location.files, past=past)

        return self._steadily(build)

    def inverse_transform(self, frame: Any) -> Any:
        """`frame`, with each column of categories in place of its codes. Unseen and rare values come back missing."""
        from sqlenc.model.inverse import inverse

        return self._inspect(lambda categories: inverse(categories, frame))

    def mapping(self, column: str | Sequence[str], out: Out = None, *, overwrite: bool = False) -> Any:
        """A pandas frame of each fitted category of a column or cross, its counts, and what `transform` gives it."""
        return self._hand_over(self._inspect(lambda categories: mapping(categories, column)), out, overwrite)

    def summary(self, out: Out = None, *, overwrite: bool = False) -> Any:
        """A pandas frame of each encoded column and cross, with how much it says about the target."""
        from sqlenc.analysis.report.summary import summary

        return self._hand_over(self._inspect(summary), out, overwrite)

    def _hand_over(self, frame: Any, out: Out, overwrite: bool) -> Any:
        if out is None:
            return frame
        to = destination(out, overwrite=overwrite)
        with delivering(to), self._using(None, to) as work:
            return write_frame(work, frame, to, self.location.files)

    def report(
        self,
        source: Rows = None,
        out: Out = None,
        *,
        target: str | None = None,
        overwrite: bool = False,
        reading: Reading | None = None,
    ) -> "Report":
        """An HTML page on each encoded column, which is saved if `out` names a file.

        With a `source` of new rows, it also shows how they differ. It is about one `target`, by default the first.
        """
        from sqlenc.analysis.report import Report

        def measure(model: Model) -> Report:
            with self._using(model) as work:
                run = Run(model.spec, work, self.location.files, None, model)
                opened = None if source is None else run.open(source, reading, scoring=True)
                held = {**self.location.files, **held_files(work, opened)}
                if out is not None:
                    check_file(Path(out).expanduser(), held, overwrite=overwrite)
                return Report(model, work, opened, held, target)

        page = self._steadily(measure)
        if out is not None:
            page.save(out, overwrite)
        return page

    def _inspect(self, read: Callable[[Categories], Result]) -> Result:
        def inspect(model: Model) -> Result:
            with self._using(model) as work:
                return read(Categories(model, work))

        return self._steadily(inspect)

    def _steadily(self, read: Callable[[Model], Result]) -> Result:
        """If another thread takes the model's generation away meanwhile, it starts again on the new one."""
        while True:
            model = self.model
            try:
                return read(model)
            except (ModelError, DatabaseError):
                with self.location.turn:
                    if self._model is model:
                        raise

    @contextmanager
    def _using(self, model: Model | None, to: Destination | None = None) -> Iterator[Workspace]:
        """A workspace whose refs are the fitted tables of `model`."""
        try:
            with self.location.store(self.spec.name, write=bool(to and to.needs_write), to=to) as store:
                if model:
                    store.use(model)
                yield store.work
        except DatabaseError as error:
            if model and error.sql:  # a table that has gone is the likeliest cause
                with self.location.store(self.spec.name, write=False) as store:
                    store.verify(model)
            raise

    def save(
        self, db: Database, *, schema: str | None = None, dialect: str | None = None, overwrite: bool = False
    ) -> Self:
        """Copy the model to another database, and return the encoder that scores there."""
        model, tables = self._download()
        place = ModelLocation(db, schema, dialect)
        with place.changing(self.spec.name) as store:
            if store.holds(model):
                return self.of(store.read(), place)
            if not overwrite:
                store.refuse_to_replace(self._copies)
            copy = store.keeping(store.write(model, tables), None)
            changes.commit(store, copy)
        self._copies += (copy,)
        return self.of(copy, place)


def load(name: str, db: Database = None, **options: Any) -> Encoder:
    """The stored model called `name`. `options` are Encoder's.

    Without `db`, it is in $SQLENC_DB or else sqlenc.duckdb, and `schema` defaults to $SQLENC_SCHEMA.
    """
    place = _stored_in(db, options)
    with place.store(name, write=False) as store:
        return Encoder.of(store.read(), place)


def list_models(db: Database = None, **options: Any) -> list[Encoder]:
    """Every stored model. The arguments are those of `load`."""
    place = _stored_in(db, options)
    with place.workspace(write=False) as work:
        return [Encoder.of(model, place) for model in stored_models(work)]


def rollback_model(name: str, db: Database = None, *, to: int | None = None, **options: Any) -> bool:
    """`Encoder.rollback` for a stored model, even one too damaged to load. The other arguments are those of `load`."""
    with _stored_in(db, options).changing(name) as store:
        return changes.roll_back(store, to)[0]


def drop_model(name: str, db: Database = None, **options: Any) -> None:
    """Delete a stored model, even a damaged one. The arguments are those of `load`."""
    with _stored_in(db, options).changing(name) as store:
        changes.drop(store)


def _stored_in(db: Database, options: dict[str, Any]) -> ModelLocation:
    if db is None:
        db, options = default_database(), {"schema": os.environ.get("SQLENC_SCHEMA") or None} | options
    return ModelLocation(db, **options)
