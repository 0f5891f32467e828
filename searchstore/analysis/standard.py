"""The analyzer behind every name but `whitespace`. Each script is cut in the way that suits it."""

import threading
from functools import lru_cache
from importlib.metadata import version
from itertools import combinations

import regex
import Stemmer

from searchstore import limits
from searchstore.analysis.analyzer import Analyzer, Reading, Token, shortened
from searchstore.analysis.folding import joined, lowered, spelling, unaccented
from searchstore.analysis.grammar import CHARACTERS, SCRIPT, find_parts, find_words
from searchstore.analysis.hangul import PARTICLES, Segmenter, is_hangul
from searchstore.analysis.stopwords import stop_words

MAX_WIDTH = 8
"""A compound of more parts than this, such as a long path, gets no joined term."""

_CAMEL_CASE = regex.compile(r"[a-z]{2,}\d*(?:[A-Z]+[a-z\d]*+)++")
_HUMPS = regex.compile(r"[A-Z]?[a-z]+\d*|[A-Z]+(?![a-z])\d*")
_HAN = regex.compile(r"\p{Han}")
_UNSPACED_WORDS = regex.compile(r"\p{Han}+|[\p{Katakana}ーｰﾞﾟ]+|[^\p{Han}\p{Hiragana}\p{Katakana}ーｰ]+")
_CLITIC = regex.compile(r"'(?:s|d|m|re|ve|ll)$")

# ASCII that no word can hold becomes a space, but for NUL, with which indexing ends each text.
_SEPARATORS = bytes(
    code if code > 127 or chr(code).isalnum() or chr(code) in "-_.'&,+#\0" else 32 for code in range(256)
)
_LONGEST_UNSPACED_WORD = 12
_MOST_RESPACED = 11


class StandardAnalyzer(Analyzer):
    find = staticmethod(find_words)

    def __init__(self, language: str | None, korean: Segmenter) -> None:
        super().__init__()
        self._language = language
        self._korean = korean
        self._known_forms = lru_cache(20_000)(self._forms)
        self._thread = threading.local()  # A Snowball stemmer serves one thread.
        if language:
            self.stop_words = stop_words(language) | PARTICLES
            self.versions = (".".join(version("pystemmer").split(".")[:2]), *korean.versions)

    def chunked(self, text: str) -> bytes:
        return text.encode().translate(_SEPARATORS).replace(b", ", b"  ").replace(b". ", b"  ")

    def plain(self, text: str) -> tuple[str, str] | None:
        if text.isascii() and text.isalnum() and len(text) <= limits.TERM_CHARACTERS:
            word = text.lower()
            if word == text or not text[0].islower():
                return self._stem(word) or text, word
        return None

    def tokens(self, word: str) -> tuple[Token, ...]:
        if plain := self.plain(word):
            return (Token(plain[0], 0, 1, 0, len(word), plain[1]),)
        if not word.isascii() and (script := SCRIPT.match(word)):
            return tuple(self._hangul(word) if script.lastgroup == "hangul" else _unspaced(word))
        return tuple(self._compound(word))

    def reading(self, word: str) -> Reading:
        script = None if word.isascii() else SCRIPT.match(word)
        if script and script.lastgroup == "hangul" and lowered(word):
            return self._hangul_reading(word)
        if len(tokens := self.tokens(word)) == 1:
            return Reading((tokens[0].term,), tokens)
        if script:
            # A Chinese character means something alone. A kana or a Thai letter does not.
            telling = [token for token in tokens if token.width > 1 or _HAN.match(token.term)]
        else:
            telling = [token for token in tokens if token.word not in self.stop_words]
        return Reading(tuple(token.term for token in telling or tokens), tokens)

    def completion(self, word: str, typed: str | None) -> tuple[str, ...]:
        script = None if word.isascii() else SCRIPT.match(word)
        if not script:
            return (self._forms(word)[0],)
        if script.lastgroup == "unspaced":  # Every beginning of such a word finds it already.
            return ()
        if typed is None:
            return tuple(self._korean.query(word)[1])
        covered = next((end for end in range(1, len(word)) if len(spelling(word[:end])) >= len(typed)), len(word))
        pieces = self._korean.pieces(word)
        needed = 1 + next((n for n, piece in enumerate(pieces) if piece.end >= covered), len(pieces))
        return tuple(piece.term for piece in pieces[:needed])

    def _compound(self, word: str) -> list[Token]:
        """Each part of `Wi-Fi`, `get_user` or `getUser`, after the whole."""
        parts: list[Token] = []
        for part in find_parts(word):
            text = part[0]
            is_camel_case = text[0].islower() and not text.islower() and _CAMEL_CASE.fullmatch(text)
            for hump in _HUMPS.finditer(word, *part.span()) if is_camel_case else (part,):
                term, written = self._known_forms(hump[0])
                parts.append(Token(term, len(parts), 1, *hump.span(), written))
        if len(parts) == 1 or len(parts) > MAX_WIDTH:
            return parts
        term, written = self._forms(word)
        return [Token(term, 0, len(parts) or 1, 0, len(word), written), *parts]

    def _forms(self, written: str) -> tuple[str, str]:
        """The term, and the word for the vocabulary."""
        word = term = lowered(written)
        if not word.isalnum():
            word = _CLITIC.sub("", word) if "'" in word else word
            term = joined(word) or word
        if len(word) > limits.TERM_CHARACTERS:
            return shortened(unaccented(term)), ""
        return self._stem(term) or written, word

    def _stem(self, word: str) -> str:
        if self._language is None:
            return unaccented(word)
        try:
            stem = self._thread.stem
        except AttributeError:
            stem = self._thread.stem = Stemmer.Stemmer(self._language, 0).stemWord
        # English accents are decoration, but other languages' suffix rules read them.
        stemmed: str = stem(unaccented(word)) if self._language == "english" else unaccented(stem(word.casefold()))
        return stemmed

    def _hangul_reading(self, word: str) -> Reading:
        """The path has a route for each way to put spaces in the word, so 무선이어폰 is whole in 무선 이어폰."""
        terms, needed, doubtful = self._korean.query(lowered(word))
        lost = self._korean.straddling
        last = len(needed) + lost
        spaces = range(1 + lost, len(needed)) if len(needed) <= _MOST_RESPACED else ()
        path, ending = [], []
        for start, end in combinations([0, *spaces, last], 2):
            path += [Token(term, start, end - start, 0, len(word), "") for term in needed[start : end - lost]]
            ending += [Token(term, start, end - start, 0, len(word), "") for term in doubtful if end == last]
        return Reading(tuple(terms), tuple(path), tuple(ending))

    def _hangul(self, written: str) -> list[Token]:
        """All of a Korean word's terms share one position, and each marks the whole word."""
        word = lowered(written)
        if not is_hangul(word):
            return []
        pieces = self._korean.pieces(word)
        return [Token(piece.term, 0, 1, 0, len(written), "" if n else word) for n, piece in enumerate(pieces)]


def _unspaced(run: str) -> list[Token]:
    """Each character of a script written without spaces, and each pair of neighbours."""
    words = {
        match.start(): lowered(match[0])
        for match in _UNSPACED_WORDS.finditer(run)
        if 1 < len(match[0]) <= _LONGEST_UNSPACED_WORD
    }
    tokens: list[Token] = []
    for position, match in enumerate(CHARACTERS.finditer(run)):
        term, (start, end) = lowered(match[0]) or match[0], match.span()
        if tokens:
            before = tokens[-1]
            tokens.append(Token(before.term + term, position - 1, 2, before.start, end, ""))
        tokens.append(Token(term, position, 1, start, end, words.get(start, "")))
    return tokens
