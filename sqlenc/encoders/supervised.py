"""What the encoders that read the target share: the back-off bin, smoothing and noise."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from sqlenc.compiler.names import output_name
from sqlenc.compiler.options import Options, Training
from sqlenc.compiler.row import Row
from sqlenc.compiler.tables import Grouping, Outcome
from sqlenc.encoders.base import Encoding, Feature, Output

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

    def added(self, row: Row, value: str, name: str) -> str:
        """`value`, with the noise of the output called `name` if this is a training row."""
        if not row.training:
            return value
        draw = row.sql.random.laplace if self.laplace else row.sql.random.gaussian
        return str(row.sql.random.noisy(value, draw(self.laplace or self.gaussian, *row.uniforms(name))))


@dataclass(frozen=True)
class Evidence:
    """What a row sees of its category's labels, or of the rare bin's if the category has too few."""

    row: Row
    feature: Feature
    grouping: Grouping
    min_count: float | None = None

    @property
    def outcomes(self) -> tuple[Outcome, ...]:
        return self.row.tables.outcomes

    @property
    def n(self) -> str:
        """How many visible labelled rows there are, or with weights how many they are worth."""
        return self._stat("label_count")

    def s(self, outcome: Outcome) -> str:
        """The sum of the outcome over them."""
        return self._stat(outcome.total)

    @property
    def is_rare(self) -> str:
        size = self.row.full_size(self.row.evidence(self.row.scheme, self.grouping, "label_count"))
        return str(self.row.sql.schemes.is_rare(size, self.min_count))

    @property
    def is_visible(self) -> str:
        return str(self.row.sql.values.is_positive(self.row.scheme.seen(self.grouping, "label_count")))

    def _stat(self, stat: str) -> str:
        value = self.row.tables.effective(self.weighted, stat)
        return (
            self.row.scope.let(self.grouping.name, f"effective_{stat}", value)
            if self.row.inputs.roles.relative
            else value
        )

    def weighted(self, stat: str) -> str:
        """A statistic in the units of the weights."""
        row = self.row
        own = row.scheme.seen(self.grouping, stat)
        if self.min_count is None:
            return own
        pooled = row.rare(self.grouping, stat, self.min_count)
        return row.scope.let(self.grouping.name, f"binned_{stat}", row.sql.values.choose(self.is_rare, pooled, own))


class Supervised(Encoding):
    """The base of encoders that read the target. A subclass gives `values`, and so runs under every scheme."""

    min_count: Positive | None = None
    """Categories with fewer visible labels, and unseen ones, share one back-off bin."""
    noise: Noise | None = None

    supervised: ClassVar[bool] = True

    @property
    def by_cell(self) -> bool:
        return self.additive and not self.other_columns

    def values(self, seen: Evidence) -> Iterator[Output]:
        raise NotImplementedError

    def outputs(self, row: Row, feature: Feature) -> Iterator[Output]:
        of, by_cell = row.tables.grouping(feature.columns), self.by_cell and row.by_cell
        seen = Evidence(row, feature, row.tables.stacked(of) if by_cell else of, self.min_count)

        def for_row(output: Output) -> Output:
            return replace(output, sql=row.of_cell(of, output.sql, " ".join(output.parts))) if by_cell else output

        for output in self.values(seen):
            yield self._with_noise(row, feature, for_row(self.unless_unseen(row, lambda: seen.is_visible, output)))
        if self.min_count is not None:
            description = f"1 if {feature} has fewer than {self.min_count:g} visible labels and uses the back-off bin."
            yield for_row(Output(("is_rare",), row.sql.values.flag(seen.is_rare), description, "integer"))

    def _with_noise(self, row: Row, feature: Feature, output: Output) -> Output:
        if self.noise is None:
            return output
        return replace(output, sql=self.noise.added(row, output.sql, output_name((feature.stem, *output.parts))))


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

    def shrink(self, seen: Evidence, outcome: Outcome, total: str, prior: str) -> str:
        """The mean that `total` gives over the category's rows, shrunk toward `prior`."""
        row, smoothing = seen.row, self.smoothing_for(seen.row)
        if isinstance(smoothing, Sigmoid):
            return str(row.sql.formulas.sigmoid(seen.n, total, prior, smoothing.k, smoothing.f))
        m = row.m(seen.grouping, outcome) if smoothing == "auto" else row.d.number(smoothing)
        return str(row.sql.formulas.shrunk(seen.n, total, prior, m))

    def how_shrunk(self, row: Row) -> str:
        smoothing = self.smoothing_for(row)
        if isinstance(smoothing, Sigmoid):
            return (
                f"its own value weighs 1 / (1 + exp(-(n - {smoothing.k:g}) / {smoothing.f:g})), and the prior the rest"
            )
        m = "estimated from the data" if smoothing == "auto" else f"= {smoothing:g}"
        return f"(n * its own value + m * prior) / (n + m), with m {m}"


def of_class(outcome: Outcome) -> str:
    """For descriptions: the class that an outcome stands for."""
    return f"class {outcome.parts[0]}" if outcome.parts else "the target"
