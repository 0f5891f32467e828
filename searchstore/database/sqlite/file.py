"""A SQLite database whose connections the store owns."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import override

import sqlalchemy as sa

from searchstore.database.base import Database, Migration
from searchstore.database.sqlite.lock import WriteLock, patiently
from searchstore.database.sqlite.pipeline import PipelinedTransaction
from searchstore.database.sqlite.pool import FilePool, MemoryPool
from searchstore.database.statements import Schema
from searchstore.database.transaction import Transaction
from searchstore.errors import BusyError

_STEPS_BETWEEN_CHECKS = 200_000


class FileDatabase(Database):
    def __init__(self, path: Path | None, schema: Schema, read_only: bool, timeout: float) -> None:
        super().__init__(schema, str(path or ":memory:"), read_only, timeout)
        self.path = path.resolve() if path else None
        self.serial = path is None
        self._pool = FilePool(self.path, read_only, timeout, self.refuse_if_moved) if self.path else MemoryPool(timeout)
        self._lock = WriteLock(self.path, timeout) if self.path else None

    @override
    def _begin(self, write: bool) -> AbstractContextManager[Transaction]:
        return self._change() if write else _Lease(self, self._pool, reading=True)

    @contextmanager
    def _change(self) -> Iterator[Transaction]:
        with self.autocommitting() as transaction, _immediate(transaction):
            yield transaction

    @contextmanager
    @override
    def autocommitting(self) -> Iterator[Transaction]:
        with (
            _Lease(self, self._pool, reading=False) as transaction,
            self._lock.held() if self._lock else nullcontext(),
        ):
            yield transaction

    @contextmanager
    @override
    def migrating(self) -> Iterator[Migration]:
        with self.autocommitting() as transaction:
            if not transaction.table_names():  # An application's file keeps its own mode.
                patiently(lambda: transaction.execute("PRAGMA journal_mode = WAL"), self.timeout)
            engine = sa.create_engine("sqlite://", creator=lambda: transaction.driver, poolclass=sa.StaticPool)
            with engine.begin() as connection, _immediate(transaction):
                yield Migration(transaction, connection)

    @override
    def overwrite_with(self, source: Database) -> bool:
        """It reads no table of the store, so it works on a damaged file too."""
        if not (isinstance(self._pool, FilePool) and self._lock):
            return False
        try:
            with (
                self._lock.held(),
                closing(self._pool.connect_despite_damage()) as own,
                source.reading() as theirs,
            ):
                if not self._may_overwrite(own, theirs):
                    return False
                self.refuse_if_moved()
                theirs.driver.backup(own, progress=self._give_up_if_busy)
                own.execute("PRAGMA journal_mode = WAL")
        except sqlite3.Error as error:
            raise self.schema.dialect.explain_error(error, self.name) from error
        return True

    def _may_overwrite(self, own: sqlite3.Connection, theirs: Transaction) -> bool:
        if own.execute("PRAGMA page_size").fetchall() != theirs.execute("PRAGMA page_size"):
            return False
        try:
            names = {name for (name,) in own.execute(self.schema.dialect.list_tables)}
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_CORRUPT or self.schema.prefix:
                raise
            return True  # Nothing in the file can be reached, and a store with no prefix has its file to itself.
        return names | theirs.table_names() <= self.schema.names

    def _give_up_if_busy(self, status: int, *_: int) -> None:
        """SQLite has waited for the timeout by now, and the sqlite3 module would try again for ever."""
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise BusyError(f"{self.name} is held by another writer; try again, or raise the timeout")

    @override
    def close(self) -> None:
        self._pool.close()


@contextmanager
def _immediate(transaction: Transaction) -> Iterator[None]:
    transaction.execute("BEGIN IMMEDIATE")
    try:
        yield
        transaction.execute("COMMIT")
    finally:
        transaction.drop_pending()
        if transaction.is_open:
            transaction.execute("ROLLBACK")


class _Lease:
    """A connection from the pool, given back with nothing left open. Every search takes one, so it is no generator."""

    def __init__(self, database: Database, pool: FilePool | MemoryPool, reading: bool) -> None:
        self._database = database
        self._pool = pool
        self._reading = reading

    def __enter__(self) -> Transaction:
        database = self._database
        try:
            self._connection = self._pool.take()
        except sqlite3.Error as error:
            raise database.schema.dialect.explain_error(error, database.name) from error
        try:
            if not self._reading:
                return PipelinedTransaction(database.schema, self._connection, database.name)
            transaction = Transaction(database.schema, self._connection, database.name)
            transaction.execute("BEGIN")
            if transaction.stop:
                self._connection.set_progress_handler(transaction.stop.is_set, _STEPS_BETWEEN_CHECKS)
        except BaseException:
            self.__exit__()
            raise
        return transaction

    def __exit__(self, *error: object) -> None:
        try:
            self._connection.set_progress_handler(None, 0)
            if self._connection.in_transaction:
                self._connection.execute("ROLLBACK")
        except sqlite3.ProgrammingError:
            pass  # The database in memory has been closed.
        finally:
            self._pool.give_back(self._connection)
