"""Everything that the library raises on purpose."""

from typing import override


class SearchStoreError(Exception):
    """The base of every error in this package."""


class DocumentError(SearchStoreError):
    """A document cannot be stored as it is."""


class InputError(SearchStoreError):
    """A file cannot be read. The message names the file, and the line where there is one."""


class QueryError(SearchStoreError):
    """A query, a filter or an option is not valid."""


class MissingDocumentError(QueryError, KeyError):
    """No document has the id that was asked for."""

    @override
    def __str__(self) -> str:
        return str(self.args[0])  # A KeyError would quote it.


class ScopeError(DocumentError, QueryError):
    """A call would reach beyond the scope of a store that `scoped` returned."""


class SettingsError(SearchStoreError):
    """The fields or the analyzer are not valid, or are not the store's."""


class ModelError(SettingsError):
    """An embedder or a reranker failed, or is not the one that made the store's vectors."""


class DatabaseError(SearchStoreError):
    """The database cannot be opened, read or written."""


class NoStoreError(DatabaseError):
    """There is no store to open, and none was to be created."""


class BusyError(DatabaseError):
    """Another writer held the store for longer than the timeout."""


class ChangedError(BusyError):
    """The store changed during a read that had no snapshot of its own."""


class MissingExtraError(SearchStoreError):
    """An optional dependency is not installed."""
