"""Search options as they are written on the command line and in a URL."""

from collections.abc import Callable, Iterable
from typing import Any

from searchstore.errors import QueryError
from searchstore.query.boosts import Boost, Popularity, Recency
from searchstore.query.facets import Facet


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


def parse_match(written: str) -> str | float:
    try:
        return float(written)
    except ValueError:
        return written


def parse_boost(written: str) -> Boost:
    kind, _, rest = written.partition(":")
    try:
        key, settings = _with_settings(rest, weight=float, pivot=float, days=float, now=str)
        if kind.lower() == "popularity" and key:
            return Popularity(key, **settings)
        if kind.lower() == "recency" and key:
            return Recency(key, **settings)
    except ValueError, TypeError:
        pass
    raise QueryError(
        f"cannot read the boost {written!r}; write it like popularity:sold,weight=1,pivot=100 "
        "or recency:updated,days=30,weight=1"
    )


def parse_facet(written: str) -> Facet:
    try:
        key, settings = _with_settings(written, limit=int, multi=lambda _: True, ranges=_edges)
    except ValueError:
        raise QueryError(
            f"cannot read the facet {written!r}; write it like brand,limit=5,multi or price,ranges=50:100"
        ) from None
    return Facet(key, **settings)


def _edges(written: str) -> list[float]:
    return [float(each) for each in written.split(":") if each]


def _with_settings(written: str, **known: Callable[[str], Any]) -> tuple[str, dict[str, Any]]:
    """A key, and the settings after it. They are taken from the end, since a key may hold commas of its own."""
    settings: dict[str, Any] = {}
    while True:
        head, comma, last = written.rpartition(",")
        name, _, value = last.partition("=")
        if not comma or name.strip() not in known:
            return written, settings
        written = head
        settings[name.strip()] = known[name.strip()](value.strip())


def parse_selection(given: Iterable[str] | None) -> list[str] | None:
    """The keys that `--select title,price` names, or None for all."""
    return [key.strip() for each in given or () for key in each.split(",")] or None
