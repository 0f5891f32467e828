"""What a scope or a filter hides stays hidden."""

import asyncio
import inspect
import pickle
from collections.abc import Iterator

import pytest
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st

from searchstore import AsyncSearchStore, Facet, QueryError, ScopeError, SearchStore, SearchStoreError
from searchstore.web import create_app

MINE = {"tenant": "a"}
OWN = [
    {"id": f"own{n}", "tenant": "a", "title": f"oak lamp {n}", "text": "zebra desk shelf", "tags": ["x", "y"], "n": n}
    for n in range(4)
]
HIDDEN = [
    {"id": f"qqid{n}", "tenant": "qqb", "title": "oak zebqq lampqq", "text": "deskqq zqqa", "tags": ["qq"], "n": 7777}
    for n in range(4)
]
REFUSED = {
    *("backup", "check", "compact", "configure", "copy", "delete_folder", "matrix", "reindex", "restore"),
    *("search_sql", "sql", "sync", "term"),
}


@pytest.fixture
def whole(store):
    store.add_many([*OWN, *HIDDEN])
    return store


def ids(found):
    return sorted(each["id"] if isinstance(each, dict) else each.id for each in found)


def test_only_passing_documents_exist(whole):
    mine = whole.scoped(MINE)
    assert len(mine) == mine.stats()["documents"] == mine.search("oak", count=True).total == 4
    assert ids(mine) == ids(mine.search("oak")) == ids(mine.search("oak", exhaustive=True)) == ids(OWN)
    assert mine.get_many(["own1", "qqid1"]) == [OWN[1], None]
    assert "qqid1" not in mine
    assert mine.suggest("zeb") == ["zebra"]
    assert ids(mine.scoped({"n": {"$gt": 2}})) == ["own3"]


def test_a_multi_facet_drops_the_choice_and_keeps_the_scope(whole):
    found = whole.scoped({"tags": "x"}).search("oak", where={"tags": "y"}, facets=[Facet("tags", multi=True)])
    assert found.facets == {"tags": {"x": 4, "y": 4}}


@pytest.mark.parametrize(
    "write",
    [
        lambda mine: mine.add({"id": "qqid1", "tenant": "a"}),
        lambda mine: mine.add({"id": "qqid1", "tenant": "a", "text": "word " * 50}, chunk=40),
        lambda mine: mine.add({"id": "new", "tenant": "b"}),
        lambda mine: mine.add_many([{"id": "new", "tenant": "a"}, {"id": "other"}]),
        lambda mine: mine.update("own1", {"tenant": "b"}),
        lambda mine: mine.update("qqid1", {"tenant": "a"}),
    ],
)
def test_a_write_cannot_cross_the_scope(whole, write):
    with pytest.raises(QueryError):
        write(whole.scoped(MINE))
    assert list(whole) == [*OWN, *HIDDEN]


def test_an_update_of_an_unsearched_key_cannot_leave_the_scope(whole):
    with pytest.raises(ScopeError):
        whole.scoped({"n": 1}).update("own1", {"n": 2})
    assert whole["own1"] == OWN[1]


def test_deletes_stay_inside(whole):
    mine = whole.scoped(MINE)
    assert mine.delete_many(["own0", "qqid0"]) == {"own0"}
    assert mine.delete_where({"n": {"$gte": 0}}) == 3
    assert list(whole) == HIDDEN


def test_a_scope_that_would_hide_nothing_is_refused(target):
    with SearchStore(target, unindexed=["private"]) as store:
        store.add({"text": "oak", "private": True})
        with pytest.raises(QueryError, match="empty"):
            store.scoped({})
        for use in (len, list, lambda view: view.search("oak"), lambda view: view.delete("x")):
            with pytest.raises(ScopeError, match="unindexed"):
                use(store.scoped({"private": {"$ne": True}}))


def test_a_filter_treats_every_passage_as_its_source(store):
    readers = [*(f"user{n}" for n in range(400)), "this entry reads much like prose, and it is long enough to count"]
    store.add({"id": "plan", "text": "oak plan. " * 30, "readers": readers}, chunk=60)
    store.add({"id": "open", "text": "oak", "readers": ["all"]})
    assert ids(store.search("oak", where={"readers": {"$ne": "user7"}})) == ["open"]
    assert ids(store.scoped({"id": {"$ne": "plan"}})) == ["open"]
    assert store.delete_where({"readers": "user7"}) == 5
    assert store.check().ok


def test_context_shows_neither_an_excluded_neighbour_nor_a_later_text(store):
    store.add({"id": "d", "text": "One oak.\n\nTwo elm.\n\nThree ash."}, chunk=12)
    store.update("d#1", {"private": True})
    (hit,) = store.search("elm", where={"private": {"$ne": True}})
    store.add({"id": "d", "text": "Later a.\n\nLater b.\n\nLater c."}, chunk=12)
    store.close()
    assert hit.context() == pickle.loads(pickle.dumps(hit)).context() == "Two elm.\n\nThree ash."


@pytest.mark.parametrize("then", [SearchStore.close, lambda store: store.add({"text": "zebar"})])
def test_a_suggestion_is_that_of_the_searchs_moment(whole, then):
    results = whole.search("zebar", where=MINE)
    then(whole)
    assert results.as_json()["suggestion"] == "zebra"


def test_explain_under_a_plain_filter_names_nothing_hidden(whole):
    assert "qq" not in repr(whole.explain("+lampq +zq", "own1", prefix=True, fuzzy=True, syntax=True, where=MINE))
    excluded = whole.explain("oak", "qqid1", where=MINE)
    assert excluded.terms == ()
    assert excluded.length == 0
    assert excluded.reasons == ("it does not pass the filter",)


@pytest.mark.parametrize("query", ["q", "oak q*", "oak -q*", "+oak +qqq~2 z"])
def test_printed_sql_under_a_plain_filter_names_nothing_hidden(whole, query):
    options = {"prefix": True, "fuzzy": True, "syntax": True, "where": MINE}
    statement = whole.search_sql(query, **options)
    assert "qq" not in statement.replace("qqq", "")
    assert "qq" in whole.search_sql(query, **options | {"where": None})
    assert [key for key, _ in whole.sql(statement)] == ids(whole.search(query, **options))


@pytest.fixture(scope="module")
def scoped(tmp_path_factory):
    with SearchStore(tmp_path_factory.mktemp("scopes") / "store.db") as store:
        store.add_many([*OWN, *HIDDEN])
        yield store.scoped(MINE)


QUERIES = st.lists(
    st.sampled_from(["oak", "z", "zeb", "zebq", "lampq", "desk*", "-shelf", "+deskq~", "*q", '"oak zeb"', "title:z*"]),
    max_size=3,
).map(" ".join)
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        **dict.fromkeys(["prefix", "fuzzy", "syntax", "exhaustive", "count"], st.booleans()),
        "match": st.sampled_from(["all", "most"]),
        "sort": st.sampled_from(["-n", "-id"]),
        "collapse": st.just("tenant"),
        "facets": st.just([Facet("tags", multi=True), Facet("tenant", multi=True), "n", "id"]),
        "where": st.sampled_from([{"tenant": {"$ne": "a"}}, {"n": {"$gt": 0}}, {"$or": [{"n": 1}, {"$not": MINE}]}]),
    },
)


def shown(value):
    if hasattr(value, "as_json"):
        return repr(value.as_json())
    return repr(list(value) if isinstance(value, Iterator) else value)


@settings(max_examples=60)
@given(QUERIES, OPTIONS, st.sampled_from(["own1", "qqid1"]))
def test_no_public_method_shows_anything_hidden(scoped, query, options, id_):
    """A new method fails here until it is given arguments, or is listed as refused."""
    arguments = {
        **dict.fromkeys(["analyze", "tokens", "suggest", "term"], (query,)),
        **dict.fromkeys(["get", "delete"], ("qqid1",)),
        **dict.fromkeys(["get_many", "delete_many"], (["qqid1"],)),
        **dict.fromkeys(["export", "stats", "check", "compact", "matrix", "reindex", "sync"], ()),
        **dict.fromkeys(["backup", "restore", "copy", "delete_folder", "sql", "configure"], ("english",)),
        **dict.fromkeys(["search", "search_sql", "selectable"], (query,)),
        **dict.fromkeys(["evaluate", "tune"], ({"1": query or "a", "2": "z"}, {"1": {"own1": 1}, "2": {"own2": 1}})),
        "add": ({"id": "qqid1", **MINE},),
        "add_many": ([{"id": "qqid2", **MINE}],),
        "update": ("qqid1", {"n": 1}),
        "delete_where": ({"n": {"$gt": 100}},),
        "explain": (query, id_),
        "similar": (id_,),
    }
    elsewhere = {"add_files", "follow", "close", "scoped", "transaction", "using"}
    public = {name for name, _ in inspect.getmembers(SearchStore, inspect.isfunction) if not name.startswith("_")}
    assert public - elsewhere == arguments.keys()
    for name in sorted(arguments.keys() - ({"tune"} if options else set())):
        keywords = options if name in ("search", "similar", "explain", "selectable") else {}
        try:
            outcome = shown(getattr(scoped, name)(*arguments[name], **keywords))
            assert name not in REFUSED
        except SearchStoreError as error:
            outcome = str(error).replace("qqid1", "")  # The caller gave it.
            assert isinstance(error, ScopeError) or name not in REFUSED, name
        assert "qq" not in outcome and " 7777" not in outcome, name


@settings(max_examples=25)
@given(QUERIES, st.booleans(), st.sampled_from(["own1", "qqid1"]), st.sampled_from(["n>0", "tenant!=a", "tagz=x"]))
def test_no_route_shows_anything_hidden(scoped, query, loose, id_, where):
    given_ = {"q": query, "id": id_, "word": query, "where": where, "facet": "tenant,multi", "fuzzy": loose}
    client = TestClient(create_app(scoped), base_url="http://localhost")
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        names = [each["name"] for each in methods.get("get", {}).get("parameters", ())]
        values = given_ | {"prefix": query if path == "/api/suggest" else loose}
        chosen = {name: values[name] for name in names if name in values}
        reply = client.get(path, params=chosen) if "get" in methods else client.post(path, json={"sql": "SELECT 1"})
        assert reply.status_code in (200, 400, 404), (path, reply.text)
        assert "qq" not in reply.text.replace("'qqid1'", "") and ":7777" not in reply.text, path


def test_closing_a_scope_leaves_its_store_open(store):
    store.add({"id": "a", "text": "oak"})
    with store.scoped({"id": "a"}) as scope:
        assert len(scope) == 1
    assert len(store) == 1


def test_an_async_scope_stays_a_scope_however_often_it_is_entered(tmp_path):
    async def found():
        async with AsyncSearchStore(tmp_path / "a.db") as store:
            await store.add_many([{"id": "a", "text": "oak"}, {"id": "b", "text": "oak"}])
            scope = store.scoped({"id": "a"})
            async with scope:
                pass
            async with scope:
                return len(await scope.search("oak")), len(await store.search("oak"))

    assert asyncio.run(found()) == (1, 2)
