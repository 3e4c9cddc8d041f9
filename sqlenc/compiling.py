"""Turns a spec, and what is known of a source, into a plan: the encoders ask, and then a planner answers."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from sqlenc.compiler.coded import Gathered
from sqlenc.compiler.dialects import Dialect
from sqlenc.compiler.expressions import Expr, Text, d, needs_of, sql
from sqlenc.compiler.facts import Facts, Source
from sqlenc.compiler.ids import counted_ids, relabel_checks
from sqlenc.compiler.inputs import Coding, Inputs
from sqlenc.compiler.joins import Columns, Joined, in_parts, select_rows
from sqlenc.compiler.names import output_names
from sqlenc.compiler.plan import Check, Column, Plan, Shape
from sqlenc.compiler.planner import Planner
from sqlenc.compiler.queries import Provided, Query, Statements, Writing
from sqlenc.compiler.requests import ALL_ROWS, Grouping
from sqlenc.compiler.row import Row
from sqlenc.compiler.schemes import BeforeCutoff
from sqlenc.compiler.timeline import Timeline
from sqlenc.encoders.base import Encoding, Entry, Output, check_width
from sqlenc.errors import DataError, listed
from sqlenc.spec import Spec

Checks = Iterable[tuple[str, Expr, str]]  # the name, the SELECT and the message of each


@dataclass(frozen=True, eq=False)
class Compiler:
    spec: Spec
    facts: Facts
    source: Source
    dialect: Dialect
    stored: Mapping[str, Expr | None] | None = None  # see Writing; by default, all the tables that a fit makes
    may_build: bool = True  # whether a plan may make tables; otherwise each of its queries stands alone
    copy_rows: bool = False  # whether the source may give other rows when it is read again
    updating: bool = False
    raises: bool = False  # whether a check raises its own error, as it must in a script
    timed: bool = True  # whether new rows that have the time column may need the model's history
    appends: bool = False  # whether an update writes only its own part of the history and the ids
    keeps_ids: bool = False
    coding: Coding | None = None  # given if keys are to be coded

    @cached_property
    def _identity(self) -> str:
        """Compilers that are given the same make the same plans. Text tells 1 from 1.0 and from true."""
        return repr(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Compiler) and (self._identity, self.dialect) == (other._identity, other.dialect)

    def __hash__(self) -> int:
        return hash(self._identity)

    @cached_property
    def row(self) -> Row:
        return Row(Inputs(self.spec.roles, self.facts, self.source, self.dialect, self.coding), updating=self.updating)

    def rows_of(self, encoding: Encoding) -> list[Row]:
        """An encoder gives its outputs once for each of these."""
        rows = [self.row.of(target.column) for target in self.spec.targets_of(encoding)] or [self.row]
        return [row.within(*each) for each in self.spec.spans_of(encoding).items() for row in rows] or rows

    def _encoded(self, encoding: Encoding, place: int) -> Iterator[Output]:
        for row in self.rows_of(encoding):
            span = row.span or self.spec.training.span
            covered = f" It covers: {span}." if self.spec.spans_of(encoding) else ""
            for output in encoding.encode(row, encoding.features(place)):
                yield replace(output, description=output.description + covered) if covered else output

    @cached_property
    def outputs(self) -> dict[Column, Output]:
        """The first pass: each encoded column, and what it is made of."""
        found: list[tuple[int, Output]] = []
        for place, encoding in enumerate(self.spec.encoders):
            outputs, order = self._encoded(encoding, place), {path: at for at, path in enumerate(encoding.paths)}
            found += [(place, each) for each in sorted(outputs, key=lambda output: order.get(output.inputs, 0))]
            check_width(self.row.inputs, len(found), "The spec", "Use target, count or hash for the widest columns.")
        names = output_names([output.parts for _, output in found], () if self.spec.sparse else self.facts.taken)
        return {
            Column(name, output.kind, output.description, place, output.inputs): output
            for name, (place, output) in zip(names, found, strict=True)
        }

    @cached_property
    def _requests(self) -> list[Expr]:
        rows = {id(encoding): self.rows_of(encoding) for encoding in self.spec.encoders}
        extras = [
            each
            for encoding, feature in self.spec.features
            for row in rows[id(encoding)]
            for each in encoding.extras(row, feature)
        ]
        return [*(output.value for output in self.outputs.values()), *extras]

    def planner(
        self, *also: Expr, training: bool = False, timed: bool = False, timeline: type[Timeline] = Timeline
    ) -> Planner:
        groups: list[Grouping] = [self.row.inputs.grouping(path) for path in self.spec.counted]
        requests = [*self._requests, *also]
        return Planner(
            self.row, requests, groups, training=training, timed=timed, appends=self.appends, timeline=timeline
        )

    @property
    def is_timed(self) -> bool:
        """Whether new rows are scored as of their times."""
        has_time = self.spec.spans and self.source.find(str(self.spec.training.time))
        return bool(has_time and self.timed and self.facts.is_timed)

    def fit(self, shape: Shape | None = None) -> Plan:
        """The steps that fit the model, or update it, and given a `shape` the encoded training rows."""
        return _plan(self, Compiler._fit, shape)

    def _fit(self, shape: Shape | None) -> Plan:
        planner = self.planner(training=shape is not None)
        if shape is None:
            plan = self.plan(planner, None, relabel_checks(planner) if self.source.sign else (), fitting=True)
        else:
            plan = self._encode(planner, shape, planner.checks(brief=self.raises), list(self.outputs), fitting=True)
        return replace(plan, model_columns=tuple(self.outputs))

    def score(self, shape: Shape = "table", only: Collection[str] | None = None) -> Plan:
        """New rows, encoded from the fitted tables: with all the columns, or `only` some."""
        return _plan(self, Compiler._score, shape, None if only is None else frozenset(only))

    def _score(self, shape: Shape, only: Collection[str] | None) -> Plan:
        planner = self.planner(timed=self.is_timed)
        checks = [
            *self._unseen_checks(planner),
            *(planner.timeline.checks() if planner.timeline and planner.timed else ()),
        ]
        return self._encode(
            planner, shape, checks, [each for each in self.outputs if only is None or each.name in only]
        )

    def replay(self, shape: Shape) -> Plan:
        """Rows that the model has counted, encoded from its history as the training rows that they are."""
        spec = self.spec.model_copy(update={"training": self.spec.training.model_copy(update={"as_of": "row"})})
        compiler = replace(self, spec=spec)
        planner = compiler.planner(training=True, timed=True)
        return compiler._encode(
            planner, shape, planner.timeline.checks() if planner.timeline else (), list(compiler.outputs)
        )

    def unlabelled(self) -> "Compiler":
        """A compiler for rows like the training rows, but without the columns that only training needs."""
        spec, source = self.spec, self.source
        derived, names = (
            spec.derivation(scoring=True),
            (*spec.roles.targets, spec.roles.weight, spec.training.fold_column),
        )
        gone = {source.find(name) for name in names if name and not derived.reads(name)} | set(source.derived)
        gone -= {source.find(name) for name in (*spec.scoring_columns, *derived.columns)}
        columns = {name: kind for name, kind in source.columns.items() if name not in gone}
        return replace(self, source=replace(source, columns=columns, derived=tuple(derived.columns)))

    def derived(self, table: str, *, training: bool) -> str | None:
        """The SELECT that makes a plan's source of `table`, if the spec has `derive` or `where`."""
        wanted = self.spec.derivation(scoring=not training, source=self.source)
        return wanted.select(table, self.source, self.facts.edges, self.dialect) if wanted else None

    def plan(self, planner: Planner, result: Expr | None, checks: Checks = (), *, fitting: bool = False) -> Plan:
        """The statements for a result and its checks, and when `fitting` for the model."""
        stored = {} if fitting else self.stored or dict.fromkeys(each.name for each in planner.model)
        writing = Writing(
            self.dialect, self.source, self.may_indent, self.may_build, self.copy_rows, bool(self.coding), stored
        )
        finals = {
            Query(name, "", _raising(select, message) if self.raises else select): message
            for name, select, message in [*(planner.limits() if fitting else ()), *checks]
        }
        output = Query("result", "", result) if result else None
        gathered = planner.cells if isinstance(planner.cells, Gathered) else None
        queries = [*finals, *(gathered.gathers if gathered else ()), *filter(None, [output])]
        written = Statements(
            writing,
            queries,
            [
                *planner.model,
                *([counted_ids(self.row, self.spec.scoring_columns, appends=self.appends)] if self.keeps_ids else []),
            ]
            if fitting
            else (),
        )
        found = tuple(Check(query.name, written.select(query), message) for query, message in finals.items())
        plan = Plan(written.steps, found, written.select(output) if output else None)
        return replace(plan, coded=gathered.outside_sql(written)) if gathered else plan

    @cached_property
    def may_indent(self) -> bool:
        """Indenting would change a literal that holds a line break, as those that split on white space do."""
        texts = repr((self.spec, self.facts, self.source.columns, self.source.words))
        return "\\n" not in texts and not any(each.splits and each.hashes for each in self.spec.encoders)

    def _unseen_checks(self, planner: Planner) -> Iterator[tuple[str, Expr, str]]:
        for encoding, feature in self.spec.features:
            if encoding.unseen == "error" and (known := encoding.known(self.row, feature)):
                keys = {key.column: key.value for key in self.row.inputs.grouping(feature.columns).keys}
                unseen = Query("unseen", "", select_rows(keys, sql.survey.is_not(planner.answer(known))))
                message = (
                    f"{self.source.label}: column {str(feature)!r} has {{found}}, which training did not have, and "
                    f"{encoding.type} is set to `unseen: error`. Correct the value, or fit on rows that have it."
                )
                yield f"seen_{feature.stem}_{encoding.type}", sql.select.first(unseen, list(keys)), message

    def _kept(self, columns: Sequence[Column]) -> tuple[str, ...]:
        kept, encoded = self.spec.kept(self.source), {column.name.casefold() for column in columns}
        if clashes := [name for name in kept if name.casefold() in encoded]:
            raise DataError(
                f"{self.source.label} already has {listed(map(repr, clashes))}, which the model would add. "
                "Was it encoded before? Drop or rename those columns."
            )
        check_width(self.row.inputs, len(kept) + len(columns), "The spec", "Pass on fewer columns with `keep`.")
        return kept

    def _encode(
        self, planner: Planner, shape: Shape, checks: Checks, columns: Sequence[Column], *, fitting: bool = False
    ) -> Plan:
        inputs, source, kept, width = self.row.inputs, self.source, self._kept(columns), 0
        position = inputs.passed(source.position) if source.position else None
        order = position if shape != "table" else None
        if shape == "matrix" or self.spec.sparse:
            result, width = self._entries(planner, shape, kept, order)
        else:
            passed = {self.dialect.quote(name): inputs.passed(source.verbatim.get(name, name)) for name in kept}
            if position and shape == "beside":
                derived = {self.dialect.quote(name): inputs.passed(name) for name in kept if name in source.derived}
                passed, order = {position.name: position, **derived}, None
            values = {self.dialect.sql.values.name(each.name): self.outputs[each].value for each in columns}
            hints = {name: " ".join(self.outputs[each].parts[1:]) for name, each in zip(values, columns, strict=True)}
            result = self._select(planner, passed, values, hints, order)
        if planner.training:
            columns = [replace(each, kind=self.outputs[each].training_kind or each.kind) for each in columns]
        plan = self.plan(planner, result, checks, fitting=fitting)
        return replace(plan, columns=tuple(columns), kept=kept, width=width)

    def _select(
        self, planner: Planner, passed: Columns, values: Columns, hints: dict[str, str], order: Expr | None = None
    ) -> Expr:
        """A row of `passed` and `values` for each row that is output."""
        inputs, training = self.row.inputs, planner.training
        values = {name: planner.answer(value) for name, value in values.items()}
        where = BeforeCutoff.is_output(inputs) if isinstance(planner.scheme, BeforeCutoff) else None
        if self.coding or (training and len({*planner.scheme.wanted.groups} - {ALL_ROWS}) > 1):  # one shares nothing
            values = planner.cells.columns(values, hints)
        if isinstance(planner.cells, Gathered):
            gathered = [value.name for value in values.values() if isinstance(value, Provided)]
            planner.cells.outputs = tuple(gathered) if len(gathered) == len(values) and not where else ()
        values = in_parts(values, self.dialect, inputs.row_key(checked_id=training), len(passed))
        if self.coding and not needs_of(Joined, values.values()):
            order = None  # only a join would disturb it
        return select_rows({**passed, **values}, where, order)

    def _entries(self, planner: Planner, shape: Shape, kept: Sequence[str], order: Expr | None) -> tuple[Expr, int]:
        """The SELECT of a row for each entry of a sparse matrix, and the matrix's width."""
        inputs = self.row.inputs
        by_id = bool(kept) and shape != "matrix"
        if not (by_id or self.source.position):
            raise DataError(f"The sparse layout must say which row of {self.source.label} it means. Name an `id`.")
        keys = {f"row_key_{place}": name for place, name in enumerate(kept if by_id else [str(self.source.position)])}
        row = {key: inputs.passed(name) for key, name in keys.items()}
        row |= {"place": order} if order and shape != "matrix" else {}  # type: ignore[dict-item]

        entries: list[tuple[int, Entry]] = []
        width = 0
        for place, encoding in enumerate(self.spec.encoders):
            outputs = [output for column, output in self.outputs.items() if column.encoder == place]
            for span, block in encoding.entries(self.row, encoding.features(place), outputs):
                entries += [(width, entry) for entry in block]
                width += span
        lists, entries = [], entries or [(0, Entry(Text("0")))]
        # An entry that stands for several multiplies the rows, so it has a SELECT to itself.
        for some in [
            [each for each in entries if not each[1].several],
            *([each] for each in entries if each[1].several),
        ]:
            values: dict[str, Expr] = {}
            for at, (start, entry) in enumerate(some):
                bucket = entry.bucket + start if entry.bucket else Text(str(start))
                values |= {f"bucket_{at}": d.as_integer(bucket), f"amount_{at}": d.as_double(entry.amount)}
            encoded = Query(
                "encoded_rows",
                "Each row's entries.",
                self._select(planner, row, values, dict.fromkeys(values, "entry")),
            )
            lists += [sql.sparse.entry(encoded, list(row), at) for at in range(len(some))]
        listed_ = sql.select.union(lists)
        if shape == "matrix":
            return listed_, width
        names = {key: self.dialect.quote(name if by_id else self.dialect.fold("row")) for key, name in keys.items()}
        return sql.sparse.filled(Query("entries", "", listed_), list(names.items()), bool(order)), width


def _raising(check: Expr, message: str) -> Expr:
    return sql.survey.stop_at_fault(
        Query("found", "", check), [(d.count("*") > 0, message.replace("{found}", "a value"))]
    )


@lru_cache(maxsize=16)
def _plan(compiler: Compiler, method: Callable[..., Plan], *arguments: object) -> Plan:
    """Compiling is a fifth of a small run, and cross-validation or a service asks for one plan again and again."""
    return method(compiler, *arguments)
