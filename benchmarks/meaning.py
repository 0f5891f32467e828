"""Times a search with meaning beside LanceDB's hybrid search with no vector index.

Embedding is left out of both. A text's vector is the sum of a random vector for each of its words, which is as wide as
all-MiniLM-L6-v2's and takes no time to make.
"""

import re
import tempfile
import zlib
from functools import cache
from itertools import islice
from pathlib import Path

import lancedb
import numpy as np
import pyarrow as pa
from lancedb.index import FTS

from benchmarks.workload import FULL, WARM_UP, corpus_file, in_turns, json_lines, print_table, query_sets, ratio, spread
from searchstore import SearchStore

DOCUMENTS, DIMENSIONS, QUERIES = 100_000, 384, 100
RERANKED = 200
CHARACTERS = 1_000
"""A longer text would have several vectors here, and one in LanceDB."""


@cache
def word_vector(word: str) -> np.ndarray:
    return np.random.default_rng(zlib.crc32(word.encode())).standard_normal(DIMENSIONS, np.float32)


def embed(texts: list[str]) -> np.ndarray:
    sums = np.array([sum(map(word_vector, re.findall(r"\w+", text.lower())[:30] or [""])) for text in texts])
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def kept_share(store: SearchStore, vectors: np.ndarray, texts: list[str]) -> float:
    """How many of the first ten hits by meaning alone would be there too if the vectors were not rounded to bytes."""
    kept = []
    for text in texts:
        hits = [int(hit.id) for hit in store.search(text, meaning=1, limit=RERANKED) if hit.score]
        cosines = vectors[hits] @ embed([text])[0]
        kept += [cosine >= np.sort(cosines)[-10:][0] for cosine in cosines[:10]]
    return float(np.mean(kept))


def main(folder: Path) -> None:
    rows = islice(json_lines(corpus_file(FULL)), DOCUMENTS)
    documents = [{"id": str(n), "text": f"{each['title']} {each['text']}"[:CHARACTERS]} for n, each in enumerate(rows)]
    vectors = embed([each["text"] for each in documents])
    column = pa.FixedSizeListArray.from_arrays(pa.array(vectors.ravel()), DIMENSIONS)
    table = lancedb.connect(folder).create_table(
        "docs", pa.Table.from_pylist(documents).append_column("vector", column)
    )
    table.create_index("text", config=FTS())
    texts = [" ".join(query.words) for query in query_sets()["questions"][:QUERIES]]
    with SearchStore(folder / "store.db", embedder=embed) as store:
        store.add_many(documents)
        jobs = {
            "searchstore": lambda text: store.search(text, meaning=0.5),
            "LanceDB": lambda text: (
                table.search(query_type="hybrid")
                .vector(embed([text])[0])
                .text(text)
                .select(["id", "text"])
                .limit(10)
                .to_list()
            ),
        }
        in_turns(jobs, WARM_UP)
        ours, theirs = in_turns(jobs, texts).values()
        kept, after_writes = kept_share(store, vectors, texts), []
        for text in texts[:20]:
            store.add({"id": "new", "text": "just now " + text[::-1]})
            after_writes += in_turns({"": jobs["searchstore"]}, [text])[""]
    row = [spread(ours), spread(theirs), ratio(theirs, ours), spread(after_writes), f"{kept:.1%}"]
    print_table(
        f"{DOCUMENTS:,} documents: milliseconds",
        [*jobs, "speed", "searchstore right after a write", "exact top 10 kept"],
        [row],
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
