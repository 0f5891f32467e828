"""A query made from a document's most telling terms."""

import math
from collections import Counter

import sqlalchemy as sa

from searchstore.database import Schema, Select
from searchstore.database.statements import json_array
from searchstore.documents import Document, flatten, own_vector
from searchstore.index import Snapshot
from searchstore.index.stored import Stored, decoded
from searchstore.index.vectors import vector_of
from searchstore.models import BM25
from searchstore.query.filters import Filter, Test, parse_filter
from searchstore.query.logic import Not, all_of
from searchstore.search.context import Search, search_for
from searchstore.search.filtering import filter_for
from searchstore.search.meaning import share_of_meaning, with_meaning
from searchstore.search.options import Options
from searchstore.search.plan import AnyTerm, Choice, Plan, Slot
from searchstore.search.planner import searched_fields
from searchstore.semantic.embedder import text_of

TERMS = 25
_SKIMMED_CHARACTERS = 500
"""So much of a document tells which language it is in."""


def similar_to(snapshot: Snapshot, stored: Stored, options: Options) -> Search:
    where: Filter = Not(Test("id", "$in", (stored.key,)))
    if options["where"] is not None:
        where = all_of([parse_filter(options["where"]), where])
    document = decoded(stored.body)
    plan = _plan(snapshot, document, options)
    state = snapshot.state
    text = text_of(state.rules, flatten(document))[:_SKIMMED_CHARACTERS]
    share = share_of_meaning(state, options, text, has_vector=bool(own_vector(document)))
    if share and (vector := vector_of(snapshot, stored.id)) is not None:
        plan = with_meaning(snapshot, plan, share, text, vector)
    return search_for(snapshot, plan, options, where, filter_for(snapshot, where))


def _plan(snapshot: Snapshot, document: Document, options: Options) -> Plan:
    state = snapshot.state
    analyzer = state.analyzer
    words = Counter(word.lower() for _, text in state.rules.texts(flatten(document)) for word in analyzer.words(text))
    counts: Counter[str] = Counter()
    for word, times in words.items():
        if not analyzer.is_stop_word(f"{word} ", 0, word):
            counts.update(dict.fromkeys(analyzer.known_reading(word).terms, times))
    # A term that no other document holds can find nothing.
    shared: dict[str, int] = dict(snapshot.transaction.rows(_select_shared, terms=json_array(list(counts))))
    boosts = {term: 1 + math.log(counts[term]) for term in shared}
    terms = sorted(shared, key=lambda term: (-boosts[term] * BM25().idf(shared[term], state.doc_count), term))[:TERMS]
    fields = searched_fields(state, options)
    return Plan(
        AnyTerm(tuple(terms), fields),
        [Slot((Choice((term,)),), fields, boosts[term], term) for term in terms],
        text=text_of(state.rules, flatten(document))[:_SKIMMED_CHARACTERS] if options["rerank"] else "",
    )


def _select_shared(schema: Schema) -> Select:
    term = schema.terms.c
    return sa.select(term.term, term.doc_freq).where(schema.among(term.term, "terms"), term.doc_freq > 1)
