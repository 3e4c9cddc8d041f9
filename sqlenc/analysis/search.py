"""Chooses the columns, bins, date parts and crosses that explain the label.

It fits the single columns to a sample, tests every pair on what they leave unexplained, and then takes the best cross
over and over, each time fitting it too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import prod

from sqlenc.analysis.candidates import Candidate, Candidates
from sqlenc.analysis.sample import Finding, Sample, Test
from sqlenc.engines.base import log

_MOST_PAIRED = 45  # columns, which have 990 pairs
_PASSES = 5
_FALSE_COLUMN = 0.01  # the chance that noise gets a column fitted
_FALSE_FIRST_CROSS = 0.002  # the chance that noise gets a cross
_FALSE_LATER_CROSS = 0.05  # and that it gets one more, where there are real ones
_LEAST_GAIN = 1e-4


@dataclass(frozen=True)
class Choice:
    """A column or a cross to encode."""

    columns: tuple[Candidate, ...]
    gain: float  # for a category, what it explains alone; otherwise what it adds to the choices before it
    size: int  # its categories in the sample; for a cross, at most
    has_effect: bool = True  # whether it explains anything that the others do not


def search(candidates: Candidates, crosses: int) -> tuple[list[Choice], int]:
    """The single columns and then the crosses, and the number of rows that they were measured on."""
    progress("sampling the rows", 15)
    with candidates.sample() as sample:
        return _Search(candidates, sample).choices(crosses), sample.rows


def progress(doing: str, percent: int) -> None:
    log.info(doing, extra={"progress": (percent, 100)})


class _Search:
    def __init__(self, candidates: Candidates, sample: Sample) -> None:
        self._keys, self._numbers, self._sample = candidates.keys, list(candidates.numbers), sample
        self._sizes = sample.sizes(list(self._keys))
        self._tried: set[frozenset[str]] = set()

    def choices(self, crosses: int) -> list[Choice]:
        found = self._sample.measure([Test((key,)) for key in self._keys])
        alone = {key: each.gain for key, each in zip(self._keys, found, strict=True)}
        fitted = self._fit_singles()
        gains = {key: alone[key] if each.is_category else fitted.get(key) for key, each in self._keys.items()}
        chosen = [self._choice((key,), gain, key in fitted) for key, gain in gains.items() if gain is not None]
        strongest = sorted(self._keys, key=lambda key: -alone[key])
        paired = [key for key in strongest if 1 < self._sizes[key] < 0.8 * self._sample.rows][:_MOST_PAIRED]
        chosen += self._crosses(paired, crosses) if crosses else ()
        # A spec must encode something.
        return chosen or [self._choice((key,), 0.0, False) for key in strongest[:1]]

    def _choice(self, keys: Sequence[str], gain: float, has_effect: bool = True) -> Choice:
        columns = tuple(each for key, each in self._keys.items() if key in keys)
        return Choice(columns, gain, prod(self._sizes[key] for key in keys), has_effect)

    def _fit_singles(self) -> dict[str, float]:
        """Fits the numbers and the columns in turn, coarsest first. Gives the gain of each that explained something."""
        sample, keys, gains = self._sample, sorted(self._keys, key=self._sizes.__getitem__), dict[str, float]()
        optional = sum(not each.is_category for each in self._keys.values())
        for turn in range(_PASSES):
            progress("fitting the single columns", 25 + 3 * turn)
            before = dict(gains)
            sample.subtract_lines(self._numbers)
            # Bins and the like wait for the categories, so as not to be chosen for standing in for them.
            for screened in sample.screen([Test((key,)) for key in keys if turn or self._keys[key].is_category]):
                (key,) = screened.test.keys
                limit = _FALSE_COLUMN / (1 if self._keys[key].is_category or key in gains else optional)
                if screened.chance < limit:
                    (found,) = sample.refine([screened])
                    if found.chance < limit and found.gain > _LEAST_GAIN:
                        sample.subtract_means(found)
                        gains[key] = gains.get(key, 0) + found.gain
            if turn and gains == before:
                break
        return gains

    def _crosses(self, keys: Sequence[str], most: int) -> Iterator[Choice]:
        """A cross's gain falls as others are fitted, so only the one that leads need be measured again."""
        finest_first = sorted(keys, key=lambda key: -self._sizes[key])
        pairs = [Test((key,), (parent,)) for parent, key in combinations(finest_first, 2)]
        waiting = self._promising(pairs, 4 * most, range(40, 75))
        fresh, chosen = set(waiting), 0
        while chosen < most:
            limit = (_FALSE_LATER_CROSS if chosen else _FALSE_FIRST_CROSS) / max(len(self._tried), 1)
            clear = [each for each in waiting if each.chance < limit and each.gain > _LEAST_GAIN]
            if not clear:
                return
            waiting.remove(best := max(clear, key=lambda each: each.gain))
            if best not in fresh:
                waiting += self._sample.refine([best])
                fresh.add(waiting[-1])
                continue
            self._sample.subtract_means(best)
            chosen += 1
            yield self._choice(cross := best.test.parents + best.test.keys, best.gain)
            triples = [Test((key,), cross) for key in keys if len(cross) == 2 and key not in cross and chosen < most]
            added = self._promising(triples, most, [75 + 24 * chosen // most])
            waiting, fresh = waiting + added, set(added)

    def _promising(self, tests: Sequence[Test], most: int, percents: Sequence[int]) -> list[Finding]:
        """The best of those crosses that have not been tried before."""
        tests = [test for test in tests if frozenset(test.parents + test.keys) not in self._tried]
        self._tried.update(frozenset(test.parents + test.keys) for test in tests)
        screened = self._sample.screen(
            tests, lambda done: progress("trying crosses", percents[len(percents) * done // len(tests)])
        )
        likely = [each for each in screened if each.chance * len(self._tried) < _FALSE_LATER_CROSS]
        return self._sample.refine(sorted(likely, key=lambda each: (each.chance, -each.gain))[:most])
