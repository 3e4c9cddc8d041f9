"""Seeded random specs, column names, values and types. Each matches the reference, or is refused as a SqlencError."""

import datetime
import random

import pandas as pd
import pytest

import reference
import samples
import sqlenc
from harness import Fitted, assert_close
from sqlenc.compiler.options import Target, Training

NAMES = [
    *("select", "order", "group by", "from", "table", "user", "null", "rows", "Mixed Case", "a.b", "1st", "né", "都市"),
    *('say "hi"', "it's", "back`tick", "a\\b", "50%", ":x", "?", "{{ x }}", "{% raw %}", "a;--b", "/* c", "$1", "[z]"),
    *("category", "category_1", "fold", "moment", "label", "weight", "label_count", "label_sum", "row_count", "m"),
    *("source", "typed", "visible", "prepared", "overall", "stats_overall", "code", "cell", "bucket", "origin", "row"),
    *("row__fold", "row__label", "row__number", "overall__mean", "id__key", "x" * 60, "x" * 59 + "y"),
]
VALUES = {
    "text": [
        "a",
        "A",
        "a ",
        " a",
        "",
        "á",
        "ß",
        "ss",
        "O'Hare",
        '"',
        "\\",
        "\\'",
        "%s",
        "%%",
        ":x",
        "{{ 1 }}",
        "😀",
        "a\nb",
    ],
    "integer": [0, -1, 1, 7, 2**31, -(2**63), 2**63 - 1, 2**53 + 1],
    "float": [0.0, 0.1, -2.5, 1e-9, 7.0, 1e20],
    "boolean": [True, False],
    "date": [datetime.date(2024, 2, 29), datetime.date(1999, 12, 31), datetime.date(2038, 1, 20)],
    "timestamp": [
        datetime.datetime(2024, 3, 31, 2, 30),
        datetime.datetime(2024, 3, 31, 2, 30, 1),
        datetime.datetime(1999, 1, 1),
    ],
}
DTYPES = {"integer": "Int64", "boolean": "boolean", "float": "float64", "timestamp": "datetime64[us]"}
SCHEMES = [
    {"scheme": "kfold", "folds": 3},
    {"scheme": "kfold", "folds": 2, "seed": -5},
    {"scheme": "expanding"},
    {"scheme": "expanding", "time": "t"},
    {"scheme": "expanding", "time": "t", "delay": 1, "window": 4},
    {"scheme": "holdout", "time": "t", "cutoff": 5},
    {"scheme": "leave_one_out"},
    {"scheme": "in_sample"},
]
ENCODERS = [
    *({"type": kind} for kind in ("target", "count", "ordinal", "one_hot", "effect", "helmert", "binary", "gray")),
    {"type": "target", "smoothing": 0, "unseen": "missing"},
    {"type": "target", "smoothing": {"k": 2, "f": 0.5}, "min_count": 3},
    {"type": "dummy", "max_categories": 3},
    {"type": "ordinal", "min_count": 4},
]
FOR_CLASSES = [
    {"type": "woe"},
    {"type": "histogram", "min_count": 2},
    {"type": "bin_count", "stats": samples.ALL_STATS},
]


def random_case(seed):
    """A plain spec and frames, and awkward names for their columns."""
    rng = random.Random(seed)
    kinds = {column: rng.choice([*VALUES, "text", "text"]) for column in ("a", "b", "c")}
    pools = {column: [*rng.sample(VALUES[kind], min(5, len(VALUES[kind]))), None] for column, kind in kinds.items()}
    labels = rng.choice([[0, 1], [-3.5, 0.25, 8.0, 120.0], ["cat", "dog", "fox"]])

    def frame(size, spare):
        rows = {"id": rng.sample(range(-999, 999), size), "t": [rng.randrange(10) for _ in range(size)]}
        for column, pool in pools.items():
            values = [rng.choice(pool[spare:]) for _ in range(size - 1)] + [pool[1]]
            rows[column] = pd.Series(values, dtype=DTYPES.get(kinds[column], "object"))
        rows["w"] = [rng.choice([0.1, 0.3, 1, 2.7]) for _ in range(size)]
        rows["y"] = labels + [rng.choice([*labels, *labels, None]) for _ in range(size - len(labels))]
        return pd.DataFrame(rows | {"kept": range(size)})

    training = rng.choice(SCHEMES)
    choices = ENCODERS + ([{"type": "quantile"}] if isinstance(labels[0], float) else FOR_CLASSES) + [{"type": "joint"}]
    encoders = []
    for place, encoder in enumerate(rng.sample(choices, 4)):
        crossed = encoder["type"] in ("target", "count", "woe", "joint") and rng.random() < 0.4
        encoders.append(
            encoder | {"columns": [rng.sample("abc", 2) if crossed else rng.choice("abc")], "prefix": f"e{place}"}
        )
    spec = {"id": "id", "target": "y", "training": training, "encoders": encoders} | rng.choice([{}, {"weight": "w"}])
    if "weight" in spec:
        spec["weight"] = {"column": "w", "counts": seed % 2 == 0}
    train = frame(30, spare=1)
    return spec, train, frame(10, spare=0), dict(zip(train.columns, rng.sample(NAMES, train.shape[1]), strict=True))


def renamed(spec, names):
    """The spec for the awkward names, and without prefixes, so that outputs are named after them too."""

    def name(value):
        return [name(each) for each in value] if isinstance(value, list) else names[value]

    encoders = [encoder | {"columns": name(encoder["columns"])} for encoder in spec["encoders"]]
    types = [encoder["type"] for encoder in encoders]
    encoders = [encoder | {"prefix": None} if types.count(encoder["type"]) == 1 else encoder for encoder in encoders]
    training = {key: name(value) if key == "time" else value for key, value in spec["training"].items()}
    roles = {role: name(spec[role]) for role in ("id", "target")}
    if "weight" in spec:
        roles["weight"] = spec["weight"] | {"column": name(spec["weight"]["column"])}
    return roles | {"training": training, "encoders": encoders}


@pytest.mark.parametrize("seeds", [range(start, start + 10) for start in (0, 10, 20)], ids=str)
def test_awkward_names_and_values_change_no_number(engine, seeds):
    refused = []
    for seed in seeds:
        print("seed", seed)
        spec, train, new, names = random_case(seed)
        try:
            model = Fitted(engine, renamed(spec, names), train.rename(columns=names))
        except (sqlenc.SpecError, sqlenc.DataError) as error:
            refused.append(str(error))
            continue
        scored = model.score(new.rename(columns=names))
        for found, expected in (
            (model.train, reference.train(spec, train)),
            (scored, reference.score(spec, train, new)),
        ):
            expected = expected.sort_values("id")
            assert list(found[names["id"]]) == list(expected["id"])
            assert names["kept"] in found
            assert_close(found[model.encoder.columns], expected.drop(columns="id"))
    assert len(refused) <= len(seeds) // 2, refused


JUNK = [
    None,
    True,
    -1,
    0,
    1e308,
    float("nan"),
    10**30,
    "",
    "x",
    "\0",
    [],
    [[]],
    [None],
    {},
    {"x": 1},
    {1: 2},
    "7d",
    "auto",
]


def test_a_mangled_spec_runs_or_is_refused_before_the_engine_sees_it():
    rng, frame, outcomes = random.Random(0), samples.sample(), set()
    for _ in range(250):
        task = rng.choice(list(samples.TARGETS))
        encoder = dict(rng.choice(samples.spec("kfold", task)["encoders"] + samples.code_encoders()))
        training = dict(rng.choice(list(samples.SCHEMES.values())))
        spec = samples.spec(training, task, None, [encoder]) | {"target": {"column": samples.TARGETS[task]}}
        part, kind = rng.choice(
            [(encoder, sqlenc.encoders.TYPES[encoder["type"]])] * 3
            + [
                (spec, sqlenc.Spec),
                (training, Training),
                (spec["target"], Target),
            ]
        )
        part[rng.choice(list(kind.model_fields))] = rng.choice([*JUNK, rng.choice(list(frame.columns))])
        print(spec)
        try:
            sqlenc.Encoder(spec).fit_transform(frame)
            outcomes.add("ran")
        except (sqlenc.SpecError, sqlenc.DataError) as error:
            outcomes.add(type(error).__name__)
    assert outcomes == {"ran", "SpecError", "DataError"}
