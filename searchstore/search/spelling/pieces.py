"""Completes the last piece of a half-typed word as a word of its own, so that `iphone1` finds `iPhone 15`."""

from searchstore.index import Snapshot
from searchstore.search.equivalents import Equivalent
from searchstore.search.filtering import DocumentFilter
from searchstore.search.plan import Kind
from searchstore.search.spelling.suggestions import suggest

MOST_APART = 10
"""Each completion is a phrase to check, so only those that occur most often with the other pieces are tried."""


def completed_apart(snapshot: Snapshot, word: str, place: int, filter_: DocumentFilter | None) -> list[Equivalent]:
    """`place` is the word's index in the query."""
    analyzer = snapshot.state.analyzer
    reading = analyzer.known_reading(word)
    if not reading.has_pieces:
        return []
    boundary = reading.path[-1].start
    completed = suggest(snapshot, f"{word[:boundary]} {word[boundary:]}", MOST_APART, filter_)
    phrases = ([analyzer.known_reading(each).path for each in analyzer.words(text)] for text in completed)
    return [Equivalent(range(place, place + 1), tuple(paths), Kind.COMPLETION) for paths in phrases if all(paths)]
