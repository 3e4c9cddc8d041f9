"""Commands that help to write a spec."""

import json
from typing import Any

import click

import sqlenc
from sqlenc.cli import options


@click.command()
@click.argument("source")
@click.option("--target", metavar="COLUMN", multiple=True, help="The column to predict; repeat it for several.")
@click.option("--positive", metavar="CLASS", help="The class of the target that counts as 1.")
@click.option("--search", is_flag=True, help="Measure which bins, date parts and crosses explain the target.")
@click.option("--rows", type=int, metavar="N", help="About how many rows the search samples.  [default: 100000]")
@click.option("--crosses", type=int, metavar="N", help="The most crosses that the search chooses.  [default: 16]")
@options.location
@options.reading
def init(source: str, search: bool, rows: int | None, crosses: int | None, **given: Any) -> None:
    """Print a commented spec that suits the data.

    \b
    Examples:
      sqlenc init clicks.csv --target click > clicks.yml
      sqlenc init clicks.csv --target click --search > clicks.yml
    """
    from sqlenc.analysis.starter import Budget, starter_spec

    budget = {name: value for name, value in (("rows", rows), ("crosses", crosses)) if value is not None}
    if budget and not search:
        raise click.UsageError("--rows and --crosses are the budget of the search. Give --search as well.")
    click.echo(starter_spec(source, budget=Budget(**budget) if search else None, **given), nl=False)


@click.command()
def schema() -> None:
    """Print the JSON Schema of a spec, for editors.

    \b
    Example:
      sqlenc schema > sqlenc.schema.json
    """
    click.echo(json.dumps(sqlenc.Spec.model_json_schema(), indent=2))
