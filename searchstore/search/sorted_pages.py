"""Finds the documents that lead a sort, so that SQL need not score and sort every match."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import sqlalchemy as sa

from searchstore.arrays import Ints, as_ids, difference, from_text, intersection, union
from searchstore.database import Schema, Select
from searchstore.database.statements import constant
from searchstore.documents import as_number
from searchstore.index import Snapshot
from searchstore.index.column_cache import View, is_in_memory, patched_column_for
from searchstore.query.filters import Test
from searchstore.search.context import Search
from searchstore.search.filtering import DocumentFilter
from searchstore.search.predicates import fetch_ids, select_ids
from searchstore.search.pruning import best_rows
from searchstore.tables import ValueType

FEW_TO_SORT = 20
"""Sorting so many documents more in SQL is as quick as leaving them out would be."""
_GROWTH = 5
_TRIES = 2
_SORTING_COST = 20
"""Sorting one document in SQL costs as much as reading this many from an index."""


def leading(search: Search, matches: Ints, sort: Sequence[str], count: int) -> Ints:
    """Matches among which are the first `count` in the order of these keys, and then of the score and the id."""
    if len(matches) <= count + FEW_TO_SORT:
        return matches
    if not sort and not search.listing:
        return as_ids(row[0] for row in best_rows(search, count, matches))
    key, descending = (sort[0].removeprefix("-"), sort[0].startswith("-")) if sort else ("id", False)
    if key == "id":
        return _leading_by_id(search.snapshot, matches, descending, count)
    column, changed, _ = patched_column_for(search.snapshot, key, View.ORDER, matches)
    unranked = intersection(changed, matches)
    if len(unranked):  # SQL will put these few in their places.
        return union([unranked, leading(search, difference(matches, unranked), sort, count)])
    ranks = column.ranks_of(matches, descending)
    first = ranks.min()
    last = first if np.count_nonzero(ranks == first) >= count else np.partition(ranks, count - 1)[count - 1]
    before = matches[ranks < last]
    return union([before, leading(search, matches[ranks == last], sort[1:], count - len(before))])


def beginnings(search: Search, count: int) -> Iterator[Ints]:
    """Ever more of the documents that sort before all others, where an index has them in order.

    A listing that they fill needs neither every id nor a whole column, which a new process would have to read.
    """
    snapshot = search.snapshot
    first = next(iter(search.options["sort"]), "id")
    key = first.removeprefix("-")
    descending = first.startswith("-")
    most = snapshot.state.doc_count // _SORTING_COST
    if key == "id":
        yield from _first_by_id(snapshot, descending, count, most // _GROWTH)
    elif not is_in_memory(snapshot, key, View.ORDER) and not snapshot.transaction.rows(_select_truth, sort=key):
        while count * _GROWTH <= most:
            count *= _GROWTH
            rows = snapshot.transaction.rows(_select_nth, descending, sort=key, n=count)
            if not rows:
                return
            bound = Test(key, "$range", (as_number(rows[0][0]),), ("$gte" if descending else "$lte",))
            yield DocumentFilter(snapshot, bound).everything()


def _leading_by_id(snapshot: Snapshot, matches: Ints, descending: bool, count: int) -> Ints:
    """The first ids are tried. If the matches lie elsewhere and are many, the order of all ids is read and kept."""
    doc_count = snapshot.state.doc_count
    if ("id order",) not in snapshot.cache.text:
        tried = islice(_first_by_id(snapshot, descending, count * doc_count // len(matches), len(matches)), _TRIES)
        for each in tried:
            docs = intersection(each, matches)
            if len(docs) >= count:
                return docs
        if _SORTING_COST * len(matches) < doc_count // _GROWTH:
            return matches
    docs, ranks = snapshot.remembered(("id order",), lambda: _read_id_order(snapshot))
    places = ranks[docs.searchsorted(matches)]
    return np.sort(matches[np.argpartition(-places if descending else places, count)[:count]])


def _read_id_order(snapshot: Snapshot) -> tuple[tuple[Ints, Ints], int]:
    """Every document, and its place in the order of the user's ids."""
    ((listed,),) = snapshot.transaction.rows(_select_first_ids, False, n=snapshot.state.doc_count)
    ordered = from_text(listed)
    ranks = ordered.argsort(kind="stable")  # It is quick where ids were mostly added in order.
    return (ordered[ranks], ranks), 2 * ranks.nbytes


def _first_by_id(snapshot: Snapshot, descending: bool, count: int, sorted_otherwise: int) -> Iterator[Ints]:
    while 2 * count <= _SORTING_COST * sorted_otherwise:
        count *= 2
        yield fetch_ids(snapshot.transaction, _select_first_ids, descending, n=count)
        if count >= snapshot.state.doc_count:
            return


def _select_first_ids(schema: Schema, descending: bool) -> Select:
    document = schema.documents.c
    ordered = sa.select(document.id).order_by(document.key.desc() if descending else document.key)
    return select_ids(schema, ordered.limit(sa.bindparam("n")))


def _select_truth(schema: Schema) -> Select:
    """True and false sort among the numbers, but a comparison with a number passes neither."""
    row = schema.attributes.c
    return sa.select(row.key).where(row.key == sa.bindparam("sort"), row.type == constant(ValueType.BOOLEAN)).limit(1)


def _select_nth(schema: Schema, descending: bool) -> Select:
    row = schema.attributes.c
    found = sa.select(row.number).where(row.key == sa.bindparam("sort"), row.type == constant(ValueType.NUMBER))
    return found.order_by(row.number.desc() if descending else row.number).offset(sa.bindparam("n")).limit(1)
