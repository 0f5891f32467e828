"""The kernel gives the same results compiled and as plain Python, and survives any damage to a block."""

import ast
import os
import re
import shutil
import subprocess
import sys
from array import array
from collections import Counter
from contextlib import suppress
from itertools import accumulate, chain

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT

from searchstore import DatabaseError, SearchStore
from searchstore.index.write.vocabulary import Numbering
from searchstore.kernel import IS_COMPILED, blocks, term_lists
from searchstore.kernel.characters import is_plain
from searchstore.kernel.cursors import Listed
from searchstore.kernel.lexemes import Lexemes
from searchstore.kernel.spellings import Spellings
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
    docs = [entry.doc for entry in entries_in(data)]
    assert entries.size == len(docs)
    assert list(Listed(entries).collect()) == sorted(set(docs))


@given(st.lists(st.binary(max_size=30) | st.none(), max_size=4))
def test_lists_that_share_an_array_are_decoded_as_each_alone_is(tails):
    sound = b"\xc5\x01\0\0\0\x01\x01\0" + b"\x05\x02\x01\x01\0" * 3
    datas = [sound, *(tail and sound + tail for tail in tails), sound]
    rows = [(str(n), n, 0, data) for n, data in enumerate(datas)]
    together = {}
    try:
        alone = [blocks.PostingList(0, 0, data or b"") for data in datas]
    except blocks.DamagedBlockError:
        with pytest.raises(blocks.DamagedBlockError):
            blocks.decode_lists(rows, together)
        return
    blocks.decode_lists(rows, together)
    assert [Listed(each).collect() for each in together.values()] == [Listed(each).collect() for each in alone]
    assert [each.is_read for each in together.values()] == [data is not None for data in datas]


def test_a_list_that_has_lost_its_blocks_is_reported(file_store):
    file_store.add({"text": "oak"})
    with file_store._unscoped.writing() as transaction:
        transaction.execute("DELETE FROM blocks")
    with pytest.raises(DatabaseError, match="damaged"):
        file_store.search("oak")


@given(st.text("abAB12-é٣", max_size=7))
def test_a_plain_word_is_in_one_case_or_capitalized_or_a_number(text):
    assert is_plain(text, 5) == bool(re.fullmatch("[A-Za-z][a-z]{0,4}|[A-Z]{1,5}|[0-9]{1,5}", text))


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


def edit_distance(a, b):
    """With a swap of two neighbours as one edit."""
    if not a or not b:
        return len(a + b)
    ways = [edit_distance(a[1:], b) + 1, edit_distance(a, b[1:]) + 1, edit_distance(a[1:], b[1:]) + (a[0] != b[0])]
    if len(a) > 1 and a[:2] == b[:2][::-1]:
        ways.append(edit_distance(a[2:], b[2:]) + 1)
    return min(ways)


@given(st.lists(st.text("ab책", max_size=5), min_size=1, max_size=30), st.text("ab책", max_size=4), st.integers(1, 2))
def test_walking_the_spellings_finds_what_comparing_each_would(words, typed, edits):
    words.sort()
    spellings = Spellings("\n".join(words))
    distances = {n: edit_distance(word, typed) for n, word in enumerate(words)}
    assert spellings.near(typed, edits) == {n: each for n, each in distances.items() if each <= edits}
    beginning = [n for n, word in enumerate(words) if any(edit_distance(word[:end], typed) <= 1 for end in range(6))]
    assert list(spellings.beginning_near(typed)) == beginning


@given(st.lists(st.sets(st.integers(1, 2**31 - 1)).map(sorted)))
def test_term_lists_come_back_as_they_were_packed(lists):
    ids = array("i", chain(*lists))
    cuts = array("q", [0, *accumulate(map(len, lists))])
    assert [term_lists.unpack_terms(bytes(each)) for each in term_lists.pack_terms(ids, cuts)] == lists
    assert list(term_lists.unpack_words([*map(bytes, term_lists.pack_words(ids, cuts))])) == list(ids)


def test_no_name_is_defined_in_two_of_the_files_that_are_compiled_as_one():
    names = Counter()
    for path in (ROOT / "searchstore/kernel").glob("[a-z]*.py"):
        for node in ast.parse(path.read_text("utf-8")).body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                names[node.name] += 1
            elif isinstance(node, ast.Assign):
                names[node.targets[0].id] += 1
    assert "find" in names
    assert [name for name, count in names.items() if count > 1] == []
