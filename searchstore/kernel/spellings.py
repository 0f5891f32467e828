"""Which words begin with some keystrokes, or are a typo away from them."""

from array import array
from bisect import bisect_left
from collections.abc import Iterator

import cython


@cython.no_gc
@cython.cclass
class Lines:
    """A sequence of strings that is kept as one, which takes a fifth of the memory and no time to split."""

    text: str
    starts: cython.int[::1]
    size: cython.Py_ssize_t

    def __init__(self, text: str | None) -> None:
        """`text` has a line end between each two. With None there are no strings."""
        self.text = "" if text is None else text + "\n"
        self.size = self.text.count("\n")
        starts: cython.int[::1] = array("i", [0]) * (self.size + 1)
        count: cython.Py_ssize_t = 0
        at: cython.Py_ssize_t
        character: cython.Py_UCS4
        for at, character in enumerate(self.text):
            if character == "\n":
                count += 1
                starts[count] = at + 1
        self.starts = starts

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, n: cython.Py_ssize_t) -> str:
        return self.text[self.starts[n] : self.starts[n + 1] - 1]

    def __iter__(self) -> Iterator[str]:
        return iter(self.text.split("\n")[: self.size])

    def at(self, indexes: list[int]) -> list[str]:
        return [self[n] for n in indexes]


@cython.final
@cython.no_gc
@cython.cclass
class Spellings(Lines):
    """Sorted strings, which are walked as a trie: a beginning that several share is looked at once."""

    shared: cython.uchar[::1]
    """For each string, how many characters it shares with the one before it, up to 255."""

    def __init__(self, text: str | None) -> None:
        Lines.__init__(self, text)
        self.shared = bytearray(self.size + 1)
        joined: str = self.text
        n: cython.Py_ssize_t
        for n in range(1, self.size):
            before: cython.Py_ssize_t = self.starts[n - 1]
            start: cython.Py_ssize_t = self.starts[n]
            most: cython.Py_ssize_t = min(start - before - 1, 255)
            same: cython.Py_ssize_t = 0
            while same < most and ord(joined[before + same]) == ord(joined[start + same]):
                same += 1
            self.shared[n] = same

    def beginning_with(self, prefix: str) -> range:
        first = bisect_left(self, prefix)
        return range(first, bisect_left(self, prefix + "\U0010ffff", first))

    def near(self, typed: str, edits: cython.int) -> dict[int, int]:
        """By their indexes, the distances of the strings that are at most this many edits from `typed`."""
        table = EditTable(typed, edits)
        found = {}
        n: cython.Py_ssize_t = 0
        while n < self.size:
            depth: cython.Py_ssize_t = self.descend(table, n, False)
            if table.is_hopeless(depth):
                n = self.after_branch(n, depth)
                continue
            if table.distance(depth) <= edits:
                found[n] = table.distance(depth)
            n += 1
        return found

    def beginning_near(self, typed: str) -> array[int]:
        """The indexes of the strings that begin with at most one edit from `typed`."""
        table = EditTable(typed, 1)
        branches = []
        end: cython.Py_ssize_t
        n: cython.Py_ssize_t = 0
        while n < self.size:
            depth: cython.Py_ssize_t = self.descend(table, n, True)
            first: cython.Py_ssize_t = n
            is_near: cython.bint = table.distance(depth) <= 1
            n = self.after_branch(n, depth) if is_near or table.is_hopeless(depth) else n + 1
            if is_near:
                branches.append((first, n))
        found = array("q", [0]) * sum([end - start for start, end in branches])
        out: cython.longlong[::1] = found
        count: cython.Py_ssize_t = 0
        for first, end in branches:
            for n in range(first, end):
                out[count] = n
                count += 1
        return found

    @cython.cfunc
    @cython.exceptval(-1)
    def descend(self, table: EditTable, n: cython.Py_ssize_t, stops_when_near: cython.bint) -> cython.Py_ssize_t:
        """Fill in the table along a string, until it ends or is hopeless. Returns how many characters that took."""
        start: cython.Py_ssize_t = self.starts[n]
        length: cython.Py_ssize_t = self.starts[n + 1] - start - 1
        depth: cython.Py_ssize_t = self.shared[n]
        while depth < length and not table.is_hopeless(depth):
            if stops_when_near and table.distance(depth) <= table.edits:
                break
            depth += 1
            table.fill_row(depth, ord(self.text[start + depth - 1]))
        return depth

    @cython.cfunc
    @cython.exceptval(-1)
    def after_branch(self, n: cython.Py_ssize_t, depth: cython.Py_ssize_t) -> cython.Py_ssize_t:
        """The index of the next string that does not share the first `depth` characters of this one."""
        shared: cython.uchar[::1] = self.shared
        size: cython.Py_ssize_t = self.size
        n += 1
        while n < size and shared[n] >= depth:
            n += 1
        return n


@cython.final
@cython.no_gc
@cython.cclass
class EditTable:
    """The edit distances between the beginnings of a string, a row for each, and those of what was typed.

    An edit drops, adds or changes a character, or swaps two neighbours. Only cells near the diagonal are worked out,
    since the others exceed `edits` anyway.
    """

    edits: cython.int
    typed: cython.int[::1]
    string: cython.int[::1]
    """These two are code points, counted from 1."""
    width: cython.Py_ssize_t
    cells: cython.int[::1]
    least: cython.int[::1]
    """The least distance in each row."""

    def __init__(self, typed: str, edits: cython.int) -> None:
        self.edits = edits
        self.typed = array("i", [-1, *map(ord, typed)])
        self.width = len(typed) + 1
        rows: cython.Py_ssize_t = self.width + edits + 1
        self.string = array("i", [-2]) * rows
        self.least = array("i", [0]) * rows
        self.cells = array("i", [edits + 1]) * (rows * self.width)
        n: cython.Py_ssize_t
        for n in range(min(self.width, edits + 1)):
            self.cells[n] = n
        for n in range(edits + 1):
            self.cells[n * self.width] = n

    @cython.cfunc
    @cython.exceptval(-1)
    def fill_row(self, row: cython.Py_ssize_t, character: cython.int) -> cython.int:
        self.string[row] = character
        least: cython.int = self.cells[row * self.width]
        column: cython.Py_ssize_t
        for column in range(max(1, row - self.edits), min(self.width, row + self.edits + 1)):
            here: cython.Py_ssize_t = row * self.width + column
            above: cython.Py_ssize_t = here - self.width
            changed: cython.int = self.cells[above - 1] + (character != self.typed[column])
            distance: cython.int = min(changed, self.cells[above] + 1, self.cells[here - 1] + 1)
            if character == self.typed[column - 1] and self.string[row - 1] == self.typed[column]:
                distance = min(distance, self.cells[above - self.width - 2] + 1)
            self.cells[here] = distance
            least = min(least, distance)
        self.least[row] = least

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1)
    def is_hopeless(self, row: cython.Py_ssize_t) -> cython.bint:
        """Whether no string that begins so is near enough."""
        return self.least[row] > self.edits

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1)
    def distance(self, row: cython.Py_ssize_t) -> cython.int:
        """From the string's first `row` characters to all that was typed."""
        return self.cells[(row + 1) * self.width - 1]
