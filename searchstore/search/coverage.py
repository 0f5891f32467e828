"""The share of the query's words that a hit holds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, override

from searchstore.kernel.blocks import Entries
from searchstore.query.logic import leaves
from searchstore.search.context import Search
from searchstore.search.cursors import Lists, cursor_for
from searchstore.search.plan import Fields, Plan


def coverage_of(search: Search, lists: Lists, ids: list[int]) -> Callable[[int], float]:
    """A function of each of these hits that needs no store, and that can be pickled."""
    entries = {
        (term, leaf.fields): lists.entries(term, leaf.fields)
        for word in search.plan.words
        for leaf in leaves(word.held)
        for term in leaf.terms
    }
    return _Coverage(search.plan, entries, ids)


@dataclass
class _Coverage:
    """It keeps the words' posting lists, so that the work can wait until somebody asks."""

    plan: Plan
    lists: dict[tuple[str, Fields], Entries]
    ids: list[int]

    def __call__(self, doc: int) -> float:
        return self._shares[doc]

    def entries(self, term: str, fields: Fields) -> Entries:
        return self.lists[term, fields]

    @cached_property
    def _shares(self) -> dict[int, float]:
        words = [cursor_for(self, word, len(self.ids)) for word in self.plan.distinct_words]
        return {doc: sum(word.holds(doc) for word in words) / len(words) if words else 1.0 for doc in sorted(self.ids)}

    @override
    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self._shares, "__getitem__")
