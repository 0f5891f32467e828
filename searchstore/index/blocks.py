"""The format of `blocks`, the packed copy of `postings` that tells a search which documents SQL need not score.

A term's documents are cut into blocks, in order. A block's id is the term's id in the high 32 bits and, in the low
32, an id that no document in the block exceeds and every later one does. The last block, which grows, has OPEN.

`entries` has six bytes for each document: its id, and a *code* for the class of its weighted tf and of its length.
`positions` has five bytes for each occurrence: field, position, width − 1, and a bit on each document's first.
Neither has a header, so blocks join by concatenation.
"""

import numpy as np

from searchstore.arrays import Floats, Ints

OPEN = 2**32 - 1
FULL_ENTRIES = 128
FULL_POSITION_BYTES = 16_000

ENTRY = np.dtype([("doc", "<u4"), ("code", "<u2")])
POSITION = np.dtype([("low", "<u4"), ("high", "u1")])
WIDTH_SHIFT, POSITION_SHIFT, FIELD_SHIFT = 1, 4, 30
ITEM_GAP = 128
"""Positions left empty between the items of a list. No phrase or proximity reaches across so many."""

# The most favourable corner of each class: the highest tf, and the shortest length.
TF_CORNERS = np.array(
    [0.25, 0.5, 0.75, 1, 1.5, 2, 2.5, *range(3, 17), 19, 22, 26, 32, 48, 64, 128, 512, 4096, 1e6, 1e15]
)
LENGTH_CORNERS = np.array(
    [
        *range(1, 128),
        *(n << shift for shift in (2, 3, 4) for n in range(32, 64)),
        *(n << shift for shift in range(8, 16) for n in range(4, 8)),
    ]
)
CLASS_TF: Floats = TF_CORNERS.repeat(len(LENGTH_CORNERS))
CLASS_LENGTH: Ints = np.tile(LENGTH_CORNERS, len(TF_CORNERS))


def codes(weighted_tfs: Floats, lengths: Ints, doc_indexes: Ints) -> Ints:
    """The code of each entry. `doc_indexes` says which of the `lengths` is its document's."""
    length_classes = LENGTH_CORNERS.searchsorted(lengths, "right") - 1
    result: Ints = TF_CORNERS.searchsorted(weighted_tfs) * len(LENGTH_CORNERS) + length_classes[doc_indexes]
    return result


def pack_entries(docs: Ints, codes: Ints) -> bytes:
    entries = np.empty(len(docs), ENTRY)
    entries["doc"], entries["code"] = docs, codes
    return entries.tobytes()


def pack_positions(occurrences: Ints) -> bytes:
    packed = np.empty(len(occurrences), POSITION)
    packed["low"], packed["high"] = occurrences, occurrences >> 32
    return packed.tobytes()


def unpack_positions(data: bytes, rows: Ints) -> Ints:
    packed = np.frombuffer(data, POSITION)
    occurrences: Ints = packed["high"][rows].astype(np.int64) << 32 | packed["low"][rows]
    return occurrences


def position_offsets(data: bytes) -> Ints:
    """Where each document's occurrences begin in `positions`, and then where the last one's end."""
    first = (np.frombuffer(data, np.uint8)[:: POSITION.itemsize] & 1).view(np.bool_)
    return np.append(first.nonzero()[0], len(first))
