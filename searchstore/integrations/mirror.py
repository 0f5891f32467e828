"""Makes a store's documents agree with the rows that some notes name."""

import enum
import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, cast

from searchstore.changes.log import Note, SetAside
from searchstore.database import Transaction
from searchstore.database.sqlite.dialect import is_undecodable
from searchstore.documents import Record, as_scalar, record
from searchstore.errors import DatabaseError, DocumentError
from searchstore.index.write import Origin
from searchstore.index.write.staging import Stage
from searchstore.ingest.owned import owned_by, stamps_of
from searchstore.integrations.rows import Key, NotFollowedError, Rows, pages

_UNSEEN = "it cannot be seen from the connections that have tried, so its document stays as it was"


@dataclass
class Noted:
    """The rows that some notes concern."""

    keys: set[Key] = field(default_factory=set)
    last_notes: dict[Key, Note] = field(default_factory=dict)
    """For those whose own table changed."""


@dataclass(frozen=True)
class Mirror:
    rows: Rows
    origin: str
    id_prefix: str = ""
    kind: str = ""
    """Tells apart the classes that share a table. Each leaves the documents of the others alone."""

    def id_of(self, key: Key) -> str:
        return self.id_prefix + ":".join(str(as_scalar(_plain(part))) for part in key)

    def noted(self, transaction: Transaction, notes: list[Note]) -> Noted:
        noted = Noted()
        for watch in {note.watch for note in notes}:
            own = [note for note in notes if note.watch == watch]
            values = self.rows.decoded(transaction, watch, [note.cells for note in own])
            noted.keys |= self.rows.concerned(transaction, watch, {each for each in values if None not in each})
            if watch == 0:
                noted.last_notes = dict(zip(values, own, strict=True))
        return noted

    def records(self, transaction: Transaction, keys: list[Key]) -> Iterator[tuple[Key, Record | str | None]]:
        """For each row that is found: its document, None if it is not to be indexed, or why it cannot be."""
        try:
            loaded = self.rows.load(transaction, keys)
        except Exception as error:  # The ORM or the driver cannot read a value of some row.
            if isinstance(error, self.rows.database_errors | DatabaseError) and not is_undecodable(error):
                raise
            if len(keys) == 1:
                yield keys[0], _described(error)
            for key in keys if len(keys) > 1 else ():
                yield from self.records(transaction, [key])
            return
        for key, build in loaded.items():
            try:
                outcome: Record | str | None = self._record(key, build())
            except self.rows.database_errors, DatabaseError, NotFollowedError:
                raise
            except Exception as error:
                outcome = _described(error)
            yield key, outcome

    def refresh(
        self, transaction: Transaction, stage: Stage, noted: Noted, hides_rows: bool
    ) -> tuple[int, list[SetAside]]:
        """Write the documents that differ. Returns how many did, and the rows that were set aside."""
        changed = 0
        aside = list[SetAside]()
        for keys in pages(sorted(noted.keys, key=lambda key: (len(repr(key)), repr(key)))):
            outcomes = dict(self.records(transaction, keys))
            missing = [key for key in keys if key not in outcomes]
            unseen = self.rows.hidden(transaction, missing) if missing else set()
            for key in missing:
                note = noted.last_notes.get(key)
                if key in unseen or (hides_rows and not (note and note.gone)):
                    aside.append(SetAside(self.id_of(key), _UNSEEN, note.cells if note else None))
                else:
                    outcomes[key] = None
            changed += self._write(transaction, stage, {self.id_of(key): each for key, each in outcomes.items()}, aside)
        return changed, aside

    def sweep(self, transaction: Transaction, stage: Stage, present: set[str]) -> int:
        """Remove the documents whose rows are not among those that are present."""
        gone = owned_by(transaction, self.origin).keys() - present
        return self._write(transaction, stage, dict.fromkeys(gone), [])

    def _write(
        self, transaction: Transaction, stage: Stage, outcomes: dict[str, Record | str | None], aside: list[SetAside]
    ) -> int:
        """A row that is set aside loses its document, which may say what the row no longer does."""
        held = stamps_of(transaction, outcomes)
        aside += [SetAside(id_, each) for id_, each in outcomes.items() if isinstance(each, str)]
        stamps = {id_: self._stamp(each) for id_, each in outcomes.items() if isinstance(each, Record)}
        written = [id_ for id_, stamp in stamps.items() if held.get(id_) != stamp]
        removed = [id_ for id_ in held.keys() - stamps.keys() if held[id_].rpartition(":")[0] in ("", self.kind)]
        if written or removed:
            with stage.writing() as writer:
                for id_ in removed:
                    writer.put(id_, [])
                for id_ in written:
                    try:
                        writer.put(id_, [cast(Record, outcomes[id_])], Origin(self.origin, stamps[id_]))
                    except DocumentError as error:
                        aside.append(SetAside(id_, str(error)))
        return len(written) + len(removed)

    def _record(self, key: Key, values: object) -> Record | None:
        if values is None:
            return None
        if not isinstance(values, Mapping):
            raise DocumentError(f"the document function must return a dict or None, not {type(values).__name__}")
        return record({name: _plain(value) for name, value in values.items()} | {"id": self.id_of(key)})

    def _stamp(self, current: Record) -> str:
        digest = hashlib.blake2b(current.body.encode(), digest_size=8).hexdigest()
        return f"{self.kind}:{digest}" if self.kind else digest


def _described(error: Exception) -> str:
    """Short, and fit to be stored whatever the error quotes."""
    return f"{type(error).__name__}: {error}"[:300].replace("\0", " ").encode(errors="replace").decode()


def _plain(value: Any) -> Any:
    return value.value if isinstance(value, enum.Enum) else value
