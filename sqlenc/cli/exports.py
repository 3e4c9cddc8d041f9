"""Commands that write a spec as SQL for something else to run."""

from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

import sqlenc
from sqlenc.cli import options
from sqlenc.cli.options import counted, say

if TYPE_CHECKING:
    from sqlenc.dbt import Export

_MOST_LINES = 200  # of a diff


@click.command()
@click.argument("spec")
@click.argument("source", required=False)
@click.option("--dialect", metavar="NAME", help="A dialect's name or file.  [default: that of --db]")
@click.option("--table", metavar="TABLE", help="The training table.  [default: SOURCE's name, else train]")
@click.option("--score", metavar="TABLE", help="A table of new rows, to encode as well.")
@click.option("--score-sample", metavar="SOURCE", help="A sample of the new rows, if their columns differ.")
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
@click.argument("spec", required=False)
@click.argument("source", required=False)
@click.option("--out", metavar="DIR", help="A folder of a dbt project's models.")
@click.option("--train", metavar="REL", help="The training rows.")
@click.option("--score", metavar="REL", multiple=True, help="New rows, to encode as well. May be repeated.")
@click.option("--dialect", metavar="NAMES", help="One or several, as duckdb,postgresql.  [default: that of --db]")
@click.option("--project", is_flag=True, help="Make DIR a stand-alone dbt project.")
@click.option("--incremental", is_flag=True, help="Score only the rows that the current fit has not yet scored.")
@click.option(
    "--on-refit",
    type=click.Choice(["rescore", "keep"]),
    default="rescore",
    show_default=True,
    help="With --incremental, what becomes of the rows that are already scored.",
)
@click.option(
    "--max-unseen",
    metavar="SHARE",
    type=float,
    default=0.2,
    show_default=True,
    help="dbt warns when more of the new rows have an unseen value.",
)
@click.option("--check", is_flag=True, help="Write nothing; fail, and show what differs, if an export is out of date.")
@click.option("--score-sample", metavar="SOURCE", multiple=True, help="A sample of new rows, if their columns differ.")
@click.option("--no-sources", is_flag=True, help="Declare no source, even one that the project seems to lack.")
@options.db
@options.reading
def dbt(spec: str | None, source: str | None, no_sources: bool, check: bool, **given: Any) -> None:
    """Write a spec as dbt models.

    REL is a dbt model's name, source.table, or for DuckDB a file. SOURCE is read only for types, classes and
    vocabularies, so a local sample serves for any dialect.

    An export records its command. Without --out and --train, sqlenc repeats those of this project, or only that of
    the SPEC or folder that is given.

    \b
    Examples:
      sqlenc dbt clicks.yml sample.csv --out models/features --train raw.clicks --score stg_new_clicks
      sqlenc dbt --check
    """
    from sqlenc.dbt import export, export_again

    context = click.get_current_context()
    typed = {name for name in context.params if context.get_parameter_source(name) == ParameterSource.COMMANDLINE}
    if typed <= {"spec", "check", "db"}:
        exports = export_again(spec, check=check, db=given["db"])
    elif spec and given["out"] and given["train"]:
        exports = [export(spec, source, declare_sources=not no_sources, check=check, **given)]
    else:
        raise click.UsageError("A new export needs SPEC, --out and --train. To repeat one, give none of its options.")
    for done in exports:
        if not done.changed:
            say(f"{done.folder} is up to date.")
        elif check:
            _say_what_differs(done)
        else:
            _say_what_was_written(done)
    if check and any(done.changed for done in exports):
        raise click.ClickException("Run the same command without --check to export again.")


def _say_what_differs(done: "Export") -> None:
    say(f"{done.folder} is out of date. Without --check, sqlenc would:")
    for line in [f"  write  {path}" for path in done.written] + [f"  remove {path}" for path in done.removed]:
        say(line)
    lines = done.diff.splitlines()
    say(
        "\n".join(
            lines[:_MOST_LINES]
            + [f"... and {counted(len(lines) - _MOST_LINES, 'more line')}"] * (len(lines) > _MOST_LINES)
        )
    )


def _say_what_was_written(done: "Export") -> None:
    removed = f", and removed {len(done.removed):,}" if done.removed else ""
    say(f"Wrote {counted(len(done.written), 'file')} for {done.folder}{removed}.")
    for note in done.frozen:
        say(f"Frozen into the models: {note}.")
    if done.root is None:
        say(f"{done.folder} is in no dbt project. Move it into one, or export with --project.")
        return
    say(f"Fit, in {done.root}: dbt build --select +tag:{done.name}_fit")
    if done.scored:
        say(f"Score without refitting: dbt build --select tag:{done.name}_score")
