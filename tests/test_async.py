import asyncio
import inspect
import runpy
import threading
from pathlib import Path

import pytest
import sqlalchemy as sa
from fastapi.testclient import TestClient
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from support import SHOP, ids
from support.catalogue import Base, Brand, Item, as_document

from searchstore import AsyncSearchStore, DatabaseError, Facet, InputError, QueryError, Recency, SearchStore
from searchstore.integrations.orm import track


@pytest.fixture(params=["aiosqlite", "psycopg", "asyncpg"])
async def engine(request, tmp_path):
    url = f"sqlite+aiosqlite:///{tmp_path}/app.db"
    if request.param != "aiosqlite":
        url = request.getfixturevalue("postgres_url").replace("postgresql:", f"postgresql+{request.param}:")
    made = create_async_engine(url)
    async with made.begin() as connection:
        await connection.run_sync(Base.metadata.create_all)
    yield made
    await made.dispose()


@pytest.fixture(params=["own", "engine"])
async def store(request, engine, tmp_path):
    if request.param == "own" and engine.driver == "asyncpg":
        target = engine.url.set(drivername="postgresql")
    else:
        target = engine if request.param == "engine" else tmp_path / "own.db" if engine.name == "sqlite" else ":memory:"
    async with AsyncSearchStore(target, table_prefix="search_") as opened:
        yield opened


def test_every_public_method_is_there():
    names = {name for name, _ in inspect.getmembers(SearchStore, inspect.isfunction) if not name.startswith("_")}
    assert names - set(dir(AsyncSearchStore)) == set()


@pytest.mark.slow
async def test_the_results_are_those_of_the_blocking_store(store):
    searches = [
        ("wireless headphones", {"count": True, "facets": ["category", Facet("price", ranges=[50])]}),
        ("wireless", {"where": {"price": {"$gte": 20.5}, "category": {"$ne": "x"}}, "sort": ["-price", "title"]}),
        ('"wireless headphones" -zeppelin title:wire*', {"syntax": True}),
        ("wirless", {}),
        ("wirless hea", {"fuzzy": True, "prefix": True}),
        ("wireless", {"boost": Recency("added", days=30, now="2027-01-01")}),
        ("", {"sort": "price", "where": {"price": {"$in": [25, 199]}}}),
    ]
    dated = [{**each, "added": f"2026-12-{n + 1:02}"} for n, each in enumerate(SHOP)]
    with SearchStore(":memory:") as plain:
        for documents in (dated, dated[:2]):
            assert await store.add_many(documents) == plain.add_many(documents)
        await store.update(SHOP[0]["id"], {"price": 1.5})
        plain.update(SHOP[0]["id"], {"price": 1.5})
        for query, options in searches:
            found, expected = await store.search(query, **options), plain.search(query, **options)
            assert ids(found) == ids(expected)
            assert found.facets == expected.facets
            assert found.suggestion == expected.suggestion
            assert [hit.score for hit in found] == pytest.approx([hit.score for hit in expected])
        assert [each async for each in store] == list(plain)
        assert await store.suggest("wi") == plain.suggest("wi")
    assert await store.sql("SELECT count(*) AS n FROM search_documents") == [(await store.run_sync(len),)]
    assert (await store.sql("SELECT key, id FROM search_documents")).columns == ["key", "id"]
    with pytest.raises(QueryError):
        await store.sql("DELETE FROM search_documents")
    assert await store.delete(SHOP[1]["id"])
    await store.reindex()
    await store.compact()
    assert (await store.check()).problems == []


@pytest.mark.slow
async def test_many_tasks_write_and_search_at_once(store):
    async def work(n):
        await store.add({"id": n, "text": f"oak word{n}"})
        assert str(n) in ids(await store.search(f"word{n}"))

    await asyncio.gather(*map(work, range(12)))
    assert await store.run_sync(len) == 12
    assert (await store.check()).problems == []


async def test_a_transaction_is_all_or_nothing(store):
    async with store.transaction():
        await store.add({"id": "kept", "text": "First part. " * 9}, chunk=50)
        with pytest.raises(ZeroDivisionError):
            async with store.transaction():
                await store.add({"id": "lost", "text": "oak"})
                assert ids(await store.search("oak")) == ["lost"]
                raise ZeroDivisionError
    with pytest.raises(ZeroDivisionError):
        async with store.transaction():
            await store.delete("kept")
            raise ZeroDivisionError
    assert not await store.search("oak")
    assert (await (await store.search("first"))[0].context(9, 9)).count("First") == 9


async def test_a_cancelled_write_leaves_nothing(store):
    begun = asyncio.Event()

    async def endless():
        while True:
            yield {"text": "oak"}
            begun.set()
            await asyncio.sleep(0)

    writing = asyncio.create_task(store.add_many(endless()))
    await begun.wait()
    writing.cancel()
    with pytest.raises(asyncio.CancelledError):
        await writing
    await store.add({"text": "elm"})
    assert await store.run_sync(len) == 1
    assert (await store.check()).problems == []


async def test_the_loop_runs_on_while_a_store_of_its_own_works(tmp_path):
    released = threading.Event()

    def documents():
        assert released.wait(5)
        yield {"text": "oak"}

    async with AsyncSearchStore(tmp_path / "store.db") as store:
        writing = asyncio.create_task(store.add_many(documents()))
        assert not await store.search("oak")
        released.set()
        assert await writing == 1


@pytest.mark.slow
async def test_tracking_shares_an_async_sessions_transaction(engine):
    async with AsyncSearchStore(engine, table_prefix="search_") as store, AsyncSession(engine) as session:
        tracker = track(store, Item, document=as_document, depends_on=[Brand, Item.tags, "brand.country"])
        session.add(Item(id=1, name="lost lamp"))
        await store.using(session).add({"id": "note", "text": "lamp"})
        assert sorted(ids(await store.using(session).search("lamp"))) == ["1", "note"]
        assert not await store.search("lamp")
        await session.rollback()
        session.add(Item(id=2, name="lamp", brand=Brand(name="Oak")))
        await session.commit()
        await session.execute(sa.update(Brand).values(name="Elm"))
        await session.commit()
        assert ids(await store.search("lamp")) == ["2"]
        assert ids(await store.search("elm")) == ["2"]
        assert await tracker.backfill() == await tracker.backfill(session) == 0
        found = await store.using(session).selectable("elm lamp")
        assert (await session.scalars(sa.select(found.c.key))).all() == ["2"]
        assert await session.run_sync(lambda inner: len(store.sync_store.using(inner))) == 1
        with pytest.raises(DatabaseError, match="async driver"):
            len(store.sync_store)


def test_the_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with TestClient(runpy.run_path(Path(__file__).parents[1] / "examples/async_shop.py")["app"]) as client:
        for id_, name, price in ((1, "Oak", 25), (2, "Elm", 199)):
            client.put(f"/brands/{id_}", params={"name": name})
            client.post("/products", params={"name": "Wireless speaker", "price": price, "brand_id": id_})
        client.put("/brands/2", params={"name": "Yew"})
        page = client.get("/search", params={"q": "speakers", "brand": ["Yew"]}).json()
    assert page["total"] == 1
    assert page["facets"]["brand"] == {"Oak": 1, "Yew": 1}
    assert page["extremes"] == {"price": [199, 199]}


async def test_cancelling_a_feed_ends_it_and_keeps_its_rows(tmp_path):
    (tmp_path / "feed.jsonl").write_text('{"text": "oak"}\n')
    async with AsyncSearchStore(tmp_path / "store.db") as store:
        following = asyncio.create_task(store.follow(tmp_path / "feed.jsonl"))
        while not await store.search("oak"):
            assert not following.done()
        following.cancel()
        with pytest.raises(asyncio.CancelledError):
            await following
        assert await store.run_sync(len) == 1


async def test_a_feed_that_ends_by_itself_does_not_stop_the_others(tmp_path):
    (tmp_path / "feed.jsonl").write_text("not JSON\n")
    stop = threading.Event()
    async with AsyncSearchStore(tmp_path / "store.db") as store:
        with pytest.raises(InputError):
            await store.follow(tmp_path / "feed.jsonl", stop=stop)
    assert not stop.is_set()


async def test_tasks_take_turns_on_an_aiosqlite_database_in_memory():
    engine = create_async_engine("sqlite+aiosqlite://")
    async with AsyncSearchStore(engine) as store:
        await asyncio.gather(*(each for n in range(5) for each in (store.add({"text": "oak"}), store.search("oak"))))
        found = await asyncio.gather(*(store.search("oak") for _ in range(3)))
        assert [len(each) for each in found] == [5, 5, 5]
        assert (await store.check()).problems == []
    await engine.dispose()
