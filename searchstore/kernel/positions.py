"""Where terms occur, and which documents have a phrase. They are asked about documents in rising order.

A word is given as a small graph. Each of its edges is (start, end, posting lists): it leads from one node to a later
one by some terms that share a span. The edges come in order.

A *place* is a field's id << 29 | a position. An occurrence has a start and an end, since `Wi-Fi` gives the term `wifi`
for two positions. So either the document or the query may be the one that wrote a compound.
"""

from array import array
from bisect import bisect_left
from itertools import accumulate, chain
from typing import Any

import cython

from searchstore.kernel.blocks import PostingList, _byte
from searchstore.kernel.cursors import Cursor, Intersection, Listed, Route

_TWO_PLACES = array("q", [0, 0])
_NO_SPANS = cython.declare(cython.longlong[::1], array("q"))


@cython.final
@cython.no_gc
@cython.cclass
class Occurrences:
    """Where one term occurs in the document that was last read, in the order of the starts."""

    postings: PostingList
    cursor: Listed
    spans: cython.longlong[::1]
    """The start and the end of each occurrence, in turn."""
    count: cython.Py_ssize_t

    def __init__(self, cursor: Listed) -> None:
        """The cursor is over a posting list. Others may share it, if they keep to the same documents."""
        self.postings = cython.cast(PostingList, cursor.ids, typecheck=True)
        self.cursor = cursor
        self.spans = _NO_SPANS
        self.count = 0

    @cython.cfunc
    @cython.exceptval(-1)
    def read(self, doc: cython.longlong) -> cython.int:
        postings: PostingList = self.postings
        self.count = 0
        self.cursor.move_to(doc)
        entry: cython.Py_ssize_t = self.cursor.at
        while postings.doc_at(entry) == doc:
            code: cython.longlong = postings.codes[entry]
            offset: cython.Py_ssize_t = postings.offsets[entry]
            tf: cython.longlong = postings.tf_at(entry)
            size: cython.int = 1 << (code >> 20 & 3)
            self.make_room(self.count + tf)
            for _ in range(tf):
                occurrence: cython.longlong = self.number(offset, size) << (3 if size == 1 else 0)
                start: cython.longlong = code >> 22 << 29 | occurrence >> 3
                self.spans[2 * self.count] = start
                self.spans[2 * self.count + 1] = start + (occurrence & 7) + 1
                self.count += 1
                offset += size
            entry += 1

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1)
    def number(self, offset: cython.Py_ssize_t, size: cython.int) -> cython.longlong:
        number: cython.longlong = 0
        while size:
            size -= 1
            number = number << 8 | _byte(self.postings.data, offset + size)
        return number

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1)
    def make_room(self, count: cython.Py_ssize_t) -> cython.int:
        n: cython.Py_ssize_t
        if 2 * count > len(self.spans):
            larger: cython.longlong[::1] = _TWO_PLACES * (2 * count + 8)
            for n in range(2 * self.count):
                larger[n] = self.spans[n]
            self.spans = larger

    @cython.cfunc
    @cython.exceptval(-1)
    def end_from(self, start: cython.longlong, wanted: cython.longlong) -> cython.longlong:
        """The end of an occurrence that has this start, or 0. With a `wanted` end, no other will do."""
        low: cython.Py_ssize_t = 0
        high: cython.Py_ssize_t = self.count
        while low < high:
            middle: cython.Py_ssize_t = (low + high) >> 1
            if self.spans[2 * middle] < start:
                low = middle + 1
            else:
                high = middle
        while low < self.count and self.spans[2 * low] == start:
            if not wanted or self.spans[2 * low + 1] == wanted:
                return self.spans[2 * low + 1]
            low += 1
        return 0


@cython.final
@cython.cclass
class Step:
    """An edge in the graph of a phrase: some terms that share one span, and the steps that can come after it."""

    own: Occurrences
    sharing: list[Occurrences]
    following: list[Step]

    def __init__(self, lists: list[PostingList], following: list[Step]) -> None:
        self.own = Occurrences(Listed(lists[0]))
        self.sharing = [Occurrences(Listed(postings)) for postings in lists[1:]]
        self.following = following

    @cython.cfunc
    @cython.exceptval(-1)
    def match(self, doc: cython.longlong) -> cython.int:
        """Keep the occurrences from which the rest of the phrase goes on, each with the end of the whole.

        The following steps have been matched already.
        """
        other: Occurrences
        step: Step
        own: Occurrences = self.own
        own.read(doc)
        for other in self.sharing:
            other.read(doc)
        kept: cython.Py_ssize_t = 0
        n: cython.Py_ssize_t
        for n in range(own.count):
            start: cython.longlong = own.spans[2 * n]
            end: cython.longlong = own.spans[2 * n + 1]
            reach: cython.longlong = 0 if self.following else end
            for step in self.following:
                reach = reach or step.own.end_from(end, 0)
            for other in self.sharing:
                if not other.end_from(start, end):
                    reach = 0
            if reach:
                own.spans[2 * kept] = start
                own.spans[2 * kept + 1] = reach
                kept += 1
        own.count = kept


@cython.final
@cython.cclass
class Phrase:
    """Words in a row."""

    steps: list[Step]
    firsts: list[Step]

    def __init__(self, words: list[list[Any]]) -> None:
        """The graph of each word begins at the node where that of the one before it ends."""
        self.steps = []
        self.firsts = []
        for edges in reversed(words):
            leaving = {max([end for _, end, _ in edges]): self.firsts}
            for start, end, lists in reversed(edges):
                step = Step(lists, leaving.get(end, []))
                leaving.setdefault(start, []).append(step)
                self.steps.append(step)
            self.firsts = leaving[edges[0][0]]

    @cython.cfunc
    @cython.exceptval(-1)
    def is_in(self, doc: cython.longlong) -> cython.bint:
        step: Step
        for step in self.steps:
            step.match(doc)
        for step in self.firsts:  # noqa: SIM110
            if step.own.count:
                return True
        return False

    def ends_by_start(self, doc: cython.longlong) -> dict[int, int]:
        step: Step
        n: cython.Py_ssize_t
        ends = {}
        self.is_in(doc)
        for step in self.firsts:
            for n in range(step.own.count):
                ends[step.own.spans[2 * n]] = step.own.spans[2 * n + 1]
        return ends


def are_near(words: list[tuple[Phrase, int]], slop: int, doc: int) -> bool:
    """Whether from some place on each word occurs as many times as it is asked for, with at most `slop` between."""
    found = []
    for word, times in words:
        spans = sorted(word.ends_by_start(doc).items())
        found.append((spans, [0, *accumulate([end - start for start, end in spans])], times))
    for anchor in sorted({start for spans, _, _ in found for start, _ in spans}):
        reach = anchor
        covered = 0
        chosen = []
        for spans, widths, times in found:
            first = bisect_left(spans, (anchor,))
            if first + times > len(spans):
                return False
            reach = max(reach, spans[first + times - 1][1])
            covered += widths[first + times] - widths[first]
            chosen.append((spans, first, first + times))
        # The first test is quick, but counts twice where spans overlap, as those of `wifi` and `fi` do.
        if reach - anchor - covered <= slop and _uncovered([spans[a:b] for spans, a, b in chosen]) <= slop:
            return True
    return False


def _uncovered(runs: list[list[tuple[int, int]]]) -> int:
    """How many positions lie between the spans of some runs."""
    spans = sorted(chain(*runs))
    reach = spans[0][0]
    between = 0
    for start, end in spans:
        between += max(start - reach, 0)
        reach = max(reach, end)
    return between


def with_terms_of(words: list[list[Any]]) -> Cursor:
    """The documents that hold the terms of some words, wherever those stand."""
    cursors = []
    for edges in words:
        held = [(start, end, _in_all([Listed(postings) for postings in lists])) for start, end, lists in edges]
        cursors.append(held[0][2] if len(held) == 1 else Route(held))
    return _in_all(cursors)


@cython.cfunc
def _in_all(cursors: list[Any]) -> Cursor:
    return cursors[0] if len(cursors) == 1 else Intersection(cursors)


@cython.final
@cython.cclass
class Together(Cursor):
    """The documents that have some words in a row or, with a `slop`, in any order among at most that many others."""

    holders: Cursor
    phrase: Phrase
    distinct_words: list[tuple[Phrase, int]]
    """With a slop, each word and how many times it is asked for."""
    slop: cython.int

    def __init__(self, words: list[list[Any]], slop: cython.int) -> None:
        self.holders = with_terms_of(words)
        self.cost = self.holders.cost
        self.slop = slop
        if slop:
            distinct = [word for n, word in enumerate(words) if words.index(word) == n]
            self.distinct_words = [(Phrase([word]), words.count(word)) for word in distinct]
        else:
            self.phrase = Phrase(words)

    @cython.cfunc
    @cython.exceptval(-1)
    def seek(self, target: cython.longlong) -> cython.longlong:
        return self.holders.seek(target)

    @cython.ccall
    @cython.exceptval(-1)
    def holds(self, doc: cython.longlong) -> cython.bint:
        if not self.holders.holds(doc):
            return False
        return are_near(self.distinct_words, self.slop, doc) if self.slop else self.phrase.is_in(doc)
