"""`where` filters, as JSON objects or as short expressions such as `price<=200`."""

import json
import math
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, timedelta
from typing import Any, NamedTuple

from searchstore import limits
from searchstore.documents import INTEGERS, Scalar, as_scalar, as_time, is_storable
from searchstore.errors import QueryError
from searchstore.query.logic import And, Not, Or, all_of, any_of, leaves

type Where = Mapping[str, Any]


class Test(NamedTuple):
    """True where any one value under `key` passes.

    `$in` takes any number of operands, `$contains` one, and `$exists` none. `$range` takes one for each of its
    `comparisons`, and so does `$time`, whose operands are seconds since 1970.
    """

    key: str
    operator: str
    operands: tuple[Scalar, ...] = ()
    comparisons: tuple[str, ...] = ()
    inherited: bool = False
    """Whether a passage that lacks the key counts as having the values of its source's first passage."""


type Filter = And | Or | Not | Test

_RANGES = ("$gt", "$gte", "$lt", "$lte")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_DAY_SECONDS = 86_400
_MOST_INSTANTS = 20
_AFTER_SURROGATES = "\ue000"
_SYMBOLS = {
    "^=": "$prefix",
    "*=": "$contains",
    "!=": "$nin",
    "<=": "$lte",
    ">=": "$gte",
    "==": "$in",
    "=": "$in",
    "<": "$lt",
    ">": "$gt",
}
_EXPRESSION = re.compile(rf"([^=!<>]+?)({'|'.join(map(re.escape, _SYMBOLS))})(.*)", re.DOTALL)
_MUDDLED = re.compile(r'^[^"].*[<>=]|^[$€£₩]\d|^\d+,[\d,.]+$')
_LITERAL = re.compile(r'-?(0|[1-9]\d{0,18})(\.\d+)?([eE][-+]?\d{1,2})?|true|false|null|"[^"\\]*"')


def parse_filter(where: Where) -> Filter:
    tree = _object(where, None, 1)
    if len(leaves(tree)) > limits.FILTER_CONDITIONS:
        raise QueryError(f"the filter has more than the limit of {limits.FILTER_CONDITIONS} conditions; use $in")
    return tree


def parse_narrowing_filter(where: Where) -> Filter:
    """A filter that cannot pass every document just because a part of it came out empty."""
    tree = parse_filter(where)
    if _always(tree):
        raise QueryError(
            'this filter is empty and would pass every document; to mean that, use {"id": {"$exists": true}}'
        )
    return tree


def _always(tree: Filter) -> bool | None:
    """What the filter gives whatever the document, if that is so."""
    if isinstance(tree, Not):
        inner = _always(tree.operand)
        return None if inner is None else not inner
    if isinstance(tree, Test):
        return False if tree.operator == "$in" and not tree.operands else None
    known = {_always(operand) for operand in tree.operands}
    deciding = isinstance(tree, Or)
    return deciding if deciding in known else None if None in known else not deciding


def without_key(tree: Filter, key: str) -> Filter:
    """The filter without those of its parts that concern this key alone."""
    parts = tree.operands if isinstance(tree, And) else (tree,)
    return all_of([part for part in parts if {test.key for test in leaves(part)} != {key}])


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
    bounds = {name: value for name, value in where.items() if name in _RANGES and key is not None}
    others = [_member(checked_key(name), value, key, depth) for name, value in where.items() if name not in bounds]
    return all_of([_range(key, bounds), *others] if key is not None and bounds else others)


def _range(key: str, bounds: Mapping[str, object]) -> Test:
    """The bounds hold for one and the same value of a list."""
    for name, value in bounds.items():
        if value is None or isinstance(value, bool):
            raise QueryError(f"{name} compares numbers or strings, not {value!r}")
    operands = [_operand(key, value) for value in bounds.values()]
    if key == "id" or any(_instant(each) is None for each in operands):
        return Test(key, "$range", tuple(operands), tuple(bounds))
    instants: dict[str, float] = {}
    for name, instant in map(_time_bound, bounds, operands, strict=True):
        tighter = max if name in ("$gt", "$gte") else min
        instants[name] = tighter(instant, instants.get(name, instant))
    return Test(key, "$time", tuple(instants.values()), tuple(instants))


def _time_bound(comparison: str, operand: Scalar) -> tuple[str, float]:
    """A date stands for all of its day, in UTC."""
    start = _instant(operand) or 0.0
    if comparison in ("$lte", "$gt") and _DATE.fullmatch(str(operand)):
        return "$lt" if comparison == "$lte" else "$gte", start + _DAY_SECONDS
    return comparison, start


def _instant(operand: Scalar) -> float | None:
    return as_time(operand) if isinstance(operand, str) else None


def _equal_to_any(key: str, operands: list[Scalar]) -> Filter:
    """A time of day equals every spelling of its instant. In a long list, each equals only its own spelling."""
    exact = Test(key, "$in", tuple(operands))
    if key == "id" or len(operands) > _MOST_INSTANTS:
        return exact
    instants = [_instant(each) for each in operands if not _DATE.fullmatch(str(each))]
    return any_of([exact, *(Test(key, "$time", (at, at), ("$gte", "$lte")) for at in instants if at is not None)])


def _starting_with(key: str, prefix: str) -> Test:
    """The strings from the prefix up to its successor, which the index of values finds as a range."""
    stem = prefix.rstrip(chr(sys.maxunicode))
    if not stem:
        return Test(key, "$range", (prefix,), ("$gte",))
    following = chr(ord(stem[-1]) + 1)
    successor = stem[:-1] + (following if is_storable(following) else _AFTER_SURROGATES)
    return Test(key, "$range", (prefix, successor), ("$gte", "$lt"))


def written_bounds(test: Test) -> dict[str, str]:
    """Bounds on the text of the times that pass a `$time` test. No zone is more than a day from UTC."""
    bounds = {"$gte": "0", "$lt": ":"}  # Every time begins with a digit.
    for comparison, seconds in zip(test.comparisons, test.operands, strict=True):
        name, days = ("$gte", -1) if comparison in ("$gt", "$gte") else ("$lt", 2)
        with suppress(OverflowError):
            bounds[name] = (date(1970, 1, 1) + timedelta(days, float(seconds or 0))).isoformat()
    return bounds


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
            test = _equal_to_any(key, [_operand(key, item) for item in given])
            return Not(test) if name.startswith("$n") else test
        if name in ("$prefix", "$contains"):
            if not isinstance(value, str):
                raise QueryError(f"{name} takes a string, not {value!r}")
            text = str(_operand(key, value))
            return Test(key, name, (text,)) if name == "$contains" and text else _starting_with(key, text)
        if name == "$exists":
            if not isinstance(value, bool):
                raise QueryError(f"$exists takes true or false, not {value!r}")
            return Test(key, name) if value else Not(Test(key, name))
    raise QueryError(
        f"unknown operator {name!r}; a key takes $eq $ne $gt $gte $lt $lte $in $nin $exists $prefix $contains, "
        "filters combine with $and $or $not, and a nested key is written a.b"
    )


def _condition(key: str, value: object, depth: int) -> Filter:
    if not isinstance(value, Mapping):
        return _equal_to_any(key, [_operand(key, value)])
    if not value:
        raise QueryError(f"the condition on {key!r} is empty")
    return _object(value, key, depth)


def _listed(operator: str, value: object) -> Iterable[object]:
    if not isinstance(value, list | tuple | set | frozenset):
        raise QueryError(f"{operator} takes a list, not {value!r}")
    return value


def _operand(key: str, value: object) -> Scalar:
    value = as_scalar(value)
    if isinstance(value, str) and is_storable(value):
        return value
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int) and INTEGERS.start <= value < INTEGERS.stop:
        return str(value) if key == "id" else int(value)
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    hint = "; use $in to allow several values" if isinstance(value, list | tuple | set) else ""
    raise QueryError(f"{key!r} cannot be compared with this {type(value).__name__}: no document can hold it{hint}")


def parse_expressions(expressions: Iterable[str]) -> Where | None:
    """The filter that all of the expressions make together. Each is JSON, or a key, a comparison and a value."""
    filters: list[Where] = []
    bounds: dict[str, dict[str, Any]] = {}
    for where in (_expression(text.strip()) for text in expressions):
        key, condition = next(iter(where.items())) if len(where) == 1 else ("", None)
        if not (isinstance(condition, dict) and condition and condition.keys() <= {*_RANGES}):
            filters.append(where)
        elif key in bounds and bounds[key].keys().isdisjoint(condition):
            bounds[key].update(condition)  # size>=40 and size<=42 are one range.
        else:
            filters.append({key: condition if key in bounds else bounds.setdefault(key, condition)})
    return None if not filters else filters[0] if len(filters) == 1 else {"$and": filters}


def _expression(text: str) -> Where:
    if text.startswith("{"):
        try:
            where: Where = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise QueryError(f"the filter {text[:80]!r} is not valid JSON: {error}") from None
        return where
    match = _EXPRESSION.fullmatch(text)
    if not match:
        raise QueryError(f"cannot read the filter {text!r}; write it like price<=200 or tags=audio, or as JSON")
    key = match[1].strip()
    operator = _SYMBOLS[match[2]]
    written = match[3].strip()
    if operator in ("$prefix", "$contains"):
        return {key: {operator: json.loads(written) if re.fullmatch(r'"[^"\\]*"', written) else written}}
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
