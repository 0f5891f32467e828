"""Changes a store's settings: first the vectors that they call for, without the lock, and then everything at once."""

from collections import deque
from contextlib import ExitStack, closing

from searchstore.database import Database, Transaction
from searchstore.errors import MissingExtraError, ModelError, SettingsError
from searchstore.fields import FieldRules
from searchstore.index.provenance import is_same_model
from searchstore.index.settings import Settings
from searchstore.index.state import State, read_state
from searchstore.index.write.embedding import Vectors, embed_all, replace_vectors
from searchstore.maintenance import rebuild
from searchstore.reports import Progress, unwatched
from searchstore.semantic.embedder import Embedder


def reindex(
    database: Database, settings: Settings, embedder: Embedder | None, is_new: bool, progress: Progress
) -> None:
    """`is_new` is whether the user has named the embedder, or with None asked for none."""
    database.refuse_if_read_only()
    with database.reading() as transaction:
        state = read_state(transaction)
        is_same_name = embedder and state.embedder and (not is_new or embedder.name == state.embedder["name"])
        reuse = bool(embedder and is_same_name and _reproduces(transaction, state, embedder))
    saved = state.embedder if reuse else None
    if embedder and not reuse and (is_new or state.embedder):
        saved = embedder.settings(embedder.name if is_new or not state.embedder else state.embedder["name"])
    with ExitStack() as stack:
        vectors = None
        if embedder and saved:
            vectors = stack.enter_context(closing(Vectors(database, embedder, saved, reuse)))
            fields, _, unindexed, *_ = settings.over(Settings.of(state))
            with database.reading() as transaction:
                deque(embed_all(transaction, vectors, FieldRules(fields or None, unindexed or ()), progress), 0)
        with database.writing() as transaction:
            rebuild.reindex(transaction, settings, unwatched if vectors else progress)
            replace_vectors(transaction, vectors)


def _reproduces(transaction: Transaction, state: State, embedder: Embedder) -> bool:
    """A model that cannot be loaded is taken for the store's, since a rebuild may need no new vector."""
    try:
        return is_same_model(transaction, state, embedder)
    except ModelError:
        return embedder.given is None
    except SettingsError, MissingExtraError:
        return True
