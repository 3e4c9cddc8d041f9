"""Generates specs in which every two options meet: each value of one with each value of another."""

import functools
import itertools
import random

import samples

SHARED = {"unseen": [None, "missing"]}
STATISTICS = SHARED | {"columns": [["shop"], ["size"], [["colour", "member"]]]}
SUPERVISED = STATISTICS | {"min_count": [None, 3], "noise": [None, {"gaussian": 0.25}, {"laplace": 0.5}]}
SMOOTHED = SUPERVISED | {"smoothing": [None, 0, 2.5, {"k": 4, "f": 2}]}
CODES = SHARED | {
    "columns": [["colour"], ["size"], ["member"]],
    "categories": [None, {"colour": ["green", "red", "black", "blue"]}],
    "min_count": [None, 9],
    "max_categories": [None, 3],
}

# The values to try for each option of each encoder. None leaves the option out.
OPTIONS = {
    "target": SMOOTHED | {"prior": [None, 0.25], "center": [None, True], "parents": [None, ["city", "country"]]},
    "histogram": SMOOTHED | {"smoothing": [*SMOOTHED["smoothing"], "auto"]},
    "quantile": SMOOTHED | {"quantiles": [None, [0.025, 0.9]]},
    "woe": SUPERVISED | {"regularization": [None, 0.5]},
    "bin_count": SUPERVISED
    | {
        "stats": [None, samples.ALL_STATS],
        "regularization": [None, 2],
        "scale": [None, "frequency", "log"],
        "sketch": [None, {"width": 5, "depth": 2}],
    },
    "count": STATISTICS | {"scale": [None, "frequency", "log"]},
    "joint": SHARED
    | {"columns": [["shop"], ["zip", ["shop", "member"]]], "passes": [1, 2], "noise": SUPERVISED["noise"]},
    **dict.fromkeys(["ordinal", "one_hot", "binary", "gray"], CODES),
    **dict.fromkeys(["rank_hot", "helmert", "backward_difference", "polynomial"], CODES),
    **dict.fromkeys(["dummy", "effect"], CODES | {"reference": [None, "red"]}),
    "base_n": CODES | {"base": [2, 3]},
    "multi_hot": {**CODES, "columns": [["tags"]], "categories": [None, ["news", "art"]], "separator": [None, ","]},
    "hash": {
        "columns": [["shop"], ["size"], ["day"], [["city", "member"]]],
        "buckets": [7, 12],
        "signed": [None, True],
        "layout": [None, "wide"],
        "tokens": [None, True, "a"],
    },
}
READ_NO_SCHEME = [kind for kind, options in OPTIONS.items() if kind == "hash" or "categories" in options]

# Every scheme meets every task, and the kinds of weight take turns, so that each meets every scheme and every task.
SETTINGS = [
    (scheme, task, ["none", "relative", "counts"][(i + j) % 3])
    for i, scheme in enumerate(samples.SCHEMES)
    for j, task in enumerate(samples.TARGETS)
]
CODE_SETTINGS = [("in_sample", "binary", "none"), ("kfold", "binary", "relative"), ("holdout", "binary", "counts")]


def is_documented_to_work(scheme, task, encoder):
    kind, given = encoder["type"], encoder.keys()
    on_colour = encoder["columns"] == ["colour"]
    faults = [
        kind in ("quantile", "joint") and not samples.sees_whole_sets(samples.SCHEMES[scheme]),
        kind in ("histogram", "woe", "bin_count") and task == "regression",
        kind == "quantile" and task != "regression",
        encoder.get("smoothing") == "auto" and scheme in ("time", "window"),
        "prior" in given and task == "multiclass",
        {"parents", "min_count"} <= given,
        "sketch" in given and given & {"min_count", "unseen"},
        "categories" in given and (given & {"min_count", "max_categories"} or not (on_colour or kind == "multi_hot")),
        "reference" in given and not on_colour,
        "tokens" in given and not ("layout" in given and encoder["columns"] == ["shop"]),
    ]
    return not any(faults)


def candidates(kind):
    """Each setting and encoder that can work together, with the pairs of choices in them."""
    options = OPTIONS[kind]
    for setting in CODE_SETTINGS if kind in READ_NO_SCHEME else SETTINGS:
        for picks in itertools.product(*(range(len(values)) for values in options.values())):
            chosen = {name: options[name][pick] for name, pick in zip(options, picks, strict=True)}
            encoder = {"type": kind} | {name: value for name, value in chosen.items() if value is not None}
            if is_documented_to_work(*setting[:2], encoder):
                yield setting, encoder, (*enumerate(setting), *zip(options, picks, strict=True))


def covering(kind):
    """Few of the candidates, which between them hold every pair that any candidate holds."""
    pool, met = list(candidates(kind)), set()
    random.Random(kind).shuffle(pool)
    for gain in (30, 20, 14, 10, 7, 5, 3, 2, 1):
        for setting, encoder, choices in pool if gain == 1 else pool[:1500]:
            if len(new := set(itertools.combinations(choices, 2)) - met) >= gain:
                met |= new
                yield setting, encoder


@functools.cache
def _encoders(reads_scheme):
    found = {}
    for kind in OPTIONS:
        for setting, encoder in covering(kind) if (kind not in READ_NO_SCHEME) == reads_scheme else ():
            found.setdefault(setting, []).append(encoder)
    return found


def specs(setting, *, codes=False):
    """Specs that hold the encoders chosen for a setting. Encoders whose outputs would share names go apart."""
    scheme, task, weight = setting
    counts = samples.SHARES if list(samples.SCHEMES).index(scheme) % 2 and not codes else samples.COPIES
    named, unnamed = [], []
    for place, encoder in enumerate(_encoders(not codes)[setting]):
        if len(encoder["columns"]) == 1:
            named.append(encoder | {"prefix": f"e{place}"})
        else:
            unnamed.append(encoder)
    weight = {"none": None, "relative": "copies", "counts": counts}[weight]
    return [samples.spec(scheme, task, weight, each) for each in [named + unnamed[:1], *([one] for one in unnamed[1:])]]
