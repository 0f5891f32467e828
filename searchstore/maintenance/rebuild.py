"""Builds an index from stored documents: the store's own, to reindex or repair it, or another store's."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import orjson
import sqlalchemy as sa

from searchstore.analysis import DEFAULT_ANALYZER
from searchstore.database import Database, Transaction
from searchstore.database.schema import json_array
from searchstore.documents import record
from searchstore.errors import DatabaseError, DocumentError
from searchstore.index.settings import write_model, write_settings
from searchstore.index.state import begin_change, read_state
from searchstore.index.stored import Stored, stored_pages
from searchstore.indexing import Origin, Writer, open_writer
from searchstore.indexing.batches import delete_documents
from searchstore.results import Progress


def reindex(
    transaction: Transaction, fields: Mapping[str, float] | None, analyzer: str | None, progress: Progress
) -> None:
    """None keeps a setting as it is, and empty `fields` searches every key."""
    db, state = transaction.schema, begin_change(transaction)
    write_settings(
        transaction, state.declared if fields is None else fields, analyzer or state.analyzer_name or DEFAULT_ANALYZER
    )
    for table in db.derived:
        transaction.run(table.delete())
    ((highest,),) = transaction.run(sa.select(sa.func.max(db.documents.c.id)))
    transaction.run(
        db.store.update().values(doc_count=0, total_length=0, last_doc_id=max(highest or 0, state.last_doc_id))
    )
    with open_writer(transaction) as target:
        for page in stored_pages(transaction):
            transaction.change(delete_documents, ids=json_array([stored.id for stored in page]))
            _append(target, page)
            progress(len(page))


def repair(transaction: Transaction, progress: Progress) -> None:
    """Put back what a reindex takes for granted, then reindex."""
    db = transaction.schema
    for table in db.metadata.sorted_tables:
        if table is not db.documents:
            transaction.create(table)
    if not transaction.run(sa.select(db.store.c.id)):
        zeros = ("version", "doc_count", "total_length", "last_doc_id", "fields_declared")
        transaction.run(db.store.insert().values(id=1, **dict.fromkeys(zeros, 0)))
    reindex(transaction, None, None, progress)
    transaction.create(db.documents)


def copy(source: Transaction, destination: Transaction, progress: Progress) -> int:
    state = read_state(source)
    if begin_change(destination).doc_count:
        raise DatabaseError(f"{destination.name} already holds documents; copy to a new store")
    write_settings(destination, state.declared, state.analyzer_name or DEFAULT_ANALYZER)
    write_model(destination, state.model)
    with open_writer(destination) as target:
        for page in stored_pages(source):
            _append(target, page)
            progress(len(page))
    return state.doc_count


def backup(database: Database, path: Path) -> None:
    """The copy appears under its name only when it is whole."""
    database.refuse_inside_transaction("backup")
    if path.exists():
        raise DatabaseError(f"{path} exists already; remove it, or choose another name")
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        # The copy is no more readable to others than the store is.
        partial.touch(database.path.stat().st_mode & 0o666 | 0o200 if database.path else 0o666)
        with database.reading() as transaction, transaction.explaining_errors():
            database.schema.dialect.backup(transaction.driver, str(partial))
        partial.rename(path)
    except OSError as error:
        raise DatabaseError(f"cannot write {path}: {error.strerror}") from error
    finally:
        partial.unlink(missing_ok=True)


def _append(target: Writer, page: Iterable[Stored]) -> None:
    for stored in page:
        try:
            document = {**orjson.loads(stored.body), "id": stored.key}
        except (orjson.JSONDecodeError, TypeError):
            raise DocumentError(
                f"the body of document {stored.key!r} is no JSON object; mend or delete its row"
            ) from None
        target.append(record(document), Origin(stored.origin, stored.stamp or "") if stored.origin else None)
