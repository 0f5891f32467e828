"""Makes a store agree with a folder or a file, or with every source that it knows."""

import os
import stat
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from searchstore.database import Database
from searchstore.errors import InputError
from searchstore.index.write import Writing, open_writer
from searchstore.ingest.folders import FolderSync
from searchstore.ingest.mirror import stamps, synced_by_others
from searchstore.ingest.rows import TableSync
from searchstore.ingest.sources import Source, forget_source, inode_of, read_sources
from searchstore.readers.files import file_id
from searchstore.results import Progress, SyncReport


def sync(
    database: Database, writing: Writing, path: Path, options: Mapping[str, Any], dry_run: bool, progress: Progress
) -> SyncReport:
    """An option that is not given stays as it was the last time."""
    try:
        mode = path.stat().st_mode
    except OSError as error:
        raise InputError(f"{path} is not a folder or a file ({error.strerror}); nothing was changed") from error
    if not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)) or str(path := path.resolve()) in database.files:
        raise InputError(f"{path} is not a folder or a file of documents; nothing was changed")
    home = str(database.path.parent) if database.path else None
    source = Source(file_id(path), stat.S_ISDIR(mode), dict(options), inode_of(path), home)
    with ExitStack() as stack:
        kind = FolderSync if source.is_folder else TableSync
        return kind(database, path, source, None if dry_run else lambda: stack.enter_context(writing()), progress).run()


def sync_all(database: Database, writing: Writing, dry_run: bool, progress: Progress) -> SyncReport:
    """Each source is a transaction of its own. One that is missing is reported, and keeps its documents."""
    with database.reading() as transaction:
        sources = read_sources(transaction)
    if not sources:
        raise InputError(f"{database.name} mirrors no folder or file yet; name one to sync")
    total = SyncReport()
    for source in sources.values():
        beside = source.place_beside(database.path)
        path = beside if beside and os.path.exists(beside) else Path(source.origin)  # noqa: PTH110
        try:
            total.include(
                sync(database, writing, path, source.options, dry_run, progress),
                f"{path}/" if source.is_folder else f"{path}:",
            )
        except InputError as error:
            total.errors.append(str(error))
    return total


def forget(database: Database, path: Path) -> int:
    """Remove all that was synced from a folder or a file, which need not exist any more."""
    name = file_id(path.resolve())
    with database.writing() as transaction:
        keys = stamps(transaction, name).keys() | synced_by_others(transaction, name)
        for origin in read_sources(transaction):
            if Path(origin).is_relative_to(name):
                forget_source(transaction, origin)
        with open_writer(transaction) as target:
            for key in keys:
                target.put(key, [])
    return len(keys)
