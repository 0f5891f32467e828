"""The format of `term_lists`, which says what each document put into the index.

`term_ids` has decimal digits, two to a byte, with the digit A between two ids and F to fill the last byte. So plain
SQL reads it, with `hex` and `replace`, and it takes half the space of a JSON array. `word_ids` has the gaps between
sorted ids, each in 7-bit groups from the lowest, with the top bit set on all but the last group.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from searchstore.arrays import Ints, from_text, run_starts
from searchstore.database.statements import json_array


def pack_terms(ids: Ints, cuts: Ints) -> list[bytearray]:
    """A list for each document. Document n has the ids from cuts[n] up to cuts[n + 1]."""
    lists = json_array([ids[start:end] for start, end in pairwise(cuts.tolist())])[2:-2].replace(",", "a").split("]a[")
    return [bytearray.fromhex(digits + "f" if len(digits) % 2 else digits) for digits in lists]


def unpack_terms(packed: bytes) -> Ints:
    return from_text(packed.hex().rstrip("f").replace("a", ","))


def pack_words(docs: Ints, ids: Ints, count: int) -> list[bytearray]:
    """A list for each of `count` documents, from pairs of a document's index and an id."""
    pairs = np.sort(docs.astype(np.int64) << 32 | ids)
    gaps = np.where(run_starts(pairs >> 32), pairs & 2**32 - 1, np.diff(pairs, prepend=0)).astype(np.uint32)
    sizes = 1 + np.searchsorted([1 << 7, 1 << 14, 1 << 21, 1 << 28], gaps, "right")
    starts = np.append(0, sizes.cumsum())
    packed = np.empty(starts[-1], np.uint8)
    places = starts[:-1]
    while len(gaps):
        goes_on = gaps >= 128
        packed[places] = gaps & 127 | goes_on << 7
        gaps, places = gaps[goes_on] >> 7, places[goes_on] + 1
    data = bytearray(packed.data)
    cuts = starts[(pairs >> 32).searchsorted(np.arange(count + 1))]
    return [data[start:end] for start, end in pairwise(cuts.tolist())]


def unpack_words(lists: Sequence[bytes]) -> Ints:
    """The ids in several lists, end to end."""
    data = np.frombuffer(b"".join(lists), np.uint8)
    ends = (data < 128).nonzero()[0]
    gaps = data[ends].astype(np.int64)
    going_back, places = np.arange(len(ends)), ends - 1
    while len(going_back := going_back[longer := data[places] >= 128]):
        places = places[longer]
        gaps[going_back] = gaps[going_back] << 7 | data[places] & 127
        places -= 1
    sums = np.append(0, gaps.cumsum())
    cuts = ends.searchsorted(np.cumsum([0, *map(len, lists)]))
    ids: Ints = sums[1:] - sums[cuts[:-1]].repeat(np.diff(cuts))
    return ids
