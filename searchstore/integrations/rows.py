"""Makes a store's documents agree with rows of an application's table."""

import enum
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeVar

from searchstore.documents import as_scalar, record
from searchstore.errors import SettingsError
from searchstore.index.state import begin_change
from searchstore.index.write import Origin
from searchstore.ingest.mirror import stamps, stamps_of
from searchstore.repository import SearchStore

T = TypeVar("T")
Key: TypeAlias = tuple[Any, ...]

PAGE_ROWS = 500


class Mirror(NamedTuple):
    origin: str
    id_prefix: str = ""
    kind: str = ""
    """Tells apart the classes that share a table. Each leaves the documents of the others alone."""

    def refresh(
        self, store: SearchStore, keys: Iterable[Key] | None, rows: Iterable[tuple[Key, Mapping[str, Any]]]
    ) -> int:
        """Write those of the rows that differ, and remove the documents of the other keys, or all other documents.

        `rows` is read under the writers' lock, so that of two transactions the later sees what the earlier changed.
        Returns how many documents changed.
        """
        changed = 0
        with store.database.writing() as transaction:
            begin_change(transaction)
            held = stamps(transaction, self.origin) if keys is None else stamps_of(transaction, map(self._id, keys))
            known = {id_: stamp for id_, stamp in held.items() if stamp.rpartition(":")[0] in ("", self.kind)}
            with store.writing() as writer:
                for key, values in rows:
                    current = record({name: _plain(value) for name, value in values.items()} | {"id": self._id(key)})
                    digest = hashlib.blake2b(current.body.encode(), digest_size=8).hexdigest()
                    stamp = f"{self.kind}:{digest}" if self.kind else digest
                    if known.pop(current.key, None) != stamp:
                        writer.put(current.key, [current], Origin(self.origin, stamp))
                        changed += 1
                for gone in known:
                    writer.put(gone, [])
        return changed + len(known)

    def _id(self, key: Key) -> str:
        return self.id_prefix + ":".join(str(as_scalar(_plain(part))) for part in key)


def refuse_mixed(columns: object, document: object, depends_on: object) -> None:
    """The arguments of `track` describe a document in one of two ways."""
    if (document and columns) or (depends_on and not document):
        raise SettingsError("track() takes either columns, or a document function and what that depends_on")


def pages(items: Iterable[T]) -> Iterator[list[T]]:
    listed = list(items)
    return (listed[start : start + PAGE_ROWS] for start in range(0, len(listed), PAGE_ROWS))


def _plain(value: Any) -> Any:
    return value.value if isinstance(value, enum.Enum) else value
