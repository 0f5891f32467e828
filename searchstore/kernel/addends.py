"""What adds to a score: a term, or a reward.

An entry of a posting list gives only the classes of its tf and lengths. So an addend knows a low and a high bound for
each of its documents, and SQL later computes the score.
"""

from array import array
from collections.abc import Callable
from typing import Any

import cython
import numpy as np

from searchstore.kernel.blocks import LENGTH_CORNERS, TF_CORNERS, PostingList
from searchstore.kernel.cursors import Listed
from searchstore.kernel.documents import Documents

FIELD_CLASSES = 16
"""The fields from this id on share one row of the table of gains."""
TF_STEPS = cython.declare(cython.double, 64)
"""The sum of several fields' tfs is rounded outwards, to a multiple of 1 / TF_STEPS."""
KNOWN_GAINS = cython.declare(cython.const[cython.int], 4_093)
"""It is a prime, so that keys spread over the places."""


@cython.final
@cython.cclass
class Gains:
    """What a model can gain from a term in a document, at the least and at the most. The model fills the tables."""

    gains: cython.double[::1]
    tfs: cython.double[::1]
    """These two have a low and a high value for each field, class of tf and class of length."""
    ceiling: cython.double
    """No gain is higher."""
    last_field: cython.uint
    length_shift: cython.int
    """Where a code has the length that the model goes by: the field's or the document's."""
    gain_of: Any
    known_keys: cython.longlong[::1]
    known_gains: cython.double[::1]
    """These two remember what `gain_of` has said. Each key has one place, which it takes from any other."""

    def __init__(
        self, gains: Any, tfs: Any, ceiling: float, by_field: bool, gain_of: Callable[[float, int, bool], float]
    ) -> None:
        """`gain_of(tf, class of length, high)` serves a document that has the term in several fields."""
        self.gains = gains
        self.tfs = tfs
        self.ceiling = ceiling
        self.last_field = len(gains) // (2 * len(TF_CORNERS) * len(LENGTH_CORNERS)) - 1
        self.length_shift = 0 if by_field else 8
        self.gain_of = gain_of
        self.known_keys = array("q", [-1]) * KNOWN_GAINS
        self.known_gains = array("d", [0.0]) * KNOWN_GAINS

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def rounded_gain(self, tf: cython.double, length_class: cython.int, is_high: cython.bint) -> cython.double:
        steps: cython.longlong = cython.cast(cython.longlong, min(tf * TF_STEPS, 2.0**52)) + is_high
        key: cython.longlong = steps << 9 | length_class << 1 | is_high
        place: cython.Py_ssize_t = key % KNOWN_GAINS
        if self.known_keys[place] != key:
            self.known_gains[place] = self.gain_of(steps / TF_STEPS, length_class, is_high)
            self.known_keys[place] = key
        return self.known_gains[place]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _row_of(code: cython.uint, last_field: cython.uint, length_shift: cython.int) -> cython.Py_ssize_t:
    """Where the tables have an entry's low value, which its high one follows. `PostingList` says what a code holds."""
    field: cython.uint = min(code >> 22, last_field)
    tf_class: cython.uint = code >> 16 & 15
    length_class: cython.uint = code >> length_shift & 255
    return 2 * (field << 12 | tf_class << 8 | length_class)


@cython.no_gc
@cython.cclass
class Addend(Listed):
    """Something that adds to the scores of some documents. It is a cursor over those, which are its *holders*."""

    slot: cython.Py_ssize_t
    """The number of its slot."""
    highest: cython.double
    """The most that it adds."""
    allowance = cython.declare(cython.double, visibility="public")
    """A document's reward for proximity is at most the sum of this over the addends that it holds."""
    low: cython.double
    high: cython.double
    """What `bound` last found."""
    first: cython.Py_ssize_t
    end: cython.Py_ssize_t
    """The range of the holders that are in MaxScore's window, which runs ahead of the cursor."""

    @cython.cfunc
    @cython.exceptval(-1)
    def begin(self, holders: Documents, slot: cython.Py_ssize_t, highest: cython.double) -> cython.int:
        self.ids = holders
        self.cost = holders.size
        self.slot = slot
        self.highest = highest
        self.allowance = 0.0
        self.at = self.first = self.end = 0

    @cython.cfunc
    @cython.final
    @cython.exceptval(-1)
    def frame(self, start: cython.longlong, end: cython.longlong) -> cython.Py_ssize_t:
        """Move on to the holders in a window of ids. Returns how many there are.

        The cursor goes along, which shortens its next seek. No document before the window is asked about again.
        """
        self.at = self.first = self.ids.gallop(self.end, start)
        self.end = self.ids.gallop(self.first, end)
        return self.end - self.first

    @cython.cfunc
    @cython.exceptval(-1)
    def add_run(
        self, highs: cython.double[::1], start: cython.longlong, at: cython.Py_ssize_t, extra: cython.double
    ) -> cython.Py_ssize_t:
        """Add high bounds and `extra` into a window, for as long as there is a quicker way than `bound`.

        It begins at an index, and returns the one at which it has stopped.
        """
        return at

    @cython.cfunc
    @cython.exceptval(-1)
    def bound(self, at: cython.Py_ssize_t) -> cython.Py_ssize_t:
        """Set `low` and `high` for the document at an index. Returns the index of the next document."""
        return at + 1


@cython.final
@cython.no_gc
@cython.cclass
class Term(Addend):
    """A term of the query, which adds its weight × its gain."""

    postings: PostingList
    gains: Gains
    weight: cython.double

    def __init__(self, postings: PostingList, slot: cython.Py_ssize_t, weight: cython.double, gains: Gains) -> None:
        self.begin(postings, slot, weight * gains.ceiling)
        self.postings = postings
        self.gains = gains
        self.weight = weight

    @cython.cfunc
    @cython.exceptval(-1)
    def add_run(
        self, highs: cython.double[::1], start: cython.longlong, at: cython.Py_ssize_t, extra: cython.double
    ) -> cython.Py_ssize_t:
        return _add_run(highs, self.postings.docs, self.postings.codes, self.gains.gains, self, start, at, extra)

    @cython.cfunc
    @cython.exceptval(-1)
    def bound(self, at: cython.Py_ssize_t) -> cython.Py_ssize_t:
        if self.postings.doc_at(at + 1) == self.postings.docs[at]:
            return self.bound_fields(at)
        row: cython.Py_ssize_t = _row_of(self.postings.codes[at], self.gains.last_field, self.gains.length_shift)
        self.low = self.weight * self.gains.gains[row]
        self.high = self.weight * self.gains.gains[row + 1]
        return at + 1

    @cython.cfunc
    @cython.exceptval(-1)
    def bound_fields(self, at: cython.Py_ssize_t) -> cython.Py_ssize_t:
        """The document has the term in several fields, whose tfs add up."""
        doc: cython.longlong = self.postings.docs[at]
        length_class: cython.int = self.postings.codes[at] >> 8 & 255 if self.gains.length_shift else 0
        low_tf: cython.double = 0.0
        high_tf: cython.double = 0.0
        while self.postings.doc_at(at) == doc:
            row: cython.Py_ssize_t = _row_of(self.postings.codes[at], self.gains.last_field, self.gains.length_shift)
            low_tf += self.gains.tfs[row]
            high_tf += self.gains.tfs[row + 1]
            at += 1
        self.low = self.weight * self.gains.rounded_gain(low_tf, length_class, False)
        self.high = self.weight * self.gains.rounded_gain(high_tf, length_class, True)
        return at


@cython.cfunc
@cython.inline
@cython.exceptval(-1)
def _add_run(
    highs: cython.double[::1],
    docs: cython.uint[::1],
    codes: cython.uint[::1],
    gains: cython.double[::1],
    term: Term,
    start: cython.longlong,
    at: cython.Py_ssize_t,
    extra: cython.double,
) -> cython.Py_ssize_t:
    """The kernel's busiest loop, with all that it needs in local variables. It stops at a document with two entries."""
    weight: cython.double = term.weight
    last_field: cython.uint = term.gains.last_field
    length_shift: cython.int = term.gains.length_shift
    end: cython.Py_ssize_t = min(term.end, term.postings.size - 1)
    while at < end and docs[at + 1] != docs[at]:
        highs[docs[at] - start] += weight * gains[_row_of(codes[at], last_field, length_shift) + 1] + extra
        at += 1
    return at


@cython.final
@cython.no_gc
@cython.cclass
class Amounts(Addend):
    """An addend whose bounds are known beforehand for each of its documents, such as a reward."""

    lows: cython.double[::1]
    highs: cython.double[::1]

    def __init__(self, holders: Documents, slot: int, lows: Any, highs: Any, highest: float) -> None:
        self.begin(holders, slot, highest)
        self.lows = lows
        self.highs = highs

    @cython.cfunc
    @cython.exceptval(-1)
    def bound(self, at: cython.Py_ssize_t) -> cython.Py_ssize_t:
        self.low = self.lows[at]
        self.high = self.highs[at]
        return at + 1


@cython.cfunc
def best_of(addends: list[Addend]) -> Amounts:
    """One addend in place of all those of a slot, such as the thousands of completions of `s*`."""
    addend: Addend
    total: cython.Py_ssize_t = sum([addend.ids.size for addend in addends])
    highest: cython.double = max([addend.highest for addend in addends])
    unit: cython.double = highest / 0xFFF0 or 1.0  # A bound then fits in 16 bits, also when it is rounded up.
    packed = array("Q", [0]) * total  # Each is a document << 32 | its high bound << 16 | its low bound, in units.
    keys: cython.ulonglong[::1] = packed
    count: cython.Py_ssize_t = 0
    for addend in addends:
        at: cython.Py_ssize_t = 0
        while at < addend.ids.size:
            doc: cython.ulonglong = addend.ids.docs[at]
            at = addend.bound(at)
            high: cython.ulonglong = cython.cast(cython.int, addend.high / unit) + 1
            keys[count] = doc << 32 | high << 16 | cython.cast(cython.int, addend.low / unit)
            count += 1
    np.frombuffer(packed, np.uint64)[:count].sort()

    kept: cython.Py_ssize_t = 0
    n: cython.Py_ssize_t
    for n in range(count):  # Of a document's keys, the last has the highest bound.
        keys[kept] = keys[n]
        kept += n + 1 == count or keys[n + 1] >> 32 != keys[n] >> 32
    holders = Documents(array("I", [0]) * kept)
    best = Amounts(holders, addends[0].slot, array("d", [0.0]) * kept, array("d", [0.0]) * kept, highest)
    best.allowance = sum([addend.allowance for addend in addends])
    for n in range(kept):
        holders.docs[n] = keys[n] >> 32
        best.lows[n] = (keys[n] & 0xFFFF) * unit
        best.highs[n] = (keys[n] >> 16 & 0xFFFF) * unit
    return best
