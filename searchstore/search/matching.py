"""Which documents meet a condition."""

from collections.abc import Collection, Sequence
from operator import attrgetter

import numpy as np

from searchstore.arrays import NO_IDS, Ints, tally
from searchstore.index import Snapshot
from searchstore.index.snapshot import ANY_LENGTH
from searchstore.kernel.cursors import Cursor, Intersection, Listed
from searchstore.query.logic import And, all_of
from searchstore.search.cursors import cursor_for, listed, superset_cursor
from searchstore.search.filtering import DocumentFilter
from searchstore.search.lists import PICKING_COST, Lists, lists_within
from searchstore.search.plan import Condition, PhraseMatch, terms_of

SHORT_LIST = 3_000
"""Reading a list of this length costs about as much as a second statement for a part of it would."""
_COLLECTING_COST = 4
"""Finding one document with a cursor costs as much as reading this many entries of a list."""
_CONTEXT_DOCUMENTS = 120
_is_read = attrgetter("is_read")


def longest_list(narrow: bool) -> int:
    """Where only a few documents may turn out to match, long lists wait until that is known."""
    return SHORT_LIST if narrow else ANY_LENGTH


def fetch_lists(snapshot: Snapshot, conditions: Sequence[Condition]) -> None:
    """Read what `matching` needs for several conditions with one statement."""
    terms = [term for condition in conditions for term in terms_of(condition)]
    snapshot.lists.fetch(terms, longest_list(any(map(is_narrow, conditions))))


def is_narrow(condition: Condition | None) -> bool:
    """Whether a condition asks for several things at once, so that one short list may leave few documents."""
    return isinstance(condition, (And, PhraseMatch))


def matching(snapshot: Snapshot, condition: Condition, within: Ints | None = None) -> Ints:
    """The documents that meet a condition. One that only excludes needs some to look `within`."""
    lists = lists_for(snapshot, terms_of(condition), condition, within)
    return _collected(confined(cursor_for(lists, condition), lists.within))


def confined(cursor: Cursor, within: Ints | None) -> Cursor:
    return cursor if within is None else Intersection([listed(within), cursor])


def lists_for(snapshot: Snapshot, terms: Collection[str], condition: Condition | None, within: Ints | None) -> Lists:
    """The lists of some terms. Long ones that are unread are needed only where the short ones allow the condition."""
    known = snapshot.lists
    by_term = {term: known[term] for term in terms}
    if all(map(_is_read, by_term.values())):
        return Lists(by_term, within)
    cursor = Cursor() if condition is None else superset_cursor(known, condition)
    unread = sum([postings.doc_freq for postings in by_term.values() if not postings.is_read])
    # Finding the candidates first must cost less than reading the long lists whole. Each document of a single list is
    # a candidate, whose block is then picked out. An intersection may leave few, so only finding them is counted.
    cost_of_each = PICKING_COST if isinstance(cursor, Listed) else _COLLECTING_COST
    if cursor.cost * cost_of_each < unread:
        within = _collected(confined(cursor, within))
    return lists_within(snapshot, by_term, within)


def _collected(cursor: Cursor) -> Ints:
    found = cursor.collect()
    return np.frombuffer(found, np.int64) if found else NO_IDS


def held_counts(snapshot: Snapshot, conditions: Sequence[Condition], within: Ints | None) -> tuple[Ints, Ints]:
    """The documents that meet any of the conditions, and how many each meets."""
    return tally(np.concatenate([NO_IDS, *(matching(snapshot, each, within) for each in conditions)]))


def best_covered(
    snapshot: Snapshot, conditions: Sequence[Condition], within: Ints | None, filter_: DocumentFilter | None
) -> tuple[int, Ints]:
    """The most of the conditions that a passing document meets, and the documents that do."""
    docs, counts = held_counts(snapshot, conditions, within)
    for count in np.bincount(counts).nonzero()[0][::-1].tolist():
        best = filter_.passing(docs[counts == count]) if filter_ else docs[counts == count]
        if len(best):
            return count, best
    return 0, NO_IDS


def holding_all(snapshot: Snapshot, conditions: Sequence[Condition], filter_: DocumentFilter | None) -> Ints | None:
    """The passing documents that meet all the conditions. None stands for every document."""
    if not conditions:
        return filter_.everything() if filter_ else None
    condition = all_of(conditions)
    fetch_lists(snapshot, [condition])
    docs = matching(snapshot, condition, filter_.narrowed if filter_ else None)
    return filter_.passing(docs) if filter_ else docs


def sample_holding(snapshot: Snapshot, conditions: Sequence[Condition], filter_: DocumentFilter | None) -> Ints | None:
    """Some of the passing documents that meet the most of the conditions, or None if that is costly to find."""
    narrowed = filter_.narrowed if filter_ else None

    def sample() -> tuple[Ints, int]:
        fetch_lists(snapshot, conditions)
        docs = _thinned(best_covered(snapshot, conditions, narrowed, None)[1])
        return docs, docs.nbytes

    if narrowed is not None:
        docs = sample()[0] if conditions else _thinned(narrowed)
    elif conditions:  # Each keystroke of the next word asks for the same.
        docs = snapshot.remembered(("sample", *conditions), sample)
    else:
        return None
    return filter_.passing(docs) if filter_ else docs


def _thinned(docs: Ints) -> Ints:
    return docs[:: len(docs) // _CONTEXT_DOCUMENTS + 1].copy()
