"""Compares a scorer with `transform`."""

import json

import pandas as pd

from harness import assert_same


def as_json(frame):
    """The rows as a service would get them: ISO times, null for what is missing, and every digit."""
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return json.loads(json.dumps(rows, default=lambda value: value.isoformat()))


def assert_scores(score, frame, expected):
    """Rows give the `expected` columns, in their types, both as pandas holds them and as JSON."""
    expected = expected[score.columns].copy().reset_index(drop=True).rename_axis("place").reset_index()
    for rows in ([frame.iloc[place] for place in range(len(frame))], as_json(frame)):
        found = [score(row) for row in rows]
        assert_same(pd.DataFrame(found).rename_axis("place").reset_index(), expected, "place")
    return found


def assert_like_transform(encoder, frame):
    score = encoder.scorer()
    assert score.columns == encoder.columns
    kinds = {each.name: {"float": float, "integer": int}[each.kind] for each in encoder.model.contents.columns}
    for row in assert_scores(score, frame, encoder.transform(frame)):
        assert [name for name, value in row.items() if not isinstance(value, kinds[name] | None)] == []
    return score


def steps(score, row):
    """How many instructions SQLite runs for a row, which a scan would make grow with the model."""
    counted = []
    score(row)
    score._db.set_progress_handler(lambda: counted.append(1), 1)
    score(row)
    score._db.set_progress_handler(None, 1)
    return len(counted)
