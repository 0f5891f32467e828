"""The vocabulary in memory, a beginning at a time, for completions and typos."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
import sqlalchemy as sa

from searchstore.analysis import spelling
from searchstore.analysis.korean.letters import initials_pattern, is_hangul
from searchstore.analysis.korean.particles import without_particle
from searchstore.arrays import Ints, as_ids, distinct, from_text
from searchstore.database import Schema, Select
from searchstore.database.statements import json_array
from searchstore.index import Snapshot, State
from searchstore.kernel.spellings import Lines, Spellings
from searchstore.kernel.term_lists import count_each, unpack_words

_LAST = "\U0010ffff"
_WORD_BYTES = 100
_MOST_ADDED = 200
"""The words of more new documents than these take as long to read as all those of a letter do."""


@dataclass
class Lexicon:
    """The words whose spellings share a beginning, in the order of those spellings. A word goes by its index here."""

    spellings: Spellings
    words: Lines
    doc_freqs: Ints
    ids: Ints

    def beginning_with(self, typed: str) -> Ints:
        found = self.spellings.beginning_with(typed)
        return np.arange(found.start, found.stop)

    def completing(self, typed: str) -> Ints:
        """The words that these keystrokes begin. Korean consonants alone, as in ㅅㅅㅈㅈ, stand for syllables."""
        found = self.beginning_with(typed)
        if pattern := initials_pattern(typed):
            initialled = as_ids(n for n, word in enumerate(self.words) if pattern.match(word))
            return distinct(np.concatenate([found, initialled]))
        return found

    def beginning_near(self, typed: str) -> Ints:
        """The words that these keystrokes begin, with one typo at the most."""
        return np.frombuffer(self.spellings.beginning_near(typed), np.int64)

    def near(self, typed: str, edits: int) -> dict[str, int]:
        """The words that are at most this many typos away, with how many. A Korean one may drop its particle."""
        found = {self.words[n]: distance for n, distance in self.spellings.near(typed, edits).items()}
        if is_hangul(typed):
            stems, indexes = self._stems
            for n, distance in stems.near(typed, edits).items():
                word = self.words[indexes[n]]
                found[word] = min(distance, found.get(word, edits))
        return found

    @cached_property
    def _stems(self) -> tuple[Spellings, list[int]]:
        """The spellings of the words that have a particle, without it, and the indexes of those words."""
        bare = ((without_particle(word), word, n) for n, word in enumerate(self.words))
        ordered = sorted((spelling(stem), n) for stem, word, n in bare if stem != word)
        return Spellings(_joined([each for each, _ in ordered])), [n for _, n in ordered]

    @classmethod
    def of(cls, rows: Iterable[tuple[str, int, int]]) -> Lexicon:
        """From rows of a word, its df and its id."""
        ordered = sorted((spelling(word), id_, word, doc_freq) for word, doc_freq, id_ in rows)
        spellings, ids, words, doc_freqs = ([row[n] for row in ordered] for n in range(4))
        numbers = np.array(doc_freqs, np.int64), np.array(ids, np.int64)
        return cls(Spellings(_joined(spellings)), Lines(_joined(words)), *numbers)


def _joined(lines: list[Any]) -> str | None:
    return "\n".join(lines) if lines else None


class _Kept(NamedTuple):
    """A whole letter's lexicon, and the state of the store when it was read."""

    lexicon: Lexicon
    state: State


def lexicon_for(snapshot: Snapshot, typed: str) -> Lexicon:
    """A lexicon that has every word that these keystrokes may begin."""
    kept = snapshot.cache.epoch.get(("letter", typed[0]))
    if kept and kept.state.text_version == snapshot.state.text_version:
        return cast(Lexicon, kept.lexicon)
    prefix = typed[0] if initials_pattern(typed) else typed
    if len(prefix) > 1 or not snapshot.transaction.committed:
        return snapshot.remembered(("lexicon", prefix), lambda: _read(snapshot, prefix))
    lexicon, size = _read(snapshot, prefix)
    snapshot.cache.put(snapshot.cache.epoch, ("letter", prefix), _Kept(lexicon, snapshot.state), size)
    return lexicon


def lexicons_holding(snapshot: Snapshot, letter: str) -> list[Lexicon]:
    """The letter's lexicon, or after a few writes the earlier one and the words added since, which is far quicker.

    Two lexicons may have words that are gone, and their frequencies are out of date.
    """
    kept = snapshot.cache.epoch.get(("letter", letter))
    state = snapshot.state
    if not kept or kept.state.text_version == state.text_version or kept.state.changes > state.changes:
        return [lexicon_for(snapshot, letter)]
    after = kept.state.last_doc_id
    if state.last_doc_id - after > _MOST_ADDED:
        return [lexicon_for(snapshot, letter)]
    added = snapshot.remembered(("added", after), lambda: _added_words(snapshot, after))
    return [kept.lexicon, Lexicon.of(added.get(letter, ()))]


def lexicon_near(snapshot: Snapshot, typed: str) -> Lexicon:
    """A lexicon that has every word that these keystrokes begin, with at most one typo after the first."""
    lexicons = lexicons_holding(snapshot, typed[0])
    if len(lexicons) == 1:
        return lexicons[0]
    spellings = {each for lexicon in lexicons for each in lexicon.spellings.at(lexicon.beginning_near(typed).tolist())}
    return Lexicon.of(spelled_as(snapshot, spellings))


def words_beginning(snapshot: Snapshot, prefixes: list[str]) -> list[str]:
    """The words whose spellings begin in one of these ways."""
    ((words,),) = snapshot.transaction.rows(_select_beginning, prefixes=json_array(prefixes), last=_LAST)
    return words.split("\n") if words else []


def counts_in(snapshot: Snapshot, ids: Ints, docs: Ints) -> Ints:
    """For each of these word ids, how many of these documents hold it."""

    def read() -> tuple[array[int], int]:
        lists = snapshot.transaction.rows(_select_word_lists, docs=json_array(docs))
        held = unpack_words([each for (each,) in lists])
        return held, held.itemsize * len(held)

    held = snapshot.remembered(("words of", docs.tobytes()), read)  # Each keystroke of a word asks for the same.
    return np.frombuffer(count_each(ids.data, held), np.int64)


def frequencies(snapshot: Snapshot, words: list[str]) -> dict[str, int]:
    """The df of each of these words that exists, and of those that are spelled like them."""
    letters = "".join(words)
    are_spellings = letters.isascii() and letters.isalpha() and letters.islower()
    rows = spelled_as(snapshot, words if are_spellings else map(spelling, words))
    return {word: doc_freq for word, doc_freq, _ in rows}


def spelled_as(snapshot: Snapshot, spellings: Iterable[str]) -> list[tuple[str, int, int]]:
    """Rows of a word, its df and its id."""
    return snapshot.transaction.rows(_select_spelled, spellings=json_array([*spellings]))


def _added_words(snapshot: Snapshot, after: int) -> tuple[dict[str, list[tuple[str, int, int]]], int]:
    """The words of the documents that came after this id, by their first keystroke, and their bytes."""
    lists = [each for (each,) in snapshot.transaction.rows(_select_later_lists, after=after)]
    found: dict[str, list[tuple[str, int, int]]] = {}
    for row in snapshot.transaction.rows(_select_by_id, ids=json_array(sorted(set(unpack_words(lists))))):
        found.setdefault(spelling(row[0])[:1], []).append(row)
    return found, _WORD_BYTES * sum(map(len, found.values()))


def _read(snapshot: Snapshot, prefix: str) -> tuple[Lexicon, int]:
    """The words that begin so, and their size in bytes."""
    ((spellings, words, doc_freqs, ids),) = snapshot.transaction.rows(_select_lexicon, low=prefix, high=prefix + _LAST)
    lexicon = Lexicon(Spellings(spellings), Lines(words), from_text(doc_freqs), from_text(ids))
    return lexicon, _WORD_BYTES * len(lexicon.words)


def _select_lexicon(schema: Schema) -> Select:
    word = schema.words.c
    joined = schema.dialect.concatenated
    within = word.spelling.between(sa.bindparam("low", type_=sa.Text), sa.bindparam("high", type_=sa.Text))
    row = schema.dialect.in_key_order(sa.select(schema.words).where(within), word.spelling, word.id).subquery().c
    return sa.select(joined(row.spelling, "\n"), joined(row.word, "\n"), joined(row.doc_freq, ","), joined(row.id, ","))


def _select_spelled(schema: Schema) -> Select:
    word = schema.words.c
    return sa.select(word.word, word.doc_freq, word.id).select_from(schema.looked_up(word.spelling, "spellings"))


def _select_later_lists(schema: Schema) -> Select:
    return sa.select(schema.term_lists.c.word_ids).where(schema.term_lists.c.doc_id > sa.bindparam("after"))


def _select_by_id(schema: Schema) -> Select:
    word = schema.words.c
    return sa.select(word.word, word.doc_freq, word.id).select_from(schema.looked_up(word.id, "ids"))


def _select_beginning(schema: Schema) -> Select:
    word = schema.words.c
    prefixes, prefix = schema.dialect.elements(sa.bindparam("prefixes", type_=sa.Text), sa.Text())
    begins_so = word.spelling.between(prefix, prefix.concat(sa.bindparam("last", type_=sa.Text)))
    found = schema.dialect.join_in_order(prefixes, schema.words, begins_so)
    return sa.select(schema.dialect.concatenated(word.word, "\n")).select_from(found)


def _select_word_lists(schema: Schema) -> Select:
    return sa.select(schema.term_lists.c.word_ids).select_from(schema.looked_up(schema.term_lists.c.doc_id, "docs"))
