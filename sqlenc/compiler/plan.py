"""Plans: named SELECT statements, in the order in which they run."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from sqlenc.compiler.facts import Kind

SOURCE = "source"  # the ref of the rows that a plan is given
PREVIOUS = "previous."  # the prefix of refs to the model that an update adds to

# What the result holds. "table": kept and encoded columns. "ordered": the same, in source order.
# "beside": each row's position and encoded columns, to go beside a frame's own.
# "matrix": a row's position, a column's number and a value, for each entry of a sparse matrix.
Shape = Literal["table", "ordered", "beside", "matrix"]

_MARK = f"<{secrets.token_hex(8)}>"  # unguessable, so that no category value can pose as a ref


def ref(name: str) -> str:
    """A stand-in for the table of a step, to be written into SQL."""
    return f"{_MARK}{name}{_MARK}"


@dataclass(frozen=True)
class Select:
    """SQL in which tables are still refs: text and ref names alternate in `parts`."""

    parts: tuple[str, ...]

    @classmethod
    def parse(cls, sql: str) -> "Select":
        return cls(tuple(sql.split(_MARK)))

    @property
    def refs(self) -> tuple[str, ...]:
        return self.parts[1::2]

    def resolve(self, table: Callable[[str], str], text: Callable[[str], str] = str) -> str:
        """The SQL, with each ref spelled by `table` and the text between them passed through `text`."""
        return "".join(table(part) if index % 2 else text(part) for index, part in enumerate(self.parts))


@dataclass(frozen=True)
class Step:
    """A table to build. A fitted one is part of the model, and the others last for one run."""

    name: str
    select: Select
    description: str
    is_fitted: bool
    unique: tuple[str, ...]  # the columns that joins use
    is_crowded: bool  # whether it stacks so many features that each should be quick to find

    @property
    def indexed(self) -> tuple[str, ...]:
        return tuple(key for key in self.unique if key != "feature" or self.is_crowded)


@dataclass(frozen=True)
class Check:
    """A SELECT that returns rows only when something is wrong. The values of its first row replace {found}."""

    name: str
    select: Select
    message: str


@dataclass(frozen=True)
class Column:
    """An encoded column of the output."""

    name: str
    kind: Kind
    description: str
    encoder: int  # its encoder's place in the spec
    inputs: tuple[str, ...]  # the source columns that it encodes


@dataclass(frozen=True)
class Plan:
    steps: tuple[Step, ...]
    checks: tuple[Check, ...]  # to run after the steps
    result: Select | None = None  # the encoded rows
    columns: tuple[Column, ...] = ()  # the encoded ones among their columns
    kept: tuple[str, ...] = ()  # the source columns that come before those
    width: int = 0  # if the result has a row for each entry of a matrix, that matrix's number of columns

    @property
    def fitted(self) -> tuple[Step, ...]:
        return tuple(step for step in self.steps if step.is_fitted)
