"""Keeps an ORM model indexed, in the transaction that changes its rows.

It listens on the Engine, so a flush, a bulk statement and a Core statement are all seen alike. Each only marks rows.
The marked rows are read back and indexed before the commit, or before a search in that transaction.
"""

import enum
import hashlib
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import sqlalchemy as sa
from sqlalchemy.orm import Mapper, Session
from sqlalchemy.sql import visitors

from searchstore.database.engine import PENDING_UPDATES
from searchstore.documents import as_scalar, record
from searchstore.errors import SettingsError
from searchstore.index.write import Origin
from searchstore.ingest.mirror import stamps
from searchstore.repository import SearchStore

Keys: TypeAlias = set[tuple[Any, ...] | None]
"""Primary keys. None stands for rows that cannot be told, so that all must be compared."""

_PAGE_ROWS = 500
_TABLES_BY_PREFIX: "weakref.WeakKeyDictionary[SearchStore, dict[str, str]]" = weakref.WeakKeyDictionary()


def track(store: SearchStore, model: type, columns: Sequence[str] | None = None, *, id_prefix: str = "") -> "Tracker":
    """Snapshot `columns` of every row, or all of them. A row's id is `id_prefix` and its primary key."""
    return Tracker(store, model, columns, id_prefix)


@dataclass
class _Marks:
    """What one transaction has changed."""

    tracker: "Tracker"
    waiting: Keys = field(default_factory=set)
    indexed: Keys = field(default_factory=set)
    """Kept, because rolling back to a savepoint can undo the indexing and leave the change."""
    expected_rows: int = 0

    def __call__(self, connection: sa.Connection) -> None:
        if self.waiting:
            keys, self.waiting = self.waiting, set()
            try:
                self.tracker.refresh(connection, keys)
            except BaseException:
                self.waiting |= keys
                raise
            self.indexed |= keys


class Tracker:
    def __init__(self, store: SearchStore, model: type, columns: Sequence[str] | None, id_prefix: str) -> None:
        engine = store.database.application_engine
        mapper: Any = sa.inspect(model, raiseerr=False)
        if engine is None or not isinstance(mapper, Mapper):
            raise SettingsError("track() needs a mapped class, and a store that was opened on the application's Engine")
        known = mapper.column_attrs.keys()
        self._names = list(columns or known)
        if unknown := [name for name in self._names if name not in known]:
            raise SettingsError(f"{model.__name__} has no column {unknown[0]!r}; it has {', '.join(known)}")
        table = mapper.local_table.description
        if (other := _TABLES_BY_PREFIX.setdefault(store, {}).setdefault(id_prefix, table)) != table:
            raise SettingsError(f"rows of {table} and {other} would get the same ids; give each an id_prefix")

        self._store, self._engine, self._id_prefix = store, engine, id_prefix
        self._dialect = store.database.schema.dialect
        self._origin = f"table:{id_prefix}{table}"
        self._key = [mapper.get_property_by_column(column).class_attribute for column in mapper.primary_key]
        self._select = sa.select(*self._key, *(getattr(model, name) for name in self._names))
        self._tables = {each.fullname for each in mapper.tables}
        self._cascading = {cause for each in mapper.tables for cause in _cascading_into(each, set())}
        self._listeners: dict[str, Any] = {
            "before_execute": self._before_statement,
            "after_execute": self._after_statement,
            "release_savepoint": self._before_release,
            "rollback_savepoint": self._before_partial_rollback,
            "commit": self._before_commit,
            "rollback": self._before_rollback,
        }
        for event, listener in self._listeners.items():
            sa.event.listen(engine, event, listener)

    def stop(self) -> None:
        for event, listener in self._listeners.items():
            sa.event.remove(self._engine, event, listener)

    def backfill(self, connection: sa.Connection | Session | None = None) -> int:
        """Make the index agree with the table, also after raw SQL. Returns how many documents that changed."""
        if connection is None:
            with self._engine.begin() as own:
                return self.refresh(own, {None})
        return self.refresh(connection, {None})

    def refresh(self, connection: sa.Connection | Session, keys: Keys) -> int:
        """Snapshot the rows with these primary keys as they are now."""
        changed, listed = 0, None if None in keys else [key for key in keys if key]
        store = self._store.using(connection)
        with store.database.writing() as transaction, store.writing() as writer:
            known = stamps(transaction, self._origin) if listed is None else dict.fromkeys(map(self._id, listed), "")
            for row in self._all_rows(connection) if listed is None else self._rows(connection, listed):
                values = dict(zip(self._names, map(_as_json, row[len(self._key) :]), strict=True))
                current = record(values | {"id": self._id(row[: len(self._key)])})
                stamp = hashlib.blake2b(current.body.encode(), digest_size=8).hexdigest()
                if known.pop(current.key, None) != stamp:
                    writer.put(current.key, [current], Origin(self._origin, stamp))
                    changed += 1
            for gone in known:
                writer.put(gone, [])
        return changed + len(known)

    def _rows(self, connection: sa.Connection | Session, keys: list[tuple[Any, ...]]) -> Iterator[Any]:
        for start in range(0, len(keys), _PAGE_ROWS):
            some = keys[start : start + _PAGE_ROWS]
            wanted = sa.tuple_(*self._key).in_(some) if self._key[1:] else self._key[0].in_([key for (key,) in some])
            yield from connection.execute(self._select.where(wanted)).all()

    def _all_rows(self, connection: sa.Connection | Session) -> Iterator[Any]:
        following = first = self._select.order_by(*self._key).limit(_PAGE_ROWS)
        while page := connection.execute(following).all():
            yield from page
            following = first.where(sa.tuple_(*self._key) > tuple(page[-1][: len(self._key)]))

    def _id(self, key: Sequence[Any]) -> str:
        return self._id_prefix + ":".join(str(_as_json(part)) for part in key)

    # Listeners

    def _marks(self, connection: sa.Connection) -> _Marks:
        marks: _Marks = connection.info.setdefault(PENDING_UPDATES, {}).setdefault(self, _Marks(self))
        return marks

    def _before_statement(self, connection: sa.Connection, given: Any, many: Any, one: Any, options: Any) -> None:
        statement, name = _change(given)
        if statement is None or statement.is_insert:
            return
        marks, parameters = self._marks(connection), many or [one]
        if (name, statement.is_delete) in self._cascading:
            marks.waiting.add(None)
        if name not in self._tables:
            return
        if self._dialect.begins_lazily:  # Take SQLite's write lock, so that the rows found here are those changed.
            connection.exec_driver_sql(f"DELETE FROM {self._store.database.schema.store.name} WHERE 0")
        key, where = statement.table.primary_key, sa.true() if statement.whereclause is None else statement.whereclause
        rows = [tuple(row) for values in parameters for row in connection.execute(sa.select(*key).where(where), values)]
        marks.waiting.update(rows)
        marks.expected_rows = len(rows)
        assigned = {getattr(column, "key", column) for column in getattr(statement, "_values", None) or ()}
        moves_rows = statement.is_update and any(
            column.key in assigned or column.key in parameters[0] for column in key
        )
        if moves_rows or any(isinstance(each, sa.Select) for each in visitors.iterate(where)):
            marks.waiting.add(None)  # A subquery may choose other rows the second time.

    def _after_statement(
        self, connection: sa.Connection, given: Any, many: Any, one: Any, options: Any, result: Any
    ) -> None:
        statement, name = _change(given)
        if statement is None:
            return
        marks = self._marks(connection)
        if name in self._tables and statement.is_insert:
            marks.waiting.update(_inserted_keys(statement, result))
        elif name in self._tables and result.rowcount > marks.expected_rows:
            marks.waiting.add(None)  # Another transaction committed a row in between.
        if not result.returns_rows and self._has_committed(connection):
            marks(connection)

    def _before_release(self, connection: sa.Connection, *_: Any) -> None:
        """Under the default sqlite3 driver a savepoint can be the whole transaction, and then releasing it commits."""
        if self._dialect.begins_lazily:
            self._marks(connection)(connection)

    def _before_partial_rollback(self, connection: sa.Connection, *_: Any) -> None:
        marks = self._marks(connection)
        marks.waiting |= marks.indexed

    def _before_commit(self, connection: sa.Connection) -> None:
        try:
            self._marks(connection)(connection)
        except BaseException:
            # SQLAlchemy takes a failed commit as the transaction's end, and would leave the rows for the next one.
            connection.connection.rollback()
            raise
        finally:
            connection.info[PENDING_UPDATES].pop(self)

    def _before_rollback(self, connection: sa.Connection) -> None:
        if not connection.invalidated:
            marks = connection.info.get(PENDING_UPDATES, {}).pop(self, None)
            if marks and self._has_committed(connection):
                marks(connection)

    def _has_committed(self, connection: sa.Connection) -> bool:
        driver = connection.connection.driver_connection
        return self._dialect.autocommits(driver) and not self._dialect.in_transaction(driver)


def _change(given: Any) -> tuple[Any, str | None]:
    """The INSERT, UPDATE or DELETE that a statement is or wraps, and the name of its table."""
    statement = getattr(given, "element", given)
    if not isinstance(statement, sa.Insert | sa.Update | sa.Delete):
        return None, None
    return statement, getattr(getattr(statement.table, "element", statement.table), "fullname", None)


def _inserted_keys(statement: Any, result: Any) -> Keys:
    """SQLAlchemy has no public way to ask whether an INSERT is a plain one, whose keys it reports."""
    unusual = (statement._post_values_clause, statement.select)
    if (
        any(each is not None for each in unusual)
        or statement._prefixes
        or statement._returning
        or statement._multi_values
    ):
        return {None}
    return {None if None in row else tuple(row) for row in result.inserted_primary_key_rows}


def _cascading_into(table: sa.Table | sa.TableClause, seen: set[Any]) -> Iterator[tuple[str, bool]]:
    """Each (table, whether by a delete) whose change makes the database change rows of `table` by itself."""
    for key in table.foreign_keys:
        parent = key.column.table
        actions = {deleting for deleting, action in ((True, key.ondelete), (False, key.onupdate)) if action}
        yield from ((parent.fullname, deleting) for deleting in actions)
        if actions and parent not in seen:
            yield from _cascading_into(parent, seen | {parent})


def _as_json(value: Any) -> Any:
    return _as_json(value.value) if isinstance(value, enum.Enum) else as_scalar(value)
