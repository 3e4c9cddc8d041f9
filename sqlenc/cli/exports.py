"""Commands that write a spec as SQL for something else to run."""

from typing import Any

import click

import sqlenc
from sqlenc.cli import options
from sqlenc.cli.options import counted, say


@click.command()
@click.argument("spec")
@click.argument("source", required=False)
@click.option("--dialect", metavar="NAME", help="A dialect's name or file.  [default: that of --db]")
@click.option("--table", metavar="TABLE", help="The training table.  [default: SOURCE's name, else train]")
@click.option("--score", metavar="TABLE", help="A table of new rows, to encode as well.")
@options.db
@options.schema
@options.reading
def sql(spec: str, source: str | None, **given: Any) -> None:
    """Print the SQL for a spec.

    SOURCE is read only for types, classes and vocabularies, so a local sample serves for any dialect.

    \b
    Example:
      sqlenc sql clicks.yml sample.csv --dialect postgresql --table raw.clicks | psql
    """
    click.echo(sqlenc.script(spec, source, **given), nl=False)


@click.command()
@click.argument("spec")
@click.argument("source", required=False)
@click.option("--out", metavar="DIR", required=True, help="A folder of a dbt project's models.")
@click.option("--train", metavar="REL", required=True, help="The training rows.")
@click.option("--score", metavar="REL", help="New rows, to encode as well.")
@click.option("--dialect", metavar="NAME", help="A dialect's name or file.  [default: that of --db]")
@click.option("--project", is_flag=True, help="Make DIR a stand-alone dbt project.")
@click.option("--incremental", is_flag=True, help="Score only the rows that the current fit has not yet scored.")
@click.option(
    "--max-unseen",
    metavar="SHARE",
    type=float,
    default=0.2,
    show_default=True,
    help="dbt warns when more of the new rows have an unseen value.",
)
@click.option("--check", is_flag=True, help="Write nothing; fail if DIR is out of date.")
@click.option("--score-sample", metavar="SOURCE", help="A sample of the new rows, if their columns differ.")
@click.option("--no-sources", is_flag=True, help="Declare no source, even one that the project seems to lack.")
@options.db
@options.reading
def dbt(spec: str, source: str | None, no_sources: bool, **given: Any) -> None:
    """Write a spec as dbt models.

    REL is a dbt model's name, source.table, or for DuckDB a file. SOURCE is read only for types, classes and
    vocabularies, so a local sample serves for any dialect.

    \b
    Example:
      sqlenc dbt clicks.yml sample.csv --out models/features --train raw.clicks --score stg_new_clicks
    """
    from sqlenc.dbt import export

    given["dialect"] = given["dialect"] or "duckdb"
    done = export(spec, source, declare_sources=not no_sources, **given)
    if not done.changed:
        say(f"{done.folder} is up to date.")
        return
    if given["check"]:
        stale = [f"  write  {path}" for path in done.written] + [f"  remove {path}" for path in done.removed]
        raise click.ClickException("\n".join([f"{done.folder} is out of date. Without --check, sqlenc would:", *stale]))
    removed = f", and removed {len(done.removed):,}" if done.removed else ""
    say(f"Wrote {counted(len(done.written), 'file')} for {done.folder}{removed}.")
    for note in done.frozen:
        say(f"Frozen into the models: {note}.")
    if done.root is None:
        say(f"{given['out']} is in no dbt project. Move it into one, or export with --project.")
        return
    say(f"Fit, in {done.root}: dbt build --select +tag:{done.name}_fit")
    if given["score"]:
        say(f"Score without refitting: dbt build --select tag:{done.name}_score")
