"""Chooses how the first hits are found: by score, by a sort, or with no pruning at all."""

from typing import Any

import numpy as np

from searchstore.arrays import Ints, as_ids, union
from searchstore.database import Schema, Select
from searchstore.search.context import Search
from searchstore.search.exhaustive import exhaustive
from searchstore.search.groups import led_by
from searchstore.search.predicates import Parameters, fetch_ids, select_ids
from searchstore.search.pruning import best_rows, scoring_all
from searchstore.search.scoring_sql import Ranking, ScoredRow, select_page, select_scores
from searchstore.search.sorted_pages import beginnings, leading

_GROWTH = 4


def first_rows(search: Search, count: int, with_bodies: bool = False) -> list[ScoredRow]:
    """The first rows of the ranking. With `with_bodies`, they also have their bodies, if that is cheap."""
    options = search.options
    if not options["limit"] or search.asks_nothing:
        return []
    if options["exhaustive"]:
        return _run(search, *exhaustive(search), count)
    if not options["sort"] and not search.listing:
        return best_rows(search, count, with_bodies=with_bodies)
    if search.listing and search.known_matches is None and search.narrowed is None:
        for docs in beginnings(search, count):
            rows = _sorted(search, search.matches_among(docs), count)
            if len(rows) == count:
                return rows
    return _sorted(search, scoring_enough(search), count)


def scoring_enough(search: Search) -> Ints:
    """The matches that also reach `min_score`: those that a sort orders, and that `total` and the facets count."""
    options = search.options
    if search.asks_nothing or not (options["exhaustive"] or options["min_score"] is not None):
        return search.matches()
    ranking, values = exhaustive(search) if options["exhaustive"] else _ranking_of(search, search.matches())
    return fetch_ids(search.snapshot.transaction, _select_matches, ranking, **values)


def _sorted(search: Search, matches: Ints, count: int) -> list[ScoredRow]:
    """The first of the matches by the sort. To collapse, ever more are taken, until they hold enough groups."""
    sort = search.options["sort"]
    collapse = search.options["collapse"]
    tried = count
    while True:
        docs = leading(search, matches, sort, tried)
        ranking, values = _ranking_of(search, docs)
        if collapse is not None and len(docs) < len(matches):
            first = _run(search, ranking._replace(collapse=None), values, tried)
            ranking, values = _ranking_of(search, as_ids(row[0] for row in first))
        rows = _run(search, ranking, values, count)
        if len(rows) == count or collapse is None or len(docs) == len(matches):
            return rows
        if leaders := [row[0] for row in rows]:  # No later match can take the place of one of these.
            led = led_by(search.snapshot, collapse, matches, leaders)[0]
            matches = union([np.delete(matches, led), as_ids(leaders)])
        tried *= _GROWTH


def _ranking_of(search: Search, matches: Ints) -> tuple[Ranking, dict[str, Any]]:
    if not search.scorer.scores_nothing:
        return scoring_all(search, matches)
    ranking, values = search.ranking({}, [])
    parameters = Parameters(search.snapshot.transaction.schema)
    return ranking._replace(predicate=parameters.is_among(matches)), values | parameters.values


def _run(search: Search, ranking: Ranking, values: dict[str, Any], count: int) -> list[ScoredRow]:
    return search.snapshot.transaction.rows(select_page, ranking, **values, limit=count)


def _select_matches(schema: Schema, ranking: Ranking) -> Select:
    return select_ids(schema, select_scores(schema, ranking))
