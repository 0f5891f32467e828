"""However documents are batched, the store ends up as if each had been added on its own."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from searchstore import DocumentError, SearchStore
from searchstore.index.write import writer

LONG, SHORT = "Oak is hard. Elm is tough. Ash is springy. Yew lives long.", "Oak."
IDS = st.sampled_from(["faq", "faq#1", "faq#2", "faq#1#1", "other"])
DOCUMENTS = st.fixed_dictionaries(
    {"id": IDS, "text": st.sampled_from([LONG, LONG[:42], SHORT, ""])},
    optional={"_passage": st.builds(lambda source: {"source": source, "start": 0, "end": 4, "line": 1}, IDS)},
)
STEPS = st.lists(DOCUMENTS, max_size=6)


def outcome(store, write):
    try:
        write()
    except DocumentError:
        return "refused"
    assert store.check().problems == []
    return list(store.export()), store.sql("SELECT * FROM named_postings ORDER BY 1, 2, 3")


@pytest.mark.slow
@given(STEPS, STEPS, st.sampled_from([None, 30]), st.sampled_from([100, 10**6]))
@example([], [{"id": "faq", "text": LONG}, {"id": "faq#1", "text": "own"}, {"id": "faq", "text": SHORT}], 30, 10**6)
def test_add_many_leaves_what_adding_one_by_one_does(before, documents, chunk, batch_bytes):
    with SearchStore(":memory:") as together, SearchStore(":memory:") as apart, pytest.MonkeyPatch.context() as patch:
        for store in (together, apart):
            for document in before:
                outcome(store, lambda: store.add(document, chunk=30))  # noqa: B023
        expected = outcome(apart, lambda: [apart.add(document, chunk=chunk) for document in documents])
        patch.setattr(writer, "FIRST_BATCH_BYTES", batch_bytes)
        assert outcome(together, lambda: together.add_many(documents, chunk=chunk)) == expected


def test_a_large_first_load_that_fails_leaves_the_store_usable(file_store, monkeypatch):
    """Such a load writes some tables as temporary drafts, which must not outlive it."""
    monkeypatch.setattr("searchstore.index.write.writer.FIRST_BATCH_BYTES", 500)
    documents = [{"id": n, "text": f"oak {n}", "size": n} for n in range(200)]
    with file_store.transaction():
        with pytest.raises(DocumentError):
            file_store.add_many([*documents, {"id": None, "size": float("nan")}])
        file_store.add_many([*documents, {"id": 3, "text": "elm"}])
    assert file_store.check().problems == []
    with SearchStore(file_store._database.path) as other:
        assert other.search("oak", where={"size": {"$lt": 10}}, count=True).total == 9
