"""Where transactions come from."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import sqlalchemy as sa

from searchstore.database.dialect import Allowance, Table
from searchstore.database.statements import Schema
from searchstore.database.transaction import Transaction
from searchstore.documents import is_storable
from searchstore.errors import DatabaseError, QueryError


class _Writing(threading.local):
    transaction: Transaction | None = None
    process = 0
    """A forked child inherits the transaction, but must not use it."""


class Database(ABC):
    path: Path | None = None
    """The SQLite file, if there is one."""
    application_engine: sa.Engine | None = None
    serial = False
    """Whether an open read keeps everyone else waiting."""

    def __init__(self, schema: Schema, name: str, read_only: bool, timeout: float) -> None:
        self.schema = schema
        self.name = name
        self.read_only = read_only
        self.timeout = timeout
        self._writing = _Writing()

    @property
    def files(self) -> set[str]:
        """Opening and closing one of these in this process would drop SQLite's locks."""
        return {f"{self.path}{suffix}" for suffix in ("", "-wal", "-shm", "-journal", "-lock") if self.path}

    def reading(self) -> AbstractContextManager[Transaction]:
        """One snapshot. A thread that is writing reads its own changes."""
        current = self._writing.transaction
        return nullcontext(current) if current and self._writing.process == os.getpid() else self._begin(write=False)

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        """All or nothing, also when it is nested in another write."""
        if (current := self._writing.transaction) and self._writing.process == os.getpid():
            current.refuse_if_reserved("write to")
            with current.savepoint():
                yield current
            return
        self._refuse_if_read_only()
        with self._begin(write=True) as transaction:
            transaction.refuse_if_reserved("write to")
            transaction.cacheable = False
            self._writing.transaction, self._writing.process = transaction, os.getpid()
            try:
                yield transaction
            finally:
                self._writing.transaction = None
            transaction.ensure_open()

    def run_untrusted(self, sql: str, allowance: Allowance) -> Table:
        if not is_storable(sql):
            raise QueryError("a statement cannot hold NUL or a lone surrogate")
        with self.reading() as transaction, transaction.explaining_errors():
            return self.schema.dialect.run_untrusted(transaction.driver, sql, allowance)

    def holds_only_the_store(self) -> bool:
        """Whether a statement could read nothing else."""
        with self.reading() as transaction:
            dialect = self.schema.dialect
            return (
                dialect.is_self_contained
                and {row[0] for row in transaction.execute(dialect.list_tables)} <= self.schema.names
            )

    def compact(self) -> None:
        with self._without_transaction() as connection:
            for statement in self.schema.dialect.compaction(self.schema.metadata.sorted_tables, self.timeout):
                if any(row[0] for row in connection.execute(statement)):
                    raise DatabaseError(f"a long read of {self.name} keeps old pages in its log; compact again later")

    def refuse_inside_transaction(self, action: str) -> None:
        if self._writing.transaction:
            raise DatabaseError(f"{action} cannot run inside a transaction")

    def _refuse_if_read_only(self) -> None:
        if self.read_only:
            raise DatabaseError(f"{self.name} is open read-only")

    @abstractmethod
    def _begin(self, write: bool) -> AbstractContextManager[Transaction]: ...

    def _without_transaction(self) -> AbstractContextManager[Transaction]:
        """A connection on which each statement commits."""
        raise NotImplementedError

    def migrating(self) -> AbstractContextManager[sa.Connection]:
        """A write transaction for Alembic, which no other migration can overlap."""
        raise NotImplementedError

    @abstractmethod
    def close(self) -> None: ...
