"""What the store holds of a folder or a table that it mirrors."""

import sqlalchemy as sa

from searchstore.database import Schema, Select, Transaction


def stamps(transaction: Transaction, origin: str) -> dict[str, str]:
    """For each id that came from `origin`, what its file or row looked like then."""
    return dict(transaction.rows(_select_stamps, origin=origin))


def _select_stamps(db: Schema) -> Select:
    document = db.documents.c
    return sa.select(sa.func.coalesce(document.source, document.key), document.stamp).where(
        document.origin == sa.bindparam("origin")
    )
