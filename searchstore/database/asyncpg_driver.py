"""A SQLAlchemy Connection on asyncpg, with as much of psycopg's interface as the store uses."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, Self

import psycopg
import sqlalchemy as sa
from psycopg.pq import TransactionStatus
from sqlalchemy.util import await_

from searchstore.database.awaited import Fetched
from searchstore.database.dialect import OWN_STATEMENT

_PLACEHOLDER = re.compile(r"%%|%(?:\((\w+)\))?[sb]")
_COPY = re.compile(r"COPY (.+) \((.+)\) FROM STDIN")


class AsyncpgDriver:
    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection
        self._raw: Any = connection.connection.driver_connection
        self.autocommit = bool(connection.connection.autocommit)
        self._failed = False

    @property
    def closed(self) -> bool:
        return bool(self._raw.is_closed())

    @property
    def info(self) -> SimpleNamespace:
        open_status = TransactionStatus.INERROR if self._failed else TransactionStatus.INTRANS
        return SimpleNamespace(
            transaction_status=open_status if self._raw.is_in_transaction() else TransactionStatus.IDLE,
            parameter_status=lambda name: getattr(self._raw.get_settings(), name),
        )

    def execute(self, sql: str, values: Mapping[str, Any] | Sequence[Any] | None = None) -> Fetched:
        if values:
            template, keys = _numbered(sql)
            arguments = tuple(values[key] for key in keys)  # type: ignore[index]
            statements = [template.format(*(f"${n}{_cast(value)}" for n, value in enumerate(arguments, 1)))]
        else:  # asyncpg takes one statement at a time, and the store joins only settings.
            statements, arguments = sql.split(";") if sql.startswith("SET ") else [sql], ()
        with self._as_psycopg_errors():
            for statement in statements:
                result = self._connection.exec_driver_sql(statement, arguments, OWN_STATEMENT)
            return Fetched(map(tuple, result.all()) if result.returns_rows else ())

    def cursor(self, name: str | None = None) -> _Cursor:
        return _Cursor(self)

    @contextmanager
    def transaction(self, force_rollback: bool) -> Iterator[None]:
        self.execute("SAVEPOINT searchstore_confined")
        try:
            yield
        finally:
            self.execute("ROLLBACK TO SAVEPOINT searchstore_confined")

    def awaited(self, method: str, *arguments: Any, **options: Any) -> Any:
        return await_(getattr(self._raw, method)(*arguments, **options))

    @contextmanager
    def _as_psycopg_errors(self) -> Iterator[None]:
        from asyncpg import InterfaceError, PostgresError

        try:
            yield
            self._failed = False
        except (sa.exc.DBAPIError, PostgresError, InterfaceError) as error:
            self._failed, cause = True, getattr(error, "orig", error)
            try:
                kind = psycopg.errors.lookup(getattr(cause, "sqlstate", None) or "")
            except KeyError:
                kind = psycopg.OperationalError
            raise kind(str(cause.__cause__ or cause)) from None


class _Cursor:
    """It reads no rows before they are asked for, as a named cursor of psycopg's does."""

    def __init__(self, driver: AsyncpgDriver) -> None:
        self._driver = driver
        self.description: Sequence[Any] = ()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        """The transaction's end closes it."""

    def execute(self, sql: str, values: Sequence[Any] | None = None) -> None:
        if values:
            self._driver.execute(sql, values)
            return
        self._driver.execute(f"DECLARE searchstore CURSOR FOR {sql}")
        with self._driver._as_psycopg_errors():
            self.description = self._driver.awaited("prepare", sql).get_attributes()

    def fetchmany(self, count: int) -> list[tuple[Any, ...]]:
        with self._driver._as_psycopg_errors():  # A prepared FETCH keeps its columns, so this one is not cached.
            fetch = self._driver.awaited("prepare", f"FETCH {count} FROM searchstore")
            return [*map(tuple, await_(fetch.fetch()))]

    @contextmanager
    def copy(self, sql: str) -> Iterator[SimpleNamespace]:
        rows: list[Sequence[Any]] = []
        yield SimpleNamespace(write_row=rows.append)
        ((target, columns),) = _COPY.findall(sql)
        namespace, _, table = target.replace('"', "").rpartition(".")
        with self._driver._as_psycopg_errors():
            self._driver.awaited(
                "copy_records_to_table", table, records=rows, columns=columns.split(", "), schema_name=namespace
            )


@lru_cache(512)
def _numbered(sql: str) -> tuple[str, list[str | int]]:
    """The statement with {0}, {1}, … for its placeholders, and the name or position of the value for each."""
    numbers: dict[str | int, int] = {}

    def number(found: re.Match[str]) -> str:
        return "%" if found[0] == "%%" else f"{{{numbers.setdefault(found[1] or len(numbers), len(numbers))}}}"

    return _PLACEHOLDER.sub(number, sql.replace("{", "{{").replace("}", "}}")), [*numbers]


def _cast(value: object) -> str:
    """psycopg tells the server the type of a number, where asyncpg leaves it to guess."""
    if type(value) is int:
        return "::integer" if value.bit_length() < 32 else "::bigint"
    return "::float8" if isinstance(value, float) else "::numeric" if isinstance(value, Decimal) else ""
