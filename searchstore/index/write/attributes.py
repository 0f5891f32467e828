"""The rows of `attributes`, which serve filters, facets, sorting, boosts and the reward for a whole field."""

from collections.abc import Container, Sequence
from itertools import chain
from typing import Any

import orjson

from searchstore.analysis.folding import folded
from searchstore.arrays import Ints
from searchstore.database.dialect import Columns
from searchstore.documents import as_number, as_time
from searchstore.fields import digest
from searchstore.tables import LOCATOR_BASE, SORTED_CHARACTERS, ValueType, is_long

type Cells = tuple[Any, ...]
"""One document's rows, end to end. An object for each row would slow a bulk load by a tenth, in garbage collection."""

_COLUMNS = ("key", "item", "type", "number", "string", "digest", "sort_key", "time", "long_string")
_NOTHING, _NULL, _BOOLEAN, _NUMBER, _STRING, _LONG_STRING = map(int, ValueType)
_LOCATED = 4
"""So many of a document's long strings stay in its body. Reading one there reads the body, so the rest are copied."""


def attribute_cells(values: dict[str, list[Any]], body: str, searched: Container[str]) -> Cells:
    cells: list[Any] = []
    located = 0
    for key, items in values.items():
        if key == "id":  # It is `documents.key`.
            continue
        if not items:
            cells += key, 0, _NOTHING, 0, "", None, None, None, None
        for item, value in enumerate(items):
            if type(value) is not str:
                type_ = _NULL if value is None else _BOOLEAN if type(value) is bool else _NUMBER
                whole = digest(str(value)) if type_ == _NUMBER and key in searched else None
                cells += (
                    key,
                    item,
                    type_,
                    value if type(value) is int else as_number(value),
                    "",
                    whole,
                    None,
                    None,
                    None,
                )
                continue
            sort_key = None if value.isascii() else _sort_key(value)
            if not is_long(value):
                whole = digest(value) if key in searched else None
                cells += key, item, _STRING, 0, value, whole, sort_key, as_time(value), None
            elif (located := located + 1) > _LOCATED:
                cells += key, item, _LONG_STRING, 0, "", digest(value), sort_key, None, value
            else:
                literal = orjson.dumps(value).decode()
                locator = (body.index(literal) + 1) * LOCATOR_BASE + len(literal)
                cells += key, item, _LONG_STRING, locator, "", digest(value), sort_key, None, None
    return tuple(cells)


def _sort_key(text: str) -> str | None:
    """None where SQL's lower(), which knows only ASCII, gives the same."""
    key = folded(start := text[:SORTED_CHARACTERS])
    return None if key.encode() == start.encode().lower() else key


def attribute_columns(documents: Sequence[Cells], doc_ids: Ints) -> Columns:
    cells, width = list(chain.from_iterable(documents)), len(_COLUMNS)
    owners = doc_ids.repeat([len(each) // width for each in documents])
    return {"doc_id": owners, **{name: cells[n::width] for n, name in enumerate(_COLUMNS)}}
