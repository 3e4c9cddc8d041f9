"""What a row may not see cannot change its encoding. These compare sqlenc only with itself.

Each test alters the rows that are meant to be hidden, fits again with every encoder, and checks both that the
protected rows stayed as they were and that the alteration reached the others.
"""

import datetime
import random

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import reference
import samples
from harness import Fitted, assert_same, differences, in_turn
from reference_hashing import mix

pytestmark = [pytest.mark.many_fits, pytest.mark.both_strategies]


def relabel(frame, chosen):
    """Give the chosen rows other labels."""
    changed = frame.copy()
    changed.loc[chosen, "clicked"] = 1 - frame["clicked"].fillna(0)
    changed.loc[chosen, "price"] = 60 - frame["price"].fillna(0)
    changed.loc[chosen, "plan"] = frame["plan"].fillna("pro").map({"free": "plus", "plus": "pro", "pro": "free"})
    return changed


def assert_shielded(before, after, ids):
    shielded = before["id"].isin(ids)
    assert shielded.any()
    assert_same(after[after["id"].isin(ids)], before[shielded])
    assert differences(after[after["id"].isin(before["id"][~shielded])], before[~shielded])


@pytest.mark.parametrize(("seed", "task"), list(enumerate(samples.TARGETS)))
def test_no_label_of_a_fold_changes_the_encoding_of_that_fold(engine, seed, task):
    frame, spec = samples.sample(10 + seed), samples.spec("kfold", task, samples.WEIGHTS[seed])
    fold = pd.Series(reference.folds(spec, frame)) == seed
    before, after = Fitted(engine, spec, frame), Fitted(engine, spec, relabel(frame, fold))
    assert_shielded(before.train, after.train, frame["id"][fold])


def test_no_label_of_a_group_changes_the_encoding_of_that_group(engine):
    frame, spec = samples.sample(13), samples.spec({"scheme": "kfold", "group": "city"}, "regression")
    group = frame["city"] == "paris"
    before, after = Fitted(engine, spec, frame), Fitted(engine, spec, relabel(frame, group))
    assert_shielded(before.train, after.train, frame["id"][group])


@pytest.mark.parametrize(
    ("task", "options"),
    [("multiclass", {}), ("regression", {"delay": 3}), ("binary", {"delay": 2, "window": 6})],
    ids=["plain", "delay", "window"],
)
def test_nothing_tied_later_or_within_the_delay_changes_an_encoding(engine, task, options):
    frame = samples.sample(20)
    spec = samples.spec({"scheme": "expanding", "time": "tick", **options}, task, "copies")
    now = sorted(frame["tick"])[len(frame) // 2]
    hidden = frame["tick"] >= now - options.get("delay", 0)
    changed = relabel(frame, hidden)
    changed.loc[hidden, "copies"] += 2
    changed.loc[frame["tick"] > now, ["shop", "colour", "zip"]] = ["b", "pink", "z9"]
    newcomers = samples.sample(21, 12).assign(id=range(-20, -8), tick=now - options.get("delay", 0))
    before, after = Fitted(engine, spec, frame), Fitted(engine, spec, pd.concat([changed, newcomers]))
    assert_shielded(before.train, after.train, frame["id"][frame["tick"] <= now])


def test_nothing_older_than_the_window_changes_an_encoding(engine):
    frame, spec = samples.sample(22), samples.spec("window", "binary")
    now = sorted(frame["moment"])[45]
    expired = frame["moment"] < now - datetime.timedelta(hours=36, days=9)
    before, after = Fitted(engine, spec, frame), Fitted(engine, spec, relabel(frame, expired))
    assert_shielded(before.train, after.train, frame["id"][frame["moment"] >= now])
    assert_same(after.score(samples.new_rows()), before.score(samples.new_rows()))


def test_no_label_after_the_cutoff_changes_a_holdout_encoding(engine):
    frame, spec = samples.sample(30), samples.spec("holdout", "regression")
    held_out = frame["tick"] >= spec["training"]["cutoff"]
    before, after = Fitted(engine, spec, frame), Fitted(engine, spec, relabel(frame, held_out))
    assert sorted(before.train["id"]) == sorted(frame["id"][held_out])
    assert_same(after.train, before.train)
    assert differences(after.score(samples.new_rows()), before.score(samples.new_rows()))


@pytest.mark.parametrize("scheme", ["shuffle", "leave_one_out"])
def test_with_a_fixed_prior_a_label_does_not_change_its_own_row(engine, scheme):
    encoder = {"type": "target", "columns": ["shop", "colour"], "smoothing": 2, "prior": 20, "min_count": 3}
    frame, spec = samples.sample(40), samples.spec(scheme, "regression", encoders=[encoder])
    row = frame["id"] == min(frame["id"].tolist(), key=lambda x: mix(x, samples.SCHEMES["shuffle"]["seed"]))
    before, after = Fitted(engine, spec, frame), Fitted(engine, spec, relabel(frame, row))
    assert_shielded(before.train, after.train, frame["id"][row])


@pytest.mark.parametrize(
    "scheme", [{"scheme": "kfold", "stratify": True}, "shuffle", "window"], ids=["stratified", "shuffle", "window"]
)
def test_the_order_of_the_rows_changes_nothing(engine, scheme):
    frame, spec = samples.sample(50), samples.spec(scheme, "binary", "share")
    before, after = Fitted(engine, spec, frame), Fitted(engine, spec, frame.sample(frac=1, random_state=0))
    assert list(before.train["id"]) == sorted(frame["id"])
    assert_same(after.train, before.train)


def test_scoring_reads_neither_a_label_nor_another_row(engine):
    frame = samples.sample(60)
    model = Fitted(engine, samples.spec("kfold", "regression", "copies"), frame)
    scored = model.score(frame)
    assert list(scored["id"]) == sorted(frame["id"])
    few = frame.head(5).assign(price="not a number", copies=-1)
    assert_same(model.score(few), scored[scored["id"].isin(few["id"])])


@in_turn("seed", range(2))
def test_no_row_at_or_after_a_time_changes_the_features_up_to_it(engine, seed):
    """Whether the rows are trained on or scored afterwards, and whatever is done to the later ones."""
    rng, task = random.Random(seed), list(samples.TARGETS)[seed]
    training = {"scheme": "expanding", "time": "tick", "as_of": "row"}
    encoders = samples.timed_encoders(task, rng.randint(1, 3), rng.randint(4, 9), rng.randint(1, 3))
    frame, spec = samples.sample(70 + seed), samples.spec(training, task, samples.WEIGHTS[2 - seed], encoders)
    now = sorted(frame["tick"])[rng.randrange(20, 40)]
    changed = relabel(frame, frame["tick"] >= now)
    changed.loc[frame["tick"] >= now, "copies"] += 2
    changed.loc[frame["tick"] > now, ["shop", "colour", "size"]] = ["b", "pink", 7]
    newcomers = samples.sample(80 + seed, 12).assign(id=range(-20, -8), tick=[now, now + 1, now + 50] * 4)
    before, after = Fitted(engine, spec, frame), Fitted(engine, spec, pd.concat([changed, newcomers]))
    assert_shielded(before.train, after.train, frame["id"][frame["tick"] <= now])
    assert_shielded(before.score(frame), after.score(frame), frame["id"][frame["tick"] <= now])


def test_no_label_of_a_fold_reaches_it_through_an_aggregate(engine):
    encoders = [{"type": "aggregate", "columns": ["shop"], "of": ["price", "size"], "stats": samples.SUMMARIES[:5]}]
    frame, spec = samples.sample(14), samples.spec("kfold", "regression", encoders=encoders)
    fold = pd.Series(reference.folds(spec, frame)) == 0
    before, after = Fitted(engine, spec, frame), Fitted(engine, spec, relabel(frame, fold))
    assert_shielded(before.train, after.train, frame["id"][fold])


@pytest.mark.parametrize("engine", ["duckdb"], indirect=True)
def test_scoring_past_rows_learns_nothing_from_labels_that_are_noise(engine):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"t": range(2000), "c": rng.integers(300, size=2000), "y": rng.integers(2, size=2000)})
    spec = {"target": "y", "training": {"scheme": "expanding", "time": "t"}}
    model = Fitted(engine, spec | {"encoders": [{"type": "target", "columns": ["c"], "prior": 0.5}]}, frame)
    with_times, without = (model.score(rows)["c_target"] for rows in (frame, frame.drop(columns="t")))
    assert roc_auc_score(frame["y"], with_times) == pytest.approx(0.5, abs=0.04)
    assert roc_auc_score(frame["y"], without) > 0.68
