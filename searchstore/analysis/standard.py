"""The analyzer behind every name but `whitespace`. It hands each word to the rules of its script."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from importlib.metadata import version
from typing import override

import numpy as np
import regex

from searchstore import limits
from searchstore.analysis import unspaced
from searchstore.analysis.analyzer import Analyzer, Reading, Token
from searchstore.analysis.encoded import without_encoded
from searchstore.analysis.folding import lowered
from searchstore.analysis.grammar import LINE_BREAK, SCRIPT, find_words, find_words_and_flags
from searchstore.analysis.korean import segmenters
from searchstore.analysis.korean.particles import without_particle
from searchstore.analysis.spaced import PLURALS, SpacedWords
from searchstore.analysis.stopwords import is_meant, stop_words

# ASCII that no word can hold becomes a space, but for NUL, with which indexing ends each text.
_SEPARATORS = bytes(
    code if code > 127 or chr(code).isalnum() or chr(code) in "-_.'&,+#@\0" else 32 for code in range(256)
)
_KNOWN_PLANES = 4


def _script(word: str) -> str | None:
    return None if word.isascii() else _script_of(word[0])


@lru_cache(10_000)
def _script_of(character: str) -> str | None:
    match = SCRIPT.match(character)
    return match.lastgroup if match else None


class StandardAnalyzer(Analyzer):
    respaces = True

    def __init__(self, language: str | None, korean: segmenters.Pairs, protected: frozenset[str]) -> None:
        super().__init__()
        self.stop_words = stop_words(language) if language else frozenset()
        self._has_stop_words = language is not None
        self._korean = korean
        self._spaced = SpacedWords(language, self.stop_words, protected)
        self.plain = self._spaced.plain  # type: ignore[method-assign]
        self.plain_each = self._spaced.plain_each  # type: ignore[method-assign]

    @cached_property
    @override
    def releases(self) -> dict[str, str]:
        """`regex` has a release every month, so it goes by how many characters it knows, which changes once a year."""
        planes = np.arange(_KNOWN_PLANES << 16, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
        known = sum(map(len, regex.findall(r"\P{Cn}+", planes)))
        unicode = {"regex": str(known), "unicode": unicodedata.unidata_version}
        stemmer = {"pystemmer": ".".join(version("pystemmer").split(".")[:2])}
        return super().releases | unicode | stemmer | self._korean.releases

    @override
    def forget(self) -> None:
        super().forget()
        self._spaced.forget()
        segmenters.base.cache_clear()

    @override
    def find(self, text: str) -> Iterator[re.Match[str]]:
        return find_words(without_encoded(text))

    @override
    def find_indexed(self, text: str) -> Iterator[re.Match[str]]:
        return find_words_and_flags(without_encoded(text))

    @override
    def flag_term(self, word: str) -> str | None:
        return f"-{word.lower()}" if word.isascii() and len(word) < limits.TERM_CHARACTERS else None

    @override
    def lexemes(self, text: str) -> bytes:
        text = LINE_BREAK.sub("-", without_encoded(text))
        return text.encode().translate(_SEPARATORS).replace(b", ", b"  ").replace(b". ", b"  ")

    @override
    def tokens(self, word: str) -> Iterable[Token]:
        if plain := self.plain(word):
            return (Token(plain[0], 0, 1, 0, len(word), plain[1]),)
        if word.startswith("-"):
            return self._flag_tokens(word)
        script = _script(word)
        if script == "hangul":
            return self._korean.tokens(word)
        return unspaced.tokens(word) if script else self._spaced.with_other_stems(word)

    def _flag_tokens(self, flag: str) -> list[Token]:
        """The word's own tokens, and the flag's in the same place as the word's first."""
        word = flag.lstrip("-")
        dashes = len(flag) - len(word)
        own = [token._replace(start=token.start + dashes, end=token.end + dashes) for token in self.tokens(word)]
        term = self.flag_term(word)
        return [own[0], own[0]._replace(term=term, word=""), *own[1:]] if term else own

    @override
    def reading(self, word: str) -> Reading:
        plain = self.plain(word)
        if plain and plain[1] not in PLURALS:
            return Reading(plain[:1], plain[:1], (Token(plain[0], 0, 1, 0, len(word), plain[1]),))
        script = _script(word)
        if script == "hangul":
            return self._korean.reading(word) if lowered(word) else Reading((), (), ())
        return unspaced.reading(word) if script else self._spaced.reading(word)

    @override
    def completion(self, word: str, typed: str | None) -> tuple[str, ...]:
        if word.isascii() and word.isalpha() and word.islower() and len(word) <= limits.TERM_CHARACTERS:
            return (self._spaced.stem(word) or word,)
        script = _script(word)
        if script == "hangul":
            return self._korean.completion(word, typed)
        # Every beginning of a word in a script without spaces finds it already.
        return () if script else (self.plain(word) or self._spaced.term(word))[:1]

    @override
    def joined(self, *words: str) -> tuple[str, ...]:
        if plain := self.plain("".join(words)):
            return plain[:1]
        script = _script(words[0])
        if script != _script(words[-1]) or script == "unspaced":
            return ()
        if script:  # Pairs find any longer word inside a compound.
            is_needed = len(words) == 2 and min(map(len, words)) == 1
            return self.completion(lowered("".join(words)), None) if is_needed else ()
        simple = all(len(self.known_reading(word).path) == 1 and word.isalnum() for word in words)
        return self.completion("".join(words), None) if simple else ()

    @override
    def splits(self, word: str, is_unknown: bool) -> list[tuple[str, str]]:
        return [] if _script(word) else self._spaced.splits(word, is_unknown)

    @override
    def is_stop_word(self, query: str, start: int, word: str) -> bool:
        lower = lowered(word)
        if self.own_stop_words and not self.own_stop_words.isdisjoint((lower, without_particle(lower))):
            return True
        if self._has_stop_words and _script(word) == "hangul":
            return bool(lower) and segmenters.is_stop_word(lower, attached=bool(query[start - 1 : start].strip()))
        return lower.removesuffix("'s") in self.stop_words and not is_meant(query, start, word)
