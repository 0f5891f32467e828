import pytest
from langchain_core.documents import Document
from langchain_tests.integration_tests import RetrieversIntegrationTests, VectorStoreIntegrationTests
from support import SHOP

from searchstore import SearchStore
from searchstore.integrations.langchain import SearchStoreRetriever, SearchStoreVectorStore


def stocked():
    store = SearchStore(":memory:")
    store.add_many(SHOP)
    return store


class TestStandardRetriever(RetrieversIntegrationTests):
    retriever_constructor = SearchStoreRetriever
    retriever_query_example = "wireless headphones"

    @property
    def retriever_constructor_params(self):
        return {"store": stocked()}


async def test_a_filter_given_later_narrows_the_retrievers_own():
    retriever = SearchStoreRetriever(store=stocked(), search_kwargs={"where": {"tags": "home"}})
    (document,) = await retriever.ainvoke("wireless", where={"price": {"$gt": 50}})
    assert document.id == "a3"
    assert document.page_content == SHOP[2]["text"]
    assert document.metadata["price"] == 89


async def test_documents_can_be_added_and_deleted_and_keep_a_score_of_their_own():
    retriever = SearchStoreRetriever(store=SearchStore(":memory:"))
    oak, elm = await retriever.aadd_documents([Document("oak", metadata={"score": 7}), Document("elm", id="e")])
    (found,) = retriever.invoke("oak")
    assert found.id == oak
    assert elm == "e"
    assert found.metadata["original_score"] == 7
    assert found.metadata["score"] == retriever.store.search("oak")[0].score
    assert await retriever.adelete([oak]) and not retriever.invoke("oak")


class TestTheStandardSuite(VectorStoreIntegrationTests):
    @pytest.fixture
    def vectorstore(self, tmp_path):
        with SearchStore(tmp_path / "store.db", embedder=self.get_embeddings()) as store:
            yield SearchStoreVectorStore(store)
