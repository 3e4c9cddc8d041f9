"""What a capability is tried with: models and tables that are cleared away, and comparisons."""

import math
import secrets
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from sqlenc.encoder import Encoder
from sqlenc.engines.base import Table
from sqlenc.model.location import ModelLocation


class Trial:
    """The models and tables of one capability. All their names carry one random mark."""

    def __init__(self, location: ModelLocation, schema: str | None) -> None:
        self.location, self.schema, self._mark = location, schema, f"check_{secrets.token_hex(6)}"

    def encoder(self, *encoders: dict[str, Any], training: dict[str, Any] | None = None, **spec: Any) -> Encoder:
        """Its encoders read the column c unless they say otherwise. With `training`, the target is y."""
        spec |= {"name": f"{self._mark}_{secrets.token_hex(2)}"}
        spec |= {"encoders": [{"columns": ["c"]} | each for each in encoders]}
        spec |= {"target": "y", "training": training} if training else {}
        return Encoder(spec, self.location.backend, schema=self.schema)

    @property
    def table(self) -> str:
        return ".".join(filter(None, [self.schema, f"sqlenc_{self._mark}_rows"]))

    def read_table(self) -> list[list[Any]]:
        """The columns of `table`, in the order of the first. It must have a column c."""
        reader = self.encoder({"type": "count", "prefix": "read"}, keep="all").fit(self.table)
        rows = pa.Table.from_pandas(reader.transform(self.table))
        return [column.to_pylist() for column in rows.sort_by(rows.column_names[0]).columns[:-1]]

    def clean(self) -> None:
        with self.location.workspace(write=True) as work:
            for name in work.session.tables(work.schema):
                if self._mark in name.lower():
                    work.drop(Table(work.schema, name))


class Wrong(Exception):
    """The engine gave another answer."""


def expect(what: str, found: Sequence[Any], wanted: Sequence[Any]) -> None:
    def same(one: Any, other: Any) -> bool:
        inexact = one is not None and isinstance(other, float)
        return math.isclose(one, other, rel_tol=1e-12, abs_tol=1e-12) if inexact else bool(one == other)

    if len(found) != len(wanted) or not all(map(same, found, wanted)):
        raise Wrong(f"{what} should be {list(wanted)!a}, but is {list(found)!a}.")


def expect_columns(rows: pa.Table, **wanted: Sequence[Any]) -> None:
    for name, values in wanted.items():
        expect(name, rows[name].to_pylist(), values)
