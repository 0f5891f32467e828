"""Moves a source that the user says has moved, and forgets one that is no longer wanted."""

from copy import replace
from pathlib import Path

from searchstore.database import Database, Transaction
from searchstore.documents import FILE, PASSAGE, Document, record
from searchstore.index.stored import decoded, parts_of
from searchstore.index.write import Writer, open_writer
from searchstore.ingest.owned import owned_by
from searchstore.ingest.sources import PIPE, SyncedSource, forget_source, is_within, read_sources, save_source
from searchstore.readers.files import file_id


def origin_of(path: str | Path) -> str:
    """The origin that a path stands for, whether or not it exists."""
    return file_id(Path(path).expanduser().resolve())


def moved_path(path: str, old: str, new: str) -> str:
    """Where a path is after a move. One outside the old place stays as it is."""
    return new.rstrip("/") + path[len(old.rstrip("/")) :] if is_within(path, old) else path


def moved_source(source: SyncedSource, old: str, new: str) -> SyncedSource:
    table = replace(source.table, home=source.table.home or str(Path(source.origin)))
    return replace(source, origin=moved_path(source.origin, old, new), mounts=[], stamp=None, table=table)


def move(writer: Writer, old: str, new: str) -> None:
    """Move the source at `old`, and any sources inside it. A file's id is its path, so it changes too."""
    transaction = writer.transaction
    for origin, source in read_sources(transaction).items():
        if is_within(origin, old):
            moved = moved_source(source, old, new)
            _hand_over(transaction, origin, moved.origin)
            forget_source(transaction, origin)
            save_source(transaction, moved)
            for key in owned_by(transaction, moved.origin):
                if is_within(key, origin) and not is_within(key, moved.origin):
                    _rename(writer, key, moved_path(key, old, new))
    writer.flush()


def _hand_over(transaction: Transaction, old: str, new: str) -> None:
    documents = transaction.schema.documents
    transaction.run(documents.update().where(documents.c.origin == old).values(origin=new))


def _rename(writer: Writer, key: str, new_key: str) -> None:
    parts = parts_of(writer.transaction, key)
    writer.put(key, [])
    for number, part in enumerate(parts):
        renamed = record(_with_path(decoded(part.body), key, new_key))
        writer.put(renamed.key if number else new_key, [renamed], part.owner)


def _with_path(document: Document, old: str, new: str) -> Document:
    document["id"] = new + document["id"].removeprefix(old)
    if FILE in document:
        document["path"] = new
    if PASSAGE in document:
        document[PASSAGE]["source"] = new
    return document


def forget(database: Database, path: str | Path) -> int:
    """Remove all that was synced from a folder or a file, which need not exist any more."""
    with database.writing() as transaction:
        sources = read_sources(transaction)
        is_pipe = str(path).startswith(PIPE) and str(path) in sources
        place = str(path) if is_pipe else origin_of(path)
        keys: list[str] = []
        for origin, source in sources.items():
            if is_within(origin, place):
                keys += owned_by(transaction, origin)
                forget_source(transaction, origin)
            elif source.is_folder and is_within(place, origin):
                keys += [key for key in owned_by(transaction, origin) if is_within(key, place)]
        with open_writer(transaction) as writer:
            for key in keys:
                writer.put(key, [])
    return len(keys)
