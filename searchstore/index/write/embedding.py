"""Gives a store's documents their vectors, and embeds no text twice."""

import io
import json
import pickle
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from itertools import batched
from tempfile import SpooledTemporaryFile
from typing import Any

import sqlalchemy as sa

from searchstore.database import Database, Schema, Select, Transaction
from searchstore.database.statements import json_array
from searchstore.documents import flatten, own_vector
from searchstore.errors import SettingsError
from searchstore.fields import FieldRules
from searchstore.index.provenance import refuse_other_model
from searchstore.index.state import begin_change, begin_epoch, read_state
from searchstore.index.stored import decoded, stored_pages
from searchstore.index.write.writer import insert_vectors
from searchstore.reports import Progress, unwatched
from searchstore.semantic.embedder import Embedded, Embedder, digest_of, embedded_as, identity_of, text_of

AT_ONCE = 32
IN_MEMORY_BYTES = 4_000_000


class Vectors:
    """Those of the texts that it has been shown. It embeds a text only if neither it nor the store has seen it."""

    def __init__(self, database: Database, embedder: Embedder, saved: Mapping[str, Any], reuse: bool = True) -> None:
        self.saved = saved
        self._database = database
        self._embedder = embedder
        self._reuse = reuse
        self._file = SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        self._offsets: dict[int, int] = {}

    def of(self, texts: Sequence[str], open_read: Transaction | None = None) -> list[Embedded]:
        digests = [*map(digest_of, texts)]
        missing = {
            digest: text for digest, text in zip(digests, texts, strict=True) if text and digest not in self._offsets
        }
        found: dict[int, dict[int, bytes]] = {}
        if missing and self._reuse:
            with nullcontext(open_read) if open_read else self._database.reading() as transaction:
                for digest, part, vector in transaction.rows(_select_by_digest, digests=json_array([*missing])):
                    found.setdefault(digest, {})[part] = bytes(vector)
        new = [digest for digest in missing if digest not in found]
        if new and self._embedder.verified != identity_of(self.saved):
            with nullcontext(open_read) if open_read else self._database.reading() as transaction:
                refuse_other_model(transaction, read_state(transaction), self._embedder)
        embedded = zip(new, self._embedder.documents(self.saved, [missing[digest] for digest in new]), strict=True)
        for digest, vectors in (*embedded, *((digest, [*parts.values()]) for digest, parts in found.items())):
            self._offsets[digest] = self._file.seek(0, io.SEEK_END)
            pickle.dump(vectors, self._file)
        return [
            Embedded(digest, self._read(digest) if text else []) for digest, text in zip(digests, texts, strict=True)
        ]

    def close(self) -> None:
        self._file.close()

    def _read(self, digest: int) -> list[bytes]:
        self._file.seek(self._offsets[digest])
        return list(pickle.load(self._file))


def adopt(database: Database, embedder: Embedder) -> None:
    """Give the embedder to a store that is empty, or make sure that it is the store's."""
    with database.reading() as transaction:
        state = read_state(transaction)
    if state.embedder is None and not state.doc_count and not database.read_only:
        settings = embedder.settings(embedder.name)
        with database.writing() as transaction:
            state = begin_change(transaction)
            if state.embedder is None and not state.doc_count:
                _save(transaction, settings)
                return
    if state.embedder is None or state.embedder["name"] != embedder.name:
        stored = (
            "no embedder"
            if state.embedder is None
            else f"the embedder {state.embedder['name'] or 'that is a function or an object'}"
        )
        raise SettingsError(
            f"{database.name} has {stored}; "
            "change that with `searchstore reindex --embedder` or store.reindex(embedder=…)"
        )


def embed_all(
    transaction: Transaction, vectors: Vectors | None, rules: FieldRules, progress: Progress
) -> Iterator[list[tuple[int, Embedded]]]:
    """The vectors of every stored document, with its id, a page at a time."""
    for page in stored_pages(transaction):
        for some in batched(page, AT_ONCE, strict=False):
            documents = [decoded(stored.body) for stored in some]
            own = [*map(own_vector, documents)]
            texts = [
                "" if vector else text_of(rules, flatten(each)) for each, vector in zip(documents, own, strict=True)
            ]
            made = vectors.of(texts, transaction) if vectors else [Embedded(0, [])] * len(some)
            embedded = [embedded_as(vector) if vector else each for each, vector in zip(made, own, strict=True)]
            yield [(stored.id, each) for stored, each in zip(some, embedded, strict=True)]
            progress(len(some))


def replace_vectors(transaction: Transaction, vectors: Vectors | None) -> None:
    """`vectors` has been shown the documents already, so only those that have changed since are embedded now."""
    state = begin_change(transaction)
    begin_epoch(transaction)
    transaction.run(transaction.schema.vectors.delete())
    _save(transaction, vectors.saved if vectors else None)
    for page in embed_all(transaction, vectors, state.rules, unwatched):
        insert_vectors(transaction, read_state(transaction), page)


def _save(transaction: Transaction, settings: Mapping[str, Any] | None) -> None:
    transaction.run(transaction.schema.store.update().values(embedder=json.dumps(settings)))


def _select_by_digest(schema: Schema) -> Select:
    row = schema.vectors.c
    twin = schema.vectors.alias()
    digests, digest = schema.dialect.elements(sa.bindparam("digests", type_=sa.Text), sa.BigInteger)
    any_holder = sa.select(twin.c.doc_id).where(twin.c.digest == digest).correlate(digests).limit(1).scalar_subquery()
    found = sa.select(row.digest, row.part, row.vector).where(
        row.doc_id.in_(sa.select(any_holder).select_from(digests))
    )
    return found.order_by(row.doc_id, row.part)
