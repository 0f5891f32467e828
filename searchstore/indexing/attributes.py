"""The rows of `attributes`, which serve filters, facets and sorting."""

from collections.abc import Sequence
from typing import Any

import orjson

from searchstore.database.tables import LOCATOR_BASE, ValueType, is_long
from searchstore.documents import Record

_COLUMNS = ("doc_id", "key", "item", "type", "number", "string")
_NOTHING, _NULL, _BOOLEAN, _NUMBER, _STRING, _LONG_STRING = map(int, ValueType)


def attribute_columns(records: Sequence[Record], first_id: int) -> dict[str, list[Any]]:
    cells: list[Any] = []
    for doc_id, record in enumerate(records, first_id):
        for key, values in record.values.items():
            if key == "id":  # It is `documents.key`.
                continue
            if not values:
                cells += doc_id, key, 0, _NOTHING, 0, ""
            start = 0
            for item, value in enumerate(values):
                if not isinstance(value, str):
                    type_ = _NULL if value is None else _BOOLEAN if isinstance(value, bool) else _NUMBER
                    cells += doc_id, key, item, type_, (value or 0) + 0, ""
                elif is_long(value):
                    literal = orjson.dumps(value).decode()
                    start = record.body.index(literal, start)
                    cells += doc_id, key, item, _LONG_STRING, (start + 1) * LOCATOR_BASE + len(literal), ""
                else:
                    cells += doc_id, key, item, _STRING, 0, value
    return {name: cells[n :: len(_COLUMNS)] for n, name in enumerate(_COLUMNS)}
