"""Reads a file as it grows, through rotation and truncation."""

import io
import os
import sys
import threading
from collections import deque
from collections.abc import Iterator
from pathlib import Path

BLOCK_BYTES = 64 * 1024
_POLL_SECONDS = 0.1
_OVERLAP_BYTES = 4 * 1024


class Tail:
    """The contents that one path has had, one after another. Rotation or truncation begins a new *generation*."""

    def __init__(self, path: Path, stop: threading.Event) -> None:
        self._path = path
        self._stop = stop
        self._files = deque([_open_shared(path)])
        """The file that is being read, and those that have had the path since."""
        self.has_stopped = False

    def generations(self) -> Iterator[Iterator[bytes]]:
        """The blocks of each generation, from its own start. Each must be read to its end before the next."""
        try:
            while not self.has_stopped:
                yield self._blocks()
        finally:
            for file in self._files:
                file.close()

    def _blocks(self) -> Iterator[bytes]:
        file = self._files[0]
        offset = 0
        last_read = b""
        while True:
            is_stopping = self._stop.is_set()
            self._open_successor()
            # A writer goes on with a file that was renamed, until it opens the new one.
            is_abandoned = any(os.fstat(later.fileno()).st_size for later in list(self._files)[1:])

            # The last bytes are read again. If they have changed, the file was truncated, and may have grown since.
            file.seek(offset - len(last_read))
            data = file.read(len(last_read) + BLOCK_BYTES)
            if not data.startswith(last_read):
                return
            if block := data[len(last_read) :]:
                offset += len(block)
                last_read = data[-_OVERLAP_BYTES:]
                yield block
            elif is_abandoned:
                self._files.popleft().close()
                return
            elif is_stopping:
                self.has_stopped = True
                return
            else:
                self._stop.wait(_POLL_SECONDS)

    def _open_successor(self) -> None:
        try:
            if not os.path.samestat(self._path.stat(), os.fstat(self._files[-1].fileno())):
                self._files.append(_open_shared(self._path))
        except FileNotFoundError:
            pass  # It has been renamed, and the new one is yet to come.


def _open_shared(path: Path) -> io.FileIO:
    """Open a file so that others can still rename or delete it, which Windows does not allow by default."""
    if sys.platform == "win32":
        import _winapi
        import msvcrt

        share_all = 0b111
        handle = _winapi.CreateFile(str(path), _winapi.GENERIC_READ, share_all, 0, _winapi.OPEN_EXISTING, 0, 0)
        return io.FileIO(msvcrt.open_osfhandle(handle, os.O_RDONLY))
    return io.FileIO(path)
