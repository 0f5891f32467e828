"""Lets a server or an async caller stop work that runs on another thread."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from searchstore.errors import DatabaseError

STOP: ContextVar[threading.Event | None] = ContextVar("searchstore_stop", default=None)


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
