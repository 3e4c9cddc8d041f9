"""expanding, by time: the history that a model keeps, and what each span of time shows of it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from sqlenc.compiler.expressions import Expr, Text, column, compare, d, sql, when
from sqlenc.compiler.joins import Join, Joined
from sqlenc.compiler.names import shorten, slug
from sqlenc.compiler.options import Span, Training, length
from sqlenc.compiler.plan import PREVIOUS, ref
from sqlenc.compiler.queries import Query, Rows
from sqlenc.compiler.requests import Grouping, Measure
from sqlenc.compiler.schemes import EarlierTimes, Scheme, Wanted
from sqlenc.compiler.stacks import Statistics, keys_of, united


def fading(measure: Measure, span: Span) -> Measure:
    """The copy of a sum that stays right for one half-life when a history merges its old times."""
    if not (span.half_life and measure.adds):
        return measure
    return replace(measure, name=shorten(f"{measure.name}_{slug('_'.join(span.ending))}", 55), half_life=span.halving)


def is_own_time(training: Training, time: Expr, last: Expr) -> Expr:
    """Whether a new row is scored as of its own `time`, where `last` is that of the last training row."""
    return sql.time.is_own_time(time, None if training.as_of == "row" else last)


class Timeline:
    """`wanted` is what rows ask of each span, and `read` the groups that tables are also made from.

    A fit encodes rows from its own cells. Any other rows are merged with the stored history.
    """

    has_points = True  # whether the moments of the rows are known

    def __init__(
        self,
        stats: Statistics,
        wanted: Mapping[Span, Wanted],
        read: Mapping[Span, Sequence[Grouping]],
        *,
        fitting: bool,
    ) -> None:
        self.stats, self.inputs, self._read, self._fitting = stats, stats.row.inputs, read, fitting
        self.time, self.kept = self.inputs.time, self.inputs.roles.history
        self.earlier = {span: self.scheme(each, span) for span, each in wanted.items()}
        self.latest = {
            span: Recent(stats, each, self, span) if span != Span() else Scheme(stats, each)
            for span, each in wanted.items()
        }
        self.reach = max((span.reach for span in wanted), default=0)
        self._trailing = [span for span in wanted if span != Span()]

    def scheme(self, wanted: Wanted, span: Span) -> "Earlier":
        return Earlier(self.stats, wanted, self, span)

    @property
    def tables(self) -> list[Query]:
        """Those that the model stores."""
        if not (self._trailing or self.inputs.facts.is_timed):
            return []
        return [self.history, self.times, *([self.recent] if self._trailing else [])]

    def held(self, measures: Iterable[Measure], span: Span) -> dict[str, str]:
        """The column of the history that each measure is read from."""
        return {each.name: (each if self.kept == "all" else fading(each, span)).name for each in measures}

    @property
    def _depth(self) -> int | float:
        """How far back from the latest time a history that is not `all` tells times apart."""
        return self.reach if self.kept == "none" else length(self.kept)

    @cached_property
    def history(self) -> Query:
        stats = self.stats
        if stats.keeps_cells:
            return stats.cells
        parts, horizon = stats.with_previous("history", stats.cells, stats.cells.keys), None
        if self.kept != "all":
            horizon = Query(
                "horizon", "Earlier times are merged into this one.", sql.time.horizon(parts, self.time, self._depth)
            )
        select = stats.settled(sql.time.merged_until(parts, stats.keys, stats.measures, horizon), stats.cells.keys)
        return stats.stack("history", "Counts and sums for each category and moment.", select, self.time, fitted=True)

    @cached_property
    def past(self) -> Expr:
        """All of the history, of which an update may write only its own part."""
        if not (self.stats.keeps_cells and self.stats.row.updating):
            return self.history
        columns = ["feature", *(key.column for key in self.history.keys), *(each.name for each in self.stats.measures)]
        parts = [sql.select.picked(each, columns) for each in (Text(ref(PREVIOUS + "history")), self.history)]
        return sql.select.subquery(sql.select.union(parts))

    @cached_property
    def times(self) -> Query:
        return Query(
            "times", "The first and the last moment of the history.", sql.time.ends(self.past), storage="fitted"
        )

    @property
    def last(self) -> Expr:
        return Joined(Join(self.times, ()), "last_moment")

    def variant(self, span: Span) -> str | None:
        return str(span) if self._trailing[1:] else None

    @cached_property
    def recent(self) -> Query:
        stats, parts = self.stats, []
        measures = [each for each in stats.measures if not each.half_life]
        for span in self._trailing:
            groups, held = self._read[span], self.held(measures, span)
            select = sql.time.recent(
                self.past, self.times, stats.keys, self.time, measures, held, span, stats.among("parts", groups)
            )
            part = stats.stack("recent_part", "What a row just after the last training row sees.", select)
            parts.append((replace(part, columns=tuple(held), features=len(groups)), self.variant(span)))
        return replace(united("recent", parts), storage="fitted")

    # ---- Rows that are encoded as of their own time ----

    @property
    def is_own_time(self) -> Expr:
        return is_own_time(self.inputs.roles.training, self.time.value, self.last)

    @property
    def now(self) -> Expr:
        if self.inputs.roles.training.as_of == "row":
            return self.time.value.or_else(self.last)
        return when(self.is_own_time, self.time.value, self.last)

    @cached_property
    def points(self) -> Query:
        """Each category and moment that a row has."""
        if self._fitting:
            return self.stats.cells
        groups = list(dict.fromkeys(group for each in self.earlier.values() for group in each.wanted.groups))
        stacked = self.stats.stacked(groups, {"moment": self.time.value})
        keys, last = (*stacked.keys, self.time), sql.select.scalar("last_moment", self.times)
        where = is_own_time(self.inputs.roles.training, column("stacked", "moment"), last)
        select = sql.time.points(stacked, keys, where)
        return Query("points", "The categories and moments of the rows.", select, keys, features=len(groups))

    @cached_property
    def cells(self) -> Query:
        """Cells for each of the `points`, and all that those may see."""
        if self._fitting:
            return self.stats.cells
        stats, points, wanted = self.stats, self.points, [each.wanted for each in self.earlier.values()]
        depth = max(span.reach + span.width * (span.half_life != 0 and self.kept == "all") for span in self.earlier)
        whole = list(dict.fromkeys(group.name for each in wanted if each.summed for group in each.groups))
        last = Query("last_points", "How far each category is needed.", sql.time.last_points(points, points.keys[:-1]))
        select = sql.time.with_points(self.past, points, last, points.keys[:-1], stats.measures, whole)
        parts = Query("parts", "The history of the rows' categories, and the rows, which add nothing.", select)
        horizon = Query("horizon", "No row tells earlier times apart.", sql.time.before_points(points, depth))
        select = sql.time.merged_until(parts, points.keys[:-1], stats.measures, horizon)
        return replace(points, name="cells", description="The same, for each category and moment.", select=select)

    def is_too_early(self, first: Expr, last: Expr) -> Expr:
        """Whether a row needs times that a history from `first` to `last` has merged, if it is not `all`."""
        if self.kept == "none":
            return compare(last, ">=", self.time.value)
        return sql.time.reaches_merged(self.time.value, first, last, self.time, self._depth, self.reach)

    def checks(self) -> Iterator[tuple[str, Expr, str]]:
        """On rows that are encoded from the stored history."""
        if self.kept == "all" or not self.earlier:
            return
        condition = self.is_too_early(column("times", "first_moment"), column("times", "last_moment"))
        select = sql.time.too_early(Rows.for_(self.time.value), self.times, condition)
        lacks = "keeps no history" if self.kept == "none" else f"keeps only {self.kept} of history"
        message = (
            f"{self.inputs.source.label} has rows ({{found}}) that are too early for a model that {lacks}. Fit it with "
            f"a longer `history`, or drop {self.inputs.roles.training.time!r} to score as of the last training row."
        )
        yield "history", select, message

    @cached_property
    def ranges(self) -> dict[Span, tuple[Query, str]]:
        """Where the engine has as-of joins: the query that holds each plain window, and its columns' ending.

        Spans of the same features then share their sorts.
        """
        alike: defaultdict[frozenset[Grouping], list[Earlier]] = defaultdict(list)
        for span, scheme in self.earlier.items():
            is_whole = self.time.kind == "integer" and span.lag % 1 == span.width % 1 == 0
            if self.inputs.d.joins_as_of and is_whole and span.reach and not (span.half_life or scheme.wanted.summed):
                alike[frozenset(scheme.wanted.groups)].append(scheme)
        found: dict[Span, tuple[Query, str]] = {}
        for schemes in alike.values():
            endings = [f"_{at + 1}" * bool(schemes[1:]) for at in range(len(schemes))]
            query = self._framed(schemes, endings)
            found |= {scheme.span: (query, ending) for scheme, ending in zip(schemes, endings, strict=True)}
        return found

    def _framed(self, schemes: Sequence["Earlier"], endings: Sequence[str]) -> Query:
        groups, keys = schemes[0].wanted.groups, keys_of(schemes[0].wanted.groups)
        measures = list(dict.fromkeys(measure for each in schemes for measure in each.wanted.measures))
        limits = sorted({limit for each in schemes for limit in (each.span.lag, each.span.reach) if limit})
        where = self.stats.among("changes", groups, self.cells.features)
        numbered = Query(
            "numbered",
            "Each category's cells, in order.",
            sql.time.numbered(self.cells, keys, self.time, measures, where),
        )
        back = Query("limits", "How many cells back each limit lies.", sql.time.cells_back(numbered, keys, limits))
        spans = [(each.span, each.wanted.measures, ending) for each, ending in zip(schemes, endings, strict=True)]
        return schemes[0].named(sql.time.frames(back, keys, self.time, spans, limits))


@dataclass(eq=False)
class Earlier(EarlierTimes):
    """What a row sees of one span, as of its own time."""

    timeline: Timeline
    span: Span = field(default_factory=Span)

    def named(self, select: Expr) -> Query:
        return self._visible(select)

    def _changes(self) -> tuple[Query, Expr | None]:
        wanted, cells, span = self.wanted, self.timeline.cells, self.span
        if span == Span():
            return cells, self.stats.among("changes", wanted.groups, cells.features)
        arguments = keys_of(wanted.groups), self.inputs.time, wanted.measures, span
        where = self.stats.among("cells", wanted.groups, cells.features)
        held = self.timeline.held(wanted.measures, span)
        select = sql.time.events(cells, *arguments, held, where, self.timeline.has_points)
        events = Query("events", "When rows are encoded, when they become visible, and when they leave.", select)
        return Query(
            "changes", "The same, for each category and time.", sql.time.merged_events(events, *arguments)
        ), None

    @cached_property
    def visible(self) -> Query:
        return self.timeline.ranges[self.span][0] if self.span in self.timeline.ranges else super().visible

    def seen(self, measure: Measure, group: Grouping) -> Expr:
        _, ending = self.timeline.ranges.get(self.span, (None, ""))
        return Joined(self.join(self.visible, group), measure.name + ending)


@dataclass(eq=False)
class Recent(Scheme):
    """What a row sees of one span, as of just after the last training row."""

    timeline: Timeline
    span: Span

    about = "the final window of the training rows"

    @cached_property
    def visible(self) -> Query:
        recent, variant = self.timeline.recent, self.timeline.variant(self.span)
        if variant is None:
            return recent
        return replace(recent, name="one_span", select=sql.time.of_span(recent, d.exact_text(variant)), storage="cte")

    def seen(self, measure: Measure, group: Grouping) -> Expr:
        return Joined(Join(self.timeline.recent, group.keys, group, self.timeline.variant(self.span)), measure.name)
