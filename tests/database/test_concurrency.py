import os
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
from support import ROOT, fill, finished, ids, posix_only, python

from searchstore import BusyError, SearchStore

# Documents come and go in pairs, so a search that saw half a write would count an odd number.
WORKER = """
def work(store, name):
    for n in range(12):
        store.add_many({"id": f"{name}-{n}-{half}", "text": f"shared words by{name} n{n}"} for half in "ab")
        store.add({"id": "contested", "text": f"other by{name}"})
        results = store.search('"shared words"', syntax=True, count=True, limit=1000)
        assert results.total == len(results) and results.total % 2 == 0
        assert len({hit.score for hit in results}) == 1 and f"{name}-{n}-a" in [hit.id for hit in results]
        if n % 3 == 0:
            store.delete_many(f"{name}-{n}-{half}" for half in "ab")
"""


@pytest.mark.slow
def test_eight_processes_create_write_and_search_at_once(target):
    start = "print(flush=True); input(); work(SearchStore(sys.argv[1], ['text']), sys.argv[2])"
    code = f"import sys\nfrom searchstore import SearchStore\n{WORKER}\n{start}"
    processes = [python(code, target, n, stdin=-1) for n in range(8)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    for process in processes:
        finished(process)
    with SearchStore(target) as store:
        assert len(store) == 8 * 16 + 1
        assert store.check().problems == []


@pytest.mark.slow
@pytest.mark.parametrize("in_memory", [False, True])
def test_eight_threads_share_one_store(target, in_memory):
    exec(WORKER, names := {})
    with SearchStore(":memory:" if in_memory else target) as store, ThreadPoolExecutor(8) as pool:
        list(pool.map(names["work"], [store] * 8, range(8)))
        assert len(store) == 8 * 16 + 1
        assert store.check().problems == []


def test_eight_threads_create_eight_stores(tmp_path):
    def create(n):
        with SearchStore(tmp_path / f"{n}.db") as store:
            return len(fill(store, "oak"))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(create, range(8))) == [1] * 8


@pytest.mark.slow
@posix_only
def test_a_store_opened_before_a_fork_keeps_the_childs_commits(target):
    code = """
        import os, sys
        from searchstore import SearchStore
        store = SearchStore(sys.argv[1])
        store.add({"id": "parent", "text": "oak"})
        reading, writing = os.pipe()
        if not os.fork():
            store.add({"id": "before", "text": "oak"})
            os.read(reading, 1)
            store.add({"id": "after", "text": "oak"})
            os._exit(0)
        store.search("oak")
        store.close()
        os.write(writing, b"x")
        assert os.wait()[1] == 0
    """
    finished(python(code, target))
    with SearchStore(target) as store:
        assert ids(store.search("oak")) == ["after", "before", "parent"]
        assert store.check().ok


@pytest.mark.slow
@posix_only
def test_a_child_forked_inside_a_transaction_is_refused_rather_than_lose_data(tmp_path):
    code = """
        import os, sys
        from searchstore import SearchStore, DatabaseError
        with SearchStore(sys.argv[1]) as store, store.transaction():
            if not os.fork():
                for attempt in (lambda: SearchStore(sys.argv[1]), lambda: store.add({"text": "lost"})):
                    try:
                        attempt()
                    except DatabaseError as error:
                        print("forked" in str(error), flush=True)
                os._exit(0)
            os.wait()
    """
    assert finished(python(code, tmp_path / "x.db")) == "True\nTrue\n"


def test_readers_never_wait_for_a_writer_and_writers_wait_only_so_long(store, target):
    fill(store, "oak")
    inside, leave = threading.Event(), threading.Event()

    def hold():
        with store.transaction():
            store.add({"id": "2", "text": "oak"})
            inside.set()
            leave.wait(30)

    with ThreadPoolExecutor(1) as pool:
        holding = pool.submit(hold)
        inside.wait(30)
        with SearchStore(target, analyzer="english", timeout=0.05) as other:
            assert ids(other.search("oak")) == ids(store.search("oak")) == ["1"]
            with pytest.raises(BusyError, match="timeout"):
                other.add({"text": "elm"})
            leave.set()
            holding.result()
            assert ids(other.search("oak")) == ["1", "2"]


@pytest.mark.slow
def test_nothing_remembered_outlives_a_commit_or_a_rollback(store, target):
    def seen():
        results = store.search('"red oak" OR stoen~', syntax=True, facets=["tag"])
        return ids(results), results.facets["tag"]

    fill(store, {"text": "red oak", "tag": "a"})
    assert seen() == (["1"], {"a": 1})
    with suppress(KeyError), store.transaction():
        store.add({"id": "lost", "text": "red oak", "tag": "b"})
        assert seen() == (["1", "lost"], {"a": 1, "b": 1})
        raise KeyError
    assert seen() == (["1"], {"a": 1})
    finished(
        python(
            "import sys, searchstore; searchstore.SearchStore(sys.argv[1]).add({'id': 2, 'text': 'stone', 'tag': 'c'})",
            target,
        )
    )
    assert seen() == (["1", "2"], {"a": 1, "c": 1})


def test_commits_are_durable_and_the_file_is_in_wal_mode(file_store):
    with file_store._unscoped.reading() as transaction:
        assert transaction.execute("PRAGMA synchronous") == [(2,)]
    with closing(sqlite3.connect(file_store._unscoped.path)) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("wal",)


@pytest.mark.slow
@posix_only
def test_a_user_who_cannot_write_reads_the_store_and_keeps_what_sync_cannot_read(tmp_path_factory):
    code = """
        import os, pathlib, shutil, tempfile
        import searchstore.ingest.folders
        from searchstore import SearchStore, DatabaseError
        folder = pathlib.Path(tempfile.mkdtemp())
        (folder / "notes/locked").mkdir(parents=True)
        for name in ("notes/a.md", "notes/locked/b.md"):
            (folder / name).write_text("oak")
        memory = SearchStore(":memory:")
        with SearchStore(folder / "x.db") as store:
            store.sync(folder / "notes"), memory.sync(folder / "notes"), store.search("oak")
        modes = {"notes/a.md": 0, "notes/locked": 0, "x.db": 0o444, ".": 0o555}
        for name, mode in modes.items():
            (folder / name).chmod(mode)
        user = os.geteuid()
        if not os.fork():
            os.setuid(user or 65534)
            for read_only in (True, False):
                with SearchStore(folder / "x.db", read_only=read_only) as store:
                    print(len(store.search("oak")), flush=True)
            report = memory.sync(folder / "notes")
            print(len(report.errors), len(memory), flush=True)
            os._exit(0)
        assert os.wait()[1] == 0
        for name in reversed(modes):
            (folder / name).chmod(0o755)
        shutil.rmtree(folder)
    """
    if os.geteuid() == 0 and not all(folder.stat().st_mode & 1 for folder in (ROOT, *ROOT.parents)):
        pytest.skip("another user cannot reach this checkout")
    assert finished(python(code)) == "2\n2\n2 2\n"
