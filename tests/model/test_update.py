"""Adding batches to a stored model gives what one fit on all the rows would."""

import random

import pandas as pd
import pytest

import reference
import samples
import sqlenc
from harness import Fitted, assert_close, assert_same

TOTALS = {
    "target": "y",
    "training": {"scheme": "in_sample"},
    "keep": "none",
    "encoders": [{"type": "count", "columns": ["c"]}, {"type": "target", "columns": ["c"], "smoothing": 0}],
}
FIRST = pd.DataFrame({"id": [1, 2, 3], "c": ["a", "a", "b"], "y": [2.0, 4.0, 9.0]})
SECOND = pd.DataFrame({"id": [4, 5], "c": ["a", "z"], "y": [6.0, 1.0]})
THIRD = pd.DataFrame({"id": [6], "c": ["b"], "y": [3.0]})
PROBE = pd.DataFrame({"c": ["a", "b", "z"]})
AFTER_FIRST = [[2, 3], [1, 9], [0, 5]]
AFTER_SECOND = [[3, 4], [1, 9], [1, 1]]
AFTER_THIRD = [[3, 4], [2, 6], [1, 1]]

on_duckdb = pytest.mark.parametrize("engine", ["duckdb"], indirect=True)


def assert_totals(model, expected):
    assert_close(model.score(PROBE)[["c_count", "c_target"]], expected)


@pytest.mark.parametrize(
    ("seed", "scheme", "task"),
    [
        (0, "kfold", "binary"),
        (1, "leave_one_out", "multiclass"),
        (2, "shuffle", "regression"),
        (3, "holdout", "regression"),
        (4, "time", "regression"),
        (5, "window", "binary"),
    ],
)
@pytest.mark.many_fits
def test_any_split_into_batches_scores_like_one_fit(engine, seed, scheme, task):
    frame, new = samples.sample(70 + seed), samples.new_rows()
    spec = samples.spec(scheme, task, samples.WEIGHTS[seed % len(samples.WEIGHTS)], samples.summed_encoders(task))
    first, second = sorted(random.Random(seed).sample(range(20, len(frame)), 2))
    model = Fitted(engine, spec, frame[:first])
    engine.query(f"drop table {model.source}")
    assert model.update(frame[second:]) is True
    model.reload()
    assert model.update(frame[first:second]) is True
    assert_same(model.score(new), reference.score(spec, frame, new))


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)], ids=["in_time_order", "with_late_batches"])
def test_the_window_follows_the_latest_time(engine, order):
    frame, new = samples.sample(80).sort_values("moment"), samples.new_rows()
    spec = samples.spec("window", "regression")
    first, *others = ([frame[:35], frame[35:50], frame[50:]][i] for i in order)
    model = Fitted(engine, spec, first)
    for batch in others:
        model.update(batch)
    assert_same(model.score(new), reference.score(spec, frame, new))


def test_a_large_target_keeps_its_automatic_smoothing_across_batches(engine):
    frame, new = samples.sample(81), samples.new_rows()
    frame["price"] = frame["price"].round()
    spec = samples.spec("in_sample", "regression", encoders=[{"type": "target", "columns": ["shop"]}])
    large = frame.assign(price=frame["price"] + 1e9)
    model = Fitted(engine, spec, large[:30])
    model.update(large[30:])
    expected = reference.score(spec, frame, new).sort_values("id")
    assert_close(model.score(new)["shop_target"] - 1e9, expected["shop_target"], tolerance=1e-6)


def test_a_batch_need_not_hold_every_class_or_any_label(engine):
    frame = pd.DataFrame({"id": range(6), "c": list("abaabz"), "y": ["x", "y", "z", "x", None, None]})
    model = Fitted(engine, TOTALS, frame[:3])
    model.update(frame[3:4])
    model.update(frame[4:])
    assert_same(model.score(frame), reference.score(TOTALS | {"id": "id"}, frame, frame))


def assert_refused(model, rows, message, **options):
    generation = model.encoder.generation
    with pytest.raises(sqlenc.DataError, match=f"(?s){message}"):
        model.update(rows, **options)
    model.reload()
    assert model.encoder.generation == generation


def test_an_exact_repeat_or_an_empty_batch_is_skipped(engine):
    model = Fitted(engine, TOTALS, FIRST)
    assert model.update(SECOND, batch="Monday's") is True
    assert model.update(THIRD) is True
    model.reload()
    assert model.update(SECOND[::-1], batch="Monday's") is False
    assert model.update(SECOND) is False
    assert model.update(THIRD, batch="again") is False
    assert model.update(FIRST) is False
    assert model.update(FIRST[:0]) is False
    assert_totals(model, AFTER_THIRD)


@on_duckdb
def test_ids_that_restart_in_each_batch_are_refused(engine):
    model = Fitted(engine, TOTALS, FIRST)
    assert_refused(model, FIRST.assign(c=["z", "b", "a"]), r"\b3\b.*\bid", batch="Tuesday's")
    assert_refused(model, FIRST.assign(y=[4.0, 9.0, 2.0]), r"\b3\b.*relabel")  # the same values, in other rows
    assert_totals(model, AFTER_FIRST)


@on_duckdb
def test_a_used_label_with_more_rows_or_other_rows_is_refused(engine):
    model = Fitted(engine, TOTALS, FIRST)
    model.update(SECOND, batch="Monday's")
    assert_refused(model, pd.concat([SECOND, THIRD]), "2 of its 3 rows", batch="Monday's")
    assert_refused(model, THIRD, "Monday's", batch="Monday's")
    assert_totals(model, AFTER_SECOND)
    assert model.update(THIRD, batch="Tuesday's") is True
    assert_totals(model, AFTER_THIRD)


@on_duckdb
def test_counted_rows_beside_a_new_one_are_refused(engine):
    rows = pd.DataFrame({"id": range(101), "c": "a", "y": [2, 3] * 50 + [2.5]})
    model = Fitted(engine, TOTALS, rows[:100])
    assert_refused(model, rows, r"\b100\b.*relabel")
    assert_refused(model, rows[63:100], r"\b37\b")
    assert model.update(rows, relabel=True) is True
    assert_totals(model, [[101, 2.5], [0, 2.5], [0, 2.5]])


def test_without_ids_a_retry_is_skipped_unless_it_has_a_new_label(engine):
    encoder = sqlenc.Encoder(TOTALS | {"name": "m"}, engine.db).fit(engine.put(FIRST.drop(columns="id")))

    def add(rows, **options):
        return encoder.update(engine.put(rows.drop(columns="id")), **options)

    assert [add(FIRST), add(SECOND), add(SECOND[::-1]), add(THIRD)] == [False, True, False, True]
    assert_close(encoder.transform(PROBE), AFTER_THIRD)
    assert [add(THIRD, batch="twin"), add(THIRD, batch="twin")] == [True, False]
    assert_close(encoder.transform(PROBE), [[3, 4], [3, 5], [1, 1]])
    with pytest.raises(sqlenc.SqlencError, match=r"\bid\b"):
        add(THIRD, relabel=True)


def test_without_ids_a_batch_that_differs_only_in_an_extreme_or_a_long_key_is_added(engine):
    encoders = [{"type": "aggregate", "columns": ["c"], "of": ["x"], "stats": ["max"]}]
    spec = {"name": "m", "training": {"scheme": "expanding", "time": "t"}, "encoders": encoders}
    rows = pd.DataFrame({"c": [2**62, 2**62, -(2**62)], "t": [1, 2, 2], "x": [1.0, 2.0, 3.0]})
    encoder = sqlenc.Encoder(spec, engine.db).fit(engine.put(rows))
    batches = rows, rows.assign(x=[1.0, 2.5, 3.0]), rows.assign(c=rows["c"] + 1)
    assert [encoder.update(engine.put(batch)) for batch in batches] == [False, True, True]


def test_labels_that_come_late_are_refused_and_with_relabel_learned(engine):
    model = Fitted(engine, TOTALS, FIRST)
    assert model.update(SECOND.assign(y=float("nan"))) is True
    assert_refused(model, SECOND, r"\b2\b.*relabel")
    assert model.update(SECOND, relabel=True) is True
    assert_totals(model, AFTER_SECOND)
    model.update(SECOND, relabel=True)  # a retry
    assert_totals(model, AFTER_SECOND)
    model.update(SECOND.assign(y=[float("nan"), 5.0]), relabel=True)
    assert_totals(model, [[3, 3], [1, 9], [1, 5]])
    assert model.update(SECOND, relabel=True) is True  # it was seen before, but is no longer what the model holds
    assert_totals(model, AFTER_SECOND)


@on_duckdb
def test_a_label_is_not_taken_back_from_a_category_that_has_no_rows(engine):
    model = Fitted(engine, TOTALS, FIRST)
    assert_refused(model, FIRST.assign(c=["a", "z", "b"], y=[2.0, 5.0, 9.0]), "other values", relabel=True)
    assert_totals(model, AFTER_FIRST)


def test_ids_that_differ_in_case_or_spaces_are_other_rows(engine):
    model = Fitted(engine, TOTALS, FIRST.assign(id=["a", "b", "e"]))
    assert model.update(SECOND.assign(id=["A", "b "], y=float("nan"))) is True
    assert model.update(pd.concat([SECOND, THIRD]).assign(id=["A", "b ", "é"]), relabel=True) is True
    assert_totals(model, AFTER_THIRD)


@on_duckdb
def test_a_composite_id_is_counted_as_a_whole(engine):
    model = Fitted(engine, TOTALS | {"id": ["id", "day"]}, FIRST.assign(day="mon"))
    assert model.update(SECOND.assign(id=[1, 2], day="tue")) is True
    assert_refused(model, THIRD.assign(id=2, day="tue"), r"\b1\b")
    assert_close(model.encoder.transform(PROBE), AFTER_SECOND)


def test_a_row_far_in_the_future_is_refused_unless_forced(engine):
    frame, new = samples.sample(82), samples.new_rows()
    spec = samples.spec("window", "binary", encoders=[{"type": "target", "columns": ["shop"]}])
    stray = frame[50:].copy()
    stray.loc[55, "moment"] = pd.Timestamp("2204-03-01")
    model = Fitted(engine, spec, frame[:50])
    assert_refused(model, stray, "2204.*force")
    assert_same(model.score(new), reference.score(spec, frame[:50], new))
    assert model.update(stray, force=True) is True
    assert_same(model.score(new), reference.score(spec, pd.concat([frame[:50], stray]), new))
    model.encoder.rollback()
    assert model.update(frame[50:].assign(moment=frame["moment"] + pd.Timedelta(days=60))) is True  # only a pause


def test_a_row_in_the_future_that_would_fade_all_others_is_refused():
    frame = samples.sample(83)
    encoders = [{"type": "count", "columns": ["shop"], "half_life": "365d"}]
    encoder = sqlenc.Encoder(samples.spec({"scheme": "expanding", "time": "moment"}, "binary", encoders=encoders))
    with pytest.raises(sqlenc.DataError, match="force"):
        encoder.fit(frame[1:]).update(frame[:1].assign(moment=pd.Timestamp("2204-03-01")))


def test_only_a_time_gives_a_batch_its_own_training_rows(tmp_path):
    encoder = sqlenc.Encoder(TOTALS | {"id": "id", "training": {"scheme": "leave_one_out"}})
    with pytest.raises(sqlenc.SqlencError, match="expanding"):
        encoder.fit(pd.concat([FIRST, SECOND])).update(THIRD, out=tmp_path / "rows.parquet")
    assert (encoder.generation, list(tmp_path.iterdir())) == (1, [])


def test_codes_and_columns_never_move(engine):
    kinds = ["ordinal", "binary", "gray", "one_hot", "effect", "rank_hot", "helmert", "multi_hot"]
    spec = {"keep": "none", "encoders": [{"type": kind, "columns": ["c"], "prefix": kind} for kind in kinds]}
    old = pd.DataFrame({"c": ["m", "x"]})
    model = Fitted(engine, spec, old)
    model.update(pd.DataFrame({"id": [10, 11], "c": ["x", "p"]}))
    model.update(pd.DataFrame({"id": [12, 13, 14], "c": ["b", None, "a"]}))
    model.reload()
    assert_same(model.score(old), model.train)

    scored = model.score(pd.DataFrame({"c": ["p", "a", "b", None, "never"]}))
    assert list(scored["ordinal_ordinal"]) == [2, 3, 4, 5, -1]
    # Two digits have room for one more value.
    assert_close(scored.filter(regex="^(binary|gray)_"), [[1, 1, 1, 0]] + [[0, 0, 0, 0]] * 4)
    assert not scored.filter(regex="^(one_hot|effect|rank_hot|helmert|multi_hot)_").to_numpy().any()


@pytest.mark.parametrize("kind", ["quantile", "joint"])
def test_an_encoder_that_cannot_be_updated_says_so_before_anything_changes(engine, kind):
    model = Fitted(engine, TOTALS | {"encoders": [*TOTALS["encoders"], {"type": kind, "columns": ["c"]}]}, FIRST)
    with pytest.raises(sqlenc.SqlencError, match=kind):
        model.update(SECOND)
    model.reload()
    assert_totals(model, AFTER_FIRST)


def test_a_bad_batch_changes_nothing_and_can_be_sent_again(engine):
    model = Fitted(engine, TOTALS | {"weight": "w"}, FIRST.assign(w=1))
    good = SECOND.assign(w=1)
    for bad in (good.assign(w=[1, -1]), good.drop(columns="y"), good.drop(columns="c"), good.assign(id=[4, 4])):
        with pytest.raises(sqlenc.SqlencError):
            model.update(bad, batch="second")
    model.reload()
    assert_totals(model, AFTER_FIRST)
    assert model.update(good, batch="second") is True
    assert_totals(model, AFTER_SECOND)


@pytest.mark.parametrize(("labels", "stranger"), [(["x", "y", "z"], "w"), ([0, 1, 0], 2)], ids=["multiclass", "binary"])
def test_a_new_class_is_refused(engine, labels, stranger):
    model = Fitted(engine, TOTALS, FIRST.assign(y=labels))
    with pytest.raises(sqlenc.SqlencError):
        model.update(THIRD.assign(y=stranger))
    assert_same(model.score(FIRST), model.train)
