"""Reads the index at one moment, and remembers what it has decoded for as long as nothing is written."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from searchstore.database import Database, Transaction
from searchstore.errors import ChangedError, DatabaseError
from searchstore.index.cache import Cache
from searchstore.index.postings import read_lists
from searchstore.index.scope import Scope, refuse_unindexed
from searchstore.index.state import read_state, read_version
from searchstore.kernel.blocks import PostingList

ANY_LENGTH = 2**31 - 1

_ATTEMPTS = 100
_UNKNOWN: Any = object()


class _Lists(dict[str, PostingList]):
    """The lists that one job has used. A term that was not fetched with the others costs a statement of its own."""

    def __init__(self, transaction: Transaction, cache: Cache) -> None:
        self._transaction = transaction
        self._cache = cache

    def __missing__(self, term: str) -> PostingList:
        self.fetch([term], longest=0)
        return self[term]

    def fetch(self, terms: Iterable[str], longest: int = ANY_LENGTH) -> None:
        """Read the lists of these terms at once. One with more than `longest` documents may be left unread."""
        known = self._cache.text
        missing = []
        for term in terms:
            held = self.get(term) or known.get(term)
            if held and (held.is_read or held.doc_freq > longest):
                self[term] = held
            else:
                missing.append(term)
        if missing:
            read, size = read_lists(self._transaction, missing, longest)
            self._cache.put_all(known, read, size)
            self.update(read)


class Snapshot:
    def __init__(self, transaction: Transaction, cache: Cache, scope: Scope | None = None) -> None:
        self.transaction = transaction
        self.scope = scope
        if scope and cache.state.rules.unindexed:
            refuse_unindexed(scope, cache.state.rules)
        self.cache = cache
        self.state = cache.state
        self.lists = _Lists(transaction, cache)

    def remembered[T](self, key: Hashable, compute: Callable[[], tuple[T, int]], of_values: bool = False) -> T:
        """`compute` returns a value and its size in bytes. It depends only on the postings, unless `of_values`."""
        generation = self.cache.version if of_values else self.cache.text
        value: T = generation.get(key, _UNKNOWN)
        return self.cache.put(generation, key, *compute()) if value is _UNKNOWN else value

    def remembered_each[T](
        self, kind: str, keys: Iterable[str], compute: Callable[[list[str]], tuple[Sequence[T], int]]
    ) -> dict[str, T]:
        """Like `remembered`, for values that are quicker to compute together. `compute` gives them in order."""
        known = self.cache.text
        found: dict[str, Any] = {key: known.get((kind, key), _UNKNOWN) for key in keys}
        if missing := [key for key, value in found.items() if value is _UNKNOWN]:
            values, size = compute(missing)
            found.update(zip(missing, values, strict=True))
            self.cache.put_all(known, {(kind, key): found[key] for key in missing}, size)
        return found


class Reader:
    """Runs jobs on a store as of one moment each, and keeps the cache between them."""

    def __init__(self) -> None:
        self._cache: Cache | None = None

    def run[T](self, database: Database, job: Callable[[Snapshot], T], scope: Scope | None) -> T:
        for _ in range(_ATTEMPTS):
            try:
                with database.reading() as transaction:
                    if transaction.stable:
                        return job(Snapshot(transaction, self._current(transaction), scope))
                    return self._unless_changed(transaction, job, scope)
            except ChangedError:
                self.forget()  # Some of it may have come from after the change.
        raise ChangedError("the store kept changing during the search; use REPEATABLE READ, or search outside of it")

    def forget(self) -> None:
        self._cache = None

    def _current(self, transaction: Transaction) -> Cache:
        """Every write draws a new version, so what is cached under one is right even if that write is rolled back."""
        cache = self._cache
        if transaction.is_reserved:
            cache = Cache(read_state(transaction))
        elif cache is None or cache.state.version != read_version(transaction):
            cache = self._cache = Cache(read_state(transaction), cache)
        return cache

    def _unless_changed[T](self, transaction: Transaction, job: Callable[[Snapshot], T], scope: Scope | None) -> T:
        """Under READ COMMITTED each statement may see a newer store. So the job gets a cache of its own."""
        shared = self._cache
        if shared is None or shared.state.version != read_version(transaction):
            shared = Cache(read_state(transaction), shared)
        own = shared.private()
        try:
            result = job(Snapshot(transaction, own, scope))
        except DatabaseError, LookupError, ValueError, ZeroDivisionError:
            if read_version(transaction) == own.state.version:
                raise
        else:
            if read_version(transaction) == own.state.version:
                self._cache = shared
                return result
        raise ChangedError
