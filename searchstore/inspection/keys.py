"""What the documents' keys hold, so that the page can offer facets and sorting, and a mistyped key is noticed."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Any

import sqlalchemy as sa

from searchstore.database.statements import constant
from searchstore.documents import FILE, PASSAGE, Scalar, as_number
from searchstore.index import Snapshot
from searchstore.query.filters import Test, Where, parse_filter
from searchstore.query.logic import leaves
from searchstore.search.filtering import documents_in_scope, has_key
from searchstore.tables import ValueType

_SAMPLE_DOCUMENTS = 1_000
_MOST_KEYS = 60
_LISTED_NUMBERS = 8
"""A key with more distinct numbers than this is counted in ranges."""
_BUCKETS = 5
_LABEL_CHARACTERS = 80
_FILE_KEYS = (f"{FILE}.name", f"{FILE}.format")
"""Of the keys that the store adds, these mean something to a reader."""
_TYPE_NAMES = {
    "numbers": (ValueType.NUMBER,),
    "text": (ValueType.STRING, ValueType.LONG_STRING),
    "true or false": (ValueType.BOOLEAN,),
}


def describe_keys(snapshot: Snapshot) -> list[dict[str, Any]]:
    """The commonest keys of the newest documents that hold numbers, dates or labels, but not prose."""
    row = snapshot.transaction.schema.attributes.c
    is_number = row.type == int(ValueType.NUMBER)
    is_prose = (row.type == int(ValueType.LONG_STRING)) | (sa.func.length(row.string) > _LABEL_CHARACTERS)
    counts = (sa.func.count(sa.case((condition, 1))) for condition in (is_number, row.time.is_not(None), is_prose))
    found = (
        sa.select(row.key, sa.func.count(), sa.func.count(row.number.distinct()), *counts)
        .where(is_sampled(snapshot), row.type >= int(ValueType.BOOLEAN))
        .group_by(row.key)
        .order_by(sa.func.count(row.doc_id.distinct()).desc(), row.key)
        .limit(_MOST_KEYS)
    )
    described = []
    skipped = ("id", "path") if has_key(snapshot, FILE) else ("id",)  # A file's name says what its path would.
    for key, values, distinct, numbers, dates, prose in snapshot.transaction.run(found):
        is_own = key not in _FILE_KEYS and key.startswith((f"{FILE}.", f"{PASSAGE}."))
        if key not in skipped and not is_own and 2 * prose < values:
            kind = "number" if 2 * numbers > values else "date" if 2 * dates > values else "label"
            edges = _edges(snapshot, key) if kind == "number" and distinct > _LISTED_NUMBERS else []
            years = {"years": _years(snapshot, key)} if kind == "date" else {}
            described.append({"key": key, "kind": kind, "ranges": edges, **years})
    return described


def is_sampled(snapshot: Snapshot) -> sa.ColumnElement[bool]:
    """Whether a row of `attributes` belongs to one of the newest documents in the scope."""
    document = snapshot.transaction.schema.documents.c
    newest: Any = sa.select(document.id).order_by(document.id.desc()).limit(_SAMPLE_DOCUMENTS)
    if snapshot.scope:
        newest = [*map(constant, documents_in_scope(snapshot)[-_SAMPLE_DOCUMENTS:].tolist())] or [constant(0)]
    return snapshot.transaction.schema.attributes.c.doc_id.in_(newest)


def _years(snapshot: Snapshot, key: str) -> list[str]:
    """The latest years that the key's dates are in."""
    row = snapshot.transaction.schema.attributes.c
    dates = sa.select(row.string).where(is_sampled(snapshot), row.key == key, row.time.is_not(None))
    return sorted({date[:4] for (date,) in snapshot.transaction.run(dates)}, reverse=True)[:_BUCKETS]


def _edges(snapshot: Snapshot, key: str) -> list[float]:
    """Quantiles, rounded to as few digits as still tell most of them apart."""
    row = snapshot.transaction.schema.attributes.c
    held = sa.select(row.number).where(is_sampled(snapshot), row.key == key, row.type == int(ValueType.NUMBER))
    numbers = sorted(float(number) for (number,) in snapshot.transaction.run(held.limit(_SAMPLE_DOCUMENTS)))
    quantiles = {numbers[len(numbers) * n // _BUCKETS] for n in range(1, _BUCKETS)}
    for digits in range(1, 16):
        rounded = {float(f"{each:.{digits}g}") for each in quantiles}
        edges = [each for each in rounded if numbers[0] < each <= numbers[-1]]
        if len(edges) >= max(1, len(quantiles) - 1):
            break
    return [as_number(each) for each in sorted(edges)]


def key_warnings(snapshot: Snapshot, where: Where | None, others: Iterable[str] = ()) -> list[str]:
    """Why a well-formed filter, or one of a search's other keys, cannot mean what was intended."""
    tests: list[Test] = [*leaves(parse_filter(where or {})), *(Test(key, "$exists") for key in others)]
    return list(dict.fromkeys(warning for test in tests for warning in _warnings(snapshot, test)))


def _warnings(snapshot: Snapshot, test: Test) -> Iterator[str]:
    if not has_key(snapshot, test.key):
        guess = _nearest_key(snapshot, test.key)
        yield f"No document has the key {test.key!r}." + (f" Did you mean {guess!r}?" if guess else "")
    elif test.operator == "$time":
        if not _holds_times(snapshot, test.key):
            yield f"{test.key!r} holds no ISO dates or times, so it cannot be compared with one."
        elif _holds_other_text(snapshot, test.key):
            yield f"Some values of {test.key!r} are not ISO dates, and pass no comparison with one."
    elif test.comparisons and "" in test.operands:
        yield f"The filter on {test.key!r} has no value to compare with."
    elif test.key != "id" and test.operands and None not in test.operands:
        held = [name for name, types in _TYPE_NAMES.items() if _holds(snapshot, test.key, types)]
        if held and not any(_type_name(operand) in held for operand in test.operands):
            yield f"{test.key!r} holds {' and '.join(held)}, so it cannot be compared with {test.operands[0]!r}."


def _nearest_key(snapshot: Snapshot, typed: str) -> str | None:
    """A nested key is also known by its last part, as `_file.format` is by `format`."""
    row = snapshot.transaction.schema.attributes.c
    keys = sorted(key for (key,) in snapshot.transaction.run(sa.select(row.key).where(is_sampled(snapshot)).distinct()))
    known = {key.rpartition(".")[2].lower(): key for key in keys} | {key.lower(): key for key in keys}
    return next((known[each] for each in get_close_matches(typed.lower(), known, 1)), None)


def _holds(snapshot: Snapshot, key: str, types: tuple[ValueType, ...]) -> bool:
    row = snapshot.transaction.schema.attributes.c
    return _has_row(snapshot, (row.key == key) & row.type.between(int(types[0]), int(types[-1])))


def _holds_times(snapshot: Snapshot, key: str) -> bool:
    row = snapshot.transaction.schema.attributes.c
    return _has_row(snapshot, (row.key == key) & row.time.is_not(None))


def _holds_other_text(snapshot: Snapshot, key: str) -> bool:
    row = snapshot.transaction.schema.attributes.c
    return _has_row(snapshot, is_sampled(snapshot) & (row.key == key) & (row.string != "") & row.time.is_(None))


def _has_row(snapshot: Snapshot, condition: sa.ColumnElement[bool]) -> bool:
    found = sa.select(snapshot.transaction.schema.attributes.c.key).where(condition)
    return bool(snapshot.transaction.run((found.where(is_sampled(snapshot)) if snapshot.scope else found).limit(1)))


def _type_name(value: Scalar) -> str:
    return "true or false" if isinstance(value, bool) else "text" if isinstance(value, str) else "numbers"
