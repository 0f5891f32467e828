"""Makes a store agree with a folder."""

import os
import time
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from searchstore.database import Database
from searchstore.documents import Record
from searchstore.errors import DocumentError, InputError, MissingExtraError
from searchstore.index.write import Origin, Writer, open_writer
from searchstore.ingest.files import is_findable, unfindable
from searchstore.ingest.mirror import stamps, synced_by_others
from searchstore.ingest.walk import glob_spec, walk
from searchstore.passages import prepare
from searchstore.readers.files import file_id, located, read_whole
from searchstore.results import Progress, SyncReport

_CLOCK_TICK = 0.02


def sync(
    database: Database,
    folder: Path,
    globs: Sequence[str],
    chunk: int | None,
    dry_run: bool,
    progress: Progress,
) -> SyncReport:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; nothing was changed")
    job = _Sync(folder.resolve(), globs, chunk, progress)
    with (
        database.reading() if dry_run else database.writing() as transaction,
        nullcontext() if dry_run else open_writer(transaction) as target,
    ):
        return job.run(stamps(transaction, job.name), synced_by_others(transaction, job.name), database.files, target)


def forget(database: Database, folder: Path) -> int:
    """Remove every file that was synced from the folder, which need not exist any more."""
    name = file_id(folder.resolve())
    with database.writing() as transaction, open_writer(transaction) as target:
        keys = stamps(transaction, name).keys() | synced_by_others(transaction, name)
        for key in keys:
            target.put(key, [])
    return len(keys)


class _Sync:
    def __init__(self, root: Path, globs: Sequence[str], chunk: int | None, progress: Progress) -> None:
        self.name = file_id(root)
        self._root = root
        self._cut = len(self.name.rstrip("/")) + 1
        self._chunk = chunk
        self._progress = progress
        self._report = SyncReport()
        try:
            self._globs = glob_spec(globs) if globs else None
        except ValueError as error:
            raise InputError(f"cannot read the glob: {error}") from None

    def run(self, known: dict[str, str], others: set[str], skipped: set[str], target: Writer | None) -> SyncReport:
        """A glob narrows what is looked at. What was synced before and lies outside it is left alone.

        The files in `others` go by another folder's rules of what to skip, so they are removed only once they are gone.
        """
        report, unreadable = self._report, []
        if self._chunk is None:  # As the folder was split before.
            self._chunk = max((int(stamp.rpartition(":")[2]) for stamp in known.values()), default=0)
        findable, sample = False, None
        for path, state in walk(self._root, skipped):
            others.discard(key := file_id(path))
            if isinstance(state, OSError):
                if path == str(self._root):
                    raise InputError(f"{path}: {state.strerror}; nothing was changed")
                report.errors.append(f"{key}: {state.strerror}")
                unreadable.append(key + "/")
            elif self._is_wanted(key):
                stamp = f"{state.st_size}:{state.st_mtime_ns}:{state.st_ctime_ns}:{self._chunk}"
                self._progress(1)
                if known.get(key) == stamp:
                    report.unchanged += 1
                    del known[key]
                elif (records := self._read(path, key, state)) is None:
                    known.pop(key, None)
                elif records:
                    self._note("updated" if known.pop(key, None) else "added", key)
                    if target:
                        target.put(key, records, Origin(self.name, stamp))
                        findable, sample = findable or is_findable(target, records[0]), records[0]
        if target and sample and not findable and not report.unchanged:
            raise unfindable(target, self._root, sample)
        for key in [*known, *filter(_is_gone, sorted(others))]:
            if self._is_wanted(key) and not f"{key}/".startswith(tuple(unreadable)):
                self._note("removed", key)
                if target:
                    target.put(key, [])
        return report

    def _is_wanted(self, key: str) -> bool:
        return self._globs is None or self._globs.match_file(key[self._cut :])

    def _read(self, path: str, key: str, state: os.stat_result) -> list[Record] | None:
        """Nothing for a binary file, and None for one that cannot be read."""
        # A change within the same tick of the clock would leave the stamp as it is, so let the tick pass first.
        if 0 <= (age := time.time() - state.st_ctime) < _CLOCK_TICK:
            time.sleep(_CLOCK_TICK - age)
        try:
            document = read_whole(Path(path), self._report.notes.append)
            return prepare(located(path, key[self._cut :]) | document, self._chunk)[1] if document else []
        except (InputError, DocumentError, MissingExtraError) as error:
            self._report.errors.append(str(error) if isinstance(error, InputError) else f"{key}: {error}")
            return None

    def _note(self, fate: str, key: str) -> None:
        self._report.changes[key[self._cut :]] = fate
        setattr(self._report, fate, getattr(self._report, fate) + 1)


def _is_gone(path: str) -> bool:
    """A file that cannot be looked at may still be there."""
    try:
        Path(path).lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
