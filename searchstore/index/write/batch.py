"""Documents on their way in, gathered as columns. An object for each would keep the garbage collector busy."""

from itertools import compress
from typing import Any

import numpy as np

from searchstore.database.dialect import Columns
from searchstore.documents import Record
from searchstore.index.stored import Origin
from searchstore.index.write.attributes import Attributes
from searchstore.index.write.inversion import Texts
from searchstore.semantic.embedder import Embedded

_ATTRIBUTE_BYTES = 27
_MULTIBYTE_WEIGHT = 4
"""Text outside ASCII gives several times the tokens for each character, so its extra bytes count this many times."""
_ORIGIN_COLUMNS = ("origin", "stamp", "added_keys")
_NO_ORIGIN = (None,) * len(_ORIGIN_COLUMNS)


class Batch:
    """Some documents, each with a key of its own. One that is to be replaced must be dropped first."""

    def __init__(self) -> None:
        self.ids: dict[str, int] = {}
        """The id of each document, by its key. They stand in rising order."""
        self.size = 0
        """About how many bytes of plain text would take as much memory to index."""
        # These four are by id.
        self._bodies: dict[int, str] = {}
        self._sources: dict[int, str] = {}
        self._origins: dict[int, Origin] = {}
        self.vectors: dict[int, Embedded] = {}

        self._text_docs: list[int] = []
        self._text_fields: list[int] = []
        self._texts: list[str] = []
        self._attributes = Attributes()
        self._dropped: set[int] = set()

    def add(
        self,
        doc_id: int,
        record: Record,
        origin: Origin | None,
        indexed: dict[str, list[Any]],
        searched: list[tuple[str, str]],
        field_ids: dict[str, int],
    ) -> None:
        """`indexed` has the values that can be filtered on, and `searched` each key and text that is searched."""
        body = record.body
        self.ids[record.key] = doc_id
        self._bodies[doc_id] = body
        if record.source is not None:
            self._sources[doc_id] = record.source
        if origin:
            self._origins[doc_id] = origin
        if record.embedded:
            self.vectors[doc_id] = record.embedded
        for key, text in searched:
            self._text_docs.append(doc_id)
            self._text_fields.append(field_ids[key])
            self._texts.append(text)
        self.size += len(body) + _ATTRIBUTE_BYTES * self._attributes.add(doc_id, indexed, body, dict(searched))
        if not body.isascii():
            self.size += _MULTIBYTE_WEIGHT * (len(body.encode()) - len(body))

    def drop(self, key: str) -> None:
        doc_id = self.ids.pop(key)
        self._dropped.add(doc_id)
        for by_id in (self._bodies, self._sources, self._origins, self.vectors):
            by_id.pop(doc_id, None)

    def rows(self) -> dict[str, list[Any]]:
        """The columns of `documents`, but for the lengths."""
        ids = [*self.ids.values()]
        rows: dict[str, list[Any]] = {"id": ids, "key": [*self.ids], "body": [*self._bodies.values()]}
        rows["source"] = [*map(self._sources.get, ids)]
        if self._origins:
            origins = zip(*[self._origins.get(id_, _NO_ORIGIN) for id_ in ids], strict=True)
            rows |= zip(_ORIGIN_COLUMNS, map(list, origins), strict=True)
        return rows

    def texts(self) -> Texts:
        columns: list[list[Any]] = [self._text_docs, self._text_fields, self._texts]
        if self._dropped:
            kept = [id_ not in self._dropped for id_ in self._text_docs]
            columns = [[*compress(column, kept)] for column in columns]
        docs, field_ids, texts = columns
        return Texts(np.searchsorted([*self.ids.values()], docs), field_ids, texts)

    def attributes(self) -> Columns:
        return self._attributes.columns(without=self._dropped)
