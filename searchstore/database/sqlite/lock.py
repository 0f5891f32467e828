"""The file on which writers queue.

SQLite's own lock ends before a commit's checkpoint, and in most releases up to 3.51 a checkpoint that races another
connection's commit can corrupt the database. This lock is held through both.
"""

import os
import sys
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from searchstore.errors import BusyError, DatabaseError

_POLL_SECONDS = 0.002
_TURN_SECONDS = 0.25
"""A writer that has kept the lock busy for this long pauses, because the others only poll and would never catch it."""
_PAUSE_SECONDS = 3 * _POLL_SECONDS

_OPEN_FILES: weakref.WeakSet[IO[bytes]] = weakref.WeakSet()


class WriteLock:
    def __init__(self, database: Path, timeout: float) -> None:
        self._database = database
        self._timeout = timeout
        self._turn_began = self._released = -_TURN_SECONDS

    @contextmanager
    def held(self) -> Iterator[None]:
        """Closing the file ends the lock, so neither Ctrl-C nor a kill can leave it taken."""
        now = time.monotonic()
        if now - self._released > _PAUSE_SECONDS:
            self._turn_began = now
        elif now - self._turn_began > _TURN_SECONDS:
            time.sleep(_PAUSE_SECONDS)
            self._turn_began = now
        with self._opened() as file:
            patiently(lambda: self._take(file), self._timeout)
            try:
                yield
            finally:
                self._released = time.monotonic()

    def _opened(self) -> IO[bytes]:
        """Reading is all that locking takes, so it does not matter which user created the file."""
        path = f"{self._database}-lock"
        try:
            file = open(path, "rb", 0, opener=lambda name, flags: os.open(name, flags | os.O_CREAT, 0o644))  # noqa: SIM115
        except OSError as error:
            raise DatabaseError(f"cannot open {path}, on which writers queue: {error.strerror}") from error
        _OPEN_FILES.add(file)
        return file

    def _take(self, file: IO[bytes]) -> None:
        try:
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
            else:
                import fcntl

                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError, PermissionError:
            raise BusyError(f"{self._database} is held by another writer; try again, or raise the timeout") from None


def patiently(attempt: Callable[[], object], timeout: float) -> None:
    """Try until there is no BusyError. Waiting in Python lets Ctrl-C through, which waiting in SQLite does not."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            attempt()
            return
        except BusyError:
            if time.monotonic() > deadline:
                raise
            time.sleep(_POLL_SECONDS)


def _close_inherited() -> None:
    """A child's copy of the file would keep its parent's lock alive."""
    for file in list(_OPEN_FILES):
        file.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_inherited)
