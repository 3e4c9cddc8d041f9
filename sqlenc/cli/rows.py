"""Commands that read rows: fit, transform and update."""

from typing import Any

import click

import sqlenc
from sqlenc.cli import options
from sqlenc.cli.options import command_line, counted, say
from sqlenc.io.reading import Reading

_DEST = "A file, a table, or - for CSV on standard output."
_keep = click.option(
    "--keep",
    metavar="N",
    type=click.IntRange(0),
    help="How many earlier generations to keep, from now on.  [default: as before, else 1]",
)


@click.command()
@click.argument("spec")
@click.argument("source")
@click.option("--out", metavar="DEST", help=f"Where the training rows go. {_DEST}")
@options.overwrite
@_keep
@options.location
@options.reading
def fit(
    spec: str, source: str, out: str | None, overwrite: bool, keep: int | None, reading: Reading, **location: Any
) -> None:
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
        encoder.fit(source, overwrite=overwrite, keep=keep, reading=reading)
    else:
        rows = encoder.fit_transform(source, out, overwrite=overwrite, keep=keep, reading=reading)
    say(f"Fitted {name!r} on {counted(encoder.model.rows, 'row')}, and stored it in {encoder.location.backend.label}.")
    if out is not None:
        _wrote(rows, "training row", encoder.columns, out)
    say(f"Encode new rows with: {command_line('transform', name, 'SOURCE', '--out', 'DEST', **location)}")


@click.command()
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


@click.command()
@click.argument("name")
@click.argument("source")
@click.option("--batch", metavar="LABEL", help="Names these rows, so that a retried job does not add them twice.")
@click.option("--relabel", is_flag=True, help="Give rows that were already counted the labels that they have here.")
@click.option("--force", is_flag=True, help="Add the rows even if their times jump so far that a window is emptied.")
@click.option("--out", metavar="DEST", help=f"Where the batch's own training rows go. {_DEST}")
@options.overwrite
@_keep
@options.location
@options.reading
def update(
    name: str,
    source: str,
    batch: str | None,
    relabel: bool,
    force: bool,
    out: str | None,
    overwrite: bool,
    keep: int | None,
    reading: Reading,
    **location: Any,
) -> None:
    """Add rows to a model, without reading the earlier ones.

    \b
    Examples:
      sqlenc update clicks monday.parquet --batch 2024-06-03
      sqlenc update clicks chargebacks.csv --relabel
    """
    encoder = sqlenc.load(name, **location)
    before = encoder.model.rows
    if encoder.update(
        source, batch=batch, relabel=relabel, force=force, out=out, overwrite=overwrite, keep=keep, reading=reading
    ):
        added = counted(encoder.model.rows - before, "row")
        did = f"Relabelled {name!r} and added {added}; it" if relabel else f"Added {added} to {name!r}, which"
        say(f"{did} now has {encoder.model.rows:,}, in generation {encoder.generation}.")
    if out is not None:
        _wrote(encoder.rows_written or 0, "training row", encoder.columns, out)
