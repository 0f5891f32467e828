"""Recipes for a chat memory, on LoCoMo: `python -m benchmarks.memory FOLDER [RERANKER]`.

FOLDER holds its ten conversations as JSON files. A question's evidence turns are the right documents.
"""

import json
import re
import statistics
import sys
import time
from pathlib import Path

from searchstore import SearchStore

MODEL = "Xenova/all-MiniLM-L6-v2"
WITH_PREVIOUS = {"text": 1, "previous": 0.5}
RERANKED_QUESTIONS = 15
"""Of each conversation, since a reranker is slow."""


def conversations(folder):
    for path in sorted(Path(folder).glob("*.json")):
        data = json.loads(path.read_text())
        turns = [turn for name, each in data.items() if re.fullmatch(r"session_\d+", name) for turn in each]
        texts = [f"{turn['speaker']}: {turn['text']}" for turn in turns]
        documents = [
            {"id": turn["dia_id"], "text": text, "previous": previous}
            for turn, text, previous in zip(turns, texts, ["", *texts], strict=False)
        ]
        yield documents, [each for each in data["qa"] if each.get("evidence")]


def measured(store, questions, **options):
    queries = {n: each["question"] for n, each in enumerate(questions)}
    qrels = {n: each["evidence"] for n, each in enumerate(questions)}
    return [*store.evaluate(queries, qrels, metrics=["R@10", "nDCG@10"], **options).per_query.values()]


def main(folder, reranker=None):
    scores, seconds = {}, 0.0
    for documents, questions in conversations(folder):
        with SearchStore(":memory:", ["text"]) as plain, SearchStore(":memory:", WITH_PREVIOUS, embedder=MODEL) as both:
            plain.add_many(documents)
            both.add_many(documents)
            few = questions[:: len(questions) // RERANKED_QUESTIONS][:RERANKED_QUESTIONS]
            recipes = {
                "words": (plain, questions, {}),
                "words, match=0.5": (plain, questions, {"match": 0.5}),
                "words, with previous": (both, questions, {"meaning": 0}),
                "words and meaning, with previous": (both, questions, {}),
                "the same, on a sample": (both, few, {}),
            }
            for name, (store, asked, options) in recipes.items():
                scores.setdefault(name, []).extend(measured(store, asked, **options))
            if reranker:
                start = time.perf_counter()
                scores.setdefault("reranked, on that sample", []).extend(measured(both, few, rerank=reranker))
                seconds += time.perf_counter() - start
    for name, rows in scores.items():
        means = (f"{metric} {statistics.mean(row[metric] for row in rows):.3f}" for metric in rows[0])
        print(f"{name}: {', '.join(means)}, {len(rows):,} questions")
    if reranker:
        print(f"{seconds / len(scores['the same, on a sample']):.2f} s for each reranked search")


if __name__ == "__main__":
    main(*sys.argv[1:])
