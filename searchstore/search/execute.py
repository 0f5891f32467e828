"""A whole search: plan it, rank a page, count its matches, and fetch the hits."""

from copy import replace
from itertools import repeat

from searchstore.arrays import Ints
from searchstore.documents import SOURCE
from searchstore.index import Snapshot
from searchstore.index.stored import decoded_each, read_bodies, read_sources
from searchstore.query.logic import Not, all_of
from searchstore.results import Hit, Page, Results
from searchstore.search.context import Search, prepare_search, search_for
from searchstore.search.counting import count_matches
from searchstore.search.coverage import Coverage
from searchstore.search.marking import Marking
from searchstore.search.neighbours import NO_NEIGHBOURS
from searchstore.search.options import Options
from searchstore.search.pages import first_rows
from searchstore.search.plan import Among
from searchstore.search.pruning import EVERY_MATCH
from searchstore.search.reranking import reranked_page
from searchstore.search.scoring_sql import ScoredRow
from searchstore.semantic.embedder import Embedder

ENOUGH_TO_REARRANGE = 1_000
"""Where hits are sorted, collapsed or found by meaning, the likeliest completions must find this many, or all count."""


def results(snapshot: Snapshot, query: str, options: Options, embedder: Embedder) -> tuple[Results, Search]:
    """A page of hits, and the search that gave the first of them."""
    if options["rerank"]:
        search = prepare_search(snapshot, query, options, embedder, capping=False)
        return replace(results_of(search), ignored=search.plan.ignored, excluded=search.plan.excluded), search
    search = begin(snapshot, query, options, embedder)
    start = options["offset"]
    end = options["offset"] + options["limit"]
    counts = count_matches(search)
    rows = first_rows(search, end, with_bodies=True)
    hits = hits_of(search, rows[start:])
    is_exact = not search.plan.capped
    if _has_later_hits(search) and options["limit"] and len(rows) < end:
        later = _later_hits(search, rows, query, embedder)
        counts = count_matches(prepare_search(snapshot, query, options, embedder, capping=False))
        is_exact = True
        hits += hits_of(later, first_rows(later, end - len(rows))[max(0, start - len(rows)) :])
    plan = search.plan
    return Results(hits, counts.total, counts.facets, plan.ignored, plan.excluded, counts.extremes, is_exact), search


def results_of(search: Search) -> Results:
    """A page of a search that has no half-typed word."""
    counts = count_matches(search)
    return Results(hits_of(search, page(search)), counts.total, counts.facets, extremes=counts.extremes)


def begin(snapshot: Snapshot, query: str, options: Options, embedder: Embedder) -> Search:
    """Plan a search. Nothing here depends on which page is asked for, so pages never repeat or skip."""
    search = prepare_search(snapshot, query, options, embedder, capping=True)
    if search.plan.capped and not _has_later_hits(search) and len(search.matches()) < ENOUGH_TO_REARRANGE:
        return prepare_search(snapshot, query, options, embedder, capping=False)
    return search


def search_finding(doc: Ints, snapshot: Snapshot, query: str, options: Options, embedder: Embedder) -> Search:
    """The search that gives a document its score."""
    search = begin(snapshot, query, options, embedder)
    if _has_later_hits(search) and not len(search.matches_among(doc)):
        return _later_hits(search, first_rows(search, EVERY_MATCH), query, embedder)
    return search


def _has_later_hits(search: Search) -> bool:
    """Whether the hits of a half-typed word's likeliest completions may be followed by those of its other ones."""
    options = search.options
    return search.plan.capped and not (options["sort"] or options["collapse"] or search.plan.similarity)


def _later_hits(first: Search, rows: list[ScoredRow], query: str, embedder: Embedder) -> Search:
    """The documents that only an unlikely completion finds. Their scores are scaled to follow all the `rows`."""
    whole = prepare_search(first.snapshot, query, first.options, embedder, capping=False)
    if not rows:
        return whole
    scale = min(1.0, rows[-1][2] / (whole.scorer.grid * whole.scorer.highest_factor))
    condition = all_of([whole.first_plan.condition, Not(Among(first.matches(), "a likelier completion"))])
    plan = replace(whole.first_plan, condition=condition, scale=scale)
    return search_for(first.snapshot, plan, first.options, whole.where, whole.filter)


def page(search: Search) -> list[ScoredRow]:
    if search.options["rerank"]:
        return reranked_page(search)
    offset = search.options["offset"]
    return first_rows(search, offset + search.options["limit"])[offset:]


def hits_of(search: Search, rows: list[ScoredRow]) -> list[Hit]:
    if not rows:
        return []
    snapshot = search.snapshot
    ids, keys, scores, *fetched = zip(*rows, strict=True)  # The rows may have their bodies already.
    bodies = fetched[0] if fetched else map(read_bodies(snapshot.transaction, ids).__getitem__, ids)
    coverage = Coverage(search.plan, search.lists_covering(ids), ids, keys)
    shared = Page(coverage, Marking(snapshot.state, search.plan, search.scorer.terms), NO_NEIGHBOURS)
    return [*map(Hit, keys, scores, decoded_each(bodies), repeat(shared))]


def ranked_ids(search: Search) -> list[tuple[str, float]]:
    """Ids and scores alone. Where passages are collapsed to the best of each source, it stands for that source."""
    rows = page(search)
    transaction = search.snapshot.transaction
    sources = read_sources(transaction, [row[0] for row in rows]) if search.options["collapse"] == SOURCE else {}
    return [(sources.get(id_) or key, score) for id_, key, score in rows]
