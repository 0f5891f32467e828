"""A plan's slots with their weights, as the parameters of the scoring SQL."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from searchstore.arrays import Ints
from searchstore.database.statements import json_array
from searchstore.index import Snapshot
from searchstore.search.options import Request
from searchstore.search.plan import Slot
from searchstore.search.pruning.bounds import Candidates, Pairs
from searchstore.search.scoring_sql import Scoring
from searchstore.search.weighting import weighting_for

Choice: TypeAlias = tuple[int, int, float, list[int] | None]
"""A term that can fill a slot, as a row of `query`: the slot, its id, its weight, and the fields in which it counts."""


class Scorer:
    def __init__(self, index: Snapshot, slots: Sequence[Slot], request: Request) -> None:
        self._index = index
        self.weighting = weighting = weighting_for(index, request)
        self.slots: list[tuple[Slot, int, float]] = []
        """Each slot that some document can fill, with its df and idf. Its terms share the highest df among them."""
        self.choices: list[Choice] = []
        self.terms: list[str] = []
        """The term of each choice."""
        lists, total, by_field = index.lists, 0.0, False
        for slot in _merged(slots):
            doc_freq = 0
            for term, _ in slot.terms:
                doc_freq = max(doc_freq, lists[term].doc_freq)
            fields = None if slot.fields is None else sorted(slot.fields)
            if doc_freq and fields != []:
                idf = weighting.model.idf(doc_freq, index.state.doc_count)
                for term, share in slot.terms:
                    if term_id := lists[term].term_id:
                        self.choices.append((len(self.slots), term_id, idf * slot.boost * share, fields))
                        self.terms.append(term)
                self.slots.append((slot, doc_freq, idf))
                total += idf * slot.boost
                by_field = by_field or fields is not None

        grid = math.ldexp(1, math.frexp(total * weighting.ceiling)[1])
        self.rounding = len(self.slots) * math.ulp(grid) + 1e-30
        """The most by which a score can exceed its bound through rounding to the grid, or underflow."""
        self.values: dict[str, Any] = {"grid": grid, **weighting.values}
        best_of = len(self.choices) > len(self.slots)
        self.shape = Scoring(
            weighting.model.formula, weighting.parameters, weighting.weighted_fields, by_field, best_of
        )

    def candidates(self, matches: Ints | None) -> Candidates:
        covering, (slots, _, weights, _) = self._index.covering, zip(*self.choices, strict=True)
        lists = [covering(term, matches) for term in self.terms]
        return Candidates(lists, slots, weights, self.weighting.best_gains, matches, self._index.state.last_doc_id)

    def query_for(self, pairs: Pairs) -> str:
        """The `query` parameter that scores these documents, naming only postings that exist."""
        holders: dict[int, list[int]] = {}
        for doc, n in zip(pairs.docs.tolist(), pairs.choices.tolist(), strict=True):
            holders.setdefault(n, []).append(doc)
        return json_array([(*self.choices[n], docs) for n, docs in holders.items()])

    def query_for_all(self, docs: Ints) -> str:
        """The `query` parameter that tries every term in each of these documents."""
        ids = docs.tolist()
        return json_array([(*choice, ids) for choice in self.choices])


def _merged(slots: Sequence[Slot]) -> Iterable[Slot]:
    """A term that the query repeats is looked up once and counts each time."""
    merged: dict[Any, Slot] = {}
    for slot in slots:
        if (earlier := merged.setdefault(key := (slot.terms, slot.fields), slot)) is not slot:
            merged[key] = Slot(*key, earlier.boost + slot.boost, earlier.word)
    return merged.values()
