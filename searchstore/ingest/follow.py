"""Adds the rows of a pipe or a growing file as they come."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from searchstore.readers import ReadOptions, Row
from searchstore.readers.live import follow_rows

GATHER_SECONDS = 0.25
"""A row waits so long for others to share its commit."""
_MOST_ROWS = 5_000
_POLL_SECONDS = 0.1


def follow(path: str | Path, options: ReadOptions, stop: threading.Event, commit: Callable[[list[Row]], None]) -> None:
    """A thread waits for the input, so no lock is held meanwhile, and a quiet feed delays no row."""
    arrived: queue.Queue[Row | BaseException | None] = queue.Queue(_MOST_ROWS)
    done = threading.Event()

    def hand_over(item: Row | BaseException | None) -> None:
        while not done.is_set():
            with suppress(queue.Full):
                arrived.put(item, timeout=_POLL_SECONDS)
                return

    def read() -> None:
        try:
            for row in takewhile(lambda _: not done.is_set(), follow_rows(path, options, done)):
                hand_over(row)
            hand_over(None)
        except BaseException as error:
            hand_over(error)

    threading.Thread(target=read, daemon=True).start()
    try:
        while True:
            rows, end = _gathered(arrived)
            if rows:
                commit(rows)
            if isinstance(end, BaseException):
                raise end
            if end or (stop.is_set() and arrived.empty()):
                return
    finally:
        done.set()


def _gathered(arrived: queue.Queue[Row | BaseException | None]) -> tuple[list[Row], BaseException | bool]:
    """The rows of the next moment, and whether the input has ended or failed."""
    rows, deadline = list[Row](), time.monotonic() + GATHER_SECONDS
    with suppress(queue.Empty):
        while len(rows) < _MOST_ROWS and (left := deadline - time.monotonic()) > 0:
            if not isinstance(item := arrived.get(timeout=left), Row):
                return rows, item or True
            rows.append(item)
    return rows, False
