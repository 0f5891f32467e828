"""The values under one key, as arrays. Facets count them, and sorted pages and boosts prune by them."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from searchstore.arrays import Floats, Ints, Mask, lookup, ranges, run_starts
from searchstore.tables import ValueType

_DENSE_SPAN = 4
"""Where the highest id is at most this many times the number of documents, a table by id is worth its memory."""


class Value(NamedTuple):
    type: int
    number: float
    string: str


@dataclass
class Column:
    values: list[Value]
    """Distinct, and in order. A *code* is an index into them. Some may be held by no document any more."""
    numbers: Floats
    """The number of each value."""
    docs: Ints
    codes: Ints
    """These two have an item for each value of each document, in the order of the documents."""
    _ranks: dict[bool, tuple[Ints | None, Ints]] = field(default_factory=dict)

    @cached_property
    def _has_lists(self) -> bool:
        return not run_starts(self.docs).all()

    def span_of(self, type_: ValueType) -> tuple[int, int]:
        """The first code of this type, and the one after its last."""
        return bisect_left(self.values, (type_,)), bisect_left(self.values, (type_ + 1,))

    def codes_of(self, docs: Ints) -> tuple[Ints, Ints]:
        """Every value of these documents: the index of its document among them, and its code."""
        if not self._has_lists:
            codes = self.ranks_of(docs, descending=False)
            owners = (codes < len(self.values)).nonzero()[0]
            return owners, codes[owners]
        firsts = self.docs.searchsorted(docs)
        counts = self.docs.searchsorted(docs, "right") - firsts
        return np.arange(len(docs)).repeat(counts), self.codes[ranges(firsts, counts)]

    def has_any(self, docs: Ints, wanted: Mask) -> Mask:
        """Whether each document has a value that is wanted. `wanted` has an item for each code."""
        if not self._has_lists:
            held: Mask = np.append(wanted, False).take(self.ranks_of(docs, descending=False))
            return held
        found = np.zeros(len(docs), np.bool_)
        found[lookup(self.docs[wanted.take(self.codes)], docs)[1]] = True
        return found

    def ranks_of(self, docs: Ints, descending: bool) -> Ints:
        """Each document's place in a sort, from 0. One that has no value gets `len(values)`."""
        if descending not in self._ranks:
            self._ranks[descending] = self._ranked(descending)
        held, ranks = self._ranks[descending]
        if held is None:
            return ranks.take(docs, mode="clip")
        places = held.searchsorted(docs)
        return np.where(held.take(places, mode="clip") == docs, ranks.take(places, mode="clip"), len(self.values))

    def highest_numbers(self, docs: Ints, missing: float) -> Floats:
        """The highest number of each document, in a column that has only numbers."""
        ranks = self.ranks_of(docs, descending=True)
        found = np.full(len(docs), missing)
        has_one = ranks < len(self.values)
        found[has_one] = self.numbers[::-1][ranks[has_one]]
        return found

    def _ranked(self, descending: bool) -> tuple[Ints | None, Ints]:
        ranks = self.codes
        missing = len(self.values)
        if descending:  # Numbers come before strings in both directions.
            strings = self.span_of(ValueType.STRING)[0]
            each = np.arange(missing)
            ranks = (np.where(each < strings, strings - 1, missing + strings - 1) - each).take(ranks)
        held = self.docs
        if self._has_lists:
            starts = run_starts(held).nonzero()[0]
            held = held[starts]
            ranks = np.minimum.reduceat(ranks, starts)
        if len(held) and held[-1] > _DENSE_SPAN * len(held):
            return held, ranks
        by_id = np.full(held.max(initial=0) + 2, missing, np.int32)
        by_id[held] = ranks
        return None, by_id

    @cached_property
    def counts_before(self) -> Ints:
        """For each code, and for one past the last, how many of the documents' values have a lower one."""
        return np.append(0, np.bincount(self.codes, minlength=len(self.values)).cumsum())

    def places_of(self, docs: Ints) -> Ints:
        """The indexes of these documents' items."""
        firsts = self.docs.searchsorted(docs)
        return ranges(firsts, self.docs.searchsorted(docs, "right") - firsts)

    def revised(self, edited: Ints, fresh: Column) -> Column:
        """This column with the values of some documents replaced by those in a `fresh` one, which may add others."""
        stale = self.places_of(edited)
        before = [(doc, self.values[code]) for doc, code in zip(self.docs[stale], self.codes[stale], strict=True)]
        if before == [(doc, fresh.values[code]) for doc, code in zip(fresh.docs, fresh.codes, strict=True)]:
            return self
        docs = np.delete(self.docs, stale)
        codes = np.delete(self.codes, stale)

        places = {value: bisect_left(self.values, value) for value in fresh.values}
        new = {value: at for value, at in places.items() if self.values[at : at + 1] != [value]}
        values = self.values
        numbers = self.numbers
        if new:
            values = values.copy()
            for value, at in reversed(new.items()):
                values.insert(at, value)
            numbers = np.insert(numbers, [*new.values()], [value.number for value in new])
            shifts = np.bincount([*new.values()], minlength=len(self.values) + 1).cumsum()
            codes += shifts.take(codes)

        recoded = np.array([bisect_left(values, value) for value in fresh.values], np.int64)
        gaps = docs.searchsorted(fresh.docs)
        docs = np.insert(docs, gaps, fresh.docs)
        codes = np.insert(codes, gaps, recoded[fresh.codes])
        return Column(values, numbers, docs, codes)


class Patched(NamedTuple):
    """A column as it was, the documents that have changed since, and a `fresh` column for those."""

    column: Column
    changed: Ints
    fresh: Column

    def median(self) -> float | None:
        """The lower middle one of all the numbers as they are now."""
        column = self.column
        removed = np.sort(column.numbers[column.codes[column.places_of(self.changed)]])
        added = np.sort(self.fresh.numbers[self.fresh.codes])
        count = len(column.codes) - len(removed) + len(added)

        def is_past_middle(number: float) -> bool:
            before = column.counts_before[bisect_right(column.numbers, number)]
            return bool(before - bisect_right(removed, number) + bisect_right(added, number) > (count - 1) // 2)

        firsts = [each[bisect_left(each, True, key=is_past_middle) :][:1] for each in (column.numbers, added)]
        return float(np.concatenate(firsts).min()) if count else None
