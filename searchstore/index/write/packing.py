"""Keeps `blocks` in step with `postings`. A write touches only the blocks that its documents are in."""

from typing import Any

import numpy as np
import sqlalchemy as sa

from searchstore.arrays import Ints, Mask, run_starts
from searchstore.database import Schema, Transaction
from searchstore.database.statements import json_array
from searchstore.index.postings import OPEN, holds_a_pair
from searchstore.index.state import damaged
from searchstore.index.write.inversion import Postings, Sections
from searchstore.kernel import blocks

FULL_BYTES = 980
"""A single add rewrites a block for each of its terms, so a block stays well within one page."""
_LENGTH_CORNERS = np.array(blocks.LENGTH_CORNERS)
_GOLDEN_RATIO = (1 + 5**0.5) / 2
_SAMPLED_SHARE = 1 / 8
"""Only this share of the documents have their terms' open blocks measured, which spares most adds a statement."""


def append(transaction: Transaction, postings: Postings, sections: Sections, doc_ids: Ints, lengths: Ints) -> None:
    """Add documents whose ids are above all others. `doc_ids` and `lengths` have an item for each of them."""
    if not len(postings.term_ids):
        return
    classes = _length_classes(lengths[sections.docs]) << 8 | _length_classes(sections.lengths)
    by_section = doc_ids[sections.docs], sections.field_ids.astype(np.int32), classes.astype(np.int32)
    keys, runs = blocks.encode(FULL_BYTES, *(column.data for column in (*postings, *by_section)))

    # A term's last run joins its open block. That is closed first if other runs come before, or if it is full.
    ids = np.array(keys, np.int64)
    is_first = run_starts(ids >> 32)
    is_last = np.append(is_first[1:], True)
    followed = ids[is_first & ~is_last]
    measured = ids[is_first & is_last & _is_sampled(ids & OPEN)]
    for closing, size in ((followed, 0), (measured, FULL_BYTES)):
        if len(closing):
            transaction.change(_close, ids=json_array(closing | OPEN), size=size, by=OPEN - (int(doc_ids[0]) - 1))
    ids[is_last] |= OPEN
    transaction.insert(transaction.schema.blocks, {"id": ids, "entries": runs}, add_to=("entries",))


def remove(transaction: Transaction, pairs: Ints, doc_ids: list[int]) -> None:
    """Take some documents out. `pairs` has term id << 32 | document id for each of their terms."""
    removed = set(doc_ids)
    taken = transaction.rows(_take_blocks, pairs=json_array(pairs))
    try:
        left = {id_: run for id_, data in sorted(taken) if (run := blocks.without(data, removed))}
    except blocks.DamagedBlockError:
        raise damaged(transaction) from None
    transaction.insert(transaction.schema.blocks, {"id": [*left], "entries": [*left.values()]})


def _length_classes(lengths: Ints) -> Ints:
    classes: Ints = _LENGTH_CORNERS.searchsorted(lengths, "right") - 1
    return classes


def _is_sampled(doc_ids: Ints) -> Mask:
    """True of some documents, in no rhythm that a term's documents could keep out of step with."""
    sampled: Mask = doc_ids * _GOLDEN_RATIO % 1 < _SAMPLED_SHARE
    return sampled


def _close(schema: Schema) -> sa.Update:
    block = schema.blocks.c
    is_full = sa.func.length(block.entries) >= sa.bindparam("size", type_=sa.Integer)
    return schema.blocks.update().where(schema.among(block.id, "ids"), is_full).values(id=block.id - sa.bindparam("by"))


def _take_blocks(schema: Schema) -> Any:
    return schema.blocks.delete().where(holds_a_pair(schema)).returning(*schema.blocks.c)
