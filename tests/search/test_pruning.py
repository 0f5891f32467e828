"""Pruning spares SQL work. These tests count that work; test_oracle.py holds the results to the formulas."""

import json

import pytest

from searchstore import Popularity
from searchstore.database import Transaction
from searchstore.search.scoring_sql import select_ranked


@pytest.fixture
def statements(monkeypatch):
    """The builder and the values of each statement that is run."""
    rows, seen = Transaction.rows, []

    def noting(transaction, builder, /, *shape, **values):
        seen.append((builder, values))
        return rows(transaction, builder, *shape, **values)

    monkeypatch.setattr(Transaction, "rows", noting)
    return seen


def handed_to_sql(statements):
    """About how many documents and terms the statements were given."""
    return sum(value.count(",") for _, values in statements for value in values.values() if isinstance(value, str))


def fill(store):
    store.add_many(
        {"id": n, "text": "oak " * (1 + n % 7) + "elm " * (n // 7), "kind": n % 3, "price": n % 100} for n in range(900)
    )


@pytest.mark.parametrize("options", [{"query": "oak"}, {"sort": "price"}])
def test_collapsing_into_few_groups_does_not_score_every_match(file_store, statements, options):
    fill(file_store)
    expected = file_store.search(collapse="kind", count=True, exhaustive=True, **options)
    statements.clear()
    found = file_store.search(collapse="kind", count=True, **options)
    assert list(found) == list(expected)
    assert found.total == 3
    assert handed_to_sql(statements) < 250


def test_a_broad_filter_that_is_used_again_and_again_stops_asking_sql(file_store, statements, monkeypatch):
    monkeypatch.setattr("searchstore.search.filtering.NARROW", 10)
    fill(file_store)
    for price in (90, 80, 70):
        statements.clear()
        assert file_store.search(where={"price": {"$lt": price}}, count=True, limit=0).total == 9 * price
    assert not {builder.__name__ for builder, _ in statements} & {"_select_narrow", "_select_all"}
    file_store.delete(0)
    file_store.add({"id": "new", "price": [99, 1]})
    file_store.update(1, {"price": 99})
    for _ in range(4):
        assert file_store.search(where={"price": {"$lt": 70}}, count=True, limit=0).total == 9 * 70 - 1


def test_a_filter_that_is_used_again_and_again_becomes_a_cursor(file_store, statements, monkeypatch):
    monkeypatch.setattr("searchstore.search.filtering.NARROW", 10)
    fill(file_store)
    where = {"kind": {"$ne": 1}}
    expected = file_store.search("oak", where=where, limit=2, exhaustive=True)
    for _ in range(20):
        statements.clear()
        assert file_store.search("oak", where=where, limit=2) == expected
    assert "_select_among" not in {builder.__name__ for builder, _ in statements}
    file_store.update(expected[0].id, {"kind": 1})
    assert file_store.search("oak", where=where, limit=2)[0] == expected[1]


def test_sql_scores_few_more_documents_than_the_page_has(file_store, statements):
    file_store.add_many({"text": "oak " * (n % 7) + "ash " * (n % 31) + "elm " * (n % 5)} for n in range(1_085))
    statements.clear()
    assert file_store.search("oak elm", limit=3) == file_store.search("oak elm", limit=3, exhaustive=True)
    (values,) = [values for builder, values in statements if builder is select_ranked]
    assert len({doc for *_, docs in json.loads(values["query"]) for doc in docs}) < 15


def test_asking_about_ever_new_keys_takes_bounded_memory(file_store, monkeypatch):
    monkeypatch.setattr("searchstore.index.cache.BUDGET_BYTES", 200_000)
    fill(file_store)
    for start in range(0, 2_500, 100):
        file_store.search(where={"id": "1"}, facets=[f"key{n}" for n in range(start, start + 100)])
    assert 0 < len(file_store._reader._cache.epoch) <= 400


@pytest.mark.parametrize("options", [{"sort": "-price"}, {"boost": Popularity("price")}])
def test_after_an_update_only_that_document_is_read_again(file_store, statements, options):
    fill(file_store)
    for price in (500, 0.5, 700):
        file_store.search("oak", **options)
        file_store.update(6, {"price": price})
        statements.clear()
        found = file_store.search("oak", **options)
        asked = {builder.__name__: values for builder, values in statements}
        assert found == file_store.search("oak", exhaustive=True, **options)
    assert asked["_select_holders"]["docs"] == "[7]"
    assert not asked.keys() & {"_select_lists", "_select_median"}
