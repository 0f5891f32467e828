"""Counts over all of a search's matches."""

from decimal import Decimal

import sqlalchemy as sa

from searchstore.arrays import Ints
from searchstore.database import Schema, Select, Transaction, ValueType
from searchstore.database.schema import json_array
from searchstore.documents import INTEGERS, Scalar
from searchstore.search.predicates import constant, values_under
from searchstore.search.ranking import Key, group_of


def count_values(transaction: Transaction, docs: Ints, key: str) -> dict[Scalar, int]:
    """How many of the documents hold each value, the most common first."""
    counts: dict[Scalar, int] = {}
    for type_, number, string, count in transaction.rows(_select_counts, key == "id", docs=json_array(docs), key=key):
        value = _value(type_, number, string)
        counts[value] = counts.get(value, 0) + count  # A dict cannot tell True from 1.
    return counts


def count_groups(transaction: Transaction, docs: Ints, key: str) -> int:
    count: int = transaction.rows(_select_groups, Key(key == "id"), docs=json_array(docs), collapse=key)[0][0]
    return count


def _value(type_: int, number: float | Decimal, string: str) -> Scalar:
    if type_ == ValueType.NUMBER:
        return int(number) if number == int(number) and int(number) in INTEGERS else float(number)
    return None if type_ == ValueType.NULL else bool(number) if type_ == ValueType.BOOLEAN else string


def _select_counts(db: Schema, of_id: bool) -> Select:
    docs, doc_id = db.dialect.elements(sa.bindparam("docs", type_=sa.Text), sa.BigInteger)
    values = values_under(db, "key", of_id)
    number = sa.case((values.type == constant(ValueType.LONG_STRING), constant(0)), else_=values.number)
    rows = (
        sa.select(
            values.type.label("type"), number.label("number"), values.string.label("string"), values.doc_id.label("id")
        )
        .select_from(db.dialect.join_in_order(docs, values.table, (values.doc_id == doc_id) & values.under_key))
        .where(values.type != constant(ValueType.NOTHING))
        .subquery()
    )
    value, count = (rows.c.type, rows.c.number, rows.c.string), sa.func.count(rows.c.id.distinct())
    return sa.select(*value, count).group_by(*value).order_by(count.desc(), *value)


def _select_groups(db: Schema, key: Key) -> Select:
    docs, doc_id = db.dialect.elements(sa.bindparam("docs", type_=sa.Text), sa.BigInteger)
    groups = sa.select(*group_of(db, doc_id, key)).select_from(docs).distinct()
    return sa.select(sa.func.count()).select_from(groups.subquery())
