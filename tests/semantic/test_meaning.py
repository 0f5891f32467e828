"""Search by meaning: with a function that counts letters, and with a real model."""

import os
import sqlite3
import string
import subprocess
import sys
from contextlib import closing

import pytest
from support import ROOT, fill, ids

from searchstore import Popularity, QueryError, SearchStore, SettingsError
from searchstore.index import vectors
from searchstore.semantic.onnx_model import OnnxModel

MODEL = "Xenova/all-MiniLM-L6-v2"
TOPICS = [("dog", "beagle", "puppy"), ("car", "sedan", "truck"), ("tea", "oolong", "sencha")]


class Topics:
    """A dimension for each topic, and a faint one for each letter so that no vector is empty."""

    def __init__(self):
        self.seen = []

    def __call__(self, texts):
        self.seen += texts
        return [
            [10 * sum(word in text for word in topic) for topic in TOPICS]
            + [text[:1].lower() == each for each in string.ascii_lowercase]
            for text in texts
        ]


@pytest.fixture
def topics():
    return Topics()


@pytest.fixture
def store(target, topics):
    with SearchStore(target, embedder=topics) as opened:
        fill(
            opened,
            {"text": "my beagle", "kind": 1, "sold": 1},
            {"text": "a puppy and a dog", "kind": 2, "sold": 90},
            "old sedan",
            "",
        )
        topics.seen.clear()
        yield opened


@pytest.fixture(scope="session")
def model():
    try:
        OnnxModel(MODEL)
    except SettingsError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
    return MODEL


@pytest.mark.parametrize(
    ("query", "options", "expected"),
    [
        ("dog", {}, ["2", "1"]),
        ("dog", {"meaning": 0}, ["2"]),
        ("truck", {"meaning": 1}, ["3", "1", "2"]),
        ("dog", {"where": {"kind": 1}, "limit": 1}, ["1"]),
        ("dog -puppy", {"syntax": True}, ["1"]),
        ("old AND dog", {"syntax": True}, []),
        ("text:dog", {"syntax": True}, ["2"]),
        ("dog OR dogs", {"syntax": True}, ["2", "1"]),
        ("+dog", {"syntax": True}, ["2"]),
        ("dog", {"match": "all"}, ["2"]),
        ("dog", {"sort": "kind"}, ["1", "2"]),
        ("beagle", {"meaning": 0.9, "boost": Popularity("sold")}, ["2", "1"]),
        ("dog", {"min_score": 0.7}, ["2"]),
        ("zzz", {}, []),
    ],
)
def test_meaning_composes_with_the_other_options(store, query, options, expected):
    results = store.search(query, count=True, facets=["kind"], **options)
    assert ids(results) == expected
    assert results.total == len(expected)
    assert results == store.search(query, exhaustive=True, **options)
    assert [key for key, _ in store.sql(store.search_sql(query, **options))] == expected
    for hit in results:
        explanation = store.explain(query, hit.id, **options)
        assert explanation.score == hit.score == pytest.approx(sum(each.value for each in explanation.children))


def test_similar_evaluate_and_tune_use_the_vectors(store):
    assert ids(store.similar("1")) == ["2"] and not store.similar("1", meaning=0)
    judged = {"a": "truck", "b": "car"}, {"a": ["3"], "b": ["3"]}
    assert [store.evaluate(*judged, metrics=["RR"], meaning=share).metrics["RR"] for share in (0, 0.5)] == [0, 1]
    assert store.tune(*judged, k1=[1], b=[1], meaning=[0, 0.3], save=True).meaning == 0.3
    assert store.search("truck")[0].score == pytest.approx(0.3, abs=0.01)


def test_text_that_has_not_changed_is_never_embedded_again(store, topics, tmp_path):
    store.add_many([{"id": 1, "text": "my beagle", "kind": 5}, {"id": "twin", "text": "old sedan"}])
    store.update("2", {"sold": 3})
    store.reindex(analyzer="simple")
    store.compact()
    store.copy(tmp_path / "copy.db")
    store.update("3", {"text": "green tea"})
    assert topics.seen == ["green tea"]
    assert store.check().problems == []
    assert ids(store.search("oolong")) == ["3"]
    with SearchStore(tmp_path / "copy.db", embedder=topics) as copy:
        assert ids(copy.search("dog")) == ["2", "1"]
        assert copy.check().problems == []


def test_vectors_follow_writes_and_rollbacks_without_being_read_again(store, monkeypatch):
    store.search("dog")
    read, usual = [], vectors._read
    monkeypatch.setattr(
        vectors, "_read", lambda snapshot, after, last: read.append(after) or usual(snapshot, after, last)
    )
    with pytest.raises(KeyError), store.transaction():
        store.add({"id": "lost", "text": "oolong"})
        assert ids(store.search("tea")) == ["lost"]
        raise KeyError
    store.add({"id": "new", "text": "puppy"})
    store.delete("1")
    store.update("2", {"sold": 4})
    assert ids(store.search("tea")) == []
    assert sorted(ids(store.search("dog"))) == ["2", "new"]
    assert store.search("dog", count=True).total == 2
    assert 0 not in read


def test_vectors_are_computed_before_the_lock_is_taken(tmp_path):
    def embed(texts):
        with closing(sqlite3.connect(tmp_path / "x.db", timeout=0)) as other:
            other.execute("BEGIN IMMEDIATE")
        return Topics()(texts)

    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/a.md").write_text("sencha. " * 9)
    (tmp_path / "a.csv").write_text("text\ntruck\n")
    with SearchStore(tmp_path / "x.db") as store:
        fill(store, "beagle")
        store.reindex(embedder=embed)
        store.add_many({"text": f"note {n}"} for n in range(100))
        store.add_files(tmp_path / "a.csv")
        store.sync(tmp_path / "notes", chunk=40)
        store.update("1", {"text": "puppy"})
        assert [len(store.search(word)) for word in ("dog", "car", "tea")] == [1, 1, 2]


def test_a_bad_embedder_gives_a_clear_error_and_loses_nothing(store, target, tmp_path):
    for embedder, cause in (
        (None, "is a function"),
        (lambda texts: [[1, 2]] * len(texts), "of 2 numbers"),
        (lambda texts: [], "as many"),
    ):
        with SearchStore(target, embedder=embedder) as other:
            for use in (lambda: other.add({"id": 1, "text": "new"}), lambda: other.search("dog")):
                with pytest.raises(SettingsError, match=cause):
                    use()
            assert ids(other.search("beagle", meaning=0)) == ["1"]
    with pytest.raises(SettingsError, match="cannot load the embedder"):
        store.reindex(embedder=tmp_path)
    assert ids(store.search("dog")) == ["2", "1"]
    store.reindex(embedder=False)
    with pytest.raises(QueryError, match="no embedder"):
        store.search("dog", meaning=0.5)


def test_check_names_vectors_that_are_not_the_documents(store):
    with store._unscoped.writing() as transaction:
        transaction.execute(f"DELETE FROM {store._unscoped.schema.quoted('vectors')} WHERE doc_id = 1")
    assert "vectors" in store.check().problems[0]
    assert store.check(repair=True).ok and ids(store.search("dog")) == ["2", "1"]


@pytest.mark.slow
def test_a_real_model_answers_without_a_shared_word_and_finds_nothing_for_nonsense(model, cli):
    filler = "The committee reviewed the quarterly budget and adjourned. " * 80
    with SearchStore("searchstore.db", embedder=model) as store:
        fill(
            store,
            "My beagle turned three",
            "I can't eat peanuts or I swell up",
            filler + "Volcanoes erupt with lava and ash. " * 40,
            "부산 출장",
        )
        assert [ids(store.search(each))[:1] for each in ("what dog do I have?", "food allergies", "magma")] == [
            ["1"],
            ["2"],
            ["3"],
        ]
        assert not store.search("xqzzv wkjh") and not store.search("냉장고 수리")
    assert cli("search", "dog", "--json")["hits"][0]["id"] == "1"
    assert cli("search", "dog", "--meaning", 0, "--json")["total"] == 0


@pytest.mark.slow
def test_the_chat_memory_example(model):
    assert subprocess.check_output([sys.executable, ROOT / "examples/chat_memory.py"], text=True).splitlines() == [
        "what is my dog called? ['Yes, a beagle called Coco']",
        "where did I move? ['I moved to Seoul']",
        "출장은 언제였지? ['다음 주 금요일에 부산으로 출장을 가요']",
        "where is the purse? []",
        "Forgot 1 message",
    ]
