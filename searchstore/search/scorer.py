"""Everything that one search is scored by, and the statement that scores some documents by it."""

import math
from typing import Any

from searchstore.arrays import Ints
from searchstore.database.statements import json_array
from searchstore.index import Snapshot
from searchstore.search.options import Options
from searchstore.search.plan import Plan
from searchstore.search.scoring_sql import Scoring
from searchstore.search.signals import Amounts, Factor, Holders, Reward, SignalRows, together, whole_field
from searchstore.search.weights import weigh, weighting_for

_ROW_COLUMNS = 4
"""So many of a QueryTerm's columns reach the SQL."""


class Scorer:
    def __init__(self, snapshot: Snapshot, plan: Plan, options: Options) -> None:
        self.weighting = weighting = weighting_for(snapshot, options["model"], options["weights"])
        self.terms = terms = weigh(snapshot, plan.slots, weighting)
        best = {term.slot: 0.0 for term in terms}
        for term in terms:
            best[term.slot] = max(best[term.slot], term.weight)
        self.scale = 1.0
        """What the text's score is multiplied by, to leave room for meaning."""
        if plan.similarity:
            # A word that no document holds counts as a rare one, so that a hit on the query's other words is partial.
            unknown = sum(
                slot.boost for n, slot in enumerate(plan.slots) if n not in best and slot.choices[0].discount == 1
            )
            total = sum(best.values()) + unknown * weighting.model.idf(1, max(1, weighting.statistics.doc_count))
            self.scale = (1 - plan.similarity.share) / (total or 1)
        found = (
            [whole_field(snapshot, plan, weighting, self.scale), together(snapshot, plan, terms, weighting, self.scale)]
            if terms
            else []
        )
        self.rewards: list[Reward] = [reward for reward in found if reward]
        if plan.similarity:
            share, docs, similarities = plan.similarity
            self.terms = [term._replace(weight=term.weight * self.scale) for term in terms]
            self.rewards.append(
                Reward("similarity of meaning, times its share", share, Amounts(docs, share * similarities))
            )
        self.allowances: list[float] = []
        """For each term, if any reward is not listed, what a bound allows for those."""
        if given := [reward.allowances for reward in self.rewards if reward.allowances]:
            self.allowances = [sum([each.get(n, 0.0) for each in given]) for n in range(len(terms))]
        self.factors = [Factor.of(snapshot, boost) for boost in options["boost"]]

        highest = self.scale * sum(best.values()) * weighting.ceiling + sum([reward.highest for reward in self.rewards])
        grid = math.ldexp(1, math.frexp(highest)[1])
        self.highest_factor = boosted = math.prod([1 + factor.boost.weight for factor in self.factors])
        self.rounding = (2 * len(plan.slots) + len(plan.words) + 2) * math.ulp(grid) * boosted + 1e-30
        """The most by which a score can exceed its bound through rounding to the grid, or underflow."""
        self._values: dict[str, Any] = {"grid": grid, **weighting.values}
        for n, factor in enumerate(self.factors):
            self._values |= factor.parameters(n)
        by_field = any(term.fields is not None for term in terms)
        boosts = tuple([type(factor.boost) for factor in self.factors])
        self._scoring = Scoring(weighting.formula, by_field, len(terms) > len(best), boosts=boosts)

    @property
    def scores_nothing(self) -> bool:
        return not self.terms and not self.rewards

    def statement(self, holders: Holders | None, signals: SignalRows) -> tuple[Scoring, dict[str, Any]]:
        """The shape and the values of the SQL that scores documents, and adds these rewards.

        Each term is tried in its `holders`. With None, its postings are all read.
        """
        terms = self.terms
        if holders is None:
            query = [term[:_ROW_COLUMNS] for term in terms]
        else:
            query = [(*terms[n][:_ROW_COLUMNS], docs) for n, docs in holders.items() if n < len(terms) and docs]
        scoring, values = self._scoring, {"query": json_array(query), **self._values}
        if signals or holders is None:
            scoring = scoring._replace(signals=bool(signals), pruned=holders is not None)
            values["signals"] = json_array(signals)
        return scoring, values

    def signal_rows(self, docs: Ints) -> SignalRows:
        return [row for reward in self.rewards for row in reward.rows(docs)]
