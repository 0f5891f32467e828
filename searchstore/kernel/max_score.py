"""Skips the documents that cannot reach a threshold, by MaxScore (Turtle and Flood, 1995), a window of ids at a time.

The weakest addends, as many as cannot reach the threshold even together, are *weak*. The others are *essential*: a
document that holds none of those is never looked at. Within a window, each document gets a rough bound, which is the
sum of the high bounds and allowances of its addends. That is never below its score. A weak addend with very many
documents is left out of that sum, and counts as its highest instead.
"""

from array import array

import cython

from searchstore.kernel.addends import Addend
from searchstore.kernel.bounds import Bounds, Slot
from searchstore.kernel.documents import END

TRACE = cython.declare(cython.double, 1e-300)
"""It is added with each addend, so that 0 in a window always means that a document is no candidate."""
LOOKUP_COST = cython.declare(cython.const[cython.int], 24)
"""Bounding one document by itself costs as much as passing over this many entries."""
_POWERS = {pow(2, n, 67): n for n in range(64)}
_EXPONENTS = cython.declare(cython.uchar[::1], bytearray([_POWERS.get(n, 0) for n in range(67)]))
"""Finds which bit of a number is set: _EXPONENTS[2ⁿ % 67] is n. The 64 powers all leave different remainders."""


@cython.final
@cython.cclass
class Window:
    """The rough bounds of the candidates in a range of ids. A *place* is an id − `start`."""

    start: cython.longlong
    highs: cython.double[::1]
    """By place."""
    kept: cython.ulonglong[::1]
    """A bit for each place, in groups of 64. It is set where a candidate has been kept."""
    group: cython.Py_ssize_t
    """The first group that may still have a bit set."""

    def __init__(self, size: cython.Py_ssize_t) -> None:
        self.highs = array("d", [0.0]) * size
        self.kept = array("Q", [0]) * (size // 64 + 1)
        self.group = len(self.kept)

    @cython.cfunc
    @cython.exceptval(-1)
    def add_essential(self, addend: Addend) -> cython.int:
        """Make candidates of all the addend's documents in the window, and add to their bounds."""
        extra: cython.double = addend.allowance + TRACE
        at: cython.Py_ssize_t = addend.add_run(self.highs, self.start, addend.first, extra)
        while at < addend.end:
            place: cython.Py_ssize_t = addend.ids.docs[at] - self.start
            at = addend.bound(at)
            self.highs[place] += addend.high + extra
            at = addend.add_run(self.highs, self.start, at, extra)

    @cython.cfunc
    @cython.exceptval(-1)
    def add_weak(self, addend: Addend) -> cython.int:
        """Add to the bounds of the candidates alone."""
        at: cython.Py_ssize_t = _next_candidate(self.highs, addend.ids.docs, addend.first, addend.end, self.start)
        while at < addend.end:
            place: cython.Py_ssize_t = addend.ids.docs[at] - self.start
            at = addend.bound(at)
            self.highs[place] += addend.high + addend.allowance
            at = _next_candidate(self.highs, addend.ids.docs, at, addend.end, self.start)

    @cython.cfunc
    @cython.exceptval(-1)
    def keep_reaching(self, essential: Addend, needed: cython.double) -> cython.int:
        """Of the candidates that an addend has brought in, drop those whose bounds are below `needed`."""
        _keep_reaching(self.highs, self.kept, essential.ids.docs, essential.first, essential.end, self.start, needed)
        self.group = 0

    @cython.cfunc
    @cython.exceptval(-1)
    def take_next(self, needed: cython.double) -> cython.longlong:
        """Take candidates out in order, until one has the bound that is `needed`. Returns its place, or END."""
        group: cython.Py_ssize_t
        for group in range(self.group, len(self.kept)):
            while self.kept[group]:
                lowest_bit: cython.ulonglong = self.kept[group] & -self.kept[group]
                self.kept[group] -= lowest_bit
                place: cython.Py_ssize_t = 64 * group + _EXPONENTS[lowest_bit % 67]
                high: cython.double = self.highs[place]
                self.highs[place] = 0.0
                if high >= needed:
                    self.group = group
                    return place
        self.group = len(self.kept)
        return END


# These loops are given their arrays, since reaching one through an object at each turn would take most of their time.


@cython.cfunc
@cython.inline
@cython.exceptval(-1)
def _next_candidate(
    highs: cython.double[::1],
    docs: cython.uint[::1],
    at: cython.Py_ssize_t,
    end: cython.Py_ssize_t,
    start: cython.longlong,
) -> cython.Py_ssize_t:
    while at < end and highs[docs[at] - start] == 0:
        at += 1
    return at


@cython.cfunc
@cython.inline
@cython.exceptval(-1)
def _keep_reaching(
    highs: cython.double[::1],
    kept: cython.ulonglong[::1],
    docs: cython.uint[::1],
    first: cython.Py_ssize_t,
    end: cython.Py_ssize_t,
    start: cython.longlong,
    needed: cython.double,
) -> cython.int:
    one: cython.ulonglong = 1
    at: cython.Py_ssize_t
    for at in range(first, end):
        place: cython.Py_ssize_t = docs[at] - start
        if highs[place] < needed:
            highs[place] = 0.0
        else:
            kept[place >> 6] |= one << (place & 63)


_SPARE_WINDOWS: dict[int, Window] = {}
"""By size. A search leaves its window clear, and making a new one would cost as much as a small search does."""


def _highest_of_addend(addend: Addend) -> float:
    return addend.highest


@cython.final
@cython.cclass
class MaxScore:
    """Gives the documents whose rough bounds reach a threshold, in rising order. The threshold may only rise."""

    addends: list[Addend]
    """The weakest first."""
    below: cython.double[::1]
    """below[n] is the most that the first n addends can add to a score."""
    weak: cython.Py_ssize_t
    """How many of them are weak."""
    skipped: cython.Py_ssize_t
    """The first `skipped` of those are left out of the window's bounds."""
    size: cython.Py_ssize_t
    window: Window

    def __init__(self, bounds: Bounds, size: int) -> None:
        slot: Slot
        addend: Addend
        self.addends = [addend for slot in bounds.slots for addend in slot.addends]
        self.addends.sort(key=_highest_of_addend)
        self.below = array("d", [0.0]) * (len(self.addends) + 1)
        best_so_far: dict[int, float] = {}
        n: cython.Py_ssize_t
        for n, addend in enumerate(self.addends):
            outdone: cython.double = best_so_far.get(addend.slot, 0.0)  # This one is the stronger, and takes its place.
            self.below[n + 1] = self.below[n] + addend.highest - outdone + addend.allowance
            best_so_far[addend.slot] = addend.highest
        self.weak = self.skipped = 0
        self.size = size
        spare = _SPARE_WINDOWS.pop(size, None)
        self.window = spare or Window(size)

    @cython.cfunc
    @cython.exceptval(-1)
    def next(self, threshold: cython.double) -> cython.longlong:
        """The next such document, or END."""
        place: cython.longlong = self.window.take_next(threshold - self.below[self.skipped])
        while place == END:
            if not self.fill_window(threshold):
                _SPARE_WINDOWS[self.size] = self.window
                return END
            place = self.window.take_next(threshold - self.below[self.skipped])
        return self.window.start + place

    @cython.cfunc
    @cython.exceptval(-1)
    def fill_window(self, threshold: cython.double) -> cython.bint:
        """Move the window on to the next document of an essential addend. Returns whether there is one."""
        window: Window = self.window
        addend: Addend
        n: cython.Py_ssize_t
        while self.weak < len(self.addends) and self.below[self.weak + 1] < threshold:
            self.weak += 1

        window.start = END
        for n in range(self.weak, len(self.addends)):
            addend = self.addends[n]
            window.start = min(window.start, addend.ids.doc_at(addend.end))
        if window.start == END:
            return False

        entries: cython.Py_ssize_t = 0
        for n in range(self.weak, len(self.addends)):
            addend = self.addends[n]
            entries += addend.frame(window.start, window.start + self.size)
            window.add_essential(addend)
        self.skipped = self.weak
        while self.skipped:
            addend = self.addends[self.skipped - 1]
            if addend.frame(window.start, window.start + self.size) > LOOKUP_COST * entries:
                break
            window.add_weak(addend)
            self.skipped -= 1
        for n in range(self.weak, len(self.addends)):
            window.keep_reaching(self.addends[n], threshold - self.below[self.skipped])
        return True
