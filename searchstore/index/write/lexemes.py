"""Numbers the *lexemes*, the pieces of text between spaces, mostly without making an object of each."""

from functools import cached_property
from itertools import islice

import numpy as np

from searchstore.arrays import Ints

END = 0
"""The number of NUL, which no document holds and which can therefore end each text."""

_FEW_BYTES = 20_000
"""Below this, the dict alone is quicker."""
_LEXEMES_AT_ONCE = 30_000
"""A step learns from the steps before it, and its arrays fit in the processor's cache."""
_SLOT_BITS = 18
_KEY_BYTES = 16
_MASKS = np.tril(np.full((_KEY_BYTES + 1, _KEY_BYTES), 255, np.uint8), -1).view("<u8").T.copy()
"""For each half of a key and each size of lexeme, the bits that belong to the lexeme."""
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Lexemes:
    """A dict knows them all. Before it stands a cache in arrays, keyed by a lexeme's bytes as two integers.

    The cache takes about a tenth off the time of a bulk load.
    """

    def __init__(self) -> None:
        self._numbers = {b"\0": END}

    def number(self, text: bytes) -> tuple[Ints, list[bytes]]:
        """The number of each lexeme, and in the order of their numbers the lexemes that are new."""
        known = len(self._numbers)
        numbers = self._looked_up(text.split()) if len(text) < _FEW_BYTES else self._all_cached(text)
        return numbers, [*islice(reversed(self._numbers), len(self._numbers) - known)][::-1]

    def _looked_up(self, lexemes: list[bytes]) -> Ints:
        numbers = self._numbers
        return np.array([numbers.setdefault(lexeme, len(numbers)) for lexeme in lexemes], np.int32)

    def _all_cached(self, text: bytes) -> Ints:
        text = b" %b %b" % (text, b" " * _KEY_BYTES)
        spaces = np.frombuffer(text, np.uint8) == ord(" ")
        edges = (spaces[1:] != spaces[:-1]).nonzero()[0].reshape(-1, 2) + 1
        pieces = np.array_split(edges, len(edges) // _LEXEMES_AT_ONCE + 1)
        return np.concatenate([self._cached(text, *piece.T) for piece in pieces])

    def _cached(self, text: bytes, starts: Ints, ends: Ints) -> Ints:
        sizes = np.minimum(ends - starts, _KEY_BYTES)
        at_each_byte = np.ndarray(len(text) - 7, "<u8", text, strides=(1,))
        heads, tails = at_each_byte[starts] & _MASKS[0][sizes], at_each_byte[8:][starts] & _MASKS[1][sizes]
        slots = ((heads + tails * _MULTIPLIER) * _MULTIPLIER >> 64 - _SLOT_BITS).view(np.int64)
        kept_heads, kept_tails, kept_numbers = self._cache
        numbers: Ints = kept_numbers[slots]
        # A lexeme that fills its key may go on, so only shorter ones are recognized.
        missed = ((kept_heads[slots] != heads) | (kept_tails[slots] != tails) | (sizes == _KEY_BYTES)).nonzero()[0]
        spans = zip(starts[missed].tolist(), ends[missed].tolist(), strict=True)
        numbers[missed] = self._looked_up([text[start:end] for start, end in spans])
        for kept, values in zip(self._cache, (heads, tails, numbers), strict=True):
            kept[slots[missed]] = values[missed]
        return numbers

    @cached_property
    def _cache(self) -> tuple[Ints, Ints, Ints]:
        """An unfilled slot is all zeros, which is the key of NUL with the number END. So it needs no flag."""
        return np.zeros(2**_SLOT_BITS, np.uint64), np.zeros(2**_SLOT_BITS, np.uint64), np.zeros(2**_SLOT_BITS, np.int32)
