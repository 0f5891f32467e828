"""The total and the facets, which count over all of a search's matches."""

from typing import NamedTuple

from searchstore.arrays import distinct
from searchstore.documents import Scalar
from searchstore.query.filters import without_key
from searchstore.search.context import Search, search_for
from searchstore.search.facets import count_values
from searchstore.search.filtering import filter_for
from searchstore.search.groups import groups_of
from searchstore.search.pages import scoring_enough


class Counts(NamedTuple):
    total: int | None
    facets: dict[str, dict[Scalar, int]]
    extremes: dict[str, tuple[float, float]]


def count_matches(search: Search) -> Counts:
    snapshot = search.snapshot
    options = search.options
    counts = Counts(None, {}, {})
    if not (options["count"] or options["facets"]):
        return counts
    docs = scoring_enough(search)
    for facet in options["facets"]:
        wider = _without_choice(search, facet.key) if facet.multi else search
        counted = docs if wider is search else scoring_enough(wider)
        counts.facets[facet.key], extremes = count_values(snapshot, counted, facet)
        if extremes:
            counts.extremes[facet.key] = extremes
    if not options["count"]:
        return counts
    groups = docs if options["collapse"] is None else distinct(groups_of(snapshot, options["collapse"], docs))
    return counts._replace(total=len(groups))


def _without_choice(search: Search, key: str) -> Search:
    """The same search, as if no value of this key had been chosen."""
    if search.where is None or (where := without_key(search.where, key)) == search.where:
        return search
    return search_for(search.snapshot, search.first_plan, search.options, where, filter_for(search.snapshot, where))
