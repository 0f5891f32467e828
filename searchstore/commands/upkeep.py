"""Commands that look after a store, and the one that serves it."""

from contextlib import closing
from dataclasses import asdict
from typing import Any

import click

from searchstore.commands import options
from searchstore.commands.options import Location, located
from searchstore.commands.output import counted, print_json, print_lines, progress, tell
from searchstore.database import connect
from searchstore.errors import BusyError, DatabaseError, NoStoreError
from searchstore.maintenance import copies
from searchstore.reports import CheckReport


@click.command()
@located
@click.option("--repair", is_flag=True, help="Rebuild the index from the documents if anything is wrong.")
@options.as_json
def check(location: Location, repair: bool, as_json: bool) -> None:
    """Recount everything from the documents. Exits with 1 on damage."""
    try:
        report = location.open().check(repair=repair)
    except NoStoreError, BusyError:
        raise
    except DatabaseError as error:
        report = CheckReport([str(error)])
    if as_json:
        print_json({"ok": report.ok, **asdict(report)})
    else:
        print_lines([*(f"repaired: {each}" for each in report.repaired), *(report.problems or ["ok"])])
    if not report.ok:
        raise SystemExit(1)


@click.command()
@located
@options.settings
@options.unindexed
@options.word_lists
@options.embedder
@click.option("--no-embedder", is_flag=True, help="Drop the vectors.")
@click.option("--all-fields", is_flag=True, help="Go back to the default fields.")
def reindex(
    location: Location, fields: dict[str, float] | None, all_fields: bool, no_embedder: bool, **settings: Any
) -> None:
    """Rebuild the index, with other fields, another analyzer or an embedder if given."""
    store = location.open()
    settings = settings | ({"embedder": False} if no_embedder else {})
    with progress("documents") as step:
        store.reindex({} if all_fields else fields, progress=step, **settings)
    tell(f"Reindexed {counted(len(store), 'document')}.")


@click.command()
@located
def compact(location: Location) -> None:
    """Give unused space back, and erase what is left of deleted documents."""
    location.open().compact()
    tell("Compacted.")


@click.command()
@located
@click.argument("path")
def backup(location: Location, path: str) -> None:
    """Copy the SQLite file safely, even while it is being written."""
    location.open().backup(path)
    tell(f"Backed up to {path}.")


@click.command()
@located
@click.argument("backup", type=click.Path(exists=True, dir_okay=False))
def restore(location: Location, backup: str) -> None:
    """Replace the store's contents with a backup's, safely, even while it is served."""
    # A store that is damaged or missing does not open, so only its database is reached.
    database = connect(
        location.db, location.table_prefix, location.schema, read_only=False, create=True, timeout=location.timeout
    )
    with closing(database), progress("documents") as step:
        count = copies.restore(database, backup, step)
    tell(f"Restored {counted(count, 'document')}.")


@click.command()
@located
def upgrade(location: Location) -> None:
    """Bring the store up to this release, as any opening for writing does."""
    store = location.open()
    store.analyze("")
    tell(f"{store._unscoped.name} is up to date.")


@click.command()
@located
@click.argument("destination", metavar="PATH_OR_URL")
@click.option("--to-table-prefix", help="The new store's prefix. Default: this one's.")
@click.option("--to-schema", help="The new store's PostgreSQL schema.")
def copy(location: Location, destination: str, to_table_prefix: str | None, to_schema: str | None) -> None:
    """Copy documents and settings to a new store, in SQLite or PostgreSQL."""
    with progress("documents") as step:
        count = location.open().copy(destination, table_prefix=to_table_prefix, schema=to_schema, progress=step)
    tell(f"Copied {counted(count, 'document')}.")


@click.command()
@located
@click.option("--host", default="127.0.0.1", show_default=True, help="Any address but loopback needs a token.")
@click.option("--port", default=8000, type=click.IntRange(0, 65535), show_default=True, help="0 takes a free one.")
@click.option("--token", envvar="SEARCHSTORE_TOKEN", help="What clients must send. Default: $SEARCHSTORE_TOKEN.")
@options.scope
def serve(location: Location, host: str, port: int, token: str | None, where: tuple[str, ...]) -> None:
    """Serve a read-only search page and a JSON API."""
    from searchstore.web import serve

    serve(location.open_scoped(where), host, port, token, lambda url: tell(f"Serving on {url} (Ctrl-C stops it)"))


@click.command()
@located
@options.scope
def mcp(location: Location, where: tuple[str, ...]) -> None:
    """Let a language model search and read the store, by MCP on standard input and output."""
    from searchstore.mcp import create_server

    create_server(location.open_scoped(where)).run()


COMMANDS = [check, reindex, compact, backup, restore, upgrade, copy, serve, mcp]
