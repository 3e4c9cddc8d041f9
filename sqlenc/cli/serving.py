"""The command that writes a model as a file for a service."""

from typing import Any

import click

import sqlenc
from sqlenc.cli import options
from sqlenc.cli.options import say


@click.command()
@click.argument("name")
@click.option("--out", metavar="FILE", required=True, help="The SQLite file to write.")
@click.option("--no-past", is_flag=True, help="Serve only times after the last training row, from a smaller file.")
@options.overwrite
@options.location
def export(name: str, out: str, no_past: bool, overwrite: bool, **location: Any) -> None:
    """Write a model as a SQLite file that encodes one row at a time.

    Python opens it with sqlenc.load_scorer. It also holds its statement, for a service in any other language.

    \b
    Example:
      sqlenc export clicks --out clicks.sqlite
    """
    score = sqlenc.load(name, **location).scorer(past=not no_past)
    score.save(out, overwrite=overwrite)
    inputs = ", ".join(f"{key} ({kind})" for key, kind in score.inputs.items())
    say(f"Wrote generation {score.generation} of {name!r} to {out}. A row gives: {inputs}.")
