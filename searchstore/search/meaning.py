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
from searchstore.index.provenance import refuse_other_model
from searchstore.index.vectors import cosines, still_stored
from searchstore.query.logic import And, Not, all_of, any_of
from searchstore.search.options import Options
from searchstore.search.plan import Among, Plan, Similarity
from searchstore.semantic.calibration import closeness_needed, default_share, script_of
from searchstore.semantic.embedder import Embedder, quantized

_SHARE_WITHOUT_EMBEDDER = 0.5
_FAINT = 1e-6
"""By meaning alone, documents below the baseline get this much of a score, which keeps them in order."""


def share_of_meaning(state: State, options: Options, text: str, has_vector: bool) -> float:
    given = options["meaning"]
    if state.embedder is None:
        if given and not has_vector:
            raise QueryError("this store has no embedder; add one with `searchstore reindex --embedder`")
        return 0.0 if not has_vector else _SHARE_WITHOUT_EMBEDDER if given is None else float(given)
    given = state.embedder.get("meaning") if given is None else given
    if given is not None:
        return float(given)
    return default_share(text, state.analyzer_name or DEFAULT_ANALYZER, state.embedder["baselines"])


def with_query_vector(snapshot: Snapshot, plan: Plan, options: Options, embedder: Embedder) -> Plan:
    """Add the similarity to the vector that was given, or else to that of the query's text."""
    state = snapshot.state
    given = options["vector"]
    if given is not None:
        share = 1.0 if plan.wordless else share_of_meaning(state, options, plan.text, has_vector=True)
        return with_meaning(snapshot, plan, share, plan.text, quantized(np.array([given]))[0]) if share else plan
    share = share_of_meaning(state, options, plan.text, has_vector=False)
    if not (share and state.embedder) or plan.wordless:
        return plan
    refuse_other_model(snapshot.transaction, state, embedder)
    return with_meaning(snapshot, plan, share, plan.text, embedder.query(state.embedder, plan.text))


def baseline_of(state: State, text: str) -> float:
    return float(state.embedder["baselines"][script_of(text)]) if state.embedder else 0.0


def with_meaning(snapshot: Snapshot, plan: Plan, share: float, text: str, vector: Ints) -> Plan:
    """A document that is really close matches without a word of the query, unless some word is required.

    By meaning alone every document does, so that the nearest come back however far they are.
    """
    baseline = baseline_of(snapshot.state, text)
    docs, found = cosines(snapshot, vector)
    if share < 1:
        above = (found > baseline).nonzero()[0]
        docs = docs[above]
        found = found[above]
    similarities = np.minimum((found - baseline) / (1 - baseline), 1)
    if share == 1:
        similarities = np.maximum(similarities, _FAINT * (2 + found))
    demands = plan.required.operands if isinstance(plan.required, And) else [plan.required] if plan.required else []
    condition = plan.condition
    if all(isinstance(each, Not) for each in demands):
        needed = closeness_needed(snapshot.state.doc_count) if share < 1 else 0
        close = all_of([Among(still_stored(snapshot, docs[similarities >= needed]), "enough of the meaning"), *demands])
        condition = close if plan.wordless else any_of([condition, close])
    return replace(plan, condition=condition, similarity=Similarity(share, docs, similarities), wordless=False)
