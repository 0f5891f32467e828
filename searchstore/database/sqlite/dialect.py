"""SQLite's side of the dialect."""

import sqlite3
from collections.abc import Sequence
from typing import Any, override

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite
from sqlalchemy.ext.compiler import compiles

from searchstore.database.dialect import (
    Allowance,
    Columns,
    Dialect,
    Driver,
    Expression,
    Job,
    Merge,
    Select,
    Table,
    join_parts,
)
from searchstore.database.sqlite.insertions import insertions
from searchstore.database.sqlite.sandbox import run_sandboxed
from searchstore.database.transaction import Transaction
from searchstore.errors import BusyError, DatabaseError

_HIGHEST_POWER = 2**62
_REMEDIES = {
    sqlite3.SQLITE_NOTADB: "it is not a search store",
    sqlite3.SQLITE_CORRUPT: "the file is damaged; restore a backup, or salvage it with .recover in the sqlite3 shell",
    sqlite3.SQLITE_FULL: "nothing was written; free some space and try again",
    sqlite3.SQLITE_CANTOPEN: "check that the folder exists and that you may use it",
}


class _CrossJoin(sa.Join):
    """SQLite's planner never reorders a CROSS JOIN."""

    inherit_cache = True


@compiles(_CrossJoin)
def _compile_cross_join(join: _CrossJoin, compiler: Any, **options: Any) -> str:
    left, right, on = join_parts(join, compiler, options)
    return f"{left}\nCROSS JOIN {right} ON {on}"


class SQLite(Dialect):
    compiler = sqlite.dialect(paramstyle="named")
    list_tables = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND substr(name, 1, 7) != 'sqlite_'"
    list_indexes = "SELECT name FROM sqlite_master WHERE type = 'index'"
    begin_read = "BEGIN"
    begin_write = "BEGIN IMMEDIATE"  # A transaction that reads first would fail instead of waiting for the lock.
    begins_lazily = True
    is_self_contained = True

    @property
    @override
    def errors(self) -> type[Exception]:
        return sqlite3.Error

    @override
    def elements(self, array: Expression, type_: Any, name: str | None = None) -> tuple[sa.FromClause, Expression]:
        table = sa.func.json_each(array).table_valued(sa.column("value", type_), name=name, joins_implicitly=True)
        return table, table.c.value

    @override
    def records(self, array: Expression, **types: Any) -> Select:
        table, row = self.elements(array, sa.Text)
        return sa.select(
            *(
                sa.func.json_extract(row, sa.literal_column(f"'$[{n}]'"), type_=type_).label(name)
                for n, (name, type_) in enumerate(types.items())
            )
        ).select_from(table)

    @override
    def fractions(self, array: Expression) -> Select:
        parts = self.records(array, numerator=sa.Double, first=sa.Double, second=sa.Double)
        numerator, first, second = (sa.cast(each, sa.Double) for each in parts.selected_columns)
        return parts.with_only_columns(numerator / first / second, maintain_column_froms=True)

    @override
    def fraction(self, value: float) -> Any:
        """SQLite can misread the last bit of a float in JSON. It reads integers exactly, and divides by 2ⁿ exactly."""
        numerator, denominator = value.as_integer_ratio()
        first = min(denominator, _HIGHEST_POWER)
        parts = [numerator, first, denominator // first]
        return parts if max(map(abs, parts)) <= _HIGHEST_POWER else None

    @override
    def json_string(self, literal: Expression) -> Expression:
        return sa.func.json_extract(literal, sa.literal_column("'$'"), type_=sa.Text)

    @override
    def concatenated(self, column: Expression, separator: str) -> Expression:
        return sa.func.group_concat(column, separator)

    @override
    def in_key_order(self, rows: Select, *key: Expression) -> Select:
        return rows  # The table is clustered by its key, and an ORDER BY would nearly double the time.

    @override
    def joined_bytes(self, column: Expression, key: Expression) -> Expression:
        # A range of rowids is read in order. Aggregates take an ORDER BY only from 3.44.
        return sa.cast(sa.func.group_concat(column, sa.literal_column("''")), sa.LargeBinary)

    @override
    def join_in_order(self, left: sa.FromClause, right: sa.FromClause, on: Expression) -> sa.Join:
        return _CrossJoin(left, right, on)

    @override
    def inserting(self, transaction: Transaction, table: sa.Table, columns: Columns, merge: Merge) -> Job:
        statements = insertions(table, columns, merge)

        def insert() -> None:
            for statement in statements:
                transaction.send_many(*statement)

        return insert

    @override
    def in_transaction(self, driver: Driver) -> bool:
        return bool(driver.in_transaction)

    @override
    def has_failed(self, transaction: Transaction) -> bool:
        return not transaction.driver.in_transaction

    @override
    def autocommits(self, transaction: Transaction) -> bool:
        driver = transaction.driver
        return driver.isolation_level is None or getattr(driver, "autocommit", None) is True

    @override
    def interrupt(self, driver: Driver) -> None:
        driver.interrupt()

    @override
    def explain_error(self, error: BaseException, name: str) -> DatabaseError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            return BusyError(f"{name} is held by another writer; try again, or raise the timeout")
        return DatabaseError(f"{name}: {error}" + (f"; {_REMEDIES[code]}" if code in _REMEDIES else ""))

    @override
    def unsupported_encoding(self, transaction: Transaction) -> str | None:
        if transaction.execute("PRAGMA encoding") == [("UTF-8",)]:
            return None
        return "keeps its text as UTF-16, and a store needs UTF-8; convert it with `sqlite3 OLD .dump | sqlite3 NEW`"

    @override
    def run_untrusted(self, transaction: Transaction, sql: str, allowance: Allowance) -> Table:
        return run_sandboxed(transaction.driver, sql, allowance)

    @override
    def compact(self, transaction: Transaction, tables: Sequence[str], timeout: float) -> None:
        mapped = transaction.execute("PRAGMA mmap_size") or [(0,)]
        try:
            transaction.execute("PRAGMA mmap_size = 0")  # Windows cannot shrink a file that is mapped.
            transaction.execute("VACUUM")
            if transaction.execute("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
                raise BusyError("a long read keeps old pages in the store's log; compact again later")
        finally:
            transaction.execute(f"PRAGMA mmap_size = {mapped[0][0]}")

    @override
    def enforces_foreign_keys(self, transaction: Transaction) -> bool:
        return bool(transaction.execute("PRAGMA foreign_keys")[0][0])

    @override
    def damage(self, transaction: Transaction) -> list[str]:
        return [line for (line,) in transaction.execute("PRAGMA integrity_check(10)") if line != "ok"]


SQLITE = SQLite()


def is_undecodable(error: Exception) -> bool:
    """Whether an ORM's error comes from text that is not UTF-8, which sqlite3 reports with no code of SQLite's."""
    return isinstance(error.__cause__, sqlite3.OperationalError) and not hasattr(error.__cause__, "sqlite_errorcode")
