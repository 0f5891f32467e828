"""A persistent search store in one SQLite file, ranked by SQL over plain tables."""

from importlib import import_module
from typing import TYPE_CHECKING

from searchstore.errors import (
    BusyError,
    ChangedError,
    DatabaseError,
    DocumentError,
    InputError,
    MissingDocumentError,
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
    from searchstore.evaluation.experiment import Evaluation, Tuning
    from searchstore.fusion import reciprocal_rank_fusion
    from searchstore.highlight import Snippet
    from searchstore.models import BM25, BM25F, Model, TfIdf
    from searchstore.query.boosts import Popularity, Recency
    from searchstore.query.facets import Facet
    from searchstore.query.filters import Where
    from searchstore.reports import CheckReport, ImportReport, ScoreExplanation, SyncReport
    from searchstore.repository import SearchStore
    from searchstore.results import Hit, Place, Results
    from searchstore.search.options import SearchOptions

__all__ = [
    "BM25",
    "BM25F",
    "AsyncSearchStore",
    "BusyError",
    "ChangedError",
    "CheckReport",
    "DatabaseError",
    "DocumentError",
    "Evaluation",
    "Facet",
    "Hit",
    "ImportReport",
    "InputError",
    "MissingDocumentError",
    "MissingExtraError",
    "Model",
    "ModelError",
    "NoStoreError",
    "Place",
    "Popularity",
    "QueryError",
    "Recency",
    "Results",
    "ScopeError",
    "ScoreExplanation",
    "SearchOptions",
    "SearchStore",
    "SearchStoreError",
    "SettingsError",
    "Snippet",
    "SyncReport",
    "TfIdf",
    "Tuning",
    "Where",
    "reciprocal_rank_fusion",
]

_HOMES = {
    "AsyncSearchStore": "asynchronous",
    "BM25": "models",
    "BM25F": "models",
    "CheckReport": "reports",
    "Evaluation": "evaluation.experiment",
    "Facet": "query.facets",
    "Hit": "results",
    "ImportReport": "reports",
    "Model": "models",
    "Place": "results",
    "Popularity": "query.boosts",
    "Recency": "query.boosts",
    "Results": "results",
    "ScoreExplanation": "reports",
    "SearchOptions": "search.options",
    "SearchStore": "repository",
    "Snippet": "highlight",
    "SyncReport": "reports",
    "TfIdf": "models",
    "Tuning": "evaluation.experiment",
    "Where": "query.filters",
    "reciprocal_rank_fusion": "fusion",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        """These load on first use, so that `__main__` runs before the heavy imports."""
        if name not in _HOMES:
            raise AttributeError(f"module 'searchstore' has no attribute {name!r}")
        return getattr(import_module(f"searchstore.{_HOMES[name]}"), name)
