"""The vocabulary in memory, a beginning at a time, for completions and typos."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
import sqlalchemy as sa

from searchstore.analysis import spelling
from searchstore.analysis.korean.letters import initials_pattern, is_hangul
from searchstore.analysis.korean.particles import without_particle
from searchstore.arrays import Ints, distinct, from_text, ranges
from searchstore.database import Schema, Select
from searchstore.database.statements import json_array
from searchstore.index import Snapshot, State
from searchstore.index.term_lists import unpack_words

_LAST = "\U0010ffff"
_WORD_BYTES = 200
_MOST_ADDED = 200
"""The words of more new documents than these take as long to read as a letter's shelf does."""


@dataclass
class Shelf:
    """The words whose spellings share a beginning, in the order of those spellings. A word goes by its index here."""

    spellings: Sequence[str]
    words: Sequence[str]
    """These two are tuples, which the garbage collector soon passes over."""
    doc_freqs: Ints
    ids: Ints
    _by_length: dict[int, tuple[Sequence[str], Ints]] = field(default_factory=dict)

    def beginning_with(self, prefixes: Iterable[str]) -> Ints:
        spellings, found = self.spellings, []
        for prefix in prefixes:
            if (at := bisect_left(spellings, prefix)) < len(spellings) and spellings[at].startswith(prefix):
                found.append((at, bisect_left(spellings, prefix + _LAST, at) - at))
        if len(found) == 1:
            return np.arange(found[0][0], sum(found[0]))
        return distinct(ranges(*np.array(found, np.int64).reshape(-1, 2).T))

    def completing(self, typed: str) -> Ints:
        """Korean consonants alone, as in ㅅㅅㅈㅈ, stand for the syllables that they begin."""
        found = self.beginning_with([typed])
        if pattern := initials_pattern(typed):
            initialled = [n for n, word in enumerate(self.words) if pattern.match(word)]
            return distinct(np.concatenate([found, np.array(initialled, np.int64)]))
        return found

    def of_length(self, length: int) -> tuple[Sequence[str], Ints]:
        """The spellings that have so many keystrokes, and the indexes of their words."""
        if length not in self._by_length:
            spellings, lengths, indexes = self._forms
            chosen = (lengths == length).nonzero()[0]
            self._by_length[length] = tuple([spellings[n] for n in chosen.tolist()]), indexes[chosen]
        return self._by_length[length]

    @cached_property
    def _forms(self) -> tuple[Sequence[str], Ints, Ints]:
        """Spellings, their lengths and the indexes of their words. A Korean word also stands without its particle."""
        spellings, indexes = self.spellings, np.arange(len(self.words))
        if self.words and is_hangul(self.words[0]):
            bare = {n: stem for n, word in enumerate(self.words) if (stem := without_particle(word)) != word}
            spellings = (*spellings, *map(spelling, bare.values()))
            indexes = np.concatenate([indexes, np.array([*bare], np.int64)])
        return spellings, np.fromiter(map(len, spellings), np.int32, len(spellings)), indexes

    @classmethod
    def of(cls, rows: Iterable[tuple[str, int, int]]) -> Shelf:
        ordered = sorted((spelling(word), word, doc_freq, id_) for word, doc_freq, id_ in rows)
        spellings, words, doc_freqs, ids = ([row[n] for row in ordered] for n in range(4))
        return cls(spellings, words, np.array(doc_freqs, np.int64), np.array(ids, np.int64))  # type: ignore[arg-type]


class _Kept(NamedTuple):
    """A whole letter's shelf, and the state of the store when it was read."""

    shelf: Shelf
    state: State


def shelf_for(snapshot: Snapshot, typed: str) -> Shelf:
    """One that has every word that these keystrokes may begin."""
    if (
        kept := snapshot.cache.epoch.get(("letter", typed[0]))
    ) and kept.state.text_version == snapshot.state.text_version:
        return cast(Shelf, kept.shelf)
    if (prefix := typed[0] if initials_pattern(typed) else typed)[1:] or not snapshot.transaction.committed:
        return snapshot.remembered(
            ("shelf", prefix), lambda: (s := _read(snapshot, prefix), _WORD_BYTES * len(s.words))
        )
    shelf = _read(snapshot, prefix)
    snapshot.cache.put(
        snapshot.cache.epoch, ("letter", prefix), _Kept(shelf, snapshot.state), _WORD_BYTES * len(shelf.words)
    )
    return shelf


def shelves_holding(snapshot: Snapshot, letter: str) -> list[Shelf]:
    """The letter's shelf, or after a few writes the earlier one and the words added since, which is far quicker.

    Two shelves may have words that are gone, and their frequencies are out of date.
    """
    kept, state = snapshot.cache.epoch.get(("letter", letter)), snapshot.state
    if not kept or kept.state.text_version == state.text_version or kept.state.changes > state.changes:
        return [shelf_for(snapshot, letter)]
    if state.last_doc_id - (after := kept.state.last_doc_id) > _MOST_ADDED:
        return [shelf_for(snapshot, letter)]
    added = snapshot.remembered(
        ("added", after), lambda: (rows := _added_words(snapshot, after), _WORD_BYTES * len(rows))
    )
    return [kept.shelf, Shelf.of(added.get(letter, ()))]


def shelf_beginning(snapshot: Snapshot, prefixes: list[str]) -> Shelf:
    """One that has every word with one of these beginnings, which share their first letter."""
    shelves = shelves_holding(snapshot, prefixes[0][0])
    if not shelves[1:]:
        return shelves[0]
    spellings = {shelf.spellings[n] for shelf in shelves for n in shelf.beginning_with(prefixes).tolist()}
    return Shelf.of(spelled_as(snapshot, spellings))


def words_beginning(snapshot: Snapshot, prefix: str) -> Sequence[str]:
    """The words whose spelling begins so, without reading the rest of their shelf."""
    return _read(snapshot, prefix).words


def spelled_as(snapshot: Snapshot, spellings: Iterable[str]) -> list[tuple[str, int, int]]:
    """Rows of a word, its df and its id."""
    return snapshot.transaction.rows(_select_spelled, spellings=json_array([*spellings]))


def _added_words(snapshot: Snapshot, after: int) -> dict[str, list[tuple[str, int, int]]]:
    """The words of the documents that came after this id, by their first keystroke."""
    lists = [each for (each,) in snapshot.transaction.rows(_select_later_lists, after=after)]
    found: dict[str, list[tuple[str, int, int]]] = {}
    for row in snapshot.transaction.rows(_select_by_id, ids=json_array(distinct(unpack_words(lists)))):
        found.setdefault(spelling(row[0])[:1], []).append(row)
    return found


def _read(snapshot: Snapshot, prefix: str) -> Shelf:
    ((spellings, words, doc_freqs, ids),) = snapshot.transaction.rows(_select_shelf, low=prefix, high=prefix + _LAST)
    spellings, words = (tuple(each.split("\n")) if each else () for each in (spellings, words))
    return Shelf(spellings, words, from_text(doc_freqs), from_text(ids))


def _select_shelf(schema: Schema) -> Select:
    word, joined = schema.words.c, schema.dialect.concatenated
    within = word.spelling.between(sa.bindparam("low", type_=sa.Text), sa.bindparam("high", type_=sa.Text))
    row = schema.dialect.in_key_order(sa.select(schema.words).where(within), word.spelling, word.word).subquery().c
    return sa.select(joined(row.spelling, "\n"), joined(row.word, "\n"), joined(row.doc_freq, ","), joined(row.id, ","))


def _select_spelled(schema: Schema) -> Select:
    word = schema.words.c
    return sa.select(word.word, word.doc_freq, word.id).select_from(schema.looked_up(word.spelling, "spellings"))


def _select_later_lists(schema: Schema) -> Select:
    return sa.select(schema.term_lists.c.word_ids).where(schema.term_lists.c.doc_id > sa.bindparam("after"))


def _select_by_id(schema: Schema) -> Select:
    word = schema.words.c
    return sa.select(word.word, word.doc_freq, word.id).select_from(schema.looked_up(word.id, "ids"))
