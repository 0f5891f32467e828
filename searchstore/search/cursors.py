"""Turns a condition into a tree of the kernel's cursors, over the posting lists that it needs."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import Protocol

import numpy as np

from searchstore.analysis.paths import Path, edges
from searchstore.arrays import Ints, distinct
from searchstore.index import Snapshot
from searchstore.index.postings import NO_ENTRIES, read_part
from searchstore.kernel.blocks import Entries
from searchstore.kernel.cursors import Complement, Confirmed, Cursor, Intersection, Listed, Route, Union
from searchstore.kernel.positions import Phrase, are_near
from searchstore.query.logic import And, AtLeast, Not, Or
from searchstore.search.plan import Among, AnyTerm, Condition, Fields, PhraseMatch

PICKING_COST = 400
"""Picking out the block that one document is in costs as much as reading this many entries of a whole list."""
_STATEMENT_COST = 8
"""A statement of its own costs as much as picking out this many blocks."""
_MERGING_COST = 2
"""Merging an entry with those of other lists costs as much as this many seeks."""


class Source(Protocol):
    def entries(self, term: str, fields: Fields) -> Entries: ...


class Lists:
    """The posting lists of some terms, as far as they concern the documents `within`, or all with None."""

    def __init__(self, snapshot: Snapshot, within: Ints | None) -> None:
        self.snapshot = snapshot
        self.within = within
        self._known = snapshot.lists
        self._entries: dict[tuple[str, Fields], Entries] = {}

    def read(self, terms: Iterable[str]) -> None:
        """Read in one statement all the lists that are needed whole."""
        lists = self.snapshot.lists
        if unread := [term for term in terms if lists[term].entries is None and not self._is_sparse(term)]:
            lists.fetch(unread)

    def entries(self, term: str, fields: Fields) -> Entries:
        entries = self._known[term].entries
        if entries is not None and fields is None:
            return entries
        if self.within is not None and not len(self.within):
            return NO_ENTRIES
        if (term, fields) not in self._entries:
            whole = self._unread(term) if fields is None else self.entries(term, None).in_fields(fields)
            self._entries[term, fields] = whole
        return self._entries[term, fields]

    def _unread(self, term: str) -> Entries:
        lists = self.snapshot.lists
        if self.within is not None and self._is_sparse(term):
            return read_part(self.snapshot.transaction, lists[term].term_id, self.within)
        lists.fetch([term])
        return self.entries(term, None)

    def _is_sparse(self, term: str) -> bool:
        """Whether the documents are in so few of a list's blocks that picking those out is quicker."""
        doc_freq = self.snapshot.lists[term].doc_freq
        if self.within is None:
            return False
        return not len(self.within) or (len(self.within) + _STATEMENT_COST) * PICKING_COST < doc_freq


def cursor_for(lists: Source, condition: Condition, seeks: float) -> Cursor:
    """A cursor for a condition. `seeks` is about how often it will be asked, which decides only how it works."""
    match condition:
        case AnyTerm(terms, fields):
            return _any_term([lists.entries(term, fields) for term in terms], seeks)
        case PhraseMatch():
            return _phrase(lists, condition)
        case Among(docs):
            return listed(docs)
        case Not(operand):
            return Complement(cursor_for(lists, operand, seeks))
        case And(operands):
            seeks = min(seeks, size_of(lists, condition))
            return Intersection([cursor_for(lists, each, seeks) for each in operands])
        case Or(operands):
            return Union([cursor_for(lists, each, seeks) for each in operands])
        case AtLeast(operands, count):
            return Union([cursor_for(lists, each, seeks) for each in operands], count)


def superset_cursor(snapshot: Snapshot, condition: Condition) -> Cursor:
    """A cursor for at least a condition's documents, which goes only by the lists that have been read."""
    match condition:
        case AnyTerm(terms):
            found = [snapshot.lists[term].entries for term in terms]
            read = [each for each in found if each is not None]
            return _any_term(read, math.inf) if len(read) == len(found) else Cursor()
        case PhraseMatch(words):
            certain = (AnyTerm((word[0].term,), None) for word in words if len(word) == 1)
            return Intersection([superset_cursor(snapshot, each) for each in certain])
        case Among(docs):
            return listed(docs)
        case And(operands):
            return Intersection([superset_cursor(snapshot, each) for each in operands])
        case Or(operands) | AtLeast(operands):
            return Union([superset_cursor(snapshot, each) for each in operands])
    return Cursor()


def listed(docs: Ints) -> Cursor:
    return Listed(docs.astype(np.uint32).data, len(docs))


def size_of(lists: Source, condition: Condition) -> float:
    """At most this many documents meet a condition."""
    match condition:
        case AnyTerm(terms, fields):
            return sum([lists.entries(term, fields).size for term in terms])
        case PhraseMatch(words, fields):
            return min([sum([lists.entries(token.term, fields).size for token in word]) for word in words])
        case Among(docs):
            return len(docs)
        case And(operands):
            return min([size_of(lists, each) for each in operands], default=math.inf)
        case Or(operands) | AtLeast(operands):
            return sum([size_of(lists, each) for each in operands])
    return math.inf


def _any_term(lists: list[Entries], seeks: float) -> Cursor:
    if len(lists) == 1:
        return Listed(lists[0].docs, lists[0].size)
    total = sum([each.size for each in lists])
    if min(seeks, total) * len(lists) <= _MERGING_COST * total:
        return Union([Listed(each.docs, each.size) for each in lists if each.size])
    docs = np.frombuffer(b"".join([memoryview(each.docs)[: each.size] for each in lists]), np.uint32)
    return listed(distinct(docs))


def _phrase(lists: Source, phrase: PhraseMatch) -> Cursor:
    """The documents that hold the words' terms and, unless the phrase is `anywhere`, hold them in place."""
    holders = Intersection([_word(lists, word, phrase.fields) for word in phrase.words])
    return holders if phrase.anywhere else Confirmed(holders, partial(_test_of_positions, lists, phrase))


def _test_of_positions(lists: Source, phrase: PhraseMatch) -> Callable[[int], bool]:
    if not phrase.slop:
        in_a_row: Callable[[int], bool] = _in_a_row(lists, phrase.words, phrase.fields).is_in
        return in_a_row
    words = {edges(word): word for word in phrase.words}
    times = Counter(map(edges, phrase.words))
    wanted = [(_in_a_row(lists, [word], phrase.fields), times[key]) for key, word in words.items()]
    return partial(are_near, wanted, phrase.slop)


def _word(lists: Source, word: Path, fields: Fields) -> Cursor:
    if len(word) == 1:
        entries = lists.entries(word[0].term, fields)
        return Listed(entries.docs, entries.size)

    def holding(terms: tuple[str, ...]) -> Cursor:
        cursors = [Listed(each.docs, each.size) for each in (lists.entries(term, fields) for term in terms)]
        return cursors[0] if len(cursors) == 1 else Intersection(cursors)

    return Route([(start, end, holding(terms)) for start, end, terms in edges(word)])


def _in_a_row(lists: Source, words: Iterable[Path], fields: Fields) -> Phrase:
    """The words' graphs, each beginning at the node where the one before ends."""
    joined = []
    origin = 0
    for word in words:
        own = edges(word)
        for start, end, terms in own:
            joined.append((origin + start, origin + end, [lists.entries(term, fields) for term in terms]))
        origin += max([edge.end for edge in own])
    return Phrase(joined)
