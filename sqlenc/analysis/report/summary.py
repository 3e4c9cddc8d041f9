"""The report's main figures, as a frame with a row for each encoded column or cross, and span of time."""

from functools import cache
from typing import Any

from sqlenc.analysis.report.measuring import Measurer, by_span, has_categories
from sqlenc.model.categories import Categories
from sqlenc.model.mapping import by_name, ending

_OF_A_TARGET = ("explained_variance", "information_value")


def summary(categories: Categories) -> Any:
    """A figure that does not apply is missing, as all are for a column that is only hashed."""
    import pyarrow as pa

    from sqlenc.io.frames import to_pandas

    spec, targets = categories.model.spec, categories.row.each or [categories.row]
    measurer = cache(lambda target, span: Measurer(categories, target, span))
    types = {"column": pa.string()} | ({"span": pa.string()} if spec.spans else {})
    types |= {"categories": pa.int64(), "missing_share": pa.float64()}
    types |= {name + ending(row): pa.float64() for row in targets for name in _OF_A_TARGET}
    rows: list[dict[str, Any]] = []
    for name, (path, features) in by_name(categories).items():
        for span, some in by_span(spec, features).items():
            rows.append({"column": name, "span": str(span)})
            if not has_categories(some):
                continue
            rows[-1]["categories"], rows[-1]["missing_share"], *_ = measurer(targets[0].target, span).shape(path)
            for row in targets:
                if signal := measurer(row.target, span).signal(path, some):
                    names = (name + ending(row) for name in _OF_A_TARGET)
                    rows[-1] |= zip(names, (signal.explained, signal.information), strict=True)
    return to_pandas(pa.Table.from_pylist(rows, pa.schema(types)))
