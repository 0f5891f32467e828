"""Runs the manual's examples, and holds the manual to the code."""

import doctest
import os
import re
import runpy
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

from searchstore import BM25, SearchStore, limits

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCKS = re.compile(r"^```(console|pycon|sql)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    for folder in ("examples", "docs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def shell(command):
    if "sqlite3" in command and not shutil.which("sqlite3"):
        pytest.skip("there is no sqlite3 shell")
    return subprocess.run(
        command, shell=True, check=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ).stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCKS.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_the_examples_print_what_the_page_shows(page):
    names = {"__name__": "example"}
    for kind, block in BLOCKS.findall(page.read_text("utf-8")):
        if kind == "pycon":
            test = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), 0)
            assert not doctest.DocTestRunner().run(test, clear_globs=False).failed
            names = test.globs
        elif kind == "sql":
            for query in block.split("\n\n"):
                if not query.startswith("INSERT"):  # The upsert has a test of its own.
                    with SearchStore("searchstore.db", read_only=True) as store:
                        assert store.sql(query), query
        else:
            for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.MULTILINE):
                printed = shell(command)
                assert doctest.OutputChecker().check_output(
                    shown, printed, doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
                ), printed


def architecture_sql():
    return [block for kind, block in BLOCKS.findall(Path("docs/architecture.md").read_text("utf-8")) if kind == "sql"]


def test_the_ten_lines_of_bm25_rank_as_the_store_does(store):
    _, query = architecture_sql()
    store.add_files("examples/products.csv")
    store.add({"id": "in two fields", "title": "Sound", "text": "Sound upon sound"})
    hits = store.search("wireless sound", model=BM25())
    assert len(query.splitlines()) == 10
    assert len(hits) == 5
    assert [tuple(row) for row in store.sql(query)] == [(hit.id, pytest.approx(hit.score)) for hit in hits]


def test_the_df_upsert_is_the_one_that_a_write_runs(monkeypatch):
    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(statements.append)
        return connection

    statements, connect = [], sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", traced)
    with SearchStore("x.db") as store:
        store.add({"text": "oak"})
    shown = " ".join(architecture_sql()[0].replace("?, ?, ?", "1,'oak',1").split())
    assert shown in [each.replace('"', "").replace(" OR FAIL", "") for each in statements]


def test_the_architecture_page_names_only_files_that_exist():
    named = re.findall(r"`([\w/]+(?:\.py|/))`", Path("docs/architecture.md").read_text("utf-8"))
    present = [
        f"{path}{'/' * path.is_dir()}"
        for folder in ("searchstore", "tests", "migrations")
        for path in (ROOT / folder, *(ROOT / folder).rglob("*"))
    ]
    assert named and not [name for name in named if not any(path.endswith(f"/{name}") for path in present)]


@pytest.mark.slow
def test_the_readmes_first_command_finds_english_and_korean():
    command = re.search(r"^uv run (searchstore .*)", PAGES[0].read_text("utf-8"), re.MULTILINE)[1]
    assert [line.split("\t")[0] for line in shell(command).splitlines()] == ["index", "조사", "sqlite", "색인"]


@pytest.mark.slow
def test_the_passages_example():
    assert shell(f"{sys.executable} examples/passages.py docs 'what if the process forks?'").startswith("[upkeep.md:")


def test_the_command_reference_is_current():
    assert Path("docs/commands.md").read_text("utf-8") == runpy.run_path("docs/generate.py")["reference"]()


def test_the_api_reference_is_current():
    assert Path("docs/api.md").read_text("utf-8") == runpy.run_path("docs/generate.py")["api"]()


def test_the_exit_statuses_are_those_of_the_reference(cli):
    cli("add", "examples/products.csv")
    for arguments, status in ((["search", "zeppelin"], 0), (["get", "missing"], 1), (["search", "--nonsense"], 2)):
        assert cli(*arguments, status=status).exit_code == status


def test_the_stated_limits_are_the_real_ones():
    stated = re.findall(r"\| ([\d,]+) \| `(\w+)` \|", Path("docs/limits.md").read_text("utf-8"))
    assert {name: int(value.replace(",", "")) for value, name in stated} == {
        name: getattr(limits, name) for name in dir(limits) if name.isupper()
    }


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            assert anchor in [
                each.lower().replace(",", "").replace(" ", "-")
                for each in re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            ]
