"""Finds the documents that can reach a page.

    Invariant: `wanted` matches have been seen whose low bounds reach `threshold`, or it is still the caller's floor.

So the page's last score is at least the threshold, and a document whose high bound is below it cannot be on the page.
That is the only reason for which a match is ever left out, which is why the result is exact.
"""

from array import array

import cython

from searchstore.kernel.addends import Term
from searchstore.kernel.bounds import Bounds
from searchstore.kernel.cursors import Cursor
from searchstore.kernel.documents import END, Documents
from searchstore.kernel.max_score import MaxScore
from searchstore.kernel.proximity import Proximity

ROW = cython.declare(cython.const[cython.int], 4)
"""A contender is a row of this many numbers: its id, its low bound, its high bound and its reward for proximity."""
NUMBERS_IN_A_ROW = ROW
"""The same for other modules, which cannot see a compiled constant."""
_BLANK_ROW = array("d", [0.0] * ROW)
_NO_DOC = array("I", [0])
_NO_LOW = array("d", [float("-inf")])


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
        if not bounds.may_reach(doc, contenders.threshold):
            continue
        highest_reward: cython.double = proximity.highest(doc) if bounds.allowance else 0.0
        # The condition and the reward may read positions, which costs the most. So they come last.
        if bounds.high + highest_reward >= contenders.threshold and condition.holds(doc):
            reward: cython.double = proximity.reward(doc) if highest_reward else 0.0
            contenders.offer(doc, bounds.low + reward, bounds.high + reward, reward)


@cython.final
@cython.cclass
class Contenders:
    """The matches that can still reach the page."""

    threshold = cython.declare(cython.double, visibility="readonly")
    margin: cython.double
    best_lows: cython.double[::1]
    """A heap of the `wanted` highest low bounds, the least first. It is empty if every match is wanted."""
    found: cython.double[::1]
    """A row for each document."""
    size: cython.Py_ssize_t

    def __init__(self, wanted: int, floor: float, margin: float) -> None:
        """Bounds and scores may differ by `margin` through rounding alone, so the threshold is kept that much lower."""
        self.threshold = floor
        self.margin = margin
        self.best_lows = _NO_LOW * (wanted if wanted < END else 0)
        self.found = _BLANK_ROW * 48
        self.size = 0

    @cython.cfunc
    @cython.exceptval(-1)
    def offer(self, doc: cython.longlong, low: cython.double, high: cython.double, reward: cython.double) -> cython.int:
        """Keep a match if it may reach the threshold, and raise that as far as the invariant allows."""
        if high < self.threshold:
            return 0
        if self.size == len(self.found):
            self.found = self.survivors() + _BLANK_ROW * (self.size // ROW + 64)
        self.found[self.size] = doc
        self.found[self.size + 1] = low
        self.found[self.size + 2] = high
        self.found[self.size + 3] = reward
        self.size += ROW
        if len(self.best_lows) and low > self.best_lows[0]:
            _replace_least(self.best_lows, low)
            self.threshold = max(self.threshold, self.best_lows[0] - self.margin)

    def survivors(self) -> array[float]:
        """Drop the documents that the threshold has risen above, and return the rows of the others."""
        kept = _BLANK_ROW * (self.size // ROW)
        out: cython.double[::1] = kept
        size: cython.Py_ssize_t = 0
        row: cython.Py_ssize_t
        n: cython.Py_ssize_t
        for row in range(0, self.size, ROW):
            if self.found[row + 2] >= self.threshold:
                for n in range(ROW):
                    out[size + n] = self.found[row + n]
                size += ROW
        self.found = out
        self.size = size
        return kept[:size]


@cython.cfunc
@cython.inline
@cython.exceptval(-1)
def _replace_least(heap: cython.double[::1], value: cython.double) -> cython.int:
    """As `heapq.heapreplace` does."""
    at: cython.Py_ssize_t = 0
    while 2 * at + 1 < len(heap):
        child: cython.Py_ssize_t = 2 * at + 1
        if child + 1 < len(heap):
            child += heap[child + 1] < heap[child]
        if value <= heap[child]:
            break
        heap[at] = heap[child]
        at = child
    heap[at] = value


def addends_of(
    survivors: cython.double[::1],
    terms: list[Term],
) -> tuple[dict[int, list[int]], list[tuple[int, float]]]:
    """What SQL needs to score the survivors: which of them hold each term, and what each earns for proximity.

    A term goes by its index, and is left out if no survivor holds it.
    """
    among: Documents = Documents(_NO_DOC * (len(survivors) // ROW))
    earned = []
    n: cython.Py_ssize_t
    for n in range(among.size):
        among.docs[n] = cython.cast(cython.uint, survivors[ROW * n])
        reward: cython.double = survivors[ROW * n + 3]
        if reward:
            earned.append((among.docs[n], reward))
    term: Term
    holders = {}
    for n, term in enumerate(terms):
        if shared := _shared(among, term.ids):
            holders[n] = shared
    return holders, earned


@cython.cfunc
def _shared(first: Documents, second: Documents) -> list[int]:
    """The documents that are in both. Each leaps to where the other has landed."""
    found = []
    n: cython.Py_ssize_t = 0
    at: cython.Py_ssize_t = 0
    while n < first.size:
        at = second.gallop(at, first.docs[n])
        doc: cython.longlong = second.doc_at(at)
        if doc == first.docs[n]:
            found.append(doc)
        n = first.gallop(n + 1, doc)
    return found
