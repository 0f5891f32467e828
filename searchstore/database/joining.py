"""A store's work on a connection that is somebody else's: inside their transaction, or in a short one of its own."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from searchstore.database.transaction import Transaction


def joined(transaction: Transaction, write: bool) -> AbstractContextManager[object]:
    """Take part in the connection's transaction, whatever state the driver has left it in."""
    dialect = transaction.schema.dialect
    if not transaction.is_open:
        # Nobody else will end a transaction on an autocommitting connection, and a mere read must not leave one open.
        if dialect.autocommits(transaction) or (dialect.begins_lazily and not write):
            return on_its_own(transaction, write)
        if dialect.begins_lazily:
            transaction.execute(dialect.begin_write)
    return nullcontext()


@contextmanager
def inside_callers(transaction: Transaction, write: bool) -> Iterator[Transaction]:
    """What is read there may yet be rolled back, and a write that fails must leave the caller's own changes alone."""
    transaction.committed = False
    transaction.borrowed = True
    transaction.stable = write or transaction.schema.dialect.begins_lazily
    with transaction.savepoint() if write else nullcontext():
        yield transaction


@contextmanager
def on_its_own(transaction: Transaction, write: bool) -> Iterator[Transaction]:
    """For a connection with no transaction open, which it leaves with none."""
    dialect = transaction.schema.dialect
    try:
        transaction.execute(dialect.begin_write if write else dialect.begin_read)
        yield transaction
        transaction.execute("COMMIT")
    finally:
        if transaction.is_open:
            transaction.execute("ROLLBACK")
