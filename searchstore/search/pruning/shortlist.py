"""The candidates that have been handed out, each with the terms that it holds and the rewards that it earns."""

from collections.abc import Iterable

from searchstore.arrays import NO_IDS, as_ids
from searchstore.search.pruning.bounds import Entries
from searchstore.search.scorer import Scorer
from searchstore.search.signals import Holders, SignalRows


class Shortlist:
    """Its bounds are tighter than those of `Candidates`, since they have the rewards in place of the allowances."""

    def __init__(self, scorer: Scorer, padding: float) -> None:
        self._scorer, self._padding = scorer, padding
        self.holders: dict[int, list[int]] = {}
        self._signals: SignalRows = []
        self._waiting: dict[int, float] = {}
        """The bounds of the documents that have not been scored."""

    def add(self, entries: Entries) -> None:
        scorer, docs, holders = self._scorer, entries.docs.tolist(), dict[int, list[int]]()
        bounds = {doc: bound * self._padding for doc, bound in zip(docs, entries.bounds.tolist(), strict=True)}
        for doc, term in zip(docs, entries.terms.tolist(), strict=True):
            holders.setdefault(term, []).append(doc)
        for term, allowance in enumerate(scorer.allowances):
            for doc in holders.get(term, ()) if allowance else ():
                bounds[doc] = bound if (bound := bounds[doc] - allowance) > 0 else 0.0
        ids = as_ids(bounds) if scorer.rewards else NO_IDS
        for reward in scorer.rewards if bounds else ():
            self._signals += (rows := reward.rows(ids, holders))
            for doc, amount in rows if reward.allowances else ():
                bounds[doc] += amount
        for term, some in holders.items():
            self.holders.setdefault(term, []).extend(some)
        self._waiting |= bounds

    def nth_bound(self, n: int) -> float:
        """The nth highest among those not scored, or 0 if they are fewer."""
        return sorted(self._waiting.values())[-n] if 0 < n <= len(self._waiting) else 0.0

    def may_reach(self, threshold: float) -> bool:
        return max(self._waiting.values(), default=-1) >= max(threshold, 0)

    def take(self, threshold: float, again: Iterable[int]) -> tuple[Holders, SignalRows]:
        """What SQL needs to score the documents that may reach the threshold, and some earlier ones again."""
        chosen = {doc for doc, bound in self._waiting.items() if bound >= threshold}
        self._waiting = {doc: bound for doc, bound in self._waiting.items() if doc not in chosen}
        chosen.update(again)
        holders = {term: [doc for doc in docs if doc in chosen] for term, docs in self.holders.items()}
        return holders, [row for row in self._signals if row[0] in chosen]
