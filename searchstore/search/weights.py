"""The numbers that the scoring SQL is given: each term's weight, and the weights and averages of the fields."""

import copy
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from searchstore.index import Snapshot, State
from searchstore.models import Model
from searchstore.search.plan import Choice, Fields, Slot
from searchstore.search.scoring_sql import Formula, identity_of

NO_FIELDS: Fields = frozenset()


class Weighting:
    """What a score depends on besides the query: the model, the field weights and the corpus statistics."""

    def __init__(self, state: State, model: Model, given: Mapping[str, float]) -> None:
        self.model: Any = copy.deepcopy(model)  # A user may change their own.
        self.statistics = statistics = state.statistics
        self.field_weights = {field.id: float(given.get(name, field.weight)) for name, field in state.fields.items()}
        self.by_field = hasattr(model, "normalized")
        """Whether each field's tf is held back by that field's own length."""

        weighted = {id_: weight for id_, weight in self.field_weights.items() if weight != 1}
        averaged = statistics.field_averages if self.by_field else {}
        self.formula = Formula.of(self.model, tuple(weighted), tuple(averaged))
        self.values: dict[str, float] = {
            "average_length": statistics.average_length,
            **{f"weight{id_}": weight for id_, weight in weighted.items()},
            **{f"average{id_}": average for id_, average in averaged.items()},
        }

    def tf(self, field_id: int, term_freq: Any, field_length: Any) -> Any:
        """One field's part in a term's tf."""
        if self.by_field:
            term_freq = self.model.normalized(term_freq, field_length, self.statistics.field_averages.get(field_id, 1))
        return self.field_weights[field_id] * term_freq

    def gain(self, tf: Any, length: Any) -> Any:
        return self.model.gain(tf, length, self.statistics.average_length or 1)

    @cached_property
    def ceiling(self) -> float:
        """No gain is higher, since a term cannot occur more often than its document is long."""
        lengths = 2.0 ** np.arange(28)
        heaviest = max([1.0, *self.field_weights.values()])
        slack = sum(self.statistics.field_averages.values())
        return float(np.max(self.gain(heaviest * (2 * lengths + slack * self.by_field), lengths)))


def weighting_for(snapshot: Snapshot, model: Model | None, given: Mapping[str, float] | None) -> Weighting:
    """The store's own weighting, which most searches use, is found without comparing models."""
    if model or given:
        return _shared_weighting(snapshot, model or snapshot.state.model, given or {})
    return snapshot.remembered(("weighting",), lambda: (_shared_weighting(snapshot, snapshot.state.model, {}), 0), True)


def _shared_weighting(snapshot: Snapshot, model: Model, weights: Mapping[str, float]) -> Weighting:
    key: Hashable = (identity_of(model), *weights.items(), *snapshot.state.fields.values())
    return snapshot.remembered(key, lambda: (Weighting(snapshot.state, model, weights), 0))


@dataclass(slots=True)
class QueryTerm:
    """A term that some document holds."""

    slot: int
    term_id: int
    weight: float
    fields: Fields
    text: str
    choice: Choice
    doc_freq: int
    """The df that its idf is taken from."""
    idf: float

    def row(self, docs: list[int] | None = None) -> tuple[Any, ...]:
        """Its row in the SQL's `query`, with the documents to score."""
        return self.slot, self.term_id, self.weight, self.fields and sorted(self.fields), docs


def weigh(snapshot: Snapshot, slots: Sequence[Slot], weighting: Weighting) -> list[QueryTerm]:
    """Each term of the slots that some document holds."""
    lists = snapshot.lists
    idf_of = weighting.model.idf
    doc_count = weighting.statistics.doc_count
    terms = []
    for n, slot in enumerate(slots):
        if slot.fields == NO_FIELDS:
            continue
        shared = max([lists[term].doc_freq for term in slot.peers]) if slot.peers else 0
        shared_idf = idf_of(shared, doc_count) if shared else 0.0
        for choice in slot.choices:
            for text in choice.terms:
                held = lists[text]
                doc_freq = held.doc_freq
                if doc_freq > shared:
                    idf = idf_of(doc_freq, doc_count)
                elif doc_freq:
                    doc_freq = shared
                    idf = shared_idf
                else:
                    continue
                weight = idf * slot.boost * choice.discount
                terms.append(QueryTerm(n, held.term_id, weight, slot.fields, text, choice, doc_freq, idf))
    return terms
