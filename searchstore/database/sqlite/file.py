"""A SQLite database whose connections the store owns."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import sqlalchemy as sa

from searchstore.database.base import Database
from searchstore.database.engine import EngineDatabase
from searchstore.database.sqlite.pipeline import PipelinedTransaction
from searchstore.database.sqlite.pool import FilePool, MemoryPool
from searchstore.database.statements import Schema
from searchstore.database.transaction import Transaction
from searchstore.errors import BusyError

_POLL_SECONDS = 0.002


class FileDatabase(Database):
    def __init__(self, path: Path | None, schema: Schema, read_only: bool, timeout: float) -> None:
        super().__init__(schema, str(path or ":memory:"), read_only, timeout)
        self.path = path.resolve() if path else None
        self.serial = path is None
        self._pool = FilePool(self.path, read_only, timeout) if self.path else MemoryPool(timeout)

    def _begin(self, write: bool) -> AbstractContextManager[Transaction]:
        return self._change() if write else _Lease(self, self._pool, reading=True)

    @contextmanager
    def _change(self) -> Iterator[Transaction]:
        with self._exclusive() as transaction:
            transaction.execute("BEGIN IMMEDIATE")
            try:
                yield transaction
                transaction.execute("COMMIT")
            finally:
                transaction.drop_pending()
                transaction.driver.rollback()

    @contextmanager
    def _exclusive(self) -> Iterator[Transaction]:
        """Writers queue on a lock file, which they hold until the commit's checkpoint is over.

        SQLite's own lock ends before the checkpoint, and in most releases up to 3.51 a checkpoint that races
        another connection's commit can corrupt the file.
        """
        with _Lease(self, self._pool, reading=False) as transaction:
            if self.path is None:
                yield transaction
                return
            # The lock is an empty database's. Ctrl-C cannot leave that half taken, as it can one written in Python.
            with transaction.explaining_errors():
                lock = sqlite3.connect(f"{self.path}-lock", timeout=0, isolation_level=None, check_same_thread=False)
            try:
                self._patiently(
                    Transaction(self.schema, lock, self.name), "PRAGMA journal_mode = OFF", "BEGIN IMMEDIATE"
                )
                yield transaction
            finally:
                lock.close()

    def _patiently(self, transaction: Transaction, *statements: str) -> None:
        """SQLite's own waiting cannot be interrupted, and a switch to WAL does not wait at all."""
        deadline = time.monotonic() + self.timeout
        while True:
            try:
                for statement in statements:
                    transaction.execute(statement)
                return
            except BusyError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(_POLL_SECONDS)

    _without_transaction = _exclusive

    @contextmanager
    def migrating(self) -> Iterator[sa.Connection]:
        with self._exclusive() as transaction:
            if not transaction.execute(self.schema.dialect.list_tables):  # An application's file keeps its own mode.
                self._patiently(transaction, "PRAGMA journal_mode = WAL")
            engine = sa.create_engine("sqlite://", creator=lambda: transaction.driver, poolclass=sa.StaticPool)
            database = EngineDatabase(engine, self.schema, self.read_only, self.timeout, owned=False)
            database.name = self.name
            with database.migrating() as connection:
                yield connection

    def close(self) -> None:
        self._pool.close()


class _Lease:
    """A connection from the pool, given back with nothing left open. Every search takes one, so it is no generator."""

    def __init__(self, database: Database, pool: FilePool | MemoryPool, reading: bool) -> None:
        self._database, self._pool, self._reading = database, pool, reading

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
        except BaseException:
            self.__exit__()
            raise
        return transaction

    def __exit__(self, *error: object) -> None:
        try:
            if self._connection.in_transaction:
                self._connection.execute("ROLLBACK")
        except sqlite3.ProgrammingError:
            pass  # The database in memory has been closed.
        finally:
            self._pool.give_back(self._connection)
