"""The format of `blocks`, the packed copy of `postings` that tells a search which documents SQL need not score.

A term's documents are cut into blocks, in order. A block's id is the term's id in the high 32 bits and, in the low
32, an id that no document in the block exceeds and every later one does. The last block, which grows, has OPEN.

`entries` has a 64-bit number for each posting: the document's id in the high half, and two 16-bit *codes*. Each code
has the class of the field (4 bits), of the tf (4 bits) and of a length (8 bits): the document's in the higher code,
and the field's in the lower. A code indexes a table of gains. All of a document's postings are in one block.
`positions` has a 16-bit unit for each occurrence. Bit 0 marks a document's first occurrence. If bit 1 is clear, the
rest is a small field id and position. If it is set, the occurrence takes three such units, of 14 bits each, for its
field, position and width. Neither column has a header, so blocks join by concatenation.
"""

from functools import cache
from typing import Any

import numpy as np

from searchstore.arrays import Floats, Ints

OPEN = 2**32 - 1
FULL_ENTRIES = 112
"""A single add rewrites a block for each of its terms, so a block stays well within one page."""
FULL_POSITION_BYTES = 16_000

ENTRY = np.dtype("<u8")
LAST_FIELD_CLASS = 15
"""The field with the id n has the class n − 1, and all later fields share this one."""
UNIT = np.dtype("<u2")
POSITION_SHIFT, FIELD_SHIFT, OCCURRENCE_BITS = 3, 29, 39
"""In memory an occurrence is one number: the field id, then the position, then the width less 1."""
OWNER_SHIFT = OCCURRENCE_BITS - POSITION_SHIFT
ITEM_GAP = 128
"""Positions left empty between the items of a list. No phrase or proximity reaches across so many."""

_FIRST, _WIDE, _FLAG_BITS, _PAYLOAD_BITS = 1, 2, 2, 14
_NARROW_POSITION_BITS = 11
_NARROW = 0b111 << FIELD_SHIFT | (2**_NARROW_POSITION_BITS - 1) << POSITION_SHIFT
_WIDE_SHIFTS = np.arange(3) * _PAYLOAD_BITS

# The most favourable corner of each class: the highest tf, and the shortest length.
TF_CORNERS: Ints = np.array([*range(1, 10), 11, 14, 19, 28, 48, 256, 2**26])
LENGTH_CORNERS: Ints = np.array(
    [
        *range(128),
        *(n << shift for shift in (2, 3, 4) for n in range(32, 64)),
        *(n << shift for shift in range(8, 16) for n in range(4, 8)),
    ]
).clip(1)
_SHORTEST_LENGTHS = LENGTH_CORNERS.astype(np.float32)
_TF_BITS = (TF_CORNERS.searchsorted(np.arange(TF_CORNERS[-2] + 2)) * 0x0100_0100).astype(ENTRY)


def length_classes(lengths: Ints) -> Ints:
    classes: Ints = LENGTH_CORNERS.searchsorted(lengths, "right") - 1
    return classes


def field_class(field_id: Any) -> Any:
    return np.minimum(field_id - 1, LAST_FIELD_CLASS)


def pack_entries(docs: Ints, field_ids: Ints, field_lengths: Ints, lengths: Ints) -> Ints:
    """Entries that lack only their tf."""
    both_codes = field_class(field_ids) * 0x1000_1000 + (length_classes(lengths) << 16) + length_classes(field_lengths)
    entries: Ints = docs.astype(ENTRY) << 32 | both_codes.astype(ENTRY)
    return entries


def with_tf(entries: Ints, term_freqs: Ints) -> bytes:
    return (entries | _TF_BITS.take(term_freqs, mode="clip")).tobytes()


def owners_of(entries: Ints) -> Ints:
    return (entries >> 32).view(np.int64)


def codes_of(entries: Ints, by_field: bool) -> Ints:
    return (entries & 0xFFFF if by_field else entries >> 16 & 0xFFFF).view(np.int64)


def field_classes_of(entries: Ints) -> Ints:
    return (entries >> 12 & LAST_FIELD_CLASS).view(np.int64)


def shortest_lengths(codes: Ints) -> Floats:
    lengths: Floats = _SHORTEST_LENGTHS[codes & 255]
    return lengths


def pack_positions(occurrences: Ints, firsts: Ints) -> tuple[bytes, Ints]:
    """`firsts` are the indexes at which documents begin. They come back counted in units, followed by the end."""
    narrow = (occurrences >> POSITION_SHIFT).astype(UNIT) | (occurrences >> FIELD_SHIFT).astype(
        UNIT
    ) << _NARROW_POSITION_BITS
    units = narrow << _FLAG_BITS
    if len(wide := (occurrences & ~_NARROW).nonzero()[0]):
        units = np.insert(units, wide.repeat(2), 0)
        places = (wide + 2 * np.arange(len(wide)))[:, None] + np.arange(3)
        units[places] = occurrences[wide, None] >> _WIDE_SHIFTS << _FLAG_BITS | _WIDE
        firsts = firsts + 2 * wide.searchsorted(firsts)
    units[firsts] |= _FIRST
    return units.tobytes(), np.concatenate([firsts, [len(units)]])


def unpack_positions(units: Ints, owners: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """Where occurrences start and end, ordered by end. Each owner has so many of the units.

    A *place* packs an owner, a field and a position into one number.
    """
    starts, origins = _narrow_places().take(units), (owners << OWNER_SHIFT).repeat(counts)
    wide: Ints = (starts < 0).nonzero()[0]
    if not len(wide):
        starts += origins
        return starts, np.add(starts, 1, out=origins)
    wide = wide.reshape(-1, 3)
    occurrences = (units[wide].astype(np.int64) >> _FLAG_BITS << _WIDE_SHIFTS).sum(1)
    starts[wide[:, 0]] = occurrences >> POSITION_SHIFT
    whole = starts >= 0
    starts += origins
    if not (beyond := occurrences & 2**POSITION_SHIFT - 1).any():
        return (starts := starts[whole]), starts + 1
    ends = np.add(starts, 1, out=origins)
    ends[wide[:, 0]] += beyond
    order = ends[whole].argsort(kind="stable")
    return starts[whole][order], ends[whole][order]


def fields_of(places: Ints) -> Ints:
    fields: Ints = (places & 2**OWNER_SHIFT - 1) >> FIELD_SHIFT - POSITION_SHIFT
    return fields


@cache
def _narrow_places() -> Ints:
    """For each unit its field and position, or -1 if it is part of a wide occurrence."""
    units = np.arange(2**16)
    field, position = divmod(units >> _FLAG_BITS, 2**_NARROW_POSITION_BITS)
    places: Ints = np.where(units & _WIDE, -1, field << FIELD_SHIFT - POSITION_SHIFT | position)
    return places


def position_offsets(units: Ints) -> Ints:
    """Where each document's units begin, and then where the last one's end."""
    begins = np.empty(len(units) + 1, np.bool_)
    begins[:-1], begins[-1] = units & _FIRST, True
    return begins.nonzero()[0]
