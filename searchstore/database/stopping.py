"""Lets a server or an async caller stop work that runs on another thread."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from searchstore.errors import DatabaseError

STOP: ContextVar[threading.Event | None] = ContextVar("searchstore_stop", default=None)


class Stop(threading.Event):
    """An event that can also end a statement on an Engine. That may take a round trip, so `interrupt` blocks."""

    def __init__(self) -> None:
        super().__init__()
        self._interrupts: list[Callable[[], object]] = []
        self._guard = threading.Lock()

    def interrupt(self) -> None:
        self.set()
        with self._guard:
            for interrupt in self._interrupts:
                interrupt()

    @contextmanager
    def calling(self, interrupt: Callable[[], object]) -> Iterator[None]:
        """No call outlasts the block, after which the connection may be running someone else's statement."""
        with self._guard:
            self._interrupts.append(interrupt)
        try:
            yield
        finally:
            with self._guard:
                self._interrupts.remove(interrupt)


@contextmanager
def stopping_when(event: threading.Event) -> Iterator[None]:
    """Reads that begin inside the block, also on a thread that copies its context, fail once the event is set."""
    token = STOP.set(event)
    try:
        yield
    finally:
        STOP.reset(token)


def refuse_if_stopped(event: threading.Event | None) -> None:
    if event and event.is_set():
        raise DatabaseError("the caller has gone, so the work was stopped")
