import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, SHOP, fill, python

from searchstore import SearchStore
from searchstore.commands import main

LINES = "".join(json.dumps(each) + "\n" for each in SHOP)


@pytest.fixture
def stocked(cli):
    cli("add", "-", "--field", "title=2", "--field", "text", input=LINES)
    return cli


def test_search_prints_json_with_readable_hangul(stocked):
    answer = stocked("search", "headphones", "--where", "price<=100", "--facet", "tags", "--json")
    assert [hit["id"] for hit in answer["hits"]] == ["a2", "a3"]
    assert answer["total"] == 2
    assert answer["facets"] == {"tags": {"audio": 2, "home": 1}}
    assert answer["hits"][0]["snippet"]["html"] == "Wired <mark>headphones</mark>"
    assert "무선 이어폰" in stocked("get", "k1").stdout


def test_a_pipe_gets_one_plain_line_a_hit_and_messages_go_elsewhere(stocked):
    result = stocked("search", "-wired headphones")
    assert [line.split("\t")[::2] for line in result.stdout.splitlines()] == [
        ["a1", "Wireless headphones"],
        ["a3", SHOP[2]["text"]],
    ]
    assert "Excluded: wired" in result.stderr
    assert len(stocked("search", "--plain", "headphones", "-wired").stdout.splitlines()) == 3
    assert "Did you mean: headphones" in stocked("search", "headphnes").stderr


def test_search_options_reach_the_library(stocked):
    def found(*arguments):
        return [hit["id"] for hit in stocked(*arguments, "--json")["hits"]]

    assert found("search", "wireless", "--weight", "title=0", "--model", "tfidf", "--limit", 1) == ["b1"]
    assert found("search", "wirless soun", "--fuzzy", "--prefix", "--match", "all") == ["a3"]
    assert found("search", "--sort", "-price", "--offset", 4) == ["b1"]
    assert found("similar", "a2", "--where", '{"tags": "home"}') == ["a3"]
    assert stocked("suggest", "wir", "--json") == ["wireless", "wired"]


def test_export_is_read_back_unchanged(stocked):
    stocked("add", "-", input=json.dumps({"id": "odd", "_id": 5, "text": "\x9b\u2028", "n": 2**62, "x": 1e-7}))
    exported = stocked("export").stdout
    stocked("add", "-", "--db", "copy.db", input=exported)
    assert stocked("export", "--db", "copy.db").stdout == exported


def test_delete_and_stats(stocked):
    assert stocked("delete", "a1", "nope", "--json", status=1) == {"deleted": 1, "missing": ["nope"]}
    assert stocked("delete", "--where", "tags=audio", "--json")["deleted"] == 2
    stats = stocked("stats", "--json")
    assert stats["documents"] == 2
    assert stats["postings"] / 2 == pytest.approx(stats["average_length"])


@pytest.mark.parametrize(
    "where", ["tags!==audio", "tgas!=audio", "price=>1", "price<1,000", "price > 1 and price < 900"]
)
def test_a_mistyped_filter_deletes_nothing(stocked, where):
    stocked("delete", "--where", where, status=1)
    assert stocked("stats", "--json")["documents"] == 5


@pytest.mark.parametrize(
    ("option", "value", "warning"),
    [
        ("--where", "prise<100", "No document has the key 'prise'. Did you mean 'price'?"),
        ("--sort", "-Price", "No document has the key 'Price'. Did you mean 'price'?"),
        ("--facet", "country", "No document has the key 'country'. Did you mean 'maker.country'?"),
        ("--where", "price<=50$", "'price' holds numbers, so it cannot be compared with '50$'."),
        ("--where", "price<=", "The filter on 'price' has no value to compare with."),
    ],
)
def test_a_mistyped_key_or_value_is_pointed_out(stocked, option, value, warning):
    stocked("add", "-", input='{"title": "Stool", "maker": {"country": "KR"}}')
    assert warning in stocked("search", "lamp", option, value).stderr


def test_a_files_hit_can_be_explained_as_it_is_printed(cli):
    Path("notes").mkdir()
    Path("notes/short.md").write_text("An oak.")
    Path("notes/long.md").write_text("# One\n\nAn oak among the elms.\n\n# Two\n\nOak, oak.\n")
    cli("sync", "notes", "--chunk", 30)
    hits = dict(line.split("\t")[:2] for line in cli("search", "oak").stdout.splitlines())
    assert sorted(hits) == ["notes/long.md:3", "notes/long.md:7", "notes/short.md:1"]
    named = {"notes/long.md": hits["notes/long.md:7"], "notes/long.md#1": hits["notes/long.md:3"]}
    for typed, score in (hits | named).items():
        assert f"{cli('explain', 'oak', typed, '--json')['score']:.4f}" == score
    assert cli("get", "notes/long.md#2", "--json")["text"].startswith("# Two")
    assert "stored as passages" in cli("explain", "ash", "notes/long.md", status=1).stderr
    assert "'absent:3'" in cli("explain", "oak", "absent:3", status=1).stderr


def test_a_bad_line_is_named_and_leaves_neither_documents_nor_settings(cli):
    Path("bad.jsonl").write_text(LINES + "{oops\n")
    assert "bad.jsonl:6: not valid JSON" in cli("add", "bad.jsonl", "--field", "title", status=1).stderr
    assert cli("stats", "--json")["documents"] == 0
    assert "bad.jsonl:6" in cli("add", "bad.jsonl", "--field", "text", "--skip-bad").stderr
    assert "reindex" in cli("init", "--field", "title", status=1).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "search x",
        "get x",
        "delete x",
        "export",
        "stats",
        "term x",
        "sql x",
        "suggest x",
        "similar x",
        "explain x y",
        "check",
        "reindex",
        "compact",
        "backup b.db",
        "copy c.db",
        "serve",
        "matrix",
    ],
)
def test_a_mistyped_db_creates_nothing(cli, arguments):
    assert "there is no store at typo.db" in cli(*arguments.split(), "--db", "typo.db", status=1).stderr
    assert not list(Path().iterdir())


def test_only_looking_creates_nothing_either(cli):
    assert [each["term"] for each in cli("analyze", "Running Wi-Fi", "--json")] == ["run", "wifi", "wi", "fi"]
    cli("sync", ".", "--dry-run")
    cli("add", "missing.csv", status=2)
    assert not list(Path().iterdir())


def test_from_uses_a_temporary_store_unless_db_is_given(cli, monkeypatch):
    Path("shop.jsonl").write_text(LINES)
    monkeypatch.setenv("SEARCHSTORE_DB", "env.db")
    assert cli("search", "--from", "shop.jsonl", "이어폰", "--json")["total"] == 1
    assert not Path("env.db").exists()
    cli("search", "--from", "shop.jsonl", "이어폰", "--db", "env.db")
    assert cli("stats", "--json")["documents"] == 5


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("search x --limt 5", 2, "--limit"),
        ("search x --where price", 1, "price<=200"),
        ("search x --b 3", 1, "from 0 to 1"),
        ("search x --model tfidf --k1 2", 1, "no parameters"),
        ("get nope", 1, "no document"),
        ("init --field a=b", 1, "title=2"),
        ("delete", 2, "either"),
        ("stats --table-prefix x_", 1, "holds no search store"),
        ("stats --table-prefix a;b", 1, "prefix"),
    ],
)
def test_bad_input_gets_one_clear_message(stocked, arguments, status, message):
    result = stocked(*arguments.split(), status=status)
    assert result.stdout == ""
    assert message in result.stderr


def test_every_command_takes_db_and_table_prefix():
    commands = [
        each for command in main.commands.values() for each in getattr(command, "commands", {"": command}).values()
    ]
    assert all({"db", "table_prefix"} <= {param.name for param in command.params} for command in commands)


def on_a_terminal(*arguments):
    ours, theirs = os.openpty()
    subprocess.run(
        [sys.executable, ROOT / "cli.py", *arguments],
        stdout=theirs,
        stderr=theirs,
        check=True,
        env=os.environ | {"TQDM_NCOLS": "80", "TQDM_NROWS": "20"},
    )
    os.close(theirs)
    shown = os.read(ours, 100_000).decode()
    os.close(ours)
    return shown


@pytest.mark.slow
def test_a_terminal_heads_a_hit_with_its_name(cli):
    cli("add", "-", input='{"id": 1, "Name": "Headphones", "brand": "Bose"}')
    assert "Headphones" in on_a_terminal("search", "bose")


@pytest.mark.slow
def test_a_terminal_gets_progress_and_highlights_but_no_stored_control_characters(cli):
    Path("x.jsonl").write_text(json.dumps({"id": "\x1b[2J", "title": "\x1b]0;x\x07", "text": "an otter \x1b[31m\x9b"}))
    assert "documents/s" in on_a_terminal("add", "x.jsonl")
    shown = (
        on_a_terminal("search", "otter") + on_a_terminal("sql", "SELECT key FROM documents") + on_a_terminal("export")
    )
    assert "\x1b[33m\x1b[1motter" in shown
    assert not [each for each in ("\x1b[2J", "\x1b]", "\x07", "\x1b[31m", "\x9b") if each in shown]


def test_a_search_imports_nothing_heavy(stocked):
    code = (
        "import sys, searchstore.commands as c; c.main(['search', 'lamp'], standalone_mode=False); print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {
        "alembic",
        "yaml",
        "tqdm",
        "psycopg",
        "fastapi",
        "matplotlib",
        "sqlalchemy.orm",
    } & {*modules}


def test_a_missing_extra_gets_its_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    Path("x.xlsx").write_text("x")
    assert "pip install 'searchstore[files]'" in cli("add", "x.xlsx", status=1).stderr


def test_dash_n_limits_the_hits_and_still_excludes_words(cli):
    with SearchStore("searchstore.db") as store:
        fill(store, "oak", "oak n", "oak 2 nail")
    assert len(cli("search", "oak", "-n", 2, "--json")["hits"]) == 2
    assert len(cli("search", "oak", "-nail", "--json")["hits"]) == 2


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
