"""The documents and queries that the benchmarks share, and how they report."""

import gzip
import json
import os
import random
import re
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import corpus
from searchstore.analysis import get_analyzer

FULL = 294_000
WORK = Path(os.environ.get("SEARCHSTORE_WORK", "benchmarks/work"))
WARM_UP = ["quixotic zephyrs", "the zinc oxide", "xylem vessels"]
"""These compile the statements, and whatever else an engine prepares at first use."""
TURN = 20
"""Engines take turns, this many queries at a time."""

COMMON_PHRASES = [
    "of the", "in the", "to be", "the who", "it is a", "one of the", "as well as", "to be or not to be", "the of",
    "that which is", "and the", "is not a",
]  # fmt: skip


class Query(NamedTuple):
    words: list[str]
    kind: str = "any"
    """any, all, phrase, prefix, typing, fuzzy, facet, sorted or snippets."""
    where: tuple[str, str, float] | None = None


def data(*parts: str) -> Path:
    if "SEARCHSTORE_DATA" not in os.environ:
        raise SystemExit("set SEARCHSTORE_DATA to the folder that holds collections/ and queries/")
    return Path(os.environ["SEARCHSTORE_DATA"], *parts)


def json_lines(path: Path) -> Iterator[dict[str, Any]]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        yield from map(json.loads, file)


def corpus_file(size: int) -> Path:
    """A sample of the real corpus, all of it, or more documents spliced from it."""
    WORK.mkdir(parents=True, exist_ok=True)
    path = WORK / f"corpus-{size}.jsonl"
    if not path.exists() and size >= FULL:
        corpus.main(str(path), None if size == FULL else str(size))
    elif not path.exists():
        lines = corpus_file(FULL).read_text("utf-8").splitlines(keepends=True)
        path.write_text("".join(random.Random(0).sample(lines, size)), "utf-8")
    return path


def content_words(text: str) -> list[str]:
    words = re.findall(r"[^\W_]+", text.lower())
    return [word for word in words if word not in get_analyzer("english").stop_words] or words


def questions(collection: str) -> list[str]:
    return [query["text"] for query in json_lines(data("collections", collection, "queries.jsonl"))]


def word_pairs(count: int) -> list[str]:
    """Neighbouring words from the corpus, as searches that have nothing to do with the timed ones."""
    rng = random.Random(0)
    texts = [words for each in json_lines(corpus_file(10_000)) if len(words := re.findall("[a-z]+", each["text"])) > 2]
    return [" ".join(words[(at := rng.randrange(len(words) - 1)) : at + 2]) for words in rng.sample(texts, count)]


def query_sets() -> dict[str, list[Query]]:
    game = list(json_lines(data("queries", "search-benchmark-game.jsonl")))
    tagged = {
        tag: [each["query"] for each in game if each["tags"][0] == tag] for tag in ("union", "intersection", "phrase")
    }
    keywords, rng = [content_words(text) for text in tagged["union"]], random.Random(0)
    prefixes = sorted({words[0][: rng.randint(2, 6)] for words in keywords if len(words[0]) > 1})
    rng.shuffle(prefixes)
    return {
        "keywords": [Query(words) for words in keywords],
        "questions": [Query(content_words(text)) for text in questions("xquad-en")],
        "long": [Query(content_words(text)) for text in questions("cranfield")],
        "intersections": [Query(content_words(text), "all") for text in tagged["intersection"]],
        "phrases": [Query(re.findall(r"[^\W_]+", text), "phrase") for text in tagged["phrase"]],
        "common phrases": [Query(text.split(), "phrase") for text in COMMON_PHRASES],
        "prefixes": [Query([prefix], "prefix") for prefix in prefixes],
        "fuzzy": [Query([_mistyped(word, rng) for word in words], "fuzzy") for words in keywords],
        "filter 0.1%": [Query(words, where=("owner", "=", rng.randrange(1000))) for words in keywords],
        "filter 10%": [Query(words, where=("price", "<", 100)) for words in keywords],
        "filter 90%": [Query(words, where=("price", "<", 900)) for words in keywords],
        "count and facet": [Query(words, "facet") for words in keywords],
        "sorted": [Query(words, "sorted") for words in keywords],
        "snippets": [Query(words, "snippets") for words in keywords],
    }


def _mistyped(word: str, rng: random.Random) -> str:
    """A long word with two neighbouring letters swapped, as `typo/right`. Peers without typos get the right one."""
    at = rng.randrange(1, len(word) - 1) if len(word) > 5 else None
    return f"{word if at is None else word[:at] + word[at + 1] + word[at] + word[at + 2 :]}/{word}"


def in_turns(jobs: dict[str, Callable[[Any], object]], inputs: Sequence[Any]) -> dict[str, list[float]]:
    """The milliseconds that each job takes on each input. No job sees an input twice."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for start in range(0, len(inputs), TURN):
        for name, job in jobs.items():
            for each in inputs[start : start + TURN]:
                began = time.perf_counter()
                job(each)
                times[name].append(1000 * (time.perf_counter() - began))
    return times


def spread(times: list[float] | None) -> str:
    if not times:
        return "–"
    figures = (
        statistics.fmean(times),
        statistics.median(times),
        statistics.quantiles(times, n=20, method="inclusive")[-1],
    )
    return " / ".join(f"{each:.2f}" if each < 10 else f"{each:.0f}" for each in figures)


def ratio(slower: list[float], faster: list[float]) -> str:
    return f"{statistics.fmean(slower) / statistics.fmean(faster):.1f}×"


def print_table(title: str, columns: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    columns = list(columns)
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
