"""A real server under slow searches, clients that hang up, and signals."""

import json
import re
import signal
import socket
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import httpx2
import pytest
from support import fill, python

from searchstore import SearchStore
from searchstore.web.admission import RUNNING

pytestmark = pytest.mark.slow

# A search for `slow` runs one statement that never ends, and says when it begins and when it is stopped.
SERVER = """
import os
from searchstore import SearchStore
from searchstore.__main__ import run
ENDLESS = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
search = SearchStore.search
def slow_search(store, query, **options):
    if query == "slow":
        os.write(1, b"began\\n")
        try:
            store._read(lambda snapshot: snapshot.transaction.execute(ENDLESS))
        finally:
            os.write(1, b"stopped\\n")
    return search(store, query, **options)
SearchStore.search = slow_search
run()
"""


@pytest.fixture
def server(target):
    with SearchStore(target) as store:
        fill(store, "oak")
    with python(SERVER, "serve", "--port", 0, "--db", target) as process:
        try:
            process.url = re.search(r"http://\S+/", process.stderr.readline())[0]
            yield process
        finally:
            process.kill()


@contextmanager
def slow_clients(server, count):
    address = urlsplit(server.url)
    with ExitStack() as clients:
        for _ in range(count):
            client = clients.enter_context(socket.create_connection((address.hostname, address.port)))
            client.sendall(f"GET /api/search?q=slow HTTP/1.1\r\nHost: {address.netloc}\r\n\r\n".encode())
        assert [server.stdout.readline() for _ in range(min(count, RUNNING))] == ["began\n"] * min(count, RUNNING)
        yield


def hits(server, query):
    answer = httpx2.get(f"{server.url}api/search", params={"q": query}, timeout=20, trust_env=False)
    return [hit["id"] for hit in answer.json()["hits"]]


def test_only_a_few_searches_run_at_once_and_those_whose_clients_hang_up_are_dropped(server):
    with slow_clients(server, 45):
        assert httpx2.get(server.url, timeout=20, trust_env=False).status_code == 200
        server.send_signal(signal.SIGSTOP)  # So that it learns of all the hang-ups at once.
    server.send_signal(signal.SIGCONT)
    assert hits(server, "oak") == ["1"]
    server.send_signal(signal.SIGINT)
    assert server.stdout.read().split() == ["stopped"] * RUNNING
    assert server.stderr.read() == ""
    assert server.wait() == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_a_signal_stops_the_server_in_the_middle_of_searches(server, number, tmp_path):
    with slow_clients(server, 2 * RUNNING):
        server.send_signal(number)
        errors = server.communicate(timeout=20)[1]
    assert ("Traceback" in errors, server.returncode) == (False, 0 if number == signal.SIGINT else 128 + number), errors
    assert not list(tmp_path.glob("*-wal"))


def test_a_rebuilt_store_is_swapped_in_under_a_running_server(server, target, cli):
    assert hits(server, "oak elm") == ["1"]
    cli("add", "-", "--db", "rebuilt.db", "--analyzer", "simple", input=json.dumps({"id": "new", "text": "elm"}))
    cli("restore", "rebuilt.db", "--db", target)
    assert hits(server, "oak elm") == ["new"]
