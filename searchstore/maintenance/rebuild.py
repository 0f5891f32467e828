"""Builds an index from stored documents: the store's own, to reindex or repair it, or another store's."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import orjson
import sqlalchemy as sa

from searchstore.analysis import DEFAULT_ANALYZER
from searchstore.database import Database, Schema, Select, Transaction
from searchstore.database.opening import looks_like_url
from searchstore.database.statements import json_array
from searchstore.documents import record
from searchstore.errors import DatabaseError, DocumentError
from searchstore.index.settings import write_model, write_settings
from searchstore.index.state import begin_change, read_state
from searchstore.index.stored import Stored, stored_pages
from searchstore.index.write import Origin, Writer, open_writer
from searchstore.index.write.apply import delete_documents
from searchstore.results import Progress
from searchstore.tables import VIEWS


def reindex(
    transaction: Transaction, fields: Mapping[str, float] | None, analyzer: str | None, progress: Progress
) -> None:
    """None keeps a setting as it is, and empty `fields` searches every key."""
    schema, state = transaction.schema, begin_change(transaction)
    write_settings(
        transaction, state.declared if fields is None else fields, analyzer or state.analyzer_name or DEFAULT_ANALYZER
    )
    for table in schema.derived:
        transaction.run(table.delete())
    ((highest,),) = transaction.run(sa.select(sa.func.max(schema.documents.c.id)))
    transaction.run(
        schema.store.update().values(doc_count=0, total_length=0, last_doc_id=max(highest or 0, state.last_doc_id))
    )
    with open_writer(transaction) as target:
        for page in stored_pages(transaction):
            transaction.change(delete_documents, ids=json_array([stored.id for stored in page]))
            _append(target, page)
            progress(len(page))


def repair(transaction: Transaction) -> list[str]:
    """Put back what a reindex takes for granted, then reindex. Returns what had to be guessed."""
    schema, guesses = transaction.schema, []
    for table in schema.metadata.sorted_tables:
        transaction.create(table)
    transaction.execute(f"DROP VIEW IF EXISTS {schema.prefix}{VIEWS[0]}")
    transaction.execute(schema.view_definition)
    rows = transaction.run(sa.select(schema.store.c.last_doc_id))
    counts = {
        "doc_count": 0,
        "total_length": 0,
        "last_doc_id": max(0, rows[0][0]) if rows and isinstance(rows[0][0], int) else 0,
    }
    transaction.run(
        schema.store.update().values(counts)
        if rows
        else schema.store.insert().values(id=1, version=0, fields_declared=1, **counts)
    )
    if not rows:
        guesses.append("the analyzer and the model were lost, and only the fields that are left are searched")
    for id_, name, weight in transaction.run(sa.select(schema.fields)):
        if not (isinstance(weight, int | float) and weight > 0):
            transaction.run(schema.fields.update().where(schema.fields.c.id == id_).values(weight=1))
            guesses.append(f"the weight of {name!r} was lost, and is now 1")
    try:
        state = read_state(transaction)
    except DatabaseError:
        transaction.run(schema.store.update().values(model=sa.null()))
        state = read_state(transaction)
        guesses.append("the default model was lost, and is now bm25")
    if state.fields_declared and transaction.run(_select_orphan(schema)):
        guesses.append(f"a field may have been lost; only {', '.join(state.fields)} are searched")
    reindex(transaction, None, None, lambda count: None)
    return [f"{guess}; `reindex` changes that" for guess in guesses]


def drop_unused_fields(transaction: Transaction) -> None:
    """The name of a field that was never declared comes from a document, and must not outlive it."""
    schema = transaction.schema
    if not begin_change(transaction).fields_declared:
        transaction.run(schema.fields.delete().where(schema.fields.c.id.not_in(sa.select(schema.postings.c.field_id))))


def copy(source: Transaction, destination: Transaction, progress: Progress) -> int:
    state = read_state(source)
    there = begin_change(destination)
    if there.doc_count or (
        there.analyzer_name and (there.analyzer_name, there.declared) != (state.analyzer_name, state.declared)
    ):
        raise DatabaseError(f"{destination.name} already holds documents or other settings; copy to a new store")
    write_settings(destination, state.declared, state.analyzer_name or DEFAULT_ANALYZER)
    write_model(destination, state.model)
    with open_writer(destination) as target:
        for page in stored_pages(source):
            _append(target, page)
            progress(len(page))
    return state.doc_count


def backup(database: Database, given: str | Path) -> None:
    """The copy appears under its name only when it is whole."""
    database.refuse_inside_transaction("backup")
    if looks_like_url(given):
        raise DatabaseError("backup writes a file; use `copy` to move the store to a database server")
    if os.path.lexists(path := Path(given).expanduser()):
        raise DatabaseError(f"{path} exists already; remove it, or choose another name")
    partial = path.with_name(f".backup-{os.urandom(4).hex()}")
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


def _select_orphan(schema: Schema) -> Select:
    return (
        sa.select(schema.postings.c.field_id)
        .where(schema.postings.c.field_id.not_in(sa.select(schema.fields.c.id)))
        .limit(1)
    )
