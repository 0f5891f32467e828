"""Commands that put documents in and take them out."""

import sys
from dataclasses import asdict
from typing import Any

import click

from searchstore.commands import options
from searchstore.commands.options import Location, located
from searchstore.commands.output import counted, harmless, json_text, print_json, print_lines, progress, tell
from searchstore.query.filters import parse_expressions
from searchstore.repository import SearchStore
from searchstore.results import ImportReport, SyncReport

Fields = dict[str, float] | None


@click.command()
@located
@options.settings
@options.unindexed
def init(location: Location, **settings: Any) -> None:
    """Create a store with settings.

    \b
      searchstore init --field title=2 --field text --analyzer german
    """
    store = location.open(create=True, **settings)
    if not len(store):
        store.configure(analyzer=store.stats()["analyzer"])
    tell(f"{store.database.name} is ready, with {counted(len(store), 'document')}.")


@click.command()
@located
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, allow_dash=True))
@options.settings
@options.chunk
@click.option("--id", metavar="KEY", help="The key or column that holds the ids. Default: id, _id or ID.")
@click.option("--format", metavar="NAME", help="jsonl, json, csv, tsv, xlsx, trec, text, markdown, html or pdf.")
@click.option("--encoding", metavar="NAME", help="Such as cp949. Default: detected.")
@click.option("--delimiter", metavar="CHARACTER", help="Of a table. Default: detected.")
@click.option("--header", metavar="ROW", type=int, help="The row that names a table's columns. Default: detected.")
@click.option("--string", "strings", metavar="COLUMN", multiple=True, help="Keep a column as text. Repeatable.")
@click.option(
    "--number", "numbers", metavar="COLUMN", multiple=True, help="Read a column's numbers as such. Repeatable."
)
@click.option("--skip-bad", is_flag=True, help="Add the good rows, and list the bad ones.")
@options.as_json
def add(
    location: Location, files: tuple[str, ...], fields: Fields, analyzer: str | None, as_json: bool, **reading: Any
) -> None:
    """Add or replace documents from files, all or none. - is standard input.

    \b
      searchstore add products.csv --id sku --field name=2 --field description
    """
    report = add_files(location.open(create=True), files, fields, analyzer, **reading)
    if as_json:
        print_json(asdict(report))
    else:
        tell(
            f"Added {counted(report.added, 'document')}"
            + (f", skipped {len(report.skipped):,}." if report.skipped else ".")
        )


def add_files(
    store: SearchStore, files: tuple[str, ...], fields: Fields, analyzer: str | None, **reading: Any
) -> ImportReport:
    with progress("documents") as step, store.transaction():  # A failed import leaves no settings behind either.
        store.configure(fields, analyzer)
        report = store.add_files(*files, progress=step, **reading)
    for message in (*report.notes, *(f"Skipped {each}" for each in report.skipped)):
        tell(message)
    return report


@click.command()
@located
@click.argument("folder", type=click.Path(exists=True, file_okay=False))
@options.settings
@options.chunk
@click.option("--glob", metavar="PATTERN", multiple=True, help="Look only at such files, as in '*.md'. Repeatable.")
@click.option("--dry-run", is_flag=True, help="List what would change, and change nothing.")
@options.as_json
def sync(
    location: Location, folder: str, fields: Fields, analyzer: str | None, as_json: bool, dry_run: bool, **choice: Any
) -> None:
    """Make the store agree with a folder.

    \b
      searchstore sync ~/notes --glob '*.md' --chunk 1000
    """
    if dry_run:
        report = _told(location.preview().sync(folder, dry_run=True, **choice))
    else:
        report = sync_folder(location.open(create=True), folder, fields, analyzer, **choice)
    if as_json:
        print_json(asdict(report))
        return
    print_lines(f"{fate} {path}" for path, fate in report.changes.items() if dry_run)
    counts = ", ".join(f"{getattr(report, fate):,} {fate}" for fate in ("added", "updated", "removed", "unchanged"))
    tell(
        counts + (f", {len(report.errors):,} unreadable" if report.errors else "") + (" (dry run)." if dry_run else ".")
    )


def sync_folder(store: SearchStore, folder: str, fields: Fields, analyzer: str | None, **choice: Any) -> SyncReport:
    with progress("files") as step, store.transaction():
        store.configure(fields, analyzer)
        report = store.sync(folder, progress=step, **choice)
    return _told(report)


def _told(report: SyncReport) -> SyncReport:
    for message in (*report.notes, *(f"Could not read {each}" for each in report.errors)):
        tell(message)
    return report


@click.command()
@located
@click.argument("id")
@options.as_json
def get(location: Location, id: str, as_json: bool) -> None:
    """Print a document, as JSON."""
    store = location.open()
    print_json(store[options.known_id(store, id)])


@click.command()
@located
@click.argument("ids", nargs=-1)
@options.where
@click.option("--folder", type=click.Path(), help="A synced folder, which need not exist any more.")
@options.as_json
def delete(location: Location, ids: tuple[str, ...], where: tuple[str, ...], folder: str | None, as_json: bool) -> None:
    """Remove documents, by id, by a filter or by the folder that they came from.

    \b
      searchstore delete --where owner=kim
    """
    if bool(ids) + bool(where) + bool(folder) != 1:
        raise click.UsageError("give either ids or --where or --folder")
    store = location.open()
    ids = tuple(options.known_id(store, id_) for id_ in ids)
    deleted = store.delete_many(ids) if ids else set()
    if folder:
        count = store.delete_folder(folder)
    else:
        count = len(deleted) if ids else store.delete_where(parse_expressions(where) or {})
    missing = [id_ for id_ in ids if id_ not in deleted]
    if as_json:
        print_json({"deleted": count, "missing": missing})
    else:
        tell(f"Deleted {counted(count, 'document')}.")
    if missing:
        raise click.ClickException(harmless(f"there is no document with the id {', '.join(map(repr, missing))}"))


@click.command()
@located
@options.as_json
def export(location: Location, as_json: bool) -> None:
    """Print every document, as JSON Lines that `add` reads back."""
    sys.stdout.writelines(json_text(document) + "\n" for document in location.open().export())
    sys.stdout.flush()


COMMANDS = [init, add, sync, get, delete, export]
