"""Tests on the characters of a word, which every word of a query and every new word of a document goes through."""

import cython


@cython.ccall
@cython.exceptval(-1)
def is_plain(text: str, longest: cython.Py_ssize_t) -> cython.bint:
    """Whether a text is ASCII, and is written like `word`, `Word`, `WORD` or `123`. Such a word is one token."""
    size: cython.Py_ssize_t = len(text)
    small: cython.Py_ssize_t = 0
    capitals: cython.Py_ssize_t = 0
    digits: cython.Py_ssize_t = 0
    if not 0 < size <= longest:
        return False
    character: cython.Py_UCS4
    for character in text:
        small += "a" <= character <= "z"
        capitals += "A" <= character <= "Z"
        digits += "0" <= character <= "9"
    is_capitalized: cython.bint = "A" <= text[0] <= "Z"
    return size in (small + is_capitalized, capitals, digits)


def plain_words(texts: list[str], longest: cython.Py_ssize_t) -> list[str]:
    """Each text in lower case if it is plain, and otherwise an empty string."""
    return [text.lower() if is_plain(text, longest) else "" for text in texts]
