"""One sync of one source: it is told what the source holds now, and changes the source's documents to agree."""

import json
from collections.abc import Callable, Collection
from itertools import batched

from searchstore.database import Database
from searchstore.documents import PASSAGE, Document
from searchstore.errors import DocumentError, InputError
from searchstore.index.stored import NO_KEYS, Origin, decoded, holders_of, parts_of
from searchstore.index.write.inversion import refuse_costly
from searchstore.index.write.writer import Sink, refuse_taking
from searchstore.ingest.census import KeyCensus
from searchstore.ingest.mounts import unmounted
from searchstore.ingest.sources import SyncedSource, is_within
from searchstore.passages import prepare
from searchstore.reports import Progress, SyncReport

FREE_REMOVALS = 10
"""A sync may remove this many documents, or half of its source if that is more. Beyond that it needs `force`."""
_LOOKUPS_AT_ONCE = 10_000


class Mirror:
    """It takes the writers' lock at its first change, so a sync that finds nothing new writes nothing.

    All its changes are one transaction. Raising an error, also after the last change, leaves the source as it was.
    """

    def __init__(
        self,
        database: Database,
        source: SyncedSource,
        known: dict[str, Origin],
        writer: Callable[[], Sink] | None,
        force: bool,
        progress: Progress,
    ) -> None:
        """`known` is what the source owns so far. With no `writer`, it is a dry run."""
        self.database = database
        self.source = source
        self.known = known
        self.force = force
        self.progress = progress
        self.report = SyncReport()
        self._writer = writer
        self._census = KeyCensus()
        self._stamps: dict[str, str] = {}
        """The documents that the source gives now."""
        self._kept: set[str] = set()

    def is_current(self, key: str, stamp: str) -> bool:
        """Note that the source gives this document, if the store has it as it is."""
        known = self.known.get(key)
        if self._stamps.get(key, known and known.stamp) != stamp:
            return False
        self._stamps[key] = stamp
        return True

    def put(self, key: str, document: Document, stamp: str) -> DocumentError | None:
        """Add or replace a document, or return why it cannot be stored.

        It keeps the keys that `update` added, unless the source now gives them.
        """
        writer = self._writer() if self._writer else None
        added = self._added_values(key, document)
        try:
            _, records = prepare(document | added, self.source.options.get("chunk"))
            for record in records:
                refuse_costly(record.key, [each for each in record.document.values() if isinstance(each, str)])
        except DocumentError as fault:
            return fault
        if writer:
            origin = Origin(self.source.origin, stamp, json.dumps([*added]) if added else NO_KEYS)
            writer.put(key, records, origin, expected=self.known.get(key))
            self._census.note(writer.state.rules, records[0])
        self._stamps[key] = stamp
        return None

    def keep(self, key: str) -> None:
        """Leave a document as it is, since its file or row was not read."""
        self._kept.add(key)

    def skip(self, reason: str, name: str) -> None:
        self.report.skipped.setdefault(reason, []).append(name)

    def tell_dropped(self, message: str) -> None:
        self.report.notes.append(message)
        self.report.dropped.append(message)

    def owners_of(self, keys: Collection[str]) -> dict[str, str]:
        """For those of these ids that belong to another source, that source."""
        owners = {}
        for some in batched(keys, _LOOKUPS_AT_ONCE, strict=False):
            with self.database.reading() as transaction:
                holders = holders_of(transaction, some)
            for holder in holders:
                if holder.origin and holder.origin.name != self.source.origin:
                    owners[holder.key] = owners[holder.source or holder.key] = holder.origin.name
        return {key: owners[key] for key in keys if key in owners}

    def has_changed(self, key: str) -> bool:
        return key not in self.known or self.known[key].stamp != self._stamps.get(key)

    def gone(self) -> list[str]:
        """The documents that the source owns, and no longer gives."""
        return [key for key in self.known if key not in self._stamps and key not in self._kept]

    def finish(self, earlier_mounts: list[str], name_of: Callable[[str], str] = str) -> None:
        """Remove what is gone, and fill in the report. `name_of` gives the name under which an id is reported."""
        gone = self.gone()
        changed = [key for key in self._stamps if self.has_changed(key)]
        if not self.force:
            self._refuse_if_unmounted(earlier_mounts, gone)
            self._refuse_large_removal(len(gone))
        if self._writer is None:
            for key, owner in self.owners_of(changed).items():
                refuse_taking(key, owner, self.source.origin)
        else:
            if len(changed) == len(self._stamps):
                self._census.refuse_if_unfindable(self.source.name)
            for key in gone:
                self._writer().put(key, [], self.known[key], expected=self.known[key])

        report = self.report
        report.changes = {name_of(key): "updated" if key in self.known else "added" for key in changed}
        report.changes |= {name_of(key): "removed" for key in gone}
        report.updated = sum(key in self.known for key in changed)
        report.added = len(changed) - report.updated
        report.removed = len(gone)
        report.unchanged = len(self._stamps) - len(changed)
        report.searched = self._census.searched
        report.unsearched = self._census.unsearched

    def _refuse_if_unmounted(self, earlier_mounts: list[str], gone: list[str]) -> None:
        for mount in unmounted(earlier_mounts) if gone else ():
            if is_within(self.source.origin, mount) or any(is_within(key, mount) for key in gone):
                raise InputError(
                    f"{self.source.name}: the drive at {mount} is not mounted, so nothing was changed; "
                    "if it is gone for good, --force removes its documents"
                )

    def _refuse_large_removal(self, count: int) -> None:
        if count > max(FREE_REMOVALS, len(self.known) / 2):
            raise InputError(
                f"{self.source.name}: this would remove {count:,} of its {len(self.known):,} documents, "
                "so nothing was changed; if that is right, give --force"
            )

    def _added_values(self, key: str, given: Document) -> Document:
        """What `update` added to a stored document. Where 0.2.0 kept no record, that is any key not given now."""
        if key not in self.known or self.known[key].added_keys == NO_KEYS:
            return {}
        with self.database.reading() as transaction:
            parts = parts_of(transaction, key)
        added: Document = {}
        for part in parts:
            document = decoded(part.body)
            names = document if part.added_keys is None else json.loads(part.added_keys)
            added |= {name: document[name] for name in names if name in document}
        return {name: value for name, value in added.items() if name not in given and name != PASSAGE}
