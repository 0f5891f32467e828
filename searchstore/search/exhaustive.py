"""A search as one statement that needs no pruning. Only phrases and rewards reach it as lists of documents."""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from searchstore.arrays import NO_IDS
from searchstore.database import Select, Transaction
from searchstore.database.statements import json_array, with_values
from searchstore.errors import QueryError
from searchstore.query.logic import Or, all_of, mapped
from searchstore.search.context import Search
from searchstore.search.matching import matching
from searchstore.search.plan import AnyTerm, Leaf
from searchstore.search.predicates import Parameters, Shape
from searchstore.search.scorer import SignalRows
from searchstore.search.scoring_sql import Inputs, Ranking, select_ranked

_QUERY_COLUMNS: dict[str, Any] = {"slot": sa.Integer, "term": sa.Text, "weight": sa.Double, "fields": sa.Text}


type TermsTest = Callable[[Parameters, AnyTerm], Shape]
"""Writes the test that a document holds one of some terms."""


def _listing_terms(parameters: Parameters, leaf: AnyTerm) -> Shape:
    return parameters.has_term(leaf.terms, leaf.fields)


def exhaustive(
    search: Search, rewards: SignalRows | None = None, terms_test: TermsTest = _listing_terms
) -> tuple[Ranking, dict[str, Any]]:
    """The shape and the values of the statement. The rewards of every match are worked out, unless they are given."""
    parameters = Parameters(search.snapshot.transaction.schema)
    scorer = search.scorer

    def leaf(each: Leaf) -> Shape:
        if isinstance(each, AnyTerm):
            return terms_test(parameters, each)
        return parameters.is_among(matching(search.snapshot, each))

    tests: list[Shape] = []
    if scorer.scores_nothing and not search.listing:
        tests.append(Or(()))
    elif search.plan.condition is not None and not search.scoring_is_matching:
        tests.append(mapped(search.plan.condition, leaf))
    if search.filter:
        tests.append(parameters.filter(search.filter.tree))
    if rewards is None:
        rewards = scorer.signal_rows(search.lists, search.matches() if scorer.has_signals else NO_IDS)
    ranking, values = search.ranking(None, rewards)
    return ranking._replace(predicate=all_of(tests) if tests else None), values | parameters.values


def standalone(search: Search, limit: int | None) -> Select:
    """Rows of (key, score), with all the values in the statement and the terms by name."""
    ranking, values = exhaustive(search)
    inputs = Inputs()
    if ranking.scoring:
        terms = search.scorer.terms
        rows = [(each.slot, each.text, each.weight, each.fields and json_array(sorted(each.fields))) for each in terms]
        rows = rows or [(0, "", 0.0, None)]  # VALUES cannot be empty, and no term is.
        columns = [sa.column(*each) for each in _QUERY_COLUMNS.items()][: None if ranking.scoring.by_field else -1]
        inputs = Inputs(sa.values(*columns).data([row[: len(columns)] for row in rows]).cte("query", nesting=True))
    return written_out(search, ranking, values, inputs, limit)


def reward_rows(rewards: SignalRows) -> Select:
    columns = [sa.column("doc_id", sa.BigInteger), sa.column("amount", sa.Double)]
    return sa.select(sa.values(*columns).data(rewards).cte("rewards"))


def written_out(search: Search, ranking: Ranking, values: dict[str, Any], inputs: Inputs, limit: int | None) -> Select:
    if search.options["rerank"]:
        raise QueryError("a reranker's order cannot be written as SQL; leave rerank out")
    found = select_ranked(search.snapshot.transaction.schema, ranking, inputs)
    found = found.with_only_columns(*list(found.selected_columns)[1:], maintain_column_froms=True)
    return with_values(found.limit(limit).offset(search.options["offset"] or None), values)


def materialized(transaction: Transaction, statement: Select) -> Select:
    """A statement that gives the rows of (key, score) which this one gives now, whatever becomes of the index."""
    rows = sa.literal(json_array(transaction.run(statement)), sa.Text)
    return transaction.schema.dialect.records(rows, key=sa.Text, score=sa.Double)
