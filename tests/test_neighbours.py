"""The store beside other tasks, users, processes and libraries."""

import asyncio
import os
import sqlite3
import tempfile
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PureWindowsPath

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from support import SHOP, fill, finished, ids, posix_only, python
from support.frozen import query, run_sql, thaw_released

from searchstore import BM25, BusyError, DatabaseError, SearchStore, SettingsError
from searchstore.database.sqlite.pool import file_uri

as_root = pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can act as two other users")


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


def test_a_utf_16_database_is_refused_with_a_remedy(tmp_path):
    run_sql(tmp_path / "x.db", "PRAGMA encoding = 'UTF-16'; CREATE TABLE orders (n)")
    engine = sa.create_engine(f"sqlite:///{tmp_path / 'x.db'}")
    for place in (tmp_path / "x.db", engine):
        with pytest.raises(DatabaseError, match=r"UTF-16.*\.dump"):
            SearchStore(place, table_prefix="search_")
    engine.dispose()


def test_what_cannot_be_done_as_asked_is_an_error_and_the_rest_is_done(store):
    class Mine(BM25):
        pass

    with pytest.raises(SettingsError, match="each search"):
        store.model = Mine()
    fill(store, *({"text": "oak", "flag": flag} for flag in (True, 1, 1, False, 2)))
    with store._unscoped.reading() as transaction:
        assert sorted(transaction.run(sa.select(store.selectable("oak", offset=3).c.key))) == [("4",), ("5",)]
    assert store.search("oak", facets=["flag"]).facets["flag"] == {1: 2, 2: 1, "true": 1, "false": 1}


def recipe_engine(url, recipe, **options):
    """SQLAlchemy's manual gives two ways to get real transactions from the sqlite3 module."""
    if recipe == "autocommit=False":
        return sa.create_engine(url, connect_args={"autocommit": False}, **options)
    engine = sa.create_engine(url, **options)
    if recipe == "BEGIN on an event":
        sa.event.listen(engine, "connect", lambda driver, _: setattr(driver, "isolation_level", None))
        sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    return engine


RECIPES = ["default", "autocommit=False", "BEGIN on an event"]


@pytest.mark.parametrize("pool", [sa.StaticPool, sa.SingletonThreadPool])
@pytest.mark.parametrize("recipe", RECIPES)
def test_documents_stay_on_an_engine_in_memory(recipe, pool):
    engine = recipe_engine("sqlite://", recipe, poolclass=pool)
    with SearchStore(engine) as store:
        for n in range(20):
            store.add({"id": n, "text": "oak"})
            with engine.connect() as connection:
                assert connection.scalar(sa.text("SELECT count(*) FROM documents")) == n + 1
        store.compact()
        assert (store.sql("SELECT count(*) FROM documents"), store.check().problems) == ([(20,)], [])
    engine.dispose()


@pytest.mark.parametrize("recipe", RECIPES)
def test_upkeep_works_on_an_engine_and_leaves_it_as_it_was(tmp_path, recipe):
    def authorize(action, table, *_):
        return sqlite3.SQLITE_DENY if (action, table) == (sqlite3.SQLITE_READ, "secrets") else sqlite3.SQLITE_OK

    def settings():
        with engine.connect() as connection:
            driver, names = connection.connection.driver_connection, ("journal_mode", "mmap_size", "secure_delete")
            pragmas = [connection.scalar(sa.text(f"PRAGMA {name}")) for name in names]
            return pragmas, driver.isolation_level, driver.autocommit

    run_sql(tmp_path / "x.db", "CREATE TABLE secrets (word)")
    engine = recipe_engine(f"sqlite:///file:{tmp_path / 'x.db'}?mode=rwc&uri=true", recipe)
    sa.event.listen(engine, "connect", lambda driver, _: driver.set_authorizer(authorize))
    before = settings()
    with SearchStore(engine, table_prefix="s_") as store:
        fill(store, "oak", "zanzibar").delete("2")
        store.compact()
        store.backup(tmp_path / "copy.db")
        assert store.sql("SELECT key FROM s_documents") == query(tmp_path / "copy.db", "SELECT key FROM s_documents")
    with engine.connect() as connection, pytest.raises(sa.exc.DatabaseError, match="prohibited"):
        connection.execute(sa.text("SELECT word FROM secrets"))
    assert settings() == before
    engine.dispose()
    assert b"zanzibar" not in (tmp_path / "x.db").read_bytes()


@pytest.mark.parametrize("recipe", RECIPES)
def test_threads_that_write_through_one_engine_take_turns(tmp_path, recipe):
    engine = recipe_engine(f"sqlite:///{tmp_path / 'x.db'}", recipe)
    with SearchStore(engine) as store, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: store.add({"id": n, "text": "oak"}), range(24)))
        assert (len(store), store.check().problems) == (24, [])
    engine.dispose()


def test_the_applications_migration_goes_on_after_it_creates_a_store(tmp_path):
    (tmp_path / "versions").mkdir()
    (tmp_path / "env.py").write_text(
        "from alembic import context\n"
        "with context.config.attributes['engine'].begin() as connection:\n"
        "    context.configure(connection=connection)\n"
        "    context.run_migrations()\n"
    )
    (tmp_path / "versions/first.py").write_text(
        "import searchstore\nfrom alembic import context, op\nrevision, down_revision = 'a', None\n"
        "def upgrade():\n"
        "    searchstore.SearchStore(op.get_bind().engine, table_prefix='search_').close()\n"
        "    op.execute('CREATE TABLE orders (n)')\n"
        "    assert context.get_context() is op.get_context()\n"
    )
    config = Config(attributes={"engine": (engine := sa.create_engine(f"sqlite:///{tmp_path / 'x.db'}"))})
    config.set_main_option("script_location", str(tmp_path))
    command.upgrade(config, "head")
    assert {"orders", "search_documents"} <= set(sa.inspect(engine).get_table_names())
    engine.dispose()


@pytest.fixture
def shared_folder():
    """Other users cannot reach pytest's own folders."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)


AS_USERS = """
import contextlib, os, pathlib, sys
from searchstore import *
with SearchStore(":memory:") as warm:  # Another user may be unable to read the modules.
    warm.add({"text": "oak"}), warm.search("oak"), warm.check()
import fcntl
OWNER, GUEST, path = 61001, 61002, pathlib.Path(sys.argv[1])
@contextlib.contextmanager
def acting_as(user):
    os.setresuid(user, user, 0)
    yield
    os.setresuid(0, 0, 0)
with acting_as(OWNER), SearchStore(path) as store:
    store.add_many({"id": n, "text": "oak"} for n in range(3000))
"""


def as_users(folder, code):
    return finished(python(AS_USERS + textwrap.dedent(code), folder / "x.db"))


@as_root
@pytest.mark.slow
@posix_only
def test_a_lock_file_of_another_user_is_held_all_the_same(shared_folder):
    code = """
        os.chown(f"{path}-lock", GUEST, GUEST)
        with open(f"{path}-lock") as lock, acting_as(OWNER), SearchStore(path, timeout=0.05) as store:
            store.add({"text": "elm"})
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                store.add({"text": "ash"})
            except BusyError:
                print(len(store))
    """
    assert as_users(shared_folder, code) == "3001\n"


@as_root
@pytest.mark.slow
def test_a_search_by_someone_who_may_not_write_leaves_the_owner_able_to(shared_folder):
    code = """
        for reader, mode in [(OWNER, 0o444), (GUEST, 0o644)]:
            for read_only in (False, True):
                path.chmod(mode)
                with acting_as(reader), SearchStore(path, read_only=read_only) as store:
                    assert store.search("oak")
                path.chmod(0o644)
                with acting_as(OWNER), SearchStore(path) as store:
                    store.add({"id": f"{reader}{read_only}"})
                    print(len(store))
    """
    assert as_users(shared_folder, code).split() == ["3001", "3002", "3003", "3004"]


@as_root
@pytest.mark.slow
def test_an_export_by_someone_who_cannot_lock_is_one_moment_or_an_error(shared_folder):
    code = """
        path.parent.chmod(0o755)
        with acting_as(GUEST):
            exporting = (guest := SearchStore(path)).export()
            next(exporting)
        with SearchStore(path) as store:
            store.delete_many(range(0, 3000, 2))
        with acting_as(GUEST):
            try:
                print(len(list(exporting)))
            except DatabaseError as error:
                print("try again" in str(error), len(list(guest.export())))
    """
    assert as_users(shared_folder, code) == "True 1500\n"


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


def test_printed_sql_keeps_a_backslash_as_it_is(store):
    """It fails on PostgreSQL if SQLAlchemy stops reading the private `_backslash_escapes` and doubles them."""
    fill(store, {"text": "oak", "folder": "C:\\trees"}, {"text": "oak", "folder": "C:\\\\trees"})
    printed = store.search_sql("oak", where={"folder": "C:\\trees"})
    assert [row[0] for row in store.sql(printed)] == ["1"]
    assert hasattr(sa.dialects.postgresql.dialect(), "_backslash_escapes")


@pytest.mark.slow
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_an_export_to_a_full_disk_is_a_clear_error(tmp_path):
    with SearchStore(tmp_path / "searchstore.db") as store:
        store.add_many(SHOP)
    code = """
        import os
        from searchstore.__main__ import run
        os.dup2(os.open("/dev/full", os.O_WRONLY), 1)
        run()
    """
    process = python(code, "export", cwd=tmp_path)
    errors = process.communicate()[1]
    assert (process.returncode, len(errors.splitlines()), "No space left" in errors) == (1, 1, True), errors


def test_what_macos_and_windows_need_is_set(file_store):
    with file_store._unscoped.reading() as transaction:
        assert transaction.execute("PRAGMA fullfsync") == [(1,)]
    assert file_uri(PureWindowsPath(r"\\host\share\a b.db")) == "file:////host/share/a%20b.db"
    assert file_uri(PureWindowsPath(r"C:\notes\100%.db")) == "file:///C:/notes/100%25.db"
