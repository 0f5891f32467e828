"""Gathers documents into batches, and decides what each replaces."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Protocol

import sqlalchemy as sa

from searchstore import limits
from searchstore.database import Schema, Select, Transaction
from searchstore.database.statements import json_array
from searchstore.documents import VECTOR, Record, own_vector
from searchstore.errors import BusyError, DatabaseError, DocumentError, InputError
from searchstore.fields import MOST_NESTED_FIELDS, NAMING_WEIGHT, is_naming
from searchstore.index.postings import OPEN
from searchstore.index.provenance import dimensions_of
from searchstore.index.scope import Scope, refuse_outside, refuse_unindexed
from searchstore.index.settings import Settings, insert_field, write_settings
from searchstore.index.state import State, begin_change, read_state
from searchstore.index.stored import NO_KEYS, Origin, holders_of
from searchstore.index.write.apply import Changes
from searchstore.index.write.batch import Batch
from searchstore.index.write.inversion import refuse_costly
from searchstore.index.write.vocabulary import Vocabulary
from searchstore.semantic.embedder import Embedded, embedded_as

BATCH_BYTES = 10_000_000
FIRST_BATCH_BYTES = 2_000_000
"""Batches start small and double, so that the database is not kept waiting for the first."""
_DOCUMENTS_PER_TURN = 48
"""This many take about a millisecond, after which the database's thread gets a turn."""
_BYTES_PER_TOKEN = 6


@contextmanager
def open_writer(
    transaction: Transaction, vocabulary: Vocabulary | None = None, scope: Scope | None = None
) -> Iterator[Writer]:
    """What the writer is given takes effect by the end of the block."""
    with transaction.reserved(), ExitStack() as cleanup:
        writer = Writer(transaction, cleanup, vocabulary, scope)
        yield writer
        writer.finish()


class Sink(Protocol):
    """Takes a user's documents. It may gather them first, and take the writers' lock later."""

    state: State

    def put(
        self, key: str, records: Sequence[Record], origin: Origin | None = None, expected: Origin | None = None
    ) -> None: ...

    def locked(self) -> Writer:
        """Take the lock, and return the writer with all that has been put."""


class Writer:
    def __init__(
        self, transaction: Transaction, cleanup: ExitStack, vocabulary: Vocabulary | None, scope: Scope | None
    ) -> None:
        self.state = begin_change(transaction)
        if self.state.analyzer_name is None:
            write_settings(transaction, self.state, Settings())
            self.state = read_state(transaction)
        self.transaction = transaction
        self._cleanup = cleanup
        self._scope = scope
        if scope:
            refuse_unindexed(scope, self.state.rules)
        self._changes = Changes(transaction, self.state, vocabulary)
        self._field_ids = {name: field.id for name, field in self.state.fields.items()}
        self._last_doc_id = self.state.last_doc_id
        self._limit = FIRST_BATCH_BYTES
        self._bulk = False
        self._unchecked: list[int] = []
        """The ids of the documents that have been written under a scope."""
        self.replaced_count = 0
        """How many calls to `put` have replaced something."""
        self._start_batch()

    def put(
        self, key: str, records: Sequence[Record], origin: Origin | None = None, expected: Origin | None = None
    ) -> None:
        """Make `records` all that `key` stands for: one document, its passages, or nothing.

        The result is that of one write for each call. So where a call concerns passages that are still in the batch,
        the batch is written first. With an `origin`, it is an error to replace a document that has another, or
        one to which `update` has added keys since it was read as `expected`.
        """
        is_whole = len(records) == 1 and records[0].key == key
        claims = () if is_whole else [record.key for record in records if record.key != key]
        if key in self._sources or key in self._claimed or (claims and not self._replaced.isdisjoint(claims)):
            self.flush()
        if key in self._batch.ids:
            self._batch.drop(key)
            self.replaced_count += 1
        self._replaced.add(key)
        if origin:
            self._takers[key] = origin, expected
        for record in records:
            if record.key != key:
                self._claimed[record.key] = key
            if record.source is not None:
                self._sources.add(record.source)
            self.append(record, origin)

    def append(self, record: Record, origin: Origin | None, doc_id: int | None = None) -> None:
        """Add a document that replaces none. A rebuild gives each the id that it had, in rising order."""
        rules = self.state.rules
        body = record.body
        searched = rules.texts(record.values)
        if doc_id is None:
            if len(body) > limits.PAIRED_CHARACTERS:  # What was once accepted can always be rebuilt.
                refuse_costly(record.key, [text for _, text in searched])
            if VECTOR in record.document and (vector := own_vector(record.document)):
                record.embedded = embedded_as(vector)
            doc_id = self._last_doc_id = self._last_doc_id + 1
        for key, _ in searched:
            if key not in self._field_of_key:
                self._add_field(key)
        self._batch.add(doc_id, record, origin, rules.indexed(record.values), searched, self._field_of_key)
        if not doc_id % _DOCUMENTS_PER_TURN:
            self.transaction.give_way()
        if self._batch.size >= self._limit:
            if not self._bulk:
                self._begin_bulk()
            self._limit = min(2 * self._limit, BATCH_BYTES)
            self.flush()

    def locked(self) -> Writer:
        return self

    def remove(self, ids: Iterable[int]) -> None:
        ids = sorted(ids)
        refuse_outside(self.transaction, self._scope, ids, "a document is outside the scope")
        for batch in self._in_batches(ids):
            self._changes.remove(batch)
            self._changes.bound_memory()

    def finish(self) -> None:
        self.flush()
        self._changes.finish(self._last_doc_id)
        if self._unchecked:  # A later document of this write may have replaced one of them.
            kept = [id_ for id_, _ in self.transaction.rows(_select_lengths, ids=json_array(self._unchecked))]
            refuse_outside(self.transaction, self._scope, kept, "a document does not pass the scope's filter")

    def _in_batches(self, ids: list[int]) -> Iterator[list[int]]:
        batch = []
        size = 0
        for id_, length in self.transaction.rows(_select_lengths, ids=json_array(ids)) if ids else ():
            batch.append(id_)
            size += _BYTES_PER_TOKEN * (length + 1)
            if size >= BATCH_BYTES:
                yield batch
                batch = []
                size = 0
        if batch:
            yield batch

    def _add_field(self, key: str) -> None:
        """Give a key a field of its own, or a share in another."""
        crowded = len(self._field_ids) >= MOST_NESTED_FIELDS
        name = self.state.rules.field_of(key, self._field_ids) if crowded or self.state.rules.declared else key
        if name not in self._field_ids:
            if len(self._field_ids) >= limits.FIELDS:
                raise DocumentError(
                    f"the key {name!r} would pass the limit of {limits.FIELDS:,} searched fields; "
                    "name those to search, or compact the store"
                )
            id_ = self._field_ids[name] = min({*range(len(self._field_ids) + 1)} - {*self._field_ids.values()})
            insert_field(self.transaction, id_, name, NAMING_WEIGHT if is_naming(name) else 1.0)
        self._field_of_key[key] = self._field_ids[name]

    def _begin_bulk(self) -> None:
        """Turn to the ways of a large load. Building indexes anew pays where the store is smaller than one batch."""
        schema = self.transaction.schema
        is_small = self.state.doc_count < len(self._batch.ids)
        postponed = [*schema.attributes.indexes, *schema.words.indexes] if is_small else []
        # `postings` is left out, since full pages there would slow every later add.
        fresh = [schema.attributes, schema.blocks, schema.lengths, schema.words]
        self._cleanup.enter_context(self.transaction.bulk(postponed, fresh))
        self._bulk = True

    def _start_batch(self) -> None:
        self._batch = Batch()
        self._field_of_key = dict(self._field_ids)
        """A key may share another's field. There can be any number of those, so they are kept for one batch."""
        self._replaced: set[str] = set()
        self._takers: dict[str, tuple[Origin, Origin | None]] = {}
        self._sources: set[str] = set()
        """Those of the passages in the batch."""
        self._claimed: dict[str, str] = {}
        """The ids that were made up for passages, each with its source."""

    def flush(self) -> None:
        """Write the batch that has been gathered."""
        batch = self._batch
        replaced = self._replaced
        claimed = self._claimed
        takers = self._takers
        self._start_batch()

        def make_room() -> None:
            held = holders_of(self.transaction, replaced | claimed.keys())
            refuse_outside(
                self.transaction, self._scope, [each.id for each in held], "an id is taken outside the scope"
            )
            self.replaced_count += len(replaced & {name for each in held for name in (each.key, each.source)})
            for each in held:
                if each.origin and (taker := takers.get(each.key) or takers.get(each.source or "")):
                    _check_taker(each.key, each.origin, *taker)
                if each.key in claimed and each.source not in replaced:
                    raise DocumentError(
                        f"a passage would get the id {each.key!r}, which another document has; change that one's id"
                    )
            for ids in self._in_batches(sorted(e.id for e in held if e.key in replaced or e.source in replaced)):
                self._changes.remove(ids)

        if self._last_doc_id >= OPEN:
            raise DatabaseError(f"{self.transaction.name} has used up its document ids; copy it to a new store")
        self._changes.bound_memory()
        if batch.ids:
            self._changes.add(batch, make_room)
            insert_vectors(self.transaction, self.state, batch.vectors.items())
            self._unchecked += batch.ids.values() if self._scope else ()
        elif replaced:
            make_room()


type Writing = Callable[[], AbstractContextManager[Sink]]
"""Opens a write of a user's documents, with whatever the store does to those before it takes the lock."""


def refuse_taking(key: str, owner: str, taker: str) -> None:
    if owner != taker:
        raise InputError(
            f"{taker} gives the id {key!r}, which belongs to {owner}, so nothing was changed; "
            "--id-prefix keeps the ids of two tables apart"
        )


def _check_taker(key: str, owner: Origin, taker: Origin, expected: Origin | None) -> None:
    refuse_taking(key, owner.name, taker.name)
    if expected and expected.added_keys == NO_KEYS != owner.added_keys:
        raise BusyError(f"document {key!r} was updated during this sync, which is undone; try again")


def insert_vectors(transaction: Transaction, state: State, documents: Iterable[tuple[int, Embedded]]) -> None:
    rows = [(id_, part, each.digest, vector) for id_, each in documents for part, vector in enumerate(each.vectors)]
    if rows:
        dimensions = dimensions_of(transaction, state) or len(rows[0][-1])
        for size in {len(row[-1]) for row in rows} - {dimensions}:
            raise DocumentError(f"a {VECTOR} has {size} numbers, and the store's vectors have {dimensions}")
        table = transaction.schema.vectors
        transaction.insert(table, dict(zip(table.c.keys(), zip(*rows, strict=True), strict=True)))


def _select_lengths(schema: Schema) -> Select:
    document = schema.documents.c
    return sa.select(document.id, document.length).select_from(schema.looked_up(document.id, "ids"))
