"""The command that writes what a model has learned as a table."""

from typing import Any

import click

import sqlenc
from sqlenc.cli import options
from sqlenc.cli.options import counted, say
from sqlenc.compiler.names import crossed


@click.command()
@click.argument("name")
@click.argument("column", required=False)
@click.option("--out", metavar="DEST", default="-", help="A file or a table.  [default: CSV on standard output]")
@options.overwrite
@options.location
def mapping(name: str, column: str | None, out: str, overwrite: bool, **location: Any) -> None:
    """Write a column's categories, or a summary of every column.

    With a COLUMN, each row is a category, with its counts and its encoded values. A cross is named as a_x_b.
    Without one, each row is a column, with its explained variance and its information value.

    \b
    Examples:
      sqlenc mapping loans
      sqlenc mapping loans income_band --out scorecard.csv
    """
    encoder = sqlenc.load(name, **location)
    if column is None:
        rows, what = encoder.summary(out, overwrite=overwrite), f"the summary of {name!r}"
    else:
        rows, what = encoder.mapping(column, out, overwrite=overwrite), f"the mapping of {column!r}"
    for each in encoder.model.contents.columns if column and encoder.spec.spans else ():
        if crossed(each.inputs).casefold() == str(column).casefold():
            say(f"{each.name}: {each.description}")
    if out != "-":
        say(f"Wrote {what}, {counted(rows, 'row')}, to {out}.")
