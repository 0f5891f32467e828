"""Cursors over documents. Every condition becomes a tree of them, with posting lists as its leaves.

A cursor only moves forward, and answers in two phases, as Lucene's do. `seek` quickly finds a *candidate*, and `holds`
says whether a document really meets the condition. So a phrase's positions are read only where they are needed.
"""

from array import array
from collections.abc import Callable, Sequence
from typing import Any

import cython

END = cython.declare(cython.longlong, 2**32)
"""Beyond every document's id."""


@cython.cclass
class Cursor:
    """Every document. The other cursors narrow this."""

    cost = cython.declare(cython.double, visibility="readonly")
    """At most about this many documents are candidates."""

    def __init__(self) -> None:
        self.cost = END

    @cython.ccall
    @cython.exceptval(-1)
    def seek(self, target: cython.longlong) -> cython.longlong:
        """The first candidate from `target` on, or END. Documents before an earlier target are out of reach."""
        return target

    @cython.ccall
    @cython.exceptval(-1)
    def holds(self, doc: cython.longlong) -> cython.bint:
        """Whether a document meets the condition. It counts as a seek to that document."""
        return self.seek(doc) == doc

    def candidates(self, start: cython.longlong, end: cython.longlong, found: cython.int[::1]) -> int:
        """Put the candidates of a window into `found`, counted from its start. Returns how many there are."""
        count: cython.Py_ssize_t = 0
        doc: cython.longlong = self.seek(start)
        while doc < end:
            found[count] = doc - start
            count += 1
            doc = self.seek(doc + 1) if doc + 1 < end else end
        return count

    def collect(self) -> array[int]:
        """Every document that meets the condition."""
        found = array("q", [0]) * 64
        out: cython.longlong[::1] = found
        count: cython.Py_ssize_t = 0
        doc: cython.longlong = self.seek(1)
        while doc < END:
            if self.holds(doc):
                if count == len(out):
                    found = found * 2
                    out = found
                out[count] = doc
                count += 1
            doc = self.seek(doc + 1)
        return found[:count]


@cython.final
@cython.cclass
class Listed(Cursor):
    """The documents in a sorted array, which may repeat them."""

    docs: cython.uint[::1]
    size: cython.Py_ssize_t
    at: cython.Py_ssize_t

    def __init__(self, docs: Any, size: cython.Py_ssize_t) -> None:
        self.docs = docs
        self.size = size
        self.at = 0
        self.cost = size

    @cython.ccall
    @cython.exceptval(-1)
    def seek(self, target: cython.longlong) -> cython.longlong:
        step: cython.Py_ssize_t = 1
        while step:  # The step doubles while it falls short, and is halved when it would not.
            if self.at + step <= self.size and self.docs[self.at + step - 1] < target:
                self.at += step
                step *= 2
            else:
                step >>= 1
        return self.docs[self.at] if self.at < self.size else END


@cython.final
@cython.cclass
class Intersection(Cursor):
    """The documents that all the operands hold."""

    operands: list[Cursor]
    doc: cython.longlong

    def __init__(self, operands: Sequence[Cursor]) -> None:
        self.operands = sorted(operands, key=cost_of)
        self.cost = self.operands[0].cost if operands else END
        self.doc = 0

    @cython.ccall
    @cython.exceptval(-1)
    def seek(self, target: cython.longlong) -> cython.longlong:
        """Each operand leaps to where the last one landed, the rarest first, until all agree."""
        operand: Cursor
        while self.doc < target:
            self.doc = target
            for operand in self.operands:
                target = operand.seek(self.doc)
                if target != self.doc:
                    break
        return self.doc

    @cython.ccall
    @cython.exceptval(-1)
    def holds(self, doc: cython.longlong) -> cython.bint:
        operand: Cursor
        if self.doc > doc:  # A seek has found no candidate here, and has moved the operands on.
            return False
        for operand in self.operands:  # noqa: SIM110
            if not operand.holds(doc):
                return False
        return True


@cython.final
@cython.cclass
class Union(Cursor):
    """The documents that at least `needed` of the operands hold."""

    operands: list[Cursor]
    needed: cython.Py_ssize_t

    def __init__(self, operands: Sequence[Cursor], needed: cython.Py_ssize_t = 1) -> None:
        self.operands = sorted(operands, key=cost_of)
        self.needed = needed
        self.cost = sum(map(cost_of, self.operands[: len(operands) - needed + 1]))

    @cython.ccall
    @cython.exceptval(-1)
    def seek(self, target: cython.longlong) -> cython.longlong:
        """A document that enough operands hold is in one that is not among the `needed` − 1 commonest."""
        first: cython.longlong = END
        n: cython.Py_ssize_t
        for n in range(len(self.operands) - self.needed + 1):
            operand: Cursor = self.operands[n]
            first = min(first, operand.seek(target))
        return first

    @cython.ccall
    @cython.exceptval(-1)
    def holds(self, doc: cython.longlong) -> cython.bint:
        missing: cython.Py_ssize_t = self.needed
        operand: Cursor
        for operand in self.operands:
            missing -= operand.holds(doc)
            if missing == 0:
                return True
        return False


@cython.final
@cython.cclass
class Route(Cursor):
    """The documents that hold every edge on some way through a graph: `wifi`, or else `wi` and `fi`."""

    edges: list[tuple[int, int, Cursor]]
    nodes: cython.longlong[::1]

    def __init__(self, edges: list[tuple[int, int, Cursor]]) -> None:
        """Each edge leads from one node to a later one. They come in order, and the first node is 0."""
        self.edges = edges
        self.nodes = array("q", [0]) * (max([end for _, end, _ in edges]) + 1)
        self.cost = sum([edge.cost for start, _, edge in edges if start == 0])

    @cython.ccall
    @cython.exceptval(-1)
    def seek(self, target: cython.longlong) -> cython.longlong:
        """For each node, finds the first document that can have come so far. That is exact only for the target."""
        start: cython.Py_ssize_t
        end: cython.Py_ssize_t
        edge: Cursor
        for end in range(len(self.nodes)):
            self.nodes[end] = END if end else target
        for start, end, edge in self.edges:
            self.nodes[end] = min(self.nodes[end], max(self.nodes[start], edge.seek(target)))
        return self.nodes[len(self.nodes) - 1]


@cython.final
@cython.cclass
class Complement(Cursor):
    """The documents that the operand does not hold."""

    operand: Cursor

    def __init__(self, operand: Cursor) -> None:
        self.operand = operand
        self.cost = END

    @cython.ccall
    @cython.exceptval(-1)
    def holds(self, doc: cython.longlong) -> cython.bint:
        return not self.operand.holds(doc)


@cython.final
@cython.cclass
class Confirmed(Cursor):
    """Those of the operand's documents that also pass a test, such as having its words in a row."""

    operand: Cursor
    make_test: Any
    test: Any

    def __init__(self, operand: Cursor, make_test: Callable[[], Callable[[int], bool]]) -> None:
        """The test is made when it is first needed, which is often never."""
        self.operand = operand
        self.make_test = make_test
        self.test = None
        self.cost = operand.cost

    @cython.ccall
    @cython.exceptval(-1)
    def seek(self, target: cython.longlong) -> cython.longlong:
        return self.operand.seek(target)

    @cython.ccall
    @cython.exceptval(-1)
    def holds(self, doc: cython.longlong) -> cython.bint:
        if not self.operand.holds(doc):
            return False
        if self.test is None:
            self.test = self.make_test()
        return self.test(doc)


def cost_of(cursor: Cursor) -> float:
    return cursor.cost
