"""Counts over all of a search's matches."""

from decimal import Decimal
from typing import NamedTuple

import numpy as np
import orjson
import sqlalchemy as sa

from searchstore.arrays import Ints, distinct, ranges
from searchstore.database import Schema, Select, Transaction, ValueType
from searchstore.database.statements import constant, json_array
from searchstore.documents import Scalar, as_number
from searchstore.index import Snapshot
from searchstore.search.predicates import values_under
from searchstore.search.scoring_sql import Key, group_of

_LOOKUP_COST = 3
"""Looking one document's value up costs as much as reading so many in a row."""


class _Column(NamedTuple):
    """The values under a key, and a pair for each document that holds one, ordered by document."""

    values: list[Scalar]
    docs: Ints
    numbers: Ints


def count_values(index: Snapshot, docs: Ints, key: str) -> dict[Scalar, int]:
    """How many of the documents hold each value, the most common first.

    Documents are looked up one by one, until that has cost as much as reading the whole column would have.
    """
    lookups = index.remembered(("lookups", key), lambda: ([0], 0))
    lookups[0] += len(docs)
    if _LOOKUP_COST * lookups[0] < index.state.doc_count:
        values, _, numbers = _read_column(index.transaction, key, docs)[0]
    else:
        values, held, numbers = index.remembered(("column", key), lambda: _read_column(index.transaction, key, None))
        firsts = held.searchsorted(docs)
        numbers = numbers[ranges(firsts, held.searchsorted(docs, "right") - firsts)]
    counts = np.bincount(numbers)
    present = counts.nonzero()[0]
    return {values[n]: int(counts[n]) for n in present[(-counts[present]).argsort(kind="stable")].tolist()}


def _read_column(transaction: Transaction, key: str, docs: Ints | None) -> tuple[_Column, int]:
    rows = transaction.rows(
        _select_holders, key == "id", docs is not None, key=key, docs=docs is None or json_array(docs)
    )
    rows.sort(key=lambda row: (row[0], row[1], "") if row[0] < ValueType.STRING else (ValueType.STRING, 0, row[2]))
    numbers: dict[Scalar, int] = {}  # Like the facet itself, this cannot tell True from 1.
    for_rows = [numbers.setdefault(_value(*row[:3]), len(numbers)) for row in rows]
    ids = np.array(orjson.loads(f"[{','.join([row[3] for row in rows])}]"), np.int64)
    pairs = distinct(ids << 31 | np.array(for_rows, np.int64).repeat([row[3].count(",") + 1 for row in rows]))
    return _Column(list(numbers), pairs >> 31, pairs & 2**31 - 1), 16 * len(pairs) + 100 * len(numbers)


def count_groups(transaction: Transaction, docs: Ints, key: str) -> int:
    count: int = transaction.rows(_select_groups, Key(key == "id"), docs=json_array(docs), collapse=key)[0][0]
    return count


def _value(type_: int, number: float | Decimal, string: str) -> Scalar:
    if type_ == ValueType.NUMBER:
        return as_number(number)
    return None if type_ == ValueType.NULL else bool(number) if type_ == ValueType.BOOLEAN else string


def _select_holders(schema: Schema, of_id: bool, among: bool) -> Select:
    """Each value with the ids of the documents that hold it. A value may come more than once."""
    values = values_under(schema, "key", of_id)
    source = values.table
    if among:
        docs, doc_id = schema.dialect.elements(sa.bindparam("docs", type_=sa.Text), sa.BigInteger)
        source = schema.dialect.join_in_order(docs, source, values.doc_id == doc_id)
    columns = (values.type.label("type"), values.number.label("number"), values.string.label("string"))
    rows = sa.select(*columns, values.doc_id.label("id")).select_from(source).where(values.under_key).subquery()
    value = (rows.c.type, rows.c.number, rows.c.string)
    found = sa.select(*value, schema.dialect.concatenated(rows.c.id, ",")).where(
        rows.c.type != constant(ValueType.NOTHING)
    )
    return found.group_by(*value)


def _select_groups(schema: Schema, key: Key) -> Select:
    docs, doc_id = schema.dialect.elements(sa.bindparam("docs", type_=sa.Text), sa.BigInteger)
    groups = sa.select(*group_of(schema, doc_id, key)).select_from(docs).distinct()
    return sa.select(sa.func.count()).select_from(groups.subquery())
