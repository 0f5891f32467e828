"""The format of `term_lists`, which says what each document put into the index.

`term_ids` has decimal digits, two to a byte, with the digit A between two ids and F to fill the last byte. So plain
SQL reads it, with `hex` and `replace`, and it takes half the space of a JSON array. `word_ids` has the gaps between
sorted ids, each in 7-bit groups from the lowest, with the top bit set on all but the last group.
"""

from array import array

import cython

from searchstore.kernel.blocks import _byte

SEPARATOR = cython.declare(cython.const[cython.int], 0xA)
FILLER = cython.declare(cython.const[cython.int], 0xF)


def pack_terms(ids: cython.int[::1], cuts: cython.longlong[::1]) -> list[bytearray]:
    """A list for each document. Document n has the ids from cuts[n] up to cuts[n + 1]."""
    digits: cython.uchar[::1] = bytearray(11 * _longest(cuts) + 1)
    lists = []
    n: cython.Py_ssize_t
    at: cython.Py_ssize_t
    for n in range(len(cuts) - 1):
        first: cython.Py_ssize_t = len(digits) - 1  # The digits are found from the last one backwards.
        digits[first] = FILLER
        for at in range(cuts[n + 1] - 1, cuts[n] - 1, -1):
            rest: cython.uint = ids[at]
            while rest:
                first -= 1
                digits[first] = rest % 10
                rest //= 10
            if at > cuts[n]:
                first -= 1
                digits[first] = SEPARATOR
        packed: bytearray = bytearray((len(digits) - first) // 2)
        for at in range(len(packed)):
            packed[at] = digits[first + 2 * at] << 4 | digits[first + 2 * at + 1]
        lists.append(packed)
    return lists


def unpack_terms(packed: bytes) -> list[int]:
    return [int(digits) for digits in packed.hex().rstrip("f").split("a") if digits]


def pack_words(ids: cython.int[::1], cuts: cython.longlong[::1]) -> list[bytearray]:
    """A list for each document. Document n has the ids from cuts[n] up to cuts[n + 1], in rising order."""
    buffer: bytearray = bytearray(5 * _longest(cuts))
    out: cython.uchar[::1] = buffer
    lists = []
    n: cython.Py_ssize_t
    at: cython.Py_ssize_t
    for n in range(len(cuts) - 1):
        size: cython.Py_ssize_t = 0
        last: cython.uint = 0
        for at in range(cuts[n], cuts[n + 1]):
            gap: cython.uint = ids[at] - last
            last = ids[at]
            while gap >= 128:
                out[size] = gap & 127 | 128
                size += 1
                gap >>= 7
            out[size] = gap
            size += 1
        lists.append(buffer[:size])
    return lists


def unpack_words(lists: list[bytes]) -> array[int]:
    """The ids in several lists, end to end."""
    found = array("q", [0]) * sum(map(len, lists))
    out: cython.longlong[::1] = found
    count: cython.Py_ssize_t = 0
    packed: bytes
    at: cython.Py_ssize_t
    for packed in lists:
        id_: cython.longlong = 0
        shift: cython.int = 0
        for at in range(len(packed)):
            id_ += (_byte(packed, at) & 127) << (shift & 31)
            shift += 7
            if _byte(packed, at) < 128:
                out[count] = id_
                count += 1
                shift = 0
    return found[:count]


def count_each(wanted: cython.longlong[::1], held: cython.longlong[::1]) -> array[int]:
    """How often each of the `wanted` ids occurs among those that are `held`, by a hash table of those."""
    mask: cython.Py_ssize_t = (4 << len(held).bit_length()) - 1
    ids: cython.int[::1] = array("i", [0]) * (mask + 1)
    times: cython.int[::1] = array("i", [0]) * (mask + 1)
    n: cython.Py_ssize_t
    for n in range(len(held)):
        slot: cython.Py_ssize_t = _slot_of(held[n], ids, mask)
        ids[slot] = held[n] & 0x7FFFFFFF
        times[slot] += 1
    found = array("q", [0]) * len(wanted)
    out: cython.longlong[::1] = found
    for n in range(len(wanted)):
        out[n] = times[_slot_of(wanted[n], ids, mask)]
    return found


@cython.cfunc
@cython.inline
@cython.exceptval(-1)
def _slot_of(id_: cython.longlong, ids: cython.int[::1], mask: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """The slot that has an id, or else the empty one in which it would be."""
    slot: cython.Py_ssize_t = (id_ & 0x7FFFFFFF) * 1_327_217_885 >> 12 & mask
    while ids[slot] != id_ and ids[slot] != 0:
        slot = (slot + 1) & mask
    return slot


@cython.cfunc
@cython.exceptval(-1)
def _longest(cuts: cython.longlong[::1]) -> cython.Py_ssize_t:
    longest: cython.Py_ssize_t = 0
    n: cython.Py_ssize_t
    for n in range(len(cuts) - 1):
        longest = max(longest, cuts[n + 1] - cuts[n])
    return longest
