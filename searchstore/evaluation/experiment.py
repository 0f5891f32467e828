"""Evaluating, comparing and tuning models on one set of judged queries."""

import re
from collections.abc import Callable, Mapping, Sequence
from copy import replace
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np

from searchstore.errors import InputError, QueryError
from searchstore.evaluation.metrics import interpolated_precision, parse_metric
from searchstore.models import BM25, BM25F, Model, name_of

type Ranked = list[tuple[str, float]]
type Ranker = Callable[[str, Mapping[str, Any], int], Ranked]
"""Takes a query, search options and a depth."""

K1_GRID = (0.6, 0.9, 1.2, 1.6, 2.0)
B_GRID = (0.3, 0.45, 0.6, 0.75, 0.9)
FOLDS = 5
_SHUFFLES = 10_000


@dataclass(frozen=True)
class Evaluation:
    """How well a ranking meets some judgments."""

    model: Model
    metrics: dict[str, float]
    """Means over the judged queries."""
    per_query: dict[str, dict[str, float]]
    run: dict[str, Ranked]
    precision_at_recall: list[float]
    """Mean interpolated precision at a recall of 0, 0.1, … 1, as far as the run goes."""
    unknown_queries: list[str]
    """Judged, but not among the queries. They are left out."""
    unjudged_queries: list[str]
    unknown_documents: list[str]
    """Judged, but not in the store. They count as missed."""
    options: Mapping[str, Any]
    """Those of the searches."""

    def p_values(self, other: Evaluation) -> dict[str, float]:
        """For each metric, a two-sided paired randomization test of the difference from `other`."""
        pairs = [(scores, other.per_query[query]) for query, scores in self.per_query.items()]
        differences = np.array([[ours[name] - theirs[name] for name in self.metrics] for ours, theirs in pairs])
        observed = np.abs(differences.sum(0)) - 1e-12
        random = np.random.default_rng(0)
        flips = (random.choice([-1.0, 1.0], (100, len(pairs))) for _ in range(_SHUFFLES // 100))
        extreme = np.sum([(np.abs(signs @ differences) >= observed).sum(0) for signs in flips], axis=0)
        return dict(zip(self.metrics, ((extreme + 1) / (_SHUFFLES + 1)).tolist(), strict=True))

    def write_run(self, path: str | Path) -> None:
        """Write a TREC run, with %20 for a space. Ties are nudged apart, or other tools would reorder them."""
        lines = []
        tag = f"searchstore-{name_of(self.model)}"
        for query, ranked in self.run.items():
            written = np.float32(np.inf)
            for rank, (id_, score) in enumerate(ranked, 1):
                written = min(np.float32(score), np.nextafter(written, np.float32(-np.inf)))
                lines.append(f"{_unspaced(query)} Q0 {_unspaced(id_)} {rank} {float(written):.9g} {tag}\n")
        try:
            Path(path).write_text("".join(lines), "utf-8")
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error


def _unspaced(id_: str) -> str:
    return re.sub(r"\s", lambda space: quote(space[0]), id_)


class Grid(NamedTuple):
    """The values to try."""

    k1: Sequence[float]
    b: Sequence[float]
    weights: Mapping[str, Sequence[float]]
    meaning: Sequence[float]


_ENDS = {"k1": (0,), "b": (0, 1), "meaning": (0, 1)}
"""Nothing lies beyond these values, so a grid that ends on one is not too small."""


@dataclass(frozen=True)
class Tuning:
    """The best setting that `tune` has found."""

    model: BM25 | BM25F
    """The best on all the queries."""
    metric: str
    baseline: float
    """What the store's model scores."""
    cross_validated: float
    """What tuning scores on queries that it did not see."""
    grid: dict[tuple[float, float], float]
    """The mean on all the queries, for each (k1, b), with the other settings at their best."""
    weights: dict[str, float]
    meaning: float | None
    """The best of those that were varied."""
    at_edge: list[str]
    """The settings whose best value is the lowest or the highest that was tried, so that a better may lie beyond."""

    @property
    def is_better(self) -> bool:
        """Whether the best setting scores at least what the store's own does, on all the queries."""
        return max(self.grid.values()) >= self.baseline

    @property
    def gain(self) -> float:
        return self.cross_validated - self.baseline


def _mean(values: Any) -> float:
    return float(np.mean(values))


class Experiment:
    def __init__(
        self,
        rank: Ranker,
        has_document: Callable[[str], bool],
        queries: Mapping[str, str],
        qrels: Mapping[str, Mapping[str, int]],
    ) -> None:
        self._rank = rank
        self._qrels = qrels
        self._queries = {id_: text for id_, text in queries.items() if id_ in qrels}
        if not self._queries:
            ours, theirs = (", ".join(list(each)[:3]) or "none" for each in (queries, qrels))
            raise InputError(f"no query has judgments: the query ids begin {ours}, and the judged ones {theirs}")
        documents = dict.fromkeys(id_ for query in self._queries for id_ in qrels[query])
        self._mismatches = (
            [id_ for id_ in qrels if id_ not in queries],
            [id_ for id_ in queries if id_ not in qrels],
            [id_ for id_ in documents if not has_document(id_)],
        )

    def evaluate(self, options: Mapping[str, Any], names: Sequence[str]) -> Evaluation:
        metrics = [parse_metric(name) for name in names]
        depth = max(metric.depth for metric in metrics)
        run = {query: self._rank(text, options, depth) for query, text in self._queries.items()}
        per_query = {}
        curves = []
        for query, ranked in run.items():
            ids = [id_ for id_, _ in ranked]
            per_query[query] = {metric.name: metric.score(ids, self._qrels[query]) for metric in metrics}
            curves.append(interpolated_precision(ids, self._qrels[query]))
        means = {metric.name: _mean([scores[metric.name] for scores in per_query.values()]) for metric in metrics}
        return Evaluation(
            options["model"], means, per_query, run, np.mean(curves, 0).tolist(), *self._mismatches, options
        )

    def tune(self, current: Mapping[str, Any], name: str, grid: Grid) -> Tuning:
        name = parse_metric(name).name
        model = current["model"]
        weights = {f"the weight of {field}": values for field, values in grid.weights.items()}
        axes = {"k1": grid.k1, "b": grid.b, **weights, **({"meaning": grid.meaning} if grid.meaning else {})}
        if len(self._queries) < 2 or not all(isinstance(each, Sequence) and each for each in axes.values()):
            raise QueryError("tuning needs at least two judged queries, and a list of values for each setting")
        start = model if isinstance(model, BM25 | BM25F) else BM25F()

        def options(point: tuple[float, ...]) -> dict[str, Any]:
            k1, b, *others = point
            varied = {"model": replace(start, k1=k1, b=b), "weights": dict(zip(grid.weights, others, strict=False))}
            return {**current, **varied, "meaning": others[-1] if grid.meaning else None}

        def scores(options: Mapping[str, Any]) -> list[float]:
            return [each[name] for each in self.evaluate(options, [name]).per_query.values()]

        # Where settings tie, the one nearest to the present wins.
        points = sorted(product(*axes.values()), key=lambda point: abs(point[0] - start.k1) + abs(point[1] - start.b))
        table = np.array([scores(options(point)) for point in points])
        folds = np.random.default_rng(0).permutation(table.shape[1]) % FOLDS
        held_out = np.empty(table.shape[1])
        for fold in set(folds.tolist()):
            held_out[folds == fold] = table[table[:, folds != fold].mean(1).argmax(), folds == fold]
        means = dict(zip(points, table.mean(1).tolist(), strict=True))
        best = max(points, key=means.__getitem__)
        at_edge = [
            axis
            for (axis, values), value in zip(axes.items(), best, strict=True)
            if len(set(values)) > 1 and value in (min(values), max(values)) and value not in _ENDS.get(axis, (0,))
        ]
        plane = {(k1, b): means[k1, b, *best[2:]] for k1, b in sorted(product(grid.k1, grid.b))}
        chosen = options(best)
        baseline = _mean(scores(current))
        return Tuning(
            chosen["model"], name, baseline, _mean(held_out), plane, chosen["weights"], chosen["meaning"], at_edge
        )
