"""Reads the posting lists that a search needs: whole, or only as far as they concern some documents."""

from collections.abc import Collection

from searchstore.arrays import Ints
from searchstore.index import Snapshot
from searchstore.index.postings import ABSENT, read_part
from searchstore.kernel.blocks import PostingList
from searchstore.search.plan import Fields

PICKING_COST = 400
"""Picking out the block that one document is in costs as much as reading this many entries of a whole list."""
_STATEMENT_COST = 8
"""A statement of its own costs as much as picking out this many blocks."""


class Lists:
    """Posting lists by term. They are complete for the documents `within`, or for all with None, and need no store."""

    __slots__ = ("_in_fields", "by_term", "within")

    def __init__(self, by_term: dict[str, PostingList], within: Ints | None) -> None:
        self.by_term = by_term
        self.within = within
        self._in_fields: dict[tuple[str, Fields], PostingList] = {}

    def of(self, term: str, fields: Fields) -> PostingList:
        if fields is None:
            return self.by_term[term]
        if (term, fields) not in self._in_fields:
            self._in_fields[term, fields] = self.by_term[term].in_fields(fields)
        return self._in_fields[term, fields]


def lists_within(snapshot: Snapshot, terms: Collection[str], within: Ints | None) -> Lists:
    """The lists of some terms. Of a long one that is not at hand, only the blocks of these documents may be read."""
    known = snapshot.lists
    if within is None:
        known.fetch(terms)
        return Lists({term: known[term] for term in terms}, None)
    if not len(within):
        return Lists(dict.fromkeys(terms, ABSENT), within)
    known.fetch(terms, longest=(len(within) + _STATEMENT_COST) * PICKING_COST)
    by_term = {term: known[term] for term in terms}
    for term, postings in by_term.items():
        if not postings.is_read:
            by_term[term] = read_part(snapshot.transaction, postings, within)
    return Lists(by_term, within)
