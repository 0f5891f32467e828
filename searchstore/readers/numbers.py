"""Decides, from all its cells, whether a column of a table holds numbers and how they are written."""

import re
from decimal import Decimal
from typing import NamedTuple

from searchstore.documents import INTEGERS


class Style(NamedTuple):
    point: str
    groups: str
    pattern: re.Pattern[str]

    @property
    def example(self) -> str:
        return f"1{self.groups[:1]}234{self.point}5"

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
_VERSION = re.compile(r"version|\bver\b|release|section|버전", re.IGNORECASE)
_VERSIONS_AMONG = 30
_NUMBER_LIKE = re.compile(r"\W{0,3}\d[\d.,' ]*\W{0,3}")


class ColumnSurvey:
    def __init__(self, name: str, delimiter: str) -> None:
        self._styles = [PLAIN, _GROUPED] if delimiter == "," else [PLAIN, _GROUPED, _CONTINENTAL]
        self._points_are_usual = delimiter != ";"
        self._numbers = self._words = 0
        self._named_version = bool(_VERSION.search(name))
        self._decimals: dict[str, set[str]] = {}
        self._obstacle = self._ambiguous = ""

    def see(self, cell: str) -> None:
        if not self._styles or not (cell := cell.strip()):
            return
        if not _DIGIT.search(cell):
            self._words += 1  # Such as n/a. It stays as it is, beside the numbers.
            return
        readings = {style: number for style in self._styles if (number := style.read(cell)) is not None}
        self._styles = list(readings)
        if not readings:
            self._obstacle = cell if self._numbers > self._words or _NUMBER_LIKE.fullmatch(cell) else ""
            return
        self._numbers += 1
        if len({*readings.values()}) > 1:
            self._ambiguous = cell  # Such as 1,234, unless another cell settles it.
        whole, _, decimals = cell.partition(".")
        if self._styles[0] is PLAIN and decimals.isdigit() and self._numbers <= _VERSIONS_AMONG:
            kinds = self._decimals.setdefault(whole, set())
            kinds.add("short" if len(decimals) == 1 else "padded" if decimals.endswith("0") else "")
            if "padded" in kinds and ("short" in kinds or self._named_version):  # 1.10 beside 1.9 is a version.
                self._styles, self._obstacle = [], f"{cell}, which looks like a version"

    def insisted(self) -> Style:
        """The style to use when the user says that the column holds numbers."""
        usual = _GROUPED if self._points_are_usual else _CONTINENTAL
        return usual if usual in self._styles else (self._styles or [usual])[0]

    def verdict(self) -> tuple[Style | None, str]:
        """How the column's numbers are written, if it holds numbers, and what the user should know about that."""
        if not self._styles:
            return None, self._obstacle and f"stays text, because of {self._obstacle[:60]}"
        if not self._numbers or self._numbers < self._words:
            return None, "stays text, because most of it is words" if 4 * self._numbers > self._words else ""
        style = self._styles[0]
        ambiguous = self._ambiguous and len({each.read(self._ambiguous) for each in self._styles}) > 1
        if ambiguous and not (style is PLAIN and self._points_are_usual):
            return None, f"stays text, because {self._ambiguous!r} can be read as two different numbers"
        return (
            style,
            f"was read as numbers, written like {style.example}" if ambiguous or style is not PLAIN else "",
        )
