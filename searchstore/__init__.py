"""A persistent search store in one SQLite file, ranked by SQL over plain tables."""

from searchstore.errors import (
    BusyError,
    DatabaseError,
    DocumentError,
    InputError,
    MissingExtraError,
    NoStoreError,
    QueryError,
    SearchStoreError,
    SettingsError,
)
from searchstore.fusion import reciprocal_rank_fusion
from searchstore.highlight import Snippet
from searchstore.repository import SearchStore
from searchstore.results import Hit, Results
from searchstore.scoring import BM25, TfIdf

__all__ = [
    "BM25",
    "BusyError",
    "DatabaseError",
    "DocumentError",
    "Hit",
    "InputError",
    "MissingExtraError",
    "NoStoreError",
    "QueryError",
    "Results",
    "SearchStore",
    "SearchStoreError",
    "SettingsError",
    "Snippet",
    "TfIdf",
    "reciprocal_rank_fusion",
]
