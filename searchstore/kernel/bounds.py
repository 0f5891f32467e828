"""The least and the most that a document can score.

A score is a sum over *slots*, each worth the best of its addends, plus a reward for proximity.
"""

from typing import Any

import cython

from searchstore.kernel.addends import Addend, best_of


@cython.final
@cython.cclass
class Slot:
    """Addends of which only the best counts, such as a word and its completions."""

    addends: list[Addend]
    highest: cython.double
    """The most that it adds, with its allowances."""
    remaining: cython.double
    """The most that it and all the weaker slots add."""

    def __init__(self, addends: list[Addend]) -> None:
        addend: Addend
        best: cython.double = 0.0
        allowance: cython.double = 0.0
        for addend in addends:
            best = max(best, addend.highest)
            allowance += addend.allowance
        self.addends = addends
        self.highest = best + allowance


def _highest_of_slot(slot: Slot) -> float:
    return slot.highest


@cython.final
@cython.cclass
class Bounds:
    """Bounds the scores of documents, which it is asked about in rising order."""

    slots: list[Slot]
    """The strongest first."""
    low: cython.double
    high: cython.double
    allowance: cython.double
    """What `may_reach` last found. The reward for proximity is at most the allowance, and is in neither bound."""

    def __init__(self, addends: list[Addend], widest: cython.Py_ssize_t) -> None:
        """A slot with more addends than the `widest` has them merged."""
        addend: Addend
        slot: Slot
        by_slot: dict[int, list[Any]] = {}
        for addend in addends:
            if addend.ids.size:
                by_slot.setdefault(addend.slot, []).append(addend)
        self.slots = [Slot(each if len(each) <= widest else [best_of(each)]) for each in by_slot.values()]
        self.slots.sort(key=_highest_of_slot, reverse=True)
        remaining: cython.double = 0.0
        for slot in reversed(self.slots):
            remaining += slot.highest
            slot.remaining = remaining

    @cython.cfunc
    @cython.exceptval(-1)
    def may_reach(self, doc: cython.longlong, threshold: cython.double) -> cython.bint:
        """Whether a document holds some addend, and could score as much as `threshold`."""
        slot: Slot
        addend: Addend
        is_held: cython.bint = False
        self.low = self.high = self.allowance = 0.0
        for slot in self.slots:
            if self.high + self.allowance + slot.remaining < threshold:
                return False
            low: cython.double = 0.0
            high: cython.double = 0.0
            for addend in slot.addends:
                if addend.move_to(doc) == doc:
                    addend.bound(addend.at)
                    low = max(low, addend.low)
                    high = max(high, addend.high)
                    self.allowance += addend.allowance
                    is_held = True
            self.low += low
            self.high += high
        return is_held and self.high + self.allowance >= threshold
