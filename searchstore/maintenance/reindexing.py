"""Changes a store's settings: first the vectors that they call for, without the lock, and then everything at once."""

from collections import deque
from contextlib import ExitStack, closing

from searchstore.database import Database
from searchstore.fields import FieldRules
from searchstore.index.settings import Settings
from searchstore.index.state import read_state
from searchstore.index.write.embedding import Vectors, embed_all, replace_vectors
from searchstore.maintenance import rebuild
from searchstore.results import Progress, unwatched
from searchstore.semantic.embedder import Embedder


def reindex(
    database: Database, settings: Settings, embedder: Embedder | None, is_new: bool, progress: Progress
) -> None:
    """`is_new` is whether the user has named the embedder, or with None asked for none."""
    database.refuse_if_read_only()
    with database.reading() as transaction:
        state = read_state(transaction)
    saved = None if embedder is None else embedder.settings() if is_new else state.embedder
    reuse = not is_new or bool(saved and state.embedder and saved["name"] and saved["name"] == state.embedder["name"])
    with ExitStack() as stack:
        vectors = None
        if embedder and saved:
            vectors = stack.enter_context(closing(Vectors(database, embedder, saved, reuse)))
            fields, _, unindexed, *_ = settings.over(Settings.of(state))
            with database.reading() as transaction:
                deque(embed_all(transaction, vectors, FieldRules(fields or None, unindexed or ()), progress), 0)
        with database.writing() as transaction:
            rebuild.reindex(transaction, settings, unwatched if vectors else progress)
            if vectors or state.embedder:
                replace_vectors(transaction, vectors)
