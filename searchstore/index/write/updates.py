"""Changes some keys of a stored document."""

import json
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from searchstore.database import Schema, Transaction
from searchstore.database.statements import json_array
from searchstore.documents import PASSAGE, VECTOR, Record, flatten, record
from searchstore.errors import DocumentError
from searchstore.fields import FieldRules
from searchstore.index.edits import note_edits
from searchstore.index.scope import refuse_outside
from searchstore.index.state import begin_change
from searchstore.index.stored import Stored, decoded, parts_of, require
from searchstore.index.write.apply import delete_by_document
from searchstore.index.write.attributes import Attributes
from searchstore.index.write.staging import Stage
from searchstore.passages import cut_key, refuse_bad_vector


def update(stage: Stage, key: str, changes: Mapping[str, Any], last_seen: list[Stored]) -> None:
    """Where no searched text changes, the postings are left alone.

    `last_seen` is what `parts_of` gave before the lock. It serves to analyze and to embed the new text beforehand.
    """
    if not isinstance(changes, Mapping) or str(changes.get("id", key)) != key or PASSAGE in changes:
        raise DocumentError(f"the changes to {key!r} must be a JSON object, and cannot change its id or {PASSAGE}")
    texts = stage.known.rules.texts
    documents = [decoded(stored.body) for stored in last_seen]
    likely = ((record({**before, **changes}), before) for before in documents)
    stage.expect(after for after, before in likely if texts(after.values) != texts(flatten(before)))
    with stage.database.writing() as transaction:
        _update(transaction, stage, key, changes)


def _update(transaction: Transaction, stage: Stage, key: str, changes: Mapping[str, Any]) -> None:
    rules = begin_change(transaction).rules
    parts = parts_of(transaction, key, stage.scope) or [require(transaction, key, stage.scope)]
    in_place = []
    rewritten = []
    for stored in parts:
        before = decoded(stored.body)
        if stored.key != key and cut_key(before) in changes:
            raise DocumentError(f"{key!r} is stored as passages of {cut_key(before)!r}; add it again to change that")
        after = record({**before, **changes, "id": stored.key})
        if VECTOR in changes:
            refuse_bad_vector(after)
        stored = _with_added_keys(stored, changes)
        texts = rules.texts(after.values)
        if texts == rules.texts(flatten(before)) and VECTOR not in changes:
            _rewrite(transaction, stored, after, rules, {name for name, _ in texts})
            in_place.append(stored.id)
        else:
            rewritten.append((after, stored.owner))
    refuse_outside(transaction, stage.scope, in_place, "the changes would take the document out of the scope")
    if rewritten:
        with stage.writing() as writer:
            for after, origin in rewritten:
                writer.put(after.key, [after], origin)


def _with_added_keys(stored: Stored, changes: Mapping[str, Any]) -> Stored:
    """A synced document lists the keys that were set here, so that the next sync keeps them."""
    if stored.added_keys is None:
        return stored
    return stored._replace(added_keys=json.dumps(sorted({*json.loads(stored.added_keys), *changes})))


def _rewrite(transaction: Transaction, stored: Stored, after: Record, rules: FieldRules, searched: set[str]) -> None:
    doc_id = stored.id
    note_edits(transaction, [doc_id])
    transaction.change(_update_body, doc=doc_id, json=after.body, added=stored.added_keys)
    transaction.change(delete_by_document, "attributes", ids=json_array([doc_id]))
    attributes = Attributes()
    attributes.add(doc_id, rules.indexed(after.values), after.body, searched)
    transaction.insert(transaction.schema.attributes, attributes.columns())


def _update_body(schema: Schema) -> sa.Update:
    return (
        schema.documents.update()
        .where(schema.documents.c.id == sa.bindparam("doc"))
        .values(body=sa.bindparam("json"), added_keys=sa.bindparam("added", type_=sa.Text))
    )
