"""Evaluating, comparing and tuning models on one set of judged queries."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from searchstore.errors import InputError, QueryError
from searchstore.evaluation.metrics import interpolated_precision, parse_metric
from searchstore.models import BM25, Model

Ranked: TypeAlias = list[tuple[str, float]]
Ranker: TypeAlias = Callable[[str, Model, int], Ranked]

K1_GRID = (0.6, 0.9, 1.2, 1.6, 2.0)
B_GRID = (0.3, 0.45, 0.6, 0.75, 0.9)
FOLDS = 5
_SHUFFLES = 10_000


@dataclass(frozen=True)
class Evaluation:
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

    def p_values(self, other: "Evaluation") -> dict[str, float]:
        """For each metric, a two-sided paired randomization test of the difference from `other`."""
        pairs = [(scores, other.per_query[query]) for query, scores in self.per_query.items()]
        differences = np.array([[ours[name] - theirs[name] for name in self.metrics] for ours, theirs in pairs])
        observed, random = np.abs(differences.sum(0)) - 1e-12, np.random.default_rng(0)
        flips = (random.choice([-1.0, 1.0], (100, len(pairs))) for _ in range(_SHUFFLES // 100))
        extreme = np.sum([(np.abs(signs @ differences) >= observed).sum(0) for signs in flips], axis=0)
        return dict(zip(self.metrics, ((extreme + 1) / (_SHUFFLES + 1)).tolist(), strict=True))

    def write_run(self, path: str | Path) -> None:
        """A TREC run file. Tied scores are nudged apart, because other tools would reorder them."""
        lines = []
        for query, ranked in self.run.items():
            written = np.float32(np.inf)
            for rank, (id_, score) in enumerate(ranked, 1):
                if len(f"{query} {id_}".split()) != 2:
                    raise InputError(f"a TREC run cannot hold ids with spaces, such as {query!r} or {id_!r}")
                written = min(np.float32(score), np.nextafter(written, np.float32(-np.inf)))
                lines.append(f"{query} Q0 {id_} {rank} {float(written):.9g} searchstore-{self.model.name}\n")
        try:
            Path(path).write_text("".join(lines), "utf-8")
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error


@dataclass(frozen=True)
class Tuning:
    model: BM25
    """The best on all the queries."""
    metric: str
    baseline: float
    """What the store's model scores."""
    cross_validated: float
    """What tuning scores on queries that it did not see."""
    grid: dict[tuple[float, float], float]
    """The mean on all the queries, for each (k1, b)."""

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

    def evaluate(self, model: Model, names: Sequence[str]) -> Evaluation:
        metrics = [parse_metric(name) for name in names]
        depth = max(metric.depth for metric in metrics)
        run = {query: self._rank(text, model, depth) for query, text in self._queries.items()}
        per_query, curves = {}, []
        for query, ranked in run.items():
            ids = [id_ for id_, _ in ranked]
            per_query[query] = {metric.name: metric.score(ids, self._qrels[query]) for metric in metrics}
            curves.append(interpolated_precision(ids, self._qrels[query]))
        means = {metric.name: _mean([scores[metric.name] for scores in per_query.values()]) for metric in metrics}
        return Evaluation(model, means, per_query, run, np.mean(curves, 0).tolist(), *self._mismatches)

    def tune(self, current: Model, name: str, k1s: Sequence[float], bs: Sequence[float]) -> Tuning:
        name = parse_metric(name).name
        if len(self._queries) < 2 or not k1s or not bs:
            raise QueryError("tuning needs at least two judged queries, and a value each of k1 and b")

        def scores(model: Model) -> list[float]:
            return [each[name] for each in self.evaluate(model, [name]).per_query.values()]

        start = current if isinstance(current, BM25) else BM25()
        # Where settings tie, the one nearest to the present wins.
        models = [replace(start, k1=k1, b=b) for k1, b in product(k1s, bs)]
        models.sort(key=lambda model: abs(model.k1 - start.k1) + abs(model.b - start.b))
        table = np.array([scores(model) for model in models])
        folds = np.random.default_rng(0).permutation(table.shape[1]) % FOLDS
        held_out = np.empty(table.shape[1])
        for fold in set(folds.tolist()):
            held_out[folds == fold] = table[table[:, folds != fold].mean(1).argmax(), folds == fold]
        baseline = table[models.index(current)] if isinstance(current, BM25) and current in models else scores(current)
        grid = {(model.k1, model.b): mean for model, mean in zip(models, table.mean(1).tolist(), strict=True)}
        return Tuning(
            models[table.mean(1).argmax()], name, _mean(baseline), _mean(held_out), dict(sorted(grid.items()))
        )
