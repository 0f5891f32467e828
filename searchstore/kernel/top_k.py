"""Finds the documents that can reach a page.

    Invariant: `wanted` matches have been seen whose low bounds reach `threshold`, or it is still the caller's floor.

So the page's last score is at least the threshold, and a document whose high bound is below it cannot be on the page.
That is the only reason for which a match is ever left out, which is why the result is exact.
"""

from array import array
from heapq import heappush, heapreplace

import cython

from searchstore.kernel.bounds import Addend, Bounds
from searchstore.kernel.cursors import Cursor
from searchstore.kernel.documents import END, Documents
from searchstore.kernel.max_score import MaxScore
from searchstore.kernel.positions import Proximity

_BLANK_ROW = array("d", [0.0] * 4)


def find(
    contenders: Contenders,
    bounds: Bounds,
    proximity: Proximity,
    condition: Cursor,
    first_match: int | None,
    window_size: int,
) -> None:
    """Offer `contenders` every document that meets the condition and may reach their threshold.

    Given its `first_match`, the condition itself supplies the candidates from there on, which suits a narrow one.
    Otherwise MaxScore supplies them, and the condition only checks them.
    """
    max_score: MaxScore | None = None if first_match else MaxScore(bounds, window_size)
    doc: cython.longlong = first_match - 1 if first_match else 0
    while True:
        doc = condition.seek(doc + 1) if max_score is None else max_score.next(contenders.threshold)
        if doc >= END:
            return
        # The condition and the reward may read positions, which costs the most. So they come last.
        if bounds.may_reach(doc, contenders.threshold) and condition.holds(doc):
            reward: cython.double = proximity.reward(doc) if bounds.allowance else 0.0
            contenders.offer(doc, bounds.low + reward, bounds.high + reward, reward)


@cython.final
@cython.cclass
class Contenders:
    """The matches that can still reach the page."""

    threshold = cython.declare(cython.double, visibility="readonly")
    margin: cython.double
    wanted: cython.longlong
    best_lows: list[float]
    """A heap of the `wanted` highest low bounds."""
    found: cython.double[::1]
    """A row of four numbers for each document: its id, its low bound, its high bound and its reward for proximity."""
    size: cython.Py_ssize_t

    def __init__(self, wanted: int, floor: float, margin: float) -> None:
        """Bounds and scores may differ by `margin` through rounding alone, so the threshold is kept that much lower."""
        self.threshold = floor
        self.margin = margin
        self.wanted = wanted
        self.best_lows = []
        self.found = _BLANK_ROW * 128
        self.size = 0

    @cython.cfunc
    @cython.exceptval(-1)
    def offer(self, doc: cython.longlong, low: cython.double, high: cython.double, reward: cython.double) -> cython.int:
        """Keep a match if it may reach the threshold, and raise that as far as the invariant allows."""
        if high < self.threshold:
            return 0
        if self.size == len(self.found):
            self.found = self.survivors() + _BLANK_ROW * (self.size // 4 + 64)
        self.found[self.size] = doc
        self.found[self.size + 1] = low
        self.found[self.size + 2] = high
        self.found[self.size + 3] = reward
        self.size += 4
        if self.wanted >= END:  # Every match is wanted.
            return 0
        if len(self.best_lows) < self.wanted:
            heappush(self.best_lows, low)
        elif low > self.best_lows[0]:
            heapreplace(self.best_lows, low)
        if len(self.best_lows) == self.wanted:
            lowest: cython.double = self.best_lows[0]
            self.threshold = max(self.threshold, lowest - self.margin)

    def survivors(self) -> array[float]:
        """Drop the documents that the threshold has risen above, and return the rows of the others."""
        kept = _BLANK_ROW * (self.size // 4)
        out: cython.double[::1] = kept
        size: cython.Py_ssize_t = 0
        row: cython.Py_ssize_t
        n: cython.Py_ssize_t
        for row in range(0, self.size, 4):
            if self.found[row + 2] >= self.threshold:
                for n in range(4):
                    out[size + n] = self.found[row + n]
                size += 4
        self.found = out
        self.size = size
        return kept[:size]


def holders_among(survivors: cython.double[::1], addends: list[Addend]) -> dict[int, list[int]]:
    """By the index of each addend that some of the survivors hold, those that do."""
    among = Documents(array("I", [0]) * (len(survivors) // 4))
    n: cython.Py_ssize_t
    for n in range(among.size):
        among.docs[n] = cython.cast(cython.uint, survivors[4 * n])
    found: dict[int, list[int]] = {}
    addend: Addend
    for number, addend in enumerate(addends):
        at: cython.Py_ssize_t = 0
        n = 0
        while n < among.size:
            at = addend.holders.gallop(at, among.docs[n])
            doc: cython.longlong = addend.holders.doc_at(at)
            if doc == among.docs[n]:
                found.setdefault(number, []).append(doc)
            n = among.gallop(n + 1, doc)
    return found
