"""Commands that inspect and manage stored models, and the database that holds them."""

from typing import Any

import click

import sqlenc
from sqlenc.cli import options
from sqlenc.cli.options import counted, print_table, say
from sqlenc.io.reading import Reading


@click.command()
@click.argument("name")
@click.argument("source", required=False)
@click.option("--out", metavar="FILE.html", required=True, help="Where the report goes.")
@click.option("--target", metavar="COLUMN", help="Which of several targets it is about.  [default: the first]")
@options.overwrite
@options.location
@options.reading
def report(
    name: str, source: str | None, out: str, target: str | None, overwrite: bool, reading: Reading, **location: Any
) -> None:
    """Write an HTML report on a model.

    With a SOURCE of new rows, it also shows their unseen share and their drift from training.

    \b
    Example:
      sqlenc report clicks today.csv --out clicks.html
    """
    sqlenc.load(name, **location).report(source, out, target=target, overwrite=overwrite, reading=reading)
    say(f"Wrote the report on {name!r} to {out}.")


@click.command("list")
@options.location
def list_models(**location: Any) -> None:
    """List the stored models."""
    encoders = sqlenc.list_models(**location)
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
@options.location
def show(name: str, **location: Any) -> None:
    """Show a model's columns, its tables, its generations and its batches."""
    encoder = sqlenc.load(name, **location)
    spec, contents = encoder.spec, encoder.model.contents
    click.echo(f"{spec.name}: fitted on {counted(encoder.model.rows, 'row')} at {contents.fitted_at}")
    if spec.target and contents.facts.label:
        click.echo(f"target: {spec.target.column} ({contents.facts.label.task}); scheme: {spec.training.scheme}")
    click.echo()
    print_table([["column", "meaning"], *([column.name, column.description] for column in contents.columns)])
    click.echo()
    print_table([["step", "table"], *([step, table] for step, table in encoder.tables().items())])
    click.echo()
    kept = [
        [
            f"{each.generation}{' (current)' * (each.generation == encoder.generation)}",
            f"{each.model.rows:,}",
            each.model.contents.fitted_at,
        ]
        for each in encoder.generations()
    ]
    print_table([["generation", "rows", "fitted"], *kept])
    click.echo()
    batches = [[str(place), f"{each.rows:,}", each.label or ""] for place, each in enumerate(contents.batches, 1)]
    print_table([["batch", "rows", "label"], *batches])


@click.command()
@click.argument("name")
@click.option("--to", metavar="GENERATION", type=int, help="Where to go back to. With it, a retry changes nothing.")
@options.location
def rollback(name: str, to: int | None, **location: Any) -> None:
    """Undo a model's last fit or update.

    The later generation is dropped. `sqlenc show` lists those that are kept.

    \b
    Example:
      sqlenc rollback clicks --to 6
    """
    changed = sqlenc.rollback_model(name, to=to, **location)
    encoder = sqlenc.load(name, **location)
    state = f"generation {encoder.generation}, of {counted(encoder.model.rows, 'row')}"
    say(f"Rolled {name!r} back to {state}." if changed else f"{name!r} is already at {state}.")


@click.command()
@click.argument("name")
@click.option("--to", metavar="DB", required=True, help="A DuckDB file or a SQLAlchemy URL.")
@click.option("--to-schema", metavar="NAME", help="The schema for the copy's tables.")
@click.option("--to-dialect", metavar="NAME", help="As --dialect, for the copy's database.")
@options.overwrite
@options.location
def copy(name: str, to: str, to_schema: str | None, to_dialect: str | None, overwrite: bool, **location: Any) -> None:
    """Copy a model to another database.

    \b
    Example:
      sqlenc copy clicks --to postgresql://me@host/shop --to-schema features
    """
    copied = sqlenc.load(name, **location).save(to, schema=to_schema, dialect=to_dialect, overwrite=overwrite)
    say(f"Copied {name!r} to {copied.location.backend.label}.")


@click.command()
@click.argument("name")
@options.location
def drop(name: str, **location: Any) -> None:
    """Delete a model and its tables. The rows that it encoded stay."""
    sqlenc.drop_model(name, **location)
    say(f"Dropped {name!r}.")


@click.command()
@options.location
def check(**location: Any) -> None:
    """Prove a database against known answers.

    It makes a few small tables, prints a row for each capability, and removes them again.

    \b
    Example:
      sqlenc check --db snowflake://me@account/shop --schema scratch
    """
    from sqlenc.check import check

    findings = check(**location)
    print_table([["ok" if each.passed else "FAILED", each.capability, each.detail] for each in findings])
    if failed := sum(not each.passed for each in findings):
        raise click.ClickException(f"{failed} of {len(findings)} checks failed. Do not rely on those here.")
