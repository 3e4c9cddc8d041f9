"""Schemes: which rows' statistics a row sees. Each serves every statistic, and so every formula."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from sqlenc.compiler.facts import Value
from sqlenc.compiler.plan import Check, Role, Select, ref
from sqlenc.compiler.scope import Key, Lookup
from sqlenc.compiler.tables import ROWS, Grouping, Stat, Tables
from sqlenc.errors import SpecError

Reader = Callable[[str], str]  # from the name of a statistic or column to the SQL for it


@dataclass(frozen=True)
class Summary:
    """Something that is summed across the categories of a grouping, such as the rare bin."""

    kind: str
    variant: Hashable
    description: str  # with {} for what the grouping is about
    terms: Callable[[Reader], dict[str, str]]  # what one category adds to each sum, from its statistics
    finish: Callable[[str, Sequence[Key]], str]  # the step's SQL, from the CTEs that do the summing and their keys
    columns: Sequence[str]  # those of the step, besides its keys
    scale: str | None = None  # the table of the scheme's scale, if the terms read it


class Everything:
    """A row sees all the training rows: scoring, and in_sample training."""

    about = "all training rows"
    slot: Key | None = None  # what, besides its category, decides what a row sees
    where: str | None = None  # which rows are output
    by_cell = True  # whether rows of one category and slot all see the same

    def __init__(self, tables: Tables) -> None:
        self.tables, self.inputs, self.scope, self.sql = tables, tables.inputs, tables.inputs.scope, tables.sql

    def lookup(self, of: Grouping, stat: str) -> Lookup:
        """The step that holds what a row sees of a statistic."""
        return self.tables.totals(of)

    def seen(self, of: Grouping, stat: str) -> str:
        """The name of a statistic of the row's category; 0 when it has no visible rows."""
        value, lookup = self._column(of, stat)
        guard = self.tables.guard(stat)
        settled = self.sql.sums.settled(value, guard and self._column(of, guard)[0])
        return self.scope.let(of.name, stat, settled, lookup)

    def _column(self, of: Grouping, stat: str) -> tuple[str, Lookup]:
        lookup = self.lookup(of, stat)
        return self.sql.select.qualified(lookup.name, stat), lookup

    def across(self, of: Grouping, summary: Summary) -> Reader:
        """Names for the columns of a summary of the visible rows."""
        return self._reader(of, summary, self._summary(of, summary))

    def _summary(self, of: Grouping, summary: Summary) -> Lookup:
        seen = self.lookup(of, "label_count")

        def render() -> str:
            if self.tables.is_cut_from_stack(seen, of):
                return self.tables.unstacked(self._summary(self.tables.stacked(of), summary), of, summary.columns)
            terms = summary.terms(lambda stat: self.sql.select.qualified("stats", stat))
            return summary.finish(self.sql.schemes.across_all(seen.table, terms, of.apart), of.apart)

        description = f"{summary.description.format(of.about)}."
        return self.tables.add(summary.kind, of, of.apart, description, render, variant=summary.variant, role=of.role)

    def _reader(self, of: Grouping, summary: Summary, step: Lookup) -> Reader:
        owner = f"{of.name}_rare" if summary.kind == "rare" else of.name
        return lambda column: self.scope.pull(owner, step, column)

    def scale(self) -> "str | Lookup | None":
        """All training rows over those that a row sees, where a scheme hides a share of them: a number, or its step."""
        return None

    def scale_in_step(self) -> tuple[str | None, str | None]:
        """The same for a step of its own: the SQL, and the table that it must join as `scale`."""
        scale = self.scale()
        return (
            (self.sql.select.qualified("scale", "scale"), scale.table) if isinstance(scale, Lookup) else (scale, None)
        )

    def checks(self) -> list[Check]:
        return []


class FinalWindow(Everything):
    """Scoring after training with a delay or a window."""

    about = "the final window of the training rows"

    def lookup(self, of: Grouping, stat: str) -> Lookup:
        self.tables.totals(of)
        return self.tables.recent(of)


class LeaveOneOut(Everything):
    """A row sees its category's totals less itself."""

    about = "all other rows"
    by_cell = False

    def _column(self, of: Grouping, stat: str) -> tuple[str, Lookup]:
        total, lookup = super()._column(of, stat)
        return self.sql.sums.minus(total, self.sql.sums.own(self.tables.stats[stat])), lookup

    def across(self, of: Grouping, summary: Summary) -> Reader:
        everything = Everything(self.tables)
        summed = everything.across(of, summary)
        including = summary.terms(lambda stat: everything.seen(of, stat))
        without = summary.terms(lambda stat: self.seen(of, stat))
        minus = self.sql.sums.minus
        return lambda term: self.scope.let(
            of.name, f"others_{term}", minus(summed(term), minus(including[term], without[term]))
        )


class Slotted(Everything):
    """What a row sees is worked out once for each category and slot, in a `visible` step that rows then join."""

    slot: Key
    order: tuple[Key, ...]  # of the slots, where a row sees the earlier ones

    def __init__(self, tables: Tables) -> None:
        super().__init__(tables)
        self._needed: dict[Grouping, set[str]] = defaultdict(set)
        self._summarised: set[Grouping] = set()

    def _visible(self, of: Grouping, stats: list[Stat], own: bool) -> str:
        raise NotImplementedError

    def _summed(self, of: Grouping, visible: str, stats: list[str], terms: dict[str, str], scale: str | None) -> str:
        return str(self.sql.schemes.across_earlier(visible, of.apart, self.slot, self.order, stats, terms))

    def _keys(self, of: Grouping) -> tuple[Key, ...]:
        return (*of.keys, self.slot)

    def lookup(self, of: Grouping, stat: str) -> Lookup:
        def render() -> str:
            stats = [stat for stat in self.tables.stats.values() if stat.name in self._needed[of]]
            return self._visible(of, stats, of in self._summarised)

        self._needed[of].add(stat)
        description = f"Counts and sums for {of.about} that a training row sees: those of {self.about}."
        read_once = (of.members or not self.by_cell) and of not in self._summarised
        role: Role = "view" if read_once else "scratch"
        return self.tables.add("visible", of, self._keys(of), description, render, role=role)

    def across(self, of: Grouping, summary: Summary) -> Reader:
        stats: list[str] = []

        def read(stat: str) -> str:
            stats.extend({stat} - {*stats})
            return str(self.sql.select.qualified("stats", stat))

        terms = summary.terms(read)
        self._needed[of].update(stats)
        self._summarised.add(of)
        visible, keys = self.lookup(of, "label_count").table, (*of.apart, self.slot)
        step = self.tables.add(
            f"{summary.kind}_visible",
            of,
            keys,
            f"{summary.description.format(of.about)}, from {self.about}.",
            lambda: summary.finish(self._summed(of, visible, stats, terms, summary.scale), keys),
            variant=summary.variant,
        )
        return self._reader(of, summary, step)


class OtherFolds(Slotted):
    """kfold."""

    about = "the other folds"

    def __init__(self, tables: Tables) -> None:
        super().__init__(tables)
        self.slot = tables.slot = self._fold()

    def _fold(self) -> Key:
        inputs, training = self.inputs, self.inputs.roles.training
        if training.fold_column:
            key = inputs.key(training.fold_column)
            return Key(key.value, "fold", key.kind, nullable=False)
        integer = inputs.integer(training.group, nullable=True) if training.group else inputs.identity
        dealt = inputs.hashed("row", "hash", integer, training.seed)
        if training.stratify:
            assert inputs.facts.label
            if inputs.facts.label.task == "regression":
                raise SpecError("training.stratify needs classes, but the task is regression. Remove it.")
            by_class = self.sql.values.or_else(inputs.d.as_integer(inputs.label), -2)
            dealt = self.scope.let("row", "place", self.sql.random.place(dealt, integer, by_class))
            self.scope.costly.add(dealt)
        return Key(
            self.scope.let("row", "fold", self.sql.schemes.fold(dealt, training.folds)), "fold", "integer", False
        )

    @property
    def folds(self) -> tuple[Value, ...]:
        """The folds whose rows are output."""
        training = self.inputs.roles.training
        return self.inputs.facts.folds if training.fold_column else tuple(range(training.folds))

    @property
    def fold_table(self) -> str:
        return self.tables.cells(self.tables.overall, self.slot).table

    def _visible(self, of: Grouping, stats: list[Stat], own: bool) -> str:
        cells, totals = self.tables.cells(of, self.slot).table, self.tables.totals(of).table
        if self.inputs.roles.weight:
            return str(self.sql.schemes.other_folds_added(cells, of.keys, self.slot, stats))
        return str(self.sql.schemes.other_folds(cells, totals, of.keys, stats, own))

    def _summed(self, of: Grouping, visible: str, stats: list[str], terms: dict[str, str], scale: str | None) -> str:
        totals = self.tables.totals(of).table
        schemes = self.sql.schemes
        if self.inputs.roles.weight:
            return str(
                schemes.across_each_fold(
                    totals, visible, self.fold_table, of.keys, of.apart, self.slot, stats, terms, scale
                )
            )
        return str(schemes.across_other_folds(totals, visible, of.apart, self.slot, stats, terms, scale))

    def scale(self) -> str | Lookup:
        training = self.inputs.roles.training
        if training.scheme == "kfold" and not training.fold_column:
            return str(self.inputs.d.number(training.folds / (training.folds - 1)))
        description = "All training rows, over those that a row sees on average."
        only = 1 if self.where else None
        return self.tables.add(
            "scale", self.tables.overall, (), description, lambda: self.sql.schemes.scale(self.fold_table, only)
        )

    def lookup(self, of: Grouping, stat: str) -> Lookup:
        self.tables.cells(of, self.slot)
        return super().lookup(of, stat)

    def checks(self) -> list[Check]:
        training = self.inputs.roles.training
        column = training.fold_column or training.group
        fix = f"Use a column with more values than {column!r}" if column else "Add rows, or set `training.fold_column`"
        message = f"Every labelled row falls in one fold, which leaves it nothing to be encoded from. {fix}."
        return [Check("folds", Select.parse(self.sql.schemes.one_fold(self.fold_table)), message)]


class BeforeCutoff(OtherFolds):
    """holdout: two folds, of which only the later is output."""

    about = "the rows before the cutoff"

    def _fold(self) -> Key:
        fold = self.scope.let(
            "row", "fold", self.sql.schemes.holdout_fold(self.inputs.time.value, self.inputs.cutoff())
        )
        self.where = self.sql.schemes.is_held_out(fold)
        return Key(fold, "fold", "integer", nullable=False)

    @property
    def folds(self) -> tuple[Value, ...]:
        return (1,)

    def checks(self) -> list[Check]:
        training = self.inputs.roles.training
        counted = "label_count" if self.inputs.facts.label else "row_count"
        message = (
            f"The cutoff {training.cutoff} leaves no rows to count before it, or none to output from it on. "
            f"Choose one inside the range of {training.time!r}."
        )
        return [Check("cutoff", Select.parse(self.sql.schemes.empty_side(self.fold_table, counted)), message)]


class EarlierTimes(Slotted):
    """expanding, by time."""

    about = "strictly earlier times"

    def __init__(self, tables: Tables) -> None:
        super().__init__(tables)
        self.slot = tables.slot = self.inputs.time
        self.order = (self.slot,)

    def lookup(self, of: Grouping, stat: str) -> Lookup:
        self.tables.cells(of, self.slot)
        return super().lookup(of, stat)

    def _visible(self, of: Grouping, stats: list[Stat], own: bool) -> str:
        cells, span = self.tables.cells(of, self.slot).table, self.inputs.span
        delay, window = span("delay"), span("window")
        if window and not own:
            return str(self.sql.schemes.within_window(cells, of.keys, self.slot, stats, delay, window))
        return str(self.sql.schemes.earlier_times(cells, of.keys, self.slot, stats, own, delay, window))


class EarlierRows(Slotted):
    """expanding, by a seeded shuffle."""

    about = "earlier rows of a seeded shuffle"
    by_cell = False

    def __init__(self, tables: Tables) -> None:
        super().__init__(tables)
        inputs = self.inputs
        shuffled = inputs.hashed("row", "hash", inputs.identity, inputs.roles.training.seed)
        self.order = (Key(shuffled, "moment", "integer", False), Key(inputs.identity, "tie", "integer", False))
        row_key = inputs.row_key(checked_id=True)
        assert row_key  # or there would be no identity
        self.slot = row_key

    def _keys(self, of: Grouping) -> tuple[Key, ...]:
        return (self.slot,)

    def _visible(self, of: Grouping, stats: list[Stat], own: bool) -> str:
        categories = self.tables.totals(of).table if self.inputs.d.sorts_codes else None
        return str(self.sql.schemes.earlier_rows(ref(ROWS), of.keys, self.slot, self.order, stats, own, categories))
