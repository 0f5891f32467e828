"""The options of a search. Each is declared once here, for the library, the command line and HTTP."""

import json
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, cast, get_type_hints

from searchstore import limits
from searchstore.documents import as_vector
from searchstore.errors import QueryError
from searchstore.models import MODEL_NAMES, Model, check_number, choose_model
from searchstore.query.boosts import Boost, Popularity, Recency
from searchstore.query.facets import Facet
from searchstore.query.filters import Where, checked_key, parse_expressions
from searchstore.query.written import parse_boost, parse_facet, parse_match, parse_weights
from searchstore.semantic.reranker import Reranker

Purpose = Literal["matching", "scoring", "paging", "local"]
"""An option that is `local` loads a model, which no client of a server may ask for."""


class Parameter(NamedTuple):
    """How an option, or a part of one, is written on the command line and in a URL."""

    name: str
    type: type
    help: str
    metavar: str | None = None
    repeatable: bool = False


class Option(NamedTuple):
    default: Any
    check: Callable[[Any], Any]
    """Returns the value in its one form, or raises a QueryError."""
    stage: Purpose
    parameters: tuple[Parameter, ...] = ()
    read: Callable[..., Any] | None = None
    """Makes the value from those of the parameters. Without it, the one parameter is the value."""


def checked_count(name: str, highest: int, value: object) -> int:
    if not isinstance(value, int) or not 0 <= value <= highest:
        raise QueryError(f"{name} must be a whole number from 0 to {highest:,}, not {value!r}")
    return value


def _match(value: object) -> object:
    if value not in ("any", "all", "most") and not (type(value) in (int, float) and 0 <= cast(float, value) <= 1):
        raise QueryError(f'match must be "any", "all", "most" or a share from 0 to 1, not {value!r}')
    return value


def _model(value: object) -> Model:
    if isinstance(value, type) or not (hasattr(value, "idf") and hasattr(value, "gain")):
        raise QueryError(f"model must be BM25F(…), BM25(…), TfIdf() or an object with idf and gain, not {value!r}")
    return cast(Model, value)


def _min_score(value: object) -> float:
    if not (isinstance(value, int | float) and math.isfinite(value)):
        raise QueryError(f"min_score must be a finite number, not {value!r}")
    return value


def _meaning(value: float) -> float:
    check_number("meaning", value, 1)
    return value


def _vector(value: object) -> list[float]:
    vector = as_vector(value)
    if vector is None:
        raise QueryError(f"vector must be a list of finite numbers, not {value!r:.60}")
    return vector


def _written_vector(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        return text


def _reranker(value: object) -> object:
    if not (callable(value) or (isinstance(value, str | os.PathLike) and value)):
        raise QueryError(f"rerank takes a function, or a cross-encoder's name or folder; not {value!r}")
    return value


def _sort_key(value: object) -> str:
    if not isinstance(value, str) or value in ("", "-"):
        raise QueryError(f'sort takes keys such as "price" or "-price", not {value!r}')
    return checked_key(value)


def _facet(value: object) -> Facet:
    return value if isinstance(value, Facet) else Facet(checked_key(value))


def _boost(value: object) -> Boost:
    if not isinstance(value, Popularity | Recency):
        raise QueryError(f"boost takes Popularity(…) and Recency(…), not {value!r}")
    return value


def _several[T](name: str, most: int, check: Callable[[object], T]) -> Callable[[object], list[T]]:
    """One value may stand for a list of one."""

    def checked(value: object) -> list[T]:
        values = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value] if value else []
        if len(values) > most:
            raise QueryError(f"{name} has {len(values):,} items, and the limit is {most}")
        return [*map(check, values)]

    return checked


def _weights(value: object) -> Mapping[str, float]:
    if not isinstance(value, Mapping):
        raise QueryError(f'weights must be given by field name, such as {{"title": 5}}, not {value!r}')
    for name, weight in value.items():
        if not isinstance(weight, int | float) or not (weight == 0 or 1 / limits.WEIGHT <= weight <= limits.WEIGHT):
            raise QueryError(f"the weight of {name!r} must be a number from 0 to {limits.WEIGHT:,}, not {weight!r}")
    return value


def _one(
    name: str,
    type: type,
    help: str,
    *,
    stage: Purpose,
    check: Callable[[Any], Any],
    default: Any = None,
    metavar: str | None = None,
    repeatable: bool = False,
    read: Callable[..., Any] | None = None,
) -> Option:
    """An option that is written as one parameter."""
    return Option(default, check, stage, (Parameter(name, type, help, metavar, repeatable),), read)


def _switch(stage: Purpose, name: str, help: str) -> Option:
    return _one(name, bool, help, stage=stage, check=bool, default=False)


MODEL_PARAMETERS = (
    Parameter("model", str, f"{', '.join(MODEL_NAMES)}. Default: the store's, at first bm25f.", "NAME"),
    Parameter("k1", float, "How slowly repeats of a term saturate. Default: the store's, at first 1.2."),
    Parameter("b", float, "How much length counts, from 0 to 1. Default: the store's, at first 0.75."),
    Parameter("together", float, "bm25f's reward for words that stand together. At first 0.2."),
    Parameter("exact", float, "bm25f's reward for a field that is exactly the query. At first 1."),
)


# fmt: off
class SearchOptions(TypedDict, total=False):
    """The keywords that `search` takes. docs/searching.md says more about each."""

    syntax: Annotated[bool, _one(
        "plain", bool, "Read the query as plain words, with no syntax.",
        stage="matching", check=bool, default=False, read=lambda plain: not plain)]
    match: Annotated[Literal["any", "all", "most"] | float, _one(
        "match", str, "How many of the words a hit needs: any (default), all, most, or a share such as 0.6.",
        stage="matching", check=_match, default="any", metavar="HOW", read=parse_match)]
    prefix: Annotated[bool, _switch("matching", "prefix", "The last word may be half typed.")]
    fuzzy: Annotated[bool, _switch("matching", "fuzzy", "Any word may hold a typo.")]
    model: Annotated[Model | None, Option(None, _model, "scoring", MODEL_PARAMETERS)]
    weights: Annotated[Mapping[str, float] | None, _one(
        "weight", str, "A field's weight for this search.",
        stage="scoring", check=_weights, metavar="FIELD=WEIGHT", repeatable=True, read=parse_weights)]
    boost: Annotated[Sequence[Boost] | Boost | None, _one(
        "boost", str, "Favour hits by a key, as in popularity:sold or recency:updated,days=30,weight=2.",
        stage="scoring", check=_several("boost", limits.BOOSTS, _boost), default=(), metavar="KIND:KEY",
        repeatable=True, read=lambda given: [*map(parse_boost, given)])]
    meaning: Annotated[float | None, _one(
        "meaning", float, "With an embedder: from 0, words alone, to 1, meaning alone.",
        stage="scoring", check=_meaning)]
    vector: Annotated[Sequence[float] | None, _one(
        "vector", str, "The query's own vector, as a JSON array.",
        stage="scoring", check=_vector, metavar="JSON", read=_written_vector)]
    rerank: Annotated[Reranker | None, _one(
        "rerank", str, "Reorder the best hits with this ONNX cross-encoder.",
        stage="local", check=_reranker, metavar="MODEL")]
    where: Annotated[Where | None, _one(
        "where", str, "A filter, such as 'price<=200', tags=audio, or JSON.",
        stage="scoring", check=lambda where: where, metavar="EXPR", repeatable=True, read=parse_expressions)]
    min_score: Annotated[float | None, _one(
        "min_score", float, "Drop hits that score less.",
        stage="scoring", check=_min_score)]
    limit: Annotated[int, _one(
        "limit", int, "How many hits to show; `search` takes -n too. Default: 10.",
        stage="paging", check=partial(checked_count, "limit", limits.HITS), default=10, metavar="N")]
    offset: Annotated[int, _one(
        "offset", int, "How many hits to skip.",
        stage="paging", check=partial(checked_count, "offset", 2**32), default=0, metavar="N")]
    count: Annotated[bool, Option(False, bool, "paging")]
    facets: Annotated[Sequence[str | Facet] | None, _one(
        "facet", str,
        "Count a key's values over all matches, as in tags or brand,limit=5,multi or price,ranges=50:100.",
        stage="paging", check=_several("facets", limits.FACETS, _facet), default=(), metavar="KEY", repeatable=True,
        read=lambda given: [*map(parse_facet, given)])]
    sort: Annotated[Sequence[str] | str | None, _one(
        "sort", str, "Order by a key instead of by score; - descends.",
        stage="paging", check=_several("sort", limits.SORT_KEYS, _sort_key), default=(), metavar="[-]KEY",
        repeatable=True, read=lambda given: [*filter(None, given)])]
    collapse: Annotated[str | None, _one(
        "collapse", str, "Show the best hit for each value of a key.",
        stage="paging", check=checked_key, metavar="KEY")]
    exhaustive: Annotated[bool, _switch("paging", "exhaustive", "Score every match. The results are the same.")]
# fmt: on


OPTIONS: dict[str, Option] = {
    name: hint.__metadata__[0] for name, hint in get_type_hints(SearchOptions, include_extras=True).items()
}
_DEFAULTS = {name: option.default for name, option in OPTIONS.items()}

Options = Mapping[str, Any]
"""Every option, checked and in its one form."""


def checked_options(given: Mapping[str, Any]) -> Options:
    options = _DEFAULTS.copy()
    for name, value in given.items():
        if name not in OPTIONS:
            raise QueryError(f"unknown option {name!r}; there are {', '.join(sorted(OPTIONS))}")
        if value is not None or _DEFAULTS[name] is not None:
            options[name] = OPTIONS[name].check(value)
    if options["rerank"] and options["sort"]:
        raise QueryError("rerank and sort each decide the order; give one of them")
    return options


def parameters_of(*stages: Purpose) -> list[Parameter]:
    return [each for option in OPTIONS.values() if option.stage in stages for each in option.parameters]


def written_options(default_model: Callable[[], Model], given: Mapping[str, Any]) -> SearchOptions:
    """Options from the parameters of a command or a URL. Syntax is on there, since both show what it excluded."""
    options: dict[str, Any] = {"model": written_model(default_model, given)}
    for name, option in OPTIONS.items():
        if len(option.parameters) == 1 and (value := given.get(option.parameters[0].name)) is not None:
            options[name] = option.read(value) if option.read else value
    return cast(SearchOptions, options)


def written_model(default: Callable[[], Model], given: Mapping[str, Any]) -> Model | None:
    chosen = {each.name: given[each.name] for each in MODEL_PARAMETERS if given.get(each.name) is not None}
    return choose_model(default(), chosen.pop("model", None), **chosen) if chosen else None
