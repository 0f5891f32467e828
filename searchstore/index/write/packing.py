"""Keeps `blocks` in step with `postings`. A write touches only the blocks that its documents are in."""

from itertools import pairwise
from typing import Any

import numpy as np
import sqlalchemy as sa

from searchstore.arrays import Ints, Mask, lookup, ranges, run_lengths, run_starts
from searchstore.database import Schema, Transaction
from searchstore.database.statements import json_array
from searchstore.index import blocks
from searchstore.index.postings import holds_a_pair
from searchstore.index.write.inversion import Postings, Sections

_GOLDEN_RATIO = (1 + 5**0.5) / 2
_SAMPLED_SHARE = 1 / 8
"""Only so many of the documents have their terms' open blocks measured, which spares most single adds a statement."""


def append(transaction: Transaction, postings: Postings, sections: Sections, doc_ids: Ints, lengths: Ints) -> None:
    """Add documents whose ids are above all others. `doc_ids` and `lengths` have an item for each of them."""
    if not len(postings.term_ids):
        return
    owners = sections.docs
    of_section = blocks.pack_entries(doc_ids[owners], sections.field_ids, sections.lengths, lengths[owners])
    entries = blocks.with_tf(of_section.take(postings.sections), postings.term_freqs)

    # From here on an array has an item for each pair of a term and a document, for each term, or for each block.
    docs = sections.docs.take(postings.sections)
    first_postings = (run_starts(postings.term_ids) | run_starts(docs)).nonzero()[0]
    terms, docs = postings.term_ids[first_postings], docs[first_postings]
    positions, offsets = blocks.pack_positions(postings.occurrences, postings.first_occurrences[first_postings])

    term_starts = run_starts(terms).nonzero()[0]
    counts = (run_lengths(term_starts, len(terms)) - 1) // blocks.FULL_ENTRIES + 1
    starts = term_starts.repeat(counts) + ranges(0 * counts, counts) * blocks.FULL_ENTRIES
    cuts = np.append(starts, len(terms))
    bounds = doc_ids[docs[cuts[1:] - 1]]
    bounds[counts.cumsum() - 1] = blocks.OPEN

    # A term's open block is closed when whole new blocks must come after it, or once it is seen to be full.
    term_ids = terms[term_starts].astype(np.int64) << 32
    tails = term_ids | blocks.OPEN
    looked_at = (counts == 1) & np.logical_or.reduceat(_is_sampled(doc_ids)[docs], term_starts)
    for closing, size in ((tails[counts > 1], 0), (tails[looked_at], blocks.FULL_ENTRIES * blocks.ENTRY.itemsize)):
        if len(closing):
            transaction.change(_close, ids=json_array(closing), size=size, by=blocks.OPEN - (int(doc_ids[0]) - 1))
    entry_cuts = np.append(first_postings[starts], len(postings.term_ids))
    _write(transaction, term_ids.repeat(counts) | bounds, entries, entry_cuts, positions, offsets[cuts])


def _is_sampled(doc_ids: Ints) -> Mask:
    """True of some documents, in no rhythm that a term's documents could keep out of step with."""
    sampled: Mask = doc_ids * _GOLDEN_RATIO % 1 < _SAMPLED_SHARE
    return sampled


def remove(transaction: Transaction, pairs: Ints) -> None:
    """Take out the entries of these pairs, each given as term id << 32 | document id, in order."""
    if not (rows := sorted(transaction.rows(_take_blocks, pairs=json_array(pairs)))):
        return
    block_ids, packed_entries, packed_positions = zip(*rows, strict=True)
    ids = np.array(block_ids, np.int64)
    cuts = np.cumsum([0, *(len(each) // blocks.ENTRY.itemsize for each in packed_entries)])
    entries = np.frombuffer(b"".join(packed_entries), blocks.ENTRY)
    units = np.frombuffer(b"".join(packed_positions), blocks.UNIT)

    held = (ids & ~blocks.OPEN).repeat(np.diff(cuts)) | blocks.owners_of(entries)
    sizes = np.zeros(len(entries), np.int64)  # All of a document's units count under its first entry.
    sizes[run_starts(held)] = np.diff(blocks.position_offsets(units))
    kept = np.ones(len(entries), np.bool_)
    kept[lookup(held, pairs)[0]] = False
    entry_cuts = np.append(0, kept.cumsum())[cuts]
    position_cuts = np.append(0, (sizes * kept).cumsum())[cuts]
    kept_positions = units[kept.repeat(sizes)].tobytes()
    left = run_starts(entry_cuts)  # A block that has lost all its entries is not written back.
    _write(transaction, ids[left[1:]], entries[kept].tobytes(), entry_cuts[left], kept_positions, position_cuts[left])


def _write(
    transaction: Transaction, ids: Ints, entries: bytes, entry_cuts: Ints, positions: bytes, position_cuts: Ints
) -> None:
    def pieces(data: bytes, cuts: Ints) -> list[bytearray]:
        whole = bytearray(data)  # sqlite3 binds a bytearray directly, but looks for an adapter for bytes.
        return [whole[start:end] for start, end in pairwise(cuts.tolist())]

    transaction.insert(
        transaction.schema.blocks,
        {
            "id": ids,
            "entries": pieces(entries, entry_cuts * blocks.ENTRY.itemsize),
            "positions": pieces(positions, position_cuts * blocks.UNIT.itemsize),
        },
        add_to=("entries", "positions"),
    )


def _close(schema: Schema) -> sa.Update:
    block = schema.blocks.c
    full = sa.or_(
        sa.func.length(block.entries) >= sa.bindparam("size", type_=sa.Integer),
        sa.func.length(block.positions) >= blocks.FULL_POSITION_BYTES,
    )
    return schema.blocks.update().where(schema.among(block.id, "ids"), full).values(id=block.id - sa.bindparam("by"))


def _take_blocks(schema: Schema) -> Any:
    return schema.blocks.delete().where(holds_a_pair(schema)).returning(*schema.blocks.c)
