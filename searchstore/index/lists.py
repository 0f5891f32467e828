"""Reads the packed lists: whole, or only the blocks in which a few documents would be."""

from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from searchstore.arrays import NO_IDS, Ints
from searchstore.database import Schema, Select, Transaction
from searchstore.database.dialect import Expression
from searchstore.database.schema import json_array
from searchstore.errors import DatabaseError
from searchstore.index import blocks
from searchstore.index.state import damaged


class PostingList(NamedTuple):
    """A term's documents, each with its code. There are fewer than `doc_freq` if the list was not read whole."""

    term: str
    term_id: int
    doc_freq: int
    docs: Ints
    codes: Ints


class Positions(NamedTuple):
    """Document `docs[n]` has the units from `offsets[n]` up to `offsets[n + 1]`."""

    docs: Ints
    units: Ints
    offsets: Ints


NOWHERE = PostingList("", 0, 0, NO_IDS, NO_IDS)


def is_sparse(docs: Ints | None, held: PostingList) -> bool:
    """Whether these documents would be in so few of the list's blocks that picking those out is quicker."""
    return docs is not None and (len(docs) + 8) * 2 * blocks.FULL_ENTRIES < held.doc_freq


def read_lists(transaction: Transaction, terms: list[str], longest: int) -> dict[str, PostingList]:
    """A list longer than `longest` comes with no documents."""
    if transaction.has_writer:
        raise DatabaseError("the documents that are being added cannot search the store, which is half written")
    found = dict.fromkeys(terms, NOWHERE)
    for term, term_id, doc_freq, data in transaction.rows(_select_lists, terms=json_array(terms), longest=longest):
        if doc_freq > longest:
            found[term] = PostingList(term, term_id, doc_freq, NO_IDS, NO_IDS)
        elif not data or len(data) != doc_freq * blocks.ENTRY.itemsize:
            raise damaged(transaction)
        else:
            found[term] = PostingList(term, term_id, doc_freq, *blocks.unpack_entries(data))
    return found


def read_positions(transaction: Transaction, held: PostingList) -> Positions:
    ((data,),) = transaction.rows(_select_positions, term=held.term_id)
    return _positions(transaction, held.docs, data)


def read_part(transaction: Transaction, held: PostingList, docs: Ints) -> tuple[PostingList, Positions]:
    """The blocks in which these documents would be."""
    first = held.term_id << 32
    ((entries, units),) = transaction.rows(_select_part, pairs=json_array(docs + first), last=first | blocks.OPEN)
    part = PostingList(*held[:3], *blocks.unpack_entries(entries or b""))
    return part, _positions(transaction, part.docs, units)


def _positions(transaction: Transaction, docs: Ints, data: bytes | None) -> Positions:
    units = np.frombuffer(data or b"", blocks.UNIT)
    offsets = blocks.position_offsets(units)
    if len(offsets) != len(docs) + 1:
        raise damaged(transaction)
    return Positions(docs, units, offsets)


def holds_a_pair(db: Schema) -> Expression:
    """True of the first block at or after each term id << 32 | document id in the parameter `pairs`."""
    pairs, pair = db.dialect.elements(sa.bindparam("pairs", type_=sa.Text), sa.BigInteger)
    later = db.blocks.alias("later")
    holder = sa.select(sa.func.min(later.c.id)).where(later.c.id >= pair).correlate(pairs).scalar_subquery()
    return db.blocks.c.id.in_(sa.select(holder).select_from(pairs))


def _select_lists(db: Schema) -> Select:
    term = db.terms.c
    entries = sa.case((term.doc_freq <= sa.bindparam("longest"), _whole(db, db.blocks.c.entries, term.id)))
    return sa.select(term.term, term.id, term.doc_freq, entries).select_from(db.looked_up(term.term, "terms"))


def _select_positions(db: Schema) -> Select:
    return sa.select(_whole(db, db.blocks.c.positions, sa.bindparam("term")))


def _select_part(db: Schema) -> Select:
    block = db.blocks.c
    joined = (db.dialect.joined_bytes(column, block.id) for column in (block.entries, block.positions))
    return sa.select(*joined).where(holds_a_pair(db), block.id + sa.literal_column("0") <= sa.bindparam("last"))


def _whole(db: Schema, column: Expression, term_id: Expression) -> Expression:
    first = sa.cast(term_id, sa.BigInteger) * sa.literal_column(str(2**32))
    within = db.blocks.c.id.between(first, first + sa.literal_column(str(blocks.OPEN)))
    joined = sa.select(db.dialect.joined_bytes(column, db.blocks.c.id))
    return joined.where(within).correlate(db.terms).scalar_subquery()
