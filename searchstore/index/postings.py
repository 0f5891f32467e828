"""Reads posting lists from `blocks`: whole, or only the blocks in which a few documents would be.

A term's list is cut into blocks, in the order of its documents. A block's id is the term's id in the high 32 bits and,
in the low 32, an id that no document in the block exceeds and every later one does. The last block, which grows, has
OPEN. kernel/blocks.py gives the format of what a block holds.
"""

import sqlalchemy as sa

from searchstore.arrays import Ints
from searchstore.database import Schema, Select, Transaction
from searchstore.database.dialect import Expression
from searchstore.database.statements import constant, json_array
from searchstore.index.state import damaged
from searchstore.kernel.blocks import DamagedBlockError, PostingList, decode_lists

OPEN = 2**32 - 1
ABSENT = PostingList(0, 0, b"")
"""The list of a term that no document holds."""


def read_lists(transaction: Transaction, terms: list[str], longest: int) -> tuple[dict[str, PostingList], int]:
    """The lists of some terms, and their size in bytes. One with more than `longest` documents is left unread."""
    transaction.refuse_if_reserved("search")
    found = dict.fromkeys(terms, ABSENT)
    rows = transaction.rows(_select_lists, terms=json_array([*found]), longest=longest)
    try:
        return found, decode_lists(rows, found)
    except DamagedBlockError:
        raise damaged(transaction) from None


def read_part(transaction: Transaction, unread: PostingList, docs: Ints) -> PostingList:
    """The blocks of a list in which these documents would be."""
    first = unread.term_id << 32
    ((data,),) = transaction.rows(_select_part, pairs=json_array(docs + first), last=first | OPEN)
    try:
        return PostingList(unread.term_id, unread.doc_freq, data or b"")
    except DamagedBlockError:
        raise damaged(transaction) from None


def holds_a_pair(schema: Schema) -> Expression:
    """True of the first block at or after each term id << 32 | document id in the parameter `pairs`."""
    pairs, pair = schema.dialect.elements(sa.bindparam("pairs", type_=sa.Text), sa.BigInteger)
    later = schema.blocks.alias("later")
    holder = sa.select(sa.func.min(later.c.id)).where(later.c.id >= pair).correlate(pairs).scalar_subquery()
    return schema.blocks.c.id.in_(sa.select(holder).select_from(pairs))


def _select_lists(schema: Schema) -> Select:
    term = schema.terms.c
    block = schema.blocks.c
    first = sa.cast(term.id, sa.BigInteger) * constant(2**32)
    of_term = block.id.between(first, first + constant(OPEN))
    joined = sa.func.coalesce(schema.dialect.joined_bytes(block.entries, block.id), sa.literal(b"", sa.LargeBinary))
    whole = sa.select(joined).where(of_term).correlate(schema.terms)
    data = sa.case((term.doc_freq <= sa.bindparam("longest"), whole.scalar_subquery()))
    return sa.select(term.term, term.id, term.doc_freq, data).select_from(schema.looked_up(term.term, "terms"))


def _select_part(schema: Schema) -> Select:
    block = schema.blocks.c
    joined = schema.dialect.joined_bytes(block.entries, block.id)
    return sa.select(joined).where(holds_a_pair(schema), block.id + constant(0) <= sa.bindparam("last"))
