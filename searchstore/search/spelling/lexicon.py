"""The words that documents really hold: those that begin with a prefix, and those a typo away."""

from typing import Any

import sqlalchemy as sa

from searchstore import limits
from searchstore.analysis import spelling
from searchstore.analysis.hangul import is_hangul, without_particle
from searchstore.database import Schema, Select
from searchstore.database.statements import json_array
from searchstore.index import Snapshot

ONE_EDIT_FROM, TWO_EDITS_FROM = 4, 8
"""Lengths, in keystrokes."""

_LAST = "\U0010ffff"


def expansions(index: Snapshot, word: str, prefix: bool, edits: int | None) -> list[tuple[str, ...]]:
    """The terms of each other word that a typed one may mean. There is no cap, so matches and counts stay exact."""
    complete, typed = index.state.analyzer.completion, spelling(word)
    paths = [complete(each, typed) for each in _beginning_with(index, typed)] if prefix and typed else []
    if edits != 0:
        paths += [complete(each, None) for each in near_words(index, word, edits)]
    return [path for path in dict.fromkeys(paths) if path]


def completions(index: Snapshot, prefix: str, limit: int | None) -> dict[str, int]:
    """Words with their document frequencies, the most frequent first."""
    typed = spelling(prefix)
    return dict(index.transaction.rows(_select_frequent, low=typed, high=typed + _LAST, limit=limit or 2**31 - 1))


def frequencies(index: Snapshot, words: list[str]) -> dict[str, int]:
    rows = index.transaction.rows(_select_spelled, spellings=json_array([spelling(word) for word in words]))
    return {word: doc_freq for word, doc_freq in rows if word in words}


def near_words(index: Snapshot, word: str, edits: int | None) -> dict[str, int]:
    """Words with their distances. A typo in the first keystroke must be the only one, and numbers have no typos."""
    near = _near_spelling(index, spelling(word), edits)
    if is_hangul(word) and 1 < len(bare := without_particle(word)) < len(word):
        near = _near_spelling(index, spelling(bare), edits) | near
    return near


def _near_spelling(index: Snapshot, typed: str, edits: int | None) -> dict[str, int]:
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    if edits is None:
        edits = (len(typed) >= ONE_EDIT_FROM) + (len(typed) >= TWO_EDITS_FROM)
    if not edits or not 1 < len(typed) <= limits.TERM_CHARACTERS or not any(map(str.isalpha, typed)):
        return {}
    rest = typed[1:]
    starts = [rest, rest[0] + typed[0] + rest[1:], *(key + end for key in _alphabet(rest[0]) for end in (typed, rest))]
    near = {each: 1 for each, _ in index.transaction.rows(_select_spelled, spellings=json_array(starts))}
    shelf = index.remembered(("shelf", typed[0]), lambda: _shelf(index, typed[0]))
    for length in range(len(typed) - edits, len(typed) + edits + 1):
        spellings, words = shelf.get(length, ([], []))
        for _, distance, n in process.extract(typed, spellings, scorer=OSA.distance, score_cutoff=edits, limit=None):
            near[words[n]] = min(int(distance), near.get(words[n], edits))
    return near


def _alphabet(letter: str) -> list[str]:
    """The letters that share a block of 128 code points with this one, which is about a script."""
    block = ord(letter) & ~127
    return [key for key in map(chr, range(block, block + 128)) if key.isalpha() and not key.isupper()]


def _shelf(index: Snapshot, first: str) -> tuple[dict[int, tuple[list[str], list[str]]], int]:
    """The spellings that begin with one keystroke, and their words, by length. A Korean word also stands bare."""
    words = _beginning_with(index, first)
    pairs = [(word if word.isascii() and word.isalnum() else spelling(word), word) for word in words]
    if is_hangul(first):
        pairs += [(spelling(bare), word) for word in words if (bare := without_particle(word)) != word]
    shelf: dict[int, tuple[list[str], list[str]]] = {}
    for spelled, word in pairs:
        row = shelf.get(len(spelled)) or shelf.setdefault(len(spelled), ([], []))
        row[0].append(spelled)
        row[1].append(word)
    return shelf, 100 * len(pairs)


def _beginning_with(index: Snapshot, typed: str) -> list[str]:
    ((words,),) = index.transaction.rows(_select_joined, low=typed, high=typed + _LAST)
    return words.split("\n") if words else []


def _within(schema: Schema) -> Any:
    return schema.words.c.spelling.between(sa.bindparam("low", type_=sa.Text), sa.bindparam("high", type_=sa.Text))


def _select_joined(schema: Schema) -> Select:
    return sa.select(schema.dialect.concatenated(schema.words.c.word, "\n")).where(_within(schema))


def _select_frequent(schema: Schema) -> Select:
    word = schema.words.c
    found = sa.select(word.word, word.doc_freq).where(_within(schema))
    return found.order_by(word.doc_freq.desc(), word.word).limit(sa.bindparam("limit"))


def _select_spelled(schema: Schema) -> Select:
    return sa.select(schema.words.c.word, schema.words.c.doc_freq).select_from(
        schema.looked_up(schema.words.c.spelling, "spellings")
    )
