"""What a score holds besides its terms. A *signal* is a bounded number for each document.

The scoring SQL adds a reward in, from rows that it is handed, and multiplies a boost in, from `attributes`. Pruning
allows for the highest value of each, and `explain` names it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from searchstore.arrays import NO_IDS, Floats, Ints, as_ids, distinct, from_text, lookup
from searchstore.database import Schema, Select
from searchstore.database.statements import constant
from searchstore.fields import digest
from searchstore.index import Snapshot
from searchstore.index.column_cache import LOOKUP_SHARE, View, is_worth_reading, note_lookups, patched_column_for
from searchstore.query.boosts import DAY_SECONDS, Boost, Recency
from searchstore.search.matching import matching
from searchstore.search.plan import AnyTerm, Plan
from searchstore.search.weights import Weighting
from searchstore.tables import ValueType


class Reward(NamedTuple):
    """A signal that is added, and is known beforehand for every document."""

    name: str
    highest: float
    docs: Ints
    amounts: Floats
    """What each of the documents earns. They stand in order."""

    def rows(self, docs: Ints) -> list[tuple[int, float]]:
        found, places = lookup(docs, self.docs)
        return [*zip(docs[found].tolist(), self.amounts[places].tolist(), strict=True)]


def whole_field(snapshot: Snapshot, plan: Plan, weighting: Weighting, scale: float) -> Reward | None:
    """One idf for a field that is exactly the query, taken from how many documents have that value in that field."""
    weight = scale * getattr(weighting.model, "exact", 0)
    if not weight or not plan.query or plan.condition is None:
        return None
    earned: dict[int, float] = {}
    for _, docs in equal_fields(snapshot, plan, weighting):
        # The digest overlooks punctuation, so such a field may lack the query's terms. It must not match by this alone.
        typed = AnyTerm(tuple([slot.first_term for slot in plan.slots]), None)
        amount = weight * weighting.model.idf(len(docs), weighting.statistics.doc_count)
        for doc in matching(snapshot, typed, docs).tolist():
            earned[doc] = max(amount, earned.get(doc, 0.0))
    if not earned:
        return None
    amounts = np.array([earned[doc] for doc in sorted(earned)])
    return Reward("a field is exactly the query", max(earned.values()), as_ids(earned), amounts)


def equal_fields(snapshot: Snapshot, plan: Plan, weighting: Weighting) -> Iterator[tuple[str, Ints]]:
    """Each searched key with the documents in which a value under it is exactly the query."""
    fields = snapshot.state.fields
    for sought in {*map(digest, {plan.query, plan.text})}:
        for key, ids in snapshot.transaction.rows(_select_equal, digest=sought):
            if key in fields and weighting.field_weights[fields[key].id]:
                yield key, distinct(from_text(ids))


class Factor(NamedTuple):
    """A signal that is multiplied in: a boost, with all of its numbers settled."""

    boost: Boost
    pivot: float
    now: float

    @classmethod
    def of(cls, snapshot: Snapshot, boost: Boost) -> Factor:
        if isinstance(boost, Recency):
            return cls(boost, boost.days * DAY_SECONDS, boost.moment())
        median = boost.pivot or snapshot.remembered(
            ("median", boost.key), lambda: (_median(snapshot, boost.key), 0), True
        )
        return cls(boost, median, 0.0)

    def parameters(self, n: int) -> dict[str, object]:
        values = {"key": self.boost.key, "weight": self.boost.weight, "pivot": self.pivot, "now": self.now}
        return {f"boost_{name}{n}": value if name == "key" else float(value) for name, value in values.items()}  # type: ignore[arg-type]

    def factors(self, snapshot: Snapshot, docs: Ints) -> Floats:
        """Only for bounds. The SQL computes those that count."""
        is_age = isinstance(self.boost, Recency)
        column, changed, fresh = patched_column_for(
            snapshot, self.boost.key, View.TIME if is_age else View.AMOUNT, docs
        )
        missing = -np.inf if is_age else 0.0
        values = column.highest_numbers(docs, missing)
        if len(changed):
            stale = lookup(docs, changed)[0]
            values[stale] = fresh.highest_numbers(docs[stale], missing)
        factors: Floats = self.boost.factor(
            np.maximum(self.now - values, 0) if is_age else values, self.boost.weight, self.pivot
        )
        return factors


def _median(snapshot: Snapshot, key: str) -> float:
    """SQL reads the key's whole index to find it. After a few times, that has paid for reading its column."""
    note_lookups(snapshot, key, View.AMOUNT, snapshot.state.doc_count // (2 * LOOKUP_SHARE))
    if is_worth_reading(snapshot, key, View.AMOUNT):
        return patched_column_for(snapshot, key, View.AMOUNT, NO_IDS).median() or 1.0
    rows = snapshot.transaction.rows(_select_median, key=key)
    return float(rows[0][0]) if rows else 1.0


def _select_median(schema: Schema) -> Select:
    row = schema.attributes.c
    above_zero = (row.key == sa.bindparam("key"), row.type == constant(ValueType.NUMBER), row.number > constant(0))
    half = (
        sa.select((sa.func.count() - constant(1)) // constant(2)).where(*above_zero).correlate(None).scalar_subquery()
    )
    return sa.select(row.number).where(*above_zero).order_by(row.number).limit(constant(1)).offset(half)


def _select_equal(schema: Schema) -> Select:
    row = schema.attributes.c
    equal = sa.select(row.key, row.doc_id).where(row.digest == sa.bindparam("digest")).offset(constant(0)).subquery()
    return sa.select(equal.c.key, schema.dialect.concatenated(equal.c.doc_id, ",")).group_by(equal.c.key)
