"""Applies a `where` filter: to all documents, or as a check on candidates."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import Any, NamedTuple, cast

import numpy as np
import sqlalchemy as sa

from searchstore.arrays import Ints, distinct, from_text, intersection, union
from searchstore.database import Schema, Select, Transaction
from searchstore.database.statements import json_array
from searchstore.documents import LARGE_KEYS, SOURCE
from searchstore.errors import QueryError
from searchstore.index import Snapshot
from searchstore.index.column_cache import View, note_lookups
from searchstore.kernel.documents import Documents
from searchstore.query.filters import Filter, Test
from searchstore.query.logic import And, Not, Or, all_of, leaves, mapped
from searchstore.search.column_filters import have_columns, passes
from searchstore.search.cursors import as_documents
from searchstore.search.predicates import Compare, Parameters, Shape, fetch_ids, holds_for, select_ids, select_passing
from searchstore.tables import ValueType

NARROW = 1_000
NARROW_SHARE = 100
"""A filter that matches at most NARROW documents, or one in NARROW_SHARE, drives the search."""
CHECK_COST = 10
"""Checking one document costs as much as reading this many from the index of values."""


class Kept(NamedTuple):
    """All the documents that pass a filter, in both forms."""

    docs: Ints
    documents: Documents


class DocumentFilter:
    """A filter on one snapshot. SQL checks candidates until that has cost as much as keeping all that pass would."""

    def __init__(self, snapshot: Snapshot, tree: Filter) -> None:
        self._snapshot = snapshot
        self.tree = tree
        self._transaction = snapshot.transaction
        self._doc_count = snapshot.state.doc_count
        parameters = Parameters(snapshot.transaction.schema)
        self._shape = parameters.filter(tree)
        self._values = parameters.values
        self._name = blake2b(repr((self._shape, self._values)).encode()).digest()
        """What the cache knows it by."""
        self._checked: int = snapshot.cache.version.get(("checked", self._name), 0)
        """How many documents SQL has checked one by one since the last write."""
        self.kept: Kept | None = None
        if CHECK_COST * self._checked > self._doc_count:
            self.kept = snapshot.remembered(("passing", self._name), self._keep, of_values=True)

    def _keep(self) -> tuple[Kept, int]:
        docs = self.everything()
        return Kept(docs, as_documents(docs)), 2 * docs.nbytes

    @property
    def is_listed(self) -> bool:
        """Whether a cursor can apply it."""
        return self.kept is not None or self.narrowed is not None

    def passing(self, docs: Ints) -> Ints:
        if self.kept:
            return intersection(docs, self.kept.docs)
        if (len(docs) > NARROW or "narrowed" in vars(self)) and self.narrowed is not None:
            docs = intersection(docs, self.narrowed)
            if isinstance(self._shape, Compare):
                return docs
        if not len(docs):
            return docs
        if CHECK_COST * len(docs) > self._doc_count and self.narrowed is None:
            return self._passing_of_many(docs)
        self._checked += len(docs)
        cache = self._snapshot.cache
        cache.put(cache.version, ("checked", self._name), self._checked)
        return fetch_ids(self._transaction, _select_among, self._shape, docs=json_array(docs), **self._values)

    def everything(self) -> Ints:
        if self.kept:
            return self.kept.docs
        if self.narrowed is not None:
            return self.narrowed if isinstance(self._shape, Compare) else self.passing(self.narrowed)
        return self._passing_of_many(None)

    def _passing_of_many(self, docs: Ints | None) -> Ints:
        """None stands for every document. The keys' columns take over once SQL has spent as much as they cost."""
        snapshot = self._snapshot
        if have_columns(snapshot, self.tree):
            docs = all_documents(snapshot) if docs is None else docs
            return docs.take(passes(snapshot, self.tree, docs).nonzero()[0])
        builder = _select_narrow if isinstance(self._shape, Compare) else _select_all
        passing = fetch_ids(self._transaction, builder, self._shape, **self._values)
        for key in {test.key for test in leaves(self.tree)}:
            note_lookups(snapshot, key, View.EXACT, len(passing) // CHECK_COST)
        return passing if docs is None else intersection(docs, passing)

    @cached_property
    def narrowed(self) -> Ints | None:
        """A short list that holds every document that passes, if the index of values gives one quickly."""

        def find() -> tuple[Ints | None, int]:
            docs = self._narrowed(self._shape)
            return docs, 0 if docs is None else docs.nbytes

        return self._snapshot.remembered(("narrowed", self._name), find, of_values=True)

    def _narrowed(self, shape: Shape) -> Ints | None:
        if isinstance(shape, And):
            return next((docs for docs in map(self._narrowed, shape.operands) if docs is not None), None)
        if isinstance(shape, Or):
            found = []
            for operand in shape.operands:
                docs = self._narrowed(operand)
                if docs is None:
                    return None
                found.append(docs)
            return union(found)
        if not isinstance(shape, Compare):
            return None
        most = max(NARROW, self._doc_count // NARROW_SHARE)
        rows = self._transaction.rows(_select_if_narrow, shape, most=most, **self._values)
        return distinct(from_text(rows[0][0])) if rows else None


@dataclass(frozen=True)
class FilterScope:
    """The scope that a filter makes."""

    tree: Filter

    def passing(self, transaction: Transaction, ids: Sequence[int]) -> set[int]:
        parameters = Parameters(transaction.schema)
        shape = parameters.filter(_for_passages(self.tree, _large_keys(transaction)))
        return set(fetch_ids(transaction, _select_among, shape, docs=json_array(ids), **parameters.values).tolist())


def filter_for(snapshot: Snapshot, tree: Filter | None) -> DocumentFilter | None:
    """What a user's filter means in this snapshot, whose scope it can only narrow."""
    if snapshot.scope:
        tree = snapshot.scope.tree if tree is None else all_of([snapshot.scope.tree, tree])
    if tree is None or tree == And(()):
        return None
    large_keys = snapshot.remembered(("large keys",), lambda: (_large_keys(snapshot.transaction), 0), of_values=True)
    return DocumentFilter(snapshot, _for_passages(tree, large_keys))


def _for_passages(tree: Filter, large_keys: list[str] | None) -> Filter:
    """Make a filter treat each passage as its source, which has another id and may have more values."""

    def changed(test: Test) -> Filter:
        if test.key == "id" and test.operator == "$in":
            return Or((test, test._replace(key=SOURCE)))
        return test._replace(inherited=any(f"{test.key}.".startswith(f"{key}.") for key in large_keys or ()))

    return tree if large_keys is None else cast(Filter, mapped(tree, changed))


def _large_keys(transaction: Transaction) -> list[str] | None:
    """The keys that some first passage may hold alone, or None if the store has no passages."""
    found = [key for (key,) in transaction.rows(_select_large_keys)]
    return [*filter(None, found)] if found else None


def all_documents(snapshot: Snapshot) -> Ints:
    def read() -> tuple[Ints, int]:
        count = snapshot.state.doc_count
        none_was_deleted = count == snapshot.state.last_doc_id
        ids = np.arange(1, count + 1) if none_was_deleted else fetch_ids(snapshot.transaction, _select_all, And(()))
        return ids, ids.nbytes

    return snapshot.remembered(("all",), read)


def documents_in_scope(snapshot: Snapshot) -> Ints:
    filter_ = filter_for(snapshot, None)
    return filter_.everything() if filter_ else all_documents(snapshot)


def count_in_scope(snapshot: Snapshot) -> int:
    return len(documents_in_scope(snapshot)) if snapshot.scope else snapshot.state.doc_count


def has_key(snapshot: Snapshot, key: str) -> bool:
    if key == "id":
        return True
    if snapshot.scope and (filter_ := filter_for(snapshot, Test(key, "$exists"))):
        return bool(len(filter_.everything()))
    row = snapshot.transaction.schema.attributes.c
    return bool(snapshot.transaction.run(sa.select(row.key).where(row.key == key).limit(1)))


def documents_to_delete(snapshot: Snapshot, tree: Filter) -> list[int]:
    """Every document differs from a value under a key that none has, which is not what a delete ever means."""
    for operand in tree.operands if isinstance(tree, And) else (tree,):
        for test in leaves(operand)[:1] if isinstance(operand, Not) and _is_equality(operand.operand) else ():
            if count_in_scope(snapshot) and not has_key(snapshot, test.key):
                raise QueryError(
                    f"no document has the key {test.key!r}, so all differ from its value; nothing was deleted"
                )
    filter_ = filter_for(snapshot, tree)
    return filter_.everything().tolist() if filter_ else []


def _is_equality(tree: Filter) -> bool:
    tests = leaves(tree)
    return bool(tests) and tests[0].operator == "$in" and len({test.key for test in tests}) == 1


def _select_large_keys(schema: Schema) -> sa.CompoundSelect[Any]:
    """The keys, and an empty string if there is any passage."""
    row = schema.attributes.c
    source = schema.documents.c.source
    any_passage: Any = sa.select(sa.literal_column("''")).where(sa.exists().where(source >= ""))
    return sa.union(sa.select(row.string).where(row.key == LARGE_KEYS), any_passage)


def _select_among(schema: Schema, shape: Shape) -> Select:
    docs, doc_id = schema.dialect.elements(sa.bindparam("docs", type_=sa.Text), sa.BigInteger, "candidate")
    return select_ids(
        schema, sa.select(doc_id.label("id")).select_from(docs).where(holds_for(schema, shape, doc_id, probing=True))
    )


def _select_all(schema: Schema, shape: Shape) -> Select:
    return select_ids(
        schema, sa.select(schema.documents.c.id).where(holds_for(schema, shape, schema.documents.c.id, probing=False))
    )


def _select_if_narrow(schema: Schema, leaf: Compare) -> Select:
    """A row with the ids that pass, or no row if there are more than `most`."""
    ids = _select_narrow(schema, leaf).scalar_subquery()
    if leaf.type is ValueType.LONG_STRING:  # Comparing one means reading its document, so they count unread.
        leaf = leaf._replace(operators=leaf.operators[:1] if "$digest" in leaf.operators else ())
    return sa.select(ids).where(~select_passing(schema, leaf).offset(sa.bindparam("most")).limit(1).exists())


def _select_narrow(schema: Schema, leaf: Compare) -> Select:
    return select_ids(schema, select_passing(schema, leaf))
