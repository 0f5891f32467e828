"""The stored vectors in memory, and their cosines with a query's."""

from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from searchstore.arrays import NO_IDS, Floats, Ints, as_ids, run_starts
from searchstore.database import Schema, Select
from searchstore.database.statements import json_array
from searchstore.errors import QueryError
from searchstore.extras import extra
from searchstore.index.snapshot import Snapshot
from searchstore.index.state import damaged

_KEY = ("vectors",)
_PAGE_DOCUMENTS = 10_000
_MOST_DELETED = 0.25
"""The vectors of deleted documents stay in memory until they are this share of the store."""


class _Page(NamedTuple):
    """Each array has an item for each vector, in the order of the documents."""

    docs: Ints
    vectors: Ints
    inverse_norms: Floats


class _Kept(NamedTuple):
    pages: list[_Page]
    changes: int
    last_doc_id: int
    doc_count: int
    deleted: int
    """At most so many of the documents in the pages have been deleted."""


def cosines(snapshot: Snapshot, query: Ints) -> tuple[Ints, Floats]:
    """Each document, and the highest cosine of its vectors. Some of the documents may have been deleted."""
    with extra("semantic"):
        import simsimd
    pages = _current(snapshot).pages
    if not pages:
        return NO_IDS, np.empty(0)
    dimensions = pages[-1].vectors.shape[1]
    if dimensions != len(query):
        raise QueryError(f"the query's vector has {len(query)} numbers, and the store's have {dimensions}")
    pages = [page for page in pages if page.vectors.shape[1] == dimensions]  # Any others have all been deleted.
    docs = np.concatenate([page.docs for page in pages])
    dots = [np.asarray(simsimd.cdist(query[None], page.vectors, "dot"))[0] * page.inverse_norms for page in pages]
    found = np.concatenate(dots) * _inverse_norms(query[None])[0]
    starts = run_starts(docs)
    return (docs, found) if starts.all() else (docs[starts], np.maximum.reduceat(found, starts.nonzero()[0]))


def still_stored(snapshot: Snapshot, docs: Ints) -> Ints:
    if not _current(snapshot).deleted:
        return docs
    return as_ids(id_ for (id_,) in snapshot.transaction.rows(_select_existing, docs=json_array(docs)))


def vector_of(snapshot: Snapshot, doc_id: int) -> Ints | None:
    """The mean direction of a document's vectors."""
    page = _read(snapshot, doc_id - 1, doc_id)
    if not page:
        return None
    mean = (page.vectors * page.inverse_norms[:, None]).mean(0)
    scaled: Ints = np.rint(127 * mean / max(1e-30, np.abs(mean).max())).astype(np.int8)
    return scaled


def _current(snapshot: Snapshot) -> _Kept:
    return snapshot.remembered(_KEY, lambda: (_extended(snapshot), 0), of_values=True)


def _extended(snapshot: Snapshot) -> _Kept:
    """After a write only the new documents' vectors are read."""
    state = snapshot.state
    kept = snapshot.cache.epoch.get(_KEY)
    deleted = kept.deleted + (state.last_doc_id - kept.last_doc_id) - (state.doc_count - kept.doc_count) if kept else 0
    if not kept or kept.changes > state.changes or deleted > _MOST_DELETED * state.doc_count + _PAGE_DOCUMENTS // 10:
        kept = _Kept([], 0, 0, 0, 0)
        deleted = 0
    pages = list(kept.pages)
    after = kept.last_doc_id
    while after < state.last_doc_id:
        last = next(iter(snapshot.transaction.rows(_select_nth_id, after=after)), [state.last_doc_id])[0]
        if page := _read(snapshot, after, last):
            is_alike = pages and pages[-1].vectors.shape[1] == page.vectors.shape[1]
            if is_alike and len(pages[-1].docs) + len(page.docs) < _PAGE_DOCUMENTS // 10:  # Single adds share a page.
                page = _Page._make(map(np.concatenate, zip(pages.pop(), page, strict=True)))
            pages.append(page)
        after = last
    current = _Kept(pages, state.changes, state.last_doc_id, state.doc_count, deleted)
    if snapshot.transaction.committed:
        snapshot.cache.put(
            snapshot.cache.epoch, _KEY, current
        )  # Every search needs them all, so they count as nothing.
    return current


def _read(snapshot: Snapshot, after: int, last: int) -> _Page | None:
    rows = snapshot.transaction.rows(_select_vectors, after=after, last=last)
    if not rows:
        return None
    docs, packed = zip(*rows, strict=True)
    if {*map(len, packed)} != {snapshot.state.embedder["dimensions"] if snapshot.state.embedder else len(packed[0])}:
        raise damaged(snapshot.transaction)
    vectors = np.frombuffer(b"".join(packed), np.int8).reshape(len(docs), -1)
    return _Page(np.array(docs, np.int64), vectors, _inverse_norms(vectors))


def _inverse_norms(vectors: Ints) -> Floats:
    inverse: Floats = 1 / np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.int64).clip(1))
    return inverse


def _select_vectors(schema: Schema) -> Select:
    row = schema.vectors.c
    found = sa.select(row.doc_id, row.vector).where(
        row.doc_id > sa.bindparam("after"), row.doc_id <= sa.bindparam("last")
    )
    return found.order_by(row.doc_id, row.part)


def _select_nth_id(schema: Schema) -> Select:
    doc_id = schema.vectors.c.doc_id
    return sa.select(doc_id).where(doc_id > sa.bindparam("after")).order_by(doc_id).offset(_PAGE_DOCUMENTS).limit(1)


def _select_existing(schema: Schema) -> Select:
    return sa.select(schema.documents.c.id).select_from(schema.looked_up(schema.documents.c.id, "docs"))
