"""What a fit, a scoring and an update each do with a source, inside a store that is already open."""

from dataclasses import replace
from datetime import UTC, datetime

from sqlenc.analysis.batches import Addition, Admission
from sqlenc.analysis.continuous import warn_of_continuous
from sqlenc.analysis.new_rows import NewRows
from sqlenc.analysis.survey import check_batch, check_new_rows, fitted_kinds, survey
from sqlenc.analysis.times import needs_history, warn_of_no_prior
from sqlenc.compiler import ids
from sqlenc.compiler.facts import Batch
from sqlenc.compiler.plan import SOURCE, Plan, Select, Shape
from sqlenc.compiling import Compiler
from sqlenc.engines.base import Subquery, log
from sqlenc.engines.workspace import Workspace
from sqlenc.errors import ModelError
from sqlenc.io import guard, strategy
from sqlenc.io.derived import derive
from sqlenc.io.destinations import Destination
from sqlenc.io.reading import Reading
from sqlenc.io.snapshot import take_snapshot
from sqlenc.io.sources import Opened, Rows, column_uses, open_source
from sqlenc.model.categories import Categories
from sqlenc.model.manifest import Contents, Model
from sqlenc.model.store import Store
from sqlenc.spec import Spec

__all__ = ["Addition", "Run"]

_MAX_PARTS = 16  # tables that an update may leave a history in, before it writes all of it anew


class Run:
    """One source, and where its encoded rows go. If there is a `model`, its tables are the refs of `work`."""

    def __init__(
        self, spec: Spec, work: Workspace, held: guard.Held, to: Destination | None = None, model: Model | None = None
    ) -> None:
        self.spec, self.work, self._held, self._to, self._model = spec, work, held, to, model
        self._categories = Categories(model, work) if model else None
        self._known = NewRows(self._categories) if self._categories else None

    def open(self, source: Rows, reading: Reading | None, *, scoring: bool = False) -> Opened:
        """The source as of one moment. For a fitted model, its values are read as the known ones are spelled."""
        work, to, known = self.work, self._to, self._known
        facts = self._model.contents.facts if self._model else None
        uses = column_uses(self.spec, facts, scoring=scoring)
        uses |= dict.fromkeys(known.dated() if known and reading and reading.date_format else (), "category")
        keys = self.spec.key_columns if facts is None or facts.exact_numbers else ()  # format 1 took numbers as cast
        whole, verbatim = (to.carries_kept, to.is_text) if to else (False, False)
        derived, time = self.spec.derivation(scoring=scoring), (self.spec.training.time or "").casefold() or None
        opened = open_source(
            work,
            source,
            uses,
            reading,
            whole=whole,
            verbatim=verbatim,
            keys=keys,
            may_be_empty=self._model is not None and not scoring,
            also=lambda name: derived.reads(name) or name.casefold() == time,
        )
        if to:
            to.check(work, opened, self._held)
        needed = self._needed([*uses, *filter(derived.reads, opened.source.columns), *filter(None, [time])])
        opened = take_snapshot(work, opened, needed, scoring=scoring, into_table=bool(to and to.needs_write))
        opened = replace(opened, source=derive(work, self.spec, opened.source, facts, scoring=scoring))
        if known is None:
            return opened
        from_text = any(file.format != "parquet" for file in opened.files)
        return replace(opened, source=known.respelled(opened.source, from_text=from_text, scoring=scoring))

    def _needed(self, read: list[str]) -> list[str] | None:
        """The columns that a run reads or passes on. None is all of them."""
        return None if self._to and self.spec.keep in ("rest", "all") else [*read, *self.spec.listed]

    def fit(self, store: Store, opened: Opened, shape: Shape | None) -> tuple[Model, Plan]:
        """Build the next generation's tables. Given a `shape`, the plan's result is the training rows."""
        spec, work = self.spec, self.work
        facts, batch = survey(spec, opened.source, work.d, work.ask)
        compiler = Compiler(spec, facts, opened.source, work.d, keeps_ids=spec.keeps_ids)
        plan = strategy.for_fitting(work, opened, compiler, shape, batch.rows).fit(shape)
        model = self._build(store, opened, plan, Contents(facts, plan.model_columns, {}, (batch,), ""), batch.rows)
        warn_of_continuous(model, work)
        if shape:
            warn_of_no_prior(spec, facts)
        return model, plan

    def score(self, opened: Opened, shape: Shape) -> Plan:
        """A plan that has been run, and whose result is the encoded rows."""
        work, only, rows = self.work, None, 0
        if not work.in_place:
            rows = work.count(work.refs[SOURCE]) if opened.frame is None else len(opened.frame)
        if self._categories and self._known:
            compiler = replace(self._categories.scorer(opened.source), timed=True)
            if not work.in_place:
                self._known.check(opened.source, rows, timed=compiler.is_timed)
                compiler = replace(compiler, timed=needs_history(compiler, work))
            only = {column.name for column in self._categories.model.contents.columns}
        else:
            facts = fitted_kinds(self.spec, opened.source, self.spec.scoring_columns)
            compiler = Compiler(self.spec, facts, opened.source, work.d, may_build=work.session.may_build)
            check_new_rows(self.spec, compiler.row.inputs, work.ask)
        plan = strategy.with_strategy(work, opened, compiler, shape, rows).score(shape, only)
        self._run(opened, plan, rows)
        return plan

    def update(self, store: Store, opened: Opened, shape: Shape | None, how: Addition) -> tuple[Model | None, Plan]:
        """Build the next generation's tables; the model is None if the rows change nothing.

        Given a `shape`, the plan's result is the batch's own training rows.
        """
        assert self._model and self._categories
        spec, work, model = self.spec, self.work, None
        if shape and not (spec.training.chronological and spec.history != "none"):
            needs = "keeps no `history`" if spec.training.chronological else "is not expanding with a `time`"
            raise ModelError(f"The model {spec.name!r} {needs}, so an update cannot write training rows. Remove `out`.")
        compiler = self._categories.updater(opened.source)
        batch = check_batch(spec, compiler.row.inputs, work.ask)
        if not batch.rows:
            which = " that meet `where`" if spec.where else ""
            log.warning("%s has no rows%s, so %r stays as it is.", opened.source.label, which, spec.name)
        elif batches := Admission(self._model, compiler, work.ask, how).batches(batch):
            model = self._add(store, opened, compiler, batches)
        if shape is None:
            return model, Plan((), ())
        if model:
            work.refs |= {step: store.whole(model.contents, step) for step in model.contents.tables}
        plan = Categories(model or self._model, work).scorer(opened.source).replay(shape)
        self._run(opened, plan, batch.rows)
        return model, plan

    def _add(self, store: Store, opened: Opened, compiler: Compiler, batches: tuple[Batch, ...]) -> Model:
        assert self._model
        spec, work, previous, rows = self.spec, self.work, self._model.contents, self.work.refs[SOURCE]
        is_long = any(len(parts) >= _MAX_PARTS for parts in previous.parts.values())
        appends = spec.history == "all" and not (is_long or batches[-1].relabelled)
        if batches[-1].relabelled:
            select, source = ids.signed(compiler.row, spec.training_columns)
            work.refs[SOURCE] = Subquery((), SOURCE, work.resolve(Select.parse(compiler.row.inputs.alone(select))))
            compiler = replace(compiler, source=source)
        plan = replace(compiler, appends=appends, keeps_ids="ids" in previous.tables).fit()
        added = [step for step in ("history", "ids") if appends and step in previous.tables]
        parts = {step: (*previous.parts.get(step, ()), (previous.generation, previous.token)) for step in added}
        contents = Contents(previous.facts, previous.columns, {}, batches, "", parts=parts)
        model, work.refs[SOURCE] = self._build(store, opened, plan, contents, batches[-1].rows), rows
        return model

    def _build(self, store: Store, opened: Opened, plan: Plan, contents: Contents, rows: int) -> Model:
        """Run a fitting plan into the tables of the next generation."""
        tables, now = {step.name: step.unique for step in plan.fitted}, datetime.now(UTC).isoformat(timespec="seconds")
        contents = store.claim(replace(contents, tables=tables, fitted_at=now))
        self.work.refs |= store.tables(contents)
        self._run(opened, plan, rows)
        opened.verify_unchanged()
        return Model(self.spec, replace(contents, sizes=store.sizes(contents)))

    def _run(self, opened: Opened, plan: Plan, rows: int) -> None:
        if self._to and plan.result:
            self._to.expect(self.work, opened, plan)
        strategy.run(self.work, opened, plan, rows)
