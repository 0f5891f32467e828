import sqlite3

import pytest
from fastapi.testclient import TestClient
from support import SHOP, fill

from searchstore import SearchStore, SettingsError
from searchstore.web import create_app


def client_of(store, **options):
    return TestClient(create_app(store, **options), "http://localhost:8000")


@pytest.fixture
def client(shop, target):
    with SearchStore(target, read_only=True) as reader:
        yield client_of(reader)


def test_search_answers_as_the_command_does(client, cli, target):
    answer = client.get(
        "/api/search", params={"q": "wirless -wired sound", "where": "price<200", "facet": "tags", "k1": 2}
    ).json()
    assert answer == cli(
        "search", "wirless -wired sound", "--where", "price<200", "--facet", "tags", "--k1", 2, "--db", target, "--json"
    )
    assert answer["total"] == 1
    assert answer["suggestion"] == "wireless -wired sound"
    assert answer["excluded"] == ["wired"]


def test_the_other_routes_answer_and_are_described(client):
    def get(path, **parameters):
        return client.get(f"/api/{path}", params=parameters).raise_for_status().json()

    assert get("explain", q="lamp", id="b1")["score"] == get("search", q="lamp")["hits"][0]["score"]
    assert get("document", id="k1") == SHOP[4]
    assert get("suggest", prefix="la") == ["lamp"]
    assert get("term", word="Lamps")["doc_freq"] == 1
    assert get("similar", id="a2")["total"] == 2
    assert get("stats")["documents"] == 5
    assert get("setup")["facets"] == ["tags"]
    assert "sum(" in get("search/sql", q="lamp")["sql"]
    assert get("curves", model="tfidf")["saturation"][-1] == [10, 10]
    assert {"/api/search", "/api/explain", "/api/term"} <= client.get("/openapi.json").json()["paths"].keys()


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("search?q=x&limit=abc", 422, "limit"),
        ("search?q=x&limit=5000", 422, "limit"),
        ("search?q=x&b=2", 400, "b must be"),
        ("search?q=x&k1=nan", 400, "k1"),
        ("search?q=x&model=x", 400, "unknown model"),
        ("search?where=price", 400, "cannot read"),
        ("search?q=x&limt=1", 422, "limt"),
        ("search?sort=%00", 400, "NUL"),
        ("search?offset=99999999999999999999", 400, "offset"),
        ("explain?q=x&id=nope", 404, "nope"),
        ("term?word=%00", 400, "no word"),
        ("suggest?prefix=a&limit=-1", 400, "limit"),
    ],
)
def test_a_bad_parameter_gets_a_4xx_with_the_cause(client, path, status, cause):
    response = client.get(f"/api/{path}")
    assert response.status_code == status
    assert cause in response.json()["detail"]


def test_commits_show_without_a_restart(client, shop):
    assert client.get("/api/search?q=kettle").json()["total"] == 0
    shop.add({"title": "Kettle"})
    assert client.get("/api/search?q=kettle").json()["total"] == 1


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "evil.example"},
        {"host": "localhost.evil.example:8000"},
        {"origin": "http://evil.example"},
        {"origin": "null"},
        {"origin": "http://localhost:9000"},
        {"sec-fetch-site": "cross-site"},
    ],
)
def test_another_site_cannot_read_the_store(file_store, headers):
    client = client_of(file_store)
    assert client.get("/api/stats", headers=headers).status_code == 403
    assert client.get("/api/stats", headers={"origin": "http://localhost:8000"}).status_code == 200


def test_listening_beyond_loopback_needs_a_token(file_store):
    with pytest.raises(SettingsError, match="token"):
        create_app(file_store, any_host=True)
    client = client_of(file_store, token="sesame", any_host=True)
    sent = ({}, {"authorization": "Bearer wrong"}, {"authorization": "Bearer sesame", "host": "search.example"})
    assert [client.get("/api/stats", headers=headers).status_code for headers in sent] == [401, 401, 200]


def test_the_console_only_reads_and_is_gone_once_the_database_holds_more(file_store, postgres_url):
    client = client_of(fill(file_store, "oak"))
    statements = (
        "SELECT term FROM terms",
        "SELECT zeroblob(9000000)",
        "DELETE FROM terms",
        "SELECT " + " " * 2_000_000,
    )
    answers = [client.post("/api/sql", json={"sql": sql}) for sql in statements]
    assert [each.status_code for each in answers] == [200, 400, 400, 413]
    assert answers[0].json()["rows"] == [["oak"]]
    sqlite3.connect(file_store._unscoped.path).executescript("CREATE TABLE users (password)").connection.close()
    with SearchStore(postgres_url) as store:
        for each in (client, client_of(store)):
            assert each.post("/api/sql", json={"sql": "SELECT 1"}).status_code == 404
            assert not each.get("/api/setup").json()["console"]
