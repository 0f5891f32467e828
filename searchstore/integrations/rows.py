"""Makes a store's documents agree with rows of an application's table."""

import enum
import hashlib
import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import batched, islice
from typing import Any, NamedTuple

from searchstore.documents import Record, as_scalar, record
from searchstore.errors import DocumentError, SettingsError
from searchstore.index.write import Origin
from searchstore.ingest.owned import owned_by, stamps_of
from searchstore.repository import SearchStore

type Key = tuple[Any, ...]
type RowReader = Callable[[set[Key] | None], Iterable[tuple[Key, Mapping[str, Any]]]]
type Changed = Callable[[bool], set[Key] | None]

PAGE_ROWS = 500


class Mirror(NamedTuple):
    origin: str
    id_prefix: str = ""
    kind: str = ""
    """Tells apart the classes that share a table. Each leaves the documents of the others alone."""

    def refresh(self, store: SearchStore, changed: Changed, read: RowReader) -> int:
        """Write those of the changed rows that differ, and remove the documents of those that are gone.

        `changed` gives their keys, or None for the whole table, and is told whether the writers' lock is held. What
        counts is read under that lock, so that of two transactions the later sees what the earlier changed. Returns
        how many documents changed.
        """
        written = 0
        with store.writing(self._expected(store, changed, read)) as writer:
            transaction = writer.locked().transaction
            keys = changed(True)
            held = (
                {key: each.stamp for key, each in owned_by(transaction, self.origin).items()}
                if keys is None
                else stamps_of(transaction, map(self._id, keys))
            )
            known = {id_: stamp for id_, stamp in held.items() if stamp.rpartition(":")[0] in ("", self.kind)}
            for current in self._records(read, keys):
                digest = hashlib.blake2b(current.body.encode(), digest_size=8).hexdigest()
                stamp = f"{self.kind}:{digest}" if self.kind else digest
                if known.pop(current.key, None) != stamp:
                    writer.put(current.key, [current], Origin(self.origin, stamp))
                    written += 1
            for gone in known:
                writer.put(gone, [])
        return written + len(known)

    def _expected(self, store: SearchStore, changed: Changed, read: RowReader) -> Iterator[Record]:
        """A first look at the rows, to analyze them before the lock. On SQLite, changing them has taken it already."""
        if store.database.schema.backend != "sqlite" and (keys := changed(False)):
            yield from self._records(read, {*islice(keys, PAGE_ROWS)})

    def _records(self, read: RowReader, keys: set[Key] | None) -> Iterator[Record]:
        for key, values in read(keys):
            if not isinstance(values, Mapping):
                raise DocumentError(f"the document function must return a dict, not {type(values).__name__}")
            yield record({name: _plain(value) for name, value in values.items()} | {"id": self._id(key)})

    def _id(self, key: Key) -> str:
        return self.id_prefix + ":".join(str(as_scalar(_plain(part))) for part in key)


def refuse_bad_arguments(columns: object, document: object, depends_on: object) -> None:
    """The arguments of `track` describe a document in one of two ways."""
    for name, given in (("columns", columns), ("depends_on", depends_on)):
        if given is not None and (isinstance(given, str) or not isinstance(given, Collection)):
            raise SettingsError(f"{name} takes a list, even of one entry; put {given} in brackets")
    if (document and columns) or (depends_on and not document):
        raise SettingsError("track() takes either columns, or a document function and what that depends_on")
    if document is not None and (not callable(document) or inspect.iscoroutinefunction(document)):
        raise SettingsError("document takes a plain function from a row to a dict; it cannot be async")


def not_followed(read: str, missing: str) -> SettingsError:
    return SettingsError(f"the document function reads {read}, which depends_on does not name; add {missing}")


def pages[T](items: Iterable[T]) -> Iterator[list[T]]:
    return map(list, batched(items, PAGE_ROWS, strict=False))


def _plain(value: Any) -> Any:
    return value.value if isinstance(value, enum.Enum) else value
