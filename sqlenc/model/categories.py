"""A model's own categories. They are scored with the SQL that scores new rows, so no formula is written twice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sqlenc.compiler.expressions import Expr, Text, compare, sql
from sqlenc.compiler.facts import Kind, Source
from sqlenc.compiler.inputs import NUMERIC
from sqlenc.compiler.joins import select_rows
from sqlenc.compiler.names import Namer, crossed
from sqlenc.compiler.plan import PREVIOUS, SOURCE, Column, Select, ref
from sqlenc.compiler.planner import Planner
from sqlenc.compiler.queries import Key, Query
from sqlenc.compiler.tables import Lookup
from sqlenc.compiling import Compiler
from sqlenc.encoders.base import Encoding, Feature
from sqlenc.encoders.vocabulary import Coded
from sqlenc.engines.base import Subquery
from sqlenc.engines.workspace import Workspace
from sqlenc.errors import ModelError, suggest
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

    def keys(self, path: Path) -> tuple[Key, ...]:
        return self.row.inputs.grouping(path).keys

    def stats(self, path: Path) -> str:
        """A subquery of the counts by category of a path that the model keeps; with no path, those of all rows."""
        group = self.row.inputs.grouping(path)
        select = self._old.stats(group) if self._old else sql.stacks.part(ref("stats"), [group.name])
        return str(self.sql.select.subquery(self.row.inputs.alone(select)))

    @property
    def stack(self) -> Expr:
        """The table `stats`."""
        select = (self._compiler.stored or {}).get("stats")
        return Query("stats", "", select) if select else Text(ref("stats"))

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
        return self._score(self.sql.categories.as_source(stats, self.keys(path), path, names), path, names, columns)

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
        table = self.sql.categories.as_source(self.stats(path), self.keys(path), path, {})
        is_rare = Lookup(encoding.codes, self.row.inputs.grouping(path), "is_rare")
        return self._score(table, path, {}, columns, compare(is_rare, "=", 0))

    def _score(
        self, table: str, path: Path, carried: dict[str, str], columns: Sequence[Column], where: Expr | None = None
    ) -> Scored:
        import pyarrow as pa

        kinds = self.model.contents.facts.kinds
        outputs = {each.name: output for each, output in self._compiler.outputs.items()}
        values = [*map(self.row.inputs.passed, [*path, *carried]), *(outputs[each.name].value for each in columns)]
        held: list[Kind] = [self._held[name] for name in path]
        held += ["float"] * len(carried)
        types = {f"scored__{place}": kind for place, kind in enumerate(held + [each.kind for each in columns])}
        select = self._select(dict(zip(types, values, strict=True)), table, where)
        found = iter(self.work.session.download(select, types).columns)
        return Scored(
            pa.table({name: next(found).cast(_arrow_type(kinds[name])) for name in path}),
            pa.table({name: next(found).cast(pa.float64()) for name in carried.values()}),
            pa.table({each.name: next(found).cast(_arrow_type(each.kind)) for each in columns}),
        )


def _arrow_type(kind: Kind) -> Any:
    from sqlenc.engines.transfer import TYPES

    return TYPES[kind]


def mapping(categories: Categories, name: str | Sequence[str]) -> Any:
    """A pandas frame of each fitted category of a column or cross, commonest first."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from sqlenc.io.frames import to_pandas

    spec, wanted = categories.model.spec, name if isinstance(name, str) else crossed(name)
    names = {crossed(feature.columns): feature.columns for _, feature in spec.features}
    found = Source(f"The model {spec.name!r}", dict.fromkeys(names, "text")).find(wanted)
    if found is None:
        raise ModelError(f"The model {spec.name!r} does not encode {wanted!r}. {suggest(wanted, names)}")
    features = [(encoding, feature) for encoding, feature in spec.features if feature.columns == names[found]]
    if (path := max((path_of(*each) for each in features), key=len)) not in spec.counted:
        raise ModelError(
            f"The model {spec.name!r} hashes {found!r}, and so keeps none of its categories. "
            "Give `transform` the values that you want to see, or add a count encoder."
        )
    columns = [column for each in features if set(path_of(*each)) <= set(path) for column in categories.columns(*each)]
    sums = [each.name for row in categories.row.each for each in (row.labels, *(own.total for own in row.outcomes))]
    carried = ["row_count", *sums]
    scored = categories.counted(categories.stats(path), path, carried, columns)
    namer = Namer([*path, *scored.encoded.column_names])
    counts = [namer.claim(name) for name in scored.carried.column_names]
    table = pa.table(
        [*scored.categories.columns, *scored.carried.columns, *scored.encoded.columns],
        names=[*path, *counts, *scored.encoded.column_names],
    )
    order = [(len(path), "descending"), *((place, "ascending") for place in range(len(path)))]
    return to_pandas(table.sort_by([(pc.field(place), way) for place, way in order]))
