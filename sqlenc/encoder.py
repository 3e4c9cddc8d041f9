"""Fit, transform, update and store."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from sqlenc.analysis.new_rows import NewRows
from sqlenc.analysis.survey import check_new_rows, check_training_rows, fitted_kinds, survey
from sqlenc.compiler.facts import Batch, Facts
from sqlenc.compiler.inputs import Inputs
from sqlenc.compiler.plan import SOURCE, Column, Plan, Shape
from sqlenc.compiling import Compiler
from sqlenc.engines import Database, default_database
from sqlenc.engines.base import log
from sqlenc.engines.workspace import Workspace
from sqlenc.errors import DatabaseError, ModelError
from sqlenc.io import strategy
from sqlenc.io.destinations import Destination, Out, destination
from sqlenc.io.guard import check_file, held_files
from sqlenc.io.reading import Reading
from sqlenc.io.snapshot import take_snapshot
from sqlenc.io.sources import Opened, Rows, column_uses, open_source
from sqlenc.io.spellings import Uses
from sqlenc.model.categories import Categories, mapping
from sqlenc.model.location import ModelLocation
from sqlenc.model.manifest import Contents, Model
from sqlenc.model.store import Store, stored_models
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
            opened = self._open_training_rows(store, source, overwrite, reading, None)
            model = self._fit(store, opened, None)[0]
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
                opened = self._open_training_rows(store, source, overwrite, reading, to)
                shape = to.prepare(store.work, opened)
                model, plan = self._fit(store, opened, shape)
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

    def _open_training_rows(
        self, store: Store, source: Rows, overwrite: bool, reading: Reading | None, to: Destination | None
    ) -> Opened:
        if not overwrite:
            store.refuse_to_replace([self._model] if self._model else [])
        return self._open(store.work, source, reading, to)

    def _open(
        self,
        work: Workspace,
        source: Rows,
        reading: Reading | None,
        to: Destination | None = None,
        known: NewRows | None = None,
        *,
        scoring: bool = False,
    ) -> Opened:
        """The source as of one moment. For a fitted model, its values are read as the `known` ones are spelled."""
        facts = self.model.contents.facts if known else None
        uses = column_uses(self.spec, facts, scoring=scoring)
        uses |= dict.fromkeys(known.dated() if known and reading and reading.date_format else (), "category")
        keys = self.spec.key_columns if facts is None or facts.exact_numbers else ()  # format 1 took numbers as cast
        whole, verbatim = (to.carries_kept, to.is_text) if to else (False, False)
        opened = open_source(work, source, uses, reading, whole=whole, verbatim=verbatim, keys=keys)
        if to:
            to.check(work, opened, self.location.files)
        needed = self._needed(uses, to)
        opened = take_snapshot(work, opened, needed, scoring=scoring, into_table=bool(to and to.needs_write))
        if known is None:
            return opened
        from_text = any(file.format != "parquet" for file in opened.files)
        return replace(opened, source=known.respelled(opened.source, from_text=from_text, scoring=scoring))

    def _needed(self, uses: Uses, to: Destination | None) -> list[str] | None:
        """The columns that a run reads or passes on. None is all of them."""
        keep = self.spec.keep if to else "none"
        kept = filter(None, [self.spec.id, *(keep if isinstance(keep, tuple) else ())])
        return None if keep in ("rest", "all") else [*uses, *kept]

    def _fit(self, store: Store, opened: Opened, shape: Shape | None) -> tuple[Model, Plan]:
        work = store.work
        facts, batch = survey(self.spec, opened.source, work.d, work.ask)
        compiler = Compiler(self.spec, facts, opened.source, work.d)
        plan = strategy.for_fitting(work, opened, compiler, shape, batch.rows).fit(shape)
        return self._build(store, opened, plan, facts, plan.model_columns, (batch,)), plan

    def _build(
        self,
        store: Store,
        opened: Opened,
        plan: Plan,
        facts: Facts,
        columns: tuple[Column, ...],
        batches: tuple[Batch, ...],
    ) -> Model:
        """Run a fitting plan into the tables of the next generation."""
        tables, now = {step.name: step.unique for step in plan.fitted}, datetime.now(UTC).isoformat(timespec="seconds")
        contents = store.claim(Contents(facts, columns, tables, batches, now))
        store.work.refs |= store.tables(contents)
        strategy.run(store.work, opened, plan, batches[-1].rows)
        opened.verify_unchanged()
        return Model(self.spec, replace(contents, sizes=store.sizes(contents)))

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
            categories = Categories(model, work) if model else None
            known = NewRows(categories) if categories else None
            opened = self._open(work, source, reading, to, known, scoring=True)
            shape = to.prepare(work, opened)
            rows = work.count(work.refs[SOURCE]) if opened.frame is None else len(opened.frame)
            if categories and known:
                known.check(opened.source, rows)
                compiler = categories.scorer(opened.source)
            else:
                facts = fitted_kinds(self.spec, opened.source, self.spec.scoring_columns)
                compiler = Compiler(self.spec, facts, opened.source, work.d, may_build=work.session.may_build)
                check_new_rows(self.spec, compiler.row.inputs, work.ask)
            only = set(self.columns) if model else None
            plan = strategy.with_strategy(work, opened, compiler, shape, rows).score(shape, only)
            strategy.run(work, opened, plan, rows)
            result = to.write(work, opened, plan)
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
            known = NewRows(Categories(self.model, work))
            opened = None if source is None else self._open(work, source, reading, None, known, scoring=True)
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
        spec, facts = self.spec, self.model.contents.facts
        if inexact := [encoding.type for encoding in spec.encoders if not encoding.additive]:
            raise ModelError(f"{inexact[0]} cannot be updated exactly. Fit {spec.name!r} again, on all the rows.")
        with self.location.changing(spec.name) as store:
            work, previous = store.work, self.model.contents
            store.verify(self.model)
            store.use(self.model)
            categories = Categories(self.model, work)
            opened = self._open(work, source, reading, None, NewRows(categories))
            added = check_training_rows(spec, Inputs(spec.roles, facts, opened.source, work.d), work.ask)
            added = replace(added, label=None if batch is None else str(batch))
            if any(added.repeats(earlier) for earlier in previous.batches):
                log.warning("%s was already added to %r, so it is skipped.", opened.source.label, spec.name)
                return False
            plan = categories.updater(opened.source).fit()
            model = self._build(store, opened, plan, facts, previous.columns, (*previous.batches, added))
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
