"""Which documents exist for a store that has been confined by `scoped`."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from searchstore.database import Transaction
from searchstore.errors import ScopeError
from searchstore.fields import FieldRules
from searchstore.query.filters import Filter
from searchstore.query.logic import leaves


class Scope(Protocol):
    """A filter that every read and write obeys. search/filtering.py applies it."""

    @property
    def tree(self) -> Filter: ...

    def passing(self, transaction: Transaction, ids: Sequence[int]) -> set[int]: ...


def visible[Row: tuple](transaction: Transaction, scope: Scope | None, rows: Iterable[Row]) -> list[Row]:  # type: ignore[type-arg]
    """The rows of documents that are in the scope. Each row begins with its document's id."""
    rows = list(rows)
    if scope is None or not rows:
        return rows
    passing = scope.passing(transaction, [row[0] for row in rows])
    return [row for row in rows if row[0] in passing]


def refuse_outside(transaction: Transaction, scope: Scope | None, ids: Sequence[int], problem: str) -> None:
    if scope is not None and ids and len(scope.passing(transaction, ids)) < len(ids):
        raise ScopeError(f"{problem}, so nothing was changed")


def refuse_unindexed(scope: Scope, rules: FieldRules) -> None:
    """Filters take an unindexed key for missing, so a scope such as {"private": {"$ne": True}} would hide nothing."""
    for test in leaves(scope.tree):
        if not rules.indexed({test.key: []}):
            raise ScopeError(f"a scope cannot use {test.key!r}, which this store keeps unindexed")
