"""Small cases, worked by hand, of the kinds that categorical encoders tend to get wrong."""

import math
import os
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import sqlenc
from harness import Fitted, assert_close, numbers
from reference_hashing import md5_60

BY_FOLD = {"scheme": "kfold", "fold_column": "fold"}
IN_SAMPLE = {"scheme": "in_sample"}
LEAVE_ONE_OUT = {"scheme": "leave_one_out"}
MEAN = {"type": "target", "columns": ["c"], "smoothing": 0}


def rows(**columns):
    return pd.DataFrame({name: list(values) for name, values in columns.items()})


def supervised(training=IN_SAMPLE, encoders=(MEAN,), **settings):
    return {"target": "y", "training": training, "encoders": list(encoders), **settings}


def unsupervised(kind, columns=("c",), **options):
    return {"keep": "none", "encoders": [{"type": kind, "columns": list(columns), **options}]}


def test_a_label_is_not_in_its_own_feature(engine):
    model = Fitted(engine, supervised(BY_FOLD), rows(c="abcd", y=[0, 1, 0, 1], fold=[0, 0, 1, 1]))
    assert_close(model.train["c_target"], [0.5] * 4)


def test_a_label_does_not_leak_through_the_prior(engine):
    model = Fitted(engine, supervised(BY_FOLD), rows(c="abcd", y=[1, 1, 0, 1], fold=[0, 0, 1, 1]))
    assert_close(model.train["c_target"], [0.5, 0.5, 1, 1])


def test_the_leave_one_out_prior_does_not_spell_out_the_label(engine):
    model = Fitted(engine, supervised(LEAVE_ONE_OUT), rows(c="abcd", y=[0, 1, 0, 1]))
    assert_close(model.train["c_target"], [0.5] * 4)


def test_training_and_scoring_differ(engine):
    frame = rows(c="aa", y=[2, 6], fold=[0, 1])
    model = Fitted(engine, supervised(BY_FOLD), frame)
    assert_close(model.train["c_target"], [6, 2])
    assert_close(model.score(frame)["c_target"], [4, 4])
    assert_close(model.score(frame[["c"]])["c_target"], [4, 4])


@pytest.mark.parametrize("last", [8, 800])
def test_the_future_is_not_in_the_prior(engine, last):
    spec = supervised({"scheme": "expanding", "time": "t"}, [MEAN | {"smoothing": 1}])
    model = Fitted(engine, spec, rows(t=[1, 2, 3, 4], c="abaa", y=[2, 4, 6, last]))
    assert_close(model.train["c_target"], [None, 2, 2.5, 4])


def test_late_labels_and_a_rolling_window(engine):
    spec = supervised({"scheme": "expanding", "time": "t", "delay": 1, "window": 2})
    model = Fitted(engine, spec, rows(t=[1, 2, 3, 4, 5], c="aaaaa", y=[1, 2, 4, 8, 16]))
    assert_close(model.train["c_target"], [None, None, 1, 1.5, 3])
    assert_close(model.score(rows(c="a"))["c_target"], [6])


def test_null_is_not_lost_in_the_join(engine):
    spec = supervised(encoders=[MEAN, {"type": "count", "columns": ["c"]}])
    scored = Fitted(engine, spec, rows(c=["a", "a", None, None], y=[0, 2, 8, 10])).score(rows(c=["a", None, "z", ""]))
    assert_close(scored["c_target"], [1, 9, 5, 5])
    assert_close(scored["c_count"], [2, 2, 0, 0])


@pytest.mark.parametrize("missing", [None, math.nan, pd.NA], ids=repr)
def test_three_spellings_of_missing_in_a_frame(missing):
    encoder = sqlenc.Encoder(supervised())
    encoder.fit(rows(c=["a", None, None], y=[0, 6, 6]))
    assert_close(encoder.transform(pd.DataFrame({"c": ["a", missing]}, dtype=object))["c_target"], [0, 6])
    assert_close(encoder.transform(pd.DataFrame({"c": [missing]}))["c_target"], [6])


def test_nan_and_null_are_one_category_in_a_table(engine):
    model = Fitted(engine, supervised(), rows(c=[1.5, math.nan, math.nan], y=[0, 6, 6]), keep_nan=True)
    assert_close(model.score(rows(c=[1.5, math.nan]))["c_target"], [0, 6])
    assert_close(model.score(rows(c=[1.5, math.nan]), keep_nan=True)["c_target"], [0, 6])


@pytest.mark.parametrize("keep_nan", [False, True], ids=["null", "nan"])
def test_unlabelled_rows_are_encoded_but_not_counted(engine, keep_nan):
    model = Fitted(engine, supervised(), rows(c="aaab", y=[2, 4, math.nan, 9]), keep_nan=keep_nan)
    assert_close(model.train["c_target"], [3, 3, 3, 9])
    assert_close(model.score(rows(c="abz"))["c_target"], [3, 9, 5])


def assert_refused(engine, frame, *patterns, **settings):
    """The fit fails with a message that matches each pattern, and writes nothing."""
    spec = supervised(id="row_key", target="outcome") | settings
    source = engine.put(frame if "row_key" in frame else frame.assign(row_key=range(len(frame))), "source")
    with pytest.raises(sqlenc.SqlencError) as raised:
        sqlenc.Encoder(spec, db=engine.db).fit_transform(source, out="encoded")
    for pattern in patterns:
        raised.match(f"(?i){pattern}")
    assert engine.tables() == [source]


def test_an_infinite_target_is_refused(engine):
    frame = rows(c="aab", outcome=[1, math.inf, 2])
    if engine.has_infinity:
        assert_refused(engine, frame, "outcome", "infinit")
    with pytest.raises(sqlenc.SqlencError, match=r"(?i)infinit"):
        sqlenc.Encoder(supervised(target="outcome")).fit(frame.assign(outcome=-frame["outcome"]))


def test_a_negative_weight_is_refused(engine):
    assert_refused(engine, rows(c="aab", outcome=[1, 3, 2], mass=[1, -1, 1]), "mass", "negative", weight="mass")


def test_an_empty_source_is_refused(engine):
    assert_refused(engine, rows(c="a", outcome=[1], row_key=[1]).iloc[:0], "no rows|empty")


@pytest.mark.parametrize("label", [1, "yes"])
def test_a_target_of_one_class_is_refused(engine, label):
    assert_refused(engine, rows(c="aab", outcome=[label] * 3), "outcome", "one |single|only")


def test_a_target_of_numbers_as_text_is_refused(engine):
    assert_refused(engine, rows(c="aabbc", outcome=["1", "2.5", "3,5", "4", "7"]), "outcome", "number|numeric")


@pytest.mark.parametrize(("ids", "cause"), [([1, 2, 2], "duplicate|unique|repeat"), ([1, 2, None], "null|missing")])
def test_a_bad_id_is_refused(engine, ids, cause):
    frame = rows(c="aab", outcome=[1, 3, 2]).assign(row_key=pd.array(ids, dtype="Int64"))
    assert_refused(engine, frame, "row_key", cause, training={"scheme": "expanding"})


@pytest.mark.parametrize("training", [{"scheme": "expanding", "time": "stage"}, {"fold_column": "stage"}])
def test_a_null_time_or_fold_is_refused(engine, training):
    frame = rows(c="aab", outcome=[1, 3, 2]).assign(stage=pd.array([0, 1, None], dtype="Int64"))
    assert_refused(engine, frame, "stage", "null|missing", training=training)


def test_a_split_with_every_label_in_one_fold_is_refused(engine):
    assert_refused(engine, rows(c="aab", outcome=[1, 3, None], fold=[0, 0, 1]), "fold", training=BY_FOLD)


@pytest.mark.parametrize("value", ["other", "rare", "null"])
def test_the_rare_bin_is_not_a_real_value(engine, value):
    model = Fitted(engine, unsupervised("one_hot", min_count=2), rows(c=["a", "a", value, value, "p", "q"]))
    assert_close(model.train.drop(columns="id"), np.repeat(np.eye(3), 2, axis=0))


def test_woe_of_a_one_class_category_is_finite(engine):
    spec = supervised(encoders=[{"type": "woe", "columns": ["c"]}])
    model = Fitted(engine, spec, rows(c="aabbbb", y=[1, 1, 1, 0, 0, 0]))
    assert_close(model.score(rows(c="abz"))["c_woe"], [math.log(3), math.log(0.5), 0])


def test_a_key_may_change_its_type(engine):
    spec = supervised(encoders=[MEAN, {"type": "hash", "columns": ["c"]}])
    model = Fitted(engine, spec, rows(c=[7, 7, 8], y=[1, 1, 4]))
    hashes = [md5_60(text) % 2**20 for text in ("c=7", "c=8", "c")]
    for scored in (model.score(rows(c=[7.0, 8.0, math.nan]), keep_nan=True), model.score(rows(c=["7", "8", None]))):
        assert_close(scored["c_target"], [1, 4, 2])
        assert list(scored["c_hash"]) == hashes
    for lossy in ([7.0, 7.5], [7.0, 1e30], ["7", "7.5"], ["7", "seven"]):
        with pytest.raises(sqlenc.SqlencError, match=r"7\.5|1e\+?30|seven"):
            model.score(rows(c=lossy))


def test_whole_floats_hash_like_integers(engine):
    model = Fitted(engine, unsupervised("hash"), rows(c=[7.0, -8.0, 1e15]))
    assert list(model.train["c_hash"]) == [md5_60(f"c={n}") % 2**20 for n in (7, -8, 10**15)]


def test_a_whole_number_target_is_regression(engine):
    model = Fitted(engine, supervised(keep="none"), rows(c="aabb", y=[120, 340, 560, 780]))
    assert list(model.train.columns) == ["id", "c_target"]
    assert_close(model.train["c_target"], [230, 230, 670, 670])


def test_a_text_target_is_multiclass(engine):
    model = Fitted(engine, supervised(keep="none"), rows(c="aabb", y=["cat", "fox", "dog", "dog"]))
    assert list(model.train.columns) == ["id", "c_target_cat", "c_target_dog", "c_target_fox"]
    assert_close(model.train.iloc[0, 1:], [0.5, 0, 0.5])


def test_division_is_in_doubles(engine):
    frame = rows(c="aaa", y=[1, 0, 0])
    model = Fitted(engine, supervised(), frame)
    for output in (model.train, model.score(frame)):
        assert output["c_target"].dtype == "float64"
        assert_close(output["c_target"], [1 / 3] * 3, tolerance=1e-12)


@pytest.mark.parametrize("training", [{"folds": 3}, LEAVE_ONE_OUT], ids=["kfold", "leave_one_out"])
def test_a_large_target_keeps_its_automatic_smoothing(engine, training):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 12, 80)
    frame = rows(c=codes, y=codes % 3 + rng.integers(0, 24, 80) / 8)
    spec = supervised(training, [{"type": "target", "columns": ["c"]}])
    small, large = Fitted(engine, spec, frame), Fitted(engine, spec, frame.assign(y=frame["y"] + 1e9))
    assert small.train["c_target"].std() > 0.3
    # Doubles near 1e9 are 1.2e-7 apart.
    assert_close(large.train["c_target"] - 1e9, small.train["c_target"], tolerance=1e-6)
    assert_close(large.score(frame)["c_target"] - 1e9, small.score(frame)["c_target"], tolerance=1e-6)


def test_names_do_not_collide(engine):
    frame = rows(pay=["type_card", "cash"], pay_type=["card", "wire"])
    encoded = Fitted(engine, unsupervised("one_hot", ["pay", "pay_type"]), frame).train.drop(columns="id")
    assert len(set(encoded.columns)) == 4
    assert_close(encoded, [[0, 1, 1, 0], [1, 0, 0, 1]])


def test_crosses_do_not_collide(engine):
    pairs = [(f"x{glue}y", "z") for glue in ("_", "|", ",", ":", "", "|v")]
    pairs += [("x", f"y{glue}z") for glue in ("_", "|", ",", ":", "", "|v")]
    pairs += [(None, "x"), ("x", None), ("", "x"), ("x", ""), (None, None)]
    frame = pd.DataFrame(pairs, columns=["a", "b"]).assign(y=range(len(pairs)))
    encoders = [MEAN | {"columns": [["a", "b"]]}, {"type": "ordinal", "columns": [["a", "b"]]}]
    model = Fitted(engine, supervised(encoders=encoders), frame)
    for output in (model.train, model.score(frame)):
        assert_close(output["a_x_b_target"], frame["y"])
        assert sorted(output["a_x_b_ordinal"]) == list(range(len(pairs)))


def test_text_breaks_neither_sql_nor_jinja(engine):
    values = ["New York", "new_york", "O'Hare", "3rd", "US", "us", "東京", "{{ 1 }}", "a\\", ":x", "5%"]
    values = sorted([*values, "w" * 79 + "1", "w" * 79 + "2", "", "us ", '"', "%(x)s", "?", "--", "a\nb", "🙂", "🙃"])
    frame = rows(c=values)
    model = Fitted(engine, unsupervised("one_hot"), frame)
    names = list(model.train.columns[1:])
    assert_close(model.train[names], np.eye(len(values)))
    assert_close(model.score(frame)[names], np.eye(len(values)))
    assert all(name == name.lower() and len(name.encode()) <= 63 for name in names)
    assert names == list(sqlenc.Encoder(unsupervised("one_hot")).fit_transform(frame.iloc[::-1]).columns)


def test_rows_of_a_table_are_neither_gained_nor_lost(engine):
    frame = rows(id=[1, 2, 3, 4, 5], c=["b", None, "a", None, "b"], y=[1, 2, 3, 4, 7])
    model = Fitted(engine, supervised(), frame)
    for output in (model.train, model.score(frame)):
        assert list(output.columns) == ["id", "y", "c_target"]
        assert_close(output, [[1, 1, 4], [2, 2, 3], [3, 3, 3], [4, 4, 3], [5, 7, 4]])


@pytest.mark.parametrize("settings", [{}, {"id": "id"}], ids=["by_position", "by_id"])
def test_rows_of_a_frame_keep_their_order_and_index(settings):
    frame = rows(id=[3, 1, 5, 2, 4], c=["b", None, "a", None, "b"], y=[1, 2, 3, 4, 7]).set_axis(list("qqzab"))
    encoder = sqlenc.Encoder(supervised(**settings))
    for output in (encoder.fit_transform(frame), encoder.transform(frame)):
        assert list(output.index) == list("qqzab")
        assert_close(output[["id", "c_target"]], [[3, 4], [1, 3], [5, 3], [2, 3], [4, 4]])


def test_the_hash_knows_its_column(engine):
    frame = rows(origin=["LHR", "JFK"], destination=["JFK", "LHR"])
    vectors = numbers(Fitted(engine, unsupervised("hash", frame.columns, layout="wide"), frame).train.iloc[:, 1:])
    assert list(vectors.sum(axis=1)) == [2, 2]
    assert (vectors[0] != vectors[1]).any()


def test_a_million_buckets_are_an_index_or_sparse_but_never_wide(engine):
    bucket = md5_60("c=a") % 2**20
    with pytest.raises(sqlenc.SqlencError, match=r"sparse|index"):
        Fitted(engine, unsupervised("hash", buckets=2**20, layout="wide"), rows(c="a"))
    assert len(engine.tables()) <= 1
    assert_close(Fitted(engine, unsupervised("hash", buckets=2**20), rows(c="a")).train, [[0, bucket]])
    assert_close(Fitted(engine, unsupervised("hash", layout="sparse"), rows(c="a")).train, [[0, bucket, 1]])


def test_an_unseen_value_does_not_decode_as_the_reference(engine):
    model = Fitted(engine, unsupervised("dummy"), rows(c="ab"))
    assert list(model.encoder.inverse_transform(model.score(rows(c="b")))["c"]) == ["b"]
    scored = model.score(rows(c="z"))
    with pytest.raises(sqlenc.SqlencError):
        model.encoder.inverse_transform(scored)


def test_a_saved_model_scores_in_another_process(engine):
    encoder = sqlenc.Encoder(supervised(name="saved"))
    encoder.fit(rows(c=["a", None], y=[1, 3]))
    encoder.save(engine.db)
    source = engine.put(rows(n=[1, 2, 3], c=["a", None, "z"]))
    script = "import sqlenc, sys; sqlenc.load('saved', db=sys.argv[1]).transform(sys.argv[2], out='scored')"
    environment = os.environ | {"PYTHONPATH": str(Path(sqlenc.__file__).parents[1])}
    with engine.shared():
        subprocess.run([sys.executable, "-c", script, engine.db, source], env=environment, check=True)
    assert_close(engine.get("scored").sort_values("n")["c_target"], [1, 3, 2])


def tree_scores(engine, training, encoders):
    """The training AUC of a small tree on each encoded column, when the labels are coin tosses."""
    rng = np.random.default_rng(0)
    frame = rows(constant=["k"] * 2000, noise=rng.integers(0, 400, 2000), y=rng.integers(0, 2, 2000))
    encoded = Fitted(engine, supervised(training, encoders, keep="none"), frame.assign(t=range(2000))).train
    scores = {}
    for column in encoded.columns[1:]:
        feature = numbers(encoded[[column]])
        tree = DecisionTreeClassifier(max_leaf_nodes=8, random_state=0).fit(feature, frame["y"])
        scores[column] = roc_auc_score(frame["y"], tree.predict_proba(feature)[:, 1])
    return scores


@pytest.mark.parametrize(
    "training", [{}, {"scheme": "expanding"}, {"scheme": "expanding", "time": "t"}], ids=["kfold", "shuffle", "time"]
)
def test_a_tree_learns_nothing_from_encoded_noise(engine, training):
    encoders = [MEAN | {"columns": ["constant", "noise"]}, {"type": "woe", "columns": ["constant", "noise"]}]
    assert max(tree_scores(engine, training, encoders).values()) < 0.58


def test_a_tree_does_find_the_leak_of_in_sample(engine):
    assert tree_scores(engine, IN_SAMPLE, [MEAN | {"columns": ["noise"]}])["noise_target"] > 0.7


def test_leave_one_out_hands_a_tree_the_label_unless_noise_hides_it(engine):
    guarded = {"type": "bin_count", "columns": ["constant"], "stats": ["p_positive"], "noise": {"laplace": 20}}
    scores = tree_scores(engine, LEAVE_ONE_OUT, [MEAN | {"columns": ["constant"]}, guarded])
    assert scores["constant_target"] == 1
    assert scores["constant_p_positive"] < 0.58


def counter(**options):
    return sqlenc.Encoder({"keep": "none", "encoders": [{"type": "count", "columns": ["c"]}]}, **options)


@pytest.mark.parametrize("values", [[True, True, False], [1.0, 1.0, 2.5], [7, 7, 8]], ids=str)
def test_a_frame_and_its_csv_have_the_same_categories(tmp_path, values):
    frame, path = pd.DataFrame({"c": values}), tmp_path / "rows.csv"
    frame.to_csv(path, index=False)
    for fitted_on, scored in ((path, frame), (frame, path)):
        assert_close(counter().fit(fitted_on).transform(scored), [[2], [2], [1]])


@pytest.mark.parametrize("target", ["y", {"column": "y", "positive": "yes"}], ids=["inferred", "positive"])
def test_a_label_that_spells_missing_is_not_a_negative(target):
    frame = pd.DataFrame({"c": "a", "y": ["yes", "no", "NA", "NA"]})
    with pytest.raises(sqlenc.DataError, match="'NA', which would count as a class"):
        sqlenc.Encoder({"target": target, "encoders": [{"type": "target", "columns": ["c"]}]}).fit(frame)


@pytest.mark.parametrize("engine", ["sqlite"], indirect=True)
def test_sqlite_columns_are_what_they_hold_not_what_they_declare(engine):
    engine.query("create table t (id integer, c integer, t timestamp, y real, z real)")
    engine.query("insert into t values (1, 'A1', 10, 2, 1), (2, 'B2', 20, 4, 'NA'), (3, 'A1', 30, 9, 3)")
    encoders = [{"type": "target", "columns": ["c"], "smoothing": 0}]
    spec = {"target": "y", "training": {"scheme": "expanding", "time": "t"}, "encoders": encoders}
    assert_close(sqlenc.Encoder(spec, engine.db).fit_transform("t").sort_values("id")["c_target"], [None, 2, 2])
    with pytest.raises(sqlenc.DataError, match="'NA'"):
        sqlenc.Encoder(spec | {"name": "other", "target": "z"}, engine.db).fit("t")


def test_a_callers_duckdb_changes_no_number():
    db = duckdb.connect()
    db.sql("create table t (c varchar collate nocase); insert into t values ('a'), ('A'), ('b')")
    assert_close(counter(db=db).fit_transform("t"), [[1], [1], [1]])
    db.sql("set default_order = 'desc'")
    with pytest.raises(sqlenc.DatabaseError, match="reset default_order"):
        counter(db=db).fit_transform("t", overwrite=True)


def test_a_caller_is_told_that_their_transaction_is_lost(tmp_path):
    (path := tmp_path / "ragged.csv").write_text("c,d\n" + "a,b\n" * 200 + "a,b,c\n")
    db = duckdb.connect().begin()
    with pytest.raises(sqlenc.DataError, match="aborted your open transaction"):
        counter(db=db).fit(path)


@pytest.mark.parametrize("engine", ["duckdb", "sqlite", "postgresql"], indirect=True)
def test_the_table_behind_a_source_view_is_not_replaced(engine):
    table = engine.put(pd.DataFrame({"c": list("abc")}))
    engine.query(f"create view few as select c from {table} where c = 'a'")
    with pytest.raises(sqlenc.SqlencError):
        counter(db=engine.db).fit_transform("few", table, overwrite=True)
    assert sorted(engine.get(table)["c"]) == list("abc")


def test_a_duckdb_file_may_share_its_name_with_the_schema(tmp_path):
    counter(db=tmp_path / "features.duckdb", schema="features").fit_transform(pd.DataFrame({"c": ["a"]}), "features.t")
    assert duckdb.connect(tmp_path / "features.duckdb").sql("from features.t").fetchall() == [(1,)]


@pytest.mark.parametrize("weight", ["w", {"column": "w", "counts": True}], ids=["relative", "counts"])
def test_weights_that_sum_to_one_give_the_same_quantiles(engine, weight):
    frame = pd.DataFrame({"c": "a", "y": [1.0, 2, 4, 8, 16], "w": 0.2})
    encoder = {"type": "quantile", "columns": ["c"], "quantiles": [0.25, 0.875], "smoothing": 0}
    spec = {"target": "y", "weight": weight, "training": {"scheme": "in_sample"}, "encoders": [encoder]}
    assert_close(Fitted(engine, spec, frame).train[["c_quantile_25", "c_quantile_87_5"]], [[2, 12]] * 5)


@pytest.mark.parametrize(
    ("kind", "values", "message"),
    [("multi_hot", [["a", "b"], ["b"]], "holds lists"), ("one_hot", [1, float("inf")], "inf does not suit")],
)
def test_values_that_cannot_be_columns_are_refused(kind, values, message):
    with pytest.raises(sqlenc.SqlencError, match=message):
        sqlenc.Encoder({"encoders": [{"type": kind, "columns": ["c"]}]}).fit(pd.DataFrame({"c": values}))


def test_an_encoder_may_save_over_its_own_copy(tmp_path):
    frame, path = pd.DataFrame({"c": ["a"]}), tmp_path / "m.duckdb"
    encoder = counter().fit(frame)
    encoder.save(path)
    encoder.update(frame, batch=20240101)
    encoder.save(path)
    loaded = sqlenc.load("model", path)
    loaded.save(path)
    assert not loaded.update(frame, batch="20240101")
    assert_close(loaded.transform(frame), [[2]])
    with pytest.raises(sqlenc.ModelError, match="already has a model"):
        counter().fit(frame).save(path)


def test_a_new_rows_time_is_read_as_a_training_rows_is(tmp_path):
    spec = {"training": {"scheme": "expanding", "time": "t"}, "encoders": [{"type": "count", "columns": ["c"]}]}
    (path := tmp_path / "new.csv").write_text("t,c\n01/02/2024,a\n")
    encoder = sqlenc.Encoder(spec).fit(pd.DataFrame({"t": pd.to_datetime(["2024-01-13"]), "c": "a"}))
    with pytest.raises(sqlenc.DataError, match="day first or month first"):
        encoder.transform(path)
    for form, count in {"%d/%m/%Y": 1, "%m/%d/%Y": 0}.items():
        assert_close(encoder.transform(path, reading=sqlenc.Reading(date_format=form))["c_count"], [count])
