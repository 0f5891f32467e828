"""A LangChain retriever and a LangChain vector store."""

import uuid
from collections.abc import Callable, Sequence
from typing import Any, Self, override

from searchstore.errors import DocumentError
from searchstore.extras import extra
from searchstore.query.filters import Where
from searchstore.repository import SearchStore

with extra("langchain"):
    from langchain_core.callbacks import AsyncCallbackManagerForRetrieverRun, CallbackManagerForRetrieverRun
    from langchain_core.documents import Document
    from langchain_core.embeddings import Embeddings
    from langchain_core.retrievers import BaseRetriever
    from langchain_core.runnables import run_in_executor
    from langchain_core.vectorstores import VectorStore

_CLASHING = "_metadata"


class SearchStoreRetriever(BaseRetriever):
    """Each hit's `content_key` becomes the page content. Its other keys and its score become the metadata."""

    store: SearchStore
    k: int = 4
    content_key: str = "text"
    search_kwargs: dict[str, Any] = {}  # noqa: RUF012  Pydantic copies it.
    """Options of `search`. A `where` given to `invoke` narrows the one here, and never replaces it."""

    def add_documents(
        self, documents: Sequence[Document], ids: Sequence[str] | None = None, **options: Any
    ) -> list[str]:
        """Add or replace documents in one transaction, and return their ids. `options` are those of `add_many`."""
        keys = _keys_for(documents, ids)
        stored = (
            {**each.metadata, "id": key, self.content_key: each.page_content}
            for key, each in zip(keys, documents, strict=True)
        )
        self.store.add_many(stored, **options)
        return keys

    def delete(self, ids: Sequence[str]) -> bool:
        """Returns whether there was any of them."""
        return bool(self.store.delete_many(ids))

    async def aadd_documents(
        self, documents: Sequence[Document], ids: Sequence[str] | None = None, **options: Any
    ) -> list[str]:
        return await run_in_executor(None, self.add_documents, documents, ids, **options)

    async def adelete(self, ids: Sequence[str]) -> bool:
        return await run_in_executor(None, self.delete, ids)

    @override
    def _get_relevant_documents(
        self,
        query: str,
        *,
        run_manager: CallbackManagerForRetrieverRun | None = None,
        k: int | None = None,
        **options: Any,
    ) -> list[Document]:
        filters = [each["where"] for each in (self.search_kwargs, options) if each.get("where") is not None]
        merged: Any = (
            {"limit": self.k} | self.search_kwargs | options | {"where": {"$and": filters} if filters else None}
        )
        if k is not None:
            merged["limit"] = k
        documents = []
        for hit in self.store.search(query, **merged):
            metadata: dict[str, Any] = {
                "original_score" if key == "score" else key: value for key, value in hit.document.items()
            }
            metadata["score"] = hit.score
            content = (
                metadata.pop(self.content_key)
                if isinstance(metadata.get(self.content_key), str)
                else hit.snippet(4000).text
            )
            documents.append(Document(content, id=hit.id, metadata=metadata))
        return documents

    @override
    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        return await run_in_executor(None, self._get_relevant_documents, query, **options)


class SearchStoreVectorStore(VectorStore):
    """Ranks by words and by meaning. A document's metadata become its keys, so `filter` takes a `where` filter."""

    def __init__(self, store: SearchStore, content_key: str = "text") -> None:
        self.store = store
        self._content_key = content_key

    @classmethod
    @override
    def from_texts(
        cls,
        texts: list[str],
        embedding: Embeddings,
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: list[str] | None = None,
        database: str = ":memory:",
        **settings: Any,
    ) -> Self:
        settings.setdefault("fields", ["text"])
        made = cls(SearchStore(database, embedder=embedding, **settings))
        made.add_texts(texts, metadatas, ids=ids)
        return made

    @property
    @override
    def embeddings(self) -> Embeddings | None:
        given = self.store._embedder.given
        return given if isinstance(given, Embeddings) else None

    @override
    def add_documents(self, documents: list[Document], ids: Sequence[str | None] | None = None, **_: Any) -> list[str]:
        keys = _keys_for(documents, ids)
        self.store.add_many([*map(self._stored, keys, documents, strict=True)])
        return keys

    @override
    def delete(self, ids: list[str] | None = None, **_: Any) -> bool:
        if ids is None:
            raise DocumentError("give the ids to delete; store.delete_where removes documents by a filter")
        self.store.delete_many(ids)
        return True

    @override
    def get_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        return [self._loaded(each) for each in self.store.get_many(ids) if each]

    @override
    def similarity_search(self, query: str, k: int = 4, **options: Any) -> list[Document]:
        return [document for document, _ in self.similarity_search_with_score(query, k, **options)]

    @override
    def similarity_search_by_vector(self, embedding: list[float], k: int = 4, **options: Any) -> list[Document]:
        return self.similarity_search("", k, vector=embedding, **options)

    @override
    def similarity_search_with_score(
        self, query: str, k: int = 4, filter: Where | None = None, **options: Any
    ) -> list[tuple[Document, float]]:
        """As a vector store should, it gives `k` documents: where the hits are fewer, the nearest follow with 0."""
        options = {"limit": k, "where": filter, **options}
        scores = {hit.id: (hit, hit.score) for hit in self.store.search(query, **options)}
        if len(scores) < k and self.store._state().embedder and "meaning" not in options:
            for hit in self.store.search(query, meaning=1, **options):
                scores.setdefault(hit.id, (hit, 0.0))
        return [(self._loaded(hit.document), score) for hit, score in scores.values()][:k]

    @override
    def _select_relevance_score_fn(self) -> Callable[[float], float]:
        return lambda score: min(1.0, score)

    def _stored(self, key: str, document: Document) -> dict[str, Any]:
        """Metadata whose names the store needs are kept under a key of their own."""
        clashing = {
            name: value for name, value in document.metadata.items() if name in ("id", self._content_key, _CLASHING)
        }
        stored = {**document.metadata, "id": key, self._content_key: document.page_content}
        return stored | {_CLASHING: clashing} if clashing else stored

    def _loaded(self, stored: dict[str, Any]) -> Document:
        metadata = dict(stored)
        id_ = metadata.pop("id")
        content = metadata.pop(self._content_key, "")
        clashing = metadata.pop(_CLASHING, {})
        return Document(str(content), id=id_, metadata=metadata | clashing)


def _keys_for(documents: Sequence[Document], ids: Sequence[str | None] | None) -> list[str]:
    given = [each.id for each in documents] if ids is None else ids
    if len(given) != len(documents):
        raise DocumentError(f"there are {len(given)} ids for {len(documents)} documents")
    return [id_ or uuid.uuid4().hex for id_ in given]
