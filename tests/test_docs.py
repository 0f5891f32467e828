"""Runs the manual's examples, and holds the manual to the code."""

import doctest
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

from searchstore import SearchStore, limits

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
            with SearchStore("searchstore.db", read_only=True) as store:
                assert [bool(store.sql(query)) for query in block.split("\n\n")] == [True] * 10
        else:
            for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.MULTILINE):
                printed = shell(command)
                assert doctest.OutputChecker().check_output(
                    shown, printed, doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
                ), printed


def test_the_readmes_first_command_finds_english_and_korean():
    command = re.search(r"^uv run (searchstore .*)", PAGES[0].read_text("utf-8"), re.MULTILINE)[1]
    assert [line.split("\t")[0] for line in shell(command).splitlines()] == ["index", "조사", "sqlite", "색인"]


@pytest.mark.parametrize(
    ("program", "printed"),
    [
        ("shop.py", "Up to 150: {'audio': 2, 'power': 1}\nIn stock: ['Wireless headphones', 'Wireless charger']\n"),
        (
            "chat_memory.py",
            "['다음 주 금요일에 부산으로 출장을 가요', '부산에서는 해운대 근처 호텔이 좋겠어요']\n"
            '["I\'m allergic to peanuts"]\n[]\nForgot 2 messages\n',
        ),
        ("passages.py docs 'what if the process forks?'", "[upkeep.md:"),
    ],
    ids=["shop", "chat memory", "passages"],
)
def test_the_example_programs(program, printed):
    assert shell(f"{sys.executable} examples/{program}").startswith(printed)


def test_the_command_reference_is_current():
    assert Path("docs/commands.md").read_text("utf-8") == runpy.run_path("docs/generate.py")["reference"]()


def test_the_stated_limits_are_the_real_ones():
    stated = re.findall(r"\| ([\d,]+) \| `(\w+)` \|", Path("docs/limits.md").read_text("utf-8"))
    assert {name: int(value.replace(",", "")) for value, name in stated} == {
        name: getattr(limits, name) for name in dir(limits) if name.isupper()
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            assert anchor in [
                each.lower().replace(" ", "-")
                for each in re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            ]
