"""Reads the index at one moment, and remembers what it has decoded for as long as nothing is written."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

from searchstore.database import Database, Transaction
from searchstore.errors import ChangedError, DatabaseError
from searchstore.index.postings import PostingList, read_lists
from searchstore.index.state import State, read_state, read_version

ANY_LENGTH = 2**31 - 1

BUDGET_BYTES = 128 * 1024 * 1024
_OBJECT_BYTES = 500
_DECODED_BYTES = 4
"""What each byte of a posting list takes in memory, with the arrays that it is decoded into."""
_MOST_UPDATES = 2**24
"""A new epoch is drawn from 2**62, so one that is this near to the last has been counted on by updates."""
_ATTEMPTS = 100


class Cache:
    """What has been decoded from one version of a store. Threads share it."""

    def __init__(self, state: State, before: Cache | None = None) -> None:
        self.state = state
        self.lists: dict[str, PostingList] = {}
        self.other: dict[Hashable, Any] = {}
        updates = state.epoch - before.state.epoch if before else -1
        self.of_text: dict[str, Any] = before.of_text if before and 0 <= updates <= _MOST_UPDATES else {}
        """Vectors, shelves of words, and synonyms. They outlast a write, after which their users catch them up."""
        self.columns: dict[Hashable, Any] = before.columns if before and not updates else {}
        self.lookups: dict[Hashable, int] = before.lookups if before and not updates else {}
        """These two outlast any write but an update: whole columns, and how often others have been looked into."""
        self._bytes = 0

    def make_room(self, size: int) -> None:
        if self._bytes + size > BUDGET_BYTES:
            self.lists, self.other, self._bytes = {}, {}, 0
        self._bytes += size


class _Lists(dict[str, PostingList]):
    """The lists that one job has used. A term that was not fetched with the others costs a statement of its own."""

    def __init__(self, transaction: Transaction, cache: Cache) -> None:
        self._transaction, self._cache = transaction, cache

    def __missing__(self, term: str) -> PostingList:
        self.fetch([term], longest=0)
        return self[term]

    def fetch(self, terms: Iterable[str], longest: int = ANY_LENGTH) -> None:
        """Read the lists of these terms at once. One with more than `longest` documents may be left unread."""
        known, missing = self._cache.lists, set()
        for term in terms:
            held = known.get(term) or self.get(term)
            if held and (held.entries is not None or held.doc_freq > longest):
                self[term] = held
            else:
                missing.add(term)
        if missing:
            read = read_lists(self._transaction, [*missing], longest)
            data = sum([len(held.entries.data) for held in read.values() if held.entries is not None])
            self._cache.make_room(_OBJECT_BYTES * len(read) + _DECODED_BYTES * data)
            self._cache.lists.update(read)
            self.update(read)


class Snapshot:
    def __init__(self, transaction: Transaction, cache: Cache) -> None:
        self.transaction = transaction
        self.cache = cache
        self.state = cache.state
        self.lists = _Lists(transaction, cache)

    def remembered[T](self, key: Hashable, compute: Callable[[], tuple[T, int]]) -> T:
        """`compute` returns a value that depends only on the stored data, and its size in bytes."""
        value: T | None = self.cache.other.get(key)
        if value is None:
            value, size = compute()
            self.cache.make_room(_OBJECT_BYTES + size)
            self.cache.other[key] = value
        return value

    def remembered_each[K: Hashable, T](
        self, kind: str, keys: Iterable[K], compute: Callable[[list[K]], Iterable[tuple[T, int]]]
    ) -> dict[K, T]:
        """Like `remembered`, for values that are quicker to compute together."""
        known, found, missing = self.cache.other, {}, []
        for key in keys:
            if (kind, key) in known:
                found[key] = known[kind, key]
            else:
                missing.append(key)
        for key, (value, size) in zip(missing, compute(missing) if missing else (), strict=True):
            self.cache.make_room(_OBJECT_BYTES + size)
            found[key] = self.cache.other[kind, key] = value
        return found


class Reader:
    """Runs jobs on a store as of one moment each, and keeps the cache between them."""

    def __init__(self) -> None:
        self._cache: Cache | None = None

    def run[T](self, database: Database, job: Callable[[Snapshot], T]) -> T:
        def on_snapshot(transaction: Transaction) -> T:
            return job(self._snapshot(transaction)) if transaction.stable else self._unless_changed(transaction, job)

        for _ in range(_ATTEMPTS):
            try:
                return database.read(on_snapshot)
            except ChangedError:
                self.forget()  # Some of it may have come from after the change.
        raise ChangedError("the store kept changing during the search; use REPEATABLE READ, or search outside of it")

    def forget(self) -> None:
        self._cache = None

    def _snapshot(self, transaction: Transaction) -> Snapshot:
        """Every write draws a new version, so what is cached under one is right even if that write is rolled back."""
        cache = self._cache
        if transaction.is_reserved:
            cache = Cache(read_state(transaction))
        elif cache is None or cache.state.version != read_version(transaction):
            cache = self._cache = Cache(read_state(transaction), cache)
        return Snapshot(transaction, cache)

    def _unless_changed[T](self, transaction: Transaction, job: Callable[[Snapshot], T]) -> T:
        """Under READ COMMITTED each statement may see a newer store. So the job gets a cache of its own."""
        shared = self._cache
        if shared is None or shared.state.version != read_version(transaction):
            shared = Cache(read_state(transaction), shared)
        own = Cache(shared.state, shared)
        own.lists, own.other = dict(shared.lists), dict(shared.other)
        try:
            result = job(Snapshot(transaction, own))
        except DatabaseError, LookupError, ValueError, ZeroDivisionError:
            if read_version(transaction) == own.state.version:
                raise
        else:
            if read_version(transaction) == own.state.version:
                self._cache = self._cache if self._cache is shared else Cache(shared.state, shared)
                return result
        raise ChangedError
