"""The ranking formulas.

A term's score is `idf × gain`. The idf is one number for each term, computed in Python. The gain is written with
plain operators, so the same line evaluates on floats, on NumPy arrays and on SQL columns.

Pruning relies on two laws, which the tests hold every model to: the gain never falls as tf rises, and never rises
with the document's length.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from searchstore.errors import QueryError

Gain: TypeAlias = Callable[..., Any]
Variant: TypeAlias = Literal["lucene", "atire", "robertson", "l", "plus"]

MAX_K1 = 1_000


def _saturating(tf: Any, length: Any, average_length: Any, k1: Any, b: Any) -> Any:
    return tf * (k1 + 1) / (tf + k1 * (1 - b + b * length / average_length))


def _shifted(tf: Any, length: Any, average_length: Any, k1: Any, b: Any) -> Any:
    c = tf / (1 - b + b * length / average_length) + 0.5
    return (k1 + 1) * c / (k1 + c)


def _lifted(tf: Any, length: Any, average_length: Any, k1: Any, b: Any) -> Any:
    return _saturating(tf, length, average_length, k1, b) + 1


def _proportional(tf: Any, length: Any, average_length: Any) -> Any:
    return tf / length


_VARIANTS: dict[str, tuple[str, Callable[[int, int], float], Gain]] = {
    "lucene": ("bm25", lambda df, n: math.log(1 + (n - df + 0.5) / (df + 0.5)), _saturating),
    "atire": ("atire", lambda df, n: math.log(n / df), _saturating),
    "robertson": ("robertson", lambda df, n: max(0.0, math.log((n - df + 0.5) / (df + 0.5))), _saturating),
    "l": ("bm25l", lambda df, n: math.log((n + 1) / (df + 0.5)), _shifted),
    "plus": ("bm25plus", lambda df, n: math.log((n + 1) / df), _lifted),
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
        for name, value, highest in (("k1", self.k1, MAX_K1), ("b", self.b, 1)):
            if not isinstance(value, int | float) or not 0 <= value <= highest:
                raise QueryError(f"{name} must be a number from 0 to {highest}, not {value!r}")

    @property
    def name(self) -> str:
        return _VARIANTS[self.variant][0]

    @property
    def parameters(self) -> dict[str, float]:
        return {"k1": float(self.k1), "b": float(self.b)}

    @property
    def formula(self) -> Gain:
        return _VARIANTS[self.variant][2]

    def idf(self, doc_freq: int, doc_count: int) -> float:
        return _VARIANTS[self.variant][1](doc_freq, doc_count)

    def highest_gain(self, heaviest_field: float) -> float:
        return self.k1 + 2


@dataclass(frozen=True)
class TfIdf:
    """The term's share of the document, times ln(N/df)."""

    @property
    def name(self) -> str:
        return "tfidf"

    @property
    def parameters(self) -> dict[str, float]:
        return {}

    @property
    def formula(self) -> Gain:
        return _proportional

    def idf(self, doc_freq: int, doc_count: int) -> float:
        return math.log(doc_count / doc_freq)

    def highest_gain(self, heaviest_field: float) -> float:
        return heaviest_field


Model: TypeAlias = BM25 | TfIdf

_BY_NAME: dict[str, Any] = {name: variant for variant, (name, _, _) in _VARIANTS.items()}
MODEL_NAMES = (*_BY_NAME, "tfidf")


def gain(model: Model, tf: Any, length: Any, average_length: float) -> Any:
    return model.formula(tf, length, average_length, **model.parameters)


def choose_model(default: Model, name: str | None = None, k1: float | None = None, b: float | None = None) -> Model:
    """The model that a command or a request names. What it leaves out comes from `default`."""
    name = name or default.name
    given = {key: value for key, value in (("k1", k1), ("b", b)) if value is not None}
    if name not in MODEL_NAMES:
        raise QueryError(f"unknown model {name!r}; choose from {', '.join(MODEL_NAMES)}")
    if name != "tfidf":
        return BM25(variant=_BY_NAME[name], **default.parameters | given)
    if given:
        raise QueryError("k1 and b belong to BM25; tfidf has no parameters")
    return TfIdf()


def describe(model: Model) -> str:
    return ", ".join([model.name, *(f"{name} = {value:g}" for name, value in model.parameters.items())])
