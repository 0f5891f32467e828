"""The words that documents really hold: those that begin with a prefix, and those a typo away."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import orjson
import sqlalchemy as sa

from searchstore import limits
from searchstore.analysis import spelling
from searchstore.analysis.korean.letters import KEYS, initials_pattern, is_hangul
from searchstore.analysis.korean.particles import without_particle
from searchstore.arrays import Ints, distinct, lookup, ranges, tally
from searchstore.database import Schema, Select
from searchstore.database.statements import json_array
from searchstore.index import Snapshot

ONE_EDIT_FROM, TWO_EDITS_FROM = 4, 8
"""Lengths, in keystrokes."""

_LAST = "\U0010ffff"
_WORD_BYTES = 200


@dataclass
class Shelf:
    """The words whose spellings share a beginning, in the order of those spellings. A word goes by its index here."""

    spellings: list[str]
    words: list[str]
    doc_freqs: Ints
    ids: Ints

    def beginning_with(self, prefixes: Iterable[str]) -> Ints:
        spellings, found = self.spellings, []
        for prefix in prefixes:
            if (at := bisect_left(spellings, prefix)) < len(spellings) and spellings[at].startswith(prefix):
                found.append((at, bisect_left(spellings, prefix + _LAST, at) - at))
        return distinct(ranges(*np.array(found, np.int64).reshape(-1, 2).T))

    def completing(self, typed: str) -> Ints:
        """Korean consonants alone, as in ㅅㅅㅈㅈ, stand for the syllables that they begin."""
        found = self.beginning_with([typed])
        if pattern := initials_pattern(typed):
            initialled = [n for n, word in enumerate(self.words) if pattern.match(word)]
            return distinct(np.concatenate([found, np.array(initialled, np.int64)]))
        return found

    @cached_property
    def by_length(self) -> dict[int, tuple[list[str], list[str]]]:
        """Spellings and their words. A Korean word also stands here without its particle."""
        pairs = [*zip(self.spellings, self.words, strict=True)]
        if pairs and is_hangul(self.words[0]):
            pairs += [(spelling(bare), word) for word in self.words if (bare := without_particle(word)) != word]
        rows: dict[int, tuple[list[str], list[str]]] = {}
        for spelled, word in pairs:
            spellings, words = rows.get(len(spelled)) or rows.setdefault(len(spelled), ([], []))
            spellings.append(spelled)
            words.append(word)
        return rows


def shelf_for(snapshot: Snapshot, typed: str) -> Shelf:
    """One that has every word that these keystrokes may begin."""
    whole_letter = ("shelf", typed[0]) in snapshot.cache.other or initials_pattern(typed)
    prefix = typed[0] if whole_letter else typed
    return snapshot.remembered(("shelf", prefix), lambda: _read_shelf(snapshot, prefix))


def counts_in(snapshot: Snapshot, ids: Ints, docs: Ints) -> Ints:
    """For each of these word ids, how many of these documents hold it."""
    lists = snapshot.transaction.rows(_select_word_lists, docs=json_array(docs))
    held, times = tally(np.frombuffer(b"".join([each for (each,) in lists]), "<u4").astype(np.int64))
    counts, (found, places) = np.zeros(len(ids), np.int64), lookup(ids, held)
    counts[found] = times[places]
    return counts


def frequencies(snapshot: Snapshot, words: list[str]) -> dict[str, int]:
    """The df of each of these words that exists, and of those that are spelled like them."""
    return {word: doc_freq for word, doc_freq, _ in spelled_as(snapshot, map(spelling, words))}


def spelled_as(snapshot: Snapshot, spellings: Iterable[str]) -> list[tuple[str, int, int]]:
    """Rows of a word, its df and its id."""
    return snapshot.transaction.rows(_select_spelled, spellings=json_array([*spellings]))


def allowed_edits(typed: str, edits: int | None) -> int:
    """None leaves it to the length. A word with digits is a code, in which a changed character means another thing."""
    if not 1 < len(typed) <= limits.TERM_CHARACTERS or any(map(str.isdigit, typed)) or not any(map(str.isalpha, typed)):
        return 0
    return (len(typed) >= ONE_EDIT_FROM) + (len(typed) >= TWO_EDITS_FROM) if edits is None else edits


def near_words(snapshot: Snapshot, word: str, edits: int | None) -> dict[str, int]:
    """Words with their distances. A typo in the first keystroke must be the only one."""
    near = near_spelling(snapshot, spelling(word), edits)
    if is_hangul(word) and 1 < len(bare := without_particle(word)) < len(word):
        near = near_spelling(snapshot, spelling(bare), edits) | near
    return near


def near_spelling(snapshot: Snapshot, typed: str, edits: int | None) -> dict[str, int]:
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    if not (edits := allowed_edits(typed, edits)):
        return {}
    near = {word: 1 for word, _, _ in spelled_as(snapshot, one_edit_from(typed, range(1)))}
    rows = shelf_for(snapshot, typed[0]).by_length
    for length in range(len(typed) - edits, len(typed) + edits + 1):
        spellings, words = rows.get(length, ([], []))
        for _, distance, n in process.extract(typed, spellings, scorer=OSA.distance, score_cutoff=edits, limit=None):
            near[words[n]] = min(int(distance), near.get(words[n], edits))
    return near


def one_edit_from(typed: str, places: range) -> Iterator[str]:
    """Each spelling with a key dropped, swapped with the next, changed or added, at one of these places."""
    keys = _alphabet(typed[-1])
    for at in places:
        head, here, tail = typed[:at], typed[at], typed[at + 1 :]
        yield from (head + tail, head + tail[:1] + here + tail[1:])
        yield from (head + key + rest for key in keys for rest in (tail, here + tail))


@lru_cache(256)
def _alphabet(letter: str) -> str:
    """The letters that share a block of 128 code points with this one, which is about a script."""
    block = ord(letter) & ~127
    letters = map(chr, range(block, block + 128))
    return KEYS if is_hangul(letter) else "".join(key for key in letters if key.isalpha() and not key.isupper())


def _read_shelf(snapshot: Snapshot, prefix: str) -> tuple[Shelf, int]:
    ((spellings, words, *numbers),) = snapshot.transaction.rows(_select_shelf, low=prefix, high=prefix + _LAST)
    spellings, words = (each.split("\n") if each else [] for each in (spellings, words))
    doc_freqs, ids = (np.array(orjson.loads(f"[{each or ''}]"), np.int64) for each in numbers)
    return Shelf(spellings, words, doc_freqs, ids), _WORD_BYTES * len(words)


def _select_shelf(schema: Schema) -> Select:
    word, joined = schema.words.c, schema.dialect.concatenated
    within = word.spelling.between(sa.bindparam("low", type_=sa.Text), sa.bindparam("high", type_=sa.Text))
    row = sa.select(schema.words).where(within).order_by(word.spelling, word.word).subquery().c
    return sa.select(joined(row.spelling, "\n"), joined(row.word, "\n"), joined(row.doc_freq, ","), joined(row.id, ","))


def _select_spelled(schema: Schema) -> Select:
    word = schema.words.c
    return sa.select(word.word, word.doc_freq, word.id).select_from(schema.looked_up(word.spelling, "spellings"))


def _select_word_lists(schema: Schema) -> Select:
    return sa.select(schema.term_lists.c.word_ids).select_from(schema.looked_up(schema.term_lists.c.doc_id, "docs"))
