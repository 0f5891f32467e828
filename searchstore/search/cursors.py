"""Turns a condition into a tree of the kernel's cursors."""

from collections.abc import Mapping, Sequence

import numpy as np

from searchstore.analysis.paths import edges
from searchstore.arrays import Ints
from searchstore.kernel.blocks import PostingList
from searchstore.kernel.cursors import Complement, Cursor, InAny, Intersection, Listed, Union
from searchstore.kernel.documents import Documents
from searchstore.kernel.positions import Together, with_terms_of
from searchstore.query.logic import And, AtLeast, Not, Or
from searchstore.search.lists import Lists
from searchstore.search.plan import Among, AnyTerm, Condition, PhraseMatch


def cursor_for(lists: Lists, condition: Condition) -> Cursor:
    match condition:
        case AnyTerm():
            return _in_any([lists.of(term, condition.fields) for term in condition.terms])
        case PhraseMatch():
            words = [
                [(start, end, [lists.of(term, condition.fields) for term in terms]) for start, end, terms in graph]
                for graph in map(edges, condition.words)
            ]
            return with_terms_of(words) if condition.anywhere else Together(words, condition.slop)
        case Among():
            return listed(condition.docs)
        case And():
            return Intersection([cursor_for(lists, each) for each in condition.operands])
        case Or():
            return _either(lists, condition.operands)
        case AtLeast():
            return Union([cursor_for(lists, each) for each in condition.operands], condition.count)
        case Not():
            return Complement(cursor_for(lists, condition.operand))


def _either(lists: Lists, conditions: Sequence[Condition]) -> Cursor:
    """Those conditions that are plain lists of documents share one cursor."""
    plain: list[Documents] = []
    others = []
    for condition in conditions:
        if isinstance(condition, AnyTerm):
            plain += [lists.of(term, condition.fields) for term in condition.terms]
        elif isinstance(condition, Among):
            plain.append(as_documents(condition.docs))
        else:
            others.append(cursor_for(lists, condition))
    return Union([_in_any(plain), *others]) if others else _in_any(plain)


def superset_cursor(known: Mapping[str, PostingList], condition: Condition) -> Cursor:
    """A cursor for at least a condition's documents, which goes only by the lists that have been read."""
    match condition:
        case AnyTerm():
            found = [known[term] for term in condition.terms]
            return _in_any(found) if all([postings.is_read for postings in found]) else Cursor()
        case PhraseMatch():
            certain = [known[word[0].term] for word in condition.words if len(word) == 1]
            return _in_all([Listed(postings) for postings in certain if postings.is_read])
        case Among():
            return listed(condition.docs)
        case And():
            return _in_all([superset_cursor(known, each) for each in condition.operands])
        case Or() | AtLeast():
            return Union([superset_cursor(known, each) for each in condition.operands])
    return Cursor()


def as_documents(docs: Ints) -> Documents:
    return Documents(docs.astype(np.uint32).data)


def listed(docs: Ints) -> Cursor:
    return Listed(as_documents(docs))


def _in_all(cursors: list[Cursor]) -> Cursor:
    narrowing = [cursor for cursor in cursors if type(cursor) is not Cursor]
    return narrowing[0] if len(narrowing) == 1 else Intersection(narrowing)


def _in_any(lists: Sequence[Documents]) -> Cursor:
    return Listed(lists[0]) if len(lists) == 1 else InAny(lists)
