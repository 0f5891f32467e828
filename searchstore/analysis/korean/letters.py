"""Hangul syllables, the letters that they are made of, and the keys that type those."""

import re
import unicodedata
from functools import cache, lru_cache
from itertools import zip_longest

INITIALS = "ㄱㄲㄴㄷㄸㄹㅁㅂㅃㅅㅆㅇㅈㅉㅊㅋㅌㅍㅎ"
_VOWELS = "ㅏㅐㅑㅒㅓㅔㅕㅖㅗㅘㅙㅚㅛㅜㅝㅞㅟㅠㅡㅢㅣ"
_FINALS = ("", *"ㄱㄲㄳㄴㄵㄶㄷㄹㄺㄻㄼㄽㄾㄿㅀㅁㅂㅄㅅㅆㅇㅈㅊㅋㅌㅍㅎ")
_PER_INITIAL = len(_VOWELS) * len(_FINALS)
_TWO_KEYS = dict(zip("ㅘㅙㅚㅝㅞㅟㅢ", ["ㅗㅏ", "ㅗㅐ", "ㅗㅣ", "ㅜㅓ", "ㅜㅔ", "ㅜㅣ", "ㅡㅣ"], strict=True))
_TWO_FINALS = dict(
    zip("ㄳㄵㄶㄺㄻㄼㄽㄾㄿㅀㅄ", "ㄱㅅ ㄴㅈ ㄴㅎ ㄹㄱ ㄹㅁ ㄹㅂ ㄹㅅ ㄹㅌ ㄹㅍ ㄹㅎ ㅂㅅ".split(), strict=True)
)
_ONE_LETTER = {keys: letter for letter, keys in (_TWO_KEYS | _TWO_FINALS).items()}
_SYLLABLE = re.compile(
    f"([{INITIALS}])({'|'.join(_TWO_KEYS.values())}|[{_VOWELS}])"
    f"(?:({'|'.join(_TWO_FINALS.values())}|[{''.join(_FINALS)}])(?![{_VOWELS}]))?"
)
_LONE_CLUSTERS = (0x111A, 0x1121)
"""What ㅀ and ㅄ are normalized to. A keyboard makes them of two initials in a row."""

# The standard two-set keyboard.
_LATIN_KEYS = "qwertyuiopasdfghjklzxcvbnmQWERTOP"
KEYS = "ㅂㅈㄷㄱㅅㅛㅕㅑㅐㅔㅁㄴㅇㄹㅎㅗㅓㅏㅣㅋㅌㅊㅍㅠㅜㅡㅃㅉㄸㄲㅆㅒㅖ"
_TO_HANGUL = str.maketrans(_LATIN_KEYS[:26].upper(), KEYS[:26]) | str.maketrans(_LATIN_KEYS, KEYS)
_TO_LATIN = str.maketrans(KEYS, _LATIN_KEYS.lower())


def is_hangul(word: str) -> bool:
    first = word[:1]
    return "가" <= first <= "힣" or "\u1100" <= first <= "\u11ff" or "ㄱ" <= first <= "ㆎ"


@lru_cache(4096)
def final(syllable: str) -> str:
    """The consonant that closes a syllable, or nothing."""
    return _FINALS[(ord(syllable) - ord("가")) % len(_FINALS)] if "가" <= syllable <= "힣" else ""


def vowel(syllable: str) -> str:
    return _VOWELS[(ord(syllable) - ord("가")) % _PER_INITIAL // len(_FINALS)] if "가" <= syllable <= "힣" else ""


def with_final(syllable: str, consonant: str) -> str:
    return chr(ord(syllable) - _FINALS.index(final(syllable)) + _FINALS.index(consonant))


def with_vowel(syllable: str, other: str) -> str:
    return chr(ord(syllable) + (_VOWELS.index(other) - _VOWELS.index(vowel(syllable))) * len(_FINALS))


def keystrokes(word: str) -> str:
    return unicodedata.normalize("NFD", word).translate(_keys()) if is_hangul(word) else word


def syllables(keys: str) -> str:
    """What an input method makes of keystrokes. A key that fits into no syllable stays as it is."""

    def composed(match: re.Match[str]) -> str:
        initial, vowels, finals = match.groups("")
        first = chr(ord("가") + INITIALS.index(initial) * _PER_INITIAL)
        return with_final(with_vowel(first, _ONE_LETTER.get(vowels, vowels)), _ONE_LETTER.get(finals, finals))

    return _SYLLABLE.sub(composed, keys)


@cache
def _keys() -> dict[int, str]:
    """Each modern jamo as the keys that type it, so that a final ㅍ equals the ㅍ that begins the next syllable."""
    keys = {}
    for code in (*range(0x1100, 0x1113), *range(0x1161, 0x1176), *range(0x11A8, 0x11C3), *_LONE_CLUSTERS):
        names = unicodedata.name(chr(code)).split()[-1].split("-")
        letters = (unicodedata.lookup(f"HANGUL LETTER {name}") for name in names)
        keys[code] = "".join(_TWO_KEYS.get(letter, letter) for letter in letters)
    return keys


def in_other_layout(word: str) -> str | None:
    """What the same keys type in the other layout: `dkssud` is the keystrokes of 안녕, and `ㅗ디ㅣㅐ` is hello."""
    if word.isascii():
        return word.translate(_TO_HANGUL) if word.isalpha() else None
    latin = keystrokes(unicodedata.normalize("NFKC", word)).translate(_TO_LATIN)
    return latin if is_hangul(word) and latin.isascii() else None


def initials_pattern(typed: str) -> re.Pattern[str] | None:
    """For keystrokes such as ㅅㅅㅈㅈ or 삼ㅅㅈㅈ, a pattern for the words whose syllables begin so.

    A consonant that stands alone only at the end is how any word looks while it is being typed.
    """
    return _initials_pattern(typed) if is_hangul(typed) else None


@lru_cache(256)
def _initials_pattern(typed: str) -> re.Pattern[str] | None:
    text = syllables(typed)
    if set(text[:-1]).isdisjoint(INITIALS) or not all(each in INITIALS or vowel(each) for each in text):
        return None
    return re.compile("".join(_standing_for(each, after) for each, after in zip_longest(text, text[1:], fillvalue="")))


def _standing_for(typed: str, following: str) -> str:
    """A keyboard joins an initial to the syllable before it if it can: 현대ㅈㄷㅊ comes out as 현댖ㄷㅊ."""
    if typed in INITIALS:
        first = ord("가") + INITIALS.index(typed) * _PER_INITIAL
        return f"[{chr(first)}-{chr(first + _PER_INITIAL - 1)}]"
    keys = _TWO_FINALS.get(final(typed), final(typed))
    if not keys:
        return typed if following else f"[{typed}-{with_final(typed, _FINALS[-1])}]"
    return f"(?:{typed}|{with_final(typed, keys[:-1])}{_standing_for(keys[-1], following)})"
