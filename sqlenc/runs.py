"""What a fit, a scoring and an update each do with a source, inside a store that is already open."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

from sqlenc.analysis.new_rows import NewRows
from sqlenc.analysis.survey import check_new_rows, check_training_rows, fitted_kinds, survey
from sqlenc.compiler.facts import Batch, Facts
from sqlenc.compiler.inputs import Inputs
from sqlenc.compiler.plan import SOURCE, Column, Plan, Shape
from sqlenc.compiling import Compiler
from sqlenc.engines.base import log
from sqlenc.engines.workspace import Workspace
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


@dataclass(frozen=True)
class Addition:
    """How an update treats its rows."""

    batch: str | None = None
    relabel: bool = False
    force: bool = False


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
        derived = self.spec.derivation(scoring=scoring)
        opened = open_source(work, source, uses, reading, whole=whole, verbatim=verbatim, keys=keys, also=derived.reads)
        if to:
            to.check(work, opened, self._held)
        needed = self._needed([*uses, *filter(derived.reads, opened.source.columns)])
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
        work = self.work
        facts, batch = survey(self.spec, opened.source, work.d, work.ask)
        compiler = Compiler(self.spec, facts, opened.source, work.d)
        plan = strategy.for_fitting(work, opened, compiler, shape, batch.rows).fit(shape)
        return self._build(store, opened, plan, facts, plan.model_columns, (batch,)), plan

    def score(self, opened: Opened, shape: Shape) -> Plan:
        """A plan that has been run, and whose result is the encoded rows."""
        work, only = self.work, None
        rows = work.count(work.refs[SOURCE]) if opened.frame is None else len(opened.frame)
        if self._categories and self._known:
            self._known.check(opened.source, rows)
            compiler = self._categories.scorer(opened.source)
            only = {column.name for column in self._categories.model.contents.columns}
        else:
            facts = fitted_kinds(self.spec, opened.source, self.spec.scoring_columns)
            compiler = Compiler(self.spec, facts, opened.source, work.d, may_build=work.session.may_build)
            check_new_rows(self.spec, compiler.row.inputs, work.ask)
        plan = strategy.with_strategy(work, opened, compiler, shape, rows).score(shape, only)
        strategy.run(work, opened, plan, rows)
        return plan

    def update(self, store: Store, opened: Opened, shape: Shape | None, how: Addition) -> tuple[Model | None, Plan]:
        """Build the next generation's tables; the model is None if the rows change nothing.

        Given a `shape`, the plan's result is the batch's own training rows.
        """
        assert self._model and self._categories
        spec, work, previous = self.spec, self.work, self._model.contents
        added = check_training_rows(spec, Inputs(spec.roles, previous.facts, opened.source, work.d), work.ask)
        added = replace(added, label=how.batch)
        if any(added.repeats(earlier) for earlier in previous.batches):
            log.warning("%s was already added to %r, so it is skipped.", opened.source.label, spec.name)
            return None, Plan((), ())
        plan = self._categories.updater(opened.source).fit()
        return self._build(store, opened, plan, previous.facts, previous.columns, (*previous.batches, added)), plan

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
        self.work.refs |= store.tables(contents)
        strategy.run(self.work, opened, plan, batches[-1].rows)
        opened.verify_unchanged()
        return Model(self.spec, replace(contents, sizes=store.sizes(contents)))
