"""A store's transactions on the connection that Django keeps for each thread."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, override

import sqlalchemy as sa
from django.db import OperationalError, connections

from searchstore.database.base import Database
from searchstore.database.joined import JoinedDatabase
from searchstore.database.lenders import Lender, Loan
from searchstore.database.opening import dialect_for
from searchstore.database.statements import Schema, get_schema
from searchstore.database.transaction import Rows, Transaction
from searchstore.errors import BusyError, DatabaseError

_DRIVERS = {"sqlite": "sqlite+pysqlite", "postgresql": "postgresql+psycopg"}
_TIMEOUT_SECONDS = 60
_NAMESPACE_OF = """SELECT coalesce(
    (SELECT nspname FROM pg_class JOIN pg_namespace AS n ON n.oid = relnamespace WHERE pg_class.oid = to_regclass(%s)),
    current_schema())"""


class _ConflictError(BusyError, OperationalError):  # type: ignore[misc]
    """A deadlock or a serialization failure. An application's retry loop knows it as Django's own."""


class _Transaction(Transaction):
    @contextmanager
    @override
    def explaining_errors(self) -> Iterator[None]:
        try:
            with super().explaining_errors():
                yield
        except BusyError as error:
            raise _ConflictError(str(error)) from error.__cause__

    @override
    def execute(self, sql: str, values: dict[str, Any] | None = None) -> Rows:
        with self.explaining_errors():
            cursor = self.driver.execute(sql, values) if values else self.driver.execute(sql)
            return list(cursor.fetchall()) if cursor.description else []


def namespace_of(connection: Any, table: str) -> str | None:
    """The PostgreSQL schema in which the connection now finds a table, so that each tenant gets a store of its own."""
    if connection.vendor != "postgresql":
        return None
    connection.cursor().close()
    with connection.wrap_database_errors:
        ((namespace,),) = connection.connection.execute(_NAMESPACE_OF, [table]).fetchall()
    return str(namespace)


class _Lent:
    """Django's connection as an Engine gets it for a migration. The Engine may run statements, and no more."""

    def __init__(self, driver: Any) -> None:
        self._driver = driver

    def __getattr__(self, name: str) -> Any:
        withheld = name in ("commit", "rollback", "close", "create_function", "add_notice_handler")
        return (lambda *_, **__: None) if withheld else getattr(self._driver, name)


def database_for(alias: str, prefix: str, namespace: str | None) -> Database:
    lender = _DjangoLender(alias)
    return JoinedDatabase(lender, get_schema(prefix, dialect_for(lender.driver), namespace), False, _TIMEOUT_SECONDS)


class _DjangoLender(Lender):
    """Inside `atomic()` the transaction is the caller's. Outside, each read or write is one of its own."""

    refusal = "cannot run on Django's connection; use the searchstore command"

    def __init__(self, alias: str) -> None:
        vendor = connections[alias].vendor
        self.name = f"the database {alias!r}"
        self.driver = _DRIVERS.get(vendor, vendor)
        self._alias = alias

    @contextmanager
    @override
    def lend(self, schema: Schema) -> Iterator[Loan]:
        connection = connections[self._alias]
        connection.validate_no_broken_transaction()
        connection.cursor().close()  # It connects, and lets a backend for tenants set its search path.
        transaction = _Transaction(schema, connection.connection, self.name)
        is_callers = connection.in_atomic_block or transaction.is_open or not connection.get_autocommit()
        try:
            yield Loan(transaction, is_callers)
        except DatabaseError:
            connection.errors_occurred = True  # Django then tests the connection before the next request.
            raise

    @override
    def for_migration(self, transaction: Transaction) -> AbstractContextManager[sa.Connection]:
        schema = transaction.schema
        for statement in schema.dialect.before_migrating(schema.namespace):
            if "search_path" not in statement:  # The store is first on it already, and the rest is Django's.
                transaction.execute(statement)
        options = {} if schema.namespace is None else {"use_native_hstore": False}
        lent = _Lent(transaction.driver)
        return sa.create_engine(f"{self.driver}://", creator=lambda: lent, **options).connect()

    @override
    def confinable(self, reading: Transaction) -> AbstractContextManager[Transaction]:
        raise DatabaseError("sql() would reconfigure Django's connection; query the tables with connection.cursor()")
