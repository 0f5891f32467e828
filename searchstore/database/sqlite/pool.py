"""Connections to a SQLite file or to a database in memory."""

import os
import sqlite3
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePath
from urllib.parse import quote

from searchstore.errors import BusyError, ChangedError, DatabaseError

_MAPPED_BYTES = 2**31 - 2**16
_LOG_PAGES = 12_000
"""One add changes over a hundred pages, so SQLite's usual 1,000 would checkpoint at every eighth."""
_LOG_BYTES_KEPT = 50 * 1024 * 1024


class FilePool:
    """A connection for each transaction in progress, and no idle one left open across a fork."""

    def __init__(self, path: Path, read_only: bool, timeout: float, check_path: Callable[[], None]) -> None:
        self._path = path
        self._read_only = read_only
        self._timeout = timeout
        self._check_path = check_path
        self._idle: list[sqlite3.Connection] = []
        self._busy: dict[sqlite3.Connection, tuple[int, int] | None] = {}
        """The connections in use. One that takes no locks comes with the file's time and size when it was opened."""
        self._gate = threading.Lock()
        self._closed = False
        _POOLS.add(self)
        self._close_idle = partial(_close_all, self._idle)
        weakref.finalize(self, self._close_idle)

    def take(self) -> sqlite3.Connection:
        if self._closed:
            raise DatabaseError(f"{self._path} is closed")
        with self._gate:
            if self._idle:
                connection = self._idle.pop()
                stamp = None
            else:
                stamp = self._stamp() if self._must_leave_no_trace() else None
                connection = self._connect(immutable=stamp is not None)
            self._busy[connection] = stamp
        return connection

    def give_back(self, connection: sqlite3.Connection) -> None:
        stamp = self._busy[connection]
        if stamp is None and not self._closed:
            self._idle.append(connection)
        else:
            connection.close()
        del self._busy[connection]
        if stamp is not None and stamp != self._stamp():
            raise ChangedError(f"{self._path} changed while it was read by a user who may not lock it; try again")

    def close(self) -> None:
        self._closed = True
        self._close_idle()

    def _must_leave_no_trace(self) -> bool:
        """A reader who may not write would fail to create the log, or create one that the owner cannot write to.

        Such a reader takes the file as immutable for one transaction, and then checks that it was.
        """
        return not is_writable(self._path) and not Path(f"{self._path}-wal").exists()

    def _stamp(self) -> tuple[int, int]:
        self._check_path()
        status = self._path.stat()
        return status.st_mtime_ns, status.st_size

    def connect_despite_damage(self) -> sqlite3.Connection:
        """A connection for the caller to close, which takes a truncated file or an unreadable schema as it is."""
        return self._connect(immutable=False, first="PRAGMA writable_schema = ON")

    def _connect(self, immutable: bool, first: str = "") -> sqlite3.Connection:
        if self._path in _INHERITED:
            raise DatabaseError(
                f"this process was forked while {self._path} was in use, and SQLite could lose its writes; "
                "fork outside a transaction, or use the spawn start method"
            )
        self._check_path()
        # Under mode=ro, the last connection to close would leave the log behind, to spoil a file that is put here.
        reading = "mode=rw" if is_writable(self._path) else "mode=ro"
        mode = "immutable=1" if immutable else reading if self._read_only else "mode=rwc"
        connection = _connect(f"{file_uri(self._path)}?{mode}", self._timeout)
        try:
            self._check_path()
            connection.execute(first)
            connection.execute(f"PRAGMA query_only = {int(self._read_only)}")
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA fullfsync = ON")  # On macOS, a plain fsync does not reach the disk.
            connection.execute(f"PRAGMA mmap_size = {0 if immutable else _MAPPED_BYTES}")
            connection.execute(f"PRAGMA wal_autocheckpoint = {_LOG_PAGES}")
            connection.execute(f"PRAGMA journal_size_limit = {_LOG_BYTES_KEPT}")
        except BaseException:
            connection.close()
            raise
        return connection

    def before_fork(self) -> None:
        """A child that inherits an open connection believes that it holds the parent's locks."""
        self._gate.acquire()
        self._close_idle()

    def after_fork(self, in_child: bool) -> None:
        if in_child and (self._busy or self._idle):
            _INHERITED[self._path] = [*self._busy, *self._idle]  # Kept, because closing them would do harm too.
            self._idle.clear()
        self._gate.release()


class MemoryPool:
    """The one connection that is the database, lent to one thread at a time."""

    def __init__(self, timeout: float) -> None:
        self._connection = _connect(":memory:", timeout)
        self._connection.execute("PRAGMA temp_store = MEMORY")  # Not even a large sort may reach the disk.
        self._timeout = timeout
        self._lock = threading.RLock()
        weakref.finalize(self, self._connection.close).atexit = False

    def take(self) -> sqlite3.Connection:
        if not self._lock.acquire(timeout=self._timeout):
            raise BusyError(":memory: is held by another thread; try again, or raise the timeout")
        with suppress(sqlite3.ProgrammingError):  # It is closed, and the first statement will say so.
            if self._connection.in_transaction:  # Ctrl-C came just as this thread was giving it back.
                self._connection.execute("ROLLBACK")
                self._lock.release()
        return self._connection

    def give_back(self, connection: sqlite3.Connection) -> None:
        self._lock.release()

    def close(self) -> None:
        with self._lock:
            self._connection.close()


def _close_all(connections: list[sqlite3.Connection]) -> None:
    while connections:
        connections.pop().close()


def is_writable(path: Path) -> bool:
    return os.access(path.resolve().parent, os.W_OK) and (os.access(path, os.W_OK) or not path.exists())


def file_uri(path: PurePath) -> str:
    """Unlike `Path.as_uri`, this leaves the authority empty for a Windows network path, as SQLite requires."""
    posix = path.as_posix()
    return f"file://{'' if posix.startswith('/') else '/'}{quote(os.fsencode(posix), safe='/:')}"


def _connect(uri: str, timeout: float) -> sqlite3.Connection:
    connection = sqlite3.connect(uri, timeout=timeout, autocommit=True, check_same_thread=False, uri=True)
    connection.execute("PRAGMA secure_delete = FAST")
    return connection


_POOLS: weakref.WeakSet[FilePool] = weakref.WeakSet()
_INHERITED: dict[Path, list[sqlite3.Connection]] = {}
_forking: list[FilePool] = []
_fork_lock = threading.Lock()


def _before_fork() -> None:
    _fork_lock.acquire()
    _forking[:] = _POOLS
    for pool in _forking:
        pool.before_fork()


def _after_fork(in_child: bool) -> None:
    while _forking:
        _forking.pop().after_fork(in_child)
    _fork_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=lambda: _after_fork(False), after_in_child=lambda: _after_fork(True)
    )
