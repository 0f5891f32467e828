"""Gathers documents into batches, and decides what each replaces."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import sqlalchemy as sa

from searchstore.analysis import DEFAULT_ANALYZER
from searchstore.database import Schema, Transaction
from searchstore.database.statements import json_array
from searchstore.documents import Record
from searchstore.errors import DocumentError
from searchstore.index.settings import write_settings
from searchstore.index.state import begin_change, read_state
from searchstore.index.stored import Stored, pages_of
from searchstore.index.write.apply import Batches, Pending
from searchstore.index.write.attributes import attribute_cells

BATCH_BYTES = 10_000_000
FIRST_BATCH_BYTES = 2_000_000
"""Batches start small and double, so that the database is not kept waiting for the first."""


class Origin(NamedTuple):
    """The folder or table that a document mirrors, and what its file or row looked like then."""

    name: str
    stamp: str


@contextmanager
def open_writer(transaction: Transaction) -> Iterator["Writer"]:
    """What the writer is given takes effect by the end of the block."""
    with transaction.reserved(), ExitStack() as cleanup:
        writer = Writer(transaction, cleanup)
        yield writer
        writer.finish()


class Writer:
    def __init__(self, transaction: Transaction, cleanup: ExitStack) -> None:
        self.state = begin_change(transaction)
        if self.state.analyzer_name is None:
            write_settings(transaction, None, DEFAULT_ANALYZER)
            self.state = read_state(transaction)
        self.transaction = transaction
        self._cleanup = cleanup
        self._batches = Batches(transaction, self.state)
        self._limit = FIRST_BATCH_BYTES
        self._bulk = False
        self._start_batch()

    def put(self, key: str, records: Sequence[Record], origin: Origin | None = None) -> None:
        """Make `records` all that `key` stands for: one document, its passages, or nothing."""
        self._pending.pop(key, None)
        for passage in self._passages.pop(key, ()):
            self._pending.pop(passage, None)
        self._replaced.add(key)
        for record in records:
            if record.source is not None:
                if record.key != key:
                    self._claim(record)
                self._passages.setdefault(record.source, []).append(record.key)
            self.append(record, origin)

    def _claim(self, passage: Record) -> None:
        """A passage's id is made up, so it must not replace a document that merely has the same."""
        if passage.key in self._pending:
            raise _taken(passage.key)
        self._claimed.add(passage.key)

    def append(self, record: Record, origin: Origin | None) -> None:
        """Add a document that replaces none."""
        body, cells, texts = record.body, attribute_cells(record), self._batches.texts(record.document, record.values)
        name, stamp = origin or (None, None)
        self._pending[record.key] = (record.key, body, record.source, name, stamp, texts, cells)
        # Text outside ASCII gives several times the tokens for each character.
        self._size += len(body) + 4 * len(cells) + (0 if body.isascii() else 4 * (len(body.encode()) - len(body)))
        if self._size >= self._limit:
            if not self._bulk:
                self._begin_bulk()
            self._limit = min(2 * self._limit, BATCH_BYTES)
            self._flush()

    def _begin_bulk(self) -> None:
        """Building the index of values anew pays where the store is smaller than even the first batch."""
        postponed = self.transaction.schema.attributes.indexes if self.state.doc_count < len(self._pending) else ()
        self._cleanup.enter_context(self.transaction.bulk([*postponed]))
        self._bulk = True

    def holders(self, keys: Iterable[str]) -> list[tuple[Any, ...]]:
        """The (id, key, source) of each stored document that has one of these ids, or is a passage of one."""
        return self.transaction.rows(_select_holders, keys=json_array(list(keys)))

    def remove(self, ids: Iterable[int]) -> None:
        batch: list[Stored] = []
        size = 0
        for page in pages_of(self.transaction, sorted(ids)):
            batch += page
            size += sum(len(each.body) + 4 * each.length for each in page)
            if size >= BATCH_BYTES:
                self._batches.remove(batch)
                batch, size = [], 0
        if batch:
            self._batches.remove(batch)

    def finish(self) -> None:
        self._flush()
        self._batches.finish()

    def _start_batch(self) -> None:
        self._pending: dict[str, Pending] = {}
        self._passages: dict[str, list[str]] = {}
        self._replaced: set[str] = set()
        self._claimed: set[str] = set()
        self._size = 0

    def _flush(self) -> None:
        pending, replaced, claimed = list(self._pending.values()), self._replaced, self._claimed
        self._start_batch()

        def make_room() -> None:
            held = self.holders(replaced | claimed)
            for _, key, source in held if claimed else ():
                if key in claimed and key not in replaced and source not in replaced:
                    raise _taken(key)
            self.remove(id_ for id_, key, source in held if key in replaced or source in replaced)

        if pending or replaced:
            self._batches.add(pending, make_room)


def _taken(key: str) -> DocumentError:
    return DocumentError(f"a passage would get the id {key!r}, which another document has; change that one's id")


def _select_holders(schema: Schema) -> Any:
    document = schema.documents.c
    found = sa.select(document.id, document.key, document.source)
    return sa.union(
        *(found.select_from(schema.looked_up(column, "keys")) for column in (document.key, document.source))
    )
