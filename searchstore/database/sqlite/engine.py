"""A store on an application's SQLite Engine."""

import asyncio
import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import override

import sqlalchemy as sa
from sqlalchemy.util.concurrency import await_, in_greenlet

from searchstore.database.engine import EngineDatabase, EngineTransaction
from searchstore.database.joining import inside_callers
from searchstore.database.sqlite.file import FileDatabase
from searchstore.database.statements import Schema
from searchstore.database.transaction import Transaction
from searchstore.errors import BusyError, DatabaseError


class SQLiteEngineDatabase(EngineDatabase):
    """What would change a connection's settings runs on a connection of our own."""

    def __init__(self, engine: sa.Engine, schema: Schema, read_only: bool, timeout: float) -> None:
        super().__init__(engine, schema, read_only, timeout, owned=False)
        with self._connected() as connection:
            transaction = EngineTransaction(schema, connection, self.name)
            file = transaction.execute("PRAGMA database_list")[0][2]
        self.path = Path(file) if file else None
        self.serial = not file
        self._only_driver = None if file else transaction.driver
        self._connections: weakref.WeakSet[sa.Connection] = weakref.WeakSet()
        self._turn = asyncio.Lock()
        self._turn_of: object = None
        self._listener = lambda connection: self._connections.add(connection)
        if self.serial:
            sa.event.listen(engine, "begin", self._listener)
        self.refuse_if_moved()

    @override
    def _begin(self, write: bool) -> AbstractContextManager[Transaction]:
        return self._in_turn(write) if self.serial and self.awaits and in_greenlet() else self._begin_or_join(write)

    def _begin_or_join(self, write: bool) -> AbstractContextManager[Transaction]:
        if self._is_in_use():  # Checking the one connection out and in again would end what is open on it.
            user = next((each for each in self._connections if each.in_transaction()), None)
            if user is None:
                return inside_callers(Transaction(self.schema, self._only_driver, self.name), write)
            return inside_callers(EngineTransaction(self.schema, user, self.name), write)
        return super()._begin(write)

    @contextmanager
    def _in_turn(self, write: bool) -> Iterator[Transaction]:
        """Tasks share the one connection to a database in memory, so each waits until the one before is done."""
        task = asyncio.current_task()
        outermost = self._turn_of is not task
        if outermost:
            try:
                await_(asyncio.wait_for(self._turn.acquire(), self.timeout))
            except TimeoutError:
                raise BusyError(f"{self.name} is held by another task; try again, or raise the timeout") from None
            self._turn_of = task
        try:
            with self._begin_or_join(write) as transaction:
                yield transaction
        finally:
            if outermost:
                self._turn_of = None
                self._turn.release()

    def _is_in_use(self) -> bool:
        """Whether the application has a transaction open on the one connection to a database in memory."""
        if self._closed or self._only_driver is None or not self._only_driver.in_transaction:
            return False
        always_in_transaction = getattr(self._only_driver, "autocommit", None) is False
        return not always_in_transaction or any(each.in_transaction() for each in self._connections)

    @contextmanager
    @override
    def _confinable(self) -> Iterator[Transaction]:
        if self.path:
            with closing(FileDatabase(self.path, self.schema, False, self.timeout)) as own, own.reading() as reading:
                yield reading
        elif self.awaits:
            raise DatabaseError("aiosqlite cannot copy a database that is in memory; keep it in a file")
        else:
            with self.reading() as source, closing(sqlite3.connect(":memory:")) as copy:
                copy.deserialize(source.driver.serialize())
                yield Transaction(self.schema, copy, self.name)

    @override
    def compact(self) -> None:
        if self.path:  # A database in memory leaves no file behind, and reuses its free pages.
            with closing(FileDatabase(self.path, self.schema, False, self.timeout)) as own:
                own.compact()

    @override
    def close(self) -> None:
        if self.serial and not self._closed:
            sa.event.remove(self.engine, "begin", self._listener)
        super().close()
