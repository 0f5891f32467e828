import random
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from support import ROOT, SHOP, fill, finished, ids, python
from support.crashes import documents, with_second_revision

from searchstore import BM25, DatabaseError, DocumentError, SearchStore
from searchstore.database import connect, migrate
from searchstore.index.write import writer


def by_hand(store, statement):
    with store._unscoped.writing() as transaction:
        cascade = " CASCADE" if statement.startswith("DROP") and store._unscoped.schema.namespace else ""
        transaction.execute(statement + cascade)


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        ("UPDATE terms SET doc_freq = 9 WHERE term = 'lamp'", "terms.doc_freq is wrong (1): 'lamp'"),
        ("UPDATE terms SET term = 'lump' WHERE term = 'lamp'", "terms lacks a term"),
        ("INSERT INTO terms VALUES (999, 'ghost', 0)", "'ghost'"),
        ("UPDATE documents SET length = 1 WHERE key = 'a1'", "documents.length is wrong (1): 'a1'"),
        ("UPDATE documents SET body = replace(body, 'Desk lamp', 'lamp Desk')", "blocks differ"),
        ("UPDATE documents SET key = 'other' WHERE key = 'a1'", "documents.key"),
        ("DELETE FROM documents WHERE key = 'a1'", "store.doc_count"),
        ("UPDATE postings SET term_freq = 2 WHERE doc_id = 1", "postings differ"),
        ("INSERT INTO postings VALUES (999, 1, 1, 1)", "postings has rows of no term"),
        ("DELETE FROM postings WHERE term_id = 1", "postings differ"),
        ("DELETE FROM blocks WHERE id = (SELECT min(id) FROM blocks)", "blocks differ"),
        ("UPDATE blocks SET entries = substr(entries, 2)", "blocks differ"),
        ("UPDATE fields SET total_length = 50", "a field's totals"),
        ("UPDATE lengths SET length = 50 WHERE doc_id = 1", "lengths"),
        ("UPDATE term_lists SET term_ids = word_ids WHERE doc_id = 1", "term_lists"),
        ("DROP VIEW document_terms", "document_terms"),
        ("UPDATE attributes SET number = 1 WHERE key = 'price'", "attributes differ"),
        ("DELETE FROM words WHERE word = 'lamp'", "words lacks a word"),
        ("UPDATE store SET total_length = 1", "store.total_length"),
        ("UPDATE store SET last_doc_id = 1", "last_doc_id"),
        ("DROP INDEX documents_by_key", "documents_by_key"),
        ("DROP VIEW named_postings", "named_postings"),
        ("DROP TABLE words", "words"),
    ],
)
def test_check_names_damage_and_repair_rebuilds_from_the_documents(shop, damage, named):
    by_hand(shop, damage)
    report = shop.check()
    assert not report.ok and named in " ".join(report.problems)
    repaired = shop.check(repair=True)
    assert repaired.ok
    assert repaired.repaired == report.problems
    assert ids(shop.search("lamp")) == ["b1"]


@pytest.mark.parametrize(
    ("damage", "guess"),
    [
        ("DELETE FROM store", "the analyzer and the model were lost"),
        ("DELETE FROM fields WHERE name = 'text'", "only title are searched"),
        ("UPDATE fields SET weight = 'x'", "the weight of 'title' was lost"),
        ("UPDATE store SET model = 'x', last_doc_id = 'x'", "the default model was lost"),
    ],
)
def test_repair_says_which_settings_it_had_to_guess(damage, guess):
    with SearchStore(":memory:", {"title": 2, "text": 1}) as store:
        store.add_many(SHOP)
        by_hand(store, damage)
        report = store.check(repair=True)
        assert report.ok and guess in " ".join(report.repaired)
        assert store.search("lamp") and not store.search("audio")


def test_repair_never_drops_a_document_that_it_cannot_read(shop):
    by_hand(shop, "UPDATE documents SET body = '{' WHERE key = 'a2'")
    with pytest.raises(DocumentError, match="'a2'"):
        shop.check(repair=True)
    for use in (
        lambda: shop.get("a2"),
        lambda: shop.search("wired"),
        lambda: list(shop.export()),
    ):
        with pytest.raises(DatabaseError, match="damaged"):
            use()
    assert shop.sql("SELECT count(*) FROM documents") == [(5,)]
    assert shop.delete("a2") and shop.check().ok


@pytest.mark.parametrize("kept", [0.02, 0.5, 0.95])
def test_a_truncated_file_fails_the_check(cli, kept):
    with SearchStore("searchstore.db") as store:
        store.add_many(documents(0, 500))
    assert cli("check", "--json")["ok"]
    whole = Path("searchstore.db").read_bytes()
    Path("searchstore.db").write_bytes(whole[: int(len(whole) * kept)])
    assert "damaged" in cli("check", "--json", status=1)["problems"][0]


def test_reindex_changes_settings_for_every_open_store(shop, target):
    with SearchStore(target) as other:
        assert not other.search("audio") and other.search("lamps")
        shop.reindex(["tags", "title"], "simple")
        assert other.search("audio") and not other.search("lamps")
        other.add({"id": "new", "title": "Lamps"})
        shop.reindex({})
    assert ids(shop.search("lamps kitchen")) == ["new", "a3"]
    assert shop.stats()["analyzer"] == "simple"
    assert shop.check().problems == []


@pytest.mark.slow
def test_a_backup_during_writes_is_one_moment(file_store, tmp_path):
    def write():
        for n in range(60):
            file_store.add_many({"id": f"{n}{half}", "text": "oak"} for half in "ab")

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        for n in range(10):
            file_store.backup(tmp_path / f"{n}.db")
            with SearchStore(tmp_path / f"{n}.db", create=False) as backup:
                assert len(backup) % 2 == 0
                assert backup.check().problems == []
        writing.result()
    with pytest.raises(DatabaseError, match="exists already"):
        file_store.backup(file_store._unscoped.path)


def test_after_a_delete_and_a_compact_no_file_holds_the_text(file_store, tmp_path):
    file_store.add_many(
        [*documents(0, 500), {"id": "secretid", "text": "Zanzibars 비밀번호", "tag": "quokka", "diagnosis": "x"}]
    )
    file_store.delete_where({"$or": [{"tag": "quokka"}, {"id": {"$lt": "5"}}]})
    size = sum(path.stat().st_size for path in tmp_path.iterdir())
    file_store.compact()
    everything = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert not [word for word in ("anzibar", "비밀", "quokka", "secretid", "diagnosis") if word.encode() in everything]
    assert len(everything) < size / 2
    file_store.add({"new": "field"})
    assert file_store.check().ok


@pytest.mark.slow
def test_twenty_rounds_of_replacing_stay_within_twice_the_size(tmp_path):
    def load(name, rounds):
        for round_ in range(rounds):
            rng = random.Random(round_)
            with SearchStore(tmp_path / name) as store:
                store.add_many(
                    {"id": n, "text": " ".join(f"w{int(rng.paretovariate(0.4))}" for _ in range(40))}
                    for n in range(1_500)
                )
        return (tmp_path / name).stat().st_size

    assert load("worn.db", 21) < 2 * load("fresh.db", 1)


def test_copy_moves_documents_settings_and_what_was_synced(shop, tmp_path, postgres_url):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/a.md").write_text("wireless notes")
    shop.sync(tmp_path / "notes")
    shop.model = BM25(0.9, 0.4)
    for destination in (tmp_path / "copy.db", postgres_url):
        assert shop.copy(destination, table_prefix="copy_") == 6
        with SearchStore(destination, table_prefix="copy_") as copy:
            assert copy.stats() == shop.stats()
            assert list(copy.export()) == list(shop.export())
            assert copy.sync(tmp_path / "notes").unchanged == 1
            assert [hit.score for hit in copy.search("wireless")] == pytest.approx(
                [hit.score for hit in shop.search("wireless")]
            )
        with pytest.raises(DatabaseError, match="already holds"):
            shop.copy(destination, table_prefix="copy_")


def test_the_migrations_equal_the_table_definitions(target):
    with closing(connect(target, "", read_only=False, create=True, timeout=5)) as database:
        with database.migrating() as migration:
            migrate._upgrade(migration, "base")
        schema = database.schema
    engine = sa.create_engine(
        target.replace("postgresql:", "postgresql+psycopg:") if "://" in target else f"sqlite:///{target}"
    )
    with engine.connect() as connection:
        assert (
            compare_metadata(
                MigrationContext.configure(connection, opts={"version_table": "store_revision"}), schema.metadata
            )
            == []
        )
        for table in schema.metadata.sorted_tables:
            stored = sa.Table(table.name, sa.MetaData(), autoload_with=connection)
            assert stored.c.keys() == table.c.keys()
            assert stored.primary_key.columns.keys() == table.primary_key.columns.keys()
    engine.dispose()


def test_a_repair_and_a_first_bulk_load_leave_the_definitions_as_the_migrations_made_them(file_store, monkeypatch):
    definitions = "SELECT name, sql FROM sqlite_master ORDER BY name"
    migrated = file_store.sql(definitions)
    monkeypatch.setattr(writer, "FIRST_BATCH_BYTES", 100)
    file_store.add_many(SHOP)
    by_hand(file_store, "DROP VIEW named_postings")
    assert file_store.check(repair=True).repaired
    assert file_store.sql(definitions) == migrated


def test_a_first_bulk_load_that_fails_leaves_every_index(file_store, monkeypatch):
    monkeypatch.setattr(writer, "FIRST_BATCH_BYTES", 100)
    with file_store.transaction():
        with pytest.raises(ZeroDivisionError):
            file_store.add_many(each or 1 / 0 for each in [*SHOP, None])
        file_store.add(SHOP[0])
    assert len(file_store) == 1
    assert file_store.check().problems == []


@pytest.mark.slow
def test_alembic_upgrade_head_works_in_a_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "alembic", "-x", f"db={tmp_path / 'x.db'}", "upgrade", "head"], cwd=ROOT, check=True
    )
    with SearchStore(tmp_path / "x.db", analyzer="simple", create=False) as store:
        assert ids(fill(store, "oak").search("oak")) == ["1"]


def test_a_failed_migration_changes_nothing(shop, target, tmp_path, monkeypatch):
    monkeypatch.setattr(migrate, "SCRIPTS", with_second_revision(tmp_path, 'op.execute("SELECT no_such_column")'))
    with pytest.raises(DatabaseError, match="no_such_column"):
        SearchStore(target)
    with pytest.raises(DatabaseError, match="older format"):
        SearchStore(target, read_only=True)
    with shop._unscoped.reading() as transaction:
        assert "upgraded" not in transaction.table_names()


@pytest.mark.slow
def test_processes_that_start_together_migrate_once_and_older_code_then_refuses(shop, target, tmp_path):
    code = """
        import pathlib, sys
        from searchstore import SearchStore
        from searchstore.database import migrate
        migrate.SCRIPTS = pathlib.Path(sys.argv[2])
        print(SearchStore(sys.argv[1]).sql("SELECT count(*) FROM upgraded"))
    """
    scripts = with_second_revision(tmp_path)
    assert [finished(each) for each in [python(code, target, scripts) for _ in range(4)]] == ["[(30,)]\n"] * 4
    with pytest.raises(DatabaseError, match="newer searchstore"):
        SearchStore(target)


def test_opening_a_current_store_writes_nothing(tmp_path):
    with SearchStore(tmp_path / "x.db", ["text"]) as store:
        fill(store, "oak")
    with closing(sqlite3.connect(tmp_path / "x.db")) as watcher:
        version = watcher.execute("PRAGMA data_version").fetchone()
        SearchStore(tmp_path / "x.db", ["text"], "english").close()
        assert watcher.execute("PRAGMA data_version").fetchone() == version
