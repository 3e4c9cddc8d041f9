"""Encoders made of a category's mean target: target, histogram and woe."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar, Literal, Self

from pydantic import model_validator

from sqlenc.compiler.expressions import Expr, d, sql
from sqlenc.compiler.facts import Task, spell
from sqlenc.compiler.names import identifier
from sqlenc.encoders.base import Cross, Output
from sqlenc.encoders.monotonic import Estimate, Monotonic
from sqlenc.encoders.supervised import Evidence, Positive, Smoothed, Smoothing
from sqlenc.errors import SpecError


class TargetMean(Smoothed, Monotonic):
    """The mean target of the category, shrunk toward the prior."""

    type: Literal["target"]
    prior: float | None = None
    """A fixed prior, in place of the mean of the visible rows."""
    center: bool = False
    """Subtract the prior."""
    parents: Cross | None = None
    """Ever coarser columns, such as [city, country]. Each level is shrunk toward the next."""

    @model_validator(mode="after")
    def _one_fallback(self) -> Self:
        if self.parents and self.min_count:
            raise ValueError("with `parents` a rare category already falls back on its parent; remove `min_count`")
        return self

    @property
    def other_columns(self) -> tuple[str, ...]:
        return self.parents or ()

    def values(self, seen: Evidence) -> Iterator[Output]:
        row, parents = seen.row, self.other_columns
        if self.prior is not None and len(seen.row.outcomes) > 1:
            raise SpecError(f"target on {seen.feature}: one `prior` cannot serve several classes. Remove it.")
        # A level is a whole path, so that the Springfields of two states stay apart.
        paths = [parents[start:] for start in reversed(range(len(parents)))] + [seen.feature.columns + parents]
        levels = [replace(seen, group=row.inputs.grouping(path)) for path in paths] if parents else [seen]
        priors = [row.prior(outcome) if self.prior is None else d.number(self.prior) for outcome in row.outcomes]
        means: list[Expr] = []
        for outcome, value in zip(row.outcomes, priors, strict=True):
            for level in levels:
                value = self.shrink(level, outcome, level.s(outcome), value)
                if level is not levels[-1]:
                    value = value.named(f"{identifier(level.group.name)}_mean{outcome.suffix}")
            means.append(value)
        if self.monotonic:
            of = f"means, smoothing {self.smoothing_for(row)}" + f", prior {self.prior}" * (self.prior is not None)
            pooled = self.pooled(seen, of, list(map(Estimate, means)))
            means = [value.or_else(own) for value, own in zip(pooled, means, strict=True)]
        for outcome, value, prior in zip(row.outcomes, means, priors, strict=True):
            description = f"The mean of {outcome} for this {seen.feature}: {self.how_shrunk(row)}.{self.how_pooled}"
            if parents:
                description += f" Its prior is the same estimate for its {', then '.join(parents)}."
            if self.center:
                value = value - prior
                description += " The overall prior is subtracted."
            yield Output(("target", *outcome.parts), value, description)


class Histogram(Smoothed):
    """Each class's share of the category."""

    type: Literal["histogram"]
    smoothing: Smoothing | None = 0.0

    tasks: ClassVar[tuple[Task, ...]] = ("binary", "multiclass")

    def values(self, seen: Evidence) -> Iterator[Output]:
        row, label = seen.row, seen.row.facts.labels[seen.row.target]
        shares = {
            outcome.name: self.shrink(seen, outcome, seen.s(outcome), row.prior(outcome))
            for outcome in seen.row.outcomes
        }
        if label.task == "binary":
            negatives = [value for value in label.classes if value not in label.positives]
            negative = spell(negatives[0]) if len({spell(value).lower() for value in negatives}) == 1 else "other"
            negative = "rest" if negative == spell(label.positives[0]) else negative
            shares = {(negative,): 1 - shares[()], (spell(label.positives[0]),): shares[()]}
        for (name,), share in shares.items():
            description = f"The share of class {name} for this {seen.feature}: {self.how_shrunk(row)}."
            yield Output(("histogram", *row.parts, name), share, description)


class WeightOfEvidence(Monotonic):
    """The log of the category's share of the positives over its share of the negatives."""

    type: Literal["woe"]
    regularization: Positive = 1.0
    """Added to the category's positives and negatives, which keeps the value finite."""

    tasks: ClassVar[tuple[Task, ...]] = ("binary", "multiclass")

    def values(self, seen: Evidence) -> Iterator[Output]:
        row, a = seen.row, self.regularization
        pooled = self._pooled_odds(seen) if self.monotonic else [None] * len(row.outcomes)
        for outcome, odds in zip(row.outcomes, pooled, strict=True):
            totals = row.overall(row.labels), row.overall(outcome.total)
            description = (
                f"The weight of evidence of this {seen.feature} for {outcome}: "
                f"ln(((p + a) / (P + 2a)) / ((q + a) / (Q + 2a))), with a = {a:g}.{self.how_pooled}"
            )
            woe = sql.formulas.woe(seen.n, seen.s(outcome), *totals, a)
            value = sql.formulas.woe_of_odds(odds, *totals, a).or_else(woe) if odds else woe
            yield Output(("woe", *outcome.parts), value, description)

    def _pooled_odds(self, seen: Evidence) -> Sequence[Expr | None]:
        """The rates (p + a) / (n + 2a) are pooled."""

        def rate(count: Expr) -> Expr:
            return sql.formulas.shrunk(seen.n, count, d.number(0.5), 2 * self.regularization)

        rates = [Estimate(rate(seen.s(each)), rate(seen.n - seen.s(each))) for each in seen.row.outcomes]
        return self.pooled(seen, f"odds, regularization {self.regularization}", rates)
