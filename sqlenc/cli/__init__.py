"""The command line. Each command is one library call plus formatting; the library is imported only once one runs."""

import json
import signal
import sys
from typing import Any

import click

import sqlenc
from sqlenc.cli import options
from sqlenc.cli.options import command_line, counted, print_table, say
from sqlenc.errors import SqlencError, without_passwords
from sqlenc.io.reading import Reading

_DATABASES = ("--db", "--to")
_DEST = "A file, a table, or - for CSV on standard output."


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of a day's work

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Any argument but a database may be repeated in a message, a log or a script."""
        for before, given in zip(["", *args], args, strict=False):
            is_database = before in _DATABASES or given.partition("=")[0] in _DATABASES
            if not is_database and (hidden := without_passwords(given)) != given:
                raise click.ClickException(
                    f"{hidden} holds a password. A database's URL goes after --db; a table is given by its name."
                )
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            raise click.UsageError(without_passwords(error.format_message()), error.ctx) from None
        except SqlencError as error:
            raise click.ClickException(str(error)) from None
        except KeyboardInterrupt:
            click.echo("Interrupted. Nothing was left half-written.", err=True)
            ctx.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="sqlenc")
def commands() -> None:
    """Leak-free categorical encoding, in SQL.

    \b
    Examples:
      sqlenc init clicks.csv --target click > clicks.yml
      sqlenc fit clicks.yml clicks.csv --out train.parquet
      sqlenc transform clicks today.csv --out scored.parquet
    """


@commands.command()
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


@commands.command()
@click.argument("spec")
@click.argument("source")
@click.option("--out", metavar="DEST", help=f"Where the training rows go. {_DEST}")
@options.overwrite
@options.location
@options.reading
def fit(spec: str, source: str, out: str | None, overwrite: bool, reading: Reading, **location: Any) -> None:
    """Fit a spec, and write the training rows, encoded under its scheme.

    SOURCE is a CSV, TSV, JSON Lines or Parquet file (or glob), or a table in the database.

    \b
    Examples:
      sqlenc fit clicks.yml clicks.csv --out train.parquet
      sqlenc fit clicks.yml raw.clicks --out features.clicks --db postgresql://me@host/shop
    """
    encoder = sqlenc.Encoder(spec, **location)
    name = encoder.spec.name
    if out is None:
        encoder.fit(source, overwrite=overwrite, reading=reading)
    else:
        rows = encoder.fit_transform(source, out, overwrite=overwrite, reading=reading)
    say(f"Fitted {name!r} on {counted(encoder.model.rows, 'row')}, and stored it in {encoder.location.backend.label}.")
    if out is not None:
        _wrote(rows, "training row", encoder.columns, out)
    say(f"Encode new rows with: {command_line('transform', name, 'SOURCE', '--out', 'DEST', **location)}")


@commands.command()
@click.argument("name")
@click.argument("source")
@click.option("--out", metavar="DEST", required=True, help=_DEST)
@options.overwrite
@options.location
@options.reading
def transform(name: str, source: str, out: str, overwrite: bool, reading: Reading, **location: Any) -> None:
    """Encode new rows with a fitted model.

    It needs no label. For the rows that the model was fitted on, use `fit --out`: here each would see its own label.

    \b
    Examples:
      sqlenc transform clicks today.csv --out scored.parquet
      sqlenc transform clicks 'logs/*.parquet' --out - | head
    """
    encoder = sqlenc.load(name, **location)
    _wrote(encoder.transform(source, out, overwrite=overwrite, reading=reading), "row", encoder.columns, out)


def _wrote(rows: int, noun: str, columns: list[str], out: str) -> None:
    from sqlenc.io.datafile import is_file

    where = "standard output" if out == "-" else out if is_file(out) else f"the table {out}"
    say(f"Wrote {counted(rows, noun)} with {counted(len(columns), 'encoded column')} to {where}.")


@commands.command()
@click.argument("name")
@click.argument("source")
@click.option("--batch", metavar="LABEL", help="Names these rows, so that a retried job does not add them twice.")
@options.location
@options.reading
def update(name: str, source: str, batch: str | None, reading: Reading, **location: Any) -> None:
    """Add rows to a model, without reading the earlier ones.

    \b
    Example:
      sqlenc update clicks monday.parquet --batch 2024-06-03
    """
    encoder = sqlenc.load(name, **location)
    before = encoder.model.rows
    if encoder.update(source, batch=batch, reading=reading):
        say(f"Added {counted(encoder.model.rows - before, 'row')} to {name!r}, which now has {encoder.model.rows:,}.")


@commands.command()
@click.argument("name")
@click.argument("source", required=False)
@click.option("--out", metavar="FILE.html", required=True, help="Where the report goes.")
@options.overwrite
@options.location
@options.reading
def report(name: str, source: str | None, out: str, overwrite: bool, reading: Reading, **location: Any) -> None:
    """Write an HTML report on a model.

    With a SOURCE of new rows, it also shows their unseen share and their drift from training.

    \b
    Example:
      sqlenc report clicks today.csv --out clicks.html
    """
    sqlenc.load(name, **location).report(source, out, overwrite=overwrite, reading=reading)
    say(f"Wrote the report on {name!r} to {out}.")


@commands.command()
@click.argument("spec")
@click.argument("source", required=False)
@options.script_dialect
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


@commands.command()
@click.argument("spec")
@click.argument("source", required=False)
@click.option("--out", metavar="DIR", required=True, help="A folder of a dbt project's models.")
@click.option("--train", metavar="REL", required=True, help="The training rows.")
@click.option("--score", metavar="REL", help="New rows, to encode as well.")
@options.script_dialect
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


@commands.command("list")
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


@commands.command()
@click.argument("name")
@options.location
def show(name: str, **location: Any) -> None:
    """Show a model's columns, and the tables that hold it."""
    encoder = sqlenc.load(name, **location)
    spec, contents = encoder.spec, encoder.model.contents
    click.echo(f"{spec.name}: fitted on {counted(encoder.model.rows, 'row')} at {contents.fitted_at}")
    if spec.target and contents.facts.label:
        click.echo(f"target: {spec.target.column} ({contents.facts.label.task}); scheme: {spec.training.scheme}")
    click.echo()
    print_table([["column", "meaning"], *([column.name, column.description] for column in contents.columns)])
    click.echo()
    print_table([["step", "table"], *([step, table] for step, table in encoder.tables().items())])


@commands.command()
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


@commands.command()
@click.argument("name")
@options.location
def drop(name: str, **location: Any) -> None:
    """Delete a model and its tables. The rows that it encoded stay."""
    sqlenc.drop_model(name, **location)
    say(f"Dropped {name!r}.")


@commands.command()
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


@commands.command()
def schema() -> None:
    """Print the JSON Schema of a spec, for editors.

    \b
    Example:
      sqlenc schema > sqlenc.schema.json
    """
    click.echo(json.dumps(sqlenc.Spec.model_json_schema(), indent=2))


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop cleans up as Ctrl-C does
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8")  # specs, SQL and rows are UTF-8 wherever they are redirected
    commands(prog_name="sqlenc")
