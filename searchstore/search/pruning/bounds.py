"""Upper bounds on scores, which say which documents SQL need not look at. No score is taken from here.

Invariant: every entry of a document carries a bound on that document's whole score, or -1 if it is to be passed over.
"""

from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np

from searchstore.arrays import NO_IDS, Floats, Ints, lookup
from searchstore.index import Snapshot
from searchstore.index.postings import PostingList
from searchstore.search.pruning.essential import thinned
from searchstore.search.pruning.gains import GainTable
from searchstore.search.scorer import Scorer

SLACK = 0.99
"""A round reaches this far below the bound that it aims at, which makes a second round rare."""
PROBE_COST = 8
"""Looking a document up in a list costs as much as reading so many of its entries."""
PROBE_OVERHEAD = 200
"""Beginning to look documents up in a list costs as much as reading so many of its entries."""
_CLEARING_COST = 20
"""Clearing one place of the scratch array by its index costs as much as clearing so many in a row."""
_USUAL_ENTRIES_PER_SLOT = 3
FEW_STAND_INS = 100
"""Where a slot has only so many entries beyond its first list, each just adds what it has over that list's bound."""
_ROUNDING = 1e-6
"""A bound is raised by this share for each 32-bit operation that may have lowered it."""
SPARE_PLACES = 4
"""The scratch array has at most so many places for each live document. Beyond that, ids share places."""


class Entries(NamedTuple):
    """Each is a document, the index of a term that it holds, and its bound. Higher indexes stand for rewards."""

    docs: Ints
    terms: Ints
    bounds: Floats

    def of(self, docs: Ints) -> Entries:
        kept = lookup(self.docs, docs)[0]
        return Entries(self.docs[kept], self.terms[kept], self.bounds[kept])


class Candidates:
    """Hands out documents in rounds, the highest bounds first. It holds the entries of all the lists end to end."""

    def __init__(self, snapshot: Snapshot, scorer: Scorer, matches: Ints | None, wanted: int | None = None) -> None:
        """With no `matches`, every document of every list is one.

        If it is told how many hits are `wanted`, it may leave out documents that can score no more than `unseen`.
        """
        self._snapshot, self.unseen = snapshot, None
        lists: Sequence[PostingList] = [snapshot.covering(term.choice.term, matches) for term in scorer.terms]
        listed = [reward.listed for reward in scorer.rewards if len(reward.listed.docs)]
        if matches is not None and _is_worth_probing(lists, matches):
            listed = [reward.amounts(matches) for reward in scorer.rewards if len(reward.listed.docs)]
            lists, matches = [each.among(matches) for each in lists], None
        elif wanted:
            lists, self.unseen = thinned(snapshot, scorer, lists, wanted)

        columns = [*(GainTable.of(snapshot, scorer.weighting).of_lists(snapshot, lists) if lists else ()), *listed]
        docs, gains = zip(*columns, strict=True) if columns else ([NO_IDS], [NO_IDS])
        self._sizes = [*map(len, docs)]
        self._ends = [*accumulate(self._sizes)]
        self._docs, self._bounds = np.concatenate(docs), np.concatenate(gains, dtype=np.float32)
        self._bounds *= self._for_each_entry([term.weight for term in scorer.terms], otherwise=1)
        slots = [term.slot for term in scorer.terms]
        if len(self._sizes) > 1:
            self._add_up(slots, scorer.allowances)
        for factor in scorer.factors:
            self._bounds *= factor.factors(snapshot, self._docs)
        if matches is not None:
            passed_over = np.ones(len(self._docs), np.bool_)
            passed_over[lookup(self._docs, matches)[0]] = False
            self._bounds[passed_over] = -1
        self.padding = 1 + _ROUNDING * (16 + len(self._sizes))
        """Multiplying a bound by this makes up for what rounding may have taken off it."""
        self._usual_entries = min(len(self._sizes), _USUAL_ENTRIES_PER_SLOT * len(set(slots)) + 1)
        """As many as a good document is likely to have."""
        self._cut = np.inf

    def _for_each_entry(self, by_term: list[float], otherwise: float) -> Floats:
        return np.array(by_term + [otherwise] * (len(self._sizes) - len(by_term)), np.float32).repeat(self._sizes)

    def _add_up(self, slots: list[int], allowances: list[float]) -> None:
        """Give each entry the sum over slots of its document's best bound, with the allowances of its terms."""
        state, scratches = self._snapshot.state, self._snapshot.cache.scratches
        span, places, bounds = state.last_doc_id + 1, self._docs, self._bounds
        if span > SPARE_PLACES * state.doc_count:  # Documents that share a place only raise each other's bounds.
            span = SPARE_PLACES * state.doc_count
            places = places % span
        scratch = _take(scratches, span)
        if len(slots) > len(set(slots)):
            self._keep_best_of_each_slot(slots, places, scratch)
        if allowances:
            bounds += self._for_each_entry(allowances, otherwise=0)
        np.add.at(scratch, places, bounds)
        scratch.take(places, out=bounds, mode="clip")  # Checking the indexes would make it copy.
        if _CLEARING_COST * len(places) > span:
            scratch[:span].fill(0)
        else:
            scratch[places] = 0
        scratches.append(scratch)

    def _keep_best_of_each_slot(self, slots: list[int], places: Ints, scratch: Floats) -> None:
        """Of a document's entries in a slot, one gets the best of their bounds and the others 0."""
        start = 0
        for _, run in groupby(zip(slots, self._ends, strict=False), key=lambda pair: pair[0]):
            ends = [end for _, end in run]
            if ends[-1] - ends[0] > FEW_STAND_INS:
                docs, own = places[start : ends[-1]], self._bounds[start : ends[-1]]
                np.maximum.at(scratch, docs, own)
                best, numbers = scratch.take(docs), np.arange(len(docs), dtype=np.int32)
                scratch.view(np.int32)[docs] = numbers  # The last entry of each document wins.
                np.multiply(best, scratch.view(np.int32).take(docs) == numbers, out=own)
                scratch[docs] = 0
            elif ends[1:]:
                found, firsts = lookup(self._docs[ends[0] : ends[-1]], self._docs[start : ends[0]])
                others = self._bounds[ends[0] : ends[-1]]
                others[found] = np.maximum(others[found] - self._bounds[start + firsts], 0)
            start = ends[-1]

    def next_round(self, count: int, threshold: float) -> Entries:
        """Those not yet handed out among about the best `count`, leaving out any that cannot score `threshold`.

        Three ever finer cuts find them. Any cut is safe, since `may_reach` tells when it left too few.
        """
        bounds, previous, cut = self._bounds, self._cut, max(0.0, threshold / self.padding)
        if size := min([size for size in self._sizes if size >= 2 * count], default=0):
            end = self._ends[self._sizes.index(size)]  # The documents of one list are all different.
            cut = max(cut, SLACK * _nth_highest(bounds[end - size : end], count))
        entries = (bounds >= cut).nonzero()[0]
        if len(entries) > 4 * (plenty := count * self._usual_entries):
            cut = max(cut, SLACK * _nth_highest(bounds[entries], plenty))
            entries = entries[bounds[entries] >= cut]
        if len(entries) > count:
            bounds = bounds[entries]
            by_document = dict(zip(self._docs[entries].tolist(), bounds.tolist(), strict=True))
            if len(by_document) > count:
                cut = max(cut, SLACK * sorted(by_document.values())[-count])
                entries = entries[bounds >= cut]
        if previous != np.inf:
            entries = entries[self._bounds[entries] < previous]
        self._cut = min(cut, previous)
        return Entries(self._docs[entries], np.array(self._ends).searchsorted(entries, "right"), self._bounds[entries])

    def all_reaching(self, threshold: float) -> Entries:
        return self.next_round(len(self._bounds) + 1, threshold)

    def may_reach(self, threshold: float) -> bool:
        """Whether a document that has not been handed out could score this much."""
        return self._cut > max(0.0, threshold / self.padding)


def _is_worth_probing(lists: Sequence[PostingList], matches: Ints) -> bool:
    return (PROBE_COST * len(matches) + PROBE_OVERHEAD) * len(lists) < sum([len(each.entries) for each in lists])


def _take(scratches: list[Floats], size: int) -> Floats:
    """An array of zeros. Clearing one after use is far cheaper than making one."""
    try:
        scratch = scratches.pop()
    except IndexError:
        scratch = None
    return scratch if scratch is not None and len(scratch) >= size else np.zeros(size + size // 4, np.float32)


def _nth_highest(bounds: Floats, n: int) -> float:
    bounds = bounds.copy()
    bounds.partition(-n)
    return float(bounds.item(-n))
