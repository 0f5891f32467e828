"""Statements inside one open transaction."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from searchstore.database.dialect import Columns, Driver, Job, Merge
from searchstore.database.statements import Builder, Schema
from searchstore.database.stopping import STOP, refuse_if_stopped
from searchstore.errors import DatabaseError

type Rows = list[tuple[Any, ...]]


class Transaction:
    """Runs statements on the driver's own connection, which costs a fifth of going through an Engine."""

    committed = True
    """Whether all that is read here is known to have been committed."""
    borrowed = False
    """Whether the transaction is the application's."""
    provisional = False
    """Whether the index will be rolled back to an earlier state when the present read ends."""
    stable = True
    """Whether every statement here sees the same data."""

    def __init__(self, schema: Schema, driver: Driver, name: str) -> None:
        self.schema = schema
        self.driver = driver
        self.name = name
        self._reserved: set[str] = set()
        self.stop = STOP.get()

    @contextmanager
    def reserved(self) -> Iterator[None]:
        """While documents are added the tables disagree, so every view on this connection must keep off them."""
        try:
            self._reserved.add(self.schema.store.fullname)
            yield
        finally:
            self._reserved.discard(self.schema.store.fullname)

    @property
    def is_reserved(self) -> bool:
        return self.schema.store.fullname in self._reserved

    @property
    def is_open(self) -> bool:
        return self.schema.dialect.in_transaction(self.driver)

    @property
    def is_lost(self) -> bool:
        """Whether the connection is known to have died with its server."""
        return False

    def refuse_if_reserved(self, action: str) -> None:
        if self.is_reserved:
            raise DatabaseError(f"the documents that are being added cannot themselves {action} the store")

    def rows(self, builder: Builder, /, *shape: Any, **values: Any) -> Rows:
        """Run the statement that `builder` makes. It is compiled once for each shape."""
        if self.stop:
            refuse_if_stopped(self.stop)
        sql, constants = self.schema.compiled(builder, *shape)
        return self.execute(sql, constants | values if constants else values)

    def run(self, statement: sa.ClauseElement) -> Rows:
        """Run a statement that is too rare to be worth keeping."""
        return self.execute(*self.schema.compile(statement))

    def execute(self, sql: str, values: dict[str, Any] | None = None) -> Rows:
        try:
            rows: Rows = self.driver.execute(sql, values or ()).fetchall()
        except self.schema.dialect.errors as error:
            raise self.schema.dialect.explain_error(error, self.name) from error
        return rows

    def run_verbatim(self, sql: str) -> None:
        """Run a statement in which no character stands for a parameter."""
        self.execute(sql)

    def send(self, sql: str, values: dict[str, Any]) -> None:
        """Hand a statement to the driver, without waiting for the changes that are on their way."""
        self.driver.execute(sql, values)

    def send_many(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        self.driver.executemany(sql, rows)

    def table_names(self) -> set[str]:
        return {name for (name,) in self.execute(self.schema.dialect.list_tables, {"namespace": self.schema.namespace})}

    def index_names(self) -> set[str]:
        listed = self.execute(self.schema.dialect.list_indexes, {"namespace": self.schema.namespace})
        return {name for (name,) in listed}

    def change(self, builder: Builder, /, *shape: Any, **values: Any) -> None:
        """Run a statement whose result nobody waits for. Like an insert, it goes straight to the driver."""
        sql, constants = self.schema.compiled(builder, *shape)
        self._in_order(lambda: self.send(sql, constants | values))

    def insert(
        self, table: sa.Table, columns: Columns, add_to: tuple[str, ...] = (), replace: tuple[str, ...] = ()
    ) -> None:
        """Where a row exists already, the columns in `add_to` grow, and those in `replace` take the new values."""
        if len(next(iter(columns.values()))):
            self._in_order(self.schema.dialect.inserting(self, table, columns, Merge(add_to, replace)))

    def create(self, table: sa.Table) -> None:
        """Create whatever is missing of a table and its indexes."""
        self.define(sa.schema.CreateTable(table, if_not_exists=True))
        for index in table.indexes:
            self.define(sa.schema.CreateIndex(index, if_not_exists=True))

    def define(self, statement: sa.schema.ExecutableDDLElement) -> None:
        self.execute(str(statement.compile(dialect=self.schema.dialect.compiler)))

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        self.ensure_open()
        self.execute("SAVEPOINT searchstore")
        try:
            yield
        except BaseException:
            self.drop_pending()
            if self.is_open:
                self.execute("ROLLBACK TO SAVEPOINT searchstore")
                self.execute("RELEASE SAVEPOINT searchstore")
            raise
        self.execute("RELEASE SAVEPOINT searchstore")

    def ensure_open(self) -> None:
        """After an error that the caller has caught, a commit could keep part of the transaction, or none of it."""
        if self.schema.dialect.has_failed(self):
            raise DatabaseError(f"{self.name}: an earlier error rolled this transaction back; start it again")

    @contextmanager
    def bulk(self, postponed: Sequence[sa.Index], fresh: Sequence[sa.Table]) -> Iterator[None]:
        """Surrounds a large load.

        The `postponed` indexes are not needed during it, and may be built after it. The `fresh` tables may be empty.
        """
        yield
        tables = [self.schema.quoted(table.name) for table in self.schema.metadata.sorted_tables]
        for statement in self.schema.dialect.after_bulk_load(tables):
            self.execute(statement)

    def give_way(self) -> None:
        """A long stretch of Python calls this about once a millisecond, for the changes that are on their way."""

    def drop_pending(self) -> None:
        """Give up the changes that are still on their way, before a rollback. Here there are none."""

    def _in_order(self, job: Job) -> None:
        with self.explaining_errors():
            job()

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except self.schema.dialect.errors as error:
            raise self.schema.dialect.explain_error(error, self.name) from error
