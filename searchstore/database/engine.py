"""Stores reached through SQLAlchemy: on an Engine, or inside a transaction that the caller owns."""

import os
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from searchstore.database.base import Database
from searchstore.database.dialect import Allowance, Table
from searchstore.database.statements import Schema
from searchstore.database.transaction import Rows, Transaction
from searchstore.errors import BusyError, DatabaseError

PENDING_UPDATES = "searchstore.owed"
"""The key in `Connection.info` of the index updates that the application's own statements have made necessary."""

_RESERVED: "weakref.WeakKeyDictionary[sa.Connection, set[str]]" = weakref.WeakKeyDictionary()


class EngineTransaction(Transaction):
    def __init__(self, schema: Schema, connection: sa.Connection, name: str) -> None:
        super().__init__(schema, connection.connection.driver_connection, name)
        self.connection = connection
        self._reserved = _RESERVED.setdefault(connection, self._reserved)

    def execute(self, sql: str, values: dict[str, Any] | None = None) -> Rows:
        try:
            result = self.connection.exec_driver_sql(sql, values or None)
            return [tuple(row) for row in result.all()] if result.returns_rows else []
        except sa.exc.DBAPIError as error:
            raise self.schema.dialect.explain_error(error.orig or error, self.name) from error.orig


@contextmanager
def _joined(transaction: EngineTransaction, write: bool) -> Iterator[None]:
    """Take part in the connection's transaction, whatever state the driver has left it in."""
    dialect, driver = transaction.schema.dialect, transaction.driver
    if not transaction.connection.in_transaction():
        transaction.connection.begin()
    idle = not dialect.in_transaction(driver)
    # Nobody else will end a transaction on an autocommitting connection, and a mere read must not leave one open.
    ours = idle and (dialect.autocommits(driver) or (dialect.begins_lazily and not write))
    if ours or (idle and dialect.begins_lazily):
        transaction.execute(dialect.begin_write if write else dialect.begin_read)
    try:
        yield
        if ours:
            transaction.execute("COMMIT")
    finally:
        if ours and not transaction.connection.invalidated and dialect.in_transaction(driver):
            transaction.execute("ROLLBACK")


class EngineDatabase(Database):
    def __init__(self, engine: sa.Engine, schema: Schema, read_only: bool, timeout: float, owned: bool) -> None:
        url = engine.url
        super().__init__(schema, url.set(query={}).render_as_string(hide_password=True), read_only, timeout)
        self.engine = engine
        self.application_engine = None if owned else engine
        if engine.name == "sqlite" and url.database and url.database != ":memory:":
            self.path = Path(url.database).resolve()
        self.serial = engine.name == "sqlite" and self.path is None
        self._closed = False
        self._only_driver: Any = None
        if owned:
            _OWNED_ENGINES.add(engine)

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.DBAPIError as error:
            raise self.schema.dialect.explain_error(error.orig or error, self.name) from None

    def _begin(self, write: bool) -> AbstractContextManager[Transaction]:
        if self._closed:
            raise DatabaseError(f"{self.name} is closed")
        in_use = self._only_driver is not None and self._only_driver.in_transaction
        return self._inside_the_applications(write) if in_use else self._on_own_connection(write)

    @contextmanager
    def _inside_the_applications(self, write: bool) -> Iterator[Transaction]:
        """An Engine in memory has one connection. Checking it out and in again would end what is open on it."""
        transaction = Transaction(self.schema, self._only_driver, self.name)
        transaction.cacheable = False
        with transaction.savepoint() if write else nullcontext():
            yield transaction

    @contextmanager
    def _on_own_connection(self, write: bool) -> Iterator[EngineTransaction]:
        with self._open_connection() as connection:
            transaction = EngineTransaction(self.schema, connection, self.name)
            self._only_driver = transaction.driver if self.serial else None
            with self._pointing_to_using(), _joined(transaction, write):
                for statement in self.schema.dialect.settings_for(write, self.timeout):
                    transaction.execute(statement)
                yield transaction
            with self._explaining_errors():
                connection.commit()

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

    def _open_connection(self) -> sa.Connection:
        try:
            with self._explaining_errors():
                return self.engine.connect()
        except sa.exc.TimeoutError:
            raise BusyError(f"all connections to {self.name} are in use; try again") from None

    @contextmanager
    def _without_transaction(self) -> Iterator[Transaction]:
        with self._open_connection().execution_options(isolation_level="AUTOCOMMIT") as connection:
            yield EngineTransaction(self.schema, connection, self.name)

    @contextmanager
    def migrating(self) -> Iterator[sa.Connection]:
        with self._on_own_connection(write=True) as transaction, self._explaining_errors():
            for statement in self.schema.dialect.migration_lock():
                transaction.execute(statement)
            yield transaction.connection

    def close(self) -> None:
        self._closed = True
        if self.application_engine is None:
            self.engine.dispose()


class BorrowedDatabase(Database):
    """The caller's Connection or Session. It is never committed, closed or reconfigured."""

    def __init__(self, home: Database, borrowed: Any) -> None:
        if not isinstance(borrowed, sa.Connection) and not hasattr(borrowed, "get_bind"):
            raise DatabaseError(f"using() takes a SQLAlchemy Connection or Session, not {type(borrowed).__name__}")
        super().__init__(home.schema, home.name, home.read_only, home.timeout)
        self.path, self.application_engine = home.path, home.application_engine
        self._home = home
        self._borrowed = borrowed

    def _connection(self) -> sa.Connection:
        if isinstance(session := self._borrowed, sa.Connection):
            if session.closed:
                raise DatabaseError("the connection that using() was given is closed")
            return session
        if session.autoflush and not getattr(session, "_flushing", False):  # It may be one of a flush's listeners.
            session.flush()
        connection: sa.Connection = session.connection(bind_arguments={"bind": session.bind or self.application_engine})
        return connection

    @contextmanager
    def _begin(self, write: bool) -> Iterator[Transaction]:
        connection = self._connection()
        for update in list(connection.info.get(PENDING_UPDATES, {}).values()):
            update(connection)
        transaction = EngineTransaction(self.schema, connection, self.name)
        transaction.cacheable = False
        transaction.stable = write or self.schema.dialect.begins_lazily
        with _joined(transaction, write), transaction.savepoint() if write else nullcontext():
            yield transaction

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
