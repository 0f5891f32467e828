"""The values under one key, as arrays. Facets count them, and sorted pages and boosts prune by them."""

from bisect import bisect_left
from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from searchstore.analysis.folding import folded
from searchstore.arrays import Floats, Ints, Mask, distinct, from_text, lookup, ranges, run_starts
from searchstore.database import Schema, Select, Transaction
from searchstore.database.dialect import Expression
from searchstore.database.statements import constant, json_array
from searchstore.documents import as_number, as_time
from searchstore.index.snapshot import Snapshot
from searchstore.index.values import values_under
from searchstore.tables import SORTED_CHARACTERS, ValueType

LOOKUP_SHARE = 10
"""Documents are looked up one by one until that has been done for one in so many. Then the whole column is read."""
_KEPT_COLUMNS, _COUNTED_COLUMNS = 32, 1_000
"""Keys come from users, so only so many columns are kept, and the lookups of only so many are counted."""
_DENSE_SPAN = 4
"""Where the highest id is at most so many times the number of documents, a table by id is worth its memory."""
_CODE_BITS = 31


class View(Enum):
    EXACT = "each value as it is"
    ORDER = "numbers, then strings without case or accents"
    AMOUNT = "numbers above 0"
    TIME = "ISO dates and times, and numbers, as seconds since 1970"


_WITH_PROSE = (View.EXACT, View.ORDER)


class Value(NamedTuple):
    type: int
    number: float
    string: str


@dataclass
class Column:
    values: list[Value]
    """Distinct, and in order. A *code* is an index into them."""
    docs: Ints
    codes: Ints
    """These two have an item for each value of each document, in the order of the documents."""
    _ranks: dict[bool, tuple[Ints | None, Ints]] = field(default_factory=dict)

    @cached_property
    def numbers(self) -> Floats:
        return np.array([value.number for value in self.values], np.float64)

    @cached_property
    def _has_lists(self) -> bool:
        return not run_starts(self.docs).all()

    def span_of(self, type_: ValueType) -> tuple[int, int]:
        """The first code of this type, and the one after its last."""
        return bisect_left(self.values, (type_,)), bisect_left(self.values, (type_ + 1,))

    def codes_of(self, docs: Ints) -> tuple[Ints, Ints]:
        """Every value of these documents: the index of its document among them, and its code."""
        if not self._has_lists:
            codes = self.ranks_of(docs, descending=False)
            owners = (codes < len(self.values)).nonzero()[0]
            return owners, codes[owners]
        firsts = self.docs.searchsorted(docs)
        counts = self.docs.searchsorted(docs, "right") - firsts
        return np.arange(len(docs)).repeat(counts), self.codes[ranges(firsts, counts)]

    def has_any(self, docs: Ints, wanted: Mask) -> Mask:
        """Whether each document has a value that is wanted. `wanted` has an item for each code."""
        if not self._has_lists:
            held: Mask = np.append(wanted, False).take(self.ranks_of(docs, descending=False))
            return held
        found = np.zeros(len(docs), np.bool_)
        found[lookup(self.docs[wanted.take(self.codes)], docs)[1]] = True
        return found

    def ranks_of(self, docs: Ints, descending: bool) -> Ints:
        """Each document's place in a sort, from 0. One that has no value gets `len(values)`."""
        if descending not in self._ranks:
            self._ranks[descending] = self._ranked(descending)
        held, ranks = self._ranks[descending]
        if held is None:
            return ranks.take(docs, mode="clip")
        places = held.searchsorted(docs)
        return np.where(held.take(places, mode="clip") == docs, ranks.take(places, mode="clip"), len(self.values))

    def _ranked(self, descending: bool) -> tuple[Ints | None, Ints]:
        ranks, missing = self.codes, len(self.values)
        if descending:  # Numbers come before strings in both directions.
            strings = self.span_of(ValueType.STRING)[0]
            each = np.arange(missing)
            ranks = (np.where(each < strings, strings - 1, missing + strings - 1) - each).take(ranks)
        held = self.docs
        if self._has_lists:
            starts = run_starts(held).nonzero()[0]
            held, ranks = held[starts], np.minimum.reduceat(ranks, starts)
        if len(held) and held[-1] > _DENSE_SPAN * len(held):
            return held, ranks
        by_id = np.full(held.max(initial=0) + 2, missing, np.int32)
        by_id[held] = ranks
        return None, by_id

    def followed_by(self, later: Column) -> Column:
        """This column with that of documents whose ids are higher."""
        places = [bisect_left(self.values, value) for value in later.values]
        new = [
            (at, value) for at, value in zip(places, later.values, strict=True) if self.values[at : at + 1] != [value]
        ]
        values = sorted([*self.values, *(value for _, value in new)]) if new else self.values
        codes = self.codes
        if new:
            shifts = np.array([at for at, _ in new]).searchsorted(np.arange(len(self.values)), "right")
            codes = (np.arange(len(self.values)) + shifts).take(codes)
        recoded = np.array([bisect_left(values, value) for value in later.values], np.int64)
        codes = np.concatenate([codes, recoded[later.codes]])
        return Column(values, np.concatenate([self.docs, later.docs]), codes)


class _Kept(NamedTuple):
    """A whole column as of a commit. It may hold documents that have been deleted since."""

    column: Column
    changes: int
    last_doc_id: int


def is_in_memory(snapshot: Snapshot, key: str, view: View) -> bool:
    return ("column", key, view) in snapshot.cache.columns


def note_lookups(snapshot: Snapshot, key: str, view: View, count: int) -> None:
    """SQL does the work of so many lookups, which the whole column would spare it."""
    lookups = snapshot.cache.lookups
    if len(lookups) >= _COUNTED_COLUMNS:
        lookups.clear()
    lookups[key, view] = lookups.get((key, view), 0) + count


def is_worth_reading(snapshot: Snapshot, key: str, view: View) -> bool:
    """Whether the whole column is at hand, or costs less than the lookups that have been noted."""
    if is_in_memory(snapshot, key, view) or ("column", key, view) in snapshot.cache.other:
        return True
    return LOOKUP_SHARE * snapshot.cache.lookups.get((key, view), 0) >= snapshot.state.doc_count


def column_for(snapshot: Snapshot, key: str, view: View, docs: Ints) -> Column:
    """A column that has the values of at least these documents, which may repeat."""
    note_lookups(snapshot, key, view, len(docs))
    if not is_worth_reading(snapshot, key, view):
        return _read(snapshot.transaction, key, view, docs=json_array(distinct(docs)))
    name = ("column", key, view)
    return snapshot.remembered(name, lambda: (column := _whole(snapshot, name, key, view), 20 * len(column.docs)))


def _whole(snapshot: Snapshot, name: Hashable, key: str, view: View) -> Column:
    """After a write, only the new documents are read, until there are many of them."""
    state, columns = snapshot.state, snapshot.cache.columns
    kept: _Kept | None = columns.get(name)
    if (
        kept
        and kept.changes <= state.changes
        and LOOKUP_SHARE * (state.last_doc_id - kept.last_doc_id) <= state.doc_count
    ):
        later = _read(snapshot.transaction, key, view, after=kept.last_doc_id)
        return kept.column.followed_by(later) if len(later.docs) else kept.column
    column = _read(snapshot.transaction, key, view)
    if snapshot.transaction.committed:
        if len(columns) >= _KEPT_COLUMNS:
            columns.clear()
        columns[name] = _Kept(column, state.changes, state.last_doc_id)
    return column


def _read(transaction: Transaction, key: str, view: View, **among: object) -> Column:
    holders: dict[Value, list[str]] = {}
    for type_, number, string, ids in transaction.rows(
        _select_holders, key == "id", view in _WITH_PROSE, *among, key=key, **among
    ):
        if value := _seen_as(view, Value(type_, as_number(number), string)):
            holders.setdefault(value, []).append(ids)
    values = sorted(holders)
    lists = [",".join(holders[value]) for value in values]
    codes = np.arange(len(values)).repeat([each.count(",") + 1 for each in lists])
    pairs = distinct(from_text(",".join(lists)) << _CODE_BITS | codes)
    return Column(values, pairs >> _CODE_BITS, pairs & 2**_CODE_BITS - 1)


def _seen_as(view: View, value: Value) -> Value | None:
    type_, number, string = value
    if view is View.EXACT:
        return value if type_ != ValueType.NOTHING else None
    if view is View.ORDER and type_ == ValueType.STRING:
        return Value(type_, 0, folded(string[:SORTED_CHARACTERS]))
    if view is View.TIME and (time := as_time(string)) is not None:
        return Value(ValueType.NUMBER, time, "")
    if view is View.ORDER and type_ == ValueType.BOOLEAN:
        return Value(ValueType.NUMBER, number, "")
    return value if type_ == ValueType.NUMBER and (view is not View.AMOUNT or number > 0) else None


def _select_holders(schema: Schema, of_id: bool, with_long: bool, among: str | None = None) -> Any:
    """Each value with the ids of the documents that hold it. The index of values has all but the long strings."""
    values = values_under(schema, "key", of_id)
    source, wanted, type_ = values.table, values.under_key, values.type
    if among == "docs":
        docs, doc_id = schema.dialect.elements(sa.bindparam("docs", type_=sa.Text), sa.BigInteger)
        source = schema.dialect.join_in_order(docs, source, values.doc_id == doc_id)
    elif among == "after":
        source = schema.dialect.join_in_order(schema.documents, source, values.doc_id == schema.documents.c.id)
        wanted &= schema.documents.c.id > sa.bindparam("after")
    if among:  # Adding 0 keeps the planner from scanning a range of values for each document that it is given.
        type_ = type_ + constant(0)

    def grouped(of_type: Expression, *value: Expression) -> Select:
        columns = [each.label(f"column{n}") for n, each in enumerate((*value, values.doc_id))]
        *row, id_ = sa.select(*columns).select_from(source).where(wanted, of_type).subquery().c
        return sa.select(*row, schema.dialect.concatenated(id_, ",")).group_by(*row)

    short = grouped(type_ <= constant(ValueType.STRING), values.type, values.number, values.short_string)
    as_string = (sa.cast(constant(each), sa.Integer) for each in (ValueType.STRING, 0))
    return (
        short.union_all(grouped(type_ == constant(ValueType.LONG_STRING), *as_string, values.string))
        if with_long
        else short
    )
