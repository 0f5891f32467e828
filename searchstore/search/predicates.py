"""Filters and conditions as SQL about one document id.

A predicate is split into a *shape*, by which compiled statements are cached, and the values of its parameters.
"""

import itertools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import sqlalchemy as sa

from searchstore import limits
from searchstore.arrays import Ints, distinct, from_text
from searchstore.database import Schema, Select, Transaction
from searchstore.database.dialect import Expression
from searchstore.database.statements import Builder, constant, json_array
from searchstore.documents import Scalar, as_number
from searchstore.errors import QueryError
from searchstore.fields import digest
from searchstore.index.values import values_under
from searchstore.query.filters import Filter, Test, written_bounds
from searchstore.query.logic import And, AtLeast, Not, Or, any_of, depth, mapped
from searchstore.tables import ValueType, is_long

COMPARISONS = {"=": operator.eq, "$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_STRINGS = (ValueType.STRING, ValueType.LONG_STRING)
_OPERANDS_PER_GROUP = 100  # SQLite refuses expressions more than 1,000 operators deep.


class Compare(NamedTuple):
    """One value under the key `key{n}` is of this type, and compares so with `value{n}_0`, `value{n}_1` and so on.

    With no type, the key exists.
    """

    n: int
    type: ValueType | None
    operators: tuple[str, ...]
    of_id: bool


class HasTerm(NamedTuple):
    """The document holds one of the terms in `value{n}_0`, in one of the fields in `key{n}` if `in_fields`."""

    n: int
    in_fields: bool
    terms: Select | None = None
    """A statement that gives the terms instead."""


class IsAmong(NamedTuple):
    """The document is one of those in `value{n}_0`."""

    n: int


class OfFirstPassage(NamedTuple):
    """The document is a passage, and the first passage of its source passes."""

    inner: Shape


type Shape = And | Or | AtLeast | Not | Compare | HasTerm | IsAmong | OfFirstPassage


class Parameters:
    """Hands out the leaves of shapes, and collects their values."""

    def __init__(self, schema: Schema) -> None:
        self.values: dict[str, Any] = {}
        self._schema = schema
        self._numbers = itertools.count()

    def filter(self, tree: Filter) -> Shape:
        return mapped(tree, self._test)

    def has_term(self, terms: Sequence[str], fields: frozenset[int] | None) -> HasTerm:
        return HasTerm(self._bind(json_array(sorted(fields or ())), json_array(terms)), fields is not None)

    def is_among(self, docs: Ints) -> Shape:
        return IsAmong(self._bind("", json_array(docs)))

    def _test(self, test: Test) -> Shape:
        if test.inherited:
            own = self._test(test._replace(inherited=False))
            return Or((own, And((Not(self._compare(test.key, None)), OfFirstPassage(own)))))
        if test.operator == "$contains":
            return any_of([self._compare(test.key, type_, {"$contains": test.operands[0]}) for type_ in _STRINGS])
        if test.operator == "$time":
            instants = {f"time{name}": each for name, each in zip(test.comparisons, test.operands, strict=True)}
            return self._compare(test.key, ValueType.STRING, written_bounds(test) | instants)
        if test.operator == "$exists":
            return self._compare(test.key, None)
        if test.operator == "$in":
            return any_of([*self._equal_to_any(test.key, test.operands)])
        bounds = dict(zip(test.comparisons, test.operands, strict=True))
        if not any(isinstance(operand, str) for operand in test.operands):
            return self._compare(test.key, ValueType.NUMBER, {name: self._number(n) for name, n in bounds.items()})
        comparable = all(isinstance(operand, str) for operand in test.operands)
        return any_of([self._compare(test.key, type_, bounds) for type_ in _STRINGS if comparable])

    def _equal_to_any(self, key: str, operands: Sequence[Scalar]) -> Iterator[Shape]:
        """Values of a kind go in one list, so that a long `$in` costs one pass over an index."""
        by_type: dict[ValueType, list[Any]] = {}
        for operand in operands:
            by_type.setdefault(_type_of(operand, key), []).append(
                operand if isinstance(operand, str) else as_number(operand)
            )
        for type_, listed in by_type.items():
            if type_ is ValueType.LONG_STRING:
                digests = json_array([*map(digest, listed)])
                yield self._compare(key, type_, {"$digest": digests, "$in": json_array(listed)})
            elif len(listed) == 1:
                yield self._compare(
                    key, type_, {"=": listed[0] if type_ is ValueType.STRING else self._number(*listed)}
                )
            else:
                if exact := [each for each in listed if type(each) is not float]:
                    yield self._compare(key, type_, {"$in": json_array(exact)})
                yield from self._equal_to_floats(key, {each for each in listed if type(each) is float})

    def _equal_to_floats(self, key: str, floats: set[float]) -> Iterator[Shape]:
        fractions = {each: self._schema.dialect.fraction(each) for each in floats}
        extreme = [each for each in floats if fractions[each] is None]
        if len(extreme) > limits.FILTER_CONDITIONS:
            raise QueryError(
                f"a filter may list {limits.FILTER_CONDITIONS} numbers as large or as small as {extreme[0]}"
            )
        if len(floats) > len(extreme):
            yield self._compare(key, ValueType.NUMBER, {"$fractions": json_array([*filter(None, fractions.values())])})
        yield from (self._compare(key, ValueType.NUMBER, {"=": each}) for each in extreme)

    def _compare(self, key: str, type_: ValueType | None, operands: Mapping[str, Any] = {}) -> Shape:
        return Compare(self._bind(key, *operands.values()), type_, tuple(operands), key == "id")

    def _number(self, operand: Any) -> Any:
        return self._schema.dialect.number(as_number(operand))

    def _bind(self, key: str, *operands: Any) -> int:
        n = next(self._numbers)
        self.values |= {f"key{n}": key, **{f"value{n}_{place}": each for place, each in enumerate(operands)}}
        return n


def _type_of(operand: Scalar, key: str) -> ValueType:
    if isinstance(operand, str):
        return ValueType.LONG_STRING if key != "id" and is_long(operand) else ValueType.STRING
    return ValueType.of(operand)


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
    if isinstance(shape, AtLeast):
        held = (holds_for(schema, each, doc_id, probing) for each in shape.operands)
        return _sum([sa.case((each, constant(1)), else_=constant(0)) for each in held]) >= constant(shape.count)
    if isinstance(shape, Not):
        return sa.not_(holds_for(schema, shape.operand, doc_id, probing))
    if isinstance(shape, OfFirstPassage):
        passage = schema.documents.alias()
        first = schema.documents.alias()
        pairs = sa.select(first.c.id).join_from(passage, first, first.c.key == passage.c.source + "#1")
        return pairs.where(passage.c.id == doc_id, holds_for(schema, shape.inner, first.c.id, True)).exists()
    if isinstance(shape, IsAmong):
        return schema.among(doc_id, f"value{shape.n}_0")
    if isinstance(shape, HasTerm):
        posting = schema.postings.alias()
        term = schema.terms.alias()
        found = sa.select(posting.c.doc_id).join_from(term, posting, posting.c.term_id == term.c.id)
        named = schema.among(term.c.term, f"value{shape.n}_0") if shape.terms is None else term.c.term.in_(shape.terms)
        found = found.where(named)
        return doc_id.in_(found.where(schema.among(posting.c.field_id, f"key{shape.n}")) if shape.in_fields else found)
    found = select_passing(schema, shape, probing)
    if probing:
        return found.where(found.selected_columns[0] == doc_id).exists()
    return doc_id.in_(found)


def select_passing(schema: Schema, leaf: Compare, probing: bool = False) -> Select:
    values = values_under(schema, f"key{leaf.n}", leaf.of_id, by_digest=not probing and "$digest" in leaf.operators)
    found = sa.select(values.doc_id.label("doc_id")).select_from(values.table).where(values.under_key)
    if leaf.type is None:
        return found
    # Adding 0 keeps the planner from scanning a range of values where it has a document or a digest to go by.
    scanning = not probing and "$digest" not in leaf.operators
    found = found.where((values.type if scanning else values.type + constant(0)) == constant(leaf.type))
    column = {ValueType.STRING: values.short_string, ValueType.LONG_STRING: values.string}.get(leaf.type, values.number)
    if leaf.type is ValueType.STRING:
        found = found.where(values.number == constant(0))
    for place, name in enumerate(leaf.operators):
        parameter = f"value{leaf.n}_{place}"
        if name in ("$in", "$digest"):
            found = found.where(schema.among(column if name == "$in" else values.digest, parameter))
        elif name == "$contains":
            found = found.where(sa.func.replace(column, sa.bindparam(parameter, type_=sa.Text), "") != column)
        elif name.startswith("time"):
            instant = sa.bindparam(parameter, type_=sa.Double)
            found = found.where(COMPARISONS[name.removeprefix("time")](values.time, instant))
        elif name == "$fractions":
            found = found.where(column.in_(schema.dialect.fractions(sa.bindparam(parameter, type_=sa.Text))))
        else:
            type_ = sa.Text() if leaf.type >= ValueType.STRING else sa.types.NullType()
            found = found.where(COMPARISONS[name](column, sa.bindparam(parameter, type_=type_)))
    return found


def _sum(addends: list[Expression]) -> Expression:
    """A balanced tree, since SQLite refuses expressions that are too deep."""
    if len(addends) <= _OPERANDS_PER_GROUP:
        return reduce(operator.add, addends)
    half = len(addends) // 2
    return sa.cast(_sum(addends[:half]), sa.Integer) + sa.cast(_sum(addends[half:]), sa.Integer)


def _combined(join: Callable[..., Expression], neutral: Expression, operands: list[Expression]) -> Expression:
    if len(operands) <= _OPERANDS_PER_GROUP:
        return join(neutral, *operands)
    groups = (operands[n : n + _OPERANDS_PER_GROUP] for n in range(0, len(operands), _OPERANDS_PER_GROUP))
    return join(*(sa.func.coalesce(join(*group), sa.false(), type_=sa.Boolean) for group in groups))


def select_ids(schema: Schema, ids: Select) -> Select:
    """The first column of a statement, in the form that `fetch_ids` reads."""
    return sa.select(schema.dialect.concatenated(ids.subquery().c[0], ","))


def fetch_ids(transaction: Transaction, builder: Builder, /, *shape: Any, **values: Any) -> Ints:
    ((text,),) = transaction.rows(builder, *shape, **values)
    return distinct(from_text(text))
