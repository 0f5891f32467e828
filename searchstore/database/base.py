"""Where transactions come from, and whom each belongs to."""

import asyncio
import os
import sqlite3
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa

from searchstore.database.dialect import Allowance, Table
from searchstore.database.statements import Schema
from searchstore.database.transaction import Transaction
from searchstore.deferred import Pending
from searchstore.documents import is_storable
from searchstore.errors import BusyError, DatabaseError, QueryError

SIDE_FILES = ("-wal", "-shm", "-journal", "-lock")

_OPENED: ContextVar[frozenset[object]] = ContextVar("searchstore_transactions", default=frozenset())
"""The tokens of the writes that the running code has opened."""


class _OpenWrite(NamedTuple):
    transaction: Transaction
    token: object
    task: object
    """The asyncio task that opened it, if any. The tasks that this one starts inherit its token, but may outlive it."""

    def is_ours(self) -> bool:
        return self.token in _OPENED.get() and self.task in (None, _current_task())


class Migration(NamedTuple):
    """One write transaction, as the store and as Alembic use it."""

    transaction: Transaction
    connection: sa.Connection | None
    """None where we have joined the application's transaction through the bare driver, which Alembic cannot use."""


class Database(ABC):
    """There are two kinds: a SQLite file whose connections are the store's own, and connections that it joins."""

    path: Path | None = None
    """The SQLite file, if there is one."""
    application_engine: sa.Engine | None = None
    schema_is_named = False
    """Whether the user named the PostgreSQL schema, which otherwise came from the search path."""
    is_view = False
    """Whether it is a view that `using` gave, whose connection may be gone after a call."""
    serial = False
    """Whether there is only one connection, so that an open read keeps everyone else waiting."""
    awaits = False
    """Whether the driver is async, so that the tasks of one thread take turns as threads do."""

    def __init__(self, schema: Schema, name: str, read_only: bool, timeout: float) -> None:
        self.schema = schema
        self.name = name
        self.read_only = read_only
        self.timeout = timeout
        self._writes: dict[tuple[int, object], _OpenWrite] = {}
        """By process and thread. A forked child inherits its parent's entries, and must not use them."""
        self.pending = Pending()
        """What earlier results have yet to read. It is read before the store is changed or closed."""
        self._inode: tuple[int, int] | None = None

    @property
    def files(self) -> set[str]:
        """Opening and closing one of these in this process would drop SQLite's locks."""
        return {f"{self.path}{suffix}" for suffix in ("", *SIDE_FILES) if self.path}

    def reading(self) -> AbstractContextManager[Transaction]:
        """One snapshot. Code that is writing reads its own changes."""
        current = self._own_write(would_wait=self.serial) if self._writes else None
        return nullcontext(current) if current else self._begin(write=False)

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        """All or nothing, also when it is nested in another write."""
        if self.pending:
            self.pending.settle()
        if current := self._own_write(would_wait=True):
            current.refuse_if_reserved("write to")
            with current.savepoint():
                yield current
            return
        self.refuse_if_read_only()
        self.refuse_if_moved()
        with self._begin(write=True) as transaction:
            transaction.refuse_if_reserved("write to")
            transaction.committed = False
            place = self._place()
            token = object()
            try:
                self._writes[place] = _OpenWrite(transaction, token, _current_task())
                _OPENED.set(_OPENED.get() | {token})
                yield transaction
            finally:
                self._writes.pop(place, None)
                _OPENED.set(_OPENED.get() - {token})
            transaction.ensure_open()
            self.refuse_if_moved()

    def _place(self) -> tuple[int, object]:
        return os.getpid(), _current_task() if self.awaits else threading.get_ident()

    def _own_write(self, would_wait: bool) -> Transaction | None:
        """The write that the running code has open. One that other code left open on this thread cannot be awaited."""
        write = self._writes.get(self._place())
        if write is None:
            return None
        if write.is_ours():
            return write.transaction
        if would_wait:
            raise BusyError(
                f"another task on this thread has a transaction open on {self.name}; "
                "do not await inside store.transaction()"
            )
        return None

    def refuse_if_moved(self) -> None:
        """SQLite would go on writing to a file that has lost its name, and those writes would be lost with it."""
        if self.path is None:
            return
        try:
            status = self.path.stat()
            inode = status.st_dev, status.st_ino
        except OSError:
            inode = None
        self._inode = self._inode or inode
        if inode != self._inode:
            raise DatabaseError(
                f"{self.name} was moved, replaced or deleted while it was open; put it back, or open the store "
                "again. `restore` replaces the contents of an open store safely"
            )

    def run_untrusted(self, sql: str, allowance: Allowance) -> Table:
        if not is_storable(sql):
            raise QueryError("a statement cannot hold NUL or a lone surrogate")
        with self._confinable() as transaction:
            return self.schema.dialect.run_untrusted(transaction, sql, allowance)

    def backup(self, path: Path) -> None:
        """Copy the pages of a SQLite database as of one moment."""
        if self.schema.backend != "sqlite":
            raise DatabaseError("backup copies a SQLite file; use pg_dump, or copy the store to a file with `copy`")
        with self._confinable() as transaction, transaction.explaining_errors(), closing(sqlite3.connect(path)) as copy:
            transaction.driver.backup(copy)

    def _confinable(self) -> AbstractContextManager[Transaction]:
        """A read on a connection whose settings are the store's to change."""
        return self.reading()

    def holds_only_the_store(self) -> bool:
        """Whether a statement could read nothing else."""
        with self.reading() as transaction:
            return self.schema.dialect.is_self_contained and transaction.table_names() <= self.schema.names

    def compact(self) -> None:
        with self.autocommitting() as connection:
            tables = [self.schema.quoted(table.name) for table in self.schema.metadata.sorted_tables]
            self.schema.dialect.compact(connection, tables, self.timeout)

    def overwrite_with(self, source: Database) -> bool:
        """Copy another database's pages over these in one step, if that is possible and loses only this store."""
        return False

    def refuse_if_read_only(self) -> None:
        if self.read_only:
            raise DatabaseError(f"{self.name} is open read-only")

    def refuse_inside_transaction(self, action: str) -> None:
        if self._own_write(would_wait=True):
            raise DatabaseError(f"{action} cannot run inside a transaction")

    @abstractmethod
    def _begin(self, write: bool) -> AbstractContextManager[Transaction]: ...

    @abstractmethod
    def autocommitting(self) -> AbstractContextManager[Transaction]:
        """A connection on which each statement commits."""

    @abstractmethod
    def migrating(self) -> AbstractContextManager[Migration]:
        """A write transaction that no other migration can overlap."""

    @abstractmethod
    def close(self) -> None: ...


def _current_task() -> object:
    try:
        return asyncio.current_task()
    except RuntimeError:
        return None
