"""Reads the index at one moment, and remembers what it has decoded for as long as nothing is written."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

import numpy as np

from searchstore.arrays import Ints, overlap, ranges
from searchstore.database import Database, Transaction
from searchstore.errors import BusyError, DatabaseError
from searchstore.index import blocks
from searchstore.index.postings import PostingList, read_lists, read_part
from searchstore.index.state import State, damaged, read_state, read_version

T = TypeVar("T")

ANY_LENGTH = 2**31 - 1

_BUDGET_BYTES = 128 * 1024 * 1024
_OBJECT_BYTES = 500
_ATTEMPTS = 100


class Cache:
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


class Snapshot:
    def __init__(self, transaction: Transaction, memory: Cache | None = None) -> None:
        if memory is None or memory.state.version != read_version(transaction):
            memory = Cache(read_state(transaction))
        self.transaction = transaction
        self.memory = memory
        self.state = memory.state
        self.lists: dict[str, PostingList] = {}
        """Those that `fetch` was asked for."""

    def fetch(self, terms: Iterable[str], longest: int = ANY_LENGTH, positions: bool = False) -> None:
        """Read the lists of these terms at once. One that is longer than `longest` may be left for `covering`."""
        known, missing = self.memory.lists, set()
        for term in terms:
            if (held := known.get(term)) and (held.doc_freq > longest or held.is_whole(positions)):
                self.lists[term] = held
            else:
                missing.add(term)
        if missing:
            read, size = read_lists(self.transaction, [*missing], longest, positions), 0
            for held in read.values():
                size += _OBJECT_BYTES + 22 * len(held.docs) + len(held.positions or b"")
            self.memory.make_room(size)
            self.memory.lists.update(read)
            self.lists.update(read)

    def covering(self, term: str, docs: Ints | None, positions: bool = False) -> PostingList:
        """At least as much of a fetched list as concerns these documents."""
        held = self.lists[term]
        if held.is_whole(positions):
            return held
        if docs is not None and held.is_sparse(docs):
            return read_part(self.transaction, held, docs)
        self.fetch([term], ANY_LENGTH, positions)
        return self.lists[term]

    def occurrences(self, term: str, docs: Ints) -> tuple[Ints, Ints]:
        """Where a term starts and ends in these documents, as `blocks.unpack_positions` tells it."""
        held = self.covering(term, docs, positions=True)
        units = np.frombuffer(held.positions or b"", blocks.UNIT)
        if (offsets := held.offsets) is None:
            offsets = held.offsets = blocks.position_offsets(units)
        if len(offsets) != len(held.docs) + 1:
            raise damaged(self.transaction)
        indexes, entries = overlap(docs, held.docs)
        firsts = offsets[entries]
        counts = offsets[1:][entries] - firsts
        return blocks.unpack_positions(units[ranges(firsts, counts)], indexes, counts)

    def remembered(self, key: Hashable, compute: Callable[[], tuple[T, int]]) -> T:
        """`compute` returns a value that depends only on the stored data, and its size in bytes."""
        value: T | None = self.memory.other.get(key)
        if value is None:
            value, size = compute()
            self.memory.make_room(_OBJECT_BYTES + size)
            self.memory.other[key] = value
        return value


class Reader:
    """Runs a job on the index as of one moment."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._memory: Cache | None = None

    def __call__(self, job: Callable[[Snapshot], T]) -> T:
        with self._database.reading() as transaction:
            if transaction.cacheable:
                index = Snapshot(transaction, self._memory)
                self._memory = index.memory
                return job(index)
            return job(Snapshot(transaction)) if transaction.stable else _undisturbed(transaction, job)


def _undisturbed(transaction: Transaction, job: Callable[[Snapshot], T]) -> T:
    """Under READ COMMITTED each statement may see a newer store, so try until no commit falls in between."""
    for _ in range(_ATTEMPTS):
        index = Snapshot(transaction)
        try:
            result = job(index)
        except (DatabaseError, LookupError, ValueError, ZeroDivisionError):
            if read_version(transaction) == index.state.version:
                raise
        else:
            if read_version(transaction) == index.state.version:
                return result
    raise BusyError("the store kept changing during the search; use REPEATABLE READ, or search outside the transaction")
