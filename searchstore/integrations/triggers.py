"""Triggers that note which rows of the application's tables have changed, whoever changes them and however."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from searchstore.database import Schema
from searchstore.database.dialect import OWN_STATEMENT

_ROWS = {"insert": ("NEW",), "update": ("OLD", "NEW"), "delete": ("OLD",)}
"""The rows that each kind of change concerns."""
_INSTALL_LOCK = 0x5EA2C45702F


class Watch(NamedTuple):
    """The columns of one table that are noted for each row that changes."""

    table: sa.Table
    columns: Sequence[sa.ColumnElement[Any]]


class ChangeLog:
    """The table `changes` as one tracker sees it. A note lives and dies with the transaction of its change."""

    def __init__(self, schema: Schema, owner: str, watches: Iterable[Watch], engine: sa.Engine) -> None:
        self._is_sqlite = engine.name == "sqlite"
        self._moved = engine.get_execution_options().get("schema_translate_map") or {}
        self._namespace, self._name = schema.namespace, f"{schema.prefix}changes"
        self._log = _qualified(self._namespace, self._name)
        self._table = sa.table(self._name, sa.column("watch", sa.Text), sa.column("cells"), schema=schema.namespace)
        self._watches = {self._name_of(owner, watch): watch for watch in watches}
        self._noted = sa.select(self._table.c.watch).where(self._table.c.watch.in_([*self._watches])).distinct()

    def install(self, connection: sa.Connection) -> bool:
        """Add the triggers that are missing on the tables that exist. Returns whether all were there already."""
        missing = [name for name in self._watches if not self._has_trigger(connection, name)]
        inspector = sa.inspect(connection) if missing else None
        for name in missing:
            table = self._watches[name].table
            if inspector and inspector.has_table(table.name, self._schema_of(table)):
                for statement in self._for_sqlite(name) if self._is_sqlite else self._for_postgresql(name):
                    _run(connection, statement)
        return not missing

    def exists(self, connection: sa.Connection) -> bool:
        return any(self._has_trigger(connection, name) for name in self._watches)

    def uninstall(self, connection: sa.Connection) -> None:
        for name in self._watches:
            if self._has_trigger(connection, name):
                self.values(connection, name, remove=True)
            for kind in _ROWS if self._is_sqlite else ():
                _run(connection, f"DROP TRIGGER IF EXISTS {name}_{kind}")
            if not self._is_sqlite:
                _run(connection, f"DROP FUNCTION IF EXISTS {_qualified(self._namespace, name)} CASCADE")

    def noted(self, connection: sa.Connection) -> dict[str, Watch]:
        """The watches that have notes, by name."""
        names = connection.scalars(self._noted, execution_options=OWN_STATEMENT)
        return {name: self._watches[name] for name in names}

    def values(self, connection: sa.Connection, name: str, remove: bool) -> set[tuple[Any, ...]] | None:
        """The values in a watch's notes, or None if the table was truncated."""
        cells = self._table.c.cells
        values = [
            sa.type_coerce(sa.func.json_extract(cells, f"$[{n}]"), column.type)
            if self._is_sqlite
            else sa.cast(sa.cast(cells, postgresql.JSON).op("->>")(sa.literal_column(str(n))), column.type)
            for n, column in enumerate(self._watches[name].columns)
        ]
        of_watch, columns = self._table.c.watch == name, (cells.is_(None), *values)
        notes = (
            self._table.delete().where(of_watch).returning(*columns) if remove else sa.select(*columns).where(of_watch)
        )
        rows = connection.execute(notes, execution_options=OWN_STATEMENT).all()
        return None if any(row[0] for row in rows) else {tuple(row[1:]) for row in rows if None not in row}

    def is_moved_on(self, connection: sa.Connection) -> bool:
        """Whether the connection's `schema_translate_map` leads to other tables than those with the triggers."""
        moved = connection.get_execution_options().get("schema_translate_map") or {}
        schemas = {watch.table.schema for watch in self._watches.values()}
        return any(moved.get(each, each) != self._moved.get(each, each) for each in schemas)

    def _name_of(self, owner: str, watch: Watch) -> str:
        what = [self._namespace, owner, self._watched(watch), [column.name for column in watch.columns]]
        return f"{self._name}_{hashlib.blake2b(repr(what).encode(), digest_size=4).hexdigest()}"

    def _schema_of(self, table: sa.Table) -> str | None:
        namespace: str | None = self._moved.get(table.schema, table.schema)
        return namespace

    def _watched(self, watch: Watch) -> str:
        return _qualified(self._schema_of(watch.table), watch.table.name)

    def _has_trigger(self, connection: sa.Connection, name: str) -> bool:
        if self._is_sqlite:
            return bool(_run(connection, f"SELECT 1 FROM sqlite_master WHERE name = '{name}_delete'").all())
        return bool(_run(connection, f"SELECT 1 FROM pg_trigger WHERE tgname = '{name}'").all())

    def _create_log(self) -> str:
        return f"CREATE TABLE IF NOT EXISTS {self._log} (watch TEXT NOT NULL, cells TEXT)"

    def _note(self, name: str, row: str, array: str) -> str:
        cells = ", ".join(f"{row}.{_quoted(column.name)}" for column in self._watches[name].columns)
        return f"INSERT INTO {self._log} VALUES ('{name}', {array}({cells}));"

    def _for_sqlite(self, name: str) -> list[str]:
        return [self._create_log()] + [
            f"CREATE TRIGGER IF NOT EXISTS {name}_{kind} AFTER {kind} ON {self._watched(self._watches[name])} "
            f"BEGIN {' '.join(self._note(name, row, 'json_array') for row in rows)} END"
            for kind, rows in _ROWS.items()
        ]

    def _for_postgresql(self, name: str) -> list[str]:
        """The function runs with its owner's rights, so that other roles need none on the log to change the table."""
        function, table = _qualified(self._namespace, name), self._watched(self._watches[name])
        body = f"""BEGIN
            IF TG_OP IN ('UPDATE', 'DELETE') THEN {self._note(name, "OLD", "json_build_array")} END IF;
            IF TG_OP IN ('UPDATE', 'INSERT') THEN {self._note(name, "NEW", "json_build_array")} END IF;
            IF TG_OP = 'TRUNCATE' THEN INSERT INTO {self._log} VALUES ('{name}', NULL); END IF;
            RETURN NULL;
        END"""
        return [
            f"SELECT pg_advisory_xact_lock({_INSTALL_LOCK})",
            self._create_log(),
            f"CREATE OR REPLACE FUNCTION {function}() RETURNS trigger LANGUAGE plpgsql "
            f"SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $note${body}$note$",
            f"CREATE OR REPLACE TRIGGER {name}_all AFTER TRUNCATE ON {table} EXECUTE FUNCTION {function}()",
            f"CREATE OR REPLACE TRIGGER {name} AFTER INSERT OR UPDATE OR DELETE ON {table} "
            f"FOR EACH ROW EXECUTE FUNCTION {function}()",
        ]


def _qualified(namespace: str | None, name: str) -> str:
    return ".".join(_quoted(part) for part in (namespace, name) if part)


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def _run(connection: sa.Connection, sql: str) -> sa.CursorResult[Any]:
    return connection.exec_driver_sql(sql, None, {**OWN_STATEMENT, "no_parameters": True})
