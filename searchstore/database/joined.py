"""A store on connections that are somebody else's: inside their transaction, or in a short one of its own."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from functools import partial
from typing import override

from searchstore.database.base import Database, Migration
from searchstore.database.dialect import Allowance, Table
from searchstore.database.lenders import Lender
from searchstore.database.sqlite.file import FileDatabase
from searchstore.database.statements import Schema
from searchstore.database.stopping import Stop
from searchstore.database.transaction import Transaction
from searchstore.errors import DatabaseError


class JoinedDatabase(Database):
    """Works on the connections of a lender, and leaves their settings as they were."""

    def __init__(
        self, lender: Lender, schema: Schema, read_only: bool, timeout: float, home: Database | None = None
    ) -> None:
        """`home` is the database that `using` was called on."""
        super().__init__(schema, lender.name, read_only, timeout)
        self._lender = lender
        self._home = home
        self.path = lender.path
        self.application_engine = lender.application_engine
        self.serial = lender.serial
        self.awaits = lender.awaits
        if home:
            self.is_view = True
            self.schema_is_named = home.schema_is_named
            self.pending = home.pending
        else:
            self.refuse_if_moved()

    @contextmanager
    @override
    def _begin(self, write: bool) -> Iterator[Transaction]:
        with ExitStack() as stack:
            yield self._started(stack, write, may_retry=True)

    def _started(self, stack: ExitStack, write: bool, may_retry: bool) -> Transaction:
        """A pooled connection may have died with its server. That shows before any work is done, so it is replaced."""
        dialect = self.schema.dialect
        transaction, is_callers = stack.enter_context(self._lender.lend(self.schema))
        if is_callers:
            # SQLite's drivers begin a transaction at its first write. Until then, a read sees only what is committed.
            is_unbegun = dialect.begins_lazily and not write and not transaction.is_open
            stack.enter_context(_joined(transaction, write))
            return transaction if is_unbegun else stack.enter_context(_inside_callers(transaction, write))
        try:
            stack.enter_context(_joined(transaction, write))
            for statement in dialect.settings_for(write, self.timeout):
                transaction.execute(statement)
        except DatabaseError as error:
            if not (may_retry and transaction.is_lost):
                raise
            stack.__exit__(type(error), error, error.__traceback__)  # Gives the loan back, without a commit.
            return self._started(stack, write, may_retry=False)
        if not write and isinstance(transaction.stop, Stop) and not self.awaits:
            stack.enter_context(transaction.stop.calling(partial(dialect.interrupt, transaction.driver)))
        return transaction

    @contextmanager
    @override
    def migrating(self) -> Iterator[Migration]:
        with self._begin(write=True) as transaction, self._lender.for_migration(transaction) as connection:
            yield Migration(transaction, connection)

    @contextmanager
    @override
    def _confinable(self) -> Iterator[Transaction]:
        if self.path:
            with self._own_file() as own, own.reading() as transaction:
                yield transaction
        else:
            with self.reading() as transaction, self._lender.confinable(transaction) as confinable:
                yield confinable

    @override
    def run_untrusted(self, sql: str, allowance: Allowance) -> Table:
        """Confining a statement reconfigures its connection, so it never runs on the caller's."""
        return self._home.run_untrusted(sql, allowance) if self._home else super().run_untrusted(sql, allowance)

    @override
    def compact(self) -> None:
        if self.path:
            with self._own_file() as own:
                own.compact()
        elif not self.serial:  # A database in memory leaves no file behind, and reuses its free pages.
            super().compact()

    def _own_file(self) -> closing[FileDatabase]:
        """For what would change a connection's settings."""
        return closing(FileDatabase(self.path, self.schema, False, self.timeout))

    @override
    def autocommitting(self) -> AbstractContextManager[Transaction]:
        return self._lender.autocommitting(self.schema)

    @override
    def refuse_if_moved(self) -> None:
        if self._home:
            self._home.refuse_if_moved()
        else:
            super().refuse_if_moved()

    @override
    def refuse_inside_transaction(self, action: str) -> None:
        if self._lender.refusal:
            raise DatabaseError(f"{action} {self._lender.refusal}")
        super().refuse_inside_transaction(action)

    @override
    def close(self) -> None:
        self._lender.close()


def _joined(transaction: Transaction, write: bool) -> AbstractContextManager[object]:
    """Take part in the connection's transaction, whatever state the driver has left it in."""
    dialect = transaction.schema.dialect
    if not transaction.is_open:
        # Nobody else will end a transaction on an autocommitting connection, and a mere read must not leave one open.
        if dialect.autocommits(transaction) or (dialect.begins_lazily and not write):
            return _on_its_own(transaction, write)
        if dialect.begins_lazily:
            transaction.execute(dialect.begin_write)
    return nullcontext()


@contextmanager
def _inside_callers(transaction: Transaction, write: bool) -> Iterator[Transaction]:
    """What is read there may yet be rolled back, and a write that fails must leave the caller's own changes alone."""
    transaction.committed = False
    transaction.borrowed = True
    transaction.stable = write or transaction.schema.dialect.begins_lazily
    with transaction.savepoint() if write else nullcontext():
        yield transaction


@contextmanager
def _on_its_own(transaction: Transaction, write: bool) -> Iterator[Transaction]:
    """For a connection with no transaction open, which it leaves with none."""
    dialect = transaction.schema.dialect
    try:
        transaction.execute(dialect.begin_write if write else dialect.begin_read)
        yield transaction
        transaction.execute("COMMIT")
    finally:
        if transaction.is_open:
            transaction.execute("ROLLBACK")
