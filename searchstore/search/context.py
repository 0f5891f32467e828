"""One search under way: its plan and options on one snapshot, and what has been worked out from them."""

import math
from collections.abc import Sequence
from copy import replace
from functools import cached_property
from typing import Any

from searchstore.arrays import NO_IDS, Ints, as_ids
from searchstore.index import Snapshot
from searchstore.query.filters import Filter, parse_filter
from searchstore.query.logic import AtLeast, all_of
from searchstore.search.filtering import DocumentFilter, all_documents, filter_for
from searchstore.search.lists import Lists, lists_within
from searchstore.search.matching import best_covered, is_narrow, lists_for, longest_list, matching
from searchstore.search.meaning import with_query_vector
from searchstore.search.options import Options
from searchstore.search.ordering import SortKey
from searchstore.search.plan import Plan
from searchstore.search.planner import make_plan
from searchstore.search.scorer import Holders, Scorer, SignalRows, make_scorer
from searchstore.search.scoring_sql import Ranking
from searchstore.semantic.embedder import Embedder

_SHARE_TOLERANCE = 1e-9
"""0.6 of five words is three, though floats make it a little more."""


def prepare_search(snapshot: Snapshot, query: str, options: Options, embedder: Embedder, capping: bool) -> Search:
    """Plan a query. With `capping`, a half-typed word stands only for its likeliest completions."""
    where = None if options["where"] is None else parse_filter(options["where"])
    filter_ = filter_for(snapshot, where)
    plan = make_plan(snapshot, query, options, filter_, capping)
    if snapshot.state.embedder or options["meaning"] or options["vector"]:
        plan = with_query_vector(snapshot, plan, options, embedder)
    return search_for(snapshot, plan, options, where, filter_)


def search_for(
    snapshot: Snapshot, plan: Plan, options: Options, where: Filter | None, filter_: DocumentFilter | None
) -> Search:
    """Read what a plan needs, and add to its condition how many of the words `match` asks for."""
    search = Search(snapshot, plan, options, where, filter_, plan)
    snapshot.lists.fetch(search.terms, longest_list(filter_ is not None or is_narrow(plan.condition)))
    match = options["match"]
    if plan.condition is None or match in ("any", "all") or not plan.words:
        return search
    words = plan.distinct_words
    if match == "most":
        narrowed = filter_.narrowed if filter_ else None
        within = matching(snapshot, plan.condition, narrowed) if plan.required else narrowed
        needed = best_covered(snapshot, words, within, filter_)[0]
    else:
        needed = math.ceil(match * len(words) - _SHARE_TOLERANCE)
    condition = all_of([plan.condition, AtLeast(tuple(words), needed)]) if needed else plan.condition
    return Search(snapshot, replace(plan, condition=condition), options, where, filter_, plan)


class Search:
    """A plan with its options, on one snapshot."""

    def __init__(
        self,
        snapshot: Snapshot,
        plan: Plan,
        options: Options,
        where: Filter | None,
        filter_: DocumentFilter | None,
        first_plan: Plan,
    ) -> None:
        self.snapshot = snapshot
        self.plan = plan
        self.first_plan = first_plan
        """The plan as it was before `match` added to its condition."""
        self.options = options
        self.where = where
        self.filter = filter_
        self.listing = plan.wordless and (where is not None or bool(options["sort"]))
        """Whether it has no words, and lists the documents that a filter passes or that a sort orders."""
        self.asks_nothing = plan.wordless and not self.listing
        self.known_matches: Ints | None = None
        self.terms = plan.terms
        self.scoring_is_matching = plan.scoring_is_matching

    @cached_property
    def scorer(self) -> Scorer:
        return make_scorer(self.snapshot, self.first_plan, self.options)

    @cached_property
    def typed_terms(self) -> set[str]:
        """The terms of the query as it was typed, which tell nothing of any document."""
        return {token.term for token in self.snapshot.state.analyzer.analyze(self.plan.query)}

    @cached_property
    def lists(self) -> Lists:
        """The posting lists of the plan's terms, as far as they concern documents that may match."""
        return lists_for(self.snapshot, self.terms, self.plan.condition, self.narrowed)

    def lists_covering(self, hits: Sequence[int]) -> Lists:
        """Lists for some hits: those that the ranking has read, if it has."""
        return self.lists if "lists" in vars(self) else self.lists_within(as_ids(hits))

    def lists_within(self, docs: Ints) -> Lists:
        return lists_within(self.snapshot, self.terms, docs)

    @property
    def floor(self) -> float:
        """A document whose high bound, before its boosts, is below this cannot reach `min_score`."""
        min_score = self.options["min_score"]
        if min_score is None or min_score <= 0:
            return -1.0
        return float(min_score) / self.scorer.highest_factor - 2 * self.scorer.rounding

    @property
    def narrowed(self) -> Ints | None:
        """A short list of documents outside which none passes the filter, if there is one."""
        return self.filter.narrowed if self.filter else None

    def matches(self) -> Ints:
        """Every document that meets the condition and passes the filter."""
        if self.known_matches is None:
            condition = self.plan.condition
            if self.listing:
                docs = self.filter.everything() if self.filter else all_documents(self.snapshot)
                self.known_matches = docs if condition is None else matching(self.snapshot, condition, docs)
            else:
                self.known_matches = NO_IDS if self.asks_nothing else self.matches_among(self.narrowed)
        return self.known_matches

    def matches_among(self, docs: Ints | None) -> Ints:
        matches = docs if self.plan.condition is None else matching(self.snapshot, self.plan.condition, docs)
        assert matches is not None, "only a listing has no condition, and it is given documents"
        return self.filter.passing(matches) if self.filter else matches

    def ranking(
        self, holders: Holders | None, signals: SignalRows, bodies: bool = False
    ) -> tuple[Ranking, dict[str, Any]]:
        """The statement that orders the documents which `Scorer.statement` scores, and its values."""
        sort = self.options["sort"]
        collapse = self.options["collapse"]
        min_score = self.options["min_score"]
        scoring, values = (None, {}) if self.scorer.scores_nothing else self.scorer.statement(holders, signals)
        if not sort and collapse is None and min_score is None:
            return Ranking(scoring, bodies=bodies), values
        keys = tuple(SortKey(key.removeprefix("-") == "id", key.startswith("-")) for key in sort)
        values |= {f"sort{n}": key.removeprefix("-") for n, key in enumerate(sort)}
        group = None if collapse is None else SortKey(collapse == "id")
        ranking = Ranking(scoring, min_score=min_score is not None, sort=keys, collapse=group, bodies=bodies)
        return ranking, values | {"collapse": collapse, "min_score": min_score}
