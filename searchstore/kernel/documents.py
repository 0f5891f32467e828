"""Sorted document ids, and the one way to search them."""

from typing import Any

import cython

END = cython.declare(cython.longlong, 2**32 - 1)
"""Beyond every document's id."""


@cython.no_gc
@cython.cclass
class Documents:
    """Ids in rising order. One may be repeated."""

    docs: cython.uint[::1]
    size = cython.declare(cython.Py_ssize_t, visibility="readonly")

    def __init__(self, docs: Any) -> None:
        """`docs` is a buffer of unsigned 32-bit numbers."""
        self.docs = docs
        self.size = len(docs)

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.exceptval(-1)
    def doc_at(self, at: cython.Py_ssize_t) -> cython.longlong:
        return self.docs[at] if at < self.size else END

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.exceptval(-1)
    def gallop(self, at: cython.Py_ssize_t, target: cython.longlong) -> cython.Py_ssize_t:
        """The first index from `at` on whose id is at least `target`, or else `size`."""
        return at if self.doc_at(at) >= target else self.gallop_past(at, target)

    @cython.cfunc
    @cython.final
    @cython.exceptval(-1)
    def gallop_past(self, at: cython.Py_ssize_t, target: cython.longlong) -> cython.Py_ssize_t:
        last: cython.Py_ssize_t = self.size - 1
        if at > last or self.docs[last] < target:
            return self.size
        if self.docs[at + 1] >= target:  # A cursor most often just goes on to its next document.
            return at + 1
        step: cython.Py_ssize_t = 8
        while self.docs[min(at + step, last)] < target:
            at += step
            step *= 2
        while step > 1:  # The answer lies after `at`, and within one step of it.
            step >>= 1
            at += step * (self.docs[min(at + step, last)] < target)
        return at + 1
