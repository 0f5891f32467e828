"""Keeps a SQLAlchemy model indexed. integrations/tracking.py says how."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any, cast, override

import sqlalchemy as sa
from sqlalchemy.orm import Mapper, Session
from sqlalchemy.util import greenlet_spawn

from searchstore.asynchronous import AsyncSearchStore
from searchstore.database import Transaction
from searchstore.database.dialect import OWN_STATEMENT
from searchstore.database.engine import EngineTransaction
from searchstore.errors import BusyError, SettingsError
from searchstore.integrations.mapped import MappedRows
from searchstore.integrations.mirror import Mirror
from searchstore.integrations.rows import Builder
from searchstore.integrations.tracking import Follower
from searchstore.repository import SearchStore

_MAY_HAVE_WRITTEN = "searchstore.may_have_written"
"""The key in `Connection.info` of the trackers that have seen more than a SELECT in the present transaction."""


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

    A row's id is `id_prefix` and its primary key. If `document` returns None, the row is not indexed. Tracking a model
    again replaces the earlier tracker.
    """
    store = store.sync_store if isinstance(store, AsyncSearchStore) else store
    engine = store._unscoped.application_engine
    if engine is None or not isinstance(sa.inspect(model, raiseerr=False), Mapper):
        raise SettingsError("track() needs a mapped class, and a store that was opened on the application's Engine")
    rows = MappedRows(model, columns, document, depends_on, engine)
    mapper = rows.mapper
    for other, prefix in cast(Any, store._followers):
        is_sibling = other.local_table is mapper.local_table and not (other.isa(mapper) or mapper.isa(other))
        if prefix == id_prefix and other is not mapper and not is_sibling:
            names = f"{model.__name__} and {other.class_.__name__}"
            raise SettingsError(f"rows of {names} would get the same ids; give each an id_prefix")
    if earlier := store._followers.get((mapper, id_prefix)):
        earlier.stop()
    return Tracker(store, engine, rows, id_prefix)


class Tracker:
    """What `track` returns. On an AsyncEngine, await its methods but for `stop`."""

    def __init__(self, store: SearchStore, engine: sa.Engine, rows: MappedRows, id_prefix: str) -> None:
        mapper = rows.mapper
        origin = f"table:{id_prefix}{mapper.local_table.description}"
        mirror = Mirror(rows, origin, id_prefix, mapper.class_.__name__ if mapper.single else "")
        self._store = store
        self._engine = engine
        self._rows = rows
        self._key = (mapper, id_prefix)
        self._follower = _EngineFollower(store, engine, mirror)
        self._listeners: dict[str, Any] = {"before_cursor_execute": self._before_statement, "commit": self._at_commit}
        for event, listener in self._listeners.items():
            sa.event.listen(engine, event, listener)
        store._followers[self._key] = self
        if not (engine.dialect.is_async or store._unscoped.read_only):
            with suppress(BusyError):  # The first commit or search installs the triggers then.
                self._follower.prepare(store)

    def backfill(self, connection: Any = None) -> Any:
        """Compare every row with the index, and return how many documents that changed."""
        return self._run(lambda store: self._follower.catch_up(store, compare_all=True), connection)

    def set_aside(self, connection: Any = None) -> Any:
        """The rows that could not be indexed: a dict of the reason for each, by id."""
        return self._run(self._follower.set_aside, connection)

    def stop(self) -> None:
        """Stop indexing in this process. The triggers go on noting changes for others."""
        while self._listeners:
            sa.event.remove(self._engine, *self._listeners.popitem())
        if self._store._followers.get(self._key) is self:
            del self._store._followers[self._key]

    def uninstall(self, connection: Any = None) -> Any:
        """Stop, and drop the triggers. The documents stay."""
        self.stop()
        return self._run(self._follower.uninstall, connection)

    def caught_up(self, store: SearchStore) -> AbstractContextManager[None]:
        return self._follower.caught_up(store)

    def _run(self, job: Callable[[SearchStore], object], given: Any) -> Any:
        inner = getattr(given, "sync_session", None) or getattr(given, "sync_connection", given)
        store = self._store if inner is None else self._store.using(cast(Session, inner))
        return greenlet_spawn(job, store) if self._engine.dialect.is_async else job(store)

    def _before_statement(self, connection: sa.Connection, _: Any, sql: str, __: Any, context: Any, many: bool) -> None:
        is_own = context and OWN_STATEMENT.keys() <= context.execution_options.keys()
        if not (is_own or sql.startswith("SELECT")):
            connection.info.setdefault(_MAY_HAVE_WRITTEN, set()).add(id(self))

    def _at_commit(self, connection: sa.Connection) -> None:
        if not connection.invalidated and id(self) in connection.info.get(_MAY_HAVE_WRITTEN, ()):
            connection.info[_MAY_HAVE_WRITTEN].remove(id(self))
            if not self._rows.leads_elsewhere(connection):
                self._follower.at_commit(self._store.using(connection))


class _EngineFollower(Follower):
    def __init__(self, store: SearchStore, engine: sa.Engine, mirror: Mirror) -> None:
        super().__init__(store, mirror)
        self._home = store
        self._pool = engine.pool
        self._rows = cast(MappedRows, mirror.rows)

    @override
    def refuse_other_tenant(self, transaction: Transaction) -> None:
        if isinstance(transaction, EngineTransaction) and self._rows.leads_elsewhere(transaction.connection):
            raise SettingsError(
                f"this schema_translate_map leads to other {self._rows.mapper.class_.__name__} rows than are tracked; "
                "give each tenant an Engine from execution_options(), and a store and a tracker on that"
            )

    @override
    def for_committing(self, store: SearchStore, transaction: Transaction) -> SearchStore | None:
        """A session that has written nothing can leave the work to another connection, if one is free."""
        if not transaction.borrowed:
            return self._home if transaction.committed else None
        if transaction.schema.backend == "sqlite" or transaction.stable:
            return None
        has_room = not isinstance(self._pool, sa.QueuePool) or self._pool.checkedout() < self._pool.size()
        sees_others = "SELECT current_setting('transaction_isolation'), pg_current_xact_id_if_assigned() IS NULL"
        return self._home if has_room and transaction.execute(sees_others) == [("read committed", True)] else None
