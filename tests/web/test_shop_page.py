"""One search fills a shop's page: sort keys, facets, extremes and marks."""

import datetime
import uuid
from decimal import Decimal

import pytest
from fastapi.testclient import TestClient
from support import fill, ids

from searchstore import Facet, QueryError, SearchStore
from searchstore.web import create_app

SKU = uuid.UUID(int=7)
SHOES = [
    {"name": "Zoom shoe", "brand": "Acme", "price": Decimal("49.90"), "stock": 2, "at": datetime.date(2025, 3, 30)},
    {"name": "élan shoe", "brand": "Bolt", "price": 50, "stock": 2, "at": datetime.datetime(2025, 3, 31, 9, 30)},
    {"name": "Easy shoe", "brand": "Acme", "price": 100, "stock": 0, "tags": ["red shoe", "sale"], "sku": SKU},
    {"name": "fast shoe", "brand": "Core", "price": 250, "html": {"body": "<b>velvet</b> shoe"}},
    {"name": "가죽 구두", "brand": "Bolt", "price": 999, "stock": 1, "about": {"care": "구두를 닦는 법"}},
]


@pytest.fixture
def shoes(target):
    with SearchStore(target, unindexed=["html"]) as store:
        yield fill(store, *SHOES)


@pytest.mark.parametrize(
    ("sort", "order"),
    [
        (["-stock", "price"], "1234"),
        (["-stock", "-price"], "2134"),
        (["brand", "-price"], "3124"),
        ("name", "3241"),
        (["-name"], "1423"),
    ],
)
def test_several_keys_sort_without_regard_to_case_or_accents(shoes, sort, order):
    assert ids(shoes.search("shoe", sort=sort)) == [*order]
    assert [shoes.search("shoe", sort=sort, limit=1, offset=n)[0].id for n in range(4)] == [*order]


def test_a_multi_facet_counts_as_if_only_its_own_key_were_not_filtered(shoes):
    facets = [Facet("brand", multi=True), Facet("price", ranges=[50, 100], multi=True), "stock"]
    results = shoes.search("shoe", where={"brand": "Acme", "price": {"$lt": 100}}, facets=facets, count=True)
    assert results.total == 1
    assert results.facets == {
        "brand": {"Acme": 1, "Bolt": 1},
        "price": {"<50": 1, "50-100": 0, ">=100": 1},
        "stock": {2: 1},
    }
    assert results.extremes == {"price": (49.9, 100), "stock": (2, 2)}


def test_a_facets_limit_keeps_the_commonest_and_leaves_the_extremes_whole(shoes):
    results = shoes.search("shoe", facets=[Facet("brand", limit=1), Facet("price", limit=1)], limit=0)
    assert results.facets["brand"] == {"Acme": 2}
    assert results.extremes == {"price": (49.9, 250)}


def test_ranges_may_be_decimals_as_prices_are(shoes):
    results = shoes.search("shoe", facets=[Facet("price", ranges=[Decimal("100"), Decimal("49.95")])])
    assert [*results.facets["price"].items()] == [("<49.95", 1), ("49.95-100", 1), (">=100", 2)]


@pytest.mark.parametrize("arguments", [{"limit": -1}, {"ranges": "50"}, {"ranges": [float("nan")]}, {"ranges": ["a"]}])
def test_a_bad_facet_is_refused(arguments):
    with pytest.raises(QueryError):
        Facet("price", **arguments)


def test_marks_fall_in_every_field_that_holds_a_word(shoes):
    def marked(query):
        return {key: [each.html for each in values] for key, values in shoes.search(query)[0].marks().items()}

    assert marked("red shoes") == {
        "name": ["Easy <mark>shoe</mark>"],
        "tags": ["<mark>red</mark> <mark>shoe</mark>"],
    }
    assert marked("구두") == {"name": ["가죽 <mark>구두</mark>"], "about.care": ["<mark>구두를</mark> 닦는 법"]}
    assert marked("fast shoe").keys() == {"name"}


@pytest.mark.parametrize(
    ("where", "passing"),
    [
        ({"price": Decimal("49.90")}, "1"),
        ({"price": {"$gt": Decimal("49.9"), "$lte": Decimal("100")}}, "23"),
        ({"at": {"$lte": datetime.date(2025, 3, 31)}}, "12"),
        ({"at": {"$gt": datetime.date(2025, 3, 30)}}, "2"),
        ({"at": {"$gte": datetime.datetime(2025, 3, 31, 9, 30)}}, "2"),
        ({"at": datetime.date(2025, 3, 30)}, "1"),
        ({"sku": {"$in": [SKU]}}, "3"),
    ],
)
def test_dates_decimals_and_uuids_are_filtered_as_they_are_stored(shoes, where, passing):
    assert sorted(ids(shoes.search(where=where))) == [*passing]


def test_an_unindexed_key_is_returned_but_neither_searched_nor_filtered_on(shoes):
    assert shoes.get("4")["html"] == SHOES[3]["html"]
    assert not shoes.search("velvet")
    assert not shoes.search(where={"html.body": SHOES[3]["html"]["body"]})


def test_the_command_and_http_fill_the_same_page(shoes, cli, target):
    given = [
        *(("sort", key) for key in ("-stock", "price")),
        *(("facet", facet) for facet in ("brand,limit=2,multi", "price,ranges=50:100")),
        ("where", "brand=Acme"),
    ]
    printed = cli("search", "shoe", "--db", target, *(f"--{name}={value}" for name, value in given), "--json")
    client = TestClient(create_app(shoes), "http://localhost:8000")
    assert client.get("/api/search", params=[("q", "shoe"), *given]).json() == printed
    assert [hit["id"] for hit in printed["hits"]] == ["1", "3"]
    assert printed["facets"] == {"brand": {"Acme": 2, "Bolt": 1}, "price": {"<50": 1, "50-100": 0, ">=100": 1}}
    assert printed["extremes"] == {"price": [49.9, 100]}


def test_the_command_and_http_give_marks_when_asked(shoes, cli, target):
    printed = cli("search", "red shoes", "--db", target, "--marks", "--json")
    client = TestClient(create_app(shoes), "http://localhost:8000")
    assert client.get("/api/search", params={"q": "red shoes", "marks": True}).json() == printed
    assert {key: [each["html"] for each in marked] for key, marked in printed["hits"][0]["marks"].items()} == {
        "name": ["Easy <mark>shoe</mark>"],
        "tags": ["<mark>red</mark> <mark>shoe</mark>"],
    }
    assert "marks" not in client.get("/api/search?q=shoes").json()["hits"][0]
