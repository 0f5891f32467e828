"""Copies of a store: to another store, to a backup file, and from one."""

import os
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa

from searchstore.database import Database, Transaction, connect
from searchstore.database.opening import looks_like_url
from searchstore.errors import DatabaseError
from searchstore.index.settings import Settings, write_settings
from searchstore.index.state import begin_change, begin_epoch, read_state
from searchstore.index.stored import stored_pages
from searchstore.index.write import open_writer
from searchstore.maintenance.rebuild import append_stored, prepare_to_rebuild, upgrade
from searchstore.reports import Progress, unwatched

_CARRIED_OVER = ("model", "synonyms", "embedder", "last_doc_id")


def copy(source: Transaction, destination: Transaction, progress: Progress) -> int:
    there = begin_change(destination)
    settings = Settings.of(read_state(source))
    if there.doc_count or (there.analyzer_name and Settings.of(there) != settings):
        raise DatabaseError(f"{destination.name} already holds documents or other settings; copy to a new store")
    return _replace_contents(source, destination, progress)


def _replace_contents(source: Transaction, destination: Transaction, progress: Progress) -> int:
    ours = source.schema
    theirs = destination.schema
    state = read_state(source)
    there = begin_change(destination)
    begin_epoch(destination)
    for table in (*theirs.derived, theirs.vectors, theirs.sources, theirs.documents):
        destination.run(table.delete())
    write_settings(destination, there, Settings.of(state))
    (carried,) = source.run(sa.select(*(ours.store.c[name] for name in _CARRIED_OVER)))
    settings = {name: sa.null() if value is None else value for name, value in zip(_CARRIED_OVER, carried, strict=True)}
    destination.run(theirs.store.update().values(doc_count=0, total_length=0, **settings))
    _copy_rows(source, sa.select(ours.sources), destination, theirs.sources)
    with open_writer(destination) as target:
        for page in stored_pages(source):
            append_stored(target, page)
            vectors = sa.select(ours.vectors).where(ours.vectors.c.doc_id.between(page[0].id, page[-1].id))
            _copy_rows(source, vectors, destination, theirs.vectors)
            progress(len(page))
    return state.doc_count


def _copy_rows(source: Transaction, found: sa.ClauseElement, destination: Transaction, table: sa.Table) -> None:
    if rows := source.run(found):
        destination.insert(table, dict(zip(table.c.keys(), zip(*rows, strict=True), strict=True)))


def backup(database: Database, given: str | Path) -> None:
    """The copy appears under its name only when it is whole."""
    database.refuse_inside_transaction("backup")
    if looks_like_url(given):
        raise DatabaseError("backup writes a file; use `copy` to move the store to a database server")
    path = Path(given).expanduser()
    if os.path.lexists(path):
        raise DatabaseError(f"{path} exists already; remove it, or choose another name")
    partial = path.with_name(f".backup-{os.urandom(4).hex()}")
    try:
        # The copy is no more readable to others than the store is.
        partial.touch(database.path.stat().st_mode & 0o666 | 0o200 if database.path else 0o666)
        database.backup(partial)
        partial.rename(path)
    except OSError as error:
        raise DatabaseError(f"cannot write {path}: {error.strerror}") from error
    finally:
        partial.unlink(missing_ok=True)


def restore(database: Database, given: str | Path, progress: Progress = unwatched) -> int:
    """Replace the store's contents in one transaction. The backup may be of an older format, and is left as it is."""
    database.refuse_inside_transaction("restore")
    database.refuse_if_read_only()
    if looks_like_url(given) or Path(given).expanduser().resolve() == database.path:
        raise DatabaseError("restore takes the path of a backup, or of another store's file")
    prefix = database.schema.prefix
    beside = database.path.parent if database.path else None
    with TemporaryDirectory(prefix=".restore-", dir=beside) as folder:
        with closing(connect(given, prefix, read_only=True, create=False, timeout=database.timeout)) as original:
            staged = Path(folder, Path(given).name)
            backup(original, staged)
        with closing(connect(staged, prefix, read_only=False, create=False, timeout=0)) as source:
            source.name = str(given)
            upgrade(source, create=False)
            with source.writing() as transaction:
                if damage := source.schema.dialect.damage(transaction):
                    raise DatabaseError(f"{given} is damaged, so nothing was restored: {damage[0]}")
                count = begin_change(transaction).doc_count
                begin_epoch(transaction)
            if not database.overwrite_with(source):
                upgrade(database, create=True)
                with database.writing() as destination, source.reading() as transaction:
                    prepare_to_rebuild(destination)
                    _replace_contents(transaction, destination, progress)
    return count
