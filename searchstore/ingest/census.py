"""Notes which keys the incoming documents have, and which of them are searched."""

from searchstore.documents import FILE, PASSAGE, Record
from searchstore.errors import InputError
from searchstore.fields import FieldRules

_MOST_KEYS = 1_000
_FULLY_NOTED = 1_000
"""After this many documents, only one with a new key is looked into."""


class KeyCensus:
    def __init__(self) -> None:
        self.keys: dict[str, bool] = {}
        """Each key that has held a value, with whether it is searched."""
        self.count = 0
        self._is_findable = False
        self._last: tuple[FieldRules, Record] | None = None

    def note(self, rules: FieldRules, record: Record) -> None:
        self.count += 1
        self._last = rules, record
        is_usual = self.count > _FULLY_NOTED and record.values.keys() <= self.keys.keys()
        if self._is_findable and (is_usual or len(self.keys) >= _MOST_KEYS):
            return
        searched = {key for key, _ in rules.texts(record.values)}
        self._is_findable |= bool(searched)
        for key, values in record.values.items():
            if values and len(self.keys) < _MOST_KEYS:
                self.keys[key] = key in searched or self.keys.get(key, False)

    def include(self, other: KeyCensus) -> None:
        for key, is_searched in other.keys.items():
            self.keys[key] = is_searched or self.keys.get(key, False)

    @property
    def searched(self) -> list[str]:
        return [key for key in self._users_keys() if self.keys[key]]

    @property
    def unsearched(self) -> list[str]:
        return [key for key in self._users_keys() if not self.keys[key]]

    def refuse_if_unfindable(self, name: object) -> None:
        """Raise if there were documents, and none of them has a searched field."""
        if self._last is None or self._is_findable:
            return
        rules, record = self._last
        searched = "only strings are searched by default"
        if rules.declared:
            searched = f"the store searches {', '.join(rules.declared)}"
        keys = ", ".join(list(record.values)[:20])
        raise InputError(
            f"{name}: no searched field occurs, so nothing could be found; {searched}, and the keys are {keys}"
        )

    def _users_keys(self) -> list[str]:
        own = ("id", "path") if f"{FILE}.name" in self.keys else ("id",)
        return [key for key in self.keys if key not in own and not key.startswith((FILE, PASSAGE))]
