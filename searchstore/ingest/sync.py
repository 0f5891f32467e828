"""Makes a store agree with a folder or a file, or with every source that it knows. Three rules hold:

1. A source owns its documents. No other source replaces or removes them.
2. What cannot be right stops that source, which stays as it was.
3. A source is read as it was last time, and moves only when the user says so.
"""

import stat
from collections.abc import Mapping
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from searchstore.database import Database
from searchstore.errors import DocumentError, InputError, MissingExtraError
from searchstore.index.stored import Origin
from searchstore.index.write.writer import Sink, Writing
from searchstore.ingest.folders import FolderSync
from searchstore.ingest.mirror import Mirror
from searchstore.ingest.moving import move, moved_path, moved_source, origin_of
from searchstore.ingest.owned import count_owned, owned_by
from searchstore.ingest.sources import PIPE, SyncedSource, TableMemory, read_source, read_sources, save_source
from searchstore.ingest.stamps import file_stamp
from searchstore.ingest.tables import TableSync
from searchstore.readers.columns import TEXT
from searchstore.readers.files import file_id
from searchstore.reports import Progress, SyncReport


@dataclass
class Sync:
    """One call to sync."""

    database: Database
    writing: Writing
    dry_run: bool
    force: bool
    progress: Progress

    def every_source(self, given: Mapping[str, Any]) -> SyncReport:
        """Sync each source in a transaction of its own. One that is stopped is reported, and the others go on."""
        with self.database.reading() as transaction:
            sources = read_sources(transaction)
        if not sources:
            raise InputError(f"{self.database.name} mirrors no folder or file yet; name one to sync")
        total = SyncReport()
        for source in sources.values():
            if source.is_pipe:
                total.skipped.setdefault("read from a pipe", []).append(source.origin)
                continue
            try:
                report = self._sync(Path(source.origin), source.origin, source, given, None)
            except (InputError, DocumentError, MissingExtraError) as error:
                message = str(error)
                total.errors.append(message if source.origin in message else f"{source.origin}: {message}")
            else:
                total.include(report, source.origin + ("/" if source.is_folder else ":"))
        return total

    def one_source(self, path: str | Path, given: Mapping[str, Any], moved_from: str | Path | None) -> SyncReport:
        """Sync a folder, a file or standard input. An option that is not given stays as it was."""
        is_pipe = str(path) == PIPE
        path = Path(PIPE) if is_pipe else Path(path).expanduser().resolve()
        origin = PIPE + given.get("id_prefix", "") if is_pipe else file_id(path)
        old = None if moved_from is None else origin_of(moved_from)
        if old == origin:
            old = None
        with self.database.reading() as transaction:
            before = read_source(transaction, origin) if old is None else read_sources(transaction).get(old)
        if old is not None and before is None:
            raise InputError(f"no source was at {old}, so nothing was changed; `searchstore stats` lists them")
        return self._sync(path, origin, before, given, old)

    def _sync(
        self, path: Path, origin: str, before: SyncedSource | None, given: Mapping[str, Any], old: str | None
    ) -> SyncReport:
        """`old` is the origin that the source has moved from, if it has."""
        source = self._source_now(path, origin, before, given, old)
        stamp = None if source.is_folder or source.is_pipe else file_stamp(path.stat())
        known = self._known(origin, old)
        if stamp and before and (before.stamp, before.options) == (self._counted(stamp, origin), source.options):
            return SyncReport(unchanged=len(known))

        with ExitStack() as transaction:

            @cache
            def writer() -> Sink:
                return transaction.enter_context(self.writing())

            if old and not self.dry_run:
                move(writer().locked(), old, origin)
            mirror = Mirror(self.database, source, known, None if self.dry_run else writer, self.force, self.progress)
            if source.is_folder:
                FolderSync(mirror, path, is_narrowed="glob" in given).run()
            else:
                TableSync(mirror, path).run()
            if not self.dry_run and (stamp or source != before):
                writer().locked().flush()
                source.stamp = stamp and self._counted(stamp, origin)
                save_source(writer().locked().transaction, source)
        return mirror.report

    def _source_now(
        self, path: Path, origin: str, before: SyncedSource | None, given: Mapping[str, Any], old: str | None
    ) -> SyncedSource:
        """The source as it is to be read this time."""
        is_folder = not origin.startswith(PIPE) and self._is_folder(path)
        if before is None:
            return SyncedSource(origin, is_folder, dict(given))
        if before.is_folder != is_folder:
            was = "a folder" if before.is_folder else "a file"
            raise InputError(f"{origin} was {was}, so nothing was changed; `delete --folder` forgets the old source")
        source = deepcopy(before if old is None else moved_source(before, old, origin))
        source.options |= given
        _forget_overruled(source.table, {name for name in given if given[name] != before.options.get(name)})
        return source

    def _is_folder(self, path: Path) -> bool:
        try:
            mode = path.stat().st_mode
        except OSError as error:
            raise InputError(
                f"{file_id(path)} is not a folder or a file ({error.strerror}), so nothing was changed; "
                "if it has moved, sync the new place with --moved-from"
            ) from error
        if not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)) or str(path) in self.database.files:
            raise InputError(f"{file_id(path)} is not a folder or a file of documents; nothing was changed")
        return stat.S_ISDIR(mode)

    def _known(self, origin: str, old: str | None) -> dict[str, Origin]:
        """What the source owns, under the ids that it has after any move."""
        with self.database.reading() as transaction:
            known = owned_by(transaction, origin)
            for key, owned in owned_by(transaction, old).items() if old else ():
                known[moved_path(key, owned.name, origin)] = owned._replace(name=origin)
        return known

    def _counted(self, stamp: str, origin: str) -> str:
        """A table's stamp has the number of its documents, so that it is read again if some have been deleted."""
        with self.database.reading() as transaction:
            return f"{stamp}:{count_owned(transaction, origin)}"


def _forget_overruled(table: TableMemory, changed_options: set[str]) -> None:
    """What a new option is meant to change is detected anew."""
    if "dates" in changed_options:
        table.types = {name: type_ for name, type_ in table.types.items() if type_ != TEXT and "date" not in type_}
    if changed_options & {"format", "delimiter", "header", "encoding"}:
        table.types = {}
        table.columns = []
