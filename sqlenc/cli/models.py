"""Commands that inspect and manage stored models, and the database that holds them."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

import sqlenc
from sqlenc.cli import options, results
from sqlenc.cli.options import counted, print_table, say
from sqlenc.io.reading import Reading

if TYPE_CHECKING:
    from sqlenc.operating.preview import Preview

# The titles of a report's flags, by the names that --fail-on and --json know them by.
_FLAGS = {"leak": "Possible leak", "no-signal": "No signal", "drift": "Drift", "unseen": "Many unseen"}


@click.command()
@click.argument("name")
@click.argument("source", required=False)
@click.option("--out", metavar="FILE.html", help="Where the report goes.")
@click.option("--target", metavar="COLUMN", help="Which of several targets it is about.  [default: the first]")
@click.option(
    "--fail-on",
    type=click.Choice([*_FLAGS, "any"]),
    multiple=True,
    help="Exit with 1 if a column has this flag. It may be given several times.",
)
@options.overwrite
@results.as_json
@options.location
@options.reading
def report(
    name: str,
    source: str | None,
    out: str | None,
    target: str | None,
    fail_on: tuple[str, ...],
    overwrite: bool,
    as_json: bool,
    reading: Reading,
    **location: Any,
) -> None:
    """Write an HTML report on a model.

    With a SOURCE of new rows, it also shows their unseen share and their drift from training.

    \b
    Examples:
      sqlenc report clicks today.csv --out clicks.html
      sqlenc report clicks today.csv --fail-on drift --fail-on unseen --json
    """
    if not (out or fail_on or as_json):
        raise click.UsageError("Say where the report goes, with --out FILE.html or --json.")
    if source is None and {"drift", "unseen"} & set(fail_on):
        raise click.UsageError("The flags drift and unseen are about new rows. Give those as SOURCE.")
    encoder = sqlenc.load(name, **location)
    page = encoder.report(source, out, target=target, overwrite=overwrite, reading=reading)
    if out:
        say(f"Wrote the report on {name!r} to {out}.")
    names = {title: flag for flag, title in _FLAGS.items()}
    flags = [
        {"column": column, "flag": names.get(each.title, each.title), **asdict(each)}
        for column, found in page.flags.items()
        for each in found
    ]
    if as_json:
        results.print_json({**results.described(encoder), "out": out, "flags": flags, "figures": asdict(page.figures)})
    if failed := ["  {column}: {title}. {text}".format(**each) for each in flags if {each["flag"], "any"} & {*fail_on}]:
        raise click.ClickException("\n".join([f"The report on {name!r} has {counted(len(failed), 'flag')}:", *failed]))


@click.command("list")
@results.as_json
@options.location
def list_models(as_json: bool, **location: Any) -> None:
    """List the stored models."""
    encoders = sqlenc.list_models(**location)
    if as_json:
        return results.print_json([results.described(each) for each in encoders])
    if not encoders:
        return say("There are no models here. Fit one with `sqlenc fit`, or check --db and --schema.")
    rows = [
        [each.spec.name, f"{each.model.rows:,}", f"{len(each.columns):,}", each.model.contents.fitted_at]
        for each in encoders
    ]
    print_table([["model", "rows", "columns", "fitted"], *rows])


@click.command()
@click.argument("name")
@results.as_json
@options.location
def show(name: str, as_json: bool, **location: Any) -> None:
    """Show a model's columns, tables, generations and batches."""
    encoder = sqlenc.load(name, **location)
    spec, contents, tables, views = encoder.spec, encoder.model.contents, encoder.tables(), encoder.views()
    kept = [(each.generation, each.model.rows, each.model.contents.fitted_at) for each in encoder.generations()]
    if as_json:
        more = {
            "descriptions": {column.name: column.description for column in contents.columns},
            "tables": tables,
            "views": views,
            "keep": contents.keep,
            "generations": [dict(zip(("generation", "rows", "fitted_at"), each, strict=True)) for each in kept],
            "batches": [{"rows": each.rows, "label": each.label} for each in contents.batches],
            "spec": spec.to_dict(),
        }
        return results.print_json(results.described(encoder) | more)
    click.echo(f"{spec.name}: fitted on {counted(encoder.model.rows, 'row')} at {contents.fitted_at}")
    if targets := [f"{column} ({label.task})" for column, label in contents.facts.labels.items()]:
        click.echo(f"target: {', '.join(targets)}; scheme: {spec.training.scheme}")
    _section(["column", "meaning"], [[column.name, column.description] for column in contents.columns])
    _section(["step", "table"], [list(each) for each in tables.items()])
    _section(["view", "source"], [list(each) for each in views.items()])
    rows = [[f"{number}{' (current)' * (number == encoder.generation)}", f"{size:,}", at] for number, size, at in kept]
    _section(["generation", "rows", "fitted"], rows)
    rows = [[str(place), f"{each.rows:,}", each.label or ""] for place, each in enumerate(contents.batches, 1)]
    _section(["batch", "rows", "label"], rows)


def _section(heading: list[str], rows: list[list[str]]) -> None:
    if rows:
        click.echo()
        print_table([heading, *rows])


@click.command()
@click.argument("name")
@click.option("--to", metavar="GENERATION", type=int, help="Where to go back to. With it, a retry changes nothing.")
@results.dry_run
@results.as_json
@options.location
def rollback(name: str, to: int | None, dry_run: bool, as_json: bool, **location: Any) -> None:
    """Undo a model's last fit or update.

    The later generation is dropped. `sqlenc show` lists those that are kept.

    \b
    Example:
      sqlenc rollback clicks --to 6
    """
    if dry_run:
        return results.print_intents(_preview(name, location).rollback(to), as_json)
    changed = sqlenc.rollback_model(name, to=to, **location)
    encoder = sqlenc.load(name, **location)
    state = f"generation {encoder.generation}, of {counted(encoder.model.rows, 'row')}"
    say(f"Rolled {name!r} back to {state}." if changed else f"{name!r} is already at {state}.")
    if as_json:
        results.print_json({**results.described(encoder), "changed": changed})


def _preview(name: str, location: dict[str, Any]) -> "Preview":
    from sqlenc.model.location import ModelLocation
    from sqlenc.operating.preview import Preview

    return Preview(ModelLocation(**location), name)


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
@results.dry_run
@options.location
def drop(name: str, dry_run: bool, **location: Any) -> None:
    """Delete a model, with its generations and its views. The rows that it encoded stay."""
    if dry_run:
        return results.print_intents(_preview(name, location).drop(), as_json=False)
    sqlenc.drop_model(name, **location)
    say(f"Dropped {name!r}.")


@click.command()
@results.as_json
@options.location
def check(as_json: bool, **location: Any) -> None:
    """Test a database against known answers.

    It makes a few small tables, prints a row for each capability, and removes them again.

    \b
    Example:
      sqlenc check --db snowflake://me@account/shop --schema scratch
    """
    from sqlenc.check import check

    findings = check(**location)
    if as_json:
        results.print_json([asdict(each) for each in findings])
    else:
        print_table([["ok" if each.passed else "FAILED", each.capability, each.detail] for each in findings])
    if failed := sum(not each.passed for each in findings):
        raise click.ClickException(f"{failed} of {len(findings)} checks failed. Do not rely on those here.")
