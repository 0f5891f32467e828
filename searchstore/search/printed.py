"""A search as a statement for people, which stays right when they edit its terms, its filter or its limit."""

from functools import partial
from typing import Any

import sqlalchemy as sa

from searchstore.database import Select
from searchstore.database.statements import constant, json_array
from searchstore.models import BUILT_IN
from searchstore.search.context import Search
from searchstore.search.exhaustive import exhaustive, reward_rows, written_out
from searchstore.search.scoring_sql import Inputs

LEGEND = """\
-- Edit the terms, the filter or the limit as you like: every posting of the terms is read.
-- typed: each term, with its boost. Terms that share a slot count as the best of them. query: boost × idf.
-- frequencies: a term's tf in each document. contributions: weight × gain, rounded by a power of two for exact sums.
-- SQL cannot read positions. So the documents that hold a phrase are a fixed list, and so are any rewards (for
-- positions, whole fields and meaning), which count only while the terms stay as they are.
"""


def as_printed(search: Search) -> Select:
    schema, terms = search.snapshot.transaction.schema, search.scorer.terms
    unfiltered = Search(search.snapshot, search.plan, search.options, None, None, search.first_plan)
    rewards = search.scorer.signal_rows(unfiltered.lists, unfiltered.matches()) if search.scorer.has_signals else []
    ranking, values = exhaustive(search, rewards, editable=True)
    if ranking.scoring is None:
        return written_out(search, ranking, values, Inputs(), search.options["limit"])
    typed = _typed(search, ranking.scoring.by_field)
    known = schema.dialect.join_in_order(typed, schema.terms, schema.terms.c.term == typed.c.term)
    others = [column for column in typed.c if column.name != "boost"]
    weighted = sa.select(*others, (typed.c.boost * _idf(search)).label("weight")).select_from(known)
    inputs = Inputs(weighted.cte("query"))
    if rewards:
        checksum = sa.func.coalesce(sa.func.sum(sa.cast(schema.terms.c.id, sa.BigInteger)), constant(0))
        unedited = sa.select(checksum).select_from(known).scalar_subquery() == sum(term.term_id for term in terms)
        inputs = inputs._replace(signals=reward_rows(rewards).where(unedited).subquery("signals"))
    return written_out(search, ranking, values, inputs, search.options["limit"])


def _typed(search: Search, by_field: bool) -> sa.CTE:
    """A term that takes its idf from a commoner one has that in its boost."""
    model, state = search.scorer.weighting.model, search.snapshot.state
    rows = []
    for term in search.scorer.terms:
        idf = model.idf(search.snapshot.lists[term.text].doc_freq, state.doc_count) if type(model) in BUILT_IN else 1
        fields = term.fields and json_array(sorted(term.fields))
        rows.append((term.slot, term.text, term.weight / idf if idf else 1.0, fields))
    types: dict[str, Any] = {"slot": sa.Integer, "term": sa.Text, "boost": sa.Double, "fields": sa.Text}
    columns = [sa.column(*each) for each in types.items()][: None if by_field else -1]
    rows = rows or [(0, "", 0.0, None)]  # VALUES cannot be empty, and no term is.
    return sa.values(*columns).data([row[: len(columns)] for row in rows]).cte("typed")


def _idf(search: Search) -> Any:
    """A model of the user's own has no idf in SQL, so its boosts hold that."""
    model, schema = search.scorer.weighting.model, search.snapshot.transaction.schema
    if type(model) not in BUILT_IN:
        return constant(1)
    doc_count = sa.select(sa.cast(schema.store.c.doc_count, sa.Double)).scalar_subquery()
    return model.idf(sa.cast(schema.terms.c.doc_freq, sa.Double), doc_count, partial(sa.func.ln, type_=sa.Double))
