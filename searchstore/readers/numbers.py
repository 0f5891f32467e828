"""Decides, from all its cells, whether a column of a table holds numbers and how they are written."""

import re
from decimal import Decimal
from typing import NamedTuple

from searchstore.documents import INTEGERS


class Style(NamedTuple):
    point: str
    groups: str
    pattern: re.Pattern[str]

    def read(self, cell: str) -> int | float | None:
        """None unless the number keeps all that the cell says, which 007 or twenty digits would not."""
        if len(cell) > 40 or not (match := self.pattern.fullmatch(cell)):
            return None
        plain = re.sub(f"[{self.groups}]", "", cell) if self.groups else cell
        if not match["fraction"]:
            return int(plain) if int(plain) in INTEGERS and plain != "-0" else None
        number = float(plain := plain.replace(self.point, "."))
        return number if len(plain) < 16 or Decimal(repr(number)) == Decimal(plain) else None


def _style(point: str, groups: str = "") -> Style:
    grouped = rf"|[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+" if groups else ""
    fraction = rf"\{point}(?P<decimals>\d+)|(?:\{point}\d+)?[eE][-+]\d\d"
    return Style(point, groups, re.compile(rf"-?(?:0|[1-9]\d*{grouped})(?P<fraction>{fraction})?", re.ASCII))


PLAIN = _style(".")
_GROUPED = _style(".", ",'\u00a0\u202f")
_CONTINENTAL = _style(",", ".\u00a0\u202f")
_DIGIT = re.compile(r"\d")
_NUMBER_LIKE = re.compile(r"\W{0,3}\d[\d.,' ]*\W{0,3}")


class ColumnSurvey:
    def __init__(self, commas_may_be_points: bool) -> None:
        self._styles = [PLAIN, _GROUPED, _CONTINENTAL][: 2 + commas_may_be_points]
        self._numbers = self._words = 0
        self._fewest_decimals, self._most_padded = 99, 0
        self.obstacle = ""
        """The first cell that made a column that looks numeric stay text."""

    def see(self, cell: str) -> None:
        if not self._styles or not (cell := cell.strip()):
            return
        if not _DIGIT.search(cell):
            self._words += 1  # Such as n/a. It stays as it is, beside the numbers.
            return
        self._styles = [style for style in self._styles if style.read(cell) is not None]
        if not self._styles:
            self.obstacle = cell if self._numbers > self._words or _NUMBER_LIKE.fullmatch(cell) else ""
            return
        self._numbers += 1
        if self._styles[0] is PLAIN and (decimals := cell.partition(".")[2]).isdigit():
            self._fewest_decimals = min(self._fewest_decimals, len(decimals))
            self._most_padded = max(self._most_padded, len(decimals) * decimals.endswith("0"))
            if self._most_padded > self._fewest_decimals:  # 1.10 beside 1.9 is a version.
                self._styles, self.obstacle = [], cell
        elif self._styles[0] is not PLAIN and len(self._styles) > 1:
            self.obstacle = cell  # 1,234 can be read two ways, unless a later cell settles it.

    @property
    def style(self) -> Style | None:
        decided = len(self._styles) == 1 or self._styles[:1] == [PLAIN]
        return self._styles[0] if decided and self._numbers and self._numbers >= self._words else None
