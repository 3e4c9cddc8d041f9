"""What the encoders that read the target share: the back-off bin, smoothing and noise."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from sqlenc.compiler.expressions import Expr, Operand, d, sql, when
from sqlenc.compiler.names import output_name
from sqlenc.compiler.options import Options, Target, Targets, Training, each_target
from sqlenc.compiler.requests import Grouping, InTraining, Measure, Scale
from sqlenc.compiler.row import Outcome, Row
from sqlenc.compiler.tables import Lookup, Pool
from sqlenc.compiler.tables import Smoothing as AutoSmoothing
from sqlenc.encoders.base import Encoding, Feature, Output, Summed

Amount = Annotated[float, Field(ge=0, le=1e15)]
Positive = Annotated[float, Field(ge=1e-15, le=1e15)]

CHRONOLOGICAL_M = 5.0  # the default where `auto` would read the future


class Noise(Options):
    """Random noise on training rows. Give one of the two."""

    laplace: Positive | None = None
    """The scale b."""
    gaussian: Positive | None = None
    """The standard deviation."""

    @model_validator(mode="after")
    def _one(self) -> Self:
        if (self.laplace is None) == (self.gaussian is None):
            raise ValueError("give either `laplace` or `gaussian`")
        return self

    def added(self, row: Row, value: Expr, name: str) -> Expr:
        """`value`, with the noise of the output called `name` on training rows."""
        inputs, seed = row.inputs, row.roles.training.seed
        uniforms = [sql.random.uniform(inputs.random(inputs.integer(), f"{seed}:{name}:{index}")) for index in range(2)]
        draw = sql.random.laplace if self.laplace else sql.random.gaussian
        return InTraining(value + draw(self.laplace or self.gaussian, *uniforms), value)


@dataclass(frozen=True)
class Evidence:
    """What a row sees of its category's labels, or of the rare bin's if the category has too few."""

    row: Row
    feature: Feature
    group: Grouping
    min_count: float | None = None

    @property
    def n(self) -> Expr:
        """How many visible labelled rows there are, or with weights how many they are worth."""
        return self._effective(self.row.labels)

    def s(self, outcome: Outcome) -> Expr:
        """The sum of the outcome over them."""
        return self._effective(outcome.total)

    def own(self, measure: Measure) -> Expr:
        """Any measure of the visible rows of the category itself."""
        return self.row.reader(self.group)(measure)

    @property
    def is_rare(self) -> Expr:
        assert self.min_count
        return Pool(self.min_count).is_rare(self.row, self.own, Scale())

    @property
    def is_visible(self) -> Expr:
        return self.own(self.row.labels) > 0

    def weighted(self, measure: Measure) -> Expr:
        """A sum in the units of the weights."""
        if self.min_count is None:
            return self.own(measure)
        pool, guard = Pool(self.min_count).for_(self.row), self.row.guard(measure)
        pooled = Lookup(pool, self.group, measure.name)
        settled = when(Lookup(pool, self.group, guard.name) > 0, pooled, 0) if guard else pooled.or_else()
        return when(self.is_rare, settled, self.own(measure)).named(f"binned_{measure.name}")

    def _effective(self, measure: Measure) -> Expr:
        value = self.row.effective(self.weighted, measure)
        return value.named(f"effective_{measure.name}") if self.row.squares else value


class Labelled(Encoding):
    """The base of encoders that read labels. It gives its outputs once for each target."""

    target: Targets | None = None
    """The target or targets that it reads; by default, all of the spec's."""
    noise: Noise | None = None

    supervised: ClassVar[bool] = True

    @property
    def own_targets(self) -> tuple[Target, ...]:
        return each_target(self.target)


class Supervised(Labelled, Summed):
    """The base of encoders made of a category's labels. A subclass gives `values`, and so runs under every scheme."""

    min_count: Positive | None = None
    """Categories with fewer labels, and unseen ones, share one back-off bin."""

    @model_validator(mode="after")
    def _rare_stays_rare(self) -> Self:
        if self.min_count and self.half_life:
            raise ValueError(
                "fading counts would move categories into the back-off bin at any moment; "
                "remove `min_count`, or use `windows` in the place of `half_life`"
            )
        return self

    def values(self, seen: Evidence) -> Iterator[Output]:
        raise NotImplementedError

    def outputs(self, row: Row, feature: Feature) -> Iterator[Output]:
        seen = Evidence(row, feature, row.inputs.grouping(feature.columns), self.min_count)
        for output in self.values(seen):
            yield self._with_noise(row, feature, self.unless_unseen(seen.is_visible, output))
        if self.min_count is not None:
            description = f"1 if {feature} has fewer than {self.min_count:g} labels and uses the back-off bin."
            yield Output(("is_rare", *row.parts), d.as_integer(when(seen.is_rare, 1, 0)), description, "integer")

    def _with_noise(self, row: Row, feature: Feature, output: Output) -> Output:
        if self.noise is None:
            return output
        return replace(output, value=self.noise.added(row, output.value, output_name((feature.stem, *output.parts))))


class Sigmoid(Options):
    """The category's own mean weighs 1 / (1 + exp(-(n - k) / f))."""

    k: Amount = 20
    """The count at which the category and the prior weigh the same."""
    f: Positive = 10
    """How gradually the weight moves from one to the other."""


def _form(given: Any) -> str:
    return "sigmoid" if isinstance(given, dict | Sigmoid) else "estimated" if given == "auto" else "fixed"


Smoothing = Annotated[
    Annotated[Literal["auto"], Tag("estimated")] | Annotated[Amount, Tag("fixed")] | Annotated[Sigmoid, Tag("sigmoid")],
    Discriminator(_form),
]


class Smoothed(Supervised):
    """The base of encoders that shrink a category's estimate toward a prior."""

    smoothing: Smoothing | None = None
    """auto (the default; 5 under expanding with time), a number m of rows at the prior, or {k, f} for a sigmoid."""

    def conflicts(self, training: Training) -> Iterator[tuple[str, str]]:
        yield from super().conflicts(training)
        if self.smoothing == "auto" and training.chronological:
            yield "smoothing", "auto would be estimated from the future under expanding with `time`; give a number"

    def smoothing_for(self, row: Row) -> Literal["auto"] | float | Sigmoid:
        if self.smoothing is not None:
            return self.smoothing
        return CHRONOLOGICAL_M if row.inputs.roles.training.chronological else "auto"

    def shrink(self, seen: Evidence, outcome: Outcome, total: Expr, prior: Operand) -> Expr:
        """The mean that `total` gives over the category's rows, shrunk toward `prior`."""
        smoothing, prior = self.smoothing_for(seen.row), prior if isinstance(prior, Expr) else d.number(prior)
        if isinstance(smoothing, Sigmoid):
            return sql.formulas.sigmoid(seen.n, total, prior, smoothing.k, smoothing.f)
        estimated = Lookup(AutoSmoothing().for_(seen.row), seen.group, f"m{outcome.suffix}")
        m = estimated if smoothing == "auto" else smoothing
        return sql.formulas.shrunk(seen.n, total, prior, m)

    def how_shrunk(self, row: Row) -> str:
        smoothing = self.smoothing_for(row)
        if isinstance(smoothing, Sigmoid):
            return (
                f"its own value weighs 1 / (1 + exp(-(n - {smoothing.k:g}) / {smoothing.f:g})), and the prior the rest"
            )
        m = "estimated from the data" if smoothing == "auto" else f"= {smoothing:g}"
        return f"(n * its own value + m * prior) / (n + m), with m {m}"
