"""The reward for words of a query that stand near each other. It is asked about documents in rising order."""

import cython

from searchstore.kernel.cursors import Listed
from searchstore.kernel.positions import Occurrences

FARTHEST = cython.declare(cython.int, 8)
"""Two words earn nothing for standing together at a greater distance."""


@cython.final
@cython.cclass
class Pair:
    """Two neighbouring words of a query, which stand `gap` positions apart there."""

    first: Occurrences
    second: Occurrences
    gap: cython.longlong
    weight: cython.double

    def __init__(self, first: Listed, second: Listed, gap: cython.longlong, weight: cython.double) -> None:
        self.first = Occurrences(first)
        self.second = Occurrences(second)
        self.gap = gap
        self.weight = weight

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1)
    def is_in(self, doc: cython.longlong) -> cython.bint:
        return self.first.cursor.move_to(doc) == doc and self.second.cursor.move_to(doc) == doc

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def reward(self, doc: cython.longlong) -> cython.double:
        """The weight ÷ their least distance, which is 1 as in the query, and 1 more for each word between or a swap."""
        first: Occurrences = self.first
        second: Occurrences = self.second
        if not self.is_in(doc):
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

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def highest(self, doc: cython.longlong) -> cython.double:
        """The most that a document can earn, by which terms it holds. No position is read."""
        pair: Pair
        total: cython.double = 0.0
        for pair in self.pairs:
            total += pair.weight if pair.is_in(doc) else 0.0
        return total

    @cython.ccall
    @cython.exceptval(-1, check=True)
    def reward(self, doc: cython.longlong) -> cython.double:
        pair: Pair
        total: cython.double = 0.0
        for pair in self.pairs:
            total += pair.reward(doc)
        return total
