"""The values under one key of the documents, as SQL columns."""

from typing import NamedTuple

import sqlalchemy as sa

from searchstore.database import Schema
from searchstore.database.dialect import Expression
from searchstore.database.statements import constant
from searchstore.tables import LOCATOR_BASE, SORTED_CHARACTERS, ValueType


class Values(NamedTuple):
    table: sa.FromClause
    under_key: Expression
    doc_id: Expression
    type: Expression
    number: Expression
    short_string: Expression
    string: Expression
    """Short or long."""
    sort_key: Expression
    digest: Expression
    amount: Expression
    """The number if it is above 0, or NULL."""
    time: Expression
    """A date or a number as seconds since 1970, or NULL."""


def values_under(schema: Schema, key: str, of_id: bool, by_digest: bool = False) -> Values:
    """`key` names the parameter that holds the key. The id is no row of `attributes`, but looks like one here.

    `by_digest` hides the key from the planner, which would otherwise read all of its values and not the digests' index.
    """
    document = schema.documents.alias()
    if of_id:
        type_, zero = (sa.cast(constant(value), sa.Integer) for value in (ValueType.STRING, 0))
        id_ = document.c.key
        null = sa.cast(sa.null(), sa.Double)
        return Values(document, sa.true(), document.c.id, type_, zero, id_, id_, id_, null, null, null)
    table = schema.attributes.alias()
    row = table.c
    locator = sa.cast(row.number, sa.BigInteger)
    base = constant(LOCATOR_BASE)
    literal = sa.func.substr(document.c.body, sa.cast(locator // base, sa.Integer), sa.cast(locator % base, sa.Integer))
    located = sa.select(schema.dialect.json_string(literal)).where(document.c.id == row.doc_id).correlate(table)
    long = sa.func.coalesce(row.long_string, located.scalar_subquery())
    string = sa.case((row.type == constant(ValueType.LONG_STRING), long), else_=row.string)
    sort_key = sa.func.coalesce(row.sort_key, sa.func.lower(sa.func.substr(string, 1, constant(SORTED_CHARACTERS))))
    is_number = row.type == constant(ValueType.NUMBER)
    number = sa.cast(row.number, sa.Double)
    amount = sa.case((is_number & (row.number > constant(0)), number))
    time = sa.case((is_number, number), else_=row.time)
    under_key = (row.key.concat(sa.literal_column("''")) if by_digest else row.key) == sa.bindparam(key, type_=sa.Text)
    return Values(
        table, under_key, row.doc_id, row.type, row.number, row.string, string, sort_key, row.digest, amount, time
    )
