"""A small, awkward data set, and specs that hold every encoder and option that applies to it."""

import datetime
import random

import pandas as pd

TARGETS = {"binary": "clicked", "regression": "price", "multiclass": "plan"}
COPIES, SHARES = ({"column": name, "counts": True} for name in ("copies", "share"))  # `share` averages below 1
WEIGHTS = [None, "copies", COPIES, SHARES]
SCHEMES = {
    "kfold": {"scheme": "kfold", "folds": 3, "seed": 7},
    "time": {"scheme": "expanding", "time": "tick", "seed": 1},
    "window": {"scheme": "expanding", "time": "moment", "delay": "36h", "window": "9d"},
    "shuffle": {"scheme": "expanding", "seed": 3},
    "leave_one_out": {"scheme": "leave_one_out"},
    "holdout": {"scheme": "holdout", "time": "tick", "cutoff": 14},
    "in_sample": {"scheme": "in_sample"},
}
ALL_STATS = [
    *("positives", "negatives", "total", "p_positive", "p_negative"),
    *("odds", "log_odds", "odds_ratio", "log_odds_ratio"),
]

SUMMARIES = ["sum", "mean", "std", "min", "max", "distinct"]

SHOPS = {"a": 9, "A": 7, None: 6, "a ": 4, "": 3, "é": 3, "null": 2, "東京": 2, "Z": 1, "O'Hare": 1, "b": 1, "n": 1}
COLOURS = {"red": 8, "blue": 6, None: 4, "green": 4, "amber": 1, "pink": 1}
PLACES = [
    *[("z1", "paris", "fr"), ("z2", "paris", "fr"), ("z3", "lyon", "fr"), (None, "lyon", "fr")],
    *[("z1", "paris", "us"), ("z4", "austin", "us"), ("z5", None, "us"), ("z6", "oslo", None)],
]
TAGS = ["news", "news,sport", " sport , art", "art,,art", "tech,news,art", "", None]
PHRASES = ["the cat", "the  the dog", " Cat\tand\ndog ", "café", "a|b|a", "", None]
DAY = datetime.timedelta(days=1)
STEPS = {"tick": 1, "moment": DAY, "day": DAY, "share": 0.125}  # the columns that can serve as a time
START = datetime.datetime(2024, 2, 20, 6, 30)


def sample(seed=0, size=60):
    """Rows with NULLs in every category and label, tied times, zero weights and labels that depend on categories."""
    rng = random.Random(seed)
    ids = [0, -1, 2**63 - 1, -(2**63), *rng.sample(range(1, 10**6), size - 4)]
    rng.shuffle(ids)
    rows = []
    for row_id in ids:
        shop, colour, place, tick = _draw(rng, SHOPS), _draw(rng, COLOURS), rng.choice(PLACES), rng.randrange(24)
        signal = list(SHOPS).index(shop) % 3 - 1 + (PLACES.index(place) - 3.5) / 3 + (colour == "red") - 0.4
        labels = {
            "clicked": int(signal + rng.gauss(0, 0.7) > 0),
            "price": round(20 + 4 * signal + rng.gauss(0, 2), 1),
            "plan": ["free", "plus", "pro"][sum(signal + rng.gauss(0, 0.5) > cut for cut in (-0.5, 0.5))],
        }
        rows.append(
            {
                "id": row_id,
                "uid": f"ü{row_id}",
                "shop": shop,
                "colour": colour,
                "size": rng.choice([2, 2, 10, 10, 9, 100, None]),
                "offset": rng.choice([-10.0, -2.5, 0.0, 0.1, 3.0, 1e20, None]),
                "member": rng.choice([True, True, False, None]),
                **dict(zip(("zip", "city", "country"), place, strict=True)),
                "tags": rng.choice(TAGS),
                "phrase": rng.choice(PHRASES),
                "tick": tick,
                "moment": START + datetime.timedelta(days=tick, hours=rng.choice([0, 12]), seconds=rng.random() < 0.2),
                "day": START.date() + datetime.timedelta(days=tick),
                "copies": rng.choice([0, 0.5, 1, 1, 1, 2, 2, 3, 5]),
                "share": rng.choice([0, 0.125, 0.25, 0.5, 0.5, 0.5, 1, 1, 1.5]),
                **(labels if rng.random() > 0.1 else dict.fromkeys(labels)),
            }
        )
    return pd.DataFrame(rows).astype({"size": "Int64", "clicked": "Int64", "member": "boolean"})


def new_rows(seed=99):
    """Rows to score: no labels, weights or times, and values that `sample` never gives."""
    frame = sample(seed, 24).drop(columns=[*TARGETS.values(), "copies", "share", "tick", "moment"])
    frame.loc[0, ["shop", "colour", "tags"]] = ["new", "violet", "cooking,news"]
    frame.loc[0, ["size", "offset"]] = [3, 0.25]
    frame.loc[1, ["zip", "city", "country"]] = ["z9", "paris", "fr"]
    frame.loc[2, ["zip", "city", "country"]] = ["z1", "nice", "fr"]
    frame.loc[3, ["zip", "city", "country"]] = ["z1", "paris", "de"]
    return frame


def timed_rows(frame, seed=98):
    """Rows to score whose times lie before, among and after those of `frame`, at its latest, or are missing."""
    new = sample(seed, 24).drop(columns=[*TARGETS.values(), "copies"])
    new.loc[0, "shop"] = "new"
    for column, step in STEPS.items():
        first, last = frame[column].min(), frame[column].max()
        edges = [None, first - step, first, last, last, last + step, last + 3 * step, last + 40 * step]
        new[column] = pd.Series([*new[column][: -len(edges)], *edges], dtype="Int64" if column == "tick" else None)
    new.loc[16:, "shop"] = ["a", "a", "A", "a", frame["shop"].iloc[frame["tick"].argmax()], None, "A", "a"]
    return new


def spec(scheme, task, weight=None, encoders=None):
    training = SCHEMES[scheme] if isinstance(scheme, str) else scheme
    if encoders is None:
        encoders = summed_encoders(task) + (refitted_encoders(task) if sees_whole_sets(training) else [])
    base = {"id": "id", "target": TARGETS[task], "keep": "none", "training": training, "encoders": encoders}
    return base | ({"weight": weight} if weight else {})


def sees_whole_sets(training):
    return training["scheme"] in ("kfold", "holdout", "in_sample")


def summed_encoders(task):
    """The encoders made of counts and sums, which work under every scheme and can be updated."""
    encoders = [
        {"type": "count", "columns": ["shop"]},
        _named("often", "count", ["colour", "size"], scale="frequency"),
        _named("logged", "count", "shop", scale="log", unseen="missing"),
        {"type": "target", "columns": ["shop", ["colour", "member"]]},
        {"type": "target", "columns": ["zip"], "parents": ["city", "country"]},
        _named("raw", "target", "shop", smoothing=0, unseen="missing"),
        _named("sigmoid", "target", "size", smoothing={"k": 4, "f": 2}, center=True),
        _named("pooled", "target", "shop", min_count=3, noise={"gaussian": 0.25}),
    ]
    if task != "multiclass":
        encoders.append(_named("fixed", "target", "offset", smoothing=2.5, prior=0.25))
    if task != "regression":
        encoders += [
            {"type": "histogram", "columns": ["shop"]},
            _named("smooth", "histogram", "colour", smoothing=2, noise={"laplace": 0.1}),
            {"type": "woe", "columns": ["shop"]},
            _named("backed", "woe", "colour", regularization=0.5, min_count=4, unseen="missing"),
            {"type": "bin_count", "columns": ["shop"], "stats": ALL_STATS},
            _named("guarded", "bin_count", "shop", noise={"laplace": 1.5}, min_count=3, scale="log"),
            _named(
                "sketched",
                "bin_count",
                "shop",
                sketch={"width": 5, "depth": 2},
                stats=["total", "positives", "odds_ratio"],
                scale="frequency",
                regularization=2,
            ),
        ]
    return encoders


def timed_encoders(task, short, long, delay):
    """Every encoder that takes windows or a half-life, with lengths in the time column's unit."""
    both = {"windows": [short, long, "all"], "half_life": short}
    encoders = [
        {"type": "count", "columns": ["shop", ["colour", "member"]], **both, "delay": 0},
        _named("often", "count", "size", scale="frequency", windows=[long], half_life=[short, long]),
        {"type": "target", "columns": ["shop", ["colour", "member"]], **both},
        {"type": "target", "columns": ["zip"], "parents": ["city"], "half_life": long, "delay": delay},
        _named("raw", "target", "shop", smoothing=0, unseen="missing", windows=[short], delay=0),
        _named("pooled", "target", "colour", min_count=3, noise={"gaussian": 0.25}, windows=[long]),
        {"type": "aggregate", "columns": ["shop"], "of": ["size", "price"], "stats": SUMMARIES[:-1], "windows": [long]},
        _named("lately", "aggregate", ["colour", "member"], of=["size"], stats=["sum", "mean"], **both, delay=0),
        _named("kinds", "aggregate", "colour", of=["shop"], stats=["distinct"], windows=[short, "all"], delay=delay),
        {"type": "recency", "columns": ["shop", ["colour", "member"]], "stats": ["last", "first"], "delay": 0},
        {"type": "recency", "columns": ["size"]},
    ]
    if task != "regression":
        encoders += [
            {"type": "histogram", "columns": ["colour"], "windows": [long], "half_life": long},
            {"type": "woe", "columns": ["shop"], "windows": [short], "half_life": short},
            {"type": "bin_count", "columns": ["colour"], "stats": ["positives", "total", "odds_ratio"], **both},
        ]
    return encoders


def refitted_encoders(task):
    """The encoders that need a whole set of rows at once."""
    encoders = [{"type": "joint", "columns": ["shop", "zip", "colour"], "passes": 2}]
    if task == "regression":
        encoders += [
            {"type": "quantile", "columns": ["shop"]},
            _named("tails", "quantile", "shop", quantiles=[0.025, 0.9], smoothing=1, min_count=3),
        ]
    return encoders


def code_encoders():
    """The encoders that never read a label."""
    return [
        {"type": "ordinal", "columns": ["shop", "size", "offset", "member", "day"]},
        _named("listed", "ordinal", "colour", categories=["green", "red", "black", "blue"], unseen="missing"),
        _named("grouped", "ordinal", "shop", min_count=5),
        {"type": "one_hot", "columns": ["colour", "size", "member"]},
        _named("common", "one_hot", "colour", min_count=8),
        _named("top", "one_hot", "zip", max_categories=4, unseen="missing"),
        _named("chosen", "one_hot", "colour", categories={"colour": ["red", "black"]}),
        _named("first", "dummy", "colour"),
        _named("against", "dummy", "size", reference=10),
        _named("deviation", "effect", "colour"),
        _named("versus", "effect", "city", reference="paris"),
        {"type": "multi_hot", "columns": ["tags"]},
        *(
            {"type": kind, "columns": ["colour", "size"]}
            for kind in ("rank_hot", "helmert", "backward_difference", "polynomial", "binary", "gray")
        ),
        {"type": "base_n", "columns": ["shop", "country"], "base": 3},
        {"type": "hash", "columns": ["shop", "size", "member", "day", ["colour", "size"]]},
        _named("small", "hash", "shop", buckets=1000, signed=True),
        {
            "type": "hash",
            "columns": ["shop", "size", ["city", "member"]],
            "layout": "wide",
            "buckets": 7,
            "signed": True,
        },
    ]


def _named(prefix, kind, column, **options):
    return {"type": kind, "columns": [column], "prefix": prefix, **options}


def _draw(rng, weights):
    return rng.choices(list(weights), list(weights.values()))[0]


def narrow_floats():
    """Categories whose digits are not their exact values. Each has the target of its place."""
    values = pd.Series([0.1, 13.99, 12345.6])
    return pd.DataFrame({"half": values.astype("float16"), "single": values.astype("float32"), "y": [0, 1, 2]})
