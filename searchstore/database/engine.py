"""Statements on a SQLAlchemy Connection."""

import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, override

import sqlalchemy as sa

from searchstore.database.dialect import OWN_STATEMENT
from searchstore.database.statements import Schema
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

    @property
    @override
    def is_lost(self) -> bool:
        return self.connection.invalidated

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
