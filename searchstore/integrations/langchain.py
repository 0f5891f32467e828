"""A LangChain retriever, which can also add and delete documents."""

import uuid
from collections.abc import Sequence
from typing import Any, override

from searchstore.errors import DocumentError
from searchstore.extras import extra
from searchstore.repository import SearchStore

with extra("langchain"):
    from langchain_core.callbacks import AsyncCallbackManagerForRetrieverRun, CallbackManagerForRetrieverRun
    from langchain_core.documents import Document
    from langchain_core.retrievers import BaseRetriever
    from langchain_core.runnables import run_in_executor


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
        given = [each.id for each in documents] if ids is None else ids
        if len(given) != len(documents):
            raise DocumentError(f"there are {len(given)} ids for {len(documents)} documents")
        keys = [id_ or uuid.uuid4().hex for id_ in given]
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
