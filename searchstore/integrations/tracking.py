"""Keeps a store in step with a model, by following the log that the model's triggers write.

A search first follows every note that it can see, so it misses no change. A commit follows a few notes if nobody else
is doing so, which keeps the log short. A commit never waits for the store, so tracking adds no deadlock.
"""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from searchstore.changes.log import ChangeLog, Note, Status
from searchstore.changes.triggers import query
from searchstore.database import Transaction
from searchstore.documents import Record
from searchstore.errors import SettingsError
from searchstore.index.state import read_state
from searchstore.index.write.staging import Stage
from searchstore.ingest.owned import count_owned
from searchstore.integrations.mirror import Mirror
from searchstore.integrations.rows import pages
from searchstore.repository import SearchStore

NOTES_AT_ONCE = 1_000
ROWS_AT_COMMIT = 200
"""On PostgreSQL, a commit that concerns more rows leaves them to the next search."""
_FRUITLESS_RUN = 8
_MOST_COMMITS_SKIPPED = 32

_LOGGER = logging.getLogger("searchstore")
_IS_FOLLOWING = ContextVar("searchstore_is_following", default=False)


class _UndoError(Exception):
    """Rolls back to a savepoint."""


class Follower:
    """The part of a tracker that no ORM needs to know about. Each method takes the store on the connection to use."""

    def __init__(self, store: SearchStore, mirror: Mirror) -> None:
        schema = store._unscoped.schema
        self._mirror = mirror
        self._log = ChangeLog(schema, mirror.origin + (mirror.kind and f" ({mirror.kind})"), mirror.rows.watches)
        self._is_sqlite = schema.backend == "sqlite"
        self._commits_to_skip = self._fruitless = 0

    @contextmanager
    def caught_up(self, store: SearchStore) -> Iterator[None]:
        """Reads inside the block see every change that their connection sees."""
        if _IS_FOLLOWING.get() or store._unscoped.read_only:
            yield
            return
        with store._unscoped.reading() as transaction:
            is_behind = self._is_behind(store, transaction)
            elsewhere = self.for_committing(store, transaction) if is_behind else None
        if elsewhere is not None:
            self.catch_up(elsewhere)
        if not is_behind or elsewhere is not None:
            yield
            return
        # On PostgreSQL the caller's transaction would go on holding the store's lock, so its work is undone.
        with suppress(_UndoError), store._unscoped.writing() as transaction:
            self.catch_up(store)
            transaction.provisional = not self._is_sqlite
            yield
            if transaction.provisional:
                raise _UndoError

    def for_committing(self, store: SearchStore, transaction: Transaction) -> SearchStore | None:
        """A store on which to index for good what this transaction sees, unless only the transaction itself can."""
        return store if transaction.committed else None

    def refuse_other_tenant(self, transaction: Transaction) -> None:
        """Raise a SettingsError if the ORM would lead this connection to another tenant's rows."""

    def catch_up(self, store: SearchStore, compare_all: bool = False) -> int:
        """Follow the notes that there are now, a batch in each transaction. Returns how many documents changed."""
        changed = self.prepare(store, compare_all)
        with store._unscoped.reading() as transaction:
            last_note = self._log.status(transaction).last_note
        while last_note is not None:
            with _following(), self._staged(store) as stage, self._locked(store) as transaction:
                notes = self._log.notes(transaction, NOTES_AT_ONCE)
                changed += self._follow(transaction, stage, notes)
            if len(notes) < NOTES_AT_ONCE or notes[-1].id >= last_note:
                break
        return changed

    def prepare(self, store: SearchStore, compare_all: bool = False) -> int:
        """Install the triggers unless they are in place. Changes may have been missed then, so every row is noted."""
        with _following(), store._unscoped.reading() as transaction:
            status, is_installed = self._status(store, transaction)
            if status is None or (is_installed and not compare_all and not status.has_unseen):
                return 0
        with _following(), self._staged(store) as stage, self._locked(store) as transaction:
            if not self._status(store, transaction)[1]:
                self._log.install(transaction)
            elif not compare_all:
                self._log.note_again(transaction, self._now_visible(transaction))
                return 0
            present = set[str]()
            for notes in self._log.note_every_row(transaction):
                keys = self._mirror.rows.decoded(transaction, 0, [note.cells for note in notes])
                present.update(map(self._mirror.id_of, keys))
            if self._log.triggers.hides_rows(transaction):
                return 0
            self._log.forget_set_aside(transaction)
            return self._mirror.sweep(transaction, stage, present)

    def at_commit(self, store: SearchStore) -> None:
        """Follow a few notes, unless that would wait. Whatever goes wrong here is left for the next search."""
        if _IS_FOLLOWING.get():
            return
        if self._commits_to_skip:
            self._commits_to_skip -= 1
            return
        try:
            if self._is_sqlite:  # It has one writer at a time anyway.
                with store._unscoped.reading() as transaction:
                    is_behind = self._is_behind(store, transaction)
                if is_behind:
                    with store._unscoped.writing():
                        self.catch_up(store)
            else:
                self._without_waiting(store)
        except Exception as error:
            _LOGGER.warning("%s is left for the next search to index: %s", self._mirror.origin, error)

    def set_aside(self, store: SearchStore) -> dict[str, str]:
        with self.caught_up(store), store._unscoped.reading() as transaction:
            return {row.key: row.problem for row in self._log.set_aside(transaction)}

    def uninstall(self, store: SearchStore) -> None:
        with self._locked(store) as transaction:
            self._log.uninstall(transaction)

    def _without_waiting(self, store: SearchStore) -> None:
        with _following(), store._unscoped.writing() as transaction:
            # At a stricter level, reading the log could make the application's own commit fail.
            if transaction.execute("SHOW transaction_isolation") != [("read committed",)]:
                return
            try:
                status, is_installed = self._status(store, transaction)
            except SettingsError:  # This is another tenant's connection.
                return
            if status is None or (is_installed and status.last_note is None):
                return
            if not transaction.execute(self._lock_statement(transaction) + " SKIP LOCKED"):
                return
            if not is_installed:
                self.prepare(store)
            notes = self._log.notes(transaction, ROWS_AT_COMMIT + 1)
            if len(notes) > ROWS_AT_COMMIT:
                return
            with store._stage(read_state(transaction)) as stage:
                changed = self._follow(transaction, stage, notes, ROWS_AT_COMMIT)
        # Notes that change no document come in long runs, as those of a stock count do. Ever fewer commits look then.
        self._fruitless = 0 if changed else self._fruitless + 1
        self._commits_to_skip = min(max(0, self._fruitless - _FRUITLESS_RUN), _MOST_COMMITS_SKIPPED)

    def _follow(self, transaction: Transaction, stage: Stage, notes: list[Note], most: float = math.inf) -> int:
        noted = self._mirror.noted(transaction, notes)
        if len(noted.keys) > most:
            return 0
        changed, aside = self._mirror.refresh(transaction, stage, noted, self._log.triggers.hides_rows(transaction))
        self._log.settle(transaction, notes, [*map(self._mirror.id_of, noted.keys)], aside)
        for row in aside:
            _LOGGER.warning("the row %r of %s is set aside: %s", row.key[:100], self._mirror.origin, row.problem)
        return changed

    def _is_behind(self, store: SearchStore, transaction: Transaction) -> bool:
        status, is_installed = self._status(store, transaction)
        if status is None:
            return False
        if status.installed is None:  # With no row and no document, the triggers can wait for the first commit.
            return self._log.has_rows(transaction) or bool(count_owned(transaction, self._mirror.origin))
        if not is_installed or status.last_note is not None:
            return True
        return status.has_unseen and bool(self._now_visible(transaction))

    def _status(self, store: SearchStore, transaction: Transaction) -> tuple[Status | None, bool]:
        """The log's status, or None while a table is missing, and whether the triggers are as they were installed."""
        own_schema = transaction.schema.namespace if store._unscoped.schema_is_named else None
        self.refuse_other_tenant(transaction)
        self._pin(store, transaction)
        status = self._log.status(transaction)
        catalog = self._log.triggers.catalog(transaction)
        if catalog.namespace is None:
            return None, False
        if status.installed:
            expected = status.installed.namespace
        else:
            expected = self._log.triggers.namespace_beside(transaction, own_schema) or catalog.namespace
        if catalog.namespace != expected:
            raise SettingsError(
                f"this store indexes the {self._mirror.origin} of the schema {expected}, but the search path leads to "
                f"{catalog.namespace}; give each tenant a store with schema=, and a tracker on that"
            )
        return status, status.installed == catalog

    def _pin(self, store: SearchStore, transaction: Transaction) -> None:
        """In a transaction of its own, a store that was given a schema looks for the model's tables there first."""
        if store._unscoped.schema_is_named and not transaction.borrowed:
            first = (
                "SELECT set_config('search_path', quote_ident(:name) || ',' || current_setting('search_path'), true)"
            )
            query(transaction, first, name=transaction.schema.namespace)

    def _now_visible(self, transaction: Transaction) -> list[str]:
        """The notes of those rows that another connection could not see, and this one can."""
        cells = [row.cells for row in self._log.set_aside(transaction) if row.cells]
        by_key = dict(zip(self._mirror.rows.decoded(transaction, 0, cells), cells, strict=True))
        return [by_key[key] for keys in pages(by_key) for key, _ in self._mirror.records(transaction, keys)]

    @contextmanager
    def _staged(self, store: SearchStore) -> Iterator[Stage]:
        """A model embeds the noted rows here, before the lock is taken."""
        with store._stage(store._state()) as stage:
            if stage.vectors:
                stage.expect(self._first_look(store))
            yield stage

    def _first_look(self, store: SearchStore) -> list[Record]:
        with store._unscoped.reading() as transaction:
            if not self._status(store, transaction)[1]:
                return []
            keys = self._mirror.noted(transaction, self._log.notes(transaction, NOTES_AT_ONCE)).keys
            outcomes = (
                each for some in pages([*keys][:NOTES_AT_ONCE]) for _, each in self._mirror.records(transaction, some)
            )
            return [each for each in outcomes if isinstance(each, Record)]

    @contextmanager
    def _locked(self, store: SearchStore) -> Iterator[Transaction]:
        """Rows are read under the writers' lock, so that of two followers the later sees what the earlier wrote."""
        with store._unscoped.writing() as transaction:
            if not self._is_sqlite:
                transaction.execute(self._lock_statement(transaction))
            self._pin(store, transaction)
            yield transaction

    @staticmethod
    def _lock_statement(transaction: Transaction) -> str:
        return f"SELECT 1 FROM {transaction.schema.quoted(transaction.schema.store.name)} FOR UPDATE"


@contextmanager
def _following() -> Iterator[None]:
    """The reads and commits of a follower must not set off another round of following."""
    token = _IS_FOLLOWING.set(True)
    try:
        yield
    finally:
        _IS_FOLLOWING.reset(token)
