"""Dates as spreadsheets write them, turned into ISO dates, which sort and compare rightly."""

import datetime
import re

_TIME = r"(?:[ T]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))? ?(?P<half>[AaPp][Mm])?)?"
_ORDERS = {
    "ymd": re.compile(rf"(?P<year>\d{{4}})[/.년-] ?(?P<month>\d\d?)[/.월-] ?(?P<day>\d\d?)[.일]?{_TIME}"),
    "dmy": re.compile(rf"(?P<day>\d\d?)[/.-] ?(?P<month>\d\d?)[/.-] ?(?P<year>\d{{4}}){_TIME}"),
    "mdy": re.compile(rf"(?P<month>\d\d?)[/-](?P<day>\d\d?)[/-](?P<year>\d{{4}}){_TIME}"),
}
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_NAMED_MONTH = re.compile(
    rf"(\d\d?)?[ -]?({'|'.join(_MONTHS)})[a-z]{{0,6}}\.?[ -](?:(\d\d?),? )?(\d{{4}})", re.IGNORECASE
)
_SHORT_YEAR = re.compile(r"\d\d?/\d\d?/\d\d")


def iso_date(order: str, cell: str) -> str | None:
    named = _NAMED_MONTH.match(cell)
    if named and bool(named[1]) != bool(named[3]):  # 31 Jan 2024, or January 31, 2024.
        cell = f"{named[4]}-{_MONTHS.index(named[2].lower()) + 1}-{named[1] or named[3]}{cell[named.end() :]}"
    match = _ORDERS[order].fullmatch(cell)
    if not match:
        return None
    year, month, day, hour, minute, second = (
        int(match[name] or 0) for name in ("year", "month", "day", "hour", "minute", "second")
    )
    hour = hour % 12 + 12 * (match["half"].lower() == "pm") if match["half"] else hour
    try:
        moment = datetime.datetime(year, month, day, hour, minute, second)
    except ValueError:
        return None
    return moment.isoformat() if match["hour"] else moment.date().isoformat()


class DateSurvey:
    """Keeps the orders of day and month in which all the cells so far are dates."""

    def __init__(self, order: str | None) -> None:
        self._orders = ["ymd", order] if order else list(_ORDERS)
        self._example = self._ambiguous = self._short = ""

    @property
    def is_possible(self) -> bool:
        return bool(self._orders)

    def see(self, cell: str) -> None:
        if self._orders:
            readings = {order: date for order in self._orders if (date := iso_date(order, cell))}
            self._orders = list(readings)
            self._example = self._example or ("" if cell[:10] in {date[:10] for date in readings.values()} else cell)
            self._ambiguous = cell if len({*readings.values()}) > 1 else self._ambiguous
            self._short = cell if _SHORT_YEAR.fullmatch(cell) else ""

    def verdict(self) -> tuple[str | None, str]:
        """The order, if the column holds dates that are not yet ISO, and what the user should know."""
        if self._short:
            return None, f"stays text, because {self._short!r} has no full year; save it with one"
        if not self._orders or not self._example:
            return None, ""
        if self._orders[1:] and self._ambiguous:
            return None, f"stays text, because {self._ambiguous!r} can be read as two dates; give --dates dmy or mdy"
        return self._orders[0], f"was read as dates, {self._example} as {iso_date(self._orders[0], self._example)}"
