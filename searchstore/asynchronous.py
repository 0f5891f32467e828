"""SearchStore for asyncio. Each method hands the work to the one implementation, and awaits it."""

import asyncio
import contextvars
import copy
import threading
from collections.abc import AsyncIterable, AsyncIterator, Callable, Coroutine, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager
from functools import partial, wraps
from itertools import islice
from pathlib import Path
from typing import Any, Concatenate, Self, Unpack, cast

from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, AsyncSession
from sqlalchemy.util import await_, greenlet_spawn

from searchstore.database import Target
from searchstore.documents import Document
from searchstore.errors import DatabaseError
from searchstore.index.write.staging import AHEAD_DOCUMENTS
from searchstore.passages import with_neighbours
from searchstore.repository import Id, SearchStore
from searchstore.results import ImportReport, Results
from searchstore.search.options import SearchOptions

_EXPORT_PAGE = 500
_THREADS = ThreadPoolExecutor(40, "searchstore")
"""Writers that wait for the lock each hold a thread, so asyncio's own few would leave searches none."""

_TRANSACTIONS: contextvars.ContextVar[Mapping[SearchStore, _Lane]] = contextvars.ContextVar("searchstore_lanes")


class _OnThreads:
    """For a store of its own. The event loop does none of the work."""

    def start[T](self, job: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(_THREADS, contextvars.copy_context().run, job)

    def wait[T](self, step: Coroutine[Any, Any, T], loop: asyncio.AbstractEventLoop) -> T:
        return asyncio.run_coroutine_threadsafe(step, loop).result()


class _InGreenlets:
    """For an async driver, which belongs to the event loop. The loop runs on whenever the database is waited for."""

    def start[T](self, job: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.ensure_future(greenlet_spawn(job))

    def wait[T](self, step: Coroutine[Any, Any, T], loop: asyncio.AbstractEventLoop) -> T:
        return await_(step)


async def _finished[T](work: asyncio.Future[T]) -> T:
    """A cancelled caller waits for the work to end, so that it is never left half done on a connection in use."""
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        while not work.done():
            try:
                await asyncio.wait([work])
            except asyncio.CancelledError:
                continue
        raise


class _Lane:
    """Runs jobs in turn as one piece of blocking code, which can keep a transaction open between them."""

    def __init__(self, runner: _OnThreads | _InGreenlets) -> None:
        self._loop, self._runner = asyncio.get_running_loop(), runner
        self._jobs: asyncio.Queue[tuple[Callable[[], Any], asyncio.Future[Any]] | None] = asyncio.Queue()
        self._worker = runner.start(self._work)
        self.is_open = True

    def start[T](self, job: Callable[[], T]) -> asyncio.Future[T]:
        self._jobs.put_nowait((job, outcome := self._loop.create_future()))
        return outcome

    async def close(self, last_job: Callable[[], object]) -> None:
        self.is_open, outcome = False, self.start(last_job)
        self._jobs.put_nowait(None)
        await _finished(self._worker)
        await outcome

    def _work(self) -> None:
        while waiting := self._runner.wait(self._jobs.get(), self._loop):
            job, outcome = waiting
            try:
                self._loop.call_soon_threadsafe(outcome.set_result, job())
            except BaseException as error:
                self._loop.call_soon_threadsafe(outcome.set_exception, error)


def _awaited[**P, T](
    method: Callable[Concatenate[SearchStore, P], T],
) -> Callable[Concatenate[AsyncSearchStore, P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def call(store: AsyncSearchStore, /, *arguments: P.args, **options: P.kwargs) -> T:
        return await store.run_sync(method, *arguments, **options)

    return call


class AsyncSearchStore:
    """It takes the arguments of SearchStore, or an AsyncEngine. `async with` or `await` opens it."""

    def __init__(self, database: Target | AsyncEngine, *arguments: Any, **options: Any) -> None:
        target = database.sync_engine if isinstance(database, AsyncEngine) else database
        self._runner = _InGreenlets() if isinstance(database, AsyncEngine) else _OnThreads()
        self._open = partial(SearchStore, target, *arguments, **options)
        self._store: SearchStore | None = None

    async def __aenter__(self) -> Self:
        self._store = self._store if self._store is not None else await _finished(self._runner.start(self._open))
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    def __await__(self) -> Any:
        return self.__aenter__().__await__()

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
        view._store, view._runner = self.sync_store.using(inner), _InGreenlets()
        return view

    async def run_sync[**P, T](
        self, job: Callable[Concatenate[SearchStore, P], T], /, *arguments: P.args, **options: P.kwargs
    ) -> T:
        """Call a function with the blocking store as its first argument, as for `len` or to assign `synonyms`."""
        runner = self._open_lane() or self._runner
        return await _finished(runner.start(partial(job, self.sync_store, *arguments, **options)))

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Self]:
        """Several writes by the code inside the block, and one commit. Other tasks do not see them before that."""
        block, outer = ExitStack(), self._open_lane()
        lane = outer or _Lane(self._runner)
        token = _TRANSACTIONS.set({**_TRANSACTIONS.get({}), self.sync_store: lane})
        failure: BaseException | None = None

        def end() -> None:
            block.__exit__(type(failure) if failure else None, failure, failure.__traceback__ if failure else None)

        try:
            await _finished(lane.start(lambda: block.enter_context(self.sync_store.transaction())))
            yield self
        except BaseException as error:
            failure = error
            raise
        finally:
            _TRANSACTIONS.reset(token)
            await (_finished(lane.start(end)) if lane is outer else lane.close(end))

    async def add_many(
        self, documents: Iterable[Mapping[str, Any]] | AsyncIterable[Mapping[str, Any]], *, chunk: int | None = None
    ) -> int:
        """Add all of them or none. If it is cancelled while there are more to read, that is none."""
        loop, cancelled = asyncio.get_running_loop(), cast(asyncio.Task[Any], asyncio.current_task()).cancelling
        before = cancelled()

        async def following(source: AsyncIterator[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
            async for document in source:
                return [document]
            return []

        def read() -> Iterator[Mapping[str, Any]]:
            if not isinstance(documents, AsyncIterable):
                yield from documents
                return
            source = aiter(documents)
            while one := self._runner.wait(following(source), loop):
                yield from one

        def until_cancelled() -> Iterator[Mapping[str, Any]]:
            for document in read():
                if cancelled() > before:
                    raise DatabaseError("the write was cancelled, and is undone")
                yield document

        if isinstance(documents, Sequence) and len(documents) <= AHEAD_DOCUMENTS:  # They are all read before the lock.
            return await self.run_sync(SearchStore.add_many, documents, chunk=chunk)
        return await self.run_sync(SearchStore.add_many, until_cancelled(), chunk=chunk)

    async def follow(self, path: str | Path, *, stop: threading.Event | None = None, **options: Any) -> ImportReport:
        """Only cancelling it sets `stop`. What it has committed by then stays."""
        stop = stop or threading.Event()
        following = asyncio.ensure_future(self.run_sync(SearchStore.follow, path, stop=stop, **options))
        try:
            return await asyncio.shield(following)
        except asyncio.CancelledError:
            stop.set()
            await _finished(following)
            raise

    async def export(self) -> AsyncIterator[Document]:
        """Every document as of one moment, the oldest first."""
        documents: Any = self.sync_store.export()
        outer = self._open_lane()
        lane = outer or _Lane(self._runner)
        try:
            while page := await _finished(lane.start(lambda: [*islice(documents, _EXPORT_PAGE)])):
                for document in page:
                    yield document
        finally:
            await (_finished(lane.start(documents.close)) if lane is outer else lane.close(documents.close))

    __aiter__ = export

    async def search(self, query: str = "", **options: Unpack[SearchOptions]) -> Results:
        return await self.run_sync(lambda store: self._detached(store.search(query, **options)))

    async def similar(self, id: Id, **options: Unpack[SearchOptions]) -> Results:
        return await self.run_sync(lambda store: self._detached(store.similar(id, **options)))

    def _open_lane(self) -> _Lane | None:
        """That of the transaction which the running code is inside. A task may outlive the one that it began in."""
        lane = _TRANSACTIONS.get({}).get(self.sync_store)
        return lane if lane and lane.is_open else None

    def _detached(self, results: Results) -> Results:
        """Reading the results must not block, so the suggestion is worked out now, and `hit.context()` is awaited."""
        _ = results.suggestion
        context: Any = partial(self.run_sync, lambda store, *hit: with_neighbours(store.get_many, *hit))
        return results.with_context(context)

    add = _awaited(SearchStore.add)
    add_files = _awaited(SearchStore.add_files)
    analyze = _awaited(SearchStore.analyze)
    backup = _awaited(SearchStore.backup)
    check = _awaited(SearchStore.check)
    close = _awaited(SearchStore.close)
    compact = _awaited(SearchStore.compact)
    configure = _awaited(SearchStore.configure)
    copy = _awaited(SearchStore.copy)
    delete = _awaited(SearchStore.delete)
    delete_folder = _awaited(SearchStore.delete_folder)
    delete_many = _awaited(SearchStore.delete_many)
    delete_where = _awaited(SearchStore.delete_where)
    evaluate = _awaited(SearchStore.evaluate)
    explain = _awaited(SearchStore.explain)
    facet_keys = _awaited(SearchStore.facet_keys)
    get = _awaited(SearchStore.get)
    get_many = _awaited(SearchStore.get_many)
    has_key = _awaited(SearchStore.has_key)
    matrix = _awaited(SearchStore.matrix)
    reindex = _awaited(SearchStore.reindex)
    restore = _awaited(SearchStore.restore)
    search_sql = _awaited(SearchStore.search_sql)
    selectable = _awaited(SearchStore.selectable)
    sql = _awaited(SearchStore.sql)
    stats = _awaited(SearchStore.stats)
    suggest = _awaited(SearchStore.suggest)
    sync = _awaited(SearchStore.sync)
    term = _awaited(SearchStore.term)
    tokens = _awaited(SearchStore.tokens)
    tune = _awaited(SearchStore.tune)
    update = _awaited(SearchStore.update)
