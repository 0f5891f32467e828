"""Brings a database to the current revision. Alembic is slow to import, so it is only imported to do that."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from searchstore.database.base import Database
from searchstore.errors import DatabaseError, NoStoreError
from searchstore.tables import VERSION_TABLE

_PACKAGE = Path(__file__).parents[1]
SCRIPTS = _PACKAGE / "_migrations" if (_PACKAGE / "_migrations").is_dir() else _PACKAGE.parent / "migrations"

_ALEMBIC_LOCK = threading.Lock()  # Alembic keeps the running migration in globals.


def ensure_current(database: Database, create: bool) -> None:
    """Opening a current store writes nothing, and what is no store is left untouched."""
    with database.reading() as transaction:
        if _is_current(database, transaction.execute, create):
            return
    if database.read_only:
        raise DatabaseError(f"{database.name} has an older format; open it once for writing to upgrade it")

    from alembic import command
    from alembic.config import Config

    with database.migrating() as connection, _ALEMBIC_LOCK:
        if not _is_current(database, lambda sql: connection.exec_driver_sql(sql).all(), create):
            config = Config(attributes={"connection": connection, "table_prefix": database.schema.prefix})
            config.set_main_option("script_location", str(SCRIPTS).replace("%", "%%"))
            command.upgrade(config, "head")


def _is_current(database: Database, execute: Callable[[str], Sequence[Any]], create: bool) -> bool:
    schema = database.schema
    tables = {name for (name,) in execute(schema.dialect.list_tables)}
    version_table = schema.prefix + VERSION_TABLE
    if version_table in tables:
        known = sorted(path.name.partition("_")[0] for path in (SCRIPTS / "versions").glob("[0-9]*.py"))
        found = [revision for (revision,) in execute(f"SELECT version_num FROM {version_table}")]
        if found and found[0] not in known:
            raise DatabaseError(f"{database.name} is from a newer searchstore (format {found[0]}); upgrade searchstore")
        if found:
            return found == known[-1:]
        tables.remove(version_table)
    if not create:
        prefixes = sorted(name.removesuffix(VERSION_TABLE) for name in tables if name.endswith(VERSION_TABLE))
        hint = f"; it has stores with the table prefixes {', '.join(map(repr, prefixes))}" if prefixes else ""
        raise NoStoreError(f"{database.name} holds no search store{hint}")
    if in_the_way := tables & schema.names if schema.prefix else tables:
        raise DatabaseError(
            f"{database.name} is not a search store: it holds other tables ({', '.join(sorted(in_the_way)[:3])}); "
            "give a table prefix of its own to keep a store beside them"
        )
    return False
