"""Times typing and each option of a search, in units of FTS5's mean keyword search in the same run.

It uses a copy of the store that `benchmarks.speed --part load` made, and the Meilisearch index of
`benchmarks.alternatives` if there is one.
"""

import random
import shutil
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from benchmarks.alternatives import MeilisearchEngine
from benchmarks.engines import Fts5Engine, SearchStoreEngine
from benchmarks.workload import FULL, WARM_UP, WORK, in_turns, print_table, query_sets, ratio, spread
from searchstore import BM25, Facet, Popularity, SearchStore

TYPED_QUERIES = 60
WORDLESS = 100
TYPING = {"prefix": True, "fuzzy": True}


def keystrokes(texts: list[str]) -> list[str]:
    return list(dict.fromkeys(text[: n + 1] for text in texts for n in range(len(text)) if text[n] != " "))


def classes(keywords: list[str]) -> dict[str, list[tuple[str, dict[str, Any]]]]:
    rng = random.Random(0)

    def each(**options: Any) -> list[tuple[str, dict[str, Any]]]:
        return [(text, options) for text in keywords]

    users = [{"owner": {"$in": rng.sample(range(1000), 5)}} for _ in keywords]
    prices = [{"price": {"$lt": rng.randrange(100, 900)}} for _ in range(WORDLESS)]
    return {
        "keywords": each(),
        "keywords with `BM25()`": each(model=BM25()),
        "every keystroke": [(text, TYPING) for text in keystrokes(keywords[:TYPED_QUERIES])],
        "one of 200 users' documents": [(text, {"where": user}) for text, user in zip(keywords, users, strict=True)],
        "sorted by a key with four values": each(sort="source"),
        "no words, sorted by that key": [("", {"sort": "source", "offset": n}) for n in range(WORDLESS)],
        "no words, a filter and a facet": [("", {"where": where, "facets": ["source"]}) for where in prices],
        "a prefix of one letter, such as `s*`": [(f"{letter}*", {"syntax": True}) for letter in "sacpmdbtrx"],
        "`*storm`": [(f"*{text[-5:]}", {"syntax": True}) for text in keywords if text[-5:].isalpha()],
        "a boost": each(boost=Popularity("price")),
        '`match="most"`': each(match="most"),
        "`collapse` into four groups": each(collapse="source", count=True),
        "a field's words": [(f"title:({text})", {"syntax": True}) for text in keywords],
        "a shop's facets": each(count=True, facets=[Facet("source", multi=True), Facet("price", ranges=[100, 500])]),
    }


def rows(path: str, unit: float, keywords: list[str]) -> Iterator[list[str]]:
    def row(label: str, times: list[float]) -> list[str]:
        return [label, spread(times), spread([each / unit for each in times])]

    for label, searches in classes(keywords).items():
        with SearchStore(path) as store:
            for text in WARM_UP:
                store.search(text, **searches[0][1])
            yield row(label, in_turns({"": lambda each: store.search(each[0], **each[1])}, searches)[""])
    with SearchStore(path) as store:
        store.synonyms = [
            [text.split()[0], other.split()[-1]]
            for text, other in zip(keywords, keywords[::-1], strict=True)
            if text.split()[0] != other.split()[-1]
        ]
        yield row("a synonym for each first word", in_turns({"": store.search}, keywords)[""])


def beside_meilisearch(theirs: MeilisearchEngine, path: str, keywords: list[str]) -> None:
    theirs.warm()
    theirs.open()
    with SearchStore(path) as store, closing(theirs):
        jobs = {"searchstore": lambda text: store.search(text, **TYPING), "Meilisearch, over HTTP": theirs.typed}
        in_turns(jobs, WARM_UP)
        ours, peer = in_turns(jobs, keystrokes(keywords[:TYPED_QUERIES])).values()
    row = [spread(ours), spread(peer), ratio(peer, ours)]
    print_table("Every keystroke: milliseconds", [*jobs, "speed against Meilisearch"], [row])


def main() -> None:
    fts5, queries = Fts5Engine(WORK / str(FULL)), query_sets()["keywords"]
    fts5.warm()
    fts5.open()
    unit = statistics.fmean(in_turns({"": fts5.search}, queries)[""])
    keywords = [" ".join(query.words) for query in queries]
    with tempfile.TemporaryDirectory() as folder:
        path = str(shutil.copy(SearchStoreEngine(WORK / str(FULL)).target, Path(folder)))
        if (theirs := MeilisearchEngine(WORK / str(FULL))).folder.exists():
            beside_meilisearch(theirs, path, keywords)
        title = f"Mean / median / 95th percentile, where FTS5's keyword search takes {unit:.2f} ms"
        print_table(title, ["", "milliseconds", "in units of FTS5's search"], rows(path, unit, keywords))


if __name__ == "__main__":
    main()
