"""Combines rankings whose scores cannot be compared, such as ours and a vector search's."""

from collections.abc import Iterable, Sequence

from searchstore.errors import QueryError
from searchstore.results import Hit


def reciprocal_rank_fusion(
    rankings: Sequence[Iterable[Hit | str]], k: float = 60, weights: Sequence[float] | None = None
) -> list[tuple[str, float]]:
    """(id, score) pairs, best first. Each ranking gives an id weight / (k + rank), counting ranks from 1."""
    if k < 0 or (weights is not None and len(weights) != len(rankings)):
        raise QueryError("k cannot be negative, and weights needs one number for each ranking")
    scores: dict[str, float] = {}
    for ranking, weight in zip(rankings, weights or [1.0] * len(rankings), strict=True):
        ids = dict.fromkeys(each.id if isinstance(each, Hit) else str(each) for each in ranking)
        for rank, id_ in enumerate(ids, 1):
            scores[id_] = scores.get(id_, 0.0) + weight / (k + rank)
    return sorted(scores.items(), key=lambda pair: (-pair[1], pair[0]))
