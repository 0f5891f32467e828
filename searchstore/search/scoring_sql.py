"""The aggregate SQL from which every score and every order comes.

    query          a row for each term, with its weight: idf × boost
    frequencies    tf for each document and term, summed over fields
    contributions  weight × gain for each document and slot
    scores         their sum for each document

Each contribution is rounded to the precision of `grid`, a power of two above any possible score, by adding it and
taking it away. Sums of such numbers are exact, so ties do not depend on the order in which a database adds.
"""

from typing import Any, NamedTuple

import sqlalchemy as sa

from searchstore.database import Schema, Select, ValueType
from searchstore.database.dialect import Expression
from searchstore.database.statements import constant
from searchstore.models import Gain
from searchstore.search.predicates import Shape, holds_for, values_under

LEGEND = """\
-- Read from the inside out. query: each term with its weight, idf × boost. frequencies: its tf in each document.
-- contributions: weight × the model's gain, rounded by adding and taking away a power of two so that sums are exact.
"""


class Scoring(NamedTuple):
    """The shape of a scoring statement. Its numbers are parameters."""

    formula: Gain
    parameters: tuple[str, ...]
    weighted_fields: int
    """How many fields weigh other than 1."""
    by_field: bool
    """Whether some term counts in certain fields only."""
    best_of: bool
    """Whether some slot has several terms."""
    bounded: bool = True
    """Whether each term comes with the documents to score. Otherwise all of its postings are read."""


class Key(NamedTuple):
    """A key to sort or collapse by. Its name is a parameter."""

    of_id: bool
    descending: bool = False


class Ranking(NamedTuple):
    scoring: Scoring | None
    """None lists documents, all with the score 0."""
    predicate: Shape | None
    min_score: bool
    sort: Key | None
    collapse: Key | None


def select_page(schema: Schema, ranking: Ranking, query: sa.CTE | None = None) -> Select:
    """Rows of (doc_id, key, score), best first."""
    return (
        select_ranked(schema, ranking, query)
        .limit(sa.bindparam("limit", type_=sa.BigInteger))
        .offset(sa.bindparam("offset", type_=sa.BigInteger))
    )


def select_ranked(schema: Schema, ranking: Ranking, query: sa.CTE | None = None) -> Select:
    found = select_scores(schema, ranking, query)
    if ranking.collapse:
        scores = found.subquery("scores")
        place = sa.func.row_number().over(
            partition_by=group_of(schema, scores.c.doc_id, ranking.collapse),
            order_by=_order(schema, scores.c, ranking.sort),
        )
        placed = sa.select(scores, place.label("place")).subquery("placed")
        found = sa.select(placed.c.doc_id, placed.c.key, placed.c.score).where(placed.c.place == constant(1))
    return found.order_by(*_order(schema, found.selected_columns, ranking.sort, scored=ranking.scoring is not None))


def select_scores(schema: Schema, ranking: Ranking, query: sa.CTE | None = None) -> Select:
    if ranking.scoring is None:
        doc_id: Expression = schema.documents.c.id
        score = sa.cast(constant(0), sa.Double).label("score")
        found = sa.select(doc_id.label("doc_id"), schema.documents.c.key, score)
        if ranking.min_score:
            found = found.where(score >= _number("min_score"))
    else:
        parts = select_contributions(schema, ranking.scoring, query).subquery("contributions")
        doc_id, score = parts.c.doc_id, sa.func.sum(parts.c.contribution).label("score")
        found = sa.select(doc_id, parts.c.key, score).group_by(doc_id, parts.c.key)
        if ranking.min_score:
            found = found.having(score >= _number("min_score"))
    if ranking.predicate is not None:
        found = found.where(holds_for(schema, ranking.predicate, doc_id, probing=ranking.scoring is not None))
    return found


def select_contributions(schema: Schema, scoring: Scoring, query: sa.CTE | None = None) -> Select:
    row, document = _select_frequencies(schema, scoring, query).subquery("frequencies"), schema.documents.c
    parameters = {name: _number(name) for name in scoring.parameters}
    gain = scoring.formula(row.c.tf, sa.cast(document.length, sa.Double), _number("average_length"), **parameters)
    contribution = row.c.weight * gain + _number("grid") - _number("grid")
    joined = schema.dialect.join_in_order(row, schema.documents, document.id == row.c.doc_id)
    found = sa.select(row.c.doc_id, document.key, row.c.slot).select_from(joined)
    if scoring.best_of:
        return found.add_columns(sa.func.max(contribution).label("contribution")).group_by(*found.selected_columns)
    return found.add_columns(contribution.label("contribution"))


def _select_frequencies(schema: Schema, scoring: Scoring, query: sa.CTE | None = None) -> Select:
    query, posting = _query_parameter(schema, scoring) if query is None else query, schema.postings.c
    source: sa.FromClause = query
    if "term" in query.c:
        source = schema.dialect.join_in_order(query, schema.terms, schema.terms.c.term == query.c.term)
    counts = posting.term_id == (schema.terms.c.id if "term" in query.c else query.c.term_id)
    if scoring.by_field:
        fields, field_id = schema.dialect.elements(query.c.fields, sa.Integer, "field")
        named = sa.select(field_id).select_from(fields).correlate(query)
        counts &= query.c.fields.is_(None) | posting.field_id.in_(named)

    freq: Expression = posting.term_freq
    if scoring.weighted_fields:
        weights = [
            (sa.bindparam(f"field{n}", type_=sa.Integer), _number(f"weight{n}")) for n in range(scoring.weighted_fields)
        ]
        freq = freq * sa.case(*weights, value=posting.field_id, else_=constant(1))
    tf = sa.cast(sa.func.sum(freq), sa.Double).label("tf")
    if not scoring.bounded:
        keys = (posting.doc_id, query.c.slot, posting.term_id, query.c.weight)
        return (
            sa.select(*keys, tf)
            .select_from(schema.dialect.join_in_order(source, schema.postings, counts))
            .group_by(*keys)
        )
    # A lookup for each pair needs no sorting. The tf of a pair that has no postings is NULL, which adds nothing.
    docs, doc_id = schema.dialect.elements(query.c.docs, sa.BigInteger, "candidate")
    looked_up = (
        sa.select(tf).where(counts, posting.doc_id == doc_id).correlate_except(schema.postings).scalar_subquery()
    )
    pairs = sa.select(doc_id.label("doc_id"), query.c.slot, query.c.weight, looked_up.label("tf"))
    return _computed_once(pairs.select_from(schema.dialect.join_in_order(source, docs, sa.true())))


def readable_query(rows: list[tuple[int, str, float, str | None]], scoring: Scoring) -> sa.CTE:
    """The `query` table for people: terms by name, in a VALUES list."""
    columns = {"slot": sa.Integer, "term": sa.Text, "weight": sa.Double, "fields": sa.Text}
    kept = len(columns) - (not scoring.by_field)
    values = sa.values(*[sa.column(name, type_) for name, type_ in columns.items()][:kept])
    return values.data([row[:kept] for row in rows]).cte("query", nesting=True)


def group_of(schema: Schema, doc_id: Expression, key: Key) -> list[Expression]:
    """What documents share to be collapsed. One with no value under the key stands alone."""
    number, string = _extremes(schema, doc_id, "collapse", key)
    return [number, string, sa.case((sa.and_(number.is_(None), string.is_(None)), doc_id))]


def _query_parameter(schema: Schema, scoring: Scoring) -> sa.CTE:
    columns: dict[str, Any] = {"slot": sa.Integer, "term_id": sa.Integer, "weight": sa.Double, "fields": sa.Text}
    rows = schema.dialect.records(sa.bindparam("query", type_=sa.Text), **columns, docs=sa.Text)
    unused = {"fields": not scoring.by_field, "docs": not scoring.bounded}
    rows = rows.with_only_columns(
        *(each for each in rows.selected_columns if not unused.get(each.name)), maintain_column_froms=True
    )
    return _computed_once(rows).cte("query", nesting=True)


def _computed_once(rows: Select) -> Select:
    """An offset keeps the planner from copying a column's expression to each place that uses it."""
    return rows.offset(constant(0))


def _order(schema: Schema, row: Any, sort: Key | None, scored: bool = True) -> list[Expression]:
    """Ties go by the document's own id, so the order does not depend on the history of the store."""
    order = [row.score.desc(), row.key] if scored else [row.key]
    if sort is None:
        return order
    direction = sa.desc if sort.descending else sa.asc
    return [*(direction(value).nulls_last() for value in _extremes(schema, row.doc_id, "sort", sort)), *order]


def _extremes(schema: Schema, doc_id: Expression, name: str, key: Key) -> list[Expression]:
    """A document's first number and first string in the direction of `key`, since a list has several."""
    values, first = values_under(schema, name, key.of_id), sa.func.max if key.descending else sa.func.min
    kinds = (
        (values.number, ValueType.BOOLEAN, ValueType.NUMBER),
        (values.string, ValueType.STRING, ValueType.LONG_STRING),
    )
    return [
        sa.select(first(column))
        .select_from(values.table)
        .where(
            values.doc_id == doc_id,
            values.under_key,
            (values.type + constant(0)).between(constant(low), constant(high)),
        )
        .correlate_except(values.table)
        .scalar_subquery()
        for column, low, high in kinds
    ]


def _number(name: str) -> Expression:
    return sa.bindparam(name, type_=sa.Double)
