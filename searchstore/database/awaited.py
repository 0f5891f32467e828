"""Async drivers, made to look like their blocking twins, so that one implementation serves both.

The code that uses them runs in a greenlet, as SQLAlchemy's own async layer does. It gives way to the event loop
wherever it waits for the database.
"""

import inspect
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from typing import Any

import sqlalchemy as sa
from sqlalchemy.util import await_

from searchstore.database.dialect import Driver
from searchstore.errors import DatabaseError
from searchstore.extras import extra

_SQLITE_PARAMETERS = 32_766


def driver_of(connection: sa.Connection) -> Driver:
    """What is under a Connection, with the methods of sqlite3 or of psycopg."""
    if connection.dialect.driver == "asyncpg":
        with extra("postgres"):
            from searchstore.database.asyncpg_driver import AsyncpgDriver
        return AsyncpgDriver(connection)
    driver = connection.connection.driver_connection
    if not connection.dialect.is_async:
        return driver
    return AwaitedSQLite(driver) if connection.dialect.name == "sqlite" else _Awaited(driver)


class Fetched(list[tuple[Any, ...]]):
    """Rows that have all been read, in the guise of a cursor."""

    def fetchall(self) -> list[tuple[Any, ...]]:
        return self

    def fetchone(self) -> tuple[Any, ...] | None:
        return self[0] if self else None


class _Awaited:
    """An async connection or cursor whose methods return when they are done."""

    def __init__(self, inner: Any) -> None:
        self._inner = inner

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._inner, name)
        return (lambda *given, **named: _settled(found(*given, **named))) if inspect.ismethod(found) else found

    def __enter__(self) -> Any:
        return _settled(self._inner.__aenter__())

    def __exit__(self, *error: object) -> Any:
        return _settled(self._inner.__aexit__(*error))


def _settled(value: Any) -> Any:
    value = await_(value) if inspect.isawaitable(value) else value
    return _Awaited(value) if hasattr(value, "__aenter__") else value


class AwaitedSQLite(_Awaited):
    def execute(self, sql: str, values: Iterable[Any] = ()) -> Fetched:
        """One trip to aiosqlite's thread, where a cursor would make two."""
        return Fetched(await_(self._inner.execute_fetchall(sql, values)))

    def on_its_thread[T](self, job: Callable[[sqlite3.Connection], T]) -> T:
        """aiosqlite has no public way to run a function with its connection. Every async search fails if this goes."""
        outcome: T = await_(self._inner._execute(job, self._inner._conn))
        return outcome

    def getlimit(self, category: int) -> int:
        return _SQLITE_PARAMETERS

    def serialize(self) -> bytes:
        raise DatabaseError("aiosqlite cannot copy a database that is in memory; keep it in a file")

    def backup(self, target: sqlite3.Connection) -> None:
        with closing(sqlite3.connect(self.execute("PRAGMA database_list")[0][2] or self.serialize())) as source:
            source.backup(target)
