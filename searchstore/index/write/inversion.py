"""From documents to postings, with one sort.

A *section* is one field of one document. Take a batch of two documents, {title: "oak", text: "oak elm oak"} and
{text: "elm"}, where title is field 0, text is field 1, and the terms oak and elm have the ids 7 and 3:

    sections   docs 0 0 1      field_ids 0 1 1     lengths 1 3 1
    tokens     terms 7 7 3 7 3     sections 0 1 1 1 2
    postings   term_ids 3 3 7 7    sections 1 2 0 1    term_freqs 1 1 1 2
"""

from array import array
from collections.abc import Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from searchstore import limits
from searchstore.analysis.grammar import SCRIPT
from searchstore.arrays import Ints, run_lengths, run_starts
from searchstore.errors import DocumentError
from searchstore.index.write.vocabulary import NO_WORD, Vocabulary
from searchstore.kernel.tokens import distinct_in_each, place_tokens


class Texts(NamedTuple):
    """Each array has an item for each text of a batch. Documents are counted from 0."""

    docs: Sequence[int] | Ints
    field_ids: Sequence[int]
    texts: Sequence[str]


class Sections(NamedTuple):
    docs: Ints
    field_ids: Ints
    lengths: Ints


class Tokens(NamedTuple):
    """Each array has an item for each token, in reading order. Terms and words go by the vocabulary's numbers."""

    sections: Ints
    terms: Ints
    words: Ints
    occurrences: Ints
    """The position << 3 | the width − 1."""


class Postings(NamedTuple):
    """Each array has an item for each posting, in the table's order. Only `occurrences` has one for each token."""

    term_ids: Ints
    sections: Ints
    term_freqs: Ints
    occurrences: Ints


class Holdings(NamedTuple):
    """Each distinct pair of a document and the number of a term or a word, in the order of the documents."""

    docs: Ints
    numbers: Ints


def refuse_costly(key: str, texts: Sequence[str]) -> None:
    """A document is indexed in one piece, and a character that is indexed in pairs takes up to 700 bytes for that."""
    if sum(map(len, texts)) <= limits.PAIRED_CHARACTERS:
        return
    paired = chain.from_iterable(SCRIPT.finditer(text) for text in texts if not text.isascii())
    if next(islice(paired, limits.PAIRED_CHARACTERS, None), None):
        raise DocumentError(
            f"document {key!r} passes the limit of {limits.PAIRED_CHARACTERS:,} searched characters of "
            "Chinese, Japanese, Korean, Thai and the like; split it into passages with `chunk`"
        )


def tokenize(vocabulary: Vocabulary, given: Texts) -> tuple[Sections, Tokens]:
    """Analyze a batch's texts. The texts of one field of one document are a section."""
    keys = np.array(given.docs, np.int64) << 32 | np.array(given.field_ids, np.int64)
    order = keys.argsort(kind="stable")
    keys = keys[order]
    begins_section = run_starts(keys)
    lexemes = vocabulary.number([given.texts[n] for n in order.tolist()])
    text_sections = begins_section.cumsum(dtype=np.int32) - 1
    placed = place_tokens(
        lexemes, text_sections.data, vocabulary.lexeme_widths, vocabulary.lexeme_tokens, vocabulary.token_places
    )
    sections, rows, occurrences = map(_as_numpy, placed)
    keys = keys[begins_section]
    return (
        Sections(keys >> 32, keys & 2**32 - 1, np.bincount(sections, minlength=len(keys))),
        Tokens(sections, _as_numpy(vocabulary.token_terms)[rows], _as_numpy(vocabulary.token_words)[rows], occurrences),
    )


def invert(tokens: Tokens, term_ids: Ints) -> Postings:
    terms, order = _sorted(term_ids.take(tokens.terms), np.arange(len(tokens.terms), dtype=np.int32))
    sections = tokens.sections.take(order)
    starts = (run_starts(terms) | run_starts(sections)).nonzero()[0]
    term_freqs = run_lengths(starts, len(terms)).astype(np.int32)
    return Postings(terms[starts], sections[starts], term_freqs, tokens.occurrences.take(order))


def holdings(sections: Sections, tokens: Tokens) -> tuple[Holdings, Holdings]:
    """Which terms each document holds, and which words."""
    owners = sections.docs.astype(np.int32).take(tokens.sections)

    def held(numbers: Ints, skipped: int) -> Holdings:
        return Holdings(*map(_as_numpy, distinct_in_each(owners.data, numbers.data, numbers.max(initial=0), skipped)))

    return held(tokens.terms, -1), held(tokens.words, NO_WORD)


def _sorted(major: Ints, minor: Ints) -> tuple[Ints, Ints]:
    """Pairs of 32-bit numbers in order. Sorting them as one number is several times faster than an argsort."""
    pairs = np.empty((len(major), 2), "<i4")
    pairs[:, 1] = major
    pairs[:, 0] = minor
    pairs.view("<i8").ravel().sort()
    return pairs[:, 1], pairs[:, 0]


def _as_numpy(values: array[int]) -> Ints:
    return np.frombuffer(values, np.int32)
