"""Counts strings on disk, so that memory does not grow with the size of a file."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from searchstore.errors import InputError

_IN_MEMORY = 300_000


@contextmanager
def tally() -> Iterator[Callable[[str], int]]:
    """A function that returns how many times it has now been given a string."""
    recent: dict[int, int] = {}

    def count(text: str) -> int:
        key = hash(text)
        if key in recent or len(recent) < _IN_MEMORY:
            seen = recent[key] = recent.get(key, 0) + 1
            return seen
        try:
            return int(scratch.execute(upsert, (key,)).fetchone()[0])
        except sqlite3.Error as error:
            raise InputError(f"cannot keep track of the file's ids in the temporary folder: {error}") from error

    upsert = "INSERT INTO seen VALUES (?, 1) ON CONFLICT DO UPDATE SET times = times + 1 RETURNING times"
    with closing(sqlite3.connect("", check_same_thread=False)) as scratch:
        scratch.execute("CREATE TABLE seen (key INTEGER PRIMARY KEY, times INTEGER)")
        yield count
