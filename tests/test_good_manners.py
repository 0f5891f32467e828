"""The library leaves its process as it found it."""

from pathlib import PureWindowsPath

import pytest
from support import finished, python
from support.frozen import thaw_released

from searchstore.database.sqlite.pool import file_uri


@pytest.mark.slow
def test_the_library_changes_nothing_process_wide(tmp_path):
    code = """
        import decimal, gc, locale, logging, os, random, signal, sqlite3, sys, warnings
        import alembic.migration, numpy, sqlalchemy.orm, tqdm
        def settings():
            loggers = [logging.getLogger(name) for name in ("", "alembic", "sqlalchemy")]
            return (
                sys.getswitchinterval(), sys.getrecursionlimit(), gc.isenabled(), gc.get_threshold(),
                gc.get_freeze_count(), [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)],
                dict(os.environ), list(warnings.filters), numpy.geterr(), random.getstate(), dict(sqlite3.adapters),
                locale.setlocale(locale.LC_ALL), [(each.level, list(each.handlers)) for each in loggers],
                decimal.getcontext().prec, list(sys.path),
            )
        before = settings()
        from searchstore import SearchStore
        def documents():
            for n in range(3000):
                yield {"text": f"word{n} " * 100}
            print(settings() == before)
        with SearchStore(sys.argv[1]) as store:
            store.add_many(documents())
            store.search("word1")[0].snippet(), store.compact()
        print(settings() == before)
    """
    assert finished(python(code, tmp_path / "x.db")) == "True\nTrue\n"


@pytest.mark.slow
def test_an_upgrade_leaves_no_thread_behind(tmp_path):
    thaw_released(tmp_path / "x.db")
    code = "import sys, threading, searchstore; searchstore.SearchStore(sys.argv[1]); print(threading.active_count())"
    assert finished(python(code, tmp_path / "x.db")) == "1\n"


@pytest.mark.slow
def test_no_memory_is_kept_after_close(tmp_path):
    code = """
        import gc, random, sys, tracemalloc
        from searchstore import SearchStore
        def use(count):
            rng = random.Random(count)
            def word(letters, size):
                return "".join(rng.choices(letters, k=size))
            with SearchStore(f"{sys.argv[1]}{count}") as store:
                store.add_many(
                    {"text": f"กาแฟ {word('กขคงจฉชซญดตถทนบปผพ', 200)} oak "
                     + " ".join(word("abcdefghij", 8) + " " + word("가나다라마바사", 4) for _ in range(20)), "n": n}
                    for n in range(count)
                )
                for hit in store.search("กาแฟ oka abcde", limit=count, facets=["n"], fuzzy=True, prefix=True):
                    hit.snippet()
            return store
        use(20)
        tracemalloc.start()
        closed = use(200)
        gc.collect()
        print(tracemalloc.get_traced_memory()[0])
    """
    assert int(finished(python(code, tmp_path / "x"))) < 800_000  # A fixed table in blocks.py takes 512 KiB.


def test_what_macos_and_windows_need_is_set(file_store):
    with file_store._unscoped.reading() as transaction:
        assert transaction.execute("PRAGMA fullfsync") == [(1,)]
    assert file_uri(PureWindowsPath(r"\\host\share\a b.db")) == "file:////host/share/a%20b.db"
    assert file_uri(PureWindowsPath(r"C:\notes\100%.db")) == "file:///C:/notes/100%25.db"
