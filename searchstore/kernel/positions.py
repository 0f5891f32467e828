"""Phrases, and how near two words stand. Both are asked about documents in rising order.

A *place* is a field's id << 29 | a position. An occurrence has a start and an end, since `Wi-Fi` gives the term `wifi`
for two positions. So either the document or the query may be the one that wrote a compound.
"""

from array import array
from bisect import bisect_left
from itertools import accumulate
from typing import Any

import cython

FARTHEST = cython.declare(cython.int, 8)
"""Two words earn nothing for standing together at a greater distance."""
EXACT_TFS = cython.declare(cython.int, 9)
_SPARE = array("q", [0]) * 8


@cython.final
@cython.cclass
class Occurrences:
    """Where one term occurs in the document that was last read, in the order of the starts."""

    data: cython.const[cython.uchar][::1]
    docs: cython.uint[::1]
    codes: cython.uint[::1]
    offsets: cython.uint[::1]
    size: cython.Py_ssize_t
    at: cython.Py_ssize_t
    spans: cython.longlong[::1]
    """The start and the end of each occurrence, in turn."""
    count: cython.Py_ssize_t

    def __init__(self, entries: Any) -> None:
        self.data = entries.data
        self.docs = entries.docs
        self.codes = entries.codes
        self.offsets = entries.offsets
        self.size = entries.size
        self.at = 0
        self.spans = _SPARE * 2
        self.count = 0

    @cython.cfunc
    @cython.exceptval(-1)
    def is_in(self, doc: cython.longlong) -> cython.bint:
        """Move to a document, and say whether it holds the term."""
        step: cython.Py_ssize_t = 1
        while step:  # The step doubles while it falls short, and is halved when it would not.
            if self.at + step <= self.size and self.docs[self.at + step - 1] < doc:
                self.at += step
                step *= 2
            else:
                step >>= 1
        return self.at < self.size and self.docs[self.at] == doc

    @cython.cfunc
    @cython.exceptval(-1)
    def read(self, doc: cython.longlong) -> cython.int:
        self.count = 0
        self.is_in(doc)
        entry: cython.Py_ssize_t = self.at
        while entry < self.size and self.docs[entry] == doc:
            code: cython.longlong = self.codes[entry]
            offset: cython.Py_ssize_t = self.offsets[entry]
            tf: cython.longlong = (code >> 16 & 15) + 1
            if tf > EXACT_TFS:
                tf = self.number(offset - 4, 4)
            self.make_room(self.count + tf)
            size: cython.int = 1 << (code >> 20 & 3)
            for _ in range(tf):
                occurrence: cython.longlong = self.number(offset, min(size, 4)) << (3 if size == 1 else 0)
                start: cython.longlong = code >> 22 << 29 | occurrence >> 3
                self.spans[2 * self.count] = start
                self.spans[2 * self.count + 1] = start + (occurrence & 7) + 1
                self.count += 1
                offset += size
            entry += 1

    @cython.cfunc
    @cython.exceptval(-1)
    def number(self, offset: cython.Py_ssize_t, size: cython.int) -> cython.longlong:
        number: cython.longlong = 0
        while size:
            size -= 1
            number = number << 8 | self.data[offset + size]
        return number

    @cython.cfunc
    @cython.exceptval(-1)
    def make_room(self, count: cython.Py_ssize_t) -> cython.int:
        n: cython.Py_ssize_t
        if 2 * count > len(self.spans):
            larger: cython.longlong[::1] = _SPARE * (count // 2)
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

    def __init__(self, lists: list[Any], following: list[Step]) -> None:
        self.own = Occurrences(lists[0])
        self.sharing = [Occurrences(entries) for entries in lists[1:]]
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

    def __init__(self, edges: list[tuple[int, int, list[Any]]]) -> None:
        """Each edge leads from one node to a later one, by the posting lists of some terms. They come in order."""
        leaving: dict[int, list[Step]] = {}
        self.steps = []
        for start, end, lists in reversed(edges):
            step = Step(lists, leaving.get(end, []))
            leaving.setdefault(start, []).append(step)
            self.steps.append(step)
        self.firsts = leaving[edges[0][0]]

    @cython.ccall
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
        ends = word.ends_by_start(doc)
        starts = sorted(ends)
        widths = [0, *accumulate([ends[start] - start for start in starts])]
        found.append((starts, ends, widths, times))
    for anchor in sorted({start for each in found for start in each[0]}):
        reach, covered = anchor, 0
        for starts, ends, widths, times in found:
            first = bisect_left(starts, anchor)
            if first + times > len(starts):
                return False
            reach = max(reach, ends[starts[first + times - 1]])
            covered += widths[first + times] - widths[first]
        if reach - anchor - covered <= slop:
            return True
    return False


@cython.final
@cython.cclass
class Pair:
    """Two neighbouring words of a query, which stand `gap` positions apart there."""

    first: Occurrences
    second: Occurrences
    gap: cython.longlong
    weight: cython.double

    def __init__(self, first: Any, second: Any, gap: cython.longlong, weight: cython.double) -> None:
        self.first = Occurrences(first)
        self.second = Occurrences(second)
        self.gap = gap
        self.weight = weight

    @cython.ccall
    @cython.exceptval(-1, check=True)
    def reward(self, doc: cython.longlong) -> cython.double:
        """The weight ÷ their least distance, which is 1 as in the query, and 1 more for each word between or a swap."""
        first: Occurrences = self.first
        second: Occurrences = self.second
        if not (first.is_in(doc) and second.is_in(doc)):
            return 0.0
        first.read(doc)
        second.read(doc)
        least: cython.longlong = FARTHEST + 1
        i: cython.Py_ssize_t = 0
        j: cython.Py_ssize_t = 0
        while i < first.count and j < second.count:
            apart: cython.longlong = second.spans[2 * j] - first.spans[2 * i]
            if apart >= 0:
                least = min(least, max(apart - self.gap, 0) + 1)
                i += 1
            else:
                least = min(least, max(-apart - self.gap, 0) + 2)
                j += 1
        return self.weight / least if least <= FARTHEST else 0.0


@cython.final
@cython.cclass
class Proximity:
    """The reward for words that stand together."""

    pairs: list[Pair]

    def __init__(self, pairs: list[Pair]) -> None:
        self.pairs = pairs

    def reward(self, doc: cython.longlong) -> float:
        pair: Pair
        total: cython.double = 0.0
        for pair in self.pairs:
            total += pair.reward(doc)
        return total
