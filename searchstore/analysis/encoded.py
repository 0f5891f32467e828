"""Finds encoded data, such as a picture in base64, which holds no words and must not count as length."""

import re
import string

_SHORTEST = 60
"""Mail and PEM break base64 into lines of 76 and of 64 characters."""
_LONGEST_DIGEST = 128
"""People search for a checksum in hexadecimal, up to the length of SHA-512."""
_CHANGES_PER_CHARACTER = 0.4
"""Random base64 changes between capitals, small letters and digits at two characters in three. Names seldom do."""
_LONGEST_PATH, _PATH_LETTERS = 300, 7
"""A run up to that long, with this many letters in plain words between its slashes, is a path that has an id in it."""

_ALPHABET = string.ascii_letters + string.digits + "+/_-"
_MASK = bytes(chr(code) in _ALPHABET for code in range(256))
_RUN = re.compile(rf"[A-Za-z0-9+/_-]{{{_SHORTEST},}}")
_HEX = re.compile(r"(?:0x)?[0-9a-fA-F]+")
_SEGMENT = re.compile(r"(?<![^/])[a-z]{3,}(?![^/])")
_SAME_KIND = re.compile(r"[A-Z]+|[a-z]+|[0-9]+")
_LAST_LINE = re.compile(r"\r?\n[A-Za-z0-9+/]{2,}={1,2}(?!\S)")


def without_encoded(text: str) -> str:
    """The text with spaces in place of its encoded data, so that every offset stays as it was."""
    if len(text) < _SHORTEST:
        return text
    # A pattern would try every word of the text. This reaches the long runs at the speed of a string search.
    mask = text.encode("ascii", "replace").translate(_MASK)
    long_run = b"\1" * _SHORTEST
    pieces: list[str] = []
    kept = at = 0
    while (start := mask.find(long_run, at)) >= 0 and (run := _RUN.match(text, start)):
        at = run.end()
        if _is_encoded(run[0]):
            last_line = _LAST_LINE.match(text, at)
            at = last_line.end() if last_line else at
            pieces += text[kept:start], " " * (at - start)
            kept = at
    return "".join([*pieces, text[kept:]]) if pieces else text


def _is_encoded(run: str) -> bool:
    if _HEX.fullmatch(run):
        return len(run) > _LONGEST_DIGEST + len("0x") and not run.isalpha()
    if len(run) <= _LONGEST_PATH and sum(map(len, _SEGMENT.findall(run))) >= _PATH_LETTERS:
        return False
    sample = run[:1_000]
    if sample.islower() or sample.isupper():
        return False
    return "AAAAAAAAAAAA" in sample or len(_SAME_KIND.findall(sample)) > _CHANGES_PER_CHARACTER * len(sample) > 0
