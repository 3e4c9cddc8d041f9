"""A scorer gives what `transform` does, for every encoder, and at a cost that does not grow with the model."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import numpy as np
import pandas as pd
import pytest

import pairs
import reference
import samples
import sqlenc
from harness import Fitted, assert_close
from serving import as_json, assert_like_transform, assert_scores, steps

FRAME, NEW = samples.sample(), samples.new_rows()
# Each scheme, task and kind of weight once: the scheme decides little of what new rows get.
SETTINGS = [pairs.SETTINGS[3 * place + place % 3] for place in range(len(samples.SCHEMES))]


@pytest.mark.parametrize("setting", [*SETTINGS, *pairs.CODE_SETTINGS], ids="-".join)
def test_options_in_pairs_score_as_in_transform(setting):
    codes = setting in pairs.CODE_SETTINGS
    seed = [*SETTINGS, *pairs.CODE_SETTINGS].index(setting)
    spec = pairs.specs(setting, codes=codes)[0]
    assert_like_transform(sqlenc.Encoder(spec).fit(samples.sample(seed)), samples.new_rows(100 + seed))


@pytest.mark.parametrize("task", samples.TARGETS)
def test_every_encoder_scores_as_in_transform(task):
    spec = samples.spec("kfold", task, samples.COPIES if task == "regression" else None)
    spec["encoders"] += samples.code_encoders() if task == "binary" else []
    assert_like_transform(sqlenc.Encoder(spec).fit(FRAME), NEW)


def test_a_model_from_any_engine_is_served(engine):
    encoders = [
        {"type": "target", "columns": ["shop", "size", "offset", ["colour", "member"]]},
        {"type": "woe", "columns": ["day"], "min_count": 2},
        {"type": "ordinal", "columns": ["shop"]},
    ]
    fitted = Fitted(engine, spec := samples.spec("kfold", "binary", None, encoders), FRAME)
    assert_scores(fitted.encoder.scorer(), NEW, reference.score(spec, FRAME, NEW))


def test_models_of_format_1_are_served():
    for encoder in pickle.loads((Path(__file__).parents[1] / "model/formats/1.pickle").read_bytes()).values():
        if isinstance(encoder, sqlenc.Encoder) and "single" in encoder.spec.scoring_columns:
            frame = samples.narrow_floats()
            rows = ({name: frame[name].to_numpy()[place] for name in frame} for place in frame.index)
            assert_close(pd.DataFrame(map(encoder.scorer(), rows)), encoder.transform(frame)[encoder.columns])
        elif isinstance(encoder, sqlenc.Encoder):
            assert_like_transform(encoder, NEW)


def test_derived_columns_and_several_targets():
    derive = {
        "store": {"from": "shop", "clean": ["trim", "lower", "spaces"]},
        "hour": {"from": "moment", "part": "hour", "zone": "America/New_York"},
        "date": {"from": "moment", "part": "date"},
        "weekday": {"from": "day", "part": "weekday"},
        "band": {"from": "offset", "bins": 3, "special": [-10]},
        "late": {"from": "hour", "bins": [12]},
        "big": {"from": "size", "bins": [10]},
    }
    columns = [*derive, "size", "day", ["store", "late"]]
    spec = {"target": ["clicked", "price"], "derive": derive, "encoders": [{"type": "target", "columns": columns}]}
    new = NEW.assign(moment=samples.sample(5, len(NEW))["moment"].mask(NEW.index == 4))
    new.loc[5, "shop"] = "\xa0É "
    score = assert_like_transform(sqlenc.Encoder(spec).fit(FRAME), new)
    assert score.inputs == {"size": "integer", "day": "date", "shop": "text", "moment": "timestamp", "offset": "float"}


@pytest.mark.parametrize("scheme", ["kfold", "holdout"])
def test_pooled_bins_score_as_in_transform(scheme):
    encoders = [{"type": "woe", "columns": "band", "monotonic": "auto"}]
    encoders += [{"type": "target", "columns": "band", "monotonic": way, "prefix": way} for way in ("up", "down")]
    spec = samples.spec(scheme, "binary", None, encoders)
    encoder = sqlenc.Encoder(spec | {"derive": {"band": {"from": "tick", "bins": [4, 8, 12, 16, 30], "special": 7}}})
    assert_like_transform(encoder.fit(FRAME), NEW.assign(tick=[None, *range(0, 46, 2)]).replace({"tick": {6: 7}}))


def test_a_value_on_the_edge_of_a_bin_is_in_it():
    edges = sorted(np.random.default_rng(0).integers(10**9, size=199) / 10**6)
    edges[:3] = 0.002877, 0.005754, 0.011227  # SQLite 3.40 misreads these digits
    spec = {"derive": {"band": {"from": "x", "bins": edges}}, "encoders": [{"type": "ordinal", "columns": "band"}]}
    frame = pd.DataFrame({"x": [*edges, *np.nextafter(edges, -1)]})
    assert_like_transform(sqlenc.Encoder(spec).fit(frame), frame)


def test_more_columns_than_sqlite_can_join():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(5, size=(40, 70))).add_prefix("c").assign(y=rng.integers(2, size=40))
    encoder = sqlenc.Encoder(
        {"target": "y", "encoders": [{"type": "target", "columns": list(frame)[:-1], "unseen": "error"}]}
    )
    score = assert_like_transform(encoder.fit(frame), frame[:3])
    with pytest.raises(sqlenc.DataError, match="'c69' is 9"):
        score(dict(frame.iloc[0]) | {"c69": 9})


def test_the_sparse_layout_gives_lists():
    hashed = {"type": "hash", "columns": ["phrase", "tags"], "layout": "sparse", "tokens": True, "signed": True}
    encoder = sqlenc.Encoder({"id": "id", "encoders": [hashed | {"buckets": 16}]}).fit(FRAME)
    score, expected = encoder.scorer(), encoder.transform(NEW)
    for row in as_json(NEW):
        assert score(row) == expected[expected["id"] == row["id"]][["bucket", "value"]].to_dict("list")


@pytest.mark.parametrize("kind", ["target", "count", "ordinal", "one_hot", "multi_hot", "binary", "joint"])
def test_an_unseen_value_can_be_an_error(kind):
    spec = {"target": "clicked", "encoders": [{"type": kind, "columns": "colour", "unseen": "error"}]}
    score = assert_like_transform(sqlenc.Encoder(spec).fit(FRAME), NEW[1:6])
    with pytest.raises(sqlenc.DataError, match=f"'colour' is 'violet'.* {kind} is set to `unseen: error`"):
        score({"colour": "violet"})


def test_values_that_are_worked_out_beforehand_cover_null_and_unseen():
    frame = pd.DataFrame({"c": ["a", "b", "b", None, None], "y": [1, 1, 0, 0, 0], "x": [1, 2, 3, 4, 5]})
    for encoder, expected in [
        ({"type": "bin_count", "stats": "odds", "regularization": 0}, [None, 1, 0, None]),
        ({"type": "aggregate", "of": "x", "stats": "sum"}, [1, 5, 9, 0]),
    ]:
        score = sqlenc.Encoder({"target": "y", "encoders": [encoder | {"columns": "c"}]}).fit(frame).scorer()
        assert [value for each in ("a", "b", None, "z") for value in score({"c": each}).values()] == expected


def many(categories):
    """Each category has a row or two, and the first ten have many."""
    codes = np.r_[np.arange(categories), np.arange(200) % 10]
    rows = {"a": [f"c{each}" for each in codes], "b": codes, "x": codes + 0.5, "t": np.arange(len(codes))}
    return pd.DataFrame(rows).assign(y=codes % 2, z=codes % 7 + 0.5)


def test_no_encoder_does_more_work_for_more_categories():
    columns = {"columns": ["a", "b", "x", ["a", "b"]]}
    encoders = [
        *({"type": kind, **columns} for kind in ("target", "count", "ordinal", "joint", "histogram")),
        *({"type": kind, "min_count": 3, **columns} for kind in ("woe", "bin_count", "one_hot", "helmert", "gray")),
        {"type": "quantile", "target": "z", "min_count": 3, **columns},
        {"type": "target", "columns": "a", "parents": ["b"], "prefix": "nested", "unseen": "error"},
        {"type": "bin_count", "columns": "a", "sketch": {}, "prefix": "sketched"},
        {"type": "multi_hot", "columns": "a", "min_count": 3, "prefix": "tags"},
        {"type": "hash", "columns": "a", "layout": "wide", "tokens": True},
    ]
    scorers = (sqlenc.Encoder({"target": "y", "encoders": encoders}).fit(many(size)).scorer() for size in (100, 1500))
    few, more = (steps(score, {"a": "c99", "b": 99, "x": 99.5}) for score in scorers)
    assert abs(more - few) < 50


def test_threads_score_while_the_model_is_updated(tmp_path):
    spec = {"id": "id", "target": "clicked", "encoders": [{"type": "target", "columns": ["shop", "colour"]}]}
    encoder = sqlenc.Encoder(spec, tmp_path / "models.duckdb").fit(FRAME[:30], keep=0)
    rows, done = as_json(NEW), Event()
    served = [(encoder.scorer(), encoder.transform(NEW)[encoder.columns])]

    def serve():
        while not done.wait(0.01):
            for score, expected in list(served):
                assert_close(pd.DataFrame(map(score, rows)), expected)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(4) as pool:
        running = [pool.submit(serve) for _ in range(4)]
        try:
            for start in (30, 45):
                encoder.update(FRAME[start : start + 15])
                served.append((encoder.scorer(), encoder.transform(NEW)[encoder.columns]))
        finally:
            done.set()
            sys.setswitchinterval(interval)
        for each in running:
            each.result()
    assert [score.generation for score, _ in served] == [1, 2, 3]
    assert len({score(rows[5])["shop_target"] for score, _ in served}) == 3


def test_any_name_stays_a_name():
    names = ["request", "rowid", "a ? b", 'say "x"', "it's -- x", "line\nbreak", "東京", "source", "own", "scorer"]
    frame = pd.DataFrame(dict.fromkeys(names, FRAME["shop"])).assign(y=FRAME["clicked"], step=FRAME["tick"])
    encoders = [
        {"type": "target", "columns": [*names, "?"], "unseen": "missing"},
        {"type": "ordinal", "columns": names},
    ]
    spec = {"target": "y", "derive": {"?": {"from": "a ? b", "clean": "lower"}}, "encoders": encoders}
    training = {"scheme": "expanding", "time": "step"}
    assert_like_transform(sqlenc.Encoder(spec | {"training": training}).fit(frame), frame[:9].drop(columns="y"))


@pytest.mark.parametrize("engine", ["postgresql"], indirect=True)
def test_columns_that_differ_only_in_case_are_refused(engine):
    frame = pd.DataFrame({"c": ["a", "b"], "C": ["x", "x"]})
    fitted = Fitted(engine, {"encoders": [{"type": "count", "columns": [["c", "C"]]}]}, frame)
    with pytest.raises(sqlenc.SpecError, match="cannot tell the columns"):
        fitted.encoder.scorer()
