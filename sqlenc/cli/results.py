"""What commands print for a program or a scheduler: JSON, and the intents of a dry run."""

import json
import math
from typing import TYPE_CHECKING, Any

import click

from sqlenc.cli.options import print_table, say

if TYPE_CHECKING:
    from sqlenc.encoder import Encoder

as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON, on standard output.")
dry_run = click.option("--dry-run", is_flag=True, help="Print what would be read, made and replaced; write nothing.")


def print_json(result: Any) -> None:
    click.echo(json.dumps(_finite(result), indent=2, default=str))


def _finite(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def described(encoder: "Encoder") -> dict[str, Any]:
    """What every command's JSON says of a model."""
    return {
        "model": encoder.spec.name,
        "generation": encoder.generation,
        "rows": encoder.model.rows,
        "fitted_at": encoder.model.contents.fitted_at,
        "columns": encoder.columns,
    }


def print_intents(intents: list[tuple[str, str]], as_json: bool) -> None:
    if as_json:
        print_json({"dry_run": [{"action": action, "object": what} for action, what in intents]})
    elif intents:
        print_table([list(each) for each in intents])
    say("This was a dry run, and wrote nothing." if intents else "There is nothing to do.")
