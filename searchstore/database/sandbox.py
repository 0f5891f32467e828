"""Runs a user's SQL on SQLite so that it can only read. `mode=ro` is not enough: ATTACH would still create files."""

import sqlite3
import time

from searchstore import limits
from searchstore.database.dialect import Table, first_rows
from searchstore.errors import QueryError

_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_RECURSIVE, sqlite3.SQLITE_FUNCTION)
_UNSAFE_FUNCTIONS = ("load_extension", "fts3_tokenizer")
_DESCRIBING_PRAGMAS = ("table_info", "table_xinfo", "table_list", "index_list", "index_info")
_CATALOGS = ("sqlite_", "pragma_", "dbstat", "bytecode", "tables_used")


def run_sandboxed(driver: sqlite3.Connection, sql: str, seconds: float, max_rows: int, hidden: set[str]) -> Table:
    hidden = {name.lower() for name in hidden}

    def allowed(action: int, first: str, second: str) -> bool:
        if action == sqlite3.SQLITE_READ:
            return not hidden or not (first in hidden or first.startswith(_CATALOGS))
        if action == sqlite3.SQLITE_PRAGMA:
            return not hidden and first in _DESCRIBING_PRAGMAS
        if action == sqlite3.SQLITE_UPDATE:
            return first == "sqlite_master"  # Asked when a virtual table is first used. SQLite lets no statement do it.
        return action in _READING and second not in _UNSAFE_FUNCTIONS

    def authorize(action: int, first: str | None, second: str | None, *_: str | None) -> int:
        verdict = allowed(action, (first or "").lower(), (second or "").lower())
        return sqlite3.SQLITE_OK if verdict else sqlite3.SQLITE_DENY

    # The first use of a virtual table reads the catalog, which may be hidden by then.
    driver.execute("SELECT 1 FROM json_each('[]'), json_tree('[]')").fetchall()
    deadline = time.monotonic() + seconds
    longest = driver.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 2 * limits.DOCUMENT_BYTES)
    cursor = driver.cursor()
    try:
        driver.set_authorizer(authorize)
        driver.set_progress_handler(lambda: time.monotonic() > deadline, 200)
        cursor.execute(sql)
        return first_rows([column[0] for column in cursor.description or ()], cursor, max_rows)
    except sqlite3.Error as error:
        if time.monotonic() > deadline:
            raise QueryError(f"the statement ran past the time limit of {seconds:g} s") from None
        refused = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_AUTH
        raise QueryError(f"{error}" + ("; only reading the store's tables is allowed" if refused else "")) from None
    finally:
        cursor.close()
        driver.set_progress_handler(None, 0)
        driver.set_authorizer(None)
        driver.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, longest)
