"""Filters and conditions as SQL about one document id.

A predicate is split into a *shape*, by which compiled statements are cached, and the values of its parameters.
"""

import itertools
import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import orjson
import sqlalchemy as sa

from searchstore.arrays import NO_IDS, Ints, distinct
from searchstore.database import Schema, Select, Transaction, ValueType
from searchstore.database.dialect import Expression
from searchstore.database.statements import Builder, constant, json_array
from searchstore.documents import Scalar, as_number
from searchstore.query.filters import Filter, Test
from searchstore.query.logic import And, Not, Or, any_of, depth, mapped
from searchstore.tables import LOCATOR_BASE, is_long

_COMPARISONS = {"=": operator.eq, "$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_OPERANDS_PER_GROUP = 100  # SQLite refuses expressions more than 1,000 operators deep.


class Compare(NamedTuple):
    """A value under the key `key{n}` is of this type and compares so with `value{n}`. With no type, the key exists."""

    n: int
    type: ValueType | None
    operator: str
    of_id: bool


class HasTerm(NamedTuple):
    """The document holds one of the terms in `value{n}`, in one of the fields in `key{n}` if `in_fields`."""

    n: int
    in_fields: bool


class IsAmong(NamedTuple):
    """The document is one of those in `value{n}`."""

    n: int


Shape: TypeAlias = And | Or | Not | Compare | HasTerm | IsAmong


class Parameters:
    """Hands out the leaves of shapes, and collects their values."""

    def __init__(self, schema: Schema) -> None:
        self.values: dict[str, Any] = {}
        self._schema = schema
        self._numbers = itertools.count()

    def filter(self, tree: Filter) -> Shape:
        return mapped(tree, self._test)

    def has_term(self, terms: Sequence[str], fields: frozenset[int] | None) -> Shape:
        return HasTerm(self._bind(json_array(sorted(fields or ())), json_array(terms)), fields is not None)

    def is_among(self, docs: Ints) -> Shape:
        return IsAmong(self._bind("", json_array(docs)))

    def _test(self, test: Test) -> Shape:
        def compare(type_: ValueType | None, operator: str, operand: Any) -> Shape:
            return Compare(self._bind(test.key, operand), type_, operator, test.key == "id")

        def scalar(type_: ValueType, operator: str, operand: Any) -> Shape:
            return compare(type_, operator, operand if isinstance(operand, str) else number(as_number(operand)))

        def equal_to_any() -> Iterator[Shape]:
            by_type: dict[ValueType, list[Scalar]] = {}
            for operand in test.operands:
                type_ = _type_of(operand, test.key)
                if isinstance(operand, str) or type(operand) is int:
                    by_type.setdefault(type_, []).append(operand)
                else:  # SQLite can misread the last bit of a float in JSON, so each is a parameter of its own.
                    yield scalar(type_, "=", operand)
            for type_, listed in by_type.items():
                yield scalar(type_, "=", listed[0]) if len(listed) == 1 else compare(type_, "$in", json_array(listed))

        number = self._schema.dialect.number
        if test.operator == "$exists":
            return compare(None, "", "")
        if test.operator == "$in":
            return any_of([*equal_to_any()])
        (operand,) = test.operands
        types = (ValueType.STRING, ValueType.LONG_STRING) if isinstance(operand, str) else (ValueType.NUMBER,)
        return any_of([scalar(type_, test.operator, operand) for type_ in types])

    def _bind(self, key: str, value: Any) -> int:
        n = next(self._numbers)
        self.values[f"key{n}"], self.values[f"value{n}"] = key, value
        return n


def _type_of(operand: Scalar, key: str) -> ValueType:
    if isinstance(operand, str):
        return ValueType.LONG_STRING if key != "id" and is_long(operand) else ValueType.STRING
    return ValueType.NULL if operand is None else ValueType.BOOLEAN if isinstance(operand, bool) else ValueType.NUMBER


class Values(NamedTuple):
    """The values under one key, as columns."""

    table: sa.FromClause
    under_key: Expression
    doc_id: Expression
    type: Expression
    number: Expression
    short_string: Expression
    string: Expression


def values_under(schema: Schema, key: str, of_id: bool) -> Values:
    """`key` names the parameter that holds the key."""
    document = schema.documents.alias()
    if of_id:
        type_, zero = (sa.cast(constant(value), sa.Integer) for value in (ValueType.STRING, 0))
        return Values(document, sa.true(), document.c.id, type_, zero, document.c.key, document.c.key)
    table = schema.attributes.alias()
    row = table.c
    locator, base = sa.cast(row.number, sa.BigInteger), constant(LOCATOR_BASE)
    literal = sa.func.substr(document.c.body, sa.cast(locator // base, sa.Integer), sa.cast(locator % base, sa.Integer))
    long = sa.select(schema.dialect.json_string(literal)).where(document.c.id == row.doc_id).correlate(table)
    string = sa.case((row.type == constant(ValueType.LONG_STRING), long.scalar_subquery()), else_=row.string)
    return Values(
        table, row.key == sa.bindparam(key, type_=sa.Text), row.doc_id, row.type, row.number, row.string, string
    )


def holds_for(schema: Schema, shape: Shape, doc_id: Expression, probing: bool) -> Expression:
    """`probing` suits a few known documents, which are each looked up. Otherwise the index of values finds them."""
    if isinstance(shape, And | Or):
        # The parser of SQLite before 3.46 has a small stack, of which a first operand takes the least.
        operands = [
            holds_for(schema, each, doc_id, probing) for each in sorted(shape.operands, key=depth, reverse=True)
        ]
        return (
            _combined(sa.and_, sa.true(), operands)
            if isinstance(shape, And)
            else _combined(sa.or_, sa.false(), operands)
        )
    if isinstance(shape, Not):
        return sa.not_(holds_for(schema, shape.operand, doc_id, probing))
    if isinstance(shape, IsAmong):
        return schema.among(doc_id, f"value{shape.n}")
    if isinstance(shape, HasTerm):
        posting, term = schema.postings.alias(), schema.terms.alias()
        found = sa.select(posting.c.doc_id).join_from(term, posting, posting.c.term_id == term.c.id)
        found = found.where(schema.among(term.c.term, f"value{shape.n}"))
        return doc_id.in_(found.where(schema.among(posting.c.field_id, f"key{shape.n}")) if shape.in_fields else found)
    found = select_passing(schema, shape, probing)
    if probing:
        return found.where(found.selected_columns[0] == doc_id).exists()
    return doc_id.in_(found)


def select_passing(schema: Schema, leaf: Compare, probing: bool = False) -> Select:
    values = values_under(schema, f"key{leaf.n}", leaf.of_id)
    found = sa.select(values.doc_id.label("doc_id")).select_from(values.table).where(values.under_key)
    if leaf.type is None:
        return found
    # Adding 0 keeps the planner from scanning a range of values for each document that it probes.
    found = found.where((values.type + constant(0) if probing else values.type) == constant(leaf.type))
    if not leaf.operator:
        return found
    column = {ValueType.STRING: values.short_string, ValueType.LONG_STRING: values.string}.get(leaf.type, values.number)
    if leaf.type is ValueType.STRING:
        found = found.where(values.number == constant(0))
    if leaf.operator == "$in":
        return found.where(schema.among(column, f"value{leaf.n}"))
    type_ = sa.Text() if leaf.type >= ValueType.STRING else sa.types.NullType()
    return found.where(_COMPARISONS[leaf.operator](column, sa.bindparam(f"value{leaf.n}", type_=type_)))


def _combined(join: Callable[..., Expression], neutral: Expression, operands: list[Expression]) -> Expression:
    if len(operands) <= _OPERANDS_PER_GROUP:
        return join(neutral, *operands)
    groups = (operands[n : n + _OPERANDS_PER_GROUP] for n in range(0, len(operands), _OPERANDS_PER_GROUP))
    return join(*(sa.func.coalesce(join(*group), sa.false(), type_=sa.Boolean) for group in groups))


def select_ids(schema: Schema, ids: Select) -> Select:
    """The first column of a statement, in the form that `fetch_ids` reads."""
    return sa.select(schema.dialect.concatenated(ids.subquery().c[0], ","))


def fetch_ids(transaction: Transaction, builder: Builder, /, *shape: Hashable, **values: Any) -> Ints:
    ((text,),) = transaction.rows(builder, *shape, **values)
    return distinct(np.array(orjson.loads(f"[{text}]"), np.int64)) if text else NO_IDS
