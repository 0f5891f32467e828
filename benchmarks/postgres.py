"""Times searchstore on a throwaway PostgreSQL server, beside that server's own GIN index with ts_rank."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import islice

import psycopg

from benchmarks.engines import SearchStoreEngine
from benchmarks.speed import print_times
from benchmarks.workload import FULL, WORK, Query, corpus_file, in_turns, json_lines, print_table, query_sets
from searchstore import SearchStore
from tests.support.postgres import Cluster

SETTINGS = "-c shared_buffers=2GB -c max_wal_size=8GB -c work_mem=64MB -c jit=off"
ADDS = 400
GIN_SEARCH = """
    SELECT id, title, text FROM gin JOIN (
        SELECT id, ts_rank(vector, query) AS score FROM gin, to_tsquery('english', %s) query
        WHERE vector @@ query ORDER BY score DESC LIMIT 10
    ) best USING (id) ORDER BY score DESC"""


def load_gin(connection: psycopg.Connection) -> None:
    vector = "tsvector GENERATED ALWAYS AS (to_tsvector('english', title || ' ' || text)) STORED"
    connection.execute(f"CREATE TABLE gin (id bigint PRIMARY KEY, title text, text text, vector {vector})")
    with connection.cursor().copy("COPY gin (id, title, text) FROM STDIN") as copy:
        for each in json_lines(corpus_file(FULL)):
            copy.write_row([each["id"], each["title"], each["text"]])
    connection.execute("CREATE INDEX ON gin USING gin (vector)")


def add_singly(url: str, client: int, clients: int) -> tuple[float, float]:
    documents = list(islice(json_lines(corpus_file(10_000)), client, ADDS, clients))
    with SearchStore(url, table_prefix="s_") as store:
        began = time.time()
        for document in documents:
            store.add(document | {"id": None})
        return began, time.time()


def adds_per_second(url: str, clients: int) -> str:
    with ProcessPoolExecutor(clients, multiprocessing.get_context("spawn")) as pool:
        starts, ends = zip(*pool.map(add_singly, [url] * clients, range(clients), [clients] * clients), strict=True)
    return f"{ADDS / (max(ends) - min(starts)):.0f}"


def main() -> None:
    with Cluster(SETTINGS) as cluster, psycopg.connect(url := cluster.new_database("bench"), autocommit=True) as gin:
        ours = SearchStoreEngine(WORK)
        ours.store = SearchStore(url, ["title", "text"], table_prefix="s_")
        loads = {"searchstore": lambda _: ours.load(json_lines(corpus_file(FULL))), "GIN": lambda _: load_gin(gin)}
        seconds = [f"{once / 1000:.0f}" for (once,) in in_turns(loads, [None]).values()]
        gin.execute("VACUUM ANALYZE")

        def search_gin(query: Query) -> object:
            return gin.execute(GIN_SEARCH, [" | ".join(query.words)]).fetchall()

        jobs, sets = {"searchstore": ours.search, "GIN": search_gin}, query_sets()
        rows = ((label, in_turns(jobs, sets[label][:300])) for label in ("keywords", "questions", "long"))
        print_times(f"Searches in {FULL:,} documents on PostgreSQL", list(jobs), rows)
        ours.close()
        columns = ["bulk load, seconds", "GIN's", "single adds a second, one client", "four clients"]
        print_table("Writes on PostgreSQL", columns, [[*seconds, adds_per_second(url, 1), adds_per_second(url, 4)]])


if __name__ == "__main__":
    main()
