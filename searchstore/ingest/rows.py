"""Makes a store agree with a table or another file of many documents."""

import os
from typing import override

from searchstore.errors import InputError
from searchstore.ingest.files import prepared
from searchstore.ingest.job import SyncJob, file_stamp, let_the_clock_tick
from searchstore.ingest.sources import Source, count_documents
from searchstore.readers import ReadOptions, read_rows
from searchstore.readers.ids import content_id


class TableSync(SyncJob):
    @override
    def _compare(self) -> None:
        """A file that has not changed is not read, unless some of its documents have been deleted or replaced."""
        source, before, known, state = self._source, self._before, self._known, self._path.stat()
        self._contents: set[str] = set()
        source.stamp = self._stamp(state)
        if before and (before.stamp, before.options) == (source.stamp, source.options):
            self._report.unchanged = len(known)
            return
        if known and not state.st_size:
            raise InputError(f"{self._path} is empty, as if it were being saved; nothing was changed")
        let_the_clock_tick(state)
        reading = {name: value for name, value in source.options.items() if name != "chunk"}
        options, chunk = ReadOptions.of(reading | {"note": self._report.notes.append}), source.options.get("chunk", 0)

        seen: dict[str, str] = {}
        for row in read_rows(self._path, options):
            if isinstance(row.document, InputError):
                raise row.document
            self._contents.add(content := content_id("", {**row.document, "id": None}))
            key, stamp = str(row.document["id"]), f"{content}:{chunk}"
            if seen.get(key, known.get(key)) != stamp:
                key, records = prepared(row, chunk)
                self._change("updated" if key in known else "added", key, key, records, stamp)
            seen[key] = stamp
            self._progress(1)
        changes, report = self._report.changes, self._report
        # Where an id is repeated and its last row is as it was, nothing has changed.
        for key in [key for key in changes if seen[key] == known.get(key)]:
            del changes[key]
        report.added, report.updated = (sum(fate == each for each in changes.values()) for fate in ("added", "updated"))
        report.unchanged = len(seen) - len(changes)
        for key in known.keys() - seen.keys():
            self._change("removed", key, key)
        if self._opened:
            self._opened.flush()
        source.stamp = self._stamp(state)

    def _stamp(self, state: os.stat_result) -> str:
        with self._database.reading() as transaction:
            return f"{file_stamp(state)}:{count_documents(transaction, self._source.origin)}"

    @override
    def _holds_most_of(self, other: Source, known: dict[str, str], same_place: bool) -> bool:
        """Rows with ids of their own have been taken over already, which leaves the others and those that are gone."""
        kept = sum(stamp.partition(":")[0] in self._contents for stamp in known.values())
        before = int((other.stamp or "0").rpartition(":")[2])
        return 2 * (kept + before - len(known)) > before or (same_place and kept + before > len(known))
