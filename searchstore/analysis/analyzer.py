"""What every analyzer offers, and the plainest one."""

import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple, override

from searchstore import limits

RULES = 5
"""Raise this with any change here that gives a text other terms. Stores then rebuild their index when opened."""

FEWEST_WEAK_PAIRS = 3
"""A word with fewer pairs of characters than this is found by any one of them."""
_LONGEST_REMEMBERED = 24
"""A longer word, such as a run of Thai, seldom comes again and has many tokens."""
# The probe has no Korean, so that opening a store does not load Kiwi.
_PROBE = """Running generously, the universities' organizations added emergencies; skies, pasting, evenings and news.
İzmir großer Brötchen naïve ＡＰＩ Wi-Fi get_user getUser C++ 3.12 1,000 don’t mangé canción книгами λόγος किताब
我喜欢猫 ｺｰﾋｰを飲む กาแฟร้อน"""


class Token(NamedTuple):
    """A term at its place.

    `position` and `width` count the steps that a phrase takes: `Wi-Fi` gives `wi` at 0, `fi` at 1, and `wifi` at 0
    with a width of 2. `start` and `end` are character offsets into the original text. `word` is what a person
    would call the word here, in lower case, or is empty for a fragment.
    """

    term: str
    position: int
    width: int
    start: int
    end: int
    word: str


class Reading(NamedTuple):
    """How a word of a query is looked for."""

    terms: tuple[str, ...]
    """Each adds to a document's score."""
    sufficient: tuple[str, ...]
    """Any of these makes a document a match, unless the whole word is asked for."""
    path: tuple[Token, ...]
    """A document holds the whole word where these follow one another."""
    ending: tuple[Token, ...] = ()
    """What may be a particle or part of the word. It is needed only where the word is meant literally."""
    variants: tuple[tuple[str, ...], ...] = ()
    """Each is some terms that, at one position, are the whole word too."""
    has_pieces: bool = False
    """Whether the path can find a document that no sufficient term does, as `64GB` finds `64 GB`."""
    minor: tuple[str, ...] = ()
    """Each adds a little to the score, as the stem of a Korean verb does to that of the form as it was typed."""
    weak: tuple[str, ...] = ()
    """Pairs of characters that other words share by chance. It takes two of these to make a match."""


class Analyzer(ABC):
    """An analyzer reads each word on its own, so what it makes of a word can be remembered."""

    stop_words: frozenset[str] = frozenset()
    respaces = False
    """Whether `ice cream` and `icecream` stand for one another."""

    def __init__(self) -> None:
        self.own_stop_words: frozenset[str] = frozenset()
        self._tokens = lru_cache(50_000)(lambda word: tuple(self.tokens(word)))
        self._readings = lru_cache(10_000)(self.reading)

    @abstractmethod
    def find(self, text: str) -> Iterator[re.Match[str]]:
        """The words of a text."""

    def find_indexed(self, text: str) -> Iterator[re.Match[str]]:
        """The words of a document. Unlike those of a query, they may have a mark that gives a further term."""
        return self.find(text)

    def flag_term(self, word: str) -> str | None:
        """The term that a document has where it writes this word as a command's flag, as in `rm -rf`."""
        return None

    @abstractmethod
    def lexemes(self, text: str) -> bytes:
        """A quick first cut that never falls inside a word. Spaces are its only white space, and NUL is kept."""

    @abstractmethod
    def tokens(self, word: str) -> Iterable[Token]:
        """The tokens of one word, counted from its start. The last one ends where the word does."""

    def plain(self, text: str) -> tuple[str, str] | None:
        """The term and the word, if the text is quickly seen to be one token and no more."""
        return None

    def plain_each(self, texts: list[str]) -> tuple[list[str], list[str]]:
        """What `plain` gives, as a list of terms and one of words. Both have empty strings where it gives None."""
        forms = [self.plain(text) or ("", "") for text in texts]
        return [term for term, _ in forms], [word for _, word in forms]

    def reading(self, word: str) -> Reading:
        path = tuple(self.tokens(word))
        terms = tuple(token.term for token in path)
        return Reading(terms, terms, path)

    def completion(self, word: str, typed: str | None) -> tuple[str, ...]:
        """The terms, all at one position, of a vocabulary word, or of as much of it as the spelling `typed` covers."""
        return (word,)

    def completions(self, words: list[str], typed: str | None) -> list[tuple[str, ...]]:
        """The completion of each word."""
        terms, _ = self.plain_each(words)
        return [(term,) if term else self.completion(word, typed) for word, term in zip(words, terms, strict=True)]

    def joined(self, *words: str) -> tuple[str, ...]:
        """The terms of neighbouring words written as one, if people may write them so."""
        return ()

    def splits(self, word: str, is_unknown: bool) -> list[tuple[str, str]]:
        """The ways to write a word as two. If it `is_unknown`, unlikely ones such as `beg in` count too."""
        return []

    def is_stop_word(self, query: str, start: int, word: str) -> bool:
        """Whether the word, at this place in the query, says nothing about what is sought."""
        return word.lower() in self.own_stop_words

    def known_tokens(self, word: str) -> Iterable[Token]:
        return self._tokens(word) if len(word) <= _LONGEST_REMEMBERED else self.tokens(word)

    def known_reading(self, word: str) -> Reading:
        return self._readings(word) if len(word) <= _LONGEST_REMEMBERED else self.reading(word)

    def forget(self) -> None:
        self._tokens.cache_clear()
        self._readings.cache_clear()

    def words(self, text: str) -> list[str]:
        return [match[0] for match in self.find(text)]

    def analyze(self, text: str) -> Iterator[Token]:
        position = 0
        for match in self.find_indexed(text):
            offset = match.start()
            first = position
            for term, place, width, start, end, word in self.known_tokens(match[0]):
                yield Token(term, first + place, width, offset + start, offset + end, word)
                position = first + place + width

    @cached_property
    def releases(self) -> dict[str, str]:
        """The versions of all that the output depends on."""
        return {"rules": str(RULES)}

    @cached_property
    def probe(self) -> str:
        """A checksum of the output for a text that exercises the libraries' rules."""
        return f"{zlib.crc32(repr([RULES, *map(tuple, self.analyze(_PROBE))]).encode()):08x}"


class WhitespaceAnalyzer(Analyzer):
    """Exactly `text.lower().split()`."""

    @override
    def find(self, text: str) -> Iterator[re.Match[str]]:
        return re.finditer(r"\S+", text)

    @override
    def lexemes(self, text: str) -> bytes:
        return " ".join(text.split()).encode()

    @override
    def tokens(self, word: str) -> Iterable[Token]:
        term = word.lower()
        if len(term) > limits.TERM_CHARACTERS:
            return (Token(shortened(term), 0, 1, 0, len(word), ""),)
        return (Token(term, 0, 1, 0, len(word), term),)


def shortened(term: str) -> str:
    """An absurdly long term, cut and given a checksum so that it still finds only itself."""
    return f"{term[: limits.TERM_CHARACTERS - 9]}~{zlib.crc32(term.encode()):08x}"
