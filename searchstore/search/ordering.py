"""Sorting and collapsing by the values under a key, as SQL."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from searchstore.database import Schema
from searchstore.database.dialect import Expression
from searchstore.database.statements import constant
from searchstore.index.values import Values, values_under
from searchstore.tables import ValueType


class SortKey(NamedTuple):
    """A key to sort or collapse by. Its name is a parameter."""

    of_id: bool
    descending: bool = False


def order_of(schema: Schema, row: Any, sort: Sequence[SortKey], scored: bool = True) -> list[Expression]:
    """Ties go by the document's own id, so the order does not depend on the history of the store.

    A list counts as its first number in the direction of the sort or, if it has none, as its first string.
    """
    order: list[Expression] = []
    for n, key in enumerate(sort):
        values = values_under(schema, f"sort{n}", key.of_id)
        first, direction = (sa.func.max, sa.desc) if key.descending else (sa.func.min, sa.asc)
        number = first(sa.case((values.type < constant(ValueType.STRING), values.number)))
        string = sa.case((sa.func.min(values.type) >= constant(ValueType.STRING), first(values.sort_key)))
        order += [direction(_of_document(values, row.doc_id, each)).nulls_last() for each in (number, string)]
    return [*order, row.score.desc(), row.key] if scored else [*order, row.key]


def group_of(schema: Schema, doc_id: Expression, key: SortKey) -> list[Expression]:
    """What documents share to be collapsed: their lowest value under the key. One that has none stands alone."""
    values = values_under(schema, "collapse", key.of_id)
    is_string = values.type >= constant(ValueType.STRING)
    of_type = (
        sa.case((values.type == constant(each), values.number)) for each in (ValueType.BOOLEAN, ValueType.NUMBER)
    )
    lowest = (
        sa.func.min(sa.case((is_string, constant(ValueType.STRING)), else_=values.type)),
        sa.func.coalesce(*map(sa.func.min, of_type)),
        sa.case((sa.func.min(values.type) >= constant(ValueType.STRING), sa.func.min(values.string))),
    )
    type_, number, string = (_of_document(values, doc_id, each) for each in lowest)
    return [sa.func.coalesce(type_, -doc_id), number, string]


def _of_document(values: Values, doc_id: Expression, aggregate: Expression) -> Expression:
    """Adding 0 keeps the planner on the document's own rows, and off the index of values."""
    has_value = values.type + constant(0) >= constant(ValueType.BOOLEAN)
    found = sa.select(aggregate).select_from(values.table).where(values.doc_id == doc_id, values.under_key, has_value)
    return found.correlate_except(values.table).scalar_subquery()
