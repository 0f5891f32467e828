"""A followed file gives each line once, through rotation and truncation."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from support.folders import eventually

pytestmark = pytest.mark.slow


@contextmanager
def following(store, file):
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(store.follow, file, stop=stop)
        try:
            eventually(lambda: len(store))
            yield outcome
        finally:
            stop.set()
    outcome.result()


def texts(store):
    return sorted(each["text"] for each in store.export())


@pytest.mark.parametrize("rotate", [True, False])
def test_each_file_is_read_from_its_own_header(tmp_path, file_store, rotate):
    file = tmp_path / "a.csv"
    file.write_text("text,n\noak,1\n")
    with following(file_store, file):
        if rotate:
            file.rename(tmp_path / "old")
        file.write_text("n,text\n2,elm\n3,ash\n")  # It is at once longer than it was.
    assert texts(file_store) == ["ash", "elm", "oak"]


def test_half_a_line_does_not_join_the_next_file(tmp_path, file_store):
    file = tmp_path / "a.jsonl"
    file.write_text('{"text": "oak"}\n{"text": "el')
    with following(file_store, file) as outcome:
        file.rename(tmp_path / "old")
        file.write_text('{"text": "ash"}\n')
    assert texts(file_store) == ["ash", "oak"]
    assert "a.jsonl:2: skipped half a line" in outcome.result().notes[0]


def test_late_lines_of_a_rotated_file_are_kept_and_following_again_doubles_none(tmp_path, file_store):
    file = tmp_path / "a.log"
    file.write_text("beat\n")
    with following(file_store, file):
        old = file.rename(tmp_path / "old")
        file.touch()
        for word in ("elm", "fir"):
            with old.open("a") as late:
                late.write(f"{word}\n")
            eventually(lambda word=word: file_store.search(word))
        file.write_text("beat\nash\n")
    with following(file_store, file):
        pass
    assert texts(file_store) == ["ash", "beat", "beat", "elm", "fir"]
