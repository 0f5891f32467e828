"""Scripts that are written without spaces: Chinese, Japanese, Thai, Lao, Khmer and Burmese."""

from collections.abc import Iterator

import regex

from searchstore.analysis.analyzer import FEWEST_WEAK_PAIRS, Reading, Token
from searchstore.analysis.folding import lowered
from searchstore.analysis.grammar import CHARACTERS

_LONE_HAN = regex.compile(r"(?<!\p{Han})\p{Han}(?!\p{Han})")
_HAN = regex.compile(r"\p{Han}")
_WORDS = regex.compile(r"\p{Han}+|[\p{Katakana}ーｰﾞﾟ]+|[^\p{Han}\p{Hiragana}\p{Katakana}ーｰ]+")
_CHINESE_OR_JAPANESE = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")
_HAN_WORDS = regex.compile(r"(?<!\p{Han})\p{Han}{2}|\p{Han}{2}(?!\p{Han})")
_SHORT_KATAKANA = regex.compile(r"(?<![\p{Katakana}ー])[\p{Katakana}ー]{2}(?![\p{Katakana}ー])")
"""These two find the pairs that are likely to be words, because the script changes where they begin or end."""
_LONGEST_WORD = 12
_AS_KATAKANA = {code: code + ord("ア") - ord("あ") for code in (*range(ord("ぁ"), ord("ゖ") + 1), ord("ゝ"), ord("ゞ"))}
takes_marks = regex.compile(r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]").match
is_marks = regex.compile(r"\p{M}+").fullmatch


def tokens(run: str) -> Iterator[Token]:
    """Each character, and each pair of neighbours. Hiragana and katakana give the same terms."""
    words = {match.start(): lowered(match[0]) for match in _WORDS.finditer(run) if 1 < len(match[0]) <= _LONGEST_WORD}
    before = None
    for position, match in enumerate(CHARACTERS.finditer(run)):
        term = (lowered(match[0]) or match[0]).translate(_AS_KATAKANA)
        start, end = match.span()
        if before:
            yield Token(before.term + term, position - 1, 2, before.start, end, "")
        before = Token(term, position, 1, start, end, words.get(start, ""))
        yield before


def reading(run: str) -> Reading:
    """Pairs find a document. A Chinese character adds to the score, and finds one only if it is a word by itself."""
    path = tuple(tokens(run))
    pairs = [token.term for token in path if token.width > 1] or [path[0].term]
    scoring = [token.term for token in path if token.width > 1 or _HAN.match(token.term)]
    weak: list[str] = []
    if len({*pairs}) >= FEWEST_WEAK_PAIRS and _CHINESE_OR_JAPANESE.match(run):
        words = {*_HAN_WORDS.findall(lowered(run), overlapped=True), *_SHORT_KATAKANA.findall(lowered(run))}
        weak = [pair for pair in dict.fromkeys(pairs) if pair not in words]
    sufficient = (*(pair for pair in pairs if pair not in weak), *_LONE_HAN.findall(lowered(run)))
    return Reading(tuple(scoring or pairs), sufficient, path, weak=tuple(weak))
