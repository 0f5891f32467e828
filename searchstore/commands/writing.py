"""Commands that put documents in and take them out."""

import json
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from typing import Any

import click

from searchstore.commands import options
from searchstore.commands.options import Location, located, stacked
from searchstore.commands.output import counted, harmless, json_text, print_json, print_lines, progress, tell
from searchstore.errors import BusyError, InputError, NoStoreError
from searchstore.query.filters import parse_expressions
from searchstore.reports import ImportReport, SyncReport
from searchstore.repository import SearchStore

_SETTINGS = ("fields", "analyzer", "unindexed", "embedder")
_WATCH_SECONDS = 1
_KEYS_SHOWN = 12


@click.command()
@located
@options.settings
@options.unindexed
@options.word_lists
@options.embedder
def init(location: Location, **settings: Any) -> None:
    """Create a store with settings.

    \b
      searchstore init --field title=2 --field text --analyzer german
    """
    store = location.open(create=True, **settings)
    if not len(store):
        store.configure(analyzer=store.stats()["analyzer"])
    tell(f"{store._unscoped.name} is ready, with {counted(len(store), 'document')}.")


_reading = stacked(
    options.settings,
    options.unindexed,
    options.embedder,
    options.chunk,
    click.option("--id", metavar="KEY", help="The key or column that holds the ids. Default: id, _id or ID."),
    click.option("--id-prefix", metavar="TEXT", help="Begins each row's id, to keep the ids of two tables apart."),
    click.option(
        "--format", metavar="NAME", help="Such as jsonl, csv, markdown, or lines for a log. Default: detected."
    ),
    click.option("--encoding", metavar="NAME", help="Such as cp949. Default: detected."),
    click.option("--delimiter", metavar="CHARACTER", help="Of a table. Default: detected."),
    click.option("--header", metavar="ROW", type=int, help="The row that names a table's columns. Default: detected."),
    click.option("--string", "strings", metavar="COLUMN", multiple=True, help="Keep a column as text. Repeatable."),
    click.option(
        "--number", "numbers", metavar="COLUMN", multiple=True, help="Read a column's numbers as such. Repeatable."
    ),
    click.option(
        "--dates", type=click.Choice(["dmy", "mdy"]), help="Whether day or month is first. Default: detected."
    ),
)


@click.command()
@located
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, allow_dash=True))
@_reading
@click.option("--skip-bad", is_flag=True, help="Add the good rows, and list the bad ones.")
@click.option("--follow", is_flag=True, help="Go on adding a pipe's or a growing file's rows, until Ctrl-C.")
@options.as_json
def add(location: Location, files: tuple[str, ...], follow: bool, as_json: bool, **reading: Any) -> None:
    """Add or replace documents from files, all or none. - is standard input.

    \b
      searchstore add products.csv --id sku --field name=2 --field description
      journalctl -f | searchstore add - --follow
    """
    if follow and files[1:]:
        raise click.UsageError("--follow takes one file")
    store = location.open(create=True)
    settings = {name: reading.pop(name) for name in _SETTINGS}
    reading["id_prefix"] = reading["id_prefix"] or ""
    report = _followed(store, files[0], settings, **reading) if follow else add_files(store, files, settings, **reading)
    if as_json:
        print_json(asdict(report))
        return
    tell(
        f"Added {counted(report.added, 'document')}"
        + (f", skipped {len(report.skipped):,}." if report.skipped else ".")
    )
    tell(" ".join([f"{report.new:,} new, {report.replaced:,} replaced.", *_key_lists(report)]))


def _key_lists(report: ImportReport | SyncReport) -> list[str]:
    return [
        f"{label}: {', '.join(keys[:_KEYS_SHOWN])}{', …' if keys[_KEYS_SHOWN:] else ''}."
        for label, keys in (("Searched", report.searched), ("Not searched", report.unsearched))
        if keys
    ]


def add_files(store: SearchStore, files: tuple[str, ...], settings: dict[str, Any], **reading: Any) -> ImportReport:
    with progress("documents") as step, _configured(store, settings):
        report = store.add_files(*files, progress=step, **reading)
    return _with_notes(report)


@contextmanager
def _configured(store: SearchStore, settings: dict[str, Any]) -> Iterator[None]:
    """A failed first import leaves no settings behind. Embedding is too slow to do under the lock that this takes."""
    is_first = any(settings.values()) and not settings.get("embedder") and not len(store)
    with store.transaction() if is_first else nullcontext():
        store.configure(**settings)
        yield


def _followed(store: SearchStore, file: str, settings: dict[str, Any], **reading: Any) -> ImportReport:
    """The first Ctrl-C or SIGTERM ends the feed once the rows that have come are committed."""
    store.configure(**settings)
    stop = threading.Event()
    numbers = (signal.SIGINT, signal.SIGTERM)
    usual = {number: signal.getsignal(number) for number in numbers}

    def finish(number: int = 0, frame: object = None) -> None:
        stop.set()
        for each in numbers:
            signal.signal(each, usual[each])

    try:
        for number in numbers:
            signal.signal(number, finish)
        with progress("documents") as step:
            return _with_notes(store.follow(file, stop=stop, progress=step, **reading))
    finally:
        finish()


def _with_notes(report: ImportReport) -> ImportReport:
    for message in (*report.notes, *(f"Skipped {each}" for each in report.skipped)):
        tell(message)
    return report


@click.command()
@located
@click.argument("source", required=False, type=click.Path(allow_dash=True, readable=False))
@_reading
@click.option("--glob", metavar="PATTERN", multiple=True, help="Look only at such files, as in '*.md'. Repeatable.")
@click.option("--exclude", metavar="PATTERN", multiple=True, help="Leave out such files or folders. Repeatable.")
@click.option("--skip-bad/--no-skip-bad", default=None, help="Sync the good rows, and list the bad ones.")
@click.option("--moved-from", metavar="PATH", help="Where this source was before.")
@click.option("--force", is_flag=True, help="Go on with a sync that would remove most of a source.")
@click.option("--dry-run", is_flag=True, help="List what would change, and change nothing.")
@click.option("--watch", is_flag=True, help="Sync again whenever something changes, until Ctrl-C.")
@click.option("--list-skipped", is_flag=True, help="List the files that are passed over, with the reason.")
@click.option("--quiet", is_flag=True, help="Print only errors, and what was dropped.")
@options.as_json
def sync(
    location: Location,
    source: str | None,
    dry_run: bool,
    watch: bool,
    list_skipped: bool,
    quiet: bool,
    as_json: bool,
    **choice: Any,
) -> None:
    """Make the store agree with a folder or a table, or with every source so far.

    - is a table on standard input. A source keeps its options for the next time. The status is 1 if a source was
    stopped, or a file could not be read.

    \b
      searchstore sync ~/notes --glob '*.md' --chunk 1000
      searchstore sync products.csv --id sku --watch
    """
    if watch and (source == "-" or choice["force"]):
        raise click.UsageError("--watch cannot go with --force or standard input")
    is_there = source == "-" or bool(source and os.path.exists(source))  # noqa: PTH110
    try:
        store = location.preview() if dry_run else location.open(create=is_there)
    except NoStoreError:
        if source and not is_there:
            raise click.BadParameter(f"{harmless(source)} does not exist", param_hint="SOURCE") from None
        raise
    settings = {name: choice.pop(name) for name in _SETTINGS}
    told = None
    while True:
        try:
            report = sync_source(store, source, {} if dry_run else settings, dry_run=dry_run, **choice)
        except (InputError, BusyError) as error:
            if told is None:
                raise
            report = SyncReport(errors=[str(error)])  # A file that is being saved is read on a later round.
        if report.changes or report.errors != told:
            tell_troubles(report, quiet)
            if as_json:
                print_json(asdict(report))
            elif not quiet:
                _print_sync(report, dry_run, list_skipped)
        if not watch:
            raise SystemExit(1 if report.errors else 0)
        told = report.errors
        choice["moved_from"] = None
        time.sleep(_WATCH_SECONDS)


def sync_source(store: SearchStore, source: str | None, settings: dict[str, Any], **choice: Any) -> SyncReport:
    with progress("documents") as step, _configured(store, settings):
        return store.sync(source, progress=step, **choice)


def tell_troubles(report: SyncReport, quiet: bool = False) -> None:
    for message in report.dropped if quiet else report.notes:
        tell(message)
    for message in report.errors:
        tell(f"Could not sync {message}")


def _print_sync(report: SyncReport, dry_run: bool, list_skipped: bool) -> None:
    print_lines(f"{fate} {path}" for path, fate in report.changes.items() if dry_run)
    print_lines(
        f"skipped {path} ({reason})" for reason, paths in report.skipped.items() for path in paths if list_skipped
    )
    counts = ", ".join(f"{getattr(report, fate):,} {fate}" for fate in ("added", "updated", "removed", "unchanged"))
    if report.errors:
        counts += f", {len(report.errors):,} failed"
    tell(counts + (" (dry run)." if dry_run else "."))
    if report.unsearched:
        tell(" ".join(_key_lists(report)))
    if report.skipped:
        reasons = ", ".join(f"{len(paths):,} {reason}" for reason, paths in report.skipped.items())
        tell(f"Skipped: {reasons}{'' if list_skipped else ' (--list-skipped names them)'}.")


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
@click.argument("id")
@click.argument("changes", metavar="JSON")
def update(location: Location, id: str, changes: str) -> None:
    """Change some keys of a document.

    \b
      searchstore update a1 '{"price": 149}'
    """
    try:
        parsed = json.loads(changes)
    except ValueError as error:
        raise click.BadParameter(f"it is not valid JSON: {error}", param_hint="JSON") from None
    store = location.open()
    store.update(options.known_id(store, id), parsed)
    tell("Updated 1 document.")


@click.command()
@located
@click.argument("ids", nargs=-1)
@options.where
@click.option("--folder", type=click.Path(), help="A synced folder or file, which need not exist any more.")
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


COMMANDS = [init, add, sync, get, update, delete, export]
