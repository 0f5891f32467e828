"""A store inside a transaction that the caller owns."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, override

import sqlalchemy as sa

from searchstore.database.base import Database
from searchstore.database.dialect import Allowance, Table
from searchstore.database.engine import EngineTransaction
from searchstore.database.joining import inside_callers, joined
from searchstore.database.transaction import Transaction
from searchstore.errors import DatabaseError


class BorrowedDatabase(Database):
    """The caller's Connection or Session. It is never committed, closed or reconfigured."""

    def __init__(self, home: Database, borrowed: Any) -> None:
        if not isinstance(borrowed, sa.Connection) and not hasattr(borrowed, "get_bind"):
            raise DatabaseError(f"using() takes a SQLAlchemy Connection or Session, not {type(borrowed).__name__}")
        super().__init__(home.schema, home.name, home.read_only, home.timeout)
        self.path = home.path
        self.application_engine = home.application_engine
        self.schema_is_named = home.schema_is_named
        self._home = home
        self._borrowed = borrowed
        self.awaits = home.awaits
        self.pending = home.pending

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

    def _transaction(self) -> EngineTransaction:
        connection = self._connection()
        transaction = EngineTransaction(self.schema, connection, self.name)
        if not connection.in_transaction():
            connection.begin()
        return transaction

    @override
    def _begin(self, write: bool) -> AbstractContextManager[Transaction]:
        return _in_callers(self._transaction(), write)

    @override
    def refuse_if_moved(self) -> None:
        self._home.refuse_if_moved()

    @override
    def run_untrusted(self, sql: str, allowance: Allowance) -> Table:
        """Confining a statement reconfigures its connection, so it runs on one of the store's."""
        return self._home.run_untrusted(sql, allowance)

    @override
    def refuse_inside_transaction(self, action: str) -> None:
        raise DatabaseError(f"{action} cannot run inside the caller's transaction; call it on the store itself")

    @override
    def close(self) -> None:
        """The connection is the caller's to close."""


@contextmanager
def _in_callers(transaction: Transaction, write: bool) -> Iterator[Transaction]:
    """SQLite's drivers begin a transaction at its first write. Until then, a read sees only what is committed."""
    is_unbegun = transaction.schema.dialect.begins_lazily and not write and not transaction.is_open
    with joined(transaction, write), nullcontext() if is_unbegun else inside_callers(transaction, write):
        yield transaction
