"""Cursors over documents. Every condition becomes a tree of them, with posting lists as its leaves.

A cursor only moves forward, and answers in two phases, as Lucene's do. `seek` quickly finds a *candidate*, and `holds`
says whether a document really meets the condition. So a phrase's positions are read only where they are needed.
"""

from array import array
from collections.abc import Sequence

import cython
import numpy as np

from searchstore.kernel.documents import END, Documents

MERGING_COST = cython.declare(cython.const[cython.int], 1)
"""Merging an id with those of other lists costs about as much as this many seeks."""
_ONE_ID = array("q", [0])


@cython.cclass
class Cursor:
    """Every document. The other cursors narrow this."""

    cost = cython.declare(cython.double, visibility="readonly")
    """At most about this many documents are candidates."""

    def __init__(self) -> None:
        self.cost = END

    @cython.cfunc
    @cython.exceptval(-1)
    def seek(self, target: cython.longlong) -> cython.longlong:
        """The first candidate from `target` on, or END. Documents before an earlier target are out of reach."""
        return target

    @cython.ccall
    @cython.exceptval(-1)
    def holds(self, doc: cython.longlong) -> cython.bint:
        """Whether a document meets the condition. It counts as a seek to that document."""
        return self.seek(doc) == doc

    @cython.cfunc
    @cython.exceptval(-1)
    def next_match(self, target: cython.longlong) -> cython.longlong:
        """The first document from `target` on that meets the condition, or END."""
        doc: cython.longlong = self.seek(target)
        while doc < END and not self.holds(doc):
            doc = self.seek(doc + 1)
        return doc

    def first_match(self) -> int | None:
        doc: cython.longlong = self.next_match(1)
        return doc if doc < END else None

    def collect(self) -> array[int]:
        """Every document that meets the condition."""
        doc: cython.longlong = self.next_match(1)
        if doc >= END:
            return _ONE_ID[:0]
        found = _ONE_ID * 64
        out: cython.longlong[::1] = found
        count: cython.Py_ssize_t = 0
        while doc < END:
            if count == len(out):
                found = found * 2
                out = found
            out[count] = doc
            count += 1
            doc = self.next_match(doc + 1)
        return found[:count]


@cython.no_gc
@cython.cclass
class Listed(Cursor):
    """The documents in a list."""

    ids: Documents
    at: cython.Py_ssize_t

    def __init__(self, ids: Documents) -> None:
        self.ids = ids
        self.at = 0
        self.cost = ids.size

    @cython.cfunc
    @cython.exceptval(-1)
    def seek(self, target: cython.longlong) -> cython.longlong:
        return self.move_to(target)

    @cython.cfunc
    @cython.exceptval(-1)
    def next_match(self, target: cython.longlong) -> cython.longlong:
        return self.move_to(target)

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.exceptval(-1)
    def move_to(self, target: cython.longlong) -> cython.longlong:
        """`seek`, for callers that know which kind of cursor they have."""
        self.at = self.ids.gallop(self.at, target)
        return self.ids.doc_at(self.at)


@cython.final
@cython.cclass
class InAny(Cursor):
    """The documents in any of some lists. Once seeking in each has cost as much as merging them would, it merges."""

    lists: list[Listed]
    credit: cython.double
    """How many more seeks are worth making."""

    def __init__(self, lists: Sequence[Documents]) -> None:
        ids: Documents
        self.lists = [Listed(ids) for ids in lists if ids.size]
        self.cost = sum([ids.size for ids in lists])
        self.credit = MERGING_COST * self.cost

    @cython.cfunc
    @cython.exceptval(-1)
    def seek(self, target: cython.longlong) -> cython.longlong:
        self.charge()
        first: cython.longlong = END
        listed: Listed
        for listed in self.lists:
            first = min(first, listed.move_to(target))
        return first

    @cython.ccall
    @cython.exceptval(-1)
    def holds(self, doc: cython.longlong) -> cython.bint:
        self.charge()
        listed: Listed
        for listed in self.lists:  # noqa: SIM110
            if listed.move_to(doc) == doc:
                return True
        return False

    def collect(self) -> array[int]:
        self.merge()
        return self.lists[0].collect()

    @cython.cfunc
    @cython.exceptval(-1)
    def charge(self) -> cython.int:
        self.credit -= len(self.lists)
        if self.credit < 0 and len(self.lists) > 1:
            self.merge()

    @cython.cfunc
    @cython.exceptval(-1)
    def merge(self) -> cython.int:
        listed: Listed
        merged = array("I", [0]) * sum([listed.ids.size - listed.at for listed in self.lists])
        ids = Documents(merged)
        count: cython.Py_ssize_t = 0
        at: cython.Py_ssize_t
        for listed in self.lists:
            for at in range(listed.at, listed.ids.size):
                ids.docs[count] = listed.ids.docs[at]
                count += 1
        np.frombuffer(merged, np.uint32).sort()
        self.lists = [Listed(ids)]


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

    @cython.cfunc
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

    @cython.cfunc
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

    @cython.cfunc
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


def cost_of(cursor: Cursor) -> float:
    return cursor.cost
