"""The passages around a page of hits, as the search saw them."""

from collections.abc import Callable, Iterable
from typing import Any, override

from searchstore import limits
from searchstore.documents import PASSAGE, Document
from searchstore.errors import ChangedError, DatabaseError, QueryError
from searchstore.index import Snapshot
from searchstore.index.stored import decoded, find_bodies
from searchstore.passages import cut_key
from searchstore.query.filters import Filter
from searchstore.results import Hit
from searchstore.search.filtering import FilterScope

REACH = 2
"""This many passages on each side of a hit are read with it."""

type Read = Callable[[Callable[[Snapshot], Any]], Any]


class Neighbours:
    """Holds the nearest passages that pass the search's filter. Further ones are read if the store is as it was."""

    def __init__(self, version: int, tree: Filter | None, read: Read | None) -> None:
        self._scope = None if tree is None else FilterScope(tree)
        self._version = version
        self._read = read
        self._bodies: dict[str, str | None] = {}

    def read_around(self, snapshot: Snapshot, hits: Iterable[Hit]) -> None:
        self._fetch(snapshot, [id_ for hit in hits for id_ in _around(hit.id, hit.document, REACH, REACH)])

    @override
    def __getstate__(self) -> dict[str, Any]:
        """A pickled copy has no store to ask."""
        return vars(self) | {"_read": None}

    def __call__(self, id_: str, document: Document, before: int, after: int) -> dict[str, str]:
        """The texts of a passage and of its neighbours, by id and in order."""
        if not all(isinstance(count, int) and 0 <= count <= limits.HITS for count in (before, after)):
            raise QueryError(f"before and after are numbers of passages, not {before!r} and {after!r}")
        key = cut_key(document)
        if key is None:
            return {}
        ids = _around(id_, document, before, after)
        if missing := [each for each in ids if each not in self._bodies]:
            if self._read is None:
                raise DatabaseError(f"a copy of a hit holds {REACH} passages on each side, and has no store to ask")
            self._read(lambda snapshot: self._fetch(snapshot, missing))
        passages = {each: decoded(body) for each in ids if (body := self._bodies[each])} or {id_: document}
        return {each: found.get(key, "") for each, found in passages.items() if _source(found) == _source(document)}

    def _fetch(self, snapshot: Snapshot, ids: list[str]) -> None:
        if snapshot.state.version != self._version:
            raise ChangedError(f"the store has changed since this search, which kept {REACH} passages on each side")
        if ids:
            self._bodies |= dict.fromkeys(ids) | find_bodies(snapshot.transaction, [*{*ids}], self._scope)


NO_NEIGHBOURS = Neighbours(0, None, None)
"""Those of documents that are stored whole."""


def _around(id_: str, document: Document, before: int, after: int) -> list[str]:
    """No ids for a document that is stored whole."""
    if PASSAGE not in document:
        return []
    source, _, number = id_.rpartition("#")
    if not number.isdecimal() or _source(document) != source:
        return []
    return [f"{source}#{n}" for n in range(max(1, int(number) - before), int(number) + after + 1)]


def _source(document: Document) -> object:
    passage = document.get(PASSAGE)
    return passage.get("source") if isinstance(passage, dict) else None
