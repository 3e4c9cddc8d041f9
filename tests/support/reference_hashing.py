"""The reference's hashes: of rows (folds, shuffles, noise) and of values (the hash encoder, sketches)."""

import functools
import hashlib
import math
from collections import Counter

P, Q = 2147483647, 2147483629


def md5_60(text):
    return int(hashlib.md5(text.encode()).hexdigest()[:15], 16)


@functools.cache
def mix(x, salt):
    c0, c1, c2 = (md5_60(f"{salt}:{i}") % P for i in range(3))
    h = (x % P * 506952113 + x % Q * 374761393 + c0) % P
    h = (h * h + c1) % P
    return (h * h + c2) % P


def row_number(value):
    """The integer that an id or a group is hashed as."""
    if value is None:
        return 0
    return md5_60(value) if isinstance(value, str) else int(value)


def noise(options, x, seed, name):
    u0, u1 = ((mix(x, f"{seed}:{name}:{j}") + 0.5) / P for j in range(2))
    if "laplace" in options:
        return options["laplace"] * math.log(u0 / u1)
    return options["gaussian"] * math.sqrt(-2 * math.log(u0)) * math.cos(2 * math.pi * u1)


def spell(value):
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def value_hash(feature, row):
    return md5_60("|".join(c if row[c] is None else f"{c}={spell(row[c])}" for c in feature))


def hash_vector(encoder, features, row):
    """The non-zero entries of a row's hashed vector, as {bucket: value}."""
    buckets = encoder.get("buckets", 32 if encoder.get("layout") == "wide" else 2**20)
    vector = Counter()
    for feature in features:
        for h in _hashes(encoder.get("tokens"), feature, row):
            vector[h % buckets] += _sign(h) if encoder.get("signed") else 1
    return {bucket: value for bucket, value in vector.items() if value}


def hash_columns(encoder, features, row):
    if encoder.get("layout") == "wide":
        vector = hash_vector(encoder, features, row)
        return {f"{encoder.get('prefix', 'hash')}_{i}": vector.get(i, 0) for i in range(encoder.get("buckets", 32))}
    columns = {}
    for feature in features:
        name, h = encoder.get("prefix", "_x_".join(feature)), value_hash(feature, row)
        columns[f"{name}_hash"] = h % encoder.get("buckets", 2**20)
        if encoder.get("signed"):
            columns[f"{name}_hash_sign"] = _sign(h)
    return columns


def _hashes(tokens, feature, row):
    if not tokens or row[feature[0]] is None:
        return [value_hash(feature, row)]
    words = [word.strip(" ") for word in row[feature[0]].split(None if tokens is True else tokens)]
    return [md5_60(f"{feature[0]}={word}") for word in words if word]


def _sign(h):
    return -1 if h >= 2**59 else 1
