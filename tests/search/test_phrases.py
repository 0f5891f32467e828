"""Phrases over compounds, where either side may have joined or split a word, against plain Python."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ids
from support.strategies import shrink_thresholds

from searchstore import SearchStore
from searchstore.analysis import get_analyzer

WORDS = [
    *("wi", "fi", "wifi", "wi-fi", "help", "ful", "help-ful", "helpful", "x", "x-x", "xx", "x-x-x"),
    *("무선", "이어폰", "무선이어폰", "하하하하", "猫", "猫猫", "猫猫犬"),
]
ANALYZER = get_analyzer("english")


def holds(text, words):
    found = {(token.term, token.position, token.position + token.width) for token in ANALYZER.analyze(text)}
    stretches = {(start, end) for _, start, end in found}
    reached = {start for start, _ in stretches}
    for word in words:
        reading, edges = ANALYZER.reading(word), {}
        for token in reading.path + reading.ending:
            edges.setdefault((token.position, token.position + token.width), []).append(token.term)
        at = {0: reached}
        for (node, following), terms in sorted(edges.items()):
            at.setdefault(following, set()).update(
                end
                for start, end in stretches
                if start in at[node] and all((term, start, end) in found for term in terms)
            )
        reached = at[max(at)]
    return bool(reached)


@pytest.mark.slow
@given(st.integers(0, 10**6), st.lists(st.lists(st.sampled_from(WORDS), min_size=1, max_size=3), min_size=10))
def test_a_phrase_matches_where_some_route_through_its_words_does(monkeypatch, seed, phrases):
    shrink_thresholds(monkeypatch)
    rng = random.Random(seed)
    common = rng.sample(WORDS, 4)
    texts = [" ".join(rng.choices(common * 8 + WORDS, k=rng.randint(1, 8))) for _ in range(150)]
    with SearchStore(":memory:") as store:
        store.add_many({"id": n, "text": text} for n, text in enumerate(texts))
        for words in [*phrases, *(text.split()[:3] for text in texts[:10])]:
            expected = {str(n) for n, text in enumerate(texts) if holds(text, words)}
            assert set(ids(store.search(f'"{" ".join(words)}"', syntax=True, limit=200))) == expected
        assert all(holds(text, text.split()) for text in texts[:10])


def test_a_compound_matches_in_thousands_of_documents_that_split_it():
    with SearchStore(":memory:") as store:
        store.add_many([*({"text": "wi fi router"} for _ in range(2000)), {"text": "wifi router"}])
        assert store.search("Wi-Fi", match="all", count=True).total == 2001
        assert store.search("router -wi-fi", syntax=True, count=True).total == 0
