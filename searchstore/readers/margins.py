"""Tells the rows around a table's data from the data: a Markdown fence, a row of units and a row of totals."""

import math
import re
from collections.abc import Iterable, Sequence

from searchstore.readers.columns import Converter, amount

_FENCE = re.compile(r"`{3,} ?\w*")
_NUMBER = re.compile(r"[-\d.,/:' \u00a0\u202f]*\d")
_UNIT = re.compile(
    r"[(\[].{1,20}[)\]]|[$€£¥₩%원개명]|°[CF]?|USD|EUR|GBP|JPY|KRW|lbs?|oz|ft|min|pcs"
    r"|[nµmckMG]?(?:[gmslLWVNJB]|Wh|Ah|Hz|Pa)[23²³]?(?:/\w{1,3})?"
)
_TOTAL = re.compile(r"(?:(?:grand )?totals?|sum|summe|gesamt|합 ?계|총 ?계|合計|合计|总计) ?:?", re.IGNORECASE)
_ROUNDING = 0.005
"""A sheet adds up exact values and shows each to the cent, so every row may be off by this much."""


def is_fence(cells: list[str]) -> bool:
    return len(cells) == 1 and bool(_FENCE.fullmatch(cells[0].strip()))


def holds_units(cells: list[str], below: Sequence[list[str]]) -> bool:
    """It names a known unit, and all that it holds are words above columns of numbers."""
    filled = {n: cell.strip() for n, cell in enumerate(cells) if cell.strip()}
    return any(map(_UNIT.fullmatch, filled.values())) and all(
        not _is_number(cell) and 2 * sum(_is_number(row[n]) for row in below if n < len(row)) > len(below)
        for n, cell in filled.items()
    )


def is_labelled_total(cells: list[str]) -> bool:
    words = [cell.strip() for cell in cells if cell.strip() and not _is_number(cell)]
    return len(words) == 1 and bool(_TOTAL.fullmatch(words[0]))


def adds_up(cells: list[str], above: Iterable[list[str]], converters: Sequence[Converter | None]) -> bool:
    """Whether one of its numbers is the sum of several above it. A product may be called Total, too."""
    totals = {n: number for n, number in _numbers(cells, converters).items() if number}
    sums = dict.fromkeys(totals, 0.0)
    count = 0
    for row in above:
        numbers = _numbers(row, converters)
        count = count + 1
        for n in sums:
            sums[n] += numbers.get(n, 0)
    return count > 1 and any(math.isclose(sums[n], total, abs_tol=count * _ROUNDING) for n, total in totals.items())


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(amount(cell)))


def _numbers(cells: list[str], converters: Sequence[Converter | None]) -> dict[int, float]:
    values = (convert and convert(cell.strip()) for convert, cell in zip(converters, cells, strict=False))
    return {n: value for n, value in enumerate(values) if isinstance(value, int | float)}
