"""A plan's slots with their weights, as the parameters of the scoring SQL."""

import math
from collections.abc import Sequence
from typing import Any

from searchstore.arrays import Ints
from searchstore.database.schema import json_array
from searchstore.index import Index, PostingList
from searchstore.search.candidates import Candidates, Choice, Pairs, gain_table
from searchstore.search.plan import Slot
from searchstore.search.ranking import ANY_FIELD, Scoring
from searchstore.search.request import Request

_ANY_FIELD = (ANY_FIELD,)


class Scorer:
    def __init__(self, index: Index, slots: Sequence[Slot], lists: dict[str, PostingList], request: Request) -> None:
        self._index = index
        self.state = state = index.state
        self.model = model = request.model or state.model
        self.slots: list[tuple[Slot, int, float]] = []
        """Each slot that some document can fill, with its df and idf. Its terms share the highest df among them."""
        self.choices: list[Choice] = []
        total, by_field = 0.0, False
        for slot in _merged(slots):
            held = [(share, postings) for term, share in slot.terms if (postings := lists[term]).term_id]
            if held and slot.fields != frozenset():
                doc_freq = max([postings.doc_freq for _, postings in held])
                idf = model.idf(doc_freq, state.doc_count)
                weight, n = idf * slot.boost, len(self.slots)
                self.choices += [Choice(n, weight * share, postings) for share, postings in held]
                self.slots.append((slot, doc_freq, idf))
                total += weight
                by_field = by_field or slot.fields is not None

        self.field_weights = weights = state.field_weights
        self._tf_scale = 1.0
        if request.weights:
            given = {
                state.fields[name].id: float(weight) for name, weight in request.weights.items() if name in state.fields
            }
            self._tf_scale = max([1.0, *(weight / weights[id_] for id_, weight in given.items())])
            self.field_weights = weights = weights | given
        self._ceiling = model.highest_gain(max(weights.values(), default=1))
        grid = math.ldexp(1, math.frexp(total * self._ceiling)[1])
        self.rounding = len(self.slots) * math.ulp(grid) + 1e-30
        """The most by which a score can exceed its bound through rounding to the grid, or underflow."""

        parameters = model.parameters
        self.values: dict[str, Any] = {"average_length": state.average_length, "grid": grid, **parameters}
        unusual = 0
        for id_, weight in weights.items():
            if weight != 1:
                self.values[f"field{unusual}"], self.values[f"weight{unusual}"] = id_, weight
                unusual += 1
        best_of = len(self.choices) > len(self.slots)
        self.shape = Scoring(model.formula, tuple(parameters), unusual, by_field, best_of, bounded=True)

    def candidates(self, matches: Ints | None) -> Candidates:
        table = gain_table(self.model, self.state.average_length, self._tf_scale, self._ceiling)
        lists = [self._index.covering(choice.postings, matches) for choice in self.choices]
        return Candidates(self.choices, lists, table, matches)

    def query_for(self, pairs: Pairs) -> str:
        """The `query` parameter that scores these documents, naming only postings that exist."""
        holders: dict[int, list[int]] = {}
        for doc, n in zip(pairs.docs.tolist(), pairs.choices.tolist(), strict=True):
            holders.setdefault(n, []).append(doc)
        rows = []
        for n, docs in holders.items():
            slot, weight, postings = self.choices[n]
            for field_id in self.field_ids(slot):
                rows.append((slot, postings.term_id, weight, field_id, docs))
        return json_array(rows)

    def field_ids(self, slot: int) -> Sequence[int]:
        fields = self.slots[slot][0].fields
        return _ANY_FIELD if fields is None else sorted(fields)


def _merged(slots: Sequence[Slot]) -> Sequence[Slot]:
    """A term that the query repeats is looked up once and counts each time."""
    merged: dict[Any, Slot] = {}
    for slot in slots:
        earlier = merged.get(key := slot[:2])
        merged[key] = earlier._replace(boost=earlier.boost + slot.boost) if earlier else slot
    return list(merged.values())
