"""Commands that read rows: fit, transform and update."""

from typing import TYPE_CHECKING, Any, Literal

import click

import sqlenc
from sqlenc.cli import options, results
from sqlenc.cli.options import Command, command_line, counted, say

if TYPE_CHECKING:
    from sqlenc.encoder import Encoder

_DEST = "A file, a table, or - for CSV on standard output."
_LOCATION = ("db", "schema", "dialect", "memory_limit")

_keep = click.option(
    "--keep",
    metavar="N",
    type=click.IntRange(0),
    help="How many earlier generations to keep, from now on.  [default: as before, else 1]",
)
_mode = click.option(
    "--mode",
    type=click.Choice(["append", "merge", "replace"]),
    help="Write into the table that is there, which keeps its grants, indexes and views. A merge is by id.",
)


def _shared(command: Command) -> Command:
    return options.overwrite(_mode(results.dry_run(results.as_json(options.location(options.reading(command))))))


def _location(given: dict[str, Any], as_json: bool) -> dict[str, Any]:
    """Takes the location's options out of `given`, which leaves the arguments of the encoder's method."""
    if as_json and given["out"] == "-":
        raise click.UsageError("--json and --out - would both use standard output. Give --out a file or a table.")
    if given["mode"] and given["out"] is None:
        raise click.UsageError("--mode says how to write to a table. Name the table with --out.")
    return {name: given.pop(name) for name in _LOCATION}


@click.command()
@click.argument("spec")
@click.argument("source")
@click.option("--out", metavar="DEST", help=f"Where the training rows go. {_DEST}")
@_keep
@_shared
def fit(spec: str, source: str, dry_run: bool, as_json: bool, **given: Any) -> None:
    """Fit a spec, and write the encoded training rows.

    SOURCE is a CSV, TSV, JSON Lines or Parquet file (or glob), or a table in the database.

    \b
    Examples:
      sqlenc fit clicks.yml clicks.csv --out train.parquet
      sqlenc fit clicks.yml raw.clicks --out features.clicks --db postgresql://me@host/shop
    """
    location = _location(given, as_json)
    encoder = sqlenc.Encoder(spec, **location)
    name, out = encoder.spec.name, given["out"]
    if dry_run:
        return results.print_intents(_intents("fit", encoder, source, given), as_json)
    if out is None:
        encoder.fit(source, overwrite=given["overwrite"], keep=given["keep"], reading=given["reading"])
    else:
        encoder.fit_transform(source, **given)
    say(f"Fitted {name!r} on {counted(encoder.model.rows, 'row')}, and stored it in {encoder.location.backend.label}.")
    _wrote(encoder, encoder.rows_written, "training row", out, as_json)
    if location.get("db") != ":memory:":  # whose model is gone when this command ends
        say(f"Encode new rows with: {command_line('transform', name, 'SOURCE', '--out', 'DEST', **location)}")


@click.command()
@click.argument("name")
@click.argument("source")
@click.option("--out", metavar="DEST", required=True, help=_DEST)
@click.option("--view", is_flag=True, help="Make DEST a view of SOURCE that follows every refit, update and rollback.")
@_shared
def transform(name: str, source: str, dry_run: bool, as_json: bool, **given: Any) -> None:
    """Encode new rows with a fitted model.

    It needs no label. For the rows that the model was fitted on, use `fit --out`: here each would see its own label.

    \b
    Examples:
      sqlenc transform clicks today.csv --out scored.parquet
      sqlenc transform clicks 'logs/*.parquet' --out - | head
      sqlenc transform clicks raw.today --out features.scored --mode merge
    """
    encoder = sqlenc.load(name, **_location(given, as_json))
    if dry_run:
        return results.print_intents(_intents("transform", encoder, source, given), as_json)
    rows = encoder.transform(source, **given)
    if given["view"]:
        say(f"The view {given['out']} encodes {source}, and follows every change of {name!r}.")
    _wrote(encoder, rows, "row", given["out"], as_json)


@click.command()
@click.argument("name")
@click.argument("source")
@click.option("--batch", metavar="LABEL", help="Names these rows, so that a retried job does not add them twice.")
@click.option("--relabel", is_flag=True, help="Give rows that were already counted the labels that they have here.")
@click.option("--force", is_flag=True, help="Add the rows even if their times jump so far that a window is emptied.")
@click.option("--out", metavar="DEST", help=f"Where the batch's own training rows go. {_DEST}")
@_keep
@_shared
def update(name: str, source: str, dry_run: bool, as_json: bool, **given: Any) -> None:
    """Add rows to a model, without reading the earlier ones.

    \b
    Examples:
      sqlenc update clicks monday.parquet --batch 2024-06-03
      sqlenc update clicks chargebacks.csv --relabel
    """
    encoder = sqlenc.load(name, **_location(given, as_json))
    if dry_run:
        return results.print_intents(_intents("update", encoder, source, given), as_json)
    before, changed = encoder.model.rows, encoder.update(source, **given)
    added = encoder.model.rows - before
    if changed:
        rows = counted(added, "row")
        did = f"Relabelled {name!r} and added {rows}; it" if given["relabel"] else f"Added {rows} to {name!r}, which"
        say(f"{did} now has {encoder.model.rows:,}, in generation {encoder.generation}.")
    _wrote(encoder, encoder.rows_written, "training row", given["out"], as_json, changed=changed, rows_added=added)


def _wrote(encoder: "Encoder", rows: int | None, noun: str, out: str | None, as_json: bool, **more: object) -> None:
    from sqlenc.io.datafile import is_file

    if out is not None and rows is not None:
        where = "standard output" if out == "-" else out if is_file(out) else f"the table {out}"
        say(f"Wrote {counted(rows, noun)} with {counted(len(encoder.columns), 'encoded column')} to {where}.")
    if as_json:
        results.print_json({**results.described(encoder), **more, "out": out, "rows_written": rows})


def _intents(
    action: Literal["fit", "update", "transform"], encoder: "Encoder", source: str, given: dict[str, Any]
) -> list[tuple[str, str]]:
    from sqlenc.io.destinations import destination
    from sqlenc.operating.preview import Preview
    from sqlenc.operating.views import view_name

    spec, out, overwrite, reading = encoder.spec, given["out"], given["overwrite"], given["reading"]
    preview = Preview(encoder.location, spec.name)
    if given.get("view"):
        return preview.view(encoder.model, source, view_name(out, bool(given["mode"])), overwrite=overwrite)
    to = destination(out, overwrite=overwrite, mode=given["mode"], ids=spec.ids)
    if action == "transform":
        return preview.transform(encoder.model, source, to, reading)
    keep = given["keep"]
    return preview.change(action, spec, source, to if out else None, overwrite=overwrite, keep=keep, reading=reading)
