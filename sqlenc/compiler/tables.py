"""The steps of a plan, and the tables of statistics that most of them start from."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from sqlenc.compiler.facts import spell
from sqlenc.compiler.inputs import Inputs
from sqlenc.compiler.names import Namer, crossed, identifier
from sqlenc.compiler.plan import PREVIOUS, SOURCE, Role, Select, Step, ref
from sqlenc.compiler.scope import Key, Lookup

ROWS = "rows"  # the step that holds the named values that other steps read
FEATURE = Key("feature", "feature", "integer", nullable=False)  # in a stack, the place of a row's member


@dataclass(frozen=True)
class Stat:
    """A statistic that adds up: the weight of the rows where `of` is known, or the weighted sum of `of`."""

    name: str
    of: str | None
    weight: str | None
    counts: bool = False


@dataclass(frozen=True)
class Outcome:
    """A number whose mean is estimated: the target, or for multiclass the 0/1 indicator of one class."""

    parts: tuple[str, ...]  # what it adds to an output's name
    suffix: str  # what it adds to a statistic's name
    place: int | None = None

    @property
    def total(self) -> str:
        return f"label_sum{self.suffix}"


@dataclass(frozen=True)
class Grouping:
    """The keys that rows are grouped by. A stack holds the groups of several `members`, one below another."""

    name: str
    keys: tuple[Key, ...]
    about: str  # for descriptions: "each value of site"
    members: tuple["Grouping", ...] = ()

    @property
    def apart(self) -> tuple[Key, ...]:
        """The keys that a sum across its categories must keep."""
        return (FEATURE,) if self.members else ()

    @property
    def role(self) -> Role:
        """That of its statistics over all rows. A model has tables for each member, and none for a stack."""
        return "scratch" if self.members else "fitted"


@dataclass(frozen=True)
class _Draft:
    render: Callable[[], str]
    description: str
    role: Role
    keys: tuple[Key, ...]


class Tables:
    """Steps are declared as encoders ask for them, and rendered only if the plan turns out to need them."""

    def __init__(self, inputs: Inputs, *, updating: bool = False) -> None:
        self.inputs, self.sql, self.updating = inputs, inputs.sql, updating
        self.slot: Key | None = None  # set when the scheme needs cells, which statistics then reuse
        self._drafts: dict[str, _Draft] = {}
        self._stacks: dict[Grouping, Grouping] = {}  # by member
        self._slotted: dict[Grouping, Lookup] = {}  # the cells that have been asked for
        self._step_names, self._grouping_names = Namer(), Namer()
        self.overall = self.grouping_of((), "overall", (), "all rows")

    def add(
        self,
        kind: str,
        of: Grouping,
        keys: Sequence[Key],
        description: str,
        render: Callable[[], str],
        *,
        variant: Hashable = None,
        role: Role = "scratch",
    ) -> Lookup:
        """Declare the step `<kind>_<grouping>`, which has one row for each of `keys`.

        `variant` tells namesakes apart. Declaring a step again replaces it.
        """
        name = self._step_names.name((kind, of.name, variant), f"{kind}_{of.name}")
        self._drafts[name] = _Draft(render, description, role, tuple(keys))
        return Lookup(name, tuple(keys))

    def fitted_names(self) -> list[str]:
        """The tables that make up the model."""
        self.totals(self.overall)
        if "shifted_sum" in self.stats:
            self._origin()
        return [name for name, draft in self._drafts.items() if draft.role == "fitted"]

    def render(self, wanted: Sequence[str], *, fitting: bool) -> list[Step]:
        """The `wanted` steps, each after those that it reads. Without `fitting`, fitted tables are already there."""
        steps: dict[str, Step] = {}

        def visit(name: str) -> None:
            draft = self._drafts.get(name)
            if draft and name not in steps and (fitting or draft.role != "fitted"):
                select = Select.parse(draft.render())
                for needed in select.refs:
                    visit(needed)
                steps[name] = Step(name, select, draft.description, draft.role, tuple(key.column for key in draft.keys))

        for name in wanted:
            visit(name)
        return list(steps.values())

    def grouping_of(self, identity: Hashable, name: str, keys: tuple[Key, ...], about: str) -> Grouping:
        return Grouping(self._grouping_names.name(identity, identifier(name, 40)), keys, about)

    def grouping(self, columns: tuple[str, ...]) -> Grouping:
        about = f"each value of {columns[0]}" if len(columns) == 1 else f"each combination of {', '.join(columns)}"
        return self.grouping_of(columns, crossed(columns), self.inputs.keys(columns), about)

    def stack(self, features: Sequence[tuple[str, ...]]) -> None:
        """Count these columns or crosses, whose keys are of the same kinds, in the same steps."""
        members = tuple(map(self.grouping, features))
        name = f"{members[0].name[:18]}_{'to' if members[2:] else 'and'}_{members[-1].name[:18]}"
        about = "each value of " + ", ".join(f"{' x '.join(each)} (feature {at})" for at, each in enumerate(features))
        stack = self.grouping_of(members, name, (FEATURE, *members[0].keys), about)
        self._stacks |= dict.fromkeys(members, replace(stack, members=members))

    def stacked(self, of: Grouping) -> Grouping:
        """The stack that `of` is in, or else itself."""
        return self._stacks.get(of, of)

    def is_cut_from_stack(self, step: Lookup, of: Grouping) -> bool:
        """Whether this fitted table of `of` is cut from its stack's. A summary of it then can be, too."""
        return of in self._stacks and step == self.totals(of)

    def part(self, kind: str, step: Lookup, of: Grouping) -> Lookup:
        """What belongs to `of` in a step of `stacked(of)`."""
        if of not in self._stacks:
            return step
        name = self._step_names.name((step.name, of.name), f"{kind}_{of.name}")
        keys = (*of.keys, *step.keys[len(of.keys) + 1 :])
        return Lookup(name, keys, self.sql.select.bracketed(self.unstacked(step, of, ["*"])))

    def unstacked(self, step: Lookup, of: Grouping, columns: Sequence[str]) -> str:
        """A SELECT of what belongs to the member `of` in a step of its stack."""
        return str(self.sql.select.of_feature(step.table, self._stacks[of].members.index(of), columns))

    @cached_property
    def outcomes(self) -> tuple[Outcome, ...]:
        label = self.inputs.facts.label
        if label is None or label.task != "multiclass":
            return (Outcome((), ""),) if label else ()
        namer = Namer()
        return tuple(
            Outcome((spell(value),), "_" + namer.claim(identifier(f"c {spell(value)}", 20)[2:] or "c"), place)
            for place, value in enumerate(label.classes)
        )

    def outcome_sql(self, outcome: Outcome) -> str:
        label = self.inputs.label
        return label if outcome.place is None else str(self.sql.values.is_class(label, outcome.place))

    @cached_property
    def stats(self) -> dict[str, Stat]:
        """Every statistic that a fitted table holds."""
        inputs, sums, weight = self.inputs, self.sql.sums, self.inputs.weight
        stats = [Stat("row_count", None, weight if inputs.roles.counts else None, counts=True)]
        if inputs.roles.counts:
            stats.append(Stat("unweighted_rows", sums.weighed(weight), None, counts=True))
        if inputs.facts.label:
            stats.append(Stat("label_count", inputs.label, weight, counts=True))
            stats += [Stat(outcome.total, self.outcome_sql(outcome), weight) for outcome in self.outcomes]
            if weight:
                stats.append(Stat("unweighted_labels", sums.weighed(weight, inputs.label), None, counts=True))
            relative = inputs.roles.relative
            if relative:
                stats.append(Stat("weight_squares", inputs.label, sums.square(weight), counts=True))
            if inputs.facts.label.task == "regression":
                shifted = inputs.scope.let("row", "shifted", sums.shifted(inputs.label, self._origin().table))
                shifted, weight = (sums.weighed(weight, shifted), None) if relative else (shifted, weight)
                stats += [Stat("shifted_sum", shifted, weight), Stat("shifted_squares", sums.square(shifted), weight)]
            elif relative:
                stats += [
                    Stat(f"unweighted_sum{each.suffix}", sums.weighed(weight, self.outcome_sql(each)), None)
                    for each in self.outcomes
                ]
        return {stat.name: stat for stat in stats}

    def moments(self, outcome: Outcome) -> tuple[str, str, str]:
        """The count, sum and sum of squares that variances come from. Weights that only compare rows have no say."""
        relative, label = self.inputs.roles.relative, self.inputs.facts.label
        count = "unweighted_labels" if relative else "label_count"
        if label and label.task == "regression":
            return count, "shifted_sum", "shifted_squares"
        total = f"unweighted_sum{outcome.suffix}" if relative else outcome.total
        return count, total, total  # a 0 or a 1 is its own square

    def guard(self, stat: str) -> str | None:
        """The exact count that says when a weighted statistic is really 0."""
        if stat == "row_count":
            return "unweighted_rows" if self.inputs.roles.counts else None
        return "unweighted_labels" if self.inputs.roles.weight else None

    def effective(self, read: Callable[[str], str], stat: str) -> str:
        """A statistic of the labels, in units of one row's evidence."""
        if not self.inputs.roles.relative:
            return read(stat)
        return str(self.sql.sums.effective(read(stat), read("label_count"), read("weight_squares")))

    def _origin(self) -> Lookup:
        def render() -> str:
            if self.updating:
                return str(self.sql.select.everything(ref(PREVIOUS + origin.name)))
            return str(self.sql.sums.origin(ref(SOURCE), self.inputs.label_sql))

        description = "The number that the target is shifted by before it is squared."
        origin = self.add("origin", self.overall, (), description, render, role="fitted")
        return origin

    def _of_rows(self, of: Grouping, *slot: Key) -> str:
        sums, rows, stats = self.sql.sums, ref(ROWS), self._all_stats
        if not of.members:
            return str(sums.of_rows(rows, (*of.keys, *slot), stats))
        if self.inputs.d.recomputes_folds and [key.column for key in slot] == ["fold"]:
            return str(sums.stacked_by_fold(rows, [each.keys for each in of.members], *slot, stats))
        return str(sums.stacked(rows, [(*each.keys, *slot) for each in of.members], stats))

    @cached_property
    def _all_stats(self) -> list[Stat]:
        return list(self.stats.values())

    def cells(self, of: Grouping, slot: Key) -> Lookup:
        """Statistics by key and fold, or by key and time."""
        if of in self._stacks:
            return self.part("cells", self.cells(self._stacks[of], slot), of)

        def render() -> str:
            if not of.keys and (finer := self._any_cells(slot)):  # which saves a pass over the rows
                return str(self.sql.sums.regrouped([finer.table], (slot,), self._all_stats))
            return self._of_rows(of, slot)

        description = f"Counts and sums for {of.about}, by {'fold' if slot.column == 'fold' else 'time'}."
        self._slotted[of] = self.add("cells", of, (*of.keys, slot), description, render)
        return self._slotted[of]

    def _any_cells(self, slot: Key) -> Lookup | None:
        of = next((each for each in self._slotted if each.keys), None)
        return self.cells(of.members[0] if of.members else of, slot) if of else None

    def totals(self, of: Grouping) -> Lookup:
        """Statistics by key, over all rows: the heart of a fitted model."""

        def render() -> str:
            if of in self._stacks:
                columns = [*(key.column for key in of.keys), *self.stats]
                return self.unstacked(self.totals(self._stacks[of]), of, columns)
            if self.slot and of in self._slotted:
                parts = [self._slotted[of].table]
            elif self.updating:
                description = f"What the batch adds for {of.about}."
                batch = self.add("batch", of, of.keys, description, lambda: self._of_rows(of))
                parts = [*self._previous(totals), batch.table]
            else:
                return self._of_rows(of)
            return str(self.sql.sums.regrouped(parts, of.keys, self._all_stats))

        totals = self.add("stats", of, of.keys, f"Counts and sums for {of.about}.", render, role=of.role)
        return totals

    def recent(self, of: Grouping) -> Lookup:
        """Statistics by key, over the final window."""
        delay, window = self.inputs.span("delay"), self.inputs.span("window")
        time = Key(
            "",
            "moment",
            "float" if self.inputs.facts.kinds[str(self.inputs.roles.training.time)] == "float" else "integer",
            nullable=False,
        )

        def render_history() -> str:
            parts = [*self._previous(history), self.cells(of, self.inputs.time).table]
            return str(self.sql.sums.history(parts, of.keys, time, self._all_stats, delay, window))

        def render() -> str:
            return str(self.sql.sums.recent(history.table, of.keys, time, self._all_stats, delay))

        description = f"Counts and sums for {of.about}, by time, as far back as an update needs them."
        history = self.add("history", of, (*of.keys, time), description, render_history, role="fitted")
        description = f"Counts and sums for {of.about}, over the final window."
        return self.add("recent", of, of.keys, description, render, role="fitted")

    def _previous(self, step: Lookup) -> list[str]:
        return [ref(PREVIOUS + step.name)] if self.updating else []
