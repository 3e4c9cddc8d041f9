"""Every encoder, under every scheme, on every engine, gives the numbers of the slow reference."""

import itertools
import math

import pandas as pd
import pytest

import pairs
import reference
import samples
import sqlenc
from harness import Fitted, assert_close, assert_same
from reference_hashing import hash_vector, mix
from sqlenc.encoders import TYPES

pytestmark = pytest.mark.both_strategies

PROBE = [{"type": "target", "columns": ["shop"], "noise": {"laplace": 0.5}}, {"type": "count", "columns": ["shop"]}]

# These have tests of their own.
ELSEWHERE = {"type", "prefix", "crosses", "target", "windows", "delay", "half_life", "monotonic"}


def assert_conforms(engine, spec, frame):
    model, new = Fitted(engine, spec, frame), samples.new_rows()
    assert_same(model.train, reference.train(spec, frame), model.id)
    assert_same(model.score(new), reference.score(spec, frame, new), model.id)
    assert model.encoder.columns == list(model.train.columns[1:])
    return model


def test_every_option_of_every_encoder_is_paired():
    options = {kind: set(TYPES[kind].model_fields) - ELSEWHERE for kind in TYPES.keys() - {"aggregate", "recency"}}
    options["hash"].remove("unseen")  # it has one value
    options["one_hot"].remove("reference")  # it is refused
    assert {kind: set(tried) for kind, tried in pairs.OPTIONS.items()} == options


def test_the_reference_row_hash_gives_known_values():
    hashes = [mix(x, 42) for x in (0, 1, -1, 2**63 - 1, -(2**63))]
    assert hashes == [1162207834, 426870198, 1371969025, 992791774, 1054241447]


@pytest.mark.parametrize("setting", pairs.SETTINGS, ids="-".join)
def test_pairs_of_options_for_statistics(engine, setting):
    for spec in pairs.specs(setting):
        assert_conforms(engine, spec, samples.sample())


@pytest.mark.parametrize("setting", pairs.CODE_SETTINGS, ids="-".join)
def test_pairs_of_options_for_codes(engine, setting):
    for spec in pairs.specs(setting, codes=True):
        assert_conforms(engine, spec, samples.sample().replace({"copies": {0: 0.25}}))


@pytest.mark.parametrize(
    ("scheme", "task", "weight"),
    list(zip(samples.SCHEMES, itertools.cycle(samples.TARGETS), itertools.cycle(samples.WEIGHTS))),
    ids=samples.SCHEMES,
)
def test_columns_that_share_their_steps(engine, scheme, task, weight):
    columns = ["shop", "size", "zip", ["colour", "member"], "city", "offset", ["country", "member"]]
    encoders = [
        {"type": "target", "columns": columns, "min_count": 3, "noise": {"laplace": 0.5}},
        {"type": "count", "columns": ["city"]},
        {"type": "target", "columns": ["tags"], "parents": ["city"]},
    ]
    if task != "regression":
        encoders.append({"type": "woe", "columns": columns, "unseen": "missing"})
    model = assert_conforms(engine, samples.spec(scheme, task, weight, encoders), samples.sample(3))
    features = engine.query(f"select distinct feature from {engine.quote(model.encoder.tables()['stats'])}")
    assert len(features) == len([*columns, "tags x city", "(all rows)"])


@pytest.mark.parametrize("training", [{"fold_column": "tick"}, {"scheme": "expanding", "time": "tick"}], ids=str)
@pytest.mark.parametrize("columns", [["tick"], ["tick", "size", ["shop", "tick"]]], ids=len)
def test_the_fold_or_the_time_may_be_encoded_too(engine, training, columns):
    spec, frame = samples.spec(training, "binary", encoders=[{"type": "target", "columns": columns}]), samples.sample()
    assert_same(Fitted(engine, spec, frame).train, reference.train(spec, frame))


@pytest.mark.parametrize("scheme", ["kfold", "window"])
def test_rounding_in_a_total_less_its_parts_is_not_taken_for_a_visible_row(engine, scheme):
    frame = samples.sample(5, 25)
    frame["copies"] = (frame["copies"] + frame["tick"] / 7) / math.pi
    assert_conforms(engine, samples.spec(scheme, "regression", "copies"), frame)


def test_codes_need_no_target(engine):
    assert_conforms(engine, {"id": "id", "keep": "none", "encoders": samples.code_encoders()}, samples.sample())


@pytest.mark.parametrize(
    "training",
    [
        {},
        {"folds": 4, "seed": 2, "group": "zip"},
        {"folds": 2, "seed": 1, "group": "size"},
        {"folds": 4, "seed": 5, "stratify": True},
        {"fold_column": "tick"},
        {"scheme": "expanding", "time": "moment"},
        {"scheme": "expanding", "time": "moment", "delay": "12h"},
        {"scheme": "expanding", "time": "day", "window": "5d"},
        {"scheme": "expanding", "time": "day", "delay": "36h", "window": "4d"},
        {"scheme": "expanding", "time": "tick", "delay": 2, "window": 3},
        {"scheme": "expanding", "time": "share", "delay": 0.125, "window": 0.375},
        {"scheme": "holdout", "time": "day", "cutoff": "2024-03-01"},
        {"scheme": "holdout", "time": "moment", "cutoff": "2024-03-01 18:30:00"},
    ],
    ids=lambda training: ",".join(f"{option}={value}" for option, value in training.items()) or "default",
)
def test_training_options(engine, training):
    assert_conforms(engine, samples.spec(training, "binary", encoders=PROBE), samples.sample(1))


@pytest.mark.parametrize("scheme", ["kfold", "shuffle"])
def test_text_ids(engine, scheme):
    assert_conforms(engine, samples.spec(scheme, "regression", encoders=PROBE) | {"id": "uid"}, samples.sample(2))


def test_whole_floats_as_ids_hash_like_integers(engine):
    frame = samples.sample(2).assign(id=range(-30, 30))
    spec = samples.spec("kfold", "regression", encoders=PROBE)
    assert_same(Fitted(engine, spec, frame.astype({"id": float})).train, reference.train(spec, frame))


@pytest.mark.parametrize("scheme", ["kfold", "shuffle"])
def test_a_frame_without_an_id_falls_back_on_position(scheme):
    spec, frame = samples.spec(scheme, "regression", encoders=PROBE), samples.sample(2)
    del spec["id"]
    assert_close(sqlenc.Encoder(spec).fit_transform(frame), reference.train(spec, frame))


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ({0: False, 1: True}, {}),
        ({0: "no", 1: "yes"}, {}),
        ({0: "stayed", 1: "churned"}, {"positive": "churned"}),
        ({0: 10, 1: 9}, {"task": "multiclass"}),
    ],
    ids=["boolean", "yes_no", "positive", "numbered_classes"],
)
def test_kinds_of_label(engine, labels, options):
    frame = samples.sample(3)
    frame["label"] = pd.Series([labels.get(value) for value in frame["clicked"]], dtype=object)
    if options.get("task") == "multiclass":
        frame.loc[frame["plan"] == "plus", "label"] = 2
    encoders = [{"type": "target", "columns": ["shop"]}, {"type": "histogram", "columns": ["shop"]}]
    spec = samples.spec("kfold", "binary", encoders=encoders) | {"target": {"column": "label", **options}}
    assert_conforms(engine, spec, frame)


def test_joint_with_its_default_passes_a_cross_and_noise(engine):
    encoders = [{"type": "joint", "columns": [["shop", "member"], "city", "size"], "noise": {"gaussian": 0.1}}]
    assert_conforms(engine, samples.spec("kfold", "regression", encoders=encoders), samples.sample(4))


@pytest.mark.parametrize("tokens", [True, "|"])
def test_hashed_tokens(engine, tokens):
    encoders = [
        {"type": "hash", "columns": ["phrase", "colour"], "layout": "wide", "tokens": tokens},
        {"type": "multi_hot", "columns": ["tags"], "separator": "|", "categories": ["news", "tech"]},
    ]
    assert_conforms(engine, {"id": "id", "keep": "none", "encoders": encoders}, samples.sample())


@pytest.mark.parametrize("options", [{}, {"buckets": 3, "signed": True, "tokens": True}], ids=["plain", "colliding"])
def test_sparse_hashing(engine, options):
    encoder = {"type": "hash", "columns": ["phrase", "colour"], "layout": "sparse", **options}
    frame = samples.sample()
    expected = sorted(
        (row["id"], bucket, value)
        for row in reference.records(frame)
        for bucket, value in hash_vector(encoder, [("phrase",), ("colour",)], row).items()
    )
    model = Fitted(engine, {"encoders": [encoder]}, frame)
    for output in (model.train, model.score(frame)):
        assert list(output.columns) == ["id", "bucket", "value"]
        assert sorted(output.itertuples(index=False, name=None)) == expected


@pytest.mark.parametrize("kind", ["target", "count", "one_hot"])
def test_unseen_error_is_raised_at_scoring_only(engine, kind):
    frame = pd.DataFrame({"c": ["a", "a", "b", None], "y": [0, 1, 1, 0]})
    encoders = [{"type": kind, "columns": ["c"], "unseen": "error"}]
    model = Fitted(engine, {"target": "y", "training": {"scheme": "leave_one_out"}, "encoders": encoders}, frame)
    assert len(model.score(frame)) == 4
    with pytest.raises(sqlenc.SqlencError, match="stranger"):
        model.score(pd.DataFrame({"c": ["a", "stranger"]}))


@pytest.mark.parametrize(
    ("scheme", "task", "encoder"),
    [
        ("time", "binary", {"type": "target", "smoothing": "auto"}),
        ("kfold", "multiclass", {"type": "target", "prior": 0.5}),
        ("kfold", "binary", {"type": "target", "min_count": 2, "parents": ["city"]}),
        ("kfold", "binary", {"type": "bin_count", "min_count": 2, "sketch": {"width": 8, "depth": 2}}),
        ("kfold", "binary", {"type": "joint", "min_count": 2}),
        ("kfold", "binary", {"type": "quantile"}),
        ("kfold", "binary", {"type": "hash", "columns": ["offset"]}),
        ("kfold", "binary", {"type": "hash", "tokens": True}),
        *(("kfold", "regression", {"type": kind}) for kind in ("histogram", "woe", "bin_count")),
        *(
            (scheme, "regression", {"type": kind})
            for scheme in ("time", "shuffle", "leave_one_out")
            for kind in ("quantile", "joint")
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "+".join([value["type"], *list(value)[1:]]),
)
def test_what_cannot_work_is_refused(scheme, task, encoder):
    spec = samples.spec(scheme, task, encoders=[{"columns": ["shop"]} | encoder])
    with pytest.raises(sqlenc.SqlencError):
        sqlenc.Encoder(spec).fit_transform(samples.sample())
