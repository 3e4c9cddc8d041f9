"""The second pass: decides which tables answer the encoders' requests. Like requests share one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

from sqlenc.compiler.cells import ByCell
from sqlenc.compiler.coded import CodedStatistics, DecodedStatistics, Dictionary, Gathered, folds_of
from sqlenc.compiler.demand import Demand
from sqlenc.compiler.expressions import Expr, Operation, rewriter, sql, when
from sqlenc.compiler.joins import Join, Joined
from sqlenc.compiler.names import Namer
from sqlenc.compiler.precision import precision_checks
from sqlenc.compiler.queries import Query
from sqlenc.compiler.requests import ALL_ROWS, Grouping, InTraining, Now, Scale, Seen
from sqlenc.compiler.row import Row
from sqlenc.compiler.schemes import (
    EarlierTimes,
    LeaveOneOut,
    OtherFolds,
    Scheme,
    scheme_for,
    training_scheme,
)
from sqlenc.compiler.stacks import Statistics, keys_of, united
from sqlenc.compiler.tables import Lookup, Summary, Table
from sqlenc.compiler.timeline import Timeline


class Planner:
    """Answers `requests` for training rows or for new ones. The model counts the `groups` too.

    Under expanding by time, rows that are `timed` are encoded from the stored history, and an update may `append` to
    that history, where it would otherwise write all of it anew.
    """

    def __init__(
        self,
        row: Row,
        requests: Sequence[Expr],
        groups: Iterable[Grouping],
        *,
        training: bool,
        timed: bool = False,
        appends: bool = False,
        timeline: type[Timeline] = Timeline,
    ) -> None:
        self.row, self.training, self.timed, inputs = row, training, timed, row.inputs
        self._demand = demand = Demand(row, requests)
        self.lookups, self._tables = demand.lookups, demand.tables

        # Folds need an id, so the scheme is left out if nothing asks for what it hides.
        self._kind = training_scheme(inputs) if training else Scheme
        is_used = not demand.views.isdisjoint(self._kind.views) or inputs.roles.training.scheme == "holdout"
        slot = self._kind.slot_of(inputs) if is_used else None
        self.stats = counted = Statistics(
            row,
            list(dict.fromkeys([*groups, *demand.groups])),
            demand.measures,
            inputs.time if demand.spans else slot,
            demand.varied,
            keeps_cells=bool(demand.spans) and inputs.roles.history == "all" and (appends or not row.updating),
        )
        self._dictionary = Dictionary(inputs, self._numbered()) if inputs.coding else None
        if self._dictionary:
            counted = CodedStatistics(self.stats, self._dictionary, folds_of(inputs, slot))
            self.stats = DecodedStatistics(self.stats, self._dictionary, counted)

        self._schemes = {kind: kind(self.stats, demand.of(kind.views)) for kind in (Scheme, LeaveOneOut)}
        if self._kind not in self._schemes:  # it has slots, so its tables are large, and no part of the model
            own = demand.of(self._kind.views)
            self._schemes[self._kind] = self._kind(counted, replace(own, groups=list(map(self._coded, own.groups))))
        by_span = {span: demand.of(Scheme.views, span) for span in demand.spans}
        self.timeline = timeline(self.stats, by_span, demand.spans, fitting=not timed) if by_span else None
        self.scheme = (
            next(iter(self.timeline.earlier.values())) if self.timeline and training else self._schemes[self._kind]
        )
        self.cells = Gathered(self.scheme, self._dictionary) if self._dictionary else ByCell(self.scheme)
        self._stack = cache(self._build)
        self.answer = rewriter(self._answer)

    def _numbered(self) -> list[Grouping]:
        """The groups that are counted, and those whose values are hashed. ALL_ROWS stays last."""
        hashed = [each.group for each in self.lookups if each.table.reads_distinct]
        return list(dict.fromkeys([*self.stats.groups[:-1], *hashed, ALL_ROWS]))

    def _coded(self, group: Grouping) -> Grouping:
        return self._dictionary.coded(group) if self._dictionary else group

    def _build(self, table: Table, scheme: Scheme) -> Query:
        name = table.name + f"_by_{scheme.slot[0].column}" if scheme.slot else table.name
        groups = self._tables[table] if table.view == "all" else list(map(self._coded, self._tables[table]))
        return replace(table.reading(lambda other: self._stack(other, scheme)).build(scheme, groups), name=name)

    def _scheme_for(self, request: Seen | Table, *, training: bool) -> Scheme:
        """Without `training`, that of a row just after the training rows."""
        if self.timeline and request.view != "all":
            return (self.timeline.earlier if training else self.timeline.latest)[self._demand.span(request)]
        return self._schemes[scheme_for(request.view, self._kind) if training and self._kind is not Scheme else Scheme]

    @cached_property
    def _models_tables(self) -> dict[str, Query]:
        """The fitted tables that encoders asked for, by name."""
        named: defaultdict[str, list[tuple[Query, str | None]]] = defaultdict(list)
        for table in filter(lambda table: table.is_fitted, self._tables):
            scheme = self._scheme_for(table, training=self.training)
            if isinstance(scheme, OtherFolds):  # which works it out for all rows along with the folds
                by_fold = self._stack(table, scheme)
                keys = by_fold.keys[:-1]
                stack = replace(by_fold, select=sql.stacks.of_all_rows(by_fold, keys, by_fold.columns), keys=keys)
                stack = replace(stack, description="The same from all rows, which is what new rows get.")
            else:
                stack = self._stack(table, self._scheme_for(table, training=False))
            if self._dictionary and table.view != "all":
                stack = self._dictionary.decoded(stack, keys_of(self._tables[table]))
            named[table.name].append((stack, table.variant))
        return {name: replace(united(name, parts), storage="fitted") for name, parts in named.items()}

    @property
    def model(self) -> list[Query]:
        """The tables that make up the model."""
        history = self.timeline.tables if self.timeline else ()
        return [*filter(None, [self.row.origin]), self.stats.totals, *history, *self._models_tables.values()]

    def limits(self) -> Iterator[tuple[str, Expr, str]]:
        """The checks on the model's own tables."""
        namer = Namer()
        for table, groups in self._tables.items():
            for name, select, message in table.checks(self.stats, groups):
                yield namer.numbered(name), select, message

    def checks(self, *, brief: bool) -> Iterator[tuple[str, Expr, str]]:
        """The name, the SELECT and the message of each check on what the training rows see.

        To be `brief`, it trusts hashed ids to fill two folds. Only a handful of rows can fail to, and they get NULL.
        """
        training = self.row.roles.training
        is_trusted = brief and training.scheme == "kfold" and not (training.fold_column or training.group)
        if self.stats.slot and not is_trusted:
            yield from self.scheme.checks()
        is_fair = self._kind is not Scheme
        subtracted = [view for view in self._demand.views if is_fair and scheme_for(view, self._kind) is LeaveOneOut]
        if issubclass(self._kind, EarlierTimes) and self._schemes[self._kind].wanted.summed:
            subtracted.append("labels")
        has_variances = any(table.has_variances for table in self._tables)
        yield from precision_checks(self.scheme, subtracted, has_variances=has_variances)

    def _answer(self, request: Expr) -> Expr | None:
        if isinstance(request, InTraining):
            return self.answer(request.value if self.training else request.otherwise)
        if isinstance(request, Operation) and request.arguments[1] == Scale():
            value, scale = self.answer(request.arguments[0]), self.scheme.scale
            return value * scale if scale else value
        if isinstance(request, Now):
            assert self.timeline
            return (
                self.timeline.time.value if self.training else self.timeline.now if self.timed else self.timeline.last
            )
        if not isinstance(request, Seen | Lookup):
            return None
        value = self._seen_by(request, training=self.training)
        view = request.view if isinstance(request, Seen) else request.table.view
        if self.timeline and self.timed and not self.training and view != "all":
            return when(self.timeline.is_own_time, self._seen_by(request, training=True), value)
        return value

    def _seen_by(self, request: Seen | Lookup, *, training: bool) -> Expr:
        if isinstance(request, Lookup):
            return self._look_up(request, self._scheme_for(request.table, training=training))
        scheme = self._scheme_for(request, training=training)
        value = scheme.seen(request.measure, self._coded(request.group) if scheme.slot else request.group)
        is_there = training or request.view == "all" or (request.group == ALL_ROWS and type(scheme) is Scheme)
        return value if is_there or not request.measure.adds else value.or_else()

    def _look_up(self, lookup: Lookup, scheme: Scheme) -> Expr:
        table, group = lookup.table, lookup.group
        keys = group.keys * table.by_category
        if not table.is_fitted:
            return Joined(Join(self._stack(table, scheme), keys), lookup.column)
        if scheme.slot:
            join = scheme.join(self._stack(table, scheme), self._coded(group), by_category=table.by_category)
            return Joined(join, lookup.column)
        variant = table.variant if table.name in self.stats.varied else None
        value = Joined(Join(self._models_tables[table.name], keys, group, variant), lookup.column)
        if isinstance(scheme, LeaveOneOut) and isinstance(table, Summary):
            including, without = (
                table.terms(self.row.of(table.target), partial(each.seen, group=group), None)[lookup.column]
                for each in (self._schemes[Scheme], scheme)
            )
            return value - (including - without)
        return value
