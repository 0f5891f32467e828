"""A search as a statement for people, which stays right when they edit its terms, its filter or its limit."""

from functools import partial
from typing import Any

import sqlalchemy as sa

from searchstore.database import Select
from searchstore.database.statements import constant, json_array
from searchstore.kernel.cursors import Intersection, Listed
from searchstore.models import BUILT_IN
from searchstore.search.context import Search
from searchstore.search.cursors import as_documents
from searchstore.search.exhaustive import exhaustive, reward_rows, written_out
from searchstore.search.plan import AnyTerm, Kind
from searchstore.search.predicates import Parameters, Shape
from searchstore.search.scoring_sql import Inputs
from searchstore.search.weights import QueryTerm

_FROM_VOCABULARY = (Kind.COMPLETION, Kind.TYPO, Kind.COMPLETED_TYPO, Kind.TWO_TYPOS)

LEGEND = """\
-- Edit the terms, the filter or the limit as you like: every posting of the terms is read.
-- typed: each term, with its boost. Terms that share a slot count as the best of them. query: boost × idf.
-- frequencies: a term's tf in each document. contributions: weight × gain, rounded by a power of two for exact sums.
-- SQL cannot read positions, so a phrase's documents are a fixed list. So are the rewards (for positions, whole fields
-- and meaning), which count only while the terms stay. Completions and corrections are those that pass the filter.
"""


def as_printed(search: Search) -> Select:
    """The statement that `--sql` shows."""
    schema = search.snapshot.transaction.schema
    unfiltered = Search(search.snapshot, search.plan, search.options, None, None, search.first_plan)
    rewards = search.scorer.signal_rows(unfiltered.lists, unfiltered.matches()) if search.scorer.has_signals else []
    hidden = _hidden_terms(search)
    terms = [term for term in search.scorer.terms if term.text not in hidden]
    typed = _typed(search, terms)
    ranking, values = exhaustive(search, rewards, partial(_terms_test, terms, typed, hidden))
    if ranking.scoring is None:
        return written_out(search, ranking, values, Inputs(), search.options["limit"])
    known = schema.dialect.join_in_order(typed, schema.terms, schema.terms.c.term == typed.c.term)
    others = [column for column in typed.c if column.name != "boost"]
    weighted = sa.select(*others, (typed.c.boost * _idf(search)).label("weight")).select_from(known)
    inputs = Inputs(weighted.cte("query"))
    if rewards:
        checksum = sa.func.coalesce(sa.func.sum(sa.cast(schema.terms.c.id, sa.BigInteger)), constant(0))
        unedited = sa.select(checksum).select_from(known).scalar_subquery() == sum(term.term_id for term in terms)
        inputs = inputs._replace(signals=reward_rows(rewards).where(unedited).subquery("signals"))
    return written_out(search, ranking, values, inputs, search.options["limit"])


def _hidden_terms(search: Search) -> set[str]:
    """The completions and corrections that only documents outside the filter hold."""
    if search.filter is None:
        return set()
    choices = [choice for slot in search.plan.slots for choice in slot.choices]
    from_query = search.typed_terms | {
        term for choice in choices if choice.kind not in _FROM_VOCABULARY for term in choice.terms
    }
    stand_ins = [term for term in search.terms if term not in from_query]
    if not stand_ins:
        return set()
    search.snapshot.lists.fetch(stand_ins)
    passing = as_documents(search.filter.everything())
    return {
        term
        for term in stand_ins
        if Intersection([Listed(search.snapshot.lists[term]), Listed(passing)]).first_match() is None
    }


def _terms_test(
    terms: list[QueryTerm], typed: sa.CTE, hidden: set[str], parameters: Parameters, leaf: AnyTerm
) -> Shape:
    """Where a leaf's terms are just those of some slots, it names the slots, so that one edit changes both."""
    wanted = {term: None for term in leaf.terms if term not in hidden}
    test = parameters.has_term([*wanted], leaf.fields)
    slots = {term.slot for term in terms} - {term.slot for term in terms if term.text not in wanted}
    if not slots or {term.text for term in terms if term.slot in slots} != wanted.keys():
        return test
    named = sa.select(typed.c.term).where(typed.c.slot.in_([*map(constant, sorted(slots))]))
    return test._replace(terms=named.correlate(None))


def _typed(search: Search, terms: list[QueryTerm]) -> sa.CTE:
    """The rows of the terms. One that takes its idf from a commoner one has that in its boost."""
    model = search.scorer.weighting.model
    state = search.snapshot.state
    rows = []
    for term in terms:
        idf = model.idf(search.snapshot.lists[term.text].doc_freq, state.doc_count) if type(model) in BUILT_IN else 1
        fields = term.fields and json_array(sorted(term.fields))
        rows.append((term.slot, term.text, term.weight / idf if idf else 1.0, fields))
    types: dict[str, Any] = {"slot": sa.Integer, "term": sa.Text, "boost": sa.Double, "fields": sa.Text}
    by_field = any(term.fields is not None for term in search.scorer.terms)
    columns = [sa.column(*each) for each in types.items()][: None if by_field else -1]
    rows = rows or [(0, "", 0.0, None)]  # VALUES cannot be empty, and no term is.
    return sa.values(*columns).data([row[: len(columns)] for row in rows]).cte("typed")


def _idf(search: Search) -> Any:
    """A model of the user's own has no idf in SQL, so its boosts hold that."""
    model = search.scorer.weighting.model
    schema = search.snapshot.transaction.schema
    if type(model) not in BUILT_IN:
        return constant(1)
    doc_count = sa.select(sa.cast(schema.store.c.doc_count, sa.Double)).scalar_subquery()
    return model.idf(sa.cast(schema.terms.c.doc_freq, sa.Double), doc_count, partial(sa.func.ln, type_=sa.Double))
