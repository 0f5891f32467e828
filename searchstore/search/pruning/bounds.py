"""Upper bounds on scores, which say which documents SQL need not look at. No score is taken from here."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from searchstore.arrays import Floats, Ints, lookup, overlap
from searchstore.index import PostingList

_SLACK = 0.99
"""A round reaches this far below the bound that it aims at, which makes a second round rare."""
_PROBE_COST = 8
"""Looking a document up in a list costs as much as reading so many of its entries."""

_scratches: list[Floats] = []
"""Arrays of zeros with a place for each document id. Clearing one is far cheaper than making one."""


@dataclass(slots=True)
class Pairs:
    """Entries of the lists: a document, and the number of a list that it is in."""

    docs: Ints
    choices: Ints

    def of(self, docs: Ints) -> "Pairs":
        kept = lookup(self.docs, docs)[0]
        return Pairs(self.docs[kept], self.choices[kept])

    def merged(self, other: "Pairs") -> "Pairs":
        return Pairs(np.concatenate([self.docs, other.docs]), np.concatenate([self.choices, other.choices]))


class Candidates:
    """Hands out documents in rounds, the highest bounds first.

    It holds the entries of all the lists end to end, each beside the bound of its document's whole score.
    """

    def __init__(
        self,
        lists: Sequence[PostingList],
        slots: Sequence[int],
        weights: Sequence[float],
        best_gains: Floats,
        matches: Ints | None,
        last_id: int,
    ) -> None:
        """Each list has a slot and a weight. With no `matches`, every document of every list is one."""
        ids, codes = [each.docs for each in lists], [each.codes for each in lists]
        if matches is not None and (_PROBE_COST * len(matches) + 200) * len(lists) < sum(map(len, ids)):
            for n, held in enumerate(ids):
                kept = overlap(matches, held)[1]
                ids[n], codes[n] = held[kept], codes[n][kept]
            matches = None
        self._sizes = sizes = [*map(len, ids)]
        self._ends = [*accumulate(sizes)]
        self._docs = np.concatenate(ids)
        self._bounds = best_gains.take(np.concatenate(codes))
        self._bounds *= np.array(weights, np.float32).repeat(sizes)
        if len(lists) > 1 or matches is not None:
            self._add_up(slots, matches, last_id + 1)
        self._padding = 1 + 1e-6 * (4 + slots[-1])  # Against rounding in 32-bit sums.
        self._usual_entries = min(len(lists), 3 * (slots[-1] + 1))
        """As many as a good document is likely to have."""
        self._cut = np.inf

    def _add_up(self, slots: Sequence[int], matches: Ints | None, span: int) -> None:
        """Give each entry the sum over slots of its document's best bound, or -1 if the document does not match."""
        docs, bounds = self._docs, self._bounds
        scratch = _take_scratch(span)
        if len(slots) > slots[-1] + 1:
            self._keep_best_of_each_slot(slots, scratch)
        np.add.at(scratch, docs, bounds)
        scratch.take(docs, out=bounds, mode="clip")  # Checking the indexes would make it copy.
        if 20 * len(docs) > span:
            scratch[:span].fill(0)
        else:
            scratch[docs] = 0
        if matches is not None:
            scratch[matches] = 1
            bounds[scratch.take(docs) == 0] = -1
            scratch[matches] = 0
        _scratches.append(scratch)

    def _keep_best_of_each_slot(self, slots: Sequence[int], scratch: Floats) -> None:
        """Of a document's entries in a slot, one gets the best of their bounds and the others 0."""
        start = 0
        for end in dict(zip(slots, self._ends, strict=True)).values():
            docs, own = self._docs[start:end], self._bounds[start:end]
            np.maximum.at(scratch, docs, own)
            best, numbers = scratch.take(docs), np.arange(len(docs), dtype=np.float32)
            scratch[docs] = numbers  # The last entry of each document wins.
            np.multiply(best, scratch.take(docs) == numbers, out=own)
            scratch[docs] = 0
            start = end

    def next_round(self, count: int, threshold: float) -> Pairs:
        """Those not yet handed out among about the best `count`, leaving out any that cannot score `threshold`.

        Three ever finer cuts find them. Any cut is safe, since `may_reach` tells when it left too few.
        """
        bounds, previous, cut = self._bounds, self._cut, max(0.0, threshold / self._padding)
        if size := min([size for size in self._sizes if size >= 2 * count], default=0):
            end = self._ends[self._sizes.index(size)]  # The documents of one list are all different.
            cut = max(cut, _SLACK * _nth_highest(bounds[end - size : end], count))
        entries = (bounds >= cut).nonzero()[0]
        if len(entries) > 4 * (plenty := count * self._usual_entries):
            cut = max(cut, _SLACK * _nth_highest(bounds[entries], plenty))
            entries = entries[bounds[entries] >= cut]
        if len(entries) > count:
            bounds = bounds[entries]
            by_document = dict(zip(self._docs[entries].tolist(), bounds.tolist(), strict=True))
            if len(by_document) > count:
                cut = max(cut, _SLACK * sorted(by_document.values())[-count])
                entries = entries[bounds >= cut]
        if previous != np.inf:
            entries = entries[self._bounds[entries] < previous]
        self._cut = min(cut, previous)
        return Pairs(self._docs[entries], np.array(self._ends).searchsorted(entries, "right"))

    def all_reaching(self, threshold: float) -> Pairs:
        return self.next_round(len(self._bounds) + 1, threshold)

    def may_reach(self, threshold: float) -> bool:
        """Whether a document that has not been handed out could score this much."""
        return self._cut > max(0.0, threshold / self._padding)


def _take_scratch(size: int) -> Floats:
    try:
        scratch = _scratches.pop()
    except IndexError:
        scratch = None
    return scratch if scratch is not None and len(scratch) >= size else np.zeros(size + size // 4, np.float32)


def _nth_highest(bounds: Floats, n: int) -> float:
    bounds = bounds.copy()
    bounds.partition(-n)
    return float(bounds.item(-n))
