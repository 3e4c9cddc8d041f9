"""The parts of a spec that say what the target is and what a training row may see."""

import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Discriminator, Field, Tag, model_validator

from sqlenc.compiler.facts import Task, spell

MAX_FOLDS = 1000
MAX_CLASSES = 500
MAX_TARGETS = 100
HALF_LIVES = 500  # after which a row counts 0. Twice as many would pass the range of a double.

_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86400, "w": 604800}


def _plain(value: Any) -> Any:
    """Python's and NumPy's own scalars, as a spec file would spell them."""
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}s"
    if isinstance(value, date):
        return value.isoformat(" ") if isinstance(value, datetime) else value.isoformat()
    value = value.item() if hasattr(value, "item") else value
    if not isinstance(value, str | int | float):
        raise ValueError("expected a single value: text, a number, true or false")
    return value


def _duration(value: Any) -> Any:
    value = _plain(value)
    if isinstance(value, str) and (microseconds(value) or 0) > 0:
        return value
    try:
        if 0 <= float(value) < float("inf"):
            return value if isinstance(value, int) else float(value)
    except ValueError:
        if microseconds(value) == 0:
            return 0
    raise ValueError("expected a duration such as '90s', '15min', '36h', '7d' or '2w', or a number from 0 up")


def microseconds(duration: str) -> int | None:
    """The length of a duration such as '36h'; None if it is not one."""
    found = re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?(s|min|h|d|w)", duration.lower())
    return round(float(found[1]) * _SECONDS[found[2]] * 1e6) if found else None


def listify(given: Any) -> Any:
    """Lets a single item stand for a list of one."""
    return [given] if isinstance(given, str | int | float | timedelta) else given


def one_or_several(given: Any) -> str:
    return "several" if isinstance(given, list | tuple) else "one"


Name = Annotated[str, Field(min_length=1)]
Scalar = Annotated[bool | int | float | str, BeforeValidator(_plain)]
Duration = Annotated[int | float | str, BeforeValidator(_duration)]


def length(duration: int | float | str) -> int | float:
    """A duration in the units of a row's time."""
    return microseconds(duration) or 0 if isinstance(duration, str) else duration


def _spelled(duration: int | float | str) -> str:
    return duration if isinstance(duration, str) else spell(duration)


@dataclass(frozen=True)
class Span:
    """The time that a row at t sees: the `window` before t - `delay`, or all of it, fading with a `half_life`."""

    delay: int | float | str = 0
    window: int | float | str = 0
    half_life: int | float | str = 0

    @property
    def lag(self) -> int | float:
        return length(self.delay)

    @property
    def width(self) -> int | float:
        """0 if it has no end."""
        return length(self.window) or HALF_LIVES * self.halving

    @property
    def halving(self) -> int | float:
        return length(self.half_life)

    @property
    def reach(self) -> int | float:
        """How far back from t it must tell times apart."""
        return self.lag + length(self.window)

    @property
    def ending(self) -> tuple[str, ...]:
        """What it adds to an output's name."""
        return ("decay", _spelled(self.half_life)) if self.half_life else (_spelled(self.window),) * bool(self.window)

    def __str__(self) -> str:
        options = {"window": self.window, "half-life": self.half_life, "delay": self.delay}
        return ", ".join(f"{name} {_spelled(value)}" for name, value in options.items() if value) or "all earlier rows"


class Options(BaseModel):
    """An immutable part of a spec, which takes no keys but its own."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
        use_attribute_docstrings=True,
    )


class Target(Options):
    """The column to predict."""

    column: Name
    task: Task | None = None
    """Found from the values when it is not given."""
    positive: Scalar | None = None
    """The class that counts as 1; every other counts as 0."""
    classes: tuple[Scalar, ...] | None = Field(None, min_length=2, max_length=MAX_CLASSES)
    """All the classes, in output order."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.positive is not None and self.task not in (None, "binary"):
            raise ValueError(f"`positive` makes the task binary; remove it, or `task: {self.task}`")
        if self.classes and self.task == "regression":
            raise ValueError("a regression has no `classes`; remove one of the two")
        return self


def _named(given: Any) -> Any:
    return {"column": given} if isinstance(given, str | int) else given


class Weight(Options):
    """The column that says how much each row matters."""

    column: Name
    counts: bool = False
    """If true, a row of weight w is w copies of itself. Otherwise weights say only how rows compare."""


TargetOrName = Annotated[Target, BeforeValidator(_named, json_schema_input_type=str | Target)]
WeightOrName = Annotated[Weight, BeforeValidator(_named, json_schema_input_type=str | Weight)]
Targets = Annotated[
    Annotated[TargetOrName, Tag("one")]
    | Annotated[tuple[TargetOrName, ...], Field(min_length=1, max_length=MAX_TARGETS), Tag("several")],
    Discriminator(one_or_several),
]


def each_target(given: Target | tuple[Target, ...] | None) -> tuple[Target, ...]:
    return (given,) if isinstance(given, Target) else given or ()


_SCHEME_OPTIONS = {
    "kfold": {"folds", "group", "fold_column", "stratify"},
    "expanding": {"time", "delay", "window", "as_of"},
    "holdout": {"time", "cutoff"},
}


class Training(Options):
    """Which rows each training row is encoded from."""

    scheme: Literal["kfold", "expanding", "leave_one_out", "holdout", "in_sample"] = "kfold"
    seed: int = 0
    """Seeds the folds, the shuffle and the noise."""
    folds: int = Field(5, ge=2, le=MAX_FOLDS)
    group: Name | None = None
    """A column whose rows share a fold."""
    fold_column: Name | None = None
    """A column that already holds each row's fold."""
    stratify: bool = False
    """Spread each class evenly over the folds."""
    time: Name | None = None
    """A timestamp, date or number; a row sees only strictly earlier ones."""
    delay: Duration | None = None
    """How long a label takes to arrive."""
    window: Duration | None = None
    """How long a label counts once it has arrived."""
    as_of: Literal["latest", "row"] = "latest"
    """When a row that is later than all training rows is scored: just after the latest of them, or at its own time."""
    cutoff: Scalar | None = None
    """Rows before it are counted, and rows from it on are output."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = {name for name, field in Training.model_fields.items() if getattr(self, name) != field.default}
        if stray := sorted(given - _SCHEME_OPTIONS.get(self.scheme, set()) - {"scheme", "seed"}):
            homes = " or ".join(scheme for scheme, options in _SCHEME_OPTIONS.items() if stray[0] in options)
            raise ValueError(f"`{stray[0]}` does nothing under {self.scheme}; remove it, or set `scheme` to {homes}")
        if len(ways := sorted(given & {"group", "fold_column", "stratify"})) > 1:
            raise ValueError(f"`{ways[0]}` and `{ways[1]}` each decide the folds; keep one")
        if self.scheme == "holdout" and (self.time is None or self.cutoff is None):
            raise ValueError("holdout needs both `time` and `cutoff`")
        if given & {"delay", "window", "as_of"} and self.time is None:
            raise ValueError("`delay`, `window` and `as_of` need `time`, the column that they are measured on")
        if self.window == 0:
            raise ValueError("a `window` of 0 would show a row nothing; make it longer, or remove it")
        return self

    @property
    def chronological(self) -> bool:
        """Whether each row sees the rows before its own time."""
        return self.scheme == "expanding" and self.time is not None

    @property
    def span(self) -> Span:
        return Span(self.delay or 0, self.window or 0)


def _word_or_duration(given: Any) -> str:
    return "a word" if isinstance(given, str) and given.isalpha() else "a duration"


History = Annotated[
    Annotated[Literal["all", "none"], Tag("a word")] | Annotated[Duration, Tag("a duration")],
    Discriminator(_word_or_duration),
]
Window = Annotated[
    Annotated[Literal["all"], Tag("a word")] | Annotated[Duration, Tag("a duration")], Discriminator(_word_or_duration)
]
