"""Imports files of documents."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from copy import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from searchstore.database import Database
from searchstore.documents import Record
from searchstore.errors import DocumentError, InputError
from searchstore.index.write.writer import Sink, Writing
from searchstore.ingest.census import KeyCensus
from searchstore.ingest.follow import follow
from searchstore.passages import prepare
from searchstore.readers import ReadOptions, Row, read_rows
from searchstore.readers.source import Layout
from searchstore.reports import ImportReport, Progress


class Import:
    """One call to add files, and its report."""

    def __init__(
        self,
        database: Database,
        writing: Writing,
        options: Mapping[str, Any],
        chunk: int | None,
        skip_bad: bool,
        progress: Progress,
    ) -> None:
        self._database = database
        self._writing = writing
        self._chunk = chunk
        self._skip_bad = skip_bad
        self._progress = progress
        self._report = ImportReport()
        self._options = ReadOptions.of({**options, "note": self._report.notes.append})
        self._census = KeyCensus()

    def of_files(self, paths: Sequence[str | Path]) -> ImportReport:
        """Add all the files' documents, or none."""
        self._refuse_own_files(paths)
        with self._writing() as writer:
            for path in paths:
                skipped = len(self._report.skipped)
                census = KeyCensus()
                self._add(writer, read_rows(path, replace(self._options, layout=Layout())), census)
                census.refuse_if_unfindable(path)
                self._census.include(census)
                if not census.count and skipped == len(self._report.skipped):
                    self._report.notes.append(f"{path}: there are no documents in it")
                self._note_mistyped_fields(writer, path)
        return self._counted(writer)

    def of_feed(self, path: str | Path, stop: threading.Event) -> ImportReport:
        """Add rows as they come. What has been committed stays, whatever ends the feed."""

        def commit(rows: list[Row]) -> None:
            failure = None
            with self._writing() as writer:
                try:
                    self._add(writer, rows, self._census)
                except InputError as error:
                    failure = error  # The rows before it are committed.
                self._census.refuse_if_unfindable(path)
            self._counted(writer)
            if failure:
                raise failure

        self._refuse_own_files([path])
        follow(path, self._options, stop, commit)
        return self._report

    def _refuse_own_files(self, paths: Sequence[str | Path]) -> None:
        for path in paths:
            if str(Path(path).resolve()) in self._database.files:
                raise InputError(f"{path} is the store's own file")

    def _add(self, writer: Sink, rows: Iterable[Row], census: KeyCensus) -> None:
        rules = writer.state.rules
        for row in rows:
            try:
                key, records = self._prepared(row)
            except InputError as error:
                if not self._skip_bad:
                    raise
                self._report.skipped.append(str(error))
                continue
            writer.put(key, records)
            census.note(rules, records[0])
            self._report.added += 1
            self._progress(1)

    def _prepared(self, row: Row) -> tuple[str, list[Record]]:
        if isinstance(row.document, InputError):
            raise row.document
        try:
            return prepare(row.document, self._chunk)
        except DocumentError as error:
            raise InputError(f"{row.place}: {error}") from None

    def _note_mistyped_fields(self, writer: Sink, path: str | Path) -> None:
        keys = self._census.keys
        for field in writer.state.rules.declared or ():
            alike = [] if field in keys else get_close_matches(field, keys - writer.state.fields.keys(), 1, 0.75)
            if alike:
                self._report.notes.append(
                    f"{path}: no document has the searched field {field!r}; {alike[0]!r} is not searched"
                )

    def _counted(self, writer: Sink) -> ImportReport:
        report = self._report
        report.replaced += writer.locked().replaced_count
        report.new = report.added - report.replaced
        report.searched = self._census.searched
        report.unsearched = self._census.unsearched
        return report
