"""What has been decoded from a store, kept within one budget for as long as it stays true."""

from collections.abc import Hashable, Mapping
from copy import copy
from typing import Any

from searchstore.index.state import State

BUDGET_BYTES = 128 * 1024 * 1024
_OBJECT_BYTES = 500


class Generation(dict[Hashable, Any]):
    """Entries that hold for as long as one number in the row of `store` stays the same."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.sizes: dict[Hashable, int] = {}
        self.bytes = 0

    def forget(self) -> None:
        self.clear()
        self.sizes.clear()
        self.bytes = 0


class Cache:
    """The cache as one state of the store sees it. Threads share it, and the next state takes over what still holds.

        version  lasts until any write
        text     lasts until postings change, so it outlasts an `update` of other values
        epoch    lasts until a rebuild or a restore. Whoever uses an entry catches it up with later writes

    Each of the three numbers is drawn at random, so that neither a rollback nor a restored backup repeats one.
    """

    def __init__(self, state: State, before: Cache | None = None) -> None:
        self.state = state
        self.version: Generation = _kept(before.version if before else None, state.version)
        self.text: Generation = _kept(before.text if before else None, state.text_version)
        self.epoch: Generation = _kept(before.epoch if before else None, state.epoch)

    def put[T](self, generation: Generation, key: Hashable, value: T, size: int = 0) -> T:
        size += _OBJECT_BYTES
        self._make_room(generation, size - generation.sizes.get(key, 0))
        generation.sizes[key] = size
        generation[key] = value
        return value

    def put_all(self, generation: Generation, entries: Mapping[Any, Any], size: int) -> None:
        """Add entries that are seldom replaced. `size` is that of all their values."""
        self._make_room(generation, size + _OBJECT_BYTES * len(entries))
        generation.update(entries)

    def _make_room(self, generation: Generation, size: int) -> None:
        """Count bytes that are being added. Past the budget, what is cheapest to decode again is dropped first."""
        excess = self.version.bytes + self.text.bytes + self.epoch.bytes + size - BUDGET_BYTES
        for each in (self.version, self.text, self.epoch):
            if excess <= 0:
                break
            excess -= each.bytes
            each.forget()
        generation.bytes += size

    def private(self) -> Cache:
        """A copy for a job that may see a later state than this one, so that what it adds is not shared."""
        own = copy(self)
        own.version, own.text = Generation(self.version.number), Generation(self.text.number)
        own.version.update(self.version)
        own.text.update(self.text)
        return own


def _kept(generation: Generation | None, number: int) -> Generation:
    return generation if generation is not None and generation.number == number else Generation(number)
