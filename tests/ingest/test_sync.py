import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ids, posix_only
from support.folders import BOOK, paths, write

from searchstore import DocumentError, InputError, SearchStore, limits
from searchstore.headings import headings_of
from searchstore.passages import split


def test_sync_adds_replaces_and_removes_only_its_own(tmp_path, store):
    first = write(tmp_path / "notes", {"README.md": "oak", "a.txt": "elm", "deep/b.md": "ash"})
    store.add({"id": "by hand", "text": "oak"})
    assert store.sync(first).added == 3
    assert store.sync(write(tmp_path / "notes2", {"README.md": "oak"})).added == 1
    write(first, {"a.txt": "fir", "new.md": "yew"})
    shutil.rmtree(first / "deep")
    planned = store.sync(first, dry_run=True)
    assert planned.changes == {"a.txt": "updated", "new.md": "added", "deep/b.md": "removed"}
    assert store.search("elm")
    assert store.sync(first).changes == planned.changes
    assert planned.unchanged == 1
    assert len(store.search("oak")) == 3
    assert len(store.search("elm ash")) == 0
    assert len(store) == 5


@posix_only
def test_unchanged_files_are_not_read_but_a_disguised_change_is(tmp_path, file_store, monkeypatch):
    folder = write(tmp_path / "notes", {"a.md": "oak"})
    file_store.sync(folder)
    file_store.reindex()
    with monkeypatch.context() as patched:
        patched.setattr("searchstore.ingest.folders.read_whole", None)
        assert file_store.sync(folder).unchanged == 1
    before = (folder / "a.md").stat()
    write(folder, {"a.md": "elm"})
    os.utime(folder / "a.md", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file_store.sync(folder).updated == 1
    file_store.delete_where({"_file.name": "a.md"})
    assert file_store.sync(folder).added == 1


@posix_only
def test_sync_skips_the_ignored_the_hidden_the_binary_and_itself(tmp_path):
    outside = write(tmp_path / "outside", {"secret.md": "x"})
    files = {
        ".gitignore": "*.log\nbuild/\n",
        "sub/.gitignore": "!keep.log\n",
        "logo.png": b"\x89PNG\0\0",
        "wide.txt": "x".encode("utf-16"),
    }
    names = ["a.md", "x.log", "sub/keep.log", "sub/x.log", "build/b.md", ".env", ".git/c.md"]
    folder = write(tmp_path / "notes", files | dict.fromkeys(names, "x"))
    (folder / "link.md").symlink_to(outside / "secret.md")
    (folder / "loop").symlink_to(folder)
    os.mkfifo(folder / "pipe")
    with SearchStore(folder / "store.db") as store:
        assert store.sync(folder).errors == []
        assert paths(store) == ["a.md", "sub/keep.log", "wide.txt"]
        with pytest.raises(InputError, match="own file"):
            store.add_files(folder / "store.db")
    with SearchStore(":memory:") as store:
        store.sync(folder / "sub")
        assert paths(store) == ["keep.log"]


def test_a_glob_narrows_a_sync_and_removes_nothing_outside_it(tmp_path, file_store):
    folder = write(tmp_path / "notes", {"a.md": "x", "deep/b.md": "x", "c.txt": "x"})
    assert file_store.sync(folder, glob="*.md").added == 2
    assert file_store.sync(folder, glob=["*.txt"]).changes == {"c.txt": "added"}


def test_what_cannot_be_read_is_reported_and_keeps_its_documents(tmp_path, file_store):
    folder = write(tmp_path / "notes", {"a.md": "oak"})
    file_store.sync(folder)
    report = file_store.sync(write(folder, {"a.md": "a\0b", "b.pdf": "no pdf"}))
    assert len(report.errors) == 2
    assert report.changes == {}
    assert len(file_store.search("oak")) == 1
    shutil.rmtree(folder)
    with pytest.raises(InputError, match="not a folder"):
        file_store.sync(folder)
    assert len(file_store) == 1


def test_hits_show_the_path_and_the_line(cli):
    write(Path("notes"), {"sea.md": "---\ntags: [sea]\n---\n" + BOOK})
    for chunk in ([], ["--chunk", 60]):
        assert cli("search", "--from", "notes", "dive", "--where", "tags=sea", *chunk).stdout.startswith(
            f"notes{os.sep}sea.md:12\t"
        )
    assert not Path("searchstore.db").exists()


def test_files_of_one_name_stay_apart_and_their_paths_are_not_searched(tmp_path, file_store):
    for name in ("first", "second"):
        file_store.sync(write(tmp_path / name, {"README.md": BOOK}), chunk=60)
    assert len(file_store.search("otters", collapse="path")) == 2
    assert len(file_store.search("first md")) == 0


def test_a_folder_stays_split_as_it_was_until_told_otherwise(cli):
    write(Path("notes"), {"sea.md": BOOK})
    cli("sync", "notes", "--chunk", 60)
    assert cli("sync", "notes", "--json")["unchanged"] == 1
    assert "sea.md#1" in cli("get", "notes/sea.md", status=1).stderr
    assert cli("sync", "notes", "--chunk", 0, "--json")["updated"] == 1
    assert cli("get", "notes/sea.md", "--json")["text"] == BOOK


@pytest.mark.parametrize("together", [False, True])
def test_a_passage_never_replaces_a_document_that_has_its_id(file_store, together):
    mine = {"id": "book#2", "text": "mine"}
    file_store.add_many([] if together else [mine])
    with pytest.raises(DocumentError, match="book#2"):
        file_store.add_many([mine] * together + [{"id": "book", "text": BOOK}], chunk=60)


def test_passages_know_their_source_and_go_with_it(store):
    store.add_many([{"id": "book", "text": BOOK, "lang": "en"}, {"id": "short", "text": "Otters play."}], chunk=60)
    passages = [each for each in store.export() if each["_passage"]["source"] == "book"]
    assert all(
        BOOK[each["_passage"]["start"] : each["_passage"]["end"]] == each["text"] and each["lang"] == "en"
        for each in passages
    )
    assert passages[0]["text"] == "# One\n\nOtters swim. They eat urchins.\n\nOtters sleep."
    assert passages[1]["text"] == "# Two\n\nSeals bask all day. Seals bask all day."
    assert sorted(ids(store.search("otters", collapse="_passage.source"))) == ["book#1", "short"]
    with SearchStore(":memory:") as again:
        again.add_many(store.export(), chunk=60)
        assert list(again.export()) == list(store.export())
        assert again.delete("book") and len(again) == 1
    store.add_many([{"id": "book", "text": BOOK * 2}, {"id": "book", "text": "Gone. " * 15}], chunk=60)
    assert ids(store.search(sort="id")) == ["book#1", "book#2", "short"]
    store.add({"id": "book", "text": "whole"})
    assert ids(store.search(sort="id")) == ["book", "short"]
    assert store.check().problems == []


@given(
    st.lists(st.sampled_from(["# H\n", "\n", "\n\n", "word ", "end. ", "끝。", "x" * 30, "===\n"]), max_size=60).map(
        "".join
    ),
    st.integers(1, 80),
)
def test_passages_fit_and_lose_nothing(text, size):
    spans = list(split(text, size, headings_of(text)))
    assert all(0 < end - start <= size for start, end in spans)
    assert "".join("".join(text[start:end].split()) for start, end in spans) == "".join(text.split())


def test_a_moved_folder_can_be_deleted(tmp_path, cli):
    write(tmp_path, {"notes/a.md": BOOK, "notes/work/b.md": "elm", "notes2/c.md": "fir"})
    for folder in ("notes", "notes/work", "notes2"):
        cli("sync", folder, "--chunk", 50)
    shutil.rmtree(tmp_path / "notes")
    assert cli("delete", "--folder", "notes", "--json")["deleted"] == 2
    assert cli("stats", "--json")["documents"] == 1


def test_a_file_past_the_limit_on_paired_characters_does_not_stop_the_others(file_store, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PAIRED_CHARACTERS", 100)
    write(tmp_path, {"notes/novel.txt": "满纸荒唐言" * 30, "notes/short.txt": "oak"})
    (error,) = file_store.sync(tmp_path / "notes").errors
    assert "novel.txt" in error
    assert "chunk" in error
    assert len(file_store) == 1
