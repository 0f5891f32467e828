"""Compares a folder, whose files are one document each, with what the store holds of it."""

import os
from pathlib import Path

from searchstore.documents import Document
from searchstore.errors import InputError, MissingExtraError
from searchstore.ingest.mirror import Mirror
from searchstore.ingest.mounts import mount_point_of
from searchstore.ingest.patterns import Selection
from searchstore.ingest.sources import is_within
from searchstore.ingest.stamps import file_stamp, let_the_clock_tick
from searchstore.ingest.walk import File, MountPoint, Skipped, Unreadable, walk
from searchstore.readers import ReadOptions
from searchstore.readers.files import at_place, file_id, format_of, located, read_whole

_OPTIONS = {"glob", "exclude", "chunk", "encoding", "skip_bad"}
_EDITION = "/4"
"""It is part of every stamp. Raise it when the readers give other documents, so that all files are read again."""
_NEEDS_EXTRA = "in need of an extra"


class FolderSync:
    def __init__(self, mirror: Mirror, root: Path, is_narrowed: bool) -> None:
        """A sync that `is_narrowed`, by a glob given with it, leaves the source's other documents alone."""
        options = mirror.source.options
        if unknown := options.keys() - _OPTIONS:
            raise InputError(f"{root} is a folder, and the option {min(unknown)!r} is for a table")
        if "chunk" not in options:  # 0.1.0 kept it only at the end of each stamp.
            options["chunk"] = max((int(each.stamp.rpartition(":")[2]) for each in mirror.known.values()), default=0)
        self._mirror = mirror
        self._root = root
        self._is_narrowed = is_narrowed
        self._selection = Selection(options.get("glob", ()), options.get("exclude", ()))
        self._reading = ReadOptions(
            encoding=options.get("encoding"), note=mirror.report.notes.append, dropped=mirror.tell_dropped
        )

    def run(self) -> None:
        mirror = self._mirror
        source = self._mirror.source
        earlier_mounts = source.mounts
        source.mounts = [mount_point_of(self._root)]
        files = self._wanted_files()
        owners = mirror.owners_of([key for key in files if key not in mirror.known])
        for key, file in files.items():
            if key in owners:
                mirror.skip(f"synced with {owners[key]}", self._name_of(key))
            else:
                self._compare(key, file)
        if self._is_narrowed:
            for key in mirror.gone():
                if self._selection.passes_over(self._name_of(key)):
                    mirror.keep(key)
        mirror.report.notes[:] = _grouped(mirror.report.notes, {*mirror.report.dropped})
        mirror.finish(earlier_mounts, self._name_of)
        # A drive that is away stays noted for as long as the source has documents on it.
        kept = [key for key in mirror.known if self._name_of(key) not in mirror.report.changes]
        away = [each for each in earlier_mounts if each not in source.mounts]
        source.mounts += [mount for mount in away if any(is_within(key, mount) for key in kept if key not in files)]

    def _wanted_files(self) -> dict[str, File]:
        mirror = self._mirror
        files = {}
        for found in walk(self._root, self._selection, mirror.database.files):
            key = file_id(found.path)
            match found:
                case MountPoint():
                    mirror.source.mounts.append(key)
                case Unreadable(error=error):
                    self._keep_unreadable(key, error)
                case Skipped(reason=reason):
                    mirror.skip(reason, self._name_of(key))
                case File() if self._is_wanted(key):
                    files[key] = found
                case File():
                    mirror.skip("outside the glob", self._name_of(key))
        return files

    def _is_wanted(self, key: str) -> bool:
        is_mirrored = key in self._mirror.known and not self._is_narrowed
        return is_mirrored or self._selection.takes(self._name_of(key))

    def _keep_unreadable(self, path: str, error: OSError) -> None:
        mirror = self._mirror
        if path == mirror.source.origin:
            raise InputError(f"{path}: {error.strerror}; nothing was changed")
        mirror.report.errors.append(f"{path}: {error.strerror}")
        for key in mirror.known:
            if is_within(key, path):
                mirror.keep(key)

    def _compare(self, key: str, file: File) -> None:
        mirror = self._mirror
        options = self._mirror.source.options
        stamp = f"{file_stamp(file.state)}{_EDITION}{options.get('encoding', '')}:{options['chunk']}"
        mirror.progress(1)
        if mirror.is_current(key, stamp):
            return
        try:
            document = self._read(key, file.path, file.state)
        except MissingExtraError as error:
            if _NEEDS_EXTRA not in mirror.report.skipped:
                mirror.report.errors.append(f"{key} and any more such files: {error}")
            mirror.skip(_NEEDS_EXTRA, self._name_of(key))
            mirror.keep(key)
            return
        except InputError as error:
            self._keep_bad(key, str(error))
            return
        if document is None:
            mirror.skip("not text", self._name_of(key))
        elif fault := mirror.put(key, document, stamp):
            self._keep_bad(key, f"{key}: {fault}")

    def _read(self, key: str, path: str, state: os.stat_result) -> Document | None:
        let_the_clock_tick(state)
        document = read_whole(Path(path), self._reading)
        return document and at_place(located(path, self._name_of(key), format_of(key), state), document)

    def _keep_bad(self, key: str, message: str) -> None:
        mirror = self._mirror
        mirror.keep(key)
        if mirror.source.options.get("skip_bad"):
            mirror.skip("unreadable", self._name_of(key))
            mirror.tell_dropped(f"Skipped {message}")
        else:
            mirror.report.errors.append(message)

    def _name_of(self, key: str) -> str:
        """A file's path within the folder."""
        return key[len(self._mirror.source.origin.rstrip("/")) + 1 :]


def _grouped(notes: list[str], kept_apart: set[str]) -> list[str]:
    """Notes that say the same of several files become one. Each begins with its place and a colon."""
    groups: dict[str, list[str]] = {}
    for note in notes:
        groups.setdefault(note if note in kept_apart else note.partition(": ")[2], []).append(note)
    return [f"{first} (and {len(more):,} more like it)" if more else first for first, *more in groups.values()]
