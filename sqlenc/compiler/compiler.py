"""Turns a spec, and what is known of a source, into a plan. It touches no database."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from sqlenc.compiler.dialects import Dialect
from sqlenc.compiler.facts import Facts, Source
from sqlenc.compiler.inputs import Inputs
from sqlenc.compiler.names import output_names
from sqlenc.compiler.output import EncodedRows, Named, with_rows
from sqlenc.compiler.plan import SOURCE, Check, Column, Plan, Select, Shape, Step, ref
from sqlenc.compiler.row import Row
from sqlenc.compiler.tables import ROWS, Tables
from sqlenc.encoders.base import Output, check_width
from sqlenc.errors import DataError, listed
from sqlenc.spec import Spec


@dataclass(frozen=True)
class Compiler:
    spec: Spec
    facts: Facts
    source: Source
    dialect: Dialect

    def fit(self, shape: Shape | None = None) -> Plan:
        """The steps that fit the model and, given a `shape`, the encoded training rows."""
        return _Job(self, fitting=True).plan(shape)

    def update(self) -> Plan:
        """The steps that fit the model anew from its previous tables and a batch."""
        return _Job(self, fitting=True, updating=True).plan(None)

    def score(self, shape: Shape = "table") -> Plan:
        """New rows, encoded from the fitted tables."""
        return _Job(self, fitting=False).plan(shape)

    def unlabelled(self) -> "Compiler":
        """A compiler for rows like the training rows, but without the columns that only training needs."""
        spec, source = self.spec, self.source
        needed = {source.find(name) for name in spec.scoring_columns}
        gone = {
            source.find(name) for name in (spec.roles.target, spec.roles.weight, spec.training.fold_column) if name
        } - needed
        columns = {name: kind for name, kind in source.columns.items() if name not in gone}
        return replace(self, source=replace(source, columns=columns))

    def new_row(self, *, updating: bool = False, compact: bool = False) -> Row:
        """A row under the fitted model, from which further queries can be built."""
        inputs = Inputs(self.spec.roles, self.facts, self.source, self.dialect)
        return Row(Tables(inputs, updating=updating), training=False, compact=compact)


class _Job:
    """One compilation."""

    def __init__(self, compiler: Compiler, *, fitting: bool, updating: bool = False) -> None:
        self.compiler, self.spec, self.source, self.fitting = compiler, compiler.spec, compiler.source, fitting
        self.d, self.sql = compiler.dialect, compiler.dialect.sql
        self.new_row = compiler.new_row(updating=updating)
        self.tables, self.inputs, self.scope = self.new_row.tables, self.new_row.inputs, self.new_row.scope

    def plan(self, shape: Shape | None) -> Plan:
        # The model is whatever new rows need, so those are always encoded first.
        row, (columns, values) = self.new_row, self._encode(self.new_row)
        model_columns, unseen = columns, list(self._unseen_checks())
        if self.fitting and not self.tables.updating:
            self._stack()
        if shape and (self.fitting or shape == "compact"):
            self.scope.forget_joins()
            row = Row(self.tables, training=self.fitting, compact=shape == "compact")
            columns, values = self._encode(row)
        checks = unseen if not self.fitting else self._scheme_checks(row) if shape else []
        kept = self._kept(columns) if shape else ()
        fitted = self.tables.fitted_names() if self.fitting else []
        wanted = [*fitted, *(name for check in checks for name in check.select.refs)]
        if shape is None:
            steps = with_rows(self.tables, self._render(wanted))
            return Plan(tuple(steps), (), columns, columns, (), None)
        if self.spec.sparse:
            steps, result = self._sparse(row, shape, wanted, kept)
        else:
            encoded = [
                (self.sql.values.name(column.name), value) for column, value in zip(columns, values, strict=True)
            ]
            steps, result = self._dense(row, shape, wanted, kept, encoded, checks)
        return Plan(
            tuple(steps), tuple(checks), columns, model_columns, kept, Select.parse(result), bool(self.spec.sparse)
        )

    def _stack(self) -> None:
        """Columns that have the same kind and the same formulas share their steps."""
        encoders: dict[tuple[str, ...], set[int]] = defaultdict(set)
        for place, encoding in enumerate(self.spec.encoders):
            for columns in encoding.columns if encoding.by_cell else ():
                encoders[columns].add(place)
        alike: dict[Hashable, list[tuple[str, ...]]] = defaultdict(list)
        for columns, places in encoders.items():
            alike[frozenset(places), *(key.kind for key in self.inputs.keys(columns))].append(columns)
        for features in alike.values():
            for start in range(0, len(features), self.d.max_stack):
                if len(some := features[start : start + self.d.max_stack]) > 1:
                    self.tables.stack(some)

    def _encode(self, row: Row) -> tuple[tuple[Column, ...], list[str]]:
        """The encoded columns, and the SQL for each."""
        outputs: list[tuple[int, Output]] = []
        if sparse := self.spec.sparse:
            inputs = tuple(self.spec.encoded_columns)
            meanings = {"bucket": "A hash bucket that the row fills.", "value": "What the row adds to the bucket."}
            return tuple(Column(name, "integer", text, 0, inputs, sparse.size) for name, text in meanings.items()), []
        for place, encoding in enumerate(self.spec.encoders):
            outputs += [(place, output) for output in encoding.encode(row, encoding.features(place))]
            check_width(self.inputs, len(outputs), "The spec", "Use target, count or hash for the widest columns.")
        names = output_names([output.parts for _, output in outputs], self.compiler.facts.taken)
        columns = tuple(
            Column(name, output.kind, output.description, place, output.inputs, output.span)
            for name, (place, output) in zip(names, outputs, strict=True)
        )
        return columns, [output.sql for _, output in outputs]

    def _kept(self, columns: Sequence[Column]) -> tuple[str, ...]:
        spec, source = self.spec, self.source
        identity = {source.find(spec.id)} if spec.id else set()
        if spec.sparse or spec.keep == "none":
            chosen = identity
        elif spec.keep == "all":
            chosen = set(source.columns)
        elif spec.keep == "rest":
            weight = {source.find(spec.roles.weight)} if spec.roles.weight else set()
            chosen = set(source.columns) - {source.find(name) for name in spec.encoded_columns} | identity | weight
        else:
            chosen = {source.find(name) for name in spec.keep} | identity
        kept = tuple(name for name in source.columns if name in chosen)
        encoded = {column.name.casefold() for column in columns}
        if clashes := [name for name in kept if name.casefold() in encoded]:
            raise DataError(
                f"{source.label} already has {listed(map(repr, clashes))}, which the model would add. "
                "Was it encoded before? Drop or rename those columns."
            )
        check_width(self.inputs, len(kept) + len(columns), "The spec", "Pass on fewer columns with `keep`.")
        return kept

    def _scheme_checks(self, row: Row) -> list[Check]:
        splits = self.spec.supervised or self.spec.training.scheme == "holdout"
        return [*(row.scheme.checks() if splits else []), *self._precision_checks(row)]

    def _precision_checks(self, row: Row) -> Iterator[Check]:
        """Where a row's sums are a total less a part, values that would leave too few digits are refused."""
        roles, label, schemes, encoders = (
            self.inputs.roles,
            self.inputs.facts.label,
            self.sql.schemes,
            self.spec.encoders,
        )
        scheme, rows = roles.training.scheme, ref(ROWS)
        pools = scheme == "expanding" and any(each.supervised and getattr(each, "min_count", 0) for each in encoders)
        subtracts = pools or (scheme == "leave_one_out" and self.spec.supervised)
        by_fold = scheme in ("kfold", "holdout")
        if label and label.task == "regression":
            message = (
                f"{self.source.label}: the target {roles.target!r} has a value of size {{found}}, so far from the rest "
                "that their sums would lose digits. Correct or cap it, or use the target's logarithm."
            )
            if subtracts or (by_fold and not roles.weight):
                yield Check("label_size", Select.parse(schemes.huge_label(rows, self.inputs.label)), message)
            if by_fold and any(getattr(each, "smoothing", 0) in (None, "auto") for each in encoders):
                assert row.scheme.slot
                select = schemes.distant_label(rows, self.inputs.label, row.scheme.slot.value, row.scheme.where)
                yield Check("label_spread", Select.parse(select), message)
        counted = (
            roles.counts
            and scheme != "in_sample"
            and not roles.training.time
            and any(each.type == "count" for each in encoders)
        )
        if roles.weight and (subtracts or counted):
            most = 1e9 if roles.counts else 1e5
            message = (
                f"{self.source.label}: the weights in {roles.weight!r} ({{found}}) differ over {most:,.0f}-fold, "
                f"so that under {scheme} the light ones would lose digits. Raise those, or set them to 0."
            )
            yield Check("weights", Select.parse(schemes.uneven_weights(rows, self.inputs.weight, most)), message)

    def _unseen_checks(self) -> Iterator[Check]:
        row = self.new_row
        for encoding, feature in self.spec.features:
            if encoding.unseen == "error" and (known := encoding.known(row, feature)):
                of = self.tables.grouping(feature.columns)
                keys = [key.value for key in of.keys]
                where = self.sql.survey.is_not(known)
                select = self.scope.select(ref(SOURCE), [(key, key) for key in keys], where=where, order=keys, limit=1)
                message = (
                    f"{self.source.label}: column {str(feature)!r} has {{found}}, which training did not have, and "
                    f"{encoding.type} is set to `unseen: error`. Correct the value, or fit on rows that have it."
                )
                yield Check(f"seen_{of.name}_{encoding.type}", Select.parse(select), message)

    def _render(self, wanted: Sequence[str]) -> list[Step]:
        return self.tables.render(wanted, fitting=self.fitting)

    def _dense(
        self, row: Row, shape: Shape, wanted: list[str], kept: Sequence[str], encoded: list[Named], checks: list[Check]
    ) -> tuple[list[Step], str]:
        """The steps and the SELECT that give one output row for each source row."""
        quote, source, training = self.d.quote, self.source, self.spec.training
        position = [quote(source.position)] if source.position else []
        if shape in ("beside", "compact"):
            passed = [(name, name) for name in position]
        else:
            passed = [(quote(name), quote(source.verbatim.get(name, name))) for name in kept]
        where = row.scheme.where if training.scheme == "holdout" else None
        key = self.inputs.row_key(checked_id=self.fitting)
        rows = EncodedRows(self.tables, passed, encoded, where, position if shape == "ordered" else [], key)
        checked = [
            name
            for check in checks
            if ROWS in check.select.refs
            for name in self.scope.named_in("".join(check.select.parts))
        ]
        return rows.build(
            self._render([*rows.lookups, *wanted]), row.scheme.slot if self.spec.supervised else None, checked
        )

    def _sparse(self, row: Row, shape: Shape, wanted: list[str], kept: Sequence[str]) -> tuple[list[Step], str]:
        """The steps and the SELECT that give one output row for each bucket that a source row fills."""
        assert self.spec.sparse
        quote, source = self.d.quote, self.source
        position = source.position and quote(source.position)
        if kept and shape != "compact":
            identity = [(quote(name), quote(name)) for name in kept]
        elif position:
            identity = [(position if shape == "compact" else self.sql.values.name("row"), position)]
        else:
            raise DataError(
                f"The sparse layout must say which row of {source.label} it means. Name an `id` in the spec."
            )
        entries = self.spec.sparse.entries(row, self.spec.sparse.features(0))
        order = position if shape != "table" else None
        result = self.sql.hashing.sparse(ref(ROWS), identity, entries, order)
        carried = list(dict.fromkeys([*(column for _, column in identity), *([order] if order else [])]))
        steps = self._render([*wanted, *Select.parse(result).refs])
        return with_rows(self.tables, steps, carried, self.scope.named_in(result)), result
