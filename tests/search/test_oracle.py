"""The central tests: plain Python, the exhaustive SQL and the default path agree, after any history."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from support import ids
from support import strategies as some
from support.oracle import Oracle, assert_ranked, kind, passes, sort_key, values, written

from searchstore import BM25F, Popularity, SearchStore
from searchstore.index import cache
from searchstore.kernel import blocks

histories = st.lists(some.batches_of_documents | st.lists(some.keys, max_size=60).map(set), min_size=1, max_size=4)


@pytest.fixture
def store(target, monkeypatch):
    some.shrink_thresholds(monkeypatch)
    with SearchStore(target, some.FIELDS, "whitespace") as opened:
        yield opened


def replay(store, history):
    store.delete_where({"id": {"$exists": True}})
    documents = {}
    for step in history:
        if isinstance(step, set):
            assert store.delete_many(step) == step & documents.keys()
            documents = {key: each for key, each in documents.items() if key not in step}
        else:
            store.add_many(step)
            documents |= {each["id"]: each for each in step}
    return Oracle(documents, some.FIELDS)


def unrewarding(model):
    return replace(model, together=0, exact=0) if isinstance(model, BM25F) else model


def search_both_ways(store, query, **options):
    results, exhaustive = store.search(query, **options), store.search(query, exhaustive=True, **options)
    assert list(results) == list(exhaustive)
    assert results.total == exhaustive.total
    assert results.facets == exhaustive.facets
    return results


plain_searches = st.fixed_dictionaries(
    {
        "words": st.lists(some.words, min_size=1, max_size=5),
        "model": some.models,
        "weights": some.weights,
        "boost": some.boosts,
        "match": st.sampled_from(["any", "any", "all", "most", 0.6]),
        "where": st.none() | st.just({"rank": {"$lt": 20}}),
    }
)


@pytest.mark.slow
@given(histories, st.lists(plain_searches, min_size=5, max_size=8), st.integers(1, 12), st.booleans())
def test_plain_words_rank_as_the_formulas_say(store, monkeypatch, history, searches, limit, evicting):
    monkeypatch.setattr(cache, "BUDGET_BYTES", 3_000 if evicting else 10**8)
    oracle = replay(store, history)
    for options in map(dict, searches):
        words = options.pop("words")
        tree, query = ("group", [("", ("word", word)) for word in words]), " ".join(words)
        results = search_both_ways(store, query, limit=limit, **options)
        assert_ranked(results, oracle.scores(tree, **options), limit)
        searched = {name: 1 for name in some.FIELDS if (options["weights"] or {}).get(name) != 0}
        assert [hit.coverage for hit in results] == [oracle.coverage(hit.id, tree, searched) for hit in results]
        for hit in results[:1]:
            explanation = store.explain(query, hit.id, **options)
            assert explanation.score == hit.score == pytest.approx(sum(each.value for each in explanation.children))
        pasted = store.sql(store.search_sql(query, limit=limit, **options))
        assert [score for _, score in pasted] == pytest.approx([hit.score for hit in results], rel=1e-9, abs=1e-11)
    assert store.check().problems == []


@pytest.mark.slow
@given(
    histories,
    st.lists(
        st.tuples(
            some.trees, some.models, st.none() | some.filters, some.weights, st.sampled_from([None, None, 0.377])
        ),
        min_size=5,
        max_size=8,
    ),
    st.integers(1, 6),
    st.integers(0, 4),
    st.sampled_from(["any", "any", "all"]),
)
def test_query_trees_filters_and_counts_compose(store, history, searches, limit, offset, match):
    oracle = replay(store, history)
    for tree, model, where, weights, min_score in searches:
        options = {"model": model, "where": where, "weights": weights, "min_score": min_score, "match": match}
        search_both_ways(store, written(tree), syntax=True, limit=limit, **options)
        options["model"] = unrewarding(model)
        expected, query = oracle.scores(tree, **options), written(tree)
        results = search_both_ways(store, query, syntax=True, limit=limit, offset=offset, **options)
        assert_ranked(results, expected, limit, offset)
        counted = search_both_ways(
            store, query, syntax=True, limit=limit, offset=offset, count=True, facets=["many"], **options
        )
        assert list(counted) == list(results)
        assert counted.total == len(expected)
        assert counted.facets["many"] == Counter(
            value for key in expected for value in set(values(oracle.documents[key], "many"))
        )
        for hit in results[:1]:
            assert store.explain(query, hit.id, syntax=True, **options).score == hit.score
        pasted = store.sql(store.search_sql(query, syntax=True, limit=limit, offset=offset, **options))
        assert [score for _, score in pasted] == pytest.approx([hit.score for hit in results], rel=1e-9, abs=1e-11)


@pytest.mark.slow
@given(histories, some.trees, some.models, st.none() | some.filters, st.integers(1, 8))
def test_sort_and_collapse_rearrange_the_full_ranking(store, history, tree, model, where, limit):
    replay(store, history)
    options = {"syntax": True, "model": model, "where": where}
    everything = list(store.search(written(tree), limit=1000, **options))

    best = {}
    for hit in everything:
        value = hit.document.get("one")
        best.setdefault(("alone", hit.id) if value is None else value, hit)
    collapsed = search_both_ways(store, written(tree), collapse="one", limit=limit, count=True, **options)
    assert list(collapsed) == list(best.values())[:limit]
    assert collapsed.total == len(best)

    def order(value):
        return sort_key(value) if isinstance(value, str) else value

    for descending in (False, True):
        having = {
            each: [hit for hit in everything if kind(hit.document.get("one")) == each]
            for each in ("number", str, type(None))
        }
        ordered = [
            hit
            for each in ("number", str)
            for hit in sorted(having[each], key=lambda hit: order(hit.document["one"]), reverse=descending)
        ]
        found = search_both_ways(store, written(tree), sort="-one" if descending else "one", limit=limit, **options)
        assert list(found) == (ordered + having[type(None)])[:limit]


@pytest.mark.slow
@given(
    histories,
    st.lists(
        st.fixed_dictionaries(
            {
                "query": st.sampled_from(["", "", "a", "b NOT c", "NOT d", "a b"]),
                "sort": st.sampled_from(
                    [None, "id", "-id", "rank", "-rank", "name", "-name", "many", ["one", "-rank"], ["-name", "id"]]
                ),
                "where": st.just({}) | some.filters,
                "collapse": st.sampled_from([None, None, "one"]),
                "min_score": st.sampled_from([None, None, 0.2]),
                "limit": st.integers(1, 3),
                "offset": st.integers(0, 2),
            }
        ),
        min_size=8,
        max_size=12,
    ),
)
def test_a_page_from_the_leading_documents_is_the_page_from_all(store, history, searches):
    replay(store, [*history, some.make_documents(0, 60)])
    for options in searches:
        search_both_ways(store, syntax=True, count=True, **options)


@pytest.mark.slow
@given(histories, st.lists(some.filters, min_size=5, max_size=10))
def test_a_filter_alone_lists_what_passes(store, history, filters):
    oracle = replay(store, history)
    for n, where in enumerate(filters * 2):
        if n == len(filters):  # Counting every document reads the columns, by which filters then go.
            store.search(sort="id", facets=["one", "many", "absent"])
        expected = sorted(key for key, document in oracle.documents.items() if passes(document, where))
        results = store.search(where=where, limit=1000, count=True)
        assert ids(results) == expected
        assert results.total == len(expected)


@given(some.models, st.floats(0.1, 5000))
def test_no_model_scores_lower_for_a_higher_tf_or_higher_for_a_longer_document(model, average):
    tfs, lengths = np.meshgrid(blocks.TF_CORNERS, blocks.LENGTH_CORNERS[1:], indexing="ij")
    gains = model.gain(model.normalized(tfs, lengths, average) if model.name == "bm25f" else tfs, lengths, average)
    assert (np.diff(gains, axis=0) >= -1e-12 * gains[1:]).all()
    assert (np.diff(gains, axis=1) <= 1e-12 * gains[:, 1:]).all()


@pytest.mark.slow
def test_any_history_of_writes_rollbacks_and_reopenings_matches_the_oracle(target, store):
    class History(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.documents = replay(store, []).documents
            self.writer = SearchStore(target)

        def teardown(self):
            self.writer.close()

        @rule(batch=some.batches_of_documents)
        def add(self, batch):
            self.writer.add_many(batch)
            self.documents |= {each["id"]: each for each in batch}

        @rule(key=some.keys)
        def delete(self, key):
            assert self.writer.delete(key) == (self.documents.pop(key, None) is not None)

        @rule(key=some.keys, rank=st.sampled_from([1, 7.5, 100, [3, 3], None]))
        def update(self, key, rank):
            if self.documents:
                key = min(self.documents, key=lambda each: abs(int(each) - int(key)))
                self.writer.update(key, {"rank": rank})
                self.documents[key] = self.documents[key] | {"rank": rank}

        @rule(where=some.filters)
        def delete_where(self, where):
            gone = [key for key, document in self.documents.items() if passes(document, where)]
            assert self.writer.delete_where({"$or": [{"$and": [where, {"id": {"$exists": True}}]}, {"id": ""}]}) == len(
                gone
            )
            self.documents = {key: each for key, each in self.documents.items() if key not in gone}

        @rule(kept=some.batches_of_documents, lost=some.batches_of_documents)
        def roll_back_part_of_a_transaction(self, kept, lost):
            with self.writer.transaction():
                with pytest.raises(ZeroDivisionError), self.writer.transaction():
                    self.writer.add_many(lost)
                    self.writer.search("a b")
                    raise ZeroDivisionError
                self.add(kept)

        @rule(lost=some.batches_of_documents)
        def fail_during_an_import(self, lost):
            with pytest.raises(ZeroDivisionError):
                self.writer.add_many(each or 1 / 0 for each in [*lost, None])

        @rule(action=st.sampled_from(["reindex", "compact", "close"]))
        def look_after(self, action):
            getattr(self.writer, action)()
            self.writer.close()
            self.writer = SearchStore(target)

        @invariant()
        def agrees(self):
            tree = ("group", [("", ("word", "ab")), ("", ("phrase", ["a", "b"], 0)), ("", ("prefix", "r"))])
            options = {"model": unrewarding(store.model), "boost": [Popularity("rank")]}
            expected = Oracle(self.documents, some.FIELDS).scores(tree, **options)
            for each in (self.writer, store):
                assert_ranked(each.search(written(tree), syntax=True, **options), expected, 10)
            assert {each["id"]: each for each in store.export()} == self.documents
            assert store.check().problems == []

    run_state_machine_as_test(
        History, settings=settings(max_examples=settings().max_examples // 6, stateful_step_count=10)
    )
