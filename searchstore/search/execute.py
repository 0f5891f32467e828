"""What a search returns: a page of hits, and counts over all its matches."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from searchstore.arrays import NO_IDS, Ints
from searchstore.database import Schema, Select
from searchstore.database.transaction import Rows
from searchstore.documents import SOURCE
from searchstore.highlight import Highlighter, Wanted
from searchstore.index import State
from searchstore.index.stored import decoded, read_bodies, read_sources
from searchstore.results import Hit, Results
from searchstore.search.context import Search
from searchstore.search.exhaustive import exhaustive
from searchstore.search.facets import count_groups, count_values
from searchstore.search.options import Order
from searchstore.search.plan import Slot
from searchstore.search.predicates import fetch_ids, select_ids
from searchstore.search.pruning.rounds import best_rows
from searchstore.search.pruning.sorted_pages import leading_documents
from searchstore.search.scoring_sql import Ranking, select_page, select_scores

_SHARE = 20
"""The leading documents that are tried are at most one in so many of the store's."""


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


def ranked_ids(search: Search) -> list[tuple[str, float]]:
    """Ids and scores alone. Where passages are collapsed to the best of each source, it stands for that source."""
    rows, transaction = page(search), search.index.transaction
    sources = read_sources(transaction, [row[0] for row in rows]) if search.request.collapse == SOURCE else {}
    return [(sources.get(id_) or key, score) for id_, key, score in rows]


def page(search: Search) -> Rows:
    """Rows of (doc_id, key, score)."""
    request = search.request
    if not request.limit or search.asks_nothing:
        return []
    if not (request.exhaustive or request.sort or search.listing):
        return best_rows(search, request.offset + request.limit)[request.offset :]
    for leading in _leading(search):
        if len(rows := _page_among(search, leading)) == request.limit:
            return rows
    return _page_among(search, None)


def _leading(search: Search) -> Iterable[Ints]:
    """Beginnings of the order that may hold the page, for as long as trying them is cheap beside sorting all."""
    index, request, total = search.index, search.request, search.index.state.doc_count
    holders = total if search.listing else sum(index.lists[term].doc_freq for term in search.scorer.terms)
    if request.exhaustive or not holders or search.narrowed is not None:
        return ()
    count = 2 * (request.offset + request.limit) * max(1, total // holders)
    return leading_documents(index.transaction, request.sort or Order("id"), count, min(3 * holders, total // _SHARE))


def _page_among(search: Search, docs: Ints | None) -> Rows:
    (ranking, values), request = _ranking_among(search, docs), search.request
    return search.index.transaction.rows(select_page, ranking, **values, limit=request.limit, offset=request.offset)


def _ranking_among(search: Search, docs: Ints | None) -> tuple[Ranking, dict[str, Any]]:
    """A statement that scores every match which could reach `min_score`, among these documents or among all."""
    scorer, sieve = search.scorer, search.sieve
    if search.request.exhaustive or not (scorer.slots or search.listing):
        return exhaustive(search)
    if search.listing:
        docs = search.narrowed if docs is None else docs
        return exhaustive(search, sieve.passing(docs) if sieve and docs is not None else docs)
    candidates = scorer.candidates(search.matches() if docs is None else search.matches_among(docs))
    threshold = (search.request.min_score or 0.0) - scorer.rounding
    return search.ranking(scorer.query_for(candidates.all_reaching(threshold)))


def _counted(search: Search) -> Ints:
    """The matches that also score enough: those that `total` and the facets count."""
    if search.asks_nothing:
        return NO_IDS
    if not (search.request.exhaustive or search.listing) and search.request.min_score is None:
        return search.matches()
    ranking, values = _ranking_among(search, None)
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


def _select_matches(schema: Schema, ranking: Ranking) -> Select:
    return select_ids(schema, select_scores(schema, ranking))
