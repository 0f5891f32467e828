"""What the sync of a folder and the sync of a table have in common."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path

from searchstore.database import Database
from searchstore.documents import Record
from searchstore.index.write import Origin, Writer
from searchstore.ingest.files import is_findable, unfindable
from searchstore.ingest.mirror import stamps
from searchstore.ingest.sources import Source, forget_source, read_sources, save_source
from searchstore.results import Progress, SyncReport

_CLOCK_TICK = 0.02


class SyncJob(ABC):
    """It takes the writers' lock at its first change, so a sync that finds nothing new writes nothing."""

    def __init__(
        self, database: Database, path: Path, source: Source, writing: Callable[[], Writer] | None, progress: Progress
    ) -> None:
        """With no way of `writing`, it is a dry run."""
        self._database, self._path, self._source = database, path, source
        self._writing, self._progress = writing, progress
        self._report = SyncReport()
        self._opened: Writer | None = None
        self._sample: Record | None = None
        self._findable = False
        self._written: set[str] = set()
        with database.reading() as transaction:
            self._others = read_sources(transaction)
            self._known = stamps(transaction, source.origin)
        self._before = self._others.pop(source.origin, None)
        self._given = source.options
        source.options = (self._before.options if self._before else {}) | source.options

    def run(self) -> SyncReport:
        self._compare()
        if self._opened and self._sample and not self._findable and not self._report.unchanged:
            raise unfindable(self._opened, self._path, self._sample)
        for other in self._others.values():
            if other.is_folder == self._source.is_folder and self._has_left(other):
                self._take_over(other)
        if self._source != self._before and (writer := self._writer()):
            save_source(writer.transaction, self._source)
        return self._report

    @abstractmethod
    def _compare(self) -> None: ...

    @abstractmethod
    def _holds_most_of(self, other: Source, known: dict[str, str], same_place: bool) -> bool:
        """Whether what was synced from the other source is here now. `same_place` is further evidence for that."""

    def _has_left(self, other: Source) -> bool:
        """A copy of a store and its folder leaves the original in place, but that belongs to the other store."""
        return self._is_same_place(other) or not os.path.exists(other.origin)  # noqa: PTH110

    def _is_same_place(self, other: Source) -> bool:
        """Whether the other source has this one's inode, or stood where this one stands beside the store."""
        return other.inode == self._source.inode or other.place_beside(self._database.path) == self._path

    def _take_over(self, other: Source) -> None:
        with self._database.reading() as transaction:
            known = stamps(transaction, other.origin)
        if self._holds_most_of(other, known, self._is_same_place(other)):
            self._report.notes.append(f"{other.origin} has moved here, so its old documents are removed")
            if writer := self._writer():
                for key in known.keys() - self._written:
                    writer.put(key, [])
                forget_source(writer.transaction, other.origin)

    def _writer(self) -> Writer | None:
        if self._writing is not None and self._opened is None:
            self._opened = self._writing()
        return self._opened

    def _change(self, fate: str, name: str, key: str, records: Sequence[Record] = (), stamp: str = "") -> None:
        self._report.changes[name] = fate
        setattr(self._report, fate, getattr(self._report, fate) + 1)
        if writer := self._writer():
            writer.put(key, records, Origin(self._source.origin, stamp))
            if records:
                self._written.add(key)
                self._findable, self._sample = self._findable or is_findable(writer, records[0]), records[0]


def file_stamp(state: os.stat_result) -> str:
    return f"{state.st_size}:{state.st_mtime_ns}:{state.st_ctime_ns}"


def let_the_clock_tick(state: os.stat_result) -> None:
    """A change within the same tick of the clock would leave a file's stamp as it is, so it is read after that tick."""
    if 0 <= (age := time.time() - state.st_ctime) < _CLOCK_TICK:
        time.sleep(_CLOCK_TICK - age)
