"""Models of one row that measure what is wrong with the rows, so that dbt's own tests refuse what sqlenc refuses."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from sqlenc.analysis.survey import Rule, scoring_rules, training_rules
from sqlenc.compiler.expressions import Expr, Text, sql
from sqlenc.compiler.inputs import NUMERIC, Inputs
from sqlenc.compiler.joins import runs, select_rows
from sqlenc.compiler.names import Namer, identifier
from sqlenc.compiler.plan import SOURCE, Check, ref
from sqlenc.compiler.queries import Query, query_of
from sqlenc.compiling import Compiler
from sqlenc.encoders.codes import Digits
from sqlenc.encoders.vocabulary import Coded
from sqlenc.model.categories import path_of

FITTED = "fitted"  # the ref of the model that holds the fit
_EXPORT_AGAIN = "Export again, from a sample that is up to date."


@dataclass(frozen=True)
class Fault:
    """A column of a checks model. A test expects it to be 0, or if it is a share to be at most `limit`."""

    name: str
    description: str
    warns: bool = False
    limit: float | None = None


def message_of(check: Check) -> str:
    return check.message.replace("{found}", "a value")


class Sheet:
    """One model of checks, as it is put together: scans of one row each, side by side."""

    def __init__(self, compiler: Compiler) -> None:
        self.compiler, self.spec, self.inputs = compiler, compiler.spec, compiler.row.inputs
        self.sql, self.faults = compiler.dialect.sql, list[Fault]()
        self._names = Namer(compiler.source.columns)
        self._measures: dict[str, str] = {}  # of the source's rows
        self._scans: list[Query] = []

    @property
    def select(self) -> Expr:
        scans = [Query("faults", "", sql.select.rows(ref(SOURCE), "source", [], self._measures))]
        scans = scans * bool(self._measures) + self._scans
        return sql.checks.side_by_side(scans) if scans[1:] else scans[0].select

    def _fault(self, wanted: str, description: str, warns: bool = False, limit: float | None = None) -> str:
        self.faults.append(Fault(self._names.claim(identifier(wanted, 50)), description, warns, limit))
        return self.faults[-1].name

    def _measure(self, column: str, problem: str, description: str, value: str, *, warns: bool = False) -> None:
        if value not in self._measures.values():
            self._measures[self._fault(f"{column and identifier(column)} {problem}", description, warns)] = value

    def _rules(self, rules: Iterable[Rule], *, warns: bool = False) -> None:
        for rule in rules:
            description = f"The number of rows in which {rule.column} {rule.problem}. {rule.fix}"
            value = self.sql.survey.rows_where(rule.condition)
            self._measure(rule.column, re.split("[,(]", rule.problem)[0], description, value, warns=warns)

    def _repeats(self) -> None:
        if ids := ", ".join(self.spec.ids):
            description = f"The number of rows that repeat an earlier {ids}."
            self._measure(ids, "repeats", description, self.sql.survey.repeats(self.inputs.id_sql))

    def _numbers(self, columns: Iterable[str | None]) -> Iterator[Rule]:
        """A sample cannot tell that the warehouse holds text, where a cast would make 007 and 7 one value."""
        source = self.compiler.source
        for name in map(source.require, filter(None, columns)):
            if (kind := source.columns[name]) in NUMERIC and name not in source.derived:
                condition = self.sql.checks.misspelled(self.sql.values.column(name), kind)
                problem = f"is no plain {'integer' if kind == 'integer' else 'number'}, as it was in the sample"
                yield Rule(name, condition, problem, "Give it the type text under `types`, and export again.")

    def for_training(self, cast: Sequence[str]) -> "Sheet":
        """What must hold before a fit starts. The `cast` columns are given their sample's types in the output."""
        spec, facts, inputs, survey = self.spec, self.compiler.facts, self.inputs, self.sql.survey
        self._measure("", "has no rows", "1 if there are no training rows.", self.sql.checks.is_empty())
        self._rules(training_rules(spec, Inputs(spec.roles, replace(facts, labels={}), inputs.source, inputs.d)))
        self._rules(
            self._numbers(
                [
                    *spec.scoring_columns,
                    *spec.measured("distinct"),
                    spec.training.group,
                    spec.training.fold_column,
                    *cast,
                ]
            )
        )
        self._repeats()
        for target in spec.read_targets:
            name, label, value = target.column, facts.labels[target.column], inputs.label_sql(target.column)
            if target.classes or target.task == "regression":
                self._measure(
                    name, "is all null", f"1 if {name} is NULL in every row.", self.sql.checks.is_empty(value)
                )
            else:
                description = f"1 if {name} has fewer than two values."
                self._measure(
                    name, "never varies", description, self.sql.checks.is_constant(value, bool(label.classes))
                )
            if label.classes:
                # A target of 0 and 1 is averaged as it stands, so any other number would spoil every class's encoding.
                refused = target.classes or (label.task == "binary" and target.positive is None)
                fix = "Correct them, or change `target` in the spec." if refused else _EXPORT_AGAIN
                outside = survey.outside(self.sql.values.key(*inputs.column(name), label.kind), label.classes)
                self._rules([Rule(name, outside, "has new classes", fix)], warns=not refused)
        if (column := spec.training.fold_column) and facts.folds:
            outside = survey.outside(inputs.key_sql(column), facts.folds)
            self._rules([Rule(column, outside, "has new folds", _EXPORT_AGAIN)])
        self._vocabularies()
        return self

    def _vocabularies(self) -> None:
        """Compares each vocabulary that came from the sample with the one that the training rows would give."""
        scanned = set()
        for encoding, feature in self.spec.features:
            vocabulary = self.compiler.facts.vocabularies.get(feature.id)
            if not (isinstance(encoding, Coded) and vocabulary) or encoding.listed(feature):
                continue
            frozen: object = vocabulary
            macro, what = sql.checks.changed_codes, f"codes of {feature} that have come or gone since the export"
            if isinstance(encoding, Digits):
                frozen, macro = encoding.capacity(self.compiler.row, feature), sql.checks.excess_codes
                what = f"codes of {feature} that its digits cannot spell, and that count as unseen"
            elif not (encoding.min_count or encoding.max_categories or encoding.splits):
                keys = list(map(self.inputs.key_sql, feature.columns))
                value = self.sql.checks.unlisted(keys, vocabulary.categories)
                description = f"The number of rows whose {feature} has no column of its own. {_EXPORT_AGAIN}"
                self._measure(feature.stem, "vocabulary is stale", description, value, warns=True)
                continue
            if (identity := (feature.columns, encoding.codes, encoding.splits, frozen)) not in scanned:
                scanned.add(identity)
                wanted, codes = (
                    f"{identifier(feature.stem)} vocabulary is stale",
                    encoding.source_codes(self.inputs, feature),
                )
                name = self._fault(wanted, f"The number of {what}. {_EXPORT_AGAIN}", True)
                self._scans.append(Query("vocabulary", "", macro(name, codes, codes.keys, frozen)))

    def for_scoring(self, cast: Sequence[str], checks_ids: bool, fingerprint: str, max_unseen: float) -> "Sheet":
        """What must hold before new rows are encoded."""
        spec, inputs = self.spec, self.inputs
        self._rules(scoring_rules(spec, inputs, timed=self.compiler.is_timed))
        self._rules(self._numbers([*spec.scoring_columns, *cast]))
        if checks_ids:
            for name in spec.ids:
                absent = self.sql.values.absent(*inputs.column(name))
                self._rules([Rule(name, absent, "is NULL", "Every row needs its id.")])
            self._repeats()
        for check in self.compiler.score().checks:
            name = self._fault(f"check {check.name}", f"Above 0, this means: {message_of(check)}")
            count = {name: Text(inputs.d.count("*"))}
            self._scans.append(Query("found", "", sql.select.rows(query_of(check.select), "", [], count)))
        description = "1 if the fitted table is empty, or was fitted for another version of the spec. Fit again."
        name = self._fault("needs a refit", description)
        fit = sql.checks.other_fit(name, ref(FITTED), fingerprint)
        if shares := self._unseen(max_unseen):  # beside the shares, the fit's test needs no CTE of its own
            measures = runs({name: sql.select.subquery(fit), **shares}, inputs.d)
            self._scans += [Query("unseen", "", select_rows(some)) for some in measures]
        else:
            self._scans.append(Query("fit", "", fit))
        return self

    def _unseen(self, limit: float) -> dict[str, Expr]:
        row, found = self.compiler.row, dict[Expr, str]()
        for encoding, feature in self.spec.features:
            known: Expr | None = encoding.known(row, feature)
            is_learned = isinstance(encoding, Coded) and not (encoding.splits or encoding.listed(feature))
            if encoding.other_columns or is_learned:  # with parents, only whole paths are fitted
                known = row.was_fitted(row.inputs.grouping(path_of(encoding, feature)))
            if known and encoding.unseen != "error" and known not in found:
                description = (
                    f"The share of rows whose {feature} is unknown to the fit. Above {limit:g} its test warns, and "
                    "gives the percentage. Fit again, or look for a change upstream."
                )
                found[known] = self._fault(f"{identifier(feature.stem)} unseen share", description, True, limit)
        planner = self.compiler.planner(*found)
        return {name: sql.checks.unseen_share(planner.answer(known)) for known, name in found.items()}
