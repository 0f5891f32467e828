"""A Meilisearch server of our own on loopback, for as long as a benchmark needs it."""

import http.client
import json
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

SETTINGS = {"searchableAttributes": ["title", "text"]}


@contextmanager
def meilisearch(folder: Path, corpus: Path) -> Iterator[Callable[[str], Any]]:
    """Gives a function that searches. The corpus is loaded the first time, and kept in the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--no-analytics", "--log-level=OFF", "--http-payload-size-limit=1GB", f"--http-addr=127.0.0.1:{port}"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["meilisearch", *options], cwd=folder, **quiet) as server:
        connection = http.client.HTTPConnection("127.0.0.1", port)

        def ask(method: str, path: str, body: bytes | None = None, kind: str = "json") -> Any:
            connection.request(method, path, body, {"Content-Type": f"application/{kind}"})
            return json.load(connection.getresponse())

        try:
            while connection.sock is None and server.poll() is None:
                try:
                    connection.connect()
                except ConnectionRefusedError:
                    time.sleep(0.1)
            if not ask("GET", "/indexes/docs/stats").get("numberOfDocuments"):
                ask("PATCH", "/indexes/docs/settings", json.dumps(SETTINGS).encode())
                task = ask("POST", "/indexes/docs/documents?primaryKey=id", corpus.read_bytes(), "x-ndjson")["taskUid"]
                while (status := ask("GET", f"/tasks/{task}")["status"]) != "succeeded":
                    if status == "failed":
                        raise SystemExit("Meilisearch could not load the corpus")
                    time.sleep(1)

            def search(text: str) -> Any:
                request = json.dumps({"q": text, "limit": 10}).encode()
                try:
                    return ask("POST", "/indexes/docs/search", request)["hits"]
                except ConnectionError:  # It closes a connection that has been idle.
                    connection.close()
                    return ask("POST", "/indexes/docs/search", request)["hits"]

            yield search
        finally:
            server.terminate()
