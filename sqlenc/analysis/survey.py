"""Looks at a source before anything is written: refuses bad rows, and learns the facts that the compiler needs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

from sqlenc.analysis.labels import declared_label, find_label, number_measures
from sqlenc.compiler.derived import Derivation
from sqlenc.compiler.dialects import Dialect
from sqlenc.compiler.expressions import call, d, sql
from sqlenc.compiler.facts import Batch, Facts, Kind, Source, as_value
from sqlenc.compiler.inputs import NUMERIC, Inputs
from sqlenc.compiler.options import MAX_FOLDS, Target
from sqlenc.compiler.plan import SOURCE, ref
from sqlenc.compiler.queries import Rows
from sqlenc.encoders.base import MAX_COLUMNS, Probe
from sqlenc.encoders.vocabulary import Coded
from sqlenc.engines.base import Ask, extremes, wide_kinds
from sqlenc.errors import DataError, SpecError, listed
from sqlenc.spec import Spec
from sqlenc.spec.document import Location

Measures = Mapping[object, Sequence[Any]]  # lists of aggregates in SQL, or of their values, each under any key


@dataclass(frozen=True)
class Rule:
    """No row may meet `condition`."""

    column: str
    condition: str
    problem: str
    fix: str


def fitted_kinds(spec: Spec, source: Source, columns: Sequence[str]) -> Facts:
    """The facts that need no look at the rows."""
    declared = Source("`types`", spec.types)
    split = {name for encoding, feature in spec.features if encoding.splits for name in feature.columns}
    kinds: dict[str, Kind] = {}
    for name in columns:
        arrives = source.kind(name)
        kinds[name] = "text" if name in split else declared.kind(name) if declared.find(name) else arrives
    written = {name: spec.derive[name] for name in source.derived if spec.derive[name].sql}
    reads = Derivation(written, spec.where).reads
    in_sql = {name: kind for name, kind in source.columns.items() if name in written or reads(name)}
    return Facts(in_sql | kinds, tuple(source.columns))


def survey(spec: Spec, source: Source, dialect: Dialect, ask: Ask | None) -> tuple[Facts, Batch]:
    """Check training rows and learn from them. Without `ask`, the spec must give all that is needed."""
    facts = fitted_kinds(spec, source, spec.training_columns)
    typed = [name for name in spec.types if name not in spec.derive]  # a derived column is made only if it is used
    for name in [*typed, *(spec.keep if isinstance(spec.keep, tuple) else ())]:
        source.require(name)
    if spec.training.chronological:
        _check_durations(spec, facts)
    if ask:
        facts = _with_exact_kinds(spec, Inputs(spec.roles, facts, source, dialect), ask)
    derived = {name: spec.derive.get(source.require(name)) for name in spec.monotonic_columns}
    special = {name: len(each.special) for name, each in derived.items() if each and each.special}
    facts = replace(facts, orders=dict(_orders(spec, Inputs(spec.roles, facts, source, dialect), ask)), special=special)
    inputs = Inputs(spec.roles, facts, source, dialect)
    if ask:
        # A column of numbers is safe to measure before it has been checked, which saves a pass over the rows.
        numeric = [target for target in spec.read_targets if source.kind(target.column) in NUMERIC]
        batch, found = _checked(spec, inputs, ask, {each: number_measures(each, inputs) for each in numeric})
        labels = {each.column: find_label(each, inputs, ask, found.get(each, ())) for each in spec.read_targets}
    else:
        batch, labels = Batch(0), {each.column: declared_label(each, inputs) for each in spec.read_targets}
    facts = replace(facts, labels=labels, edges={name: tuple(edges) for name, edges in source.edges.items()})
    for encoding, target in ((each, target.column) for each in spec.encoders for target in spec.targets_of(each)):
        if (task := labels[target].task) not in encoding.tasks:
            raise SpecError(
                f"{encoding.type} needs a {' or '.join(encoding.tasks)} target, but the task for {target!r} is {task}. "
                f"Use target, {'give the encoder a `target` of its own, ' * bool(spec.targets[1:])}"
                "or set the target's `task`."
            )
    probe = Probe(inputs, ask)
    vocabularies = {feature.id: encoding.survey(probe, feature) for encoding, feature in spec.features}
    facts = replace(facts, vocabularies={name: each for name, each in vocabularies.items() if each})
    if spec.training.fold_column and not all(encoding.additive for encoding in spec.encoders):
        facts = replace(facts, folds=_folds(spec.training.fold_column, inputs, ask))
    return facts, batch


def _with_exact_kinds(spec: Spec, inputs: Inputs, ask: Ask) -> Facts:
    """The facts, with the kinds of the fractional keys decided by their values."""
    survey, source, facts = inputs.sql.survey, inputs.source, inputs.facts
    probes, declared, measures = {}, Source("`types`", spec.types), (spec.training.time, spec.roles.weight)
    for name in filter(
        None,
        [*spec.scoring_columns, *spec.measured("distinct"), *spec.ids, spec.training.group, spec.training.fold_column],
    ):
        if facts.kinds[name] == "float" and not declared.find(name) and name not in measures:
            found = source.require(name)
            probe = survey.kind_of_decimal if source.forms.get(found) == "decimal" else survey.kind_of_float
            probes[name] = probe(inputs.sql.values.column(found))
    answers = ask(survey.measured(ref(SOURCE), list(probes.values())))[0] if probes else ()
    kinds = dict(zip(probes, answers, strict=True))
    wide = {name: source.require(name) for name in kinds if kinds[name] == "wide"}
    whole = wide_kinds(inputs.d, ref(SOURCE), list(wide.values()), ask)
    return replace(facts, kinds=facts.kinds | kinds | {name: whole[found] for name, found in wide.items()})


def _orders(spec: Spec, inputs: Inputs, ask: Ask | None) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """The order that the source declares for a column whose categories are numbered or pooled."""
    coded = [feature for each, feature in spec.features if isinstance(each, Coded) and not each.splits]
    pooled = spec.monotonic_columns
    for name in dict.fromkeys([*(name for feature in coded for name in feature.columns), *pooled]):
        levels = inputs.source.orders.get(found := inputs.source.require(name), ())
        if ask and inputs.source.forms.get(found) == "enum":
            levels = [level for (level,) in ask(inputs.sql.survey.levels(ref(SOURCE), inputs.column(name)[0]))]
        order = tuple(as_value(level, inputs.facts.kinds[name], f"The levels of {name!r}") for level in levels)
        if not order or (name not in pooled and list(order) == sorted(order)):  # type: ignore[type-var]
            continue
        if len(order) > MAX_COLUMNS:
            raise DataError(f"{name!r} declares an order of over {MAX_COLUMNS:,} values. Give it as plain text.")
        yield name, order


def _folds(column: str, inputs: Inputs, ask: Ask | None) -> tuple[Any, ...]:
    if ask is None:
        raise SpecError(f"joint and quantile depend on the values of {column!r}. Give a SOURCE, or use `folds`.")
    kind = inputs.facts.kinds[column]
    found = ask(inputs.sql.survey.tally(ref(SOURCE), inputs.key_sql(column), kind, MAX_FOLDS + 1))
    if len(found) > MAX_FOLDS:
        raise DataError(f"{column!r} has over {MAX_FOLDS:,} values, too many folds. Name it as `group` instead.")
    return tuple(sorted(as_value(value, kind, column) for value, _ in found))


def check_batch(spec: Spec, inputs: Inputs, ask: Ask) -> Batch:
    """Refuse rows that cannot be added to a fitted model."""
    if not ask(inputs.sql.survey.measured(ref(SOURCE), [inputs.d.count("*")]))[0][0]:
        return Batch(0)  # whose columns may be of any type
    return _checked(spec, inputs, ask, {}, updating=True)[0]


def _checked(spec: Spec, inputs: Inputs, ask: Ask, also: Measures, *, updating: bool = False) -> tuple[Batch, Measures]:
    """Refuse bad training rows. Returns what they are as a batch, and the measures that were `also` wanted."""
    numbered = len(spec.ids) == 1 and inputs.source.kind(spec.ids[0]) == inputs.id.kind == "integer"
    also = {**also, "id": extremes(inputs.d, inputs.id_sql) if numbered else []}
    rows, measured = _enforce(inputs, ask, list(training_rules(spec, inputs)), also)
    if rows == 0:
        cause = "Check the source and `where`." if spec.where else "Check the source."
        raise DataError(f"{inputs.source.label} has no rows, so there is nothing to fit. {cause}")
    times: tuple[Any, ...] = ()
    if spec.training.chronological:
        found = ask(inputs.sql.survey.measured(ref(SOURCE), extremes(inputs.d, inputs.time_sql)))[0]
        times = tuple(map(int if inputs.time.kind == "integer" else float, found))
    needs_fingerprint = updating or not (spec.keeps_ids and spec.history == "all")  # otherwise the ids themselves tell
    bounds = list(map(int, measured["id"]))
    fingerprint = _check_ids(spec, inputs, ask, rows, bounds, fingerprinted=needs_fingerprint) if spec.ids else None
    return Batch(rows, fingerprint, times=times), measured


def _check_ids(
    spec: Spec, inputs: Inputs, ask: Ask, rows: int, bounds: Sequence[int], *, fingerprinted: bool
) -> int | None:
    """Refuse repeated ids. Integers whose `bounds` are close together are quicker to count."""
    key, dense = inputs.id, bounds and bounds[1] - bounds[0] < min(64 * rows, 10**9)
    measures = [d.count_distinct_between(key, *bounds) if dense else sql.survey.distinct_count(key)]
    if fingerprinted:
        measures.append(call("sum", inputs.random(inputs.integer(), "batch")))
    ids, *fingerprint = ask(inputs.alone(sql.survey.measured(Rows.for_(*measures), measures)))[0]
    if ids < rows:
        commonest = ask(inputs.sql.survey.tally(ref(SOURCE), inputs.id_sql, key.kind, 5))
        repeated = listed(repr(value) for value, count in commonest if count > 1)
        raise DataError(
            f"{inputs.source.label}: the id column {'|'.join(spec.ids)!r} has duplicates, such as {repeated}. "
            "Remove the repeated rows, or name a unique column, or a list of columns, as `id`."
        )
    return int(fingerprint[0]) if fingerprint else None


def check_new_rows(spec: Spec, inputs: Inputs, ask: Ask) -> None:
    """Refuse rows that cannot be scored."""
    if rules := list(category_rules(spec, inputs)):
        _enforce(inputs, ask, rules)


def check_times(inputs: Inputs, ask: Ask) -> None:
    if rules := list(time_rules(inputs, str(inputs.roles.training.time))):
        _enforce(inputs, ask, rules)


def _check_durations(spec: Spec, facts: Facts) -> None:
    """Times go with durations such as 7d, and numbers with numbers."""
    time = str(spec.training.time)
    given: dict[Location, Any] = {("training", name): getattr(spec.training, name) for name in ("delay", "window")}
    given["history",] = spec.history
    for place, encoding in enumerate(spec.encoders):
        given["encoders", place, "delay"] = getattr(encoding, "delay", None)
        for name in ("windows", "half_life"):
            given |= {("encoders", place, name, at): each for at, each in enumerate(getattr(encoding, name, ()))}
    for at, duration in given.items():
        if duration not in (None, 0, "all", "none") and (facts.kinds[time] in NUMERIC) == isinstance(duration, str):
            is_text = isinstance(duration, str)
            held, wanted = ("numbers", "a number in its units") if is_text else ("times", "a duration such as '7d'")
            raise spec.fault(at, f"this is {duration!r}, but {time!r} holds {held}. Give {wanted}")


def _enforce(inputs: Inputs, ask: Ask, rules: list[Rule], also: Measures | None = None) -> tuple[int, Measures]:
    """Test every rule in one pass, and return the number of rows and the measures that are `also` wanted."""
    survey, source, also = inputs.sql.survey, inputs.source, also or {}
    measures = [inputs.d.count("*"), *(survey.rows_where(rule.condition) for rule in rules), *chain(*also.values())]
    answers = iter(ask(survey.measured(ref(SOURCE), measures))[0])
    rows = int(next(answers))
    for rule, count in zip(rules, answers, strict=False):
        if count:
            position = source.position and inputs.sql.values.column(source.position)
            found = ask(survey.offenders(ref(SOURCE), rule.condition, inputs.column(rule.column)[0], position))
            values = listed(dict.fromkeys(repr(row[0]) for row in found if row[0] is not None))
            details = [values] * bool(values) + ([f"first in row {found[0][1] + 1:,}"] if position else [])
            raise DataError(
                f"{source.label}: column {rule.column!r} {rule.problem} in {count:,} row{'s' * (count > 1)}"
                f"{' (' + '; '.join(details) + ')' if details else ''}. {rule.fix}"
            )
    return rows, {name: list(islice(answers, len(wanted))) for name, wanted in also.items()}


def _conversion(inputs: Inputs, column: str, kind: Kind, problem: str = "", fix: str = "") -> Iterator[Rule]:
    value, arrives = inputs.column(column)
    is_decimal = inputs.source.forms.get(inputs.source.require(column)) == "decimal"
    if is_decimal and arrives == kind == "float" and inputs.facts.exact_numbers:
        arrives = "integer"  # like one, it may be too large for a double to tell from its neighbour
    if lost := inputs.sql.values.lost(value, arrives, kind):
        problem = problem or f"is read as {kind}, but has {arrives} values that do not convert exactly"
        yield Rule(column, lost, problem, fix or "Correct them, or fit with another type for it under `types`.")


def _whole(inputs: Inputs, column: str) -> Iterator[Rule]:
    """Engines spell fractions differently, so only whole numbers can be hashed."""
    if inputs.facts.kinds[column] == "float":
        problem = "is hashed, but has numbers that are not whole or are beyond 2^53"
        yield from _conversion(inputs, column, "integer", problem, "Store it as text or as integers.")


def _derived_rules(spec: Spec, inputs: Inputs) -> Iterator[Rule]:
    for name in inputs.source.derived:
        column, origin = spec.derive[name], str(spec.derive[name].origin)
        if column.clean:
            yield from _conversion(inputs, origin, "text", f"is cleaned into {name!r}, but is not text", "Convert it.")
        elif column.bins and inputs.source.kind(origin) not in NUMERIC:
            fix = "Correct them; for a file, say how it spells missing values and decimals (--null, --decimal)."
            yield from _conversion(inputs, origin, "float", f"is binned into {name!r}, but has no number", fix)
        elif column.part:
            problem = f"gives {name!r} its {column.part}, but has no time such as 2024-01-31 09:30:00"
            yield from _conversion(inputs, origin, "timestamp", problem, "Convert it first, as `sql` in `derive` can.")


def category_rules(spec: Spec, inputs: Inputs) -> Iterator[Rule]:
    yield from _derived_rules(spec, inputs)
    for column in spec.scoring_columns:
        yield from _conversion(inputs, column, inputs.facts.kinds[column])
    for column in dict.fromkeys(name for each, feature in spec.features if each.hashes for name in feature.columns):
        yield from _whole(inputs, column)
    for column in dict.fromkeys(name for each, feature in spec.features if each.splits for name in feature.columns):
        fix = "Join each list into text with the encoder's separator."
        yield Rule(column, inputs.sql.survey.is_list(inputs.key_sql(column)), "holds lists, not delimited text,", fix)


def scoring_rules(spec: Spec, inputs: Inputs, *, timed: bool) -> Iterator[Rule]:
    """For new rows, which are `timed` if each is scored as of its time."""
    yield from category_rules(spec, inputs)
    if timed:
        yield from time_rules(inputs, str(spec.training.time))


def training_rules(spec: Spec, inputs: Inputs) -> Iterator[Rule]:
    survey, training, kinds = inputs.sql.survey, spec.training, inputs.facts.kinds
    yield from category_rules(spec, inputs)
    required = {"weight": spec.roles.weight, "time": training.time, "fold": training.fold_column}
    for role, column in [*(("id", name) for name in spec.ids), *required.items()]:
        if column:
            fix = f"Every row needs its {role}: fill them in, or drop those rows."
            yield Rule(column, inputs.sql.values.absent(*inputs.column(column)), "is NULL", fix)
    for column in filter(None, [*spec.ids, training.group, training.fold_column]):
        yield from _conversion(inputs, column, kinds[column])
        yield from _whole(inputs, column) if column != training.fold_column else ()
    for column in spec.measured("distinct"):
        yield from _conversion(inputs, column, kinds[column])
    for column in spec.numbers:
        yield from _number_rules(inputs, column)
    if training.time:
        yield from time_rules(inputs, training.time)
    if weight := spec.roles.weight:
        yield from _number_rules(inputs, weight)
        yield Rule(weight, survey.negative(inputs.weight_sql), "is negative", "A weight must be 0 or more.")
    if weight and not spec.roles.counts:
        yield Rule(weight, survey.tiny(inputs.weight_sql), "is below 1e-100", "Raise those weights, or set them to 0.")
    for target in spec.read_targets:
        yield from _target_rules(target, inputs)


def _number_rules(inputs: Inputs, column: str) -> Iterator[Rule]:
    value, kind = inputs.column(column)
    if kind not in (*NUMERIC, "boolean"):
        fix = "Correct them; for a file, say how it spells missing values and decimals (--null, --decimal)."
        yield from _conversion(inputs, column, "float", "should hold numbers, but has something else", fix)
    if kind in ("float", "text"):
        infinite = inputs.sql.survey.infinite(inputs.sql.values.number(value, kind))
        yield Rule(column, infinite, "is infinite (or beyond 1e100)", "Correct those values, or drop the rows.")


def time_rules(inputs: Inputs, column: str) -> Iterator[Rule]:
    kind, arrives = inputs.facts.kinds[column], inputs.source.kind(column)
    if kind == "boolean":
        raise DataError(
            f"{inputs.source.label}: {column!r} is true or false. `time` needs timestamps, dates or numbers."
        )
    if kind in NUMERIC:
        yield from _conversion(inputs, column, kind)
        yield from _number_rules(inputs, column)
    else:
        problem = "should hold times such as 2024-01-31 or 2024-01-31 09:30:00, but has something else"
        yield from _conversion(
            inputs, column, arrives if arrives == "date" else "timestamp", problem, "Convert it first."
        )


def _target_rules(target: Target, inputs: Inputs) -> Iterator[Rule]:
    column = target.column
    label, kind = inputs.facts.labels.get(column), inputs.facts.kinds[column]
    if kind in NUMERIC or (label.task if label else target.task) == "regression":
        yield from _number_rules(inputs, column)
    if label and label.classes:  # a batch for a fitted model
        yield from _conversion(inputs, column, label.kind)
        outside = inputs.sql.survey.outside(inputs.sql.values.key(*inputs.column(column), label.kind), label.classes)
        yield Rule(column, outside, "has a class that the model lacks", "A model's classes are fixed: fit it anew.")
