"""Runs a user's SQL on SQLite so that it can only read. `mode=ro` is not enough: ATTACH would still create files.

An authorizer cannot hide one table from a statement, since SQLite does not ask about the columns of a NATURAL join.
"""

import sqlite3
import time

from searchstore import limits
from searchstore.database.dialect import Allowance, Table, first_rows
from searchstore.errors import QueryError

_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE, sqlite3.SQLITE_FUNCTION)
_UNSAFE_FUNCTIONS = ("load_extension", "fts3_tokenizer")
_DESCRIBING_PRAGMAS = ("table_info", "table_xinfo", "table_list", "index_list", "index_info")
_MOST_COLUMNS = 100


def run_sandboxed(driver: sqlite3.Connection, sql: str, allowance: Allowance) -> Table:
    deadline = time.monotonic() + allowance.seconds
    bounds = {
        sqlite3.SQLITE_LIMIT_LENGTH: min(allowance.bytes, 2 * limits.DOCUMENT_BYTES),
        sqlite3.SQLITE_LIMIT_COLUMN: _MOST_COLUMNS,
    }
    usual = {name: driver.setlimit(name, value) for name, value in bounds.items()}
    cursor = driver.cursor()
    try:
        driver.set_authorizer(_authorize)
        driver.set_progress_handler(lambda: time.monotonic() > deadline, 200)
        cursor.execute(sql)
        return first_rows([column[0] for column in cursor.description or ()], cursor, allowance)
    except sqlite3.Error as error:
        if time.monotonic() > deadline:
            raise QueryError(f"the statement ran past the time limit of {allowance.seconds:g} s") from None
        refused = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_AUTH
        raise QueryError(f"{error}" + ("; only reading is allowed" if refused else "")) from None
    finally:
        cursor.close()
        driver.set_progress_handler(None, 0)
        driver.set_authorizer(None)
        for name, value in usual.items():
            driver.setlimit(name, value)


def _authorize(action: int, first: str | None, second: str | None, *_: str | None) -> int:
    if action == sqlite3.SQLITE_PRAGMA:
        allowed = (first or "").lower() in _DESCRIBING_PRAGMAS
    elif action == sqlite3.SQLITE_UPDATE:
        allowed = first == "sqlite_master"  # Asked when a virtual table is first used. SQLite lets no statement do it.
    else:
        allowed = action in _READING and (second or "").lower() not in _UNSAFE_FUNCTIONS
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY
