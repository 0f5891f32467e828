"""One search under way: its plan and options on one snapshot, and what has been worked out from them."""

import math
from typing import Any

from searchstore.arrays import NO_IDS, Ints
from searchstore.index import Snapshot
from searchstore.query.filters import Filter, parse_filter
from searchstore.query.logic import AtLeast, all_of
from searchstore.search.filtering import DocumentFilter, all_documents, filter_for
from searchstore.search.matching import best_covered, fetch_lists, matching
from searchstore.search.meaning import share_of_meaning, with_meaning
from searchstore.search.options import Options
from searchstore.search.ordering import Key
from searchstore.search.plan import AnyTerm, Condition, Plan
from searchstore.search.planner import make_plan
from searchstore.search.scorer import Scorer
from searchstore.search.scoring_sql import Ranking, ScoredRow
from searchstore.search.signals import Holders, SignalRows
from searchstore.semantic.embedder import Embedder

_SHARE_TOLERANCE = 1e-9
"""0.6 of five words is three, though floats make it a little more."""


class Search:
    def __init__(
        self, snapshot: Snapshot, plan: Plan, options: Options, where: Filter | None, filter_: DocumentFilter | None
    ) -> None:
        self.snapshot, self.plan, self.options, self.where, self.filter = snapshot, plan, options, where, filter_
        self.listing = plan.wordless and (where is not None or bool(options["sort"]))
        self.asks_nothing = plan.wordless and not self.listing
        self.known_matches: Ints | None = None
        self.known_holders: Holders | None = None
        """For the hits on the page and some others, the documents that hold each of the scorer's terms."""
        self.known_page: list[ScoredRow] | None = None
        self._scorer: Scorer | None = None

        scored = {choice.term for slot in plan.slots for choice in slot.choices}
        condition = plan.condition
        conditions = [] if condition is None else [condition]
        fetch_lists(snapshot, conditions, scored.union(*(slot.peers for slot in plan.slots)), filter_ is not None)
        if condition is not None and (count := self._words_needed(condition)):
            condition = all_of([condition, AtLeast(tuple(self.plan.distinct_words), count)])
        self.condition = condition
        self.scoring_is_matching = (
            isinstance(condition, AnyTerm)
            and condition.fields is None
            and plan.similarity is None
            and scored == {*condition.terms}
        )
        """Whether holding a term that scores is all that it takes to meet the condition."""

    @classmethod
    def of(cls, snapshot: Snapshot, query: str, options: Options, embedder: Embedder, capping: bool = True) -> Search:
        where = None if options["where"] is None else parse_filter(options["where"])
        filter_ = filter_for(snapshot, where)
        plan, saved = make_plan(snapshot, query, options, filter_, capping), snapshot.state.embedder
        if (share := share_of_meaning(snapshot.state, options, text := plan.texts[-1])) and saved and not plan.wordless:
            plan = with_meaning(snapshot, plan, share, text, embedder.query(saved, text))
        return cls(snapshot, plan, options, where, filter_)

    def _words_needed(self, condition: Condition) -> int:
        if (match := self.options["match"]) in ("any", "all") or not (words := self.plan.distinct_words):
            return 0
        if match != "most":
            return math.ceil(float(match) * len(words) - _SHARE_TOLERANCE)
        within = matching(self.snapshot, condition, self.narrowed) if self.plan.required else self.narrowed
        return best_covered(self.snapshot, words, within, self.filter)[0]

    @property
    def scorer(self) -> Scorer:
        if self._scorer is None:
            self._scorer = Scorer(self.snapshot, self.plan, self.options)
        return self._scorer

    @property
    def lowest_bound(self) -> float:
        """A document whose bound is below this cannot reach `min_score`."""
        return float(self.options["min_score"] or 0.0) - self.scorer.rounding

    @property
    def narrowed(self) -> Ints | None:
        """A short list of documents outside which none passes the filter, if there is one."""
        return self.filter.narrowed if self.filter else None

    def matches(self) -> Ints:
        """Every document that meets the condition and passes the filter."""
        if self.known_matches is None:
            if self.listing:
                docs = self.filter.everything() if self.filter else all_documents(self.snapshot)
                self.known_matches = docs if self.condition is None else matching(self.snapshot, self.condition, docs)
            else:
                self.known_matches = NO_IDS if self.asks_nothing else self.matches_among(self.narrowed)
        return self.known_matches

    def matches_among(self, docs: Ints | None) -> Ints:
        matches = docs if self.condition is None else matching(self.snapshot, self.condition, docs)
        assert matches is not None, "only a listing has no condition, and it is given documents"
        return self.filter.passing(matches) if self.filter else matches

    def ranking(self, holders: Holders | None, signals: SignalRows) -> tuple[Ranking, dict[str, Any]]:
        """The statement that orders the documents which `Scorer.statement` scores, and its values."""
        sort, collapse, min_score = self.options["sort"], self.options["collapse"], self.options["min_score"]
        scoring, values = (None, {}) if self.scorer.scores_nothing else self.scorer.statement(holders, signals)
        if not sort and collapse is None and min_score is None:
            return Ranking(scoring), values
        keys = tuple(Key(key.removeprefix("-") == "id", key.startswith("-")) for key in sort)
        values |= {f"sort{n}": key.removeprefix("-") for n, key in enumerate(sort)}
        ranking = Ranking(
            scoring, None, min_score is not None, keys, None if collapse is None else Key(collapse == "id")
        )
        return ranking, values | {"collapse": collapse, "min_score": min_score}
