"""Where the blocking store's code runs while an event loop awaits it."""

import asyncio
import contextvars
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, Protocol

from sqlalchemy.util import await_, greenlet_spawn

from searchstore.errors import BusyError

_POOL = ThreadPoolExecutor(40, "searchstore")


class Runner(Protocol):
    def start[T](self, job: Callable[[], T], lasting: bool = False) -> asyncio.Future[T]:
        """Begin a job. One that is `lasting` waits for the caller's own code, and so must not hold a shared thread."""

    def wait[T](self, step: Coroutine[Any, Any, T], loop: asyncio.AbstractEventLoop) -> T:
        """Await something from inside a job."""


class OnThreads:
    """For a store of its own. The event loop does none of the work."""

    def start[T](self, job: Callable[[], T], lasting: bool = False) -> asyncio.Future[T]:
        context = contextvars.copy_context()
        if not lasting:
            return asyncio.get_running_loop().run_in_executor(_POOL, context.run, job)
        outcome: Future[T] = Future()

        def run() -> None:
            try:
                outcome.set_result(context.run(job))
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=run, name="searchstore", daemon=True).start()
        return asyncio.wrap_future(outcome)

    def wait[T](self, step: Coroutine[Any, Any, T], loop: asyncio.AbstractEventLoop) -> T:
        return asyncio.run_coroutine_threadsafe(step, loop).result()


class InGreenlets:
    """For an async driver, which belongs to the event loop. The loop runs on whenever the database is waited for."""

    def start[T](self, job: Callable[[], T], lasting: bool = False) -> asyncio.Future[T]:
        return asyncio.ensure_future(greenlet_spawn(job))

    def wait[T](self, step: Coroutine[Any, Any, T], loop: asyncio.AbstractEventLoop) -> T:
        return await_(step)


async def finished[T](work: asyncio.Future[T], on_cancel: Callable[[], object] = lambda: None) -> T:
    """Await work. A cancelled caller waits for it to end, so that it is never left half done on a connection."""
    try:
        await asyncio.wait([work])
    except asyncio.CancelledError:
        on_cancel()
        while not work.done():
            try:
                await asyncio.wait([work])
            except asyncio.CancelledError:
                continue
        if not work.cancelled():
            work.exception()  # Nobody is left to be told.
        raise
    return work.result()


@asynccontextmanager
async def taking_turn(turns: asyncio.Semaphore, seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            await turns.acquire()
    except TimeoutError:
        raise BusyError("the store is held by other writes; try again, or raise the timeout") from None
    try:
        yield
    finally:
        turns.release()


class SerialRunner:
    """Runs jobs in turn as one piece of blocking code, which can keep a transaction open between them."""

    def __init__(self, runner: Runner) -> None:
        self._loop = asyncio.get_running_loop()
        self._runner = runner
        self._jobs: asyncio.Queue[tuple[Callable[[], Any], asyncio.Future[Any]] | None] = asyncio.Queue()
        self._worker = runner.start(self._work, lasting=True)

    def start[T](self, job: Callable[[], T], lasting: bool = False) -> asyncio.Future[T]:
        outcome = self._loop.create_future()
        self._jobs.put_nowait((job, outcome))
        return outcome

    async def close(self, last_job: Callable[[], object]) -> None:
        outcome = self.start(last_job)
        self._jobs.put_nowait(None)
        await finished(asyncio.gather(self._worker, outcome))

    def _work(self) -> None:
        while waiting := self._runner.wait(self._jobs.get(), self._loop):
            job, outcome = waiting
            try:
                self._loop.call_soon_threadsafe(outcome.set_result, job())
            except BaseException as error:
                self._loop.call_soon_threadsafe(outcome.set_exception, error)
