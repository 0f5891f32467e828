"""Has the kernel choose the few documents that can reach a page, and has SQL score those.

No result depends on this: `exhaustive=True` skips it, and gives the same.
"""

import math
from array import array
from collections import defaultdict
from typing import Any

import numpy as np

from searchstore.arrays import Floats, Ints, lookup
from searchstore.kernel import top_k
from searchstore.query.logic import And, AtLeast, all_of
from searchstore.search.context import Search
from searchstore.search.cursors import Lists, cursor_for, listed, size_of
from searchstore.search.gains import gains_for
from searchstore.search.groups import groups_of
from searchstore.search.plan import Among, PhraseMatch
from searchstore.search.proximity import proximity_of
from searchstore.search.scoring_sql import Ranking, ScoredRow, select_ranked

WINDOW = 8_192
"""The kernel bounds this many neighbouring documents at a time."""
EVERY_MATCH = 2**40
_GROWTH = 2
_DEEPEST = 5_000
"""Keeping the best of more documents than this costs as much as keeping all."""
_CHECKS_PER_HIT = 10
"""About this many documents have their condition checked for each that is wanted."""

type Survivors = array[float]
"""Four numbers for each document, in rising order: its id, its low bound, its high bound and its proximity reward."""


def best_rows(search: Search, wanted: int, among: Ints | None = None) -> list[ScoredRow]:
    """The first hits by score. With `among`, which are matches, they are neither sorted nor collapsed."""
    if search.scorer.scores_nothing:
        return []
    kernel = _Kernel(search, among)
    collapse = search.options["collapse"] if among is None else None
    must_filter = among is None and search.filter is not None and search.narrowed is None
    if must_filter or collapse is not None or search.scorer.factors:
        survivors = _deepened(kernel, wanted, must_filter, collapse)
    else:
        survivors = kernel.contenders(wanted, search.floor).survivors()
    if not survivors:
        return []
    ranking, values = kernel.statement(survivors)
    if among is not None:
        ranking = ranking._replace(sort=(), collapse=None)
    # Few of these rows are not wanted, and SQLite sorts faster without a LIMIT.
    return search.snapshot.transaction.rows(select_ranked, ranking, **values)[:wanted]


def scoring_all(search: Search, matches: Ints) -> tuple[Ranking, dict[str, Any]]:
    """The statement that scores all those of these matches which could reach `min_score`."""
    kernel = _Kernel(search, matches)
    return kernel.statement(kernel.contenders(EVERY_MATCH, search.floor).survivors())


class _Kernel:
    """One search as the kernel sees it, which knows nothing of boosts, groups or a broad filter."""

    def __init__(self, search: Search, among: Ints | None) -> None:
        self.search = search
        self._among = among
        self._terms: list[top_k.Term] = []

    def contenders(self, wanted: int, floor: float) -> top_k.Contenders:
        search, scorer = self.search, self.search.scorer
        if self._among is None:
            lists = search.lists
            leader, condition = _cursors(search, lists, wanted)
        else:
            lists = search.lists_within(self._among)
            leader, condition = listed(self._among), None
        reward = proximity_of(lists, scorer.pairs).reward if scorer.pairs else None
        contenders = top_k.Contenders(wanted, floor, 2 * scorer.rounding)
        top_k.find(self._slots(lists), leader, condition, reward, contenders, WINDOW)
        return contenders

    def statement(self, survivors: Survivors) -> tuple[Ranking, dict[str, Any]]:
        """The SQL that scores the survivors, and its values."""
        docs = [*map(int, survivors[::4])]
        signals = [row for row in zip(docs, survivors[3::4], strict=True) if row[1]]
        for reward in self.search.scorer.rewards:
            signals += reward.rows(np.array(docs, np.int64))
        return self.search.ranking([term.holders(docs) for term in self._terms], signals)

    def _slots(self, lists: Lists) -> list[top_k.Slot]:
        scorer = self.search.scorer
        gains, ceiling = gains_for(self.search.snapshot, scorer.weighting), scorer.weighting.ceiling
        allowances = [0.0] * len(scorer.terms)
        for pair in scorer.pairs:  # A document that earns a pair's reward holds both terms, so one can answer for it.
            allowances[pair.commoner] += pair.weight
        self._terms = []
        addends: defaultdict[int, list[top_k.Addend]] = defaultdict(list)
        for term, allowance in zip(scorer.terms, allowances, strict=True):
            addend = top_k.Term(lists.entries(term.text, term.fields), gains, term.weight, ceiling, allowance)
            self._terms.append(addend)
            addends[term.slot].append(addend)
        slots = [*map(top_k.Slot, addends.values())]
        for reward in scorer.rewards:
            slots.append(
                top_k.Slot([top_k.Amounts(reward.docs.astype(np.uint32).data, reward.amounts.data, reward.highest)])
            )
        return slots


def _cursors(search: Search, lists: Lists, wanted: int) -> tuple[Any, Any]:
    """A cursor that supplies the candidates if the condition is narrow, and one that checks them if that is needed."""
    condition = search.plan.condition
    if search.filter and search.narrowed is not None:
        return listed(search.filter.everything() if search.scoring_is_matching else search.matches()), None
    if search.known_matches is not None and not search.scoring_is_matching:
        return listed(search.known_matches), None
    if condition is None or search.scoring_is_matching:
        return None, None
    check = cursor_for(lists, condition, _CHECKS_PER_HIT * wanted)
    if lists.within is not None:
        return cursor_for(lists, all_of([Among(lists.within, ""), condition]), math.inf), check
    if isinstance(condition, And | AtLeast | PhraseMatch):
        scored = sum([lists.entries(term.text, term.fields).size for term in search.scorer.terms])
        if size_of(lists, condition) < scored:
            return cursor_for(lists, condition, math.inf), check
    return None, check


def _deepened(kernel: _Kernel, wanted: int, must_filter: bool, collapse: str | None) -> Survivors:
    """Ask the kernel for ever more documents, until those that pass the filter settle the page.

    They do once the last one wanted, with its boosts, scores at least what any document not yet seen could.
    """
    search = kernel.search
    scorer, highest_factor = search.scorer, search.scorer.highest_factor
    margin = 2 * scorer.rounding * highest_factor
    floor, depth = search.floor, 3 * wanted
    while True:
        contenders = kernel.contenders(depth if depth < _DEEPEST else EVERY_MATCH, floor)
        rows = np.frombuffer(contenders.survivors()).reshape(-1, 4)
        if must_filter and search.filter:
            docs = rows[:, 0].astype(np.int64)
            rows = rows[lookup(docs, search.filter.passing(docs))[0]]
        docs = rows[:, 0].astype(np.int64)
        for factor in scorer.factors:
            rows[:, 1:3] *= factor.factors(search.snapshot, docs)[:, None]
        lows: Floats = rows[:, 1]
        if collapse is not None:
            lows, of_own_group = _best_of_groups(groups_of(search.snapshot, collapse, docs), lows)
            rows = rows[rows[:, 2] >= of_own_group - margin]

        needed = search.floor * highest_factor
        if len(lows) >= wanted:
            needed = max(needed, np.partition(lows, -wanted)[-wanted] - margin)
        if contenders.threshold <= max(floor, needed / highest_factor):
            return array("d", rows[rows[:, 2] >= needed].tobytes())
        if len(lows) >= wanted:
            floor, depth = max(floor, needed / highest_factor), depth * _GROWTH**2
        depth *= _GROWTH + 2 * wanted // (len(lows) + 1)  # The fewer that passed, the deeper the next look.


def _best_of_groups(groups: Ints, lows: Floats) -> tuple[Floats, Floats]:
    """The highest low bound in each group, and for each document that of its own group."""
    names, numbers = np.unique(groups, return_inverse=True)
    best = np.full(len(names), -np.inf)
    np.maximum.at(best, numbers, lows)
    return best, best[numbers]
