"""The tables of the log, and one tracker's part in them.

changes    a note for each changed row. It lives and dies with the transaction of its change
trackers   for each tracker, the triggers that it installed and what the catalog looked like then
set_aside  the rows that could not be indexed, and why
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from searchstore.changes.triggers import Catalog, Watch, digest, query, trigger_names, triggers_for
from searchstore.database import Schema, Transaction
from searchstore.database.statements import json_array
from searchstore.errors import BusyError
from searchstore.tables import BIG

_INSTALL_WAIT = "500ms"
"""Less than PostgreSQL's usual deadlock_timeout, so that the store gives up before the application has to."""
_PAGE_ROWS = 50_000
_KEY_CHARACTERS = 500
"""An index of PostgreSQL takes no more."""


class Note(NamedTuple):
    id: int
    watch: int
    """The number of the watch."""
    cells: str
    gone: int
    """1 if a row with these values was deleted."""


class SetAside(NamedTuple):
    key: str
    problem: str
    cells: str | None = None
    """For a row that could not be seen, its note, which another connection may be able to follow."""


class Status(NamedTuple):
    installed: Catalog | None = None
    last_note: int | None = None
    has_unseen: bool = False


class ChangeLog:
    def __init__(self, schema: Schema, name: str, watches: Sequence[Watch]) -> None:
        self._schema = schema
        self._name = name
        self._watches = watches
        self._owner = digest([schema.namespace, name])
        self.triggers = triggers_for(schema, self._owner, watches)
        self._exists = False
        """Whether the log's tables are known to be there, and committed."""

    def status(self, transaction: Transaction) -> Status:
        if not (self._exists or _has_log(transaction)):
            return Status()
        self._exists |= transaction.committed
        rows = self._query(
            transaction,
            """SELECT signature, namespace, (SELECT max(id) FROM {changes} WHERE owner = :owner),
                EXISTS (SELECT 1 FROM {set_aside} WHERE owner = :owner AND cells IS NOT NULL)
            FROM {trackers} WHERE owner = :owner""",
        )
        return Status(Catalog(*rows[0][:2]), rows[0][2], bool(rows[0][3])) if rows else Status()

    def install(self, transaction: Transaction) -> None:
        """Put the triggers in place. Every row must then be noted."""
        self._create_tables(transaction)
        signature = ""
        names = []
        # A table that is held for long gets its triggers another time. Until then, each search compares every row.
        with suppress(BusyError), _impatiently(transaction):
            self.triggers.drop(transaction)
            names = self.triggers.create(transaction)
            signature = self.triggers.catalog(transaction).signature
        self._query(transaction, "DELETE FROM {changes} WHERE owner = :owner")  # They may be of other watches.
        self._query(transaction, "DELETE FROM {trackers} WHERE owner = :owner")
        self._query(
            transaction,
            "INSERT INTO {trackers} VALUES (:owner, :name, :signature, :namespace, :triggers)",
            name=self._name,
            triggers=json.dumps(names),
            signature=signature,
            namespace=self.triggers.catalog(transaction).namespace,
        )

    def _create_tables(self, transaction: Transaction) -> None:
        if _has_log(transaction):
            return
        changes, *others = _tables(self._schema)
        self.triggers.drop(transaction, of_everyone=True)  # Those of 0.2.0 write to a log of another shape.
        transaction.define(sa.schema.DropTable(changes, if_exists=True))
        for table in (changes, *others):
            transaction.create(table)

    def uninstall(self, transaction: Transaction) -> None:
        self.triggers.drop(transaction)
        for table in ("changes", "trackers", "set_aside") if self.status(transaction).installed else ():
            self._query(transaction, f"DELETE FROM {{{table}}} WHERE owner = :owner")

    def note_every_row(self, transaction: Transaction) -> Iterator[list[Note]]:
        """Add a note for each row of the model's table, and give those a page at a time."""
        ((before,),) = self._query(transaction, "SELECT coalesce(max(id), 0) FROM {changes} WHERE owner = :owner")
        watch = self._watches[0]
        log = self._schema.quoted(f"{self._schema.prefix}changes")
        rows = f"SELECT '{self._owner}', 0, {self.triggers.cells(watch, 'held')}, 0 FROM {watch.quoted} AS held"
        transaction.run_verbatim(f"INSERT INTO {log} (owner, watch, cells, gone) {rows}")
        while page := self.notes(transaction, _PAGE_ROWS, after=before):
            yield page
            before = page[-1].id

    def has_rows(self, transaction: Transaction) -> bool:
        table = sa.table(self._watches[0].table, schema=self._watches[0].namespace)
        return bool(transaction.run(sa.select(sa.literal(1)).select_from(table).limit(1)))

    def note_again(self, transaction: Transaction, cells: Iterable[str]) -> None:
        for each in cells:
            add = "INSERT INTO {changes} (owner, watch, cells, gone) VALUES (:owner, 0, :cells, 0)"
            self._query(transaction, add, cells=each)

    def notes(self, transaction: Transaction, count: int, after: int = 0) -> list[Note]:
        """The oldest notes."""
        oldest = "SELECT id, watch, cells, gone FROM {changes} WHERE owner = :owner AND id > :after ORDER BY id"
        return [Note(*row) for row in self._query(transaction, oldest + " LIMIT :count", count=count, after=after)]

    def settle(self, transaction: Transaction, notes: list[Note], keys: list[str], aside: list[SetAside]) -> None:
        """Remove notes that have been followed, and record which of their rows were set aside."""
        keys = [key[:_KEY_CHARACTERS] for key in keys]
        aside = [*{row.key[:_KEY_CHARACTERS]: row._replace(key=row.key[:_KEY_CHARACTERS]) for row in aside}.values()]
        transaction.change(_delete_notes, ids=json_array([note.id for note in notes]))
        transaction.change(_delete_set_aside, owner=self._owner, keys=json_array(keys))
        columns = {name: [getattr(each, name) for each in aside] for name in SetAside._fields}
        transaction.insert(_tables(self._schema)[2], {"owner": [self._owner] * len(aside), **columns})

    def forget_set_aside(self, transaction: Transaction) -> None:
        self._query(transaction, "DELETE FROM {set_aside} WHERE owner = :owner")

    def set_aside(self, transaction: Transaction) -> list[SetAside]:
        if not self.status(transaction).installed:
            return []
        rows = self._query(transaction, "SELECT key, problem, cells FROM {set_aside} WHERE owner = :owner")
        return [SetAside(*row) for row in rows]

    def _query(self, transaction: Transaction, sql: str, **values: Any) -> list[tuple[Any, ...]]:
        return query(transaction, _named(self._schema, sql), owner=self._owner, **values)


def tracking_problems(transaction: Transaction) -> list[str]:
    """What `check` reports of the trackers, whether or not they run in this process."""
    schema = transaction.schema
    if not _has_log(transaction):
        return []
    present = trigger_names(transaction)
    problems = [
        f"tracking: {name} has lost its triggers; the application's next search repairs that"
        for name, triggers in transaction.execute(_named(schema, "SELECT name, triggers FROM {trackers}"))
        if not present.issuperset(json.loads(triggers))
    ]
    aside = "SELECT key, problem FROM {set_aside} ORDER BY key LIMIT 100"
    return problems + [
        f"tracking: the row {key[:100]!r} is set aside: {why}"
        for key, why in transaction.execute(_named(schema, aside))
    ]


def _has_log(transaction: Transaction) -> bool:
    return f"{transaction.schema.prefix}trackers" in transaction.table_names()


@contextmanager
def _impatiently(transaction: Transaction) -> Iterator[None]:
    if transaction.schema.backend == "sqlite":
        yield
        return
    ((usual,),) = transaction.execute("SHOW lock_timeout")
    with transaction.savepoint():
        transaction.execute(f"SET LOCAL lock_timeout = '{_INSTALL_WAIT}'")
        yield
        transaction.execute(f"SET LOCAL lock_timeout = '{usual}'")


def _named(schema: Schema, sql: str) -> str:
    return sql.format(**{name: schema.quoted(schema.prefix + name) for name in ("changes", "trackers", "set_aside")})


@lru_cache(64)
def _tables(schema: Schema) -> tuple[sa.Table, sa.Table, sa.Table]:
    """Each has a primary key, without which a publication of all tables would refuse deletes."""
    metadata = sa.MetaData(schema.namespace)

    def table(name: str, keys: dict[str, Any], /, **others: Any) -> sa.Table:
        key_columns = [sa.Column(each, type_, primary_key=True) for each, type_ in keys.items()]
        columns = [sa.Column(each, type_) for each, type_ in others.items()]
        return sa.Table(schema.prefix + name, metadata, *key_columns, *columns)

    return (
        table("changes", {"id": BIG}, owner=sa.Text, watch=sa.Integer, cells=sa.Text, gone=sa.Integer),
        table("trackers", {"owner": sa.Text}, name=sa.Text, signature=sa.Text, namespace=sa.Text, triggers=sa.Text),
        table("set_aside", {"owner": sa.Text, "key": sa.Text}, problem=sa.Text, cells=sa.Text),
    )


def _delete_notes(schema: Schema) -> sa.Delete:
    changes = _tables(schema)[0]
    return changes.delete().where(schema.among(changes.c.id, "ids"))


def _delete_set_aside(schema: Schema) -> sa.Delete:
    rows = _tables(schema)[2]
    return rows.delete().where(rows.c.owner == sa.bindparam("owner"), schema.among(rows.c.key, "keys"))
