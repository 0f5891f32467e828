"""The other words that a half-typed or mistyped one may mean."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from searchstore.analysis import spelling
from searchstore.analysis.korean.letters import in_other_layout, initials_pattern, is_hangul, syllables, vowel
from searchstore.analysis.korean.particles import without_particle
from searchstore.analysis.unspaced import is_marks, takes_marks
from searchstore.arrays import NO_IDS, Ints, difference, highest
from searchstore.database import Schema, Select
from searchstore.index import Snapshot
from searchstore.search.plan import Kind
from searchstore.search.spelling.lexicon import (
    allowed_edits,
    counts_in,
    near_words,
    one_edit_from,
)
from searchstore.search.spelling.shelves import Shelf, shelf_beginning, shelf_for, spelled_as

MOST_COMPLETIONS = 30
MOST_POSTINGS = 20_000
"""A half-typed word with more completions or postings than these stands only for its likeliest completions."""
_FROM_CONTEXT = 10
"""This many of them are those that the documents with the query's other words hold most often."""
_FEWEST_RELAID = 3
"""Fewer keys than these spell something in either layout."""
_NEARNESS = {kind: n for n, kind in enumerate(Kind)}


class Leeway(NamedTuple):
    """How far a word may be from what was typed."""

    prefix: bool
    edits: int | None
    """How many typos are allowed. None leaves it to the word's length."""
    capped: bool


class Expansion(NamedTuple):
    terms: tuple[str, ...]
    kind: Kind


class _Completions(NamedTuple):
    shelf: Shelf
    typed: str
    """The keystrokes that were meant."""
    exact: Ints
    mistyped: Ints
    """These two are indexes on the shelf: of the words that begin as typed, and of those that do after one typo."""


def expand(
    snapshot: Snapshot, word: str, leeway: Leeway, context: Callable[[], Ints | None]
) -> tuple[list[Expansion], bool]:
    """The expansions, the nearest kind first, and whether some completions were left out."""
    found: list[Expansion] = []
    capped, typed_word = False, word
    if leeway.edits != 0:
        key = ("typos", word, leeway.edits)
        found += snapshot.remembered(key, lambda: (each := _typos(snapshot, word, leeway.edits), 200 * len(each)))
    if leeway.prefix and spelling(word):
        shelf, typed, exact, mistyped = _completions(snapshot, word, leeway.edits)
        every = np.concatenate([exact, mistyped])
        chosen: Ints = np.arange(len(every))
        if leeway.capped and (len(every) > MOST_COMPLETIONS or shelf.doc_freqs[every].sum() > MOST_POSTINGS):
            chosen = _likeliest(snapshot, shelf, every, len(exact), context())
        capped, complete, by_initials = len(chosen) < len(every), snapshot.state.analyzer.completion, is_initials(typed)
        for place, n in zip(chosen.tolist(), every[chosen].tolist(), strict=True):
            word = shelf.words[n]
            terms = complete(word, spelling(word[: len(typed)]) if by_initials else typed)
            found.append(Expansion(terms, Kind.COMPLETION if place < len(exact) else Kind.COMPLETED_TYPO))
        found += _with_further_marks(snapshot, typed_word)
    nearest: dict[tuple[str, ...], Expansion] = {}
    for each in sorted(found, key=lambda each: _NEARNESS[each.kind]):
        nearest.setdefault(each.terms, each)
    return [each for each in nearest.values() if each.terms], capped


def _with_further_marks(snapshot: Snapshot, word: str) -> list[Expansion]:
    """In Thai and its like, a vowel or a tone mark may yet be typed onto the last letter, which changes its term."""
    if word.isascii() or not takes_marks(word) or len(terms := snapshot.state.analyzer.known_reading(word).terms) > 1:
        return []
    longer = snapshot.transaction.rows(_select_longer, term=terms[0], end=terms[0] + "\U0010ffff")
    return [Expansion((term,), Kind.COMPLETION) for (term,) in longer if is_marks(term[len(terms[0]) :])]


def _completions(snapshot: Snapshot, word: str, edits: int | None) -> _Completions:
    typed = spelling(word)
    slips = [*one_edit_from(typed, range(1, len(typed)))] if allowed_edits(typed, edits) else []
    is_spelled_out = slips and not initials_pattern(typed)
    shelf = shelf_beginning(snapshot, [typed, *slips]) if is_spelled_out else shelf_for(snapshot, typed)
    if not len(exact := shelf.completing(typed)) and edits != 0 and (keys := _relaid_keys(word)):
        relaid = shelf_for(snapshot, keys)
        if len(completions := relaid.beginning_with([keys])):
            return _Completions(relaid, keys, NO_IDS, completions)
    return _Completions(shelf, typed, exact, difference(shelf.beginning_with(slips), exact) if slips else NO_IDS)


def in_right_layout(snapshot: Snapshot, word: str) -> list[str]:
    """The words that these keys would have typed in the other keyboard layout, with or without a particle."""
    if not (keys := _relaid_keys(word)):
        return []
    shelf = shelf_for(snapshot, keys)
    words = [shelf.words[n] for n in shelf.beginning_with([keys]).tolist()]
    return [each for each in words if keys in (spelling(each), is_hangul(each) and spelling(without_particle(each)))]


def as_korean(word: str) -> str | None:
    """What Latin keys would have typed in the Korean layout, if that is two or more whole syllables."""
    text = syllables(in_other_layout(word) or "")
    return text if len(text) > 1 and all(map(vowel, text)) else None


def is_initials(word: str) -> bool:
    """Consonants alone, as in ㅅㅅㅈㅈ, are half typed wherever in the query they stand."""
    return initials_pattern(spelling(word)) is not None


def _relaid_keys(word: str) -> str | None:
    return keys if len(keys := in_other_layout(word) or "") >= _FEWEST_RELAID else None


def _typos(snapshot: Snapshot, word: str, edits: int | None) -> list[Expansion]:
    """A Korean word need not be in the vocabulary, since it is found inside others and in its other forms."""
    near = near_words(snapshot, word, edits) | dict.fromkeys(in_right_layout(snapshot, word), 1)
    if (korean := as_korean(word)) and not spelled_as(snapshot, [spelling(word)]):
        near[korean] = 1
    complete = snapshot.state.analyzer.completion
    return [Expansion(complete(each, None), Kind.TYPO if near[each] < 2 else Kind.TWO_TYPOS) for each in near]


def _likeliest(snapshot: Snapshot, shelf: Shelf, indexes: Ints, exact: int, context: Ints | None) -> Ints:
    """The places among `indexes` of the commonest words, those without a typo first. The first `exact` are those."""
    stop_words, doc_freqs = snapshot.state.analyzer.stop_words, shelf.doc_freqs[indexes]

    def telling(places: Ints, most: int) -> list[int]:
        """Twice as many are looked at as are wanted, since some are stop words."""
        places = places[: 2 * most]
        pairs = zip(places.tolist(), indexes[places].tolist(), strict=True)
        return [place for place, n in pairs if shelf.words[n] not in stop_words][:most]

    merits = doc_freqs.copy()
    merits[:exact] += snapshot.state.doc_count
    ranked = highest(merits, 2 * MOST_COMPLETIONS)
    common = telling(ranked, MOST_COMPLETIONS) or ranked[:1].tolist()
    common = common[: 1 + doc_freqs[common].cumsum().searchsorted(MOST_POSTINGS)]
    if context is not None and len(context):
        counts = counts_in(snapshot, shelf.ids[indexes], context)
        held = counts.nonzero()[0]
        common += telling(held[np.lexsort((doc_freqs[held], -counts[held], held >= exact))], _FROM_CONTEXT)
    return np.array([*dict.fromkeys(common)], np.int64)


def _select_longer(schema: Schema) -> Select:
    term = schema.terms.c.term
    return sa.select(term).where(term > sa.bindparam("term"), term < sa.bindparam("end"))
