"""The reward for words of the query that stand together in a document.

Each two neighbouring words earn a share of their lower idf ÷ their least distance. kernel/proximity.py measures that.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from searchstore.index import Snapshot
from searchstore.kernel.cursors import Listed
from searchstore.kernel.proximity import Pair, Proximity
from searchstore.search.plan import Kind, Plan
from searchstore.search.weights import QueryTerm


@dataclass(slots=True)
class TermPair:
    """The terms of two words that follow one another in the query."""

    first: int
    second: int
    """These two are indexes among the query's terms."""
    gap: int
    """How many positions apart they stand in the query."""
    weight: float
    commoner: int
    """The index of the one with the lower idf."""


def neighbours(snapshot: Snapshot, plan: Plan, terms: Sequence[QueryTerm], weight: float) -> list[TermPair]:
    pairs: list[TermPair] = []
    if not weight or len(plan.words) < 2:
        return pairs
    for (n, earlier), (m, later) in pairwise(_anchors(snapshot, plan, terms)):
        first = terms[n]
        second = terms[m]
        if first.term_id != second.term_id and first.fields == second.fields:
            lower = min(first.idf, second.idf, first.weight, second.weight)
            commoner = n if first.idf <= second.idf else m
            pairs.append(TermPair(n, m, max(1, later - earlier), weight * lower, commoner))
    return pairs


def proximity_of(cursors: Sequence[Listed], pairs: Sequence[TermPair]) -> Proximity:
    """Measures the pairs' rewards, given a cursor over the list of each of the query's terms."""
    return Proximity([Pair(cursors[pair.first], cursors[pair.second], pair.gap, pair.weight) for pair in pairs])


def _anchors(snapshot: Snapshot, plan: Plan, terms: Sequence[QueryTerm]) -> list[tuple[int, int]]:
    """For each word, the index of its rarest term, and that term's position in the query.

    Where no document holds the word as typed, the commonest of its nearest stand-ins takes its place.
    """
    typed: dict[object, int] = {}
    for n, term in enumerate(terms):
        if term.choice.kind is Kind.TYPED:
            typed.setdefault((term.text, term.fields), n)
    anchors = []
    for word in plan.words:
        rarest = None
        for token in word.path:
            held = typed.get((token.term, word.fields))
            if held is not None and (rarest is None or terms[held].idf > terms[rarest[0]].idf):
                rarest = held, word.position + (token.position if token.start else 0)
        if rarest:
            anchors.append(rarest)
        elif others := [n for n, term in enumerate(terms) if plan.slots[term.slot].word == word.text]:
            merits = {n: (terms[n].choice.discount, snapshot.lists[terms[n].text].doc_freq) for n in others}
            anchors.append((max(others, key=merits.__getitem__), word.position))
    return anchors
