"""Stores that an earlier release wrote, and analyzers whose output has changed since."""

import gzip
import json
import os
import signal
import subprocess
import sys

import pytest
import sqlalchemy as sa
from support import ROOT, SHOP, fill, ids, posix_only, python
from support.frozen import FORMATS, query, run_sql, thaw, thaw_released

from searchstore import DatabaseError, SearchStore, SettingsError, analysis, limits
from searchstore.analysis.analyzer import WhitespaceAnalyzer
from searchstore.database import migrate

REVISIONS = sorted(path.name[:4] for path in migrate.SCRIPTS.glob("versions/*.py"))
REVISION = "SELECT version_num FROM store_revision"


@pytest.mark.parametrize("revision", REVISIONS)
def test_a_frozen_store_of_each_format_opens_whole(tmp_path, revision):
    """`python tests/formats/freeze.py` makes the one for a new revision. Scores move with the analyzer."""
    (tmp_path / "x.db").write_bytes(gzip.decompress((FORMATS / f"{revision}.db.gz").read_bytes()))
    then = json.loads((FORMATS / f"{revision}.json").read_text("utf-8"))
    with (
        SearchStore(tmp_path / "x.db", create=False) as store,
        SearchStore(":memory:", then["stats"]["fields"], then["stats"]["analyzer"]) as fresh,
    ):
        fresh.add_many(then["documents"])
        fresh.model = store.model
        assert list(store.export()) == then["documents"]
        assert store.stats() == fresh.stats()
        assert store.check().problems == []
        assert store.stats()["model"] == then["stats"]["model"]
        for words, scores in then["scores"].items():
            found, expected = (
                {hit.id: hit.score for hit in each.search(words, syntax=True)} for each in (store, fresh)
            )
            assert found == pytest.approx(expected)
            assert len(found) == len(scores)
        assert store.delete("a1") and store.check().ok


@pytest.mark.parametrize("kind", ["plain", "passages", "postgres", pytest.param("korean", marks=pytest.mark.slow)])
def test_a_released_store_of_each_kind_answers_as_a_new_one_does(kind, tmp_path, request):
    if kind == "korean":
        pytest.importorskip("kiwipiepy")
    target = request.getfixturevalue("postgres_url") if kind == "postgres" else tmp_path / "x.db"
    documents = thaw(f"0001-{kind}", target)["documents"]
    with SearchStore(target) as store, SearchStore(":memory:", analyzer="korean" if kind == "korean" else None) as new:
        new.add_many(documents)
        assert list(store.export()) == documents
        assert store.stats() == new.stats()
        assert store.check().problems == []
        found, expected = (each.search("wireless refund 가볍다 이어폰") for each in (store, new))
        assert {hit.id: hit.score for hit in found} == pytest.approx({hit.id: hit.score for hit in expected})
        assert store.delete("faq") == (kind in ("passages", "postgres"))
        assert len(store) == 4
        assert store.check().ok
        assert store.sql("SELECT term_freq, doc_freq FROM document_terms WHERE key = 'b1' AND term = 'lamp'") == [
            (1, 1)
        ]


def test_a_folder_that_the_released_version_synced_goes_on_being_mirrored(tmp_path):
    (folder := tmp_path / "notes").mkdir()
    frozen = thaw("0001-synced", tmp_path / "x.db", folder)
    (folder / "bread.md").write_text(frozen["notes"]["bread.md"])
    with SearchStore(tmp_path / "x.db") as store:
        assert list(store.export()) == frozen["documents"]
        assert len(store.search("brew")) == 1
        store.sync(folder, chunk=40)
        assert len(store.search("oven")) == 1
        assert len(store.search("brew")) == 0
        assert store.check().problems == []


def test_a_read_only_open_of_an_older_format_says_what_to_run(target, cli):
    documents = thaw_released(target)
    with pytest.raises(DatabaseError, match="searchstore upgrade"):
        SearchStore(target, read_only=True)
    assert query(target, REVISION) == [("0001",)]
    cli("upgrade", "--db", target)
    with SearchStore(target, read_only=True) as store:
        assert list(store.export()) == documents
        assert ids(store.search("lamp")) == ["b1"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "moment", ["migrate._upgrade", "rebuild.write_settings", "rebuild.append_stored", "rebuild.reindex"]
)
@posix_only
def test_a_kill_during_the_upgrade_leaves_the_released_store_as_it_was(target, moment):
    code = f"""
        import os, signal, sys
        from searchstore import SearchStore
        from searchstore.database import migrate
        from searchstore.maintenance import rebuild
        step = {moment}
        {moment} = lambda *arguments: (step(*arguments), os.kill(os.getpid(), signal.SIGKILL))
        SearchStore(sys.argv[1])
    """
    documents, postings = thaw_released(target), "SELECT * FROM named_postings ORDER BY 1, 2, 3"
    before, process = query(target, postings), python(code, target)
    assert process.communicate()[1] == ""
    assert process.returncode == -signal.SIGKILL
    assert query(target, REVISION) == [("0001",)]
    assert query(target, postings) == before
    with SearchStore(target) as store:
        assert list(store.export()) == documents
        assert store.check().problems == []


def test_the_views_and_indexes_that_a_user_added_survive_the_upgrade(target):
    thaw_released(target)
    run_sql(
        target,
        """CREATE VIEW mine AS SELECT key FROM named_postings WHERE term = 'lamp';
        CREATE VIEW prices AS SELECT max(number) AS highest FROM attributes WHERE key = 'price';
        CREATE INDEX my_index ON postings (doc_id);""",
    )
    with SearchStore(target) as store, store._unscoped.reading() as transaction:
        assert store.sql("SELECT key, highest FROM mine, prices") == [("b1", 199.5)]
        assert "my_index" in transaction.index_names()
    run_sql(target, "UPDATE terms SET doc_freq = 9")
    with SearchStore(target) as store:
        assert store.check(repair=True).repaired and store.sql("SELECT key FROM mine") == [("b1",)]


@pytest.mark.parametrize("action", ["", "ON DELETE CASCADE"])
def test_rows_that_refer_to_documents_survive_on_an_engine_that_enforces_foreign_keys(target, action):
    documents = thaw_released(target)
    run_sql(
        target,
        f"CREATE TABLE stars (key TEXT REFERENCES documents (key) {action}); INSERT INTO stars VALUES ('b1');",
    )
    on_server = "://" in target
    engine = sa.create_engine(target.replace(":", "+psycopg:", 1) if on_server else f"sqlite:///{target}")
    if not on_server:
        sa.event.listen(engine, "connect", lambda driver, _: driver.execute("PRAGMA foreign_keys = ON"))
    with SearchStore(engine) as store:
        assert list(store.export()) == documents
        store.add({"id": "a1", "text": "replaced"})
        store.delete("faq")
        store.reindex(["title"])
        assert store.sql("SELECT key FROM stars") == [("b1",)]
        assert store.check().problems == []
    engine.dispose()


@pytest.mark.slow
def test_a_released_store_with_the_most_fields_upgrades_though_more_keys_are_now_searched(tmp_path):
    thaw("0001-plain", path := tmp_path / "x.db")
    crowded = {"id": "crowded", **{f"key{n}": "oak" for n in range(limits.FIELDS - 3)}}
    nested = {"id": "nested", "title": "elm", **{f"outer{n}": {"inner": "ash"} for n in range(5)}}
    for id_, document in enumerate([nested, crowded], 6):
        row = f"{id_}, '{document['id']}', 0, '{json.dumps(document)}'"
        run_sql(path, f"INSERT INTO documents (id, key, length, body) VALUES ({row})")
    run_sql(path, "".join(f"INSERT INTO fields VALUES ({n + 4}, 'key{n}', 1);" for n in range(limits.FIELDS - 3)))
    with SearchStore(path) as store:
        assert ids(store.search("oak")) == ["crowded"]
        assert ids(store.search("elm")) == ["nested"]
        assert store.check().problems == []


@pytest.mark.slow
def test_alembics_own_command_upgrades_a_released_store(target):
    documents = thaw_released(target)
    subprocess.run([sys.executable, "-m", "alembic", "-x", f"db={target}", "upgrade", "head"], cwd=ROOT, check=True)
    assert query(target, REVISION) == [(REVISIONS[-1],)]
    with SearchStore(target, read_only=True) as store, pytest.raises(SettingsError, match="searchstore upgrade"):
        store.search("lamp")
    with SearchStore(target) as store:
        assert list(store.export()) == documents
        assert ids(store.search("lamp")) == ["b1"]
        assert store.check().ok


@pytest.mark.slow
@posix_only
def test_an_upgrade_shows_a_progress_bar_on_a_terminal(tmp_path):
    thaw_released(tmp_path / "x.db")
    ours, theirs = os.openpty()
    pytest.importorskip("termios").tcsetwinsize(theirs, (24, 120))
    subprocess.run([sys.executable, "-m", "searchstore", "stats", "--db", "x.db"], cwd=tmp_path, stderr=theirs)
    os.close(theirs)
    with os.fdopen(ours, "rb", 0) as terminal:
        assert b"Upgrading x.db" in terminal.read(1000)


@pytest.fixture
def release(monkeypatch):
    """Makes `whitespace` an analyzer that keeps so many letters of a word, with these versions of its libraries."""

    def install(letters, **releases):
        class Changed(WhitespaceAnalyzer):
            def tokens(self, word):
                return [token._replace(term=token.term[:letters]) for token in super().tokens(word)]

        analyzer = Changed()
        analyzer.releases = releases
        monkeypatch.setitem(analysis._ANALYZERS, ("whitespace", (), ()), analyzer)

    return install


def test_a_changed_analyzer_rebuilds_on_a_writable_open_and_hides_no_document_before(target, release):
    release(9, stemmer="1.9")
    with SearchStore(target, analyzer="whitespace") as store:
        store.add_many(SHOP)
    release(4, stemmer="1.10")
    with SearchStore(target, read_only=True) as store:
        with pytest.raises(SettingsError, match="searchstore upgrade"):
            store.search("wireless")
        assert list(store.export()) == SHOP
    with SearchStore(target) as store:
        assert len(store.search("wired")) == 4
        assert store.check().problems == []


def test_an_older_analyzer_leaves_a_newer_index_alone_and_still_deletes(target, release):
    release(4, stemmer="2")
    with SearchStore(target, analyzer="whitespace") as store:
        store.add_many(SHOP)
    release(9, stemmer="1")
    with SearchStore(target) as store:
        for use in (lambda: store.search("wireless"), lambda: store.add({"text": "oak"})):
            with pytest.raises(SettingsError, match="upgrade searchstore"):
                use()
        assert store.delete("a1")
    release(4, stemmer="2")
    with SearchStore(target, read_only=True) as store:
        assert len(store.search("wired")) == 3
        assert store.check().problems == []


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((9, {"a": "1"}), (4, {"a": "2"})),
        ((9, {"a": "1"}), (9, {"a": "2"})),
        ((9, {"a": "1"}), (4, {"a": "1"})),
        ((9, {"a": "1", "b": "2"}), (4, {"a": "2", "b": "1"})),
        ((9, {"a": "1", "b": "2"}), (9, {"a": "2", "b": "1"})),
        ((9, {"a": "1", "old": "1"}), (4, {"a": "1", "new": "1"})),
        ((9, {"a": "1", "old": "1"}), (9, {"a": "1", "new": "1"})),
    ],
    ids=["newer", "same probe", "same versions", "mixed", "mixed, same probe", "other libraries", "only those"],
)
def test_two_releases_of_the_analyzer_do_not_undo_each_others_work_in_a_loop(tmp_path, release, first, second):
    epochs = []
    for letters, releases in [first, second] * 3:
        release(letters, **releases)
        with SearchStore(tmp_path / "x.db", analyzer="whitespace") as store:
            if not epochs:
                store.add_many(SHOP)
            epochs += store.sql("SELECT epoch FROM store")
    assert len(set(epochs[1:])) == 1


def test_a_character_that_a_new_release_of_regex_knows_is_found_and_deleted(tmp_path, monkeypatch):
    """The probe cannot show such a change, so the number of characters that `regex` knows has to."""
    current = analysis.get_analyzer("english")
    older = analysis._new_analyzer("english", frozenset())
    older.releases, older.probe = current.releases | {"regex": "1"}, current.probe
    older.lexemes = lambda text: current.lexemes(text.replace("🐘", " "))
    with monkeypatch.context() as patch:
        patch.setitem(analysis._ANALYZERS, ("english", (), ()), older)
        with SearchStore(tmp_path / "x.db") as store:
            assert not fill(store, "tired 🐘", "🐘 again").search("🐘")
    with SearchStore(tmp_path / "x.db") as store:
        assert store.delete("2")
        assert ids(store.search("🐘")) == ["1"]
        assert store.check().problems == []
