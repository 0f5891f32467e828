"""Costs that once grew faster than their input. Here they are counted, and benchmarks/growth.py times them."""

import random
import tracemalloc

import pytest
import sqlalchemy as sa
from support import fill, ids, posix_only

from benchmarks import growth
from searchstore import SearchStore
from searchstore.index.write import apply, writer

LINEAR = 15
"""What ten times the input may cost."""


def steps(store, action):
    counted = []
    with store._unscoped.writing() as transaction:
        transaction.driver.set_progress_handler(lambda: counted.append(1), 10)
        action()
        transaction.driver.set_progress_handler(None, 0)
    return len(counted)


def peak(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def at_sizes(name, sizes, cost):
    shape, costs = growth.SHAPES[name], []
    for size in sizes:
        with SearchStore(":memory:") as store:
            if shape.prepare:
                shape.prepare(store, size)
            costs.append(cost(store, lambda: shape.measured(store, size)))  # noqa: B023
    return costs


@pytest.mark.slow
def test_passages_do_not_each_repeat_a_large_key():
    def stored(store, action):
        action()
        return store.sql("SELECT sum(length(body)) FROM documents")[0][0]

    small, large = at_sizes("add: passages beside html", (2_000, 20_000), stored)
    assert large < LINEAR * small


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "sizes", "most"),
    [
        ("filter: $in floats", (200, 2_000), LINEAR),
        ("query: one prefix repeated", (1, 100), 2),
        ("filter: = on a long title", (300, 3_000), 2),
    ],
)
def test_the_steps_of_a_search_grow_no_faster_than_they_must(name, sizes, most):
    small, large = at_sizes(name, sizes, steps)
    assert 0 < large < most * small


def test_a_rare_word_spares_reading_the_postings_of_a_common_one_in_a_field(file_store):
    file_store.add_many({"id": n, "text": f"common w{n}"} for n in range(5_000))

    def search():
        assert ids(file_store.search("+w7 +text:common", syntax=True)) == ["7"]

    assert 10 * steps(file_store, search) < len(file_store)


def test_only_a_few_of_a_documents_sentences_are_read_from_its_body(store):
    """Reading one there reads the whole body, so a filter on a long list would take the square of its length."""
    sentences = growth.sentences(100)
    fill(store, {"lines": sentences})
    assert store.sql("SELECT count(*) FROM attributes WHERE long_string IS NULL") == [(4,)]
    found = store.search(where={"lines": sentences[-1]}, sort="lines", facets=["lines"])
    assert ids(found) == ["1"]
    assert set(found.facets["lines"]) <= set(sentences)


@pytest.mark.slow
def test_the_memory_of_a_search_does_not_depend_on_the_highest_id():
    for name in ("search: sparse ids", "search: sparse ids, ranked"):
        assert at_sizes(name, [10**9], lambda _, action: peak(action))[0] < 20_000_000


@pytest.mark.slow
def test_a_load_of_long_strings_takes_bounded_memory(file_store, monkeypatch):
    for name in ("FIRST_BATCH_BYTES", "BATCH_BYTES"):
        monkeypatch.setattr(writer, name, 100_000)
    monkeypatch.setattr(apply, "VOCABULARY_TOKENS", 2_000)
    strings = ({"data": random.Random(n).randbytes(10_000).hex()} for n in range(1_000))
    file_store.add({"text": "oak"})
    assert peak(lambda: file_store.add_many(strings)) < 10_000_000


@pytest.mark.slow
def test_a_snippet_analyzes_only_a_section_of_a_long_text(file_store):
    (hit,) = fill(file_store, "elm ash yew " * 200_000 + "oak").search("oak")
    assert peak(hit.snippet) < 2 * len(hit.document["text"])
    assert hit.snippet().text[-3:] == "oak"


@pytest.mark.slow
@pytest.mark.parametrize("prefix", ["", "search_"])
def test_enforced_foreign_keys_do_not_make_a_write_read_every_posting(tmp_path, monkeypatch, prefix):
    monkeypatch.setattr(writer, "FIRST_BATCH_BYTES", 1_000)
    monkeypatch.setattr(writer, "BATCH_BYTES", 1_000)
    costs = []
    for count in (100, 1_000):
        engine = sa.create_engine(f"sqlite:///{tmp_path / str(count)}")
        sa.event.listen(engine, "connect", lambda driver, _: driver.execute("PRAGMA foreign_keys = ON"))
        with SearchStore(engine, table_prefix=prefix) as store:
            documents = [{"id": n, "text": f"oak w{n}"} for n in range(count)]
            costs.append(steps(store, lambda: (store.add_many(documents), store.delete_many(range(count)))))  # noqa: B023
            assert store.check().problems == []
        engine.dispose()
    assert costs[1] < LINEAR * costs[0]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@posix_only
def test_the_benchmark_reports_a_shape_that_passes_its_cap():
    greedy = growth.Shape(1, None, lambda store, size: bytes(2 * growth.MEMORY_CAP))
    assert growth.costs(greedy, 1) == "MemoryError"
    assert len(growth.costs(growth.SHAPES["add: small documents"], 10)) == 3


def test_a_text_with_a_huge_vocabulary_is_analyzed_once(file_store, monkeypatch):
    monkeypatch.setattr(apply, "VOCABULARY_TOKENS", 2)
    analyzer = file_store._state().analyzer
    seen = []
    plain_each = analyzer.plain_each
    monkeypatch.setattr(analyzer, "plain_each", lambda texts: seen.extend(texts) or plain_each(texts))
    file_store.add({"text": "oak elm ash yew"})
    assert seen == ["oak", "elm", "ash", "yew"]
