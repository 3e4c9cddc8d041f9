"""Each fitted category of a column, with its counts and its encoded values."""

from collections.abc import Callable, Sequence
from typing import Any

from sqlenc.compiler.expressions import Expr, column, sql
from sqlenc.compiler.facts import Source
from sqlenc.compiler.names import Namer, crossed
from sqlenc.compiler.row import Outcome, Reader, Row
from sqlenc.encoders.base import Encoding, Feature
from sqlenc.encoders.target import WeightOfEvidence
from sqlenc.errors import ModelError, suggest
from sqlenc.model.categories import Categories, Path, path_of
from sqlenc.spec import Spec

Features = list[tuple[Encoding, Feature]]


def mapping(categories: Categories, name: str | Sequence[str]) -> Any:
    """A pandas frame of each fitted category of a column or cross: bins in their order, and others commonest first."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from sqlenc.io.frames import to_pandas

    spec, wanted, known = categories.model.spec, name if isinstance(name, str) else crossed(name), by_name(categories)
    found = Source(f"The model {spec.name!r}", dict.fromkeys(known, "text")).find(wanted)
    if found is None:
        raise ModelError(f"The model {spec.name!r} does not encode {wanted!r}. {suggest(wanted, known)}")
    path, features = known[found]
    if path not in spec.counted:
        raise ModelError(
            f"The model {spec.name!r} hashes {found!r}, and so keeps none of its categories. "
            "Give `transform` the values that you want to see, or add a count encoder."
        )
    counts = _counts(categories, features)
    values: dict[str, Expr] = {key.column: column("stats", key.column) for key in categories.keys(path)}
    values |= {f"count_{place}": value for place, value in enumerate(counts.values())}
    select = beside_totals(categories, categories.stats(path), categories.stats(()), values)
    columns = [column for each in features for column in categories.columns(*each)]
    scored = categories.counted(categories.sql.select.subquery(select), path, list(values)[len(path) :], columns)
    namer = Namer([*path, *scored.encoded.column_names])
    table = pa.table(
        [*scored.categories.columns, *scored.carried.columns, *scored.encoded.columns],
        names=[*path, *map(namer.claim, counts), *scored.encoded.column_names],
    )
    if rank := order_of(categories, path):
        ranks = list(map(rank, table[0].to_pylist()))
        return to_pandas(table.take(sorted(range(len(ranks)), key=ranks.__getitem__)))
    order = [(len(path), "descending"), *((place, "ascending") for place in range(len(path)))]
    return to_pandas(table.sort_by([(pc.field(place), way) for place, way in order]))


def by_name(categories: Categories) -> dict[str, tuple[Path, Features]]:
    """Each encoded column and cross, with its longest path and the features that this decides."""
    by_columns: dict[Path, Features] = {}
    for encoding, feature in categories.model.spec.features:
        by_columns.setdefault(feature.columns, []).append((encoding, feature))
    paths = {columns: max((path_of(*each) for each in found), key=len) for columns, found in by_columns.items()}
    return {
        crossed(columns): (path, [each for each in by_columns[columns] if set(path_of(*each)) <= set(path)])
        for columns, path in paths.items()
    }


def order_of(categories: Categories, path: Path) -> Callable[[Any], Any] | None:
    """What sorts the values of a column of bins. NULL comes last."""
    spec, facts = categories.model.spec, categories.model.contents.facts
    name = Source("", dict.fromkeys(spec.derive, "text")).find(path[0])
    if path[1:] or not name or not spec.derive[name].bins:
        return None
    places = {level: place for place, level in enumerate(spec.derive[name].bin_names(facts.edges.get(name, ())))}
    return lambda value: (value is None, places.get(value, len(places)), value)


def ending(row: Row) -> str:
    """What a target adds to the name of a figure."""
    return "".join(f"_{part}" for part in row.parts)


def _stored(table: str) -> Reader:
    return lambda measure: column(table, measure.name)


def beside_totals(categories: Categories, stats: str, totals: str, values: dict[str, Expr]) -> str:
    """A SELECT of values that read the tables `stats` and `totals`."""
    joins = [sql.select.cross_join(totals, "totals")]
    return categories.row.inputs.alone(sql.select.rows(stats, "stats", joins, values))


def information(spec: Spec, row: Row, outcome: Outcome, features: Features) -> Expr:
    """A category's part of the information value, for `beside_totals`."""
    woes = (each for each, _ in features if isinstance(each, WeightOfEvidence))
    a = next((each.regularization for each in woes if row.target in (own.column for own in spec.targets_of(each))), 1.0)
    sums = [(_stored(table), measure) for table in ("stats", "totals") for measure in (row.labels, outcome.total)]
    regularized = sql.formulas.woe(*(row.effective(read, measure) for read, measure in sums), a)
    return sql.formulas.information(*(read(measure) for read, measure in sums), regularized)


def _counts(categories: Categories, features: Features) -> dict[str, Expr]:
    """The measures as the model stores them, and for each binary target a scorecard's columns."""
    own, rows = _stored("stats"), categories.row.each
    stored = [each for row in rows for each in (row.labels, *(outcome.total for outcome in row.outcomes))]
    counts = {measure.name: own(measure) for measure in (categories.row.rows, *stored)}
    for row in (row for row in rows if row.facts.labels[row.target].task == "binary"):
        n, p = own(row.labels), own(row.outcomes[0].total)
        part = information(categories.model.spec, row, row.outcomes[0], features)
        figures = {"positives": p, "negatives": n - p, "rate": p / n, "information_value": part}
        counts |= {name + ending(row): value for name, value in figures.items()}
    return counts
