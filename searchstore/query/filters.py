"""`where` filters, as JSON objects or as short expressions such as `price<=200`."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from searchstore import limits
from searchstore.documents import INTEGERS, Scalar, is_storable
from searchstore.errors import QueryError
from searchstore.query.logic import And, Not, Or, all_of, any_of, leaves

Where: TypeAlias = Mapping[str, Any]


class Test(NamedTuple):
    """True where any value under `key` passes. `$in` takes any number of operands, `$exists` none, the rest one."""

    key: str
    operator: str
    operands: tuple[Scalar, ...] = ()


Filter: TypeAlias = And | Or | Not | Test

_RANGES = ("$gt", "$gte", "$lt", "$lte")
_SYMBOLS = {"!=": "$nin", "<=": "$lte", ">=": "$gte", "==": "$in", "=": "$in", "<": "$lt", ">": "$gt"}
_EXPRESSION = re.compile(rf"([^=!<>]+)({'|'.join(_SYMBOLS)})(.*)", re.DOTALL)
_MUDDLED = re.compile(r'^[^"].*[<>=]|^[$€£₩]\d|^\d+,[\d,.]+$')
_LITERAL = re.compile(r'-?(0|[1-9]\d{0,18})(\.\d+)?([eE][-+]?\d{1,2})?|true|false|null|"[^"\\]*"')


def parse_filter(where: Where) -> Filter:
    tree = _object(where, None, 1)
    if len(leaves(tree)) > limits.FILTER_CONDITIONS:
        raise QueryError(f"the filter has more than the limit of {limits.FILTER_CONDITIONS} conditions; use $in")
    return tree


def parse_narrowing_filter(where: Where) -> Filter:
    """A filter that cannot pass every document just because a part of it came out empty."""
    if _always(tree := parse_filter(where)):
        raise QueryError(
            'this filter is empty and would pass every document; to mean that, use {"id": {"$exists": true}}'
        )
    return tree


def _always(tree: Filter) -> bool | None:
    """What the filter gives whatever the document, if that is so."""
    if isinstance(tree, Not):
        return None if (inner := _always(tree.operand)) is None else not inner
    if isinstance(tree, Test):
        return False if tree.operator == "$in" and not tree.operands else None
    known, deciding = {_always(operand) for operand in tree.operands}, isinstance(tree, Or)
    return deciding if deciding in known else None if None in known else not deciding


def checked_key(key: object) -> str:
    if not isinstance(key, str) or not is_storable(key):
        raise QueryError(f"a key must be a string without NUL or lone surrogates, not {key!r}")
    return key


def _object(where: object, key: str | None, depth: int) -> Filter:
    """A whole filter or, under a `key`, the operators that apply to it."""
    if not isinstance(where, Mapping):
        raise QueryError(f'a filter must be an object such as {{"tags": "audio"}}, not {where!r}')
    if depth > limits.QUERY_DEPTH:
        raise QueryError(f"the filter nests deeper than the limit of {limits.QUERY_DEPTH} levels")
    return all_of([_member(checked_key(name), value, key, depth) for name, value in where.items()])


def _member(name: str, value: object, key: str | None, depth: int) -> Filter:
    if name in ("$and", "$or"):
        operands = [_object(item, key, depth + 1) for item in _listed(name, value)]
        return all_of(operands) if name == "$and" else any_of(operands)
    if name == "$not":
        return Not(_object(value, key, depth + 1) if key is None else _condition(key, value, depth + 1))
    if key is None and not name.startswith("$"):
        return _condition(name, value, depth)
    if key is not None:
        if name in ("$eq", "$ne", "$in", "$nin"):
            given = _listed(name, value) if name.endswith("in") else [value]
            test = Test(key, "$in", tuple(_operand(key, item) for item in given))
            return Not(test) if name.startswith("$n") else test
        if name in _RANGES:
            if value is None or isinstance(value, bool):
                raise QueryError(f"{name} compares numbers or strings, not {value!r}")
            return Test(key, name, (_operand(key, value),))
        if name == "$exists":
            if not isinstance(value, bool):
                raise QueryError(f"$exists takes true or false, not {value!r}")
            return Test(key, name) if value else Not(Test(key, name))
    raise QueryError(
        f"unknown operator {name!r}; a key takes $eq $ne $gt $gte $lt $lte $in $nin $exists, filters combine with "
        "$and $or $not, and a nested key is written a.b"
    )


def _condition(key: str, value: object, depth: int) -> Filter:
    if not isinstance(value, Mapping):
        return Test(key, "$in", (_operand(key, value),))
    if not value:
        raise QueryError(f"the condition on {key!r} is empty")
    return _object(value, key, depth)


def _listed(operator: str, value: object) -> Iterable[object]:
    if not isinstance(value, list | tuple | set | frozenset):
        raise QueryError(f"{operator} takes a list, not {value!r}")
    return value


def _operand(key: str, value: object) -> Scalar:
    if isinstance(value, str) and is_storable(value):
        return value
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int) and INTEGERS.start <= value < INTEGERS.stop:
        return str(value) if key == "id" else int(value)
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    hint = "; use $in to allow several values" if isinstance(value, list | tuple | set) else ""
    hint = "; store and compare dates as .isoformat() in one time zone" if hasattr(value, "isoformat") else hint
    raise QueryError(f"{key!r} cannot be compared with this {type(value).__name__}: no document can hold it{hint}")


def parse_expressions(expressions: Iterable[str]) -> Where | None:
    """The filter that all of the expressions make together. Each is JSON, or a key, a comparison and a value."""
    filters = [_expression(text.strip()) for text in expressions]
    return None if not filters else filters[0] if len(filters) == 1 else {"$and": filters}


def _expression(text: str) -> Where:
    if text.startswith("{"):
        try:
            where: Where = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise QueryError(f"the filter {text[:80]!r} is not valid JSON: {error}") from None
        return where
    if not (match := _EXPRESSION.fullmatch(text)):
        raise QueryError(f"cannot read the filter {text!r}; write it like price<=200 or tags=audio, or as JSON")
    key, operator, written = match[1].strip(), _SYMBOLS[match[2]], match[3].strip()
    if written.startswith(("=", "<", ">")) or (operator in _RANGES and _MUDDLED.search(written)):
        raise QueryError(
            f"cannot read the filter {text!r}; give one of = != < <= > >= for each filter, write numbers plainly, "
            "and put an odd string in double quotes"
        )
    literal = written.lower() if written.lower() in ("true", "false") else written
    value = json.loads(literal, strict=False) if _LITERAL.fullmatch(literal) else written
    if operator in _RANGES:
        return {key: {operator: value}}
    # A command line has no types: zip=12345 means the number or the string, whichever the documents hold.
    if isinstance(value, str) or (isinstance(value, int) and value not in INTEGERS):
        return {key: {operator: [str(value)]}}
    return {key: {operator: [value, written]}}
