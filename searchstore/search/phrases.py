"""Phrases and proximity, from the packed positions.

A phrase is a small graph. Its nodes are the positions between the query's words, and each edge is the terms that
span from one to another, so `wi-fi router` can go by `wi` and `fi` or by `wifi`. Occurrences in a document have a
start and an end too, so either side may be the one that wrote the compound.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from searchstore.arrays import NO_IDS, Ints, distinct, intersection, overlap, ranges, run_starts, union
from searchstore.index import Index, PostingList, blocks
from searchstore.index.lists import is_sparse
from searchstore.search.plan import Path, Spells

T = TypeVar("T")
Edges: TypeAlias = list[tuple[int, int, tuple[str, ...]]]

_POSITION_BITS = blocks.FIELD_SHIFT - blocks.POSITION_SHIFT
_DOC_SHIFT = blocks.OCCURRENCE_BITS - blocks.POSITION_SHIFT


class Spans(NamedTuple):
    """Stretches of text. A place packs the document's index, the field and the position into one number."""

    starts: Ints
    ends: Ints


def holding(index: Index, lists: dict[str, PostingList], phrase: Spells, docs: Ints) -> Ints:
    """Those of the documents that hold the phrase."""
    if not len(docs):
        return NO_IDS
    found: dict[str, Spans] = {}

    def occurrences(term: str) -> Spans:
        if term not in found:
            found[term] = _occurrences(index, lists[term], docs)
        return found[term]

    if phrase.slop:
        words = Counter(tuple(_edges([word])) for word in phrase.words)
        starts = _near([(_follow(list(word), occurrences), times) for word, times in words.items()], phrase.slop)
    else:
        starts = _follow(_edges(phrase.words), occurrences).starts
    if phrase.fields is not None:
        starts = starts[np.isin((starts & (2**_DOC_SHIFT - 1)) >> _POSITION_BITS, list(phrase.fields))]
    return docs[distinct(starts >> _DOC_SHIFT)] if len(starts) else NO_IDS


def _edges(words: Sequence[Path]) -> Edges:
    terms: dict[tuple[int, int], list[str]] = {}
    origin = 0
    for word in words:
        for token in word:
            terms.setdefault((origin + token.position, origin + token.position + token.width), []).append(token.term)
        origin += word[-1].position + word[-1].width
    return [(start, end, tuple(each)) for (start, end), each in sorted(terms.items())]


def _walk(edges: Edges, step: Callable[[T | None, tuple[str, ...]], T], merge: Callable[[list[T]], T]) -> T:
    """Carry a value from the first node to the last, along every route."""
    arrivals: dict[int, list[T]] = {}
    node, here = 0, None
    for start, end, terms in edges:
        if start != node:
            node, here = start, merge(arrivals.pop(start))
        arrivals.setdefault(end, []).append(step(here, terms))
    return merge(arrivals[max(arrivals)])


def suspects(index: Index, lists: dict[str, PostingList], phrase: Spells, within: Ints | None) -> Ints:
    """Documents among which are all that hold every word. A list that is unread and far longer rules none out."""

    def narrowed(docs: Ints | None, terms: tuple[str, ...]) -> Ints:
        docs = within if docs is None else docs
        for term in terms:
            held = lists[term]
            if len(held.docs) == held.doc_freq or not is_sparse(docs, held):
                whole = index.covering(held, None).docs
                docs = whole if docs is None else intersection(docs, whole)
        return NO_IDS if docs is None else docs

    for word in sorted(phrase.words, key=lambda word: min([lists[token.term].doc_freq for token in word])):
        within = narrowed(None, (word[0].term,)) if len(word) == 1 else _walk(_edges([word]), narrowed, union)
        if not len(within):
            break
    return NO_IDS if within is None else within


def _occurrences(index: Index, held: PostingList, docs: Ints) -> Spans:
    if not held.doc_freq:
        return Spans(NO_IDS, NO_IDS)
    listed, units, offsets = index.positions(held, docs)
    indexes, entries = overlap(docs, listed)
    firsts = offsets[entries]
    counts = offsets[1:][entries] - firsts
    return Spans(*blocks.unpack_positions(units[ranges(firsts, counts)], (indexes << _DOC_SHIFT).repeat(counts)))


def _follow(edges: Edges, occurrences: Callable[[str], Spans]) -> Spans:
    def step(reached: Spans | None, terms: tuple[str, ...]) -> Spans:
        if reached is not None and not len(reached.starts):
            return reached
        edge = occurrences(terms[0])
        for term in terms[1:]:  # The terms of one Korean word share its position.
            shared = overlap(edge.starts, occurrences(term).starts)[0]
            edge = Spans(edge.starts[shared], edge.ends[shared])
        if reached is None:
            return edge
        before, after = overlap(reached.ends, edge.starts)
        return Spans(reached.starts[before], edge.ends[after])

    return _walk(edges, step, _merged)


def _merged(routes: list[Spans]) -> Spans:
    if len(routes) == 1:
        return routes[0]
    starts, ends = (np.concatenate(column) for column in zip(*routes, strict=True))
    order = ends.argsort(kind="stable")
    order = order[run_starts(ends[order])]
    return Spans(starts[order], ends[order])


def _near(words: list[tuple[Spans, int]], slop: int) -> Ints:
    """The places from which every word follows, as many times as it is asked for, with few enough others between."""
    words = [(Spans(*(column[run_starts(spans.starts)] for column in spans)), times) for spans, times in words]
    if any(len(spans.starts) < times for spans, times in words):
        return NO_IDS
    anchors = union([spans.starts for spans, _ in words])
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
