"""The command line. A command parses its arguments, calls the store, and prints."""

import io
import sys
from contextlib import suppress
from typing import Any, override

import click

from searchstore.commands import inspecting, measuring, searching, upkeep, writing
from searchstore.commands.output import harmless
from searchstore.errors import SearchStoreError

_SECTIONS = {
    "Documents": writing.COMMANDS,
    "Searching": searching.COMMANDS,
    "Looking inside": inspecting.COMMANDS,
    "Measuring": measuring.COMMANDS,
    "Upkeep": upkeep.COMMANDS,
}


class _Main(click.Group):
    @override
    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except SearchStoreError as error:
            raise click.ClickException(harmless(str(error))) from error
        except OSError as error:
            if isinstance(error, BrokenPipeError):
                raise
            with suppress(OSError):
                sys.stdout.close()  # What it still holds cannot be written at exit either.
            raise click.ClickException(harmless(f"{error.filename or 'cannot write'}: {error.strerror}")) from error
        except MemoryError:
            raise click.ClickException("out of memory; nothing was changed") from None

    @override
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{each.name:9}", each.get_short_help_str(70)) for each in commands])


@click.group("searchstore", _Main, commands=[command for commands in _SECTIONS.values() for command in commands])
@click.version_option(package_name="searchstore")
def main() -> None:
    """A search store in one SQLite file, ranked by SQL over plain tables.

    \b
      searchstore add products.csv
      searchstore search "wireless headphones" --where 'price<=200'
    """
