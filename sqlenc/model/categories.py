"""A model's own categories. They are scored with the SQL that scores new rows, so no formula is written twice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sqlenc.compiler.expressions import Expr, Text, compare, sql
from sqlenc.compiler.facts import Kind, Source
from sqlenc.compiler.inputs import NUMERIC
from sqlenc.compiler.joins import select_rows
from sqlenc.compiler.options import Span
from sqlenc.compiler.plan import PREVIOUS, SOURCE, Column, Select, ref
from sqlenc.compiler.planner import Planner
from sqlenc.compiler.queries import Key, Query
from sqlenc.compiler.row import Row
from sqlenc.compiler.tables import Lookup
from sqlenc.compiling import Compiler
from sqlenc.encoders.base import Encoding, Feature
from sqlenc.encoders.vocabulary import Coded
from sqlenc.engines.base import Subquery
from sqlenc.engines.workspace import Workspace
from sqlenc.model.manifest import Model
from sqlenc.model.migration import Format1

if TYPE_CHECKING:
    import pyarrow as pa

Path = tuple[str, ...]  # the source columns that decide a value


@dataclass(frozen=True)
class Scored:
    """Categories in their own types, the numbers that came with them, and their encoded values."""

    categories: "pa.Table"
    carried: "pa.Table"
    encoded: "pa.Table"


def path_of(encoding: Encoding, feature: Feature) -> Path:
    return feature.columns + encoding.other_columns


class Categories:
    """A model whose tables are the refs of `work`."""

    def __init__(self, model: Model, work: Workspace) -> None:
        self.model, self.work, self.sql = model, work, work.d.sql
        spec, facts = model.spec, model.contents.facts
        self._held: dict[str, Kind] = {  # as fitted tables hold them
            name: facts.kinds[name] if facts.kinds[name] in NUMERIC else "text" for name in spec.scoring_columns
        }
        self._compiler = Compiler(spec, facts, Source("The model", self._held), work.d, may_build=False, timed=False)
        self._old = Format1(self._compiler, model.contents.tables) if model.contents.layout == 1 else None
        if self._old:
            self._compiler = replace(self._compiler, stored=self._old.stacks())
        self.row = self._compiler.row

    def scorer(self, source: Source) -> Compiler:
        return replace(self._compiler, source=source, may_build=self.work.session.may_build)

    def updater(self, source: Source) -> Compiler:
        """The model's tables become the refs of those that an update adds to."""
        refs, inputs = self.work.refs, self.row.inputs
        for name, select in (self._compiler.stored or dict.fromkeys(self.model.contents.tables)).items():
            table = Subquery((), name, self.work.resolve(Select.parse(inputs.alone(select)))) if select else refs[name]
            refs[PREVIOUS + name] = table
        return replace(self.scorer(source), updating=True)

    @cached_property
    def _planner(self) -> Planner:
        return self._compiler.planner()

    def columns(self, encoding: Encoding, feature: Feature) -> list[Column]:
        """The encoded columns that this feature alone decides."""
        spec, columns = self.model.spec, () if self.model.spec.sparse else self.model.contents.columns
        return [each for each in columns if spec.encoders[each.encoder] is encoding and each.inputs == feature.columns]

    def made_from(self, encoding: Encoding, feature: Feature) -> dict[Column, Row]:
        """The same columns, each with the row that has its target and its span of time."""
        columns, rows = self.columns(encoding, feature), self._compiler.rows_of(encoding)
        if not rows[1:]:
            return dict.fromkeys(columns, rows[0])
        return dict(zip(columns, (row for row in rows for _ in encoding.encode(row, [feature])), strict=False))

    def keys(self, path: Path) -> tuple[Key, ...]:
        return self.row.inputs.grouping(path).keys

    def stats(self, path: Path, span: Span | None = None) -> str:
        """A subquery of the counts by category of a path that the model keeps; with no path, those of all rows.

        With the `span` of one of the path's outputs, they are what a row just after the training rows sees of it.
        """
        group = self.row.inputs.grouping(path)
        if span and span != Span() and (timeline := self._planner.timeline):
            select = sql.stacks.part(self._table("recent"), [group.name], timeline.variant(span))
        else:
            select = self._old.stats(group) if self._old else sql.stacks.part(ref("stats"), [group.name])
        return str(self.sql.select.subquery(self.row.inputs.alone(select)))

    @property
    def stack(self) -> Expr:
        """The table `stats`."""
        return self._table("stats")

    def _table(self, name: str) -> Expr:
        select = (self._compiler.stored or {}).get(name)
        return Query(name, "", select) if select else Text(ref(name))

    def ask(self, value: Expr) -> Any:
        """What is the same for every new row, such as a feature's m."""
        select = self._select({"answer": value}, self.sql.select.subquery(self.sql.select.one_row()))
        return self.work.session.query(select, "reading the model")[0][0]

    def _select(self, values: dict[str, Expr], table: str, where: Expr | None = None) -> str:
        answers = {name: self._planner.answer(value) for name, value in values.items()}
        result = self._compiler.plan(self._planner, select_rows(answers, where and self._planner.answer(where))).result
        assert result
        return self.work.resolve(Select.parse(result.resolve(lambda name: table if name == SOURCE else ref(name))))

    def counted(self, stats: str, path: Path, carried: Sequence[str], columns: Sequence[Column]) -> Scored:
        """Scores the categories of a table that is keyed like the stats of `path`, and has the `carried` numbers."""
        names = {f"carried__{place}": name for place, name in enumerate(carried)}
        numbers = {name: self.row.inputs.passed(held) for held, name in names.items()}
        return self._score(self.sql.categories.as_source(stats, self.keys(path), path, names), path, numbers, columns)

    def each(self, path: Path, numbers: Mapping[str, Expr], columns: Sequence[Column]) -> Scored:
        """Scores every fitted category of a path, and answers the `numbers` for it as for a new row."""
        return self._score(self._as_rows(path), path, numbers, columns)

    def _as_rows(self, path: Path) -> str:
        return str(self.sql.categories.as_source(self.stats(path), self.keys(path), path, {}))

    def coded(self, encoding: Coded, feature: Feature) -> Scored:
        """Scores the categories that have a code to themselves."""
        import pyarrow as pa

        path, columns = feature.columns, self.columns(encoding, feature)
        vocabulary = self.model.contents.facts.vocabularies.get(feature.id)
        if vocabulary and vocabulary.categories is not None:
            listed = {
                name: pa.array([each[place] for each in vocabulary.categories], _arrow_type(self._held[name]))
                for place, name in enumerate(path)
            }
            table = self.work.adopt(f"listed_{feature.id.replace('.', '_')}", pa.table(listed))
            return self._score(table.sql(self.work.d), path, {}, columns)
        is_rare = Lookup(encoding.codes, self.row.inputs.grouping(path), "is_rare")
        return self._score(self._as_rows(path), path, {}, columns, compare(is_rare, "=", 0))

    def _score(
        self, table: str, path: Path, carried: Mapping[str, Expr], columns: Sequence[Column], where: Expr | None = None
    ) -> Scored:
        import pyarrow as pa

        kinds = self.model.contents.facts.kinds
        outputs = {each.name: output for each, output in self._compiler.outputs.items()}
        values = [
            *map(self.row.inputs.passed, path),
            *carried.values(),
            *(outputs[each.name].value for each in columns),
        ]
        held: list[Kind] = [self._held[name] for name in path]
        held += ["float"] * len(carried)
        types = {f"scored__{place}": kind for place, kind in enumerate(held + [each.kind for each in columns])}
        select = self._select(dict(zip(types, values, strict=True)), table, where)
        found = iter(self.work.session.download(select, types).columns)
        return Scored(
            pa.table({name: next(found).cast(_arrow_type(kinds[name])) for name in path}),
            pa.table({name: next(found).cast(pa.float64()) for name in carried}),
            pa.table({each.name: next(found).cast(_arrow_type(each.kind)) for each in columns}),
        )


def _arrow_type(kind: Kind) -> Any:
    from sqlenc.engines.transfer import TYPES

    return TYPES[kind]
