"""What sqlenc is timed against. Each peer turns a pandas frame, or for Polars a lazy one, into encoded columns."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations


@dataclass(frozen=True)
class Peer:
    name: str
    encode: Callable  # (frame, columns) -> an array, a sparse matrix or a frame; for Polars, the whole output
    same: bool = False  # whether its formula is sqlenc's, so that the outputs must agree
    polars: bool = False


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


JOINED_TEXT = Peer("scikit-learn", _joined_text)
FEATURE_HASHER = Peer("scikit-learn", _feature_hasher)
LABEL_BINARIZER = Peer("scikit-learn", _label_binarizer, same=True)


def polars_ds(kind, same=False):
    def encode(frame, columns):
        from polars_ds.pipeline import transforms

        frame = frame.collect()
        return frame.lazy().with_columns(getattr(transforms, kind)(frame, columns, target="y"))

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
