"""Decides the task and the classes from the target's values."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from sqlenc.compiler.facts import Kind, Label, Value, as_value
from sqlenc.compiler.inputs import NUMERIC, Inputs
from sqlenc.compiler.options import MAX_CLASSES, Target
from sqlenc.compiler.plan import SOURCE, ref
from sqlenc.engines.base import Ask, extremes
from sqlenc.errors import DataError, SpecError, listed, suggest

_ANSWERS = [("no", "yes"), ("false", "true"), ("0", "1")]
_GAPS = ("", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n")
_NUMBER_LIKE = re.compile(r"\s*[-+]?[$€£]?[.,]?\d[\d.,' ]*([eE][-+]?\d+)?\s*%?\s*")


def number_measures(target: Target, inputs: Inputs) -> list[str]:
    """Three measures tell a regression from 0 and 1, without grouping by what may be millions of values."""
    survey, number = inputs.sql.survey, inputs.sql.values.number(*inputs.column(target.column))
    return [*extremes(inputs.d, number), survey.rows_where(survey.outside(number, (0, 1)))]


def find_label(target: Target, inputs: Inputs, ask: Ask, measured: Sequence[Any] = ()) -> Label:
    """`measured` has the values of `number_measures`, if they are already known."""
    survey, kind = inputs.sql.survey, inputs.facts.kinds[target.column]
    where = f"{inputs.source.label}: the target {target.column!r}"
    as_number = target.task == "regression" or (kind in NUMERIC and not _names_classes(target))
    tally: dict[Value, int] = {}
    if as_number:
        lowest, highest, others = measured or ask(survey.measured(ref(SOURCE), number_measures(target, inputs)))[0]
        tally = {} if lowest is None else dict.fromkeys([lowest, highest], 1)
    else:
        found = ask(survey.tally(ref(SOURCE), inputs.key_sql(target.column), kind, MAX_CLASSES + 1))
        tally = {as_value(value, kind, where): count for value, count in found}
    if not tally:
        raise DataError(f"{where} is NULL in every row, so there is nothing to learn from. Check the column.")
    if len(tally) == 1 and not (target.classes or target.task == "regression"):
        raise DataError(f"{where} has one class only, {next(iter(tally))!r}. Fit on rows where it varies.")
    if as_number:
        return Label("regression", kind) if others or target.task else Label("binary", kind, (0, 1), (1,))
    if kind == "text" and not _names_classes(target):
        _refuse_numbers_as_text(tally, where)
    if not (target.classes or target.task == "multiclass"):
        _refuse_gaps_as_classes(target, tally, where)
    if len(tally) > MAX_CLASSES:
        raise DataError(f"{where} has over {MAX_CLASSES} classes. Merge some, or set `task: regression` for a number.")
    classes = _declared_classes(target, kind) or tuple(sorted(tally))  # type: ignore[type-var]
    if unlisted := [value for value in tally if value not in classes]:
        raise DataError(f"{where} has {listed(map(repr, unlisted))}, which `classes` lacks. Add them, or fix the rows.")
    return _classified(target, kind, classes, where)


def declared_label(target: Target, inputs: Inputs) -> Label:
    """The label when there is no source to look at."""
    kind, where = inputs.facts.kinds[target.column], f"The target {target.column!r}"
    if target.task == "regression":
        return Label("regression", kind)
    if classes := _declared_classes(target, kind):
        return _classified(target, kind, classes, where)
    if kind == "boolean":
        return _classified(target, kind, ("false", "true"), where)
    if kind in NUMERIC and target.task == "binary" and target.positive is None:
        return Label("binary", kind, (0, 1), (1,))
    needed = "`task`" if kind in NUMERIC and not _names_classes(target) else "`classes`"
    raise SpecError(f"{where} cannot be read without its {needed}. Give that under `target`, or give a SOURCE.")


def affirmative(classes: Iterable[Value]) -> str | None:
    """The word that counts as 1, if the classes are yes and no or the like."""
    words = set(map(_word, classes))
    return next((yes for no, yes in _ANSWERS if words == {no, yes}), None)


def _word(value: Value) -> str:
    return str(value).lower().removesuffix(".0")


def _names_classes(target: Target) -> bool:
    return bool(target.task or target.classes) or target.positive is not None


def _declared_classes(target: Target, kind: Kind) -> tuple[Value, ...]:
    return tuple(dict.fromkeys(as_value(value, kind, "target.classes") for value in target.classes or ()))


def _refuse_numbers_as_text(tally: dict[Value, int], where: str) -> None:
    numbers = [value for value in tally if _NUMBER_LIKE.fullmatch(str(value))]
    if 2 * sum(tally[value] for value in numbers) > sum(tally.values()) or 2 * len(numbers) > len(tally):
        odd = [value for value in tally if not re.fullmatch(r"-?\d+(\.\d+)?", str(value))] or numbers
        raise DataError(
            f"{where} is text, but mostly numbers; it has {listed(map(repr, odd))}. If they are numbers, convert them "
            "(for a file, see --null and --decimal). If they are classes, set the target's `task`."
        )


def _refuse_gaps_as_classes(target: Target, tally: dict[Value, int], where: str) -> None:
    gaps = [value for value in tally if str(value).strip().lower() in _GAPS and value != target.positive]
    if gaps and (target.positive is not None or target.task or len(tally) - len(gaps) <= 2):
        raise DataError(
            f"{where} has {listed(map(repr, gaps))}, which would count as a class. If it means missing, make it NULL "
            "(for a file, with --null). If it is a class, list all of them in the target's `classes`."
        )


def _classified(target: Target, kind: Kind, classes: tuple[Value, ...], where: str) -> Label:
    if target.task == "multiclass":
        return Label("multiclass", kind, classes)
    words, answer = {value: _word(value) for value in classes}, affirmative(classes)
    if target.positive is not None:
        positive = as_value(target.positive, kind, "target.positive")
        alike = tuple(value for value in classes if answer and words[value] == str(positive).lower())
        if not (alike or positive in classes):
            raise DataError(
                f"{where} has no class {positive!r} to be `positive`. {suggest(positive, map(str, classes))}"
            )
        positives = alike or (positive,)
    elif answer:
        positives = tuple(value for value in classes if words[value] == answer)
    elif len(classes) > 2 and target.task is None:
        return Label("multiclass", kind, classes)
    else:
        raise DataError(
            f"{where} has the classes {listed(map(repr, classes))}. Say which counts as 1, as in "
            f"`target: {{column: {target.column}, positive: {classes[-1]}}}`."
        )
    return Label("binary", kind, (*(value for value in classes if value not in positives), *positives), positives)
