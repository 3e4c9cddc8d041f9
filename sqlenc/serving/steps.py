"""Time, for one request. What a category shows changes only when a row arrives or leaves, so it is a step function.

A scorer stores the steps of each span, and a request seeks the last one before its own time.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from sqlenc.compiler.expressions import Expr, sql
from sqlenc.compiler.joins import Join, Joined
from sqlenc.compiler.options import Span
from sqlenc.compiler.queries import Key, Query
from sqlenc.compiler.requests import Grouping, Measure
from sqlenc.compiler.schemes import Wanted
from sqlenc.compiler.timeline import Earlier, Timeline


@dataclass(frozen=True)
class StepJoin(Join):
    """The row with these keys that is the last before the request in this `order`.

    It reads the columns that start with after_. Before the first step, those that are not `extremes` are 0.
    """

    order: tuple[Key, ...] = ()
    extremes: frozenset[str] = frozenset()


class Steps(Earlier):
    @cached_property
    def visible(self) -> Query:
        return self.running

    def join(self, stack: Query, group: Grouping, *, by_category: bool = True) -> Join:
        time, span, order = self.inputs.time, self.span, self.order
        # Fractions round, so at the border of two blocks a later change may have an earlier moment.
        if stack is self.running and span.width and self.inputs.sql.time.block_kind(time, span) == "float":
            order = (Key("time_block", "float", sql.time.float_block(time.value, span)), *order)
        extremes = frozenset(each.name for each in self.wanted.measures if not each.adds)
        return StepJoin(stack, group.keys * by_category, group, None, order, extremes | {"moment"})

    def seen(self, measure: Measure, group: Grouping) -> Expr:
        value = Joined(join := self.join(self.running, group), measure.name)
        if not (self.span.half_life and measure.adds):
            return value
        return sql.time.faded(value, self.inputs.time.value - Joined(join, "moment"), self.span.halving)

    def summed(
        self, groups: Sequence[Grouping], terms: Mapping[str, Expr], measures: Sequence[Measure], *, exact: bool
    ) -> Query:
        return Query("summed", "", sql.serving.sums_after(self._added(groups, terms, measures), list(terms)))


class SteppedTimeline(Timeline):
    """It is made from the stored history alone."""

    has_points = False

    def scheme(self, wanted: Wanted, span: Span) -> Earlier:
        return Steps(self.stats, replace(wanted, summed=True), self, span)

    @cached_property
    def cells(self) -> Query:
        return self.history

    @cached_property
    def points(self) -> Query:
        return Query("points", "", sql.serving.no_rows(self.history))
