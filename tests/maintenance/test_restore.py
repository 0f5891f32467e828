import shutil
import signal
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa
from support import SHOP, fill, ids, python
from support.crashes import documents
from support.frozen import query, run_sql, thaw_released

from searchstore import BM25, BusyError, DatabaseError, SearchStore


@pytest.fixture
def backup(tmp_path):
    (tmp_path / "backups").mkdir()
    with SearchStore(":memory:", {"title": 2, "text": 1}, "simple") as store:
        store.add_many(SHOP)
        store.model, store.synonyms = BM25(0.9, 0.4), [["lamp", "lantern"]]
        store.backup(tmp_path / "backups/shop.db")
    return tmp_path / "backups/shop.db"


def assert_restored(store):
    assert list(store.export()) == SHOP
    assert store.model == BM25(0.9, 0.4)
    assert store.check().problems == []
    assert ids(store.search("lantern")) == ["b1"]
    assert store.search("lamp", facets=["tags"]).facets == {"tags": {"home": 1}}


def test_a_store_that_others_have_open_takes_a_backups_contents_and_settings(store, target, backup):
    store.add_many({"text": "lamp", "tags": ["old"]} | {"id": n} for n in range(20))
    with SearchStore(target, read_only=True) as served, SearchStore(target) as writer:
        assert served.search("lamp", facets=["tags"]).facets == {"tags": {"old": 20}}
        exporting = served.export()
        next(exporting)
        assert store.restore(backup) == len(SHOP)
        assert len(list(exporting)) == 19
        for each in (store, served, writer):
            assert_restored(each)
        writer.add({"id": "new", "title": "Lamps"})
        assert ids(served.search("lamps")) == ["new"]
        assert store.check().ok


def test_a_store_in_memory_is_restored_too(backup):
    with SearchStore(":memory:") as store:
        fill(store, "oak").restore(backup)
        assert_restored(store)


def test_a_backup_of_an_older_format_is_restored_and_left_as_it_was(store, tmp_path):
    (tmp_path / "backups").mkdir()
    held = thaw_released(old := tmp_path / "backups/old.db")
    before = old.read_bytes()
    fill(store, "oak").restore(old)
    assert list(store.export()) == held
    assert ids(store.search("lamp")) == ["b1"]
    assert store.check().problems == []
    assert old.read_bytes() == before
    assert list(old.parent.iterdir()) == [old]


def test_a_store_of_an_older_format_is_restored_over(target, backup, cli):
    thaw_released(target)
    cli("restore", backup, "--db", target)
    with SearchStore(target, read_only=True) as store:
        assert_restored(store)


def test_restoring_beside_an_application_leaves_its_tables_as_they_are_now(tmp_path):
    run_sql(path := tmp_path / "app.db", "CREATE TABLE orders (n); INSERT INTO orders VALUES (1)")
    engine = sa.create_engine(f"sqlite:///{path}")
    for place in (path, engine):
        with SearchStore(place, table_prefix="search_") as store:
            fill(store, "oak").backup(copy := tmp_path / f"{type(place).__name__}.db")
            fill(store, "elm", "ash")
            run_sql(path, "UPDATE orders SET n = n + 1")
            assert store.restore(copy) == 1
            assert ids(store.search("oak elm ash")) == ["1"]
            assert store.check().ok
    assert query(path, "SELECT n FROM orders") == [(3,)]
    assert query(path, "PRAGMA journal_mode") == [("delete",)]
    engine.dispose()


def damaged(path, how):
    whole = path.read_bytes()
    path.write_bytes(
        {
            "truncated": whole[: len(whole) // 2],
            "first page only": whole[:4096],
            "overwritten": whole[:40960] + b"\xff" * (len(whole) - 40960),
            "schema": whole[:100] + b"\xff" * 3996 + whole[4096:],
            "emptied": b"",
        }[how]
    )


@pytest.mark.parametrize("how", ["truncated", "first page only", "overwritten", "schema", "emptied", "missing"])
def test_the_command_restores_over_a_damaged_store(cli, tmp_path, backup, how):
    with SearchStore(path := tmp_path / "searchstore.db") as store:
        store.add_many(documents(0, 300))
    path.unlink() if how == "missing" else damaged(path, how)
    cli("restore", backup)
    with SearchStore(path) as store:
        assert_restored(store)


@pytest.mark.parametrize("how", ["viewed", "backed up with its view"])
def test_a_users_view_does_not_keep_a_store_with_a_damaged_index_from_being_restored(cli, tmp_path, backup, how):
    with SearchStore(path := tmp_path / "searchstore.db") as store:
        fill(store, "oak")
    run_sql(path if how == "viewed" else backup, "CREATE VIEW mine AS SELECT key FROM documents")
    run_sql(path, "DELETE FROM store; DROP TABLE words")
    cli("restore", backup)
    with SearchStore(path) as store:
        assert_restored(store)


@pytest.mark.parametrize("how", ["truncated", "overwritten", "emptied"])
def test_a_damaged_backup_restores_nothing(store, backup, how):
    damaged(backup, how)
    with pytest.raises(DatabaseError, match="shop.db"):
        fill(store, "oak").restore(backup)
    assert ids(store.search("oak")) == ["1"]


def test_restore_refuses_what_would_lose_data(file_store, backup, tmp_path, cli):
    fill(file_store, "oak")
    for path, cause in [(file_store._unscoped.path, "path of a backup"), (tmp_path / "none.db", "no store")]:
        with pytest.raises(DatabaseError, match=cause):
            file_store.restore(path)
    with pytest.raises(DatabaseError, match="inside a transaction"), file_store.transaction():
        file_store.restore(backup)
    with SearchStore(file_store._unscoped.path, read_only=True) as reader, pytest.raises(DatabaseError, match="only"):
        reader.restore(backup)
    assert ids(file_store.search("oak")) == ["1"]
    (tmp_path / "letter.txt").write_text("Dear reader. " * 500)
    assert "not a search store" in cli("restore", backup, "--db", "letter.txt", status=1).stderr
    assert (tmp_path / "letter.txt").read_text() == "Dear reader. " * 500


def test_restore_waits_only_so_long_for_another_programs_write(tmp_path, backup):
    with SearchStore(tmp_path / "x.db", timeout=0.05) as store, closing(sqlite3.connect(tmp_path / "x.db")) as shell:
        shell.execute("BEGIN IMMEDIATE")
        with pytest.raises(BusyError):
            store.restore(backup)


@pytest.mark.slow
def test_the_log_that_a_killed_writer_left_does_not_spoil_a_restore(cli, tmp_path, backup):
    code = """
        import os, searchstore
        store = searchstore.SearchStore("searchstore.db")
        store.add_many({"text": f"word{n}"} for n in range(500))
        os._exit(0)
    """
    python(code, cwd=tmp_path).communicate()
    assert (tmp_path / "searchstore.db-wal").stat().st_size
    cli("restore", backup)
    with SearchStore("searchstore.db") as store:
        assert_restored(store)


@pytest.mark.slow
def test_a_command_that_gets_sigterm_adds_nothing_and_leaves_no_log(tmp_path, backup):
    with SearchStore(tmp_path / "x.db") as store:
        fill(store, "oak")
    process = python("from searchstore.__main__ import run; run()", "add", "-", "--db", "x.db", cwd=tmp_path, stdin=-1)
    process.stdin.write('{"text": "more than a pipe and a first batch hold"}\n' * 60_000)
    process.send_signal(signal.SIGTERM)
    assert process.communicate()[1] == ""
    assert process.returncode == 128 + signal.SIGTERM
    assert sorted(path.name for path in tmp_path.glob("x.db*")) == ["x.db", "x.db-lock"]
    assert query(tmp_path / "x.db", "SELECT key FROM documents") == [("1",)]
    shutil.copy(backup, tmp_path / "x.db")
    with SearchStore(tmp_path / "x.db") as store:
        assert_restored(store)


def test_a_reader_that_closes_last_leaves_no_log_to_spoil_a_file_that_is_put_in_its_place(tmp_path):
    with SearchStore(tmp_path / "x.db") as writer:
        reader = SearchStore(tmp_path / "x.db", read_only=True)
        fill(writer, "oak")
    with pytest.raises(DatabaseError, match="readonly"), reader._unscoped.reading() as transaction:
        transaction.execute("DELETE FROM documents")
    reader.close()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["x.db", "x.db-lock"]
