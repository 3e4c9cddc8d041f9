"""The reference's `aggregate` and `recency`."""

import math

from reference_statistics import key
from reference_time import listed


def aggregate(encoder, feature, name, targets, data, view, row):
    outputs = {}
    for column in listed(encoder["of"]):
        for stat in listed(encoder["stats"]):
            if "_decay_" in view.ending and stat not in ("sum", "mean"):
                continue
            rows, scale = view.visible, view.scale
            if column not in targets and stat in ("sum", "mean", "std"):
                rows, scale = view.counted, scale if data.options["scheme"] == "holdout" else 1
            own = _alike(rows, feature, row)
            value = summary(stat, [(r[column], r["#copies"]) for r in own if r[column] is not None])
            outputs[f"{name}_{column}_{stat}{view.ending}"] = value * scale if stat == "sum" else value
    return outputs


def summary(stat, pairs):
    """Of (value, copies) pairs."""
    values = [value for value, _ in pairs]
    if stat == "distinct":
        return len(set(values))
    if stat in ("min", "max"):
        return {"min": min, "max": max}[stat](values, default=None)
    n, total = math.fsum(copies for _, copies in pairs), math.fsum(value * copies for value, copies in pairs)
    if stat == "sum":
        return total
    if stat == "mean":
        return total / n if pairs else None
    assert stat == "std"
    return math.sqrt(sum(copies * (value - total / n) ** 2 for value, copies in pairs) / (n - 1)) if n > 1 else None


def recency(encoder, feature, name, targets, data, view, row):
    times = [r["#time"] for r in _alike(view.visible, feature, row)]
    pick = {"last": max, "first": min}
    return {
        f"{name}_since_{stat}{view.ending}": (view.now - pick[stat](times)) / data.ticks if times else None
        for stat in listed(encoder.get("stats", "last"))
    }


def _alike(rows, feature, row):
    return [r for r in rows if r["#copies"] > 0 and key(r, feature) == key(row, feature)]


TYPES = {"aggregate": aggregate, "recency": recency}
