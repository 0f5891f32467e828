"""Reads the index at one moment, and remembers what it has decoded for as long as nothing is written."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

from searchstore.arrays import NO_IDS, Ints
from searchstore.database import Database, Transaction
from searchstore.errors import BusyError, DatabaseError
from searchstore.index.lists import Positions, PostingList, is_sparse, read_lists, read_part, read_positions
from searchstore.index.state import State, read_state, read_version

T = TypeVar("T")

_BUDGET_BYTES = 128 * 1024 * 1024
_OBJECT_BYTES = 500
_ATTEMPTS = 100
_ANY_LENGTH = 2**31 - 1
_UNKNOWN = PostingList("", 0, 1, NO_IDS, NO_IDS)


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

    def lists(self, terms: Iterable[str], longest: int = _ANY_LENGTH) -> dict[str, PostingList]:
        """The list of each term. One that is longer than `longest` may come unread, for `covering` to read."""
        known = self.memory.lists
        found, missing = {}, []
        for term in terms:
            held = found[term] = known.get(term, _UNKNOWN)
            if len(held.docs) < held.doc_freq <= longest:
                missing.append(term)
        if missing:
            read = read_lists(self.transaction, list(dict.fromkeys(missing)), longest)
            self.memory.make_room(sum([_OBJECT_BYTES + 14 * len(held.docs) for held in read.values()]))
            self.memory.lists.update(read)
            found.update(read)
        return found

    def covering(self, held: PostingList, docs: Ints | None) -> PostingList:
        """At least as much of a list as concerns these documents."""
        if len(held.docs) == held.doc_freq:
            return held
        if docs is not None and is_sparse(docs, held):
            return read_part(self.transaction, held, docs)[0]
        return self.lists([held.term])[held.term]

    def positions(self, held: PostingList, docs: Ints) -> Positions:
        """A term's packed occurrences in at least these documents."""

        def read() -> tuple[Positions, int]:
            whole = read_positions(self.transaction, self.covering(held, None))
            return whole, whole.units.nbytes + whole.offsets.nbytes

        if held.term_id not in self.memory.other and is_sparse(docs, held):
            return read_part(self.transaction, held, docs)[1]
        return self.remembered(held.term_id, read)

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
        except (DatabaseError, LookupError, ValueError, ZeroDivisionError):
            if read_version(transaction) == index.state.version:
                raise
        else:
            if read_version(transaction) == index.state.version:
                return result
    raise BusyError("the store kept changing during the search; use REPEATABLE READ, or search outside the transaction")
