"""Upper bounds on scores, which say which documents SQL need not look at. No score is taken from here."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from searchstore.arrays import Floats, Ints, Mask, overlap, run_starts
from searchstore.index import PostingList, blocks
from searchstore.scoring import Model, gain

_SLACK = 0.97
"""A round reaches this far below the bound that it aims at, which makes a second round rare."""
_PROBE_COST = 8
"""Looking a document up in a list costs as much as reading so many of its entries."""

_scratches: list[Floats] = []
"""Arrays of zeros with a place for each document id. Clearing one is far cheaper than making one."""


class Choice(NamedTuple):
    """A term that can fill a slot, and what its gain is multiplied by."""

    slot: int
    weight: float
    postings: PostingList


class Pairs(NamedTuple):
    """Entries of the lists, ordered by document: which of the choices each document holds."""

    docs: Ints
    choices: Ints

    def of(self, docs: Ints) -> "Pairs":
        kept = overlap(self.docs, docs, repeats=True)[0]
        return Pairs(self.docs[kept], self.choices[kept])

    def merged(self, other: "Pairs") -> "Pairs":
        docs = np.concatenate([self.docs, other.docs])
        order = docs.argsort()
        return Pairs(docs[order], np.concatenate([self.choices, other.choices])[order])


@lru_cache(16)
def gain_table(model: Model, average_length: float, tf_scale: float, ceiling: float) -> Floats:
    """For each code, the most that a posting of its class can gain."""
    gains = gain(model, blocks.CLASS_TF * tf_scale, blocks.CLASS_LENGTH, average_length)
    table: Floats = np.minimum(gains, ceiling).astype(np.float32)
    return table


class Candidates:
    """Hands out documents in rounds, the highest bounds first.

    It holds the entries of all the lists end to end, each beside the bound of its document's whole score.
    """

    def __init__(
        self, choices: Sequence[Choice], lists: list[PostingList], table: Floats, matches: Ints | None
    ) -> None:
        """With no `matches`, every document of every list is one."""
        ids, codes = [each.docs for each in lists], [each.codes for each in lists]
        if matches is not None and (_PROBE_COST * len(matches) + 200) * len(lists) < sum(map(len, ids)):
            for n, held in enumerate(ids):
                kept = overlap(matches, held)[1]
                ids[n], codes[n] = held[kept], codes[n][kept]
            matches = None
        sizes = [*map(len, ids)]
        self._docs = np.concatenate(ids)
        self._ends = np.array([*accumulate(sizes)])
        bounds = table.take(np.concatenate(codes))
        bounds *= np.array([choice.weight for choice in choices], np.float32).repeat(sizes)
        if len(lists) > 1 or matches is not None:
            span = 1 + max([int(each[-1]) for each in (*ids, matches) if each is not None and len(each)], default=0)
            bounds = self._summed(choices, bounds, span, matches)
        self._bounds = bounds
        self._sizes = sizes
        self._padding = 1 + 1e-6 * (4 + choices[-1].slot)  # Against rounding in 32-bit sums.
        self._cut = np.inf

    def _summed(self, choices: Sequence[Choice], bounds: Floats, span: int, matches: Ints | None) -> Floats:
        """For each entry, the sum over slots of its document's best bound. That of one that does not match is -1."""
        docs = self._docs
        scratch = _take_scratch(span)
        if len(choices) > choices[-1].slot + 1:
            self._keep_best_of_each_slot(choices, bounds, scratch)
        np.add.at(scratch, docs, bounds)
        scratch.take(docs, out=bounds, mode="clip")  # Checking the indexes would make it copy.
        if matches is not None:
            scratch[docs] = 0
            scratch[matches] = 1
            bounds[scratch.take(docs) == 0] = -1
            scratch[matches] = 0
        elif 50 * len(docs) > span:
            scratch[:span].fill(0)
        else:
            scratch[docs] = 0
        _scratches.append(scratch)
        return bounds

    def _keep_best_of_each_slot(self, choices: Sequence[Choice], bounds: Floats, scratch: Floats) -> None:
        """Entries that tie for the best all stay, which only makes the bound more generous."""
        start = 0
        for end in {choice.slot: end for choice, end in zip(choices, self._ends.tolist(), strict=True)}.values():
            docs, own = self._docs[start:end], bounds[start:end]
            np.maximum.at(scratch, docs, own)
            own *= own == scratch.take(docs)
            scratch[docs] = 0
            start = end

    def next_round(self, count: int, threshold: float) -> Pairs:
        """Those not yet handed out among about the best `count`, leaving out any that cannot score `threshold`."""
        bounds, floor = self._bounds, max(0.0, threshold / self._padding)
        if len(bounds) > 30 * count:
            # One short list, whose documents are all different, gives a first cut, so that few need ordering.
            size, n = min(((size, n) for n, size in enumerate(self._sizes) if size >= 2 * count), default=(0, 0))
            end = self._ends[n]
            floor = max(floor, _SLACK * _nth_highest(bounds[end - size : end], count))
        entries = (bounds >= floor).nonzero()[0]
        docs, bounds = self._docs[entries], bounds[entries]
        if len(self._sizes) > 1:
            order = docs.argsort(kind="stable")
            entries, docs, bounds = entries[order], docs[order], bounds[order]
        previous, self._cut = self._cut, max(floor, _SLACK * _nth_highest(bounds[run_starts(docs)], count))
        chosen: Mask = bounds >= self._cut
        if previous != np.inf:
            self._cut = min(self._cut, previous)
            chosen &= bounds < previous
        return Pairs(docs[chosen], self._ends.searchsorted(entries[chosen], "right"))

    def may_reach(self, threshold: float) -> bool:
        """Whether a document that has not been handed out could score this much."""
        return self._cut > max(0.0, threshold / self._padding)


def _take_scratch(size: int) -> Floats:
    try:
        scratch = _scratches.pop()
    except IndexError:
        scratch = None
    return scratch if scratch is not None and len(scratch) >= size else np.zeros(size + size // 4, np.float32)


def _nth_highest(bounds: Floats, count: int) -> float:
    if len(bounds) <= count:
        return 0.0
    bounds = bounds.copy()
    bounds.partition(-count)
    return float(bounds[-count])
