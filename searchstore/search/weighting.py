"""What a score depends on besides the query: the model, the field weights and the store's averages."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from searchstore.arrays import Floats
from searchstore.index import Snapshot, State, blocks
from searchstore.models import Model, gain
from searchstore.search.options import Request


class Weighting:
    def __init__(self, state: State, model: Model, given: Mapping[str, float]) -> None:
        self.model = model
        self.field_weights = {field.id: float(given.get(name, field.weight)) for name, field in state.fields.items()}
        self.ceiling = model.highest_gain(max(self.field_weights.values(), default=1))
        self._state = state

        unusual = [(id_, weight) for id_, weight in self.field_weights.items() if weight != 1]
        self.parameters, self.weighted_fields = tuple(model.parameters), len(unusual)
        self.values: dict[str, float] = {"average_length": state.average_length, **model.parameters}
        for n, (id_, weight) in enumerate(unusual):
            self.values |= {f"field{n}": id_, f"weight{n}": weight}

    @cached_property
    def best_gains(self) -> Floats:
        """For each code, the most that a posting of its class can gain. Codes go by the store's own weights."""
        scale = max([1.0, *(self.field_weights[id_] / weight for id_, weight in self._state.fields.values())])
        gains = gain(self.model, blocks.CLASS_TF * scale, blocks.CLASS_LENGTH, self._state.average_length)
        table: Floats = np.minimum(gains, self.ceiling).astype(np.float32)
        return table


def weighting_for(index: Snapshot, request: Request) -> Weighting:
    state, model, given = index.state, request.model, request.weights or {}
    return index.remembered(
        (model, *given.items()), lambda: (Weighting(state, model or state.model, given), 4 * len(blocks.CLASS_TF))
    )
