"""Decides, from all its cells, whether a column holds truth values, dates or numbers, and how those are written."""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import NamedTuple

from searchstore.documents import INTEGERS
from searchstore.readers.dates import DateSurvey, iso_date

type Converter = Callable[[str], int | float | str | None]
"""It gives None for a cell that it cannot read."""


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
        plain = plain.replace(self.point, ".")
        number = float(plain)
        return number if len(plain) < 16 or Decimal(repr(number)) == Decimal(plain) else None


def _style(point: str, groups: str = "") -> Style:
    grouped = rf"|[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+" if groups else ""
    fraction = rf"\{point}(?P<decimals>\d+)|(?:\{point}\d+)?[eE][-+]\d\d"
    return Style(point, groups, re.compile(rf"-?(?:0|[1-9]\d*{grouped}|(?=\.\d))(?P<fraction>{fraction})?", re.ASCII))


PLAIN = _style(".")
_GROUPED = _style(".", ",'\u00a0\u202f")
_CONTINENTAL = _style(",", ".\u00a0\u202f")
_DIGIT = re.compile(r"\d")
_VERSION = re.compile(r"version|\bver\b|release|section|버전", re.IGNORECASE)
_VERSIONS_AMONG = 30
_DATED = re.compile(
    r"(?:\b|_)(?i:date|datum|added|created|updated|modified|published|due)(?:\b|_|At)|[a-z]Date|날짜|일자|[가-힣]{2}일$|日期|日付"
)
_DAY_COUNTS = range(20_000, 60_000)
"""A spreadsheet keeps the dates from 1954 to 2064 as these numbers, and saves them so if they lose their format."""
_NUMBER_LIKE = re.compile(r"\W{0,3}\d[\d.,' ]*[\W원]{0,3}")
_CURRENCY = re.compile(r"(?:^|(?<=^-))[$€£¥₩￦\\원]\s*|\s{0,3}[$€£¥₩￦\\원]$")
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，－−＄￥", "0123456789.,--$¥")
_SAME_CURRENCY = str.maketrans("￦\\원", "₩₩₩")
_TRUTHS = {"true": True, "false": False}


def amount(cell: str) -> str:
    """`$19.90` as `19.90`. In CP949 the won sign is a backslash."""
    cell = cell.strip()
    return _CURRENCY.sub("", cell if cell.isascii() else cell.translate(_FULL_WIDTH))


def truth(cell: str) -> bool | None:
    return _TRUTHS.get(cell.strip().lower())


TEXT = "text"
BOOLEAN = "boolean"
NUMBER = "number"
_NUMBER_TYPES = {"number with a decimal point": _GROUPED, "number with a decimal comma": _CONTINENTAL}


def converter(type_: str | None) -> Converter | None:
    """What reads the cells of a column of this type. Text needs nothing."""
    if type_ is None or type_ == TEXT:
        return None
    if type_ == BOOLEAN:
        return truth
    if type_.startswith(NUMBER):
        style = _NUMBER_TYPES.get(type_, _GROUPED)
        return lambda cell: style.read(amount(cell))
    return partial(iso_date, type_.removeprefix("date "))


class KnownColumn:
    """A column that keeps the type which it had when it was first read."""

    def __init__(self, type_: str) -> None:
        self._type = type_
        self._convert = converter(type_)
        self._obstacle = ""

    def see(self, cell: str) -> None:
        if self._convert and not self._obstacle and _DIGIT.search(cell) and self._convert(cell.strip()) is None:
            self._obstacle = cell

    def verdict(self) -> tuple[str | None, str]:
        return self._type, self._obstacle and f"keeps its type, and as text the cells such as {self._obstacle[:60]}"


class ColumnSurvey:
    def __init__(self, name: str, delimiter: str, insisted: bool, date_order: str | None) -> None:
        """`insisted` is whether the user says that the column holds numbers."""
        self._styles = [PLAIN, _GROUPED] if delimiter == "," else [PLAIN, _GROUPED, _CONTINENTAL]
        self._points_are_usual = delimiter != ";"
        self._insisted = insisted
        self._numbers = self._words = self._truths = 0
        self._named_version = bool(_VERSION.search(name))
        self._may_count_days = bool(_DATED.search(name))
        self._decimals: dict[str, set[str]] = {}
        self._obstacle = self._ambiguous = ""
        self._dates = DateSurvey(date_order)
        self._currencies: set[str] = set()

    def see(self, cell: str) -> None:
        if self._dates.is_possible and _DIGIT.search(cell):
            self._dates.see(cell.strip())
        written = cell
        cell = amount(written) if self._styles else ""
        if not cell:
            return
        if cell != written and (sign := _CURRENCY.search(written.strip())):
            self._currencies.add(sign[0].strip().translate(_SAME_CURRENCY))
        if not _DIGIT.search(cell):
            self._words += 1  # Such as n/a. It stays as it is, beside the numbers.
            self._truths += truth(cell) is not None
            return
        readings = {style: number for style in self._styles if (number := style.read(cell)) is not None}
        if self._insisted and not readings:
            self._obstacle = self._obstacle or cell
            return
        self._styles = list(readings)
        if not readings:
            self._obstacle = cell if self._numbers > self._words or _NUMBER_LIKE.fullmatch(cell) else ""
            return
        self._numbers += 1
        self._may_count_days = self._may_count_days and any(int(each) in _DAY_COUNTS for each in readings.values())
        if len({*readings.values()}) > 1:
            self._ambiguous = cell  # Such as 1,234, unless another cell settles it.
        whole, _, decimals = cell.partition(".")
        if self._styles[0] is PLAIN and decimals.isdigit() and self._numbers <= _VERSIONS_AMONG and not self._insisted:
            kinds = self._decimals.setdefault(whole, set())
            kinds.add("short" if len(decimals) == 1 else "padded" if decimals.endswith("0") else "")
            if "padded" in kinds and ("short" in kinds or self._named_version):  # 1.10 beside 1.9 is a version.
                self._styles = []
                self._obstacle = f"{cell}, which looks like a version"

    def verdict(self) -> tuple[str | None, str]:
        """The column's type, or None if it is empty, and what the user should know about that."""
        if self._insisted:
            usual = _GROUPED if self._points_are_usual else _CONTINENTAL
            style = usual if usual in self._styles else self._styles[0]
            unread = self._obstacle and f"keeps as text the cells that are no numbers, such as {self._obstacle[:60]}"
            return self._number_type(style), unread
        if self._styles and not self._numbers and not self._words:
            return None, ""
        if self._styles and not self._numbers and self._truths == self._words:
            return BOOLEAN, "was read as true and false; --string overrides this"
        order, remark = self._dates.verdict()
        if order or remark:
            return f"date {order}" if order else TEXT, remark
        detected, remark = self._detected()
        if remark:
            remark += f"; --{'string' if detected else 'number'} overrides this"
        elif detected and self._may_count_days:
            remark = "was read as numbers, which look like a spreadsheet's dates; if so, save them formatted as dates"
        return self._number_type(detected) if detected else TEXT, remark

    def _number_type(self, style: Style) -> str:
        """Whole numbers leave open how a fraction would be written."""
        if {PLAIN, _CONTINENTAL} <= {*self._styles} and not self._ambiguous:
            return NUMBER
        return f"number with a decimal {'comma' if style is _CONTINENTAL else 'point'}"

    def _detected(self) -> tuple[Style | None, str]:
        if not self._styles:
            return None, self._obstacle and f"stays text, because of {self._obstacle[:60]}"
        if not self._numbers or self._numbers < self._words:
            return None, "stays text, because most of it is words" if 4 * self._numbers > self._words else ""
        if len(self._currencies) > 1:
            return None, f"stays text, because it mixes {' and '.join(sorted(self._currencies))}"
        style = self._styles[0]
        ambiguous = self._ambiguous and len({each.read(self._ambiguous) for each in self._styles}) > 1
        if ambiguous and not (style is PLAIN and self._points_are_usual):
            return None, f"stays text, because {self._ambiguous!r} can be read as two different numbers"
        unusual = ambiguous or style is not PLAIN or self._currencies
        return style, f"was read as numbers, written like {''.join(self._currencies)}{style.example}" if unusual else ""
