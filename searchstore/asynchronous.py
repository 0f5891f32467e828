"""SearchStore for asyncio. Each method hands the work to the one implementation, and awaits it."""

import asyncio
import contextvars
import copy
import threading
from collections.abc import AsyncIterable, AsyncIterator, Callable, Coroutine, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial, wraps
from itertools import batched
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, Concatenate, Self, Unpack, cast

import orjson
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, AsyncSession

from searchstore.database import Database, Target
from searchstore.documents import Document
from searchstore.errors import BusyError, DatabaseError
from searchstore.index.write.staging import AHEAD_DOCUMENTS
from searchstore.query.filters import Where
from searchstore.reports import ImportReport
from searchstore.repository import Id, SearchStore
from searchstore.results import Results
from searchstore.runners import InGreenlets, OnThreads, Runner, SerialRunner, finished, taking_turn
from searchstore.search.options import SearchOptions

_EXPORT_PAGE = 500
_EXPORT_BYTES_IN_MEMORY = 1_000_000
_WRITERS = 4
"""Only this many writes wait for the store's lock. The others hold no thread and no connection, which reads need."""


@dataclass
class _Block:
    """An `async with store.transaction()` that is under way."""

    serial: SerialRunner
    outer: _Block | None
    turns: asyncio.Semaphore = field(default_factory=asyncio.Semaphore)
    """Held by a write, or by a nested block, whose rollback must undo nothing but its own writes."""
    has_inner: bool = False
    is_open: bool = True


_BLOCKS: contextvars.ContextVar[Mapping[Database, _Block]] = contextvars.ContextVar("searchstore_blocks")

type _Awaited[**P, T] = Callable[Concatenate[AsyncSearchStore, P], Coroutine[Any, Any, T]]


def _awaited[**P, T](method: Callable[Concatenate[SearchStore, P], T]) -> _Awaited[P, T]:
    @wraps(method)
    async def call(store: AsyncSearchStore, /, *arguments: P.args, **options: P.kwargs) -> T:
        return await store.run_sync(method, *arguments, **options)

    return call


def _awaited_write[**P, T](method: Callable[Concatenate[SearchStore, P], T]) -> _Awaited[P, T]:
    @wraps(method)
    async def call(store: AsyncSearchStore, /, *arguments: P.args, **options: P.kwargs) -> T:
        async with store._turn_to_write():
            return await store.run_sync(method, *arguments, **options)

    return call


class AsyncSearchStore:
    """A search store for asyncio. It takes the arguments of SearchStore, or an AsyncEngine.

    `async with` or `await` opens it, also after it has been closed.
    """

    def __init__(self, database: Target | AsyncEngine, *arguments: Any, **options: Any) -> None:
        target = database.sync_engine if isinstance(database, AsyncEngine) else database
        self._runner: Runner = InGreenlets() if isinstance(database, AsyncEngine) else OnThreads()
        self._open = partial(SearchStore, target, *arguments, **options)
        self._store: SearchStore | None = None
        self._is_open = False
        self._writers: asyncio.Semaphore | None = None

    async def __aenter__(self) -> Self:
        if not self._is_open and not self._is_scoped:
            self._store = await finished(self._runner.start(self._open))
            self._writers = asyncio.Semaphore(_WRITERS)
            self._is_open = True
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    def __await__(self) -> Any:
        return self.__aenter__().__await__()

    async def close(self) -> None:
        self._is_open = False
        await self.run_sync(SearchStore.close)

    @property
    def _is_scoped(self) -> bool:
        """A scope is neither opened nor closed: that is done to the store that it was made from."""
        return self._store is not None and self._store._scope is not None

    @property
    def sync_store(self) -> SearchStore:
        if self._store is None:
            raise DatabaseError("the store is not open yet; use `async with AsyncSearchStore(…) as store`, or await it")
        return self._store

    def using(self, connection: AsyncSession | AsyncConnection) -> Self:
        """The same store inside the caller's transaction, which it shares the fate of."""
        inner = getattr(connection, "sync_session", None) or getattr(connection, "sync_connection", None)
        if inner is None:
            raise DatabaseError(f"using() takes an AsyncSession or an open AsyncConnection, not {connection!r}")
        view = copy.copy(self)
        view._store = self.sync_store.using(inner)
        view._runner = InGreenlets()
        view._writers = None  # The caller may hold the lock that all the other writers are waiting for.
        return view

    def scoped(self, where: Where) -> Self:
        """The same store, in which only the documents that pass a filter exist, for reading and for writing."""
        view = copy.copy(self)
        view._store = self.sync_store.scoped(where)
        return view

    async def run_sync[**P, T](
        self, job: Callable[Concatenate[SearchStore, P], T], /, *arguments: P.args, **options: P.kwargs
    ) -> T:
        """Call a function with the blocking store as its first argument, as for `len` or to assign `synonyms`."""
        return await finished(self._start(partial(job, self.sync_store, *arguments, **options)))

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Self]:
        """Several writes by the code inside the block, and one commit. Other tasks do not see them before that."""
        outer = self._block()
        if outer and outer.has_inner:
            raise BusyError("another task has a nested transaction open in this one; run the two one after the other")
        async with self._turn_to_write():
            block = _Block(outer.serial if outer else SerialRunner(self._runner), outer)
            stack = ExitStack()
            token = _BLOCKS.set({**_BLOCKS.get({}), self.sync_store._database: block})
            failure: BaseException | None = None

            def end() -> None:
                stack.__exit__(type(failure) if failure else None, failure, failure.__traceback__ if failure else None)

            try:
                if outer:
                    outer.has_inner = True
                await finished(block.serial.start(lambda: stack.enter_context(self.sync_store.transaction())))
                yield self
            except BaseException as error:
                failure = error
                raise
            finally:
                _BLOCKS.reset(token)
                block.is_open = False
                if outer:
                    outer.has_inner = False
                await (finished(block.serial.start(end)) if outer else block.serial.close(end))

    async def add_many(
        self, documents: Iterable[Mapping[str, Any]] | AsyncIterable[Mapping[str, Any]], *, chunk: int | None = None
    ) -> int:
        """Add all of them or none. If it is cancelled while there are more to read, that is none."""
        cancelled: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        is_short = isinstance(documents, Sequence) and len(documents) <= AHEAD_DOCUMENTS  # All is read before the lock.
        feed = cast(Sequence[Mapping[str, Any]], documents) if is_short else self._until(cancelled, documents)
        async with self._turn_to_write():
            work = self._start(partial(self.sync_store.add_many, feed, chunk=chunk), lasting=not is_short)
            return await finished(work, on_cancel=cancelled.cancel)

    def _until[T](self, cancelled: asyncio.Future[None], items: Iterable[T] | AsyncIterable[T]) -> Iterator[T]:
        """The items for blocking code, and an error as soon as the caller is cancelled."""

        async def following(source: AsyncIterator[T]) -> list[T]:
            step = asyncio.ensure_future(anext(source))
            await asyncio.wait(cast(Any, [step, cancelled]), return_when=asyncio.FIRST_COMPLETED)
            if step.cancel():
                return []
            return [] if isinstance(step.exception(), StopAsyncIteration) else [step.result()]

        def awaited(source: AsyncIterator[T]) -> Iterator[T]:
            while one := self._runner.wait(following(source), cancelled.get_loop()):
                yield from one

        for item in awaited(aiter(items)) if isinstance(items, AsyncIterable) else items:
            if cancelled.done():
                break
            yield item
        if cancelled.done():
            raise DatabaseError("the write was cancelled, and is undone")

    async def follow(self, path: str | Path, *, stop: threading.Event | None = None, **options: Any) -> ImportReport:
        """Only cancelling it sets `stop`. What it has committed by then stays."""
        stop = stop or threading.Event()
        work = self._start(partial(self.sync_store.follow, path, stop=stop, **options), lasting=True)
        return await finished(work, on_cancel=stop.set)

    async def export(self) -> AsyncIterator[Document]:
        """Every document as of one moment, the oldest first.

        They are copied to a temporary file, so that a slow loop over them holds no thread and no connection.
        """
        with SpooledTemporaryFile(_EXPORT_BYTES_IN_MEMORY) as spool:

            def copy_all(store: SearchStore) -> None:
                for page in batched(store.export(), _EXPORT_PAGE, strict=False):
                    spool.write(orjson.dumps(page) + b"\n")

            await self.run_sync(copy_all)
            spool.seek(0)
            for line in spool:
                for document in orjson.loads(line):
                    yield document
                await asyncio.sleep(0)

    __aiter__ = export

    async def search(self, query: str = "", **options: Unpack[SearchOptions]) -> Results:
        return await self.run_sync(lambda store: self._detached(store.search(query, **options)))

    async def similar(self, id: Id, **options: Unpack[SearchOptions]) -> Results:
        return await self.run_sync(lambda store: self._detached(store.similar(id, **options)))

    def _start[T](self, job: Callable[[], T], lasting: bool = False) -> asyncio.Future[T]:
        block = self._block()
        return (block.serial if block else self._runner).start(job, lasting)

    def _block(self) -> _Block | None:
        """The transaction that the running code is inside. A task may outlive the one that it began in."""
        block = _BLOCKS.get({}).get(self.sync_store._database)
        while block and not block.is_open:
            block = block.outer
        return block

    def _turn_to_write(self) -> AbstractAsyncContextManager[None]:
        block = self._block()
        turns = block.turns if block else self._writers
        return nullcontext() if turns is None else taking_turn(turns, self.sync_store._database.timeout)

    def _detached(self, results: Results) -> Results:
        """Reading the results must not block, so the suggestion is worked out now, and `hit.context()` is awaited."""
        _ = results.suggestion
        for hit in results:
            hit._awaiting = self._awaiting
        return results

    async def _awaiting[T](self, job: Callable[[], T]) -> T:
        return await finished(self._start(job))

    add = _awaited_write(SearchStore.add)
    add_files = _awaited_write(SearchStore.add_files)
    analyze = _awaited(SearchStore.analyze)
    backup = _awaited(SearchStore.backup)
    check = _awaited(SearchStore.check)
    compact = _awaited_write(SearchStore.compact)
    configure = _awaited_write(SearchStore.configure)
    copy = _awaited(SearchStore.copy)
    delete = _awaited_write(SearchStore.delete)
    delete_folder = _awaited_write(SearchStore.delete_folder)
    delete_many = _awaited_write(SearchStore.delete_many)
    delete_where = _awaited_write(SearchStore.delete_where)
    evaluate = _awaited(SearchStore.evaluate)
    explain = _awaited(SearchStore.explain)
    get = _awaited(SearchStore.get)
    get_many = _awaited(SearchStore.get_many)
    matrix = _awaited(SearchStore.matrix)
    reindex = _awaited_write(SearchStore.reindex)
    restore = _awaited_write(SearchStore.restore)
    search_sql = _awaited(SearchStore.search_sql)
    selectable = _awaited(SearchStore.selectable)
    sql = _awaited(SearchStore.sql)
    stats = _awaited(SearchStore.stats)
    suggest = _awaited(SearchStore.suggest)
    sync = _awaited_write(SearchStore.sync)
    term = _awaited(SearchStore.term)
    tokens = _awaited(SearchStore.tokens)
    tune = _awaited(SearchStore.tune)
    update = _awaited_write(SearchStore.update)
