"""The other words that a half-typed or mistyped one may mean."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from searchstore.analysis import spelling
from searchstore.analysis.korean.letters import in_other_layout, initials_pattern, is_hangul, syllables, vowel
from searchstore.analysis.korean.particles import without_particle
from searchstore.analysis.unspaced import is_marks, takes_marks
from searchstore.arrays import NO_IDS, Ints, highest
from searchstore.database import Schema, Select
from searchstore.index import Snapshot
from searchstore.search.plan import Kind
from searchstore.search.spelling.lexicon import Lexicon, counts_in, lexicon_for, lexicon_near, spelled_as
from searchstore.search.spelling.typos import allowed_edits, near_words

MOST_COMPLETIONS = 30
MOST_POSTINGS = 20_000
"""A half-typed word with more completions or postings than these stands only for its likeliest completions."""
_FROM_CONTEXT = 10
"""This many of them are those that the documents with the query's other words hold most often."""
_FEWEST_RELAID = 3
"""Fewer keys than these spell something in either layout."""

type Expansions = dict[Kind, list[tuple[str, ...]]]
"""For each kind, the nearest first, the terms of each word of that kind."""


class Leeway(NamedTuple):
    """How far a word may be from what was typed."""

    prefix: bool
    edits: int | None
    """How many typos are allowed. None leaves it to the word's length."""
    capped: bool


class _Completions(NamedTuple):
    lexicon: Lexicon
    typed: str
    """The keystrokes that were meant."""
    exact: Ints
    mistyped: Ints
    """These two are indexes in the lexicon: of the words that begin as typed, and of those that do after one typo."""


def expand(
    snapshot: Snapshot, word: str, leeway: Leeway, context: Callable[[], Ints | None]
) -> tuple[Expansions, bool]:
    """The expansions, and whether some completions were left out."""
    found: Expansions = {Kind.COMPLETION: [], Kind.TYPO: [], Kind.COMPLETED_TYPO: [], Kind.TWO_TYPOS: []}
    if leeway.edits != 0:
        found |= snapshot.remembered(("typos", word, leeway.edits), lambda: _typos(snapshot, word, leeway.edits))
    if not (leeway.prefix and spelling(word)):
        return found, False
    every = chosen = _completions(snapshot, word, leeway.edits)
    if leeway.capped and _are_many(every):
        chosen = _likeliest(snapshot, every, context())
    found[Kind.COMPLETION] = _terms_of(snapshot, chosen, chosen.exact) + _with_further_marks(snapshot, word)
    found[Kind.COMPLETED_TYPO] = _terms_of(snapshot, chosen, chosen.mistyped)
    return found, len(chosen.exact) < len(every.exact) or len(chosen.mistyped) < len(every.mistyped)


def _are_many(found: _Completions) -> bool:
    if len(found.exact) + len(found.mistyped) > MOST_COMPLETIONS:
        return True
    return bool(found.lexicon.doc_freqs[np.concatenate([found.exact, found.mistyped])].sum() > MOST_POSTINGS)


def _terms_of(snapshot: Snapshot, found: _Completions, indexes: Ints) -> list[tuple[str, ...]]:
    analyzer = snapshot.state.analyzer
    typed = found.typed
    words = found.lexicon.words.at(indexes.tolist())
    if is_initials(typed):
        return [analyzer.completion(word, spelling(word[: len(typed)])) for word in words]
    return [*dict.fromkeys(analyzer.completions(words, typed))]


def _with_further_marks(snapshot: Snapshot, word: str) -> list[tuple[str, ...]]:
    """In Thai and its like, a vowel or a tone mark may yet be typed onto the last letter, which changes its term."""
    if word.isascii() or not takes_marks(word) or len(terms := snapshot.state.analyzer.known_reading(word).terms) > 1:
        return []
    longer = snapshot.transaction.rows(_select_longer, term=terms[0], end=terms[0] + "\U0010ffff")
    return [(term,) for (term,) in longer if is_marks(term[len(terms[0]) :])]


def _completions(snapshot: Snapshot, word: str, edits: int | None) -> _Completions:
    typed = spelling(word)
    may_be_mistyped = allowed_edits(typed, edits) > 0
    is_spelled_out = may_be_mistyped and not initials_pattern(typed)
    lexicon = lexicon_near(snapshot, typed) if is_spelled_out else lexicon_for(snapshot, typed)
    exact = lexicon.completing(typed)
    if not len(exact) and edits != 0 and (keys := _relaid_keys(word)):
        relaid = lexicon_for(snapshot, keys)
        completions = relaid.beginning_with(keys)
        if len(completions):
            return _Completions(relaid, keys, NO_IDS, completions)
    if not may_be_mistyped:
        return _Completions(lexicon, typed, exact, NO_IDS)
    near = lexicon.beginning_near(typed)
    is_mistyped = np.ones(len(lexicon.words), np.bool_)  # Indexes are dense, so a mask is quicker than `difference`.
    is_mistyped[exact] = False
    return _Completions(lexicon, typed, exact, near[is_mistyped[near]])


def in_right_layout(snapshot: Snapshot, word: str) -> list[str]:
    """The words that these keys would have typed in the other keyboard layout, with or without a particle."""
    keys = _relaid_keys(word)
    if not keys:
        return []
    lexicon = lexicon_for(snapshot, keys)
    words = lexicon.words.at([*lexicon.spellings.beginning_with(keys)])
    return [each for each in words if keys in (spelling(each), is_hangul(each) and spelling(without_particle(each)))]


def as_korean(word: str) -> str | None:
    """What Latin keys would have typed in the Korean layout, if that is two or more whole syllables."""
    text = syllables(in_other_layout(word) or "")
    return text if len(text) > 1 and all(map(vowel, text)) else None


def is_initials(word: str) -> bool:
    """Consonants alone, as in ㅅㅅㅈㅈ, are half typed wherever in the query they stand."""
    return initials_pattern(spelling(word)) is not None


def _relaid_keys(word: str) -> str | None:
    keys = in_other_layout(word) or ""
    return keys if len(keys) >= _FEWEST_RELAID else None


def _typos(snapshot: Snapshot, word: str, edits: int | None) -> tuple[Expansions, int]:
    """The words that are a typo or two away, and their size in bytes.

    A Korean word need not be in the vocabulary, since it is found inside others and in its other forms.
    """
    near = near_words(snapshot, word, edits) | dict.fromkeys(in_right_layout(snapshot, word), 1)
    korean = as_korean(word)
    if korean and not spelled_as(snapshot, [spelling(word)]):
        near[korean] = 1
    found: Expansions = {Kind.TYPO: [], Kind.TWO_TYPOS: []}
    for distance, terms in zip(near.values(), snapshot.state.analyzer.completions([*near], None), strict=True):
        found[Kind.TYPO if distance < 2 else Kind.TWO_TYPOS].append(terms)
    return found, 200 * len(near)


def _likeliest(snapshot: Snapshot, found: _Completions, context: Ints | None) -> _Completions:
    """The commonest completions, those without a typo first, and those that the `context` holds most often."""
    lexicon = found.lexicon
    exact = len(found.exact)
    indexes = np.concatenate([found.exact, found.mistyped])
    stop_words = snapshot.state.analyzer.stop_words
    doc_freqs = lexicon.doc_freqs[indexes]

    def telling(places: Ints, most: int) -> list[int]:
        """Twice as many are looked at as are wanted, since some are stop words."""
        places = places[: 2 * most]
        pairs = zip(places.tolist(), lexicon.words.at(indexes[places].tolist()), strict=True)
        return [place for place, word in pairs if word not in stop_words][:most]

    merits = doc_freqs.copy()
    merits[:exact] += snapshot.state.doc_count
    ranked = highest(merits, 2 * MOST_COMPLETIONS)
    common = telling(ranked, MOST_COMPLETIONS) or ranked[:1].tolist()
    common = common[: 1 + doc_freqs[common].cumsum().searchsorted(MOST_POSTINGS)]
    if context is not None and len(context):
        counts = counts_in(snapshot, lexicon.ids[indexes], context)
        held = counts.nonzero()[0]
        common += telling(held[np.lexsort((doc_freqs[held], -counts[held], held >= exact))], _FROM_CONTEXT)
    chosen = np.array([*dict.fromkeys(common)], np.int64)
    return _Completions(lexicon, found.typed, indexes[chosen[chosen < exact]], indexes[chosen[chosen >= exact]])


def _select_longer(schema: Schema) -> Select:
    term = schema.terms.c.term
    return sa.select(term).where(term > sa.bindparam("term"), term < sa.bindparam("end"))
