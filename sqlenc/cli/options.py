"""Options that several commands share, and what they print on standard error."""

import functools
import logging
import shlex
import sys
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click

from sqlenc.io.reading import Reading

Command = Callable[..., None]

db = click.option(
    "--db",
    envvar="SQLENC_DB",
    default="sqlenc.duckdb",
    metavar="DB",
    help="A DuckDB file or a SQLAlchemy URL.  [default: $SQLENC_DB, else sqlenc.duckdb]",
)
schema = click.option(
    "--schema",
    envvar="SQLENC_SCHEMA",
    metavar="NAME",
    help="The schema for the model's tables.  [default: $SQLENC_SCHEMA]",
)
dialect = click.option("--dialect", metavar="NAME", help="A dialect's name or file, where --db's own is not known.")
memory_limit = click.option("--memory-limit", metavar="SIZE", help="For DuckDB, such as 2GB; more spills to disk.")
overwrite = click.option("--overwrite", is_flag=True, help="Replace what is already there.")


def reading(command: Command) -> Command:
    """Adds an option for each field of Reading, and passes them on as one."""

    @functools.wraps(command)
    def with_reading(**given: Any) -> None:
        command(reading=Reading(**{field.name: given.pop(field.name) for field in fields(Reading)}), **given)

    for field in reversed(fields(Reading)):
        click.option(f"--{field.name.replace('_', '-')}", **field.metadata)(with_reading)
    return with_reading


def logged(command: Command) -> Command:
    """Adds --verbose. Without it, a terminal shows progress."""

    @click.option("--verbose", "-v", is_flag=True, help="Print each statement and its time.")
    @functools.wraps(command)
    def with_log(verbose: bool, **given: Any) -> None:
        level = logging.DEBUG if verbose else logging.INFO if sys.stderr.isatty() else logging.WARNING
        logger, handler = logging.getLogger("sqlenc"), _Messages(level)
        previous = logger.level
        logger.setLevel(level)
        logger.addHandler(handler)
        try:
            command(**given)
        finally:
            handler.stop()
            logger.removeHandler(handler)
            logger.setLevel(previous)

    return with_log


def location(command: Command) -> Command:
    """Adds the options that give the keyword arguments of Encoder and load."""
    return db(schema(dialect(memory_limit(logged(command)))))


class _Messages(logging.Handler):
    """Warnings as lines, and the step in hand as a bar, which only a terminal gets."""

    bar: Any = None

    def emit(self, record: logging.LogRecord) -> None:
        if progress := getattr(record, "progress", None):
            if self.level == logging.INFO:
                self._advance(record.getMessage(), *progress)
        else:
            self.stop()
            say(record.getMessage())

    def _advance(self, doing: str, done: int, total: int) -> None:
        if done == total:
            self.stop()
            return
        if self.bar is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

            columns = SpinnerColumn(), BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
            self.bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
            self.bar.add_task(doing)
            self.bar.start()
        self.bar.update(0, description=doing, completed=done, total=total)

    def stop(self) -> None:
        if self.bar is not None:
            self.bar.stop()
            self.bar = None


def say(message: str) -> None:
    """Standard output is for results alone."""
    click.echo(message, err=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def command_line(*words: str, db: str, schema: str | None = None, **_: object) -> str:
    """A command that the user can paste. A URL is never repeated, as it may hold a password."""
    explicit = click.get_current_context().get_parameter_source("db") == click.core.ParameterSource.COMMANDLINE
    where = ["--db", "URL" if "://" in db else db] * explicit + (["--schema", schema] if schema else [])
    return shlex.join(["sqlenc", *words, *where])


def print_table(rows: list[list[str]]) -> None:
    widths = [max(len(row[place]) for row in rows) for place in range(len(rows[0]))]
    for row in rows:
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
