"""The words that documents really hold: how often, and which of them are a typo away from another."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product

import numpy as np
import sqlalchemy as sa

from searchstore import limits
from searchstore.analysis import spelling
from searchstore.analysis.korean.letters import KEYS, is_hangul
from searchstore.analysis.korean.particles import without_particle
from searchstore.arrays import Ints, lookup, tally
from searchstore.database import Schema, Select
from searchstore.database.statements import json_array
from searchstore.index import Snapshot
from searchstore.index.term_lists import unpack_words
from searchstore.search.spelling.shelves import shelves_holding, spelled_as

ONE_EDIT_FROM, TWO_EDITS_FROM = 4, 8
"""Lengths, in keystrokes."""


def counts_in(snapshot: Snapshot, ids: Ints, docs: Ints) -> Ints:
    """For each of these word ids, how many of these documents hold it."""
    lists = snapshot.transaction.rows(_select_word_lists, docs=json_array(docs))
    held, times = tally(unpack_words([each for (each,) in lists]))
    counts, (found, places) = np.zeros(len(ids), np.int64), lookup(ids, held)
    counts[found] = times[places]
    return counts


def frequencies(snapshot: Snapshot, words: list[str]) -> dict[str, int]:
    """The df of each of these words that exists, and of those that are spelled like them."""
    letters = "".join(words)
    are_spellings = letters.isascii() and letters.isalpha() and letters.islower()
    return {
        word: doc_freq for word, doc_freq, _ in spelled_as(snapshot, words if are_spellings else map(spelling, words))
    }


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
    shelves = shelves_holding(snapshot, typed[0])
    for shelf, length in product(shelves, range(len(typed) - edits, len(typed) + edits + 1)):
        spellings, indexes = shelf.of_length(length)
        for _, distance, n in process.extract(typed, spellings, scorer=OSA.distance, score_cutoff=edits, limit=None):
            word = shelf.words[indexes[n]]
            near[word] = min(int(distance), near.get(word, edits))
    held = frequencies(snapshot, [*near]) if shelves[1:] else near
    return {word: near[word] for word in sorted(near) if word in held}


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


def _select_word_lists(schema: Schema) -> Select:
    return sa.select(schema.term_lists.c.word_ids).select_from(schema.looked_up(schema.term_lists.c.doc_id, "docs"))
