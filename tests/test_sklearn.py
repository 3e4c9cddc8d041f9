"""SqlEncoder among scikit-learn's own tools."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression, Ridge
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
    found = SqlEncoder([{"type": "ordinal"}], keep=["n"]).set_output(transform=output).fit_transform(X)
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


def test_plain_parameters_reach_the_spec(data):
    X, y = data
    plain = SqlEncoder([{"type": "target"}, {"type": "count"}], smoothing=3, folds=4, random_state=7)
    spelled = SqlEncoder([{"type": "target", "smoothing": 3}, {"type": "count"}], training={"folds": 4, "seed": 7})
    expected = spelled.fit_transform(X, y)
    np.testing.assert_allclose(plain.fit_transform(X, y), expected)
    for change in ({"smoothing": 30}, {"folds": 3}, {"random_state": np.random.RandomState(0)}):
        assert not np.allclose(clone(plain).set_params(**change).fit_transform(X, y), expected)
    pipeline = make_pipeline(SqlEncoder(), LogisticRegression())
    search = GridSearchCV(pipeline, {"sqlencoder__smoothing": [1e12, 1]}, cv=2, error_score="raise")
    assert search.fit(X, y).best_params_ == {"sqlencoder__smoothing": 1}


def test_no_label_reaches_a_row_of_its_own_group(data):
    X, groups, y = data[0][["shop"]], np.arange(400) % 25, np.arange(400.0)
    before, after = (SqlEncoder(RAW).fit_transform(X, each, groups=groups) for each in (y, y + 100 * (groups == 3)))
    np.testing.assert_allclose(before[groups == 3], after[groups == 3])
    assert not np.allclose(before, after)
    make_pipeline(SqlEncoder(), LogisticRegression()).fit(*data, sqlencoder__groups=groups)


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, lambda given: pd.DataFrame(given).to_numpy()])
def test_each_column_of_y_is_a_target(data, form):
    X, y = data[0][["shop"]], {"word": list(data[1]), "size": list(data[0]["age"])}
    encoder = SqlEncoder()
    together = encoder.fit_transform(X, given := form(y))
    np.testing.assert_allclose(together, np.hstack([SqlEncoder().fit_transform(X, each) for each in y.values()]))
    names = ["y0", "y1"] if isinstance(given, np.ndarray) else list(y)
    assert list(encoder.get_feature_names_out()) == [f"shop_target_{name}" for name in names]


@pytest.mark.filterwarnings("error")
def test_integers_among_categories_are_not_passed_on_silently(data):
    X, y = data[0].assign(store=np.arange(400) % 7, gappy=[1, 2, 3, None] * 100), data[1]
    with pytest.warns(UserWarning, match="whole numbers in 'store'.* 'gappy'. If"):
        SqlEncoder().fit(X, y)
    SqlEncoder(keep=["age", "store", "gappy"]).fit(X, y)
    SqlEncoder([{"type": "target", "columns": ["shop"]}]).fit(X, y)


def test_auto_finds_codes_bins_and_crosses_in_an_array():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(0, 40, 4000), rng.integers(0, 3, 4000), rng.normal(size=4000)])
    y = rng.normal(size=(40, 3))[X[:, 0].astype(int), X[:, 1].astype(int)] + 2 * abs(X[:, 2]) + rng.normal(0, 0.5, 4000)
    pipeline = make_pipeline(SqlEncoder("auto"), Ridge()).fit(X[:3000], y[:3000])
    assert pipeline.score(X[3000:], y[3000:]) > 0.75 > 0.5 > Ridge().fit(X, y).score(X, y)
    names = set(pipeline[0].get_feature_names_out(["shop", "kind", "age"]))
    assert {"age", "age_bin_target", "shop_x_kind_target"} <= names and "shop" not in names
    np.testing.assert_allclose(pickle.loads(pickle.dumps(pipeline)).predict(X[:9]), pipeline.predict(X[:9]))


def test_auto_gives_numbers_and_no_leak(data):
    X, y = data
    X = X.assign(
        token=[f"t{n // 399}{n}" for n in range(400)], answer=y == "stays", idle=pd.Categorical(np.arange(400) % 40)
    )
    X["row_id"] = np.argsort(np.argsort(y))
    encoder = SqlEncoder("auto", training={"scheme": "expanding"}, search={"crosses": 0})
    with pytest.warns(UserWarning, match="leaves out 'token'.* 'row_id'"):
        assert encoder.fit_transform(X, y).dtype == float
    assert encoder.kept_ == ["age"] and "idle_target" in encoder.get_feature_names_out()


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
        ({"encoders": [{"type": "count"}], "smoothing": 1}, "has a `smoothing`"),
        ({"folds": 1}, "folds"),
        ({"search": {"rows": 500}}, "Give 'auto'"),
        ({"encoders": "auto", "search": {"row": 500}}, "`rows`, `crosses`"),
        ({"keep": "some"}, "'rest', 'all', 'none'"),
        ({"positive": "stay"}, "Did you mean 'stays'"),
    ],
)
def test_errors_are_sqlencs_and_value_errors(data, options, expected):
    with pytest.raises(sqlenc.SqlencError, match=expected) as caught:
        SqlEncoder(**options).fit(*data)
    assert isinstance(caught.value, ValueError)
