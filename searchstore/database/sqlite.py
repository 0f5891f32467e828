"""SQLite's side of the dialect."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np
import orjson
import sqlalchemy as sa
from sqlalchemy.dialects import sqlite
from sqlalchemy.ext.compiler import compiles

from searchstore.arrays import Ints
from searchstore.database.dialect import (
    Allowance,
    Columns,
    Dialect,
    Driver,
    Expression,
    Select,
    Table,
    as_list,
    on_conflict,
)
from searchstore.database.sandbox import run_sandboxed
from searchstore.errors import BusyError, DatabaseError

_MAX_PARAMETERS = 32_766
_FEW_ROWS = 500
_PACKED_ROWS = 200_000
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
    left, _, right = compiler.visit_join(join, **options).rpartition(" JOIN ")
    return f"{left}\nCROSS JOIN {right}"


class SQLite(Dialect):
    compiler = sqlite.dialect(paramstyle="named")  # type: ignore[no-untyped-call, unused-ignore]
    errors = sqlite3.Error
    list_tables = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND substr(name, 1, 7) != 'sqlite_'"
    list_indexes = "SELECT name FROM sqlite_master WHERE type = 'index'"
    begin_read = "BEGIN"
    begin_write = "BEGIN IMMEDIATE"  # A transaction that reads first would fail instead of waiting for the lock.
    begins_lazily = True
    is_self_contained = True

    def elements(self, array: Expression, type_: Any, name: str | None = None) -> tuple[sa.FromClause, Expression]:
        table = sa.func.json_each(array).table_valued(sa.column("value", type_), name=name, joins_implicitly=True)
        return table, table.c.value

    def records(self, array: Expression, **types: Any) -> Select:
        table, row = self.elements(array, sa.Text)
        return sa.select(
            *(
                sa.func.json_extract(row, sa.literal_column(f"'$[{n}]'"), type_=type_).label(name)
                for n, (name, type_) in enumerate(types.items())
            )
        ).select_from(table)

    def json_string(self, literal: Expression) -> Expression:
        return sa.func.json_extract(literal, sa.literal_column("'$'"), type_=sa.Text)

    def concatenated(self, column: Expression, separator: str) -> Expression:
        return sa.func.group_concat(column, separator)

    def joined_bytes(self, column: Expression, key: Expression) -> Expression:
        # A range of rowids is read in order. Aggregates take an ORDER BY only from 3.44.
        return sa.cast(sa.func.group_concat(column, sa.literal_column("''")), sa.LargeBinary)

    def join_in_order(self, left: sa.FromClause, right: sa.FromClause, on: Expression) -> sa.Join:
        return _CrossJoin(left, right, on)

    def insert(self, driver: Driver, table: sa.Table, columns: Columns, add_to: Sequence[str]) -> None:
        # OR FAIL spares SQLite a journal for each statement. A failure rolls back the whole write anyway.
        head = f"INSERT OR FAIL INTO {table.name} ({', '.join(columns)})"
        count = len(next(iter(columns.values())))
        arrays = [column for column in columns.values() if isinstance(column, np.ndarray)]
        if len(arrays) == len(columns) and count >= _FEW_ROWS and not add_to and (fields := _bit_fields(arrays)):
            _insert_packed(driver, head, arrays, fields)
            return
        width = len(columns)
        values: list[Any] = [None] * (count * width)
        for n, column in enumerate(columns.values()):
            values[n::width] = as_list(column)
        row = f"({','.join('?' * width)})"
        tail = on_conflict(table, add_to, "CAST({} || {} AS BLOB)".format)
        most = min(_MAX_PARAMETERS, driver.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER)) // width
        # Each step lets go of the GIL and may wait milliseconds to get it back, so a large insert takes few steps.
        # They come in few sizes, which stay prepared.
        done, rows = 0, most if count >= _FEW_ROWS else 1
        while done < count:
            if starts := range(done, count - rows + 1, rows):
                sql = f"{head} VALUES {','.join([row] * rows)}{tail}"
                driver.executemany(sql, (values[start * width : (start + rows) * width] for start in starts))
                done = starts[-1] + rows
            rows = max(1, rows // 3)

    def in_transaction(self, driver: Driver) -> bool:
        return bool(driver.in_transaction)

    def has_failed(self, driver: Driver) -> bool:
        return not driver.in_transaction

    def autocommits(self, driver: Driver) -> bool:
        return driver.isolation_level is None or getattr(driver, "autocommit", None) is True

    def explain_error(self, error: BaseException, name: str) -> DatabaseError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            return BusyError(f"{name} is held by another writer; try again, or raise the timeout")
        return DatabaseError(f"{name}: {error}" + (f"; {_REMEDIES[code]}" if code in _REMEDIES else ""))

    def run_untrusted(self, driver: Driver, sql: str, allowance: Allowance) -> Table:
        return run_sandboxed(driver, sql, allowance)

    def compaction(self, tables: Sequence[sa.Table], timeout: float) -> list[str]:
        return ["VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)"]

    def damage(self, driver: Driver) -> list[str]:
        return [line for (line,) in driver.execute("PRAGMA integrity_check(10)") if line != "ok"]

    def backup(self, driver: Driver, path: str) -> None:
        with closing(sqlite3.connect(path)) as copy:
            driver.backup(copy)


def _bit_fields(columns: list[Ints]) -> list[tuple[int, int, int]] | None:
    """For each column its lowest value, shift and size in bits, if a whole row fits in one integer."""
    fields, shift = [], 0
    for column in columns:
        lowest = int(column.min())
        fields.append((lowest, shift, bits := (int(column.max()) - lowest).bit_length()))
        shift += bits
    return fields if shift < 63 else None


def _insert_packed(driver: Driver, head: str, columns: list[Ints], fields: list[tuple[int, int, int]]) -> None:
    """Rows go as a JSON array with a number for each. SQLite takes many in one step, while Python runs on."""
    cells = ", ".join(f"(value >> {shift} & {(1 << bits) - 1}) + {lowest}" for lowest, shift, bits in fields)
    # The OFFSET keeps SQLite from parsing a number once for each column.
    sql = f"{head} SELECT {cells} FROM (SELECT value FROM json_each(?) LIMIT -1 OFFSET 0)"
    for start in range(0, len(columns[0]), _PACKED_ROWS):
        parts = (column[start : start + _PACKED_ROWS].astype(np.int64) for column in columns)
        packed = sum(part - lowest << shift for part, (lowest, shift, _) in zip(parts, fields, strict=True))
        driver.execute(sql, [orjson.dumps(packed, option=orjson.OPT_SERIALIZE_NUMPY).decode()])


SQLITE = SQLite()
