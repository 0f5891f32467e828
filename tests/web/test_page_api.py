"""The routes that the page draws from."""

import pytest
from fastapi.testclient import TestClient

from searchstore.web import create_app


@pytest.fixture
def get(store):
    client = TestClient(create_app(store), "http://localhost:8000")
    return lambda path, **parameters: client.get(f"/api/{path}", params=parameters).raise_for_status().json()


def test_keys_are_described_by_what_they_hold(store, get):
    store.add_many({"year": 2000 + n, "day": "2024-01-02", "size": "S", "text": "oak " * 50} for n in range(20))
    assert get("setup")["keys"] == [
        {"key": "day", "kind": "date", "ranges": [], "years": ["2024"]},
        {"key": "size", "kind": "label", "ranges": []},
        {"key": "year", "kind": "number", "ranges": [2004, 2008, 2012, 2016]},
    ]
    assert get("page/warnings", where=["size>3", "day>=2024-01-01", "year=2001", "id=7"]) == [
        "'size' holds text, so it cannot be compared with 3."
    ]


@pytest.mark.parametrize(
    ("document", "heading"),
    [
        ({"sku": "x1", "Title": "Oak desk"}, "Oak desk"),
        ({"id": 1, "wood": "oak", "product_name": "Desk"}, "Desk"),
        ({"wood": "oak", "legs": 4}, "oak"),
        ({"id": "desk-1", "wood": "oak"}, "desk-1"),
    ],
)
def test_a_hit_is_headed_by_the_most_telling_string(store, get, document, heading):
    store.add(document)
    assert get("page/results", q="oak")["hits"][0]["heading"]["text"] == heading


def test_each_value_of_a_list_gets_its_own_marks(store, get):
    store.add({"id": 1, "tags": ["oakum", "oak", "old oak"], "text": None})
    ((key, items),) = get("page/reading", q="oak", id=1)["values"]
    assert key == "tags"
    assert [(each["text"], each["spans"]) for each in items] == [
        ("oakum", []),
        ("oak", [[0, 3]]),
        ("old oak", [[4, 7]]),
    ]


def test_a_very_long_text_is_read_around_its_match(store, get):
    store.add({"id": 1, "text": "elm ash " * 60_000 + "heron flew"})
    (passage,) = get("page/reading", q="heron", id=1)["passages"]
    assert passage["cut"] == [True, False]
    assert [passage["text"][slice(*span)] for span in passage["spans"]] == ["heron"]
