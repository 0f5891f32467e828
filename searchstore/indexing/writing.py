"""Adds and removes documents in batches, keeping every table and total exact."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import orjson
import sqlalchemy as sa

from searchstore import limits
from searchstore.analysis import DEFAULT_ANALYZER, spelling
from searchstore.arrays import Ints, run_starts
from searchstore.database import Schema, Select, Transaction
from searchstore.database.schema import json_array
from searchstore.documents import Document, Record, flatten, searched_texts
from searchstore.errors import DatabaseError, DocumentError
from searchstore.index import Field, blocks
from searchstore.index.reader import Stored, stored_pages
from searchstore.index.settings import write_settings
from searchstore.index.state import begin_change, read_state
from searchstore.indexing import lists
from searchstore.indexing.attributes import attribute_columns
from searchstore.indexing.inversion import Inverted, Tokens, invert, tokenize
from searchstore.indexing.vocabulary import Vocabulary

BATCH_BYTES = 12_000_000
VOCABULARY_TOKENS = 1_500_000


class Origin(NamedTuple):
    """The folder or table that a document mirrors, and what its file or row looked like then."""

    name: str
    stamp: str


@contextmanager
def open_writer(transaction: Transaction) -> Iterator["Writer"]:
    """What the writer is given takes effect by the end of the block."""
    with ExitStack() as stack:
        opened = Writer(transaction, stack)
        yield opened
        opened.flush()


class Writer:
    def __init__(self, transaction: Transaction, cleanup: ExitStack) -> None:
        state = begin_change(transaction)
        if state.analyzer_name is None:
            write_settings(transaction, None, DEFAULT_ANALYZER)
            state = read_state(transaction)
        transaction.has_writer = True
        cleanup.callback(setattr, transaction, "has_writer", False)
        self.state = state
        self._transaction = transaction
        self._cleanup = cleanup
        self._db = transaction.schema
        self._fields = dict(state.fields)
        self._last_doc_id = state.last_doc_id
        self._last_term_id: int = transaction.rows(_select_last_term_id)[0][0] or 0
        self._vocabulary = Vocabulary(state.analyzer)
        self._bulk = False
        self._start_batch()

    def put(self, key: str, records: Sequence[Record], origin: Origin | None = None) -> None:
        """Make `records` all that `key` stands for: one document, its passages, or nothing."""
        for earlier in (key, *self._passages.pop(key, ())):
            self._records.pop(earlier, None)
        self._replaced.add(key)
        for record in records:
            self._replaced.add(record.key)
            if record.source is not None:
                self._passages.setdefault(record.source, []).append(record.key)
            self.append(record, origin)

    def append(self, record: Record, origin: Origin | None) -> None:
        """Add a document that replaces none."""
        self._records[record.key] = (record, origin)
        # Text outside ASCII gives several times the tokens for each character.
        extra = 0 if record.body.isascii() else 4 * (len(record.body.encode()) - len(record.body))
        self._size += len(record.body) + extra + 20 * sum(map(len, record.values.values()))
        if self._size >= BATCH_BYTES:
            self.flush()

    def holders(self, keys: Iterable[str]) -> list[tuple[Any, ...]]:
        """The (id, key, source) of each stored document that has one of these ids, or is a passage of one."""
        return self._transaction.rows(_select_holders, keys=json_array(list(keys)))

    def remove(self, ids: Iterable[int]) -> None:
        batch: list[Stored] = []
        size = 0
        for page in stored_pages(self._transaction, sorted(ids)):
            batch += page
            size += sum(len(each.body) + 4 * each.length for each in page)
            if size >= BATCH_BYTES:
                self._remove(batch)
                batch, size = [], 0
        if batch:
            self._remove(batch)

    def _start_batch(self) -> None:
        self._records: dict[str, tuple[Record, Origin | None]] = {}
        self._passages: dict[str, list[str]] = {}
        self._replaced: set[str] = set()
        self._size = 0

    def flush(self) -> None:
        pending, replaced = list(self._records.values()), self._replaced
        if self._size >= BATCH_BYTES // 20 and not self._bulk:
            self._bulk = True
            self._cleanup.enter_context(self._transaction.bulk())
        self._start_batch()
        if not replaced and not pending:
            return
        if len(self._vocabulary.token_terms) > VOCABULARY_TOKENS:
            self._vocabulary = Vocabulary(self.state.analyzer)
        # All that needs no database comes first, because the last batch may still be on its way there.
        records = [record for record, _ in pending]
        tokens = tokenize(self._vocabulary, (self._texts(record.document, record.values) for record in records))
        attributes = attribute_columns(records, self._last_doc_id + 1)
        words = self._word_columns(tokens, 1)
        self.remove(row[0] for row in self.holders(replaced))
        if records:
            self._add(records, [origin for _, origin in pending], tokens, attributes, words)

    def _add(
        self,
        records: list[Record],
        origins: list[Origin | None],
        tokens: Tokens,
        attributes: dict[str, list[Any]],
        words: dict[str, Any],
    ) -> None:
        transaction, db, first = self._transaction, self._db, self._last_doc_id + 1
        self._last_doc_id += len(records)
        if self._last_doc_id >= blocks.OPEN:
            raise DatabaseError(f"{transaction.name} has used up its document ids; copy it to a new store")
        self._last_term_id = self._vocabulary.resolve(transaction, self._last_term_id)
        documents: dict[str, Any] = {
            "id": range(first, first + len(records)),
            "key": [record.key for record in records],
            "length": tokens.lengths,
            "body": [record.body for record in records],
        }
        optional = {
            "source": [record.source for record in records],
            "origin": [origin and origin.name for origin in origins],
            "stamp": [origin and origin.stamp for origin in origins],
        }
        transaction.insert(db.documents, documents | {name: cells for name, cells in optional.items() if any(cells)})
        transaction.insert(db.attributes, attributes)
        transaction.insert(db.words, words, add_to=["doc_freq"])

        batch = invert(tokens, self._vocabulary.term_ids)
        self._count_terms(batch, 1)
        weights = np.array([0, *(field.weight for field in self._fields.values())])
        lists.append(transaction, batch, first, tokens.lengths, weights)
        postings = {"term_id": batch.term_ids, "doc_id": batch.docs + first, "field_id": batch.field_ids}
        transaction.insert(db.postings, postings | {"term_freq": batch.term_freqs})
        transaction.change(_update_totals, documents=len(records), length=len(tokens.docs), last=self._last_doc_id)

    def _remove(self, stored: list[Stored]) -> None:
        """Analyze the documents again to learn what they put in, and take exactly that out."""
        transaction, ids = self._transaction, np.array([each.id for each in stored], np.int64)
        documents: Iterator[Document] = (orjson.loads(each.body) for each in stored)
        tokens = tokenize(self._vocabulary, (self._texts(document, flatten(document)) for document in documents))
        self._last_term_id = self._vocabulary.resolve(transaction, self._last_term_id)
        batch = invert(tokens, self._vocabulary.term_ids)
        pairs = batch.term_ids[batch.entry_starts] << 32 | ids[batch.docs[batch.entry_starts]]

        removed = sum(row[0] for row in transaction.rows(_delete_postings, pairs=json_array(pairs)))
        if not removed == len(tokens.docs) == sum(each.length for each in stored):
            raise DatabaseError(f"the index of {transaction.name} is damaged; run `searchstore check --repair`")
        lists.remove(transaction, pairs)
        transaction.change(_delete_unused_terms, ids=json_array(self._count_terms(batch, -1)))
        words = self._word_columns(tokens, -1)
        transaction.insert(self._db.words, words, add_to=["doc_freq"])
        transaction.change(_delete_unused_words, spellings=json_array(words["spelling"]))
        transaction.change(_delete_attributes, ids=json_array(ids))
        transaction.change(_delete_documents, ids=json_array(ids))
        transaction.change(_update_totals, documents=-len(stored), length=-removed, last=self._last_doc_id)

    def _texts(self, document: Document, values: dict[str, list[Any]]) -> list[tuple[int, str]]:
        fields = self._fields
        texts = searched_texts(document, values, self.state.declared)
        numbered = [((fields.get(name) or self._new_field(name)).id, text) for name, text in texts]
        numbered.sort(key=itemgetter(0))
        return numbered

    def _new_field(self, name: str) -> Field:
        if len(self._fields) >= limits.FIELDS:
            raise DocumentError(
                f"the key {name!r} would pass the limit of {limits.FIELDS:,} searched fields; name those to search"
            )
        field = self._fields[name] = Field(len(self._fields) + 1, 1.0)
        self._transaction.insert(self._db.fields, {"id": [field.id], "name": [name], "weight": [field.weight]})
        return field

    def _count_terms(self, batch: Inverted, sign: int) -> Ints:
        """Change `doc_freq` by the batch's share. Returns the ids of its terms."""
        entry_terms = batch.term_ids[batch.entry_starts]
        starts = run_starts(entry_terms).nonzero()[0]
        ids, known = entry_terms[starts], self._vocabulary.term_ids
        by_id = known.argsort()
        names = list(self._vocabulary.terms)
        terms = [names[n] for n in by_id[known.searchsorted(ids, sorter=by_id)].tolist()]
        columns = {"id": ids, "term": terms, "doc_freq": sign * np.diff(starts, append=len(entry_terms))}
        self._transaction.insert(self._db.terms, columns, add_to=["doc_freq"])  # type: ignore[arg-type, unused-ignore]
        return ids

    def _word_columns(self, tokens: Tokens, sign: int) -> dict[str, Any]:
        names, present = list(self._vocabulary.words), tokens.word_freqs.nonzero()[0]
        words = [names[n] for n in present.tolist()]
        order = sorted(range(len(words)), key=words.__getitem__)  # Near the table's order, which inserts faster.
        words = [words[n] for n in order]
        return {
            "spelling": [*map(spelling, words)],
            "word": words,
            "doc_freq": sign * tokens.word_freqs[present][order],
        }


def _select_last_term_id(db: Schema) -> Select:
    return sa.select(sa.func.max(db.terms.c.id))


def _select_holders(db: Schema) -> Any:
    document = db.documents.c
    keys, key = db.dialect.elements(sa.bindparam("keys", type_=sa.Text), sa.Text)
    found = sa.select(document.id, document.key, document.source)
    joins = (db.dialect.join_in_order(keys, db.documents, column == key) for column in (document.key, document.source))
    return sa.union(*(found.select_from(join) for join in joins))


def _update_totals(db: Schema) -> sa.Update:
    return db.store.update().values(
        doc_count=db.store.c.doc_count + sa.bindparam("documents"),
        total_length=db.store.c.total_length + sa.bindparam("length"),
        last_doc_id=sa.bindparam("last"),
    )


def _delete_postings(db: Schema) -> Any:
    pairs, pair = db.dialect.elements(sa.bindparam("pairs", type_=sa.Text), sa.BigInteger)
    halves = (pair.bitwise_rshift(sa.literal_column("32")), pair.bitwise_and(sa.literal_column(str(blocks.OPEN))))
    wanted = sa.select(*(sa.cast(half, sa.BigInteger) for half in halves)).select_from(pairs)
    posting = db.postings.c
    return (
        db.postings.delete().where(sa.tuple_(posting.term_id, posting.doc_id).in_(wanted)).returning(posting.term_freq)
    )


def _delete_unused_terms(db: Schema) -> sa.Delete:
    return db.terms.delete().where(db.among(db.terms.c.id, "ids"), db.terms.c.doc_freq <= 0)


def _delete_unused_words(db: Schema) -> sa.Delete:
    return db.words.delete().where(db.among(db.words.c.spelling, "spellings"), db.words.c.doc_freq <= 0)


def _delete_attributes(db: Schema) -> sa.Delete:
    return db.attributes.delete().where(db.among(db.attributes.c.doc_id, "ids"))


def _delete_documents(db: Schema) -> sa.Delete:
    return db.documents.delete().where(db.among(db.documents.c.id, "ids"))
