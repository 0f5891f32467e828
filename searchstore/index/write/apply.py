"""Puts a batch of documents into every table, or takes one out. Lengths and document frequencies are kept here.

A change to a df is gathered until the write ends, so that a long load touches each row of `terms` once.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import orjson
import sqlalchemy as sa

from searchstore.analysis import spelling
from searchstore.arrays import NO_IDS, Ints, distinct, tally
from searchstore.database import Schema, Select, Transaction
from searchstore.database.dialect import Columns
from searchstore.database.statements import constant, json_array
from searchstore.index import State, blocks
from searchstore.index.state import damaged
from searchstore.index.write import packing
from searchstore.index.write.attributes import Cells, attribute_columns
from searchstore.index.write.inversion import Holdings, Sections, Texts, holdings, invert, refuse_costly, tokenize
from searchstore.index.write.vocabulary import Numbering, Vocabulary
from searchstore.tables import WORD_ID

VOCABULARY_TOKENS = 1_000_000
"""A vocabulary of this size takes about 200 MB. A write then saves it and begins another."""
REMOVED_IDS = 2_000_000
_ROWS_AT_ONCE = 50_000


@dataclass
class Batch:
    """Documents on their way in, as columns."""

    rows: dict[str, list[Any]]
    """The columns of `documents`, but for the lengths."""
    texts: Texts
    attributes: list[Cells]


@dataclass
class _FrequencyChanges:
    """For one of `terms` and `words`."""

    added: Ints = field(default_factory=lambda: NO_IDS)
    """How many more documents hold each, by the vocabulary's numbers."""
    removed: list[Ints] = field(default_factory=list)
    """An id for each document that no longer holds it."""

    def add(self, held: Holdings) -> None:
        counts = np.bincount(held.numbers, minlength=len(self.added))
        counts[: len(self.added)] += self.added
        self.added = counts


class Changes:
    """All that one write does to the tables."""

    def __init__(self, transaction: Transaction, state: State) -> None:
        self._transaction, self._schema, self._state = transaction, transaction.schema, state
        self._vocabulary: Vocabulary | None = None  # A delete needs none, and so no analyzer.
        self._terms, self._words = _FrequencyChanges(), _FrequencyChanges()
        self._doc_count = 0
        self._field_doc_counts: Counter[int] = Counter()
        self._field_lengths: Counter[int] = Counter()

    def add(self, batch: Batch, make_room: Callable[[], None]) -> None:
        """`make_room` removes what these documents replace."""
        insert, schema = self._transaction.insert, self._schema
        vocabulary = self._vocabulary = self._vocabulary or Vocabulary(self._transaction, self._state.analyzer)

        # All that needs no database comes first, because the last batch may still be on its way there.
        doc_ids = np.array(batch.rows["id"], np.int64)
        if is_new := doc_ids[0] > self._state.last_doc_id:  # What was once accepted can always be rebuilt.
            refuse_costly(batch.rows["key"], batch.texts)
        sections, tokens = tokenize(vocabulary, batch.texts)
        lengths = np.bincount(sections.docs, sections.lengths, len(doc_ids)).astype(np.int64)
        terms, words = holdings(sections, tokens)
        attributes = attribute_columns(batch.attributes, doc_ids)
        make_room()
        term_ids, word_ids = vocabulary.terms.assign_ids(), vocabulary.words.assign_ids()

        rows: Columns = {**batch.rows, "length": lengths}
        if is_new:
            insert(schema.documents, _without_empty(rows))
        else:  # A rebuild leaves each row in its place, since deleting it could cascade to an application's rows.
            insert(schema.documents, rows, replace=("length", "source", "body"))
        insert(schema.attributes, _without_empty(attributes))
        filled = Sections(*(column[sections.lengths > 0] for column in sections))
        insert(schema.lengths, {"doc_id": doc_ids[filled.docs], "field_id": filled.field_ids, "length": filled.lengths})
        term_lists = [*map(json_array, _by_document(terms, term_ids, len(doc_ids)))]
        word_lists = [*map(bytearray, _by_document(words, word_ids.astype(WORD_ID), len(doc_ids)))]
        insert(schema.term_lists, {"doc_id": doc_ids, "term_ids": term_lists, "word_ids": word_lists})
        postings = invert(tokens, term_ids)
        packing.append(self._transaction, postings, sections, doc_ids, lengths)
        insert(
            schema.postings,
            {
                "term_id": postings.term_ids,
                "doc_id": doc_ids[sections.docs].take(postings.sections),
                "field_id": sections.field_ids.take(postings.sections),
                "term_freq": postings.term_freqs,
            },
        )

        self._terms.add(terms)
        self._words.add(words)
        self._count(len(doc_ids), filled.field_ids, filled.lengths, +1)

    def remove(self, doc_ids: list[int]) -> None:
        """Each document lists what it put in, and exactly that is taken out."""
        transaction, ids = self._transaction, json_array(doc_ids)
        if len(lists := transaction.rows(_select_term_lists, ids=ids)) != len(doc_ids):
            raise damaged(transaction)
        owners, term_lists, word_lists = zip(*lists, strict=True)
        held = [orjson.loads(each) for each in term_lists]
        term_ids = np.array([id_ for each in held for id_ in each], np.int64)
        pairs = np.sort(term_ids << 32 | np.array(owners).repeat([*map(len, held)]))
        packing.remove(transaction, pairs)
        transaction.change(_delete_postings, pairs=json_array(pairs))
        field_ids, lengths = np.array(transaction.rows(_take_lengths, ids=ids), np.int64).reshape(-1, 2).T
        for table in ("term_lists", "attributes", "vectors", "documents"):
            transaction.change(delete_by_document, table, ids=ids)

        self._terms.removed.append(term_ids)
        self._words.removed.append(np.frombuffer(b"".join(word_lists), WORD_ID))
        self._count(len(doc_ids), field_ids, lengths, -1)

    def bound_memory(self) -> None:
        """Between two batches, save the gathered changes if there are many."""
        many_removed = sum(map(len, self._terms.removed)) > REMOVED_IDS
        if many_removed or (self._vocabulary and self._vocabulary.size > VOCABULARY_TOKENS):
            self._save_doc_freqs()

    def finish(self, last_doc_id: int) -> None:
        self._save_doc_freqs()
        for id_, documents in self._field_doc_counts.items():
            self._transaction.change(_update_field, field=id_, documents=documents, length=self._field_lengths[id_])
        length = self._field_lengths.total()
        self._transaction.change(_update_totals, documents=self._doc_count, length=length, last=last_doc_id)

    def _count(self, documents: int, field_ids: Ints, lengths: Ints, sign: int) -> None:
        self._doc_count += sign * documents
        doc_counts, totals = np.bincount(field_ids), np.bincount(field_ids, lengths)
        for id_ in doc_counts.nonzero()[0].tolist():
            self._field_doc_counts[id_] += sign * int(doc_counts[id_])
            self._field_lengths[id_] += sign * int(totals[id_])

    def _save_doc_freqs(self) -> None:
        """INSERT … ON CONFLICT DO UPDATE SET doc_freq = doc_freq + excluded.doc_freq, and then the removals."""
        if vocabulary := self._vocabulary:
            upsert, schema = self._transaction.insert, self._schema
            for ids, terms, counts in _pages(vocabulary.terms, self._terms.added, by_text=False):
                upsert(schema.terms, {"id": ids, "term": terms, "doc_freq": counts}, add_to=("doc_freq",))
            for ids, words, counts in _pages(vocabulary.words, self._words.added, by_text=True):
                columns: Columns = {"spelling": [*map(spelling, words)], "word": words, "doc_freq": counts, "id": ids}
                upsert(schema.words, columns, add_to=("doc_freq",))
        self._vocabulary, self._terms.added, self._words.added = None, NO_IDS, NO_IDS
        self._subtract_doc_freqs()

    def _subtract_doc_freqs(self) -> None:
        """A term or a word that no document is left with is dropped."""
        for table, changes in (("terms", self._terms), ("words", self._words)):
            if changes.removed:
                ids, counts = tally(np.concatenate(changes.removed))
                for count in distinct(counts).tolist():
                    self._transaction.change(_subtract, table, ids=json_array(ids[counts == count]), count=count)
                self._transaction.change(_delete_unused, table, ids=json_array(ids))
                changes.removed = []


def _without_empty(columns: Columns) -> Columns:
    """A column that is all NULL is quicker left out."""
    return {name: cells for name, cells in columns.items() if not isinstance(cells, list) or _has_values(cells)}


def _has_values(cells: list[Any]) -> bool:
    return not cells or cells[0] is not None or cells.count(None) < len(cells)


def _by_document(held: Holdings, ids: Ints, documents: int) -> Iterator[Ints]:
    listed = ids.take(held.numbers)
    return (listed[start:end] for start, end in pairwise(held.docs.searchsorted(np.arange(documents + 1)).tolist()))


def _pages(numbering: Numbering, counts: Ints, by_text: bool) -> Iterator[tuple[Ints, list[str], Ints]]:
    """Ids, texts and counts, in about the order of the table's key, in which rows are inserted fastest."""
    texts, numbers = list(numbering), counts.nonzero()[0].tolist()
    if by_text:
        numbers.sort(key=texts.__getitem__)
    for start in range(0, len(numbers), _ROWS_AT_ONCE):
        page = numbers[start : start + _ROWS_AT_ONCE]
        yield numbering.ids[page], [texts[n] for n in page], counts[page]


def _subtract(schema: Schema, name: str) -> sa.Update:
    table = getattr(schema, name)
    lowered = {"doc_freq": table.c.doc_freq - sa.bindparam("count")}
    return sa.update(table).where(schema.among(table.c.id, "ids")).values(lowered)


def _delete_unused(schema: Schema, name: str) -> sa.Delete:
    table = getattr(schema, name)
    return sa.delete(table).where(schema.among(table.c.id, "ids"), table.c.doc_freq <= 0)


def _update_field(schema: Schema) -> sa.Update:
    return _update_counts(schema.fields).where(schema.fields.c.id == sa.bindparam("field"))


def _update_totals(schema: Schema) -> sa.Update:
    return _update_counts(schema.store).values(last_doc_id=sa.bindparam("last"))


def _update_counts(table: sa.Table) -> sa.Update:
    return table.update().values(
        doc_count=table.c.doc_count + sa.bindparam("documents"),
        total_length=table.c.total_length + sa.bindparam("length"),
    )


def _select_term_lists(schema: Schema) -> Select:
    return sa.select(schema.term_lists).select_from(schema.looked_up(schema.term_lists.c.doc_id, "ids"))


def _take_lengths(schema: Schema) -> Any:
    return delete_by_document(schema, "lengths").returning(schema.lengths.c.field_id, schema.lengths.c.length)


def _delete_postings(schema: Schema) -> sa.Delete:
    pairs, pair = schema.dialect.elements(sa.bindparam("pairs", type_=sa.Text), sa.BigInteger)
    halves = (pair.bitwise_rshift(constant(32)), pair.bitwise_and(constant(blocks.OPEN)))
    wanted = sa.select(*(sa.cast(half, sa.BigInteger) for half in halves)).select_from(pairs)
    return schema.postings.delete().where(sa.tuple_(schema.postings.c.term_id, schema.postings.c.doc_id).in_(wanted))


def delete_by_document(schema: Schema, name: str) -> sa.Delete:
    """Each of these tables has the document's id as its first column."""
    table = getattr(schema, name)
    return sa.delete(table).where(schema.among(table.c[0], "ids"))
