"""Statements inside one open transaction."""

import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeAlias

import sqlalchemy as sa

from searchstore.database.dialect import Columns, Driver
from searchstore.database.schema import Builder, Schema
from searchstore.errors import DatabaseError

Rows: TypeAlias = list[tuple[Any, ...]]

_BULK_CACHE_KIB = 32 * 1024
_BULK_SWITCH_SECONDS = 0.0002


class Transaction:
    """Runs statements on the driver's own connection, which costs a fifth of going through an Engine."""

    cacheable = True
    """Whether what is read here was committed, and so may be remembered."""
    stable = True
    """Whether every statement here sees the same data."""
    has_writer = False
    """Whether documents are being added, which nothing else may change the store under."""

    def __init__(self, schema: Schema, driver: Driver, name: str) -> None:
        self.schema = schema
        self.driver = driver
        self.name = name
        self._worker: ThreadPoolExecutor | None = None
        self._pending: Future[None] | None = None

    def rows(self, builder: Builder, /, *shape: Hashable, **values: Any) -> Rows:
        """Run the statement that `builder` makes. It is compiled once for each shape."""
        sql, constants = self.schema.compiled(builder, *shape)
        return self.execute(sql, constants | values if constants else values)

    def run(self, statement: sa.ClauseElement) -> Rows:
        """Run a statement that is too rare to be worth keeping."""
        return self.execute(*self.schema.compile(statement))

    def execute(self, sql: str, values: dict[str, Any] | None = None) -> Rows:
        if self._pending:
            self._finish_pending()
        try:
            return self._fetch(sql, values)
        except self.schema.dialect.errors as error:
            raise self.schema.dialect.explain_error(error, self.name) from error

    def _fetch(self, sql: str, values: dict[str, Any] | None) -> Rows:
        rows: Rows = self.driver.execute(sql, values or ()).fetchall()
        return rows

    def rows_changed(self, builder: Builder, /, **values: Any) -> int:
        sql, constants = self.schema.compiled(builder)
        self._finish_pending()
        with self.explaining_errors():
            return int(self.driver.execute(sql, constants | values).rowcount)

    def change(self, builder: Builder, /, **values: Any) -> None:
        """Run a statement whose result nobody waits for."""
        sql, constants = self.schema.compiled(builder)
        self._in_order(lambda: self._fetch(sql, constants | values))

    def insert(self, table: sa.Table, columns: Columns, add_to: Sequence[str] = ()) -> None:
        if len(next(iter(columns.values()))):
            self._in_order(lambda: self.schema.dialect.insert(self.driver, table, columns, add_to))

    def create(self, table: sa.Table) -> None:
        """Create whatever is missing of a table and its indexes."""
        indexes: Iterator[sa.schema.ExecutableDDLElement] = (
            sa.schema.CreateIndex(index, if_not_exists=True) for index in table.indexes
        )
        for statement in (sa.schema.CreateTable(table, if_not_exists=True), *indexes):
            self.execute(str(statement.compile(dialect=self.schema.dialect.compiler)))

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        self.ensure_open()
        self.execute("SAVEPOINT searchstore")
        try:
            yield
        except BaseException:
            if self.schema.dialect.in_transaction(self.driver):
                self.execute("ROLLBACK TO SAVEPOINT searchstore")
                self.execute("RELEASE SAVEPOINT searchstore")
            raise
        self.execute("RELEASE SAVEPOINT searchstore")

    def ensure_open(self) -> None:
        """A full disk can end a transaction, and what ran after that would be committed piece by piece."""
        if self.schema.dialect.begins_lazily and not self.schema.dialect.in_transaction(self.driver):
            raise DatabaseError(f"{self.name}: an earlier error rolled this transaction back; start it again")

    @contextmanager
    def bulk(self) -> Iterator[None]:
        """Inside this block a second thread makes the changes, in order, while the caller prepares the next ones."""
        ((cache_size,),), mapped = self.execute("PRAGMA cache_size"), self.execute("PRAGMA mmap_size")
        self.execute(f"PRAGMA cache_size = -{_BULK_CACHE_KIB}")
        self.execute("PRAGMA mmap_size = 0")
        self._worker = ThreadPoolExecutor(1)
        # After each statement the second thread waits for the GIL, by default for longer than the statement took.
        interval = sys.getswitchinterval()
        sys.setswitchinterval(min(interval, _BULK_SWITCH_SECONDS))
        try:
            yield
            self._finish_pending()
        finally:
            worker, self._worker, self._pending = self._worker, None, None
            if interval > _BULK_SWITCH_SECONDS:
                sys.setswitchinterval(interval)
            worker.shutdown(cancel_futures=True)
            self.execute(f"PRAGMA cache_size = {cache_size}")
            self.execute(f"PRAGMA mmap_size = {mapped[0][0] if mapped else 0}")

    def _in_order(self, job: Callable[[], object]) -> None:
        previous = self._pending

        def attempt() -> None:
            if previous:
                previous.result()  # After a failure nothing more may run.
            with self.explaining_errors():
                job()

        if self._worker:
            self._pending = self._worker.submit(attempt)
        else:
            attempt()

    def _finish_pending(self) -> None:
        if self._pending:
            self._pending.result()
            self._pending = None

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except self.schema.dialect.errors as error:
            raise self.schema.dialect.explain_error(error, self.name) from error
