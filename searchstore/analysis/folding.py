"""The differences between spellings that a search overlooks."""

import re
import unicodedata

import regex

from searchstore.analysis.korean.letters import keystrokes

# Marks are optional in these scripts. In others, such as Devanagari, they tell words apart, but for the nukta.
_ACCENTS = regex.compile(
    r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}\d])\p{Mn}+|(?<=е)\u0308|(?<=\p{Cyrillic})\u0301|\p{ccc=Nukta}"
)
_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"})
_VARIANTS = str.maketrans("\u0901ةۃہھۀىیےکٱ" + "٠١٢٣٤٥٦٧٨٩" + "۰۱۲۳۴۵۶۷۸۹", "\u0902هههههيييكا" + "0123456789" * 2)
"""Letters and digits that Arabic, Persian, Urdu and Hindi keyboards, and their users, write for one another."""
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\u0640]+")
_MARK_RUN = regex.compile(r"([\p{M}ﾞﾟ]{30})[\p{M}ﾞﾟ]+")
"""Normalizing a run of marks takes quadratic time. Unicode's stream-safe format allows 30, which no writing needs."""
_JOINERS = re.compile(r"[-_'&,.@](?<!\d\.(?=\d))")
_PUNCTUATION = str.maketrans("’ʼ‐‑", "''--")
_FOLDABLE = re.compile("[^\0-\x7f가-힣一-鿿·–—‘“”•※→■-◿、。〈-】]")
"""Text without one of these changes only its case. Finding that out first halves the time of a Korean load."""


def lowered(word: str) -> str:
    """The word as a person would write it in lower case, accents and all."""
    if word.isascii() or not _FOLDABLE.search(word):
        return word.lower()
    visible = _INVISIBLE.sub("", word).translate(_PUNCTUATION)
    visible = _MARK_RUN.sub(r"\1", visible) if visible[30:] else visible
    return unicodedata.normalize("NFKC", visible).replace("İ", "i").lower()


def unaccented(word: str) -> str:
    """The word is in lower case already."""
    if word.isascii() or not _FOLDABLE.search(word):
        return word
    bare = _ACCENTS.sub("", unicodedata.normalize("NFD", word.casefold()))
    return unicodedata.normalize("NFC", plain_letters(bare).translate(_LETTERS))


def plain_letters(word: str) -> str:
    return word.translate(_VARIANTS)


def folded(text: str) -> str:
    """A whole value without regard to case or accents, as sorting compares it."""
    return unaccented(lowered(text))


def joined(word: str) -> str:
    """`wi-fi` as `wifi`. A point between digits stays, since 3.12 is not 312."""
    return word if word.isalnum() else _JOINERS.sub("", word)


def spelling(word: str) -> str:
    """The keys that one presses to write a word. Prefixes and typos are measured on these."""
    if word.isascii():
        return joined(word.lower())
    return keystrokes(unaccented(joined(lowered(word))))
