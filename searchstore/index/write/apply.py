"""Puts a batch of documents into every table, or takes one out."""

from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np
import sqlalchemy as sa

from searchstore.database import Schema, Select, Transaction
from searchstore.database.dialect import Columns
from searchstore.database.statements import constant, json_array
from searchstore.index import State
from searchstore.index.edits import note_edits
from searchstore.index.postings import OPEN
from searchstore.index.state import damaged
from searchstore.index.write import packing
from searchstore.index.write.batch import Batch
from searchstore.index.write.df_and_lengths import DocFreqs, Lengths
from searchstore.index.write.inversion import holdings, invert, tokenize
from searchstore.index.write.vocabulary import Vocabulary
from searchstore.kernel import term_lists

VOCABULARY_TOKENS = 1_000_000
"""A vocabulary of this size takes about 200 MB. A write then saves it and begins another."""
REMOVED_IDS = 2_000_000


class Changes:
    """All that one write does to the tables."""

    def __init__(self, transaction: Transaction, state: State, vocabulary: Vocabulary | None) -> None:
        """`vocabulary` may have analyzed some of the text already. A delete needs none, and so no analyzer."""
        self._transaction = transaction
        self._schema = transaction.schema
        self._state = state
        self._prepared = vocabulary if vocabulary and vocabulary.analyzer is state.analyzer else None
        """It waits for the first batch, so that `bound_memory` cannot drop it unused."""
        self._vocabulary: Vocabulary | None = None
        self._doc_freqs = DocFreqs(transaction)
        self._lengths = Lengths(transaction)

    def add(self, batch: Batch, make_room: Callable[[], None]) -> None:
        """`make_room` removes what these documents replace."""
        insert = self._transaction.insert
        schema = self._schema
        vocabulary = self._vocabulary = self._vocabulary or self._prepared or Vocabulary(self._state.analyzer)
        self._prepared = None

        # All that needs no database comes first, because the last batch may still be on its way there.
        doc_ids = np.array([*batch.ids.values()], np.int64)
        is_new = doc_ids[0] > self._state.last_doc_id
        sections, tokens = tokenize(vocabulary, batch.texts())
        lengths = Lengths.of_documents(sections, len(doc_ids))
        terms, words = holdings(sections, tokens)
        make_room()
        term_ids, word_ids = vocabulary.assign_ids(self._transaction, terms.numbers, words.numbers)

        rows: Columns = {**batch.rows(), "length": lengths}
        if is_new:
            insert(schema.documents, _without_empty(rows))
        else:  # A rebuild leaves each row in its place, since deleting it could cascade to an application's rows.
            insert(schema.documents, rows, replace=("length", "source", "body"))
        insert(schema.attributes, batch.attributes())
        self._lengths.add(doc_ids, sections)
        self._doc_freqs.add(terms, words)
        cuts = terms.docs.searchsorted(np.arange(len(doc_ids) + 1))
        packed_terms = term_lists.pack_terms(term_ids.take(terms.numbers).astype(np.int32).data, cuts.data)
        pairs = np.sort(words.docs.astype(np.int64) << 32 | word_ids.take(words.numbers))
        cuts = words.docs.searchsorted(np.arange(len(doc_ids) + 1))
        packed_words = term_lists.pack_words(pairs.astype(np.int32).data, cuts.data)
        insert(schema.term_lists, {"doc_id": doc_ids, "term_ids": packed_terms, "word_ids": packed_words})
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

    def remove(self, doc_ids: list[int]) -> None:
        """Each document lists what it put in, and exactly that is taken out."""
        transaction = self._transaction
        ids = json_array(doc_ids)
        lists = transaction.rows(_select_term_lists, ids=ids)
        if len(lists) != len(doc_ids):
            raise damaged(transaction)
        owners, packed_terms, packed_words = zip(*lists, strict=True)
        held = [*map(term_lists.unpack_terms, packed_terms)]
        term_ids = np.array([*chain(*held)], np.int64)
        pairs = np.sort(term_ids << 32 | np.array(owners).repeat([*map(len, held)]))
        note_edits(transaction, doc_ids)
        packing.remove(transaction, pairs, doc_ids)
        transaction.change(_delete_postings, pairs=json_array(pairs))
        self._lengths.remove(doc_ids)
        self._doc_freqs.remove(term_ids, np.frombuffer(term_lists.unpack_words([*packed_words]), np.int64))
        for table in ("term_lists", "attributes", "vectors", "documents"):
            transaction.change(delete_by_document, table, ids=ids)

    def bound_memory(self) -> None:
        """Between two batches, save the gathered changes if there are many."""
        is_full = self._vocabulary and self._vocabulary.size > VOCABULARY_TOKENS
        if is_full or self._doc_freqs.removed_ids > REMOVED_IDS:
            self._doc_freqs.save(self._vocabulary)
            self._vocabulary = None

    def finish(self, last_doc_id: int) -> None:
        self._doc_freqs.save(self._vocabulary)
        self._lengths.save_totals(last_doc_id)


def _without_empty(columns: Columns) -> Columns:
    """A column that is all NULL is quicker left out."""
    return {name: cells for name, cells in columns.items() if not isinstance(cells, list) or _has_values(cells)}


def _has_values(cells: list[Any]) -> bool:
    return not cells or cells[0] is not None or cells.count(None) < len(cells)


def _select_term_lists(schema: Schema) -> Select:
    return sa.select(schema.term_lists).select_from(schema.looked_up(schema.term_lists.c.doc_id, "ids"))


def _delete_postings(schema: Schema) -> sa.Delete:
    pairs, pair = schema.dialect.elements(sa.bindparam("pairs", type_=sa.Text), sa.BigInteger)
    halves = (pair.bitwise_rshift(constant(32)), pair.bitwise_and(constant(OPEN)))
    wanted = sa.select(*(sa.cast(half, sa.BigInteger) for half in halves)).select_from(pairs)
    return schema.postings.delete().where(sa.tuple_(schema.postings.c.term_id, schema.postings.c.doc_id).in_(wanted))


def delete_by_document(schema: Schema, name: str) -> sa.Delete:
    """Each of these tables has the document's id as its first column."""
    table = getattr(schema, name)
    return sa.delete(table).where(schema.among(table.c[0], "ids"))
