"""Imports files of documents."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from searchstore.database import Database
from searchstore.documents import Record
from searchstore.errors import DocumentError, InputError
from searchstore.index.write import Writer, open_writer
from searchstore.passages import prepare
from searchstore.readers import ReadOptions, Row, read_rows
from searchstore.results import ImportReport, Progress

_KEYS_NOTED = 1_000


def import_files(
    database: Database,
    paths: Sequence[str | Path],
    options: Mapping[str, Any],
    chunk: int | None,
    skip_bad: bool,
    progress: Progress,
) -> ImportReport:
    report = ImportReport()
    for path in paths:
        if str(Path(path).resolve()) in database.files:
            raise InputError(f"{path} is the store's own file")
    reading = ReadOptions.of({**options, "note": report.notes.append})
    with database.writing() as transaction, open_writer(transaction) as writer:
        for path in paths:
            _import(writer, read_rows(path, reading), path, report, chunk, skip_bad, progress)
    return report


def _import(
    writer: Writer,
    rows: Iterable[Row],
    path: str | Path,
    report: ImportReport,
    chunk: int | None,
    skip_bad: bool,
    progress: Progress,
) -> None:
    findable, sample = False, None
    keys: set[str] = set()
    for place, document in rows:
        try:
            if isinstance(document, InputError):
                raise document
            key, records = prepare(document, chunk)
        except (InputError, DocumentError) as error:
            message = str(error) if isinstance(error, InputError) else f"{place}: {error}"
            if not skip_bad:
                raise InputError(message) from None
            report.skipped.append(message)
            continue
        writer.put(key, records)
        report.added += 1
        findable, sample = findable or is_findable(writer, records[0]), records[0]
        if len(keys) < _KEYS_NOTED:
            keys.update(sample.values)
        progress(1)
    if sample is None and not report.skipped:
        report.notes.append(f"{path}: there are no documents in it")
    if sample and not findable:
        raise unfindable(writer, path, sample)
    for field in writer.state.rules.declared or ():
        if field not in keys and (alike := get_close_matches(field, keys - writer.state.fields.keys(), 1, 0.75)):
            report.notes.append(f"{path}: no document has the searched field {field!r}; {alike[0]!r} is not searched")


def is_findable(writer: Writer, record: Record) -> bool:
    return bool(writer.state.rules.texts(record.values))


def unfindable(writer: Writer, path: str | Path, sample: Record) -> InputError:
    declared = writer.state.rules.declared
    searched = f"the store searches {', '.join(declared)}" if declared else "only strings are searched by default"
    keys = ", ".join(list(sample.values)[:20])
    return InputError(
        f"{path}: no searched field occurs, so nothing could be found; {searched}, and the keys are {keys}"
    )
