"""The `dbt` block of a spec: what an export passes on to dbt. Nothing else reads it, and no model stores it."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, JsonValue

from sqlenc.compiler.options import Name, Options

# The export's promises rest on these.
_OWN_CONFIG = {
    "materialized": "the export decides that; use --incremental for the scored rows",
    "unique_key": "it comes from the spec's `id`",
    "contract": "write `contract: true` beside `config`",
}


def _free(config: dict[str, JsonValue]) -> dict[str, JsonValue]:
    for name in config.keys() & _OWN_CONFIG.keys():
        raise ValueError(f"`{name}` cannot be set here: {_OWN_CONFIG[name]}")
    return config


def _shared(config: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if "alias" in config:
        raise ValueError("several models cannot have one `alias`; move it to the `config` of `train` or `scored`")
    return config


Config = Annotated[dict[str, JsonValue], AfterValidator(_free)]
Tests = tuple[str | dict[str, JsonValue], ...]


class DbtColumn(Options):
    """What to say of one column of the outputs."""

    description: str | None = None
    data_type: Name | None = None
    """Its type in the warehouse, for a contract."""
    meta: dict[str, JsonValue] = Field(default_factory=dict)
    data_tests: Tests = ()
    tests: Tests = ()
    """dbt's other name for `data_tests`."""


class DbtOutput(Options):
    """What to say of an output."""

    access: Literal["private", "protected", "public"] | None = None
    contract: bool | None = None
    """Whether dbt enforces the names and types of the columns."""
    meta: dict[str, JsonValue] = Field(default_factory=dict)
    config: Config = Field(default_factory=dict)
    data_tests: Tests = ()
    tests: Tests = ()
    """dbt's other name for `data_tests`."""
    columns: dict[Name, DbtColumn] = Field(default_factory=dict)


class Dbt(DbtOutput):
    """What `sqlenc dbt` passes on: `meta` and `config` to every model, and the rest to the outputs."""

    config: Annotated[Config, AfterValidator(_shared)] = Field(default_factory=dict)
    train: DbtOutput | None = None
    """The same keys, for the training rows alone."""
    scored: DbtOutput | None = None
    """The same keys, for the scored rows alone."""
