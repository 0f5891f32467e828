"""What differs between PostgreSQL's two drivers. Neither is imported unless it is used."""

import re
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from importlib import import_module
from typing import Any, cast, override

import sqlalchemy as sa

from searchstore.database.dialect import Driver
from searchstore.database.engine import EngineTransaction
from searchstore.database.postgres import PostgreSQL
from searchstore.database.transaction import Transaction
from searchstore.errors import DatabaseError

_PLACEHOLDER = re.compile(r"%%|%\((\w+)\)s")


class Psycopg(PostgreSQL):
    @property
    @override
    def errors(self) -> type[Exception]:
        return cast(type[Exception], import_module("psycopg").Error)

    @override
    def in_transaction(self, driver: Driver) -> bool:
        return not driver.closed and driver.info.transaction_status.name != "IDLE"

    @override
    def has_failed(self, transaction: Transaction) -> bool:
        driver = transaction.driver
        return bool(driver.closed or driver.info.transaction_status.name == "INERROR")

    @override
    def autocommits(self, transaction: Transaction) -> bool:
        return bool(transaction.driver.autocommit)

    @override
    def interrupt(self, driver: Driver) -> None:
        with suppress(self.errors):  # A statement on a server that cannot be reached fails by itself.
            driver.cancel_safe()


class Asyncpg(PostgreSQL):
    @property
    @override
    def errors(self) -> type[Exception]:
        return cast(type[Exception], import_module("asyncpg").PostgresError)

    @override
    def for_driver(self, sql: str, values: dict[str, Any] | None) -> tuple[str, Any]:
        """asyncpg numbers its parameters, and leaves the server to guess their types."""
        if not values:
            return sql, None
        template, names = _numbered(sql)
        arguments = tuple(values[name] for name in names)
        return template.format(*(f"${n}{_cast(value)}" for n, value in enumerate(arguments, 1))), arguments

    @override
    def in_one_trip(self, *statements: str) -> list[str]:
        return [*statements]  # asyncpg takes one at a time.

    @override
    def in_transaction(self, driver: Driver) -> bool:
        return not driver.is_closed() and bool(driver.is_in_transaction())

    @override
    def has_failed(self, transaction: Transaction) -> bool:
        try:
            transaction.execute("SELECT 1")
        except DatabaseError:
            return True
        return False

    @override
    def autocommits(self, transaction: Transaction) -> bool:
        return bool(cast(EngineTransaction, transaction).connection.connection.autocommit)

    @override
    def interrupt(self, driver: Driver) -> None:
        """Cancelling the task that awaits the statement does this."""


@lru_cache(512)
def _numbered(sql: str) -> tuple[str, list[str]]:
    """The statement with {0}, {1}, … for its parameters, and the name of each."""
    numbers: dict[str, int] = {}

    def number(found: re.Match[str]) -> str:
        return "%" if found[0] == "%%" else f"{{{numbers.setdefault(found[1], len(numbers))}}}"

    return _PLACEHOLDER.sub(number, sql.replace("{", "{{").replace("}", "}}")), [*numbers]


def _cast(value: object) -> str:
    if type(value) is int:
        return "::integer" if value.bit_length() < 32 else "::bigint"
    return "::float8" if isinstance(value, float) else "::numeric" if isinstance(value, Decimal) else ""


def own_engine(url: sa.URL, read_only: bool, timeout: float) -> sa.Engine:
    """Of several hosts, a store that may write takes the one that is the primary at the time."""
    several_hosts = "," in (url.host or "") + ",".join(url.normalized_query.get("host", ()))
    if several_hosts and not read_only and "target_session_attrs" not in url.query:
        url = url.update_query_dict({"target_session_attrs": "read-write"})
    try:
        engine = sa.create_engine(url, max_overflow=40, pool_timeout=timeout, client_encoding="utf8")
    except sa.exc.ArgumentError:
        raise DatabaseError("cannot read the database URL's host or port") from None
    sa.event.listen(engine, "connect", _prepare_only_if_direct, insert=True)
    return engine


def _prepare_only_if_direct(driver: Driver, _: object) -> None:
    """A pooler gives a process id of its own, and may run each transaction where our statements are not prepared."""
    if driver.execute("SELECT pg_backend_pid()").fetchone()[0] != driver.info.backend_pid:
        driver.prepare_threshold = None
    driver.rollback()


PSYCOPG = Psycopg()
ASYNCPG = Asyncpg()
