"""Worked examples from the feature-engineering literature, and what the less usual encoders are for."""

import math

import numpy as np
import pandas as pd
import pytest

from harness import Fitted, assert_close, assert_same, numbers

RENTS = pd.DataFrame(
    {
        "city": np.repeat(["SF", "NYC", "Seattle"], 3),
        "rent": [3999, 4000, 4001, 3499, 3500, 3501, 2499, 2500, 2501],
    }
)


def in_sample(*encoders, **settings):
    return {"target": "y", "training": {"scheme": "in_sample"}, "keep": "none", "encoders": list(encoders), **settings}


@pytest.mark.parametrize(
    ("kind", "intercept", "coefficients"),
    [
        ("one_hot", 3333.33, {"city_nyc": 166.67, "city_sf": 666.67, "city_seattle": -833.33}),
        ("dummy", 3500, {"city_sf": 500, "city_seattle": -1000}),
        ("effect", 3333.33, {"city_sf": 666.67, "city_seattle": -833.33}),
    ],
)
def test_rents_under_linear_regression(engine, kind, intercept, coefficients):
    encoded = Fitted(engine, {"encoders": [{"type": kind, "columns": ["city"]}]}, RENTS).train
    assert list(encoded.columns) == ["rent", "id", *coefficients]
    x, y = numbers(encoded[list(coefficients)]), numbers(encoded["rent"])
    # The least-norm solution, since one-hot columns and an intercept are collinear.
    fitted = np.linalg.lstsq(x - x.mean(axis=0), y - y.mean(), rcond=1e-9)[0]
    assert list(fitted.round(2)) == list(coefficients.values())
    assert round(y.mean() - x.mean(axis=0) @ fitted, 2) == intercept


def test_the_histogram_of_labels(engine):
    frame = pd.DataFrame({"c": list("AABBBCC"), "y": [0, 1, 0, 1, 1, 0, 0]})
    model = Fitted(engine, in_sample({"type": "histogram", "columns": ["c"]}), frame)
    scored = model.score(pd.DataFrame({"c": list("ABC")}))
    assert_close(scored[["c_histogram_0", "c_histogram_1"]], [[1 / 2, 1 / 2], [1 / 3, 2 / 3], [1, 0]])


def test_the_odds_ratio_of_a_two_way_table(engine):
    frame = pd.DataFrame({"c": ["alice", "alice", "bob", "bob"], "y": [1, 0, 1, 0], "n": [5, 120, 995, 18880]})
    encoder = {"type": "bin_count", "columns": ["c"], "regularization": 1e-9}
    scored = Fitted(engine, in_sample(encoder, weight={"column": "n", "counts": True}), frame).score(frame[:1])
    assert_close(scored.drop(columns="id"), [[5, 120, math.log((5 / 120) / (995 / 18880))]])


def test_a_weight_that_counts_is_that_many_copies(engine):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"c": rng.integers(0, 6, 30), "d": rng.integers(0, 3, 30), "w": rng.integers(1, 5, 30)})
    frame["y"] = frame["c"] + 2 * frame["d"] + rng.normal(size=30)
    encoders = [{"type": kind, "columns": ["c", "d"]} for kind in ("target", "count", "quantile", "joint")]
    weighted = Fitted(engine, in_sample(*encoders, weight={"column": "w", "counts": True}), frame)
    copied = Fitted(engine, in_sample(*encoders), frame.loc[frame.index.repeat(frame["w"])])
    assert_same(weighted.score(frame), copied.score(frame))


def test_an_unseen_child_gets_the_estimate_of_its_parent(engine):
    frame = pd.DataFrame({"zip": list("aabc"), "city": list("xxxy"), "y": [1, 3, 5, 11]})
    model = Fitted(
        engine, in_sample({"type": "target", "columns": ["zip"], "parents": ["city"], "smoothing": 1}), frame
    )
    scored = model.score(pd.DataFrame({"zip": list("azz"), "city": list("xxz")}))
    city_x = (9 + 5) / (3 + 1)
    assert_close(scored["zip_target"], [(4 + city_x) / (2 + 1), city_x, 5])


def test_joint_does_not_credit_a_pupil_with_the_effect_of_a_teacher(engine):
    rng = np.random.default_rng(0)
    pupil = np.repeat(np.arange(100), 6)
    teacher = (pupil // 10 + (rng.random(600) < 0.2) * rng.integers(0, 10, 600)) % 10
    talent, teaching = rng.normal(size=100), rng.normal(scale=3, size=10)
    frame = pd.DataFrame({"pupil": pupil, "teacher": teacher})
    frame["y"] = talent[pupil] + teaching[teacher] + rng.normal(scale=0.5, size=600)
    encoders = [{"type": kind, "columns": ["pupil", "teacher"]} for kind in ("joint", "target")]
    encoded = Fitted(engine, in_sample(*encoders), frame).train
    assert np.corrcoef(encoded["pupil_joint"], talent[pupil])[0, 1] > 0.85
    assert np.corrcoef(encoded["pupil_target"], talent[pupil])[0, 1] < 0.6
