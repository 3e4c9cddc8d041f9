"""Where a chart's marks go. The page draws them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sqlenc.analysis.report.figures import Category, Profile, Target

WIDTH, HEIGHT = 480, 270
LEFT, RIGHT, TOP, BOTTOM = 52, 468, 10, 230
_INSET = 10  # keeps marks off the axes
_LETTER, _LONGEST_NAME = 6, 24  # a letter's width, and how many a tick has at most

Tick = tuple[float, str]


@dataclass(frozen=True)
class Axis:
    at: Callable[[float], float]
    ticks: list[Tick]


@dataclass(frozen=True)
class Mark:
    category: Category
    x: float
    y: float
    smoothed: float | None = None


@dataclass(frozen=True)
class Chart:
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    marks: list[Mark]
    of_means: bool  # otherwise of rows by rank
    prior: float | None = None


def chart(profile: Profile, target: Target | None) -> Chart | None:
    """Raw and smoothed means by count; without labels, counts by rank. Bins stand in their order."""
    if target and target.mean is not None and (known := [each for each in profile.sample if each.mean is not None]):
        means = [value for each in known for value in (each.mean, each.smoothed) if value is not None]
        across, ticks = _in_order(known) if profile.is_ordered else _by_count([each.labelled for each in known])
        y = _linear([target.mean, *means], BOTTOM - _INSET, TOP + _INSET)
        marks = []
        for each, x in zip(known, across, strict=True):
            marks.append(Mark(each, x, y.at(each.mean or 0), None if each.smoothed is None else y.at(each.smoothed)))
        return Chart(ticks, y.ticks, marks, True, y.at(target.mean))
    if not (counted := [each for each in profile.sample if each.rows]):
        return None
    across, ticks = _in_order(counted) if profile.is_ordered else _by_count([each.place for each in counted])
    y = _logarithmic([each.rows for each in counted], BOTTOM - _INSET, TOP + _INSET)
    marks = [Mark(each, x, y.at(each.rows)) for each, x in zip(counted, across, strict=True)]
    return Chart(ticks, y.ticks, marks, False)


def _by_count(counts: Sequence[int]) -> tuple[list[float], list[Tick]]:
    axis = _logarithmic(counts, LEFT + _INSET, RIGHT - _INSET)
    return list(map(axis.at, counts)), axis.ticks


def _in_order(categories: Sequence[Category]) -> tuple[list[float], list[Tick]]:
    """Evenly spaced, with as many names as there is room for."""
    across = list(map(_scale(-0.5, len(categories) - 0.5, LEFT, RIGHT), range(len(categories))))
    names = ["missing" if each.values[0] is None else str(each.values[0])[:_LONGEST_NAME] for each in categories]
    step = math.ceil(len(names) * (max(map(len, names)) + 2) * _LETTER / (RIGHT - LEFT))
    return across, list(zip(across, names, strict=True))[::step]


def _scale(low: float, high: float, start: float, end: float) -> Callable[[float], float]:
    return lambda value: round(start + (end - start) * (value - low) / (high - low), 1)


def _logarithmic(counts: Sequence[int], start: float, end: float) -> Axis:
    """From a round count at or below the lowest to one above the highest."""
    digits = (1, 2, 5) if max(counts) < 300 * min(counts) else (1,)
    rounds = [digit * 10**power for power in range(19) for digit in digits]
    low = max(each for each in rounds if each <= min(counts))
    high = min(each for each in rounds if each >= max(counts) and each > low)
    scale = _scale(math.log(low), math.log(high), start, end)
    ticks = [(scale(math.log(each)), _short(each)) for each in rounds if low <= each <= high]
    return Axis(lambda count: scale(math.log(count)), ticks)


def _linear(values: Sequence[float], start: float, end: float) -> Axis:
    low, high = min(values), max(values)
    if high - low <= max(1e-12 * abs(high), 1e-100):
        low, high = low - (abs(low) / 10 or 1), high + (abs(high) / 10 or 1)
    power = math.floor(math.log10((high - low) / 5))
    step = next(digit * 10.0**power for digit in (1, 2, 5, 10) if digit * 10.0**power >= (high - low) / 5)
    ticks = [place * step for place in range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)]
    scale = _scale(ticks[0], ticks[-1], start, end)
    return Axis(scale, [(scale(tick), _short(tick)) for tick in ticks])


def _short(value: float) -> str:
    size, suffix = next((each for each in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if abs(value) >= each[0]), (1, ""))
    return f"{value / size:.12g}{suffix}"
