"""Reads the stored documents."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa

from searchstore.database import Schema, Select, Transaction
from searchstore.database.statements import json_array
from searchstore.documents import Document, as_key
from searchstore.errors import BusyError, DatabaseError, DocumentError, MissingDocumentError
from searchstore.index.scope import Scope, visible
from searchstore.index.state import read_version

_PAGE_DOCUMENTS = 2_000
_PAGE_CHARACTERS = 4_000_000


NO_KEYS = "[]"


class Origin(NamedTuple):
    """The folder or table that owns a document."""

    name: str
    stamp: str
    """What the document's file or row looked like when it was read."""
    added_keys: str | None = None
    """The keys that `update` has added since, as a JSON array, or None if no record was kept."""


class Stored(NamedTuple):
    """A row of `documents`."""

    id: int
    key: str
    length: int
    source: str | None
    origin: str | None
    stamp: str | None
    body: str
    added_keys: str | None

    @property
    def owner(self) -> Origin | None:
        return Origin(self.origin, self.stamp or "", self.added_keys) if self.origin else None


class Holder(NamedTuple):
    """A stored document that has a given id, or is a passage of it."""

    id: int
    key: str
    source: str | None
    origin: Origin | None


def decoded(body: str) -> Document:
    return decoded_each([body])[0]


def decoded_each(bodies: Iterable[str]) -> list[Document]:
    try:
        return [*map(orjson.loads, bodies)]
    except orjson.JSONDecodeError:
        raise DatabaseError("a stored document is damaged; `searchstore check` names it") from None


def read_bodies(transaction: Transaction, ids: Sequence[int]) -> dict[int, str]:
    return dict(transaction.rows(_select_column, "body", ids=json_array(ids)))


def read_sources(transaction: Transaction, ids: list[int]) -> dict[int, str | None]:
    return dict(transaction.rows(_select_column, "source", ids=json_array(ids)))


def find(transaction: Transaction, id_: object, scope: Scope | None = None) -> Stored | None:
    try:
        rows = visible(transaction, scope, transaction.rows(_select_by_key, key=as_key(id_)))
    except DocumentError:
        return None
    return Stored(*rows[0]) if rows else None


def find_bodies(transaction: Transaction, keys: list[str], scope: Scope | None) -> dict[str, str]:
    rows = transaction.rows(_select_bodies, keys=json_array(keys))
    return {key: body for _, key, body in visible(transaction, scope, rows)}


def holders_of(transaction: Transaction, keys: Iterable[str]) -> list[Holder]:
    return [
        Holder(id_, key, source, Origin(origin, stamp or "", added_keys) if origin else None)
        for id_, key, source, origin, stamp, added_keys in transaction.rows(_select_holders, keys=json_array([*keys]))
    ]


def parts_of(transaction: Transaction, key: str, scope: Scope | None = None) -> list[Stored]:
    """The document with this id or, if it was split, its passages."""
    if whole := find(transaction, key, scope):
        return [whole]
    ids = [id_ for (id_,) in visible(transaction, scope, transaction.rows(_select_passages, source=key))]
    return [stored for page in pages_of(transaction, ids) for stored in page]


def is_split(transaction: Transaction, id_: object, scope: Scope | None = None) -> bool:
    """Whether the document with this id is stored as several passages."""
    first = find(transaction, f"{id_}#1", scope)
    return first is not None and first.source == str(id_)


def require(transaction: Transaction, id_: object, scope: Scope | None = None) -> Stored:
    if stored := find(transaction, id_, scope):
        return stored
    hint = f"; it is stored as passages, from {f'{id_}#1'!r} on" if is_split(transaction, id_, scope) else ""
    raise MissingDocumentError(f"there is no document with the id {id_!r}{hint}")


def stored_pages(transaction: Transaction, scope: Scope | None = None) -> Iterator[list[Stored]]:
    """All the documents that exist now, in order and in bounded memory."""
    version = None if transaction.stable else read_version(transaction)
    ((last,),) = transaction.rows(_select_last_id)
    after = 0
    while sizes := transaction.rows(_select_sizes_after, after=after, last=last or 0):
        yield from _pages(transaction, visible(transaction, scope, sizes))
        after = sizes[-1][0]
    if not transaction.stable and read_version(transaction) != version:
        raise BusyError("the store changed while it was read; use REPEATABLE READ, or read outside the transaction")


def pages_of(transaction: Transaction, ids: list[int]) -> Iterator[list[Stored]]:
    for some in batched(ids, _PAGE_DOCUMENTS, strict=False):
        sizes = transaction.rows(_select_sizes, ids=json_array(some))
        yield from _pages(transaction, sizes)


def _pages(transaction: Transaction, sizes: list[tuple[Any, ...]]) -> Iterator[list[Stored]]:
    ids = []
    length = 0
    for n, (id_, size) in enumerate(sizes, 1):
        ids.append(id_)
        length += size
        if length >= _PAGE_CHARACTERS or n == len(sizes):
            yield [Stored(*row) for row in transaction.rows(_select_stored, ids=json_array(ids))]
            ids = []
            length = 0


def _select_column(schema: Schema, name: str) -> Select:
    return sa.select(schema.documents.c.id, schema.documents.c[name]).select_from(
        schema.looked_up(schema.documents.c.id, "ids")
    )


def _select_holders(schema: Schema) -> Any:
    row = schema.documents.c
    found = sa.select(row.id, row.key, row.source, row.origin, row.stamp, row.added_keys)
    return sa.union(*(found.select_from(schema.looked_up(column, "keys")) for column in (row.key, row.source)))


def _select_passages(schema: Schema) -> Select:
    document = schema.documents.c
    return sa.select(document.id).where(document.source == sa.bindparam("source")).order_by(document.id)


def _select_bodies(schema: Schema) -> Select:
    document = schema.documents.c
    return sa.select(document.id, document.key, document.body).select_from(schema.looked_up(document.key, "keys"))


def _select_by_key(schema: Schema) -> Select:
    return sa.select(schema.documents).where(schema.documents.c.key == sa.bindparam("key"))


def _select_stored(schema: Schema) -> Select:
    return sa.select(schema.documents).where(schema.among(schema.documents.c.id, "ids")).order_by(schema.documents.c.id)


def _select_last_id(schema: Schema) -> Select:
    return sa.select(sa.func.max(schema.documents.c.id))


def _select_sizes(schema: Schema) -> Select:
    return _select_stored(schema).with_only_columns(schema.documents.c.id, sa.func.length(schema.documents.c.body))


def _select_sizes_after(schema: Schema) -> Select:
    id_ = schema.documents.c.id
    following = sa.select(id_, sa.func.length(schema.documents.c.body)).where(
        id_ > sa.bindparam("after"), id_ <= sa.bindparam("last")
    )
    return following.order_by(id_).limit(_PAGE_DOCUMENTS)
