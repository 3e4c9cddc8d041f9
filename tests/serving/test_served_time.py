"""A request is scored as of its time, as `transform` scores it, by a seek in the steps of the history."""

import datetime
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import samples
import sqlenc
from harness import Fitted
from serving import as_json, assert_like_transform, assert_scores, steps

FRAME = samples.sample().assign(tenth=lambda rows: rows["tick"] / 10)
TICKS = pd.Series([*range(-1, 36), 500, 10**5, None] * 2, dtype="Int64")
NEW = pd.concat([samples.new_rows(), samples.sample(3, len(TICKS) - 24)[samples.new_rows().columns]], ignore_index=True)
NEW = NEW.assign(
    tick=TICKS,
    tenth=TICKS / 10,
    moment=samples.START + pd.to_timedelta(TICKS.astype(float).clip(upper=5000) + (NEW.index >= 40) / 2, unit="D"),
)
UNITS = {"tick": lambda days: days, "tenth": lambda days: days / 10, "moment": lambda days: f"{days}d"}
UNITS["day"] = UNITS["moment"]
STATS = ["sum", "mean", "std", "min", "max"]


def timed(time, as_of="row", history="all", **more):
    days = UNITS[time]
    spans = {"windows": [days(3), "all"], "half_life": days(4)}
    encoders = [
        {"type": "target", "columns": ["shop", ["colour", "member"]], **spans},
        {"type": "target", "columns": ["zip"], "parents": ["city"], "unseen": "missing"},
        {"type": "woe", "columns": ["size"], "min_count": 3, "windows": [days(7), "all"]},
        {"type": "count", "columns": ["colour", "day"], "delay": 0, "scale": "frequency", **spans},
        {"type": "bin_count", "columns": ["city"], "sketch": {"width": 3, "depth": 2}, "windows": [days(6)]},
        {"type": "aggregate", "columns": ["colour"], "of": ["price"], "stats": STATS, "delay": 0, **spans},
        {"type": "aggregate", "columns": ["size"], "of": ["shop"], "stats": "distinct", "windows": [days(3), "all"]},
        {"type": "recency", "columns": ["shop"], "stats": ["first", "last"], "windows": [days(7), "all"], "delay": 0},
        {"type": "ordinal", "columns": ["shop"]},
    ]
    training = {"scheme": "expanding", "time": time, "delay": days(2), **({"as_of": as_of} if as_of else {})}
    history = history if isinstance(history, str) else days(history)
    return samples.spec(training, "binary", None, encoders) | {"history": history} | more


@pytest.mark.parametrize(
    ("time", "as_of", "weight"),
    [("tick", None, samples.SHARES), ("tenth", "row", None), ("moment", "row", "copies"), ("day", None, None)],
)
def test_a_row_is_scored_as_of_its_time(time, as_of, weight):
    encoder = sqlenc.Encoder(timed(time, as_of, weight=weight)).fit(FRAME[FRAME["tick"] < 15])
    encoder.update(FRAME[FRAME["tick"] >= 15])
    score = assert_like_transform(encoder, NEW)
    if time != "day":
        assert_scores(score, untimed := NEW[:9].drop(columns=time), encoder.transform(untimed))


@pytest.mark.parametrize(
    ("as_of", "history", "past", "first", "lacks"),
    [
        ("row", 15, True, 18, "keeps only 15 of"),
        ("row", "none", True, 24, "keeps no `history`"),
        ("row", "all", False, 24, "without the past"),
        (None, "all", False, 24, "without the past"),
    ],
)
def test_a_time_that_needs_what_is_not_kept_is_refused(as_of, history, past, first, lacks):
    spec = timed("tick", as_of, history)
    encoder = sqlenc.Encoder(spec | {"encoders": [spec["encoders"][each] for each in (2, 3, 6)]}).fit(FRAME)
    score, rows = encoder.scorer(past=past), NEW[NEW["tick"].fillna(first).between(first, 99)]
    assert_scores(score, rows, encoder.transform(rows))
    with pytest.raises(sqlenc.DataError, match=f"'tick' is {first - 1}. That time is too early: .*{lacks}"):
        score(as_json(NEW)[0] | {"tick": first - 1})


@pytest.mark.many_fits
def test_a_history_from_any_engine_is_served(engine):
    spec = timed("moment")
    spec["encoders"] = [spec["encoders"][0], spec["encoders"][7]]
    score = Fitted(engine, spec, FRAME).encoder.scorer()
    assert_scores(score, NEW, sqlenc.Encoder(spec).fit(FRAME).transform(NEW))


def events(size):
    rng = np.random.default_rng(0)
    rows = {"card": rng.integers(3, size=size), "shop": rng.integers(size, size=size), "y": rng.integers(2, size=size)}
    return pd.DataFrame(rows).assign(id=[f"row-{each}" for each in range(size)], t=np.arange(size))


def cards(**training):
    encoders = [
        {"type": "target", "columns": ["card", "shop"], "windows": [40, 0.5, "all"], "min_count": 2},
        {"type": "count", "columns": ["card"], "half_life": 9},
        {"type": "aggregate", "columns": ["card"], "of": ["shop"], "stats": "distinct"},
    ]
    return {
        "id": "id",
        "target": "y",
        "training": {"scheme": "expanding", "time": "t", **training},
        "encoders": encoders,
    }


def test_a_longer_history_takes_no_more_work():
    scorers = {size: sqlenc.Encoder(cards(as_of="row")).fit(events(size)).scorer() for size in (100, 3000)}
    few, more = (steps(score, {"card": 1, "shop": 7, "t": size // 2}) for size, score in scorers.items())
    assert abs(more - few) < 100


def test_the_file_never_holds_ids_and_without_the_past_no_times(tmp_path):
    encoder = sqlenc.Encoder(cards()).fit(events(300))
    for past in (True, False):
        encoder.scorer(past=past).save(path := tmp_path / f"{past}.sqlite")
        assert b"row-" not in path.read_bytes()
        with closing(sqlite3.connect(path)) as db:
            assert any('"moment"' in table for (table,) in db.execute("select sql from sqlite_master")) == past


def test_a_time_is_read_from_text_in_any_case_and_from_what_derives_it():
    frame = pd.DataFrame({"c": "a", "at": ["2024-01-01 09:00:00", "2024-01-02 09:00:00", "2024-01-03 09:00:00"]})

    def scorer(time, **derive):
        training = {"scheme": "expanding", "time": time}
        return (
            sqlenc.Encoder({"derive": derive, "training": training, "encoders": [{"type": "count", "columns": "c"}]})
            .fit(frame)
            .scorer()
        )

    score = scorer("at")
    assert score({"c": "a", "AT": "2024-01-02T10:00:00+01:00"}) == {"c_count": 1}
    assert score({"c": "a", "at": datetime.datetime(2024, 1, 2, 9, 0, 0, 1)}) == {"c_count": 2}
    with pytest.raises(sqlenc.DataError, match="Give a time such as"):
        score({"c": "a", "at": 1704186000})
    assert scorer("on", on={"from": "at", "part": "date"})({"c": "a", "at": "2024-01-02 23:00:00"}) == {"c_count": 1}
    with pytest.raises(sqlenc.DataError, match="has no 'moment'"):
        scorer("moment", moment={"sql": 'cast("at" as timestamp)'})({"c": "a", "at": "2024-01-02 23:00:00"})
