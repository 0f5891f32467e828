"""The other words that a half-typed or mistyped one may mean."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from searchstore.analysis import spelling
from searchstore.analysis.korean.letters import in_other_layout, initials_pattern, is_hangul, syllables, vowel
from searchstore.analysis.korean.particles import without_particle
from searchstore.arrays import NO_IDS, Ints, difference
from searchstore.index import Snapshot
from searchstore.search.plan import Kind
from searchstore.search.spelling.lexicon import (
    allowed_edits,
    counts_in,
    near_words,
    one_edit_from,
)
from searchstore.search.spelling.shelves import Shelf, shelf_beginning, shelf_for, spelled_as

MOST_COMPLETIONS = 50
MOST_POSTINGS = 20_000
"""A half-typed word with more completions or postings than these stands only for its likeliest completions."""
_FROM_CONTEXT = 10
"""So many of them are those that the documents with the query's other words hold most often."""
_FEWEST_RELAID = 3
"""Fewer keys than these spell something in either layout."""


class Wildness(NamedTuple):
    prefix: bool
    edits: int | None
    """How many typos are allowed. None leaves it to the word's length."""
    capped: bool


class Expansion(NamedTuple):
    terms: tuple[str, ...]
    kind: Kind


def expand(
    snapshot: Snapshot, word: str, wildness: Wildness, context: Callable[[], Ints | None]
) -> tuple[list[Expansion], bool]:
    """The expansions, the nearest kind first, and whether some completions were left out."""
    complete, typed = snapshot.state.analyzer.completion, spelling(word)
    found: dict[Kind, list[tuple[str, ...]]] = {kind: [] for kind in Kind}
    capped = False
    if wildness.edits != 0:
        near = snapshot.remembered(
            ("near", word, wildness.edits), lambda: (each := _near(snapshot, word, wildness.edits), 100 * len(each))
        )
        for other, distance in near.items():
            found[Kind.TYPO if distance < 2 else Kind.TWO_TYPOS].append(complete(other, None))
    if wildness.prefix and typed:
        mistyped = allowed_edits(typed, wildness.edits) > 0
        slips = [*one_edit_from(typed, range(1, len(typed)))] if mistyped else []
        is_spelled_out = slips and not initials_pattern(typed)
        shelf = shelf_beginning(snapshot, [typed, *slips]) if is_spelled_out else shelf_for(snapshot, typed)
        exact = shelf.completing(typed)
        near_ones = shelf.beginning_with(slips) if slips else NO_IDS
        if wildness.edits != 0 and not len(exact) and (keys := _relaid_keys(word)):
            relaid = shelf_for(snapshot, keys)
            if len(completions := relaid.beginning_with([keys])):
                shelf, typed, near_ones = relaid, keys, completions
        chosen = every = np.concatenate([exact, difference(near_ones, exact)])
        if wildness.capped and (len(every) > MOST_COMPLETIONS or shelf.doc_freqs[every].sum() > MOST_POSTINGS):
            chosen = _likeliest(snapshot, shelf, every, len(exact), context())
        capped, exactly = len(chosen) < len(every), set(exact.tolist())
        for n in chosen.tolist():
            covered = spelling(shelf.words[n][: len(typed)]) if initials_pattern(typed) else typed
            found[Kind.COMPLETION if n in exactly else Kind.COMPLETED_TYPO].append(complete(shelf.words[n], covered))
    kinds = {terms: kind for kind in reversed(Kind) for terms in found[kind] if terms}
    return [
        Expansion(terms, kind) for kind in Kind for terms in dict.fromkeys(found[kind]) if kinds.get(terms) is kind
    ], capped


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


def _near(snapshot: Snapshot, word: str, edits: int | None) -> dict[str, int]:
    """A Korean word need not be in the vocabulary, since it is found inside others and in its other forms."""
    near = near_words(snapshot, word, edits) | dict.fromkeys(in_right_layout(snapshot, word), 1)
    if (korean := as_korean(word)) and not spelled_as(snapshot, [spelling(word)]):
        near[korean] = 1
    return near


def _likeliest(snapshot: Snapshot, shelf: Shelf, indexes: Ints, exact: int, context: Ints | None) -> Ints:
    """The commonest, those without a typo first. The first `exact` of the indexes are those."""
    stop_words, has_typo = snapshot.state.analyzer.stop_words, np.arange(len(indexes)) >= exact
    doc_freqs = shelf.doc_freqs[indexes]
    ranked = indexes[np.lexsort((-doc_freqs, has_typo))[: 2 * MOST_COMPLETIONS]].tolist()
    common = np.array(
        [n for n in ranked if shelf.words[n] not in stop_words][:MOST_COMPLETIONS] or ranked[:1], np.int64
    )
    common = common[: 1 + shelf.doc_freqs[common].cumsum().searchsorted(MOST_POSTINGS)]
    if context is None or not len(context):
        return common
    counts = counts_in(snapshot, shelf.ids[indexes], context)
    held = counts.nonzero()[0]
    beside = indexes[held[np.lexsort((doc_freqs[held], -counts[held], has_typo[held]))]].tolist()
    return np.union1d(
        common, np.array([n for n in beside if shelf.words[n] not in stop_words][:_FROM_CONTEXT], np.int64)
    )
