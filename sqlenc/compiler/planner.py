"""The second pass: decides which tables answer the encoders' requests. Like requests share one."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

from sqlenc.compiler.cells import ByCell
from sqlenc.compiler.coded import CodedStatistics, DecodedStatistics, Dictionary, Gathered, folds_of
from sqlenc.compiler.expressions import Expr, Operation, needs_of, rewriter, sql
from sqlenc.compiler.joins import Join, Joined
from sqlenc.compiler.precision import precision_checks
from sqlenc.compiler.queries import Query
from sqlenc.compiler.requests import ALL_ROWS, Grouping, InTraining, Scale, Seen, View
from sqlenc.compiler.row import Row
from sqlenc.compiler.schemes import (
    EarlierTimes,
    FinalWindow,
    LeaveOneOut,
    OtherFolds,
    Scheme,
    Wanted,
    scheme_for,
    training_scheme,
)
from sqlenc.compiler.stacks import Statistics, keys_of, united
from sqlenc.compiler.tables import Lookup, Summary, Table


class Planner:
    """Answers `requests` for training rows or for new ones. The model counts the `groups` too."""

    def __init__(self, row: Row, requests: Sequence[Expr], groups: Iterable[Grouping], *, training: bool) -> None:
        self.row, self.training, inputs = row, training, row.inputs
        seen = needs_of(Seen, requests)
        self._tables: defaultdict[Table, list[Grouping]] = defaultdict(list)
        self.lookups = list(dict.fromkeys(replace(each, column="") for each in needs_of(Lookup, requests)))
        for lookup in self.lookups:
            self._tables[lookup.table].append(lookup.group)
        summaries = [(table, groups) for table, groups in self._tables.items() if isinstance(table, Summary)]
        for table, summed in summaries:
            seen += [Seen(measure, group, table.view) for measure in table.measures(row) for group in summed]

        def wanted(views: Sequence[str]) -> Wanted:
            shown = [each for each in seen if each.view in views]
            groups, measures = (
                list(dict.fromkeys(getattr(each, part) for each in shown)) for part in ("group", "measure")
            )
            return Wanted(groups, measures, any(table.view in views for table, _ in summaries))

        # Folds need an id, so the scheme is left out if nothing asks for what it hides.
        self._kind = training_scheme(inputs) if training else Scheme
        self._views = {each.view for each in seen} | {table.view for table in self._tables}
        is_used = not self._views.isdisjoint(self._kind.views)
        slot = self._kind.slot_of(inputs) if is_used or inputs.roles.training.scheme == "holdout" else None
        trailing = wanted(Scheme.views).groups and inputs.roles.training.trailing
        self.stats = Statistics(
            row,
            list(dict.fromkeys([*groups, *(each.group for each in seen if each.group != ALL_ROWS), ALL_ROWS])),
            list(dict.fromkeys([*row.measures, *(each.measure for each in seen)])),
            inputs.time if trailing else slot,
            {name for name, count in Counter(table.name for table in self._tables).items() if count > 1},
        )
        self._dictionary = Dictionary(inputs, self._numbered()) if inputs.coding else None
        counted = self.stats
        if self._dictionary:
            counted = CodedStatistics(self.stats, self._dictionary, folds_of(inputs, slot))
            self.stats = DecodedStatistics(self.stats, self._dictionary, counted)
        self._schemes = {kind: kind(self.stats, wanted(kind.views)) for kind in (Scheme, FinalWindow, LeaveOneOut)}
        if self._kind not in self._schemes:  # it has slots, so its tables are large, and no part of the model
            own = wanted(self._kind.views)
            self._schemes[self._kind] = self._kind(counted, replace(own, groups=list(map(self._coded, own.groups))))
        self.scheme = self._schemes[self._kind]
        self.cells = Gathered(self.scheme, self._dictionary) if self._dictionary else ByCell(self.scheme)
        self._scoring = self._schemes[FinalWindow if trailing else Scheme]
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
        return replace(table.build(scheme, groups), name=name)

    def _scheme_for(self, view: View, *, training: bool) -> Scheme:
        scoring = self._schemes[Scheme] if view == "all" else self._scoring
        return self._schemes[scheme_for(view, self._kind)] if training and self._kind is not Scheme else scoring

    @cached_property
    def _models_tables(self) -> dict[str, Query]:
        """The fitted tables that encoders asked for, by name."""
        named: defaultdict[str, list[tuple[Query, str | None]]] = defaultdict(list)
        for table in filter(lambda table: table.is_fitted, self._tables):
            scheme = self._scheme_for(table.view, training=self.training)
            if isinstance(scheme, OtherFolds):  # which works it out for all rows along with the folds
                by_fold = self._stack(table, scheme)
                keys = by_fold.keys[:-1]
                stack = replace(by_fold, select=sql.stacks.of_all_rows(by_fold, keys, by_fold.columns), keys=keys)
                stack = replace(stack, description="The same from all rows, which is what new rows get.")
            else:
                stack = self._stack(table, self._scheme_for(table.view, training=False))
            if self._dictionary and table.view != "all":
                stack = self._dictionary.decoded(stack, keys_of(self._tables[table]))
            named[table.name].append((stack, table.variant))
        return {name: replace(united(name, parts), storage="fitted") for name, parts in named.items()}

    @property
    def model(self) -> list[Query]:
        """The tables that make up the model."""
        windows = self._scoring.tables if isinstance(self._scoring, FinalWindow) else ()
        return [*filter(None, [self.row.origin]), self.stats.totals, *windows, *self._models_tables.values()]

    def checks(self, *, brief: bool) -> Iterator[tuple[str, Expr, str]]:
        """The name, the SELECT and the message of each check on what the training rows see.

        To be `brief`, it trusts hashed ids to fill two folds. Only a handful of rows can fail to, and they get NULL.
        """
        training = self.row.roles.training
        is_trusted = brief and training.scheme == "kfold" and not (training.fold_column or training.group)
        if self.stats.slot and not is_trusted:
            yield from self.scheme.checks()
        subtracted = [view for view in self._views if isinstance(self._scheme_for(view, training=True), LeaveOneOut)]
        if isinstance(self.scheme, EarlierTimes) and self.scheme.wanted.summed:
            subtracted.append("labels")
        has_variances = any(table.has_variances for table in self._tables)
        yield from precision_checks(self.scheme, subtracted, has_variances=has_variances)

    def _answer(self, request: Expr) -> Expr | None:
        if isinstance(request, InTraining):
            return self.answer(request.value if self.training else request.otherwise)
        if isinstance(request, Operation) and request.arguments[1] == Scale():
            value, scale = self.answer(request.arguments[0]), self.scheme.scale
            return value * scale if scale else value
        if isinstance(request, Seen):
            scheme = self._scheme_for(request.view, training=self.training)
            value = scheme.seen(request.measure, self._coded(request.group) if scheme.slot else request.group)
            is_there = self.training or request.view == "all" or (request.group == ALL_ROWS and type(scheme) is Scheme)
            return value if is_there or not request.measure.adds else value.or_else()
        return self._look_up(request) if isinstance(request, Lookup) else None

    def _look_up(self, lookup: Lookup) -> Expr:
        table, group = lookup.table, lookup.group
        scheme, keys = self._scheme_for(table.view, training=self.training), group.keys * table.by_category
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
                for each in (self._scoring, scheme)
            )
            return value - (including - without)
        return value
