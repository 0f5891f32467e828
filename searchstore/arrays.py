"""The few NumPy idioms that indexing and searching share. A set of ids is a sorted array without repeats."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.integer[Any]]
Floats: TypeAlias = NDArray[np.floating[Any]]
Mask: TypeAlias = NDArray[np.bool_]

NO_IDS: Ints = np.empty(0, np.int64)


def run_starts(values: Ints) -> Mask:
    """True wherever a value differs from the one before it."""
    starts = np.empty(len(values), np.bool_)
    starts[:1] = True
    np.not_equal(values[1:], values[:-1], out=starts[1:])
    return starts


def run_lengths(starts: Ints, end: int) -> Ints:
    lengths = np.empty_like(starts)
    lengths[:-1], lengths[-1:] = starts[1:], end
    lengths -= starts
    return lengths


def ranges(starts: Ints, sizes: Ints) -> Ints:
    """`range(start, start + size)` for each pair, end to end."""
    ends = sizes.cumsum()
    indexes: Ints = (starts - ends + sizes).repeat(sizes)
    indexes += np.arange(len(indexes))
    return indexes


def distinct(values: Ints) -> Ints:
    """The set of the values. Sorting is several times faster than `np.unique`, which hashes."""
    ordered = np.sort(values)
    return ordered[run_starts(ordered)]


def union(sets: Sequence[Ints]) -> Ints:
    return sets[0] if len(sets) == 1 else distinct(np.concatenate([NO_IDS, *sets]))


def overlap(left: Ints, right: Ints, repeats: bool = False) -> tuple[Ints, Ints]:
    """Where the ids that two sets share stand in each. With `repeats`, the left may hold an id several times.

    It costs a binary search for each id of the smaller.
    """
    if len(left) > len(right) and not (repeats and len(right)):
        in_right, in_left = overlap(right, left)
        return in_left, in_right
    places = right.searchsorted(left)
    found = (right.take(places, mode="clip") == left).nonzero()[0]
    return found, places[found]


def intersection(left: Ints, right: Ints) -> Ints:
    return left[overlap(left, right)[0]]


def difference(left: Ints, right: Ints) -> Ints:
    return np.delete(left, overlap(left, right)[0])
