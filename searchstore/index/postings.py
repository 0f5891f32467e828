"""Reads the packed lists: whole, or only the blocks in which a few documents would be."""

from dataclasses import dataclass, field

import sqlalchemy as sa

from searchstore.arrays import NO_IDS, Ints
from searchstore.database import Schema, Select, Transaction
from searchstore.database.dialect import Expression
from searchstore.database.statements import constant, json_array
from searchstore.index import blocks
from searchstore.index.state import damaged


@dataclass(slots=True)
class PostingList:
    """A term's documents, each with its code. A long list may be unread, or hold only some of its blocks."""

    term_id: int
    doc_freq: int
    docs: Ints = field(default_factory=lambda: NO_IDS)
    codes: Ints = field(default_factory=lambda: NO_IDS)
    positions: bytes | None = None
    offsets: Ints | None = None
    """Where each document's units begin in `positions`, and where the last one's end. The first use finds them."""

    def is_whole(self, positions: bool = False) -> bool:
        return len(self.docs) == self.doc_freq and not (positions and self.positions is None)

    def is_sparse(self, docs: Ints | None) -> bool:
        """Whether these documents would be in so few of the blocks that picking those out is quicker."""
        return docs is not None and (len(docs) + 8) * 2 * blocks.FULL_ENTRIES < self.doc_freq


_NOWHERE = PostingList(0, 0, positions=b"")


def read_lists(transaction: Transaction, terms: list[str], longest: int, positions: bool) -> dict[str, PostingList]:
    """A list longer than `longest` comes with no documents."""
    transaction.refuse_if_reserved("search")
    found = dict.fromkeys(terms, _NOWHERE)
    rows = transaction.rows(_select_lists, positions, terms=json_array(terms), longest=longest)
    for term, term_id, doc_freq, entries, units in rows:
        if doc_freq > longest:
            found[term] = PostingList(term_id, doc_freq)
        elif not entries or len(entries) != doc_freq * blocks.ENTRY.itemsize:
            raise damaged(transaction)
        else:
            docs, codes = blocks.unpack_entries(entries)
            found[term] = PostingList(term_id, doc_freq, docs, codes, units)
    return found


def read_part(transaction: Transaction, held: PostingList, docs: Ints) -> PostingList:
    """The blocks in which these documents would be."""
    first = held.term_id << 32
    ((entries, units),) = transaction.rows(_select_part, pairs=json_array(docs + first), last=first | blocks.OPEN)
    return PostingList(held.term_id, held.doc_freq, *blocks.unpack_entries(entries or b""), units or b"")


def holds_a_pair(schema: Schema) -> Expression:
    """True of the first block at or after each term id << 32 | document id in the parameter `pairs`."""
    pairs, pair = schema.dialect.elements(sa.bindparam("pairs", type_=sa.Text), sa.BigInteger)
    later = schema.blocks.alias("later")
    holder = sa.select(sa.func.min(later.c.id)).where(later.c.id >= pair).correlate(pairs).scalar_subquery()
    return schema.blocks.c.id.in_(sa.select(holder).select_from(pairs))


def _select_lists(schema: Schema, positions: bool) -> Select:
    term, block = schema.terms.c, schema.blocks.c
    first = sa.cast(term.id, sa.BigInteger) * constant(2**32)
    of_term = block.id.between(first, first + constant(blocks.OPEN))

    def whole(column: Expression) -> Expression:
        joined = sa.select(schema.dialect.joined_bytes(column, block.id)).where(of_term).correlate(schema.terms)
        return sa.case((term.doc_freq <= sa.bindparam("longest"), joined.scalar_subquery()))

    packed = whole(block.entries), whole(block.positions) if positions else sa.null()
    return sa.select(term.term, term.id, term.doc_freq, *packed).select_from(schema.looked_up(term.term, "terms"))


def _select_part(schema: Schema) -> Select:
    block = schema.blocks.c
    joined = (schema.dialect.joined_bytes(column, block.id) for column in (block.entries, block.positions))
    return sa.select(*joined).where(holds_a_pair(schema), block.id + constant(0) <= sa.bindparam("last"))
