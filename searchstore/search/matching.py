"""Which documents meet a condition."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from searchstore.arrays import NO_IDS, Ints, tally
from searchstore.index import Snapshot
from searchstore.index.snapshot import ANY_LENGTH
from searchstore.kernel.cursors import Cursor, Intersection
from searchstore.query.logic import And, all_of, leaves
from searchstore.search.cursors import Lists, cursor_for, listed, superset_cursor
from searchstore.search.filtering import DocumentFilter
from searchstore.search.plan import Condition, PhraseMatch

SHORT_LIST = 3_000
"""Reading a list of this length costs about as much as a second statement for a part of it would."""
_CONTEXT_DOCUMENTS = 120


def longest_list(narrow: bool) -> int:
    """Where only a few documents may turn out to match, long lists wait until that is known."""
    return SHORT_LIST if narrow else ANY_LENGTH


def fetch_lists(
    snapshot: Snapshot, conditions: Sequence[Condition], others: Iterable[str] = (), filtered: bool = False
) -> None:
    """Read what `matching` needs, and the lists of some other terms, with one statement."""
    terms = {*others}
    for condition in conditions:
        filtered = filtered or isinstance(condition, And | PhraseMatch)
        for leaf in leaves(condition):
            terms.update(leaf.terms)
    snapshot.lists.fetch(terms, longest_list(filtered))


def matching(snapshot: Snapshot, condition: Condition, within: Ints | None = None) -> Ints:
    """The documents that meet a condition. One that only excludes needs some to look `within`."""
    lists = lists_for(snapshot, condition, within)
    within = lists.within
    if within is None:
        return _collected(cursor_for(lists, condition, math.inf))
    return _collected(Intersection([listed(within), cursor_for(lists, condition, len(within))]))


def lists_for(snapshot: Snapshot, condition: Condition, within: Ints | None) -> Lists:
    """A condition's lists. Long ones that are unread are needed only for the documents that the short ones leave."""
    known = snapshot.lists
    unread = [term for leaf in leaves(condition) for term in leaf.terms if known[term].entries is None]
    if not unread:
        return Lists(snapshot, within)
    cursor = superset_cursor(snapshot, condition)
    if cursor.cost <= snapshot.state.doc_count:
        within = _collected(cursor if within is None else Intersection([listed(within), cursor]))
    lists = Lists(snapshot, within)
    lists.read(unread)
    return lists


def _collected(cursor: Cursor) -> Ints:
    return np.frombuffer(cursor.collect(), np.int64)


def held_counts(snapshot: Snapshot, conditions: Sequence[Condition], within: Ints | None) -> tuple[Ints, Ints]:
    """The documents that meet any of the conditions, and how many each meets."""
    return tally(np.concatenate([NO_IDS, *(matching(snapshot, each, within) for each in conditions)]))


def best_covered(
    snapshot: Snapshot, conditions: Sequence[Condition], within: Ints | None, filter_: DocumentFilter | None
) -> tuple[int, Ints]:
    """The most of the conditions that a passing document meets, and the documents that do."""
    docs, counts = held_counts(snapshot, conditions, within)
    for count in np.bincount(counts).nonzero()[0][::-1].tolist():
        if len(best := filter_.passing(docs[counts == count]) if filter_ else docs[counts == count]):
            return count, best
    return 0, NO_IDS


def holding_all(snapshot: Snapshot, conditions: Sequence[Condition], filter_: DocumentFilter | None) -> Ints | None:
    """The passing documents that meet all the conditions. None stands for every document."""
    if not conditions:
        return filter_.everything() if filter_ else None
    fetch_lists(snapshot, [condition := all_of(conditions)])
    docs = matching(snapshot, condition, filter_.narrowed if filter_ else None)
    return filter_.passing(docs) if filter_ else docs


def sample_holding(snapshot: Snapshot, conditions: Sequence[Condition], filter_: DocumentFilter | None) -> Ints | None:
    """Some of the passing documents that meet the most of the conditions, or None if that is costly to find."""
    narrowed = filter_.narrowed if filter_ else None
    if conditions:
        fetch_lists(snapshot, conditions)
        narrowed = best_covered(snapshot, conditions, narrowed, None)[1]
    if narrowed is None:
        return None
    sample = narrowed[:: len(narrowed) // _CONTEXT_DOCUMENTS + 1]
    return filter_.passing(sample) if filter_ else sample
