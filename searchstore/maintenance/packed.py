"""Reads blocks and term lists as their formats are described, for the checker, which trusts no other decoder."""

from collections.abc import Iterator
from io import BytesIO
from typing import NamedTuple


class Entry(NamedTuple):
    doc: int
    field_id: int
    tf_class: int
    field_length_class: int
    length_class: int
    occurrences: list[tuple[int, int]]
    """Each is a position and a width."""


def entries_in(data: bytes) -> Iterator[Entry]:
    """Raises ValueError if the block is cut, or does not begin with a whole id."""
    stream = BytesIO(data)

    def number(size: int) -> int:
        digits = stream.read(size)
        if len(digits) < size:
            raise ValueError
        return int.from_bytes(digits, "little")

    doc = 0
    while stream.tell() < len(data):
        head = number(1)
        step_size = (head >> 6) + 1
        position_size = 1 << (head >> 4 & 3)
        if not doc and step_size < 4:
            raise ValueError
        doc = number(4) if step_size == 4 else doc + number(step_size)
        field_length_class = number(1)
        length_class = number(1)
        field_id = head >> 2 & 3 if head >> 2 & 3 < 3 else number(2)
        tf_class = (head & 3) - 1 if head & 3 else number(1)
        tf = tf_class + 1 if tf_class < 9 else number(4)
        packed = [number(position_size) for _ in range(tf)]
        occurrences = [(each, 1) if position_size == 1 else (each >> 3, (each & 7) + 1) for each in packed]
        yield Entry(doc, field_id, tf_class, field_length_class, length_class, occurrences)


def term_ids_in(data: bytes) -> list[int]:
    listed = data.hex().removesuffix("f").split("a")
    return [int(digits) if digits.isdecimal() else 0 for digits in listed if digits]  # No term has the id 0.


def word_ids_in(data: bytes) -> list[int]:
    ids = [0]
    gap = 0
    shift = 0
    for byte in data:
        gap |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            ids.append(ids[-1] + gap)
            gap = shift = 0
    return ids[1:]
