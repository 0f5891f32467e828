"""A search as one statement that needs no bounds. Only phrases reach it as lists of documents."""

from typing import Any

from searchstore.arrays import Ints
from searchstore.database import Select
from searchstore.database.statements import json_array, with_values
from searchstore.query.logic import Or, all_of, mapped
from searchstore.search.context import Search
from searchstore.search.matching import matching
from searchstore.search.plan import AnyTerm, PhraseMatch
from searchstore.search.predicates import Parameters, Shape
from searchstore.search.scoring_sql import Ranking, readable_query, select_page, select_ranked


def exhaustive(search: Search, passing: Ints | None = None) -> tuple[Ranking, dict[str, Any]]:
    """`passing` takes the place of the filter."""
    parameters, scorer = Parameters(search.index.transaction.schema), search.scorer

    def leaf(each: AnyTerm | PhraseMatch) -> Shape:
        if isinstance(each, AnyTerm):
            return parameters.has_term(each.terms, each.fields)
        return parameters.is_among(matching(search.index, each))

    tests: list[Shape] = []
    if not scorer.slots and not search.listing:
        tests.append(Or(()))
    elif search.condition is not None:
        tests.append(mapped(search.condition, leaf))
    if passing is not None:
        tests.append(parameters.is_among(passing))
    elif search.request.filter is not None:
        tests.append(parameters.filter(search.request.filter))
    ranking, values = search.ranking(json_array(scorer.choices))
    scoring = ranking.scoring and ranking.scoring._replace(bounded=False)
    return ranking._replace(scoring=scoring, predicate=all_of(tests) if tests else None), values | parameters.values


def standalone(search: Search, paged: bool) -> Select:
    """Rows of (key, score), with all the values in the statement and the terms by name."""
    (ranking, values), scorer, request = exhaustive(search), search.scorer, search.request
    rows = [
        (slot, term, weight, json_array(fields) if fields else None)
        for term, (slot, _, weight, fields) in zip(scorer.terms, scorer.choices, strict=True)
    ]
    query = readable_query(rows, ranking.scoring) if ranking.scoring else None
    found = (select_page if paged else select_ranked)(search.index.transaction.schema, ranking, query)
    found = found.with_only_columns(*list(found.selected_columns)[1:], maintain_column_froms=True)
    return with_values(found, values | {"limit": request.limit, "offset": request.offset})
