"""One search under way: its plan and options on one index, and what has been worked out from them."""

from typing import Any

from searchstore.arrays import Ints
from searchstore.index import Snapshot
from searchstore.search.filtering import filter_for
from searchstore.search.matching import fetch_lists, matching
from searchstore.search.options import Request
from searchstore.search.plan import AnyTerm, Plan
from searchstore.search.scoring_sql import Key, Ranking
from searchstore.search.weights import Scorer


class Search:
    def __init__(self, index: Snapshot, plan: Plan, request: Request) -> None:
        self.index, self.plan, self.request = index, plan, request
        condition = plan.condition
        scored = [term for slot in plan.slots for term, _ in slot.terms]
        any_term = isinstance(condition, AnyTerm) and condition.fields is None and {*scored} == {*condition.terms}
        self.condition = None if any_term else condition
        """None when holding a term that scores is all that it takes to match."""
        fetch_lists(index, self.condition, scored, request.filter is not None)
        self.sieve = filter_for(index.transaction, request.filter)
        self.listing = plan.wordless and (request.where is not None or request.sort is not None)
        self.asks_nothing = plan.wordless and not self.listing
        self.known_matches: Ints | None = None
        self._scorer: Scorer | None = None

    @property
    def scorer(self) -> Scorer:
        if self._scorer is None:
            self._scorer = Scorer(self.index, self.plan.slots, self.request)
        return self._scorer

    @property
    def narrowed(self) -> Ints | None:
        """A short list of documents outside which none passes the filter, if there is one."""
        return self.sieve.narrowed if self.sieve else None

    def matches(self) -> Ints:
        """Every document that meets the condition and passes the filter."""
        if self.known_matches is None:
            self.known_matches = self.matches_among(self.narrowed)
        return self.known_matches

    def matches_among(self, docs: Ints | None) -> Ints:
        assert self.plan.condition is not None
        matches = matching(self.index, self.plan.condition, docs)
        return self.sieve.passing(matches) if self.sieve else matches

    def ranking(self, rows: str) -> tuple[Ranking, dict[str, Any]]:
        """The shape and the values of the statement that scores by these rows of `query`, given as JSON."""
        request, scorer = self.request, self.scorer
        sort, collapse = request.sort, request.collapse
        ranking = Ranking(
            scorer.shape if scorer.slots else None,
            None,
            request.min_score is not None,
            Key(sort.key == "id", sort.descending) if sort else None,
            Key(collapse == "id") if collapse else None,
        )
        values = {"query": rows, "sort": sort and sort.key, "collapse": collapse, "min_score": request.min_score}
        return ranking, values | scorer.values
