"""Writes commands.md and api.md from the code itself."""

import annotationlib
import dataclasses
import inspect
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, is_typeddict

import click

import searchstore
from searchstore.commands import main

PUBLIC = {
    "searchstore": sorted(searchstore.__all__, key=lambda name: (name != "SearchStore", name.endswith("Error"), name)),
    "searchstore.readers": ["read_documents"],
    "searchstore.web": ["create_app"],
    "searchstore.mcp": ["create_server"],
    "searchstore.integrations.orm": ["track", "Tracker"],
    "searchstore.integrations.django": ["track", "search", "store_for", "SearchAdminMixin"],
    "searchstore.integrations.langchain": ["SearchStoreRetriever", "SearchStoreVectorStore"],
}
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

| exit status | meaning |
|---|---|
| 0 | It worked. A search with no hits counts as that, and so does a sync that only skipped files |
| 1 | An error, a source or a file that `sync` could not read, a problem that `check` found, or Ctrl-C |
| 2 | The command line itself is wrong |
| 143 | It was stopped by SIGTERM |
"""
    return "\n".join([opening, *sections(main)])


def signature(name: str, function: Callable[..., object]) -> str:
    """A function's parameters with their defaults. The types are in the source."""
    given = inspect.signature(function, annotation_format=annotationlib.Format.STRING).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in given if each.name not in ("self", "cls")]
    return name + re.sub(r"<function (\w+) at \w+>", r"\1", str(inspect.Signature(bare)))


def summary(thing: object) -> str:
    return " ".join((thing.__doc__ or "").split())


def described(name: str, thing: Any) -> Iterator[str]:
    if not isinstance(thing, type):
        called = signature(name, thing) if inspect.isfunction(thing) else name
        yield f"### `{called}`\n\n{summary(thing) if inspect.isfunction(thing) else 'A type.'}\n"
        return
    yield f"### `{name}`\n\n{summary(thing)}\n"
    if dataclasses.is_dataclass(thing) or is_typeddict(thing):
        yield f"Fields: {', '.join(f'`{each}`' for each in thing.__annotations__ if not each.startswith('_'))}.\n"
    elif "__init__" in vars(thing) and not getattr(thing, "_is_protocol", False):
        yield f"`{signature(name, thing.__init__)}`\n"
    lines = []
    owners = [each for each in thing.__mro__[::-1] if each.__module__.startswith("searchstore")]
    for member, value in (item for owner in owners for item in vars(owner).items()):
        if member.startswith("_") or (
            hasattr(value, "__wrapped__") and name == "AsyncSearchStore" and member != "transaction"
        ):
            continue
        if inspect.isfunction(value):
            lines.append(f"- `{signature(member, value)}` {summary(value)}".rstrip())
        elif isinstance(value, property | cached_property):
            lines.append(f"- `{member}` {summary(value)}".rstrip())
    yield from ["\n".join(lines) + "\n"] if lines else ()


def api() -> str:
    parts = ["# API\n\nEvery public name. `AsyncSearchStore` also has the other methods of `SearchStore`, awaited.\n"]
    for module, names in PUBLIC.items():
        parts.append(f"## {module}\n")
        parts += [part for name in names for part in described(name, getattr(import_module(module), name))]
    return "\n".join(parts)


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(api(), "utf-8")
    Path(__file__).with_name("commands.md").write_text(reference(), "utf-8")
