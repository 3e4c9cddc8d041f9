"""The command line. Each command is one library call plus formatting; the library is imported only once one runs."""

import signal
import sys
from typing import Any

import click

from sqlenc.cli import exports, mappings, models, rows, serving, specs
from sqlenc.errors import SqlencError, without_passwords

_DATABASES = ("--db", "--to")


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


for command in (
    specs.init,
    rows.fit,
    rows.transform,
    rows.update,
    models.rollback,
    models.report,
    mappings.mapping,
    serving.export,
    exports.sql,
    exports.dbt,
    models.list_models,
    models.show,
    models.copy,
    models.drop,
    models.check,
    specs.schema,
):
    commands.add_command(command)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop cleans up as Ctrl-C does
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8")  # specs, SQL and rows are UTF-8 wherever they are redirected
    commands(prog_name="sqlenc")
