"""Adds the rows of a pipe or a growing file as they come."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from searchstore.readers import ReadOptions, Row
from searchstore.readers.live import follow_rows, is_growing_file

GATHER_SECONDS = 0.25
"""A row waits this long for others to share its commit."""
_MOST_ROWS = 5_000


def follow(path: str | Path, options: ReadOptions, stop: threading.Event, commit: Callable[[list[Row]], None]) -> None:
    """Commit rows in batches. A thread waits for the input, so no lock is held meanwhile."""
    arrived: queue.Queue[Row] = queue.Queue(_MOST_ROWS)
    failures: list[BaseException] = []
    ending = threading.Event()

    def read() -> None:
        try:
            for row in follow_rows(path, options, ending):
                arrived.put(row)
        except queue.ShutDown:
            pass
        except BaseException as error:
            failures.append(error)
        arrived.shutdown()

    # A file is read to its end once more after the stop. A read from a quiet pipe cannot be woken, and is left.
    ends_by_itself = is_growing_file(path)
    threading.Thread(target=read, daemon=True).start()
    try:
        has_ended = False
        while not has_ended:
            if stop.is_set():
                ending.set()
            rows, has_ended = _gathered(arrived)
            if rows:
                commit(rows)
            elif ending.is_set() and not ends_by_itself:
                break
    finally:
        ending.set()
        arrived.shutdown(immediate=True)
    if failures:
        raise failures[0]


def _gathered(arrived: queue.Queue[Row]) -> tuple[list[Row], bool]:
    """The rows of the next moment, and whether the input has ended."""
    rows: list[Row] = []
    deadline = time.monotonic() + GATHER_SECONDS
    try:
        with suppress(queue.Empty):
            while len(rows) < _MOST_ROWS and (left := deadline - time.monotonic()) > 0:
                rows.append(arrived.get(timeout=left))
    except queue.ShutDown:
        return rows, True
    return rows, False
