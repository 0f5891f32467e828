"""For each document of a term's list, the most that the model can gain from the term there."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, cast

import numpy as np

from searchstore.arrays import Floats, Ints, run_starts
from searchstore.index import Snapshot, blocks
from searchstore.index.postings import PostingList
from searchstore.search.weights import Weighting

_LIST_BYTES, _DOCUMENT_BYTES = 300, 12
_ABOVE_ZERO = np.float32(1e-30)
"""It keeps a model from dividing 0 by 0 where every field that holds the term weighs 0."""


class Gains(NamedTuple):
    docs: Ints
    highest: Floats


class GainTable:
    """For each code, the most that a posting can have: the model evaluated at the best corner of its class."""

    def __init__(self, weighting: Weighting) -> None:
        counts, lengths = blocks.TF_CORNERS.astype(np.float32)[:, None], blocks.LENGTH_CORNERS.astype(np.float32)
        tfs = np.zeros((blocks.field_class(max(weighting.field_weights)) + 1, len(counts), len(lengths)), np.float32)
        for id_ in weighting.field_weights:
            np.maximum(row := tfs[blocks.field_class(id_)], weighting.tf(id_, counts, lengths), out=row)
        with np.errstate(invalid="ignore"):  # A field that weighs 0 can give 0/0, and `fmin` then takes the ceiling.
            gains = np.fmin(weighting.gain(tfs, lengths) + 0 * tfs, weighting.ceiling) * (tfs > 0)
        self._weighting, self._tfs, self._gains = weighting, tfs.ravel(), gains.astype(np.float32).ravel()
        self._by_term: dict[int, Gains] = {}

    @classmethod
    def of(cls, snapshot: Snapshot, weighting: Weighting) -> GainTable:
        return snapshot.remembered(weighting, lambda: (table := cls(weighting), 2 * table._gains.nbytes))

    def of_lists(self, snapshot: Snapshot, lists: Sequence[PostingList]) -> list[Gains]:
        """Those of whole lists are kept, since the long lists are the ones that queries share."""
        found = [self._by_term.get(each.term_id) if each.complete else None for each in lists]
        if missing := [n for n, each in enumerate(found) if each is None]:
            size = 0
            for n, gains in zip(missing, self._decoded([lists[n] for n in missing]), strict=True):
                found[n] = gains
                if lists[n].complete:
                    self._by_term[lists[n].term_id] = gains
                    size += _LIST_BYTES + _DOCUMENT_BYTES * len(gains.docs)
            snapshot.cache.make_room(size)
        return cast(list[Gains], found)

    def _decoded(self, lists: Sequence[PostingList]) -> list[Gains]:
        """The lists are decoded end to end, which takes no more calls to NumPy than one of them would."""
        entries = np.concatenate([each.entries for each in lists])
        starts = [0, *accumulate([len(each.entries) for each in lists])]
        docs, codes = blocks.owners_of(entries), blocks.codes_of(entries, self._weighting.by_field)
        gains = self._gains.take(codes, mode="clip")
        if any(each.may_repeat for each in lists):
            # A document that holds the term in several fields has an entry for each, and their tfs add up.
            is_first = run_starts(docs)
            is_first.put(starts[: bisect_left(starts, len(docs))], True)
            further = (~is_first).nonzero()[0]
            runs = is_first[further - 1].nonzero()[0]
            firsts = further[runs] - 1
            first_codes = codes[firsts]
            tfs = self._tfs[first_codes] + np.add.reduceat(self._tfs[codes[further]], runs) + _ABOVE_ZERO
            gains[firsts] = self._weighting.gain(tfs, blocks.shortest_lengths(first_codes))
            docs, gains, starts = docs[is_first], gains[is_first], (starts - further.searchsorted(starts)).tolist()
        return [Gains(docs[start:end], gains[start:end]) for start, end in pairwise(starts)]
