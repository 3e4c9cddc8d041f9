"""What an export is made of: dbt models, and what schema.yml says of their columns."""

from dataclasses import dataclass
from typing import Literal

from sqlenc.compiler.plan import Select

Role = Literal["output", "fitted", "scratch", "checks", "audit"]

# Names that no step of a plan has.
CHECKS, SPLIT_CHECKS, AUDIT, OUTPUT, FIT = "checks", "split_checks", "audit", "output", "fit"
NOW = "now"  # the ref of the time at which dbt started


@dataclass(frozen=True)
class Test:
    """One of dbt's own tests on a column. A `zero` expects no value above `limit`."""

    kind: Literal["unique", "not_null", "zero"]
    severity: Literal["error", "warn"] = "error"
    limit: float = 0


@dataclass(frozen=True)
class Field:
    """A column in schema.yml."""

    name: str
    description: str
    tests: tuple[Test, ...] = ()
    quoted: bool = False


@dataclass(frozen=True)
class Node:
    """A model, under the name by which the others of its job refer to it."""

    name: str
    role: Role
    description: str
    select: Select
    fields: tuple[Field, ...] = ()
    keys: tuple[str, ...] = ()  # the columns that joins use
    after: tuple[str, ...] = ()  # the nodes that it waits for, but does not read

    @property
    def needs(self) -> tuple[str, ...]:
        return (*self.select.refs, *self.after)
