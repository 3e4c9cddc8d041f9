"""What deserves a second look. Each rule leaves room for what chance alone would give."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from sqlenc.analysis.new_rows import too_many_unseen
from sqlenc.analysis.report.figures import Drift, Figures, Profile, Section, Signal

ENOUGH_ROWS = 30  # with fewer, nothing is flagged
LEAK = 0.9  # of the target's variance
WEAK = 0.05
BY_CHANCE = 6  # noise seldom explains more of the variance than this many rows hold
SHIFTED = 0.25  # the usual limit for a population stability index


@dataclass(frozen=True)
class Flag:
    title: str
    level: Literal["danger", "warning", "quiet"]
    text: str


def flags(section: Section, figures: Figures) -> list[Flag]:
    profile, found = section.profile, list[Flag]()
    if profile and profile.signal and section.target and section.target.labelled >= ENOUGH_ROWS:
        found += _of_signal(profile, profile.signal, section.target.labelled)
    if profile and profile.drift and min(section.rows, figures.fresh_rows) >= ENOUGH_ROWS:
        found += _of_drift(profile, profile.drift, section, figures.fresh_rows)
    return found


def _of_signal(profile: Profile, signal: Signal, labelled: int) -> Iterator[Flag]:
    if signal.best >= LEAK:
        what = "the target" if signal.best_class is None else f"the class {signal.best_class}"
        yield Flag(
            "Possible leak",
            "danger",
            f"Alone, it explains {signal.best:.0%} of the variance of {what}, even with each row left out. "
            "Check that it is known before the label is.",
        )
    elif signal.at_most < min(WEAK, BY_CHANCE / labelled):
        why = "Most rows have a value of their own, so there is little to learn from" if profile.lone > 0.5 else None
        yield Flag(
            "No signal",
            "quiet",
            f"{why or 'Alone, it predicts the target no better than chance would'}. "
            "Drop it, unless it matters together with other columns.",
        )


def _of_drift(profile: Profile, drift: Drift, section: Section, fresh_rows: int) -> Iterator[Flag]:
    noise = 1 / section.rows + 1 / fresh_rows
    if drift.stability and drift.stability > SHIFTED + 2 * drift.bins * noise:
        yield Flag(
            "Drift",
            "warning",
            f"Its values have other shares in the new rows (stability index {drift.stability:.2f}). "
            "Check how they are made, or fit on more recent rows.",
        )
    if not section.splits and too_many_unseen(drift.unseen, profile.lone, section.rows, fresh_rows):
        yield Flag(
            "Many unseen",
            "warning",
            f"{drift.unseen:.0%} of the new rows have a value that {'this span' if section.span else 'training'} "
            f"lacked; about {profile.lone:.0%} would be usual. Check them, or update the model.",
        )
