"""Reads posting lists from `blocks`: whole, or only the blocks in which a few documents would be.

A term's list is cut into blocks, in the order of its documents. A block's id is the term's id in the high 32 bits and,
in the low 32, an id that no document in the block exceeds and every later one does. The last block, which grows, has
OPEN. kernel/blocks.py gives the format of what a block holds.
"""

from typing import NamedTuple

import sqlalchemy as sa

from searchstore.arrays import Ints
from searchstore.database import Schema, Select, Transaction
from searchstore.database.dialect import Expression
from searchstore.database.statements import constant, json_array
from searchstore.index.state import damaged
from searchstore.kernel.blocks import DamagedBlockError, Entries, decode

OPEN = 2**32 - 1


class PostingList(NamedTuple):
    term_id: int
    doc_freq: int
    entries: Entries | None
    """None while the list is unread."""


NO_ENTRIES = decode(b"")
_NOWHERE = PostingList(0, 0, NO_ENTRIES)


def read_lists(transaction: Transaction, terms: list[str], longest: int) -> dict[str, PostingList]:
    """The lists of some terms. One with more than `longest` documents is left unread."""
    transaction.refuse_if_reserved("search")
    found = dict.fromkeys(terms, _NOWHERE)
    for term, term_id, doc_freq, data in transaction.rows(_select_lists, terms=json_array(terms), longest=longest):
        entries = None if doc_freq > longest else decoded(transaction, data)
        if entries is not None and entries.size < doc_freq:
            raise damaged(transaction)
        found[term] = PostingList(term_id, doc_freq, entries)
    return found


def read_part(transaction: Transaction, term_id: int, docs: Ints) -> Entries:
    """The blocks of a list in which these documents would be."""
    first = term_id << 32
    ((data,),) = transaction.rows(_select_part, pairs=json_array(docs + first), last=first | OPEN)
    return decoded(transaction, data)


def decoded(transaction: Transaction, data: bytes | None) -> Entries:
    try:
        return decode(data or b"")
    except DamagedBlockError:
        raise damaged(transaction) from None


def holds_a_pair(schema: Schema) -> Expression:
    """True of the first block at or after each term id << 32 | document id in the parameter `pairs`."""
    pairs, pair = schema.dialect.elements(sa.bindparam("pairs", type_=sa.Text), sa.BigInteger)
    later = schema.blocks.alias("later")
    holder = sa.select(sa.func.min(later.c.id)).where(later.c.id >= pair).correlate(pairs).scalar_subquery()
    return schema.blocks.c.id.in_(sa.select(holder).select_from(pairs))


def _select_lists(schema: Schema) -> Select:
    term, block = schema.terms.c, schema.blocks.c
    first = sa.cast(term.id, sa.BigInteger) * constant(2**32)
    of_term = block.id.between(first, first + constant(OPEN))
    whole = sa.select(schema.dialect.joined_bytes(block.entries, block.id)).where(of_term).correlate(schema.terms)
    data = sa.case((term.doc_freq <= sa.bindparam("longest"), whole.scalar_subquery()))
    return sa.select(term.term, term.id, term.doc_freq, data).select_from(schema.looked_up(term.term, "terms"))


def _select_part(schema: Schema) -> Select:
    block = schema.blocks.c
    joined = schema.dialect.joined_bytes(block.entries, block.id)
    return sa.select(joined).where(holds_a_pair(schema), block.id + constant(0) <= sa.bindparam("last"))
