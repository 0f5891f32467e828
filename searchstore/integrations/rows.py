"""What an ORM supplies to a tracker: the tables to watch, and the documents of rows by key."""

import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import batched
from typing import Any, Protocol

from searchstore.changes.triggers import Watch
from searchstore.database import Transaction
from searchstore.errors import SettingsError

type Key = tuple[Any, ...]
type Builder = Callable[[Any], Mapping[str, Any] | None]
type Loaded = dict[Key, Callable[[], Mapping[str, Any] | None]]
"""For each row that was found, a function that makes its document."""

PAGE_ROWS = 500


class Rows(Protocol):
    """The rows of one model. Each method reads on the transaction's own connection."""

    watches: Sequence[Watch]
    """The first is the model's own table, with its primary key."""
    database_errors: type[Exception]

    def decoded(self, transaction: Transaction, watch: int, cells: Sequence[str]) -> list[Key]:
        """The values in some notes of a watch, as the ORM's types."""

    def concerned(self, transaction: Transaction, watch: int, values: set[Key]) -> set[Key]:
        """The keys of the rows whose documents may change with the watched rows that hold these values."""

    def load(self, transaction: Transaction, keys: list[Key]) -> Loaded: ...

    def hidden(self, transaction: Transaction, keys: list[Key]) -> set[Key]:
        """Those of the rows that `load` did not find, but that are there."""


class NotFollowedError(SettingsError):
    """A document function reads rows that no trigger watches."""

    def __init__(self, read: str) -> None:
        super().__init__(
            f"the document function reads {read}, which depends_on does not name; add the relation that leads there"
        )


def refuse_bad_arguments(columns: object, document: object, depends_on: object) -> None:
    """The arguments of `track` describe a document in one of two ways."""
    for name, given in (("columns", columns), ("depends_on", depends_on)):
        if given is not None and (isinstance(given, str) or not isinstance(given, Collection)):
            raise SettingsError(f"{name} takes a list, even of one entry; put {given} in brackets")
    if (document and columns) or (depends_on and not document):
        raise SettingsError("track() takes either columns, or a document function and what that depends_on")
    if document is not None and (not callable(document) or inspect.iscoroutinefunction(document)):
        raise SettingsError("document takes a plain function from a row to a dict; it cannot be async")


def pages[T](items: Iterable[T]) -> Iterator[list[T]]:
    return map(list, batched(items, PAGE_ROWS, strict=False))
