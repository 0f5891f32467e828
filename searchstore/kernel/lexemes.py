"""Numbers the *lexemes* of a text, the pieces between its spaces."""

from array import array
from typing import Any

import cython

_SLOTS = 2**15


@cython.final
@cython.cclass
class Lexemes:
    """A dict gives the numbers. A lexeme of up to 8 bytes is first looked for in a small table, as one integer.

    That spares most lexemes of a large load a bytes object and a miss in the processor's cache.
    """

    numbers: Any
    recent: cython.ulonglong[::1]
    """Two for each slot: a lexeme, and its number. An empty slot says NUL and 0, which is true."""

    def __init__(self, numbers: Any) -> None:
        self.numbers = numbers
        self.recent = array("Q", [0]) * 2

    def number(self, text: bytes) -> array[int]:
        """The number of each lexeme. No lexeme but NUL itself may hold a NUL."""
        size: cython.Py_ssize_t = len(text)
        if size > _SLOTS and len(self.recent) == 2:
            self.recent = array("Q", [0]) * (2 * _SLOTS)
        source: cython.const[cython.uchar][::1] = text
        found = array("i", [0]) * (size // 2 + 1)
        out: cython.int[::1] = found
        count: cython.Py_ssize_t = 0
        at: cython.Py_ssize_t = 0
        last_slot: cython.ulonglong = len(self.recent) // 2 - 1
        while at < size:
            start: cython.Py_ssize_t = at
            key: cython.ulonglong = 0
            while at < size and source[at] != 32:
                if at - start < 8:
                    key = key << 8 | source[at]
                at += 1
            if at - start > 8:
                out[count] = self.numbers[text[start:at]]
                count += 1
            elif at > start:
                slot: cython.Py_ssize_t = 2 * (key % 1_000_003 & last_slot)
                if self.recent[slot] != key:
                    self.recent[slot + 1] = self.numbers[text[start:at]]
                    self.recent[slot] = key
                out[count] = self.recent[slot + 1]
                count += 1
            at += 1
        return found[:count]
