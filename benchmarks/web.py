"""Times `searchstore serve` beside the library, then runs eight clients for a minute during an import.

It uses a copy of the store that `benchmarks.speed --part load` made, and a server of its own on loopback.
"""

import http.client
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle
from urllib.parse import urlencode

from benchmarks.engines import SearchStoreEngine
from benchmarks.workload import FULL, WORK, corpus_file, in_turns, print_table, query_sets, ratio, spread
from searchstore import SearchStore

CLIENTS, SECONDS = 8, 60
COMMAND = [sys.executable, "-m", "searchstore"]


def ask(connection: http.client.HTTPConnection, query: str, **options: object) -> int:
    connection.request("GET", "/api/search?" + urlencode({"q": query, **options}, doseq=True))
    response = connection.getresponse()
    response.read()
    return response.status


def one_client(path: str, port: int) -> None:
    connection, sets = http.client.HTTPConnection("127.0.0.1", port), query_sets()
    with SearchStore(path, read_only=True) as store:
        jobs = {
            "library": lambda query: [hit.snippet().html for hit in store.search(query)],
            "HTTP": lambda query: ask(connection, query),
        }
        times = {
            label: in_turns(jobs, [" ".join(query.words) for query in sets[label]])
            for label in ("keywords", "questions")
        }
    print_table(
        "One client: milliseconds, as mean / median / 95th percentile",
        ["", "library, with snippets", "HTTP, with the total and a respelling too", "cost"],
        ([label, *map(spread, each.values()), ratio(each["HTTP"], each["library"])] for label, each in times.items()),
    )


def many_clients(path: str, port: int) -> None:
    queries, end = [" ".join(query.words) for query in query_sets()["keywords"]], time.monotonic() + SECONDS

    def client(number: int) -> Counter[int]:
        connection, statuses = http.client.HTTPConnection("127.0.0.1", port), Counter()
        for query in cycle(queries[number::CLIENTS]):
            if time.monotonic() > end:
                break
            statuses[ask(connection, query)] += 1
        return statuses

    imports = 0
    with ThreadPoolExecutor(CLIENTS) as pool:
        counted = pool.map(client, range(CLIENTS))
        while time.monotonic() < end:
            subprocess.run([*COMMAND, "add", corpus_file(10_000), "--db", path], check=True, capture_output=True)
            imports += 1
        statuses = sum(counted, Counter())
    row = [f"{statuses.total():,}", statuses.total() - statuses[200], imports]
    print_table(
        f"{CLIENTS} clients for {SECONDS} s", ["requests", "errors", "imports of 10,000 documents meanwhile"], [row]
    )


@contextmanager
def served(path: str) -> Iterator[int]:
    """Gives the port."""
    with subprocess.Popen(
        [*COMMAND, "serve", "--db", path, "--port", "0"], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            yield int(re.findall(r":(\d+)/", server.stderr.readline())[0])
        finally:
            server.terminate()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        with SearchStore(SearchStoreEngine(WORK / str(FULL)).target, read_only=True) as store:
            store.backup(path := f"{folder}/store.db")
        with served(path) as port:
            one_client(path, port)
            many_clients(path, port)


if __name__ == "__main__":
    main()
