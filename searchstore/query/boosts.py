"""Boosts multiply a match's score by a factor that comes from one of its values.

Like a model's gain, each formula evaluates on floats, on NumPy arrays and on SQL columns.
"""

import datetime
from dataclasses import dataclass
from typing import Any

from searchstore.documents import as_time
from searchstore.errors import QueryError
from searchstore.models import check_number
from searchstore.query.filters import checked_key

DAY_SECONDS = 86_400
_HIGHEST = 1e18


@dataclass(frozen=True)
class Popularity:
    """1 + weight · v/(v + pivot), for the number v under `key`. The default pivot is the median of those above 0."""

    key: str
    weight: float = 1
    pivot: float | None = None

    def __post_init__(self) -> None:
        checked_key(self.key)
        check_number("a boost's weight", self.weight)
        if self.pivot is not None:
            _check_positive("pivot", self.pivot)

    @staticmethod
    def factor(amount: Any, weight: Any, pivot: Any) -> Any:
        return 1 + weight * amount / (amount + pivot)


@dataclass(frozen=True)
class Recency:
    """1 + weight · days/(days + age), for the ISO date or time under `key`. A time with no zone counts as UTC."""

    key: str
    days: float
    weight: float = 1
    now: datetime.date | str | float | None = None

    def __post_init__(self) -> None:
        checked_key(self.key)
        check_number("a boost's weight", self.weight)
        _check_positive("days", self.days)
        self.moment()

    @staticmethod
    def factor(age: Any, weight: Any, pivot: Any) -> Any:
        return 1 + weight * pivot / (pivot + age)

    def moment(self) -> float:
        """`now` in seconds since 1970. By default it is the start of this minute, so that pages agree on the scores."""
        now = datetime.datetime.now(datetime.UTC).replace(second=0, microsecond=0) if self.now is None else self.now
        if isinstance(now, int | float) and abs(now) < _HIGHEST:
            return float(now)
        time = as_time(now.isoformat() if isinstance(now, datetime.date) else str(now))
        if time is None:
            raise QueryError(f"now must be a date or a time, such as '2026-03-01', not {self.now!r}")
        return time


type Boost = Popularity | Recency


def _check_positive(name: str, value: object) -> None:
    if not isinstance(value, int | float) or not 1 / _HIGHEST <= value <= _HIGHEST:
        raise QueryError(f"{name} must be a number above 0, not {value!r}")
