"""Everything that one search is scored by, and the statement that scores some documents by it."""

import math
from dataclasses import dataclass, replace
from typing import Any

from searchstore.arrays import Ints
from searchstore.database.statements import json_array
from searchstore.index import Snapshot
from searchstore.kernel.cursors import Listed
from searchstore.search.lists import Lists
from searchstore.search.options import Options
from searchstore.search.plan import Plan
from searchstore.search.proximity import TermPair, neighbours, proximity_of
from searchstore.search.scoring_sql import Scoring
from searchstore.search.signals import Factor, Reward, whole_field
from searchstore.search.weights import QueryTerm, Weighting, weigh, weighting_for

type Holders = dict[int, list[int]]
"""By the indexes of some of a scorer's terms, documents that hold them."""
type SignalRows = list[tuple[int, float]]
"""Each is a document and an amount that it earns."""


@dataclass(slots=True)
class Scorer:
    weighting: Weighting
    terms: list[QueryTerm]
    scale: float
    """What the text's score is multiplied by, to leave room for meaning."""
    pairs: list[TermPair]
    rewards: list[Reward]
    factors: list[Factor]
    grid: float
    """A power of two above any possible sum. Contributions are rounded to its precision."""
    rounding: float
    """The most by which a score can differ from its bounds through rounding, or underflow."""

    @property
    def scores_nothing(self) -> bool:
        return not self.terms and not self.rewards

    @property
    def has_signals(self) -> bool:
        return bool(self.pairs or self.rewards)

    @property
    def highest_factor(self) -> float:
        return math.prod([1 + factor.boost.weight for factor in self.factors])

    def statement(self, holders: Holders | None, signals: SignalRows) -> tuple[Scoring, dict[str, Any]]:
        """The shape and the values of the SQL that scores documents, and adds these rewards.

        Each term is tried in its `holders`. With None, its postings are all read.
        """
        terms = self.terms
        query = [term.row() for term in terms] if holders is None else [terms[n].row(holders[n]) for n in holders]
        values = {"query": json_array(query), "signals": json_array(signals), "grid": self.grid}
        values |= self.weighting.values
        for n, factor in enumerate(self.factors):
            values |= factor.parameters(n)
        scoring = Scoring(
            self.weighting.formula,
            by_field=any([row[3] is not None for row in query]),
            best_of=len({row[0] for row in query}) < len(query),
            signals=bool(signals) or holders is not None,  # One shape fewer to compile.
            boosts=tuple([type(factor.boost) for factor in self.factors]),
            pruned=holders is not None,
        )
        return scoring, values

    def cursors(self, lists: Lists) -> list[Listed]:
        """One over the list of each term."""
        return [Listed(lists.of(term.text, term.fields)) for term in self.terms]

    def signal_rows(self, lists: Lists, docs: Ints) -> SignalRows:
        """What these documents earn from all the rewards."""
        rows = [row for reward in self.rewards for row in reward.rows(docs)]
        if self.pairs:
            reward = proximity_of(self.cursors(lists), self.pairs).reward
            rows += [(doc, amount) for doc in docs.tolist() if (amount := reward(doc))]
        return rows


def make_scorer(snapshot: Snapshot, plan: Plan, options: Options) -> Scorer:
    weighting = weighting_for(snapshot, options["model"], options["weights"])
    terms = weigh(snapshot, plan.slots, weighting)
    best: dict[int, float] = {}
    for term in terms:
        if term.weight >= best.get(term.slot, 0.0):
            best[term.slot] = term.weight

    scale = plan.scale * _share_of_words(plan, weighting, best)
    pairs = neighbours(snapshot, plan, terms, scale * getattr(weighting.model, "together", 0))
    whole = whole_field(snapshot, plan, weighting, scale) if terms else None
    rewards = [whole] if whole else []
    if scale != 1:
        terms = [replace(term, weight=term.weight * scale) for term in terms]
    if plan.similarity:
        share, docs, similarities = plan.similarity
        rewards.append(Reward("similarity of meaning, times its share", share, docs, share * similarities))

    highest = scale * sum(best.values()) * weighting.ceiling
    highest += sum([pair.weight for pair in pairs]) + sum([reward.highest for reward in rewards])
    grid = math.ldexp(1, math.frexp(highest)[1])
    operations = 8 * (len(terms) + len(pairs) + 2)  # Generously counted: each may be off by the last bit.
    factors = [Factor.of(snapshot, boost) for boost in options["boost"]]
    return Scorer(weighting, terms, scale, pairs, rewards, factors, grid, operations * math.ulp(grid) + 1e-30)


def _share_of_words(plan: Plan, weighting: Weighting, best_weights: dict[int, float]) -> float:
    """Where meaning counts too, the text's score is divided by the sum of the query's weights, and given its share.

    A word that no document holds counts as a rare one, so that a hit on the query's other words is partial.
    """
    if not plan.similarity:
        return 1.0
    unknown = [slot for n, slot in enumerate(plan.slots) if n not in best_weights and slot.choices[0].discount == 1]
    rare = weighting.model.idf(1, max(1, weighting.statistics.doc_count))
    total: float = sum(best_weights.values()) + rare * sum(slot.boost for slot in unknown)
    return (1 - plan.similarity.share) / (total or 1)
