"""From documents to postings, with one sort."""

from array import array
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from searchstore.arrays import Ints, ranges, run_lengths, run_starts
from searchstore.index.blocks import FIELD_SHIFT, POSITION_SHIFT
from searchstore.index.write.lexemes import END
from searchstore.index.write.vocabulary import Vocabulary

Texts: TypeAlias = tuple[Any, ...]
"""A document's field ids and texts by turns."""


class Tokens(NamedTuple):
    """Every token of a batch, in reading order. Documents are counted from 0, and terms as the vocabulary does."""

    docs: Ints
    terms: Ints
    occurrences: Ints
    """Field, position and width, as `blocks.positions` holds them."""
    lengths: Ints
    """One for each document."""
    word_freqs: Ints
    """For each word of the vocabulary, how many of these documents hold it."""


class Inverted(NamedTuple):
    """A batch in the order of `postings`. An *entry* is a term in a document, and has a posting for each field."""

    term_ids: Ints
    docs: Ints
    field_ids: Ints
    term_freqs: Ints
    entry_starts: Ints
    """The first posting of each entry."""
    occurrences: Ints
    occurrence_starts: Ints
    """The first occurrence of each entry."""
    doc_freqs: Ints
    """For each term of the vocabulary, how many of these documents hold it."""


def tokenize(vocabulary: Vocabulary, documents: Sequence[Texts]) -> Tokens:
    flat = [*chain.from_iterable(documents)]
    text_docs = np.arange(len(documents)).repeat([len(each) // 2 for each in documents])
    text_fields = np.array(flat[::2], np.int64)
    order = (text_docs << 32 | text_fields).argsort(kind="stable")
    text_fields, numbers = text_fields[order], vocabulary.number([flat[n] for n in (2 * order + 1).tolist()])
    text_starts = np.append(0, (numbers == END).nonzero()[0] + 1)[:-1]
    text_sizes = run_lengths(text_starts, len(numbers))

    # Positions run on through the items of a field, and begin again in the next field.
    widths = _column(vocabulary.chunk_widths, numbers)
    places = widths.cumsum(dtype=np.int64)
    places -= widths
    field_origins = np.maximum.accumulate(places[text_starts] * run_starts(text_docs << 32 | text_fields))
    places <<= POSITION_SHIFT
    places += ((text_fields << FIELD_SHIFT) - (field_origins << POSITION_SHIFT)).repeat(text_sizes)

    firsts = _column(vocabulary.chunk_tokens, numbers)
    sizes = _column(vocabulary.chunk_tokens, numbers + 1) - firsts
    rows = ranges(firsts, sizes)
    places = places.repeat(sizes)
    places += _column(vocabulary.token_places, rows)
    docs = text_docs.astype(np.int32).repeat(text_sizes).repeat(sizes)
    word_freqs = _doc_freqs(_column(vocabulary.token_words, rows), docs)
    word_freqs[0] = 0
    lengths = np.bincount(docs, minlength=len(documents))
    return Tokens(docs, _column(vocabulary.token_terms, rows), places, lengths, word_freqs)


def invert(tokens: Tokens, term_ids: Ints) -> Inverted:
    terms, order = _sorted(term_ids.take(tokens.terms), np.arange(len(tokens.terms), dtype=np.int32))
    docs, occurrences = tokens.docs.take(order), tokens.occurrences.take(order)
    fields = (occurrences >> FIELD_SHIFT).astype(np.int16)
    begins_entry = run_starts(terms) | run_starts(docs)
    postings = (begins_entry | run_starts(fields)).nonzero()[0]
    entries = begins_entry[postings].nonzero()[0]
    term_freqs = run_lengths(postings, len(terms)).astype(np.int32)
    firsts = postings[entries]
    doc_freqs = np.bincount(tokens.terms.take(order[firsts]))
    return Inverted(
        terms[postings], docs[postings], fields[postings], term_freqs, entries, occurrences, firsts, doc_freqs
    )


def _doc_freqs(words: Ints, docs: Ints) -> Ints:
    words, docs = _sorted(words, docs)
    return np.bincount(words[run_starts(words) | run_starts(docs)], minlength=1)


def _sorted(major: Ints, minor: Ints) -> tuple[Ints, Ints]:
    """Pairs of 32-bit numbers in order. Sorting them as one number is several times faster than an argsort."""
    pairs = np.empty((len(major), 2), "<i4")
    pairs[:, 1], pairs[:, 0] = major, minor
    pairs.view("<i8").ravel().sort()
    return pairs[:, 1], pairs[:, 0]


def _column(values: "array[int]", indexes: Ints) -> Ints:
    return np.frombuffer(values, np.int32).take(indexes)
