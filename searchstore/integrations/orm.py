"""Keeps an ORM model indexed, in the transaction that changes its rows.

It listens on the Engine, so a flush, a bulk statement and a Core statement are all seen alike. Each only marks rows.
The marked rows are read back and indexed before the commit, a savepoint, or a search in that transaction.
"""

import datetime
import decimal
import enum
import hashlib
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapper, Session

from searchstore.database.engine import OWED, catch_up
from searchstore.documents import record
from searchstore.errors import SettingsError
from searchstore.indexing import Origin, open_writer
from searchstore.ingest.mirror import stamps
from searchstore.repository import SearchStore

_PAGE_ROWS = 500


def track(store: SearchStore, model: type, columns: Sequence[str] | None = None, *, id_prefix: str = "") -> "Tracker":
    """Index `columns` of every row, or all of them. A row's id is `id_prefix` and its primary key."""
    return Tracker(store, model, columns, id_prefix)


@dataclass
class _Marks:
    tracker: "Tracker"
    keys: set[tuple[Any, ...]] = field(default_factory=set)
    everything: bool = False
    """Set by a statement whose rows cannot be told, such as an upsert. All rows are then compared."""

    def __call__(self, connection: sa.Connection) -> None:
        self.tracker.refresh(connection, None if self.everything else self.keys)


class Tracker:
    def __init__(self, store: SearchStore, model: type, columns: Sequence[str] | None, id_prefix: str) -> None:
        engine = store.database.application_engine
        mapper: Any = sa.inspect(model, raiseerr=False)
        if engine is None or not isinstance(mapper, Mapper):
            raise SettingsError("track() needs a mapped class, and a store that was opened on the application's Engine")
        names = list(columns or mapper.column_attrs.keys())
        if unknown := [name for name in names if name not in mapper.column_attrs]:
            raise SettingsError(
                f"{model.__name__} has no column {unknown[0]!r}; it has {', '.join(mapper.column_attrs.keys())}"
            )
        self._store, self._id_prefix, self._names = store, id_prefix, names
        self._origin = f"table:{id_prefix}{mapper.local_table.description}"
        self._key = [mapper.get_property_by_column(column).class_attribute for column in mapper.primary_key]
        self._select = sa.select(*self._key, *(getattr(model, name) for name in names))
        self._tables = {table.fullname: table for table in mapper.tables}
        self._cascading = {name for table in mapper.tables for name in _cascading_into(table, set())}
        self._engine = engine
        self._listeners: dict[str, Any] = {
            "before_execute": self._before,
            "after_execute": self._after,
            "commit": self._before_commit,
            "savepoint": lambda connection, name: catch_up(connection),
            "rollback": lambda connection: connection.invalidated or connection.info.pop(OWED, None),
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
                return self.refresh(own, None)
        return self.refresh(connection, None)

    def refresh(self, connection: sa.Connection | Session, keys: set[tuple[Any, ...]] | None) -> int:
        """Index the rows with these primary keys, or all rows, as they are now."""
        changed = 0
        with self._store.using(connection).database.writing() as transaction, open_writer(transaction) as writer:
            known = stamps(transaction, self._origin) if keys is None else dict.fromkeys(map(self._id, keys), "")
            for row in self._rows(connection, keys):
                values = dict(zip(self._names, map(_as_json, row[len(self._key) :]), strict=True))
                current = record(values | {"id": self._id(row[: len(self._key)])})
                stamp = hashlib.blake2b(current.body.encode(), digest_size=8).hexdigest()
                if known.pop(current.key, None) != stamp:
                    writer.put(current.key, [current], Origin(self._origin, stamp))
                    changed += 1
            for gone in known:
                writer.put(gone, [])
        return changed + len(known)

    def _rows(self, connection: sa.Connection | Session, keys: set[tuple[Any, ...]] | None) -> Iterator[Any]:
        key = sa.tuple_(*self._key)
        listed = list(keys or ())
        for start in range(0, len(listed), _PAGE_ROWS):
            some = listed[start : start + _PAGE_ROWS]
            wanted = key.in_(some) if len(self._key) > 1 else self._key[0].in_([each for (each,) in some])
            yield from connection.execute(self._select.where(wanted)).all()
        following = first = self._select.order_by(*self._key).limit(_PAGE_ROWS)
        while keys is None and (page := connection.execute(following).all()):
            yield from page
            following = first.where(key > tuple(page[-1][: len(self._key)]))

    def _id(self, key: Sequence[Any]) -> str:
        return self._id_prefix + ":".join(str(_as_json(part)) for part in key)

    def _before_commit(self, connection: sa.Connection) -> None:
        try:
            catch_up(connection)
        except BaseException:
            # SQLAlchemy takes a failed commit as the transaction's end, and would leave the rows for the next one.
            connection.connection.rollback()
            raise

    def _marks(self, connection: sa.Connection) -> _Marks:
        marks: _Marks = connection.info.setdefault(OWED, {}).setdefault(self, _Marks(self))
        return marks

    def _before(self, connection: sa.Connection, statement: Any, many: Any, one: Any, options: Any) -> None:
        statement = getattr(statement, "element", statement)  # select().from_statement(update().returning())
        if not isinstance(statement, sa.Update | sa.Delete):
            return
        name, parameters = getattr(statement.table, "fullname", None), many or [one]
        if (name, statement.is_delete) in self._cascading:
            self._marks(connection).everything = True
        if (table := self._tables.get(name or "")) is None:
            return
        marks = self._marks(connection)
        affected = sa.select(*table.primary_key).where(
            statement.whereclause if statement.whereclause is not None else sa.true()
        )
        for values in parameters:
            marks.keys.update(map(tuple, connection.execute(affected, values)))
        if isinstance(statement, sa.Update):  # A row whose primary key changes turns up under an id unknown here.
            assigned = {getattr(column, "key", column) for column in statement._values or ()} | set(parameters[0])
            marks.everything |= any(column.key in assigned for column in table.primary_key)

    def _after(self, connection: sa.Connection, statement: Any, many: Any, one: Any, options: Any, result: Any) -> None:
        statement = getattr(statement, "element", statement)
        if not isinstance(statement, sa.Insert) or getattr(statement.table, "fullname", None) not in self._tables:
            return
        marks = self._marks(connection)
        plain = statement._post_values_clause is None and not statement._prefixes and statement.select is None
        known = plain and not statement._returning and not statement._multi_values
        keys = [tuple(row) for row in result.inserted_primary_key_rows] if known else [(None,)]
        marks.everything |= any(None in key for key in keys)
        marks.keys.update(keys)


def _cascading_into(table: sa.Table | sa.TableClause, seen: set[Any]) -> Iterator[tuple[str, bool]]:
    """Each (table, whether by a delete) whose change makes the database change rows of `table` by itself."""
    for key in table.foreign_keys:
        parent = key.column.table
        actions = {deleting for deleting, action in ((True, key.ondelete), (False, key.onupdate)) if action}
        yield from ((parent.fullname, deleting) for deleting in actions)
        if actions and parent not in seen:
            yield from _cascading_into(parent, seen | {parent})


def _as_json(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return _as_json(value.value)
    if isinstance(value, decimal.Decimal):
        return float(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return str(value) if isinstance(value, uuid.UUID) else value
