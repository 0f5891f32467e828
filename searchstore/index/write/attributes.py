"""The rows of `attributes`, which serve filters, facets, sorting, boosts and the reward for a whole field."""

from collections.abc import Collection, Container
from itertools import compress
from typing import Any

import orjson

from searchstore.database.dialect import Columns
from searchstore.documents import as_number, as_time
from searchstore.fields import digest, sort_key
from searchstore.tables import LOCATOR_BASE, SORTED_CHARACTERS, SURELY_SHORT, ValueType, is_long

type Values = dict[str, list[Any]]

_COLUMNS = ("doc_id", "key", "item", "type", "number", "string", "digest")
_NOTHING, _NULL, _BOOLEAN, _NUMBER, _STRING, _LONG_STRING = map(int, ValueType)
_LOCATED = 4
"""This many of a document's long strings stay in its body. Reading one there reads the body, so the rest are copied."""


class Attributes:
    """The rows of some documents. They are gathered end to end, since an object for each would be slow to collect."""

    def __init__(self) -> None:
        self._cells: list[Any] = []
        self._rare: dict[str, dict[int, Any]] = {"sort_key": {}, "time": {}, "long_string": {}}
        """The columns that most rows leave empty, by the index of the row's first cell."""

    def add(self, doc_id: int, values: Values, body: str, searched: Container[str]) -> int:
        """Add a document's rows. Returns how many there are."""
        cells = self._cells
        before = len(cells)
        located = 0
        for key, items in values.items():
            if key == "id":  # It is `documents.key`.
                continue
            if not items:
                cells += doc_id, key, 0, _NOTHING, 0, "", None
            for item, value in enumerate(items):
                kind = type(value)
                if kind is int or kind is float:
                    number = value if kind is int or value % 1 else as_number(value)
                    cells += doc_id, key, item, _NUMBER, number, "", digest(str(value)) if key in searched else None
                    continue
                if kind is not str:
                    cells += doc_id, key, item, _NULL if value is None else _BOOLEAN, int(bool(value)), "", None
                    continue
                may_be_time = value[4:5] == "-"
                if (may_be_time or not value.isascii()) and (sorted_by := _sort_key(value)) is not None:
                    self._rare["sort_key"][len(cells)] = sorted_by
                if len(value) <= SURELY_SHORT or not is_long(value):
                    if may_be_time and (time := as_time(value)) is not None:
                        self._rare["time"][len(cells)] = time
                    cells += doc_id, key, item, _STRING, 0, value, digest(value) if key in searched else None
                    continue
                located += 1
                if located > _LOCATED:
                    self._rare["long_string"][len(cells)] = value
                locator = 0 if located > _LOCATED else _locator(value, body)
                cells += doc_id, key, item, _LONG_STRING, locator, "", digest(value)
        return (len(cells) - before) // len(_COLUMNS)

    def columns(self, without: Collection[int] = ()) -> Columns:
        """The rows, but for those of the documents `without`."""
        width = len(_COLUMNS)
        columns = {name: self._cells[n::width] for n, name in enumerate(_COLUMNS)}
        for name, cells in self._rare.items():
            if cells:
                columns[name] = [*map(cells.get, range(0, len(self._cells), width))]
        if without:
            kept = [doc_id not in without for doc_id in columns["doc_id"]]
            columns = {name: [*compress(cells, kept)] for name, cells in columns.items()}
        return columns


def _locator(value: str, body: str) -> int:
    literal = orjson.dumps(value).decode()
    return (body.index(literal) + 1) * LOCATOR_BASE + len(literal)


def _sort_key(text: str) -> str | None:
    """None where SQL's lower(), which knows only ASCII, gives the same."""
    key = sort_key(text)
    return None if key.encode() == text[:SORTED_CHARACTERS].encode().lower() else key
