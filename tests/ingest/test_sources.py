"""A real documents folder, a changing table and a live feed."""

import json
import random
import signal
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from email.message import EmailMessage
from pathlib import Path

import docx
import hwpx
import openpyxl
import pptx
import pytest
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from support import ids, posix_only, python
from support.folders import eventually, paths, write

from searchstore import InputError, SearchStore
from searchstore.documents import record
from searchstore.index.write import Origin

ODT = """<office:document-content xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0"
xmlns:text="urn:oasis:names:tc:opendocument:xmlns:text:1.0"><office:body><office:text><text:p>birch</text:p>
</office:text></office:body></office:document-content>"""
EPUB = {
    "mimetype": "application/epub+zip",
    "META-INF/container.xml": '<container><rootfiles><rootfile full-path="book.opf"/></rootfiles></container>',
    "book.opf": '<package><metadata/><manifest><item id="a" href="a.xhtml" media-type="application/xhtml+xml"/>'
    '</manifest><spine><itemref idref="a"/></spine></package>',
    "a.xhtml": "<html><body><p>cedar</p></body></html>",
}


@pytest.fixture
def office(tmp_path):
    cell = {
        "cell_type": "code",
        "source": ["larch()"],
        "outputs": [{"output_type": "display_data", "data": {"image/png": "iVBORw0K" * 9}}],
    }
    folder = write(
        tmp_path / "office", {"a.rtf": r"{\rtf1 maple}", "a.ipynb": json.dumps({"cells": [cell], "nbformat": 4})}
    )
    letter, deck, book, mail, hangul = (
        docx.Document(),
        pptx.Presentation(),
        openpyxl.Workbook(),
        EmailMessage(),
        hwpx.HwpxDocument.new(),
    )
    letter.add_paragraph("walnut")
    letter.save(folder / "a.docx")
    for text in ("first", "", "poplar"):
        deck.slides.add_slide(deck.slide_layouts[1]).shapes.title.text = text
    deck.save(folder / "a.pptx")
    book.active.append(["spruce", 1])
    book.save(folder / "a.xlsx")
    mail.set_content("willow 버드나무", cte="base64")
    (folder / "a.eml").write_bytes(bytes(mail))
    hangul.add_paragraph("소나무를 심었다")
    hangul.save_to_path(folder / "a.hwpx")
    for name, members in (("a.odt", {"content.xml": ODT}), ("a.epub", EPUB)):
        with zipfile.ZipFile(folder / name, "w") as archive:
            for member in members.items():
                archive.writestr(*member)
    with PdfPages(folder / "Kyoto.pdf", metadata={"Title": "Microsoft Word - Document1"}) as pdf:
        for text in ("the first page of it", "aspen on the second"):
            (figure := Figure()).text(0.1, 0.5, text)
            pdf.savefig(figure)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("chunk", [0, 12])
def test_each_format_is_found_at_its_place(office, file_store, chunk):
    report = file_store.sync(office, chunk=chunk)
    assert report.added == 10
    assert report.errors == []
    assert report.skipped == {}
    found = {
        hit.document["_file"]["name"]: str(hit.place())
        for word in "walnut poplar spruce willow 소나무 birch cedar maple larch aspen".split()
        for hit in file_store.search(word, limit=1)
    }
    assert found == dict.fromkeys(paths(file_store), "None") | {"a.pptx": "slide 3", "Kyoto.pdf": "page 2"}
    assert file_store.search("kyoto")[0].document["title"] == "Kyoto"
    assert not file_store.sql("SELECT term FROM terms WHERE term LIKE '%ivbor%'")


def test_what_is_skipped_is_counted_and_listed_and_an_unreadable_file_fails_the_command(cli, tmp_path):
    write(
        Path("notes"),
        {"Kyoto.md": "## Trips", ".env": "x", "a.png": b"\x89PNG\0\0", "x.log": "x", ".gitignore": "*.log"},
    )
    Path("notes/out").symlink_to(write(tmp_path / "outside", {"a.md": "x"}))
    assert (
        "Skipped: 2 hidden, 1 linked from outside the folder, 1 in .gitignore, 1 not text"
        in cli("sync", "notes").stderr
    )
    assert "skipped a.png (not text)" in cli("sync", "notes", "--list-skipped").stdout
    assert cli("sync", "--quiet").output == ""
    assert cli("search", "kyoto", "--json")["total"] == 1
    write(Path("notes"), {"bad.pdf": "no"})
    assert "bad.pdf: not a readable PDF" in cli("sync", "--quiet", status=1).stderr


def test_a_missing_extra_is_one_message(tmp_path, file_store, monkeypatch):
    monkeypatch.setitem(sys.modules, "xberg", None)
    report = file_store.sync(write(tmp_path / "notes", {"a.docx": "x", "b.docx": "x", "c.md": "x"}))
    assert len(report.errors) == 1
    assert report.skipped == {"in need of an extra": ["a.docx", "b.docx"]}
    assert report.added == 1
    assert "searchstore[files]" in report.errors[0]


@pytest.mark.parametrize("seed", range(12))
def test_gitignore_is_read_as_git_reads_it(tmp_path, seed):
    patterns = [
        "*",
        "!*/",
        "!*.md",
        "d/**",
        "!d/keep.md",
        "[z-a]",
        "d/",
        "/a.md",
        "**/e",
        "*.txt ",
        "d/*/b.md",
        "!e",
        "d/**/b.md",
    ]
    chosen = {0: patterns[:3], 1: patterns[3:5], 2: patterns[5:6]}.get(seed) or random.Random(seed).sample(patterns, 3)
    names = ["a.md", "c.txt", "d/keep.md", "d/a.md", "d/e/b.md", "d/e/c.txt", "f/d", "f/e/a.md"]
    folder = write(tmp_path / "notes", dict.fromkeys(names, "x") | {".gitignore": "\n".join(chosen)})
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    listed = subprocess.check_output(
        ["git", "ls-files", "-o", "--exclude-per-directory=.gitignore"], cwd=folder, text=True
    )
    with SearchStore(":memory:") as store:
        store.sync(folder)
        assert paths(store) == sorted(set(listed.split()) - {".gitignore"})


@pytest.mark.parametrize("fields", [None, ["title", "text"]])
def test_a_passage_carries_the_headings_above_it_and_its_neighbours(fields):
    text = "# Kyoto\n\n## Food\n\nRamen is good.\n\n```\n# comment\n```\n\nTofu is good too.\n\n## Sights\n\nTemples."
    with SearchStore(":memory:", fields) as store:
        store.add({"id": "a", "text": text}, chunk=40)
        hit = store.search("kyoto food tofu", match="all")[0]
        assert hit.document["_passage"]["headings"] == ["Kyoto", "Food"]
        assert hit.context(0, 0) == hit.document["text"]
        assert hit.context(9, 9) == text
        assert store.check().problems == []


def test_a_source_that_is_merely_missing_keeps_its_documents(tmp_path, file_store):
    file_store.sync(write(tmp_path / "drive", {"README.md": "oak"}))
    (tmp_path / "drive").rename(tmp_path / "unplugged")
    file_store.sync(write(tmp_path / "other", {"README.md": "elm tree"}))
    report = file_store.sync()
    assert len(file_store) == 2
    assert report.unchanged == 1
    assert len(report.errors) == 1


def test_a_table_is_mirrored_and_its_unchanged_rows_are_not_rewritten(tmp_path, store):
    table = write(tmp_path, {"shop.csv": "sku,name\n1,oak\n2,elm\n3,ash\n"}) / "shop.csv"
    assert store.sync(table, id="sku").added == 3
    assert store.sync().unchanged == 3
    before = store.sql("SELECT id FROM documents WHERE key = '1'")
    table.write_text("sku,name\n4,yew\n1,oak\n2,fir\n")
    assert store.sync(table).changes == {"4": "added", "2": "updated", "3": "removed"}
    assert store.sql("SELECT id FROM documents WHERE key = '1'") == before
    store.delete("1")
    assert store.sync().changes == {f"{table}:1": "added"}
    table.write_text("sku,name\n5,a,b\n")
    with pytest.raises(InputError, match="shop.csv:2"):
        store.sync(table)
    assert len(store) == 3
    assert store.check().problems == []


def test_add_says_what_it_did(cli):
    cli("add", "-", input='{"id": 1, "name": "oak"}')
    told = cli("add", "-", input='{"id": 1, "name": "elm", "price": 3}\n{"id": 2, "name": "ash"}').stderr
    assert told == "Added 2 documents.\n1 new, 1 replaced. Searched: name. Not searched: price.\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "head", "row"),
    [("app.log", "", "oak fell\n"), ("a.csv", "name,n\n", "oak,1\n"), ("a.jsonl", "", '{"a": "oak"}\n')],
)
def test_a_growing_file_is_followed_through_half_lines_and_rotation(tmp_path, file_store, name, head, row):
    file, stop = write(tmp_path, {name: head + row + row[:2]}) / name, threading.Event()
    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(file_store.follow, file, stop=stop)
        try:
            eventually(lambda: len(file_store) == 1)
            with file.open("a") as growing:
                growing.write(row[2:])
            eventually(lambda: len(file_store) == 2)
            file.rename(tmp_path / "rotated")
            file.write_text(row)
            eventually(lambda: len(file_store) == 3)
        finally:
            stop.set()
    assert following.result().new == len(file_store.search("oak")) == 3


def test_a_followed_table_takes_its_delimiter_as_an_added_one_does(tmp_path, file_store):
    file, stop = write(tmp_path, {"stock.csv": "id\ttext\n1\toak, elm\n"}) / "stock.csv", threading.Event()
    stop.set()
    with pytest.raises(InputError, match="one character"):
        file_store.follow(file, stop=stop, delimiter="||")
    file_store.follow(file, stop=stop, delimiter="tab")
    assert file_store["1"]["text"] == "oak, elm"


@pytest.mark.slow
@pytest.mark.parametrize("command", [["add", "-", "--follow"], ["sync", "notes", "--watch"]])
@posix_only
def test_a_command_that_goes_on_holds_no_lock_and_keeps_its_work_on_ctrl_c(tmp_path, command):
    write(tmp_path, {"notes/a.md": "elm"})
    with SearchStore(tmp_path / "x.db", timeout=5) as store:
        # A test run that was started in the background passes on that it ignores Ctrl-C.
        code = "import signal, searchstore.__main__ as m; signal.signal(2, signal.default_int_handler); m.run()"
        process = python(code, *command, "--db", "x.db", cwd=tmp_path, stdin=-1)
        try:
            print("elm", file=process.stdin, flush=True)
            eventually(lambda: store.search("elm"))
            store.add({"id": "beside", "text": "ash"})
            print("oak", file=process.stdin, flush=True)
            write(tmp_path, {"notes/b.md": "oak"})
            eventually(lambda: store.search("oak"))
            process.send_signal(signal.SIGINT)
            process.wait(20)
        finally:
            process.kill()
            errors = process.communicate()[1]
        assert "Traceback" not in errors
        assert len(ids(store.search("elm oak ash"))) == 3


def test_postscript_is_skipped_as_no_text(tmp_path, file_store):
    folder = write(tmp_path / "notes", {"a.ps": "%!PS-Adobe-3.0\n72 72 moveto (oak) show\n", "b.txt": "oak"})
    assert file_store.sync(folder).skipped == {"not text": ["a.ps"]}
    assert paths(file_store) == ["b.txt"]


def test_a_file_that_the_first_release_synced_is_read_again_once_and_then_found_by_its_name(tmp_path, file_store):
    file = write(tmp_path / "notes", {"Kyoto.md": "## Trips"}) / "Kyoto.md"
    state, path = file.stat(), str(file)
    old = {"id": path, "path": path, "_file": {"name": "Kyoto.md"}, "title": "Trips", "text": "## Trips"}
    stamp = f"{state.st_size}:{state.st_mtime_ns}:{state.st_ctime_ns}:0"
    with file_store._writing() as writer:
        writer.put(path, [record(old)], Origin(str(file.parent), stamp))
    assert not file_store.search("kyoto")
    assert file_store.sync(file.parent).updated == 1
    assert file_store.sync().unchanged == 1
    assert ids(file_store.search("kyoto")) == [path]
