"""The options of a search, checked."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict, cast

from searchstore import limits
from searchstore.errors import QueryError
from searchstore.query.filters import Filter, Where, checked_key, parse_expressions, parse_filter
from searchstore.scoring import Model, choose_model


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


_OPTIONS = SearchOptions.__optional_keys__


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
    sort: str | None = None
    weights: Mapping[str, float] | None = None
    collapse: str | None = None
    exhaustive: bool = False
    filter: Filter | None = field(init=False)

    @classmethod
    def of(cls, options: SearchOptions) -> "Request":
        if not options.keys() <= _OPTIONS:
            raise QueryError(
                f"unknown option {min(options.keys() - _OPTIONS)!r}; there are {', '.join(sorted(_OPTIONS))}"
            )
        return cls(**options)

    def __post_init__(self) -> None:
        check_count("limit", self.limit, limits.HITS)
        check_count("offset", self.offset, 2**32)
        if self.match not in ("any", "all"):
            raise QueryError(f'match must be "any" or "all", not {self.match!r}')
        if self.model is not None and not isinstance(self.model, Model):
            raise QueryError(f"model must be BM25(…) or TfIdf(), not {self.model!r}")
        if self.min_score is not None and not (
            isinstance(self.min_score, int | float) and math.isfinite(self.min_score)
        ):
            raise QueryError(f"min_score must be a finite number, not {self.min_score!r}")
        if isinstance(self.facets, str):
            self.facets = [self.facets]
        for key in (self.sort, self.collapse, *(self.facets or ())):
            if key is not None:
                checked_key(key)
        if self.weights is not None:
            _check_weights(self.weights)
        self.filter = None if self.where is None else parse_filter(self.where)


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


def check_count(name: str, value: object, highest: int) -> None:
    if not isinstance(value, int) or not 0 <= value <= highest:
        raise QueryError(f"{name} must be a whole number from 0 to {highest:,}, not {value!r}")


def _check_weights(weights: object) -> None:
    if not isinstance(weights, Mapping):
        raise QueryError(f'weights must be given by field name, such as {{"title": 5}}, not {weights!r}')
    for name, weight in weights.items():
        if not isinstance(weight, int | float) or not (weight == 0 or 1 / limits.WEIGHT <= weight <= limits.WEIGHT):
            raise QueryError(f"the weight of {name!r} must be a number from 0 to {limits.WEIGHT:,}, not {weight!r}")
