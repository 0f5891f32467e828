"""Analyzes each distinct chunk of text once, and numbers what it finds, so that the rest is array work."""

from array import array

import numpy as np
import sqlalchemy as sa

from searchstore.analysis import Analyzer
from searchstore.arrays import Ints
from searchstore.database import Schema, Select, Transaction
from searchstore.database.schema import json_array
from searchstore.index.blocks import POSITION_SHIFT, WIDTH_SHIFT


class Vocabulary(dict[bytes, int]):
    """Maps a chunk to its number. It lasts no longer than one write, so a rollback cannot leave it stale."""

    def __init__(self, analyzer: Analyzer) -> None:
        self.analyzer = analyzer
        self.terms: dict[str, int] = {}
        self.words: dict[str, int] = {"": 0}
        self.term_ids: Ints = np.zeros(0, np.int64)
        """The id in `terms` of each term here, once `resolve` has run."""
        self.chunk_widths = array("i")
        self.chunk_tokens = array("i", [0])
        """Chunk n has the tokens from chunk_tokens[n] up to chunk_tokens[n + 1]."""
        self.token_terms = array("i")
        self.token_words = array("i")
        self.token_places = array("i")

    def __missing__(self, chunk: bytes) -> int:
        terms, words = self.terms, self.words
        end = 0
        for written in self.analyzer.words(chunk.decode()):
            start = end
            for term, position, width, _, _, word in self.analyzer.tokens(written):
                self.token_terms.append(terms.setdefault(term, len(terms)))
                self.token_words.append(words.setdefault(word, len(words)))
                self.token_places.append((start + position) << POSITION_SHIFT | (width - 1) << WIDTH_SHIFT)
                end = start + position + width
        self.chunk_widths.append(end)
        self.chunk_tokens.append(len(self.token_terms))
        number = self[chunk] = len(self)
        return number

    def resolve(self, transaction: Transaction, last_id: int) -> int:
        """Give each new term its stored id, or else one above `last_id`. Returns the last id now in use."""
        new = list(self.terms)[len(self.term_ids) :]
        ids = np.zeros(len(new), np.int64)
        if new and last_id:
            for term, id_ in transaction.rows(_select_term_ids, terms=json_array(new)):
                ids[self.terms[term] - len(self.term_ids)] = id_
        unknown = (ids == 0).nonzero()[0]
        ids[unknown] = np.arange(last_id + 1, last_id + 1 + len(unknown))
        self.term_ids = np.concatenate([self.term_ids, ids])
        return last_id + len(unknown)


def _select_term_ids(db: Schema) -> Select:
    wanted, term = db.dialect.elements(sa.bindparam("terms", type_=sa.Text), sa.Text)
    found = db.dialect.join_in_order(wanted, db.terms, db.terms.c.term == term)
    return sa.select(db.terms.c.term, db.terms.c.id).select_from(found)
