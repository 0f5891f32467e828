"""From documents to postings, with one sort."""

from array import array
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from searchstore.arrays import Ints, distinct, ranges, run_starts
from searchstore.index.blocks import FIELD_SHIFT, ITEM_GAP, POSITION_SHIFT
from searchstore.indexing.vocabulary import Vocabulary

_LOW = 2**32 - 1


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


def tokenize(vocabulary: Vocabulary, documents: Iterable[list[tuple[int, str]]]) -> Tokens:
    """`documents` gives each one's (field id, text) pairs, ordered by field."""
    chunks, number = vocabulary.analyzer.chunks, vocabulary.__getitem__
    numbers: list[int] = []
    texts = array("q")
    count = 0
    for count, fields in enumerate(documents, 1):
        for field_id, text in fields:
            if found := chunks(text):
                texts.extend((count - 1, field_id, len(numbers)))
                numbers += map(number, found)
    chunk = np.array(numbers, np.int64)
    text_docs, text_fields, text_starts = np.frombuffer(texts, np.int64).reshape(-1, 3).T
    text_sizes = np.diff(text_starts, append=len(chunk))

    # Positions run on through the items of a field, with a gap between items, and begin again in the next field.
    widths = np.frombuffer(vocabulary.chunk_widths, np.int32)[chunk].astype(np.int64)
    widths[text_starts + text_sizes - 1] += ITEM_GAP
    places = widths.cumsum() - widths
    field_origins = np.maximum.accumulate(places[text_starts] * run_starts(text_docs << 32 | text_fields))
    places <<= POSITION_SHIFT
    places += ((text_fields << FIELD_SHIFT) - (field_origins << POSITION_SHIFT)).repeat(text_sizes)

    bounds = np.frombuffer(vocabulary.chunk_tokens, np.int32)
    firsts = bounds[chunk]
    sizes = bounds[chunk + 1] - firsts
    rows = ranges(firsts, sizes)
    docs = text_docs.repeat(text_sizes).repeat(sizes)
    words = np.frombuffer(vocabulary.token_words, np.int32)[rows].astype(np.int64)
    word_freqs = np.bincount(distinct(words << 32 | docs) >> 32, minlength=1)
    word_freqs[0] = 0
    return Tokens(
        docs,
        np.frombuffer(vocabulary.token_terms, np.int32)[rows],
        places.repeat(sizes) + np.frombuffer(vocabulary.token_places, np.int32)[rows],
        np.bincount(docs, minlength=count),
        word_freqs,
    )


def invert(tokens: Tokens, term_ids: Ints) -> Inverted:
    # With each token's index in the low bits, a plain sort is stable and several times faster than an argsort.
    keys = term_ids[tokens.terms] << 32
    keys |= np.arange(len(keys))
    keys.sort()
    order = keys & _LOW
    keys >>= 32
    docs, occurrences = tokens.docs[order], tokens.occurrences[order]
    fields = occurrences >> FIELD_SHIFT

    begins_entry = run_starts(keys) | run_starts(docs)
    postings = (begins_entry | run_starts(fields)).nonzero()[0]
    entries = begins_entry[postings].nonzero()[0]
    occurrences |= begins_entry
    term_freqs = np.diff(postings, append=len(keys))
    return Inverted(
        keys[postings], docs[postings], fields[postings], term_freqs, entries, occurrences, postings[entries]
    )
