"""The options of a search, checked."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple, TypedDict, cast

from searchstore import limits
from searchstore.errors import QueryError
from searchstore.models import Model, choose_model
from searchstore.query.filters import Filter, Where, checked_key, parse_expressions, parse_filter


class SearchOptions(TypedDict, total=False):
    """The keywords that `search` takes. docs/searching.md says what each does."""

    limit: int
    offset: int
    model: Model | None
    match: Literal["any", "all"]
    syntax: bool
    prefix: bool
    fuzzy: bool
    where: Where | None
    min_score: float | None
    count: bool
    facets: Sequence[str] | None
    sort: str | None
    weights: Mapping[str, float] | None
    collapse: str | None
    exhaustive: bool


class Order(NamedTuple):
    key: str
    descending: bool = False


@dataclass(slots=True)
class Request:
    limit: int = 10
    offset: int = 0
    model: Model | None = None
    match: Literal["any", "all"] = "any"
    syntax: bool = False
    prefix: bool = False
    fuzzy: bool = False
    where: Where | None = None
    min_score: float | None = None
    count: bool = False
    facets: Sequence[str] | None = None
    sort: Order | None = None
    weights: Mapping[str, float] | None = None
    collapse: str | None = None
    exhaustive: bool = False
    filter: Filter | None = None
    """`where`, parsed."""

    @classmethod
    def of(cls, options: SearchOptions) -> "Request":
        request = cls()
        for name, value in options.items():
            if name not in _CHECKS:
                raise QueryError(f"unknown option {name!r}; there are {', '.join(sorted(_CHECKS))}")
            setattr(request, name, _CHECKS[name](value))
        if request.where is not None:
            request.filter = parse_filter(request.where)
        return request


def written_options(
    default: Callable[[], Model],
    *,
    model: str | None = None,
    k1: float | None = None,
    b: float | None = None,
    where: Iterable[str] = (),
    weight: Iterable[str] = (),
    facet: Iterable[str] = (),
    plain: bool = False,
    **same: Any,
) -> SearchOptions:
    """Options as a command line or a URL gives them. Syntax is on there, since both show what it excluded."""
    parsed = {
        "model": None if (model, k1, b) == (None, None, None) else choose_model(default(), model, k1, b),
        "where": parse_expressions(where),
        "weights": parse_weights(weight) or None,
        "facets": list(facet),
        "syntax": not plain,
    }
    return cast(SearchOptions, same | parsed)


def parse_weights(written: Iterable[str]) -> dict[str, float]:
    """From `title=2`, or `title` for a weight of 1."""
    weights = {}
    for each in written:
        name, _, weight = each.rpartition("=") if "=" in each else (each, "", "1")
        try:
            weights[name] = float(weight)
        except ValueError:
            raise QueryError(f"cannot read {each!r}; write a field and its weight like title=2") from None
    return weights


def checked_count(name: str, highest: int, value: object) -> int:
    if not isinstance(value, int) or not 0 <= value <= highest:
        raise QueryError(f"{name} must be a whole number from 0 to {highest:,}, not {value!r}")
    return value


def _match(value: object) -> object:
    if value not in ("any", "all"):
        raise QueryError(f'match must be "any" or "all", not {value!r}')
    return value


def _model(value: object) -> Model:
    if not isinstance(value, Model):
        raise QueryError(f"model must be BM25(…) or TfIdf(), not {value!r}")
    return value


def _min_score(value: object) -> float:
    if not (isinstance(value, int | float) and math.isfinite(value)):
        raise QueryError(f"min_score must be a finite number, not {value!r}")
    return value


def _order(value: object) -> Order:
    if not isinstance(value, str) or value == "-":
        raise QueryError(f'sort takes one key, such as "price" or "-price", not {value!r}')
    return Order(checked_key(value.removeprefix("-")), value.startswith("-"))


def _keys(value: object) -> list[str]:
    return [*map(checked_key, value if isinstance(value, Iterable) and not isinstance(value, str) else [value])]


def _weights(value: object) -> Mapping[str, float]:
    if not isinstance(value, Mapping):
        raise QueryError(f'weights must be given by field name, such as {{"title": 5}}, not {value!r}')
    for name, weight in value.items():
        if not isinstance(weight, int | float) or not (weight == 0 or 1 / limits.WEIGHT <= weight <= limits.WEIGHT):
            raise QueryError(f"the weight of {name!r} must be a number from 0 to {limits.WEIGHT:,}, not {weight!r}")
    return value


def _optional(check: Callable[[object], object]) -> Callable[[object], object]:
    return lambda value: None if value is None else check(value)


_CHECKS: dict[str, Callable[[object], object]] = {
    "limit": partial(checked_count, "limit", limits.HITS),
    "offset": partial(checked_count, "offset", 2**32),
    "model": _optional(_model),
    "match": _match,
    "where": lambda where: where,
    "min_score": _optional(_min_score),
    "facets": lambda value: _keys(value) if value else None,
    "weights": _optional(_weights),
    "sort": lambda value: None if value in (None, "") else _order(value),
    "collapse": _optional(checked_key),
    **dict.fromkeys(["syntax", "prefix", "fuzzy", "count", "exhaustive"], bool),
}
