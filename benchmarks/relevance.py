"""nDCG@10 on public collections, beside FTS5, Tantivy and bm25s."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from benchmarks.engines import ENGINES
from benchmarks.workload import Query, content_words, data, json_lines, print_table
from searchstore import SearchStore, TfIdf
from searchstore.evaluation.metrics import parse_metric
from searchstore.readers.judgments import read_qrels, read_queries

COLLECTIONS = ("scifact", "cranfield", "vaswani", "xquad-en", "xquad-de", "autorag-ko", "cmrc2018-zh")
PEERS = ("FTS5", "Tantivy", "bm25s")
METRIC = parse_metric("nDCG@10")


def scores(collection: Path, folder: Path) -> Iterator[float]:
    queries, qrels = read_queries(collection / "queries.jsonl"), read_qrels(collection / "qrels/test.tsv")
    with SearchStore(folder / "store.db") as store:
        store.add_files(collection / "corpus.jsonl.gz")
        for model in (None, TfIdf()):
            yield store.evaluate(queries, qrels, model=model, metrics=[METRIC.name]).metrics[METRIC.name]
    documents = list(json_lines(collection / "corpus.jsonl.gz"))
    for name in PEERS:
        engine = ENGINES[name](folder)
        engine.clear()
        engine.open()
        engine.load(each | {"id": str(n)} for n, each in enumerate(documents))
        engine.close()
        engine.open()
        ranked = {id_: engine.ids(Query(content_words(text))) for id_, text in queries.items() if id_ in qrels}
        yield fmean(METRIC.score([documents[int(n)]["_id"] for n in ids], qrels[id_]) for id_, ids in ranked.items())
        engine.close()


def row(name: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        return [name, *(f"{score:.3f}" for score in scores(data("collections", name), Path(folder)))]


if __name__ == "__main__":
    print_table("nDCG@10", ["collection", "searchstore", "with `TfIdf()`", *PEERS], map(row, COLLECTIONS))
