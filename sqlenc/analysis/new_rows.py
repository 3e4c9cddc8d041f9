"""Compares new rows with the categories that a model knows, so that a known value is not quietly taken for unseen."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any

from sqlenc.analysis.survey import check_new_rows
from sqlenc.compiler.expressions import Expr, sql
from sqlenc.compiler.facts import Kind, Source
from sqlenc.compiler.inputs import Inputs
from sqlenc.compiler.plan import SOURCE, ref
from sqlenc.compiler.queries import Query
from sqlenc.compiler.requests import Grouping
from sqlenc.compiler.stacks import keys_of, stack
from sqlenc.engines.base import log
from sqlenc.errors import DataError
from sqlenc.model.categories import Categories, path_of
from sqlenc.spec import Spec

SAMPLE_ROWS = 20_000
_AT_ONCE = 200  # columns in one query
_SHOWN = 50  # the commonest unseen values, for which another spelling is looked for
_ENOUGH = 5  # unseen rows, below which their share says little
_MARGIN = 0.05
_TRUTHS = {"true": "1", "false": "0"}


@dataclass(frozen=True)
class Known:
    """Where a model holds the values of a source column."""

    name: str
    kind: Kind
    table: str  # a subquery of each `category` and its `row_count`
    is_crossed: bool  # whether the model has it only as a part of a cross
    value: str = ""  # the SQL for the key of a new row


@dataclass(frozen=True)
class Habits:
    """How a model's categories are spelled."""

    values: int
    true: str | None = None
    false: str | None = None
    padded: int = 0
    first: str | None = None


def too_many_unseen(unseen: float, lone: float, rows: int, new_rows: int) -> bool:
    """Whether a share of unseen values is beyond chance, where the share `lone` of training values occurred once."""
    spread = (lone * (1 - lone) * (1 / rows + 1 / new_rows)) ** 0.5
    return bool(unseen > lone + _MARGIN + 3 * spread)


def is_only_looked_up(spec: Spec, name: str) -> bool:
    """Whether all unseen values of a column get the same. A hash, or a list of `categories`, tells them apart."""
    readers = [each for each, feature in spec.features if name in feature.columns]
    return not any(each.hashes or getattr(each, "categories", None) for each in readers)


class NewRows:
    """Compares a workspace's source with a model's categories."""

    def __init__(self, categories: Categories) -> None:
        self._model, self._work, self._sql = categories.model, categories.work, categories.sql.new_rows
        self._categories = categories
        self._columns = {each.name: each for each in reversed(list(_known(categories)))}
        self._habits = cache(lambda name: Habits(*self._work.ask(self._sql.habits(self._columns[name]))[0]))

    def dated(self) -> list[str]:
        """The columns that were fitted as text, but hold ISO dates."""
        texts = [name for name, column in self._columns.items() if column.kind == "text"]
        return [name for name in texts if re.fullmatch(r"\d{4}-\d\d-\d\d", self._habits(name).first or "")]

    def respelled(self, source: Source, *, from_text: bool, scoring: bool) -> Source:
        """`source`, with its values read as the model spells them."""
        forms, words = dict(source.forms), {}
        for name, column in self._columns.items():
            found, arrives = source.require(name), source.kind(name)
            if arrives == column.kind and not (from_text and arrives == "text"):
                continue
            habits = self._habits(name)
            if not habits.values:
                forms |= {found: "unknown"} if scoring and is_only_looked_up(self._model.spec, name) else {}
            elif (column.kind, arrives) == ("text", "boolean"):
                words[found] = (habits.true or "true", habits.false or "false")
            elif column.kind == arrives and not habits.padded:
                forms[found] = "padded"
        return replace(source, forms=forms, words=words)

    def check(self, source: Source, rows: int, *, timed: bool) -> None:
        """Refuse rows that cannot be scored or are misspelled, and warn of those that look wrong.

        Rows that are `timed` never see their own labels.
        """
        spec, work = self._model.spec, self._work
        inputs = Inputs(spec.roles, self._model.contents.facts, source, work.d)
        columns = [replace(each, value=inputs.key_sql(each.name)) for each in reversed(self._columns.values())]
        position = source.position and inputs.sql.values.column(source.position)
        sample = self._sql.sample(ref(SOURCE), position, rows, SAMPLE_ROWS)
        try:
            check_new_rows(spec, inputs, work.ask)
        except DataError:  # fractions are never made text, but the two spellings say more than that does
            for column in columns:
                if (column.kind, source.kind(column.name)) == ("text", "float"):
                    spelled = work.d.exact(work.d.as_text(inputs.column(column.name)[0]))
                    self._refuse_misspelled(source, sample, replace(column, value=spelled), 1, 1)
            raise
        any_unseen = False
        for column, (sampled, present, unseen) in self._unseen(sample, columns if rows else []):
            any_unseen |= unseen > 0
            if column.kind == "text" and 2 * unseen > present:
                self._refuse_misspelled(source, sample, column, present, unseen)
            if unseen >= _ENOUGH:
                self._warn_of_unseen(source, column, unseen / sampled, sampled)
        may_leak = spec.supervised and spec.training.scheme != "in_sample" and not timed
        if may_leak and rows == self._model.rows and not any_unseen:
            self._warn_of_training_rows(source, columns)

    def _unseen(self, sample: str, columns: Sequence[Known]) -> Iterator[tuple[Known, Sequence[Any]]]:
        """For each column: the sampled rows, those with a value, and those that are unseen."""
        inputs = self._categories.row.inputs
        for start in range(0, len(columns), _AT_ONCE):
            some = {inputs.grouping([each.name]): each for each in columns[start : start + _AT_ONCE]}
            counts = {feature: rest for feature, *rest in self._work.ask(inputs.alone(self._compared(sample, some)))}
            yield from ((each, counts[group.name]) for group, each in some.items())

    def _compared(self, sample: str, columns: Mapping[Grouping, Known]) -> Expr:
        """Joins a stack of the columns' new values to one of their known values."""
        values = {f"key_{place}": each.value for place, each in enumerate(columns.values())}
        fresh, keys = Query("fresh", "", sql.new_rows.fresh(values, sample)), keys_of(columns)
        features = {group.name: {group.keys[0].column: name} for group, name in zip(columns, values, strict=True)}
        stacked = Query("stacked", "", stack(features, keys, {}, self._work.d.features_per_scan, lambda _: fresh))
        known = [sql.new_rows.crossed(group, keys, each.table) for group, each in columns.items() if each.is_crossed]
        if alone := [group.name for group, each in columns.items() if not each.is_crossed]:
            known.append(sql.new_rows.alone(self._categories.stack, alone, keys))
        return sql.new_rows.unseen(stacked, Query("known", "", sql.select.union(known)), keys)

    def _refuse_misspelled(self, source: Source, sample: str, column: Known, present: int, unseen: int) -> None:
        commonest = dict(map(tuple, self._work.ask(self._sql.commonest_unseen(sample, column, _SHOWN))))
        spellings = sorted({each for value in commonest for each in _other_spellings(value)})
        known = [value for (value,) in self._work.ask(self._sql.spelled_like(column, spellings))] if commonest else []
        twins = {_plain(value): value for value in known}
        if len(twins) < len(known):  # training had such spellings side by side, so they are meant to differ
            return
        misspelled = [value for value in commonest if _plain(value) in twins]
        if misspelled and 2 * unseen * sum(map(commonest.__getitem__, misspelled)) > present * sum(commonest.values()):
            new, old = misspelled[0], twins[_plain(misspelled[0])]
            show = ascii if unicodedata.normalize("NFC", new) == unicodedata.normalize("NFC", old) else repr
            raise DataError(
                f"{source.label}: most of column {column.name!r} is unseen only by its spelling: it has {show(new)} "
                f"where training had {show(old)}. Spell it as in training, or fit on rows that are spelled this way."
            )

    def _warn_of_unseen(self, source: Source, column: Known, share: float, sampled: int) -> None:
        rows, lone = (float(number or 0) for number in self._work.ask(self._sql.lone(column))[0])
        if rows and too_many_unseen(share, lone / rows, int(rows), sampled):
            log.warning(
                "%s: %.0f%% of column %r is unseen, where the training rows predict about %.0f%%. "
                "Check its values, or update the model.",
                *(source.label, 100 * share, column.name, 100 * lone / rows),
            )

    def _warn_of_training_rows(self, source: Source, columns: Sequence[Known]) -> None:
        if not any(self._work.ask(self._sql.differences(ref(SOURCE), column))[0][0] for column in columns):
            log.warning(
                "%s looks like the very rows that %r was fitted on, and here each is encoded with its own label. "
                "To train on them, use fit_transform (sqlenc fit --out).",
                *(source.label, self._model.spec.name),
            )


def _known(categories: Categories) -> Iterator[Known]:
    """Each column that the model has categories of, those that stand alone first."""
    model, size = categories.model, categories.row.plain_rows.name
    paths = dict.fromkeys(
        path_of(each, feature) for each, feature in model.spec.features if not (each.splits or each.hashes)
    )
    for path in sorted(paths, key=len):
        stats = categories.stats(path)
        for name, key in zip(path, categories.keys(path), strict=True):
            yield Known(
                name, key.kind, categories.sql.new_rows.known(stats, key.column, size, len(path) > 1), len(path) > 1
            )


def _plain(text: str) -> str:
    """What is left of a value without letter case, outer spaces, padding, and the ways to write accents and times."""
    text = unicodedata.normalize("NFC", text).strip().casefold()
    text = re.sub(
        r"^(\d{4}-\d\d-\d\d)(?:[ t](?:00:00:00|(\d\d:\d\d:\d\d))(?:\.0+)?(?:z|\+00(?::00)?)?)?$", r"\1 \2", text
    )
    text = _TRUTHS.get(text, text).strip()
    if number := re.fullmatch(r"(-?)0*(\d+?)(?:\.(\d*?)0*)?", text):
        return f"{number[1]}{number[2]}{'.' + number[3] if number[3] else ''}"
    return text


def _other_spellings(text: str) -> set[str]:
    """Those that `_plain` would make the same, as an engine lowers them. Some engines lower only ASCII letters."""
    plain = _plain(text)
    found = {text.strip(), plain, plain.upper(), plain.title(), plain.capitalize()}
    if re.fullmatch(r"-?\d+(\.\d+)?", plain):
        point = "" if "." in plain else "."
        found |= {plain.zfill(width) for width in range(16)} | {plain + point + "0" * zeros for zeros in range(1, 10)}
    found |= {word for word, number in _TRUTHS.items() if number == plain}
    if re.fullmatch(r"\d{4}-\d\d-\d\d( .*)?", plain):
        day, _, clock = plain.partition(" ")
        endings = product(" t", [clock or "00:00:00"], ["", ".000", ".000000"], ["", "z", "+00", "+00:00"])
        found |= {day + "".join(ending) for ending in endings}
    found |= {unicodedata.normalize("NFD", each) for each in found}
    return {lowered for each in found for lowered in (each.lower(), each.encode().lower().decode())}
