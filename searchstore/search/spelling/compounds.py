"""Tells the parts of a Korean compound from pairs of syllables that words share by chance."""

from functools import partial

from searchstore.analysis import Reading, spelling
from searchstore.analysis.korean.letters import is_hangul
from searchstore.analysis.korean.particles import PARTICLES, without_particle
from searchstore.index import Snapshot
from searchstore.search.spelling.lexicon import words_beginning


def with_known_words(snapshot: Snapshot, reading: Reading) -> Reading:
    """A pair that some document uses as a word finds documents alone, as the 찌개 of 김치찌개 does."""
    if not is_hangul(reading.weak[0]):
        return reading
    is_word = snapshot.remembered_each("is a word", reading.weak, partial(_are_words, snapshot))
    words = tuple(pair for pair in reading.weak if is_word[pair])
    return reading._replace(
        sufficient=reading.sufficient + words, weak=tuple(each for each in reading.weak if not is_word[each])
    )


def _are_words(snapshot: Snapshot, pairs: list[str]) -> tuple[list[bool], int]:
    """Whether each pair is a word, alone or before a particle."""
    words = words_beginning(snapshot, [*map(spelling, pairs)])
    held = {*words, *[without_particle(word) for word in words if word[2:] in PARTICLES]}
    return [pair in held for pair in pairs], 0
