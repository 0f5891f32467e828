"""Meilisearch and LanceDB as engines. Run it to load them, and to time their plain searches beside searchstore's.

Meilisearch is a server of our own on loopback, so `meilisearch` must be on the PATH.
"""

import http.client
import json
import socket
import subprocess
import time
from collections.abc import Iterable, Iterator
from typing import Any

from benchmarks.engines import Document, Engine, SearchStoreEngine
from benchmarks.speed import print_times, time_queries
from benchmarks.workload import FULL, WORK, Query, corpus_file, json_lines, print_table, query_sets


def written(query: Query) -> str:
    return f'"{" ".join(query.words)}"' if query.kind == "phrase" else " ".join(query.words)


class MeilisearchEngine(Engine):
    """It has its defaults, so it allows typos, completes the last word, and drops words from the end to fill a page."""

    name = "Meilisearch"
    kinds = frozenset(["any", "phrase"])

    def open(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        options = ["--no-analytics", "--http-payload-size-limit=1GB", f"--http-addr=127.0.0.1:{port}"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.server = subprocess.Popen(["meilisearch", "--log-level=OFF", *options], cwd=self.folder, **quiet)
        self.connection = http.client.HTTPConnection("127.0.0.1", port)
        while self.connection.sock is None and self.server.poll() is None:
            try:
                self.connection.connect()
            except ConnectionRefusedError:
                time.sleep(0.1)

    def close(self) -> None:
        self.server.terminate()
        self.server.wait()

    def _ask(self, method: str, path: str, body: object = None) -> Any:
        request = method, path, None if body is None else json.dumps(body), {"Content-Type": "application/json"}
        try:
            self.connection.request(*request)
            return json.load(self.connection.getresponse())
        except ConnectionError:  # It closes a connection that has been idle.
            self.connection.close()
            self.connection.request(*request)
            return json.load(self.connection.getresponse())

    def load(self, documents: Iterable[Document]) -> None:
        self._ask("PATCH", "/indexes/docs/settings", {"searchableAttributes": ["title", "text"]})
        task = self._ask("POST", "/indexes/docs/documents?primaryKey=id", list(documents))["taskUid"]
        while (status := self._ask("GET", f"/tasks/{task}")["status"]) != "succeeded":
            if status == "failed":
                raise SystemExit("Meilisearch could not load the documents")
            time.sleep(0.1)

    def typed(self, text: str) -> list[Document]:
        return self._ask("POST", "/indexes/docs/search", {"q": text, "limit": 10})["hits"]

    def search(self, query: Query) -> list[Document]:
        return self.typed(written(query))

    def ids(self, query: Query) -> list[str]:
        return [hit["id"] for hit in self.search(query)]


class LanceDbEngine(Engine):
    """Its own full-text index, with stemming and positions, on the title and the text as one column."""

    name = "LanceDB"
    kinds = frozenset(["any", "phrase"])

    def open(self) -> None:
        import lancedb

        self.database = lancedb.connect(self.folder)
        self.table = self.database.open_table("docs") if any(self.folder.iterdir()) else None

    def load(self, documents: Iterable[Document]) -> None:
        from lancedb.index import FTS

        kept = ("id", "source", "owner", "price")
        rows = [
            {key: each.get(key, 0) for key in kept} | {"text": f"{each['title']} {each['text']}"} for each in documents
        ]
        self.table = self.database.create_table("docs", rows)
        self.table.create_index("text", config=FTS(with_position=True, stem=True, remove_stop_words=False))

    def search(self, query: Query) -> list[Document]:
        return self.table.search(written(query), query_type="fts").limit(10).to_list()

    def ids(self, query: Query) -> list[str]:
        return [hit["id"] for hit in self.search(query)]


ALTERNATIVES = {each.name: each for each in (MeilisearchEngine, LanceDbEngine)}


def loads(engines: Iterable[Any]) -> Iterator[list[str]]:
    for engine in engines:
        engine.clear()
        engine.open()
        began = time.perf_counter()
        engine.load(json_lines(corpus_file(FULL)))
        engine.close()
        yield [engine.name, f"{time.perf_counter() - began:.1f}", f"{engine.size() / 1e6:.0f}"]


def main() -> None:
    kinds = (SearchStoreEngine, *ALTERNATIVES.values())
    engines, sets = {kind.name: kind(WORK / str(FULL)) for kind in kinds}, query_sets()
    print_table(f"Bulk load of {FULL:,} documents", ["engine", "seconds", "MB on disk"], loads(engines.values()))
    rows = ((label, time_queries(engines, sets[label])) for label in ("keywords", "questions", "phrases"))
    print_times(f"Searches in {FULL:,} documents", list(engines), rows)


if __name__ == "__main__":
    main()
