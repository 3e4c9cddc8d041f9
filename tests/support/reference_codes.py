"""The reference's vocabulary codes. Names are right only for values of lower-case letters and digits."""

import math
from collections import Counter
from fractions import Fraction

from reference_hashing import spell

RARE = object()
UNSEEN = -1


def helmert(code, k, _):
    return [-1 if code <= i else (code if code == i + 1 else 0) for i in range(k - 1)]


def backward_difference(code, k, _):
    return [(i + 1) / k - (code <= i) for i in range(k - 1)]


def polynomial(code, k, _):
    """Gram-Schmidt on 1, x, x^2, ... in exact arithmetic."""
    basis = []
    for degree in range(k):
        vector = [Fraction(x) ** degree for x in range(k)]
        for earlier in basis:
            overlap = _dot(vector, earlier) / _dot(earlier, earlier)
            vector = [v - overlap * e for v, e in zip(vector, earlier, strict=True)]
        basis.append(vector)
    return [vector[code] / math.sqrt(_dot(vector, vector)) for vector in basis[1:]]


MATRICES = {
    "rank_hot": lambda code, k, _: [int(code >= i) for i in range(k)],
    "helmert": helmert,
    "backward_difference": backward_difference,
    "polynomial": polynomial,
    "binary": lambda code, k, _: _digits(code + 1, 2, k),
    "base_n": lambda code, k, encoder: _digits(code + 1, encoder["base"], k),
    "gray": lambda code, k, _: _digits((code + 1) ^ ((code + 1) >> 1), 2, k),
}
TYPES = {"ordinal", "one_hot", "dummy", "effect", "multi_hot", *MATRICES}


def encode(encoder, column, name, rows, row):
    kind = encoder["type"]
    weights = Counter()
    for other in rows:
        for value in _labels(encoder, other[column]):
            weights[value] += other["#copies"]
    levels = _vocabulary(encoder, column, weights)
    codes = [_code(value, levels, weights) for value in _labels(encoder, row[column])]
    if kind == "multi_hot":
        columns = {f"{name}_{_suffix(level)}": int(i in codes) for i, level in enumerate(levels)}
        return dict.fromkeys(columns) if UNSEEN in codes and encoder.get("unseen") == "missing" else columns

    (code,) = codes
    if kind == "ordinal":
        columns = {f"{name}_ordinal": code}
    elif kind in MATRICES:
        values = MATRICES[kind](max(code, 0), len(levels), encoder)
        columns = {f"{name}_{kind}_{i}": 0 if code == UNSEEN else value for i, value in enumerate(values)}
    else:
        dropped = None if kind == "one_hot" else levels.index(encoder.get("reference", levels[0]))
        columns = {
            f"{name}_{_suffix(level)}": -1 if kind == "effect" and code == dropped else int(code == i)
            for i, level in enumerate(levels)
            if i != dropped
        }
    return dict.fromkeys(columns) if code == UNSEEN and encoder.get("unseen") == "missing" else columns


def _labels(encoder, value):
    if encoder["type"] != "multi_hot" or value is None:
        return {value}
    return {label.strip(" ") for label in value.split(encoder.get("separator", ","))} - {""}


def _vocabulary(encoder, column, weights):
    if categories := encoder.get("categories"):
        return categories[column] if isinstance(categories, dict) else categories
    seen = sorted(weights.keys() - {None}) + [None] * (None in weights)
    kept = [value for value in seen if weights[value] >= encoder.get("min_count", 0)]
    limit = encoder.get("max_categories", math.inf)
    if len(kept) + (kept != seen) > limit:
        commonest = sorted(kept, key=lambda value: -weights[value])[: limit - 1]
        kept = [value for value in kept if value in commonest]
    return kept + [RARE] * (kept != seen)


def _code(value, levels, weights):
    if value in levels:
        return levels.index(value)
    return levels.index(RARE) if value in weights and RARE in levels else UNSEEN


def _suffix(level):
    return {None: "null", RARE: "rare"}.get(level) or spell(level)


def _digits(number, base, largest):
    width = 1
    while base**width <= largest:
        width += 1
    return [number // base**place % base for place in reversed(range(width))]


def _dot(left, right):
    return sum(a * b for a, b in zip(left, right, strict=True))
