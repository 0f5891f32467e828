"""Keeps the numbers that scores are made from exact: each term's df, each length, and the totals of the lengths.

A change to a df is gathered until the write ends, so that a long load touches each row of `terms` once.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sqlalchemy as sa

from searchstore.analysis import spelling
from searchstore.arrays import NO_IDS, Ints, distinct, tally
from searchstore.database import Schema, Transaction
from searchstore.database.dialect import Columns
from searchstore.database.statements import json_array
from searchstore.index.write.inversion import Holdings, Sections
from searchstore.index.write.vocabulary import Vocabulary

_ROWS_AT_ONCE = 50_000


@dataclass
class _Changes:
    """For one of `terms` and `words`."""

    added: Ints = field(default_factory=lambda: NO_IDS)
    """How many more documents hold each, by the vocabulary's numbers."""
    removed: list[Ints] = field(default_factory=list)
    """An id for each document that no longer holds it."""

    def add(self, held: Holdings) -> None:
        counts = np.bincount(held.numbers, minlength=len(self.added))
        counts[: len(self.added)] += self.added
        self.added = counts


class DocFreqs:
    """How many documents hold each term, and each word."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._terms = _Changes()
        self._words = _Changes()

    @property
    def removed_ids(self) -> int:
        return sum(map(len, self._terms.removed))

    def add(self, terms: Holdings, words: Holdings) -> None:
        self._terms.add(terms)
        self._words.add(words)

    def remove(self, term_ids: Ints, word_ids: Ints) -> None:
        self._terms.removed.append(term_ids)
        self._words.removed.append(word_ids)

    def save(self, vocabulary: Vocabulary | None) -> None:
        """The vocabulary is the one that numbered what was added."""
        if vocabulary:
            self._upsert(vocabulary)
        self._subtract("terms", self._terms)
        self._subtract("words", self._words)
        self._terms = _Changes()
        self._words = _Changes()

    def _upsert(self, vocabulary: Vocabulary) -> None:
        """INSERT … ON CONFLICT DO UPDATE SET doc_freq = doc_freq + excluded.doc_freq"""
        upsert = self._transaction.insert
        schema = self._transaction.schema
        terms = [*vocabulary.terms]
        words = [*vocabulary.words]
        counts = self._terms.added
        numbers = counts.nonzero()[0]
        for page in _pages(numbers[vocabulary.terms.ids[numbers].argsort()]):
            columns: Columns = {
                "id": vocabulary.terms.ids[page],
                "term": [terms[n] for n in page.tolist()],
                "doc_freq": counts[page],
            }
            upsert(schema.terms, columns, add_to=("doc_freq",))
        counts = self._words.added
        if not counts.any():
            return
        term_ids = vocabulary.terms_of_words()
        for page in _pages(np.array(sorted(counts.nonzero()[0].tolist(), key=words.__getitem__))):
            texts = [words[n] for n in page.tolist()]
            columns = {"spelling": [*map(spelling, texts)], "word": texts, "doc_freq": counts[page]}
            upsert(
                schema.words,
                {**columns, "id": vocabulary.words.ids[page], "term_id": term_ids[page]},
                add_to=("doc_freq",),
                replace=("term_id",),
            )

    def _subtract(self, table: str, changes: _Changes) -> None:
        """A term or a word that no document is left with is dropped."""
        if changes.removed:
            ids, counts = tally(np.concatenate(changes.removed))
            for count in distinct(counts).tolist():
                self._transaction.change(_lower_doc_freqs, table, ids=json_array(ids[counts == count]), count=count)
            self._transaction.change(_delete_unused, table, ids=json_array(ids))


class Lengths:
    """The rows of `lengths`, and their totals in `fields` and `store`."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._doc_count = 0
        self._field_doc_counts: Counter[int] = Counter()
        self._field_lengths: Counter[int] = Counter()

    @staticmethod
    def of_documents(sections: Sections, count: int) -> Ints:
        """A document's length is the sum of its fields' lengths."""
        return np.bincount(sections.docs, sections.lengths, count).astype(np.int64)

    def add(self, doc_ids: Ints, sections: Sections) -> None:
        docs, field_ids, lengths = (column[sections.lengths > 0] for column in sections)
        rows = {"doc_id": doc_ids[docs], "field_id": field_ids, "length": lengths}
        self._transaction.insert(self._transaction.schema.lengths, rows)
        self._count(len(doc_ids), field_ids, lengths, +1)

    def remove(self, doc_ids: list[int]) -> None:
        taken = self._transaction.rows(_take_lengths, ids=json_array(doc_ids))
        field_ids, lengths = np.array(taken, np.int64).reshape(-1, 2).T
        self._count(len(doc_ids), field_ids, lengths, -1)

    def save_totals(self, last_doc_id: int) -> None:
        for id_, documents in self._field_doc_counts.items():
            self._transaction.change(_update_field, field=id_, documents=documents, length=self._field_lengths[id_])
        length = self._field_lengths.total()
        self._transaction.change(_update_store, documents=self._doc_count, length=length, last=last_doc_id)

    def _count(self, documents: int, field_ids: Ints, lengths: Ints, sign: int) -> None:
        self._doc_count += sign * documents
        doc_counts = np.bincount(field_ids)
        totals = np.bincount(field_ids, lengths)
        for id_ in doc_counts.nonzero()[0].tolist():
            self._field_doc_counts[id_] += sign * int(doc_counts[id_])
            self._field_lengths[id_] += sign * int(totals[id_])


def _pages(numbers: Ints) -> Iterator[Ints]:
    """Rows are inserted fastest in the order of their table's key, in which these numbers come."""
    return (numbers[start : start + _ROWS_AT_ONCE] for start in range(0, len(numbers), _ROWS_AT_ONCE))


def _lower_doc_freqs(schema: Schema, name: str) -> sa.Update:
    table = getattr(schema, name)
    lowered = {"doc_freq": table.c.doc_freq - sa.bindparam("count")}
    return sa.update(table).where(schema.among(table.c.id, "ids")).values(lowered)


def _delete_unused(schema: Schema, name: str) -> sa.Delete:
    table = getattr(schema, name)
    return sa.delete(table).where(schema.among(table.c.id, "ids"), table.c.doc_freq <= 0)


def _take_lengths(schema: Schema) -> Any:
    row = schema.lengths.c
    return schema.lengths.delete().where(schema.among(row.doc_id, "ids")).returning(row.field_id, row.length)


def _update_field(schema: Schema) -> sa.Update:
    return _update_totals(schema.fields).where(schema.fields.c.id == sa.bindparam("field"))


def _update_store(schema: Schema) -> sa.Update:
    return _update_totals(schema.store).values(last_doc_id=sa.bindparam("last"), text_version=schema.store.c.version)


def _update_totals(table: sa.Table) -> sa.Update:
    return table.update().values(
        doc_count=table.c.doc_count + sa.bindparam("documents"),
        total_length=table.c.total_length + sa.bindparam("length"),
    )
