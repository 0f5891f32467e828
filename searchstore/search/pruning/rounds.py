"""Finds the best hits while scoring few others."""

from collections.abc import Callable
from functools import partial

import numpy as np

from searchstore.arrays import Ints, distinct
from searchstore.query.logic import And
from searchstore.search.context import Search
from searchstore.search.groups import led_by
from searchstore.search.matching import matching
from searchstore.search.pruning.bounds import SLACK, Candidates, Entries
from searchstore.search.pruning.shortlist import Shortlist
from searchstore.search.scoring_sql import ScoredRow, select_ranked
from searchstore.search.signals import Holders, SignalRows

_GROWTH = 4
_REWARD_MARGIN = 3
"""With rewards that bounds can only allow for, the first round takes so many times the documents that are wanted."""
_FEW_DOCUMENTS = 10
"""Scoring so many documents beyond those wanted is as quick as bounding them would be."""
FEW_PAIRS = 100
"""Without the bounds every term is tried in every document, so their product must be small too."""

type Checks = list[Callable[[Ints], Ints]]
"""Each keeps those of some documents that pass it."""


def best_rows(search: Search, wanted: int, among: Ints | None = None) -> list[ScoredRow]:
    """With `among`, which are matches, they are ranked by score alone: neither sorted nor collapsed."""
    matches, checks = _matches_and_checks(search) if among is None else (among, [])
    if (matches is not None and not len(matches)) or (scorer := search.scorer).scores_nothing:
        return []
    by_score = among is not None
    if matches is not None and len(matches) <= min(wanted + _FEW_DOCUMENTS, FEW_PAIRS // (len(scorer.terms) or 1)):
        for check in checks:
            matches = check(matches)
        holders = dict.fromkeys(range(len(scorer.terms)), matches.tolist())
        return _ranked(search, wanted, by_score, holders, scorer.signal_rows(matches))

    is_broad = matches is None and not search.filter and search.options["collapse"] is None
    candidates = Candidates(search.snapshot, scorer, matches, wanted if is_broad else None)
    best = _in_rounds(search, wanted, by_score, candidates, checks)
    if candidates.unseen is None or (len(best) == wanted and best[-1].score - scorer.rounding > candidates.unseen):
        return best
    return _in_rounds(search, wanted, by_score, Candidates(search.snapshot, scorer, matches), checks)


def _in_rounds(search: Search, wanted: int, by_score: bool, candidates: Candidates, checks: Checks) -> list[ScoredRow]:
    """Score ever more candidates, until none is left whose bound reaches the `threshold`, the last score wanted."""
    scorer = search.scorer
    shortlist, best = Shortlist(scorer, candidates.padding), list[ScoredRow]()
    to_shortlist = wanted * (_GROWTH if search.filter and checks else _REWARD_MARGIN if scorer.allowances else 1)
    threshold, to_score = search.lowest_bound, wanted
    while True:
        # Bounds are close to scores, so the last score that is wanted is likely to be just below the bound there.
        while candidates.may_reach(likely := max(threshold, shortlist.nth_bound(to_score))):
            fresh = candidates.next_round(to_shortlist, max(threshold, SLACK * likely))
            if best and not by_score and search.options["collapse"] is not None:
                fresh = _unbeaten(search, fresh, best, candidates.padding)
            for check in checks:
                fresh = fresh.of(check(distinct(fresh.docs)))
            shortlist.add(fresh)
            to_shortlist *= _GROWTH if len(fresh.docs) else _GROWTH**2
        if shortlist.may_reach(threshold):
            holders, signals = shortlist.take(max(threshold, SLACK * likely), [row.doc_id for row in best])
            best = _ranked(search, wanted, by_score, holders, signals)
        if len(best) == wanted:
            threshold = best[-1].score - scorer.rounding
        if not (candidates.may_reach(threshold) or shortlist.may_reach(threshold)):
            search.known_holders = None if by_score else shortlist.holders
            return best
        to_score *= _GROWTH


def _unbeaten(search: Search, fresh: Entries, best: list[ScoredRow], padding: float) -> Entries:
    """Leaves out the documents that cannot score as much as the best one so far of their own group."""
    found, leaders = led_by(search.snapshot, search.options["collapse"], fresh.docs, [row.doc_id for row in best])
    scores = np.array([row.score - search.scorer.rounding for row in best])[leaders]
    beaten = found[fresh.bounds[found] < scores / padding]
    return Entries(*(np.delete(column, beaten) for column in fresh))  # type: ignore[arg-type]


def _matches_and_checks(search: Search) -> tuple[Ints | None, Checks]:
    """Documents among which are all matches, and the checks too costly for more than the best of them."""
    filter_, condition = search.filter, search.condition
    checks: Checks = [filter_.passing] if filter_ else []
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


def _ranked(search: Search, wanted: int, by_score: bool, holders: Holders, signals: SignalRows) -> list[ScoredRow]:
    """Few of these rows are not wanted, and SQLite sorts faster without a LIMIT."""
    ranking, values = search.ranking(holders, signals)
    ranking = ranking._replace(sort=(), collapse=None) if by_score else ranking
    return [*map(ScoredRow._make, search.snapshot.transaction.rows(select_ranked, ranking, **values)[:wanted])]
