"""Finds the documents that can reach a page, by MaxScore in windows (Turtle and Flood, 1995).

A score is a sum over *slots*, each worth the best of its terms, plus a reward for proximity. An entry gives only the
classes of its tf and lengths, so each document gets a low and a high bound, and SQL later computes the score itself.

    Invariant: `wanted` matches have been seen whose low bounds reach `threshold`, or it is still the caller's floor.

So the page's last score is at least the threshold, and a document whose high bound is below it cannot be on the page.
That is the only reason for which a match is ever left out, which is why the result is exact.
"""

from array import array
from collections.abc import Callable
from heapq import heappush, heapreplace
from itertools import accumulate
from typing import Any

import cython

END = cython.declare(cython.longlong, 2**32)
FIELD_CLASSES = 16
"""The fields from this id on share one row of the table of gains."""
TF_STEPS = cython.declare(cython.double, 64)
"""The sum of several fields' tfs is rounded outwards, to a multiple of 1 / TF_STEPS."""
_NOT_FOUND = array("d", [0.0] * 4)


@cython.final
@cython.cclass
class Gains:
    """What a model can gain from a term in a document, at the least and at the most. The model fills the tables."""

    gains: cython.double[::1]
    tfs: cython.double[::1]
    """These two have a low and a high value for each field, class of tf and class of length."""
    last_field: cython.uint
    length_shift: cython.int
    """Where a code has the length that the model goes by: the field's or the document's."""
    gain_of: Any
    known: dict[int, float]

    def __init__(self, gains: Any, tfs: Any, by_field: bool, gain_of: Callable[[float, int, bool], float]) -> None:
        """`gain_of(tf, class of length, high)` serves a document that has the term in several fields."""
        self.gains = gains
        self.tfs = tfs
        self.last_field = (len(gains) >> 13) - 1
        self.length_shift = 0 if by_field else 8
        self.gain_of = gain_of
        self.known = {}

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1)
    def row_of(self, code: cython.uint) -> cython.Py_ssize_t:
        return 2 * (min(code >> 22, self.last_field) << 12 | (code >> 16 & 15) << 8 | (code >> self.length_shift & 255))

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def rounded_gain(self, tf: cython.double, length_class: cython.int, is_high: cython.bint) -> cython.double:
        steps: cython.longlong = cython.cast(cython.longlong, min(tf * TF_STEPS, 2.0**52)) + is_high
        key: cython.longlong = steps << 9 | length_class << 1 | is_high
        gain = self.known.get(key)
        if gain is None:
            if len(self.known) > 20_000:
                self.known.clear()
            gain = self.known[key] = self.gain_of(steps / TF_STEPS, length_class, is_high)
        return gain


@cython.no_gc
@cython.cclass
class Addend:
    """Something that adds to the scores of some documents, and a cursor over those."""

    docs: cython.uint[::1]
    size: cython.Py_ssize_t
    at: cython.Py_ssize_t
    highest: cython.double
    """The most that it adds."""
    allowance: cython.double
    """A document's reward for proximity is at most the sum of this over its addends."""
    low: cython.double
    high: cython.double
    """What `take` last found."""

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.exceptval(-1)
    def doc(self) -> cython.longlong:
        return self.docs[self.at] if self.at < self.size else END

    @cython.cfunc
    @cython.final
    @cython.exceptval(-1)
    def seek(self, target: cython.longlong) -> cython.longlong:
        step: cython.Py_ssize_t = 1
        while step:  # The step doubles while it falls short, and is halved when it would not.
            if self.at + step <= self.size and self.docs[self.at + step - 1] < target:
                self.at += step
                step *= 2
            else:
                step >>= 1
        return self.doc()

    @cython.cfunc
    @cython.exceptval(-1)
    def take(self) -> cython.longlong:
        """Bound what is added to the current document. Moves on, and returns the next document."""
        return END


@cython.final
@cython.no_gc
@cython.cclass
class Term(Addend):
    codes: cython.uint[::1]
    gains: Gains
    weight: cython.double

    def __init__(self, entries: Any, gains: Gains, weight: float, ceiling: float, allowance: float) -> None:
        self.docs = entries.docs
        self.codes = entries.codes
        self.size = entries.size
        self.at = 0
        self.gains = gains
        self.weight = weight
        self.highest = weight * ceiling
        self.allowance = allowance

    def holders(self, docs: list[int]) -> list[int]:
        """Those of some sorted documents that hold the term."""
        self.at = 0
        return [doc for doc in docs if self.seek(doc) == doc]

    @cython.cfunc
    @cython.exceptval(-1)
    def take(self) -> cython.longlong:
        doc: cython.longlong = self.docs[self.at]
        code: cython.uint = self.codes[self.at]
        row: cython.Py_ssize_t = self.gains.row_of(code)
        self.at += 1
        following: cython.longlong = self.doc()
        if following != doc:
            self.low = self.weight * self.gains.gains[row]
            self.high = self.weight * self.gains.gains[row + 1]
            return following
        # The term is in several fields, whose tfs add up.
        low_tf: cython.double = self.gains.tfs[row]
        high_tf: cython.double = self.gains.tfs[row + 1]
        while self.doc() == doc:
            row = self.gains.row_of(self.codes[self.at])
            low_tf += self.gains.tfs[row]
            high_tf += self.gains.tfs[row + 1]
            self.at += 1
        length_class: cython.int = code >> 8 & 255 if self.gains.length_shift else 0
        self.low = self.weight * self.gains.rounded_gain(low_tf, length_class, False)
        self.high = self.weight * self.gains.rounded_gain(high_tf, length_class, True)
        return self.doc()


@cython.final
@cython.cclass
class Amounts(Addend):
    """A reward that is known beforehand for each document."""

    amounts: cython.double[::1]

    def __init__(self, docs: Any, amounts: Any, highest: float) -> None:
        self.docs = docs
        self.amounts = amounts
        self.size = len(docs)
        self.at = 0
        self.highest = highest
        self.allowance = 0.0

    @cython.cfunc
    @cython.exceptval(-1)
    def take(self) -> cython.longlong:
        self.low = self.high = self.amounts[self.at]
        self.at += 1
        return self.doc()


@cython.final
@cython.cclass
class Slot:
    """Addends of which only the best counts, such as a word and its completions."""

    addends: list[Addend]
    highest = cython.declare(cython.double, visibility="readonly")
    """The most that it adds, with its allowance."""
    allowance: cython.double

    def __init__(self, addends: list[Addend]) -> None:
        addend: Addend
        self.addends = addends
        best: cython.double = 0.0
        self.allowance = 0.0
        for addend in addends:
            best = max(best, addend.highest)
            self.allowance += addend.allowance
        self.highest = best + self.allowance

    @cython.cfunc
    @cython.exceptval(-1)
    def seek(self, target: cython.longlong) -> cython.longlong:
        addend: Addend
        first: cython.longlong = END
        for addend in self.addends:
            first = min(first, addend.seek(target))
        return first


def highest_of(slot: Slot) -> float:
    return slot.highest


BIT_BY_REMAINDER = cython.declare(
    cython.uchar[::1], bytearray([next((bit for bit in range(64) if pow(2, bit, 67) == n), 0) for n in range(67)])
)


LOW = cython.declare(cython.const[cython.int], 0)
HIGH = cython.declare(cython.const[cython.int], 1)
ALLOWANCE = cython.declare(cython.const[cython.int], 2)
TURN = cython.declare(cython.const[cython.int], 3)


@cython.final
@cython.cclass
class Window:
    """The bounds of a range of documents, and those of them that are still candidates. A place is an id − `start`."""

    start: cython.longlong
    end: cython.longlong
    bounds: cython.double[::1]
    """Four for each place: LOW, HIGH, ALLOWANCE, and the TURN of the last slot that added to it, or 0."""
    shares: cython.double[::1]
    """Two for each place: that slot's share of LOW and of HIGH, if it has several addends."""
    turn: cython.double
    touched: cython.ulonglong[::1]
    """A bit for each place that an essential slot has added to."""
    candidates: cython.int[::1]
    count: cython.Py_ssize_t

    def __init__(self, size: cython.Py_ssize_t) -> None:
        self.bounds = array("d", [0.0]) * (4 * size)
        self.shares = array("d", [0.0]) * (2 * size)
        self.turn = 0
        self.touched = array("Q", [0]) * (size // 64 + 1)
        self.candidates = array("i", [0]) * size

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1)
    def add(self, place: cython.Py_ssize_t, addend: Addend, is_alone: cython.bint) -> cython.int:
        """Add what an addend has just taken. One of several in a slot adds only what it has over the others."""
        low: cython.double = addend.low
        high: cython.double = addend.high
        if not is_alone:
            is_first: cython.bint = self.bounds[4 * place + TURN] != self.turn
            earlier_low: cython.double = 0.0 if is_first else self.shares[2 * place + LOW]
            earlier_high: cython.double = 0.0 if is_first else self.shares[2 * place + HIGH]
            self.shares[2 * place + LOW] = max(low, earlier_low)
            self.shares[2 * place + HIGH] = max(high, earlier_high)
            low = max(low - earlier_low, 0.0)
            high = max(high - earlier_high, 0.0)
        self.bounds[4 * place + LOW] += low
        self.bounds[4 * place + HIGH] += high
        self.bounds[4 * place + ALLOWANCE] += addend.allowance
        self.bounds[4 * place + TURN] = self.turn

    @cython.cfunc
    @cython.exceptval(-1)
    def add_whole(self, slot: Slot, needed: cython.double) -> cython.int:
        """Add a slot to its documents in the window, but for new ones to which it gives less than `needed`."""
        addend: Addend
        one: cython.ulonglong = 1
        is_alone: cython.bint = len(slot.addends) == 1
        self.turn += 1
        for addend in slot.addends:
            # Another addend may yet bring a document in, which must then have this one's allowance.
            enough: cython.double = needed - slot.allowance if is_alone or not addend.allowance else -1.0
            doc: cython.longlong = addend.seek(self.start)
            while doc < self.end:
                place: cython.Py_ssize_t = doc - self.start
                doc = addend.take()
                if addend.high >= enough or self.touched[place >> 6] >> (place & 63) & 1:
                    self.touched[place >> 6] |= one << (place & 63)
                    self.add(place, addend, is_alone)

    @cython.cfunc
    @cython.exceptval(-1)
    def list_touched(self) -> cython.int:
        """Make candidates of the documents that have been added to, in order."""
        n: cython.Py_ssize_t
        self.count = 0
        for n in range(len(self.touched)):
            word: cython.ulonglong = self.touched[n]
            self.touched[n] = 0
            while word:
                # No two powers of two in a word leave the same remainder by 67, so that tells its lowest bit.
                self.candidates[self.count] = 64 * n + BIT_BY_REMAINDER[(word & ~(word - 1)) % 67]
                self.count += 1
                word &= word - 1

    @cython.cfunc
    @cython.exceptval(-1)
    def probe(self, slot: Slot) -> cython.int:
        """Add a slot to the candidates alone."""
        addend: Addend
        n: cython.Py_ssize_t
        is_alone: cython.bint = len(slot.addends) == 1
        self.turn += 1
        for addend in slot.addends:
            doc: cython.longlong = addend.doc()
            for n in range(self.count):
                candidate: cython.longlong = self.start + self.candidates[n]
                if doc >= self.end:
                    break
                if doc < candidate:
                    doc = addend.seek(candidate)
                if doc == candidate:
                    doc = addend.take()
                    self.add(self.candidates[n], addend, is_alone)

    @cython.cfunc
    @cython.exceptval(-1)
    def keep_reaching(self, needed: cython.double) -> cython.int:
        """Drop the candidates whose high bound and allowance are below `needed`."""
        n: cython.Py_ssize_t
        kept: cython.Py_ssize_t = 0
        for n in range(self.count):
            place: cython.Py_ssize_t = self.candidates[n]
            if self.bounds[4 * place + HIGH] + self.bounds[4 * place + ALLOWANCE] >= needed:
                self.candidates[kept] = place
                kept += 1
            else:
                self.clear(place)
        self.count = kept

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1)
    def clear(self, place: cython.Py_ssize_t) -> cython.int:
        n: cython.Py_ssize_t
        for n in range(4):
            self.bounds[4 * place + n] = 0.0


@cython.final
@cython.cclass
class Contenders:
    """The matches that can still reach the page."""

    threshold = cython.declare(cython.double, visibility="readonly")
    margin: cython.double
    wanted: cython.Py_ssize_t
    best_lows: list[float]
    """A heap of the highest low bounds."""
    found: cython.double[::1]
    """Four numbers for each document: its id, its low bound, its high bound and its reward for proximity."""
    size: cython.Py_ssize_t

    def __init__(self, wanted: int, floor: float, margin: float) -> None:
        """Bounds and scores may differ by `margin` through rounding alone, so the threshold is kept that much lower."""
        self.threshold = floor
        self.margin = margin
        self.wanted = wanted
        self.best_lows = []
        self.found = _NOT_FOUND * 128
        self.size = 0

    @cython.cfunc
    @cython.exceptval(-1)
    def offer(self, doc: cython.longlong, low: cython.double, high: cython.double, reward: cython.double) -> cython.int:
        if high < self.threshold:
            return 0
        if self.size == len(self.found):
            self.found = self.survivors() + _NOT_FOUND * (self.size // 4)
        self.found[self.size] = doc
        self.found[self.size + 1] = low
        self.found[self.size + 2] = high
        self.found[self.size + 3] = reward
        self.size += 4
        if self.wanted >= END:
            return 0
        if len(self.best_lows) < self.wanted:
            heappush(self.best_lows, low)
        elif low > self.best_lows[0]:
            heapreplace(self.best_lows, low)
        if len(self.best_lows) == self.wanted:
            lowest: cython.double = self.best_lows[0]
            self.threshold = max(self.threshold, lowest - self.margin)

    def survivors(self) -> array[float]:
        """Drop the documents that the threshold has risen above, and return the numbers of the others."""
        kept = _NOT_FOUND * (self.size // 4)
        out: cython.double[::1] = kept
        size: cython.Py_ssize_t = 0
        at: cython.Py_ssize_t
        for at in range(self.size):
            if self.found[(at & ~3) + 2] >= self.threshold:
                out[size] = self.found[at]
                size += 1
        self.found = out
        self.size = size
        return kept[:size]


_SPARE_WINDOWS: dict[int, Window] = {}
"""By size. A search leaves its window clear, and making a new one would cost as much as a small search does."""


def find(
    slots: list[Slot],
    leader: Any,
    condition: Any,
    reward: Callable[[int], float] | None,
    contenders: Contenders,
    size: cython.Py_ssize_t,
) -> None:
    """Offer `contenders` every match that may reach their threshold, going through windows of `size` documents.

    `condition` is a cursor, or None if every candidate is a match. The cursor `leader` supplies the candidates. With
    None, the *essential* slots do: all but the weakest, which together cannot reach the threshold.
    """
    slot: Slot
    n: cython.Py_ssize_t
    is_led: cython.bint = leader is not None
    slots = sorted(slots, key=highest_of)
    below: cython.double[::1] = array("d", [0.0, *accumulate(map(highest_of, slots))])  # What the first n can add.
    spare = _SPARE_WINDOWS.pop(size, None)
    window: Window = spare or Window(size)
    probed: cython.Py_ssize_t = len(slots) if is_led else 0
    window.end = 1
    while below[len(slots)] >= contenders.threshold:
        while probed < len(slots) and below[probed + 1] < contenders.threshold:
            probed += 1

        # 1. Begin a window at the next candidate, and gather those in it.
        window.start = leader.seek(window.end) if is_led else END
        for n in range(probed, len(slots)):
            slot = slots[n]
            window.start = min(window.start, slot.seek(window.end))
        if window.start >= END:
            break
        window.end = min(window.start + size, END)
        if is_led:
            window.count = leader.candidates(window.start, window.end, window.candidates)
        else:
            for n in range(len(slots) - 1, probed, -1):
                window.add_whole(slots[n], -1.0)
            # What only the last of them brings in can gain no more than the probed slots add.
            window.add_whole(slots[probed], contenders.threshold - below[probed])
            window.list_touched()

        # 2. Look up the other slots, the strongest first, for the candidates that they could still lift far enough.
        for n in range(probed - 1, -1, -1):
            window.keep_reaching(contenders.threshold - below[n + 1])
            window.probe(slots[n])

        # 3. Check the condition and the positions, which cost the most, for those that are left.
        for n in range(window.count):
            place: cython.Py_ssize_t = window.candidates[n]
            doc: cython.longlong = window.start + place
            low: cython.double = window.bounds[4 * place + LOW]
            high: cython.double = window.bounds[4 * place + HIGH]
            allowance: cython.double = window.bounds[4 * place + ALLOWANCE]
            may_reach: cython.bint = window.bounds[4 * place + TURN] != 0 and high + allowance >= contenders.threshold
            window.clear(place)
            if may_reach and (condition is None or condition.holds(doc)):
                earned: cython.double = reward(doc) if reward and allowance else 0.0
                contenders.offer(doc, low + earned, high + earned, earned)
    _SPARE_WINDOWS[size] = window
