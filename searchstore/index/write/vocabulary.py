"""Analyzes each distinct chunk of text once, and numbers what it finds, so that the rest is array work."""

from array import array
from collections.abc import Sequence
from itertools import islice

import numpy as np
import sqlalchemy as sa

from searchstore.analysis import Analyzer, spelling
from searchstore.arrays import NO_IDS, Ints
from searchstore.database import Schema, Select, Transaction
from searchstore.database.statements import json_array
from searchstore.index.blocks import ITEM_GAP, POSITION_SHIFT
from searchstore.index.write.lexemes import Chunks

_ANALYZED_AT_ONCE = 2_000
_ROWS_AT_ONCE = 50_000


class Vocabulary:
    """It lasts no longer than one write, so a rollback cannot leave it stale.

    It also gathers the changes to each `doc_freq`, so that a long write touches a row of `terms` or `words` once.
    """

    def __init__(self, transaction: Transaction, analyzer: Analyzer) -> None:
        self.chunk_widths = array("i", [ITEM_GAP])
        """The first is END's, which parts the items of a list."""
        self.chunk_tokens = array("i", [0, 0])
        """Chunk n has the tokens from chunk_tokens[n] up to chunk_tokens[n + 1]."""
        self.token_terms = array("i")
        self.token_words = array("i")
        self.token_places = array("i")
        self._transaction = transaction
        self._analyzer = analyzer
        self._chunks = Chunks()
        self._terms: dict[str, int] = {}
        self._words: dict[str, int] = {"": 0}
        self._term_ids = self._term_changes = self._word_changes = NO_IDS
        self._last_id: int = transaction.rows(_select_last_id)[0][0] or 0
        self._has_stored_terms = self._last_id > 0

    def number(self, texts: Sequence[str]) -> Ints:
        """The numbers of the texts' chunks, with END after each text."""
        numbers, new = self._chunks.number(self._analyzer.chunked(" \0 ".join([*texts, ""])))
        for start in range(0, len(new), _ANALYZED_AT_ONCE):
            self._analyze(b" ".join(new[start : start + _ANALYZED_AT_ONCE]).decode().split(" "))
        return numbers

    def _analyze(self, chunks: list[str]) -> None:
        analyzer, places = self._analyzer, self.token_places
        terms, words = [], []
        for chunk in chunks:
            if plain := analyzer.plain(chunk):
                terms.append(plain[0])
                words.append(plain[1])
                places.append(0)
                end = 1
            else:
                end = 0
                for written in analyzer.words(chunk):
                    start = end
                    for term, position, width, _, _, word in analyzer.tokens(written):
                        terms.append(term)
                        words.append(word)
                        places.append((start + position) << POSITION_SHIFT | width - 1)
                        end = start + position + width
            self.chunk_widths.append(end)
            self.chunk_tokens.append(len(places))
        words = [term if term == word else word for term, word in zip(terms, words, strict=True)]  # One copy of each.
        for column, numbers, found in ((self.token_terms, self._terms, terms), (self.token_words, self._words, words)):
            column.fromlist([numbers.setdefault(each, len(numbers)) for each in found])

    def term_ids(self) -> Ints:
        """For each term here, its id in `terms`, or the one that it will get."""
        known = len(self._term_ids)
        ids = np.zeros(len(self._terms) - known, np.int64)
        if len(ids) and self._has_stored_terms:
            new = json_array(list(islice(self._terms, known, None)))
            for term, id_ in self._transaction.rows(_select_ids, terms=new):
                ids[self._terms[term] - known] = id_
        unknown = (ids == 0).nonzero()[0]
        ids[unknown] = np.arange(self._last_id + 1, self._last_id + 1 + len(unknown))
        self._last_id += len(unknown)
        self._term_ids = np.concatenate([self._term_ids, ids])
        return self._term_ids

    def count(self, term_changes: Ints, word_changes: Ints) -> None:
        """Note changes to document frequencies. Both arrays go by the numbers here."""
        self._term_changes = _added(self._term_changes, term_changes)
        self._word_changes = _added(self._word_changes, word_changes)

    def save(self) -> None:
        """Write the changes, and drop the rows that no document is left with. This ends the vocabulary's life."""
        del self._chunks
        transaction, schema = self._transaction, self._transaction.schema
        terms, changed = list(self._terms), self._term_changes.nonzero()[0]
        for start in range(0, len(changed), _ROWS_AT_ONCE):
            some = changed[start : start + _ROWS_AT_ONCE]
            ids, changes = self._term_ids[some], self._term_changes[some]
            columns = {"id": ids, "term": [terms[n] for n in some.tolist()], "doc_freq": changes}
            transaction.insert(schema.terms, columns, ("doc_freq",))  # type: ignore[arg-type]
            if changes.min() < 0:
                transaction.change(_delete_unused_terms, ids=json_array(ids[changes < 0]))

        words = list(self._words)
        ordered = sorted(self._word_changes.nonzero()[0].tolist(), key=words.__getitem__)  # This inserts faster.
        for start in range(0, len(ordered), _ROWS_AT_ONCE):
            numbers = ordered[start : start + _ROWS_AT_ONCE]
            written, changes = [words[n] for n in numbers], self._word_changes[numbers]
            spellings = [*map(spelling, written)]
            transaction.insert(
                schema.words, {"spelling": spellings, "word": written, "doc_freq": changes}, ("doc_freq",)
            )
            if changes.min() < 0:
                transaction.change(_delete_unused_words, spellings=json_array(spellings))


def _added(total: Ints, changes: Ints) -> Ints:
    longer, shorter = (total, changes) if len(total) > len(changes) else (changes, total)
    longer[: len(shorter)] += shorter
    return longer


def _select_last_id(schema: Schema) -> Select:
    return sa.select(sa.func.max(schema.terms.c.id))


def _select_ids(schema: Schema) -> Select:
    return sa.select(schema.terms.c.term, schema.terms.c.id).select_from(schema.looked_up(schema.terms.c.term, "terms"))


def _delete_unused_terms(schema: Schema) -> sa.Delete:
    return schema.terms.delete().where(schema.among(schema.terms.c.id, "ids"), schema.terms.c.doc_freq <= 0)


def _delete_unused_words(schema: Schema) -> sa.Delete:
    return schema.words.delete().where(schema.among(schema.words.c.spelling, "spellings"), schema.words.c.doc_freq <= 0)
