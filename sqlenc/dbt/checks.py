"""Models that measure what can be wrong with the rows, so that dbt's own tests can refuse what sqlenc refuses."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlenc.analysis.survey import training_rules
from sqlenc.compiler.expressions import Expr, Text, sql
from sqlenc.compiler.inputs import Inputs
from sqlenc.compiler.joins import runs, select_rows
from sqlenc.compiler.names import Namer, identifier
from sqlenc.compiler.options import Training
from sqlenc.compiler.plan import SOURCE, Check, Plan, Select, ref
from sqlenc.compiler.planner import Planner
from sqlenc.compiler.schemes import BeforeCutoff
from sqlenc.compiling import Compiler
from sqlenc.dbt.nodes import AUDIT, CHECKS, OUTPUT, SPLIT_CHECKS, Field, Node, Role, Test
from sqlenc.encoders.codes import Digits
from sqlenc.encoders.vocabulary import Coded
from sqlenc.model.categories import path_of
from sqlenc.spec import Spec

ERROR, WARNING = Test("zero"), Test("zero", "warn")
_EXPECTED = "rows_to_encode"
_EXPORT_AGAIN = "Export again, from a sample that is up to date."

Measure = tuple[str, str]  # a column's name, and its SQL


class _Sheet:
    """One model of checks, as it is put together: scans of one row each, side by side."""

    def __init__(self, compiler: Compiler) -> None:
        self.compiler, self.spec, self.d = compiler, compiler.spec, compiler.dialect
        self.row = compiler.row
        self.inputs, self.sql, self.checks = self.row.inputs, self.d.sql, self.d.sql.checks
        self._names = Namer(compiler.source.columns)
        self._fields: list[Field] = []
        self._scans: list[tuple[str, str]] = []
        self._parts: list[Node] = []

    def field(self, wanted: str, description: str, test: Test = ERROR) -> str:
        name = self._names.claim(identifier(wanted, 50))
        self._fields.append(Field(name, description, (test,)))
        return name

    def scan(self, name: str, select: str) -> None:
        self._scans.append((self._names.claim(f"scan_{name}"), select))

    def over_rows(self, name: str, measures: Sequence[Measure]) -> None:
        if measures:
            self.scan(name, self.sql.select.rows(ref(SOURCE), "source", [], dict(measures)))

    def ask(self, name: str, select: Expr, planner: Planner | None = None) -> None:
        """A scan that may read the fitted tables."""
        alone = replace(self.compiler, may_build=False)
        result = alone.plan(planner or alone.planner(), select).result
        assert result
        self.scan(name, result.resolve(ref))

    def expected_rows(self) -> Measure:
        self._fields.append(Field(_EXPECTED, "The number of rows that are to be encoded."))
        return _EXPECTED, self.d.count("*")

    def rules(self, spec: Spec) -> list[Measure]:
        """What a survey refuses, before it knows the target's classes."""
        compiler, measures = self.compiler, {}
        inputs = Inputs(spec.roles, replace(compiler.facts, label=None), compiler.source, self.d)
        for rule in training_rules(spec, inputs):
            if rule.condition not in measures:
                wanted = f"{identifier(rule.column)} {re.split('[,(]', rule.problem)[0]}"
                name = self.field(wanted, f"The number of rows in which {rule.column} {rule.problem}. {rule.fix}")
                measures[rule.condition] = (name, self.sql.survey.rows_where(rule.condition))
        if not spec.id:
            return list(measures.values())
        name = self.field(f"{identifier(spec.id)} repeats", f"The number of rows that repeat an earlier {spec.id}.")
        return [*measures.values(), (name, self.sql.survey.repeats(inputs.key_sql(spec.id)))]

    def include(self, checks: Iterable[Check]) -> None:
        for check in checks:
            name = self.field(f"check {check.name}", f"1 means: {check.message.replace('{found}', 'a value')}")
            self.scan(name, self.checks.found(name, self._nested(name, check.select.resolve(ref))))

    def _nested(self, name: str, select: str) -> str:
        """A SELECT as a subquery. Where no subquery may start with WITH, it becomes a model of its own."""
        if not self.d.nests_with and select.startswith("with "):
            self._parts.append(Node(name, "scratch", "A part of the checks.", Select.parse(select)))
            return str(self.sql.select.everything(ref(name)))
        return re.sub(r"\n(?!\n)", "\n    ", select) if self.compiler.may_indent else select

    def node(self, name: str, role: Role, description: str) -> list[Node]:
        """The model, after its parts, if anything was measured."""
        if not self._scans:
            return []
        select = self._scans[0][1]
        if len(self._scans) > 1:
            select = self.checks.side_by_side([(scan, self._nested(scan, each)) for scan, each in self._scans])
        return [*self._parts, Node(name, role, description, Select.parse(select), tuple(self._fields))]


def training_checks(compiler: Compiler, plan: Plan) -> list[Node]:
    """What must hold before a fit replaces any fitted table."""
    sheet, split, spec = _Sheet(compiler), _Sheet(compiler), compiler.spec
    empty = sheet.field("has no rows", "1 if there are no training rows."), sheet.checks.is_empty()
    measures = [empty, *sheet.rules(spec), *_target_measures(sheet), *_fold_measures(sheet)]
    if spec.training.scheme == "holdout":
        sheet.over_rows("rows", measures)
        name, count = sheet.expected_rows()
        sheet.ask("held_out", select_rows({name: Text(count)}, BeforeCutoff.is_output(sheet.inputs)))
    else:
        sheet.over_rows("rows", [*measures, sheet.expected_rows()])
    _scan_vocabularies(sheet)
    split.include(plan.checks)
    return [
        *sheet.node(CHECKS, "checks", "What is wrong with the training rows. An error here stops the fit."),
        *split.node(SPLIT_CHECKS, "checks", "Whether the split leaves rows to learn from. If not, the fit stops."),
    ]


def _target_measures(sheet: _Sheet) -> list[Measure]:
    target, label, survey = sheet.spec.target, sheet.compiler.facts.label, sheet.sql.survey
    if not (target and label):
        return []
    column, value = identifier(target.column), sheet.inputs.label_sql
    if target.classes or target.task == "regression":
        name = sheet.field(f"{column} is all null", f"1 if {target.column} is NULL in every row.")
        measures = [(name, sheet.checks.is_empty(value))]
    else:
        name = sheet.field(f"{column} never varies", f"1 if {target.column} has fewer than two values.")
        measures = [(name, sheet.checks.is_constant(value))]
    if label.classes:
        # A target of 0 and 1 is averaged as it stands, so any other number would spoil every class's encoding.
        refused = target.classes or (label.task == "binary" and target.positive is None)
        fix = "Correct them, or change `target` in the spec." if refused else _EXPORT_AGAIN
        description = f"The number of rows whose {target.column} is not among the {len(label.classes)} classes. {fix}"
        name = sheet.field(f"{column} has new classes", description, ERROR if refused else WARNING)
        key = sheet.sql.values.key(*sheet.inputs.column(target.column), label.kind)
        measures.append((name, survey.rows_where(survey.outside(key, label.classes))))
    return measures


def _fold_measures(sheet: _Sheet) -> list[Measure]:
    column, folds, survey = sheet.spec.training.fold_column, sheet.compiler.facts.folds, sheet.sql.survey
    if not (column and folds):
        return []
    description = f"The number of rows whose {column} is not among the {len(folds)} frozen folds. {_EXPORT_AGAIN}"
    name = sheet.field(f"{identifier(column)} has new folds", description)
    return [(name, survey.rows_where(survey.outside(sheet.inputs.key_sql(column), folds)))]


def _scan_vocabularies(sheet: _Sheet) -> None:
    """Compares each vocabulary that came from the sample with the one that the training rows would give."""
    scanned = set()
    for encoding, feature in sheet.spec.features:
        vocabulary = sheet.compiler.facts.vocabularies.get(feature.id)
        if not (isinstance(encoding, Coded) and vocabulary) or encoding.listed(feature):
            continue
        codes = encoding.source_codes(sheet.inputs, feature)
        frozen: object = vocabulary
        macro, what = sql.checks.changed_codes, f"codes of {feature} that have come or gone since the export"
        if isinstance(encoding, Digits):
            frozen, macro = encoding.capacity(sheet.row, feature), sql.checks.excess_codes
            what = f"codes of {feature} that its digits cannot spell, and that count as unseen"
        if (identity := (feature.columns, encoding.codes, encoding.splits, frozen)) not in scanned:
            scanned.add(identity)
            wanted = f"{identifier(feature.stem)} vocabulary is stale"
            name = sheet.field(wanted, f"The number of {what}. {_EXPORT_AGAIN}", WARNING)
            sheet.ask(name, macro(name, codes, codes.keys, frozen))


def scoring_checks(compiler: Compiler, plan: Plan, max_unseen: float, *, incremental: bool) -> list[Node]:
    """What must hold before new rows are encoded."""
    sheet, spec = _Sheet(compiler), compiler.spec
    unused = {"target": None, "weight": None, "training": Training.model_validate({})}
    rules = sheet.rules(spec.model_copy(update=unused | {"id": spec.id if incremental else None}))
    sheet.over_rows("rows", [*rules, sheet.expected_rows()])
    sheet.include(plan.checks)
    _scan_unseen(sheet, max_unseen)
    return sheet.node(CHECKS, "checks", "What is wrong with the new rows. An error here stops the scoring.")


def _scan_unseen(sheet: _Sheet, max_unseen: float) -> None:
    row, names = sheet.row, {}
    for encoding, feature in sheet.spec.features:
        known: Expr | None = encoding.known(row, feature)
        if encoding.other_columns:  # with parents, only whole paths are fitted
            known = row.was_fitted(row.inputs.grouping(path_of(encoding, feature)))
        if known and known not in names and encoding.unseen != "error":
            description = (
                f"The share of rows whose {feature} is unknown to the fit. Above {max_unseen:g} it is a warning: "
                "fit again, or look for a change upstream."
            )
            warning = replace(WARNING, limit=max_unseen)
            names[known] = sheet.field(f"{identifier(feature.stem)} unseen share", description, warning)
    planner = sheet.compiler.planner(*names)
    shares = {name: sql.checks.unseen_share(planner.answer(known)) for known, name in names.items()}
    for some in filter(None, runs(shares, sheet.d)):
        sheet.ask("unseen", select_rows(some), planner)


def audit(compiler: Compiler, plan: Plan, *, incremental: bool = False) -> list[Node]:
    """What must hold of the tables once they are built, and is beyond a test on one of their columns."""
    sheet = _Sheet(compiler)
    keyed = {step.name: step.unique for step in plan.fitted if step.unique}
    if compiler.spec.sparse:
        keyed[OUTPUT] = row_key(compiler, plan)
    else:
        name = sheet.field("rows gained or lost", "How far the number of encoded rows is from the number given.")
        sheet.scan("rows", sheet.checks.row_difference(name, ref(OUTPUT), ref(CHECKS), _EXPECTED, incremental))
    for step, keys in keyed.items():
        name = sheet.field(f"{step} repeats keys", f"The number of keys ({', '.join(keys)}) that {step} repeats.")
        sheet.scan(step, sheet.checks.repeated_keys(name, ref(step), keys))
    return sheet.node(AUDIT, "audit", "What is wrong with the tables that were built. Only its tests read it.")


def row_key(compiler: Compiler, plan: Plan) -> tuple[str, ...]:
    """The quoted columns that identify a row of the output."""
    spec, d = compiler.spec, compiler.dialect
    assert spec.id
    bucket = [d.sql.values.name(plan.columns[0].name)] if spec.sparse else []
    return d.quote(compiler.source.require(spec.id)), *bucket
