"""The few NumPy idioms that indexing and searching share. A set of ids is a sorted array without repeats."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Ints = NDArray[np.integer[Any]]
type Floats = NDArray[np.floating[Any]]
type Mask = NDArray[np.bool_]

NO_IDS: Ints = np.empty(0, np.int64)

_MANY = 1_000
"""Past this many ids, a table with a place for each possible one can be quicker than a binary search for each."""
_WRITES_PER_SEARCH = 12
"""A binary search costs as much as writing so many members into that table."""
_CLEARED_PER_WRITE = 16
"""Clearing so many of the table's places costs as much as writing one."""


def run_starts(values: Ints) -> Mask:
    """True wherever a value differs from the one before it."""
    starts = np.empty(len(values), np.bool_)
    starts[:1] = True
    np.not_equal(values[1:], values[:-1], out=starts[1:])
    return starts


def run_lengths(starts: Ints, end: int) -> Ints:
    lengths = np.empty_like(starts)
    lengths[:-1] = starts[1:]
    lengths[-1:] = end
    lengths -= starts
    return lengths


def ranges(starts: Ints, sizes: Ints) -> Ints:
    """`range(start, start + size)` for each pair, end to end."""
    indexes: Ints = (starts + sizes - sizes.cumsum()).repeat(sizes)
    indexes += np.arange(len(indexes))
    return indexes


def distinct(values: Ints) -> Ints:
    """The set of the values. Sorting is several times faster than `np.unique`, which hashes."""
    ordered = np.sort(values)
    return ordered[run_starts(ordered)]


def tally(values: Ints) -> tuple[Ints, Ints]:
    """The set of the values, and how often each occurs."""
    ordered = np.sort(values)
    starts = run_starts(ordered).nonzero()[0]
    return ordered[starts], run_lengths(starts, len(ordered))


def highest(values: Ints, count: int) -> Ints:
    """The indexes of this many of the highest values, from the top. Of equal ones, the earlier comes first."""
    keys = -values * len(values) + np.arange(len(values))
    return np.sort(np.partition(keys, count)[:count] if count < len(keys) else keys) % max(1, len(values))


def as_ids(ids: Iterable[int]) -> Ints:
    return np.array(sorted(ids), np.int64)


def from_text(listed: str | None) -> Ints:
    """Integers that SQL has joined with commas, which gives NULL if there are none."""
    return np.fromstring(listed, np.int64, sep=",") if listed else NO_IDS


def union(sets: Sequence[Ints]) -> Ints:
    return sets[0] if len(sets) == 1 else distinct(np.concatenate([NO_IDS, *sets]))


def lookup(ids: Ints, members: Ints) -> tuple[Ints, Ints]:
    """The indexes of the ids that are members, and where each stands among those. Only the members must be sorted."""
    if not len(members):
        return NO_IDS, NO_IDS
    places = _places(ids, members)
    found = (members[places] == ids).nonzero()[0]
    return found, places[found]


def overlap(left: Ints, right: Ints) -> tuple[Ints, Ints]:
    """Where the ids that two sets share stand in each."""
    return lookup(left, right) if len(left) <= len(right) else lookup(right, left)[::-1]


def intersection(left: Ints, right: Ints) -> Ints:
    if len(left) > len(right):
        left, right = right, left
    shared: Ints = left[right[_places(left, right)] == left]
    return shared


def difference(left: Ints, right: Ints) -> Ints:
    return np.delete(left, overlap(left, right)[0])


def _places(ids: Ints, members: Ints) -> Ints:
    """For each id its index among the members or, if it is not there, some other."""
    if len(ids) > _MANY and len(members) + members[-1] // _CLEARED_PER_WRITE < _WRITES_PER_SEARCH * len(ids):
        table = np.zeros(members[-1] + 1, np.int32)
        table[members] = np.arange(len(members), dtype=np.int32)
        return table.take(ids, mode="clip").astype(np.int64)
    return members[:-1].searchsorted(ids)
