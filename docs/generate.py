"""Writes commands.md from the commands themselves."""

from collections.abc import Iterator
from pathlib import Path

import click

from searchstore.commands import main

SHARED = ("db", "table_prefix", "schema", "timeout", "help")


def sections(command: click.Command, parent: click.Context | None = None) -> Iterator[str]:
    context = click.Context(command, parent, command.name, terminal_width=110)
    text = click.HelpFormatter(width=110)
    command.format_usage(context, text)
    command.format_help_text(context, text)
    if records := options(command, context, shared=False):
        with text.section("Options"):
            text.write_dl(records)
    if parent and not isinstance(command, click.Group):
        yield f"## {context.command_path}\n\n```text\n{text.getvalue()}```\n"
    for each in command.commands.values() if isinstance(command, click.Group) else ():
        yield from sections(each, context)


def options(command: click.Command, context: click.Context, shared: bool) -> list[tuple[str, str]]:
    chosen = (each for each in command.params if isinstance(each, click.Option) and (each.name in SHARED) == shared)
    return [record for each in chosen if (record := each.get_help_record(context))]


def reference() -> str:
    stats, text = main.commands["stats"], click.HelpFormatter(width=110)
    text.write_dl(options(stats, click.Context(stats), shared=True))
    opening = f"""# Commands

Run them as `searchstore`, `python -m searchstore`, or `python cli.py` in a checkout. Results go to standard output, and
progress and messages to standard error. Only `init`, `add`, `sync`, `copy` and `search --from` create a store. In a
pipe, a hit is one line: its id, score and snippet, between tabs. Every command takes:

```text
{text.getvalue()}```
"""
    return "\n".join([opening, *sections(main)])


if __name__ == "__main__":
    Path(__file__).with_name("commands.md").write_text(reference(), "utf-8")
