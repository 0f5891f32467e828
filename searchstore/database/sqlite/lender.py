"""An application's SQLite Engine, whose database is a file or is in memory."""

import asyncio
import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any, override

import sqlalchemy as sa
from sqlalchemy.util.concurrency import await_, in_greenlet

from searchstore.database.dialect import Driver
from searchstore.database.engine import EngineTransaction
from searchstore.database.lenders import EngineLender, Loan
from searchstore.database.statements import Schema
from searchstore.database.transaction import Transaction
from searchstore.errors import BusyError, DatabaseError


def sqlite_lender(engine: sa.Engine, schema: Schema, timeout: float) -> EngineLender:
    lender = EngineLender(engine, owned=False)
    with _pooled(engine, lender, schema) as pooled, closing(pooled.dbapi_connection.cursor()) as cursor:
        cursor.execute("PRAGMA database_list")
        file = cursor.fetchall()[0][2]
        if isinstance(engine.pool, sa.StaticPool) or not file:
            lender = SoleConnectionLender(engine, pooled.driver_connection, timeout)
    lender.path = Path(file) if file else None
    return lender


@contextmanager
def _pooled(engine: sa.Engine, lender: EngineLender, schema: Schema) -> Iterator[Any]:
    """One of the pool's connections. A static pool's is not checked out, since giving it back would roll it back."""
    try:
        if isinstance(engine.pool, sa.StaticPool):
            yield engine.pool.connection
        else:
            with lender.connected(schema) as connection:
                yield connection.connection
    except sqlite3.Error as error:
        raise schema.dialect.explain_error(error, lender.name) from None


class SoleConnectionLender(EngineLender):
    """The Engine has one connection, which the application uses too: its pool is static, or its database in memory."""

    serial = True

    def __init__(self, engine: sa.Engine, driver: Driver, timeout: float) -> None:
        super().__init__(engine, owned=False)
        self._driver = driver
        self._timeout = timeout
        self._connections: weakref.WeakSet[sa.Connection] = weakref.WeakSet()
        self._turn = asyncio.Lock()
        self._turn_of: object = None
        self._listener = lambda connection: self._connections.add(connection)
        sa.event.listen(engine, "begin", self._listener)

    @contextmanager
    @override
    def lend(self, schema: Schema) -> Iterator[Loan]:
        with self._in_turn() if self.awaits and in_greenlet() else nullcontext(), self._loan(schema) as loan:
            yield loan

    def _loan(self, schema: Schema) -> AbstractContextManager[Loan]:
        """Checking the connection out and in again would end a transaction that the application has open on it."""
        if self._closed or not self._driver.in_transaction:
            return super().lend(schema)
        for connection in self._connections:
            if connection.in_transaction():
                return nullcontext(Loan(EngineTransaction(schema, connection, self.name), is_callers=True))
        if getattr(self._driver, "autocommit", None) is False:  # Such a driver is always in a transaction.
            return super().lend(schema)
        if self.awaits:
            raise DatabaseError(f"a transaction was open on {self.name} before the store was; commit it first")
        return nullcontext(Loan(Transaction(schema, self._driver, self.name), is_callers=True))

    @contextmanager
    def _in_turn(self) -> Iterator[None]:
        """Each task waits until the one before it is done."""
        task = asyncio.current_task()
        if self._turn_of is task:
            yield
            return
        try:
            await_(asyncio.wait_for(self._turn.acquire(), self._timeout))
        except TimeoutError:
            raise BusyError(f"{self.name} is held by another task; try again, or raise the timeout") from None
        try:
            self._turn_of = task
            yield
        finally:
            self._turn_of = None
            self._turn.release()

    @contextmanager
    @override
    def confinable(self, reading: Transaction) -> Iterator[Transaction]:
        if self.awaits:
            raise DatabaseError("aiosqlite cannot copy a database that is in memory; keep it in a file")
        with closing(sqlite3.connect(":memory:")) as copy:
            copy.deserialize(reading.driver.serialize())
            yield Transaction(reading.schema, copy, self.name)

    @override
    def close(self) -> None:
        if not self._closed:
            sa.event.remove(self._engine, "begin", self._listener)
        super().close()
