"""Keeps a Django model indexed. integrations/tracking.py says how."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial, update_wrapper
from typing import Any, override

from django.db import connections, models, router
from django.db.backends.signals import connection_created
from django.db.models import signals

from searchstore.database import Database, Transaction
from searchstore.errors import DatabaseError, SettingsError
from searchstore.integrations.django.database import database_for, namespace_of
from searchstore.integrations.django.rows import Description, ModelRows
from searchstore.integrations.mirror import Mirror
from searchstore.integrations.rows import Builder, refuse_bad_arguments
from searchstore.integrations.tracking import Follower
from searchstore.repository import SearchStore

TRACKERS: dict[Any, Tracker] = {}

_PLAIN_TABLE = re.compile(r"[a-z0-9_]{1,32}")
"""A name that fits in a table prefix as it is."""
_MIGRATING: set[str] = set()
"""The databases whose tables may not fit the models just now."""


def track(
    model: Any,
    columns: Sequence[str] | None = None,
    *,
    document: Builder | None = None,
    depends_on: Sequence[Any] = (),
    **settings: Any,
) -> Tracker:
    """Index `columns` of every row, or what `document` makes of it and of the relations that it `depends_on`.

    Call it in an AppConfig's `ready`. If `document` returns None, the row is not indexed. `settings`, such as `fields`,
    are those of SearchStore, and changing them reindexes the store.
    """
    refuse_bad_arguments(columns, document, depends_on)
    if getattr(model._meta.pk, "column", None) is None:
        raise SettingsError(f"track() cannot follow {model._meta.label}, whose key has several columns")
    TRACKERS[model] = Tracker(Description(model, columns, document, depends_on), settings)
    for connection in connections.all(initialized_only=True):
        _watch_statements(connection)
    return TRACKERS[model]


def store_for(rows: Any, using: str | None = None) -> SearchStore:
    """The store of a tracked model, for facets, snippets and suggestions. That of a queryset holds only its rows."""
    if not isinstance(rows, models.QuerySet):
        return tracker_of(rows).store(using or router.db_for_write(rows))
    store = tracker_of(rows.model).store(using or rows.db)
    if not (rows.query.has_filters() or rows.query.is_sliced):
        return store
    return store.scoped({"id": {"$in": [str(pk) for pk in rows.values_list("pk", flat=True)]}})


def tracker_of(model: Any) -> Tracker:
    tracker = TRACKERS.get(model) or TRACKERS.get(model._meta.concrete_model)
    if tracker is None:
        raise SettingsError(f"{model._meta.label} is not tracked; call track({model.__name__}) in an AppConfig's ready")
    return tracker


class Tracker:
    """What `track` returns. It has a store for each database and, on PostgreSQL, for each schema with the table."""

    def __init__(self, description: Description, settings: Mapping[str, Any]) -> None:
        self._description = description
        self._model = description.model
        self._settings = settings
        self._followers: dict[object, _ModelFollower] = {}

    def store(self, alias: str) -> SearchStore:
        return self._follower(alias).store

    def backfill(self, using: str | None = None) -> int:
        """Compare every row with the index, and return how many documents that changed."""
        follower = self._follower(using)
        return follower.catch_up(follower.store, compare_all=True)

    def set_aside(self, using: str | None = None) -> dict[str, str]:
        """The rows that could not be indexed, with the reason for each."""
        follower = self._follower(using)
        return follower.set_aside(follower.store)

    def stop(self) -> None:
        """Stop indexing in this process. The triggers go on noting changes for others."""
        if TRACKERS.get(self._model) is self:
            del TRACKERS[self._model]

    def uninstall(self, using: str | None = None) -> None:
        """Stop, and drop the triggers. The documents stay."""
        self.stop()
        follower = self._follower(using)
        follower.uninstall(follower.store)

    def _follower(self, alias: str | None) -> _ModelFollower:
        """A store is created at first use. Until that is committed, it is looked for anew each time."""
        alias = alias or router.db_for_write(self._model)
        connection = connections[alias]
        namespace = namespace_of(connection, self._description.watches[0].quoted)
        place = alias, str(connection.settings_dict["NAME"]), namespace  # The test runner changes the name.
        if follower := self._followers.get(place):
            return follower
        table = self._model._meta.db_table
        name = table if _PLAIN_TABLE.fullmatch(table) else hashlib.blake2b(table.encode(), digest_size=8).hexdigest()
        store = self._opened(database_for(alias, f"search_{name}_", namespace))
        follower = _ModelFollower(store, Mirror(ModelRows(self._description, alias), f"table:{table}"), alias)
        store._followers[self._model] = follower
        if connection.in_atomic_block or connection.get_autocommit():
            connection.on_commit(lambda: self._followers.setdefault(place, follower))
        return follower

    def _opened(self, database: Database) -> SearchStore:
        """The code's settings hold, so a store that has others is reindexed."""
        try:
            return SearchStore(database, **self._settings)
        except SettingsError:
            SearchStore(database).reindex(**self._settings)
            return SearchStore(database, **self._settings)

    def _is_named_in(self, sql: str) -> bool:
        return any(watch.table in sql for watch in self._description.watches)

    def _after_commit(self, alias: str) -> None:
        follower = self._follower(alias)
        follower.at_commit(follower.store)

    def _has_table(self, alias: str) -> bool:
        return self._model._meta.db_table in connections[alias].introspection.table_names()


class _ModelFollower(Follower):
    def __init__(self, store: SearchStore, mirror: Mirror, alias: str) -> None:
        super().__init__(store, mirror)
        self.store = store
        self._alias = alias

    def stop(self) -> None:
        """Django's connection stays open, and so does the store."""

    @override
    def for_committing(self, store: SearchStore, transaction: Transaction) -> SearchStore | None:
        """What a search has to index inside `atomic()` on PostgreSQL is undone, and so is indexed again after it."""
        connection = connections[self._alias]
        if transaction.borrowed and connection.vendor == "postgresql" and connection.in_atomic_block:
            _once_on_commit(connection, partial(self.catch_up, self.store))
        return super().for_committing(store, transaction)


def _once_on_commit(connection: Any, job: partial[Any]) -> None:
    waiting = (each for _, each, _ in connection.run_on_commit if isinstance(each, partial))
    if not any((each.func, each.args) == (job.func, job.args) for each in waiting):
        connection.on_commit(update_wrapper(job, job.func), robust=True)


def _follow_after_commit(connection: Any, trackers: Iterable[Tracker]) -> None:
    if connection.alias not in _MIGRATING and (connection.in_atomic_block or connection.get_autocommit()):
        for tracker in trackers:
            _once_on_commit(connection, partial(tracker._after_commit, connection.alias))


def _after_statement(execute: Any, sql: Any, params: Any, many: bool, context: Mapping[str, Any]) -> Any:
    """A statement that this overlooks loses nothing, since its notes wait for the next search."""
    result = execute(sql, params, many, context)
    connection = context["connection"]
    # Outside `atomic()`, a statement commits only once its rows have been read. `_after_save` comes after that.
    is_done = connection.in_atomic_block or context["cursor"].description is None
    if is_done and isinstance(sql, str) and sql.startswith(("INSERT", "UPDATE", "DELETE")):
        _follow_after_commit(connection, [each for each in TRACKERS.values() if each._is_named_in(sql)])
    return result


def _after_save(sender: Any, using: str, created: bool, **_: Any) -> None:
    if created and not connections[using].in_atomic_block:
        table = sender._meta.db_table
        _follow_after_commit(connections[using], [each for each in TRACKERS.values() if each._is_named_in(table)])


def _watch_statements(connection: Any, **_: Any) -> None:
    if _after_statement not in connection.execute_wrappers:
        connection.execute_wrappers.insert(0, _after_statement)


def _before_migrating(app_config: Any, using: str, plan: Any = (), **_: Any) -> None:
    """SQLite cannot drop a column that a trigger reads."""
    _MIGRATING.add(using)
    for tracker in _trackers_in(app_config, using) if plan and connections[using].vendor == "sqlite" else ():
        follower = tracker._follower(using)
        follower.uninstall(follower.store)


def _after_migrating(app_config: Any, using: str, **given: Any) -> None:
    """`flush`, which ends a TransactionTestCase, also sends this signal. It has no plan."""
    _MIGRATING.discard(using)
    for tracker in _trackers_in(app_config, using):
        tracker._followers.clear()
        follower = tracker._follower(using)
        if "plan" in given:  # The table may not fit the model yet, so no row is loaded.
            with suppress(DatabaseError):
                follower.prepare(follower.store)
        else:
            follower.catch_up(follower.store)


def _trackers_in(app_config: Any, alias: str) -> list[Tracker]:
    own = (each for model, each in TRACKERS.items() if model._meta.app_label == app_config.label)
    return [each for each in own if each._has_table(alias)]


connection_created.connect(_watch_statements)
signals.post_save.connect(_after_save)
signals.pre_migrate.connect(_before_migrating)
signals.post_migrate.connect(_after_migrating)
