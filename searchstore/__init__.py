"""A persistent search store in one SQLite file, ranked by SQL over plain tables."""

from importlib import import_module
from typing import TYPE_CHECKING

from searchstore.errors import (
    BusyError,
    DatabaseError,
    DocumentError,
    InputError,
    MissingExtraError,
    ModelError,
    NoStoreError,
    QueryError,
    ScopeError,
    SearchStoreError,
    SettingsError,
)

if TYPE_CHECKING:
    from searchstore.asynchronous import AsyncSearchStore
    from searchstore.fusion import reciprocal_rank_fusion
    from searchstore.highlight import Snippet
    from searchstore.models import BM25, BM25F, TfIdf
    from searchstore.query.boosts import Popularity, Recency
    from searchstore.query.facets import Facet
    from searchstore.repository import SearchStore
    from searchstore.results import Hit, Results

__all__ = [
    "BM25",
    "BM25F",
    "AsyncSearchStore",
    "BusyError",
    "DatabaseError",
    "DocumentError",
    "Facet",
    "Hit",
    "InputError",
    "MissingExtraError",
    "ModelError",
    "NoStoreError",
    "Popularity",
    "QueryError",
    "Recency",
    "Results",
    "ScopeError",
    "SearchStore",
    "SearchStoreError",
    "SettingsError",
    "Snippet",
    "TfIdf",
    "reciprocal_rank_fusion",
]

_HOMES = {
    "AsyncSearchStore": "asynchronous",
    "BM25": "models",
    "BM25F": "models",
    "Facet": "query.facets",
    "Hit": "results",
    "Popularity": "query.boosts",
    "Recency": "query.boosts",
    "Results": "results",
    "SearchStore": "repository",
    "Snippet": "highlight",
    "TfIdf": "models",
    "reciprocal_rank_fusion": "fusion",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        """These load on first use, so that `__main__` runs before the heavy imports."""
        if name not in _HOMES:
            raise AttributeError(f"module 'searchstore' has no attribute {name!r}")
        return getattr(import_module(f"searchstore.{_HOMES[name]}"), name)
