"""Where scikit-learn or category_encoders has the same encoder, the numbers are the same.

The conformance suite shows that the engines agree with each other, so these run on frames alone.
"""

import category_encoders as ce
import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing
from sklearn.model_selection import KFold

import sqlenc
from harness import assert_close, numbers
from reference_hashing import md5_60

LEVELS = list("abcdefg")
NEW = pd.DataFrame({"c": [*LEVELS, "unseen"]})
NEW_OR_NULL = pd.DataFrame({"c": [*LEVELS, "unseen", None]})


@pytest.fixture(scope="module")
def data():
    """The levels first appear in sorted order, because category_encoders numbers them as they appear."""
    rng = np.random.default_rng(0)
    codes = np.concatenate([np.arange(7), rng.choice(7, 193, p=[0.1, 0.3, 0.02, 0.2, 0.05, 0.3, 0.03])])
    signal = codes % 3 + rng.normal(size=200)
    return pd.DataFrame(
        {
            "c": np.array(LEVELS)[codes],
            "regression": signal,
            "binary": (signal > 1).astype(int),
            "multiclass": np.array(["x", "y", "z"])[np.digitize(signal, [0, 1.5])],
        }
    )


@pytest.fixture(scope="module")
def with_nulls(data):
    return data.assign(c=data["c"].mask(data.index % 11 == 10))


def encoder(kind, target=None, training=None, **options):
    spec = {"keep": "none", "encoders": [{"type": kind, "columns": ["c"], **options}]}
    return sqlenc.Encoder(spec | ({"target": target, "training": training or {}} if target else {}))


def score(frame, new, kind, target=None, **options):
    fitted = encoder(kind, target, {"scheme": "in_sample"}, **options)
    fitted.fit(frame)
    return fitted.transform(new)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
@pytest.mark.parametrize("m", [0, 7.5])
def test_cross_fitted_target_equals_scikit_learn(with_nulls, task, m):
    frame = with_nulls.assign(fold=0)
    splitter = KFold(5, shuffle=True, random_state=0)
    for fold, (_, held_out) in enumerate(splitter.split(frame)):
        frame.loc[held_out, "fold"] = fold
    ours = encoder("target", task, {"fold_column": "fold"}, smoothing=m)
    theirs = preprocessing.TargetEncoder(smooth=m, cv=splitter)
    assert_close(ours.fit_transform(frame), theirs.fit_transform(frame[["c"]], frame[task]))
    assert_close(ours.transform(NEW_OR_NULL), theirs.transform(NEW_OR_NULL))


@pytest.mark.parametrize(
    ("kind", "options", "theirs"),
    [
        ("ordinal", {}, preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)),
        ("one_hot", {}, preprocessing.OneHotEncoder()),
        ("dummy", {}, preprocessing.OneHotEncoder(drop="first")),
        ("dummy", {"reference": "d"}, preprocessing.OneHotEncoder(drop=["d"])),
        ("one_hot", {"categories": list("gab")}, preprocessing.OneHotEncoder(categories=[list("gab")])),
        ("one_hot", {"min_count": 15}, preprocessing.OneHotEncoder(min_frequency=15)),
        ("one_hot", {"max_categories": 3}, preprocessing.OneHotEncoder(max_categories=3)),
        (
            "ordinal",
            {"min_count": 15, "max_categories": 4},
            preprocessing.OrdinalEncoder(
                min_frequency=15, max_categories=4, handle_unknown="use_encoded_value", unknown_value=-1
            ),
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:Found unknown categories")
def test_codes_equal_scikit_learn(data, kind, options, theirs):
    if kind != "ordinal":
        theirs.set_params(sparse_output=False, handle_unknown="ignore")
    assert_close(score(data, NEW, kind, **options), theirs.fit(data[["c"]]).transform(NEW))


def test_null_has_the_last_column_as_in_scikit_learn(with_nulls):
    theirs = preprocessing.OneHotEncoder(sparse_output=False, handle_unknown="ignore").fit(with_nulls[["c"]])
    assert_close(score(with_nulls, NEW_OR_NULL, "one_hot"), theirs.transform(NEW_OR_NULL))


def test_multi_hot_equals_both_peers():
    frame = pd.DataFrame({"c": ["a|b", "c", "b | a|a", "d|c"]})
    ours = score(frame, frame, "multi_hot", separator="|")
    assert_close(ours, ce.MultiHotEncoder().fit_transform(frame))
    assert_close(ours, preprocessing.MultiLabelBinarizer().fit_transform(["ab", "c", "ba", "dc"]))


@pytest.mark.parametrize(
    ("kind", "options", "theirs"),
    [
        ("ordinal", {}, ce.OrdinalEncoder(index_start=0)),
        ("one_hot", {}, ce.OneHotEncoder()),
        ("effect", {"reference": "g"}, ce.SumEncoder()),
        ("rank_hot", {}, ce.RankHotEncoder()),
        ("helmert", {}, ce.HelmertEncoder()),
        ("backward_difference", {}, ce.BackwardDifferenceEncoder()),
        ("polynomial", {}, ce.PolynomialEncoder()),
        ("binary", {}, ce.BinaryEncoder()),
        ("base_n", {"base": 3}, ce.BaseNEncoder(base=3)),
        ("base_n", {"base": 7}, ce.BaseNEncoder(base=7)),
        ("gray", {}, ce.GrayEncoder()),
        ("count", {}, ce.CountEncoder()),
        ("count", {"scale": "frequency"}, ce.CountEncoder(normalize=True)),
    ],
)
def test_codes_and_counts_equal_category_encoders(data, kind, options, theirs):
    assert_close(score(data, NEW, kind, **options), theirs.fit(data[["c"]]).transform(NEW))


@pytest.mark.parametrize(
    ("kind", "task", "options", "theirs"),
    [
        ("target", "binary", {"smoothing": {"k": 20, "f": 10}}, ce.TargetEncoder()),
        ("target", "regression", {"smoothing": {"k": 3, "f": 2}}, ce.TargetEncoder(min_samples_leaf=3, smoothing=2)),
        ("target", "regression", {"smoothing": 4}, ce.MEstimateEncoder(m=4)),
        ("target", "regression", {"smoothing": 1}, ce.CatBoostEncoder()),
        ("target", "binary", {"smoothing": 0}, ce.LeaveOneOutEncoder()),
        ("woe", "binary", {}, ce.WOEEncoder()),
        ("woe", "binary", {"regularization": 0.25}, ce.WOEEncoder(regularization=0.25)),
        ("quantile", "regression", {"smoothing": 1}, ce.QuantileEncoder()),
        ("quantile", "regression", {"smoothing": 3, "quantiles": [0.9]}, ce.QuantileEncoder(quantile=0.9, m=3)),
        ("quantile", "regression", {"smoothing": 1, "quantiles": [0.25, 0.75]}, ce.SummaryEncoder()),
    ],
)
def test_supervised_scoring_equals_category_encoders(with_nulls, kind, task, options, theirs):
    theirs.fit(with_nulls[["c"]], with_nulls[task])
    assert_close(score(with_nulls, NEW_OR_NULL, kind, task, **options), theirs.transform(NEW_OR_NULL))


def test_leave_one_out_training_equals_category_encoders(data):
    frame = pd.concat([data, pd.DataFrame({"c": ["single"], "regression": [9.0]})], ignore_index=True)
    ours = encoder("target", "regression", {"scheme": "leave_one_out"}, smoothing=0)
    assert_close(ours.fit_transform(frame), ce.LeaveOneOutEncoder().fit_transform(frame[["c"]], frame["regression"]))


def test_expanding_with_their_prior_equals_catboost_training(data):
    """Their prior is the mean of every label, the future included, so sqlenc has to be given it."""
    prior = float(data["regression"].mean())
    ours = encoder("target", "regression", {"scheme": "expanding", "time": "t"}, smoothing=1, prior=prior)
    theirs = ce.CatBoostEncoder().fit_transform(data[["c"]], data["regression"])
    assert_close(ours.fit_transform(data.assign(t=data.index)), theirs)


def test_parents_equal_the_hierarchy_of_category_encoders(data):
    families = {"vowel": ("a", "e"), "early": ("b", "c", "d"), "late": ("f", "g")}
    frame = data.assign(family=data["c"].map({c: family for family, members in families.items() for c in members}))
    ours = score(frame, frame, "target", "regression", smoothing={"k": 20, "f": 10}, parents=["family"])
    theirs = ce.TargetEncoder(cols=["c"], hierarchy={"c": families}).fit(frame[["c"]], frame["regression"])
    assert_close(ours, theirs.transform(frame[["c"]]))


def test_count_target_is_the_log_ratio_of_a_smoothed_share_to_its_prior(data):
    shares = numbers(score(data, NEW, "target", "multiclass", smoothing={"k": 20, "f": 10}))
    theirs = ce.CountTargetEncoder().fit(data[["c"]], data["multiclass"]).transform(NEW)
    assert_close(np.log(shares / shares[-1]), theirs)


class TestDeliberateDifferences:
    SINGLETON = pd.DataFrame({"c": list("aaabbs"), "y": [0, 0, 1, 0, 1, 1]})

    @pytest.mark.parametrize(
        ("kind", "options", "expected", "theirs", "their_value"),
        [
            ("woe", {}, np.log(2), ce.WOEEncoder(), 0),
            ("target", {"smoothing": 1}, 0.75, ce.CatBoostEncoder(), 0.5),
            ("target", {"smoothing": 0}, 1, ce.LeaveOneOutEncoder(), 0.5),
        ],
    )
    def test_a_singleton_is_scored_by_the_formula_not_as_unseen(self, kind, options, expected, theirs, their_value):
        frame, new = self.SINGLETON, pd.DataFrame({"c": ["s"]})
        assert_close(score(frame, new, kind, "y", **options), [[expected]])
        assert_close(theirs.fit(frame[["c"]], frame["y"]).transform(new), [[their_value]])

    def test_codes_follow_the_values_not_the_order_of_the_rows(self):
        frame = pd.DataFrame({"c": list("bca")})
        assert_close(score(frame, frame, "ordinal"), [[1], [2], [0]])
        assert_close(ce.OrdinalEncoder().fit_transform(frame), [[1], [2], [3]])

    def test_the_reference_of_effect_coding_is_the_first_value_not_the_last(self):
        frame = pd.DataFrame({"c": list("abc")})
        assert_close(score(frame, frame, "effect"), [[-1, -1], [1, 0], [0, 1]])
        assert_close(ce.SumEncoder().fit_transform(frame), [[1, 0], [0, 1], [-1, -1]])

    def test_null_has_an_ordinal_code_of_its_own(self):
        frame = pd.DataFrame({"c": ["a", None]})
        assert_close(score(frame, frame, "ordinal"), [[0], [1]])
        assert_close(preprocessing.OrdinalEncoder().fit_transform(frame), [[0], [None]])

    def test_a_tie_for_the_last_column_goes_to_the_earlier_value(self):
        frame = pd.DataFrame({"c": list("abc")})
        assert_close(score(frame, frame, "one_hot", max_categories=2), [[1, 0], [0, 1], [0, 1]])
        theirs = preprocessing.OneHotEncoder(max_categories=2, sparse_output=False)
        assert_close(theirs.fit_transform(frame), [[0, 1], [0, 1], [1, 0]])

    def test_the_hash_includes_the_column(self):
        frame = pd.DataFrame({"origin": ["LHR", "JFK"], "destination": ["JFK", "LHR"]})
        spec = {"encoders": [{"type": "hash", "columns": list(frame.columns), "layout": "wide"}]}
        expected = [
            np.bincount([md5_60(f"{column}={value}") % 32 for column, value in row.items()], minlength=32)
            for row in frame.to_dict("records")
        ]
        assert_close(sqlenc.Encoder(spec).fit_transform(frame), expected)
        theirs = numbers(ce.HashingEncoder(n_components=32, max_process=1).fit_transform(frame))
        assert (theirs[0] == theirs[1]).all()
        assert (expected[0] != expected[1]).any()

    def test_automatic_smoothing_does_not_trust_a_singleton(self):
        """scikit-learn's estimate uses each category's own variance, which is 0 for one row."""
        frame, new = self.SINGLETON, pd.DataFrame({"c": ["s"]})
        assert_close(score(frame, new, "target", "y"), [[0.5]])
        assert_close(preprocessing.TargetEncoder().fit(frame[["c"]], frame["y"]).transform(new), [[1]])
