"""Stores reached through SQLAlchemy: on an Engine, or inside a transaction that the caller owns."""

import asyncio
import copy
import os
import sqlite3
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.util.concurrency import await_only, in_greenlet

from searchstore.database.awaited import AwaitedSQLite, driver_of
from searchstore.database.base import Database, Migration
from searchstore.database.dialect import OWN_STATEMENT, WRONG_ENCODING, Allowance, Table
from searchstore.database.joining import inside_callers, on_its_own
from searchstore.database.sqlite.file import FileDatabase
from searchstore.database.statements import Schema
from searchstore.database.stopping import Stop
from searchstore.database.transaction import Rows, Transaction
from searchstore.errors import BusyError, DatabaseError

T = TypeVar("T")

PENDING_UPDATES = "searchstore.pending_updates"
"""The key in `Connection.info` of the index updates that the application's own statements have made necessary."""

_RESERVED: "weakref.WeakKeyDictionary[sa.Connection, set[str]]" = weakref.WeakKeyDictionary()


class EngineTransaction(Transaction):
    def __init__(self, schema: Schema, connection: sa.Connection, name: str) -> None:
        with explaining_errors(schema, name):
            super().__init__(schema, driver_of(connection), name)
        self.connection = connection
        self._reserved = _RESERVED.setdefault(connection, self._reserved)

    @property
    def is_open(self) -> bool:
        return not self.connection.invalidated and super().is_open

    def perform(self, job: Callable[[Transaction], T]) -> T:
        """A trip to aiosqlite's thread costs more than most statements, so the whole job goes there at once."""
        if not isinstance(awaited := self.driver, AwaitedSQLite):
            return job(self)

        def with_driver(driver: sqlite3.Connection) -> T:
            direct = copy.copy(self)  # The job goes on with it even if the task that waits here is cancelled.
            direct.driver = driver
            return job(direct)

        return awaited.on_its_thread(with_driver)

    def execute(self, sql: str, values: dict[str, Any] | None = None) -> Rows:
        if self.connection.dialect.driver != "psycopg":  # psycopg leaves it to the Engine to notice a lost server.
            return super().execute(sql, values)
        with explaining_errors(self.schema, self.name):
            result = self.connection.exec_driver_sql(sql, values or None, OWN_STATEMENT)
            return [tuple(row) for row in result.all()] if result.returns_rows else []


@contextmanager
def explaining_errors(schema: Schema, name: str) -> Iterator[None]:
    """No message of SQLAlchemy's is passed on, since it may repeat a password or a document."""
    try:
        yield
    except sa.exc.DBAPIError as error:
        raise schema.dialect.explain_error(error.orig or error, name) from None
    except sa.exc.TimeoutError:
        raise BusyError(f"all connections to {name} are in use; try again") from None
    except sa.exc.PendingRollbackError:
        raise DatabaseError(f"the connection to {name} was lost, and the transaction with it; start again") from None


def _joined(transaction: Transaction, write: bool) -> AbstractContextManager[object]:
    """Take part in the connection's transaction, whatever state the driver has left it in."""
    dialect = transaction.schema.dialect
    if not transaction.is_open:
        # Nobody else will end a transaction on an autocommitting connection, and a mere read must not leave one open.
        if dialect.autocommits(transaction.driver) or (dialect.begins_lazily and not write):
            return on_its_own(transaction, write)
        if dialect.begins_lazily:
            transaction.execute(dialect.begin_write)
    return nullcontext()


@contextmanager
def _in_callers(transaction: Transaction, write: bool) -> Iterator[Transaction]:
    """SQLite's drivers begin a transaction at its first write. Until then, a read sees only what is committed."""
    is_unbegun = transaction.schema.dialect.begins_lazily and not write and not transaction.is_open
    with _joined(transaction, write), nullcontext() if is_unbegun else inside_callers(transaction, write):
        yield transaction


class EngineDatabase(Database):
    def __init__(self, engine: sa.Engine, schema: Schema, read_only: bool, timeout: float, owned: bool) -> None:
        super().__init__(schema, engine.url.set(query={}).render_as_string(hide_password=True), read_only, timeout)
        self.engine = engine
        self.application_engine = None if owned else engine
        self.awaits = engine.dialect.is_async
        self._closed = False
        if owned:
            _OWNED_ENGINES.add(engine)

    def _begin(self, write: bool) -> AbstractContextManager[Transaction]:
        if self._closed:
            raise DatabaseError(f"{self.name} is closed")
        if self.awaits and not in_greenlet():
            raise DatabaseError(f"{self.name} is on an async driver; use AsyncSearchStore, or call this in run_sync")
        return self._on_own_connection(write)

    @contextmanager
    def _on_own_connection(self, write: bool) -> Iterator[EngineTransaction]:
        dialect = self.schema.dialect
        with self._pointing_to_using(), ExitStack() as outer:
            with ExitStack() as inner:
                transaction = self._started(outer, inner, write)
                if not write and isinstance(transaction.stop, Stop) and not self.awaits:
                    inner.enter_context(transaction.stop.calling(partial(dialect.interrupt, transaction.driver)))
                yield transaction
            with explaining_errors(self.schema, self.name):
                transaction.connection.commit()

    def _started(self, outer: ExitStack, inner: ExitStack, write: bool, retry: bool = True) -> EngineTransaction:
        """A pooled connection may have died with its server. That shows before any work is done, so it is replaced."""
        connection = outer.enter_context(self._connected())
        transaction = EngineTransaction(self.schema, connection, self.name)
        try:
            connection.begin()
            inner.enter_context(_joined(transaction, write))
            for statement in self.schema.dialect.settings_for(write, self.timeout):
                transaction.execute(statement)
        except DatabaseError:
            if not (retry and connection.invalidated):
                raise
            return self._started(outer, inner, write, retry=False)
        return transaction

    @contextmanager
    def _connected(self) -> Iterator[sa.Connection]:
        with explaining_errors(self.schema, self.name):
            try:
                connection = self.engine.connect()
            except TypeError as error:  # SQLAlchemy stumbles over the bytes that psycopg returns under SQL_ASCII.
                if "bytes-like" not in str(error):
                    raise
                raise DatabaseError(f"{self.name} {WRONG_ENCODING.format('SQL_ASCII')}") from None
        try:
            yield connection
        finally:
            with suppress(sa.exc.DBAPIError):  # A connection that is lost has nothing left to roll back.
                connection.close()

    @contextmanager
    def _pointing_to_using(self) -> Iterator[None]:
        try:
            yield
        except BusyError as error:
            if self.application_engine is None:
                raise
            hint = "of the Engine. " if self.engine.name == "sqlite" else "of the store. "
            raise BusyError(
                f"{error} {hint}If that writer is your own session, write through store.using(session)"
            ) from None

    @contextmanager
    def autocommitting(self) -> Iterator[Transaction]:
        with self._connected() as connection:
            yield EngineTransaction(self.schema, connection.execution_options(isolation_level="AUTOCOMMIT"), self.name)

    @contextmanager
    def migrating(self) -> Iterator[Migration]:
        with self._on_own_connection(write=True) as transaction:
            for statement in self.schema.dialect.before_migrating(self.schema.namespace):
                transaction.execute(statement)
            yield Migration(transaction, transaction.connection)

    def close(self) -> None:
        self._closed = True
        if self.application_engine is None:
            self.engine.dispose()


class SQLiteEngineDatabase(EngineDatabase):
    """An application's SQLite Engine. What would change a connection's settings runs on a connection of our own."""

    def __init__(self, engine: sa.Engine, schema: Schema, read_only: bool, timeout: float) -> None:
        super().__init__(engine, schema, read_only, timeout, owned=False)
        with self._connected() as connection:
            transaction = EngineTransaction(schema, connection, self.name)
            file = transaction.execute("PRAGMA database_list")[0][2]
        self.path, self.serial = Path(file) if file else None, not file
        self._only_driver = None if file else transaction.driver
        self._connections: weakref.WeakSet[sa.Connection] = weakref.WeakSet()
        self._turn = asyncio.Lock()
        self._turn_of: object = None
        self._listener = lambda connection: self._connections.add(connection)
        if self.serial:
            sa.event.listen(engine, "begin", self._listener)
        self.refuse_if_moved()

    def _begin(self, write: bool) -> AbstractContextManager[Transaction]:
        return self._in_turn(write) if self.serial and self.awaits and in_greenlet() else self._begin_or_join(write)

    def _begin_or_join(self, write: bool) -> AbstractContextManager[Transaction]:
        if self._is_in_use():  # Checking the one connection out and in again would end what is open on it.
            return inside_callers(Transaction(self.schema, self._only_driver, self.name), write)
        return super()._begin(write)

    @contextmanager
    def _in_turn(self, write: bool) -> Iterator[Transaction]:
        """Tasks share the one connection to a database in memory, so each waits until the one before is done."""
        outermost = self._turn_of is not (task := asyncio.current_task())
        if outermost:
            try:
                await_only(asyncio.wait_for(self._turn.acquire(), self.timeout))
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
    def _confinable(self) -> Iterator[Transaction]:
        if self.path:
            with closing(FileDatabase(self.path, self.schema, False, self.timeout)) as own, own.reading() as reading:
                yield reading
        else:
            with self.reading() as source, closing(sqlite3.connect(":memory:")) as copy:
                copy.deserialize(source.driver.serialize())
                yield Transaction(self.schema, copy, self.name)

    def compact(self) -> None:
        if self.path:  # A database in memory leaves no file behind, and reuses its free pages.
            with closing(FileDatabase(self.path, self.schema, False, self.timeout)) as own:
                own.compact()

    def close(self) -> None:
        if self.serial and not self._closed:
            sa.event.remove(self.engine, "begin", self._listener)
        super().close()


class BorrowedDatabase(Database):
    """The caller's Connection or Session. It is never committed, closed or reconfigured."""

    def __init__(self, home: Database, borrowed: Any) -> None:
        if not isinstance(borrowed, sa.Connection) and not hasattr(borrowed, "get_bind"):
            raise DatabaseError(f"using() takes a SQLAlchemy Connection or Session, not {type(borrowed).__name__}")
        super().__init__(home.schema, home.name, home.read_only, home.timeout)
        self.path, self.application_engine = home.path, home.application_engine
        self._home = home
        self._borrowed = borrowed
        self.awaits = home.awaits

    def _connection(self) -> sa.Connection:
        if isinstance(session := self._borrowed, sa.Connection):
            if session.closed:
                raise DatabaseError("the connection that using() was given is closed")
            return session
        if session.autoflush:
            try:
                session.flush()
            except sa.exc.InvalidRequestError as error:
                if "already flushing" not in str(error):  # One of a flush's own listeners may use the store.
                    raise
        connection: sa.Connection = session.connection(bind_arguments={"bind": session.bind or self.application_engine})
        return connection

    def _transaction(self) -> EngineTransaction:
        connection = self._connection()
        for update in list(connection.info.get(PENDING_UPDATES, {}).values()):
            update(connection)
        transaction = EngineTransaction(self.schema, connection, self.name)
        if not connection.in_transaction():
            connection.begin()
        return transaction

    def _begin(self, write: bool) -> AbstractContextManager[Transaction]:
        return _in_callers(self._transaction(), write)

    def read(self, job: Callable[[Transaction], T]) -> T:
        """Beginning and ending the read are part of the job, which saves aiosqlite two trips."""

        def joined(transaction: Transaction) -> T:
            with _in_callers(transaction, write=False):
                return job(transaction)
                return job(transaction)

        return super().read(job) if self._writes else self._transaction().perform(joined)

    def refuse_if_moved(self) -> None:
        self._home.refuse_if_moved()

    def run_untrusted(self, sql: str, allowance: Allowance) -> Table:
        """Confining a statement reconfigures its connection, so it runs on one of the store's."""
        return self._home.run_untrusted(sql, allowance)

    def refuse_inside_transaction(self, action: str) -> None:
        raise DatabaseError(f"{action} cannot run inside the caller's transaction; call it on the store itself")

    def close(self) -> None:
        """The connection is the caller's to close."""


_OWNED_ENGINES: "weakref.WeakSet[sa.Engine]" = weakref.WeakSet()


def _forget_inherited_connections() -> None:
    for engine in _OWNED_ENGINES:
        engine.dispose(close=False)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_inherited_connections)
