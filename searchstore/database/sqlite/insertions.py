"""The quickest ways to get many rows into SQLite.

Each step of a statement lets go of the GIL and may wait milliseconds to get it back, so many rows take few steps.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import sqlalchemy as sa

from searchstore.arrays import Ints
from searchstore.database.dialect import Columns, Merge, as_list, on_conflict
from searchstore.database.statements import json_array

type Insertion = tuple[str, Sequence[Sequence[Any]]]
"""The arguments of `executemany`."""

_MAX_PARAMETERS = 32_766
"""What SQLite allows by default."""
_FEW_ROWS = 500
_PACKED_ROWS = 200_000


def insertions(table: sa.Table, columns: Columns, merge: Merge) -> list[Insertion]:
    head, row, tail = _clauses(table, tuple(columns), merge)
    values = [*columns.values()]
    if len(values[0]) < _FEW_ROWS:
        return [(f"{head} VALUES {row}{tail}", [*zip(*map(as_list, values), strict=True)])]
    arrays = [column for column in values if isinstance(column, np.ndarray)]
    if len(arrays) == len(values) and not any(merge) and (packed := _packed(head, arrays)):
        return [packed]
    pieces = _pieces(values, _MAX_PARAMETERS // len(values))
    return [(f"{head} VALUES {','.join([row] * rows)}{tail}", parameters) for rows, parameters in pieces]


@lru_cache(64)
def _clauses(table: sa.Table, names: tuple[str, ...], merge: Merge) -> tuple[str, str, str]:
    """OR FAIL spares SQLite a journal for each statement. A failure rolls back the whole write anyway."""
    tail = on_conflict(table, merge, "CAST({} || {} AS BLOB)".format)
    return f"INSERT OR FAIL INTO {table.name} ({', '.join(names)})", f"({','.join('?' * len(names))})", tail


def _pieces(columns: list[Sequence[Any] | Ints], rows: int) -> Iterator[tuple[int, list[list[Any]]]]:
    """The cells, for statements of this many rows and then ever fewer. They come in few sizes, which stay prepared."""
    width = len(columns)
    count = len(columns[0])
    done = 0
    cells: list[Any] = [None] * (count * width)
    for n, column in enumerate(columns):
        cells[n::width] = as_list(column)
    while done < count:
        if starts := range(done, count - rows + 1, rows):
            yield rows, [cells[start * width : (start + rows) * width] for start in starts]
            done = starts[-1] + rows
        rows = max(1, rows // 3)


def _packed(head: str, columns: list[Ints]) -> Insertion | None:
    """Rows as a JSON array with one number for each, if they fit. SQLite takes them apart while Python runs on."""
    packed = np.zeros(len(columns[0]), np.int64)
    cells = []
    shift = 0
    for column in columns:
        lowest = int(column.min())
        bits = (int(column.max()) - lowest).bit_length()
        if shift + bits > 62:
            return None
        packed |= column.astype(np.int64) - lowest << shift
        cells.append(f"(value >> {shift} & {(1 << bits) - 1}) + {lowest}")
        shift += bits
    # The OFFSET keeps SQLite from parsing a number once for each column.
    sql = f"{head} SELECT {', '.join(cells)} FROM (SELECT value FROM json_each(?) LIMIT -1 OFFSET 0)"
    return sql, [[json_array(packed[start : start + _PACKED_ROWS])] for start in range(0, len(packed), _PACKED_ROWS)]
