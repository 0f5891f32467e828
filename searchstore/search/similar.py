"""A query made from a document's most telling terms."""

import math
from collections import Counter

import sqlalchemy as sa

from searchstore.database import Schema, Select
from searchstore.database.statements import json_array
from searchstore.documents import Document, flatten, searched_texts
from searchstore.index import Snapshot
from searchstore.index.stored import Stored, decoded
from searchstore.models import BM25
from searchstore.query.filters import Filter, Test
from searchstore.query.logic import Not, all_of
from searchstore.results import Results
from searchstore.search.context import Search
from searchstore.search.execute import results
from searchstore.search.options import Request
from searchstore.search.plan import AnyTerm, Plan, Slot
from searchstore.search.planner import searched_fields

TERMS = 25


def search_similar(index: Snapshot, stored: Stored, request: Request) -> Results:
    others: Filter = Not(Test("id", "$in", (stored.key,)))
    request.filter = others if request.filter is None else all_of([request.filter, others])
    return results(Search(index, _plan(index, decoded(stored.body), request), request))


def _plan(index: Snapshot, document: Document, request: Request) -> Plan:
    state = index.state
    analyzer = state.analyzer
    counts = Counter(
        term
        for _, text in searched_texts(document, flatten(document), state.declared)
        for word in analyzer.words(text)
        if word.lower() not in analyzer.stop_words
        for term in analyzer.known_reading(word).terms
    )
    # A term that no other document holds can find nothing.
    shared = index.transaction.rows(_select_shared, terms=json_array(list(counts)))
    boosts = {term: 1 + math.log(counts[term]) for term, _ in shared}
    shared.sort(key=lambda row: (-boosts[row[0]] * BM25().idf(row[1], state.doc_count), row[0]))
    terms, fields = tuple(term for term, _ in shared[:TERMS]), searched_fields(state, request)
    return Plan(AnyTerm(terms, fields), [Slot(((term, 1.0),), fields, boosts[term], term) for term in terms])


def _select_shared(schema: Schema) -> Select:
    return sa.select(schema.terms.c.term, schema.terms.c.doc_freq).where(
        schema.among(schema.terms.c.term, "terms"), schema.terms.c.doc_freq > 1
    )
