"""Changes some keys of a stored document."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import sqlalchemy as sa

from searchstore.database import Schema, Transaction
from searchstore.database.statements import json_array
from searchstore.documents import PASSAGE, Record, flatten, record
from searchstore.errors import DocumentError
from searchstore.fields import FieldRules
from searchstore.index.state import begin_change, note_update
from searchstore.index.stored import Stored, decoded, find, pages_of, require
from searchstore.index.write.apply import delete_by_document
from searchstore.index.write.attributes import attribute_cells, attribute_columns
from searchstore.index.write.staging import Stage
from searchstore.index.write.writer import Origin
from searchstore.passages import cut_key


def update(stage: Stage, key: str, changes: Mapping[str, Any], last_seen: list[Stored]) -> None:
    """Where no searched text changes, the postings are left alone.

    `last_seen` is what `parts_of` gave before the lock. It serves to analyze and to embed the new text beforehand.
    """
    if not isinstance(changes, Mapping) or str(changes.get("id", key)) != key or PASSAGE in changes:
        raise DocumentError(f"the changes to {key!r} must be a JSON object, and cannot change its id or {PASSAGE}")
    texts, documents = stage.known.rules.texts, [decoded(stored.body) for stored in last_seen]
    likely = ((record({**before, **changes}), before) for before in documents)
    stage.expect(after for after, before in likely if texts(after.values) != texts(flatten(before)))
    with stage.database.writing() as transaction:
        _update(transaction, stage, key, changes)


def _update(transaction: Transaction, stage: Stage, key: str, changes: Mapping[str, Any]) -> None:
    rules, parts = begin_change(transaction).rules, parts_of(transaction, key) or [require(transaction, key)]
    rewritten = []
    for stored in parts:
        before = decoded(stored.body)
        if stored.key != key and cut_key(before) in changes:
            raise DocumentError(f"{key!r} is stored as passages of {cut_key(before)!r}; add it again to change that")
        after = record({**before, **changes, "id": stored.key})
        if (texts := rules.texts(after.values)) == rules.texts(flatten(before)):
            _rewrite(transaction, stored.id, after, rules, {name for name, _ in texts})
        else:
            rewritten.append((after, Origin(stored.origin, stored.stamp or "") if stored.origin else None))
    if rewritten:
        with stage.writing() as writer:
            for after, origin in rewritten:
                writer.put(after.key, [after], origin)


def parts_of(transaction: Transaction, key: str) -> list[Stored]:
    """The document with this id or, if it was split, its passages."""
    if whole := find(transaction, key):
        return [whole]
    ids = [id_ for (id_,) in transaction.rows(_select_passages, source=key)]
    return [stored for page in pages_of(transaction, ids) for stored in page]


def _rewrite(transaction: Transaction, doc_id: int, after: Record, rules: FieldRules, searched: set[str]) -> None:
    note_update(transaction)
    transaction.change(_update_body, doc=doc_id, json=after.body)
    transaction.change(delete_by_document, "attributes", ids=json_array([doc_id]))
    cells = attribute_cells(rules.indexed(after.values), after.body, searched)
    transaction.insert(transaction.schema.attributes, attribute_columns([cells], np.array([doc_id])))


def _select_passages(schema: Schema) -> Any:
    document = schema.documents.c
    return sa.select(document.id).where(document.source == sa.bindparam("source")).order_by(document.id)


def _update_body(schema: Schema) -> sa.Update:
    return (
        schema.documents.update().where(schema.documents.c.id == sa.bindparam("doc")).values(body=sa.bindparam("json"))
    )
