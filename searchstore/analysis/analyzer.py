"""What every analyzer offers, and the plainest one."""

import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from searchstore import limits

_PROBE = """Running generously, the universities' organizations added emergencies; skies, pasting, evenings and news.
İzmir großer Brötchen naïve ＡＰＩ Wi-Fi get_user getUser C++ 3.12 1,000 don’t mangé canción книгами λόγος किताब
도서관에서 책을 빌렸다 꿈이야 전기자동차충전소 我喜欢猫 ｺｰﾋｰを飲む กาแฟร้อน"""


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


@dataclass(slots=True)
class Reading:
    """How a word of a query is looked for."""

    terms: tuple[str, ...]
    """Any of these finds a document, and each adds to its score."""
    path: tuple[Token, ...]
    """A document holds the whole word where these follow one another."""
    ending: tuple[Token, ...] = ()
    """What may be a particle or part of the word. It is needed only where the word is meant literally."""


class Analyzer(ABC):
    """An analyzer reads each word on its own, so what it makes of a word can be remembered."""

    stop_words: frozenset[str] = frozenset()
    versions: tuple[str, ...] = ()
    """Releases of the libraries whose rules may change in ways that no probe would show."""

    def __init__(self) -> None:
        self.known_tokens = lru_cache(50_000)(self.tokens)
        self.known_reading = lru_cache(10_000)(self.reading)

    @abstractmethod
    def find(self, text: str) -> Iterator[re.Match[str]]:
        """The words of a text."""

    @abstractmethod
    def chunked(self, text: str) -> bytes:
        """A quick first cut that never falls inside a word. Spaces are its only white space, and NUL is kept."""

    @abstractmethod
    def tokens(self, word: str) -> tuple[Token, ...]:
        """The tokens of one word, counted from its start. The last one ends where the word does."""

    def plain(self, text: str) -> tuple[str, str] | None:
        """The term and the word, if the text is quickly seen to be one token and no more."""
        return None

    def reading(self, word: str) -> Reading:
        tokens = self.tokens(word)
        return Reading(tuple(token.term for token in tokens), tokens)

    def completion(self, word: str, typed: str | None) -> tuple[str, ...]:
        """The terms, all at one position, of a vocabulary word, or of as much of it as the spelling `typed` covers."""
        return (word,)

    def words(self, text: str) -> list[str]:
        return [match[0] for match in self.find(text)]

    def analyze(self, text: str) -> Iterator[Token]:
        position = 0
        for match in self.find(text):
            offset, first = match.start(), position
            for term, place, width, start, end, word in self.known_tokens(match[0]):
                yield Token(term, first + place, width, offset + start, offset + end, word)
                position = first + place + width

    @cached_property
    def fingerprint(self) -> str:
        """Changes when the analyzer's output may have, so that old terms are never searched with new rules."""
        output = [tuple(token) for token in self.analyze(_PROBE)]
        return f"{zlib.crc32(repr((self.versions, output)).encode()):08x}"


class WhitespaceAnalyzer(Analyzer):
    """Exactly `text.lower().split()`."""

    def find(self, text: str) -> Iterator[re.Match[str]]:
        return re.finditer(r"\S+", text)

    def chunked(self, text: str) -> bytes:
        return " ".join(text.split()).encode()

    def tokens(self, word: str) -> tuple[Token, ...]:
        term = word.lower()
        if len(term) > limits.TERM_CHARACTERS:
            return (Token(shortened(term), 0, 1, 0, len(word), ""),)
        return (Token(term, 0, 1, 0, len(word), term),)


def shortened(term: str) -> str:
    """An absurdly long term, cut and given a checksum so that it still finds only itself."""
    return f"{term[: limits.TERM_CHARACTERS - 9]}~{zlib.crc32(term.encode()):08x}"
