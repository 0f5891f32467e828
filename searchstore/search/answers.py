"""What a search returns: a page of hits, and counts over all its matches."""

from dataclasses import replace
from functools import partial
from typing import Any

from searchstore.arrays import NO_IDS, Ints
from searchstore.database import Schema, Select
from searchstore.database.transaction import Rows
from searchstore.highlight import Highlighter, Wanted
from searchstore.index import State
from searchstore.index.stored import decoded, read_bodies
from searchstore.query.logic import all_of
from searchstore.results import Hit, Results
from searchstore.search import filtering
from searchstore.search.exhaustive import exhaustive
from searchstore.search.facets import count_groups, count_values
from searchstore.search.leading import leading_filters
from searchstore.search.plan import Slot
from searchstore.search.predicates import fetch_ids, select_ids
from searchstore.search.ranking import Ranking, select_page, select_scores
from searchstore.search.rounds import best_rows
from searchstore.search.search import Search

_ALL = 2**32


def results(search: Search) -> Results:
    request, index = search.request, search.index
    found = Results([], None, {}, search.plan.ignored, search.plan.excluded)
    if request.count or request.facets:
        docs = _counted(search)
        if request.count:
            found.total = count_groups(index.transaction, docs, request.collapse) if request.collapse else len(docs)
        found.facets = {key: count_values(index, docs, key) for key in request.facets or ()}
    if rows := page(search):
        bodies = read_bodies(index.transaction, [row[0] for row in rows])
        highlighter = partial(_highlighter, index.state, search.scorer.slots)
        found.hits = [Hit(key, score, decoded(bodies[id_]), highlighter) for id_, key, score in rows]
    return found


def page(search: Search) -> Rows:
    """Rows of (doc_id, key, score)."""
    request, index = search.request, search.index
    wanted = request.offset + request.limit
    if not request.limit or (search.plan.wordless and not search.listing):
        return []
    if not (request.exhaustive or request.sort or search.listing):
        return best_rows(search, wanted)[request.offset :]
    if not request.exhaustive and _is_broad(search):
        for leading in leading_filters(index.transaction, request.sort or "id", wanted):
            narrower = replace(request, filter=all_of([leading, request.filter] if request.filter else [leading]))
            if len(rows := _page_of_all(Search(index, search.plan, narrower))) == request.limit:
                return rows
    return _page_of_all(search)


def _is_broad(search: Search) -> bool:
    holders = sum(search.index.lists[term].doc_freq for term in search.scorer.terms)
    return (search.listing or holders > filtering.NARROW) and search.narrowed is None


def _page_of_all(search: Search) -> Rows:
    (ranking, values), request = _ranking_of_all(search), search.request
    return search.index.transaction.rows(select_page, ranking, **values, limit=request.limit, offset=request.offset)


def _ranking_of_all(search: Search) -> tuple[Ranking, dict[str, Any]]:
    """The shape and the values of a statement that scores every match which could reach `min_score`."""
    scorer, sieve = search.scorer, search.sieve
    if search.request.exhaustive or not (scorer.slots or search.listing):
        return exhaustive(search)
    if search.listing:
        return exhaustive(search, sieve.everything() if sieve and sieve.narrowed is not None else None)
    threshold = (search.request.min_score or 0.0) - scorer.rounding
    return search.ranking(scorer.query_for(scorer.candidates(search.matches()).next_round(_ALL, threshold)))


def _counted(search: Search) -> Ints:
    """The matches that also score enough: those that `total` and the facets count."""
    if search.plan.wordless and not search.listing:
        return NO_IDS
    if not (search.request.exhaustive or search.listing) and search.request.min_score is None:
        return search.matches()
    ranking, values = _ranking_of_all(search)
    return fetch_ids(search.index.transaction, _select_matches, ranking, **values)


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
