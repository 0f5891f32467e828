"""Which documents meet a condition, from the packed lists."""

import math
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import sqlalchemy as sa

from searchstore.arrays import NO_IDS, Ints, difference, distinct, intersection, lookup, tally, union
from searchstore.database import Schema, Select
from searchstore.database.statements import json_array
from searchstore.index import Snapshot, blocks
from searchstore.index.snapshot import ANY_LENGTH
from searchstore.query.logic import And, AtLeast, Not, Or, all_of, leaves
from searchstore.search.filtering import DocumentFilter
from searchstore.search.phrases import phrase_holders, suspects
from searchstore.search.plan import Among, AnyTerm, Condition, PhraseMatch
from searchstore.search.predicates import fetch_ids, select_ids

SHORT_LIST = 3_000
"""Reading a list of this length costs about as much as a second statement for a part of it would."""
FEW_PROBES, MANY_TERMS = 20_000, 100
"""Up to so many lookups in so many lists, probing each list is quicker than uniting them all."""
_PHRASE_COST = 4
"""A phrase costs so many times what its rarest term does."""
_CONTEXT_DOCUMENTS = 120


def longest_list(narrow: bool) -> int:
    """Where only a few documents may turn out to match, long lists wait until that is known."""
    return SHORT_LIST if narrow else ANY_LENGTH


def fetch_lists(
    snapshot: Snapshot, conditions: Sequence[Condition], others: Iterable[str] = (), filtered: bool = False
) -> None:
    """Read what `matching` needs, and the lists of some other terms, with one statement."""
    terms = [*others]
    for condition in conditions:
        for leaf in leaves(condition):
            terms += leaf.terms
    is_phrase = len(conditions) == 1 and isinstance(conditions[0], PhraseMatch)
    snapshot.lists.fetch(terms, longest_list(is_phrase or filtered or And in map(type, conditions)), is_phrase)


def matching(snapshot: Snapshot, condition: Condition, within: Ints | None = None) -> Ints:
    """A condition that only excludes needs `within`."""
    if isinstance(condition, AnyTerm):
        return _holding(snapshot, condition, within)
    if isinstance(condition, PhraseMatch):
        if condition.slop is not None:
            return phrase_holders(snapshot, condition, within)
        return suspects(condition, within, partial(_holding_each, snapshot, condition))
    if isinstance(condition, Among):
        return condition.docs if within is None else intersection(condition.docs, within)
    if isinstance(condition, Or):
        return union([matching(snapshot, operand, within) for operand in condition.operands])
    if isinstance(condition, AtLeast):
        docs, counts = held_counts(snapshot, condition.operands, within)
        return docs[counts >= condition.count]
    if isinstance(condition, Not):
        assert within is not None, "every group that excludes also requires something"
        return difference(within, matching(snapshot, condition.operand, within))
    for operand in sorted(condition.operands, key=partial(_size, snapshot)):
        if not len(within := matching(snapshot, operand, within)):
            break
    assert within is not None
    return within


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


def _holding(snapshot: Snapshot, leaf: AnyTerm, within: Ints | None) -> Ints:
    if leaf.fields is not None:
        docs = _in_fields(snapshot, leaf.terms, leaf.fields, within)
    elif len(leaf.terms) == 1:
        docs = snapshot.covering(leaf.terms[0], within).docs
    elif within is not None and len(leaf.terms) <= MANY_TERMS and len(leaf.terms) * len(within) < FEW_PROBES:
        return union([intersection(snapshot.covering(term, within).docs, within) for term in leaf.terms])
    else:
        owners = blocks.owners_of(_entries(snapshot, leaf.terms, within))
        return distinct(owners if within is None else owners[lookup(owners, within)[0]])
    return docs if within is None else intersection(docs, within)


def _holding_each(snapshot: Snapshot, phrase: PhraseMatch, docs: Ints | None, terms: tuple[str, ...]) -> Ints:
    for term in terms:
        docs = _holding(snapshot, AnyTerm((term,), phrase.fields), docs)
    return NO_IDS if docs is None else docs


def _in_fields(snapshot: Snapshot, terms: Sequence[str], fields: frozenset[int], within: Ints | None) -> Ints:
    """An entry tells only the first fields apart. For the others, `postings` is asked."""
    if max(fields, default=0) > blocks.LAST_FIELD_CLASS:
        term_ids = json_array([snapshot.lists[term].term_id for term in terms])
        among = {} if within is None else {"docs": json_array(within)}
        return fetch_ids(
            snapshot.transaction, _select_in_fields, bool(among), terms=term_ids, fields=json_array([*fields]), **among
        )
    wanted = np.zeros(blocks.LAST_FIELD_CLASS + 1, np.bool_)
    wanted[[blocks.field_class(id_) for id_ in fields]] = True
    entries = _entries(snapshot, terms, within)
    return distinct(blocks.owners_of(entries[wanted.take(blocks.field_classes_of(entries))]))


def _entries(snapshot: Snapshot, terms: Sequence[str], within: Ints | None) -> Ints:
    return np.concatenate([np.empty(0, blocks.ENTRY), *[snapshot.covering(term, within).entries for term in terms]])


def _size(snapshot: Snapshot, condition: Condition) -> float:
    """About how much work a condition is, so that the cheapest operand narrows the work of the others."""
    if isinstance(condition, AnyTerm):
        return sum([snapshot.lists[term].doc_freq for term in condition.terms])
    if isinstance(condition, PhraseMatch):
        return _PHRASE_COST * min([snapshot.lists[term].doc_freq for term in condition.terms])
    if isinstance(condition, Among):
        return len(condition.docs)
    if isinstance(condition, Not):
        return math.inf
    return (min if isinstance(condition, And) else sum)([_size(snapshot, operand) for operand in condition.operands])


def _select_in_fields(schema: Schema, among: bool) -> Select:
    posting = schema.postings.c
    found = sa.select(posting.doc_id).where(
        schema.among(posting.term_id, "terms"), schema.among(posting.field_id, "fields")
    )
    return select_ids(schema, found.where(schema.among(posting.doc_id, "docs")) if among else found)
