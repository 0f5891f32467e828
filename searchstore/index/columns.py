"""The values under one key, as arrays. Facets count them, and sorted pages and boosts prune by them."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from searchstore.arrays import NO_IDS, Floats, Ints, Mask, distinct, from_text, lookup, ranges, run_starts, union
from searchstore.database import Schema, Select, Transaction
from searchstore.database.dialect import Expression
from searchstore.database.statements import constant, json_array
from searchstore.documents import as_number, as_time
from searchstore.fields import sort_key
from searchstore.index.edits import KEPT_EDITS, edited_since, last_edit
from searchstore.index.snapshot import Snapshot
from searchstore.index.values import values_under
from searchstore.tables import ValueType

LOOKUP_SHARE = 10
"""Documents are looked up one by one until that has been done for one in this many. Then the whole column is read."""
MOST_PATCHED = 64
_ENTRY_BYTES = 20
_VALUE_BYTES = 120
_DENSE_SPAN = 4
"""Where the highest id is at most this many times the number of documents, a table by id is worth its memory."""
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
    """Distinct, and in order. A *code* is an index into them. Some may be held by no document any more."""
    numbers: Floats
    """The number of each value."""
    docs: Ints
    codes: Ints
    """These two have an item for each value of each document, in the order of the documents."""
    _ranks: dict[bool, tuple[Ints | None, Ints]] = field(default_factory=dict)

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

    def highest_numbers(self, docs: Ints, missing: float) -> Floats:
        """The highest number of each document, in a column that has only numbers."""
        ranks = self.ranks_of(docs, descending=True)
        found = np.full(len(docs), missing)
        has_one = ranks < len(self.values)
        found[has_one] = self.numbers[::-1][ranks[has_one]]
        return found

    def _ranked(self, descending: bool) -> tuple[Ints | None, Ints]:
        ranks = self.codes
        missing = len(self.values)
        if descending:  # Numbers come before strings in both directions.
            strings = self.span_of(ValueType.STRING)[0]
            each = np.arange(missing)
            ranks = (np.where(each < strings, strings - 1, missing + strings - 1) - each).take(ranks)
        held = self.docs
        if self._has_lists:
            starts = run_starts(held).nonzero()[0]
            held = held[starts]
            ranks = np.minimum.reduceat(ranks, starts)
        if len(held) and held[-1] > _DENSE_SPAN * len(held):
            return held, ranks
        by_id = np.full(held.max(initial=0) + 2, missing, np.int32)
        by_id[held] = ranks
        return None, by_id

    @cached_property
    def counts_before(self) -> Ints:
        """For each code, and for one past the last, how many of the documents' values have a lower one."""
        return np.append(0, np.bincount(self.codes, minlength=len(self.values)).cumsum())

    def places_of(self, docs: Ints) -> Ints:
        """The indexes of these documents' items."""
        firsts = self.docs.searchsorted(docs)
        return ranges(firsts, self.docs.searchsorted(docs, "right") - firsts)

    def revised(self, edited: Ints, fresh: Column) -> Column:
        """This column with the values of some documents replaced by those in a `fresh` one, which may add others."""
        stale = self.places_of(edited)
        before = [(doc, self.values[code]) for doc, code in zip(self.docs[stale], self.codes[stale], strict=True)]
        if before == [(doc, fresh.values[code]) for doc, code in zip(fresh.docs, fresh.codes, strict=True)]:
            return self
        docs = np.delete(self.docs, stale)
        codes = np.delete(self.codes, stale)

        places = {value: bisect_left(self.values, value) for value in fresh.values}
        new = {value: at for value, at in places.items() if self.values[at : at + 1] != [value]}
        values = self.values
        numbers = self.numbers
        if new:
            values = values.copy()
            for value, at in reversed(new.items()):
                values.insert(at, value)
            numbers = np.insert(numbers, [*new.values()], [value.number for value in new])
            shifts = np.bincount([*new.values()], minlength=len(self.values) + 1).cumsum()
            codes += shifts.take(codes)

        recoded = np.array([bisect_left(values, value) for value in fresh.values], np.int64)
        gaps = docs.searchsorted(fresh.docs)
        docs = np.insert(docs, gaps, fresh.docs)
        codes = np.insert(codes, gaps, recoded[fresh.codes])
        return Column(values, numbers, docs, codes)


class _Kept(NamedTuple):
    """A whole column as of a commit."""

    column: Column
    changes: int
    last_doc_id: int
    last_edit: int


def is_in_memory(snapshot: Snapshot, key: str, view: View) -> bool:
    name = ("column", key, view)
    return name in snapshot.cache.epoch or name in snapshot.cache.version


def note_lookups(snapshot: Snapshot, key: str, view: View, count: int) -> None:
    """SQL does the work of this many lookups, which the whole column would spare it."""
    cache = snapshot.cache
    name = ("lookups", key, view)
    cache.put(cache.epoch, name, cache.epoch.get(name, 0) + count)


def is_worth_reading(snapshot: Snapshot, key: str, view: View) -> bool:
    """Whether the whole column is at hand, or costs less than the lookups that have been noted."""
    lookups: int = snapshot.cache.epoch.get(("lookups", key, view), 0)
    return is_in_memory(snapshot, key, view) or LOOKUP_SHARE * lookups >= snapshot.state.doc_count


def column_for(snapshot: Snapshot, key: str, view: View, docs: Ints) -> Column:
    """A column that has the values of at least these documents, which may repeat."""
    note_lookups(snapshot, key, view, len(docs))
    if not is_worth_reading(snapshot, key, view):
        return _read(snapshot.transaction, key, view, docs=json_array(distinct(docs)))
    name = ("column", key, view)
    return snapshot.remembered(name, lambda: _whole(snapshot, name, key, view), of_values=True)


class Patched(NamedTuple):
    """A column as it was, the documents that have changed since, and a `fresh` column for those."""

    column: Column
    changed: Ints
    fresh: Column

    def median(self) -> float | None:
        """The lower middle one of all the numbers as they are now."""
        column = self.column
        removed = np.sort(column.numbers[column.codes[column.places_of(self.changed)]])
        added = np.sort(self.fresh.numbers[self.fresh.codes])
        count = len(column.codes) - len(removed) + len(added)

        def is_past_middle(number: float) -> bool:
            before = column.counts_before[bisect_right(column.numbers, number)]
            return bool(before - bisect_right(removed, number) + bisect_right(added, number) > (count - 1) // 2)

        firsts = [each[bisect_left(each, True, key=is_past_middle) :][:1] for each in (column.numbers, added)]
        return float(np.concatenate(firsts).min()) if count else None


_EMPTY = Column([], np.empty(0), NO_IDS, NO_IDS)


def patched_column_for(snapshot: Snapshot, key: str, view: View, docs: Ints) -> Patched:
    """Like `column_for`, but a few changes are left beside a whole column, since working them in takes a pass."""
    name = ("column", key, view)
    if name not in snapshot.cache.version:
        found = snapshot.remembered(("patch", key, view), lambda: _patch(snapshot, key, view), of_values=True)
        if found:
            return found[0]
    return Patched(column_for(snapshot, key, view, docs), NO_IDS, _EMPTY)


def _patch(snapshot: Snapshot, key: str, view: View) -> tuple[list[Patched], int]:
    """The patched column in a list, which is empty if there can be none, and its negligible size."""
    kept: _Kept | None = snapshot.cache.epoch.get(("column", key, view))
    changes = _changes_since(snapshot, kept)
    if not kept or not changes or len(changes[0]) > MOST_PATCHED:
        return [], 0
    return [Patched(kept.column, changes[0], _read(snapshot.transaction, key, view, docs=json_array(changes[0])))], 0


def _changes_since(snapshot: Snapshot, kept: _Kept | None) -> tuple[Ints, int] | None:
    """The documents that were added, updated or deleted, and the number of the last edit. None if that is unknown."""
    state = snapshot.state
    if not kept or kept.changes > state.changes or state.last_doc_id - kept.last_doc_id > KEPT_EDITS:
        return None
    edits = edited_since(snapshot.transaction, kept.last_edit)
    return edits and (union([edits[0], np.arange(kept.last_doc_id, state.last_doc_id) + 1]), edits[1])


def _whole(snapshot: Snapshot, name: Hashable, key: str, view: View) -> tuple[Column, int]:
    """A whole column, and the bytes that are not counted yet. After a write, only the documents it touched are read."""
    state = snapshot.state
    cache = snapshot.cache
    transaction = snapshot.transaction
    kept: _Kept | None = cache.epoch.get(name)
    changes = _changes_since(snapshot, kept)
    if kept and changes:
        docs, last = changes
        column = kept.column.revised(docs, _read(transaction, key, view, docs=json_array(docs)))
    else:
        column = _read(transaction, key, view)
        last = last_edit(transaction)
    size = _ENTRY_BYTES * len(column.docs) + _VALUE_BYTES * len(column.values)
    if not transaction.committed:
        return column, 0 if kept and column is kept.column else size
    cache.put(cache.epoch, name, _Kept(column, state.changes, state.last_doc_id, last), size)
    return column, 0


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
    pairs = from_text(",".join(lists)) << _CODE_BITS | codes
    pairs = np.sort(pairs) if view is View.AMOUNT else distinct(pairs)  # A median counts a repeated number each time.
    numbers = np.array([value.number for value in values], np.float64)
    return Column(values, numbers, pairs >> _CODE_BITS, pairs & 2**_CODE_BITS - 1)


def _seen_as(view: View, value: Value) -> Value | None:
    type_, number, string = value
    if view is View.EXACT:
        return value if type_ != ValueType.NOTHING else None
    if view is View.ORDER and type_ == ValueType.STRING:
        return Value(type_, 0, sort_key(string))
    if view is View.TIME and (time := as_time(string)) is not None:
        return Value(ValueType.NUMBER, time, "")
    if view is View.ORDER and type_ == ValueType.BOOLEAN:
        return Value(ValueType.NUMBER, number, "")
    return value if type_ == ValueType.NUMBER and (view is not View.AMOUNT or number > 0) else None


def _select_holders(schema: Schema, of_id: bool, with_long: bool, among: str | None = None) -> Any:
    """Each value with the ids of the documents that hold it. The index of values has all but the long strings."""
    values = values_under(schema, "key", of_id)
    source = values.table
    wanted = values.under_key
    type_ = values.type
    if among == "docs":
        docs, doc_id = schema.dialect.elements(sa.bindparam("docs", type_=sa.Text), sa.BigInteger)
        source = schema.dialect.join_in_order(docs, source, values.doc_id == doc_id)
        # Adding 0 keeps the planner from scanning a range of values for each document that it is given.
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
