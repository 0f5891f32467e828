"""Finds the best hits while scoring few others."""

from collections.abc import Callable
from functools import partial

import numpy as np

from searchstore.arrays import Ints, distinct
from searchstore.database.transaction import Rows
from searchstore.search.context import Search
from searchstore.search.matching import matching
from searchstore.search.plan import AnyTerm
from searchstore.search.scoring_sql import select_ranked

_GROWTH = 4
_FEW_DOCUMENTS = 10
"""Scoring so many documents beyond those wanted is as quick as bounding them would be."""
_FEW_PAIRS = 100
"""Without the bounds every term is tried in every document, so their product must be small too."""


def best_rows(search: Search, wanted: int) -> Rows:
    """Score ever more candidates, until none is left whose bound reaches the last score that is wanted."""
    matches, checks = _matches_and_checks(search)
    if (matches is not None and not len(matches)) or not (scorer := search.scorer).slots:
        return []
    if matches is not None and len(matches) <= min(wanted + _FEW_DOCUMENTS, _FEW_PAIRS // len(scorer.choices)):
        for check in checks:
            matches = check(matches)
        return _ranked(search, scorer.query_for_all(matches))[:wanted]
    candidates = scorer.candidates(matches)
    threshold = (search.request.min_score or 0.0) - scorer.rounding
    count, pool = wanted * _GROWTH if search.sieve else wanted, None
    while True:
        fresh = candidates.next_round(count, threshold)
        for check in checks:
            fresh = fresh.of(check(distinct(fresh.docs)))
        pool = pool.merged(fresh) if pool else fresh
        if len(pool.docs) >= wanted or not candidates.may_reach(threshold):
            best = _ranked(search, scorer.query_for(pool))[:wanted] if len(pool.docs) else []
            if len(best) == wanted:
                threshold = best[-1][2] - scorer.rounding
            if not candidates.may_reach(threshold):
                return best
            pool = pool.of(np.array(sorted([row[0] for row in best]), np.int64))
        count *= _GROWTH if len(fresh.docs) else _GROWTH**2


def _matches_and_checks(search: Search) -> tuple[Ints | None, list[Callable[[Ints], Ints]]]:
    """Documents among which are all matches, and the checks too costly for more than the best of them."""
    sieve, condition = search.sieve, search.condition
    if search.known_matches is not None or search.narrowed is not None:
        return search.matches(), []
    checks: list[Callable[[Ints], Ints]] = [sieve.passing] if sieve else []
    if isinstance(condition, AnyTerm) and condition.fields is None:  # Nearly all that score will match.
        return None, [partial(matching, search.index, condition), *checks]
    return None if condition is None else matching(search.index, condition), checks


def _ranked(search: Search, query: str) -> Rows:
    """Few of these rows are not wanted, and SQLite sorts faster without a LIMIT."""
    ranking, values = search.ranking(query)
    return search.index.transaction.rows(select_ranked, ranking, **values)
