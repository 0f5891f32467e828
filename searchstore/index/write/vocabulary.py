"""Analyzes each distinct lexeme once, and numbers what it finds, so that the rest of a write is array work."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

import numpy as np
import sqlalchemy as sa

from searchstore.analysis import Analyzer, spelling
from searchstore.arrays import NO_IDS, Ints
from searchstore.database import Schema, Select, Transaction
from searchstore.database.statements import json_array
from searchstore.kernel.blocks import ITEM_GAP
from searchstore.kernel.lexemes import Lexemes

END = 0
"""The number of the lexeme NUL, which no document holds and which can therefore end each text."""
POSITION_SHIFT = 3
NO_WORD = 0
"""The number, and the id, of the word of a token that is only a fragment."""

_LEXEME_BYTES_PER_TOKEN = 100
"""A token here takes about so much memory, so a lexeme of this size counts as one more."""


class Numbering[T](dict[T, int]):
    """Numbers things in the order in which they come."""

    def __missing__(self, key: T) -> int:
        number = self[key] = len(self)
        return number

    def numbers_of(self, keys: list[T]) -> list[int]:
        return [self.setdefault(key, len(self)) for key in keys]

    def since(self, count: int) -> list[T]:
        """Those that came after the first `count`."""
        return [*islice(reversed(self), len(self) - count)][::-1]


class TableRows(Numbering[str]):
    """Numbers the strings of `terms` or `words`, and knows the id that each has, or will get, in its table."""

    def __init__(self) -> None:
        self.ids: Ints = NO_IDS
        self._last_id: int | None = None
        self._were_any = False
        """Whether the table had rows before this write."""

    def assign_ids(
        self, last_id: Callable[[], int], stored: Callable[[list[str]], Iterable[tuple[str, int]]], uses: Ints
    ) -> Ints:
        """The functions read the table: its highest id, and the ids that it has for some strings.

        New strings that have the most `uses` get the lowest ids, which take the fewest bytes.
        """
        if self._last_id is None:
            self._last_id = last_id()
            self._were_any = self._last_id > 0
        known = len(self.ids)
        ids = np.zeros(len(self) - known, np.int64)
        if len(ids) and self._were_any:
            for text, id_ in stored(self.since(known)):
                if self.get(text, -1) >= known:
                    ids[self[text] - known] = id_
        unknown = (ids == 0).nonzero()[0]
        if len(unknown) > 1:
            unknown = unknown[np.argsort(-np.bincount(uses, minlength=len(self))[known + unknown], kind="stable")]
        ids[unknown] = np.arange(self._last_id + 1, self._last_id + 1 + len(unknown))
        self._last_id += len(unknown)
        self.ids = np.concatenate([self.ids, ids])
        return self.ids


class Vocabulary:
    """It serves one write, so a rollback cannot leave it stale. Until it assigns ids, it needs no database."""

    def __init__(self, analyzer: Analyzer) -> None:
        # These have an item for each lexeme. The first is END, which parts the items of a list.
        self.lexeme_widths = array("i", [ITEM_GAP])
        self.lexeme_tokens = array("i", [0, 0])
        """Lexeme n has the tokens from lexeme_tokens[n] up to lexeme_tokens[n + 1]."""
        # These have an item for each token of each lexeme.
        self.token_terms = array("i")
        self.token_words = array("i")
        self.token_places = array("i")
        """The position within the lexeme, and the width, packed as in an occurrence."""

        self.terms = TableRows()
        self.words = TableRows()
        self.words[""] = NO_WORD
        self.words.ids = np.array([NO_WORD])
        self.analyzer = analyzer
        self._lexemes = Numbering({b"\0": END})
        self._numbered = Lexemes(self._lexemes)
        self._lexeme_bytes = 0

    @property
    def size(self) -> int:
        """The memory that this takes, in tokens."""
        return len(self.token_terms) + self._lexeme_bytes // _LEXEME_BYTES_PER_TOKEN

    def number(self, texts: Sequence[str]) -> array[int]:
        """The numbers of the texts' lexemes, with END after each text."""
        known = len(self._lexemes)
        numbers = self._numbered.number(self.analyzer.lexemes(" \0 ".join([*texts, ""])))
        new = self._lexemes.since(known)
        self._lexeme_bytes += sum(map(len, new))
        self._analyze([*map(bytes.decode, new)])
        return numbers

    def terms_of_words(self) -> Ints:
        """By a word's number, the id of the first term that it came with."""
        ids = np.zeros(len(self.words), np.int64)
        terms = np.array(self.token_terms)[::-1]
        ids[np.array(self.token_words)[::-1]] = self.terms.ids.take(terms, mode="clip")
        return ids

    def assign_ids(self, transaction: Transaction, used_terms: Ints, used_words: Ints) -> tuple[Ints, Ints]:
        """The id of each term and of each word, by its number."""
        rows = transaction.rows
        term_ids = self.terms.assign_ids(
            lambda: rows(_select_last_id, "terms")[0][0] or 0,
            lambda new: rows(_select_term_ids, terms=json_array(new)),
            used_terms,
        )
        word_ids = self.words.assign_ids(
            lambda: rows(_select_last_id, "words")[0][0] or 0,
            lambda new: rows(_select_word_ids, spellings=json_array([*map(spelling, new)])),
            used_words,
        )
        return term_ids, word_ids

    def _analyze(self, lexemes: list[str]) -> None:
        analyzer = self.analyzer
        terms = []
        words = []
        places = []
        widths = []
        ends = []
        for lexeme, plain_term, plain_word in zip(lexemes, *analyzer.plain_each(lexemes), strict=True):
            if plain_term:
                terms.append(plain_term)
                words.append(plain_word)
                places.append(0)
                end = 1
            else:
                end = 0
                for written in analyzer.find_indexed(lexeme):
                    start = end
                    for term, position, width, _, _, word in analyzer.tokens(written[0]):
                        terms.append(term)
                        words.append(word)
                        places.append((start + position) << POSITION_SHIFT | width - 1)
                        end = start + position + width
            widths.append(end)
            ends.append(len(places))
        self.lexeme_widths.extend(widths)
        self.lexeme_tokens.extend([len(self.token_places) + end for end in ends])
        self.token_places.extend(places)
        self.token_terms.extend(self.terms.numbers_of(terms))
        self.token_words.extend(self.words.numbers_of(words))


def _select_last_id(schema: Schema, table: str) -> Select:
    return sa.select(sa.func.max(getattr(schema, table).c.id))


def _select_term_ids(schema: Schema) -> Select:
    term = schema.terms.c
    return sa.select(term.term, term.id).select_from(schema.looked_up(term.term, "terms"))


def _select_word_ids(schema: Schema) -> Select:
    word = schema.words.c
    return sa.select(word.word, word.id).select_from(schema.looked_up(word.spelling, "spellings"))
