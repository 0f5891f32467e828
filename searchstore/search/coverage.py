"""The share of the query's words that a hit holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, override

from searchstore.search.cursors import cursor_for
from searchstore.search.lists import Lists
from searchstore.search.plan import Plan


@dataclass
class Coverage:
    """Gives that share by a hit's id. It keeps the posting lists, so that the work can wait until somebody asks."""

    plan: Plan
    lists: Lists
    docs: Sequence[int]
    keys: Sequence[str]
    """These two are the hits' internal ids and their own."""

    def __call__(self, key: str) -> float:
        return self._shares[key]

    @cached_property
    def _shares(self) -> dict[str, float]:
        words = [cursor_for(self.lists, word) for word in self.plan.distinct_words]
        hits = sorted(zip(self.docs, self.keys, strict=True))
        return {key: sum(word.holds(doc) for word in words) / len(words) if words else 1.0 for doc, key in hits}

    @override
    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self._shares, "__getitem__")
