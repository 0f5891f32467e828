"""Turns the numbered lexemes of a batch of documents into tokens, and finds what each document holds."""

from array import array

import cython


def place_tokens(
    lexemes: cython.int[::1],
    text_sections: cython.int[::1],
    lexeme_widths: cython.int[::1],
    lexeme_tokens: cython.int[::1],
    token_places: cython.int[::1],
) -> tuple[array[int], array[int], array[int]]:
    """For each token in reading order: its section, its row in the vocabulary, and its position << 3 | its width − 1.

    The lexeme 0 ends each text, and `text_sections` has the section of each. The other arrays are the vocabulary's.
    Positions run on through the texts of a section, and begin again in the next.
    """
    count: cython.Py_ssize_t = 0
    n: cython.Py_ssize_t
    for n in range(len(lexemes)):
        count += lexeme_tokens[lexemes[n] + 1] - lexeme_tokens[lexemes[n]]
    found = array("i", [0]) * count, array("i", [0]) * count, array("i", [0]) * count
    sections: cython.int[::1] = found[0]
    rows: cython.int[::1] = found[1]
    occurrences: cython.int[::1] = found[2]
    text: cython.Py_ssize_t = 0
    position: cython.longlong = 0
    row: cython.int
    count = 0
    for n in range(len(lexemes)):
        lexeme: cython.int = lexemes[n]
        for row in range(lexeme_tokens[lexeme], lexeme_tokens[lexeme + 1]):
            sections[count] = text_sections[text]
            rows[count] = row
            occurrences[count] = (position << 3) + token_places[row]
            count += 1
        position += lexeme_widths[lexeme]
        if lexeme == 0:
            text += 1
            if text < len(text_sections) and text_sections[text] != text_sections[text - 1]:
                position = 0
    return found


def distinct_in_each(
    docs: cython.int[::1], numbers: cython.int[::1], highest: cython.Py_ssize_t, skipped: cython.int
) -> tuple[array[int], array[int]]:
    """Of pairs of a document and a number, which come in the order of the documents, the first of each kind."""
    last_seen_in: cython.int[::1] = array("i", [-1]) * (highest + 1)
    found = array("i", [0]) * len(docs), array("i", [0]) * len(docs)
    kept_docs: cython.int[::1] = found[0]
    kept_numbers: cython.int[::1] = found[1]
    count: cython.Py_ssize_t = 0
    n: cython.Py_ssize_t
    for n in range(len(docs)):
        kept_docs[count] = docs[n]
        kept_numbers[count] = numbers[n]
        count += (last_seen_in[numbers[n]] != docs[n]) & (numbers[n] != skipped)
        last_seen_in[numbers[n]] = docs[n]
    return found[0][:count], found[1][:count]
