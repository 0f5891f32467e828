"""Times searchstore beside FTS5, Tantivy and bm25s, in one run, taking turns."""

import multiprocessing
import os
import random
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

import click

from benchmarks.engines import ENGINES, SearchStoreEngine
from benchmarks.workload import (
    FULL,
    WARM_UP,
    WORK,
    Query,
    content_words,
    corpus_file,
    data,
    in_turns,
    json_lines,
    print_table,
    query_sets,
    questions,
    ratio,
    spread,
)
from searchstore import BM25
from searchstore.analysis import get_analyzer

WRITES = 600
"""Enough to meet several checkpoints."""
CHECKED = 100
"""How many queries of each class are compared with the exhaustive query."""
KOREAN_DOCUMENTS = 50_000


def load_one(name: str, folder: Path, corpus: Path) -> list[str]:
    """Runs in a process of its own, so that the peak memory is this engine's."""
    engine = ENGINES[name](folder)
    engine.clear()
    engine.open()
    began = time.perf_counter()
    engine.load(json_lines(corpus))
    engine.close()
    seconds, size = time.perf_counter() - began, engine.size()
    peak = int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0])
    engine.open()
    engine.tidy()
    engine.close()
    return [name, f"{seconds:.1f}", f"{size / 1e6:.0f}", f"{peak / 1e3:.0f}"]


def load(size: int) -> None:
    def rows() -> Iterator[list[str]]:
        for name in ENGINES:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                yield pool.submit(load_one, name, WORK / str(size), corpus_file(size)).result()

    print_table(f"Bulk load of {size:,} documents", ["engine", "seconds", "MB on disk", "peak MB of memory"], rows())
    os.sync()  # What follows must not be timed while the system writes these files out.


def time_queries(engines: dict[str, Any], queries: list[Query]) -> dict[str, list[float]]:
    """Each engine is opened afresh, so nothing that another class of queries left in memory helps."""
    able = {name: engine for name, engine in engines.items() if engine.can(queries[0])}
    for engine in able.values():
        engine.warm()
        engine.open()
        for text in WARM_UP:
            engine.search(
                queries[0]._replace(words=text.split() if queries[0].kind == "phrase" else content_words(text))
            )
    times = in_turns({name: engine.search for name, engine in able.items()}, queries)
    for engine in able.values():
        for query in queries[:CHECKED] if isinstance(engine, SearchStoreEngine) else ():
            ours, exhaustive = engine.search(query), engine.search(query, exhaustive=True)
            if (ours, ours.total, ours.facets) != (exhaustive, exhaustive.total, exhaustive.facets):
                raise SystemExit(f"{query} differs from the exhaustive query")
        engine.close()
    return times


def print_times(title: str, names: list[str], rows: Iterator[tuple[str, dict[str, list[float]]]]) -> None:
    print_table(
        f"{title}: milliseconds, as mean / median / 95th percentile",
        ["", *names, f"speed against {names[1]}"],
        (
            [label, *(spread(times.get(name)) for name in names), ratio(times[names[1]], times[names[0]])]
            for label, times in rows
        ),
    )


def search(size: int) -> None:
    engines = {name: kind(WORK / str(size)) for name, kind in ENGINES.items()}
    sets = query_sets()
    # A round that is thrown away: while bm25s first loads, the others' files can leave the cache.
    time_queries(engines, [Query(WARM_UP[0].split())])
    rows = ((label, time_queries(engines, queries)) for label, queries in sets.items())
    print_times(f"Searches in {size:,} documents", list(engines), rows)
    engines["searchstore"].options = {"model": BM25()}
    rows = ((label, time_queries(engines, sets[label])) for label in ("keywords", "questions", "long"))
    print_times("The same with BM25(), by which the peers rank", list(engines), rows)


def write(size: int) -> None:
    """Each write is durable, and searchable when it returns. The stores end as they began."""
    engines = {name: kind(WORK / str(size)) for name, kind in ENGINES.items() if hasattr(kind, "add")}
    sample = list(islice(json_lines(corpus_file(10_000)), 2 * WRITES))
    new, changed = (
        [each | {"id": str(10**7 + n)} for n, each in enumerate(half)] for half in (sample[::2], sample[1::2])
    )
    for engine in engines.values():
        engine.warm()
        engine.open()
    steps = (("add", "add", new), ("replace", "add", changed), ("delete", "delete", changed))
    rows = (
        (label, in_turns({name: getattr(each, verb) for name, each in engines.items()}, documents))
        for label, verb, documents in steps
    )
    print_times(f"Single writes to {size:,} documents", list(engines), rows)
    for engine in engines.values():
        engine.close()


def history(size: int) -> None:
    """A store built by single adds, and one whose documents were replaced at random, beside a bulk-loaded one."""
    documents, rng = list(json_lines(corpus_file(size))), random.Random(0)
    engines = {name: SearchStoreEngine(WORK / f"{size}-{name}") for name in ("single adds", "replaced")}
    for name, engine in engines.items():
        engine.clear()
        engine.open()
        if name == "single adds":
            for start in range(0, len(documents), 2_000):
                with engine.store.transaction():  # Sharing commits changes no row, and saves an hour.
                    for document in documents[start : start + 2_000]:
                        engine.add(document)
        else:
            engine.load(documents)
            for _ in range(10 * (20 if size < FULL else 2)):
                engine.load(rng.sample(documents, len(documents) // 10))
        engine.close()
    engines = {"bulk": SearchStoreEngine(WORK / str(size)), **engines}
    sets = query_sets()
    rows = [
        [label, *map(spread, time_queries(engines, sets[label]).values())]
        for label in ("keywords", "questions", "phrases")
    ]
    rows.append(["MB on disk", *(f"{engine.size() / 1e6:.0f}" for engine in engines.values())])
    print_table(
        f"{size:,} documents by how they came: milliseconds, as mean / median / 95th percentile", ["", *engines], rows
    )


def korean() -> None:
    """The peers cannot cut Korean well, so they are given our terms, in the documents and in the queries."""
    analyzer, rng = get_analyzer("english"), random.Random(0)
    pages = json_lines(data("collections", "autorag-ko", "corpus.jsonl.gz"))
    lines = [line for page in pages for line in page["text"].splitlines() if len(line) > 20]
    texts = [" ".join(rng.sample(lines, 3)) for _ in range(KOREAN_DOCUMENTS)]
    engines = {name: kind(WORK / "korean") for name, kind in ENGINES.items()}
    for name, engine in engines.items():
        cut = (
            texts
            if name == "searchstore"
            else [" ".join(token.term for token in analyzer.analyze(text)) for text in texts]
        )
        engine.clear()
        engine.open()
        engine.load({"id": str(n), "title": "", "text": text} for n, text in enumerate(cut))
        engine.tidy()
        engine.close()
        engine.open()
        engine.search(Query(["은행"]))

    def both(text: str) -> tuple[Query, Query]:
        words = [word for word in re.findall(r"[가-힣]+", text) if word not in analyzer.stop_words]
        return Query(words), Query([term for word in words for term in analyzer.reading(word).terms])

    jobs = {name: lambda pair, name=name: engines[name].search(pair[name != "searchstore"]) for name in engines}
    times = in_turns(jobs, [both(text) for text in questions("autorag-ko")])
    print_times(f"Searches in {KOREAN_DOCUMENTS:,} Korean documents", list(engines), iter([("questions", times)]))


def start(size: int) -> None:
    SearchStoreEngine(WORK / str(size)).warm()
    commands = {
        "searchstore search": [
            "-m",
            "searchstore",
            "search",
            "--db",
            SearchStoreEngine(WORK / str(size)).target,
            "solar power",
        ],
        "importing SQLAlchemy, NumPy and Click": ["-c", "import sqlalchemy, numpy, click"],
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    jobs = {
        name: lambda _, name=name: subprocess.run([sys.executable, *commands[name]], check=True, capture_output=True)
        for name in commands
    }
    for _ in range(20):
        for name, (once,) in in_turns(jobs, [None]).items():
            times[name].append(once)
    print_times(f"A cold start on {size:,} documents", list(commands), iter([("whole process", times)]))


PARTS = {"load": load, "search": search, "write": write, "start": start, "history": history}


@click.command(help=__doc__)
@click.option("--size", "sizes", type=int, multiple=True, default=(10_000, FULL, 1_000_000), show_default=True)
@click.option("--part", "parts", type=click.Choice([*PARTS, "korean"]), multiple=True, default=(*PARTS, "korean"))
def main(sizes: tuple[int, ...], parts: tuple[str, ...]) -> None:
    for size in sizes:
        for name, part in PARTS.items():
            if name in parts and (size <= FULL or name != "history"):
                part(size)
    if "korean" in parts:
        korean()


if __name__ == "__main__":
    main()
