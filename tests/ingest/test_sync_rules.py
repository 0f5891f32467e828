"""A source owns its documents, is stopped by what cannot be right, and is read as it was last time."""

import os
import shutil
import subprocess
import sys
import tempfile
import unicodedata
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from support import ids
from support.folders import BOOK, paths, write

from searchstore import InputError, Recency, SearchStore
from searchstore.database import Transaction


def table(path, rows, header="id,name"):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes("".join(f"{line}\n" for line in [header, *rows]).encode())
    return path


def numbered(count, start=0):
    return [f"{n},item number {n}" for n in range(start, start + count)]


def contents(store):
    return {each["id"]: each for each in store.export()}


def test_a_folder_and_a_table_inside_it_take_nothing_from_each_other(tmp_path, store):
    shop = table(tmp_path / "data/t.csv", numbered(3))
    store.sync(shop.parent)
    store.sync(shop)
    assert store.sync(shop.parent).changes == store.sync().changes == {}
    assert len(store) == 4


@pytest.mark.parametrize(("first", "second"), [("notes", "notes/work"), ("notes/work", "notes")])
def test_only_the_folder_that_brought_a_file_changes_it(tmp_path, file_store, first, second):
    write(tmp_path, {"notes/work/a.md": "oak", "notes/work/b.md": "elm"})
    file_store.sync(tmp_path / first)
    write(tmp_path, {"notes/work/a.md": "fir"})
    (tmp_path / "notes/work/b.md").unlink()
    report = file_store.sync(tmp_path / second)
    assert report.changes == {}
    assert list(report.skipped) == [f"synced with {(tmp_path / first).as_posix()}"]
    assert sorted(file_store.sync().changes.values()) == ["removed", "updated"]


@pytest.mark.parametrize("dry_run", [False, True])
def test_two_tables_with_one_id_are_both_named(tmp_path, store, dry_run):
    store.sync(table(tmp_path / "a.csv", ["1,oak"]))
    other = table(tmp_path / "b.csv", ["2,ash", "1,elm"])
    with pytest.raises(InputError, match="b.csv.*a.csv.*--id-prefix"):
        store.sync(other, dry_run=dry_run)
    assert len(store) == 1
    store.sync(other, id_prefix="b-")
    assert store.sync().unchanged == 3
    assert store["b-1"]["name"] == "elm"


@pytest.mark.parametrize("header", ["id,name", "n,name"])
@pytest.mark.parametrize("count", [4, 40])
@pytest.mark.parametrize("skip_bad", [False, True])
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: None, "not a folder or a file"),
        (lambda text: "", "empty"),
        (lambda text: "<html>503 Service Unavailable</html>", "has lost its"),
        (lambda text: "<html>\n<body>503</body>\n</html>\n", "no id under|has lost its"),
        (lambda text: text[:-4], "cut in the row"),
        (lambda text: text[: text.index("\n2,") + 2], "cut in the row"),
    ],
)
def test_a_failed_download_stops_its_table_and_no_other(tmp_path, file_store, header, count, skip_bad, damage, cause):
    broken, sound = table(tmp_path / "a.csv", numbered(count), header), table(tmp_path / "b.csv", ["x,oak"])
    file_store.sync(broken, chunk=500, skip_bad=skip_bad)
    file_store.sync(sound)
    before = contents(file_store)
    text = damage(broken.read_text())
    broken.unlink() if text is None else broken.write_bytes(text.encode())
    with pytest.raises(InputError, match=cause):
        file_store.sync(broken)
    table(sound, ["x,oak", "y,elm"])
    (error,) = file_store.sync().errors
    assert "a.csv" in error
    assert contents(file_store) == before | {"y": {"id": "y", "name": "elm"}}


def test_a_row_typed_at_the_end_needs_no_line_break(tmp_path, file_store):
    file_store.sync(shop := table(tmp_path / "a.csv", numbered(3)))
    shop.write_bytes(shop.read_bytes() + b"9,typed")
    assert file_store.sync(shop).added == 1


@pytest.mark.parametrize(("had", "left", "stops"), [(30, 15, False), (30, 14, True), (11, 1, False), (11, 0, True)])
def test_removing_more_than_half_and_more_than_ten_takes_force(cli, had, left, stops):
    cli("sync", table(Path("a.csv"), numbered(had)))
    table(Path("a.csv"), numbered(left))
    told = cli("sync", "--quiet", status=int(stops)).stderr
    assert ("--force" in told) == stops
    assert cli("stats", "--json")["documents"] == (had if stops else left)
    cli("sync", "--force")
    assert cli("stats", "--json")["documents"] == left


@pytest.mark.parametrize("source", ["notes", "notes/drive"])
def test_an_unmounted_drive_keeps_its_documents(tmp_path, file_store, source):
    drive = write(tmp_path / "notes/drive", {".keep": ""})
    if sys.platform != "linux" or subprocess.run(["mount", "-t", "tmpfs", "none", drive], check=False).returncode:
        pytest.skip("it needs the right to mount a drive")
    try:
        file_store.sync(write(tmp_path, {"notes/drive/a.md": "oak"}) / source)
    finally:
        subprocess.run(["umount", drive], check=True)
    for _ in range(2):
        with pytest.raises(InputError, match="not mounted"):
            file_store.sync(tmp_path / source)
    assert file_store.sync(tmp_path / source, force=True).removed == 1


def test_nothing_is_taken_for_a_move(tmp_path):
    notes = write(tmp_path / "old", {"README.md": "oak"})
    with SearchStore(notes / "x.db") as store:
        store.sync(notes)
    elsewhere = write(tmp_path / "new", {"README.md": "elm"})
    shutil.move(notes / "x.db", elsewhere)
    with SearchStore(elsewhere / "x.db") as store:
        assert store.sync().unchanged == 1
        notes.rename(tmp_path / "renamed")
        store.sync(tmp_path / "renamed")
        assert len(store.search("oak")) == 2


@pytest.mark.parametrize("chunk", [0, 60])
def test_a_folder_moves_with_its_options_its_added_keys_and_the_sources_in_it(tmp_path, store, chunk):
    old = write(tmp_path / "old", {"a.md": BOOK, "b.md": "elm", "c.md": "ash", "d.txt": "no"})
    store.sync(old, glob="*.md", chunk=chunk)
    store.sync(table(old / "t.csv", ["oak,1"], "name,n"))
    store.update((old / "a.md").as_posix(), {"private": True})
    new = old.rename(tmp_path / "new")
    (new / "c.md").unlink()
    assert store.sync(new, moved_from=old, dry_run=True).changes == {"c.md": "removed"}
    assert store.sync(new, moved_from=old).changes == {"c.md": "removed"}
    assert store.sync().changes == {}
    assert [each["missing"] for each in store.stats()["sources"]] == [False, False]
    assert {hit.document["path"] for hit in store.search(where={"private": True})} == {(new / "a.md").as_posix()}
    assert not [id_ for id_ in contents(store) if "/old/" in id_]
    assert store.check().problems == []
    with pytest.raises(InputError, match="no source was at"):
        store.sync(new, moved_from=old)


def test_a_column_keeps_the_type_of_its_first_sync(tmp_path, file_store):
    header = "id,name,price,day,code"
    shop = table(tmp_path / "a.csv", ["1,oak,12,25/2/2024,007", "2,elm,9.5,1/2/2024,12"], header)
    file_store.sync(shop)
    kept = file_store["2"]
    report = file_store.sync(table(shop, ["2,elm,9.5,1/2/2024,12", "3,ash,05,3/4/2024,5"], header))
    assert file_store["2"] == kept == {"id": "2", "name": "elm", "price": 9.5, "day": "2024-02-01", "code": "12"}
    assert file_store["3"]["day"] == "2024-04-03"
    assert any("'price'" in note and "05" in note for note in report.notes)
    file_store.sync(shop, numbers=["code"])
    assert file_store["2"]["code"] == 12


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"glob": "*.js"}, ["a.js", "node_modules/b.js"]),
        ({"glob": ["*.js", "!node_modules/"]}, ["a.js"]),
        ({"glob": "!*.js"}, ["passwords.txt"]),
        ({"glob": "node_modules/"}, ["node_modules/b.js"]),
        ({"exclude": ["*.txt", "node_modules"]}, ["a.js"]),
    ],
)
def test_globs_and_exclusions_are_read_as_git_does_and_remembered(tmp_path, file_store, options, expected):
    folder = write(tmp_path / "g", dict.fromkeys(["a.js", "node_modules/b.js", "passwords.txt"], "x"))
    file_store.sync(folder, **options)
    file_store.sync(folder)
    file_store.sync()
    assert paths(file_store) == expected


def test_a_new_exclusion_removes_what_it_names(tmp_path, file_store):
    file_store.sync(folder := write(tmp_path / "g", {"a.md": "x", "secret/b.md": "x"}))
    assert file_store.sync(folder, exclude="secret/").changes == {"secret/b.md": "removed"}
    assert file_store.sync(folder, exclude=[]).changes == {"secret/b.md": "added"}


def test_every_kind_of_ignore_file_counts_in_either_unicode_form(tmp_path, file_store):
    rules = {".gitignore": "비밀/\n*.log", ".ignore": "b.md\n!kept.log", ".git/info/exclude": "c.md"}
    names = ["a.md", "b.md", "c.md", "kept.log", "LOUD.LOG", unicodedata.normalize("NFD", "비밀/d.md")]
    file_store.sync(write(tmp_path / "g", rules | dict.fromkeys(names, "x")))
    assert paths(file_store) == ["LOUD.LOG"] * (sys.platform == "linux") + ["a.md", "kept.log"]


@pytest.mark.parametrize("chunk", [0, 60])
def test_keys_that_update_added_stay_and_those_that_the_file_loses_go(tmp_path, store, chunk):
    folder = write(tmp_path / "notes", {"a.md": "---\ndraft: true\n---\n" + BOOK})
    store.sync(folder, chunk=chunk)
    store.update((folder / "a.md").as_posix(), {"private": True, "title": "Mine"})
    for text in (BOOK * 2, "# Short"):
        store.sync(write(folder, {"a.md": text}))
        store.reindex()
        assert all(each["private"] and "draft" not in each for each in store.export())
    assert [each["title"] for each in store.export()] == ["Short"]


def test_a_file_is_filtered_sorted_and_boosted_by_when_it_was_modified(tmp_path, file_store):
    folder = write(tmp_path / "notes", {"a.md": "oak", "b.md": "oak"})
    os.utime(folder / "a.md", (86_400, 86_400))
    file_store.sync(folder)
    (old,) = file_store.search(where={"_file.modified": {"$lt": "2000-01-01"}})
    assert old.document["_file"]["modified"] == "1970-01-02T00:00:00+00:00"
    assert ids(file_store.search("oak", sort="-_file.modified"))[1] == old.id
    assert ids(file_store.search("oak", boost=Recency("_file.modified", 30)))[1] == old.id


def test_whatever_is_dropped_is_told_and_a_bad_row_keeps_its_document(cli):
    header = "id,name,price"
    assert "Not searched: price" in cli("sync", table(Path("a.csv"), ["1,a,1", "2,b,2", "3,c,3"], header)).stderr
    table(Path("a.csv"), ["1,a,1", "1,z,1", "2,b,2,oops"], header)
    cli("sync", "a.csv", status=1)
    told = cli("sync", "a.csv", "--skip-bad", "--quiet").stderr
    assert "a.csv:3: the id '1' is repeated" in told
    assert "a.csv:4: the row has 4 cells" in told
    assert len(cli("export").stdout.splitlines()) == 2
    assert cli("get", "2", "--json")["name"] == "b"


def test_no_row_is_removed_while_a_bad_one_has_no_readable_id(tmp_path, file_store):
    feed = write(tmp_path, {"a.jsonl": '{"id": 1, "a": "oak"}\n{"id": 2, "a": "elm"}\n'}) / "a.jsonl"
    file_store.sync(feed)
    feed.write_text('{"id": 1, "a": "fir"}\n{"id": 2, "a": elm}\n')
    assert file_store.sync(feed, skip_bad=True).changes == {"1": "updated"}


def test_a_table_is_mirrored_from_a_pipe(cli):
    cli("sync", "-", input="id,name\n1,oak\n2,elm\n")
    cli("sync", "-", "--id-prefix", "b", input='{"id": 1, "name": "ash"}\n')
    assert cli("sync", "-", "--json", input="id,name\n1,fir\n")["changes"] == {"1": "updated", "2": "removed"}
    assert "empty" in cli("sync", "-", input="", status=1).stderr
    assert cli("sync", "--json")["changes"] == {}
    assert cli("delete", "--folder", "-", "--json")["deleted"] == 1
    assert cli("get", "b1", "--json")["name"] == "ash"


@pytest.mark.slow
def test_an_idle_sync_reads_rows_in_proportion_to_its_sources(tmp_path, monkeypatch):
    execute, read = Transaction.execute, []

    def counting(*arguments):
        read.append(1 + len(rows := execute(*arguments)))
        return rows

    monkeypatch.setattr(Transaction, "execute", counting)
    costs = []
    for count in (6, 60):
        with SearchStore(":memory:") as store:
            for n in range(count):
                store.sync(write(tmp_path / f"{count}-{n}", {"a.md": "oak"}))
            read.clear()
            assert store.sync().unchanged == count
            costs.append(sum(read))
    assert costs[1] <= 10 * costs[0]


FILES = ["notes/a.md", "notes/b.md", "notes/work/c.md", "notes/work/d.md"]
TABLES = ["notes/work/s.csv", "t.csv"]
SOURCES = ["notes", "notes/work", *TABLES]
words = st.sampled_from(["oak", "elm", "ash"])


class Syncs(RuleBasedStateMachine):
    """The model maps each id to its owner, its text and its added keys. Paths are relative to a root that can move."""

    def __init__(self):
        super().__init__()
        self.scratch = Path(tempfile.mkdtemp()).resolve()
        self.root = write(self.scratch / "r", {"notes/work/.keep": ""})
        self.store = SearchStore(":memory:")
        self.files, self.tables, self.sources, self.model = {}, {}, set(), {}

    def teardown(self):
        self.store.close()
        shutil.rmtree(self.scratch)

    @rule(name=st.sampled_from(FILES), text=words)
    def edit(self, name, text):
        write(self.root, {name: text})
        self.files[name] = text

    @rule(name=st.sampled_from(FILES), new=st.sampled_from([*FILES, None]))
    def rename_or_delete(self, name, new):
        if name in self.files and new:
            (self.root / name).replace(self.root / new)
            self.files[new] = self.files.pop(name)
        elif self.files.pop(name, None):
            (self.root / name).unlink()

    @rule(name=st.sampled_from(TABLES), start=st.sampled_from([0, 10, 50]), count=st.integers(1, 24), text=words)
    def download(self, name, start, count, text):
        self.tables[name] = {str(n): text for n in range(start, start + count)}
        table(self.root / name, [f"{n},{text}" for n in self.tables[name]], "id,text")

    @rule(name=st.sampled_from(TABLES), left=st.sampled_from(["", "<html>503</html>", "id,text\n0,oak\n1", None]))
    def fail_to_download(self, name, left):
        if name in self.sources:
            self.tables[name] = None
            (self.root / name).unlink(missing_ok=True) if left is None else write(self.root, {name: left})

    @rule(data=st.data())
    def update(self, data):
        if self.model:
            key = data.draw(st.sampled_from(sorted(self.model)))
            self.store.update((self.root / key).as_posix() if key in FILES else key, {"private": True})
            self.model[key] = (*self.model[key][:2], True)

    @rule(source=st.sampled_from(SOURCES))
    def sync(self, source):
        options = {} if source in TABLES else {"glob": "*.md"}
        if self.follow_in_model(source):
            self.store.sync(self.root / source, **options)
        else:
            with pytest.raises(InputError):
                self.store.sync(self.root / source, **options)

    @rule()
    def sync_all(self):
        if self.sources:
            stopped = [source for source in sorted(self.sources) if not self.follow_in_model(source)]
            assert len(self.store.sync().errors) == len(stopped)

    @rule()
    def move_everything(self):
        if self.sources == {"notes", "notes/work"}:
            old, self.root = self.root, self.root.rename(f"{self.root}x")
            self.follow_in_model("notes")
            self.store.sync(self.root / "notes", moved_from=old / "notes")

    def follow_in_model(self, source):
        """Returns whether the sync goes through."""
        others = {key for key, (owner, *_) in self.model.items() if owner != source}
        own = self.model.keys() - others
        if source in TABLES:
            given = self.tables.get(source)
            if given is None or given.keys() & others:
                return False
        else:
            given = {key: text for key, text in self.files.items() if key.startswith(source) and key not in others}
        gone = own - given.keys()
        if len(gone) > 10 and len(gone) > len(own) / 2:
            return False
        self.sources.add(source)
        for key in gone:
            del self.model[key]
        for key, text in given.items():
            self.model[key] = source, text, key in own and self.model[key][2]
        return True

    @invariant()
    def agrees(self):
        stored = {
            key.removeprefix(f"{self.root.as_posix()}/"): (each["text"], each.get("private", False))
            for key, each in contents(self.store).items()
        }
        assert stored == {key: (text, private) for key, (_, text, private) in self.model.items()}


@pytest.mark.slow
def test_any_history_of_edits_failures_and_overlapping_sources_matches_a_simple_model():
    run_state_machine_as_test(Syncs, settings=settings(stateful_step_count=40))
