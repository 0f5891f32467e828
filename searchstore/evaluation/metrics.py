"""The measures, as trec_eval defines them. A grade of 1 or more is relevant, and nDCG's gain is the grade."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from searchstore.errors import QueryError

DEFAULT_METRICS = ("RR@10", "P@10", "R@100", "AP", "nDCG@10")
FULL_DEPTH = 1_000
"""How far a measure with no cut-off looks."""


def _reciprocal_rank(grades: list[int], ideal: list[int], depth: int) -> float:
    return next((1 / rank for rank, grade in enumerate(grades, 1) if grade), 0.0)


def _precision(grades: list[int], ideal: list[int], depth: int) -> float:
    return sum(map(bool, grades)) / depth


def _recall(grades: list[int], ideal: list[int], depth: int) -> float:
    return sum(map(bool, grades)) / len(ideal)


def _average_precision(grades: list[int], ideal: list[int], depth: int) -> float:
    return sum(_precisions(grades)) / len(ideal)


def _ndcg(grades: list[int], ideal: list[int], depth: int) -> float:
    found, best = (
        sum(grade / math.log2(rank) for rank, grade in enumerate(each[:depth], 2)) for each in (grades, ideal)
    )
    return found / best


def _precisions(grades: list[int]) -> list[float]:
    """The precision at each relevant hit."""
    return [found / rank for found, rank in enumerate((rank for rank, grade in enumerate(grades, 1) if grade), 1)]


_MEASURES = {"RR": _reciprocal_rank, "P": _precision, "R": _recall, "AP": _average_precision, "nDCG": _ndcg}
_NAMES = {name.lower(): name for name in _MEASURES} | {"mrr": "RR", "map": "AP", "precision": "P", "recall": "R"}


class Metric(NamedTuple):
    name: str
    depth: int
    measure: Callable[[list[int], list[int], int], float]

    def score(self, ranked: Sequence[str], judged: Mapping[str, int]) -> float:
        ideal = sorted((grade for grade in judged.values() if grade > 0), reverse=True)
        return self.measure(_grades(ranked[: self.depth], judged), ideal, self.depth) if ideal else 0.0


def parse_metric(text: str) -> Metric:
    match = re.fullmatch(r"([a-z]+)(?:@([1-9]\d{0,4}))?", text.strip().lower())
    if not match or match[1] not in _NAMES:
        raise QueryError(
            f"unknown metric {text!r}; there are {', '.join(_MEASURES)}, each with any cut-off, as in nDCG@10"
        )
    name = _NAMES[match[1]]
    return Metric(f"{name}@{match[2]}" if match[2] else name, int(match[2] or FULL_DEPTH), _MEASURES[name])


def interpolated_precision(ranked: Sequence[str], judged: Mapping[str, int]) -> list[float]:
    """The best precision at or past a recall of 0, 0.1, … 1."""
    precisions = _precisions(_grades(ranked, judged))
    relevant = sum(grade > 0 for grade in judged.values())
    return [max(precisions[max(0, math.ceil(tenths * relevant / 10) - 1) :], default=0.0) for tenths in range(11)]


def _grades(ranked: Sequence[str], judged: Mapping[str, int]) -> list[int]:
    return [max(0, judged.get(id_, 0)) for id_ in ranked]
