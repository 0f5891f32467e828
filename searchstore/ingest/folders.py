"""Makes a store agree with a folder, whose files are one document each."""

import os
from pathlib import Path, PurePosixPath
from typing import override

from searchstore.documents import Record
from searchstore.errors import DocumentError, InputError, MissingExtraError
from searchstore.index.stored import decoded, find
from searchstore.index.write.inversion import Texts, refuse_costly
from searchstore.ingest.job import SyncJob, file_stamp, let_the_clock_tick
from searchstore.ingest.mirror import synced_by_others
from searchstore.ingest.patterns import Patterns
from searchstore.ingest.sources import Source
from searchstore.ingest.walk import walk
from searchstore.passages import prepare
from searchstore.readers import ReadOptions
from searchstore.readers.files import file_id, format_of, located, read_whole

_OPTIONS = {"glob", "chunk", "encoding"}
_EDITION = "/2"
"""It is part of every stamp. Raise it when the readers give other documents, so that all files are read again."""


class FolderSync(SyncJob):
    @override
    def _compare(self) -> None:
        """A glob narrows what is looked at. What was synced before and lies outside it is left alone."""
        options, known, report = self._source.options, self._known, self._report
        if unknown := options.keys() - _OPTIONS:
            raise InputError(f"{self._path} is a folder, and the option {min(unknown)!r} is for a table")
        globs, earlier = self._given.get("glob", []), self._before.options.get("glob", []) if self._before else []
        options["glob"] = [*dict.fromkeys([*earlier, *globs])] if globs and (earlier or not self._before) else []
        options.setdefault("chunk", max((int(stamp.rpartition(":")[2]) for stamp in known.values()), default=0))
        self._globs, self._cut = Patterns(globs) if globs else None, len(self._source.origin.rstrip("/")) + 1
        self._found: dict[str, os.stat_result] = {}
        self._refuse_an_empty_mount_point()
        with self._database.reading() as transaction:
            others = synced_by_others(transaction, self._source.origin)

        unreadable = []
        for path, state in walk(self._path, self._database.files):
            others.discard(key := file_id(path))
            if isinstance(state, OSError):
                if path == str(self._path):
                    raise InputError(f"{path}: {state.strerror}; nothing was changed")
                report.errors.append(f"{key}: {state.strerror}")
                unreadable.append(key + "/")
            elif isinstance(state, str) or not self._is_wanted(key):
                self._skip(state if isinstance(state, str) else "outside the glob", key)
            else:
                self._found[key] = state
                self._compare_file(path, key, state)
        # The files of another folder go by its rules of what to skip, so they are removed only once they are gone.
        for key in [*known, *filter(_is_gone, sorted(others))]:
            if self._is_wanted(key) and not f"{key}/".startswith(tuple(unreadable)):
                self._change("removed", key[self._cut :], key)

    def _compare_file(self, path: str, key: str, state: os.stat_result) -> None:
        options = self._source.options
        stamp = f"{file_stamp(state)}{_EDITION}{options.get('encoding', '')}:{options['chunk']}"
        self._progress(1)
        if self._known.get(key) == stamp:
            self._report.unchanged += 1
            del self._known[key]
        elif (records := self._read(path, key, state)) is None:
            self._known.pop(key, None)
        elif records:
            self._change("updated" if self._known.pop(key, None) else "added", key[self._cut :], key, records, stamp)
        else:
            self._skip("not text", key)

    def _read(self, path: str, key: str, state: os.stat_result) -> list[Record] | None:
        """Nothing for a binary file, and None for one that cannot be read."""
        let_the_clock_tick(state)
        options, errors = self._source.options, self._report.errors
        try:
            document = read_whole(
                Path(path), ReadOptions(encoding=options.get("encoding"), note=self._report.notes.append)
            )
            if not document:
                return []
            _, records = prepare(located(path, key[self._cut :], format_of(key)) | document, options["chunk"])
            # The writer would refuse it too, but only by giving up the whole sync.
            texts = [str(each.document.get("text")) for each in records]
            refuse_costly([each.key for each in records], Texts(range(len(texts)), (), texts))
            return records
        except MissingExtraError as error:
            if "in need of an extra" not in self._report.skipped:
                errors.append(f"{key} and any more such files: {error}")
            self._skip("in need of an extra", key)
        except (InputError, DocumentError) as error:
            errors.append(str(error) if isinstance(error, InputError) else f"{key}: {error}")
        return None

    def _refuse_an_empty_mount_point(self) -> None:
        was_elsewhere = self._before and self._before.inode and self._before.inode[0] != (self._source.inode or [0])[0]
        if self._known and was_elsewhere and not any(self._path.iterdir()):
            raise InputError(f"{self._path} is empty and on another device, as if unplugged; nothing was changed")

    def _is_wanted(self, key: str) -> bool:
        return self._globs is None or self._globs.cover(key[self._cut :])

    def _skip(self, reason: str, key: str) -> None:
        self._report.skipped.setdefault(reason, []).append(key[self._cut :])

    @override
    def _holds_most_of(self, other: Source, known: dict[str, str], same_place: bool) -> bool:
        """It may be this folder, or one inside it that has kept its name. Names alone could be a coincidence."""
        name, cut = PurePosixPath(other.origin).name, len(other.origin.rstrip("/"))
        inside = {
            str(folder)
            for key in self._found
            if f"/{name}/" in key
            for folder in PurePosixPath(key).parents
            if folder.name == name
        }
        for root in {self._source.origin.rstrip("/"), *inside}:
            sizes = [
                (self._found[there].st_size, stamp)
                for key, stamp in known.items()
                if (there := root + key[cut:]) in self._found
            ]
            same_size = sum(stamp.startswith(f"{size}:") for size, stamp in sizes)
            if (same_place and (sizes or not known)) or (
                2 * len(sizes) >= len(known) > 0
                and 2 * same_size >= len(sizes)
                and self._has_same_file(root, known, cut)
            ):
                return True
        return False

    def _has_same_file(self, root: str, known: dict[str, str], cut: int) -> bool:
        """A move keeps a file's time. A copy may not, so then the text must be the same."""
        for key, stamp in known.items():
            if (state := self._found.get(there := root + key[cut:])) and stamp.startswith(f"{state.st_size}:"):
                if stamp.startswith(f"{state.st_size}:{state.st_mtime_ns}:"):
                    return True
                with self._database.reading() as transaction:
                    stored = find(transaction, key) or find(transaction, f"{key}#1")
                records = self._read(there, there, state) if stored else None
                if (
                    stored
                    and records
                    and records[0].document["text"].strip().startswith(decoded(stored.body)["text"].strip())
                ):
                    return True
        return False


def _is_gone(path: str) -> bool:
    """A file that cannot be looked at may still be there."""
    try:
        Path(path).lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
