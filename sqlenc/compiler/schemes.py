"""Schemes: which rows a row sees. Each serves every measure, and so every formula."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from sqlenc.compiler.expressions import Expr, column, compare, d, sql, when
from sqlenc.compiler.facts import Value
from sqlenc.compiler.inputs import Inputs
from sqlenc.compiler.joins import Join, Joined
from sqlenc.compiler.options import Span
from sqlenc.compiler.plan import PLACE
from sqlenc.compiler.queries import Key, Provided, Query, RowValue
from sqlenc.compiler.requests import ALL_ROWS, Grouping, Measure, View
from sqlenc.compiler.stacks import Statistics, keys_of
from sqlenc.errors import SpecError


@dataclass(frozen=True)
class Wanted:
    """What is asked of a scheme, so that it works out no more."""

    groups: Sequence[Grouping]
    measures: Sequence[Measure]
    summed: bool = False  # whether anything is summed across categories


@dataclass(eq=False)
class Scheme:
    """A row sees all the training rows, as under in_sample. A subclass hides some."""

    stats: Statistics
    wanted: Wanted

    about = "all training rows"
    views: ClassVar[tuple[View, ...]] = ("labels", "prior", "rows")  # what it applies to

    def __post_init__(self) -> None:
        self.row, self.inputs = self.stats.row, self.stats.row.inputs
        self.training = self.inputs.roles.training

    @staticmethod
    def slot_of(inputs: Inputs) -> Key | None:
        """What it needs the rows counted by, besides their categories."""
        return None

    @property
    def slot(self) -> tuple[Key, ...]:
        """What, besides its category, decides what a row sees."""
        return ()

    @property
    def scale(self) -> Expr | float | None:
        """All training rows over those that a row sees, if it hides a share of them."""
        return None

    @cached_property
    def visible(self) -> Query:
        """The measures that a row sees, by category and slot."""
        return self.stats.totals

    def join(self, stack: Query, group: Grouping, *, by_category: bool = True) -> Join:
        return Join(stack, group.keys * by_category + self.slot, group)

    def seen(self, measure: Measure, group: Grouping) -> Expr:
        return Joined(self.join(self.visible, group), measure.name)

    def summed(
        self, groups: Sequence[Grouping], terms: Mapping[str, Expr], measures: Sequence[Measure], *, exact: bool
    ) -> Query:
        """The sum of each term across a feature's categories, for each slot. A term reads the table `stats`."""
        select = sql.schemes.summed(self.visible, (), dict(terms), self.stats.among("stats", groups))
        return Query("summed", "Sums across each feature's categories.", select)

    def checks(self) -> Iterator[tuple[str, Expr, str]]:
        """The name, the SELECT and the message of each check on the split."""
        return iter(())

    def _visible(self, select: Expr) -> Query:
        keys, description = (*keys_of(self.wanted.groups), *self.slot), f"What a training row sees: {self.about}."
        return Query("visible", description, select, keys, features=len(self.wanted.groups))


class LeaveOneOut(Scheme):
    """A row sees its category's totals less itself. A prior without the row would spell out its label."""

    about = "all other rows"
    views = ("labels", "rows")

    def seen(self, measure: Measure, group: Grouping) -> Expr:
        if not measure.adds:
            raise SpecError(f"One row cannot be taken out of a {measure.aggregate}, as leave_one_out needs. Use kfold.")
        others = super().seen(measure, group) - sql.stacks.own(measure, measure.of)
        guard = self.row.guard(measure)
        return when(self.seen(guard, group) > 0, others, 0) if guard else others


class OtherFolds(Scheme):
    """kfold."""

    about = "the other folds"
    views: ClassVar[tuple[View, ...]] = ("labels", "prior")

    @staticmethod
    def slot_of(inputs: Inputs) -> Key:
        training, label = inputs.roles.training, inputs.facts.label
        if training.fold_column and inputs.coding:
            place = sql.vocabulary.listed([inputs.key_sql(training.fold_column)], list(zip(inputs.coding.folds)))
            return Key("fold", "integer", inputs.value("row__fold", lambda: place), nullable=False)
        if training.fold_column:
            return Key("fold", inputs.facts.kinds[training.fold_column], inputs.key(training.fold_column), False)
        dealt = inputs.random(integer := inputs.integer(training.group), training.seed)
        if training.stratify:
            if not label or label.task == "regression":
                raise SpecError("training.stratify needs classes, but the task is regression. Remove it.")
            dealt = sql.random.place(
                dealt, integer, d.as_integer(inputs.label(next(iter(inputs.facts.labels)))).or_else(-2)
            )
        note = f"The fold, from a hash of the {'group' if training.group else 'id'} that is the same on every engine."
        costly = training.stratify or not inputs.d.recomputes_folds
        fold = inputs.value("row__fold", lambda: d.mod(dealt, training.folds), note=note, costly=costly)
        return Key("fold", "integer", fold, nullable=False)

    @property
    def slot(self) -> tuple[Key, ...]:
        return (self.stats.slot,) if self.stats.slot else ()

    @property
    def output_folds(self) -> tuple[Value, ...]:
        if self.inputs.coding:
            return tuple(range(len(self.inputs.coding.folds)))
        return self.inputs.facts.folds if self.training.fold_column else tuple(range(self.training.folds))

    @property
    def fixed_scale(self) -> float | None:
        """Folds that come from a hash are even."""
        return None if self.training.fold_column else self.training.folds / (self.training.folds - 1)

    @property
    def scale(self) -> Expr | float:
        return self.fixed_scale or Joined(Join(self.folds, self.slot), "scale")

    @cached_property
    def folds(self) -> Query:
        only = self.output_folds[0] if self.training.scheme == "holdout" else None
        select = sql.schemes.folds(self.stats.cells, ALL_ROWS.name, *self.slot, self.fixed_scale, only)
        return Query("folds", "Each fold, and all rows over those that it sees. NULL leaves none out.", select)

    @cached_property
    def visible(self) -> Query:
        wanted, stats = self.wanted, self.stats
        arguments = (
            keys_of(wanted.groups),
            *self.slot,
            wanted.measures,
            wanted.summed,
            stats.among("cells", wanted.groups),
        )
        if self.inputs.weight or not all(measure.adds for measure in wanted.measures):
            return self._visible(sql.schemes.other_folds_merged(stats.cells, *arguments))
        return self._visible(sql.schemes.other_folds(stats.cells, stats.totals, *arguments))

    def summed(
        self, groups: Sequence[Grouping], terms: Mapping[str, Expr], measures: Sequence[Measure], *, exact: bool
    ) -> Query:
        stats, where = self.stats, self.stats.among("stats", groups)
        if exact:
            select = sql.schemes.every_fold(stats.totals, self.visible, self.folds, keys_of(groups), measures, where)
            states = Query("states", "Each category, as each fold sees it.", select)
            return Query("summed", "Sums across the categories.", sql.schemes.summed(states, self.slot, dict(terms)))
        select = sql.schemes.states(self.visible, self.slot, measures, where, stats.totals)
        states = Query("states", "Each category of all rows; then of each fold's, with and without them.", select)
        select = sql.schemes.summed(states, self.slot, dict(terms), None, True)
        changes = Query("changes", "The sums across all categories, and what each fold adds to them.", select)
        return Query("summed", "The sums without each fold.", sql.schemes.less_each_fold(changes, list(terms)))

    def checks(self) -> Iterator[tuple[str, Expr, str]]:
        name = self.training.fold_column or self.training.group
        fix = f"Use a column with more values than {name!r}" if name else "Add rows, or set `training.fold_column`"
        for row in self.row.each:
            select = sql.schemes.one_fold(self.stats.cells, ALL_ROWS.name, column("cells", row.labels.name) > 0)
            rows = f"row with a {row.target!r}" if row.is_among_several else "labelled row"
            message = f"Every {rows} falls in one fold, which leaves it nothing to be encoded from. {fix}."
            yield f"folds{row.suffix}", select, message


class BeforeCutoff(OtherFolds):
    """holdout: two folds, of which only the later is output."""

    about = "the rows before the cutoff"
    views = Scheme.views
    output_folds, fixed_scale = (1,), None

    @staticmethod
    def slot_of(inputs: Inputs) -> Key:
        fold = inputs.value("row__fold", lambda: when(inputs.time.value < inputs.cutoff(), 0, 1))
        return Key("fold", "integer", fold, nullable=False)

    @classmethod
    def is_output(cls, inputs: Inputs) -> Expr:
        return compare(cls.slot_of(inputs).value, "=", 1)

    def checks(self) -> Iterator[tuple[str, Expr, str]]:
        counted = column("cells", (self.row.labels if self.row.outcomes else self.row.rows).name) + column(
            "cells", "fold"
        )
        message = (
            f"The cutoff {self.training.cutoff} leaves no rows to count before it, or none to output from it on. "
            f"Choose one inside the range of {self.training.time!r}."
        )
        yield "cutoff", sql.schemes.one_fold(self.stats.cells, ALL_ROWS.name, counted > 0), message


class EarlierTimes(Scheme):
    """expanding, by time. timeline.py has one for each span."""

    about = "strictly earlier times"
    span = Span()

    @staticmethod
    def slot_of(inputs: Inputs) -> Key | None:
        return inputs.time

    @property
    def slot(self) -> tuple[Key, ...]:
        return (self.inputs.time,)

    @property
    def order(self) -> tuple[Key, ...]:
        """That of the slots."""
        return self.slot

    def _changes(self) -> tuple[Query, Expr | None]:
        """What arrives at each slot, and the condition that picks the wanted features from that."""
        raise NotImplementedError

    @cached_property
    def running(self) -> Query:
        """What is seen at each slot where anything changes."""
        wanted, (changes, where) = self.wanted, self._changes()
        arguments = keys_of(wanted.groups), self.order, wanted.measures, wanted.summed, where
        return self._visible(
            sql.time.running(changes, *arguments, self.inputs.time if self.span.width else None, self.span)
        )

    @cached_property
    def visible(self) -> Query:
        return self._visible(sql.time.at_rows(self.running)) if self.span.width else self.running

    def _added(self, groups: Sequence[Grouping], terms: Mapping[str, Expr], measures: Sequence[Measure]) -> Query:
        select = sql.schemes.states(self.running, self.order, measures, self.stats.among("stats", groups))
        states = Query("states", "Each category, just before each change and just after it.", select)
        select = sql.schemes.summed(states, self.order, dict(terms), None, True)
        return Query("changes", "What each moment adds.", select)

    def summed(
        self, groups: Sequence[Grouping], terms: Mapping[str, Expr], measures: Sequence[Measure], *, exact: bool
    ) -> Query:
        select = sql.schemes.running_sums(self._added(groups, terms, measures), self.order, list(terms))
        return Query("summed", "Sums across the categories.", select)


class EarlierRows(EarlierTimes):
    """expanding, by a seeded shuffle: each row is a moment of its own."""

    about = "earlier rows of a seeded shuffle"
    views = ("labels",)

    @staticmethod
    def slot_of(inputs: Inputs) -> None:
        return None

    @property
    def slot(self) -> tuple[Key, ...]:
        return self.order[-1:]

    @cached_property
    def _shuffle(self) -> tuple[Key, ...]:
        inputs, integer = self.inputs, self.inputs.integer()
        shuffled = d.as_short(inputs.random(integer, self.training.seed))
        note = "The row's place in the shuffle: a hash of its id that is the same on every engine."
        moment = inputs.value("row__hash", lambda: shuffled, note=note, costly=not inputs.d.recomputes_folds)
        tie = Key("tie", "integer", integer, nullable=False)
        # Two text ids may share an integer, and so need a key of their own.
        own = [Key("row_key", "text", inputs.id, nullable=False)] if integer.costly else []
        return Key("moment", "integer", moment, nullable=False), tie, *own

    @cached_property
    def order(self) -> tuple[Key, ...]:
        """With coded keys the rows are ranked once, and each feature then sorts by one small integer."""
        return (Key("place", "integer", Provided(PLACE), nullable=False),) if self.inputs.coding else self._shuffle

    @property
    def rank(self) -> RowValue:
        ranked = sql.coded.rank([key.value for key in self._shuffle])
        return self.inputs.value("row__rank", lambda: ranked)

    def join(self, stack: Query, group: Grouping, *, by_category: bool = True) -> Join:
        return super().join(stack, group, by_category=False)

    def _changes(self) -> tuple[Query, None]:
        shared = {key.column: key.value for key in self.order}
        shared |= {each.name: d.as_double(sql.stacks.own(each, each.of)) for each in self.wanted.measures}
        return self.stats.stacked(self.wanted.groups, shared), None


def training_scheme(inputs: Inputs) -> type[Scheme]:
    training = inputs.roles.training
    expanding = EarlierTimes if training.time else EarlierRows
    kinds = {"kfold": OtherFolds, "holdout": BeforeCutoff, "expanding": expanding, "leave_one_out": LeaveOneOut}
    return kinds.get(training.scheme, Scheme)


def scheme_for(view: View, training: type[Scheme]) -> type[Scheme]:
    """What a training row sees. A new row is not in its own count, so outside in_sample no other row is either."""
    return training if view in training.views else LeaveOneOut if view == "rows" else Scheme
