"""Puts a batch of documents into every table, or takes one out."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
import sqlalchemy as sa

from searchstore import limits
from searchstore.database import Schema, Transaction
from searchstore.database.statements import constant, json_array
from searchstore.documents import Document, flatten, searched_texts
from searchstore.errors import DatabaseError, DocumentError
from searchstore.index import Field, State, blocks
from searchstore.index.state import damaged, weights_by_id
from searchstore.index.stored import Stored, decoded
from searchstore.index.write import packing
from searchstore.index.write.attributes import attribute_columns
from searchstore.index.write.inversion import Inverted, Texts, Tokens, invert, tokenize
from searchstore.index.write.vocabulary import Vocabulary

VOCABULARY_TOKENS = 800_000

Pending: TypeAlias = tuple[str, str, str | None, str | None, str | None, Texts, tuple[Any, ...]]
"""Key, body, source, origin, stamp, texts and attribute cells. The garbage collector passes over plain tuples."""


class Batches:
    def __init__(self, transaction: Transaction, state: State) -> None:
        self._transaction = transaction
        self._state = state
        self._fields = dict(state.fields)
        self._last_doc_id = state.last_doc_id
        self._documents = self._length = 0
        self._vocabulary = Vocabulary(transaction, state.analyzer)

    def texts(self, document: Document, values: dict[str, list[Any]]) -> Texts:
        numbered: list[int | str] = []
        for name, text in searched_texts(document, values, self._state.declared):
            numbered += (self._fields.get(name) or self._new_field(name)).id, text
        return tuple(numbered)

    def add(self, pending: Sequence[Pending], make_room: Callable[[], None]) -> None:
        """`make_room` removes what these documents replace."""
        if not pending:
            make_room()
            return
        transaction, schema, first = self._transaction, self._transaction.schema, self._last_doc_id + 1
        self._last_doc_id += len(pending)
        if self._last_doc_id >= blocks.OPEN:
            raise DatabaseError(f"{transaction.name} has used up its document ids; copy it to a new store")
        if len(self._vocabulary.token_terms) > VOCABULARY_TOKENS:
            self._vocabulary.save()
            self._vocabulary = Vocabulary(transaction, self._state.analyzer)

        # All that needs no database comes first, because the last batch may still be on its way there.
        keys, bodies, sources, origins, stamps, texts, cells = ([*map(itemgetter(n), pending)] for n in range(7))
        tokens = tokenize(self._vocabulary, texts)
        documents = {"id": range(first, first + len(keys)), "key": keys, "length": tokens.lengths, "body": bodies}
        optional = {"source": sources, "origin": origins, "stamp": stamps}
        attributes = attribute_columns(cells, first)
        make_room()
        term_ids = self._vocabulary.term_ids()
        transaction.insert(schema.documents, documents | {name: each for name, each in optional.items() if any(each)})  # type: ignore[arg-type]
        transaction.insert(schema.attributes, attributes)

        batch = self._counted(tokens, invert(tokens, term_ids), 1)
        packing.append(transaction, batch, first, tokens.lengths, weights_by_id(self._fields))
        postings = {"term_id": batch.term_ids, "doc_id": batch.docs + np.int64(first), "field_id": batch.field_ids}
        transaction.insert(schema.postings, postings | {"term_freq": batch.term_freqs})

    def remove(self, stored: list[Stored]) -> None:
        """Analyze the documents again to learn what they put in, and take exactly that out."""
        transaction, ids = self._transaction, np.array([each.id for each in stored], np.int64)
        documents = (decoded(each.body) for each in stored)
        tokens = tokenize(self._vocabulary, [self.texts(document, flatten(document)) for document in documents])
        batch = self._counted(tokens, invert(tokens, self._vocabulary.term_ids()), -1)
        pairs = batch.term_ids[batch.entry_starts].astype(np.int64) << 32 | ids[batch.docs[batch.entry_starts]]
        removed = transaction.rows_changed(_delete_postings, pairs=json_array(pairs))
        if removed != len(batch.docs) or tokens.lengths.tolist() != [each.length for each in stored]:
            raise damaged(transaction)
        packing.remove(transaction, pairs)
        transaction.change(_delete_attributes, ids=json_array(ids))
        transaction.change(delete_documents, ids=json_array(ids))

    def finish(self) -> None:
        self._vocabulary.save()
        self._transaction.change(_update_totals, documents=self._documents, length=self._length, last=self._last_doc_id)

    def _counted(self, tokens: Tokens, batch: Inverted, sign: int) -> Inverted:
        self._documents += sign * len(tokens.lengths)
        self._length += sign * len(tokens.docs)
        self._vocabulary.count(sign * batch.doc_freqs, sign * tokens.word_freqs)
        return batch

    def _new_field(self, name: str) -> Field:
        if len(self._fields) >= limits.FIELDS:
            raise DocumentError(
                f"the key {name!r} would pass the limit of {limits.FIELDS:,} searched fields; "
                "name those to search, or compact the store"
            )
        field = self._fields[name] = Field(
            min({*range(1, len(self._fields) + 2)} - {id_ for id_, _ in self._fields.values()}), 1.0
        )
        self._transaction.insert(self._transaction.schema.fields, {"id": [field.id], "name": [name], "weight": [1.0]})
        return field


def _update_totals(schema: Schema) -> sa.Update:
    return schema.store.update().values(
        doc_count=schema.store.c.doc_count + sa.bindparam("documents"),
        total_length=schema.store.c.total_length + sa.bindparam("length"),
        last_doc_id=sa.bindparam("last"),
    )


def _delete_postings(schema: Schema) -> sa.Delete:
    pairs, pair = schema.dialect.elements(sa.bindparam("pairs", type_=sa.Text), sa.BigInteger)
    halves = (pair.bitwise_rshift(constant(32)), pair.bitwise_and(constant(blocks.OPEN)))
    wanted = sa.select(*(sa.cast(half, sa.BigInteger) for half in halves)).select_from(pairs)
    return schema.postings.delete().where(sa.tuple_(schema.postings.c.term_id, schema.postings.c.doc_id).in_(wanted))


def _delete_attributes(schema: Schema) -> sa.Delete:
    return schema.attributes.delete().where(schema.among(schema.attributes.c.doc_id, "ids"))


def delete_documents(schema: Schema) -> sa.Delete:
    return schema.documents.delete().where(schema.among(schema.documents.c.id, "ids"))
