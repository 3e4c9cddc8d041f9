"""What sqlenc is timed against. Each peer turns a pandas frame, or for Polars a lazy one, into encoded columns."""

import hashlib
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import combinations


@dataclass(frozen=True)
class Peer:
    name: str
    encode: Callable | None  # (frame, columns) -> an array, a sparse matrix or a frame; for Polars, the whole output
    same: bool = False  # whether its formula is sqlenc's, so that the outputs must agree
    polars: bool = False
    spec: dict = field(default_factory=dict)  # without `encode`, the peer is sqlenc with these keys in its spec


def scikit_learn(kind, same=False, **options):
    def encode(frame, columns):
        from sklearn import preprocessing

        return getattr(preprocessing, kind)(**options).fit_transform(frame[columns], frame["y"])

    return Peer("scikit-learn", encode, same)


def category_encoders(kind, same=False, **options):
    def encode(frame, columns):
        import category_encoders

        return getattr(category_encoders, kind)(cols=columns, **options).fit_transform(frame[columns], frame["y"])

    return Peer("category_encoders", encode, same)


def _feature_hasher(frame, columns):
    from sklearn.feature_extraction import FeatureHasher

    rows = zip(*((f"{column}=" + frame[column]).tolist() for column in columns), strict=True)
    return FeatureHasher(input_type="string").transform(rows)


def _label_binarizer(frame, columns):
    from sklearn.preprocessing import MultiLabelBinarizer

    return MultiLabelBinarizer().fit_transform(frame[columns[0]].str.split("|"))


def _joined_text(frame, columns):
    pairs = {f"{a} x {b}": frame[a] + "|" + frame[b] for a, b in combinations(columns, 2)}
    return scikit_learn("TargetEncoder").encode(frame.assign(**pairs), [*columns, *pairs])


def _binned(frame, columns):
    from sklearn.preprocessing import KBinsDiscretizer, TargetEncoder

    with warnings.catch_warnings(action="ignore"):  # it merges the bins of tied values, and says so
        bins = KBinsDiscretizer(10, encode="ordinal").fit_transform(frame[columns])
    return TargetEncoder().fit_transform(bins, frame["y"])


def _each_target(frame, columns):
    import numpy as np
    from sklearn.preprocessing import TargetEncoder

    return np.hstack([TargetEncoder().fit_transform(frame[columns], frame[y]) for y in ("y", "y2", "y3")])


BINNED = Peer("scikit-learn", _binned)
EACH_TARGET = Peer("scikit-learn", _each_target)
JOINED_TEXT = Peer("scikit-learn", _joined_text)
FEATURE_HASHER = Peer("scikit-learn", _feature_hasher)
LABEL_BINARIZER = Peer("scikit-learn", _label_binarizer, same=True)


def polars_ds(kind, same=False):
    def encode(frame, columns):
        from polars_ds.pipeline import transforms

        frame = frame.collect()
        return (
            frame.lazy().with_columns(getattr(transforms, kind)(frame, columns, target="y")).select("id", "y", *columns)
        )

    return Peer("polars-ds", encode, same, polars=True)


def _fold(pl):
    """The folds that docs/schemes.md describes, so that both sides do the same job."""
    p, q = 2147483647, 2147483629
    a, b, c = (int(hashlib.md5(f"0:{index}".encode()).hexdigest()[:15], 16) % p for index in range(3))
    h = (pl.col("id") % p * 506952113 + pl.col("id") % q * 374761393 + a) % p
    return (((h.pow(2) + b) % p).pow(2) + c) % p % 5


def polars_by_hand(how, m=10):
    """Out-of-fold means with an out-of-fold prior: by aggregating and joining, or by window expressions."""

    def encode(frame, columns):
        import polars as pl

        rows = frame.with_columns(fold=_fold(pl).cast(pl.Int8)).collect().lazy()
        sums, n, s = {"n": pl.len(), "s": pl.col("y").sum()}, pl.col("n"), pl.col("s")
        priors = rows.group_by("fold").agg(**sums).select("fold", prior=(s.sum() - s) / (n.sum() - n)).collect().lazy()
        if how == "windows":
            rows = rows.join(priors, on="fold", how="left", maintain_order="left")
            others = {c: {name: sum_.over(c) - sum_.over(c, "fold") for name, sum_ in sums.items()} for c in columns}
            means = {c: (each["s"] + m * pl.col("prior")) / (each["n"] + m) for c, each in others.items()}
            return rows.select("id", "y", **means)
        out = rows
        for c in columns:
            mean = (s.sum().over(c) - s + m * pl.col("prior")) / (n.sum().over(c) - n + m)
            cells = rows.group_by(c, "fold").agg(**sums).join(priors, on="fold").select(c, "fold", mean.alias(f"{c}_"))
            out = out.join(cells, on=[c, "fold"], how="left", maintain_order="left")
        return out.select("id", "y", **{c: pl.col(f"{c}_") for c in columns})

    return Peer(f"Polars, {how}", encode, same=True, polars=True)


def polars_rolling(how, windows):
    """The count, and the sum and mean of `amount`, in each window before a row. It knows the rows are in order."""

    def encode(frame, columns):
        import polars as pl

        rows = frame.select("id", "y", "ts", "amount", *columns).collect().set_sorted("ts").lazy()
        pairs = [(c, window) for c in columns for window in windows]
        if how == "expressions":
            values = {"n": pl.col("one"), "s": pl.col("amount")}
            rows = rows.with_columns(one=pl.lit(1)).with_columns(
                value.rolling_sum_by("ts", window, closed="left").over(c).fill_null(0).alias(f"{name}{c}{window}")
                for c, window in pairs
                for name, value in values.items()
            )
        else:
            for c, window in pairs:
                sums = {f"n{c}{window}": pl.len(), f"s{c}{window}": pl.col("amount").sum()}
                rolled = rows.rolling("ts", period=window, closed="left", group_by=c).agg(**sums).drop(c)
                rows = rows.join(rolled, on="ts", how="left", maintain_order="left")
        counts, sums = ([pl.col(f"{name}{c}{window}") for c, window in pairs] for name in "ns")
        means = [pl.when(n > 0).then(s / n).name.prefix("mean") for n, s in zip(counts, sums, strict=True)]
        return rows.select("id", "y", *counts, *(each for pair in zip(sums, means, strict=True) for each in pair))

    return Peer(f"Polars, rolling {how}", encode, same=True, polars=True)
