"""Where words and their parts begin and end."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import regex

from searchstore import limits

_KANA = r"\p{Hiragana}\p{Katakana}ーｰ"
_UNSPACED = rf"[[\p{{Han}}{_KANA}\p{{Thai}}\p{{Lao}}\p{{Khmer}}\p{{Myanmar}}]&&[\p{{L}}\p{{N}}]]"
_MARK = r"[\p{M}ﾞﾟ\u00ad\u200c\u200d\u2060]"
_HANGUL = r"[[\p{Hangul}&&\p{L}]--ㆍ]"  # People write the old letter arae-a for a middle dot.
_LETTER = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}--[\p{{Hangul}}ﾞﾟʼ]]"

_EMOJI = r"[\p{Emoji_Presentation}[\p{Extended_Pictographic}--[©®™]]]"
_FLAG = r"(?:-(?<![^\x00-\x2c/:-@\[-^`{-~]-)-?(?=[A-Za-z0-9]))?"
"""The dashes of a command's flag, as in `rm -rf` or `--force`. Only white space or a mark may precede them."""
_SMALL = "[a-zß-öø-ÿā-žά-ώа-џ]"
_TAG = r"\+(?=[A-Za-z0-9._-]{1,64}@)"
"""The plus of an address such as ann+news@example.org."""

LINE_BREAK = re.compile(rf"-(?<={_SMALL}-)[ \t]{{0,8}}\r?\n[ \t]{{0,40}}(?={_SMALL})")
"""A hyphen that breaks a word at the end of a line."""
SCRIPT = regex.compile(rf"(?P<hangul>{_HANGUL})|(?P<unspaced>{_UNSPACED})", regex.V1)
CHARACTERS = regex.compile(rf".{_MARK}{{0,8}}")


class _Grammar(NamedTuple):
    words: Any
    parts: Any
    indexed: Any = None


def _spaced(letter: str, letter_or_mark: str) -> _Grammar:
    """A word of a script with spaces is one or more parts, as in `Wi-Fi`, or the name of a language, as in `C++`."""
    contraction = rf"(?:['’ʼ](?i:s|t|d|m|re|ve|ll)(?!{letter}))?"
    part = rf"{letter}{letter_or_mark}*(?:(?<=\d),\d{{3}}(?!\d))*{contraction}"
    language = rf"[A-Za-zＡ-Ｚａ-ｚ](?:[+＋]{{2}}|[#＃](?!{letter}))"
    joiner = rf"(?:{LINE_BREAK.pattern}|{_TAG}|[-‐‑－_＿.．'’ʼ&@])"
    return _Grammar(rf"{language}|{part}(?:{joiner}(?!{language}){part})*", rf"{language}|{part}")


@cache
def _grammar(for_ascii: bool) -> _Grammar:
    """The same rules either way. Without Unicode's classes they compile and match several times faster."""
    if for_ascii:
        words, parts, _ = _spaced("[A-Za-z0-9]", "[A-Za-z0-9]")
        return _Grammar(*map(re.compile, (words, parts, f"{_FLAG}(?:{words})")))
    words, parts, _ = _spaced(_LETTER, f"[{_LETTER}{_MARK}]")
    others = rf"{_HANGUL}{{1,{limits.TERM_CHARACTERS}}}|{_UNSPACED}[{_UNSPACED}{_MARK}]*|{_EMOJI}"
    patterns = f"{words}|{others}", parts, f"{_FLAG}(?:{words})|{others}"
    return _Grammar(*(regex.compile(each, regex.V1) for each in patterns))


def find_words(text: str) -> Iterator[re.Match[str]]:
    words: Iterator[re.Match[str]] = _grammar(text.isascii()).words.finditer(text)
    return words


def find_words_and_flags(text: str) -> Iterator[re.Match[str]]:
    words: Iterator[re.Match[str]] = _grammar(text.isascii()).indexed.finditer(text)
    return words


def find_parts(word: str) -> Iterator[re.Match[str]]:
    parts: Iterator[re.Match[str]] = _grammar(word.isascii()).parts.finditer(word)
    return parts
