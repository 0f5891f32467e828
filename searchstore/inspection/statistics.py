"""Views of the index itself: its totals, a term's postings, and the term-document matrix."""

from typing import Any

import numpy as np
import sqlalchemy as sa

from searchstore.analysis import DEFAULT_ANALYZER
from searchstore.database import ValueType
from searchstore.documents import FILE, PASSAGE
from searchstore.errors import QueryError
from searchstore.extras import extra
from searchstore.index import Snapshot
from searchstore.index.state import weights_by_id
from searchstore.models import Model, gain
from searchstore.query.syntax import cleaned
from searchstore.results import Matrix, Posting, Term

_FACET_SAMPLE, _FACET_VALUES = 1_000, 50


def stats(index: Snapshot) -> dict[str, Any]:
    schema, state = index.transaction.schema, index.state
    counts = (
        sa.select(sa.func.count()).select_from(table).scalar_subquery() for table in (schema.terms, schema.postings)
    )
    ((terms, postings),) = index.transaction.run(sa.select(*counts))
    return {
        "documents": state.doc_count,
        "terms": terms,
        "postings": postings,
        "average_length": state.average_length,
        "analyzer": state.analyzer_name or DEFAULT_ANALYZER,
        "fields": {name: field.weight for name, field in state.fields.items()},
        "model": {"name": state.model.name, **state.model.parameters},
    }


def facet_keys(index: Snapshot) -> list[str]:
    """The keys whose values repeat among the newest documents, those with the fewest values first."""
    schema = index.transaction.schema
    row = schema.attributes.c
    newest = sa.select(schema.documents.c.id).order_by(schema.documents.c.id.desc()).limit(_FACET_SAMPLE)
    kinds = sa.func.count(row.number.distinct()) + sa.func.count(row.string.distinct()) - 1
    found = (
        sa.select(row.key)
        .where(row.doc_id.in_(newest), row.type.between(int(ValueType.BOOLEAN), int(ValueType.STRING)))
        .group_by(row.key)
        .having(kinds <= _FACET_VALUES, 3 * kinds <= 2 * sa.func.count())
        .order_by(kinds, row.key)
    )
    return [key for (key,) in index.transaction.run(found) if not key.startswith((PASSAGE, FILE))]


def term(index: Snapshot, word: str, limit: int) -> Term:
    analyzer = index.state.analyzer
    terms = [each for written in analyzer.words(cleaned(word)) for each in analyzer.reading(written).terms]
    if not terms:
        raise QueryError(f"{word!r} holds no word")
    first, *others = (_term(index, each, limit) for each in dict.fromkeys(terms))
    first.others.extend(others)
    return first


def _term(index: Snapshot, text: str, limit: int) -> Term:
    schema, state = index.transaction.schema, index.state
    rows = index.transaction.run(
        sa.select(schema.terms.c.id, schema.terms.c.doc_freq).where(schema.terms.c.term == text)
    )
    if not rows:
        return Term(text, 0, 0.0, [])
    ((term_id, doc_freq),) = rows
    posting, document = schema.postings.c, schema.documents.c
    order = (posting.term_freq.desc(), posting.doc_id, posting.field_id)
    top = sa.select(schema.postings).where(posting.term_id == term_id).order_by(*order).limit(limit).subquery()
    found = (
        sa.select(document.key, schema.fields.c.name, top.c.term_freq, document.length)
        .join_from(top, schema.documents, document.id == top.c.doc_id)
        .join(schema.fields, schema.fields.c.id == top.c.field_id)
        .order_by(top.c.term_freq.desc(), top.c.doc_id, top.c.field_id)
    )
    postings = [Posting(*row) for row in index.transaction.run(found)]
    return Term(text, doc_freq, state.model.idf(doc_freq, state.doc_count), postings)


def matrix(index: Snapshot, model: Model | None) -> Matrix:
    """Plain counts, or what each term would score in each document."""
    with extra("matrix"):
        from scipy import sparse
    schema, state, run = index.transaction.schema, index.state, index.transaction.run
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
    pages = [np.zeros((0, 4), np.int64)]
    for page in np.split(term_ids[by_id], np.flatnonzero(np.diff(steps)) + 1) if terms else ():
        within = schema.postings.c.term_id.between(int(page[0]), int(page[-1]))
        pages.append(np.array(run(sa.select(schema.postings).where(within)), np.int64).reshape(-1, 4))
    posted_terms, posted_docs, field_ids, freqs = np.concatenate(pages).T

    weights = weights_by_id(state.fields)
    cells = (by_id[term_ids.searchsorted(posted_terms, sorter=by_id)], doc_ids.searchsorted(posted_docs))
    values = sparse.csr_array(
        (freqs * weights[field_ids] if model else freqs, cells), shape=(len(terms), len(documents))
    )
    if model and terms:
        lengths = np.array([row[2] for row in documents])[values.indices]
        idfs = np.array([model.idf(row[2], state.doc_count) for row in terms]).repeat(np.diff(values.indptr))
        values.data = idfs * gain(model, values.data, lengths, state.average_length)
    return Matrix(values, [row[1] for row in terms], [row[1] for row in documents])
