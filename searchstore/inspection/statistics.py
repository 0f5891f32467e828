"""Views of the index itself: its totals, a term's postings, and the term-document matrix."""

from typing import Any

import numpy as np
import sqlalchemy as sa

from searchstore.analysis import DEFAULT_ANALYZER
from searchstore.documents import FILE, PASSAGE
from searchstore.errors import QueryError
from searchstore.extras import extra
from searchstore.index import Snapshot
from searchstore.inspection.keys import is_sampled
from searchstore.kernel import IS_COMPILED
from searchstore.models import Model, as_json
from searchstore.query.syntax import cleaned
from searchstore.reports import Matrix, Posting, Term
from searchstore.search.filtering import count_in_scope
from searchstore.search.weights import weighting_for
from searchstore.tables import ValueType

_FACET_VALUES = 50


def stats(snapshot: Snapshot) -> dict[str, Any]:
    schema = snapshot.transaction.schema
    state = snapshot.state
    counts = (
        sa.select(sa.func.count()).select_from(table).scalar_subquery() for table in (schema.terms, schema.postings)
    )
    ((terms, postings),) = snapshot.transaction.run(sa.select(*counts))
    return {
        "documents": count_in_scope(snapshot),
        "terms": terms,
        "postings": postings,
        "average_length": state.statistics.average_length,
        "analyzer": state.analyzer_name or DEFAULT_ANALYZER,
        "fields": {name: field.weight for name, field in state.fields.items()},
        "embedder": state.embedder and (state.embedder["name"] or "a function"),
        "model": as_json(state.model),
        "kernel": "compiled" if IS_COMPILED else "plain Python",
    }


def facet_keys(snapshot: Snapshot) -> list[str]:
    """The keys whose values repeat among the newest documents, those with the fewest values first."""
    row = snapshot.transaction.schema.attributes.c
    kinds = sa.func.count(row.number.distinct()) + sa.func.count(row.string.distinct()) - 1
    found = (
        sa.select(row.key)
        .where(is_sampled(snapshot), row.type.between(int(ValueType.BOOLEAN), int(ValueType.STRING)))
        .group_by(row.key)
        .having(kinds <= _FACET_VALUES, 3 * kinds <= 2 * sa.func.count())
        .order_by(kinds, row.key)
    )
    return [key for (key,) in snapshot.transaction.run(found) if not key.startswith((PASSAGE, FILE))]


def term(snapshot: Snapshot, word: str, limit: int) -> Term:
    analyzer = snapshot.state.analyzer
    terms = [each for written in analyzer.words(cleaned(word)) for each in analyzer.reading(written).terms]
    if not terms:
        raise QueryError(f"{word!r} holds no word")
    first, *others = (_term(snapshot, each, limit) for each in dict.fromkeys(terms))
    first.others.extend(others)
    return first


def _term(snapshot: Snapshot, text: str, limit: int) -> Term:
    schema = snapshot.transaction.schema
    state = snapshot.state
    rows = snapshot.transaction.run(
        sa.select(schema.terms.c.id, schema.terms.c.doc_freq).where(schema.terms.c.term == text)
    )
    if not rows:
        return Term(text, 0, 0.0, [])
    ((term_id, doc_freq),) = rows
    posting = schema.postings.c
    document = schema.documents.c
    order = (posting.term_freq.desc(), posting.doc_id, posting.field_id)
    top = sa.select(schema.postings).where(posting.term_id == term_id).order_by(*order).limit(limit).subquery()
    found = (
        sa.select(document.key, schema.fields.c.name, top.c.term_freq, document.length)
        .join_from(top, schema.documents, document.id == top.c.doc_id)
        .join(schema.fields, schema.fields.c.id == top.c.field_id)
        .order_by(top.c.term_freq.desc(), top.c.doc_id, top.c.field_id)
    )
    postings = [Posting(*row) for row in snapshot.transaction.run(found)]
    return Term(text, doc_freq, state.model.idf(doc_freq, state.doc_count), postings)


def matrix(snapshot: Snapshot, model: Model | None) -> Matrix:
    """Plain counts, or what each term would score in each document."""
    with extra("matrix"):
        from scipy import sparse
    schema = snapshot.transaction.schema
    state = snapshot.state
    run = snapshot.transaction.run
    terms = run(
        sa.select(schema.terms.c.id, schema.terms.c.term, schema.terms.c.doc_freq).order_by(schema.terms.c.term)
    )
    documents = run(
        sa.select(schema.documents.c.id, schema.documents.c.key, schema.documents.c.length).order_by(
            schema.documents.c.id
        )
    )
    term_ids, doc_ids = (np.array([row[0] for row in rows], np.int64) for rows in (terms, documents))
    by_id = term_ids.argsort()
    steps = np.array([row[2] for row in terms], np.int64)[by_id].cumsum() // 200_000
    pages = [np.zeros((0, 5), np.int64)]
    posting = schema.postings.c
    length = schema.lengths.c
    same_field = (length.doc_id == posting.doc_id) & (length.field_id == posting.field_id)
    with_lengths = sa.select(schema.postings, length.length).join(schema.lengths, same_field)
    for page in np.split(term_ids[by_id], np.flatnonzero(np.diff(steps)) + 1) if terms else ():
        within = schema.postings.c.term_id.between(int(page[0]), int(page[-1]))
        pages.append(np.array(run(with_lengths.where(within)), np.int64).reshape(-1, 5))
    posted_terms, posted_docs, field_ids, freqs, field_lengths = np.concatenate(pages).T

    weighting = weighting_for(snapshot, model, None)
    if model:
        freqs = freqs.astype(np.float64)
        for id_ in weighting.field_weights:
            own = field_ids == id_
            freqs[own] = weighting.tf(id_, freqs[own], field_lengths[own])
    cells = (by_id[term_ids.searchsorted(posted_terms, sorter=by_id)], doc_ids.searchsorted(posted_docs))
    values = sparse.csr_array((freqs, cells), shape=(len(terms), len(documents)))
    if model and terms:
        lengths = np.array([row[2] for row in documents])[values.indices]
        idfs = np.array([model.idf(row[2], state.doc_count) for row in terms]).repeat(np.diff(values.indptr))
        values.data = idfs * weighting.gain(values.data, lengths)
    return Matrix(values, [row[1] for row in terms], [row[1] for row in documents])
