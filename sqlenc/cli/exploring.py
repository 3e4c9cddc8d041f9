"""Commands that help to write a spec and to understand a model."""

import json
from typing import Any

import click

import sqlenc
from sqlenc.cli import options
from sqlenc.io.reading import Reading


@click.command()
@click.argument("source")
@click.option("--target", metavar="COLUMN", help="The column to predict.")
@click.option("--positive", metavar="CLASS", help="The class of the target that counts as 1.")
@options.db
@options.dialect
@options.memory_limit
@options.logged
@options.reading
def init(source: str, **given: Any) -> None:
    """Print a commented spec that suits the data.

    \b
    Example:
      sqlenc init clicks.csv --target click > clicks.yml
    """
    from sqlenc.analysis.starter import starter_spec

    click.echo(starter_spec(source, **given), nl=False)


@click.command()
@click.argument("name")
@click.argument("source", required=False)
@click.option("--out", metavar="FILE.html", required=True, help="Where the report goes.")
@options.overwrite
@options.place
@options.reading
def report(name: str, source: str | None, out: str, overwrite: bool, reading: Reading, **place: Any) -> None:
    """Write an HTML report on a model.

    With a SOURCE of new rows, it also shows their unseen share and their drift from training.

    \b
    Example:
      sqlenc report clicks today.csv --out clicks.html
    """
    sqlenc.load(name, **place).report(source, out, overwrite=overwrite, reading=reading)
    options.say(f"Wrote the report on {name!r} to {out}.")


@click.command()
def schema() -> None:
    """Print the JSON Schema of a spec, for editors.

    \b
    Example:
      sqlenc schema > sqlenc.schema.json
    """
    click.echo(json.dumps(sqlenc.Spec.model_json_schema(), indent=2))
