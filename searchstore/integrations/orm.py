"""Keeps an ORM model indexed, in the transaction that changes its rows.

Triggers note the rows that change. The noted rows are read back and indexed before a commit on the application's
Engine, or before a search in that transaction.
"""

import re
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapper, Session
from sqlalchemy.util import greenlet_spawn

from searchstore.asynchronous import AsyncSearchStore
from searchstore.database.borrowed import PENDING_UPDATES
from searchstore.database.dialect import OWN_STATEMENT
from searchstore.errors import SettingsError
from searchstore.integrations.mapped import Builder, MappedRows
from searchstore.integrations.rows import Key, Mirror
from searchstore.integrations.triggers import ChangeLog
from searchstore.repository import SearchStore

_WRITES = re.compile(
    r"\b(?:(?:INSERT|REPLACE|MERGE)\s+(?:OR|INTO)|DELETE\s+FROM)\b|^\s*(?:TRUNCATE|CALL|DO)\b|(?<!FOR )\bUPDATE\s+\S",
    re.IGNORECASE,
)
"""A statement that this misses loses nothing. Its notes wait for the next commit."""
_DEFINES = re.compile(r"\s*(?:CREATE|ALTER|DROP)\b", re.IGNORECASE)
_REPLACES = re.compile(r"\s*(?:REPLACE|(?:INSERT|UPDATE)\s+OR\s+REPLACE)\b", re.IGNORECASE)
"""SQLite runs no trigger for the rows that such a statement pushes out."""

type _Trackers = dict[Mapper[Any], "weakref.ref[Tracker]"]
_TRACKED: weakref.WeakKeyDictionary[SearchStore, dict[str, _Trackers]] = weakref.WeakKeyDictionary()
"""By the prefix of their ids. A tracker holds its store, so it is held only weakly here."""


def track(
    store: SearchStore | AsyncSearchStore,
    model: type,
    columns: Sequence[str] | None = None,
    *,
    id_prefix: str = "",
    document: Builder | None = None,
    depends_on: Sequence[Any] = (),
) -> Tracker:
    """Index `columns` of every row, or what `document` makes of it and of the relationships that it `depends_on`.

    A row's id is `id_prefix` and its primary key. Tracking a model again replaces the earlier tracker.
    """
    store = store.sync_store if isinstance(store, AsyncSearchStore) else store
    engine = store.database.application_engine
    if engine is None or not isinstance(sa.inspect(model, raiseerr=False), Mapper):
        raise SettingsError("track() needs a mapped class, and a store that was opened on the application's Engine")
    rows = MappedRows(model, columns, document, depends_on)
    mapper, others = rows.mapper, _TRACKED.setdefault(store, {}).setdefault(id_prefix, {})
    for other in others.keys() - {mapper}:
        if other.local_table is not mapper.local_table or other.isa(mapper) or mapper.isa(other):
            names = f"{model.__name__} and {other.class_.__name__}"
            raise SettingsError(f"rows of {names} would get the same ids; give each an id_prefix")
    if mapper in others and (earlier := others[mapper]()):
        earlier.stop()  # It would take the notes that this one needs.
    origin = f"table:{id_prefix}{mapper.local_table.description}"
    tracker = Tracker(store, engine, rows, Mirror(origin, id_prefix, model.__name__ if mapper.single else ""))
    others[mapper] = weakref.ref(tracker)
    return tracker


@dataclass
class _Writes:
    """A transaction that has written, and so may have left notes."""

    tracker: Tracker
    has_installed: bool = False
    compare_all: bool = False
    is_indexing: bool = False

    def __call__(self, connection: sa.Connection) -> None:
        if not (self.is_indexing or self.tracker.is_stopped):
            self.is_indexing = True
            try:
                self.tracker.catch_up(connection, self.compare_all)
            finally:
                self.is_indexing = False


class Tracker:
    def __init__(self, store: SearchStore, engine: sa.Engine, rows: MappedRows, mirror: Mirror) -> None:
        self._store, self._engine, self._rows, self._mirror = store, engine, rows, mirror
        self._dialect = store.database.schema.dialect
        watches = (watch for watch, _ in rows.routes)
        self._log = ChangeLog(store.database.schema, mirror.origin + mirror.kind, watches, engine)
        self._is_installed = False
        """Whether the triggers are known to be there, and committed."""
        self._listeners: dict[str, Any] = {
            "before_cursor_execute": self._before_statement,
            "after_execute": self._after_statement,
            "release_savepoint": self._before_release,
            "commit": self._before_commit,
            "prepare_twophase": self._before_commit,
            "commit_twophase": self._before_commit,
            "rollback": self._before_rollback,
            "rollback_twophase": self._before_rollback,
        }
        for event, listener in self._listeners.items():
            sa.event.listen(engine, event, listener)

    def stop(self) -> None:
        """Stop indexing in this process. The triggers go on noting changes for others."""
        while self._listeners:
            sa.event.remove(self._engine, *self._listeners.popitem())

    @property
    def is_stopped(self) -> bool:
        return not self._listeners

    def backfill(self, connection: Any = None) -> Any:
        """Make the index agree with the table, and return how many documents that changed. Await it if async."""

        def compare(inside: sa.Connection) -> int:
            self._writes(inside)
            return self.catch_up(inside, compare_all=True)

        return self._run(compare, connection)

    def uninstall(self, connection: Any = None) -> Any:
        """Stop, and drop the triggers. The documents stay. Await it if async."""
        self.stop()
        return self._run(self._log.uninstall, connection)

    def catch_up(self, connection: sa.Connection, compare_all: bool) -> int:
        """Index the rows that the log names, as they are now."""
        noted = self._log.noted(connection) if self._is_installed or self._log.exists(connection) else {}
        if not (noted or compare_all):
            return 0

        def changed(is_locked: bool) -> set[Key] | None:
            keys, is_all = set[Key](), compare_all
            for name, watch in noted.items():
                values = self._log.values(connection, name, remove=is_locked)
                is_all |= values is None
                keys |= self._rows.concerned(connection, watch, values or set())
            return None if is_all else keys

        pending = connection.info.pop(PENDING_UPDATES, {})  # Other trackers get their turn after this one.
        try:
            return self._mirror.refresh(
                self._store.using(connection), changed, partial(self._rows.documents, connection)
            )
        finally:
            connection.info[PENDING_UPDATES] = pending

    def _run(self, job: Any, given: Any) -> Any:
        def run() -> Any:
            if given is None:
                with self._engine.begin() as own:
                    return job(own)
            inner = getattr(given, "sync_session", None) or getattr(given, "sync_connection", given)
            if isinstance(inner, Session):
                inner.flush()
                inner = inner.connection(bind_arguments={"mapper": self._rows.mapper})
            return job(inner)

        return greenlet_spawn(run) if self._engine.dialect.is_async else run()

    def _writes(self, connection: sa.Connection) -> _Writes:
        """The triggers are added before the first write, since the tables may not exist when `track` is called."""
        if self._log.is_moved_on(connection):
            raise SettingsError(
                f"this schema_translate_map leads to other {self._rows.mapper.class_.__name__} rows than are tracked; "
                "give each tenant an Engine from execution_options(), and a store and a tracker on that"
            )
        writes: _Writes = connection.info.setdefault(PENDING_UPDATES, {}).setdefault(self, _Writes(self))
        if not self._is_installed:
            writes.has_installed |= not self._log.install(connection)
            self._is_installed = not writes.has_installed
        return writes

    # Listeners

    def _before_statement(self, connection: sa.Connection, _: Any, sql: str, __: Any, context: Any, many: bool) -> None:
        if context and OWN_STATEMENT.keys() <= context.execution_options.keys():
            return
        if _DEFINES.match(sql):
            self._is_installed = False  # A table that is dropped or rebuilt loses its triggers.
        elif _WRITES.search(sql):
            self._writes(connection).compare_all |= bool(_REPLACES.match(sql))

    def _after_statement(
        self, connection: sa.Connection, _: Any, many: Any, one: Any, options: Any, result: Any
    ) -> None:
        is_own = OWN_STATEMENT.keys() <= options.keys()
        if not (is_own or result.returns_rows) and self._has_committed(connection):
            self._index(connection)

    def _before_release(self, connection: sa.Connection, *_: Any) -> None:
        """Under the default sqlite3 driver a savepoint can be the whole transaction, and then releasing it commits."""
        if self._dialect.begins_lazily:
            self._index(connection)

    def _before_commit(self, connection: sa.Connection, *_: Any) -> None:
        try:
            self._index(connection)
        except BaseException:
            # SQLAlchemy takes a failed commit as the transaction's end, and would leave the rows for the next one.
            connection.connection.rollback()
            raise
        finally:
            connection.info.get(PENDING_UPDATES, {}).pop(self, None)

    def _before_rollback(self, connection: sa.Connection, *_: Any) -> None:
        if not connection.invalidated:
            writes = connection.info.get(PENDING_UPDATES, {}).pop(self, None)
            if writes and self._has_committed(connection):
                writes(connection)

    def _index(self, connection: sa.Connection) -> None:
        if writes := connection.info.get(PENDING_UPDATES, {}).get(self):
            writes(connection)

    def _has_committed(self, connection: sa.Connection) -> bool:
        driver = connection.connection.driver_connection
        return self._dialect.autocommits(driver) and not self._dialect.in_transaction(driver)
