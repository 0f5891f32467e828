"""Times the ways that an application reaches a store, each beside the plain call.

It uses a copy of the store that `benchmarks.speed --part load` made.
"""

import asyncio
import shutil
import tempfile
import time
from itertools import islice
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

from benchmarks.engines import SearchStoreEngine
from benchmarks.workload import (
    FULL,
    TURN,
    WORK,
    corpus_file,
    in_turns,
    json_lines,
    print_table,
    query_sets,
    ratio,
    spread,
    word_pairs,
)
from searchstore import AsyncSearchStore, SearchStore

EARLIER = 1_000
"""An application has been running for a while, so each way first gets so many other searches."""
UPDATES = 300
PRAGMAS = ("PRAGMA mmap_size = 2000000000", "PRAGMA cache_size = -65536")
"""The store leaves an application's connection as it is, so the application tunes it."""


async def searches(path: str) -> dict[str, list[float]]:
    """Each way has a store object of its own, so none gains from what another has read."""
    texts = [" ".join(query.words) for query in query_sets()["keywords"]]
    engine, async_engine = sa.create_engine(f"sqlite:///{path}"), create_async_engine(f"sqlite+aiosqlite:///{path}")
    with SearchStore(path) as plain, SearchStore(engine) as guest, engine.connect() as connection:
        async with (
            AsyncSearchStore(path) as own,
            AsyncSearchStore(async_engine) as awaited,
            AsyncSession(async_engine) as session,
        ):
            for pragma in PRAGMAS:
                connection.exec_driver_sql(pragma)
                await session.execute(sa.text(pragma))
            ways: dict[str, Any] = {
                "the plain call": plain,
                "in a caller's transaction": guest.using(connection),
                "async, on a store of its own": own,
                "async, in an aiosqlite session": awaited.using(session),
            }
            times: dict[str, list[float]] = {name: [] for name in ways}
            earlier = word_pairs(EARLIER)
            for some in (earlier, *(texts[start : start + TURN] for start in range(0, len(texts), TURN))):
                for name, text in ((name, text) for name in ways for text in some):
                    began = time.perf_counter()
                    if asyncio.iscoroutine(found := ways[name].search(text)):
                        await found
                    times[name].append(1000 * (time.perf_counter() - began))
    await async_engine.dispose()
    return {name: each[EARLIER:] for name, each in times.items()}


def updates(path: str) -> list[str]:
    documents = list(islice(json_lines(corpus_file(10_000)), 2 * UPDATES))
    with SearchStore(path) as store:
        jobs = {
            "update": lambda pair: store.update(pair[0]["id"], {"price": 1.25}),
            "replace": lambda pair: store.add(pair[1] | {"price": 1.25}),
        }
        update, replace = in_turns(jobs, list(zip(documents[::2], documents[1::2], strict=True))).values()
    return [spread(update), spread(replace), ratio(replace, update)]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = str(shutil.copy(SearchStoreEngine(WORK / str(FULL)).target, folder))
        times = asyncio.run(searches(path))
        rows = ([name, spread(each), ratio(each, times["the plain call"])] for name, each in times.items())
        print_table("A keyword search", ["", "milliseconds", "cost"], rows)
        print_table("Changing a price", ["`update`", "replace", "speed"], [updates(path)])


if __name__ == "__main__":
    main()
