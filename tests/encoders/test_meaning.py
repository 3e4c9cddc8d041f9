"""A feature means the same on training rows and on new rows, and weights neither leak nor defeat smoothing."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import reference
import sqlenc
from harness import Fitted, assert_close, assert_same
from sqlenc.encoders import TYPES

MEAN = {"type": "target", "columns": ["c"], "smoothing": 0}
COUNT = {"type": "count", "columns": ["c"]}
HOLDOUT = {"scheme": "holdout", "time": "t", "cutoff": 0.6}
KINDS = [kind for kind in TYPES if kind != "recency"]  # which runs only under expanding
# What makes each encoder read counts or weights, besides its defaults.
VARIANTS = {
    "min_count": {"min_count": 4},
    "max_categories": {"max_categories": 20},
    "scale": {"scale": "log"},
    "stats": {"stats": ["total", "p_positive", "log_odds"]},
    "sketch": {"sketch": {"width": 512, "depth": 2}},
}


def every_variant(kind, column):
    """The encoder as it is, and with each of the VARIANTS that it takes."""
    options = [{}, *(given for name, given in VARIANTS.items() if name in TYPES[kind].model_fields)]
    if kind == "aggregate":
        return [{"type": kind, "columns": [column], "of": ["x"], "stats": ["sum", "mean", "std", "min", "max"]}]
    narrow = {"max_categories": 30} if getattr(TYPES[kind], "wide", False) else {}
    return [{"type": kind, "columns": [column], "prefix": f"e{at}"} | narrow | each for at, each in enumerate(options)]


def target_for(kind):
    return {"column": "y", "task": "regression" if kind == "quantile" else "binary"}


def noise(rng, rows, categories, rate=0.5):
    """Labels that have nothing to do with the categories, and weights that balance the classes."""
    y = (rng.random(rows) < rate).astype(int)
    c = [f"k{each}" for each in rng.integers(0, categories, rows)]
    return pd.DataFrame({"c": c, "y": y, "w": np.where(y, 0.5 / rate, 0.5 / (1 - rate)), "t": rng.random(rows)})


@pytest.mark.parametrize("kind", KINDS)
def test_class_balancing_weights_put_no_label_in_a_feature(kind):
    rows = noise(np.random.default_rng(1), 4000, 2000, rate=0.2).assign(x=lambda rows: rows.index % 7)
    for training in ({}, HOLDOUT):
        spec = {"target": target_for(kind), "weight": "w", "keep": ["y"], "training": training}
        train = sqlenc.Encoder(spec | {"encoders": every_variant(kind, "c")}).fit_transform(rows).fillna(0)
        y = train.pop("y")
        # Four standard errors of an AUC, as many columns are tried.
        chance = 4 * math.sqrt((1 / y.sum() + 1 / (1 - y).sum()) / 12)
        assert {name: auc for name in train if abs((auc := roc_auc_score(y, train[name])) - 0.5) > chance} == {}
        # One column for each category hides a leak in which categories have columns, so their sum is tried too.
        assert abs(roc_auc_score(y, train.ne(train.mode().iloc[0]).sum(axis=1)) - 0.5) < chance


def test_that_leak_is_there_when_the_weights_are_declared_to_be_counts():
    rows = noise(np.random.default_rng(1), 4000, 2000, rate=0.2)
    train = sqlenc.Encoder({"weight": {"column": "w", "counts": True}, "encoders": [COUNT]}).fit_transform(rows)
    assert roc_auc_score(rows["y"], train["c_count"]) > 0.75


@pytest.mark.parametrize("kind", KINDS)
def test_training_rows_and_new_rows_agree_in_distribution(kind):
    """Means agree closely. A fold sees fewer labels than a new row does, so spreads agree only roughly."""
    rng = np.random.default_rng(2)
    rates = rng.beta(2, 2, 20 if getattr(TYPES[kind], "wide", False) else 400)

    def draw():
        c = rng.integers(0, len(rates), 12_000)
        y = rng.random(len(c)) < rates[c]
        y = y + rng.normal(0, 0.3, len(c)) if kind == "quantile" else y.astype(int)
        return pd.DataFrame({"c": c.astype(str), "y": y, "t": rng.random(len(c)), "f": rng.integers(0, 4, len(c))})

    rows, new = draw().assign(x=lambda rows: 9 * rates[rows["c"].astype(int)] + rows.index % 2), draw()
    encoders = every_variant(kind, "c")
    for training in ({}, {"fold_column": "f"}, HOLDOUT | {"cutoff": 0.75}):
        spec = {"target": target_for(kind), "keep": "none", "training": training, "encoders": encoders}
        encoder = sqlenc.Encoder(spec)
        train, scored = encoder.fit_transform(rows), encoder.transform(new)
        spread = np.maximum(scored.std(), 0.1)
        assert dict((abs(train.mean() - scored.mean()) / spread).loc[lambda gap: gap > 0.15]) == {}
        assert dict((abs(train.std() - scored.std()) / spread).loc[lambda gap: gap > 0.35]) == {}


@pytest.mark.parametrize("training", [{}, {"fold_column": "f"}, HOLDOUT], ids=str)
def test_a_category_is_as_often_rare_in_training_as_later(training):
    rng = np.random.default_rng(2)
    rows, new = (noise(rng, 30_000, 1000).assign(f=rng.integers(0, 4, 30_000)) for _ in range(2))
    encoder = sqlenc.Encoder({"target": "y", "training": training, "encoders": [MEAN | {"min_count": 30}]})
    shares = encoder.fit_transform(rows)["c_is_rare"].mean(), encoder.transform(new)["c_is_rare"].mean()
    assert shares == pytest.approx((0.48, 0.48), abs=0.08)  # the chance that a Poisson count of mean 30 is below it


@pytest.mark.parametrize(
    ("settings", "counts"),
    [
        ({"target": "y"}, [1, 1, 0]),
        ({"training": {"scheme": "leave_one_out"}}, [1, 1, 0]),
        ({"training": {"scheme": "expanding"}}, [1, 1, 0]),
        ({}, [2, 2, 1]),
        ({"target": "y", "training": {"scheme": "in_sample"}}, [2, 2, 1]),
        ({"target": "y", "weight": "w"}, [1, 1, 0]),
        ({"target": "y", "weight": {"column": "w", "counts": True}}, [1, 3, 0]),
    ],
    ids=str,
)
def test_a_count_includes_its_row_only_in_sample(engine, settings, counts):
    rows = pd.DataFrame({"c": list("aab"), "y": [1, 0, 1], "w": [3, 1, 1]})
    model = Fitted(engine, settings | {"encoders": [COUNT]}, rows)
    assert_close(model.train["c_count"], counts)
    assert_close(model.score(pd.DataFrame({"c": list("bz")}))["c_count"], [1, 0])


def test_counts_from_other_folds_are_scaled_to_all_rows(engine):
    rows = pd.DataFrame({"c": "a", "y": [1, 0] * 5, "f": np.repeat(range(5), 2)})
    encoder = {"type": "bin_count", "columns": ["c"], "stats": ["positives", "total"]}
    model = Fitted(engine, {"target": "y", "training": {"fold_column": "f"}, "encoders": [encoder]}, rows)
    for encoded in (model.train, model.score(rows)):
        assert_close(encoded[["c_positives", "c_total"]], [[5, 10]] * 10)


@pytest.mark.parametrize("kind", ["target", "joint"])
@pytest.mark.parametrize("weights", ["100", "log-normal", "balancing"])
def test_weights_do_not_defeat_smoothing(kind, weights):
    rng = np.random.default_rng(3)
    rows = noise(rng, 20_000, 4000, rate=0.2 if weights == "balancing" else 0.5)
    rows["w"] = {"100": 100, "log-normal": rng.lognormal(0, 2, len(rows)), "balancing": rows["w"]}[weights]
    encoder = sqlenc.Encoder(
        {"target": "y", "weight": "w", "keep": "none", "encoders": [{"type": kind, "columns": "c"}]}
    )
    for encoded in (encoder.fit_transform(rows), encoder.transform(rows.head(4000))):
        assert encoded[f"c_{kind}"].std() ** 2 < 0.002  # what it would add to a Brier score


def test_scaling_the_weights_changes_nothing(engine):
    rows = noise(np.random.default_rng(4), 80, 8).assign(y=lambda rows: rows["y"] | (rows["c"] < "k3"))
    encoders = [{"type": kind, "columns": ["c"], "min_count": 6} for kind in ("target", "woe", "bin_count", "ordinal")]
    spec = {"target": "y", "weight": "t", "keep": "none", "encoders": encoders}
    small, large = (
        Fitted(engine, spec, rows.assign(t=rows["t"] * by)).train.drop(columns="t", errors="ignore")
        for by in (1e-3, 1e6)
    )
    assert small["c_target"].nunique() > 10
    assert_same(small, large)


def test_one_heavy_row_is_one_rows_evidence(engine):
    rows = pd.DataFrame({"c": list("abb"), "y": [1, 0, 0], "w": [1000, 500, 500]})
    spec = {"target": "y", "weight": "w", "training": {"scheme": "in_sample"}, "encoders": [MEAN | {"smoothing": 1}]}
    assert_close(Fitted(engine, spec, rows).train["c_target"], [1.5 / 2, 0.5 / 3, 0.5 / 3])


def test_uneven_weights_are_not_reported_as_a_leak():
    rng = np.random.default_rng(5)
    rows = pd.DataFrame({"c": np.repeat(range(500), 2), "y": rng.integers(0, 2, 1000), "w": [1000, 1] * 500})
    report = sqlenc.Encoder({"target": "y", "weight": "w", "encoders": [MEAN]}).fit(rows).report()
    assert [flag.title for flag in report.flags.get("c", []) if flag.level == "danger"] == []


def test_a_histogram_with_a_sigmoid_adds_up_to_one(engine):
    rows = pd.DataFrame({"c": list("aabbbcc"), "y": [0, 1, 0, 1, 1, 0, 0]})
    encoder = {"type": "histogram", "columns": ["c"], "smoothing": {"k": 2, "f": 1}}
    scored = Fitted(engine, {"target": "y", "keep": "none", "encoders": [encoder]}, rows).score(rows[2:3])
    assert_close(scored[["c_histogram_0", "c_histogram_1"]], [[0.397, 0.603]], 1e-3)


def test_a_class_may_be_called_other(engine):
    rows = pd.DataFrame({"c": list("aaab"), "y": ["other", "x", "z", "other"]})
    spec = {"target": {"column": "y", "positive": "other"}, "encoders": [{"type": "histogram", "columns": ["c"]}]}
    scored = Fitted(engine, spec, rows).score(rows[:1])
    assert_close(scored[["c_histogram_rest", "c_histogram_other"]], [[2 / 3, 1 / 3]])


def test_a_category_may_be_spelled_like_a_name_in_the_sql(engine):
    rows = pd.DataFrame(
        {"x": list("abab"), "tags": ["x__label_sum", "x__key,stats"] * 2, "y": [1, 0, 1, 0], "f": [0, 0, 1, 1]}
    )
    encoders = [MEAN | {"columns": ["x"]}, {"type": "multi_hot", "columns": ["tags"]}]
    train = Fitted(engine, {"target": "y", "training": {"fold_column": "f"}, "encoders": encoders}, rows).train
    assert_close(train[["x_target", "tags_x_label_sum"]], [[1, 1], [0, 0]] * 2)


@pytest.mark.parametrize("training", [{}, {"scheme": "leave_one_out"}, HOLDOUT], ids=str)
@pytest.mark.parametrize("smoothing", ["auto", 0])
def test_a_label_that_would_wipe_out_the_digits_of_the_rest_is_refused(engine, training, smoothing):
    rows = noise(np.random.default_rng(6), 40, 4).assign(y=lambda rows: rows["y"] + rows["t"])
    rows.loc[rows["t"].idxmax(), "y"] = 1e11
    with pytest.raises(sqlenc.DataError, match=r"'y'.*100,?000,?000,?000"):
        Fitted(engine, {"target": "y", "training": training, "encoders": [MEAN | {"smoothing": smoothing}]}, rows)


@pytest.mark.parametrize("outlier", [1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9])
@pytest.mark.parametrize("smoothing", ["auto", 0])
def test_an_outlier_that_is_accepted_costs_no_row_its_first_six_digits(outlier, smoothing):
    rows = noise(np.random.default_rng(6), 60, 4).assign(y=lambda rows: rows["t"] + (rows["c"] < "k2"))
    rows.loc[0, "y"] = outlier
    spec = {"target": "y", "keep": "none", "encoders": [MEAN | {"smoothing": smoothing}]}
    try:
        assert_close(sqlenc.Encoder(spec).fit_transform(rows), reference.train(spec, rows), 1e-6)
    except sqlenc.DataError:
        assert smoothing == "auto" and outlier > 1e4


@pytest.mark.parametrize("counts", [False, True])
@pytest.mark.parametrize("training", [{"scheme": "expanding", "time": "t", "window": 30}, {"folds": 3}], ids=str)
def test_weights_that_halve_every_five_steps(engine, training, counts):
    rows = noise(np.random.default_rng(7), 150, 30).assign(id=range(150), t=range(0, 450, 3))
    rows["w"] = 0.5 ** (rows["t"] / 5)
    spec = {"id": "id", "target": "y", "weight": {"column": "w", "counts": counts}, "keep": "none"}
    spec |= {"training": training, "encoders": [MEAN, MEAN | {"smoothing": 2, "prefix": "shrunk"}]}
    assert_same(Fitted(engine, spec, rows).train, reference.train(spec, rows))
    with pytest.raises(sqlenc.DataError, match=r"weights in 'w' \(1.2\d*e-27, 1"):
        Fitted(engine, spec | {"training": {"scheme": "leave_one_out"}}, rows)


@pytest.mark.parametrize(
    ("options", "counts", "scored"),
    [
        ({"delay": 0.1}, [0, 0, 1, 2, 3, 4, 5, 6], 7),
        ({"window": 0.3}, [0, 1, 2, 3, 3, 3, 3, 3], 3),
        ({"delay": 0.2, "window": 0.1}, [0, 0, 0, 1, 1, 1, 1, 1], 1),
    ],
    ids=str,
)
def test_times_that_are_fractions_count_as_they_are_written(engine, options, counts, scored):
    rows = pd.DataFrame({"c": "a", "t": [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]})
    model = Fitted(engine, {"training": {"scheme": "expanding", "time": "t", **options}, "encoders": [COUNT]}, rows)
    assert_close(model.train["c_count"], counts)
    assert_close(model.score(rows[["c"]][:1])["c_count"], [scored])
