"""What a search looks for: the *condition* that a document must meet, and the *slots* that score it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from searchstore.analysis.paths import Path
from searchstore.arrays import Floats, Ints
from searchstore.query.logic import And, AtLeast, Not, Or, any_of, leaves

type Fields = frozenset[int] | None
"""The ids of the fields to look in, or None for all."""


@dataclass(slots=True, unsafe_hash=True)
class AnyTerm:
    """The document holds one of these terms."""

    terms: tuple[str, ...]
    fields: Fields


@dataclass(slots=True, unsafe_hash=True)
class PhraseMatch:
    """The document has these words in a row or, with a slop, in any order among at most that many others."""

    words: tuple[Path, ...]
    fields: Fields
    slop: int = 0
    anywhere: bool = False
    """Whether it is enough to have their terms, wherever those stand."""

    @property
    def terms(self) -> list[str]:
        return [token.term for word in self.words for token in word]


@dataclass(slots=True, eq=False)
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


@dataclass(slots=True)
class Choice:
    """Terms that can fill a slot, and that stand for its word in the same way."""

    terms: tuple[str, ...]
    discount: float = 1.0
    kind: Kind = Kind.TYPED


@dataclass(slots=True)
class Slot:
    """One addend of the score: the best of its choices' terms."""

    choices: tuple[Choice, ...]
    fields: Fields
    boost: float
    word: str
    peers: tuple[str, ...] = ()
    """No choice counts as rarer than the commonest of these terms, so a rare stand-in cannot beat the word as typed."""

    @property
    def terms(self) -> list[str]:
        return [term for choice in self.choices for term in choice.terms]

    @property
    def first_term(self) -> str:
        return self.choices[0].terms[0]


@dataclass(slots=True)
class QueryWord:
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
    def terms(self) -> list[str]:
        """Every term whose list may be needed: to score, to match, or to tell which words a hit holds."""
        terms: list[str] = []
        for slot in self.slots:
            for choice in slot.choices:
                terms += choice.terms
        if self.condition is not None:
            terms += terms_of(self.condition)
        for word in self.words:
            terms += terms_of(word.held)
        return [*dict.fromkeys(terms)]

    @property
    def scoring_is_matching(self) -> bool:
        """Whether holding a term that scores is all that it takes to meet the condition."""
        if not isinstance(self.condition, AnyTerm) or self.condition.fields is not None or self.similarity:
            return False
        scored: set[str] = set()
        for slot in self.slots:
            if slot.fields is not None:
                return False
            for choice in slot.choices:
                scored.update(choice.terms)
        return scored == set(self.condition.terms)

    @property
    def distinct_words(self) -> list[Condition]:
        """Whether a document holds each distinct word of the query, in any of the ways in which that is asked for."""
        ways: dict[tuple[str, ...], list[Condition]] = {}
        for word in self.words:
            ways.setdefault(tuple([token.term for token in word.path]), []).append(word.held)
        return [*map(either, ways.values())]


def terms_of(condition: Condition) -> Sequence[str]:
    if isinstance(condition, (AnyTerm, PhraseMatch)):
        return condition.terms
    return [term for leaf in leaves(condition) for term in leaf.terms]


def whole(path: Path, fields: Fields, anywhere: bool = False) -> AnyTerm | PhraseMatch:
    """The document holds all of a word."""
    return AnyTerm((path[0].term,), fields) if len(path) == 1 else PhraseMatch((path,), fields, anywhere=anywhere)


def either(conditions: Sequence[Condition]) -> Condition:
    """`any_of`, with all the terms that are looked for in the same fields gathered in one leaf."""
    if len(conditions) == 1:
        return conditions[0]
    terms: dict[Fields, list[str]] = {}
    others: dict[int, Condition] = {}
    for condition in conditions:
        for operand in condition.operands if isinstance(condition, Or) else (condition,):
            if isinstance(operand, AnyTerm):
                terms.setdefault(operand.fields, []).extend(operand.terms)
            else:
                others[id(operand)] = operand
    gathered = [AnyTerm(tuple(dict.fromkeys(each)), fields) for fields, each in terms.items()]
    return any_of([*gathered, *others.values()])
