"""MaxScore: a document that holds only the commonest of a query's terms is unlikely to reach the page.

The other terms' lists are the *essential* ones. Of the common terms' lists, only the entries of documents in those are
bounded, which takes a tenth off a search in a million documents.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from searchstore.index import Snapshot, blocks
from searchstore.index.postings import PostingList
from searchstore.search.scorer import Scorer

LIKELY_SHARE = 0.65
"""The last hit on a page scores at least this share of the weightiest term's highest score in 99 searches of 100."""
LONG_LIST, WORTH_SKIPPING = 1_000, 12_000
"""Thinning one list out pays from the first of these lengths, and beginning to do so from the second, in all."""
_PLACES_PER_ENTRY = 200
"""A table with a place for each document id is worth making while it has at most so many for each entry skipped."""
_PADDING = 1 + 1e-9
"""It makes up for rounding in the sum of the highest scores."""


class Thinned(NamedTuple):
    lists: Sequence[PostingList]
    unseen: float | None = None
    """The most that a document can score if it has been left out."""


def thinned(snapshot: Snapshot, scorer: Scorer, lists: Sequence[PostingList], wanted: int) -> Thinned:
    """There is one list for each of the scorer's terms."""
    sizes = [each.doc_freq for each in lists]
    long = [n for n, size in enumerate(sizes) if size >= LONG_LIST]
    if sum([sizes[n] for n in long]) < WORTH_SKIPPING:
        return Thinned(lists)
    ceiling, allowances = scorer.weighting.ceiling, scorer.allowances or [0.0] * len(lists)
    highest = [term.weight * ceiling + allowance for term, allowance in zip(scorer.terms, allowances, strict=True)]
    likely = LIKELY_SHARE * max([score for score, size in zip(highest, sizes, strict=True) if size >= wanted] or [0])
    common, unseen, skipped = set(), 0.0, 0
    for n in sorted(long, key=sizes.__getitem__, reverse=True):
        if unseen + highest[n] < likely:
            common.add(n)
            unseen, skipped = unseen + highest[n], skipped + sizes[n]
    if skipped < WORTH_SKIPPING or snapshot.state.last_doc_id > _PLACES_PER_ENTRY * skipped:
        return Thinned(lists)

    is_seen = np.zeros(snapshot.state.last_doc_id + 1, np.bool_)
    is_seen[blocks.owners_of(np.concatenate([each.entries for n, each in enumerate(lists) if n not in common]))] = True
    for reward in scorer.rewards:
        is_seen[reward.listed.docs] = True
    return Thinned(
        [each.where(is_seen) if n in common else each for n, each in enumerate(lists)],
        unseen * scorer.highest_factor * _PADDING,
    )
