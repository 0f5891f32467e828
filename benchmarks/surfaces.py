"""Times each option of a search through the library, right after a write, over HTTP and as a command.

It uses copies of the stores that `benchmarks.speed --part load --part korean` made.
"""

import http.client
import re
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from typing import Any

from benchmarks.engines import SearchStoreEngine
from benchmarks.features import keystrokes
from benchmarks.web import COMMAND, ask, served
from benchmarks.workload import FULL, WORK, in_turns, print_table, query_sets, questions
from searchstore import SearchStore
from searchstore.analysis.korean import letters
from searchstore.search.options import written_options

SEARCHES, COMMANDS = 60, 3
TYPING = {"prefix": True, "fuzzy": True}

Feature = tuple[list[str], dict[str, Any]]
"""Queries, and options as a URL or a command writes them."""


def english() -> dict[str, Feature]:
    texts = [" ".join(query.words) for query in query_sets()["keywords"]]
    return {
        "keywords": (texts, {}),
        "a keystroke": (keystrokes(texts)[::7], TYPING),
        "a boost": (texts, {"boost": ["popularity:price"]}),
        '`match="most"`': (texts, {"match": "most"}),
        "a shop's facets": (texts, {"facet": ["source,multi", "price,ranges=100:500"]}),
        "a field's words": ([f"title:({text})" for text in texts], {}),
        "`collapse`": (texts, {"collapse": "source"}),
        "a synonym": ([f"{text} quixotic" for text in texts], {}),
    }


def korean() -> dict[str, Feature]:
    """A keyboard composes syllables as the keys come."""
    words = [letters.keystrokes(word) for text in questions("autorag-ko") for word in re.findall("[가-힣]+", text)[:2]]
    return {"a Korean keystroke": ([*map(letters.syllables, keystrokes(words)[::3])], TYPING)}


def as_flags(options: dict[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        values = value if isinstance(value, list) else [value]
        yield from (f"--{name}" if each is True else f"--{name}={each}" for each in values)


def answered(status: int) -> None:
    if status != 200:
        raise SystemExit(f"the server answered with the status {status}")


def row(path: str, port: int, texts: list[str], written: dict[str, Any]) -> list[str]:
    """Each way does what the page asks for: the hits with their snippets, the total, and a respelling."""
    with SearchStore(path) as store:
        options = written_options(lambda: store.model, written) | {"syntax": True, "count": True}
        connection = http.client.HTTPConnection("127.0.0.1", port)
        jobs = {
            "library": lambda text: store.search(text, **options).as_json(),
            "HTTP": lambda text: answered(ask(connection, text, **written)),
        }
        times = in_turns(jobs, texts[:SEARCHES])
        after_write = []
        for n, text in enumerate(texts[SEARCHES : 2 * SEARCHES]):
            store.add({"id": "new", "title": f"written{n}", "text": "just now", "source": "new", "price": n})
            after_write += in_turns({"": jobs["library"]}, [text])[""]
    command = [*COMMAND, "search", "--db", path, "--json", *as_flags(written)]
    whole = in_turns(
        {"": lambda text: subprocess.run([*command, text], check=True, capture_output=True)}, texts[-COMMANDS:]
    )
    return [f"{statistics.median(each):.1f}" for each in (times["library"], after_write, times["HTTP"])] + [
        f"{statistics.median(whole['']):.0f}"
    ]


def main() -> None:
    for name, features in (("10000", english()), (str(FULL), english()), ("korean", korean())):
        with tempfile.TemporaryDirectory() as folder:
            with SearchStore(SearchStoreEngine(WORK / name).target, read_only=True) as store:
                store.backup(path := f"{folder}/store.db")
            with SearchStore(path) as store:
                store.synonyms = [["quixotic", "utopian", "starry eyed"]]
            with served(path) as port:
                rows = ([label, *row(path, port, *feature)] for label, feature in features.items())
                print_table(f"{name}: median milliseconds", ["", "library", "after a write", "HTTP", "command"], rows)


if __name__ == "__main__":
    main()
