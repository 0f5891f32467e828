"""The aggregate SQL from which every score and every order comes.

    query          a row for each term, with its weight: idf × boost
    frequencies    tf for each document and term, summed over fields
    contributions  weight × gain for each document and slot, and a row for each signal
    sums           their sum for each document, which its boosts then multiply

Each contribution is rounded to the precision of `grid`, a power of two above any possible sum, by adding it and
taking it away. Sums of such numbers are exact, so ties do not depend on the order in which a database adds.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import sqlalchemy as sa

from searchstore.database import Schema, Select
from searchstore.database.dialect import Expression
from searchstore.database.statements import constant
from searchstore.index.values import values_under
from searchstore.models import BUILT_IN, Model
from searchstore.query.boosts import Boost, Recency
from searchstore.search.ordering import SortKey, group_of, order_of
from searchstore.search.predicates import Shape, holds_for


@dataclass(frozen=True, eq=False)
class Formula:
    """A model with the fields that it treats apart. There is one object for all those that compile to the same SQL."""

    model: Model
    weighted_fields: tuple[int, ...]
    averaged_fields: tuple[int, ...]

    @classmethod
    def of(cls, model: Model, weighted_fields: tuple[int, ...], averaged_fields: tuple[int, ...]) -> Formula:
        formula = cls(model, weighted_fields, averaged_fields)
        return _FORMULAS.setdefault((identity_of(model), weighted_fields, averaged_fields), formula)


_FORMULAS: WeakValueDictionary[Hashable, Formula] = WeakValueDictionary()


def identity_of(model: Model) -> Any:
    """A user's own model may have no hash, or be changed between two searches."""
    return model if type(model) in BUILT_IN else (type(model), repr(model.__getstate__()))


class Scoring(NamedTuple):
    """The shape of a scoring statement. Its numbers are parameters."""

    formula: Formula
    by_field: bool
    """Whether some term counts in certain fields only."""
    best_of: bool
    """Whether some slot has several terms."""
    signals: bool = False
    boosts: tuple[type[Boost], ...] = ()
    pruned: bool = True
    """Whether each term comes with the documents to score. Otherwise all of its postings are read."""


class Ranking(NamedTuple):
    scoring: Scoring | None
    """None lists documents, all with the score 0."""
    predicate: Shape | None = None
    min_score: bool = False
    sort: tuple[SortKey, ...] = ()
    collapse: SortKey | None = None
    bodies: bool = False
    """Whether each row ends with its document's body, which spares a statement where nearly every row is a hit."""


class Inputs(NamedTuple):
    """The rows that a statement starts from, where they are written out in it. Otherwise they are parameters."""

    query: sa.FromClause | None = None
    signals: sa.FromClause | None = None


AS_PARAMETERS = Inputs()


type ScoredRow = tuple[Any, ...]
"""A document's internal id, its own id, its score and perhaps its body."""


def select_frequencies(schema: Schema, scoring: Scoring, query: sa.FromClause) -> Select:
    posting = schema.postings.c
    source = query
    if "term" in query.c:
        source = schema.dialect.join_in_order(query, schema.terms, schema.terms.c.term == query.c.term)
    counts = posting.term_id == (schema.terms.c.id if "term" in query.c else query.c.term_id)
    if scoring.by_field:
        fields, field_id = schema.dialect.elements(query.c.fields, sa.Integer, "field")
        named = sa.select(field_id).select_from(fields).correlate(query)
        counts &= query.c.fields.is_(None) | posting.field_id.in_(named)
    tf = sa.cast(sa.func.sum(_field_tf(schema, scoring.formula)), sa.Double).label("tf")

    if not scoring.pruned:
        keys = (posting.doc_id, query.c.slot, posting.term_id, query.c.weight)
        postings = schema.dialect.join_in_order(source, schema.postings, counts)
        return sa.select(*keys, tf).select_from(postings).group_by(*keys)
    # A lookup for each pair needs no sorting. The tf of a pair that has no postings is NULL, which adds nothing.
    docs, doc_id = schema.dialect.elements(query.c.docs, sa.BigInteger, "candidate")
    looked_up = sa.select(tf).where(counts, posting.doc_id == doc_id).correlate_except(schema.postings)
    pairs = sa.select(doc_id.label("doc_id"), query.c.slot, query.c.weight, looked_up.scalar_subquery().label("tf"))
    return _computed_once(pairs.select_from(schema.dialect.join_in_order(source, docs, sa.true())))


def _field_tf(schema: Schema, formula: Formula) -> Expression:
    """One posting's part in a term's tf."""
    posting = schema.postings.c
    lengths = schema.lengths.c
    tf: Expression = posting.term_freq
    if formula.averaged_fields:
        of_posting = (lengths.doc_id == posting.doc_id, lengths.field_id == posting.field_id)
        length = sa.select(lengths.length).where(*of_posting).correlate(schema.postings).scalar_subquery()
        *others, last = formula.averaged_fields
        average = _by_field(posting.field_id, "average", others, _number(f"average{last}"))
        tf = formula.model.normalized(sa.cast(tf, sa.Double), sa.cast(length, sa.Double), average)  # type: ignore[attr-defined]
    if formula.weighted_fields:
        tf = tf * _by_field(posting.field_id, "weight", formula.weighted_fields, constant(1))
    return tf


def select_contributions(schema: Schema, scoring: Scoring, inputs: Inputs = AS_PARAMETERS) -> Select:
    query = _query_parameter(schema, scoring) if inputs.query is None else inputs.query
    row = select_frequencies(schema, scoring, query).subquery("frequencies")
    document = schema.documents.c
    length = sa.select(document.length).where(document.id == row.c.doc_id).correlate(row).scalar_subquery()
    gain = scoring.formula.model.gain(row.c.tf, sa.cast(length, sa.Double), _number("average_length"))
    contribution = _rounded(row.c.weight * gain)
    found = sa.select(row.c.doc_id, row.c.slot)
    if scoring.best_of:
        return found.add_columns(sa.func.max(contribution).label("contribution")).group_by(*found.selected_columns)
    return found.add_columns(contribution.label("contribution"))


def _select_signals(schema: Schema, inputs: Inputs) -> Select:
    given = schema.dialect.records(sa.bindparam("signals", type_=sa.Text), doc_id=sa.BigInteger, amount=sa.Double)
    rows = given.subquery("signals") if inputs.signals is None else inputs.signals
    return sa.select(rows.c.doc_id, sa.null(), _rounded(rows.c.amount))


def boost_factor(schema: Schema, kind: type[Boost], n: int, doc_id: Expression) -> Expression:
    """A list counts as its highest number or its latest date. A document with neither keeps its score."""
    values = values_under(schema, f"boost_key{n}", of_id=False)
    now = _number(f"boost_now{n}")
    age = sa.case((values.time < now, now - values.time), (values.time >= now, constant(0)))
    measure = sa.func.min(age, type_=sa.Double) if kind is Recency else sa.func.max(values.amount, type_=sa.Double)
    factor = sa.select(kind.factor(measure, _number(f"boost_weight{n}"), _number(f"boost_pivot{n}")))
    factor = factor.select_from(values.table).where(values.doc_id == doc_id, values.under_key)
    return sa.func.coalesce(factor.correlate_except(values.table).scalar_subquery(), constant(1), type_=sa.Double)


def select_scores(schema: Schema, ranking: Ranking, inputs: Inputs = AS_PARAMETERS) -> Select:
    """Rows of (doc_id, key, score)."""
    scoring = ranking.scoring
    document = schema.documents.c
    doc_id: Expression = document.id
    score: Expression = sa.cast(constant(0), sa.Double)
    source: sa.FromClause = schema.documents
    if scoring:
        rows: Any = select_contributions(schema, scoring, inputs)
        parts = (rows.union_all(_select_signals(schema, inputs)) if scoring.signals else rows).subquery("contributions")
        total = sa.func.sum(parts.c.contribution).label("total")
        sums = sa.select(parts.c.doc_id, total).group_by(parts.c.doc_id).subquery("sums")
        doc_id = sums.c.doc_id
        score = sums.c.total
        for n, kind in enumerate(scoring.boosts):
            score = score * boost_factor(schema, kind, n, doc_id)
        source = schema.dialect.join_in_order(sums, schema.documents, document.id == doc_id)
    found = sa.select(doc_id.label("doc_id"), document.key, score.label("score")).select_from(source)
    if ranking.bodies:
        found = found.add_columns(document.body)
    if ranking.min_score:
        found = found.where(score >= _number("min_score"))
    if ranking.predicate is not None:
        found = found.where(holds_for(schema, ranking.predicate, doc_id, probing=scoring is not None))
    return found


def select_ranked(schema: Schema, ranking: Ranking, inputs: Inputs = AS_PARAMETERS) -> Select:
    """Rows of (doc_id, key, score), best first."""
    found = select_scores(schema, ranking, inputs)
    if ranking.collapse:
        scores = found.subquery("scores")
        group = group_of(schema, scores.c.doc_id, ranking.collapse)
        order = order_of(schema, scores.c, ranking.sort)
        place = sa.func.row_number().over(partition_by=group, order_by=order)
        placed = sa.select(scores, place.label("place")).subquery("placed")
        found = sa.select(placed.c.doc_id, placed.c.key, placed.c.score).where(placed.c.place == constant(1))
    return found.order_by(*order_of(schema, found.selected_columns, ranking.sort, scored=ranking.scoring is not None))


def select_page(schema: Schema, ranking: Ranking) -> Select:
    return select_ranked(schema, ranking).limit(sa.bindparam("limit", type_=sa.BigInteger))


def _query_parameter(schema: Schema, scoring: Scoring) -> sa.Subquery:
    columns: dict[str, Any] = {"slot": sa.Integer, "term_id": sa.Integer, "weight": sa.Double, "fields": sa.Text}
    rows = schema.dialect.records(sa.bindparam("query", type_=sa.Text), **columns, docs=sa.Text)
    unused = {"fields": not scoring.by_field, "docs": not scoring.pruned}
    used = (each for each in rows.selected_columns if not unused.get(each.name))
    return _computed_once(rows.with_only_columns(*used, maintain_column_froms=True)).subquery("query")


def _by_field(field_id: Expression, name: str, ids: Sequence[int], otherwise: Expression) -> Expression:
    cases = [(constant(id_), _number(f"{name}{id_}")) for id_ in ids]
    return sa.case(*cases, value=field_id, else_=otherwise) if cases else otherwise


def _computed_once(rows: Select) -> Select:
    """An offset keeps the planner from copying a column's expression to each place that uses it."""
    return rows.offset(constant(0))


def _rounded(value: Expression) -> Expression:
    return value + _number("grid") - _number("grid")


def _number(name: str) -> Expression:
    return sa.bindparam(name, type_=sa.Double)
