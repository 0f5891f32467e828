"""The first documents in the order of a key. A page that they can fill needs no others."""

from collections.abc import Iterator

import sqlalchemy as sa

from searchstore.arrays import Ints
from searchstore.database import Schema, Select, Transaction, ValueType
from searchstore.database.statements import constant
from searchstore.documents import as_number
from searchstore.query.filters import Test
from searchstore.search.filtering import DocumentFilter
from searchstore.search.options import Order
from searchstore.search.predicates import values_under
from searchstore.search.scoring_sql import Key

_GROWTH = 5


def leading_documents(transaction: Transaction, order: Order, count: int, most: int) -> Iterator[Ints]:
    """About `count` documents that sort before all others, and then ever more."""
    name, key = order.key, Key(order.key == "id", order.descending)
    first_type = ValueType.STRING if key.of_id else transaction.rows(_select_first_type, sort=name)[0][0]
    while first_type in (ValueType.NUMBER, ValueType.STRING) and count <= most:
        if not (rows := transaction.rows(_select_nth, key, ValueType(first_type), sort=name, n=count)):
            return
        last = as_number(rows[0][0]) if first_type == ValueType.NUMBER else rows[0][0]
        yield DocumentFilter(transaction, Test(name, "$gte" if key.descending else "$lte", (last,))).everything()
        count *= _GROWTH


def _select_first_type(schema: Schema) -> Select:
    """Numbers sort before strings in both directions, and a comparison passes only its own type."""
    values = values_under(schema, "sort", of_id=False)
    return sa.select(sa.func.min(values.type)).where(values.under_key, values.type >= constant(ValueType.BOOLEAN))


def _select_nth(schema: Schema, key: Key, type_: ValueType) -> Select:
    values = values_under(schema, "sort", key.of_id)
    column = values.number if type_ is ValueType.NUMBER else values.short_string
    found = sa.select(column).where(values.under_key, values.type == constant(type_))
    if type_ is ValueType.STRING:
        found = found.where(values.number == constant(0))
    return found.order_by(column.desc() if key.descending else column).offset(sa.bindparam("n")).limit(1)
