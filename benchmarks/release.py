"""Times this checkout beside the last release, in one run and on one interpreter, taking turns."""

import importlib
import io
import multiprocessing
import random
import re
import resource
import statistics
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

import click

from benchmarks.engines import SearchStoreEngine, TantivyEngine
from benchmarks.workload import (
    FULL,
    WARM_UP,
    WORK,
    Query,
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

RELEASE, COMMIT = "0.2.0", "5b248aa"
PACKAGES = {"now": "searchstore", RELEASE: "searchstore_released"}
TYPED_QUERIES = 60
WRITES = 300


def unpack_release() -> None:
    """Take the release out of git under another package name, so that one process can import both."""
    folder = WORK / f"release-{RELEASE}"
    if not folder.exists():
        archive = subprocess.check_output(["git", "archive", COMMIT, "searchstore", "migrations"])
        tarfile.open(fileobj=io.BytesIO(archive)).extractall(folder)  # noqa: SIM115
        for file in folder.rglob("*.py"):
            renamed = re.sub(
                r'(from |import |import_module\(f")searchstore\b', rf"\1{PACKAGES[RELEASE]}", file.read_text("utf-8")
            )
            file.write_text(renamed, "utf-8")
        (folder / "searchstore").rename(folder / PACKAGES[RELEASE])
    sys.path.append(str(folder))


class Version(SearchStoreEngine):
    """One of the two versions, with a store of its own."""

    def __init__(self, name: str, collection: str) -> None:
        self.name = name
        super().__init__(WORK / f"beside-{collection}")
        unpack_release()
        self.package = importlib.import_module(PACKAGES[name])

    def open(self) -> None:
        self.store = self.package.SearchStore(self.target, fields=["title", "text"])


def documents_file(collection: str) -> Path:
    """A number is so many short English documents. `long` and `korean` are made of other text."""
    if collection.isdecimal():
        return corpus_file(int(collection))
    path = WORK / f"corpus-{collection}.jsonl"
    if not path.exists():
        import orjson

        rng = random.Random(0)
        if collection == "korean":
            pages = json_lines(data("collections", "autorag-ko", "corpus.jsonl.gz"))
            pieces = [line for page in pages for line in page["text"].splitlines() if len(line) > 20]
            texts = (" ".join(rng.sample(pieces, 3)) for _ in range(50_000))
        else:
            pieces = [each["text"] for each in json_lines(corpus_file(FULL))]
            texts = (" ".join(rng.sample(pieces, 100)) for _ in range(3_000))
        rows = ({"id": str(n), "title": "", "text": text} for n, text in enumerate(texts))
        path.write_bytes(b"".join(orjson.dumps(row) + b"\n" for row in rows))
    return path


def alone(job: Callable[..., Any], *arguments: Any) -> Any:
    """Run a job in a process of its own, so that the peak memory is the job's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def peak_megabytes() -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1e3


def load_by_library(name: str, collection: str) -> tuple[float, float, float]:
    version = Version(name, collection)
    version.clear()
    version.open()
    began = time.perf_counter()
    version.load(json_lines(documents_file(collection)))
    version.close()
    return time.perf_counter() - began, version.size() / 1e6, peak_megabytes()


def load_by_command(name: str, collection: str) -> tuple[float, float, float]:
    version = Version(name, collection)
    version.clear()
    command = [sys.executable, "-m", PACKAGES[name], "add", documents_file(collection), "--db", version.target]
    folder = Path(version.package.__file__).parents[1]
    began = time.perf_counter()
    subprocess.run([*command, "--field", "title", "--field", "text"], cwd=folder, check=True, capture_output=True)
    seconds = time.perf_counter() - began
    return seconds, version.size() / 1e6, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3


def load(collection: str, job: Callable[[str, str], Any] = load_by_library) -> None:
    documents_file(collection)
    ours, theirs = (alone(job, name, collection) for name in PACKAGES)
    labels = ("seconds", "MB on disk", "peak MB of memory")
    rows = (
        [label, f"{new:.1f}", f"{old:.1f}", f"{new / old:.2f}"]
        for label, new, old in zip(labels, ours, theirs, strict=True)
    )
    print_table(f"{job.__name__}, {collection}", ["", *PACKAGES, "share"], rows)


def searches_of(collection: str) -> dict[str, list[Query]]:
    if collection == "korean":
        return {"Korean": [Query(re.findall(r"[가-힣]+", text)) for text in questions("autorag-ko")]}
    sets = query_sets()
    typed = [" ".join(query.words) for query in sets["keywords"][:TYPED_QUERIES]]
    sets["keystrokes"] = [Query([text[:end]], "typing") for text in typed for end in range(1, len(text) + 1)]
    sets["s*"] = [Query([letter], "prefix") for letter in "scpatmbdrefhilgwnou"]
    return sets


def warmed(engine: Any, sample: Query) -> Any:
    engine.warm()
    engine.open()
    for text in WARM_UP:
        engine.search(sample._replace(words=text.split()))
    return engine


def search_alone(name: str, collection: str, queries: list[Query]) -> float:
    version = warmed(Version(name, collection), queries[0])
    for query in queries:
        version.search(query)
    return int(re.findall(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1e3


def search(collection: str, only: tuple[str, ...], memory: bool) -> None:
    """Each class of queries meets stores that were just opened, and no query is asked twice."""

    def rows() -> Iterator[list[str]]:
        for label, queries in searches_of(collection).items():
            if only and label not in only:
                continue
            versions = {name: warmed(Version(name, collection), queries[0]) for name in PACKAGES}
            jobs = {name: version.search for name, version in versions.items()}
            peer = TantivyEngine(WORK / collection)
            if peer.folder.exists() and peer.can(queries[0]):
                jobs[peer.name] = warmed(peer, queries[0]).search
            times = in_turns(jobs, queries)
            for version in versions.values():
                version.close()
            means = {name: statistics.fmean(each) for name, each in times.items()}
            against_peer = f"{means[peer.name] / means['now']:.2f}" if peer.name in times else "–"
            held = " / ".join(f"{alone(search_alone, name, collection, queries):.0f}" for name in PACKAGES if memory)
            speeds = [ratio(times[RELEASE], times["now"]), against_peer]
            yield [label, *(spread(times[name]) for name in PACKAGES), *speeds, held or "–"]

    columns = ["", *PACKAGES, f"speed against {RELEASE}", "against Tantivy", "MB held"]
    print_table(f"Searches in {collection}: milliseconds, as mean / median / 95th percentile", columns, rows())


def write(collection: str) -> None:
    """Durable single writes, and searches that each follow an update. The stores end as they began."""
    versions = {name: warmed(Version(name, collection), Query([])) for name in PACKAGES}
    documents = [each | {"id": f"new{n}"} for n, each in enumerate(islice(json_lines(corpus_file(10_000)), WRITES))]
    timed = {"add": in_turns({name: each.add for name, each in versions.items()}, documents)}
    queries = query_sets()["keywords"][:100]
    for label in ("boosted after an update", "sorted after an update"):
        timed[label] = {name: [] for name in versions}
        for number, query in enumerate(queries):
            for name, version in versions.items():
                options = {"boost": version.package.Popularity("price")} if "boosted" in label else {"sort": "-price"}
                version.store.update(documents[number]["id"], {"price": number + len(label)})
                began = time.perf_counter()
                version.search(query, **options)
                timed[label][name].append(1000 * (time.perf_counter() - began))
    timed["delete"] = in_turns({name: each.delete for name, each in versions.items()}, documents)
    for version in versions.values():
        version.close()
    rows = ([label, *map(spread, each.values()), ratio(each[RELEASE], each["now"])] for label, each in timed.items())
    print_table(f"Writes in {collection}: milliseconds", ["", *PACKAGES, f"speed against {RELEASE}"], rows)


@click.command(help=__doc__)
@click.argument("collections", nargs=-1)
@click.option("--part", "parts", type=click.Choice(["load", "command", "search", "write"]), multiple=True)
@click.option("--only", multiple=True, help="A class of queries, such as keywords.")
@click.option("--memory", is_flag=True, help="Also measure the memory that each class of queries leaves held.")
def main(collections: tuple[str, ...], parts: tuple[str, ...], only: tuple[str, ...], memory: bool) -> None:
    for collection in collections or ("10000", str(FULL), "korean"):
        if "command" in parts:
            load(collection, load_by_command)
        if not parts or "load" in parts:
            load(collection)
        if not parts or "search" in parts:
            search(collection, only, memory)
        if "write" in parts:
            write(collection)


if __name__ == "__main__":
    main()
