"""The words that are a typo or two away from what was typed."""

from functools import lru_cache

from searchstore import limits
from searchstore.analysis import spelling
from searchstore.analysis.korean.letters import KEYS, is_hangul
from searchstore.analysis.korean.particles import without_particle
from searchstore.index import Snapshot
from searchstore.search.spelling.lexicon import frequencies, lexicons_holding, spelled_as

ONE_EDIT_FROM, TWO_EDITS_FROM = 4, 8
"""Lengths, in keystrokes."""


def allowed_edits(typed: str, edits: int | None) -> int:
    """None leaves it to the length. A word with digits is a code, in which a changed character means another thing."""
    if not 1 < len(typed) <= limits.TERM_CHARACTERS or any(map(str.isdigit, typed)) or not any(map(str.isalpha, typed)):
        return 0
    return (len(typed) >= ONE_EDIT_FROM) + (len(typed) >= TWO_EDITS_FROM) if edits is None else edits


def near_words(snapshot: Snapshot, word: str, edits: int | None) -> dict[str, int]:
    """Words with their distances. A Korean word is also tried without its particle."""
    near = near_spelling(snapshot, spelling(word), edits)
    if is_hangul(word) and 1 < len(bare := without_particle(word)) < len(word):
        near = near_spelling(snapshot, spelling(bare), edits) | near
    return near


def near_spelling(snapshot: Snapshot, typed: str, edits: int | None) -> dict[str, int]:
    """Words with their distances from some keystrokes. A typo in the first keystroke must be the only one."""
    edits = allowed_edits(typed, edits)
    if not edits:
        return {}
    near = {word: 1 for word, _, _ in spelled_as(snapshot, _with_first_key_wrong(typed))}
    lexicons = lexicons_holding(snapshot, typed[0])
    for lexicon in lexicons:
        for word, distance in lexicon.near(typed, edits).items():
            near[word] = min(distance, near.get(word, edits))
    held = frequencies(snapshot, [*near]) if len(lexicons) > 1 else near
    return {word: near[word] for word in sorted(near) if word in held}


def _with_first_key_wrong(typed: str) -> list[str]:
    """Each spelling with the first key dropped, swapped with the next or changed, or with another before it."""
    rest = typed[1:]
    swapped = rest[0] + typed[0] + rest[1:]
    return [rest, swapped, *[key + tail for key in _alphabet(typed[-1]) for tail in (rest, typed)]]


@lru_cache(256)
def _alphabet(letter: str) -> str:
    """The letters that share a block of 128 code points with this one, which is about a script."""
    block = ord(letter) & ~127
    letters = map(chr, range(block, block + 128))
    return KEYS if is_hangul(letter) else "".join(key for key in letters if key.isalpha() and not key.isupper())
