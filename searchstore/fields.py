"""Which of a document's values are searched, and under which field."""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

from searchstore.analysis.folding import folded
from searchstore.documents import FILE, FILE_NAME, HEADINGS, PASSAGE, in_utc
from searchstore.tables import SORTED_CHARACTERS

NAMING_WEIGHT = 3.0
"""What a title or a name weighs among the default fields."""
MOST_NESTED_FIELDS = 500
"""Keys may be data, as in {"votes": {"ann": "yes"}}. Past this many fields, a nested key counts as its outermost."""

_OWN_KEYS = (f"{PASSAGE}.", f"{FILE}.")
_LONGEST_WHOLE_FIELD = 400
_LOWER_AND_SPACED = bytes.maketrans(b'ABCDEFGHIJKLMNOPQRSTUVWXYZ_-,:;!?()"', b"abcdefghijklmnopqrstuvwxyz".ljust(36))


@dataclass(frozen=True)
class FieldRules:
    declared: Mapping[str, float] | None = None
    """Weights by key. With none declared, every string at any depth is searched."""
    unindexed: tuple[str, ...] = ()

    def indexed(self, values: dict[str, list[Any]]) -> dict[str, list[Any]]:
        """The values that can be filtered on."""
        if not self.unindexed:
            return values
        within = tuple(f"{key}." for key in self.unindexed)
        return {key: each for key, each in values.items() if not f"{key}.".startswith(within)}

    def texts(self, values: dict[str, list[Any]]) -> list[tuple[str, str]]:
        """Each (key, text) that is searched. A declared field or a title is searched by its numbers too."""
        texts = []
        declared = self.declared
        if self.unindexed:
            values = self.indexed(values)
        for key in self._default_keys(values) if declared is None else declared:
            for item in values.get(key, ()):
                if type(item) is str:
                    texts.append((key, item))
                elif type(item) in (int, float) and (declared or is_naming(key)):
                    texts.append((key, str(item)))
        if HEADINGS in values and declared and HEADINGS not in declared and "text" in declared:
            texts += [(HEADINGS, heading) for heading in values[HEADINGS] if type(heading) is str]
        return texts

    def field_of(self, key: str, fields: Container[str]) -> str:
        """The name of the field in which a searched key's terms are, given the fields that the store has."""
        return key if key in fields else "text" if self.declared else key.partition(".")[0]

    @staticmethod
    def _default_keys(values: Mapping[str, list[Any]]) -> list[str]:
        skipped = ("id", "path") if FILE in values else ("id",)  # Every file would match its folders' names.
        return [
            key
            for key in values
            if key not in skipped and (not key.startswith(_OWN_KEYS) or key in (FILE_NAME, HEADINGS))
        ]


def is_naming(key: str) -> bool:
    return key.lower() in ("title", "name") or key == FILE_NAME


def digest(text: str) -> int:
    """A 64-bit hash that a field shares with a query that says the same, whatever its case, accents and punctuation."""
    if len(text) > _LONGEST_WHOLE_FIELD:
        data = text.encode()
    else:
        data = (text if text.isascii() else folded(text)).encode().translate(_LOWER_AND_SPACED, b"'")
        data = b" ".join(data.split()).rstrip(b".")
    return int.from_bytes(blake2b(data, digest_size=8).digest(), signed=True)


def sort_key(text: str) -> str:
    """What a string is sorted by: its beginning without case or accents or, for a time, its instant."""
    return in_utc(text) or folded(text[:SORTED_CHARACTERS])
