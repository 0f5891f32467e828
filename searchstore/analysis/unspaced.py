"""Scripts that are written without spaces: Chinese, Japanese, Thai, Lao, Khmer and Burmese."""

from collections.abc import Iterator

import regex

from searchstore.analysis.analyzer import Reading, Token
from searchstore.analysis.folding import lowered
from searchstore.analysis.grammar import CHARACTERS

_LONE_HAN = regex.compile(r"(?<!\p{Han})\p{Han}(?!\p{Han})")
_HAN = regex.compile(r"\p{Han}")
_WORDS = regex.compile(r"\p{Han}+|[\p{Katakana}ーｰﾞﾟ]+|[^\p{Han}\p{Hiragana}\p{Katakana}ーｰ]+")
_LONGEST_WORD = 12
_AS_KATAKANA = {code: code + ord("ア") - ord("あ") for code in (*range(ord("ぁ"), ord("ゖ") + 1), ord("ゝ"), ord("ゞ"))}


def tokens(run: str) -> Iterator[Token]:
    """Each character, and each pair of neighbours. Hiragana and katakana give the same terms."""
    words = {match.start(): lowered(match[0]) for match in _WORDS.finditer(run) if 1 < len(match[0]) <= _LONGEST_WORD}
    before = None
    for position, match in enumerate(CHARACTERS.finditer(run)):
        term, (start, end) = (lowered(match[0]) or match[0]).translate(_AS_KATAKANA), match.span()
        if before:
            yield Token(before.term + term, position - 1, 2, before.start, end, "")
        yield (before := Token(term, position, 1, start, end, words.get(start, "")))


def reading(run: str) -> Reading:
    """Pairs find a document. A Chinese character adds to the score, and finds one only if it is a word by itself."""
    path = tuple(tokens(run))
    pairs = [token.term for token in path if token.width > 1] or [path[0].term]
    scoring = [token.term for token in path if token.width > 1 or _HAN.match(token.term)]
    return Reading(tuple(scoring or pairs), (*pairs, *_LONE_HAN.findall(lowered(run))), path)
