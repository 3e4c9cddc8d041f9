"""A fitted model's manifest. docs/models.md describes the format."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from sqlenc.compiler.facts import Batch, Facts
from sqlenc.compiler.plan import Column
from sqlenc.errors import ModelError, SpecError
from sqlenc.model.migration import upgrade_manifest
from sqlenc.spec import Spec

FORMAT = 2


@dataclass(frozen=True)
class Contents:
    """What a manifest says besides the spec."""

    facts: Facts
    columns: tuple[Column, ...]
    tables: dict[str, tuple[str, ...]]  # each fitted table's key columns
    batches: tuple[Batch, ...]
    fitted_at: str  # UTC
    sizes: dict[str, int] = field(default_factory=dict)  # each fitted table's number of rows
    generation: int = 0  # one more than that of the model that it replaced
    token: str = ""  # tells its tables from those of a rival fit
    # For a fitted table that an update only added to, the earlier tables that hold its other rows: (generation, token).
    parts: dict[str, tuple[tuple[int, str], ...]] = field(default_factory=dict)
    keep: int = 1  # how many earlier generations stay, for a rollback
    layout: int = FORMAT  # the format of its tables, which a copy of an older model keeps


@dataclass(frozen=True)
class Model:
    spec: Spec
    contents: Contents

    @property
    def rows(self) -> int:
        """How many rows it has been fitted on."""
        return sum(batch.rows for batch in self.contents.batches)

    def whole(self, sizes: dict[str, int]) -> "Model":
        """The model of a copy, in which each step is one table, of these `sizes`."""
        return Model(self.spec, replace(self.contents, parts={}, sizes=sizes))

    def to_json(self) -> str:
        """ASCII, so that any engine can hold it."""
        body = {"spec": self.spec.to_dict(), **_contents().dump_python(self.contents)}
        return json.dumps({"format": FORMAT, "checksum": _checksum(body), **body}, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str, name: str) -> "Model":
        try:
            body = json.loads(text)
            if (found := body.pop("format")) > FORMAT:
                raise ModelError(
                    f"The model {name!r} has format {found}, and this sqlenc reads up to {FORMAT}. Upgrade sqlenc."
                )
            if body.pop("checksum") != _checksum(body):
                raise ValueError("checksum")
            if found == 1:
                upgrade_manifest(body)
            return cls(Spec.load(body.pop("spec")), _contents().validate_python(body))
        except (ValueError, KeyError, TypeError, AttributeError, SpecError):
            raise damaged(name, "its manifest has been cut or changed") from None


def damaged(name: str, how: str) -> ModelError:
    return ModelError(f"The model {name!r} is damaged: {how}. Restore it, or fit it again with --overwrite.")


def _checksum(body: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()[:16]


@cache
def _contents() -> TypeAdapter[Contents]:
    return TypeAdapter(Contents)
