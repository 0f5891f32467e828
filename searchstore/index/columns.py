"""The values under one key, as arrays. Facets count them, and sorted pages and boosts prune by them."""

from bisect import bisect_left
from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import NamedTuple

import numpy as np
import orjson
import sqlalchemy as sa

from searchstore.arrays import Floats, Ints, distinct, ranges, run_starts
from searchstore.database import Schema, Select, Transaction
from searchstore.database.dialect import Expression
from searchstore.database.statements import constant, json_array
from searchstore.documents import as_number
from searchstore.index.snapshot import Snapshot
from searchstore.index.values import values_under
from searchstore.tables import ValueType

LOOKUP_SHARE = 10
"""Documents are looked up one by one until that has been done for one in so many. Then the whole column is read."""
_KEPT_COLUMNS = 16
_DENSE_SPAN = 4
"""Where the highest id is at most so many times the number of documents, a table by id is worth its memory."""
_CODE_BITS = 31


class View(Enum):
    EXACT = "each value as it is"
    ORDER = "numbers, then strings without case or accents"
    AMOUNT = "numbers above 0"
    TIME = "ISO dates and times, and numbers, as seconds since 1970"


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
            ranks = np.where(ranks < strings, strings - 1, missing + strings - 1) - ranks
        starts = run_starts(self.docs).nonzero()[0]
        held, ranks = self.docs[starts], np.minimum.reduceat(ranks, starts)
        if len(held) and held[-1] > _DENSE_SPAN * len(held):
            return held, ranks
        by_id = np.full(held.max(initial=0) + 2, missing, np.int32)
        by_id[held] = ranks
        return None, by_id

    def followed_by(self, later: "Column") -> "Column":
        """This column with that of documents whose ids are higher."""
        places = [bisect_left(self.values, value) for value in later.values]
        new = [
            (at, value) for at, value in zip(places, later.values, strict=True) if self.values[at : at + 1] != [value]
        ]
        values = sorted([*self.values, *(value for _, value in new)]) if new else self.values
        shifts = np.array([at for at, _ in new], np.int64).searchsorted(np.arange(len(self.values)), "right")
        recoded = np.array([bisect_left(values, value) for value in later.values], np.int64)
        codes = np.concatenate([self.codes + shifts[self.codes], recoded[later.codes]])
        return Column(values, np.concatenate([self.docs, later.docs]), codes)


class _Kept(NamedTuple):
    """A whole column as of a commit. It may hold documents that have been deleted since."""

    column: Column
    changes: int
    last_doc_id: int


def is_in_memory(snapshot: Snapshot, key: str, view: View) -> bool:
    return ("column", key, view) in snapshot.cache.lasting


def column_for(snapshot: Snapshot, key: str, view: View, docs: Ints) -> Column:
    """A column that has the values of at least these documents, which may repeat."""
    lasting, name = snapshot.cache.lasting, ("column", key, view)
    if name not in snapshot.cache.other and name not in lasting:
        lookups = lasting["lookups", key, view] = lasting.get(("lookups", key, view), 0) + len(docs)
        if LOOKUP_SHARE * lookups < snapshot.state.doc_count:
            return _read(snapshot.transaction, key, view, docs=json_array(distinct(docs)))
    return snapshot.remembered(name, lambda: (column := _whole(snapshot, name, key, view), 20 * len(column.docs)))


def _whole(snapshot: Snapshot, name: Hashable, key: str, view: View) -> Column:
    """After a write, only the new documents are read, until there are many of them."""
    state, lasting = snapshot.state, snapshot.cache.lasting
    kept: _Kept | None = lasting.get(name)
    if (
        kept
        and kept.changes <= state.changes
        and LOOKUP_SHARE * (state.last_doc_id - kept.last_doc_id) <= state.doc_count
    ):
        later = _read(snapshot.transaction, key, view, after=kept.last_doc_id)
        return kept.column.followed_by(later) if len(later.docs) else kept.column
    column = _read(snapshot.transaction, key, view)
    if snapshot.transaction.committed:
        if len(lasting) > 2 * _KEPT_COLUMNS:
            lasting.clear()
        lasting[name] = _Kept(column, state.changes, state.last_doc_id)
    return column


def _read(transaction: Transaction, key: str, view: View, **among: object) -> Column:
    rows = transaction.rows(_select_holders, key == "id", view, *among, key=key, **among)
    holders = sorted((Value(type_, as_number(number), string), ids) for type_, number, string, ids in rows)
    ids = np.array(orjson.loads(f"[{','.join([each for _, each in holders])}]"), np.int64)
    codes = np.arange(len(holders)).repeat([each.count(",") + 1 for _, each in holders])
    pairs = distinct(ids << _CODE_BITS | codes)
    return Column([value for value, _ in holders], pairs >> _CODE_BITS, pairs & 2**_CODE_BITS - 1)


def _select_holders(schema: Schema, of_id: bool, view: View, among: str | None = None) -> Select:
    """Each value with the ids of the documents that hold it."""
    values = values_under(schema, "key", of_id)
    is_string, empty = values.type >= constant(ValueType.STRING), sa.literal_column("''", sa.Text)
    as_numbers = (sa.cast(constant(ValueType.NUMBER), sa.Integer), sa.cast(empty, sa.Text))
    type_: Expression
    number: Expression = sa.case((is_string, constant(0)), else_=values.number)
    if view is View.EXACT:
        type_ = sa.case((is_string, constant(ValueType.STRING)), else_=values.type)
        wanted, string = values.type != constant(ValueType.NOTHING), values.string
    elif view is View.ORDER:
        type_ = sa.case((is_string, constant(ValueType.STRING)), else_=constant(ValueType.NUMBER))
        wanted, string = values.type >= constant(ValueType.BOOLEAN), values.sort_key
    else:
        (type_, string), number = as_numbers, values.amount if view is View.AMOUNT else values.time
        wanted = number.is_not(None)
    source = values.table
    if among == "docs":
        docs, doc_id = schema.dialect.elements(sa.bindparam("docs", type_=sa.Text), sa.BigInteger)
        source = schema.dialect.join_in_order(docs, source, values.doc_id == doc_id)
    elif among == "after":
        later = sa.select(schema.documents.c.id).where(schema.documents.c.id > sa.bindparam("after"))
        wanted &= values.doc_id.in_(later)
    columns = (type_.label("type"), number.label("number"), string.label("string"), values.doc_id.label("id"))
    rows = sa.select(*columns).select_from(source).where(values.under_key, wanted).subquery()
    value = (rows.c.type, rows.c.number, rows.c.string)
    return sa.select(*value, schema.dialect.concatenated(rows.c.id, ",")).group_by(*value)
