"""SqlEncoder among scikit-learn's own tools."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.utils import estimator_checks

import sqlenc
from sqlenc.sklearn import SqlEncoder

RAW = [{"type": "target", "smoothing": 0}]
CROSS_FITTED = "fit_transform is cross-fitted, so it differs from fit and then transform; it passes under in_sample"
EXPECTED_FAILURES = {"check_transformer_general": CROSS_FITTED, "check_transformer_data_not_an_array": CROSS_FITTED}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    shop = rng.integers(0, 12, 400)
    X = pd.DataFrame(
        {"shop": [f"s{each}" for each in shop], "age": rng.normal(size=400), "kind": pd.Categorical(shop % 2)},
        index=rng.permutation(400),
    )
    return X, np.where(shop + rng.normal(0, 2, 400) > 5.5, "stays", "leaves")


@pytest.mark.parametrize("counts", [False, True], ids=["relative", "counts"])
def test_the_estimator_checks(counts):
    results = estimator_checks.check_estimator(SqlEncoder(counts=counts), on_fail=None, on_skip=None)
    failed = {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"}
    assert len(results) > 40
    # One check asks that a weight be that many copies of its row, which is what `counts` means.
    not_copies = set() if counts else {"check_sample_weight_equivalence_on_dense_data"}
    assert failed.keys() == EXPECTED_FAILURES.keys() | not_copies, failed


@pytest.mark.parametrize(
    "check",
    [
        *EXPECTED_FAILURES,
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform_pandas",
        "check_global_set_output_transform_polars",
    ],
)
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_the_further_checks_without_cross_fitting(check):
    getattr(estimator_checks, check)("SqlEncoder", SqlEncoder(training={"scheme": "in_sample"}))


def test_by_default_the_categorical_columns_are_target_encoded(data):
    X, y = data
    encoder = SqlEncoder().set_output(transform="pandas")
    train = encoder.fit_transform(X, y)
    assert list(train) == list(encoder.get_feature_names_out()) == ["age", "shop_target", "kind_target"]
    pd.testing.assert_series_equal(train["age"], X["age"])
    assert not np.allclose(train, encoder.transform(X))


def test_fit_transform_sees_only_the_other_folds():
    X = pd.DataFrame({"c": list("aabb"), "fold": [0, 1, 0, 1]})
    train = SqlEncoder(RAW, training={"fold_column": "fold"}).fit_transform(X, [2, 6, 10, 30])
    assert train.tolist() == [[6], [2], [30], [10]]


@pytest.mark.parametrize(
    "y",
    [
        ["no", "yes", "yes", "no", "yes"],
        np.array(["cat", "dog", "dog", "cat", "dog"]),
        pd.Series([1, 2, 2, 1, 2], index=[9, 8, 7, 6, 5]),
        pl.Series([False, True, True, False, True]),
        np.array([-1.0, 1, 1, -1, 1]),
        pd.DataFrame({"y": [0.5, 1.5, 2.5, 3, 9]}),
        pd.Series(["1", "2", "3", "1", "3"], dtype="category"),
        pd.Categorical([1, 2, 3, 1, 3]),
    ],
)
def test_any_ordinary_y_gives_scikit_learns_numbers(y):
    X = np.array([["a"], ["a"], ["b"], ["b"], ["b"]])
    expected = TargetEncoder(smooth=2.0).fit(X, np.asarray(y).ravel()).transform(X)
    np.testing.assert_allclose(SqlEncoder([{"type": "target", "smoothing": 2}]).fit(X, y).transform(X), expected)


def test_weights_and_a_list_of_mixed_rows():
    X = [["a", 1.5], ["a", 2.5], [np.nan, 3.5]]
    encoder = SqlEncoder(RAW).fit(X, [0, 4, 9], sample_weight=[3, 1, 1])
    assert encoder.transform([*X[1:], [None, 0]]).tolist() == [[2.5, 1], [3.5, 9], [0, 9]]
    assert list(encoder.get_feature_names_out(["shop", "age"])) == ["age", "shop_target"]


@pytest.mark.parametrize(("options", "size"), [({}, (3 + 1) ** 2 / (9 + 1)), ({"counts": True}, 3 + 1)], ids=str)
def test_sample_weights_are_relative_unless_they_are_counts(options, size):
    encoder = SqlEncoder([{"type": "target", "smoothing": 2}], **options)
    encoder.fit([["a"], ["a"], ["b"]], [0, 4, 9], sample_weight=[3, 1, 1])
    prior, mean = (4 + 9) / 5, 4 / (3 + 1)
    expected = [[(size * mean + 2 * prior) / (size + 2)], [(9 + 2 * prior) / (1 + 2)]]
    np.testing.assert_allclose(encoder.transform([["a"], ["b"]]), expected)


@pytest.mark.parametrize(("y", "counts"), [(None, [[2], [2], [1]]), ([1, 0, 1], [[1], [1], [0]])], ids=["no_y", "y"])
def test_a_row_is_in_its_own_count_only_without_y(y, counts):
    assert SqlEncoder([{"type": "count"}]).fit_transform([["a"], ["a"], ["b"]], y).tolist() == counts


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_polars_in(output):
    X = pl.DataFrame({"c": ["b", "a"], "n": pl.Series([1, 2], dtype=pl.Int8)})
    found = SqlEncoder([{"type": "ordinal"}]).set_output(transform=output).fit_transform(X)
    assert (list(found["c_ordinal"]), str(found["n"].dtype).lower()) == ([1, 0], "int8")


def test_in_a_column_transformer_and_cross_validation(data):
    columns = ColumnTransformer([("codes", SqlEncoder(), ["shop", "kind"]), ("scaled", StandardScaler(), ["age"])])
    assert cross_val_score(make_pipeline(columns, LogisticRegression()), *data, cv=3).min() > 0.8
    assert list(columns.fit(*data).get_feature_names_out()) == [
        "codes__shop_target",
        "codes__kind_target",
        "scaled__age",
    ]


def test_a_parallel_grid_search(data):
    blind, useful = [{"type": "hash", "buckets": 1}], [{"type": "woe"}]
    pipeline = make_pipeline(SqlEncoder(), LogisticRegression())
    search = GridSearchCV(pipeline, {"sqlencoder__encoders": [blind, useful]}, cv=2, n_jobs=2, error_score="raise")
    assert search.fit(*data).best_params_ == {"sqlencoder__encoders": useful}


def test_pickle_and_clone(data):
    X, y = data
    encoder = SqlEncoder([{"type": "target"}, {"type": "ordinal"}], training={"folds": 3}).fit(X, y)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(encoder)).transform(X), encoder.transform(X))
    assert clone(encoder).get_params() == encoder.get_params()
    assert not hasattr(clone(encoder), "encoder_")


def test_a_pickle_holds_the_model_and_nothing_of_its_database(engine):
    encoder = sqlenc.Encoder({"encoders": [{"type": "count", "columns": ["c"]}]}, db=engine.db)
    pickled = pickle.dumps(encoder.fit(engine.put(pd.DataFrame({"c": ["a", "a", None]}))))
    assert str(engine.db).rsplit("/", 1)[-1].encode() not in pickled
    assert list(pickle.loads(pickled).transform(pd.DataFrame({"c": [None, "a", "z"]}))["c_count"]) == [1, 2, 0]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"encoders": [{"type": "target", "columns": ["shp"]}]}, "Did you mean 'shop'"),
        ({"encoders": "target"}, "a list of dicts"),
        ({"encoders": [{"type": "hash", "layout": "sparse"}]}, "one row for each row"),
        ({"training": {"scheme": "holdout", "time": "age", "cutoff": 0}}, "one row for each row"),
        ({"keep": "some"}, "'rest', 'all', 'none'"),
        ({"positive": "stay"}, "Did you mean 'stays'"),
    ],
)
def test_errors_are_sqlencs_and_value_errors(data, options, expected):
    with pytest.raises(sqlenc.SqlencError, match=expected) as caught:
        SqlEncoder(**options).fit(*data)
    assert isinstance(caught.value, ValueError)
