"""The ranking formulas.

A term's score is `idf × gain`. Both are written with plain operators and `ln`, so the same line evaluates on floats
and on SQL columns, and the gain on NumPy arrays too.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

import sqlalchemy as sa

from searchstore.errors import QueryError

type Variant = Literal["lucene", "atire", "robertson", "l", "plus"]

MAX_PARAMETER = 1_000


@runtime_checkable
class Model(Protocol):
    """Anything that keeps two laws, on which pruning relies.

    The gain never falls as tf rises, and it never rises with the document's length.
    """

    def idf(self, doc_freq: int, doc_count: int, /) -> float: ...

    def gain(self, tf: Any, length: Any, average_length: Any, /) -> Any: ...


class CorpusStatistics(NamedTuple):
    """All that a score takes from the other documents, apart from each term's df."""

    doc_count: int
    average_length: float
    field_averages: Mapping[int, float]
    """By field id, over the documents that have the field."""


def _bm25_idf(doc_freq: Any, doc_count: Any, ln: Callable[[Any], Any] = math.log) -> Any:
    return ln(1 + (doc_count - doc_freq + 0.5) / (doc_freq + 0.5))


def check_number(name: str, value: object, highest: float = MAX_PARAMETER) -> None:
    if not isinstance(value, int | float) or not 0 <= value <= highest:
        raise QueryError(f"{name} must be a number from 0 to {highest:,}, not {value!r}")


@dataclass(frozen=True)
class BM25F:
    """BM25 in which each field's tf is held back by that field's own length, with two rewards.

    `together` rewards query words that stand together, and `exact` a field that is exactly the query.
    """

    k1: float = 1.2
    b: float = 0.75
    together: float = 0.2
    exact: float = 1.0

    name = "bm25f"
    idf = staticmethod(_bm25_idf)

    def __post_init__(self) -> None:
        for name, value in parameters(self).items():
            check_number(name, value, 1 if name == "b" else MAX_PARAMETER)

    def normalized(self, tf: Any, field_length: Any, field_average: Any) -> Any:
        """One field's part in the tf that `gain` is given."""
        return tf / (1 - self.b + self.b * field_length / field_average)

    def gain(self, tf: Any, length: Any, average_length: Any) -> Any:
        return tf * (self.k1 + 1) / (tf + self.k1)


def _at_least_zero(value: Any) -> Any:
    """It takes a number or a SQL column."""
    return max(0.0, value) if isinstance(value, float) else (value + sa.func.abs(value, type_=sa.Double)) / 2


class _Variant(NamedTuple):
    name: str
    idf: Callable[..., Any]


_VARIANTS = {
    "lucene": _Variant("bm25", _bm25_idf),
    "atire": _Variant("atire", lambda df, n, ln: ln(n / df)),
    "robertson": _Variant("robertson", lambda df, n, ln: _at_least_zero(ln((n - df + 0.5) / (df + 0.5)))),
    "l": _Variant("bm25l", lambda df, n, ln: ln((n + 1) / (df + 0.5))),
    "plus": _Variant("bm25plus", lambda df, n, ln: ln((n + 1) / df)),
}


@dataclass(frozen=True)
class BM25:
    """`k1` sets how slowly repeats of a term saturate, and `b` how much a long document is held back."""

    k1: float = 1.2
    b: float = 0.75
    variant: Variant = "lucene"

    def __post_init__(self) -> None:
        if self.variant not in _VARIANTS:
            raise QueryError(f"unknown BM25 variant {self.variant!r}; choose from {', '.join(_VARIANTS)}")
        check_number("k1", self.k1)
        check_number("b", self.b, 1)

    @property
    def name(self) -> str:
        return _VARIANTS[self.variant].name

    def idf(self, doc_freq: Any, doc_count: Any, ln: Callable[[Any], Any] = math.log) -> Any:
        return _VARIANTS[self.variant].idf(doc_freq, doc_count, ln)

    def gain(self, tf: Any, length: Any, average_length: Any) -> Any:
        k1 = self.k1
        norm = 1 - self.b + self.b * length / average_length
        if self.variant == "l":
            shifted = tf / norm + 0.5
            return (k1 + 1) * shifted / (k1 + shifted)
        saturated = tf * (k1 + 1) / (tf + k1 * norm)
        return saturated + 1 if self.variant == "plus" else saturated


@dataclass(frozen=True)
class TfIdf:
    """The term's share of the document, times ln(N/df)."""

    name = "tfidf"

    def idf(self, doc_freq: Any, doc_count: Any, ln: Callable[[Any], Any] = math.log) -> Any:
        return ln(doc_count / doc_freq)

    def gain(self, tf: Any, length: Any, average_length: Any) -> Any:
        return tf / length


BUILT_IN = (BM25F, BM25, TfIdf)


def name_of(model: Model) -> str:
    return str(getattr(model, "name", "")) if type(model) in BUILT_IN else type(model).__name__


def parameters(model: Model) -> dict[str, float]:
    names = [each.name for each in fields(model) if each.name != "variant"] if isinstance(model, BUILT_IN) else []
    return {name: getattr(model, name) for name in names}


def as_json(model: Model) -> dict[str, Any]:
    return {"name": name_of(model), **{name: float(value) for name, value in parameters(model).items()}}


_BY_NAME: dict[str, Any] = {
    "bm25f": BM25F(),
    **{each.name: BM25(variant=variant) for variant, each in _VARIANTS.items()},  # type: ignore[arg-type]
    "tfidf": TfIdf(),
}
MODEL_NAMES = tuple(_BY_NAME)


def choose_model(default: Model, name: str | None = None, **given: float | None) -> Model:
    """The model that a command or a request names. What it leaves out comes from `default`."""
    name = name or name_of(default)
    named = _BY_NAME.get(name)
    if named is None:
        raise QueryError(f"unknown model {name!r}; choose from {', '.join(MODEL_NAMES)}")
    known = parameters(named)
    chosen = {key: value for key, value in given.items() if value is not None}
    if unknown := sorted(chosen.keys() - known.keys()):
        raise QueryError(f"{name} has no parameter {unknown[0]}; it has {', '.join(known) or 'no parameters'}")
    inherited = {key: value for key, value in parameters(default).items() if key in known}
    model: Model = type(named)(**vars(named) | inherited | chosen)
    return model


def describe(model: Model) -> str:
    """The name, k1 and b, and any other parameter that is not as usual."""
    usual = parameters(BM25F())
    shown = {name: value for name, value in parameters(model).items() if name in ("k1", "b") or value != usual[name]}
    return ", ".join([name_of(model), *(f"{name} = {value:g}" for name, value in shown.items())])
