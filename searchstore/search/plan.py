"""What a search looks for: the *condition* that a document must meet, and the *slots* that score it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from searchstore.analysis import Token
from searchstore.query.logic import And, Not, Or

Fields: TypeAlias = frozenset[int] | None
"""The ids of the fields to look in, or None for all."""
Path: TypeAlias = tuple[Token, ...]
Typed: TypeAlias = tuple[str, int, bool]
"""A word that the user is looking for, its place in the query, and whether it may be half typed."""


@dataclass(slots=True)
class AnyTerm:
    """The document holds one of these terms."""

    terms: tuple[str, ...]
    fields: Fields


@dataclass(slots=True)
class PhraseMatch:
    """The document has these words in a row or, with a slop, in any order among at most so many others."""

    words: Sequence[Path]
    slop: int
    fields: Fields

    @property
    def terms(self) -> list[str]:
        return [token.term for word in self.words for token in word]


Condition: TypeAlias = And | Or | Not | AnyTerm | PhraseMatch


@dataclass(slots=True)
class Slot:
    """One addend of the score: the best of its terms, each at its discount."""

    terms: tuple[tuple[str, float], ...]
    fields: Fields
    boost: float
    word: str


@dataclass(slots=True)
class Plan:
    condition: Condition | None
    slots: Sequence[Slot]
    typed: Sequence[Typed] = ()
    ignored: Sequence[str] = ()
    excluded: Sequence[str] = ()
    wordless: bool = False
    """Whether the query asks for nothing, so that a filter or a sort lists documents."""


def whole(path: Path, fields: Fields) -> AnyTerm | PhraseMatch:
    """The document holds all of a word."""
    return AnyTerm((path[0].term,), fields) if len(path) == 1 else PhraseMatch((path,), 0, fields)
