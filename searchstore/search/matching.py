"""Which documents meet a condition, from the packed lists."""

import math
from collections.abc import Sequence
from functools import partial

import sqlalchemy as sa

from searchstore.arrays import NO_IDS, Ints, difference, intersection, union
from searchstore.database import Schema, Select
from searchstore.database.statements import json_array
from searchstore.index import Snapshot
from searchstore.index.snapshot import ANY_LENGTH
from searchstore.query.logic import And, Not, Or, leaves
from searchstore.search.phrases import spelling_out
from searchstore.search.plan import AnyTerm, Condition, PhraseMatch
from searchstore.search.predicates import fetch_ids, select_ids

_READ_AT_ONCE = 3_000
_PROBES = 20_000


def fetch_lists(
    index: Snapshot, condition: Condition | None, others: Sequence[str] = (), filtered: bool = False
) -> None:
    """Read what `matching` needs, and the lists of some other terms, with one statement.

    Where only a few documents may turn out to match, long lists wait until that is known.
    """
    terms = [*others]
    for leaf in leaves(condition) if condition else ():
        terms += leaf.terms
    is_phrase = isinstance(condition, PhraseMatch)
    narrow = is_phrase or filtered or isinstance(condition, And)
    index.fetch(terms, _READ_AT_ONCE if narrow else ANY_LENGTH, is_phrase)


def matching(index: Snapshot, condition: Condition, within: Ints | None = None) -> Ints:
    """A condition that only excludes needs `within`."""
    if isinstance(condition, AnyTerm):
        return _holding(index, condition, within)
    if isinstance(condition, PhraseMatch):
        return spelling_out(index, condition, within)
    if isinstance(condition, Or):
        return union([matching(index, operand, within) for operand in condition.operands])
    if isinstance(condition, And):
        for operand in sorted(condition.operands, key=partial(_size, index)):
            within = matching(index, operand, within)
            if not len(within):
                break
    assert within is not None, "every group that excludes also requires something"
    return difference(within, matching(index, condition.operand, within)) if isinstance(condition, Not) else within


def _holding(index: Snapshot, leaf: AnyTerm, within: Ints | None) -> Ints:
    if leaf.fields is not None:
        if not (term_ids := [index.lists[term].term_id for term in leaf.terms if index.lists[term].doc_freq]):
            return NO_IDS
        docs = fetch_ids(
            index.transaction, _select_in_fields, terms=json_array(term_ids), fields=json_array([*leaf.fields])
        )
    elif len(leaf.terms) == 1:
        docs = index.covering(leaf.terms[0], within).docs
    elif within is not None and len(leaf.terms) * len(within) < _PROBES:
        return union([intersection(index.covering(term, within).docs, within) for term in leaf.terms])
    else:
        docs = union([index.covering(term, within).docs for term in leaf.terms])
    return docs if within is None else intersection(docs, within)


def _size(index: Snapshot, condition: Condition) -> float:
    """About how many documents match, so that the rarest operand narrows the work of the others."""
    if isinstance(condition, AnyTerm):
        total = 0
        for term in condition.terms:
            total += index.lists[term].doc_freq
        return total
    if isinstance(condition, PhraseMatch):
        return 4 * min([index.lists[term].doc_freq for term in condition.terms])
    if isinstance(condition, Not):
        return math.inf
    return (min if isinstance(condition, And) else sum)([_size(index, operand) for operand in condition.operands])


def _select_in_fields(schema: Schema) -> Select:
    posting = schema.postings.c
    return select_ids(
        schema,
        sa.select(posting.doc_id).where(
            schema.among(posting.term_id, "terms"), schema.among(posting.field_id, "fields")
        ),
    )
