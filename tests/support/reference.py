"""A slow, plain second implementation of every encoder, which shares no code with sqlenc.

For each row it lists the rows that the scheme lets it see, and applies the formula to that list. `train` and `score`
take a spec as a dict, and give a frame of the id (if the spec has one) and the encoded columns.
"""

import functools
from dataclasses import dataclass, replace

import pandas as pd

import reference_codes
import reference_statistics
import reference_summaries
import reference_time
from reference_hashing import hash_columns, mix, row_number


@dataclass(frozen=True)
class View:
    """What one row may be encoded from."""

    visible: list  # the rows that its category's sums come from
    overall: list  # the rows that the prior, the totals and automatic smoothing come from
    counted: list  # the rows that the `count` encoder counts
    training: bool = True
    scale: float = 1  # all rows over those that a row sees
    ending: str = ""  # what the window and the target add to an output's name
    now: float | None = None  # the time that it is as of


class Dataset:
    """The training rows as dicts, each with its `number` (for hashing), `weight`, `time` and `label` of one target."""

    def __init__(self, spec, frame, target):
        default = {} if target else {"scheme": "in_sample"}
        self.options = {"scheme": "kfold", "folds": 5, "seed": 0} | spec.get("training", default)
        weight = spec.get("weight") or {}
        weight = {"column": weight} if isinstance(weight, str) else weight
        self.counts = weight.get("counts", not weight)
        self.by_time = self.options["scheme"] == "expanding" and "time" in self.options
        self.rows = records(frame)
        for position, row in enumerate(self.rows):
            row["#number"] = row_number(row[spec["id"]]) if "id" in spec else position
            row["#label"] = row[target["column"]] if target else None
            row["#weight"] = row["#given"] = row[weight["column"]] if weight else 1
            row["#time"] = self.time(row)
            row["#copies"] = row["#weight"] if self.counts else 1
        self.ticks = reference_time.ticks(self.rows[0].get(self.options.get("time")))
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
        return reference_time.instant(row.get(self.options.get("time")))

    def is_output(self, row):
        return self.options["scheme"] != "holdout" or row["#time"] >= reference_time.instant(self.options["cutoff"])

    def views(self, encoder, row, training):
        """One for each of the encoder's windows and half-lives."""
        if not self.by_time:
            return [self.training_view(row) if training else View(self.rows, self.rows, self.rows, training=False)]
        now, latest = self.time(row), max(r["#time"] for r in self.rows)
        just_after = now is None or (now > latest and self.options.get("as_of") != "row")
        now = latest if just_after else now
        spans = reference_time.spans(self.options | encoder, self.rows, now, just_after)
        return [View(rows, rows, rows, training, ending=ending, now=now) for ending, rows in spans]

    def training_view(self, row):
        rows, scheme = self.rows, self.options["scheme"]
        rest = [r for r in rows if r is not row]
        if scheme == "kfold":
            own = self.fold(row)
            others = [r for r in rows if self.fold(r) != own]
            return View(others, others, rest, scale=self.fold_scale)
        if scheme == "expanding":
            return View([r for r in rows if self.rank(r) < self.rank(row)], rows, rest)
        if scheme == "leave_one_out":
            return View(rest, rows, rest)
        if scheme == "holdout":
            before = [r for r in rows if not self.is_output(r)]
            return View(before, before, before, scale=_copies(rows) / _copies(before))
        assert scheme == "in_sample"
        return View(rows, rows, rows)


def train(spec, frame):
    datasets = _datasets(spec, frame)
    data = next(iter(datasets.values()))
    places = [place for place, row in enumerate(data.rows) if data.is_output(row)]
    return pd.DataFrame([_encode(spec, datasets, data.rows[place], place) for place in places])


def score(spec, training_frame, frame):
    datasets = _datasets(spec, training_frame)
    return pd.DataFrame([_encode(spec, datasets, row, None) for row in records(frame)])


def folds(spec, frame):
    data = next(iter(_datasets(spec, frame).values()))
    return [data.fold(row) for row in data.rows]


def records(frame):
    return [
        {name: None if pd.isna(value) else value for name, value in row.items()} for row in frame.to_dict("records")
    ]


def _datasets(spec, frame):
    """One for each target, by its column."""
    targets = reference_time.listed(spec.get("target", {}))
    targets = [{"column": target} if isinstance(target, str) else target for target in targets]
    return {target.get("column"): Dataset(spec, frame, target) for target in targets}


def _encode(spec, datasets, row, place):
    """`place` is a training row's position, and None for a new row."""
    encoded, first = {spec["id"]: row[spec["id"]]} if "id" in spec else {}, next(iter(datasets))

    def seen(encoder, target):
        data = datasets[target]
        own = row if place is None else data.rows[place]
        return [(data, view, own) for view in data.views(encoder, own, place is not None)]

    for encoder in spec["encoders"]:
        kind = encoder["type"]
        features = [(column,) if isinstance(column, str) else tuple(column) for column in encoder["columns"]]
        if kind == "hash":
            encoded |= hash_columns(encoder, features, row)
            continue
        for feature in features:
            name = encoder.get("prefix", "_x_".join(feature))
            if kind in reference_codes.TYPES:
                encoded |= reference_codes.encode(encoder, feature[0], name, datasets[first].rows, row)
            elif kind in reference_summaries.TYPES:
                for each in seen(encoder, first):
                    encoded |= reference_summaries.TYPES[kind](encoder, feature, name, list(datasets), *each)
            else:
                targets = [first] if kind == "count" else reference_time.listed(encoder.get("target", [*datasets]))
                for span in zip(*(seen(encoder, target) for target in targets), strict=True):
                    for target, (data, view, own) in zip(targets, span, strict=True):
                        named = kind != "count" and len(datasets) > 1
                        view = replace(view, ending=f"{view.ending}_{target}") if named else view
                        encoded |= reference_statistics.Cell(encoder, features, feature, name, data, view, own).encode()
    return encoded


def _copies(rows):
    return sum(row["#copies"] for row in rows)
