"""Many tasks on one async store: none starves, hangs or undoes another."""

import asyncio
import random
import time
from contextlib import aclosing

import pytest
from sqlalchemy.ext.asyncio import create_async_engine

from searchstore import AsyncSearchStore, BusyError


@pytest.fixture(params=["own", "engine"])
async def store(request, target):
    url = target.replace("postgresql:", "postgresql+asyncpg:") if "://" in target else f"sqlite+aiosqlite:///{target}"
    engine = create_async_engine(url) if request.param == "engine" else None
    async with AsyncSearchStore(engine or target) as opened:
        await opened.add_many([{"id": n, "text": "oak lamp"} for n in range(3)])
        yield opened
    if engine:
        await engine.dispose()


async def test_iterating_starves_no_other_call(store):
    async def walk():
        return [await store.get(document["id"]) async for document in store]

    walks = await asyncio.wait_for(asyncio.gather(*(walk() for _ in range(100))), 60)
    assert {len(each) for each in walks} == {3}


async def test_a_search_does_not_wait_for_queued_writes(store):
    held, release = asyncio.Event(), asyncio.Event()

    async def hold():
        async with store.transaction():
            await store.add({"text": "held"})
            held.set()
            await release.wait()

    holder = asyncio.create_task(hold())
    await held.wait()
    writes = asyncio.gather(*(store.add({"text": "queued"}) for _ in range(60)))
    await asyncio.sleep(0.05)
    try:
        assert len(await asyncio.wait_for(store.search("oak"), 3)) == 3
    finally:
        release.set()
        await asyncio.gather(holder, writes)


async def test_cancelling_a_stalled_feed_undoes_it(store):
    async def stalled():
        yield {"id": "fed", "text": "oak"}
        await asyncio.sleep(3600)

    start = time.monotonic()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(store.add_many(stalled()), 0.2)
    assert time.monotonic() - start < 60
    assert await store.get("fed") is None


async def test_a_nested_rollback_undoes_no_other_tasks_write(store):
    async def nested(id_):
        async with store.transaction():
            await store.add({"id": id_})
            raise ZeroDivisionError

    async with store.transaction():
        outcomes = await asyncio.gather(nested("a"), nested("b"), store.add({"id": "c"}), return_exceptions=True)
    assert [type(each) for each in outcomes] == [ZeroDivisionError, BusyError, str]
    assert await store.get_many(["a", "b", "c"]) == [None, None, {"id": "c"}]


async def test_a_scoped_store_shares_the_transaction(store):
    with pytest.raises(ZeroDivisionError):
        async with store.transaction():
            await store.scoped({"tenant": "a"}).add({"id": "a", "tenant": "a"})
            assert [each["id"] async for each in store.scoped({"tenant": "a"})] == ["a"]
            raise ZeroDivisionError
    assert await store.get("a") is None


@pytest.mark.slow
async def test_a_thousand_mixed_tasks_with_cancellations_all_finish(store):
    async def feed(n):
        for part in "ab":
            yield {"id": f"{n}{part}", "text": "fed"}
            await asyncio.sleep(0)

    async def in_transaction(n):
        async with store.transaction():
            for part in "ab":
                await store.add({"id": f"{n}{part}", "text": "pair"})

    async def first(n):
        async with aclosing(store.export()) as documents:
            return await store.get((await anext(documents))["id"])

    reads = [lambda n: store.search("oak"), lambda n: store.get(0), lambda n: store.suggest("l"), first]
    chance = random.Random(0)
    jobs = chance.choices([*reads, lambda n: store.add_many(feed(n)), in_transaction], [5, 5, 5, 1, 1, 1], k=1000)
    tasks = [asyncio.create_task(job(n)) for n, job in enumerate(jobs)]
    for task in chance.sample(tasks, 300):
        await asyncio.sleep(0.001)
        task.cancel()
    done, waiting = await asyncio.wait(tasks, timeout=120)
    assert not waiting
    assert [task.exception() for task in done if not task.cancelled() and task.exception()] == []
    stored = {each["id"] async for each in store}
    assert {id_[:-1] for id_ in stored if id_.endswith("a")} == {id_[:-1] for id_ in stored if id_.endswith("b")}
