"""The jobs, in groups: the headline ones, every encoder, other sizes and shapes, time, and serving."""

from dataclasses import dataclass, field, replace
from itertools import combinations

from data import DAYS, Data
from peers import (
    BINNED,
    EACH_TARGET,
    FEATURE_HASHER,
    JOINED_TEXT,
    LABEL_BINARIZER,
    Peer,
    polars_by_hand,
    polars_ds,
    polars_rolling,
)
from peers import category_encoders as ce
from peers import scikit_learn as sk


@dataclass(frozen=True)
class Job:
    name: str
    peers: tuple[Peer, ...] = ()
    encoder: dict = field(default_factory=lambda: {"type": "target"})
    training: dict = field(default_factory=dict)
    data: Data = field(default_factory=Data)
    interface: str = "files"  # a name in contest.INTERFACES
    columns: tuple[str, ...] = ()  # all, unless given
    batch: int = 0  # rows to score or to add
    memory_limit: str | None = None
    more: dict = field(default_factory=dict)  # further keys of the spec, or other values for them

    @property
    def encoded(self):
        return list(self.columns or self.data.columns)

    @property
    def spec(self):
        encoders = [{"columns": self.encoded} | self.encoder]
        weight = {"weight": "weight"} if self.data.weighted else {}
        spec = {"id": "id", "target": "y", "keep": ["y"], "training": self.training, "encoders": encoders}
        return spec | weight | self.more


TARGET = (sk("TargetEncoder"),)
IN_SAMPLE = {"scheme": "in_sample"}
SHUFFLE = {"scheme": "expanding"}
BY_DAY = {"scheme": "expanding", "time": "day"}
LEAVE_ONE_OUT = {"scheme": "leave_one_out"}
DEFAULT = Job("5-fold target", TARGET)
BY_HAND = (polars_by_hand("joins"), polars_by_hand("windows"))
SIGMOID = {"type": "target", "smoothing": {"k": 20, "f": 10}}
PAIRS = {"type": "target", "columns": [*Data().columns, *map(list, combinations(Data().columns, 2))]}
REFITTING = (Peer("sqlenc, refitting", None),)
BINS = {f"b{column}": {"from": column, "bins": 10} for column in Data().columns}
UNSMOOTHED = {"type": "target", "smoothing": 0}

HEADLINE = [
    DEFAULT,
    Job("5-fold target, fixed m", BY_HAND, {"type": "target", "smoothing": 10}),
    Job("5-fold target, pandas", TARGET, interface="frames"),
    Job("5-fold target, pandas, 100,000 rows", TARGET, data=Data(100_000), interface="frames"),
    Job("5-fold target, pandas, 1,000 rows", TARGET, data=Data(1_000), interface="frames"),
    Job("5-fold target, command line", TARGET, interface="command"),
    Job("5-fold target, PostgreSQL, 1 million rows", TARGET, data=Data(1_000_000), interface="postgresql"),
    Job("In-sample target", (polars_ds("target_encode", same=True),), SIGMOID, IN_SAMPLE),
    Job("In-sample woe", (polars_ds("woe_encode"),), {"type": "woe"}, IN_SAMPLE),
    Job("Expanding, seeded shuffle", (ce("CatBoostEncoder"),), training=SHUFFLE),
    Job("Leave-one-out", (ce("LeaveOneOutEncoder", same=True),), UNSMOOTHED, LEAVE_ONE_OUT),
    Job("hash", (FEATURE_HASHER,), {"type": "hash"}),
    Job("8 columns and their 28 pairs, 500,000 rows", (JOINED_TEXT,), PAIRS, data=Data(500_000)),
    Job("200 columns, 100,000 rows", TARGET, data=Data(100_000, width=200)),
    Job("Scoring 2 million rows", TARGET, data=Data(2_100_000), interface="score", batch=2_000_000),
    Job("Scoring 1 row", TARGET, interface="score", batch=1),
    Job("Scoring 1,000 rows", TARGET, interface="score", batch=1_000),
    Job(
        "Adding 100,000 rows to 10 million",
        REFITTING,
        data=Data(10_100_000),
        interface="update",
        batch=100_000,
    ),
]


def _narrow(kind, *peers, **options):
    """An encoder with a column for each category, on the two smallest columns."""
    return Job(kind, peers, {"type": kind, **options}, columns=("c0", "c1"))


def _in_sample(kind, *peers, data=DEFAULT.data, **options):
    return Job(kind, peers, {"type": kind, **options}, IN_SAMPLE, data)


CATALOGUE = [
    _in_sample("ordinal", sk("OrdinalEncoder", same=True), ce("OrdinalEncoder")),
    _narrow("one_hot", sk("OneHotEncoder", same=True, sparse_output=False, dtype="int8"), ce("OneHotEncoder", True)),
    _narrow("dummy", sk("OneHotEncoder", same=True, sparse_output=False, dtype="int8", drop="first")),
    _narrow("effect", ce("SumEncoder")),
    Job(
        "multi_hot",
        (LABEL_BINARIZER,),
        {"type": "multi_hot", "separator": "|"},
        data=Data(keys="tags", width=3),
        columns=("c2",),
    ),
    _narrow("rank_hot", ce("RankHotEncoder", same=True)),
    _narrow("helmert", ce("HelmertEncoder", same=True)),
    _narrow("backward_difference", ce("BackwardDifferenceEncoder", same=True)),
    replace(_narrow("polynomial", ce("PolynomialEncoder", same=True)), columns=("c0",)),
    replace(_narrow("binary", ce("BinaryEncoder")), columns=("c2", "c5")),
    replace(_narrow("base_n", ce("BaseNEncoder", base=4), base=4), columns=("c2", "c5")),
    replace(_narrow("gray", ce("GrayEncoder")), columns=("c2", "c5")),
    _in_sample("count", ce("CountEncoder", same=True)),
    _in_sample("woe", ce("WOEEncoder")),
    _in_sample("histogram", ce("MEstimateEncoder")),
    _in_sample("bin_count", ce("CountTargetEncoder"), stats=["log_odds_ratio"]),
    _in_sample("quantile", ce("QuantileEncoder", same=True), data=Data(target="number"), smoothing=1),
    Job("joint, 5-fold", (ce("TargetEncoder"),), {"type": "joint"}),
    Job("bin_count, 5-fold, sketch", (ce("CountTargetEncoder"),), {"type": "bin_count", "sketch": {}}),
    Job("Expanding by day", (ce("CatBoostEncoder"),), training=BY_DAY, data=Data(timed=True)),
    Job("Expanding by day, 7-day window", training=BY_DAY | {"delay": 1, "window": 7}, data=Data(timed=True)),
    Job("Holdout", training={"scheme": "holdout", "time": "day", "cutoff": 15}, data=Data(timed=True)),
]

SHAPES = [
    *(Job(f"{keys} keys", TARGET, data=Data(keys=keys)) for keys in ("integers", "near-unique", "long", "nulls")),
    Job("CSV to CSV", TARGET, interface="csv"),
    Job("pandas categoricals", TARGET, data=Data(keys="categorical"), interface="frames"),
    Job("20 classes, 200,000 rows", TARGET, data=Data(200_000, target="classes")),
    Job("20 columns, 100,000 rows", TARGET, data=Data(100_000, width=20)),
    Job("5-fold target, keeping ids", (Peer("sqlenc, history: none", None, same=True, spec={"history": "none"}),)),
    Job(
        "8 numbers in 10 bins",
        (BINNED,),
        {"type": "target", "columns": list(BINS)},
        data=Data(keys="floats"),
        more={"derive": BINS},
    ),
    Job("3 targets", (EACH_TARGET,), data=Data(target="three"), more={"target": ["y", "y2", "y3"]}),
    Job("The search, 40 columns, 1 million rows", data=Data(1_000_000, width=40), interface="search"),
    Job("Weights", data=Data(weighted=True)),
    Job("Parquet without dictionaries", TARGET, data=Data(keys="plain")),
    *(Job(f"{width:,} columns, 500 rows", data=Data(500, width=width), interface="first") for width in (200, 2_000)),
    *(
        Job(f"{rows:,} rows, {interface}", TARGET, data=Data(rows), interface=interface)
        for rows in (1_000, 100_000)
        for interface in ("files", "command", "postgresql")
    ),
    Job("20 million rows", TARGET, data=Data(20_000_000)),
    *(
        Job(f"40 million rows in 2GB, {name}", training=training, data=data, interface="command", memory_limit="2GB")
        for name, training in {"5-fold": {}, "by day": BY_DAY}.items()
        for data in [Data(40_000_000, "millions", timed=True)]
    ),
]


def _windows(*windows):
    """Count, sum and mean in each window, on keys with 5,000 and 80,000 categories."""
    shared = {"columns": ["c4", "c6"], "windows": list(windows)}
    encoders = [
        {"type": "count", **shared},
        {"type": "aggregate", "of": ["amount"], "stats": ["sum", "mean"], **shared},
    ]
    return Job(
        f"Windows of {', '.join(windows)}",
        tuple(polars_rolling(how, windows) for how in ("expressions", "groups")),
        training={"scheme": "expanding", "time": "ts"},
        data=Data(stamped=True),
        columns=("c4", "c6"),
        more={"encoders": encoders},
    )


SHORT = _windows("1h", "1d", "7d")
TIME = [
    SHORT,
    _windows("30d", "60d", "90d"),
    replace(
        SHORT, name=f"Adding a day to {DAYS - 1}", peers=REFITTING, interface="update", batch=SHORT.data.rows // DAYS
    ),
]

SERVING = [
    Job(f"{name}, {size} categories", TARGET, data=data, interface=interface)
    for name, interface in {"The scorer, 1 row": "scorer", "Starting a scorer": "start"}.items()
    for size, data in {"few": Data(100_000, "few"), "many": Data()}.items()
]

GROUPS = {"headline": HEADLINE, "catalogue": CATALOGUE, "shapes": SHAPES, "time": TIME, "serving": SERVING}
JOBS = {job.name: job for group in GROUPS.values() for job in group}
