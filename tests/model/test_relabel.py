"""Taking a label back needs the row as it was counted."""

import pandas as pd
import pytest

import sqlenc
from harness import Fitted


@pytest.mark.parametrize("change", [{"c": "b"}, {"t": 2}, {"w": 0.5}, {"x": None}], ids=str)
def test_a_row_to_relabel_must_be_as_it_was_counted(engine, change):
    rows = pd.DataFrame(
        {"id": [1, 2, 3, 4], "c": list("aabb"), "x": 0.1, "t": [1, 1, 1, 2], "w": 1.0, "y": [2, 4, 9, 1]}
    )
    encoders = [{"type": "target", "columns": ["c", "x"]}]
    spec = {"target": "y", "weight": "w", "training": {"scheme": "expanding", "time": "t"}, "encoders": encoders}
    model = Fitted(engine, spec, rows)
    with pytest.raises(sqlenc.DataError, match="1 of the rows to relabel have other values"):
        model.update(rows[1:2].assign(y=5, **change).astype({"x": float}), relabel=True)
    assert model.update(rows[1:2].assign(y=5), relabel=True)


@pytest.mark.parametrize(
    ("key", "parts"),
    [("weight", {"weight": "w", "derive": {"w": {"sql": "1 + 4 * Y"}}}), ("where", {"where": "y < 5"})],
)
def test_what_depends_on_the_label_cannot_be_taken_back(key, parts):
    rows = pd.DataFrame({"id": [1, 2, 3], "c": "a", "y": [2, 4, 1]})
    encoder = sqlenc.Encoder({"id": "id", "target": "y", "encoders": [{"type": "target", "columns": "c"}]} | parts)
    with pytest.raises(sqlenc.ModelError, match=f"`{key}` of 'model' depends on the label"):
        encoder.fit(rows).update(rows.assign(y=[2, 9, 3]), relabel=True)
