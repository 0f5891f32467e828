"""Similarity of meaning, as one more signal and one more way to match.

    score = (1 − m) · text score / Σ idf  +  m · max(0, (cosine − c0) / (1 − c0))

m is the share of meaning, and c0 the model's cosine between unrelated texts.
"""

from dataclasses import replace

import numpy as np

from searchstore.analysis import DEFAULT_ANALYZER
from searchstore.arrays import Ints
from searchstore.errors import QueryError
from searchstore.index import Snapshot, State
from searchstore.index.vectors import cosines, still_stored
from searchstore.query.logic import And, Not, all_of, any_of
from searchstore.search.options import Options
from searchstore.search.plan import Among, Plan, Similarity
from searchstore.semantic.calibration import closeness_needed, default_share, script_of


def share_of_meaning(state: State, options: Options, text: str) -> float:
    given = options["meaning"]
    if state.embedder is None:
        if given:
            raise QueryError("this store has no embedder; add one with `searchstore reindex --embedder`")
        return 0.0
    if (given := state.embedder.get("meaning") if given is None else given) is not None:
        return float(given)
    return default_share(text, state.analyzer_name or DEFAULT_ANALYZER, state.embedder["baselines"])


def with_meaning(snapshot: Snapshot, plan: Plan, share: float, text: str, vector: Ints) -> Plan:
    """A document that is really close matches without a word of the query, unless some word is required."""
    baseline = (snapshot.state.embedder or {})["baselines"][script_of(text)]
    docs, found = cosines(snapshot, vector)
    above = (found > baseline).nonzero()[0]
    docs, similarities = docs[above], np.minimum((found[above] - baseline) / (1 - baseline), 1)
    demands = plan.required.operands if isinstance(plan.required, And) else [plan.required] if plan.required else []
    condition = plan.condition
    if all(isinstance(each, Not) for each in demands):
        close = still_stored(snapshot, docs[similarities >= closeness_needed(snapshot.state.doc_count)])
        condition = any_of([condition, all_of([Among(close, "enough of the meaning"), *demands])])
    return replace(plan, condition=condition, similarity=Similarity(share, docs, similarities))
