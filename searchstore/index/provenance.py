"""Makes sure that the vectors of two models are never mixed."""

import sqlalchemy as sa

from searchstore.database import Schema, Select, Transaction
from searchstore.documents import flatten
from searchstore.errors import ModelError
from searchstore.index.state import State
from searchstore.index.stored import decoded
from searchstore.semantic.embedder import Embedder, digest_of, identity_of, text_of

_CANDIDATES = 20
_SAMPLES = 3
CHANGED = "the embedder is not the model that made this store's vectors"


def is_same_model(transaction: Transaction, state: State, embedder: Embedder) -> bool:
    """Whether the embedder gives a few stored documents the vectors that they have. It is asked once."""
    if state.embedder is None or embedder.verified == identity_of(state.embedder):
        return True
    rows = transaction.rows(_select_embedded)
    texts = [(text_of(state.rules, flatten(decoded(body))), digest, bytes(vector)) for body, digest, vector in rows]
    embedded = sorted((len(text), text, vector) for text, digest, vector in texts if digest == digest_of(text))
    if not embedder.reproduces(state.embedder, {text: vector for _, text, vector in embedded[:_SAMPLES]}):
        return False
    embedder.verified = identity_of(state.embedder)
    return True


def refuse_other_model(transaction: Transaction, state: State, embedder: Embedder) -> None:
    if not is_same_model(transaction, state, embedder):
        raise ModelError(f"{CHANGED}; use that one, or embed them anew with `searchstore reindex` or store.reindex()")


def dimensions_of(transaction: Transaction, state: State) -> int | None:
    """The size of the store's vectors, unless it has neither an embedder nor any vector."""
    if state.embedder:
        return int(state.embedder["dimensions"])
    return next((size for (size,) in transaction.rows(_select_size)), None)


def _select_embedded(schema: Schema) -> Select:
    row = schema.vectors.c
    document = schema.documents.c
    found = sa.select(document.body, row.digest, row.vector).join_from(
        schema.vectors, schema.documents, row.doc_id == document.id
    )
    return found.where(row.part == 0).order_by(row.doc_id).limit(_CANDIDATES)


def _select_size(schema: Schema) -> Select:
    return sa.select(sa.func.length(schema.vectors.c.vector)).limit(1)
