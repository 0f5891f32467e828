"""Upper bounds on scores, which say which documents SQL need not look at. No score is taken from here.

Invariant: every entry of a document carries a bound on that document's whole score, or -1 if it is to be passed over.
"""

from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np

from searchstore.arrays import NO_IDS, Floats, Ints, lookup, run_starts
from searchstore.index import Snapshot, blocks
from searchstore.index.postings import entries_among
from searchstore.search.scorer import Scorer
from searchstore.search.weights import Weighting

_SLACK = 0.99
"""A round reaches this far below the bound that it aims at, which makes a second round rare."""
PROBE_COST = 8
"""Looking a document up in a list costs as much as reading so many of its entries."""
PROBE_OVERHEAD = 200
"""Beginning to look documents up in a list costs as much as reading so many of its entries."""
_CLEARING_COST = 20
"""Clearing one place of the scratch array by its index costs as much as clearing so many in a row."""
_USUAL_ENTRIES_PER_SLOT = 3
FEW_STAND_INS = 100
"""Where a slot has only so many entries beyond its first list, their bounds may as well be added to the others."""
_ROUNDING = 1e-6
"""A bound is raised by this share for each 32-bit operation that may have lowered it."""
SPARE_PLACES = 4
"""The scratch array has at most so many places for each live document. Beyond that, ids share places."""


class Entries(NamedTuple):
    """Each is a document, and the index of a term that it holds. Higher indexes stand for rewards."""

    docs: Ints
    terms: Ints

    def of(self, docs: Ints) -> "Entries":
        kept = lookup(self.docs, docs)[0]
        return Entries(self.docs[kept], self.terms[kept])

    def merged(self, other: "Entries") -> "Entries":
        return Entries(np.concatenate([self.docs, other.docs]), np.concatenate([self.terms, other.terms]))

    def holders(self) -> dict[int, list[int]]:
        holders: dict[int, list[int]] = {}
        for doc, term in zip(self.docs.tolist(), self.terms.tolist(), strict=True):
            holders.setdefault(term, []).append(doc)
        return holders


class _Classes(NamedTuple):
    """For each code, the most that a posting can have: the model evaluated at the best corner of its class."""

    tfs: Floats
    gains: Floats

    @classmethod
    def of(cls, weighting: Weighting) -> "_Classes":
        counts, lengths = blocks.TF_CORNERS.astype(np.float32)[:, None], blocks.LENGTH_CORNERS.astype(np.float32)
        tfs = np.zeros((blocks.field_class(max(weighting.field_weights)) + 1, len(counts), len(lengths)), np.float32)
        for id_ in weighting.field_weights:
            np.maximum(row := tfs[blocks.field_class(id_)], weighting.tf(id_, counts, lengths), out=row)
        with np.errstate(invalid="ignore"):  # A field that weighs 0 can give 0/0, and `fmin` then takes the ceiling.
            gains = np.fmin(weighting.gain(tfs, lengths) + 0 * tfs, weighting.ceiling) * (tfs > 0)
        return cls(tfs.ravel(), gains.astype(np.float32).ravel())


class Candidates:
    """Hands out documents in rounds, the highest bounds first. It holds the entries of all the lists end to end."""

    def __init__(self, snapshot: Snapshot, scorer: Scorer, matches: Ints | None) -> None:
        """With no `matches`, every document of every list is one."""
        self._snapshot, self._scorer = snapshot, scorer
        lists = [snapshot.covering(term.choice.term, matches) for term in scorer.terms]
        entries = [each.entries for each in lists]
        listed = [reward.listed for reward in scorer.rewards if len(reward.listed.docs)]
        if matches is not None and (PROBE_COST * len(matches) + PROBE_OVERHEAD) * len(lists) < sum(map(len, entries)):
            entries = [entries_among(held, matches) for held in lists]
            listed, matches = [reward.amounts(matches) for reward in scorer.rewards if len(reward.listed.docs)], None

        self._sizes = [*map(len, entries), *(len(each.docs) for each in listed)]
        self._ends = [*accumulate(self._sizes)]
        joined = np.concatenate([np.empty(0, blocks.ENTRY), *entries])
        self._docs = blocks.owners_of(joined)
        bounds, further = self._gains(joined, any(each.may_repeat for each in lists))
        bounds *= np.array([term.weight for term in scorer.terms], np.float32).repeat(self._sizes[: len(lists)])
        self._bounds = bounds
        if listed:
            self._docs = np.concatenate([self._docs, *(each.docs for each in listed)])
            self._bounds = np.concatenate([bounds, *(each.amounts for each in listed)], dtype=np.float32)
        slots = [term.slot for term in scorer.terms]
        if len(self._sizes) > 1:
            self._add_up(slots, further)
        for factor in scorer.factors:
            self._bounds *= factor.factors(snapshot, self._docs)
        self._bounds[further] = -1
        if matches is not None:
            passed_over = np.ones(len(self._docs), np.bool_)
            passed_over[lookup(self._docs, matches)[0]] = False
            self._bounds[passed_over] = -1
        self._padding = 1 + _ROUNDING * (16 + len(set(slots)))
        self._usual_entries = min(len(self._sizes), _USUAL_ENTRIES_PER_SLOT * len(set(slots)) + 1)
        """As many as a good document is likely to have."""
        self._cut = np.inf

    def _gains(self, entries: Ints, may_repeat: bool) -> tuple[Floats, Ints]:
        """A document's first entry in a list gets the gain of all of them. The indexes of the further ones follow."""
        if not len(entries):
            return np.empty(0, np.float32), NO_IDS
        weighting = self._scorer.weighting
        classes = self._snapshot.remembered(weighting, lambda: (each := _Classes.of(weighting), 2 * each.tfs.nbytes))
        codes, docs = blocks.codes_of(entries, weighting.by_field), self._docs
        gains = classes.gains.take(codes, mode="clip")
        if not may_repeat:
            return gains, NO_IDS
        begins = run_starts(docs)
        begins[[end for end in self._ends if end < len(docs)]] = True
        if len(further := (~begins).nonzero()[0]):
            runs = begins[further - 1].nonzero()[0]
            firsts = further[runs] - 1
            first_codes = codes[firsts]
            tfs = classes.tfs[first_codes] + np.add.reduceat(classes.tfs[codes[further]], runs)
            gains[firsts] = weighting.gain(tfs + np.float32(1e-30), blocks.LENGTH_CORNERS[first_codes & 255])
            gains[further] = 0
        return gains, further

    def _add_up(self, slots: list[int], further: Ints) -> None:
        """Give each entry the sum over slots of its document's best bound, with an allowance for unlisted rewards."""
        state, scratches = self._snapshot.state, self._snapshot.cache.scratches
        span, places, bounds = state.last_doc_id + 1, self._docs, self._bounds
        if span > SPARE_PLACES * state.doc_count:  # Documents that share a place only raise each other's bounds.
            span = SPARE_PLACES * state.doc_count
            places = places % span
        scratch = _take(scratches, span)
        if len(slots) > len(set(slots)):
            self._keep_best_of_each_slot(slots, places, scratch)
        np.add.at(scratch, places, bounds)
        if (allowances := self._allowances()) is not None:
            # Only a document that holds several terms can earn them, and its sum is above each of its own entries.
            allowances *= scratch.take(places, mode="clip") > bounds
            allowances[further] = 0
            np.add.at(scratch, places, allowances)
        scratch.take(places, out=bounds, mode="clip")  # Checking the indexes would make it copy.
        if _CLEARING_COST * len(places) > span:
            scratch[:span].fill(0)
        else:
            scratch[places] = 0
        scratches.append(scratch)

    def _allowances(self) -> Floats | None:
        given = [reward.allowances for reward in self._scorer.rewards if reward.allowances]
        if not given:
            return None
        by_list = [sum([each.get(term.choice.term, 0) for each in given]) for term in self._scorer.terms]
        return np.array(by_list + [0] * (len(self._sizes) - len(by_list)), np.float32).repeat(self._sizes)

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
            start = ends[-1]

    def next_round(self, count: int, threshold: float) -> Entries:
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
        return Entries(self._docs[entries], np.array(self._ends).searchsorted(entries, "right"))

    def all_reaching(self, threshold: float) -> Entries:
        return self.next_round(len(self._bounds) + 1, threshold)

    def may_reach(self, threshold: float) -> bool:
        """Whether a document that has not been handed out could score this much."""
        return self._cut > max(0.0, threshold / self._padding)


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
