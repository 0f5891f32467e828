"""Reads which documents a source owns."""

from collections.abc import Iterable

import sqlalchemy as sa

from searchstore.database import Schema, Select, Transaction
from searchstore.database.statements import json_array
from searchstore.index.stored import NO_KEYS, Origin


def owned_by(transaction: Transaction, origin: str) -> dict[str, Origin]:
    """The source's documents, by id. One that is split into passages stands here once, under its own id."""
    owned: dict[str, Origin] = {}
    for key, stamp, added_keys in transaction.rows(_select_owned, origin=origin):
        if key not in owned or added_keys != NO_KEYS:
            owned[key] = Origin(origin, stamp, added_keys)
    return owned


def count_owned(transaction: Transaction, origin: str) -> int:
    count: int = transaction.rows(_select_count, origin=origin)[0][0]
    return count


def stamps_of(transaction: Transaction, ids: Iterable[str]) -> dict[str, str]:
    """The stamps of those of these ids that the store holds, wherever they came from."""
    return {id_: stamp or "" for id_, stamp in transaction.rows(_select_stamps_of, ids=json_array([*ids]))}


def _select_owned(schema: Schema) -> Select:
    row = schema.documents.c
    found = sa.select(sa.func.coalesce(row.source, row.key), row.stamp, row.added_keys)
    return found.where(row.origin == sa.bindparam("origin"))


def _select_count(schema: Schema) -> Select:
    return sa.select(sa.func.count()).where(schema.documents.c.origin == sa.bindparam("origin"))


def _select_stamps_of(schema: Schema) -> Select:
    row = schema.documents.c
    return sa.select(row.key, row.stamp).select_from(schema.looked_up(row.key, "ids"))
