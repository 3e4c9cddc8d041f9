"""A model's history: day-by-day scoring, any sequence of changes, and what a shorter history gives up."""

import logging
import pickle
import random
from pathlib import Path

import pandas as pd
import pytest

import reference
import samples
import sqlenc
from harness import Fitted, assert_same, in_turn

LABELS = list(samples.TARGETS.values())
FORMATS = Path(__file__).with_name("formats")


def noiseless(encoders):
    return [{option: value for option, value in encoder.items() if option != "noise"} for encoder in encoders]


def some(rng, encoders, count):
    return [encoders[place] for place in sorted(rng.sample(range(len(encoders)), count))]


def added(model, rows, **options):
    """The training rows that an update writes."""
    out = model.engine.new_name("added")
    model.update(rows, out=out, **options)
    return model.engine.get(out)


@in_turn("seed", range(3))
def test_scoring_each_day_and_then_adding_it_equals_one_fit(engine, seed):
    rng, task = random.Random(seed), list(samples.TARGETS)[seed]
    encoders = noiseless(samples.timed_encoders(task, *(f"{rng.randint(*days)}d" for days in ((1, 3), (4, 9), (1, 3)))))
    training = {"scheme": "expanding", "time": "day", "delay": f"{seed}d", "as_of": "row"}
    spec = samples.spec(training, task, samples.WEIGHTS[seed], encoders[seed::3])
    frame = samples.sample(110 + seed)
    frame["day"] = frame["day"].map(lambda day: day - samples.DAY * (day.toordinal() % 3) * (day.month == 3))
    days = sorted(set(frame["day"]))[-3:]
    whole, model = reference.train(spec, frame), Fitted(engine, spec, frame[frame["day"] < days[0]])
    for day in days:
        rows = frame[frame["day"] == day]
        expected = whole[whole["id"].isin(rows["id"])]
        assert_same(model.score(rows.drop(columns=LABELS)), expected)
        assert_same(added(model, rows), expected)
    assert_same(model.score(frame), whole)


def test_the_rows_of_a_batch_see_each_other_only_when_they_are_added(engine):
    frame = samples.sample(113).sort_values("moment")
    encoders = samples.timed_encoders("binary", "36h", "9d", "12h")[::4]
    spec = samples.spec({"scheme": "expanding", "time": "moment", "as_of": "row"}, "binary", None, encoders)
    batch = pd.concat([frame[45:], frame[10:15]])  # some come late
    first, whole = frame.drop(batch.index), reference.train(spec, frame)
    model = Fitted(engine, spec, first)
    assert_same(model.score(batch), reference.score(spec, first, batch))
    for _ in ("added", "retried"):
        assert_same(added(model, batch), whole[whole["id"].isin(batch["id"])])
    assert list(added(model, batch[:0]).columns) == list(whole.columns)


def other_labels(rows, seed, target):
    return rows.assign(**{target: samples.sample(seed)[target].array[: len(rows)]})


@in_turn("seed", range(4), ["duckdb", "postgresql", "sqlite", "mariadb"])
def test_any_sequence_of_changes_equals_one_fit_on_what_it_leaves(engine, seed):
    rng, task = random.Random(seed), list(samples.TARGETS)[seed % 3]
    scheme = ["window", "kfold", "time", "leave_one_out"][seed % 4]
    lengths = {"window": ("2d", "1w", "12h"), "time": (2, 7, 3)}.get(scheme)
    encoders = samples.timed_encoders(task, *lengths) if lengths else samples.summed_encoders(task)
    encoders = [each | {"of": ["size"]} if "max" in each.get("stats", ()) else each for each in encoders]
    of_labels = {"type": "aggregate", "columns": ["city"], "of": ["size"] + ["price"] * (task == "regression")}
    encoders = [*some(rng, encoders, 4), of_labels | {"stats": ["sum", "std"]}]
    spec = samples.spec(scheme, task, samples.WEIGHTS[rng.randrange(4)], encoders)
    frame = samples.sample(120 + seed)
    model, held, new = Fitted(engine, spec, frame[:25]), [frame[:25]], samples.timed_rows(frame)
    last = frame[:25], {}
    steps = ["add", "relabel", "retry", "rollback", "add", "relabel", "overlap"]
    for number, step in enumerate(["add", *rng.sample(steps, len(steps))]):
        now, before = held[-1], model.encoder.generation
        fresh = frame.drop(now.index).sample(rng.randint(1, 6), random_state=number)
        if step == "rollback":
            assert model.encoder.rollback()
            held.pop()
            last = frame[:25], {}
        elif step == "retry":
            model.update(last[0], **last[1])
        elif step == "overlap":
            with pytest.raises(sqlenc.DataError, match="relabel"):
                model.update(pd.concat([now.sample(2, random_state=number), fresh]))
        else:
            counted = now.sample(12 * (step == "relabel"), random_state=number)
            rows = pd.concat([other_labels(counted, number, spec["target"]), fresh])
            last = rows, {"relabel": step == "relabel", "batch": rng.choice([None, number]), "keep": 9}
            assert model.update(rows, **last[1]) is True
            held.append(pd.concat([now.drop(counted.index), rows]))
        model.reload()
        assert model.encoder.generation == before or step not in ("retry", "overlap")
        if step in ("rollback", "relabel"):
            assert_same(model.score(new), reference.score(spec, held[-1], new))
    assert_same(model.score(new), reference.score(spec, held[-1], new))
    assert_same(pickle.loads(pickle.dumps(model.encoder)).transform(new), reference.score(spec, held[-1], new))


@in_turn("scheme", ["kfold", "time"])
def test_extremes_and_distinct_counts_follow_updates_and_new_labels(engine, scheme):
    encoders = [
        {"type": "aggregate", "columns": ["colour"], "of": ["size"], "stats": ["min", "max", "distinct"]},
        {"type": "target", "columns": ["colour"]},
    ]
    frame, spec = samples.sample(130), samples.spec(scheme, "regression", None, encoders)
    model, new = Fitted(engine, spec, frame[:20]), samples.timed_rows(frame)
    final = pd.concat([frame[:10], other_labels(frame[10:], 131, "price")])
    model.update(frame[20:40])
    model.update(final[10:], relabel=True)
    assert_same(model.score(new), reference.score(spec, final, new))


SHORT = [
    {"type": "target", "columns": ["shop"], "windows": [3, "all"], "delay": 2},
    {"type": "count", "columns": ["colour"], "half_life": 4},
    {"type": "aggregate", "columns": ["colour"], "of": ["size"], "stats": ["std", "max", "distinct"]},
    {"type": "recency", "columns": ["shop"], "stats": ["last", "first"]},
]


@pytest.mark.many_fits
def test_a_short_history_serves_what_it_covers_and_refuses_the_rest(engine):
    training = {"scheme": "expanding", "time": "tick", "as_of": "row"}
    frame, spec = samples.sample(140), samples.spec(training, "binary", None, SHORT) | {"history": 9}
    new, latest = samples.timed_rows(frame), frame["tick"].max()
    model = Fitted(engine, spec, frame[frame["tick"] < 16])
    model.update(frame[frame["tick"].between(16, 19)])
    model.update(frame[frame["tick"] > 19])
    covered = new[(new["tick"] > latest - 4).fillna(True)]
    assert_same(model.score(covered), reference.score(spec, frame, covered))
    with pytest.raises(sqlenc.SqlencError, match="history"):
        model.score(new[:1].assign(tick=latest - 5))


def test_a_short_history_does_not_grow_with_time():
    def stored(days, history):
        frame = pd.DataFrame({"id": range(days), "tick": range(days), "shop": "a", "clicked": 1, "colour": "red"})
        spec = samples.spec("time", "binary", None, SHORT[:2]) | {"history": history}
        encoder = sqlenc.Encoder(spec).fit(frame[:50].assign(clicked=[0, 1] * 25))
        encoder.update(frame[50:])
        return sum(len(rows) for rows in encoder.__getstate__()["tables"].values())

    assert stored(100, 10) == stored(300, 10) < stored(100, "all") < stored(300, "all")


@pytest.mark.parametrize("history", [4, 0, -1, "9d", "forever"])
def test_a_history_that_cannot_serve_the_spec_is_refused(history):
    with pytest.raises((sqlenc.SpecError, sqlenc.DataError), match="history"):
        sqlenc.Encoder(samples.spec("time", "binary", None, SHORT) | {"history": history}).fit(samples.sample())


@pytest.mark.parametrize("engine", ["duckdb"], indirect=True)
def test_without_a_history_later_rows_are_scored_and_added_and_no_others(engine):
    frame, spec = samples.sample(141), samples.spec("time", "binary", None, SHORT) | {"history": "none"}
    model, new = Fitted(engine, spec, frame[frame["tick"] < 16]), samples.timed_rows(frame)
    batch = frame[frame["tick"] >= 16]
    assert (model.update(batch), model.update(batch)) == (True, False)
    later = new[(new["tick"] > frame["tick"].max()).fillna(True)]
    assert_same(model.score(later), reference.score(spec, frame, later))
    with pytest.raises(sqlenc.SqlencError, match="history"):
        model.score(new[:1].assign(tick=frame["tick"].max()))
    with pytest.raises(sqlenc.SqlencError, match="history"):
        model.update(other_labels(batch, 142, "clicked"), relabel=True)


@pytest.mark.parametrize(("history", "holds"), [("all", True), ("none", False)])
def test_only_a_history_holds_ids(history, holds):
    spec = samples.spec("kfold", "binary", None, [{"type": "target", "columns": ["shop"]}]) | {"history": history}
    frame = samples.sample().assign(id=range(7_000_000, 7_000_060))
    tables = sqlenc.Encoder(spec).fit(frame).__getstate__()["tables"].values()
    assert any("7000031" in str(table.to_pylist()) for table in tables) == holds


def test_a_format_1_model_scores_past_rows_as_it_did_and_warns(caplog):
    encoder, frame = pickle.loads((FORMATS / "1.pickle").read_bytes())["window"], samples.sample()
    with caplog.at_level(logging.WARNING, "sqlenc"):
        without = encoder.transform(frame.drop(columns="moment"))
        assert not any("history" in message for message in caplog.messages)
        assert_same(encoder.transform(frame), without)
    assert sum("history" in message for message in caplog.messages) == 1
    with pytest.raises(sqlenc.SqlencError, match="history"):
        encoder.update(other_labels(frame, 1, encoder.spec.roles.targets[0]), relabel=True)


def test_a_model_that_has_moved_still_knows_its_rows(engine, tmp_path):
    """It is fitted on a file in DuckDB, and relabelled from a table in another database."""
    encoders = [{"type": "target", "columns": ["city", "offset", "member", "day"], "windows": ["9d"]}]
    frame = samples.sample(150).assign(share=lambda rows: rows["share"] / 3)
    spec = samples.spec({"scheme": "expanding", "time": "moment"}, "binary", "share", encoders)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    encoder = sqlenc.Encoder(spec).fit(tmp_path / "rows.csv").save(engine.db)
    final, new = other_labels(frame, 151, "clicked"), samples.timed_rows(frame)
    assert encoder.update(engine.put(frame)) is False
    assert encoder.update(engine.put(final), relabel=True) is True
    assert_same(encoder.transform(engine.put(new)), reference.score(spec, final, new))
