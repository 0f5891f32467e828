"""Other people's embeddings, rerankers, and hits as a prompt."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest
from sqlalchemy.ext.asyncio import create_async_engine
from support import cross_encoder, fill, ids

from searchstore import AsyncSearchStore, DocumentError, ModelError, QueryError, SearchStore
from searchstore.semantic.network import _downloaded

MODEL = "Xenova/all-MiniLM-L6-v2"


class Letters:
    """Counts letters, from an `offset` on. It has LangChain's two methods."""

    def __init__(self, offset=0):
        self.offset, self.batches, self.threads = offset, [], set()

    def embed_query(self, text):
        self.threads.add(threading.current_thread())
        return np.roll([text.count(letter) for letter in "abcdefghijklmnopqrstuvwxyz"], self.offset).tolist()

    def embed_documents(self, texts):
        self.batches.append(len(texts))
        return [*map(self.embed_query, texts)]


def test_documents_and_queries_may_bring_their_vectors(store):
    fill(
        store,
        *(
            {"text": text, "_vector": vector}
            for text, vector in [("oak", [1, 0]), ("elm", np.array([0.6, 0.8])), ("oak", [-1, 0])]
        ),
        "ash",
    )
    assert [(hit.id, round(hit.score, 2)) for hit in store.search(vector=[1, 0])] == [("1", 1), ("2", 0.6), ("3", 0)]
    assert ids(store.search("oak", vector=[-1, 0], limit=1)) == ["3"]
    assert (
        ids(store.search(vector=[1, 0], where={"text": "elm"}, exhaustive=True))
        == ids(store.similar("1", meaning=1))[:1]
        == ["2"]
    )
    store.update("3", {"_vector": [0, 1]})
    store.delete("1")
    store.reindex()
    assert ids(store.search(vector=[0, 1])) == ["3", "2"]
    assert store["2"]["_vector"] == [0.6, 0.8]
    assert store.check().problems == []
    for bad in ([1, 2, 3], [float("nan"), 1], "x"):
        with pytest.raises(DocumentError, match="_vector"):
            store.add({"_vector": bad})
    with pytest.raises(QueryError, match="3 numbers"):
        store.search(vector=[1, 2, 3])


def test_a_changed_model_is_noticed_and_its_vectors_are_never_mixed(target):
    with SearchStore(target, embedder=Letters()) as store:
        fill(store, "aaa", "bbb")
    with SearchStore(target, embedder=Letters(1)) as store:
        for use in (lambda: store.add({"text": "ccc"}), lambda: store.search("ab")):
            with pytest.raises(ModelError, match="not the model"):
                use()
        assert "not the model" in store.check().problems[0]
        store.reindex()
        assert ids(store.search("b", meaning=1)) == ["2", "1"]
        assert store.check().problems == []


async def test_a_service_gets_batches_off_the_event_loop_and_its_errors_are_ours(tmp_path):
    engine, service = create_async_engine(f"sqlite+aiosqlite:///{tmp_path}/app.db"), Letters()
    async with AsyncSearchStore(engine, embedder=service) as store:
        await store.add({"text": "word " * 40_000})
        await store.search("word")
        assert max(service.batches) == 64 and threading.current_thread() not in service.threads
        service.offset = "broken"
        with pytest.raises(ModelError, match="the embedder failed"):
            await asyncio.wait_for(store.add({"text": "new"}), 30)
    await engine.dispose()


def test_a_reranker_orders_the_best_hits_and_pages_never_repeat(file_store):
    fill(file_store, *(f"oak {'x ' * n}" for n in range(70)))

    def by_length(query, texts):
        return map(len, texts)

    assert ids(file_store.search("oak", rerank=by_length, limit=2)) == ["30", "29"]
    pages = [
        id_ for at in range(0, 70, 7) for id_ in ids(file_store.search("oak", rerank=by_length, limit=7, offset=at))
    ]
    assert sorted(pages, key=int) == [str(n) for n in range(1, 71)]
    with pytest.raises(ModelError, match="as many finite scores"):
        file_store.search("oak", rerank=lambda query, texts: [1])


def test_a_prompt_names_each_source_and_holds_nothing_twice(file_store):
    file_store.add({"id": "log", "title": "Log", "text": "One.\n\nTwo oak.\n\nSix oak.\n\nFour.\n\nFive 5."}, chunk=10)
    file_store.add({"id": "note", "text": "A long oak note " + "x " * 20})
    results = file_store.search("oak")
    assert results.context(1000).startswith("[log, Log]\nOne.\n\nTwo oak.\n\nSix oak.\n\nFour.\n\n[note]\nA long")
    assert all(len(results.context(size)) <= size for size in range(150))
    assert "Two oak." in results.context(30)


def test_select_shortens_the_json(cli):
    cli("add", "-", input='{"title": "oak", "price": 5, "size": {"w": 1, "h": 2}}')
    assert cli("search", "oak", "--select", "price,size.h", "--json")["hits"][0]["document"] == {
        "price": 5,
        "size": {"h": 2},
    }


def downloaded(get):
    try:
        return get()
    except OSError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


@pytest.mark.slow
def test_a_real_cross_encoder_prefers_the_answer(file_store, tmp_path):
    fill(file_store, "How many people live in Berlin? People often ask.", "Berlin has 3.7 million inhabitants.")
    folder = downloaded(lambda: cross_encoder.export(tmp_path))
    question = "how many people live in Berlin"
    assert ids(file_store.search(question)) == ["1", "2"]
    assert ids(file_store.search(question, rerank=folder)) == ["2", "1"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "settings", "refusal"),
    [
        ("1_Pooling/config.json", {"pooling_mode": "cls"}, "not the model"),
        ("1_Pooling/config.json", {"pooling_mode_max_tokens": True}, "not the model"),
        ("1_Pooling/config.json", {"pooling_mode": "weightedmean"}, "weightedmean is not supported"),
        ("modules.json", [{"type": "sentence_transformers.models.Dense"}], "Dense module is not supported"),
    ],
)
def test_a_models_configuration_is_obeyed_or_refused(tmp_path, file, settings, refusal):
    folder = shutil.copytree(downloaded(lambda: _downloaded(MODEL)), tmp_path / "model")
    with SearchStore(tmp_path / "x.db", embedder=folder) as store:
        fill(store, "My beagle turned three")
    (folder / file).parent.mkdir(exist_ok=True)
    (folder / file).write_text(json.dumps(settings))
    with SearchStore(tmp_path / "x.db") as store, pytest.raises(ModelError, match=refusal):
        store.search("dog")


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
def test_a_forked_child_searches_and_ends(tmp_path):
    downloaded(lambda: _downloaded(MODEL))
    code = f"""if True:
        import os
        from searchstore import SearchStore
        store = SearchStore({str(tmp_path / "x.db")!r}, embedder={MODEL!r})
        store.add({{"text": "My beagle turned three"}})
        if os.fork():
            os.wait()
        print(len(store.search("dog")), flush=True)
        store.close()
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60) == "1\n1\n"


def test_the_context_holds_every_searched_value_of_a_whole_document(store):
    store.add({"id": "q", "name": "Passwords", "question": "How do I reset it?", "answer": "Use Settings."})
    assert store.search("reset").context() == "[q, Passwords]\nquestion: How do I reset it?\nanswer: Use Settings."
