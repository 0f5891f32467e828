"""The triggers of a tracked model, and the catalog queries that tell whether they are still in place."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, override

import sqlalchemy as sa

from searchstore.database import Schema, Transaction
from searchstore.database.transaction import Rows

_OWNS = "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = to_regclass(:table)"


class Watch(NamedTuple):
    """One table that a tracker follows."""

    namespace: str | None
    table: str
    noted: tuple[str, ...]
    """The columns whose values are noted for each row that changes."""
    shown: tuple[str, ...] | None = None
    """The other columns that documents show, or None if any may be."""

    @property
    def quoted(self) -> str:
        return ".".join(quoted(part) for part in (self.namespace, self.table) if part)


class Catalog(NamedTuple):
    """What the database holds now."""

    signature: str
    """It changes when a table is rebuilt, swapped or truncated, or loses a trigger."""
    namespace: str | None
    """The schema in which this connection finds the model's table, or None if a watched table is missing."""


class Triggers(ABC):
    def __init__(self, schema: Schema, owner: str, watches: Sequence[Watch]) -> None:
        self._schema = schema
        self._owner = owner
        self._watches = watches
        self._log = schema.quoted(f"{schema.prefix}changes")
        self._stem = f"{schema.prefix}changes_{owner}"

    @abstractmethod
    def catalog(self, transaction: Transaction) -> Catalog: ...

    @abstractmethod
    def create(self, transaction: Transaction) -> list[str]:
        """Add the triggers, and return their names."""

    @abstractmethod
    def drop(self, transaction: Transaction, of_everyone: bool = False) -> None:
        """Drop this tracker's triggers, also those that an earlier definition of it left."""

    @abstractmethod
    def cells(self, watch: Watch, row: str) -> str:
        """SQL for a row's noted columns as a JSON array."""

    def hides_rows(self, transaction: Transaction) -> bool:
        """Whether row-level security keeps some of the model's rows from this connection."""
        return False

    def namespace_beside(self, transaction: Transaction, namespace: str | None) -> str | None:
        """This schema as `catalog` would name it, if the model names none and has a table there."""
        if namespace is None or self._watches[0].namespace:
            return None
        found = "SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = to_regclass(:table)"
        rows = query(transaction, found, table=self._watches[0]._replace(namespace=namespace).quoted)
        return rows[0][0] if rows else None

    def _signed(self, rows: Rows) -> str:
        return digest([self._watches, sorted(map(repr, rows))])


_ROWID_NAMES = ("rowid", "oid", "_rowid_")
"""An UPDATE may call an integer primary key by these names, and a trigger goes by the name."""


class SQLiteTriggers(Triggers):
    @override
    def catalog(self, transaction: Transaction) -> Catalog:
        tables = {watch.table for watch in self._watches}
        rows = query(
            transaction,
            "SELECT type, name, sql FROM sqlite_master WHERE tbl_name IN (SELECT value FROM json_each(:tables)) "
            "AND (type != 'trigger' OR instr(name, :stem) = 1)",
            tables=json.dumps([*tables]),
            stem=self._stem,
        )
        is_whole = tables <= {name for type_, name, _ in rows if type_ == "table"}
        return Catalog(self._signed(rows), "main" if is_whole else None)

    @override
    def create(self, transaction: Transaction) -> list[str]:
        names: list[str] = []
        for number, watch in enumerate(self._watches):
            old, new = (self._note(number, row, gone) for row, gone in (("OLD", 1), ("NEW", 0)))
            watched = None if watch.shown is None else [*watch.noted, *watch.shown, *_ROWID_NAMES]
            of_columns = " OF " + ", ".join(map(quoted, watched)) if watched else ""
            events = [("AFTER INSERT", new), ("AFTER DELETE", old), (f"AFTER UPDATE{of_columns}", old + new)]
            # REPLACE runs no trigger for the rows that it pushes out, so those are noted beforehand.
            for columns, clash in self._unique_keys(transaction, watch):
                pushed_out = self._note(number, "held", 1, f" FROM {watch.quoted} AS held WHERE {clash}")
                events += [("BEFORE INSERT", pushed_out), (f"BEFORE UPDATE OF {columns}", pushed_out)]
            for event, body in events:
                names.append(f"{self._stem}_{len(names)}")
                transaction.run_verbatim(f"CREATE TRIGGER {names[-1]} {event} ON {watch.quoted} BEGIN {body} END")
        return names

    @override
    def drop(self, transaction: Transaction, of_everyone: bool = False) -> None:
        found = "SELECT name FROM sqlite_master WHERE type = 'trigger' AND instr(name, :stem) = 1"
        for (name,) in query(transaction, found, stem=f"{self._log}_" if of_everyone else self._stem):
            transaction.execute(f"DROP TRIGGER {name}")

    @override
    def cells(self, watch: Watch, row: str) -> str:
        return f"json_array({', '.join(f'{row}.{quoted(name)}' for name in watch.noted)})"

    def _note(self, number: int, row: str, gone: int, source: str = "") -> str:
        values = f"'{self._owner}', {number}, {self.cells(self._watches[number], row)}, {gone}"
        return f"INSERT INTO {self._log} (owner, watch, cells, gone) SELECT {values}{source};"

    def _unique_keys(self, transaction: Transaction, watch: Watch) -> list[tuple[str, str]]:
        """For each unique key of plain columns: its columns, and the condition that a held row clashes with NEW."""
        rows = query(
            transaction,
            """SELECT each.name, part.name, part.coll
            FROM pragma_index_list(:table) AS each, pragma_index_xinfo(each.name) AS part
            WHERE each."unique" AND part.key
            UNION ALL SELECT '', name, 'BINARY' FROM pragma_table_info(:table) WHERE pk""",
            table=watch.table,
        )
        keys: dict[str, dict[str, str]] = {}
        for index, column, collation in rows:
            keys.setdefault(index, {})[column and quoted(column)] = quoted(collation)
        return sorted(
            {
                (", ".join(key), " AND ".join(f"held.{name} = NEW.{name} COLLATE {key[name]}" for name in key))
                for key in keys.values()
                if all(key)
            }
        )


class PostgresTriggers(Triggers):
    @override
    def catalog(self, transaction: Transaction) -> Catalog:
        """TRUNCATE runs no row trigger, but gives the table or the partition a new file."""
        rows = query(
            transaction,
            """SELECT named.name, part.relnamespace::regnamespace::text, part.oid = named.oid, part.relfilenode::text,
                (SELECT string_agg(tgname || tgenabled::text, '' ORDER BY tgname) FROM pg_trigger
                 WHERE tgrelid = part.oid AND starts_with(tgname, :stem))
            FROM (SELECT name, to_regclass(name) AS oid
                  FROM json_array_elements_text((:tables)::text::json) AS name) AS named,
                LATERAL (SELECT named.oid UNION SELECT relid FROM pg_partition_tree(named.oid)) AS tree,
                pg_class AS part
            WHERE part.oid = tree.oid""",
            tables=json.dumps(sorted({watch.quoted for watch in self._watches})),
            stem=self._name(),
        )
        namespaces = {name: namespace for name, namespace, is_root, *_ in rows if is_root}
        is_whole = all(watch.quoted in namespaces for watch in self._watches)
        return Catalog(self._signed(rows), namespaces[self._watches[0].quoted] if is_whole else None)

    @override
    def create(self, transaction: Transaction) -> list[str]:
        """A function reads its rows as JSON, so that no column of the table depends on it and all can be dropped.

        It runs with its owner's rights, so that other roles need none on the log to change the table.
        """
        names = []
        for number, watch in enumerate(self._watches):
            name = self._name(number)
            function = self._schema.quoted(self._name(number))
            old, new = (_from_json(row, watch.noted) for row in ("was", "now"))
            compared = None if watch.shown is None else watch.noted + watch.shown
            unchanged = " = ".join(row if compared is None else _from_json(row, compared) for row in ("was", "now"))
            note = f"INSERT INTO {self._log} (owner, watch, cells, gone) VALUES ('{self._owner}', {number}"
            body = f"""DECLARE was jsonb := to_jsonb(OLD); now jsonb := to_jsonb(NEW); BEGIN
                IF {unchanged} THEN RETURN NULL; END IF;
                IF TG_OP = 'DELETE' OR TG_OP = 'UPDATE' AND {old} != {new} THEN {note}, {old}, 1); END IF;
                IF TG_OP != 'DELETE' THEN {note}, {new}, 0); END IF;
                RETURN NULL;
            END"""
            for statement in (
                f"CREATE FUNCTION {function}() RETURNS trigger LANGUAGE plpgsql "
                f"SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $note${body}$note$",
                f"CREATE TRIGGER {name} AFTER INSERT OR UPDATE OR DELETE ON {watch.quoted} "
                f"FOR EACH ROW EXECUTE FUNCTION {function}()",
            ):
                transaction.run_verbatim(statement)
            if query(transaction, _OWNS, table=watch.quoted)[0][0]:  # It then also runs on a logical replica.
                transaction.run_verbatim(f"ALTER TABLE {watch.quoted} ENABLE ALWAYS TRIGGER {name}")
            names.append(name)
        return names

    @override
    def drop(self, transaction: Transaction, of_everyone: bool = False) -> None:
        found = """SELECT proname FROM pg_proc JOIN pg_namespace ON pg_namespace.oid = pronamespace
            WHERE nspname = :namespace AND starts_with(proname, :stem)"""
        stem = f"{self._schema.prefix}changes_" if of_everyone else self._name()
        for (name,) in query(transaction, found, namespace=self._schema.namespace, stem=stem):
            transaction.execute(f"DROP FUNCTION {self._schema.quoted(name)} CASCADE")

    @override
    def cells(self, watch: Watch, row: str) -> str:
        return f"jsonb_build_array({', '.join(f'{row}.{quoted(name)}' for name in watch.noted)})::text"

    @override
    def hides_rows(self, transaction: Transaction) -> bool:
        is_active = "SELECT row_security_active(to_regclass(:table))"
        return bool(query(transaction, is_active, table=self._watches[0].quoted)[0][0])

    def _name(self, number: int | str = "") -> str:
        return f"{self._stem}_{number}"


def triggers_for(schema: Schema, owner: str, watches: Sequence[Watch]) -> Triggers:
    return (SQLiteTriggers if schema.backend == "sqlite" else PostgresTriggers)(schema, owner, watches)


def trigger_names(transaction: Transaction) -> set[str]:
    """The database's triggers that are in force."""
    if transaction.schema.backend == "sqlite":
        return {name for (name,) in transaction.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'")}
    return {name for (name,) in transaction.execute("SELECT tgname FROM pg_trigger WHERE tgenabled != 'D'")}


def query(transaction: Transaction, sql: str, **values: object) -> Rows:
    """Run SQL whose parameters are written `:name`, on any driver."""
    return transaction.rows(_text, sql, **values)


def _text(schema: Schema, sql: str) -> sa.TextClause:
    return sa.text(sql)


def _from_json(row: str, columns: Sequence[str]) -> str:
    literals = ("'{}'".format(name.replace("'", "''")) for name in columns)
    return " || ".join(f"jsonb_build_array({row}->{name})" for name in literals).join("()")


def digest(value: object) -> str:
    return hashlib.blake2b(repr(value).encode(), digest_size=5).hexdigest()


def quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))
