"""Scores a model's own categories with the SQL that scores new rows, so that no formula is written twice."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sqlenc.compiler.compiler import Compiler
from sqlenc.compiler.facts import Kind, Source
from sqlenc.compiler.inputs import NUMERIC
from sqlenc.compiler.names import Namer, crossed
from sqlenc.compiler.plan import Column, Plan, Select, Step
from sqlenc.compiler.scope import Lookup
from sqlenc.compiler.tables import ROWS
from sqlenc.encoders.base import Encoding, Feature
from sqlenc.encoders.vocabulary import Coded
from sqlenc.engines.workspace import Workspace
from sqlenc.errors import ModelError, suggest
from sqlenc.io.frames import to_pandas
from sqlenc.model.manifest import Model

Path = tuple[str, ...]  # the source columns that decide a value

_TYPES: dict[Kind, Any] = {
    "text": pa.string(),
    "integer": pa.int64(),
    "float": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
}


@dataclass(frozen=True)
class Scored:
    """Categories in their own types, the numbers that came with them, and their encoded values."""

    categories: pa.Table
    carried: pa.Table
    encoded: pa.Table


def path_of(encoding: Encoding, feature: Feature) -> Path:
    return feature.columns + encoding.other_columns


class Categories:
    """The categories of a model whose tables are the refs of `work`."""

    def __init__(self, model: Model, work: Workspace) -> None:
        self.model, self.work, self.d, self.sql = model, work, work.d, work.d.sql
        spec, facts = model.spec, model.contents.facts
        self._held: dict[str, Kind] = {  # as fitted tables hold them
            name: facts.kinds[name] if facts.kinds[name] in NUMERIC else "text" for name in spec.scoring_columns
        }
        self.row = Compiler(spec, facts, Source("The model", self._held), work.d).new_row()
        # Steps are named in the order in which they are asked for, so every encoder is compiled, as in the fit.
        encoders = () if spec.sparse else spec.encoders
        outputs = [output for at, each in enumerate(encoders) for output in each.encode(self.row, each.features(at))]
        self._values = {column: output.sql for column, output in zip(model.contents.columns, outputs, strict=False)}

    def columns(self, encoding: Encoding, feature: Feature) -> list[Column]:
        """The encoded columns that this feature alone decides."""
        encoders = self.model.spec.encoders
        return [each for each in self._values if encoders[each.encoder] is encoding and each.inputs == feature.columns]

    def stats(self, path: Path) -> Lookup | None:
        """The table of counts by category; None where the model keeps none, as for a hash."""
        lookup = self.row.tables.totals(self.row.tables.grouping(path))
        return lookup if lookup.name in self.model.contents.tables else None

    def counted(self, stats: Lookup, path: Path, carried: Sequence[str], columns: Sequence[Column]) -> Scored:
        """Scores the categories of a table that is keyed like the stats of `path`, and has the `carried` numbers."""
        names = {f"carried__{place}": name for place, name in enumerate(carried)}
        table = self.sql.categories.as_source(stats.table, stats.keys, path, list(names.items()))
        return self._score(table, path, names, columns)

    def coded(self, encoding: Coded, feature: Feature) -> Scored:
        """Scores the categories that have a code to themselves."""
        path, scope = feature.columns, self.row.scope
        vocabulary = self.model.contents.facts.vocabularies.get(feature.id)
        if vocabulary and vocabulary.categories is not None:
            listed = {
                name: pa.array([each[place] for each in vocabulary.categories], _TYPES[self._held[name]])
                for place, name in enumerate(path)
            }
            table = self.work.adopt(f"listed_{feature.id.replace('.', '_')}", pa.table(listed)).sql(self.d)
        else:
            (codes,) = scope.lookups(scope.closure([encoding.code(self.row, feature)]))
            table = self.sql.categories.as_source(codes.table, codes.keys, path, (), self.sql.categories.has_own_code())
        return self._score(table, path, {}, self.columns(encoding, feature))

    def _score(self, table: str, path: Path, carried: dict[str, str], columns: Sequence[Column]) -> Scored:
        scope, work, kinds = self.row.scope, self.work, self.model.contents.facts.kinds
        passed = [*map(self.d.quote, path), *carried]
        values = [*passed, *(self._values[column] for column in columns)]
        held: list[Kind] = [self._held[name] for name in path]
        held += ["float"] * len(carried)
        types = {f"scored__{place}": kind for place, kind in enumerate(held + [column.kind for column in columns])}
        select = Select.parse(scope.select(table, list(zip(types, values, strict=True)), carried=passed))
        steps = self._steps(table, select)
        work.run(Plan(steps, (), (), (), (), select))
        found = iter(work.session.download(work.resolve(select), types).columns)
        for step in reversed(steps):
            work.drop(work.refs[step.name])
        return Scored(
            pa.table({name: next(found).cast(_TYPES[kinds[name]]) for name in path}),
            pa.table({name: next(found).cast(pa.float64()) for name in carried.values()}),
            pa.table({column.name: next(found).cast(_TYPES[column.kind]) for column in columns}),
        )

    def _steps(self, table: str, select: Select) -> tuple[Step, ...]:
        """What `select` reads besides fitted tables: the steps that hash values, or split cells into tokens."""
        scope, steps = self.row.scope, self.row.tables.render(select.refs, fitting=False)
        if not steps:
            return ()
        names = scope.ordered({name for step in steps for name in scope.named_in("".join(step.select.parts))})
        rows = Select.parse(scope.select(table, [(name, name) for name in names]))
        return (Step(ROWS, rows, "The categories, as the other steps read them.", "view"), *steps)


def mapping(categories: Categories, column: str | Sequence[str]) -> Any:
    """A pandas frame of each fitted category of a column or cross, commonest first."""
    spec, wanted = categories.model.spec, column if isinstance(column, str) else crossed(column)
    names = {crossed(feature.columns): feature.columns for _, feature in spec.features}
    found = Source(f"The model {spec.name!r}", dict.fromkeys(names, "text")).find(wanted)
    if found is None:
        raise ModelError(f"The model {spec.name!r} does not encode {wanted!r}. {suggest(wanted, names)}")
    features = [(encoding, feature) for encoding, feature in spec.features if feature.columns == names[found]]
    path = max((path_of(*each) for each in features), key=len)
    if (stats := categories.stats(path)) is None:
        raise ModelError(
            f"The model {spec.name!r} hashes {found!r}, and so keeps none of its categories. "
            "Give `transform` the values that you want to see, or add a count encoder."
        )
    columns = [column for each in features if set(path_of(*each)) <= set(path) for column in categories.columns(*each)]
    sums = [outcome.total for outcome in categories.row.tables.outcomes]
    scored = categories.counted(stats, path, ["row_count", *(["label_count", *sums] if sums else [])], columns)
    namer = Namer([*path, *scored.encoded.column_names])
    counts = [namer.claim(name) for name in scored.carried.column_names]
    table = pa.table(
        [*scored.categories.columns, *scored.carried.columns, *scored.encoded.columns],
        names=[*path, *counts, *scored.encoded.column_names],
    )
    order = [(len(path), "descending"), *((place, "ascending") for place in range(len(path)))]
    return to_pandas(table.sort_by([(pc.field(place), way) for place, way in order]))
