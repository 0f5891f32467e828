"""Phrases and proximity, from the packed positions.

Occurrences in a document have a start and an end, as the edges of a word's path do, so either side may be the one that
wrote a compound.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np

from searchstore.analysis.paths import Path, edges, walk
from searchstore.arrays import NO_IDS, Ints, difference, intersection, lookup, run_starts, union
from searchstore.index import Snapshot, blocks
from searchstore.search.plan import PhraseMatch

type Spans = tuple[Ints, Ints]
"""The places at which stretches of text start and end, ordered by end. An owner is an index into the suspects.

Starts can repeat and be out of order, since `help-ful` has the term `help` both for its first part and for the whole.
"""

_AT_ONCE = 60_000
"""More suspects than this are checked in parts, whose arrays stay small enough to be quick."""


def phrase_holders(snapshot: Snapshot, phrase: PhraseMatch, within: Ints | None) -> Ints:
    """The documents that hold the phrase."""
    rarest_first = sorted(phrase.words, key=lambda word: snapshot.lists[word[-1].term].doc_freq)
    docs = suspects(PhraseMatch(rarest_first, None, None), within, partial(_narrowed, snapshot))
    certain = _holding_joined(snapshot, phrase, docs)
    if not len(docs := difference(docs, certain) if len(certain) else docs):
        return certain
    parts = np.array_split(docs, len(docs) // _AT_ONCE + 1) if len(docs) > _AT_ONCE else [docs]
    return union([*(_holding(snapshot, phrase, some) for some in parts), *([certain] if len(certain) else [])])


def _holding_joined(snapshot: Snapshot, phrase: PhraseMatch, docs: Ints) -> Ints:
    """Where a phrase is one compound, the documents that have its joined term need no look at their positions."""
    if len(phrase.words) > 1 or phrase.fields is not None or not len(docs):
        return NO_IDS
    route = edges(phrase.words[0])
    direct = next((edge for edge in route if (edge.start, edge.end) == (0, route[-1].end) and not edge.terms[1:]), None)
    return intersection(snapshot.covering(direct.terms[0], docs).docs, docs) if direct else NO_IDS


def _holding(snapshot: Snapshot, phrase: PhraseMatch, docs: Ints) -> Ints:
    text = _Text(snapshot, docs)
    if phrase.slop:
        words, times = {edges(word): word for word in phrase.words}, Counter(map(edges, phrase.words))
        starts = _near([(text.through(None, word), times[key]) for key, word in words.items()], phrase.slop)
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


def suspects(
    phrase: PhraseMatch, within: Ints | None, narrowed: Callable[[Ints | None, tuple[str, ...]], Ints]
) -> Ints:
    """The documents that `narrowed` leaves on some route through each word."""
    for word in phrase.words:
        if not len(within := walk(word, within, narrowed, union)):
            break
    return NO_IDS if within is None else within


def _narrowed(snapshot: Snapshot, docs: Ints | None, terms: tuple[str, ...]) -> Ints:
    """At least the documents that hold all the terms. A list that is unread and far longer rules none out."""
    for term in terms:
        held = snapshot.lists[term]
        if not held.is_whole():
            if held.is_sparse(docs):
                continue
            held = snapshot.covering(term, None, positions=True)
        docs = held.docs if docs is None else intersection(docs, held.docs)
    return NO_IDS if docs is None else docs


class _Text(dict[str, Spans]):
    """The occurrences of terms in some documents."""

    def __init__(self, snapshot: Snapshot, docs: Ints) -> None:
        self._snapshot, self._docs = snapshot, docs

    def __missing__(self, term: str) -> Spans:
        spans = self[term] = self._snapshot.occurrences(term, self._docs)
        return spans

    def through(self, reached: Spans | None, word: Path) -> Spans:
        """Extend spans by one word, or begin them with it."""
        return walk(word, reached, self.across, _merged)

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
