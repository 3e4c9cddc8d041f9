"""Each fitted category of a column, with its counts and its encoded values."""

from collections.abc import Callable, Sequence
from typing import Any

from sqlenc.compiler.expressions import Expr, sql
from sqlenc.compiler.facts import Source, as_value
from sqlenc.compiler.names import Namer, crossed, slug
from sqlenc.compiler.options import Span
from sqlenc.compiler.requests import ALL_ROWS, View
from sqlenc.compiler.row import Outcome, Reader, Row
from sqlenc.encoders.base import Encoding, Feature
from sqlenc.encoders.target import WeightOfEvidence
from sqlenc.errors import ModelError, suggest
from sqlenc.model.categories import Categories, Path, path_of
from sqlenc.spec import Spec

Features = list[tuple[Encoding, Feature]]


def mapping(categories: Categories, name: str | Sequence[str]) -> Any:
    """A pandas frame of each fitted category of a column or cross: in their order, or else commonest first."""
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
    made_from = {column: row for each in features for column, row in categories.made_from(*each).items()}
    counts = _counts(categories, path, features)
    scored = categories.each(path, {name: value for name, (value, _) in counts.items()}, list(made_from))
    namer = Namer([*path, *scored.encoded.column_names])
    table = pa.table(
        [*scored.categories.columns, *scored.carried.columns, *scored.encoded.columns],
        names=[*path, *map(namer.claim, counts), *scored.encoded.column_names],
    )
    if rank := order_of(categories, path):
        ranks = list(map(rank, table[0].to_pylist()))
        frame = to_pandas(table.take(sorted(range(len(ranks)), key=ranks.__getitem__)))
    else:
        order = [(len(path), "descending"), *((place, "ascending") for place in range(len(path)))]
        frame = to_pandas(table.sort_by([(pc.field(place), way) for place, way in order]))
    if spec.spans:
        spans = [span for _, span in counts.values()]
        spans += [span_of(spec, spec.encoders[column.encoder], row) for column, row in made_from.items()]
        frame.attrs["spans"] = dict(zip(frame.columns[len(path) :], map(str, spans), strict=True))
    return frame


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
    """What sorts the values of a column of bins, or of one that is `monotonic`. NULL comes last."""
    spec, facts = categories.model.spec, categories.model.contents.facts
    name = Source("", dict.fromkeys(spec.derive, "text")).find(path[0])
    if not path[1:] and name and spec.derive[name].bins:
        levels: Sequence[Any] = spec.derive[name].bin_names(facts.edges.get(name, ()))
    elif not path[1:] and path[0] in spec.monotonic_columns:
        levels = facts.orders.get(path[0], ())
    else:
        return None
    kind, places = facts.kinds[path[0]], {level: place for place, level in enumerate(levels)}
    return lambda value: (value is None, places.get(as_value(value, kind, ""), len(places)) if places else 0, value)


def ending(row: Row) -> str:
    """What a target adds to the name of a figure."""
    return "".join(f"_{part}" for part in row.parts)


def span_of(spec: Spec, encoding: Encoding, row: Row) -> Span:
    """The time that an encoder's outputs for this row cover."""
    return (row.span or spec.training.span) if spec.spans_of(encoding) else Span()


def information(spec: Spec, row: Row, outcome: Outcome, features: Features, own: Reader, overall: Reader) -> Expr:
    """A category's part of the information value."""
    woes = (each for each, _ in features if isinstance(each, WeightOfEvidence))
    a = next((each.regularization for each in woes if row.target in (it.column for it in spec.targets_of(each))), 1.0)
    sums = [(read, measure) for read in (own, overall) for measure in (row.labels, outcome.total)]
    regularized = sql.formulas.woe(*(row.effective(read, measure) for read, measure in sums), a)
    return sql.formulas.information(*(read(measure) for read, measure in sums), regularized)


def _spans(spec: Spec, encoders: Sequence[Encoding]) -> dict[Span, tuple[str, ...]]:
    """Each span with its outputs' ending. Of two that have the same, the later is spelled out."""
    found: dict[Span, tuple[str, ...]] = {}
    for span, parts in (each for encoding in encoders for each in spec.spans_of(encoding).items()):
        spelled = (str(span),) if span != Span() else ("delay 0",)
        found.setdefault(span, spelled if parts in found.values() else parts)
    return found


def _counts(categories: Categories, path: Path, features: Features) -> dict[str, tuple[Expr, Span]]:
    """For each span of time, the measures as the model stores them, and a scorecard's columns for a binary target."""
    spec, group, counts = categories.model.spec, categories.row.inputs.grouping(path), dict[str, tuple[Expr, Span]]()
    encoders = [each for each, _ in features if not each.hashes]
    supervised = [each for each in encoders if each.supervised]
    spans = _spans(spec, [*supervised, *encoders])
    view: View = "labels" if spans else "all"
    for span, parts in (spans or {Span(): ()}).items():
        timed, end = categories.row.within(span, parts), "".join(f"_{slug(part)}" for part in parts)
        own, overall = timed.reader(group, view), timed.reader(ALL_ROWS, view)
        labelled = timed.each if span in (_spans(spec, supervised) or [span]) else []
        figures = {timed.rows.name + end: own(timed.rows)}
        for row in labelled:
            for measure in (row.labels, *(outcome.total for outcome in row.outcomes)):
                figures[measure.name.removesuffix(row.suffix) + end + row.suffix] = own(measure)
        for row in labelled:
            if row.facts.labels[row.target].task == "binary":
                n, p = own(row.labels), own(row.outcomes[0].total)
                part = information(spec, row, row.outcomes[0], features, own, overall)
                card = {"positives": p, "negatives": n - p, "rate": p / n, "information_value": part}
                figures |= {name + end + ending(row): value for name, value in card.items()}
        counts |= {name: (value, span) for name, value in figures.items()}
    return counts
