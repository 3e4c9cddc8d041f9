"""What a report says, as plain values."""

from dataclasses import dataclass
from typing import Any

from sqlenc.compiler.facts import Task


@dataclass(frozen=True)
class Target:
    """The label, over all the training rows or those of a span."""

    column: str
    task: Task
    labelled: int
    mean: float | None  # of a multiclass target, the share of `shown`
    shown: str | None  # the class that means are the share of


@dataclass(frozen=True)
class Category:
    values: tuple[Any, ...]
    place: int  # from 1, commonest first
    rows: int
    share: float
    fresh_share: float | None  # of the new rows
    labelled: int
    mean: float | None
    smoothed: float | None  # the mean, as a target or histogram encoder shrinks it
    encoded: dict[str, float | None]


@dataclass(frozen=True)
class Signal:
    """What a column alone says about the target, when each row is predicted from the others."""

    explained: float  # the share of the target's variance
    best: float  # the same, for the class that is best predicted
    best_class: str | None
    at_most: float  # `best`, if weights are even within each category
    information: float | None


@dataclass(frozen=True)
class Drift:
    unseen: float  # a share of the new rows
    stability: float | None  # None if the rows all fall in one bin
    bins: int


@dataclass(frozen=True)
class Profile:
    """What the model knows of a column. Shares are of the section's rows."""

    categories: int
    missing: float
    rare: float
    rare_below: float
    lone: float  # which is also the share of unseen values to expect in rows like these
    sample: tuple[Category, ...]  # the commonest, and then a spread of the rest
    is_ordered: bool  # if so, the sample is all the categories, in their order
    smoothing: str | None
    signal: Signal | None
    drift: Drift | None


@dataclass(frozen=True)
class Section:
    """A column or a cross, over one span of time. It has no profile where the model keeps no categories."""

    name: str
    stem: str  # how the names of its outputs start
    encoders: tuple[str, ...]
    outputs: tuple[str, ...]
    splits: bool  # whether its cells hold several tokens
    profile: Profile | None
    rows: int  # in the span
    target: Target | None  # over those rows
    span: str | None  # its window and delay, in a model that has spans
    fading: dict[str, str]  # the outputs of its encoders that have a half-life, each with its span


@dataclass(frozen=True)
class Figures:
    rows: int
    target: Target | None
    other_targets: tuple[str, ...]
    fresh_label: str | None
    fresh_rows: int
    sections: tuple[Section, ...]
