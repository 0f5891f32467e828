"""The log of the latest deletes and updates, by which what is cached of the documents' values catches up."""

import sqlalchemy as sa

from searchstore.arrays import Ints, distinct, from_text
from searchstore.database import Schema, Select, Transaction

KEPT_EDITS = 1_000


def note_edits(transaction: Transaction, doc_ids: list[int]) -> None:
    """Log some documents. Of a great many, the earlier ones only leave a gap in the log's numbers."""
    last = last_edit(transaction) + len(doc_ids)
    kept = doc_ids[-KEPT_EDITS:]
    transaction.insert(transaction.schema.edits, {"id": range(last - len(kept) + 1, last + 1), "doc_id": kept})
    if last > KEPT_EDITS:
        transaction.change(_forget_edits, oldest=last - KEPT_EDITS)


def last_edit(transaction: Transaction) -> int:
    return transaction.rows(_select_last)[0][0] or 0


def edited_since(transaction: Transaction, edit: int) -> tuple[Ints, int] | None:
    """The documents that were edited after this number, and the last number. None if the log does not reach so far."""
    ((listed, first, last),) = transaction.rows(_select_since, edit=edit)
    if first is not None and first != edit + 1:
        return None
    return distinct(from_text(listed)), last or edit


def _select_last(schema: Schema) -> Select:
    return sa.select(sa.func.max(schema.edits.c.id))


def _select_since(schema: Schema) -> Select:
    row = schema.edits.c
    found = sa.select(schema.dialect.concatenated(row.doc_id, ","), sa.func.min(row.id), sa.func.max(row.id))
    return found.where(row.id > sa.bindparam("edit"))


def _forget_edits(schema: Schema) -> sa.Delete:
    return schema.edits.delete().where(schema.edits.c.id <= sa.bindparam("oldest"))
