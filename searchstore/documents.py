"""What a document is: a JSON object with an id, whose values are reached by dotted keys."""

import datetime
import math
import os
import re
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import orjson

from searchstore import limits
from searchstore.errors import DocumentError

type Document = dict[str, Any]
type Scalar = str | int | float | bool | None

PASSAGE = "_passage"
"""The key under which a passage names its source."""
SOURCE = f"{PASSAGE}.source"
LARGE_KEYS = f"{PASSAGE}.large"
"""Derived for a first passage: the keys whose values the other passages of its source may not repeat."""
LARGE_BYTES = 2_000
FILE = "_file"
"""The key that marks a document as a file."""
VECTOR = "_vector"
"""The key of a document's own vector. It is stored, but neither searched nor filtered on."""
PAGE_BREAK = "\f"
HEADINGS = f"{PASSAGE}.headings"
FILE_NAME = f"{FILE}.stem"
"""A file's name without its folders and its suffix."""

INTEGERS = range(-(2**63), 2**63)

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d.{0,30})?")
_MAPPINGS = (dict, Mapping)  # Asking about the abstract class is slow.
_NUMBERS = (int, float)
_SURELY_VALID = 1e18
"""A number of less than this size fits in 64 bits, and is neither NaN nor infinite."""


@dataclass(slots=True)
class Record:
    """A valid document, ready to be stored."""

    key: str
    document: Document
    body: str
    values: dict[str, list[Any]]
    source: str | None
    embedded: Any = None
    """Its vectors, in a store with an embedder."""


def record(document: Mapping[str, Any]) -> Record:
    """Check a document and give it an id. The caller's object is left as it is."""
    if not isinstance(document, _MAPPINGS):
        raise DocumentError(f"a document must be a JSON object, not {type(document).__name__}")
    given = document.get("id")
    key = os.urandom(16).hex() if given is None else as_key(given)
    document = {**document, "id": key}
    if VECTOR in document and (vector := own_vector(document)):
        document[VECTOR] = vector
    try:
        values = flatten(document)
        body = orjson.dumps(document, default=as_scalar, option=orjson.OPT_PASSTHROUGH_DATETIME)
        if len(body) > limits.DOCUMENT_BYTES:
            raise DocumentError(f"it takes {len(body):,} bytes, and the limit is {limits.DOCUMENT_BYTES:,}")
        if b"\\u0000" in body and b"\\u0000" in body.replace(b"\\\\", b""):
            raise DocumentError("it holds a NUL character, which a database cannot store as text; remove it")
    except (DocumentError, orjson.JSONEncodeError) as error:
        raise DocumentError(f"document {key!r}: {error}") from None
    source = as_key(values[SOURCE][0]) if values.get(SOURCE) else None
    return Record(key, document, body.decode(), values, source)


def as_key(value: object) -> str:
    """The string that stands for an id."""
    if not isinstance(value, str):
        if isinstance(value, uuid.UUID):
            return str(value)
        if isinstance(value, int) and not isinstance(value, bool) and value.bit_length() < limits.ID_BYTES:
            return str(int(value))
        raise DocumentError(f"an id must be a string or an integer, not {type(value).__name__}")
    if type(value) is str and 0 < len(value) <= limits.ID_BYTES and value.isascii() and "\0" not in value:
        return value
    if not value or not is_storable(value):
        raise DocumentError(f"the id {value[:40]!r} holds NUL or a lone surrogate" if value else "the id is empty")
    encoded = value.encode()
    if len(encoded) > limits.ID_BYTES:
        raise DocumentError(f"the id {value[:40]!r}… is longer than the limit of {limits.ID_BYTES:,} bytes")
    return encoded.decode()  # No subclass.


def as_number(value: float | Decimal | None) -> int | float:
    """The one form in which a number is stored and compared: an integer wherever it is one. True is 1."""
    whole = int(value or 0)
    return whole if value is None or (whole == value and INTEGERS.start <= whole < INTEGERS.stop) else float(value)


def as_scalar(value: object) -> Any:
    """A date, a time, a decimal or a UUID as it is stored. Any other value comes back as it is."""
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return str(value) if isinstance(value, uuid.UUID) else value


def as_time(text: str) -> float | None:
    """The seconds since 1970, if the text is an ISO date or time. One with no zone counts as UTC."""
    if text[4:5] != "-" or not _ISO_DATE.fullmatch(text):
        return None
    try:
        time = datetime.datetime.fromisoformat(text)
        return (time if time.tzinfo else time.replace(tzinfo=datetime.UTC)).timestamp()
    except ValueError, OverflowError:
        return None


def in_utc(text: str) -> str | None:
    """An ISO time of day in one spelling, by which times sort as instants."""
    if len(text) <= len("2027-01-31") or (seconds := as_time(text)) is None:
        return None
    try:
        return (datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=seconds)).isoformat("t")
    except OverflowError:
        return None


def is_storable(text: str) -> bool:
    """Whether a database can hold the text: NUL and lone surrogates it cannot."""
    return "\0" not in text and (text.isascii() or text.encode(errors="ignore").decode() == text)


def flatten(document: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The scalars under each dotted key. Lists dissolve, and a key that holds none has an empty list."""
    values: dict[str, list[Any]] = {}
    if VECTOR in document and own_vector(document):
        document = {name: value for name, value in document.items() if name != VECTOR}
    _collect(document, "", values, 1)
    if SOURCE in values and document.get("id") == f"{next(iter(values[SOURCE]), None)}#1":
        large = [name for name, value in document.items() if size_of(value) > LARGE_BYTES]
        values |= {LARGE_KEYS: large} if large else {}
    return values


def own_vector(document: Mapping[str, Any]) -> list[float] | None:
    return as_vector(document.get(VECTOR))


def as_vector(value: object) -> list[float] | None:
    """The value if it is a list of finite numbers."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple) and value and all(isinstance(each, Real) for each in value):
        return [*map(float, value)] if all(abs(each) < _SURELY_VALID for each in value) else None
    return None


def size_of(value: object) -> int:
    return len(orjson.dumps(value, default=as_scalar))


def _within_limit(count: int) -> int:
    if count > limits.DOCUMENT_VALUES:
        raise DocumentError(f"it holds more than the limit of {limits.DOCUMENT_VALUES:,} values")
    return count


def _collect(members: Mapping[str, Any], prefix: str, values: dict[str, list[Any]], depth: int) -> int:
    count = 0
    for name, value in members.items():
        if not isinstance(name, str):
            raise DocumentError(f"the key {name!r} is not a string")
        key = prefix + name
        if len(key) > limits.KEY_CHARACTERS:
            raise DocumentError(f"the key {key[:40]!r}… is longer than the limit of {limits.KEY_CHARACTERS} characters")
        if key not in values and (type(value) is str or (type(value) in _NUMBERS and abs(value) < _SURELY_VALID)):
            values[key] = [value]
            count += 1
        else:
            values.setdefault(key, [])
            count += _collect_value(value, key, values, depth)
    return _within_limit(count)


def _collect_value(value: object, key: str, values: dict[str, list[Any]], depth: int) -> int:
    value = as_scalar(value)
    if isinstance(value, str) or value is None:
        pass
    elif isinstance(value, int):
        if not INTEGERS.start <= value < INTEGERS.stop:
            raise DocumentError(f"{key!r} holds an integer that does not fit in 64 bits; store it as a string")
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise DocumentError(f"{key!r} holds {value}, which JSON cannot express; use null")
    elif depth >= limits.DOCUMENT_DEPTH:
        raise DocumentError(f"it is nested deeper than the limit of {limits.DOCUMENT_DEPTH} levels")
    elif isinstance(value, dict):
        return 1 + _collect(value, key + ".", values, depth + 1)
    elif isinstance(value, list | tuple):
        count = 1
        for item in value:
            count = _within_limit(count + _collect_value(item, key, values, depth + 1))
        return count
    else:
        raise DocumentError(f"{key!r} holds a {type(value).__name__}, which is not a JSON value; convert it first")
    # A subclass, such as an enum, may print otherwise than it is stored.
    values[key].append(value if type(value) in (str, int, float) else orjson.loads(orjson.dumps(value)))
    return 1
