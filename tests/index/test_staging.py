"""The slow part of a write is done while other writers may still go ahead."""

from support import ids

from searchstore import AsyncSearchStore, BusyError, SearchStore
from searchstore.documents import record
from searchstore.index.write.vocabulary import Vocabulary


def note_analysis(monkeypatch, rival):
    """For each word that is analyzed from now on, whether another writer is kept waiting meanwhile."""
    analyze, was_locked = Vocabulary._analyze, {}

    def noting(vocabulary, lexemes):
        lexemes = list(lexemes)
        try:
            rival.delete("nothing")
        except BusyError:
            was_locked.update(dict.fromkeys(lexemes, True))
        else:
            was_locked.update(dict.fromkeys(lexemes, False))
        analyze(vocabulary, lexemes)

    monkeypatch.setattr(Vocabulary, "_analyze", noting)
    return was_locked


def test_text_is_analyzed_before_the_lock_unless_it_comes_from_an_iterator(store, target, monkeypatch):
    with SearchStore(target, timeout=0.05) as rival:
        was_locked = note_analysis(monkeypatch, rival)
        store.add({"id": 1, "text": "single"})
        store.add_many([{"id": 2, "text": "listed"}, {"id": 3, "text": "passage " * 40}], chunk=100)
        store.update(1, {"text": "updated"})
        store.update(1, {"price": 3})
        store.add_many(iter([{"id": 4, "text": "streamed"}]))
    assert was_locked == {"single": False, "listed": False, "passage": False, "updated": False, "streamed": True}
    assert ids(store.search("updated listed streamed", sort="id")) == ["1", "2", "4"]
    assert store.check().problems == []


def test_what_was_analyzed_for_another_analyzer_is_not_used(store, target):
    with SearchStore(target) as other, store._writing(_reindexing_after(other, {"id": 1, "text": "Running"})) as writer:
        writer.put("1", [record({"id": 1, "text": "Running"})])
    assert store.sql("SELECT term FROM terms") == [("running",)]
    assert store.check().problems == []


def _reindexing_after(store, document):
    yield record(document)
    store.reindex(analyzer="whitespace")


def test_the_passages_of_an_updated_document_are_analyzed_before_the_lock(store, target, monkeypatch):
    store.add({"id": 1, "title": "old", "text": "passage " * 40}, chunk=100)
    with SearchStore(target, timeout=0.05) as rival:
        was_locked = note_analysis(monkeypatch, rival)
        store.update(1, {"title": "new"})
    assert was_locked == {"new": False, "passage": False}


async def test_an_awaited_list_is_analyzed_before_the_lock(target, monkeypatch):
    async with AsyncSearchStore(target) as store:
        with SearchStore(target, timeout=0.05) as rival:
            was_locked = note_analysis(monkeypatch, rival)
            await store.add_many([{"text": "listed"}])
    assert was_locked == {"listed": False}
