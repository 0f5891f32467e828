"""Upper bounds on scores, which say which documents SQL need not look at. No score is taken from here."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from searchstore.arrays import Floats, Ints, intersection, overlap, ranges, run_starts, union
from searchstore.index import PostingList, blocks
from searchstore.scoring import Model, gain

_TINY = 1e-9
"""No gain or weight is taken as less, so a document that matches always has a bound above zero."""
_SLACK = 0.96
"""A round reaches this far below the bound that it aims at, which makes a second round rare."""
_DENSE_FROM = 1 / 100
"""With postings for this share of all ids, adding them up in one array is faster than sorting them."""


class Choice(NamedTuple):
    """A term that can fill a slot, and what its gain is multiplied by."""

    term: str
    weight: float
    postings: PostingList


@lru_cache(16)
def gain_table(model: Model, average_length: float, tf_scale: float, ceiling: float) -> Floats:
    """For each code, the most that a posting of its class can gain."""
    gains = gain(model, blocks.CLASS_TF * tf_scale, blocks.CLASS_LENGTH, average_length)
    table: Floats = np.clip(gains, _TINY, ceiling).astype(np.float32)
    return table


class Column:
    """The documents that a slot can score, and a bound for each."""

    def __init__(self, choices: Sequence[Choice], table: Floats) -> None:
        self._choices = choices
        self._table = table
        self._bounds: Floats | None = None
        self.docs = choices[0].postings.docs
        if len(choices) > 1:
            sizes = [len(choice.postings.docs) for choice in choices]
            entries = np.concatenate([choice.postings.docs for choice in choices]) << 31
            entries |= np.arange(len(entries))
            entries.sort()
            order = entries & (2**31 - 1)
            self._all_docs, self._owners = entries >> 31, np.arange(len(choices)).repeat(sizes)[order]
            codes = np.concatenate([choice.postings.codes for choice in choices])[order]
            weights = np.array([max(choice.weight, _TINY) for choice in choices], np.float32)
            starts = run_starts(self._all_docs).nonzero()[0]
            self.docs = self._all_docs[starts]
            self._bounds = np.maximum.reduceat(table.take(codes) * weights[self._owners], starts)

    def bounds(self, entries: Ints | slice = slice(None)) -> Floats:
        if self._bounds is not None:
            return self._bounds[entries]
        bounds: Floats = self._table.take(self._choices[0].postings.codes[entries])
        bounds *= max(self._choices[0].weight, _TINY)
        return bounds

    def held_by(self, docs: Ints) -> list[tuple[Choice, list[int]]]:
        """Each term that some of these documents hold, with those documents."""
        if self._bounds is None:
            held = intersection(docs, self.docs).tolist()
            return [(self._choices[0], held)] if held else []
        firsts = self._all_docs.searchsorted(docs)
        rows = ranges(firsts, self._all_docs.searchsorted(docs, "right") - firsts)
        holders: dict[int, list[int]] = {}
        for owner, doc in zip(self._owners[rows].tolist(), self._all_docs[rows].tolist(), strict=True):
            holders.setdefault(owner, []).append(doc)
        return [(self._choices[owner], held) for owner, held in holders.items()]


class Candidates:
    """Hands out documents in rounds, the highest bounds first."""

    def __init__(self, columns: Sequence[Column], matches: Ints | None) -> None:
        """With no `matches`, every document of every column is one."""
        self._padding = 1 + 1e-6 * (4 + len(columns))  # Against rounding in 32-bit sums.
        self._cut = np.inf
        self._docs = matches
        if matches is None and len(columns) == 1:
            self._docs, self._bounds = columns[0].docs, columns[0].bounds()
            return
        postings = sum(len(column.docs) for column in columns)
        span = 1 + max(int(column.docs[-1]) for column in columns)
        if postings >= _DENSE_FROM * span and (matches is None or len(matches) * 8 > postings):
            self._bounds = np.zeros(span, np.float32)
            for column in columns:
                np.add.at(self._bounds, column.docs, column.bounds())
            self._rarest_first = sorted((column.docs for column in columns), key=len)
            if matches is not None:
                self._bounds = self._bounds[matches]
            return
        self._docs = docs = union([column.docs for column in columns]) if matches is None else matches
        self._bounds = np.zeros(len(docs), np.float32)
        for column in columns:
            places, entries = (
                (docs.searchsorted(column.docs), slice(None)) if matches is None else overlap(docs, column.docs)
            )
            self._bounds[places] += column.bounds(entries)

    def next_round(self, count: int, threshold: float) -> Ints:
        """Those not yet handed out among about the best `count`, leaving out any that cannot score `threshold`."""
        floor = max(threshold / self._padding, _TINY**2 / 2)
        docs, bounds = self._docs, self._bounds
        if docs is None:
            # The rarest terms' documents give a first cut, so that only the few above it need ordering.
            sample = next((each for each in self._rarest_first if len(each) >= 4 * count), self._rarest_first[-1])
            docs = (bounds >= max(floor, _SLACK * _nth_highest(bounds[sample], count))).nonzero()[0]
            bounds = bounds[docs]
        previous, self._cut = self._cut, max(floor, _SLACK * _nth_highest(bounds, count))
        chosen = bounds >= self._cut
        if previous != np.inf:
            chosen &= bounds < previous
        return docs[chosen]

    def may_reach(self, threshold: float) -> bool:
        """Whether a document that has not been handed out could score this much."""
        return self._cut > max(threshold / self._padding, _TINY**2 / 2)


def _nth_highest(bounds: Floats, count: int) -> float:
    return float(np.partition(bounds, -count)[-count]) if len(bounds) >= count else 0.0
