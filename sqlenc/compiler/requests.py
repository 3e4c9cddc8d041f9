"""What encoders ask for. A request is an expression that says what is wanted, and nothing of how to get it."""

from dataclasses import dataclass, field
from typing import Literal

from sqlenc.compiler.expressions import Expr
from sqlenc.compiler.facts import Kind
from sqlenc.compiler.options import Span
from sqlenc.compiler.queries import Key

# What a training row may see depends on what it is looking at. Each scheme says what that is for:
#   labels: its own category's.   prior: those of all categories.   rows: rows, labelled or not.   all: it is no secret.
View = Literal["labels", "prior", "rows", "all"]


@dataclass(frozen=True)
class Grouping:
    """The keys that rows are grouped by. Its name is the `feature` of its rows in a stack."""

    name: str
    keys: tuple[Key, ...] = field(default=(), compare=False)


ALL_ROWS = Grouping("(all rows)")


@dataclass(frozen=True)
class Measure:
    """A statistic of a group of rows. Counts merge by adding up, and the others by their own `aggregate`."""

    name: str
    aggregate: Literal["count", "sum", "min", "max"]
    of: Expr | None = field(compare=False)  # what each row gives; a row for which it is NULL is left out
    description: str = field(default="", compare=False)
    kind: Kind = field(default="float", compare=False)
    half_life: int | float = field(default=0, compare=False)  # with which it fades, where a history merges old times

    @property
    def adds(self) -> bool:
        return self.aggregate in ("count", "sum")


@dataclass(frozen=True)
class Seen(Expr):
    """A measure of the rows of its category that a row may see. Of no rows, a count or a sum is 0."""

    measure: Measure
    group: Grouping
    view: View = "labels"
    span: Span | None = None  # where it is not that of `training`


@dataclass(frozen=True)
class Now(Expr):
    """The time as of which a row is encoded."""


@dataclass(frozen=True)
class Scale(Expr):
    """All training rows over those that a row sees, where a scheme hides a share of them; otherwise 1."""


@dataclass(frozen=True)
class InTraining(Expr):
    """`value` on training rows, and `otherwise` on new ones."""

    value: Expr
    otherwise: Expr

    @property
    def needs(self) -> tuple[Expr, ...]:
        return self.value.needs + self.otherwise.needs
