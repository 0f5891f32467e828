"""Scripts that are written with spaces: stems, and words that have parts, such as `Wi-Fi`, `getUser` or `64GB`."""

import re
import threading
from functools import lru_cache
from itertools import chain
from typing import Any

import Stemmer

from searchstore import limits
from searchstore.analysis.analyzer import Reading, Token, shortened
from searchstore.analysis.folding import joined, lowered, unaccented
from searchstore.analysis.grammar import find_parts
from searchstore.analysis.stopwords import JOINING
from searchstore.kernel.characters import is_plain, plain_words

MAX_WIDTH = 8
"""A compound of more parts than this, such as a long path, gets no joined term."""

_MOST = limits.TERM_CHARACTERS
_CASE_CHANGE = r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z][a-z])(?=[A-Z][a-z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})"
_DIGIT_CHANGE = re.compile(
    r"(?<=[A-Za-z0-9][A-Za-z])(?<![a-z]{2}[A-Z])(?=[0-9])|(?<=[0-9])(?=[A-Za-z])(?!(?:st|nd|rd|th|s)$)"
)
_BOUNDARY = re.compile(f"{_CASE_CHANGE}|{_DIGIT_CHANGE.pattern}")
"""Where a word has parts with nothing between them. `iPhone`, `URLs`, `B12`, `2nd` and `1990s` have none."""
_MOST_DIGIT_CHANGES = 3
"""A word that changes between letters and digits more often is a hash, whose parts mean nothing."""
_SHORTEST_PART = 3
_SHORTEST_SPLIT = 4
_LONGEST_SPLIT = 30
_LONGEST_COMMON_PART = 8
"""Parts up to this length recur in many compounds, so their terms are remembered."""
_CLITIC = re.compile(r"'(?:s|d|m|re|ve|ll)$")
_PLURAL_INITIALS = re.compile(r"[A-Z]{2,5}s")
PLURALS = frozenset("cds cpus dvds gpus hdds lcds llms nfts pcs pdfs skus ssds suvs tvs vms vpns".split())
"""A query often has these in lower case, where nothing tells them from `dns` or `gps`."""
_ELIDED = re.compile(r"(?:[cdjlmnst]|qu|jusqu|lorsqu|un|all|dall|dell|nell|sull)['’ʼ](?=..)", re.IGNORECASE)


class SpacedWords:
    def __init__(self, language: str | None, stop_words: frozenset[str], protected: frozenset[str]) -> None:
        self._protected = protected
        self._language = language
        self._stop_words = stop_words
        self._thread = threading.local()  # A Snowball stemmer serves one thread.
        self._known_forms = lru_cache(10_000)(self._forms)

    def plain(self, text: str) -> tuple[str, str] | None:
        if is_plain(text, _MOST):
            word = text.lower()
            return self.stem(word) or text, word
        return None

    def plain_each(self, texts: list[str]) -> tuple[list[str], list[str]]:
        words = plain_words(texts, _MOST)
        if self._language != "english" or self._protected:
            return [word and (self.stem(word) or text) for word, text in zip(words, texts, strict=True)], words
        stems = self._stemmer().stemWords(words)
        # Where a word is its own stem, the two share one string.
        return [word if stem == word else stem for word, stem in zip(words, stems, strict=True)], words

    def tokens(self, word: str) -> list[Token]:
        """The whole word, then each part, and after a part that has boundaries each of its pieces."""
        tokens: list[Token] = []
        position = parts = 0
        for part in find_parts(word):
            parts += 1
            start, end = part.span()
            boundaries = _boundaries(part[0])
            if 0 < len(boundaries) < MAX_WIDTH:
                tokens.append(self._token(word, start, end, position, len(boundaries) + 1))
            for boundary in boundaries:
                tokens.append(self._token(word, start, part.start() + boundary, position, 1))
                start = part.start() + boundary
                position += 1
            tokens.append(self._token(word, start, end, position, 1))
            position += 1
        if position == 1 and _PLURAL_INITIALS.fullmatch(word) and (singular := self._singular(tokens[0])):
            return [*tokens, tokens[0]._replace(term=singular, word="")]
        if parts == 1 or position > MAX_WIDTH:
            return tokens
        return [self._token(word, 0, len(word), 0, position or 1), *tokens]

    def with_other_stems(self, word: str) -> list[Token]:
        """Suffix rules read accents, so a word also gets the stem that it would have if it were typed without them."""
        if word.isascii():
            return self.tokens(word)
        tokens = []
        for token in self.tokens(word):
            other = self._stem_without_accents(token)
            tokens += [token, token._replace(term=other, word="")] if other else [token]
        return tokens

    def _stem_without_accents(self, token: Token) -> str | None:
        if self._language in (None, "english") or token.word.isascii() or token.word in self._protected:
            return None
        other = self.stem(unaccented(joined(token.word)))
        return other if other != token.term else None

    def reading(self, word: str) -> Reading:
        """Any part of `Wi-Fi` finds a document. The pieces of `mp3` or `JavaScript` find one only side by side."""
        path = self.tokens(word)
        if (path[0].word in PLURALS or _PLURAL_INITIALS.fullmatch(word)) and (singular := self._singular(path[0])):
            terms = (path[0].term, singular)
            return Reading(terms, terms, (path[0],), variants=((singular,),))
        if len(path) == 1 and (other := self._stem_without_accents(path[0])):
            return Reading((path[0].term,), (path[0].term, other), tuple(path), variants=((other,),))
        if len(path) == 1:
            return Reading((path[0].term,), (path[0].term,), tuple(path))
        article = _ELIDED.match(word)
        if article and path[0].width > 1:
            rest = [token._replace(position=token.position - 1) for token in path if token.start >= article.end()]
            whole = (path[0].term,)
            noun = self.reading(word[article.end() :])
            return Reading(whole + noun.terms, whole + noun.sufficient, tuple(rest), variants=(whole,))
        telling = [token for token in path if token.word not in self._stop_words] or path
        spans = {(0, len(word)), *(part.span() for part in find_parts(word))}
        sufficient = tuple(token.term for token in telling if (token.start, token.end) in spans)
        return Reading(
            tuple(token.term for token in telling), sufficient, tuple(path), has_pieces=len(sufficient) < len(telling)
        )

    def splits(self, word: str, is_unknown: bool) -> list[tuple[str, str]]:
        if word[:1].isalpha() and word[1:].isdigit():
            return [(word[0], word[1:])]
        if not _SHORTEST_SPLIT <= len(word) <= _LONGEST_SPLIT or not word.isalpha():
            return []
        shortest = 1 if is_unknown else min(_SHORTEST_PART, len(word) // 2)
        forms = (word, word[:-1]) if is_unknown and word.endswith("s") else (word,)  # `icecreams` is `ice cream` too.
        pairs = [(form[:at], form[at:]) for form in forms for at in range(shortest, len(form) - shortest + 1)]
        stops = self._stop_words
        if stops.isdisjoint(chain(*pairs)):
            return pairs
        return [(a, b) for a, b in pairs if a not in stops and (b not in stops or (is_unknown and b in JOINING))]

    def term(self, written: str) -> tuple[str, str]:
        """The term, and the word for the vocabulary."""
        word = term = lowered(written)
        if not word.isalnum():
            word = _CLITIC.sub("", "".join(word.split()))  # A word that is broken at a line end holds white space.
            term = joined(word) or word
        if len(word) > limits.TERM_CHARACTERS:
            return shortened(unaccented(term)), ""
        return self.stem(term) or written, word

    def stem(self, word: str) -> str:
        if self._language is None or word in self._protected:
            return unaccented(word)
        stem = self._stemmer().stemWord
        # English accents are decoration, but other languages' suffix rules read them.
        if self._language == "english":
            return str(stem(word if word.isascii() else unaccented(word)))
        return unaccented(stem(word.casefold()))

    def _stemmer(self) -> Any:
        try:
            return self._thread.stemmer
        except AttributeError:
            self._thread.stemmer = Stemmer.Stemmer(self._language, 0)
            return self._thread.stemmer

    def _singular(self, plural: Token) -> str | None:
        """Snowball takes the s off `URLs`, but leaves it on `TVs` and `CPUs`."""
        is_left = self._language == "english" and plural.width == 1 and plural.term.endswith("s")
        is_left = is_left and plural.word not in self._protected
        return self.stem(plural.word[:-1]) if is_left and not plural.word.endswith("ss") else None

    def _token(self, word: str, start: int, end: int, position: int, width: int) -> Token:
        text = word[start:end]
        term, written = self._known_forms(text) if len(text) <= _LONGEST_COMMON_PART else self._forms(text)
        return Token(term, position, width, start, end, written)

    def _forms(self, text: str) -> tuple[str, str]:
        return self.plain(text) or self.term(text)

    def forget(self) -> None:
        self._known_forms.cache_clear()


def _boundaries(part: str) -> list[int]:
    if part.isdigit() or (part.isalpha() and (part.islower() or part.istitle() or part.isupper())):
        return []
    if len(part) > limits.TERM_CHARACTERS or len(_DIGIT_CHANGE.findall(part)) > _MOST_DIGIT_CHANGES:
        return []
    return [boundary.start() for boundary in _BOUNDARY.finditer(part)]
