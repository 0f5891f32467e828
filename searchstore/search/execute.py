"""Chooses how a search runs, and gathers what it returns: a page of hits, and counts over all its matches."""

from functools import partial
from typing import Any

import numpy as np

from searchstore.arrays import Ints, as_ids, distinct, union
from searchstore.database import Schema, Select
from searchstore.documents import SOURCE
from searchstore.index import Snapshot
from searchstore.index.stored import decoded, read_bodies, read_sources
from searchstore.query.filters import without_key
from searchstore.results import Hit, Results
from searchstore.search.context import Search
from searchstore.search.coverage import coverage_of
from searchstore.search.exhaustive import exhaustive
from searchstore.search.facets import count_values
from searchstore.search.filtering import filter_for
from searchstore.search.groups import groups_of, led_by
from searchstore.search.marking import Marking
from searchstore.search.options import Options
from searchstore.search.predicates import Parameters, fetch_ids, select_ids
from searchstore.search.pruning.bounds import Candidates
from searchstore.search.pruning.rounds import best_rows
from searchstore.search.pruning.shortlist import Shortlist
from searchstore.search.pruning.sorted_pages import beginnings, leading
from searchstore.search.scoring_sql import Ranking, ScoredRow, select_page, select_scores
from searchstore.semantic.embedder import Embedder

_GROWTH = 4


def begin(snapshot: Snapshot, query: str, options: Options, embedder: Embedder) -> Search:
    """A half-typed word stands for its likeliest completions, unless that would leave the page short."""
    search = Search.of(snapshot, query, options, embedder)
    if search.plan.capped and len(page(search)) < options["limit"]:
        return Search.of(snapshot, query, options, embedder, capping=False)
    return search


def results(search: Search) -> Results:
    options, snapshot, plan = search.options, search.snapshot, search.plan
    found = Results([], ignored=plan.ignored, excluded=plan.excluded, total_is_exact=not plan.capped)
    if options["count"] or options["facets"]:
        _count(search, found)
    if rows := page(search):
        ids = [row.doc_id for row in rows]
        bodies, coverage = read_bodies(snapshot.transaction, ids), coverage_of(search, ids)
        highlighter = Marking(snapshot.state, plan, search.scorer.terms)
        found.hits = [
            Hit(key, score, decoded(bodies[id_]), partial(coverage, id_), highlighter) for id_, key, score in rows
        ]
    return found


def ranked_ids(search: Search) -> list[tuple[str, float]]:
    """Ids and scores alone. Where passages are collapsed to the best of each source, it stands for that source."""
    rows, transaction = page(search), search.snapshot.transaction
    sources = read_sources(transaction, [row.doc_id for row in rows]) if search.options["collapse"] == SOURCE else {}
    return [(sources.get(id_) or key, score) for id_, key, score in rows]


def page(search: Search) -> list[ScoredRow]:
    if search.known_page is None:
        search.known_page = first_rows(search, search.options["offset"] + search.options["limit"])
    return search.known_page[search.options["offset"] :]


def first_rows(search: Search, count: int) -> list[ScoredRow]:
    options = search.options
    if not options["limit"] or search.asks_nothing:
        return []
    if options["exhaustive"]:
        return _run(search, *exhaustive(search), count)
    if not options["sort"] and not search.listing:
        return best_rows(search, count)
    if search.listing and search.known_matches is None and search.narrowed is None:
        for docs in beginnings(search, count):
            if len(rows := _sorted(search, search.matches_among(docs), count)) == count:
                return rows
    return _sorted(search, _counted(search), count)


def _sorted(search: Search, matches: Ints, count: int) -> list[ScoredRow]:
    """To collapse, ever more of the first matches are taken, until they hold enough groups."""
    sort, collapse, tried = search.options["sort"], search.options["collapse"], count
    while True:
        docs = leading(search, matches, sort, tried)
        ranking, values = _ranking_of(search, docs)
        if collapse is not None and len(docs) < len(matches):
            first = _run(search, ranking._replace(collapse=None), values, tried)
            ranking, values = _ranking_of(search, as_ids(row.doc_id for row in first))
        rows = _run(search, ranking, values, count)
        if len(rows) == count or collapse is None or len(docs) == len(matches):
            return rows
        if leaders := [row.doc_id for row in rows]:  # No later match can take the place of one of these.
            matches = union(
                [np.delete(matches, led_by(search.snapshot, collapse, matches, leaders)[0]), as_ids(leaders)]
            )
        tried *= _GROWTH


def _ranking_of(search: Search, matches: Ints) -> tuple[Ranking, dict[str, Any]]:
    """A statement that scores those of these matches which could reach `min_score`."""
    if search.scorer.scores_nothing:
        (ranking, values), parameters = search.ranking({}, []), Parameters(search.snapshot.transaction.schema)
        return ranking._replace(predicate=parameters.is_among(matches)), values | parameters.values
    threshold, candidates = search.lowest_bound, Candidates(search.snapshot, search.scorer, matches)
    shortlist = Shortlist(search.scorer, candidates.padding)
    shortlist.add(candidates.all_reaching(threshold))
    return search.ranking(*shortlist.take(threshold, ()))


def _run(search: Search, ranking: Ranking, values: dict[str, Any], count: int) -> list[ScoredRow]:
    return [*map(ScoredRow._make, search.snapshot.transaction.rows(select_page, ranking, **values, limit=count))]


def _count(search: Search, found: Results) -> None:
    snapshot, options, docs = search.snapshot, search.options, _counted(search)
    if options["count"]:
        collapse = options["collapse"]
        found.total = len(docs) if collapse is None else len(distinct(groups_of(snapshot, collapse, docs)))
    for facet in options["facets"]:
        among = docs
        if facet.multi and search.where is not None and (wider := without_key(search.where, facet.key)) != search.where:
            among = _counted(Search(snapshot, search.plan, options, wider, filter_for(snapshot, wider)))
        found.facets[facet.key], extremes = count_values(snapshot, among, facet)
        if extremes:
            found.extremes[facet.key] = extremes


def _counted(search: Search) -> Ints:
    """The matches that also score enough: those that `total` and the facets count."""
    options = search.options
    if search.asks_nothing or not (options["exhaustive"] or options["min_score"] is not None):
        return search.matches()
    ranking, values = exhaustive(search) if options["exhaustive"] else _ranking_of(search, search.matches())
    return fetch_ids(search.snapshot.transaction, _select_matches, ranking, **values)


def _select_matches(schema: Schema, ranking: Ranking) -> Select:
    return select_ids(schema, select_scores(schema, ranking))
