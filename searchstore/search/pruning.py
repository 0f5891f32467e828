"""Has the kernel choose the few documents that can reach a page, and has SQL score those.

No result depends on this: `exhaustive=True` skips it, and gives the same.
"""

from array import array
from typing import Any

import numpy as np

from searchstore.arrays import Floats, Ints, lookup
from searchstore.kernel.addends import Amounts, Term
from searchstore.kernel.bounds import Bounds
from searchstore.kernel.cursors import Cursor, Intersection, Listed
from searchstore.kernel.top_k import NUMBERS_IN_A_ROW, Contenders, addends_of, find
from searchstore.query.logic import And, AtLeast
from searchstore.search.context import Search
from searchstore.search.cursors import as_documents, cursor_for, listed
from searchstore.search.gains import gains_for
from searchstore.search.groups import groups_of
from searchstore.search.lists import Lists
from searchstore.search.matching import confined
from searchstore.search.plan import PhraseMatch
from searchstore.search.proximity import proximity_of
from searchstore.search.scoring_sql import Ranking, ScoredRow, select_ranked

WINDOW = 16_384
"""MaxScore goes through this many ids at a time."""
WIDEST_SLOT = 200
"""The kernel merges the lists of a slot that has more terms."""
EVERY_MATCH = 2**40
_GROWTH = 10
_DEEPEST = 5_000
"""Keeping the best of more documents than this costs as much as keeping all."""

type Survivors = array[float]
"""A row for each document, in rising order: its id, its two bounds and its reward for proximity."""


def best_rows(search: Search, wanted: int, among: Ints | None = None, with_bodies: bool = False) -> list[ScoredRow]:
    """The first hits by score. With `among`, which are matches, they are neither sorted nor collapsed."""
    kernel = _Kernel(search, among)
    collapse = search.options["collapse"] if among is None else None
    must_filter = among is None and search.filter is not None and not search.filter.is_listed
    if must_filter or collapse is not None or search.options["boost"]:
        survivors = _deepened(kernel, wanted, must_filter, collapse)
    else:
        survivors = kernel.contenders(wanted, search.floor).survivors()
    if not survivors:
        return []
    is_nearly_the_page = collapse is None and len(survivors) <= 2 * NUMBERS_IN_A_ROW * search.options["limit"]
    ranking, values = kernel.statement(survivors, bodies=with_bodies and is_nearly_the_page)
    if among is not None:
        ranking = ranking._replace(sort=(), collapse=None)
    # Few of these rows are not wanted, and SQLite sorts faster without a LIMIT.
    return search.snapshot.transaction.rows(select_ranked, ranking, **values)[:wanted]


def scoring_all(search: Search, matches: Ints) -> tuple[Ranking, dict[str, Any]]:
    """The statement that scores all those of these matches which could reach `min_score`."""
    kernel = _Kernel(search, matches)
    return kernel.statement(kernel.contenders(EVERY_MATCH, search.floor).survivors())


class _Kernel:
    """One search as the kernel sees it, which knows nothing of boosts, groups or a filter that SQL must check."""

    def __init__(self, search: Search, among: Ints | None) -> None:
        self.search = search
        self._among = among
        self._lists = search.lists if among is None else search.lists_within(among)
        self._terms: list[Term] = []

    def contenders(self, wanted: int, floor: float) -> Contenders:
        """Run the kernel once."""
        if wanted > self.search.snapshot.state.doc_count:  # A huge offset must not get a huge heap.
            wanted = EVERY_MATCH
        condition, is_leading = self._condition()
        first_match = condition.first_match() if is_leading else None
        if is_leading and first_match is None:
            return Contenders(wanted, floor, 0.0)
        scorer = self.search.scorer
        contenders = Contenders(wanted, floor, 2 * scorer.rounding)
        bounds = self._bounds()
        find(contenders, bounds, proximity_of(self._terms, scorer.pairs), condition, first_match, WINDOW)
        return contenders

    def statement(self, survivors: Survivors, bodies: bool = False) -> tuple[Ranking, dict[str, Any]]:
        """The SQL that scores the survivors, and its values."""
        holders, signals = addends_of(survivors, self._terms)
        for reward in self.search.scorer.rewards:
            signals += reward.rows(np.array(survivors[::NUMBERS_IN_A_ROW], np.int64))
        return self.search.ranking(holders, signals, bodies)

    def _condition(self) -> tuple[Cursor, bool]:
        """A cursor for the matches, and whether they are few enough for it to supply the candidates."""
        search = self.search
        lists = self._lists
        condition = self.search.plan.condition
        if self._among is not None:
            return listed(self._among), True
        if search.filter and search.narrowed is not None:
            # The kernel passes over a document that holds no scoring term, so such a condition needs no check.
            return listed(search.filter.everything() if search.scoring_is_matching else search.matches()), True
        if condition is None or search.scoring_is_matching:
            cursor = Cursor()
        elif search.known_matches is not None:
            cursor = listed(search.known_matches)
        else:
            cursor = confined(cursor_for(lists, condition), lists.within)
        if search.filter and search.filter.kept:
            cursor = Intersection([cursor, Listed(search.filter.kept.documents)])
        if lists.within is not None:
            return cursor, True
        return cursor, isinstance(condition, (And, AtLeast, PhraseMatch)) and 2 * cursor.cost <= _size_of(lists)

    def _bounds(self) -> Bounds:
        scorer = self.search.scorer
        lists = self._lists
        gains = gains_for(self.search.snapshot, scorer.weighting)
        self._terms = [Term(lists.of(term.text, term.fields), term.slot, term.weight, gains) for term in scorer.terms]
        for pair in scorer.pairs:  # A document that earns a pair's reward holds both terms, so one can answer for it.
            self._terms[pair.commoner].allowance += pair.weight
        rewards = [
            Amounts(as_documents(reward.docs), -n, reward.amounts.data, reward.amounts.data, reward.highest)
            for n, reward in enumerate(scorer.rewards, 1)  # Each has a slot of its own.
        ]
        return Bounds([*self._terms, *rewards], WIDEST_SLOT)


def _size_of(lists: Lists) -> int:
    return sum([postings.size for postings in lists.by_term.values()])


def _deepened(kernel: _Kernel, wanted: int, must_filter: bool, collapse: str | None) -> Survivors:
    """Ask the kernel for ever more documents, until those that pass the filter settle the page.

    They do once the last one wanted, with its boosts, scores at least what any document not yet seen could.
    The kernel's `floor` and threshold are scores before boosts. The rows' bounds and `needed` are scores after them.
    """
    search = kernel.search
    highest_factor = search.scorer.highest_factor
    margin = 2 * search.scorer.rounding * highest_factor
    floor = search.floor
    depth = 3 * wanted
    while True:
        contenders = kernel.contenders(depth if depth < _DEEPEST else EVERY_MATCH, floor)
        rows, lows = _applied(search, contenders.survivors(), must_filter, collapse, margin)
        is_page_full = len(lows) >= wanted
        needed = search.floor * highest_factor
        if is_page_full:
            needed = max(needed, np.partition(lows, -wanted)[-wanted] - margin)
        floor = max(floor, needed / highest_factor)  # Below this, no boost lifts a document onto the page.
        if contenders.threshold <= floor:
            return array("d", rows[rows[:, 2] >= needed].tobytes())
        # With a floor, a deep look is cheap. Without one, the fewer that passed, the deeper the next look.
        depth *= _GROWTH if is_page_full else 2 + 2 * wanted // (len(lows) + 1)


def _applied(
    search: Search, survivors: Survivors, must_filter: bool, collapse: str | None, margin: float
) -> tuple[Floats, Floats]:
    """The survivors' rows after the filter, the boosts and collapsing, and the low bound of each hit that they give."""
    rows = np.frombuffer(survivors).reshape(-1, NUMBERS_IN_A_ROW)
    docs = rows[:, 0].astype(np.int64)
    if must_filter and search.filter:
        passing = lookup(docs, search.filter.passing(docs))[0]
        rows = rows[passing]
        docs = docs[passing]
    for factor in search.scorer.factors:
        rows[:, 1:3] *= factor.factors(search.snapshot, docs)[:, None]
    if collapse is None:
        return rows, rows[:, 1]
    lows, of_own_group = _best_of_groups(groups_of(search.snapshot, collapse, docs), rows[:, 1])
    return rows[rows[:, 2] >= of_own_group - margin], lows


def _best_of_groups(groups: Ints, lows: Floats) -> tuple[Floats, Floats]:
    """The highest low bound in each group, and for each document that of its own group."""
    names, numbers = np.unique(groups, return_inverse=True)
    best = np.full(len(names), -np.inf)
    np.maximum.at(best, numbers, lows)
    return best, best[numbers]
