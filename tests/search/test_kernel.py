"""The kernel gives the same results compiled and as plain Python, and survives any damage to a block."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT

from searchstore import DatabaseError, SearchStore
from searchstore.index.write.vocabulary import Numbering
from searchstore.kernel import IS_COMPILED, blocks
from searchstore.kernel.lexemes import Lexemes
from searchstore.maintenance.packed import entries_in

FIELDS = {f"field{n}": 1 for n in range(20)}


def varied_store():
    """It has entries of every size: late fields, high tfs, far positions and compounds."""
    store = SearchStore(":memory:", FIELDS)
    texts = ["wifi oak", "wi-fi " * 5 + "oak", "elm " * 9_000 + "wifi oak", "wifi " * 300]
    store.add_many({"id": n, f"field{n % 20}": texts[n % 4], "field19": "oak wifi"} for n in range(12))
    return store


def test_an_install_with_a_compiler_compiles_the_kernel(file_store):
    assert file_store.stats()["kernel"] == ("compiled" if IS_COMPILED else "plain Python")
    if os.environ.get("CI"):
        assert IS_COMPILED


@pytest.mark.slow
@pytest.mark.skipif(not IS_COMPILED, reason="the other tests have run it so already")
def test_the_oracle_holds_for_the_kernel_as_plain_python(tmp_path):
    for name in ("searchstore", "migrations", "tests"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("*.so", "*.pyd"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    code = "import sys, pytest, searchstore.kernel as k; assert not k.IS_COMPILED; sys.exit(pytest.main(sys.argv[1:]))"
    tests = [
        "tests/search/test_oracle.py",
        "tests/search/test_phrases.py",
        "tests/search/test_kernel.py",
        "-k",
        "not postgres",
    ]
    environment = os.environ | {"CI": "", "PYTEST_ADDOPTS": "", "PYTHONPATH": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", code, *tests], cwd=tmp_path, env=environment, capture_output=True)
    assert done.returncode == 0, done.stdout.decode()[-3_000:]


def test_entries_of_every_size_are_written_and_taken_out_exactly():
    with varied_store() as store:
        store.delete_many([1, 2, 7])
        assert store.check().problems == []
        for query in ("wifi oak", '"wi fi oak"', "field18:elm wifi"):
            assert store.search(query, syntax=True, limit=3) == store.search(
                query, syntax=True, limit=3, exhaustive=True
            )


@settings(max_examples=10 * settings().max_examples)
@given(st.binary(max_size=60))
def test_any_bytes_are_refused_or_decoded_as_the_format_says(data):
    data = b"\xc5\x01\0\0\0\x01\x01\0" + data
    try:
        entries = blocks.PostingList(0, 0, data)
    except blocks.DamagedBlockError:
        return
    assert entries.as_list() == [entry.doc for entry in entries_in(data)]


@pytest.mark.slow
def test_a_damaged_block_is_an_error_or_a_wrong_answer_but_never_a_crash():
    with varied_store() as store:
        blocks_of_wifi = "FROM blocks WHERE id >> 32 = (SELECT id FROM terms WHERE term = 'wifi')"
        (id_, sound), *_ = store.sql(f"SELECT id, entries {blocks_of_wifi}")
        refused = 0
        for at in range(60):
            for byte in (0, 0x3F, 0xFF):
                with store._unscoped.writing() as transaction:
                    damaged = sound[:at] + bytes([byte]) + sound[at + 1 :]
                    transaction.execute(
                        "UPDATE blocks SET entries = :data WHERE id = :id", {"data": damaged, "id": id_}
                    )
                    transaction.execute("UPDATE store SET version = version + 1")
                try:
                    store.search('"wifi oak" OR wifi', syntax=True)
                except DatabaseError:
                    refused += 1
                with suppress(DatabaseError, ZeroDivisionError), store.transaction():
                    store.delete(0)
                    raise ZeroDivisionError
        assert refused


@given(st.lists(st.text("ab책", min_size=1, max_size=3) | st.text("ab", min_size=7, max_size=10), max_size=60))
def test_lexemes_are_numbered_as_a_dict_alone_would(words):
    lexemes = [word.encode() for word in [*words, "\0"]] * 200
    expected = Numbering({b"\0": 0}).numbers_of(lexemes)
    assert list(Lexemes(Numbering({b"\0": 0})).number(b"  ".join(lexemes))) == expected
