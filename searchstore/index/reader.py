"""Reads the index at one moment, and remembers what it has decoded for as long as nothing is written."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
import orjson
import sqlalchemy as sa

from searchstore.arrays import NO_IDS, Ints
from searchstore.database import Database, Schema, Select, Transaction
from searchstore.database.schema import json_array
from searchstore.documents import Document, as_key
from searchstore.errors import BusyError, DocumentError, QueryError
from searchstore.index import blocks
from searchstore.index.state import State, read_state, read_version

T = TypeVar("T")

_BUDGET_BYTES = 128 * 1024 * 1024
_OBJECT_BYTES = 500
_ATTEMPTS = 100
_PAGE_DOCUMENTS = 2_000
_PAGE_LENGTH = 1_000_000


class PostingList(NamedTuple):
    term_id: int
    docs: Ints
    codes: Ints


class Stored(NamedTuple):
    id: int
    key: str
    length: int
    source: str | None
    origin: str | None
    stamp: str | None
    body: str


NOWHERE = PostingList(0, NO_IDS, NO_IDS)


class Memory:
    """What has been decoded from one version of a store. Threads share it."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.lists: dict[str, PostingList] = {}
        self.other: dict[Hashable, Any] = {}
        self._bytes = 0

    def make_room(self, size: int) -> None:
        if self._bytes + size > _BUDGET_BYTES:
            self.lists, self.other, self._bytes = {}, {}, 0
        self._bytes += size


class Index:
    def __init__(self, transaction: Transaction, memory: Memory | None = None) -> None:
        if memory is None or memory.state.version != read_version(transaction):
            memory = Memory(read_state(transaction))
        self.transaction = transaction
        self.memory = memory
        self.state = memory.state

    def lists(self, terms: Iterable[str]) -> dict[str, PostingList]:
        """The list of each term, which is empty for a term that no document holds."""
        known = self.memory.lists
        found = {term: known.get(term, NOWHERE) for term in terms}
        if missing := [term for term, held in found.items() if held is NOWHERE and term not in known]:
            fetched = dict.fromkeys(missing, NOWHERE)
            fetched.update(self._fetch_lists(missing))
            self.memory.make_room(sum(_OBJECT_BYTES + 16 * len(each.docs) for each in fetched.values()))
            self.memory.lists.update(fetched)
            found.update(fetched)
        return found

    def _fetch_lists(self, terms: list[str]) -> Iterator[tuple[str, PostingList]]:
        rows = self.transaction.rows(_select_entries, terms=json_array(terms))
        if not rows:
            return
        rows.sort()
        entries = np.frombuffer(b"".join([row[2] for row in rows]), blocks.ENTRY)
        docs, codes = entries["doc"].astype(np.int64), entries["code"].astype(np.int64)
        start = end = 0
        for n, (block_id, term, data) in enumerate(rows, 1):
            end += len(data) // blocks.ENTRY.itemsize
            if n == len(rows) or rows[n][1] != term:
                yield term, PostingList(block_id >> 32, docs[start:end], codes[start:end])
                start = end

    def positions(self, term_id: int) -> tuple[Ints, Ints]:
        """A term's packed occurrences, and where those of each document in its list begin."""

        def fetch() -> tuple[tuple[Ints, Ints], int]:
            rows = self.transaction.rows(_select_positions, first=term_id << 32, last=term_id << 32 | blocks.OPEN)
            units = np.frombuffer(b"".join([row[0] for row in rows]), blocks.UNIT)
            offsets = blocks.position_offsets(units)
            return (units, offsets), units.nbytes + offsets.nbytes

        return self.remembered(("positions", term_id), fetch)

    def remembered(self, key: Hashable, compute: Callable[[], tuple[T, int]]) -> T:
        """`compute` returns a value that depends only on the stored data, and its size in bytes."""
        value: T | None = self.memory.other.get(key)
        if value is None:
            value, size = compute()
            self.memory.make_room(_OBJECT_BYTES + size)
            self.memory.other[key] = value
        return value

    def documents(self, ids: Iterable[int]) -> dict[int, Document]:
        rows = self.transaction.rows(_select_bodies, ids=json_array(list(ids)))
        return {id_: orjson.loads(body) for id_, body in rows}

    def find(self, id_: object) -> Stored | None:
        try:
            rows = self.transaction.rows(_select_by_key, key=as_key(id_))
        except DocumentError:
            return None
        return Stored(*rows[0]) if rows else None

    def require(self, id_: object) -> Stored:
        if stored := self.find(id_):
            return stored
        raise QueryError(f"there is no document with the id {id_!r}")


class Reader:
    """Runs a job on the index as of one moment."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._memory: Memory | None = None

    def __call__(self, job: Callable[[Index], T]) -> T:
        with self._database.reading() as transaction:
            if transaction.cacheable:
                index = Index(transaction, self._memory)
                self._memory = index.memory
                return job(index)
            return job(Index(transaction)) if transaction.stable else _undisturbed(transaction, job)


def _undisturbed(transaction: Transaction, job: Callable[[Index], T]) -> T:
    """Under READ COMMITTED each statement may see a newer store, so try until no commit falls in between."""
    for _ in range(_ATTEMPTS):
        index = Index(transaction)
        try:
            result = job(index)
        except (LookupError, ValueError, ZeroDivisionError):
            if read_version(transaction) == index.state.version:
                raise
        else:
            if read_version(transaction) == index.state.version:
                return result
    raise BusyError("the store kept changing during the search; use REPEATABLE READ, or search outside the transaction")


def stored_pages(transaction: Transaction, ids: list[int] | None = None) -> Iterator[list[Stored]]:
    """The documents with these ids, or all that exist now, in order and in bounded memory."""
    if ids is None:
        ((last,),) = transaction.rows(_select_last_id)
        after = 0
        while sizes := transaction.rows(_select_sizes_after, after=after, last=last or 0):
            yield from _pages(transaction, sizes)
            after = sizes[-1][0]
    for start in range(0, len(ids or ()), _PAGE_DOCUMENTS):
        some = json_array((ids or [])[start : start + _PAGE_DOCUMENTS])
        yield from _pages(transaction, transaction.rows(_select_sizes, ids=some))


def _pages(transaction: Transaction, sizes: list[tuple[Any, ...]]) -> Iterator[list[Stored]]:
    ids, length = [], 0
    for n, (id_, size) in enumerate(sizes, 1):
        ids.append(id_)
        length += size
        if length >= _PAGE_LENGTH or n == len(sizes):
            yield [Stored(*row) for row in transaction.rows(_select_stored, ids=json_array(ids))]
            ids, length = [], 0


def _select_entries(db: Schema) -> Select:
    first = sa.cast(db.terms.c.id, sa.BigInteger) * sa.literal_column(str(2**32))
    within = db.blocks.c.id.between(first, first + sa.literal_column(str(blocks.OPEN)))
    known = db.looked_up(db.terms.c.term, "terms")
    return sa.select(db.blocks.c.id, db.terms.c.term, db.blocks.c.entries).select_from(
        db.dialect.join_in_order(known, db.blocks, within)
    )


def _select_positions(db: Schema) -> Select:
    within = db.blocks.c.id.between(sa.bindparam("first"), sa.bindparam("last"))
    return sa.select(db.blocks.c.positions).where(within).order_by(db.blocks.c.id)


def _select_bodies(db: Schema) -> Select:
    return sa.select(db.documents.c.id, db.documents.c.body).select_from(db.looked_up(db.documents.c.id, "ids"))


def _select_by_key(db: Schema) -> Select:
    return sa.select(db.documents).where(db.documents.c.key == sa.bindparam("key"))


def _select_stored(db: Schema) -> Select:
    return sa.select(db.documents).where(db.among(db.documents.c.id, "ids")).order_by(db.documents.c.id)


def _select_last_id(db: Schema) -> Select:
    return sa.select(sa.func.max(db.documents.c.id))


def _select_sizes(db: Schema) -> Select:
    return _select_stored(db).with_only_columns(db.documents.c.id, db.documents.c.length)


def _select_sizes_after(db: Schema) -> Select:
    id_ = db.documents.c.id
    following = sa.select(id_, db.documents.c.length).where(id_ > sa.bindparam("after"), id_ <= sa.bindparam("last"))
    return following.order_by(id_).limit(_PAGE_DOCUMENTS)
