"""Reads columns: for some documents or whole, and catches a whole one up with later writes."""

from collections.abc import Hashable
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from searchstore.arrays import NO_IDS, Ints, distinct, from_text, union
from searchstore.database import Schema, Select, Transaction
from searchstore.database.dialect import Expression
from searchstore.database.statements import constant, json_array
from searchstore.documents import as_number, as_time
from searchstore.fields import sort_key
from searchstore.index.columns import Column, Patched, Value
from searchstore.index.edits import KEPT_EDITS, edited_since, last_edit
from searchstore.index.snapshot import Snapshot
from searchstore.index.values import values_under
from searchstore.tables import ValueType

LOOKUP_SHARE = 10
"""Documents are looked up one by one until that has been done for one in this many. Then the whole column is read."""
MOST_PATCHED = 64
"""Once more documents than these have changed, a column is revised."""
_ENTRY_BYTES = 20
_VALUE_BYTES = 120
_CODE_BITS = 31


class View(Enum):
    EXACT = "each value as it is"
    ORDER = "numbers, then strings without case or accents"
    AMOUNT = "numbers above 0"
    TIME = "ISO dates and times, and numbers, as seconds since 1970"


_WITH_PROSE = (View.EXACT, View.ORDER)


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


_EMPTY = Column([], np.empty(0), NO_IDS, NO_IDS)


def patched_column_for(snapshot: Snapshot, key: str, view: View, docs: Ints) -> Patched:
    """Like `column_for`, but a few changes are left beside a whole column, since working them in takes a pass."""
    name = ("column", key, view)
    if name not in snapshot.cache.version:
        patched = snapshot.remembered(("patch", key, view), lambda: (_patch(snapshot, key, view), 0), of_values=True)
        if patched:
            return patched
    return Patched(column_for(snapshot, key, view, docs), NO_IDS, _EMPTY)


def _patch(snapshot: Snapshot, key: str, view: View) -> Patched | None:
    """The whole column as it was last read, with the changes since, if it is at hand and those are few."""
    kept: _Kept | None = snapshot.cache.epoch.get(("column", key, view))
    changes = _changes_since(snapshot, kept)
    if not kept or not changes:
        return None
    changed, _ = changes
    if len(changed) > MOST_PATCHED:
        return None
    return Patched(kept.column, changed, _read(snapshot.transaction, key, view, docs=json_array(changed)))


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
