"""What an engine must do, each with a known answer. Each capability leans on as few primitives as it can."""

import hashlib
import math
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any

import pyarrow as pa

from sqlenc.check.trial import Trial, Wrong, expect, expect_columns
from sqlenc.encoder import load
from sqlenc.errors import DataError

CAPABILITIES: dict[str, tuple[str, Callable[[Trial], None]]] = {}
_MEAN = {"type": "target", "smoothing": 0}
_COUNT = {"type": "count"}
_IN_SAMPLE = {"scheme": "in_sample"}
_AWKWARD = ["O'Hare", '"', "a\\", "\\n", "\\\n", "5%", "%%", "%(x)s", ":x", "?", "${x}", "--", "é", "東京", "🙂", "🙃"]
_NOON = datetime(2024, 2, 28, 12)

# With seed 42 the row hashes of these ids are 1162207834, 426870198, 1371969025, 992791774 and 1054241447.
_IDS = [0, 1, -1, 2**63 - 1, -(2**63)]


def _capability(name: str, claim: str) -> Callable[[Callable[[Trial], None]], None]:
    def register(prove: Callable[[Trial], None]) -> None:
        CAPABILITIES[name] = (claim, prove)

    return register


def _rows(**columns: Iterable[Any]) -> pa.Table:
    return pa.table({name: list(values) for name, values in columns.items()})


def _md5_60(text: str) -> int:
    """Written out here, so that the known answer shares no code with what it tests."""
    return int(hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()[:15], 16)


@_capability("tables", "rows are uploaded, written to a table and read back, with an awkward column name")
def _tables(trial: Trial) -> None:
    columns: dict[str, list[Any]] = {"n": sorted(_IDS), "c": [7, 7, 8, 9, 9], "Select me": ["a", None, "", "b", "c"]}
    trial.encoder(_COUNT, keep="all").fit_transform(_rows(**columns), out=trial.table)
    expect("The table", trial.read_table(), [*columns.values(), [2, 2, 1, 2, 2]])


@_capability("exact text", "case, accents and trailing spaces all tell categories apart")
def _exact_text(trial: Trial) -> None:
    encoder = trial.encoder(_COUNT).fit(_rows(c=["a", "a", "A", "á", "a ", "", " "]))
    expect_columns(encoder.transform(_rows(c=["a", "A", "á", "a ", "", " ", "a  "])), c_count=[2, 1, 1, 1, 1, 1, 0])


@_capability("NULL keys", "NULL is a category of its own, and an unseen value gets the prior")
def _null_keys(trial: Trial) -> None:
    encoder = trial.encoder(_MEAN | {"columns": ["c", "i", "x"]}, training=_IN_SAMPLE)
    encoder.fit(_rows(c=["", None, None], i=[0, None, None], x=[0.0, None, None], y=[2, 4, 12]))
    scored = encoder.transform(_rows(c=["", None, "z"], i=[0, None, 1], x=[0.0, None, 0.5]))
    expect_columns(scored, c_target=[2, 8, 6], i_target=[2, 8, 6], x_target=[2, 8, 6])


@_capability("doubles", "sums, quotients and constants keep 12 digits")
def _doubles(trial: Trial) -> None:
    encoder = trial.encoder(_MEAN | {"prior": 0.123456789012345}, training=_IN_SAMPLE)
    encoder.fit(_rows(c=[1, 1, 1, 2], y=[1, 0, 0, 2**24 + 1]))
    expect_columns(encoder.transform(_rows(c=[1, 2, 3])), c_target=[1 / 3, 2**24 + 1, 0.123456789012345])


@_capability("functions", "logarithms, exponentials, bounds and the digits of a code")
def _functions(trial: Trial) -> None:
    sigmoid = _MEAN | {"smoothing": {"k": 3, "f": 1}}
    encoder = trial.encoder({"type": "woe"}, sigmoid, {"type": "base_n", "base": 3}, training=_IN_SAMPLE)
    encoder.fit(_rows(c=[1, 1, 2, 2, 3, 3], y=[1, 1, 0, 0, 1, 0]))
    scored, pull = encoder.transform(_rows(c=[1, 2, 3])), 0.5 / (1 + math.e)
    expect_columns(scored, c_woe=[math.log(3), -math.log(3), 0.0], c_target=[0.5 + pull, 0.5 - pull, 0.5])
    expect_columns(scored, c_base_n_0=[0, 0, 1], c_base_n_1=[1, 2, 0])


@_capability("literals", "quotes, backslashes, percent signs and non-ASCII text arrive as they are")
def _literals(trial: Trial) -> None:
    encoder = trial.encoder({"type": "ordinal", "categories": _AWKWARD}, keep="all")
    places = list(range(len(_AWKWARD)))
    encoder.fit_transform(_rows(n=places, c=_AWKWARD), out=trial.table)
    _, texts, codes = trial.read_table()
    expect("The text", texts, _AWKWARD)
    expect("c_ordinal", codes, places)


@_capability("ordering", "text is in code-point order and numbers in theirs, with NULL last")
def _ordering(trial: Trial) -> None:
    rows = _rows(c=[None, "🙂", "\uff21", "é", "z", "a b", "a\tb", "a", "Z"], i=[None, 100, 20, 10, 9, 2, 0, -3, -20])
    encoded = trial.encoder({"type": "ordinal", "columns": ["c", "i"]}).fit_transform(rows)
    expect_columns(encoded, c_ordinal=range(8, -1, -1), i_ordinal=range(8, -1, -1))


@_capability("vocabularies", "categories are read from the rows, and rare ones share a column")
def _vocabularies(trial: Trial) -> None:
    encoded = trial.encoder({"type": "one_hot", "max_categories": 3}).fit_transform(_rows(c="bbaapq"))
    expect_columns(encoded, c_a=[0, 0, 1, 1, 0, 0], c_b=[1, 1, 0, 0, 0, 0], c_rare=[0, 0, 0, 0, 1, 1])


@_capability("MD5", "hash buckets and signs are those of Python's hashlib")
def _md5(trial: Trial) -> None:
    buckets, texts = 2**31 - 1, ["a", "a ", "", "é", "東京🙂", None]
    encoder = trial.encoder({"type": "hash", "columns": ["c", ["c", "i"]], "buckets": buckets, "signed": True})
    encoded = encoder.transform(_rows(c=texts, i=[-7] * len(texts)))
    spelled = ["c" if text is None else f"c={text}" for text in texts]
    expect_columns(
        encoded,
        c_hash=[_md5_60(text) % buckets for text in spelled],
        c_hash_sign=[-1 if _md5_60(text) >= 2**59 else 1 for text in spelled],
        c_x_i_hash=[_md5_60(f"{text}|i=-7") % buckets for text in spelled],
    )


def _expect_seen(trial: Trial, training: dict[str, Any], wanted: Sequence[float | None], **columns: Any) -> None:
    """Five rows of one category, whose labels are such that a mean tells which of them were seen."""
    rows = _rows(id=_IDS, c=[0.5] * 5, y=[1, 2, 4, 8, 16], **columns)
    expect_columns(trial.encoder(_MEAN, training=training, id="id").fit_transform(rows), c_target=wanted)


@_capability("row hash", "64-bit ids fall in the same folds as everywhere else")
def _row_hash(trial: Trial) -> None:
    _expect_seen(trial, {"folds": 5, "seed": 42}, [22 / 3, 29 / 4, 27 / 4, 22 / 3, 15 / 4])  # folds 4, 3, 0, 4, 2
    _expect_seen(trial, {"folds": 2, "seed": 42}, [10.0, 10.0, 11 / 3, 10.0, 11 / 3])


@_capability("noise", "seeded noise is the same as everywhere else")
def _noise(trial: Trial) -> None:
    encoder = trial.encoder(_MEAN | {"noise": {"gaussian": 1}}, training=_IN_SAMPLE, id="id")
    encoded = encoder.fit_transform(_rows(id=_IDS[:2], c=[1, 1], y=[-2, 2]))
    expect_columns(encoded, c_target=[1.3530706435252757, -1.4926500004343328])


@_capability("kfold", "a row sees the other folds")
def _kfold(trial: Trial) -> None:
    _expect_seen(trial, {"fold_column": "f"}, [28 / 3, 28 / 3, 19 / 3, 19 / 3, 15 / 4], f=[0, 0, 1, 1, 2])


@_capability("leave_one_out", "a row sees all the others")
def _leave_one_out(trial: Trial) -> None:
    _expect_seen(trial, {"scheme": "leave_one_out"}, [30 / 4, 29 / 4, 27 / 4, 23 / 4, 15 / 4])


@_capability("holdout", "a row from the cutoff on sees those before it")
def _holdout(trial: Trial) -> None:
    _expect_seen(trial, {"scheme": "holdout", "time": "t", "cutoff": 4}, [7 / 3, 7 / 3], t=[1, 2, 3, 4, 5])


@_capability("shuffle", "a row sees those before it in the seeded order")
def _shuffle(trial: Trial) -> None:
    _expect_seen(trial, {"scheme": "expanding", "seed": 42}, [26 / 3, 31 / 5, 27 / 4, 2.0, 5.0])


@_capability("expanding", "a row sees earlier times, and never ties")
def _expanding(trial: Trial) -> None:
    _expect_seen(trial, {"scheme": "expanding", "time": "t"}, [None, 1.0, 1.0, 7 / 3, 15 / 4], t=[1, 2, 2, 3, 4])


@_capability("time windows", "delays and windows over dates and timestamps are right to the microsecond")
def _time_windows(trial: Trial) -> None:
    training = {"scheme": "expanding", "time": "t", "delay": "1d", "window": "2d"}
    days = [_NOON.date() + timedelta(days) for days in range(5)]
    _expect_seen(trial, training, [None, None, 1.0, 1.5, 3.0], t=days)
    times = [_NOON + timedelta(days, microseconds=extra) for days, extra in [(0, 0), (1, 0), (1, 1), (3, 0), (3, 1)]]
    _expect_seen(trial, training, [None, None, 1.0, 7 / 3, 3.0], t=times)


@_capability("dates", "dates, timestamps and booleans are spelled the same as everywhere else")
def _dates(trial: Trial) -> None:
    spellings = {"d": "2024-02-29", "t": "2024-02-28 12:00:00.000123", "z": "2024-02-28 12:00:00", "b": "true"}
    categories = {name: [spelling] for name, spelling in spellings.items()}
    encoder = trial.encoder({"type": "ordinal", "columns": list(spellings), "categories": categories})
    rows = _rows(
        d=[date(2024, 2, 29), date(1969, 12, 31)],
        t=[_NOON.replace(microsecond=123), _NOON],
        z=[_NOON.replace(tzinfo=UTC), _NOON.replace(hour=11, tzinfo=UTC)],
        b=[True, False],
    )
    expect_columns(encoder.fit_transform(rows), **{f"{name}_ordinal": [0, -1] for name in spellings})


@_capability("conversion", "a column of another type is converted where nothing is lost, and otherwise refused")
def _conversion(trial: Trial) -> None:
    texts = {"i": ["7", "7.0", "-8"], "x": ["0.5", "5e-1", "2"], "d": ["2024-02-28"] * 2 + ["2024-02-29"]}
    texts |= {"t": ["2024-02-28 12:00:00", "2024-02-28T12:00:00.000", "2024-02-28"]}
    encoder = trial.encoder(_COUNT | {"columns": list(texts)}).fit(_rows(i=[7], x=[0.5], d=[_NOON.date()], t=[_NOON]))
    for given in (texts, texts | {"i": [7.0, 7.0, 8.0], "d": [datetime(2024, 2, day) for day in (28, 28, 29)]}):
        expect_columns(encoder.transform(_rows(**given)), **{f"{name}_count": [1, 1, 0] for name in texts})
    for name, lossy in [("i", "7.5"), ("i", 7.5), ("x", "half"), ("d", _NOON)]:
        try:
            encoder.transform(_rows(**texts | {name: [lossy] * 3}))
        except DataError:
            continue
        raise Wrong(f"{lossy!r} should be refused as a value of {name}, but is encoded.")


@_capability("splitting", "a cell is cut into its labels, which lose only their outer spaces")
def _splitting(trial: Trial) -> None:
    encoder = trial.encoder({"type": "multi_hot", "separator": ".|"})
    encoder.fit(_rows(c=["a.|b", " b .|.|a"]))
    scored = encoder.transform(_rows(c=["a.|b", " b .|.|b", "a\t.|B", "a|b", "", None]))
    expect("The columns", encoder.columns, ["c_a", "c_b"])
    expect_columns(scored, c_a=[1, 0, 0, 0, 0, 0], c_b=[1, 1, 0, 0, 0, 0])


@_capability("estimates", "automatic smoothing, quantiles and joint effects")
def _estimates(trial: Trial) -> None:
    quartile = {"type": "quantile", "quantiles": [0.25], "smoothing": 0}
    encoder = trial.encoder({"type": "target"}, quartile, {"type": "joint"}, training=_IN_SAMPLE)
    encoder.fit(_rows(c=[1, 1, 2, 2], y=[1, 3, 7, 9]))
    effect = 6 / (2 + 206 / 221)  # SSW = 4 and SSB = 36 give W = 103/9 and B = 221/18
    scored = encoder.transform(_rows(c=[1, 2]))
    expect_columns(scored, c_target=[5 - effect, 5 + effect], c_quantile_25=[1.5, 7.5], c_joint=[-effect, effect])


@_capability("storing", "a model is loaded by name, and copied to DuckDB and back")
def _storing(trial: Trial) -> None:
    name = trial.encoder(_COUNT).fit(_rows(c=["a", "a", "b", None])).spec.name
    loaded = load(name, trial.location.backend, schema=trial.schema)
    local = loaded.save(":memory:")
    rows = _rows(c=["a", "b", None, "z"])
    for encoder in (loaded, local):
        expect_columns(encoder.transform(rows), c_count=[2, 1, 1, 0])
    returned = local.save(trial.location.backend, schema=trial.schema, overwrite=True)
    expect_columns(returned.transform(rows), c_count=[2, 1, 1, 0])


@_capability("update", "a batch adds to the statistics, old codes stay, and it can be rolled back")
def _update(trial: Trial) -> None:
    encoder = trial.encoder(_MEAN, {"type": "ordinal"}, training=_IN_SAMPLE).fit(_rows(c=[5, 6], y=[2, 4]))
    encoder.update(_rows(c=[4, 5], y=[8, 16]))
    expect_columns(encoder.transform(_rows(c=[4, 5, 6])), c_target=[8, 9, 4], c_ordinal=[2, 0, 1])
    encoder.rollback()
    expect_columns(encoder.transform(_rows(c=[4, 5, 6])), c_target=[3, 2, 4])


@_capability("replacing", "a table and a model are replaced by newer ones")
def _replacing(trial: Trial) -> None:
    encoder = trial.encoder(_COUNT, keep="all")
    encoder.fit_transform(_rows(c=[1]), out=trial.table)
    encoder.fit_transform(_rows(c=[2, 2]), out=trial.table, overwrite=True)
    expect("The table", trial.read_table(), [[2, 2], [2, 2]])
    expect_columns(encoder.transform(_rows(c=[1, 2])), c_count=[0, 2])


@_capability("modes", "rows are appended to a table once, and merged into it if the dialect offers that")
def _modes(trial: Trial) -> None:
    encoder, d = trial.encoder(_COUNT, id="id", keep="all").fit(_rows(id=[1], c=[7])), trial.location.backend.dialect
    for rows in (_rows(id=[1], c=[7]), _rows(id=[1, 2], c=[8, 8])):
        encoder.transform(rows, out=trial.table, mode="append")
    expect("The table", trial.read_table(), [[1, 2], [7, 8], [1, 0]])
    if d.transactional or d.changes_rows:
        encoder.transform(_rows(id=[2, 3], c=[7, 8]), out=trial.table, mode="merge")
        expect("The table", trial.read_table(), [[1, 2, 3], [7, 7, 8], [1, 1, 0]])
