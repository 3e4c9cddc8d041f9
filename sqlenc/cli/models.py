"""Commands for stored models, and for the database that holds them."""

from typing import Any

import click

import sqlenc
from sqlenc.cli import options
from sqlenc.cli.options import counted, print_table, say


@click.command("list")
@options.place
def list_models(**place: Any) -> None:
    """List the stored models."""
    encoders = sqlenc.list_models(**place)
    if not encoders:
        say("There are no models here. Fit one with `sqlenc fit`, or check --db and --schema.")
        return
    rows = [
        [each.spec.name, f"{each.model.rows:,}", f"{len(each.columns):,}", each.model.contents.fitted_at]
        for each in encoders
    ]
    print_table([["model", "rows", "columns", "fitted"], *rows])


@click.command()
@click.argument("name")
@options.place
def show(name: str, **place: Any) -> None:
    """Show a model's columns, and the tables that hold it."""
    encoder = sqlenc.load(name, **place)
    spec, contents = encoder.spec, encoder.model.contents
    click.echo(f"{spec.name}: fitted on {counted(encoder.model.rows, 'row')} at {contents.fitted_at}")
    if spec.target and contents.facts.label:
        click.echo(f"target: {spec.target.column} ({contents.facts.label.task}); scheme: {spec.training.scheme}")
    click.echo()
    print_table([["column", "meaning"], *([column.name, column.description] for column in contents.columns)])
    click.echo()
    print_table([["step", "table"], *([step, table] for step, table in encoder.tables().items())])


@click.command()
@click.argument("name")
@click.option("--to", metavar="DB", required=True, help="A DuckDB file or a SQLAlchemy URL.")
@click.option("--to-schema", metavar="NAME", help="The schema for the copy's tables.")
@click.option("--to-dialect", metavar="NAME", help="As --dialect, for the copy's database.")
@options.overwrite
@options.place
def copy(name: str, to: str, to_schema: str | None, to_dialect: str | None, overwrite: bool, **place: Any) -> None:
    """Copy a model to another database.

    \b
    Example:
      sqlenc copy clicks --to postgresql://me@host/shop --to-schema features
    """
    copied = sqlenc.load(name, **place).save(to, schema=to_schema, dialect=to_dialect, overwrite=overwrite)
    say(f"Copied {name!r} to {copied.location.backend.label}.")


@click.command()
@click.argument("name")
@options.place
def drop(name: str, **place: Any) -> None:
    """Delete a model and its tables. The rows that it encoded stay."""
    sqlenc.drop_model(name, **place)
    say(f"Dropped {name!r}.")


@click.command()
@options.place
def check(**place: Any) -> None:
    """Prove a database against known answers.

    It makes a few small tables, prints a row for each capability, and removes them again.

    \b
    Example:
      sqlenc check --db snowflake://me@account/shop --schema scratch
    """
    from sqlenc.check import check

    findings = check(**place)
    print_table([["ok" if each.passed else "FAILED", each.capability, each.detail] for each in findings])
    if failed := sum(not each.passed for each in findings):
        raise click.ClickException(f"{failed} of {len(findings)} checks failed. Do not rely on those here.")
