"""Plans: named SELECT statements, in the order in which they run."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from sqlenc.compiler.facts import Kind

SOURCE = "source"  # the ref of the rows that a plan is given
ROWS = "source_rows"  # the name of the query that reads them
STACK, DICTIONARY = "stack", "dictionary"  # with coded keys, the refs of each feature's rows and of its categories
PLACE = "stack__place"  # the column of STACK that numbers its rows, each feature's in the order of the shuffle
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
class Numbering:
    """A feature whose categories are numbered."""

    feature: str
    keys: Mapping[str, str]  # for each of its columns of DICTIONARY, the row's value that fills it
    value: str  # the row's value that is the category's id
    is_read: bool  # whether SQL reads that from ROWS


@dataclass(frozen=True)
class Gather:
    """A SELECT of values for each `cell`, and the rows' values that are copied from it, each as (feature, column)."""

    select: Select
    values: Mapping[str, tuple[str, str]]
    has_slots: bool  # otherwise a cell is a category


@dataclass(frozen=True)
class Coded:
    """What a plan with coded keys needs done outside SQL: numbering before its steps, and gathers after them."""

    rows: Select | None  # of the position and the values of each row that SQL works out, if there are any
    plain: Mapping[str, str]  # the values that are a source column as it is
    numberings: tuple[Numbering, ...]
    stacked: tuple[str, ...]  # the values that SQL reads from STACK
    fold: str | None  # the row's value that is its fold
    rank: str | None  # or the one that is its place in the shuffle
    folds: int
    gathers: tuple[Gather, ...]
    outputs: tuple[str, ...]  # the gathered value that each encoded column is, if that is all there is to the result


@dataclass(frozen=True)
class Plan:
    steps: tuple[Step, ...]
    checks: tuple[Check, ...]  # to run after the steps
    result: Select | None = None  # the encoded rows
    columns: tuple[Column, ...] = ()  # the encoded ones among their columns
    kept: tuple[str, ...] = ()  # the source columns that come before those
    width: int = 0  # if the result has a row for each entry of a matrix, that matrix's number of columns
    model_columns: tuple[Column, ...] = ()  # of a fit: the encoded columns that new rows will get
    coded: Coded | None = None

    @property
    def finals(self) -> list[Select]:
        """All that runs after the steps."""
        gathers = self.coded.gathers if self.coded else ()
        selects = [each.select for each in self.checks] + [each.select for each in gathers]
        return [*selects, self.result] if self.result else selects

    @property
    def fitted(self) -> tuple[Step, ...]:
        return tuple(step for step in self.steps if step.is_fitted)
