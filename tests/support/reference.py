"""A slow, plain second implementation of every encoder, which shares no code with sqlenc.

For each row it lists the rows that the scheme lets it see, and applies the formula to that list. `train` and `score`
take a spec as a dict, and give a frame of the id (if the spec has one) and the encoded columns.
"""

import datetime
import functools
from dataclasses import dataclass

import pandas as pd

import reference_codes
import reference_statistics
from reference_hashing import hash_columns, mix, row_number


@dataclass(frozen=True)
class View:
    """What one row may be encoded from."""

    visible: list  # the rows that its category's sums come from
    overall: list  # the rows that the prior, the totals and automatic smoothing come from
    counted: list  # the rows that the `count` encoder counts
    training: bool = True
    scale: float = 1  # all rows over those that a row sees


class Dataset:
    """The training rows as dicts, each with its `number` (for hashing), `label` and `weight`."""

    def __init__(self, spec, frame):
        default = {} if "target" in spec else {"scheme": "in_sample"}
        self.options = {"scheme": "kfold", "folds": 5, "seed": 0} | spec.get("training", default)
        weight = spec.get("weight") or {}
        weight = {"column": weight} if isinstance(weight, str) else weight
        self.counts = weight.get("counts", not weight)
        self.by_time = self.options["scheme"] == "expanding" and "time" in self.options
        target = spec.get("target", {})
        target = {"column": target} if isinstance(target, str) else target
        self.rows = records(frame)
        for position, row in enumerate(self.rows):
            row["#number"] = row_number(row[spec["id"]]) if "id" in spec else position
            row["#label"] = row[target["column"]] if target else None
            row["#weight"] = row[weight["column"]] if weight else 1
            row["#copies"] = row["#weight"] if self.counts else 1
        self.classes = sorted({row["#label"] for row in self.rows} - {None})
        self.task = target.get("task") or self._infer_task()
        if self.task == "binary":
            self.classes.sort(key=lambda label: label == target.get("positive"))

    def _infer_task(self):
        if any(isinstance(label, str) for label in self.classes):
            return "binary" if len(self.classes) == 2 else "multiclass"
        return "binary" if set(self.classes) <= {0, 1} else "regression"

    def rank(self, row):
        return mix(row["#number"], self.options["seed"]), row["#number"]

    def fold(self, row):
        options = self.options
        if "fold_column" in options:
            return row[options["fold_column"]]
        if "group" in options:
            return mix(row_number(row[options["group"]]), options["seed"]) % options["folds"]
        if options.get("stratify"):
            before = [r for r in self.rows if r["#label"] == row["#label"] and self.rank(r) < self.rank(row)]
            return len(before) % options["folds"]
        return mix(row["#number"], options["seed"]) % options["folds"]

    @functools.cached_property
    def fold_scale(self):
        if "fold_column" not in self.options:
            return self.options["folds"] / (self.options["folds"] - 1)
        seen = [row["#copies"] * _copies([r for r in self.rows if self.fold(r) != self.fold(row)]) for row in self.rows]
        return _copies(self.rows) / (sum(seen) / _copies(self.rows))

    def time(self, row):
        return _instant(row[self.options["time"]])

    def training_view(self, row):
        """None for a row that is not output."""
        rows, scheme = self.rows, self.options["scheme"]
        rest = [r for r in rows if r is not row]
        if scheme == "kfold":
            own = self.fold(row)
            others = [r for r in rows if self.fold(r) != own]
            return View(others, others, rest, scale=self.fold_scale)
        if self.by_time:
            start, end = self._window(self.time(row))
            earlier = [r for r in rows if self.time(r) < end and (start is None or start <= self.time(r))]
            return View(earlier, earlier, earlier)
        if scheme == "expanding":
            return View([r for r in rows if self.rank(r) < self.rank(row)], rows, rest)
        if scheme == "leave_one_out":
            return View(rest, rows, rest)
        if scheme == "holdout":
            cutoff = _instant(self.options["cutoff"])
            before = [r for r in rows if self.time(r) < cutoff]
            return (
                View(before, before, before, scale=_copies(rows) / _copies(before))
                if self.time(row) >= cutoff
                else None
            )
        assert scheme == "in_sample"
        return View(rows, rows, rows)

    def scoring_view(self):
        rows = self.rows
        if self.by_time:
            start, end = self._window(max(self.time(r) for r in rows))
            rows = [r for r in rows if self.time(r) <= end and (start is None or start < self.time(r))]
        return View(rows, rows, rows, training=False)

    def _window(self, now):
        end = now - _duration(self.options["delay"]) if "delay" in self.options else now
        return end - _duration(self.options["window"]) if "window" in self.options else None, end


def train(spec, frame):
    data = Dataset(spec, frame)
    views = [(row, data.training_view(row)) for row in data.rows]
    return pd.DataFrame([_encode(spec, data, row, view) for row, view in views if view])


def score(spec, training_frame, frame):
    data = Dataset(spec, training_frame)
    view = data.scoring_view()
    return pd.DataFrame([_encode(spec, data, row, view) for row in records(frame)])


def folds(spec, frame):
    data = Dataset(spec, frame)
    return [data.fold(row) for row in data.rows]


def records(frame):
    return [
        {name: None if pd.isna(value) else value for name, value in row.items()} for row in frame.to_dict("records")
    ]


def _encode(spec, data, row, view):
    encoded = {spec["id"]: row[spec["id"]]} if "id" in spec else {}
    for encoder in spec["encoders"]:
        features = [(column,) if isinstance(column, str) else tuple(column) for column in encoder["columns"]]
        if encoder["type"] == "hash":
            encoded |= hash_columns(encoder, features, row)
            continue
        for feature in features:
            name = encoder.get("prefix", "_x_".join(feature))
            if encoder["type"] in reference_codes.TYPES:
                encoded |= reference_codes.encode(encoder, feature[0], name, data.rows, row)
            else:
                encoded |= reference_statistics.Cell(encoder, features, feature, name, data, view, row).encode()
    return encoded


def _copies(rows):
    return sum(row["#copies"] for row in rows)


def _instant(value):
    return pd.Timestamp(value) if isinstance(value, str | datetime.date) else value


def _duration(value):
    if not isinstance(value, str):
        return value
    unit = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}[value[-1]]
    return datetime.timedelta(**{unit: float(value[:-1])})
