"""Ten times the input should cost at most about ten times the time, the memory and the disk.

Each shape runs at two sizes, in child processes under a cap on memory and time. The exit status is 1 if one fails.
"""

import argparse
import os
import random
import resource
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from searchstore import Facet, Popularity, SearchStore, limits

MEMORY_CAP = 2 * 1024**3
SECONDS_CAP = 60
FACTOR = 10
STEEP = 20
"""A ratio above this is marked. Sorting and caches alone take a linear cost somewhat past ten."""
NOISE = (0.02, 10.0, 1.0)
"""Seconds, megabytes of memory and megabytes of disk below which a ratio would say nothing."""

Step = Callable[[SearchStore, int], object]


class Shape(NamedTuple):
    size: int
    """The larger of the two."""
    prepare: Step | None
    measured: Step


def words(count: int, seed: int = 0, vocabulary: int = 30_000) -> str:
    return " ".join(random.Random(seed).choices([f"w{n}" for n in range(min(count, vocabulary))], k=count))


def letters(first: str, kinds: int, count: int, seed: int = 0) -> str:
    return "".join(random.Random(seed).choices([chr(ord(first) + n) for n in range(kinds)], k=count))


def spelled(number: int) -> str:
    """A word of letters alone, since one with digits takes no typos."""
    return "".join("bcdfghklmn"[int(digit)] + "aeiouaeiou"[int(digit)] for digit in f"{number:04}")


def sentences(count: int) -> list[str]:
    return [f"Sentence number {n} is long enough to be taken for prose by the store." for n in range(count)]


def chinese(count: int) -> str:
    text = letters("一", 3_000, count)
    return "，".join(text[at : at + 20] for at in range(0, count, 20))


def adding(make: Callable[[int], dict[str, Any]], **options: Any) -> Step:
    return lambda store, n: store.add({"id": "one", **make(n)}, **options)


def loading(make: Callable[[int], dict[str, Any]], count: int | None = None, **options: Any) -> Step:
    return lambda store, n: store.add_many(({"id": i, **make(i)} for i in range(count or n)), **options)


def searching(make: Callable[[int], str], **options: Any) -> Step:
    return lambda store, n: [hit.snippet() for hit in store.search(make(n), count=True, **options)]


def asking(make: Callable[[int], dict[str, Any]]) -> Step:
    return lambda store, n: store.search("oak", count=True, **make(n))


def product(n: int) -> dict[str, Any]:
    return {
        "title": f"The complete and unabridged history of the oak, volume {n}",
        "text": f"oak w{n} w{n % 100} s{spelled(n)} {spelled(n)} {spelled(n // 2)}",
        "price": n + 0.1,
        "tags": [f"t{n}", f"t{n % 7}"],
    }


def with_sparse_ids(store: SearchStore, highest: int) -> None:
    for half in range(2):
        store.add_many({"id": f"{half}-{n}", **product(n)} for n in range(2_000))
        with store._unscoped.writing() as transaction:
            transaction.run(transaction.schema.store.update().values(last_doc_id=highest + half * 2_000))


def with_synonyms(store: SearchStore, groups: int) -> None:
    catalogue(store, groups)
    store.synonyms = [[f"w{n}", f"s{spelled(n)} {spelled(n)}"] for n in range(groups)]


def joined(pieces: Iterable[str]) -> str:
    return " ".join(pieces)


catalogue, growing = loading(product, 2_000), loading(product)
book = adding(lambda n: {"text": words(n) + " oak tree"})
listing = adding(lambda n: {"text": "oak", "lines": sentences(n)})
chant = adding(lambda n: {"text": "la " * n})
thai = loading(lambda n: {"text": "กาแฟ" + letters("ก", 40, 1_000, n)})

SHAPES = {
    "add: one long text": Shape(2_000_000, None, book),
    "add: one Chinese text": Shape(1_000_000, None, adding(lambda n: {"text": chinese(n)})),
    "add: Chinese with no breaks": Shape(
        limits.PAIRED_CHARACTERS, None, adding(lambda n: {"text": letters("一", 3_000, n)})
    ),
    "add: Korean with no spaces": Shape(500_000, None, adding(lambda n: {"text": letters("가", 2_000, n)})),
    "add: Thai with no spaces": Shape(1_000_000, None, adding(lambda n: {"text": letters("ก", 40, n)})),
    "add: one long word": Shape(5_000_000, None, adding(lambda n: {"text": "z" * n})),
    "add: one hyphenated word": Shape(200_000, None, adding(lambda n: {"text": "ab-" * n})),
    "add: one camelCase word": Shape(200_000, None, adding(lambda n: {"text": "getUser" * n})),
    "add: combining marks": Shape(100_000, None, adding(lambda n: {"text": "a" + "\u0301\u0316" * n})),
    "add: joined emoji": Shape(100_000, None, adding(lambda n: {"text": "👩\u200d" * n})),
    "add: a list of sentences": Shape(50_000, None, listing),
    "add: many nested keys": Shape(50_000, None, adding(lambda n: {"votes": {f"u{i}": "yes" for i in range(n)}})),
    "add: passages beside html": Shape(
        200_000, None, adding(lambda n: {"text": words(n), "html": words(n)}, chunk=500)
    ),
    "add: passages of headings": Shape(20_000, None, adding(lambda n: {"text": "# Title\n" * n}, chunk=500)),
    "add: passages of blank lines": Shape(500_000, None, adding(lambda n: {"text": "a" + "\n " * n + "b"}, chunk=500)),
    "add: hex strings": Shape(2_000, None, loading(lambda n: {"data": random.Random(n).randbytes(50_000).hex()})),
    "add: small documents": Shape(30_000, None, growing),
    "add: one id again and again": Shape(2_000, None, loading(lambda n: {"id": "a", "text": words(40, n)}, chunk=50)),
    "delete: one long text": Shape(1_000_000, book, lambda store, _: store.delete("one")),
    "delete: small documents": Shape(20_000, growing, lambda store, _: store.delete_where({"price": {"$gt": 0}})),
    "check: a list of sentences": Shape(20_000, listing, lambda store, _: store.check()),
    "reindex: small documents": Shape(20_000, growing, lambda store, _: store.reindex()),
    "filter: $in floats": Shape(
        20_000, catalogue, asking(lambda n: {"where": {"price": {"$in": [i + 0.1 for i in range(n)]}}})
    ),
    "filter: $nin strings": Shape(
        50_000, catalogue, asking(lambda n: {"where": {"tags": {"$nin": [f"t{i}" for i in range(n)]}}})
    ),
    "filter: $in long titles": Shape(
        20_000, catalogue, asking(lambda n: {"where": {"title": {"$in": [product(i)["title"] for i in range(n)]}}})
    ),
    "filter: $or": Shape(
        490, catalogue, asking(lambda n: {"where": {"$or": [{"price": {"$gt": i}} for i in range(n)]}})
    ),
    "filter: $and": Shape(
        240, catalogue, asking(lambda n: {"where": {"$and": [{"price": {"$ne": i}} for i in range(n)]}})
    ),
    "filter: = on a long title": Shape(20_000, growing, asking(lambda _: {"where": {"title": product(7)["title"]}})),
    "filter: a list of sentences": Shape(20_000, listing, asking(lambda _: {"where": {"lines": {"$gt": "T"}}})),
    "sort: a list of sentences": Shape(20_000, listing, asking(lambda _: {"sort": "lines", "collapse": "lines"})),
    "facet: a list of sentences": Shape(20_000, listing, asking(lambda _: {"facets": ["lines"]})),
    "facet: ranges": Shape(100, catalogue, asking(lambda n: {"facets": [Facet("price", ranges=[*range(n)])]})),
    "facet: many keys": Shape(100, catalogue, asking(lambda n: {"facets": [f"key{i}" for i in range(n)]})),
    "sort: a long page": Shape(20_000, growing, asking(lambda n: {"sort": "-price", "limit": n})),
    "collapse: all matches": Shape(20_000, growing, asking(lambda _: {"collapse": "title"})),
    "search: a long page": Shape(20_000, growing, asking(lambda n: {"limit": n, "boost": [Popularity("price")]})),
    "search: sparse ids": Shape(10**9, with_sparse_ids, asking(lambda _: {"facets": ["tags"], "sort": "price"})),
    "search: sparse ids, ranked": Shape(10**9, with_sparse_ids, searching(lambda _: "oak w7 s*", syntax=True)),
    "search: +rare +text:common": Shape(20_000, growing, searching(lambda _: "+w777 +text:oak", syntax=True)),
    "query: many words": Shape(4_000, catalogue, searching(lambda n: joined(f"w{i}" for i in range(n)))),
    "query: most of many words": Shape(
        2_000, catalogue, searching(lambda n: joined(f"w{i}" for i in range(n)), match="most")
    ),
    "query: one word repeated": Shape(7_000, catalogue, searching(lambda n: "oak " * n)),
    "query: two words repeated": Shape(4_000, catalogue, searching(lambda n: "oak w7 " * n)),
    "query: one prefix repeated": Shape(1_000, catalogue, searching(lambda n: "s* " * n, syntax=True)),
    "query: many prefixes": Shape(500, catalogue, searching(lambda n: joined(f"w{i}*" for i in range(n)), syntax=True)),
    "query: many typos": Shape(
        1_000, catalogue, searching(lambda n: joined(f"{spelled(i)}x" for i in range(n)), fuzzy=True)
    ),
    "query: many phrases": Shape(
        1_000, catalogue, searching(lambda n: " OR ".join(f'"oak w{i}"' for i in range(n)), syntax=True)
    ),
    "query: many exclusions": Shape(
        2_000, catalogue, searching(lambda n: joined(["oak", *(f"-w{i}" for i in range(n))]), syntax=True)
    ),
    "query: many synonyms": Shape(2_000, with_synonyms, searching(lambda n: joined(f"w{i}" for i in range(n)))),
    "query: Chinese": Shape(10_000, adding(lambda _: {"text": chinese(20_000)}), searching(chinese)),
    "query: a book's own words": Shape(
        4_000, adding(lambda _: {"text": words(100_000)}), searching(lambda n: joined(words(100_000).split()[:n]))
    ),
    "query: a long phrase": Shape(
        4_000,
        adding(lambda _: {"text": words(100_000)}),
        searching(lambda n: f'"{joined(words(100_000).split()[:n])}"', syntax=True),
    ),
    "query: a phrase of one word": Shape(
        1_000, adding(lambda _: {"text": "la " * 5_000}), searching(lambda n: f'"{"la " * n}"', syntax=True)
    ),
    "query: near, in a chant": Shape(500_000, chant, searching(lambda _: '"la la la"~100', syntax=True)),
    "snippet: one long text": Shape(2_000_000, book, searching(lambda _: "oak tree")),
    "snippet: a list of sentences": Shape(50_000, listing, searching(lambda _: "prose")),
    "snippet: Thai": Shape(500, thai, lambda store, n: [hit.snippet() for hit in store.search("กาแฟ", limit=n)]),
    "similar: one long text": Shape(1_000_000, book, lambda store, _: store.similar("one")),
}


def in_child(step: Step, size: int, place: dict[str, str]) -> tuple[float, float] | str:
    """The seconds and the megabytes that a step takes, or why it failed."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.write(writing, orjson.dumps(measure(step, size, place)))
        except BaseException as error:
            os.write(writing, orjson.dumps(traceback.format_exception_only(error)[-1].strip()[:200]))
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        answer = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if answer:
        return orjson.loads(answer)
    return f"over {SECONDS_CAP} s" if status == -signal.SIGALRM else f"ended with status {status}"


def measure(step: Step, size: int, place: dict[str, str]) -> tuple[float, float]:
    def peak() -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)

    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    signal.alarm(SECONDS_CAP)
    # The processor's time does not depend on what else the machine does, but it leaves out a server's.
    clock = time.perf_counter if "schema" in place else time.process_time
    with SearchStore(**place) as store:
        began, resident = clock(), peak()
        step(store, size)
        return clock() - began, peak() - resident


def costs(shape: Shape, size: int, url: str | None = None) -> tuple[float, ...] | str:
    """Seconds, megabytes of memory and megabytes of disk."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "growth.db")
        place = {"database": url, "schema": f"growth_{os.urandom(4).hex()}"} if url else {"database": str(path)}
        for step in filter(None, (shape.prepare, shape.measured)):
            if isinstance(spent := in_child(step, size, place), str):
                return spent
        return *spent, 0 if url else path.stat().st_size / 2**20


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="Run the shapes whose names hold one of these.")
    parser.add_argument("--postgres", metavar="URL", help="A throwaway database, in which each run leaves a schema.")
    arguments, failed = parser.parse_args(), False
    with SearchStore(":memory:") as store:  # The children inherit what this imports and compiles.
        loading(product, 10)(store, 0)
        searching(lambda _: "oak tree")(store, 0)
    print("| shape | size | seconds | ratio | memory, MB | ratio | disk, MB | ratio |\n|" + "---|" * 8)
    for name, shape in SHAPES.items():
        if arguments.only and not any(part in name for part in arguments.only):
            continue
        small, large = (costs(shape, size, arguments.postgres) for size in (shape.size // FACTOR, shape.size))
        if isinstance(small, str) or isinstance(large, str):
            failed, cells = True, [f"FAILED: {small if isinstance(small, str) else large}"]
        else:
            cells = []
            for before, after, noise in zip(small, large, NOISE, strict=True):
                ratio = max(after, noise) / max(before, noise)
                cells += f"{after:.2f}", f"{ratio:.1f}{' STEEP' * (ratio > STEEP)}"
        print(f"| {name} | {shape.size:,} | {' | '.join(cells)} |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
