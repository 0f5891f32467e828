"""The share of the query's words that a hit holds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from searchstore.arrays import as_ids
from searchstore.query.logic import And
from searchstore.search.context import Search
from searchstore.search.matching import held_counts
from searchstore.search.plan import AnyTerm, PhraseMatch, Plan
from searchstore.search.signals import Holders
from searchstore.search.weights import QueryTerm


def coverage_of(search: Search, ids: list[int]) -> Callable[[int], float]:
    """A function of each of these hits that needs no store, and that can be pickled."""
    plan, condition, holders = search.plan, search.condition, search.known_holders
    if holders is not None and search.scoring_is_matching and all(type(word.held) is AnyTerm for word in plan.words):
        return _FromHolders(plan, search.scorer.terms, holders)
    words, required = plan.distinct_words, condition.operands if isinstance(condition, And) else (condition,)
    if isinstance(condition, PhraseMatch) or {*map(id, words)} <= {*map(id, required)}:
        return dict.fromkeys(ids, 1.0).__getitem__
    docs, counts = held_counts(search.snapshot, words, as_ids(ids))
    return (dict.fromkeys(ids, 0.0) | dict(zip(docs.tolist(), (counts / len(words)).tolist(), strict=True))).__getitem__


@dataclass
class _FromHolders:
    """Where pruning has found out who holds each term, the work can wait until somebody asks."""

    plan: Plan
    terms: Sequence[QueryTerm]
    holders: Holders

    @cached_property
    def _by_word(self) -> list[set[int]]:
        by_term = {term.choice.term: self.holders.get(n, ()) for n, term in enumerate(self.terms)}
        words = cast(list[AnyTerm], self.plan.distinct_words)
        return [{doc for term in word.terms for doc in by_term.get(term, ())} for word in words]

    def __call__(self, doc: int) -> float:
        return sum(doc in docs for docs in self._by_word) / len(self._by_word) if self._by_word else 1.0
