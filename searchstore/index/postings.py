"""Reads the packed posting lists: whole, or only the blocks in which a few documents would be."""

from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa

from searchstore.arrays import Ints, Mask, ranges, run_starts
from searchstore.database import Schema, Select, Transaction
from searchstore.database.dialect import Expression
from searchstore.database.statements import constant, json_array
from searchstore.index import blocks
from searchstore.index.state import damaged

_NO_ENTRIES = np.empty(0, blocks.ENTRY)
_PICKING_COST = 2
"""Picking one block out costs as much as reading so many in a row."""
_STATEMENT_COST = 8
"""A statement of its own costs as much as picking so many blocks out."""


@dataclass(slots=True)
class PostingList:
    """A term's postings, in the order of their documents. A long list may be unread, or hold only some blocks."""

    term_id: int
    doc_freq: int
    entries: Ints
    """A document that holds the term in several fields has several."""
    complete: bool
    positions: bytes | None = None
    offsets: Ints | None = None
    """Where each document's units begin in `positions`, and where the last one's end. The first use finds them."""
    _docs: Ints | None = None

    @classmethod
    def of(cls, term_id: int, doc_freq: int, data: bytes, complete: bool, positions: bytes | None) -> PostingList:
        return cls(term_id, doc_freq, np.frombuffer(data, blocks.ENTRY), complete, positions)

    @property
    def docs(self) -> Ints:
        if self._docs is None:
            owners = blocks.owners_of(self.entries)
            self._docs = owners[run_starts(owners)] if self.may_repeat else owners
        return self._docs

    @property
    def may_repeat(self) -> bool:
        return not self.complete or len(self.entries) != self.doc_freq

    def among(self, docs: Ints) -> PostingList:
        """The entries of a few documents."""
        lowest = docs.astype(blocks.ENTRY) << 32
        firsts = self.entries.searchsorted(lowest)
        kept = ranges(firsts, self.entries.searchsorted(lowest | blocks.OPEN) - firsts)
        return PostingList(self.term_id, self.doc_freq, self.entries[kept], False)

    def where(self, is_wanted: Mask) -> PostingList:
        """The entries of many documents, given by a table with a place for each id."""
        kept = is_wanted.take(blocks.owners_of(self.entries), mode="clip").nonzero()[0]
        return PostingList(self.term_id, self.doc_freq, self.entries.take(kept), False)

    def is_whole(self, positions: bool = False) -> bool:
        return self.complete and not (positions and self.positions is None)

    def is_sparse(self, docs: Ints | None) -> bool:
        """Whether these documents would be in so few of the blocks that picking those out is quicker."""
        return docs is not None and (len(docs) + _STATEMENT_COST) * _PICKING_COST * blocks.FULL_ENTRIES < self.doc_freq


_NOWHERE = PostingList(0, 0, _NO_ENTRIES, True, b"")


def read_lists(transaction: Transaction, terms: list[str], longest: int, positions: bool) -> dict[str, PostingList]:
    """A list longer than `longest` comes with no documents."""
    transaction.refuse_if_reserved("search")
    found = dict.fromkeys(terms, _NOWHERE)
    rows = transaction.rows(_select_lists, positions, terms=json_array(terms), longest=longest)
    for term, term_id, doc_freq, entries, units in rows:
        if doc_freq > longest:
            found[term] = PostingList(term_id, doc_freq, _NO_ENTRIES, False)
        elif not entries or len(entries) % blocks.ENTRY.itemsize or len(entries) < doc_freq * blocks.ENTRY.itemsize:
            raise damaged(transaction)
        else:
            found[term] = PostingList.of(term_id, doc_freq, entries, True, units)
    return found


def read_part(transaction: Transaction, held: PostingList, docs: Ints) -> PostingList:
    """The blocks in which these documents would be."""
    first = held.term_id << 32
    ((entries, units),) = transaction.rows(_select_part, pairs=json_array(docs + first), last=first | blocks.OPEN)
    return PostingList.of(held.term_id, held.doc_freq, entries or b"", False, units or b"")


def read_places(transaction: Transaction, pairs: Ints) -> Ints:
    """Where terms start in documents, for pairs that exist, each given as term id << 32 | document id.

    The owner of a place is its pair's index. One statement serves many terms, which `Snapshot.occurrences` cannot.
    """
    block_ids, entries, positions = zip(*transaction.rows(_select_blocks, pairs=json_array(pairs)), strict=True)
    held = blocks.owners_of(np.frombuffer(b"".join(entries), blocks.ENTRY))
    held |= (np.array(block_ids) & ~blocks.OPEN).repeat([len(each) // blocks.ENTRY.itemsize for each in entries])
    units = np.frombuffer(b"".join(positions), blocks.UNIT)
    offsets, found = blocks.position_offsets(units), held[run_starts(held)].searchsorted(pairs)
    firsts = offsets[found]
    counts = offsets[1:][found] - firsts
    return blocks.unpack_positions(units[ranges(firsts, counts)], np.arange(len(pairs)), counts)[0]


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


def _select_blocks(schema: Schema) -> Select:
    return sa.select(schema.blocks).where(holds_a_pair(schema)).order_by(schema.blocks.c.id)
