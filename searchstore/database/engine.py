"""A store on a SQLAlchemy Engine, with transactions of its own."""

import os
import weakref
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, override

import sqlalchemy as sa
from sqlalchemy.util.concurrency import in_greenlet

from searchstore.database.base import Database, Migration
from searchstore.database.dialect import OWN_STATEMENT, WRONG_ENCODING
from searchstore.database.joining import joined
from searchstore.database.statements import Schema
from searchstore.database.stopping import Stop
from searchstore.database.transaction import Rows, Transaction
from searchstore.errors import BusyError, DatabaseError

_RESERVED: weakref.WeakKeyDictionary[sa.Connection, set[str]] = weakref.WeakKeyDictionary()


class EngineTransaction(Transaction):
    """Runs statements through a SQLAlchemy Connection, which drives the async drivers and notices a lost server."""

    def __init__(self, schema: Schema, connection: sa.Connection, name: str) -> None:
        with explaining_errors(schema, name):
            super().__init__(schema, connection.connection.driver_connection, name)
        self.connection = connection
        self._reserved = _RESERVED.setdefault(connection, self._reserved)

    @property
    @override
    def is_open(self) -> bool:
        return not self.connection.invalidated and super().is_open

    @override
    def execute(self, sql: str, values: dict[str, Any] | None = None) -> Rows:
        if self.connection.dialect.driver == "pysqlite":  # There is nothing to await, and no server to lose.
            return super().execute(sql, values)
        with explaining_errors(self.schema, self.name):
            result = self.connection.exec_driver_sql(*self.schema.dialect.for_driver(sql, values), OWN_STATEMENT)
            return [tuple(row) for row in result.all()] if result.returns_rows else []

    @override
    def run_verbatim(self, sql: str) -> None:
        with explaining_errors(self.schema, self.name):
            self.connection.exec_driver_sql(sql, None, {**OWN_STATEMENT, "no_parameters": True})

    @override
    def send(self, sql: str, values: dict[str, Any]) -> None:
        self.execute(sql, values)

    @override
    def send_many(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        with explaining_errors(self.schema, self.name):
            self.connection.exec_driver_sql(sql, [*map(tuple, rows)], OWN_STATEMENT)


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


class EngineDatabase(Database):
    def __init__(self, engine: sa.Engine, schema: Schema, read_only: bool, timeout: float, owned: bool) -> None:
        super().__init__(schema, engine.url.set(query={}).render_as_string(hide_password=True), read_only, timeout)
        self.engine = engine
        self.application_engine = None if owned else engine
        self.awaits = engine.dialect.is_async
        self._closed = False
        if owned:
            _OWNED_ENGINES.add(engine)

    @override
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
            inner.enter_context(joined(transaction, write))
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
    @override
    def autocommitting(self) -> Iterator[Transaction]:
        with self._connected() as connection:
            yield EngineTransaction(self.schema, connection.execution_options(isolation_level="AUTOCOMMIT"), self.name)

    @contextmanager
    @override
    def migrating(self) -> Iterator[Migration]:
        with self._on_own_connection(write=True) as transaction:
            for statement in self.schema.dialect.before_migrating(self.schema.namespace):
                transaction.execute(statement)
            yield Migration(transaction, transaction.connection)

    @override
    def close(self) -> None:
        self._closed = True
        if self.application_engine is None:
            self.engine.dispose()


_OWNED_ENGINES: weakref.WeakSet[sa.Engine] = weakref.WeakSet()


def _forget_inherited_connections() -> None:
    for engine in _OWNED_ENGINES:
        engine.dispose(close=False)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_inherited_connections)
