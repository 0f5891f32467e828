"""Which documents meet a condition, from the packed lists."""

from collections.abc import Sequence

import sqlalchemy as sa

from searchstore.arrays import NO_IDS, Ints, difference, intersection, union
from searchstore.database import Schema, Select
from searchstore.database.schema import json_array
from searchstore.index import Index, PostingList
from searchstore.query.logic import And, Not, Or
from searchstore.search.phrases import holding, suspects
from searchstore.search.plan import Condition, Holds, Spells
from searchstore.search.predicates import fetch_ids, select_ids


def terms_of(condition: Condition) -> Sequence[str]:
    if isinstance(condition, Holds):
        return condition.terms
    if isinstance(condition, Spells):
        return [token.term for word in condition.words for token in word]
    operands = (condition.operand,) if isinstance(condition, Not) else condition.operands
    return [term for operand in operands for term in terms_of(operand)]


class Matcher:
    def __init__(self, index: Index, lists: dict[str, PostingList]) -> None:
        self._index = index
        self._lists = lists

    def matching(self, condition: Condition, within: Ints | None = None) -> Ints:
        """A condition that only excludes needs `within`."""
        if isinstance(condition, Holds):
            return self._holding(condition, within)
        if isinstance(condition, Spells):
            return holding(self._index, self._lists, condition, suspects(self._index, self._lists, condition, within))
        if isinstance(condition, Or):
            return union([self.matching(operand, within) for operand in condition.operands])
        if isinstance(condition, And):
            for operand in sorted(condition.operands, key=self._size):
                within = self.matching(operand, within)
                if not len(within):
                    break
        assert within is not None, "every group that excludes also requires something"
        return difference(within, self.matching(condition.operand, within)) if isinstance(condition, Not) else within

    def _holding(self, leaf: Holds, within: Ints | None) -> Ints:
        lists = [self._lists[term] for term in leaf.terms if self._lists[term].doc_freq]
        if not lists:
            return NO_IDS
        if leaf.fields is None and within is not None and len(lists) * len(within) < 20_000:
            return union([intersection(self._index.covering(each, within).docs, within) for each in lists])
        if leaf.fields is None:
            docs = union([self._index.covering(each, within).docs for each in lists])
        else:
            term_ids, field_ids = json_array([each.term_id for each in lists]), json_array(list(leaf.fields))
            docs = fetch_ids(self._index.transaction, _select_in_fields, terms=term_ids, fields=field_ids)
        return docs if within is None else intersection(docs, within)

    def _size(self, condition: Condition) -> float:
        """About how many documents match, so that the rarest operand narrows the work of the others."""
        if isinstance(condition, Not):
            return float("inf")
        if isinstance(condition, And | Or):
            return (min if isinstance(condition, And) else sum)(map(self._size, condition.operands))
        sizes = [self._lists[term].doc_freq for term in terms_of(condition)]
        return sum(sizes) if isinstance(condition, Holds) else 4 * min(sizes)


def _select_in_fields(db: Schema) -> Select:
    posting = db.postings.c
    return select_ids(
        db, sa.select(posting.doc_id).where(db.among(posting.term_id, "terms"), db.among(posting.field_id, "fields"))
    )
