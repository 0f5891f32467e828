"""Runs one search."""

from collections.abc import Callable
from functools import partial

import numpy as np

from searchstore.arrays import NO_IDS, Ints, distinct
from searchstore.database import Schema, Select
from searchstore.database.transaction import Rows
from searchstore.highlight import Highlighter, Wanted
from searchstore.index import Index, State
from searchstore.index.stored import decoded, read_bodies
from searchstore.results import Hit, Results
from searchstore.search.exhaustive import exhaustive, standalone
from searchstore.search.facets import count_groups, count_values
from searchstore.search.filtering import sieve_for
from searchstore.search.matching import fetch_lists, matching
from searchstore.search.plan import Holds, Plan, Slot
from searchstore.search.predicates import fetch_ids, select_ids
from searchstore.search.ranking import Key, Ranking, select_page, select_ranked, select_scores
from searchstore.search.request import Request
from searchstore.search.scorer import Scorer

_GROWTH = 4
_FEW_DOCUMENTS, _FEW_PAIRS = 10, 100
"""SQL scores so many documents too many, and so many pairs in all, in the time that it takes to bound them."""
_ALL = 2**32


class Search:
    def __init__(self, index: Index, plan: Plan, request: Request) -> None:
        self.index, self.plan, self.request = index, plan, request
        condition = plan.condition
        scored = [term for slot in plan.slots for term, _ in slot.terms]
        any_term = isinstance(condition, Holds) and condition.fields is None and {*scored} == {*condition.terms}
        self.condition = None if any_term else condition
        """None when holding a term that scores is all that it takes to match."""
        fetch_lists(index, self.condition, scored, request.filter is not None)
        self.sieve = sieve_for(index.transaction, request.filter)
        self.listing = plan.wordless and (request.where is not None or request.sort is not None)
        self._scorer: Scorer | None = None
        self._matches: Ints | None = None

    @property
    def scorer(self) -> Scorer:
        if self._scorer is None:
            self._scorer = Scorer(self.index, self.plan.slots, self.request)
        return self._scorer

    def results(self) -> Results:
        request, index = self.request, self.index
        results = Results([], None, {}, self.plan.ignored, self.plan.excluded)
        if request.count or request.facets:
            docs = self._counted()
            if request.count:
                results.total = (
                    count_groups(index.transaction, docs, request.collapse) if request.collapse else len(docs)
                )
            results.facets = {key: count_values(index, docs, key) for key in request.facets or ()}
        if rows := self.page():
            bodies = read_bodies(index.transaction, [row[0] for row in rows])
            highlighter = partial(_highlighter, index.state, self.scorer.slots)
            results.hits = [Hit(key, score, decoded(bodies[id_]), highlighter) for id_, key, score in rows]
        return results

    def page(self) -> Rows:
        """Rows of (doc_id, key, score)."""
        request = self.request
        if not request.limit or (self.plan.wordless and not self.listing):
            return []
        if request.exhaustive or self.listing:
            ranking, values = exhaustive(self)
            return self.index.transaction.rows(
                select_page, ranking, **values, limit=request.limit, offset=request.offset
            )
        if request.sort:
            if not (query := self._query_for_matches()):
                return []
            ranking, values = self.ranking()
            return self.index.transaction.rows(
                select_page, ranking, **values, query=query, limit=request.limit, offset=request.offset
            )
        return self._best(request.offset + request.limit)[request.offset :]

    def statement(self, paged: bool) -> Select:
        return standalone(self, paged)

    def ranking(self) -> tuple[Ranking, dict[str, object]]:
        """The shape and the values of the statement that scores given documents."""
        request, scorer = self.request, self.scorer
        sort, collapse = request.sort and request.sort.removeprefix("-"), request.collapse
        ranking = Ranking(
            scorer.shape if scorer.slots else None,
            None,
            request.min_score is not None,
            Key(sort == "id", sort != request.sort) if sort else None,
            Key(collapse == "id") if collapse else None,
        )
        return ranking, {**scorer.values, "sort": sort, "collapse": collapse, "min_score": request.min_score}

    def _best(self, wanted: int) -> Rows:
        """Score ever more candidates, until none is left whose bound reaches the last score that is wanted."""
        matches, checks = self._suspects()
        if (matches is not None and not len(matches)) or not (scorer := self.scorer).slots:
            return []
        if matches is not None and len(matches) <= min(wanted + _FEW_DOCUMENTS, _FEW_PAIRS // len(scorer.choices)):
            for check in checks:
                matches = check(matches)
            return self._rank(scorer.query_for_all(matches))[:wanted]
        candidates = scorer.candidates(matches)
        threshold = (self.request.min_score or 0.0) - scorer.rounding
        count, pool = wanted * _GROWTH if self.sieve else wanted, None
        while True:
            fresh = candidates.next_round(count, threshold)
            for check in checks:
                fresh = fresh.of(check(distinct(fresh.docs)))
            pool = pool.merged(fresh) if pool else fresh
            if len(pool.docs) >= wanted or not candidates.may_reach(threshold):
                best = self._rank(scorer.query_for(pool))[:wanted] if len(pool.docs) else []
                if len(best) == wanted:
                    threshold = best[-1][2] - scorer.rounding
                if not candidates.may_reach(threshold):
                    return best
                pool = pool.of(np.array(sorted([row[0] for row in best]), np.int64))
            count *= _GROWTH if len(fresh.docs) else _GROWTH**2

    def _suspects(self) -> tuple[Ints | None, list[Callable[[Ints], Ints]]]:
        """Documents among which are all matches, and the checks too costly for more than the best of them."""
        sieve, condition = self.sieve, self.condition
        if self._matches is not None or (sieve and sieve.narrowed is not None):
            return self._all_matches(), []
        checks: list[Callable[[Ints], Ints]] = [sieve.passing] if sieve else []
        if isinstance(condition, Holds) and condition.fields is None:  # Nearly all that score will match.
            return None, [partial(matching, self.index, condition), *checks]
        return None if condition is None else matching(self.index, condition), checks

    def _rank(self, query: str) -> Rows:
        """Few of these rows are not wanted, and SQLite sorts faster without a LIMIT."""
        ranking, values = self.ranking()
        return self.index.transaction.rows(select_ranked, ranking, **values, query=query)

    def _all_matches(self) -> Ints:
        """Every document that meets the condition and passes the filter."""
        if self._matches is None:
            assert self.plan.condition is not None
            matches = matching(self.index, self.plan.condition, self.sieve.narrowed if self.sieve else None)
            self._matches = self.sieve.passing(matches) if self.sieve else matches
        return self._matches

    def _query_for_matches(self) -> str | None:
        """The `query` parameter that scores every match which could reach `min_score`."""
        if not len(matches := self._all_matches()):
            return None
        scorer = self.scorer
        return scorer.query_for(
            scorer.candidates(matches).next_round(_ALL, (self.request.min_score or 0.0) - scorer.rounding)
        )

    def _counted(self) -> Ints:
        """The matches that also score enough: those that `total` and the facets count."""
        if self.plan.wordless and not self.listing:
            return NO_IDS
        if self.request.exhaustive or self.listing:
            ranking, values = exhaustive(self)
        elif self.request.min_score is not None and (query := self._query_for_matches()):
            ranking, values = self.ranking()
            values["query"] = query
        else:
            return self._all_matches()
        return fetch_ids(self.index.transaction, _select_matches, ranking, **values)


def _highlighter(state: State, slots: list[tuple[Slot, int, float]]) -> Highlighter:
    terms: dict[str, Wanted] = {}
    for n, (slot, _, idf) in enumerate(slots):
        names = (
            None if slot.fields is None else {name for name, field in state.fields.items() if field.id in slot.fields}
        )
        for term, _ in slot.terms:
            terms[term] = Wanted(n, idf * slot.boost, None if term in terms else names)
    return Highlighter(state.analyzer, state.declared, terms)


def _select_matches(db: Schema, ranking: Ranking) -> Select:
    return select_ids(db, select_scores(db, ranking))
