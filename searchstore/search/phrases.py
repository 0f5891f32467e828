"""Phrases and proximity, from the packed positions.

A word is a small graph. Its nodes are the positions between its parts, and each edge is the terms that span from one
to another, so `wi-fi` can go by `wi` and `fi` or by `wifi`. Occurrences in a document have a start and an end too, so
either side may be the one that wrote the compound.
"""

from collections import Counter
from collections.abc import Callable
from typing import TypeAlias, TypeVar

import numpy as np

from searchstore.arrays import NO_IDS, Ints, intersection, lookup, run_starts, union
from searchstore.index import Snapshot, blocks
from searchstore.search.plan import Path, PhraseMatch

T = TypeVar("T")
Edges: TypeAlias = tuple[tuple[int, int, tuple[str, ...]], ...]
Spans: TypeAlias = tuple[Ints, Ints]
"""The places at which stretches of text start and end, ordered by end. An owner is an index into the suspects.

Starts can repeat and be out of order, since `help-ful` has the term `help` both for its first part and for the whole.
"""

_AT_ONCE = 60_000
"""More suspects than this are checked in parts, whose arrays stay small enough to be quick."""


def spelling_out(index: Snapshot, phrase: PhraseMatch, within: Ints | None) -> Ints:
    """The documents that hold the phrase."""
    docs = _suspects(index, phrase, within)
    if len(docs) <= _AT_ONCE:
        return _holding(index, phrase, docs) if len(docs) else NO_IDS
    return np.concatenate([_holding(index, phrase, some) for some in np.array_split(docs, len(docs) // _AT_ONCE + 1)])


def _holding(index: Snapshot, phrase: PhraseMatch, docs: Ints) -> Ints:
    text = _Text(index, docs)
    if phrase.slop:
        words = Counter(map(_edges, phrase.words))
        starts = _near([(_walk(word, None, text.across, _merged), times) for word, times in words.items()], phrase.slop)
    else:
        reached, starts = None, NO_IDS
        for word in phrase.words:
            reached = text.through(reached, word)
            if not len(starts := reached[0]):
                return NO_IDS
    if phrase.fields is not None:
        starts = starts[np.isin(blocks.fields_of(starts), list(phrase.fields))]
    found = np.zeros(len(docs), np.bool_)
    found[starts >> blocks.OWNER_SHIFT] = True
    return docs[found]


def _suspects(index: Snapshot, phrase: PhraseMatch, within: Ints | None) -> Ints:
    """Documents among which are all that hold every word. A list that is unread and far longer rules none out."""
    lists = index.lists

    def narrowed(docs: Ints | None, terms: tuple[str, ...]) -> Ints:
        for term in terms:
            held = lists[term]
            if not held.is_whole():
                if held.is_sparse(docs):
                    continue
                held = index.covering(term, None, positions=True)
            docs = held.docs if docs is None else intersection(docs, held.docs)
        return NO_IDS if docs is None else docs

    for word in sorted(phrase.words, key=lambda word: lists[word[-1].term].doc_freq):
        within = narrowed(within, (word[0].term,)) if len(word) == 1 else _walk(_edges(word), within, narrowed, union)
        if not len(within):
            break
    return NO_IDS if within is None else within


class _Text(dict[str, Spans]):
    """The occurrences of terms in some documents."""

    def __init__(self, index: Snapshot, docs: Ints) -> None:
        self._index, self._docs = index, docs

    def __missing__(self, term: str) -> Spans:
        spans = self[term] = self._index.occurrences(term, self._docs)
        return spans

    def through(self, reached: Spans | None, word: Path) -> Spans:
        """Extend spans by one word, or begin them with it."""
        if len(word) == 1:
            return self.across(reached, (word[0].term,))
        return _walk(_edges(word), reached, self.across, _merged)

    def across(self, reached: Spans | None, terms: tuple[str, ...]) -> Spans:
        """The same for one edge. Of spans that come to the same end, any one is as good as the others."""
        if reached is not None and not len(reached[0]):
            return reached
        starts, ends = self[terms[0]]
        for term in terms[1:]:  # The terms of one Korean word share its position.
            shared = lookup(ends, self[term][1])[0]
            starts, ends = starts[shared], ends[shared]
        if reached is None:
            return starts, ends
        after, before = lookup(starts, reached[1])
        return reached[0][before], ends[after]


def _edges(word: Path) -> Edges:
    terms: dict[tuple[int, int], list[str]] = {}
    for token in word:
        terms.setdefault((token.position, token.position + token.width), []).append(token.term)
    return tuple([(start, end, tuple(each)) for (start, end), each in sorted(terms.items())])


def _walk(
    edges: Edges, here: T | None, step: Callable[[T | None, tuple[str, ...]], T], merge: Callable[[list[T]], T]
) -> T:
    """Carry a value from the first node to the last, along every route."""
    arrivals: dict[int, list[T]] = {}
    node = 0
    for start, end, terms in edges:
        if start != node:
            node, here = start, merge(arrivals.pop(start))
        arrivals.setdefault(end, []).append(step(here, terms))
    return merge(arrivals[max(arrivals)])


def _merged(routes: list[Spans]) -> Spans:
    if len(routes) == 1:
        return routes[0]
    starts, ends = (np.concatenate(column) for column in zip(*routes, strict=True))
    return _one_for_each(ends, (starts, ends))


def _one_for_each(places: Ints, spans: Spans) -> Spans:
    """The first span for each distinct place, in the order of the places."""
    order = places.argsort(kind="stable")
    order = order[run_starts(places[order])]
    return spans[0][order], spans[1][order]


def _near(words: list[tuple[Spans, int]], slop: int) -> Ints:
    """The places from which every word follows, as many times as it is asked for, with few enough others between."""
    words = [(_one_for_each(spans[0], spans), times) for spans, times in words]
    if any(len(starts) < times for (starts, _), times in words):
        return NO_IDS
    anchors = union([starts for (starts, _), _ in words])
    reach, covered = anchors.copy(), np.zeros(len(anchors), np.int64)
    possible = np.ones(len(anchors), np.bool_)
    for (starts, ends), times in words:
        first = starts.searchsorted(anchors)
        possible &= first + times <= len(starts)
        first = np.minimum(first, len(starts) - times)
        widths = np.append(0, (ends - starts).cumsum())
        reach = np.maximum(reach, ends[first + times - 1])
        covered += widths[first + times] - widths[first]
    near: Ints = anchors[possible & (reach - anchors - covered <= slop)]
    return near
