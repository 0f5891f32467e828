"""A store's transactions on the connection that Django keeps for each thread."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, override

import sqlalchemy as sa
from django.db import connections

from searchstore.database.base import Database, Migration
from searchstore.database.dialect import Allowance, Table
from searchstore.database.joining import inside_callers, on_its_own
from searchstore.database.opening import dialect_for
from searchstore.database.statements import get_schema
from searchstore.database.transaction import Rows, Transaction
from searchstore.errors import DatabaseError

_DRIVERS = {"sqlite": "sqlite+pysqlite", "postgresql": "postgresql+psycopg"}
_TIMEOUT_SECONDS = 60


class _Transaction(Transaction):
    @override
    def execute(self, sql: str, values: dict[str, Any] | None = None) -> Rows:
        with self.explaining_errors():
            cursor = self.driver.execute(sql, values) if values else self.driver.execute(sql)
            return list(cursor.fetchall()) if cursor.description else []


class _Lent:
    """Django's connection as an Engine gets it for a migration. The Engine may run statements, and no more."""

    def __init__(self, driver: Any) -> None:
        self._driver = driver

    def __getattr__(self, name: str) -> Any:
        withheld = name in ("commit", "rollback", "close", "create_function", "add_notice_handler")
        return (lambda *_, **__: None) if withheld else getattr(self._driver, name)


class DjangoDatabase(Database):
    """Inside `atomic()` it shares that transaction. Outside, each read or write is a transaction of its own."""

    def __init__(self, alias: str, prefix: str) -> None:
        connection, namespace = connections[alias], None
        self._alias, self._driver_name = alias, _DRIVERS.get(connection.vendor, connection.vendor)
        dialect = dialect_for(self._driver_name)
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("SELECT current_schema()")
                (namespace,) = cursor.fetchone()
        super().__init__(get_schema(prefix, dialect, namespace), f"the database {alias!r}", False, _TIMEOUT_SECONDS)

    @contextmanager
    @override
    def _begin(self, write: bool) -> Iterator[Transaction]:
        connection = connections[self._alias]
        connection.validate_no_broken_transaction()
        connection.close_if_health_check_failed()
        connection.ensure_connection()
        transaction = _Transaction(self.schema, connection.connection, self.name)
        if connection.in_atomic_block or transaction.is_open or not connection.get_autocommit():
            with inside_callers(transaction, write):
                yield transaction
            return
        try:
            with on_its_own(transaction, write):
                for statement in self.schema.dialect.settings_for(write, self.timeout):
                    transaction.execute(statement)
                yield transaction
        except DatabaseError:
            connection.errors_occurred = True  # Django then tests the connection before the next request.
            raise

    @contextmanager
    @override
    def migrating(self) -> Iterator[Migration]:
        with self._begin(write=True) as transaction:
            for statement in self.schema.dialect.before_migrating(self.schema.namespace):
                if "search_path" not in statement:  # The store is first on it already, and the rest is Django's.
                    transaction.execute(statement)
            options = {} if self.schema.namespace is None else {"use_native_hstore": False}
            lent = _Lent(transaction.driver)
            with sa.create_engine(f"{self._driver_name}://", creator=lambda: lent, **options).connect() as connection:
                yield Migration(transaction, connection)

    @override
    def run_untrusted(self, sql: str, allowance: Allowance) -> Table:
        raise DatabaseError("sql() would reconfigure Django's connection; query the tables with connection.cursor()")

    @override
    def refuse_inside_transaction(self, action: str) -> None:
        raise DatabaseError(f"{action} cannot run on Django's connection; use the searchstore command")

    @override
    def close(self) -> None:
        """The connection is Django's to close."""
