"""Imports files of documents."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from searchstore.database import Database
from searchstore.documents import FILE, PASSAGE, Record
from searchstore.errors import DocumentError, InputError
from searchstore.index.write import Writer, Writing
from searchstore.ingest.follow import follow
from searchstore.passages import prepare
from searchstore.readers import ReadOptions, Row, read_rows
from searchstore.results import ImportReport, Progress

_KEYS_NOTED = 1_000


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
        self._database, self._chunk, self._skip_bad, self._progress = database, chunk, skip_bad, progress
        self._writing = writing
        self._report = ImportReport()
        self._options = ReadOptions.of({**options, "note": self._report.notes.append})
        self._keys: dict[str, bool] = {}
        """The first keys that were seen, each with whether it is searched."""

    def of_files(self, paths: Sequence[str | Path]) -> ImportReport:
        """All of them or none."""
        self._refuse_own_files(paths)
        with self._writing() as writer:
            for path in paths:
                skipped = len(self._report.skipped)
                if not self._add(writer, read_rows(path, self._options), path) and skipped == len(self._report.skipped):
                    self._report.notes.append(f"{path}: there are no documents in it")
                self._note_mistyped_fields(writer, path)
        return self._counted(writer)

    def of_feed(self, path: str | Path, stop: threading.Event) -> ImportReport:
        """What has been committed stays, whatever ends it."""

        def commit(rows: list[Row]) -> None:
            with self._writing() as writer:
                try:
                    self._add(writer, rows, path)
                except InputError as error:
                    failures.append(error)
            self._counted(writer)
            if failures:
                raise failures[0]

        failures: list[InputError] = []
        self._refuse_own_files([path])
        follow(path, self._options, stop, commit)
        return self._report

    def _refuse_own_files(self, paths: Sequence[str | Path]) -> None:
        for path in paths:
            if str(Path(path).resolve()) in self._database.files:
                raise InputError(f"{path} is the store's own file")

    def _add(self, writer: Writer, rows: Iterable[Row], path: str | Path) -> bool:
        """Returns whether there was any document."""
        findable, sample = False, None
        for row in rows:
            try:
                key, records = prepared(row, self._chunk)
            except InputError as error:
                if not self._skip_bad:
                    raise
                self._report.skipped.append(str(error))
                continue
            writer.put(key, records)
            self._report.added += 1
            findable, sample = findable or is_findable(writer, records[0]), records[0]
            if len(self._keys) < _KEYS_NOTED and (
                self._report.added < _KEYS_NOTED or not sample.values.keys() <= self._keys.keys()
            ):
                searched = {name for name, _ in writer.state.rules.texts(sample.values)}
                self._keys |= {
                    name: name in searched or self._keys.get(name, False)
                    for name, each in sample.values.items()
                    if each
                }
            self._progress(1)
        if sample and not findable and not (isinstance(rows, list) and any(self._keys.values())):
            raise unfindable(writer, path, sample)
        return sample is not None

    def _note_mistyped_fields(self, writer: Writer, path: str | Path) -> None:
        for field in writer.state.rules.declared or ():
            if field not in self._keys and (
                alike := get_close_matches(field, self._keys.keys() - writer.state.fields.keys(), 1, 0.75)
            ):
                self._report.notes.append(
                    f"{path}: no document has the searched field {field!r}; {alike[0]!r} is not searched"
                )

    def _counted(self, writer: Writer) -> ImportReport:
        report = self._report
        own = [name for name in self._keys if name != "id" and not name.startswith((FILE, PASSAGE))]
        report.replaced += writer.replaced_count
        report.new = report.added - report.replaced
        report.searched = [name for name in own if self._keys[name]]
        report.unsearched = [name for name in own if not self._keys[name]]
        return report


def prepared(row: Row, chunk: int | None) -> tuple[str, list[Record]]:
    """What is wrong with the row is raised with its place."""
    if isinstance(row.document, InputError):
        raise row.document
    try:
        return prepare(row.document, chunk)
    except DocumentError as error:
        raise InputError(f"{row.place}: {error}") from None


def is_findable(writer: Writer, record: Record) -> bool:
    return bool(writer.state.rules.texts(record.values))


def unfindable(writer: Writer, path: str | Path, sample: Record) -> InputError:
    declared = writer.state.rules.declared
    searched = f"the store searches {', '.join(declared)}" if declared else "only strings are searched by default"
    keys = ", ".join(list(sample.values)[:20])
    return InputError(
        f"{path}: no searched field occurs, so nothing could be found; {searched}, and the keys are {keys}"
    )
