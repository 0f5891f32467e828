"""The one way from a store's methods to its database, where scopes are applied and trackers catch up."""

from __future__ import annotations  # So that `inspect.signature` needs none of the names that are imported late.

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, Self, override

import sqlalchemy as sa

from searchstore.analysis import forget_words
from searchstore.database import Database, borrowing
from searchstore.deferred import Deferred
from searchstore.documents import PASSAGE, Record
from searchstore.errors import DatabaseError, ScopeError
from searchstore.index import Snapshot
from searchstore.index.snapshot import Reader
from searchstore.index.state import State
from searchstore.index.write import Writer, open_writer
from searchstore.index.write.staging import Stage
from searchstore.index.write.writer import Sink
from searchstore.query.filters import Filter, Where, parse_narrowing_filter
from searchstore.query.logic import all_of
from searchstore.results import Results
from searchstore.search.context import Search
from searchstore.search.filtering import (
    FilterScope,
    filter_for,
)
from searchstore.search.neighbours import Neighbours
from searchstore.search.plan import QueryWord
from searchstore.search.spelling import suggestions
from searchstore.semantic.embedder import Embedder

if TYPE_CHECKING:
    from sqlalchemy.orm import Session


class Follower(Protocol):
    """A tracker, as its store knows it."""

    def caught_up(self, store: Any) -> AbstractContextManager[None]: ...

    def stop(self) -> None: ...


class Access:
    """A database with a cache and an embedder, and the views of it that `using` and `scoped` give."""

    def __init__(self, database: Database, embedder: Embedder) -> None:
        self._database = database
        self._embedder = embedder
        self._reader = Reader()
        self._scope: FilterScope | None = None
        self._followers: dict[object, Follower] = {}
        """The trackers of this store, by model."""

    def close(self) -> None:
        """Release the store's connections. Results that it has given stay usable. A scope has none to release."""
        if self._scope:
            return
        self._database.pending.settle()
        self._database.close()
        if not self._database.is_view:
            for follower in [*self._followers.values()]:
                follower.stop()
            self._reader.forget()
            self._embedder.forget()
            forget_words()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @override
    def __repr__(self) -> str:
        return f"SearchStore({self._database.name!r})"

    def using(self, connection: sa.Connection | Session) -> Self:
        """The same store inside the caller's transaction, which it shares the fate of."""
        view = copy.copy(self)
        view._database = borrowing(self._database, connection)
        return view

    def scoped(self, where: Where) -> Self:
        """The same store, in which only the documents that pass a filter exist, for reading and for writing."""
        tree = parse_narrowing_filter(where)
        view = copy.copy(self)
        view._scope = FilterScope(all_of([self._scope.tree, tree]) if self._scope else tree)
        return view

    # Every method reaches the database through one of the next few, so a scope confines it or refuses it.

    @property
    def _unscoped(self) -> Database:
        """The whole database. A scoped store refuses."""
        if self._scope:
            raise ScopeError("this cannot be confined to a scope; call it on the store that `scoped` was called on")
        return self._database

    def _read_whole[T](self, job: Callable[[Snapshot], T]) -> T:
        database = self._unscoped
        with self._caught_up():
            return self._reader.run(database, job, None)

    def _read[T](self, job: Callable[[Snapshot], T]) -> T:
        """Run a job that finds documents only through `filter_for` or with `snapshot.scope`."""
        if not self._followers:
            return self._reader.run(self._database, job, self._scope)
        with self._caught_up():
            return self._reader.run(self._database, job, self._scope)

    def _stage(self, known: State) -> Stage:
        return Stage(self._database, self._embedder, known, self._scope)

    def _state(self) -> State:
        return self._reader.run(self._database, lambda snapshot: snapshot.state, self._scope)

    @contextmanager
    def _caught_up(self) -> Iterator[None]:
        """Inside the block, the index holds the changes of every tracked model."""
        whole = copy.copy(self)
        whole._scope = None
        with ExitStack() as stack:
            for follower in [*self._followers.values()]:
                stack.enter_context(follower.caught_up(whole))
            yield

    @contextmanager
    def _writing(self, expected: Iterable[Record] = ()) -> Iterator[Sink]:
        """Open a writer. The documents that are `expected` are analyzed before it takes the lock."""
        with self._stage(self._state()) as stage:
            stage.expect(expected)
            with stage.writing() as target:
                yield target

    @contextmanager
    def _deleting(self) -> Iterator[Writer]:
        with self._database.writing() as transaction, open_writer(transaction, scope=self._scope) as target:
            yield target

    def _has_console(self) -> bool:
        """Whether strangers may be given `sql`, because it could read nothing that a search does not."""
        return self._scope is None and self._database.holds_only_the_store()

    def _completed(self, results: Results, search: Search, where: Filter | None) -> Results:
        """Give the hits their neighbours, and the results their suggestion, both as of the search's snapshot."""
        snapshot = search.snapshot
        if passages := [hit for hit in results.hits if PASSAGE in hit.document]:
            if snapshot.scope:
                where = snapshot.scope.tree if where is None else all_of([snapshot.scope.tree, where])
            neighbours = Neighbours(snapshot.state.version, where, self._read)
            neighbours.read_around(snapshot, passages)
            for hit in passages:
                hit._page.neighbours = neighbours
        if search.plan.words and suggestions.may_respell(snapshot, search.plan.words, search.filter):
            respell = partial(_respelled, snapshot.state.version, search.plan.query, search.plan.words, search.where)
            if self._database.is_view or snapshot.transaction.borrowed:  # The connection may not be there later.
                is_whole = not search.options["fuzzy"] and any(hit.coverage == 1 for hit in results)
                results.suggestion = None if is_whole else respell(snapshot)
            else:
                results._respell = deferred = Deferred(partial(self._read_if_possible, respell))
                self._database.pending.add(deferred)
        return results

    def _read_if_possible[T](self, job: Callable[[Snapshot], T]) -> T | None:
        with suppress(DatabaseError):
            return self._read(job)
        return None


def _respelled(
    version: int, query: str, words: Sequence[QueryWord], where: Filter | None, later: Snapshot
) -> str | None:
    """None if another connection has changed the store since the search."""
    if later.state.version != version:
        return None
    return suggestions.respell(later, query, words, filter_for(later, where))
