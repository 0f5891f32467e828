"""Scores a query together with each of a few texts, which is slower and keener than comparing vectors."""

import os
from collections.abc import Callable, Iterable
from functools import lru_cache

import numpy as np

from searchstore.errors import MissingExtraError, ModelError
from searchstore.semantic.calling import called
from searchstore.semantic.embedder import model_name

type Reranker = str | os.PathLike[str] | Callable[[str, list[str]], Iterable[float]]
"""An ONNX cross-encoder's name or folder, or a function from a query and texts to a score for each."""

_MOST_TOKENS = 512


def scores_of(reranker: Reranker, query: str, texts: list[str]) -> list[float]:
    def run() -> list[float]:
        function = reranker if callable(reranker) else _cross_encoder(model_name(os.fspath(reranker)))
        return [*map(float, function(query, texts))]

    scores = called("reranker", run)
    if len(scores) != len(texts) or not np.isfinite(scores).all():
        raise ModelError(f"for {len(texts)} texts, the reranker must give as many finite scores")
    return scores


@lru_cache(1)
def _cross_encoder(name: str) -> Callable[[str, list[str]], Iterable[float]]:
    from searchstore.semantic.network import Network

    try:
        network = Network(name)
    except MissingExtraError:
        raise
    except Exception as error:  # The hub, the tokenizer and the runtime each have errors of their own.
        raise ModelError(f"cannot load the reranker {name!r}: {error}") from error
    import tokenizers

    longest = min(_MOST_TOKENS, int(network.settings("tokenizer_config.json").get("model_max_length", _MOST_TOKENS)))
    truncation = tokenizers.Truncation(max_length=longest)

    def score(query: str, text: str) -> float:
        pair = network.tokenizer.encode((query, text), truncation=truncation)
        logits = np.ravel(next(iter(network.run(pair.ids, pair.type_ids).values())))
        if len(logits) != 1:
            raise ModelError(f"{name!r} is no cross-encoder with one score: it gives {len(logits):,} numbers")
        return float(logits[0])

    return lambda query, texts: [score(query, text) for text in texts]
