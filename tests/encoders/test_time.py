"""Windows, delays, half-lives, `aggregate` and `recency` give the numbers of the slow reference, as of any time."""

import datetime
import logging
import math

import pandas as pd
import pytest

import reference
import samples
import sqlenc
from harness import Fitted, assert_close, assert_same, in_turn

on_duckdb = pytest.mark.parametrize("engine", ["duckdb"], indirect=True)

# A short length, a long one and a delay, for each kind of time.
LENGTHS = {"moment": ("36h", "9d", "12h"), "day": ("2d", "1w", "36h"), "tick": (2, 7, 3), "share": (0.25, 0.625, 0.125)}


def by_time(encoders, **training):
    return {
        "id": "id",
        "target": "y",
        "keep": "none",
        "training": {"scheme": "expanding", "time": "t", **training},
        "encoders": encoders,
    }


def assert_conforms(engine, spec, frame, new):
    model = Fitted(engine, spec, frame)
    assert_same(model.train, reference.train(spec, frame))
    model.reload()
    assert_same(model.score(new), reference.score(spec, frame, new))
    return model


@on_duckdb
def test_the_reference_and_sqlenc_give_a_worked_example(engine):
    frame = pd.DataFrame({"id": range(5), "t": [0, 2, 4, 4, 5], "c": list("aaaab"), "x": [1, 3, 8, None, 2]})
    frame["y"] = [1, 0, 1, 1, 0]
    encoders = [
        {"type": "count", "columns": ["c"], "windows": [2, "all"], "half_life": 2},
        {"type": "target", "columns": ["c"], "smoothing": 0, "half_life": 2, "delay": 1},
        {"type": "aggregate", "columns": ["c"], "of": ["x"], "stats": samples.SUMMARIES, "windows": [4]},
        {"type": "recency", "columns": ["c"], "stats": ["last", "first"]},
    ]
    at_4 = {"c_count_2": 1, "c_count": 2, "c_count_decay_2": 1 / 4 + 1 / 2, "c_target": 1 / 2}
    at_4 |= {"c_target_decay_2": 1 / 3, "c_x_sum_4": 4, "c_x_mean_4": 2, "c_x_std_4": math.sqrt(2), "c_x_min_4": 1}
    at_4 |= {"c_x_max_4": 3, "c_x_distinct_4": 2, "c_since_last": 2, "c_since_first": 4}
    after_5 = [2, 4, (1 / 4 + 1 / 2 + 2) / math.sqrt(2), 3 / 4, 9 / 11, 11, 5.5, math.sqrt(12.5), 3, 8, 2, 1, 5]
    spec, new = by_time(encoders), pd.DataFrame({"id": [0], "c": ["a"]})
    model = Fitted(engine, spec, frame)
    for train in (reference.train(spec, frame), model.train):
        assert_close(train.loc[2:3, list(at_4)], [list(at_4.values())] * 2)
    for scored in (reference.score(spec, frame, new), model.score(new)):
        assert_close(scored[list(at_4)], [after_5])


def test_every_statistic_as_of_any_time(engine):
    assert_every_statistic(engine, "moment", "binary", samples.COPIES, {"delay": "1d", "as_of": "row"})


@in_turn(
    "time,task,weight,training",
    [
        ("share", "regression", "copies", {"window": 0.5}),
        ("day", "regression", None, {}),
        ("tick", "multiclass", "copies", {"delay": 1, "window": 5, "as_of": "row"}),
    ],
)
def test_other_kinds_of_time_target_and_weight(engine, time, task, weight, training):
    assert_every_statistic(engine, time, task, weight, training)


def assert_every_statistic(engine, time, task, weight, training):
    encoders = samples.timed_encoders(task, *LENGTHS[time])
    spec = samples.spec({"scheme": "expanding", "time": time, **training}, task, weight, encoders)
    frame = samples.sample(100).query("not 9 <= tick <= 12")  # a gap that empties the short windows
    model = assert_conforms(engine, spec, frame, samples.timed_rows(frame))
    new = samples.new_rows().drop(columns="day")
    assert_same(model.score(new), reference.score(spec, frame, new))


@in_turn("scheme,task,weight", [("time", "regression", samples.SHARES), ("window", "binary", "copies")])
def test_the_encoders_without_options_for_time_look_back_too(engine, scheme, task, weight):
    frame = samples.sample(101)
    assert_conforms(engine, samples.spec(scheme, task, weight), frame, samples.timed_rows(frame))


@on_duckdb
def test_several_targets(engine):
    frame = samples.sample(102)
    frame["price"] = frame["price"][::-1].to_numpy()  # so that its NULLs are its own
    encoders = [
        {"type": "target", "columns": ["shop"], "windows": ["3d", "all"], "half_life": "2d"},
        {"type": "target", "columns": ["size"], "windows": ["3d"], "min_count": 2},
        {"type": "woe", "columns": ["colour"], "target": ["clicked", "plan"], "windows": ["1w"], "delay": "2d"},
        {"type": "count", "columns": ["shop"], "windows": ["3d"]},
        {"type": "aggregate", "columns": ["shop"], "of": ["price", "clicked"], "stats": ["mean", "max"]},
    ]
    spec = samples.spec("window", "binary", None, encoders) | {"target": ["clicked", "price", "plan"]}
    model = assert_conforms(engine, spec, frame, samples.timed_rows(frame))
    assert {"shop_target_3d_plan_pro", "shop_target_decay_2d_price", "shop_count_3d"} <= set(model.encoder.columns)


def test_half_lives_stay_exact_after_ten_thousand_of_them(engine):
    """Bursts of rows far apart, and a category that is never idle for long."""
    start = 10**12
    times = [burst + step for burst in (0, 3_000, 10_000, 10_380) for step in (0, 1, 1, 4)]
    steady = [time + step for time in range(0, 10_500, 350) for step in (0, 2)]
    frame = pd.DataFrame({"t": times + steady, "c": ["burst"] * len(times) + ["steady"] * len(steady)})
    frame = frame.assign(id=frame.index, t=frame["t"] + start, y=frame.index % 3 * 1.5, x=frame.index * 1e6)
    encoders = [
        {"type": "count", "columns": ["c"], "half_life": [1, 1_000]},
        {"type": "target", "columns": ["c"], "half_life": 1, "smoothing": 1},
        {"type": "aggregate", "columns": ["c"], "of": ["x"], "stats": ["sum", "mean"], "half_life": 1},
    ]
    later = [start + time for time in (5, 2_999, 10_005, 10_385, 10_700, 25_000)]
    new = pd.DataFrame({"id": range(12), "t": later * 2, "c": ["burst"] * 6 + ["steady"] * 6})
    assert_conforms(engine, by_time(encoders, as_of="row"), frame, new)


def test_a_window_is_exact_to_the_microsecond(engine):
    hour, tiny = datetime.timedelta(hours=1), datetime.timedelta(microseconds=1)
    times = [samples.START + step for step in (-tiny, 0 * tiny, tiny, hour - tiny, hour, hour + tiny, 2 * hour)]
    frame = pd.DataFrame({"id": range(7), "t": times, "c": "a", "y": [0, 1] * 3 + [0]})
    encoders = [{"type": "count", "columns": ["c"], "windows": ["1h"]}, {"type": "recency", "columns": ["c"]}]
    model = assert_conforms(engine, by_time(encoders), frame, frame)
    assert list(model.train["c_count_1h"]) == [0, 1, 2, 3, 3, 3, 2]


@pytest.mark.many_fits
def test_a_huge_value_leaves_no_trace_once_its_window_has_passed(engine):
    frame = pd.DataFrame({"id": range(12), "t": range(12), "c": "a", "y": [0, 1] * 6})
    frame["x"] = [0.1, 1e15, 0.3, 0.7, 0.2, 0.4, 0.9, 0.9, 0.9, 0.9, 0.6, 0.5]
    encoders = [{"type": "aggregate", "columns": ["c"], "of": ["x"], "stats": samples.SUMMARIES, "windows": [3]}]
    assert_conforms(engine, by_time(encoders), frame, frame)


@on_duckdb
def test_a_spread_keeps_its_digits_far_from_zero(engine):
    frame = pd.DataFrame({"id": range(8), "t": range(8), "c": list("ab") * 4, "y": [0, 1] * 4})
    frame["x"] = [1e9 + value for value in (1, 5, 2, 5, 4, 5, 8, 5)]
    encoders = [{"type": "aggregate", "columns": ["c"], "of": ["x"], "stats": ["std"], "windows": [5, "all"]}]
    assert_conforms(engine, by_time(encoders), frame, frame)


@in_turn(
    "scheme,task,weight",
    [
        ("kfold", "regression", None),
        ("kfold", "binary", samples.COPIES),
        ("leave_one_out", "regression", samples.COPIES),
        ("shuffle", "binary", "copies"),
        ("holdout", "regression", samples.SHARES),
        ("in_sample", "binary", None),
    ],
    ["duckdb", "clickhouse", "postgresql", "sqlite", "mariadb", "duckdb"],
)
def test_aggregates_without_a_time(engine, scheme, task, weight):
    stats = samples.SUMMARIES if samples.sees_whole_sets(samples.SCHEMES[scheme]) else samples.SUMMARIES[:3]
    encoders = [
        {"type": "aggregate", "columns": ["shop", ["colour", "member"]], "of": ["size", "share"], "stats": stats},
        {"type": "aggregate", "columns": ["colour"], "of": [samples.TARGETS[task]], "stats": stats[:5]},
    ]
    if "distinct" in stats:
        encoders.append({"type": "aggregate", "columns": ["city"], "of": ["shop", "day"], "stats": ["distinct"]})
    assert_conforms(engine, samples.spec(scheme, task, weight, encoders), samples.sample(103), samples.new_rows())


@pytest.mark.both_strategies
def test_aggregates_need_no_target(engine):
    encoders = [{"type": "aggregate", "columns": ["shop"], "of": ["price"], "stats": samples.SUMMARIES}]
    assert_conforms(engine, {"id": "id", "keep": "none", "encoders": encoders}, samples.sample(), samples.new_rows())


def test_a_frame_is_scored_as_of_its_times_in_any_zone():
    frame, spec = (
        samples.sample(104),
        samples.spec("window", "binary", None, samples.timed_encoders("binary", *LENGTHS["moment"])[::9]),
    )
    new, encoder = samples.timed_rows(frame), sqlenc.Encoder(spec)
    in_utc = frame.assign(moment=frame["moment"].dt.tz_localize("UTC"))
    assert_same(encoder.fit_transform(in_utc), reference.train(spec, frame))
    in_tokyo = new.assign(moment=new["moment"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))
    assert_same(encoder.transform(in_tokyo), reference.score(spec, frame, new))


def test_a_csv_file_is_scored_as_of_its_times(tmp_path):
    frame = samples.sample(105).assign(shop=lambda rows: rows["city"])
    spec = samples.spec("window", "binary", None, samples.timed_encoders("binary", *LENGTHS["moment"])[::9])
    new, encoder = samples.timed_rows(frame).assign(shop=lambda rows: rows["city"]), sqlenc.Encoder(spec)
    frame.to_csv(tmp_path / "old.csv", index=False)
    new.to_csv(tmp_path / "new.csv", index=False)
    assert_same(encoder.fit_transform(tmp_path / "old.csv"), reference.train(spec, frame))
    assert_same(encoder.transform(tmp_path / "new.csv"), reference.score(spec, frame, new))


@pytest.mark.parametrize(("options", "warnings"), [({}, 1), ({"prior": 0.5}, 0)], ids=["without", "with"])
def test_early_rows_without_a_prior_are_mentioned_once(caplog, options, warnings):
    encoders = [{"type": "target", "columns": ["shop", "colour"], "windows": [3, "all"], **options}]
    with caplog.at_level(logging.WARNING, "sqlenc"):
        train = sqlenc.Encoder(samples.spec("time", "binary", None, encoders)).fit_transform(samples.sample())
    assert sum("prior" in message for message in caplog.messages) == warnings == train.isna().any().any()


SUM = {"type": "aggregate", "of": ["size"], "stats": ["sum"]}
REFUSED = [
    *((scheme, {"type": "count", "windows": [3]}, "windows") for scheme in ("kfold", "shuffle", "holdout")),
    ("kfold", {"type": "target", "half_life": 3}, "half_life"),
    ("in_sample", {"type": "count", "delay": 3}, "delay"),
    ("kfold", {"type": "recency"}, "recency"),
    ({"scheme": "kfold", "as_of": "row"}, {"type": "count"}, "as_of"),
    ("time", {"type": "recency", "half_life": 3}, "half_life"),
    ("time", {"type": "recency", "stats": ["latest"]}, "last"),
    ("time", {"type": "ordinal", "windows": [3]}, "windows"),
    *(("time", {"type": "count", "windows": bad}, "window") for bad in ([0], [-1], ["soon"], ["3d"])),
    *(("time", {"type": "count", "half_life": bad}, "half.life") for bad in (0, -1, "all", "3d", math.inf)),
    ("time", {"type": "target", "half_life": 3, "min_count": 2}, "min_count"),
    ("time", {"type": "count", "delay": -1}, "delay"),
    ("window", {"type": "count", "windows": [3]}, "windows"),
    ("time", SUM | {"stats": ["max"], "half_life": 3}, "half_life"),
    ("time", SUM | {"stats": ["median"]}, "stats"),
    ("time", SUM | {"of": ["nonesuch"]}, "nonesuch"),
    ("time", SUM | {"of": ["colour"]}, "colour"),
    ("time", {"type": "aggregate", "stats": ["sum"]}, "of"),
    ("kfold", SUM | {"of": ["clicked"], "stats": ["distinct"]}, "distinct"),
    *(
        (scheme, SUM | {"stats": [stat]}, stat)
        for scheme in ("leave_one_out", "shuffle")
        for stat in ("min", "max", "distinct")
    ),
]


@pytest.mark.parametrize(("scheme", "encoder", "named"), REFUSED, ids=str)
def test_what_cannot_work_is_refused_by_name(scheme, encoder, named):
    spec = samples.spec(scheme, "binary", encoders=[{"columns": ["shop"]} | encoder])
    with pytest.raises((sqlenc.SpecError, sqlenc.DataError), match=named):
        sqlenc.Encoder(spec).fit_transform(samples.sample())


def test_an_aggregate_of_classes_is_refused():
    spec = samples.spec("kfold", "multiclass", encoders=[SUM | {"columns": ["shop"], "of": ["plan"]}])
    with pytest.raises((sqlenc.SpecError, sqlenc.DataError), match="plan"):
        sqlenc.Encoder(spec).fit(samples.sample())


@pytest.mark.parametrize("value", [math.inf, "many"])
def test_a_value_that_cannot_be_summed_is_refused(value):
    frame = pd.DataFrame({"id": [1, 2], "t": [1, 2], "c": "a", "y": [0, 1], "size": [value, value]})
    with pytest.raises(sqlenc.DataError, match="size"):
        sqlenc.Encoder(by_time([SUM | {"columns": ["c"]}])).fit(frame)


@pytest.mark.parametrize("time", ["soon", 3])
def test_a_new_row_whose_time_cannot_be_read_is_not_given_the_future(time):
    encoder = sqlenc.Encoder(samples.spec("window", "binary", encoders=[{"type": "count", "columns": ["shop"]}]))
    with pytest.raises(sqlenc.DataError, match="moment"):
        encoder.fit(samples.sample()).transform(pd.DataFrame({"shop": ["a"], "moment": [time]}))
