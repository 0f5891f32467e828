"""The rows of `attributes`, which serve filters, facets and sorting."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import orjson

from searchstore.database.dialect import Columns
from searchstore.documents import Record, as_number
from searchstore.tables import LOCATOR_BASE, ValueType, is_long

_COLUMNS = ("key", "item", "type", "number", "string")
_NOTHING, _NULL, _BOOLEAN, _NUMBER, _STRING, _LONG_STRING = map(int, ValueType)


def attribute_cells(record: Record) -> tuple[Any, ...]:
    """One document's rows, end to end."""
    cells: list[Any] = []
    for key, values in record.values.items():
        if key == "id":  # It is `documents.key`.
            continue
        item = start = 0
        for value in values:
            if not isinstance(value, str):
                type_ = _NULL if value is None else _BOOLEAN if value is True or value is False else _NUMBER
                cells += key, item, type_, value if type(value) is int else as_number(value), ""
            elif is_long(value):
                literal = orjson.dumps(value).decode()
                start = record.body.index(literal, start)
                cells += key, item, _LONG_STRING, (start + 1) * LOCATOR_BASE + len(literal), ""
            else:
                cells += key, item, _STRING, 0, value
            item += 1
        if not item:
            cells += key, 0, _NOTHING, 0, ""
    return tuple(cells)


def attribute_columns(documents: Sequence[tuple[Any, ...]], first_id: int) -> Columns:
    cells, width = list(chain.from_iterable(documents)), len(_COLUMNS)
    ids = np.arange(first_id, first_id + len(documents)).repeat([len(each) // width for each in documents])
    return {"doc_id": ids, **{name: cells[n::width] for n, name in enumerate(_COLUMNS)}}
