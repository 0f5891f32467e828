"""Finds the best hits while scoring few others."""

from collections.abc import Callable, Mapping
from functools import partial

from searchstore.arrays import NO_IDS, Ints, as_ids, distinct
from searchstore.query.logic import And
from searchstore.search.context import Search
from searchstore.search.matching import matching
from searchstore.search.pruning.bounds import Candidates, Entries
from searchstore.search.scoring_sql import ScoredRow, select_ranked

_GROWTH = 4
_REWARD_MARGIN = 2
"""With rewards that bounds can only allow for, the first round takes so many times the documents that are wanted."""
_FEW_DOCUMENTS = 10
"""Scoring so many documents beyond those wanted is as quick as bounding them would be."""
FEW_PAIRS = 100
"""Without the bounds every term is tried in every document, so their product must be small too."""


def best_rows(search: Search, wanted: int, among: Ints | None = None) -> list[ScoredRow]:
    """Score ever more candidates, until none is left whose bound reaches the last score that is wanted.

    With `among`, which are matches, they are ranked by score alone: neither sorted nor collapsed.
    """
    matches, checks = _matches_and_checks(search) if among is None else (among, [])
    if (matches is not None and not len(matches)) or (scorer := search.scorer).scores_nothing:
        return []
    ranked = partial(_ranked, search, wanted, among is not None)
    if matches is not None and len(matches) <= min(wanted + _FEW_DOCUMENTS, FEW_PAIRS // (len(scorer.terms) or 1)):
        for check in checks:
            matches = check(matches)
        return ranked(dict.fromkeys(range(len(scorer.terms)), matches.tolist()), matches)
    candidates = Candidates(search.snapshot, scorer, matches)
    threshold = (search.options["min_score"] or 0.0) - scorer.rounding
    margin = _REWARD_MARGIN if any(reward.allowances for reward in scorer.rewards) else 1
    count, pool = wanted * (_GROWTH if search.filter and checks else margin), Entries(NO_IDS, NO_IDS)
    while True:
        fresh = candidates.next_round(count, threshold)
        for check in checks:
            fresh = fresh.of(check(distinct(fresh.docs)))
        pool = pool.merged(fresh) if len(pool.docs) else fresh
        if len(pool.docs) >= wanted or not candidates.may_reach(threshold):
            holders = pool.holders()
            search.known_holders = holders if among is None else None
            best = ranked(holders, distinct(pool.docs) if scorer.rewards else NO_IDS) if len(pool.docs) else []
            if len(best) == wanted:
                threshold = best[-1].score - scorer.rounding
            if not candidates.may_reach(threshold):
                return best
            pool = pool.of(as_ids(row.doc_id for row in best))
        count *= _GROWTH if len(fresh.docs) else _GROWTH**2


def _matches_and_checks(search: Search) -> tuple[Ints | None, list[Callable[[Ints], Ints]]]:
    """Documents among which are all matches, and the checks too costly for more than the best of them."""
    filter_, condition = search.filter, search.condition
    checks: list[Callable[[Ints], Ints]] = [filter_.passing] if filter_ else []
    if search.narrowed is not None:
        return search.matches(), []
    if search.scoring_is_matching and not filter_:
        return None, []
    if search.known_matches is not None:
        return search.known_matches, []
    if condition is None or search.scoring_is_matching:
        return None, checks
    if search.plan.required is None and not isinstance(condition, And):  # Nearly all that score will match.
        return None, [partial(matching, search.snapshot, condition), *checks]
    return matching(search.snapshot, condition), checks


def _ranked(search: Search, wanted: int, plain: bool, holders: Mapping[int, list[int]], docs: Ints) -> list[ScoredRow]:
    """Few of these rows are not wanted, and SQLite sorts faster without a LIMIT."""
    ranking, values = search.ranking(holders, docs)
    ranking = ranking._replace(sort=(), collapse=None) if plain else ranking
    return [*map(ScoredRow._make, search.snapshot.transaction.rows(select_ranked, ranking, **values)[:wanted])]
