"""Commands that help to write a spec."""

import json
from typing import Any

import click

import sqlenc
from sqlenc.cli import options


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
def schema() -> None:
    """Print the JSON Schema of a spec, for editors.

    \b
    Example:
      sqlenc schema > sqlenc.schema.json
    """
    click.echo(json.dumps(sqlenc.Spec.model_json_schema(), indent=2))
