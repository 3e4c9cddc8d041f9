"""The ways of grouping rows that a search tries: columns as they are, cleaned, in bins, and the parts of times."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from sqlenc.analysis.codes import BINS, FEW_TO_BIN, SURE, number_sql
from sqlenc.analysis.profile import Content, Profile
from sqlenc.analysis.sample import Draw, Sample, Test
from sqlenc.compiler.inputs import Inputs
from sqlenc.compiler.names import Namer
from sqlenc.compiler.plan import SOURCE, ref
from sqlenc.engines.workspace import Workspace
from sqlenc.errors import SpecError

_PARTS = ("hour", "weekday", "day", "month")
_STEPS = ("trim", "lower", "spaces")
_ROWS_FOR_ALL_BINS = 10_000  # with fewer, a number gets half as many


@dataclass(frozen=True)
class Candidate:
    """A source column as it is, or a column derived from one."""

    name: str  # in the spec
    origin: Profile
    derive: Mapping[str, Any] = field(default_factory=dict)
    is_category: bool = False  # the others are encoded only if they explain something


class Candidates:
    """The candidates of a source, each under the name of its column in a sample."""

    def __init__(self, work: Workspace, inputs: Inputs, draw: Draw, contents: Mapping[Profile, Content]) -> None:
        self._work, self._inputs, self._draw, self._sql = work, inputs, draw, inputs.sql
        self._namer = Namer(inputs.source.columns)
        self.keys: dict[str, Candidate] = {}
        self._categories: dict[str, str] = {}
        self._bins: dict[str, tuple[str, int]] = {}
        self.numbers: dict[str, str] = {}
        for column, content in contents.items():
            if content in ("category", "prose"):
                self._add_category(column, is_category=content == "category")
            elif content in ("number", "code") and (column.kind != "text" or column.numbers == column.present):
                self._add_number(column, is_category=content == "code")
            elif content == "time" and column.kind in ("date", "timestamp", "text"):
                self._add_parts(column)

    def sample(self) -> Sample:
        return Sample(self._work, self._draw, self._categories, self._bins, self.numbers, stored=True)

    def _add(self, column: Profile, ending: str = "", *, is_category: bool = False, **derive: Any) -> str:
        name = self._namer.numbered(f"{column.name}_{ending}") if derive else column.name
        self.keys[key := f"key_{len(self.keys)}"] = Candidate(name, column, derive, is_category)
        return key

    def _key_sql(self, column: Profile) -> str:
        return str(self._sql.profile.key(*self._inputs.column(column.name)))

    def _add_category(self, column: Profile, *, is_category: bool) -> None:
        if column.kind == "text" and (steps := self._cleaning(column)):
            key = self._add(column, "clean", is_category=is_category, clean=steps)
            self._categories[key] = self._cleaned(self._key_sql(column), steps)
        else:
            self._categories[self._add(column, is_category=is_category)] = self._key_sql(column)

    def _add_number(self, column: Profile, *, is_category: bool) -> None:
        self.numbers[f"number_{len(self.numbers)}"] = number = number_sql(self._inputs, column.name)
        if is_category or column.distinct <= FEW_TO_BIN:
            self._categories[self._add(column, is_category=is_category)] = self._key_sql(column)
        if column.distinct > FEW_TO_BIN:
            bins = BINS if self._draw.rows >= _ROWS_FOR_ALL_BINS else BINS // 2
            self._bins[self._add(column, "bin", bins=bins)] = number, bins

    def _add_parts(self, column: Profile) -> None:
        sql = self._sql
        epoch = sql.derived.epoch(*self._inputs.column(column.name))
        if column.kind == "text":
            ((times,),) = self._work.ask(sql.survey.measured(ref(SOURCE), [self._work.d.count(epoch)]))
            if times < column.present:
                return
        for part in _PARTS[column.kind == "date" :]:
            self._categories[self._add(column, part, part=part)] = sql.derived.part(epoch, part)

    def _cleaned(self, key: str, steps: list[str]) -> str:
        d = self._work.d
        return str(d.exact(d.as_text(self._sql.derived.cleaned(key, steps))))

    def _cleaning(self, column: Profile) -> list[str]:
        """The steps that merge some spellings; none if the label differs between the spellings of one value."""
        sql, key, steps = self._sql, self._key_sql(column), []
        for step in _STEPS:
            with suppress(SpecError):  # the engine cannot do it
                self._cleaned(key, [step])
                steps.append(step)
        trials = [steps, *([other for other in steps if other != step] for step in steps)]
        counts = [sql.survey.distinct_count(self._cleaned("source.found", each)) for each in trials]
        fewest, *without = self._work.ask(sql.survey.measured(sql.search.values(ref(SOURCE), key), counts))[0]
        if fewest == column.distinct:
            return []
        steps = [step for step, count in zip(steps, without, strict=True) if count > fewest] or steps
        spellings = {"spelled": key, "cleaned": self._cleaned(key, steps)}
        with Sample(self._work, self._draw, spellings, {}, {}, stored=False) as sample:
            (found,) = sample.screen([Test(("spelled",), ("cleaned",))])
        return [] if found.chance < SURE else steps
