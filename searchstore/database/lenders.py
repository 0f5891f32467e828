"""The owners of the connections that a store joins. Django's is with the rest of that integration."""

import os
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple, override

import sqlalchemy as sa
from sqlalchemy.util.concurrency import in_greenlet

from searchstore.database.base import Database
from searchstore.database.dialect import WRONG_ENCODING
from searchstore.database.engine import EngineTransaction, explaining_errors
from searchstore.database.statements import Schema
from searchstore.database.transaction import Transaction
from searchstore.errors import BusyError, DatabaseError


class Loan(NamedTuple):
    transaction: Transaction
    is_callers: bool
    """Whether the application commits or rolls back what is done here."""


class Lender(ABC):
    """Lends a store one connection at a time. `Database` copies the first five attributes, and describes them."""

    name: str
    path: Path | None = None
    application_engine: sa.Engine | None = None
    serial = False
    awaits = False
    refusal: str | None = None
    """Why work that needs a connection to itself cannot be done, if it cannot."""

    @abstractmethod
    def lend(self, schema: Schema) -> AbstractContextManager[Loan]: ...

    def for_migration(self, transaction: Transaction) -> AbstractContextManager[sa.Connection | None]:
        """Keep other migrations out of a write, and give its connection in the form that Alembic takes."""
        for statement in transaction.schema.dialect.before_migrating(transaction.schema.namespace):
            transaction.execute(statement)
        return nullcontext(transaction.connection if isinstance(transaction, EngineTransaction) else None)

    def confinable(self, reading: Transaction) -> AbstractContextManager[Transaction]:
        """A read of the same data, on which a statement may be confined."""
        return nullcontext(reading)

    def autocommitting(self, schema: Schema) -> AbstractContextManager[Transaction]:
        raise DatabaseError(f"{self.name} has no connection to spare for this")

    def close(self) -> None:  # noqa: B027
        """Only an Engine that the store has made has anything to release."""


class EngineLender(Lender):
    """Takes a connection from an Engine's pool for each transaction, and commits it."""

    def __init__(self, engine: sa.Engine, owned: bool) -> None:
        self.name = engine.url.set(query={}).render_as_string(hide_password=True)
        self.application_engine = None if owned else engine
        self.awaits = engine.dialect.is_async
        self._engine = engine
        self._closed = False
        if owned:
            _OWNED_ENGINES.add(engine)

    @contextmanager
    @override
    def lend(self, schema: Schema) -> Iterator[Loan]:
        if self._closed:
            raise DatabaseError(f"{self.name} is closed")
        if self.awaits and not in_greenlet():
            raise DatabaseError(f"{self.name} is on an async driver; use AsyncSearchStore, or call this in run_sync")
        with self._pointing_to_using(), self.connected(schema) as connection:
            transaction = EngineTransaction(schema, connection, self.name)
            connection.begin()
            yield Loan(transaction, is_callers=False)
            with explaining_errors(schema, self.name):
                connection.commit()

    @contextmanager
    def connected(self, schema: Schema) -> Iterator[sa.Connection]:
        with explaining_errors(schema, self.name):
            try:
                connection = self._engine.connect()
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
            hint = "of the Engine. " if self._engine.name == "sqlite" else "of the store. "
            raise BusyError(
                f"{error} {hint}If that writer is your own session, write through store.using(session)"
            ) from None

    @contextmanager
    @override
    def autocommitting(self, schema: Schema) -> Iterator[Transaction]:
        with self.connected(schema) as connection:
            yield EngineTransaction(schema, connection.execution_options(isolation_level="AUTOCOMMIT"), self.name)

    @override
    def close(self) -> None:
        self._closed = True
        if self.application_engine is None:
            self._engine.dispose()


class CallerLender(Lender):
    """The Connection or Session that `using` was given. It is never committed, closed or reconfigured."""

    refusal = "cannot run inside the caller's transaction; call it on the store itself"

    def __init__(self, borrowed: Any, home: Database) -> None:
        if not isinstance(borrowed, sa.Connection) and not hasattr(borrowed, "get_bind"):
            raise DatabaseError(f"using() takes a SQLAlchemy Connection or Session, not {type(borrowed).__name__}")
        self.name = home.name
        self.path = home.path
        self.application_engine = home.application_engine
        self.awaits = home.awaits
        self._borrowed = borrowed

    @override
    def lend(self, schema: Schema) -> AbstractContextManager[Loan]:
        connection = self._connection()
        transaction = EngineTransaction(schema, connection, self.name)
        if not connection.in_transaction():
            connection.begin()
        return nullcontext(Loan(transaction, is_callers=True))

    def _connection(self) -> sa.Connection:
        session = self._borrowed
        if isinstance(session, sa.Connection):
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


_OWNED_ENGINES: weakref.WeakSet[sa.Engine] = weakref.WeakSet()


def _forget_inherited_connections() -> None:
    for engine in _OWNED_ENGINES:
        engine.dispose(close=False)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_inherited_connections)
