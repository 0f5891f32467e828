"""A store beside other tasks, writers and forks, and a file that loses its name."""

import asyncio

import pytest
import sqlalchemy as sa
from support import fill, finished, ids, posix_only, python

from searchstore import BusyError, DatabaseError, SearchStore


def test_a_write_of_another_task_is_refused_rather_than_rolled_back_with_a_transaction(store):
    async def failing(inside, done):
        with store.transaction():
            store.add({"id": "a", "text": "oak"})
            inside.set()
            await done.wait()
            raise KeyError

    async def main():
        task = asyncio.create_task(failing(inside := asyncio.Event(), done := asyncio.Event()))
        await inside.wait()
        assert not store.search("oak")
        with pytest.raises(BusyError, match="another task"):
            store.add({"id": "b", "text": "oak"})
        done.set()
        with pytest.raises(KeyError):
            await task
        store.add({"id": "b", "text": "oak"})

    asyncio.run(main())
    assert ids(store.search("oak")) == ["b"]


def test_a_task_that_is_started_inside_a_transaction_is_no_part_of_it(file_store):
    async def add():
        file_store.add({"id": "b", "text": "oak"})

    async def main():
        with file_store.transaction():
            with pytest.raises(BusyError, match="another task"):
                await asyncio.create_task(add())
            later = asyncio.create_task(add())
        await later

    asyncio.run(main())
    assert ids(file_store.search("oak")) == ["b"]


@pytest.mark.parametrize("on_engine", [False, True])
@pytest.mark.parametrize("fate", ["renamed", "deleted", "replaced"])
def test_a_write_to_a_file_that_has_lost_its_name_is_an_error(tmp_path, fate, on_engine):
    SearchStore(other := tmp_path / "other.db").close()
    engine = sa.create_engine(f"sqlite:///{(path := tmp_path / 'x.db')}")
    with SearchStore(engine if on_engine else path) as store:
        fill(store, "oak")
        {"renamed": lambda: path.rename(other), "deleted": path.unlink, "replaced": lambda: other.rename(path)}[fate]()
        with pytest.raises(DatabaseError, match="moved, replaced or deleted"):
            store.add({"text": "lost"})
    engine.dispose()


def test_a_file_that_is_deleted_during_a_transaction_fails_it(file_store):
    with pytest.raises(DatabaseError, match="moved, replaced or deleted"), file_store.transaction():
        file_store.add({"text": "lost"})
        file_store._unscoped.path.unlink()


@pytest.mark.slow
def test_a_writer_gets_a_turn_beside_one_that_never_pauses(target):
    code = """
        import itertools, sys, searchstore
        store = searchstore.SearchStore(sys.argv[1])
        for n in itertools.count():
            store.add_many({"id": i, "text": f"oak{n}"} for i in range(50))
            if not n:
                print(flush=True)
    """
    with python(code, target) as busy:
        try:
            busy.stdout.readline()
            for n in range(4):
                with SearchStore(target, timeout=3) as store:
                    store.add({"id": f"mine{n}"})
                    assert len(store) == 51 + n
        finally:
            busy.kill()


@pytest.mark.slow
@posix_only
def test_a_fork_does_not_wait_for_another_threads_transaction(target):
    """The transaction ends only after the fork, and nothing sleeps or waits with a time limit in between."""
    code = """
        import os, sys, threading, time, searchstore
        store, inside, forked = searchstore.SearchStore(sys.argv[1]), threading.Event(), threading.Event()
        def hold():
            with store.transaction():
                store.add({"text": "oak"})
                inside.set()
                forked.wait()
        (thread := threading.Thread(target=hold)).start()
        inside.wait()
        waits = []
        sys.setprofile(lambda frame, event, called: waits.append(
            frame.f_code.co_name == "wait" or called is time.sleep
        ))
        if not os.fork():
            os._exit(0)
        sys.setprofile(None)
        print(any(waits), len(store.search("oak")), os.wait()[1])
        forked.set()
        thread.join()
        print(len(store.search("oak")))
    """
    assert finished(python(code, target)) == "False 0 0\n1\n"


@pytest.mark.slow
@posix_only
def test_a_child_forked_after_kiwi_was_used_exits():
    pytest.importorskip("kiwipiepy")
    code = """
        import os, signal, sys, searchstore
        store = searchstore.SearchStore(":memory:", analyzer="korean")
        store.add({"text": "가벼운 이어폰"})
        if not os.fork():
            signal.alarm(20)
            sys.exit(len(store.search("가볍다")) - 1)
        print(os.wait()[1])
    """
    assert finished(python(code)) == "0\n"
