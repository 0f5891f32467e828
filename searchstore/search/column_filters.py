"""Applies a broad filter to columns in memory, which is ten times as fast as reading who passes from the index."""

from bisect import bisect_left, bisect_right

import numpy as np
import sqlalchemy as sa

from searchstore.arrays import Ints, Mask
from searchstore.database import Schema, Select
from searchstore.documents import Scalar, as_number, as_time
from searchstore.index import Snapshot
from searchstore.index.column_cache import View, column_for, is_in_memory, is_worth_reading
from searchstore.index.columns import Column, Value
from searchstore.query.filters import Filter, Test, written_bounds
from searchstore.query.logic import And, Not, leaves
from searchstore.search.predicates import COMPARISONS
from searchstore.tables import ValueType

_SAMPLED_ROWS = 2_000
_MOST_SAMPLED_VALUES = 400
"""Each distinct value of a column costs as much as twenty rows do, so a key such as a timestamp is left to SQL."""


def have_columns(snapshot: Snapshot, tree: Filter) -> bool:
    return all(
        test.operator not in ("$exists", "$contains")
        and not test.inherited
        and test.key != "id"
        and is_worth_reading(snapshot, test.key, View.EXACT)
        and (is_in_memory(snapshot, test.key, View.EXACT) or _has_few_values(snapshot, test.key))
        for test in leaves(tree)
    )


def passes(snapshot: Snapshot, tree: Filter, docs: Ints) -> Mask:
    if isinstance(tree, Test):
        column = column_for(snapshot, tree.key, View.EXACT, docs)
        return column.has_any(docs, _passing_codes(column, tree))
    if isinstance(tree, Not):
        return ~passes(snapshot, tree.operand, docs)
    passing = np.full(len(docs), isinstance(tree, And))
    for operand in tree.operands:
        (np.logical_and if isinstance(tree, And) else np.logical_or)(passing, passes(snapshot, operand, docs), passing)
    return passing


def _passing_codes(column: Column, test: Test) -> Mask:
    values = column.values
    operands = [*map(_as_value, test.operands)]
    passing = np.zeros(len(values), np.bool_)
    if test.operator == "$in":
        for operand in operands:
            passing[bisect_left(values, operand) : bisect_right(values, operand)] = True
    elif test.operator == "$time":
        start, end = (bisect_left(values, _as_value(bound)) for bound in written_bounds(test).values())
        times = np.array([as_time(value.string) for value in values[start:end]], np.float64)
        passing[start:end] = True
        for comparison, instant in zip(test.comparisons, test.operands, strict=True):
            passing[start:end] &= COMPARISONS[comparison](times, np.float64(instant))
    elif len({operand.type for operand in operands}) == 1:
        start, end = column.span_of(ValueType(operands[0].type))
        for comparison, operand in zip(test.comparisons, operands, strict=True):
            edge = (bisect_right if comparison in ("$gt", "$lte") else bisect_left)(values, operand)
            start, end = (max(start, edge), end) if comparison in ("$gt", "$gte") else (start, min(end, edge))
        passing[start:end] = True
    return passing


def _as_value(operand: Scalar) -> Value:
    if isinstance(operand, str):
        return Value(ValueType.STRING, 0, operand)
    return Value(ValueType.of(operand), as_number(operand), "")


def _has_few_values(snapshot: Snapshot, key: str) -> bool:
    return len(snapshot.transaction.rows(_select_sampled_values, key=key)) <= _MOST_SAMPLED_VALUES


def _select_sampled_values(schema: Schema) -> Select:
    row = schema.attributes.c
    rows = sa.select(row.type, row.number, row.string).where(row.key == sa.bindparam("key"))
    return sa.select(rows.order_by(*rows.selected_columns).limit(_SAMPLED_ROWS).subquery()).distinct()
