"""The report's main figures, as a frame with a row for each encoded column and cross."""

from typing import Any

from sqlenc.analysis.report.measuring import Measurer
from sqlenc.model.categories import Categories
from sqlenc.model.mapping import by_name, ending


def summary(categories: Categories) -> Any:
    """A figure that does not apply is missing, as all are for a column that is only hashed."""
    import pyarrow as pa

    from sqlenc.io.frames import to_pandas

    measurers = [Measurer(categories, row.target) for row in categories.row.each] or [Measurer(categories)]
    types = {"column": pa.string(), "categories": pa.int64(), "missing_share": pa.float64()}
    endings = [ending(measurer.row) for measurer in measurers]
    types |= {name + end: pa.float64() for end in endings for name in ("explained_variance", "information_value")}
    rows: list[dict[str, Any]] = []
    for name, (path, features) in by_name(categories).items():
        row: dict[str, Any] = {"column": name}
        rows.append(row)
        if path not in categories.model.spec.counted:
            continue
        row["categories"], row["missing_share"], *_ = measurers[0].shape(path)
        for measurer, end in zip(measurers, endings, strict=True):
            if signal := measurer.signal(path, features):
                row |= {f"explained_variance{end}": signal.explained, f"information_value{end}": signal.information}
    return to_pandas(pa.Table.from_pylist(rows, pa.schema(types)))
