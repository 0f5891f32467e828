"""Builds the index again from the stored documents: to change its settings, to upgrade it, or to repair it."""

import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import orjson
import sqlalchemy as sa

from searchstore.analysis import get_analyzer
from searchstore.database import Database, Schema, Select, Transaction
from searchstore.database.migrate import ensure_current
from searchstore.documents import record
from searchstore.errors import BusyError, DatabaseError, DocumentError, MissingExtraError, SettingsError
from searchstore.fields import MOST_NESTED_FIELDS
from searchstore.index import State
from searchstore.index.settings import Settings, write_settings
from searchstore.index.state import begin_change, begin_epoch, read_state
from searchstore.index.stored import Stored, stored_pages
from searchstore.index.write import Writer, open_writer
from searchstore.reports import Progress, unwatched
from searchstore.tables import VIEWS


def upgrade(database: Database, create: bool) -> None:
    """Bring a store that is being opened to this release's format and analyzer, in one transaction."""
    ensure_current(database, create, _reindex_if_outdated)
    if database.read_only:
        return
    _index_enforced_key(database)
    # `get`, `export`, `delete` and `check` need no analyzer, so a store opens whatever is wrong with that.
    try:
        with database.reading() as transaction:
            state = read_state(transaction)
        if not _is_outdated(state):
            return
    except DatabaseError, MissingExtraError, SettingsError:
        return
    still_usable = state.fingerprint.probe == get_analyzer(state.analyzer_name or "").probe
    with suppress(BusyError) if still_usable else nullcontext(), database.writing() as transaction:
        _reindex_if_outdated(transaction)


def _index_enforced_key(database: Database) -> None:
    """Without this index, enforcement would read every posting for each document that is added or deleted."""
    postings = database.schema.postings
    name = "postings_by_document"
    with database.reading() as transaction:
        enforced = postings.c.doc_id.foreign_keys and database.schema.dialect.enforces_foreign_keys(transaction)
        if not enforced or name in transaction.index_names() or postings.name not in transaction.table_names():
            return
    with database.writing() as transaction:
        transaction.execute(f"CREATE INDEX IF NOT EXISTS {name} ON {postings.name} (doc_id)")


def _is_outdated(state: State) -> bool:
    return state.analyzer_name is not None and state.fingerprint.should_yield_to(get_analyzer(state.analyzer_name))


def _reindex_if_outdated(transaction: Transaction) -> None:
    state = begin_change(transaction)
    if not _is_outdated(state):
        return
    with _progress_bar(f"Upgrading {transaction.name}", state.doc_count) as progress:
        try:
            with transaction.savepoint():
                reindex(transaction, Settings(), progress)
        except DocumentError:
            if state.rules.declared or not state.fields:
                raise
            # This release searches more keys by default, and they do not all fit. So the store keeps those it had.
            reindex(transaction, Settings({name: field.weight for name, field in state.fields.items()}), progress)


@contextmanager
def _progress_bar(title: str, documents: int) -> Iterator[Progress]:
    """Even a hidden bar would start a thread and fix the process's start method for multiprocessing."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield unwatched
        return
    from tqdm import tqdm

    bar_type: Any = type("Bar", (tqdm,), {"monitor_interval": 0})
    bar_type.set_lock(threading.RLock())
    with bar_type(desc=title, total=documents, unit=" documents", leave=False) as bar:
        yield bar.update


def reindex(transaction: Transaction, settings: Settings, progress: Progress = unwatched) -> None:
    """Every document keeps its id, and so its vectors."""
    schema = transaction.schema
    state = begin_change(transaction)
    begin_epoch(transaction)
    for table in schema.derived:
        transaction.run(table.delete())
    write_settings(transaction, state, settings)
    ((highest,),) = transaction.run(sa.select(sa.func.max(schema.documents.c.id)))
    last_doc_id = max(highest or 0, state.last_doc_id)
    transaction.run(schema.store.update().values(doc_count=0, total_length=0, last_doc_id=last_doc_id))
    with open_writer(transaction) as target:
        for page in stored_pages(transaction):
            append_stored(target, page)
            progress(len(page))


def append_stored(target: Writer, page: Iterable[Stored]) -> None:
    for stored in page:
        try:
            document = {**orjson.loads(stored.body), "id": stored.key}
        except orjson.JSONDecodeError, TypeError:
            raise DocumentError(
                f"the body of document {stored.key!r} is no JSON object; mend or delete its row"
            ) from None
        target.append(record(document), stored.owner, stored.id)


def repair(transaction: Transaction) -> list[str]:
    """Returns what had to be guessed."""
    guesses = prepare_to_rebuild(transaction)
    reindex(transaction, Settings())
    return [f"{guess}; `reindex` changes that" for guess in guesses]


def prepare_to_rebuild(transaction: Transaction) -> list[str]:
    """Put back the tables and settings that a rebuild takes for granted. Returns what had to be guessed."""
    schema = transaction.schema
    guesses = []
    if schema.definitions - transaction.table_names() - transaction.index_names():
        for table in schema.metadata.sorted_tables:
            transaction.create(table)
    for view in VIEWS:  # One that is there stays, since a user's views and grants may depend on it.
        if schema.prefix + view not in transaction.table_names():
            transaction.execute(schema.view_definition(view))
    last = next((id_ for (id_,) in transaction.run(sa.select(schema.store.c.last_doc_id))), None)
    counts = {
        "doc_count": 0,
        "total_length": 0,
        "changes": 0,
        "last_doc_id": max(0, last) if isinstance(last, int) else 0,
    }
    if last is None:
        transaction.run(schema.store.insert().values(id=1, version=0, fields_declared=1, **counts))
        guesses.append("the analyzer and the model were lost, and only the fields that are left are searched")
    transaction.run(schema.store.update().values(counts))
    transaction.run(schema.fields.update().values(doc_count=0, total_length=0))
    transaction.run(schema.vectors.delete().where(schema.vectors.c.doc_id.not_in(sa.select(schema.documents.c.id))))
    for id_, name, weight, *_ in transaction.run(sa.select(schema.fields)):
        if not (isinstance(weight, int | float) and weight > 0):
            transaction.run(schema.fields.update().where(schema.fields.c.id == id_).values(weight=1))
            guesses.append(f"the weight of {name!r} was lost, and is now 1")
    try:
        state = read_state(transaction)
    except DatabaseError:
        transaction.run(schema.store.update().values(model=sa.null()))
        state = read_state(transaction)
        guesses.append("the default model was lost, and is now bm25f")
    if state.rules.declared and transaction.run(_select_orphan(schema)):
        guesses.append(f"a field may have been lost; only {', '.join(state.fields)} are searched")
    return guesses


def drop_unused_fields(transaction: Transaction) -> None:
    """The name of a field that was never declared comes from a document, and must not outlive it."""
    schema = transaction.schema
    state = begin_change(transaction)
    if state.rules.declared or all(field.doc_count for field in state.fields.values()):
        return
    if len(state.fields) >= MOST_NESTED_FIELDS:  # With room for more fields, nested keys would get their own.
        reindex(transaction, Settings())
    transaction.run(schema.fields.delete().where(schema.fields.c.doc_count == 0))


def _select_orphan(schema: Schema) -> Select:
    field_id = schema.lengths.c.field_id
    return sa.select(field_id).where(field_id.not_in(sa.select(schema.fields.c.id))).limit(1)
