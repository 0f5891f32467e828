"""What a search looks for: the *condition* that a document must meet, and the *slots* that score it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from searchstore.analysis.paths import Path
from searchstore.arrays import Floats, Ints
from searchstore.query.logic import And, AtLeast, Not, Or, any_of

type Fields = frozenset[int] | None
"""The ids of the fields to look in, or None for all."""


@dataclass(slots=True)
class AnyTerm:
    """The document holds one of these terms."""

    terms: tuple[str, ...]
    fields: Fields


@dataclass(slots=True)
class PhraseMatch:
    """The document has these words in a row or, with a slop, in any order among at most that many others."""

    words: Sequence[Path]
    fields: Fields
    slop: int = 0
    anywhere: bool = False
    """Whether it is enough to have their terms, wherever those stand."""

    @property
    def terms(self) -> list[str]:
        return [token.term for word in self.words for token in word]


@dataclass(slots=True)
class Among:
    """The document is one of these."""

    docs: Ints
    description: str
    terms: tuple[str, ...] = ()


type Leaf = AnyTerm | PhraseMatch | Among
type Condition = And | Or | AtLeast | Not | Leaf


class Kind(StrEnum):
    """How a term comes to stand for a word of the query."""

    TYPED = "as typed"
    ENDING = "an ending that may be a particle"
    VARIANT = "a morpheme of the word"
    COMPLETION = "completed"
    TYPO = "one typo away"
    COMPLETED_TYPO = "completed, after one typo"
    TWO_TYPOS = "two typos away"
    SYNONYM = "a synonym"
    RESPACED = "spelled with other spaces"


class Choice(NamedTuple):
    term: str
    discount: float = 1.0
    kind: Kind = Kind.TYPED


class Slot(NamedTuple):
    """One addend of the score: the best of its choices."""

    choices: tuple[Choice, ...]
    fields: Fields
    boost: float
    word: str
    peers: tuple[str, ...] = ()
    """No choice counts as rarer than the commonest of these terms, so a rare stand-in cannot beat the word as typed."""


class QueryWord(NamedTuple):
    """A word that the user is looking for."""

    text: str
    start: int
    half_typed: bool
    held: Condition
    """Whether a document holds it, or something that stands for it."""
    path: Path
    position: int
    """Counted as in a document, with the stop words."""
    fields: Fields


class Similarity(NamedTuple):
    share: float
    """How much of a score is meaning."""
    docs: Ints
    values: Floats
    """From 0 for an unrelated document to 1."""


@dataclass(slots=True)
class Plan:
    condition: Condition | None
    slots: Sequence[Slot]
    words: Sequence[QueryWord] = ()
    query: str = ""
    text: str = ""
    """The query without its syntax."""
    ignored: Sequence[str] = ()
    excluded: Sequence[str] = ()
    phrases: Sequence[PhraseMatch] = ()
    """Those that were quoted."""
    required: Condition | None = None
    """What is left of the condition for a document that is found by its meaning."""
    wordless: bool = False
    """Whether the query asks for nothing, so that a filter or a sort lists documents."""
    capped: bool = False
    """Whether a half-typed word stands for only some of its completions."""
    similarity: Similarity | None = None
    scale: float = 1.0
    """It multiplies every score."""

    @property
    def distinct_words(self) -> list[Condition]:
        """Whether a document holds each distinct word of the query, in any of the ways in which that is asked for."""
        ways: dict[tuple[str, ...], list[Condition]] = {}
        for word in self.words:
            ways.setdefault(tuple([token.term for token in word.path]), []).append(word.held)
        return [*map(either, ways.values())]


def whole(path: Path, fields: Fields, anywhere: bool = False) -> AnyTerm | PhraseMatch:
    """The document holds all of a word."""
    return AnyTerm((path[0].term,), fields) if len(path) == 1 else PhraseMatch((path,), fields, anywhere=anywhere)


def either(conditions: Sequence[Condition]) -> Condition:
    """`any_of`, with all the terms that are looked for in the same fields gathered in one leaf."""
    if len(conditions) == 1:
        return conditions[0]
    terms: dict[Fields, list[str]] = {}
    others: list[Condition] = []
    for condition in {id(each): each for each in conditions}.values():
        for operand in condition.operands if isinstance(condition, Or) else (condition,):
            if isinstance(operand, AnyTerm):
                terms.setdefault(operand.fields, []).extend(operand.terms)
            else:
                others.append(operand)
    return any_of([AnyTerm(tuple(dict.fromkeys(each)), fields) for fields, each in terms.items()] + others)
