"""The steps that an explanation gives for the rewards, the boosts and meaning."""

import math

import pytest
from support import fill

from searchstore import BM25F, Popularity, Recency, SearchStore


def step(tree, *path):
    for words in path:
        (tree,) = (each for each in tree.children if words in each.description)
    return tree


def values(tree):
    return [each.value for each in tree.children]


def assert_the_arithmetic_holds(tree):
    if tree.description.endswith("the product of"):
        assert math.prod(values(tree)) == pytest.approx(tree.value)
    if "stand together" in tree.description or "exactly the query" in tree.description:
        assert sum(values(tree)) == pytest.approx(tree.value)
    for each in tree.children:
        assert_the_arithmetic_holds(each)


@pytest.mark.parametrize("query", ["red oak desk", "red^0.5 oak desk", "red oak des", "red oak dezk "])
def test_each_pair_of_words_has_its_distance_and_its_idfs(store, query):
    fill(store, "red old worn oak with no desk", "desk oak", "oak", "red")
    options = {"syntax": True, "prefix": True, "fuzzy": True, "model": BM25F(together=0.5)}
    apart, reversed_ = (store.explain(query, id_, **options) for id_ in "12")
    assert values(step(apart, "stand together", "'red' and 'oak'", "1 / distance")) == [3]
    assert values(step(apart, "stand together", "'oak' and 'desk'", "1 / distance")) == [3]
    (pair,) = step(reversed_, "stand together").children
    assert values(step(pair, "1 / distance")) == [2]
    assert values(pair)[0] == 0.5
    assert values(step(pair, "lower idf"))[:2] == [store.term(word).idf for word in ("oak", "desk")]
    assert_the_arithmetic_holds(apart)
    assert_the_arithmetic_holds(reversed_)


@pytest.mark.parametrize(("weights", "field", "doc_freq"), [({}, "text", 1), ({"text": 0}, "title", 2)])
def test_a_whole_field_is_named_with_the_documents_that_share_it(store, weights, field, doc_freq):
    fill(store, {"title": "Oak desk", "text": "oak desk"}, {"title": "oak desk"}, "an oak desk")
    explanation = store.explain("oak desk", "1", weights=weights, model=BM25F(exact=2))
    assert values(step(explanation, "exactly the query", repr(field), "idf")) == [doc_freq, 3]
    assert_the_arithmetic_holds(explanation)


def test_a_boost_shows_the_value_that_it_read_or_that_there_is_none(store):
    lamps = [{"sold": [5, 30], "at": ["2020-01-01", "2026-02-19"]}, {"sold": 10, "at": "2030-01-01"}, {"sold": "many"}]
    fill(store, *({"text": "lamp", **each} for each in lamps))
    boosts = [Popularity("sold", weight=2), Recency("at", days=30, now="2026-03-01")]
    listed, future, bare = (store.explain("lamp", id_, boost=boosts) for id_ in "123")
    sold, at = (step(listed, name, "factor, ") for name in ("popularity", "recency"))
    assert sold.value == 2.5
    assert values(sold) == [2, 30, 10]
    assert at.value == 1.75
    assert values(at) == [1, 30, 10]
    assert step(future, "recency", "factor, ", "age of").value == 0
    assert "1  factor, since the document has no number above 0 under 'sold'" in str(bare)
    assert "1  factor, since the document has no date under 'at'" in str(bare)


@pytest.mark.parametrize("share", [0.25, 1])
def test_meaning_shows_its_cosine_and_scales_the_other_parts(target, share):
    def embed(texts):
        known = {"red dog": [3, 4], "red dog bed": [4, 3]}
        return [
            [*known.get(text, [0, 0]), *(text not in known and len(text) % 9 == n for n in range(9))] for text in texts
        ]

    with SearchStore(target, embedder=embed) as store:
        fill(store, "red dog bed", "red dog", "old sedan")
        near, same = (store.explain("red dog", id_, meaning=share) for id_ in "12")
    meaning = step(near, "similarity of meaning")
    cosine, baseline = values(step(meaning, "cosine"))
    assert cosine == pytest.approx(24 / 25, abs=0.005)
    assert values(meaning) == pytest.approx([(cosine - baseline) / (1 - baseline), share])
    assert math.prod(values(meaning)) == pytest.approx(meaning.value)
    assert_the_arithmetic_holds(same)


def test_the_command_prints_the_same_steps(cli):
    cli("add", "-", input='{"id": 1, "title": "Oak desk", "sold": 4}')
    printed = cli("explain", "oak desk", 1, "--boost", "popularity:sold").stdout
    for line in ("'oak' and 'desk'", "1  df, documents with this title", "4  value of 'sold'", "4  pivot, the median"):
        assert line in printed
