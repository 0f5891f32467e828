"""Runs one search."""

from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from searchstore.arrays import NO_IDS, Ints, union
from searchstore.database import Schema, Select
from searchstore.database.schema import json_array, with_values
from searchstore.database.transaction import Rows
from searchstore.highlight import Highlighter, Wanted
from searchstore.index import Index
from searchstore.query.logic import And, Or, all_of, mapped
from searchstore.results import Hit, Results
from searchstore.search.candidates import Candidates
from searchstore.search.facets import count_groups, count_values
from searchstore.search.filtering import sieve_for
from searchstore.search.matching import Matcher, terms_of
from searchstore.search.plan import Holds, Plan, Spells
from searchstore.search.predicates import Parameters, Shape, fetch_ids, select_ids
from searchstore.search.ranking import Key, Ranking, readable_query, select_page, select_ranked, select_scores
from searchstore.search.request import Request
from searchstore.search.scorer import Scorer

_GROWTH = 4


class Search:
    def __init__(self, index: Index, plan: Plan, request: Request) -> None:
        self.index, self.plan, self.request = index, plan, request
        self._transaction = index.transaction
        scored = {term for slot in plan.slots for term, _ in slot.terms}
        self._lists = index.lists(chain(scored, terms_of(plan.condition)) if plan.condition is not None else ())
        self.matcher = Matcher(index, self._lists)
        self.scorer = Scorer(index.state, plan.slots, self._lists, request)
        self.sieve = sieve_for(index.transaction, request.filter)
        condition = plan.condition
        self._any_term_matches = (
            isinstance(condition, Holds) and condition.fields is None and scored == {*condition.terms}
        )
        self._listing = plan.wordless and (request.where is not None or request.sort is not None)

        sort, collapse = request.sort and request.sort.removeprefix("-"), request.collapse
        self._values = self.scorer.values | {"sort": sort, "collapse": collapse, "min_score": request.min_score}
        self._ranking = Ranking(
            self.scorer.shape if self.scorer.slots else None,
            None,
            request.min_score is not None,
            Key(sort == "id", sort != request.sort) if sort else None,
            Key(collapse == "id") if collapse else None,
        )

    def results(self) -> Results:
        request = self.request
        results = Results([], ignored=self.plan.ignored, excluded=self.plan.excluded)
        if request.count:
            groups = request.collapse and count_groups(self._transaction, self._counted, request.collapse)
            results.total = groups or len(self._counted)
        for key in request.facets or ():
            results.facets[key] = count_values(self._transaction, self._counted, key)
        if rows := self.page():
            documents = self.index.documents([row[0] for row in rows])
            highlighter = _Lazy(self.scorer)
            results.hits = [Hit(key, score, documents[id_], highlighter) for id_, key, score in rows]
        return results

    def page(self) -> Rows:
        """Rows of (doc_id, key, score)."""
        request = self.request
        if not request.limit or not (self.scorer.slots or self._listing):
            return []
        if request.exhaustive or self._listing:
            ranking, values = self._exhaustive
            return self._transaction.rows(select_page, ranking, limit=request.limit, offset=request.offset, **values)
        if request.sort:
            return self._rank(self._matches, request.limit, request.offset)
        return self._best(request.offset + request.limit)[request.offset :]

    def statement(self, paged: bool) -> Select:
        """The exhaustive query with all its values in it, so that it stands alone."""
        ranking, values = self._exhaustive
        rows = [(n, choice.term, choice.weight, field_id) for n, choice, field_id in self.scorer.all_terms()]
        query = readable_query(rows, ranking.scoring) if ranking.scoring and rows else None
        found = (select_page if paged else select_ranked)(self._transaction.schema, ranking, query)
        found = found.with_only_columns(*list(found.selected_columns)[1:], maintain_column_froms=True)
        return with_values(found, values | {"limit": self.request.limit, "offset": self.request.offset})

    def _best(self, wanted: int) -> Rows:
        """Score ever more candidates, until none is left whose bound reaches the last score that is wanted."""
        sieve = self.sieve
        if "_matches" in vars(self):
            matches, sieve = self._matches, None
        else:
            matches = self._text_matches(or_none=True)
        if matches is not None and not len(matches):
            return []
        candidates = Candidates(self.scorer.columns, matches)
        threshold = (self.request.min_score or 0.0) - self.scorer.rounding
        best: Rows = []
        pool, count = NO_IDS, wanted * (_GROWTH if sieve else 1)
        while True:
            fresh = candidates.next_round(count, threshold)
            fresh = sieve.passing(fresh) if sieve else fresh
            pool = union([pool, fresh]) if len(pool) else fresh
            if len(pool) > len(best) and (len(pool) >= wanted or not candidates.may_reach(threshold)):
                best = self._rank(pool, wanted, 0)
                if len(best) == wanted:
                    threshold = best[-1][2] - self.scorer.rounding
                pool = np.array(sorted([row[0] for row in best]), np.int64)
            if not candidates.may_reach(threshold):
                return best
            count *= _GROWTH

    def _rank(self, docs: Ints, limit: int, offset: int) -> Rows:
        query = self.scorer.query_for(docs)
        return self._transaction.rows(
            select_page, self._ranking, query=query, limit=limit, offset=offset, **self._values
        )

    def _text_matches(self, or_none: bool = False) -> Any:
        """The documents that meet the condition, less some that the filter would refuse anyway."""
        within = self.sieve.narrowed if self.sieve else None
        if or_none and within is None and self._any_term_matches:
            return None
        assert self.plan.condition is not None
        return self.matcher.matching(self.plan.condition, within)

    @cached_property
    def _matches(self) -> Ints:
        """Every document that meets the condition and passes the filter."""
        matches: Ints = self._text_matches()
        return self.sieve.passing(matches) if self.sieve else matches

    @cached_property
    def _counted(self) -> Ints:
        """The matches that also score enough: those that `total` and the facets count."""
        if not (self.scorer.slots or self._listing):
            return NO_IDS
        if self.request.exhaustive or self._listing:
            ranking, values = self._exhaustive
            return fetch_ids(self._transaction, _select_matches, ranking, **values)
        if self.request.min_score is None or not len(self._matches):
            return self._matches
        candidates = Candidates(self.scorer.columns, self._matches)
        query = self.scorer.query_for(candidates.next_round(2**32, self.request.min_score - self.scorer.rounding))
        return fetch_ids(self._transaction, _select_matches, self._ranking, query=query, **self._values)

    @cached_property
    def _exhaustive(self) -> tuple[Ranking, dict[str, Any]]:
        """The statement that needs no bounds. Only phrases reach it as lists of documents."""
        parameters = Parameters(self._transaction.schema)

        def leaf(each: Holds | Spells) -> Shape:
            if isinstance(each, Holds):
                return parameters.has_term(each.terms, each.fields)
            return parameters.is_among(self.matcher.matching(each))

        tests: list[Shape] = [] if self.scorer.slots or self._listing else [Or(())]
        if self.plan.condition is not None and not self._any_term_matches:
            tests.append(mapped(self.plan.condition, leaf))
        if self.request.filter is not None:
            tests.append(parameters.filter(self.request.filter))
        predicate, scoring = all_of(tests), self._ranking.scoring
        ranking = self._ranking._replace(
            scoring=scoring and scoring._replace(bounded=False), predicate=None if predicate == And(()) else predicate
        )
        rows = [
            (n, choice.postings.term_id, choice.weight, field_id) for n, choice, field_id in self.scorer.all_terms()
        ]
        return ranking, self._values | parameters.values | {"query": json_array(rows)}


class _Lazy:
    """Makes a search's highlighter when a snippet is first asked for. It keeps no posting list alive."""

    def __init__(self, scorer: Scorer) -> None:
        self._state = scorer.state
        self._slots = [(each.slot, each.idf) for each in scorer.slots]
        self._highlighter: Highlighter | None = None

    def __call__(self) -> Highlighter:
        if self._highlighter is None:
            terms = {}
            for n, (slot, idf) in enumerate(self._slots):
                names = slot.fields and {name for name, field in self._state.fields.items() if field.id in slot.fields}
                for term, _ in slot.terms:
                    terms[term] = Wanted(n, idf * slot.boost, None if term in terms else names)  # type: ignore[arg-type, unused-ignore]
            self._highlighter = Highlighter(self._state.analyzer, self._state.declared, terms)
        return self._highlighter


def _select_matches(db: Schema, ranking: Ranking) -> Select:
    return select_ids(db, select_scores(db, ranking))
