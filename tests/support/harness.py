"""Runs a spec from table to table on an engine, and compares the output."""

import os
from itertools import cycle

import numpy as np
import pytest

import sqlenc


class Fitted:
    """A model fitted on `engine`. `train` and the result of `score` are sorted by id.

    A spec without an id is given the rows' positions, in a column `id`.
    """

    def __init__(self, engine, spec, frame, **storing):
        self.engine, self.id, self.name = engine, spec.get("id", "id"), engine.new_name("model")
        self.encoder = sqlenc.Encoder({"name": self.name, "id": self.id} | spec, db=engine.db)
        self.source = self.put(frame, **storing)
        self.train = self._output(self.encoder.fit_transform, self.source)

    def put(self, frame, **storing):
        return self.engine.put(
            frame if self.id != "id" or "id" in frame else frame.assign(id=range(len(frame))), **storing
        )

    def score(self, frame, **storing):
        return self._output(self.encoder.transform, self.put(frame, **storing))

    def update(self, frame, **options):
        return self.encoder.update(self.put(frame), **options)

    def reload(self):
        self.encoder = sqlenc.load(self.name, db=self.engine.db)

    def _output(self, operation, source):
        out = self.engine.new_name("encoded")
        operation(source, out=out)
        return self.engine.get(out).sort_values(self.id, ignore_index=True)


def numbers(values):
    """A column, frame or list as doubles, with NaN for NULL."""
    return values.astype("float64").to_numpy() if hasattr(values, "to_numpy") else np.array(values, dtype=float)


def assert_close(actual, expected, tolerance=1e-9):
    actual, expected = numbers(actual), numbers(expected)
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def differences(actual, expected, key="id"):
    """A line for each column that differs by more than 1e-9, between two frames with the same columns and ids."""
    assert list(actual.columns) == list(expected.columns)
    actual, expected = actual.set_index(key).sort_index(), expected.set_index(key).sort_index()
    assert list(actual.index) == list(expected.index)
    lines = []
    for column in expected.columns:
        found, wanted = numbers(actual[column]), numbers(expected[column])
        wrong = np.flatnonzero(~np.isclose(found, wanted, rtol=1e-9, atol=1e-9, equal_nan=True))
        if wrong.size:
            i = wrong[0]
            lines.append(f"{column}: {wrong.size} rows differ; {key} {actual.index[i]} has {found[i]}, not {wanted[i]}")
    return lines


def assert_same(actual, expected, key="id"):
    lines = differences(actual, expected, key)
    assert not lines, "\n".join(lines)


def in_turn(names, cases, engines=("duckdb", "sqlite", "postgresql")):
    """Marks a costly test, whose cases are dealt out to the engines. SQLENC_TEST_ALL=1 runs each on every engine."""
    if os.environ.get("SQLENC_TEST_ALL"):
        return pytest.mark.parametrize(names, cases, ids=str)
    dealt = [(engine, *case) if "," in names else (engine, case) for engine, case in zip(cycle(engines), cases)]
    return pytest.mark.parametrize(f"engine,{names}", dealt, indirect=["engine"], ids=str)
