"""A plan's slots with their weights, as the parameters of the scoring SQL."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from searchstore.arrays import Ints
from searchstore.database.schema import json_array
from searchstore.index import PostingList, State
from searchstore.search.candidates import Choice, Column, gain_table
from searchstore.search.plan import Slot
from searchstore.search.ranking import ANY_FIELD, Scoring
from searchstore.search.request import Request


class Weighted(NamedTuple):
    """A slot that some document can fill. Its terms share the highest df among them."""

    slot: Slot
    doc_freq: int
    idf: float
    choices: list[Choice]

    @property
    def field_ids(self) -> Sequence[int]:
        return (ANY_FIELD,) if self.slot.fields is None else sorted(self.slot.fields)


class Scorer:
    def __init__(self, state: State, slots: Sequence[Slot], lists: dict[str, PostingList], request: Request) -> None:
        self.state = state
        self.model = model = request.model or state.model
        self.slots: list[Weighted] = []
        total = 0.0
        for slot in _merged(slots):
            if doc_freq := max([len(lists[term].docs) for term, _ in slot.terms]):
                idf = model.idf(doc_freq, state.doc_count)
                weight = idf * slot.boost
                choices = [
                    Choice(term, weight * share, lists[term]) for term, share in slot.terms if lists[term].term_id
                ]
                self.slots.append(Weighted(slot, doc_freq, idf, choices))
                total += weight

        given = request.weights or {}
        self.field_weights = {field.id: float(given.get(name, field.weight)) for name, field in state.fields.items()}
        self._tf_scale = (
            max((self.field_weights[field.id] / field.weight for field in state.fields.values()), default=1)
            if given
            else 1
        )
        self._ceiling = model.highest_gain(max(self.field_weights.values(), default=1))
        grid = math.ldexp(1, math.frexp(total * self._ceiling)[1])
        self.rounding = len(self.slots) * math.ulp(grid)
        """The most that rounding to the grid can add to a score."""

        parameters = model.parameters
        self.values: dict[str, Any] = {"average_length": state.average_length, "grid": grid, **parameters}
        unusual = [(id_, weight) for id_, weight in self.field_weights.items() if weight != 1]
        for n, (id_, weight) in enumerate(unusual):
            self.values[f"field{n}"], self.values[f"weight{n}"] = id_, weight
        by_field = any(each.slot.fields is not None for each in self.slots)
        best_of = any(len(each.choices) > 1 for each in self.slots)
        self.shape = Scoring(model.formula, tuple(parameters), len(unusual), by_field, best_of, not request.exhaustive)

    @cached_property
    def columns(self) -> list[Column]:
        table = gain_table(self.model, self.state.average_length, self._tf_scale, self._ceiling)
        return [Column(each.choices, table) for each in self.slots]

    def query_for(self, docs: Ints) -> str:
        """The `query` parameter that scores these documents, naming only the postings that exist."""
        return json_array(
            [
                (n, choice.postings.term_id, choice.weight, field_id, held)
                for n, column in enumerate(self.columns)
                for choice, held in column.held_by(docs)
                for field_id in self.slots[n].field_ids
            ]
        )

    def all_terms(self) -> list[tuple[int, Choice, int]]:
        """Each (slot number, term, field id)."""
        return [
            (n, choice, field_id)
            for n, each in enumerate(self.slots)
            for choice in each.choices
            for field_id in each.field_ids
        ]


def _merged(slots: Sequence[Slot]) -> list[Slot]:
    """A term that the query repeats is looked up once and counts each time."""
    merged: dict[Any, Slot] = {}
    for slot in slots:
        earlier = merged.get(slot[:2])
        merged[slot[:2]] = earlier._replace(boost=earlier.boost + slot.boost) if earlier else slot
    return list(merged.values())
