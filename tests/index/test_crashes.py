import random
import signal

import pytest
from support import fill, finished, ids, posix_only, python
from support.crashes import KINDS, crash_once, documents

from searchstore import DatabaseError, SearchStore
from searchstore.index.write import writer


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", KINDS)
@posix_only
def test_a_killed_writer_loses_nothing_acknowledged_and_leaves_nothing_half_done(tmp_path, kind, seed):
    crash_once(tmp_path, kind, random.Random(seed))


@pytest.mark.parametrize("first_batch", [10_000, 10**9], ids=["second thread", "one thread"])
def test_a_full_disk_leaves_the_same_store_usable(file_store, monkeypatch, first_batch):
    monkeypatch.setattr(writer, "FIRST_BATCH_BYTES", first_batch)
    with fill(file_store, "oak")._unscoped.reading() as transaction:
        connection = transaction.driver
    connection.execute("PRAGMA max_page_count = 60")
    with pytest.raises(DatabaseError, match="rolled this transaction back"), file_store.transaction():
        file_store.add({"id": "first", "text": "elm"})
        with pytest.raises(DatabaseError, match="full"):
            file_store.add_many(documents(1, 2_000))
        file_store.add({"id": "second", "text": "ash"})
    connection.execute("PRAGMA max_page_count = 1000000")
    assert [each["id"] for each in file_store.export()] == ["1"]
    file_store.add_many(documents(1, 2_000))
    assert file_store.check().problems == []


@pytest.mark.slow
@posix_only
def test_a_real_limit_on_file_size_loses_nothing(tmp_path):
    code = """
        import resource, sys
        from searchstore import SearchStore, SearchStoreError
        store = SearchStore(sys.argv[1])
        store.add({"id": "kept", "text": "oak"})
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, resource.RLIM_INFINITY))
        try:
            store.add_many({"text": f"word{n} " * 30} for n in range(20_000))
        except SearchStoreError:
            resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
            store.add({"id": "later", "text": "oak"})
            print(len(store), len(store.search("oak word5")), store.check().ok)
    """
    assert finished(python(code, tmp_path / "x.db")) == "2 2 True\n"


@pytest.mark.slow
@pytest.mark.parametrize("in_memory", [False, True])
def test_ctrl_c_at_any_moment_leaves_the_same_store_usable_and_right(tmp_path, in_memory):
    code = """
        import random, signal, sys, time
        from searchstore import SearchStore
        from searchstore.index.write import writer
        writer.FIRST_BATCH_BYTES = 5_000
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        store, rng = SearchStore(sys.argv[1], timeout=5), random.Random(0)
        def load(n):
            store.add_many({"id": i, "text": f"round{n} w{i}"} for i in range(200))
        load(0)
        for n in range(1, 60):
            try:
                signal.setitimer(signal.ITIMER_REAL, rng.uniform(0.0001, 0.04))
                while signal.getitimer(signal.ITIMER_REAL)[0]:
                    load(n)
                    store.search("w1 w2")
                time.sleep(0.2)  # Python drops an interrupt that lands in a finalizer, so it may never come.
            except KeyboardInterrupt:
                assert len({each["text"].split()[0] for each in store.export()}) == 1
        load(0)
        print(len(store), store.check().problems)
    """
    assert finished(python(code, ":memory:" if in_memory else tmp_path / "x.db")) == "200 []\n"


@pytest.mark.slow
def test_ctrl_c_during_the_add_command_adds_nothing(tmp_path):
    with SearchStore(tmp_path / "x.db") as store:
        fill(store, "oak")
    code = """
        import signal
        from searchstore.commands import main
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs ignore it.
        main()
    """
    process = python(code, "add", "-", "--db", "x.db", cwd=tmp_path, stdin=-1)
    # A pipe holds little, so when this returns the command has read several batches and is waiting for more.
    process.stdin.writelines(f'{{"text": "word{n} and more words"}}\n' for n in range(100_000))
    process.send_signal(signal.SIGINT)
    assert process.communicate()[1].strip() == "Aborted!"
    assert process.returncode == 1
    with SearchStore(tmp_path / "x.db") as store:
        assert ids(store.search(sort="id")) == ["1"]
        assert store.check().ok
