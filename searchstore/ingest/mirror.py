"""What the store holds of a folder or a table that it mirrors."""

from collections.abc import Iterable
from pathlib import PurePosixPath

import sqlalchemy as sa

from searchstore.database import Schema, Select, Transaction
from searchstore.database.dialect import Expression
from searchstore.database.statements import json_array


def stamps(transaction: Transaction, origin: str) -> dict[str, str]:
    """For each id that came from `origin`, what its file or row looked like then."""
    return dict(transaction.rows(_select_stamps, origin=origin))


def stamps_of(transaction: Transaction, ids: Iterable[str]) -> dict[str, str]:
    """The same for those of these ids that the store holds, wherever they came from."""
    return {id_: stamp or "" for id_, stamp in transaction.rows(_select_stamps_of, ids=json_array([*ids]))}


def synced_by_others(transaction: Transaction, folder: str) -> set[str]:
    """The ids of the folder's files that came with a sync of a folder inside it or around it."""
    around = json_array([*map(str, PurePosixPath(folder).parents)])
    inside = folder.rstrip("/") + "/"
    return {id_ for (id_,) in transaction.rows(_select_related, around=around, low=inside, high=inside[:-1] + "0")}


def _source(schema: Schema) -> Expression:
    return sa.func.coalesce(schema.documents.c.source, schema.documents.c.key)


def _select_stamps(schema: Schema) -> Select:
    return sa.select(_source(schema), schema.documents.c.stamp).where(
        schema.documents.c.origin == sa.bindparam("origin")
    )


def _select_stamps_of(schema: Schema) -> Select:
    row = schema.documents.c
    return sa.select(row.key, row.stamp).select_from(schema.looked_up(row.key, "ids"))


def _select_related(schema: Schema) -> sa.CompoundSelect[tuple[str]]:
    def inside(path: Expression) -> Expression:
        return (path > sa.bindparam("low")) & (path < sa.bindparam("high"))

    origin, found = schema.documents.c.origin, sa.select(_source(schema))
    return sa.union(found.where(inside(origin)), found.where(schema.among(origin, "around"), inside(_source(schema))))
