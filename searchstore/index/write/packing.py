"""Keeps `blocks` in step with `postings`. A write touches only the blocks that its documents are in."""

from itertools import pairwise
from typing import Any

import numpy as np
import sqlalchemy as sa

from searchstore.arrays import Floats, Ints, Mask, overlap, ranges, run_lengths, run_starts
from searchstore.database import Schema, Transaction
from searchstore.database.statements import json_array
from searchstore.index import blocks
from searchstore.index.postings import holds_a_pair
from searchstore.index.write.inversion import Inverted

_GOLDEN_RATIO = (1 + 5**0.5) / 2


def append(transaction: Transaction, batch: Inverted, first_doc: int, lengths: Ints, weights: Floats) -> None:
    """Add documents whose ids are above all others. `weights` is indexed by field id."""
    if not len(batch.docs):
        return
    terms, docs = batch.term_ids[batch.entry_starts], batch.docs[batch.entry_starts]
    weighted_tfs = np.add.reduceat(weights[batch.field_ids] * batch.term_freqs, batch.entry_starts)
    entries = blocks.pack_entries(docs + np.int64(first_doc), blocks.codes(weighted_tfs, lengths, docs))
    positions, offsets = blocks.pack_positions(batch.occurrences, batch.occurrence_starts)

    term_starts = run_starts(terms).nonzero()[0]
    counts = (run_lengths(term_starts, len(terms)) - 1) // blocks.FULL_ENTRIES + 1
    starts = term_starts.repeat(counts) + ranges(0 * counts, counts) * blocks.FULL_ENTRIES
    cuts = np.concatenate([starts, [len(terms)]])
    bounds = docs[cuts[1:] - 1].astype(np.int64) + first_doc
    bounds[counts.cumsum() - 1] = blocks.OPEN

    # A term's open block is closed when whole new blocks must come after it, or once it is seen to be full.
    term_ids = terms[term_starts].astype(np.int64) << 32
    tails = term_ids | blocks.OPEN
    looked_at = (counts == 1) & np.logical_or.reduceat(_is_sampled(first_doc, len(lengths))[docs], term_starts)
    for closing, size in ((tails[counts > 1], 0), (tails[looked_at], blocks.FULL_ENTRIES * blocks.ENTRY.itemsize)):
        if len(closing):
            transaction.change(_close, ids=json_array(closing), size=size, by=blocks.OPEN - (first_doc - 1))
    _write(transaction, term_ids.repeat(counts) | bounds, entries, cuts, positions, offsets[cuts])


def _is_sampled(first_doc: int, count: int) -> Mask:
    """True of one document in eight, in no rhythm that a term's documents could keep out of step with."""
    sampled: Mask = np.arange(first_doc, first_doc + count) * _GOLDEN_RATIO % 1 < 1 / 8
    return sampled


def remove(transaction: Transaction, pairs: Ints) -> None:
    """Take out entries, each given as term id << 32 | document id, in order."""
    rows = sorted(transaction.rows(_take_blocks, pairs=json_array(pairs)))
    if not rows:
        return
    ids = np.array([row[0] for row in rows], np.int64)
    cuts = np.cumsum([0, *(len(row[1]) // blocks.ENTRY.itemsize for row in rows)])
    entries = np.frombuffer(b"".join([row[1] for row in rows]), blocks.ENTRY)
    units = np.frombuffer(b"".join([row[2] for row in rows]), blocks.UNIT)
    sizes = np.diff(blocks.position_offsets(units))

    kept = np.ones(len(entries), np.bool_)
    kept[overlap((ids & ~blocks.OPEN).repeat(np.diff(cuts)) | entries["doc"], pairs)[0]] = False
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
