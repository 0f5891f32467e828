"""What a score holds besides its terms. A *signal* is a bounded number for each document.

The scoring SQL adds a reward in, from rows that it is handed, and multiplies a boost in, from `attributes`. Pruning
allows for the highest value of each, and `explain` names it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, override

import numpy as np
import sqlalchemy as sa

from searchstore.arrays import NO_IDS, Floats, Ints, distinct, from_text, intersection, lookup, run_starts
from searchstore.database import Schema, Select
from searchstore.database.statements import constant
from searchstore.fields import digest
from searchstore.index import Snapshot, blocks
from searchstore.index.columns import View, column_for
from searchstore.index.postings import read_places
from searchstore.query.boosts import DAY_SECONDS, Boost, Recency
from searchstore.search.matching import matching
from searchstore.search.plan import Kind, Plan
from searchstore.search.weights import QueryTerm, Weighting
from searchstore.tables import ValueType

FARTHEST = 8
"""Two words earn nothing for standing together at a greater distance."""
_PAIRS_AT_ONCE = 100_000


type Holders = Mapping[int, list[int]]
"""By the index of a query's term, some documents that hold it."""
type SignalRows = list[tuple[int, float]]
"""Each is a document and an amount that it earns."""


class Amounts(NamedTuple):
    """What some documents earn. Each stands here once, in order."""

    docs: Ints
    amounts: Floats


NOTHING = Amounts(NO_IDS, np.empty(0))


@dataclass
class Reward:
    """A signal that is added. This kind knows beforehand what every document earns."""

    name: str
    highest: float
    listed: Amounts = NOTHING
    allowances: Mapping[int, float] = field(default_factory=dict)
    """For a reward that is not listed: no document earns more than the sum of these over the terms that it holds."""

    def amounts(self, docs: Ints) -> Amounts:
        found, places = lookup(docs, self.listed.docs)
        return Amounts(docs[found], self.listed.amounts[places])

    def rows(self, docs: Ints, holders: Holders | None = None) -> SignalRows:
        """A caller that knows which of the documents hold each term can spare the reward finding that out."""
        earned = self.amounts(docs)
        return [*zip(earned.docs.tolist(), earned.amounts.tolist(), strict=True)]


def whole_field(snapshot: Snapshot, plan: Plan, weighting: Weighting, scale: float) -> Reward | None:
    """One idf for a field that is exactly the query, taken from how many documents have that value in that field."""
    if not (weight := scale * getattr(weighting.model, "exact", 0)) or not plan.texts or plan.condition is None:
        return None
    earned = []
    for _, docs in equal_fields(snapshot, plan, weighting):
        idf = weighting.model.idf(len(docs), weighting.statistics.doc_count)
        earned.append(Amounts(docs := matching(snapshot, plan.condition, docs), np.full(len(docs), weight * idf)))
    if not earned:
        return None
    docs, amounts = (np.concatenate(column) for column in zip(*earned, strict=True))
    order = np.lexsort((-amounts, docs))
    best = order[run_starts(docs[order])]
    return Reward("a field is exactly the query", float(amounts.max(initial=0)), Amounts(docs[best], amounts[best]))


def equal_fields(snapshot: Snapshot, plan: Plan, weighting: Weighting) -> Iterator[tuple[str, Ints]]:
    """Each searched key with the documents in which a value under it is exactly the query."""
    fields = snapshot.state.fields
    for text in {*plan.texts}:
        for key, ids in snapshot.transaction.rows(_select_equal, digest=digest(text)):
            if key in fields and weighting.field_weights[fields[key].id]:
                yield key, distinct(from_text(ids))


class _Neighbours(NamedTuple):
    first: int
    second: int
    """These two are indexes of terms."""
    gap: int
    """How many positions apart they stand in the query."""
    weight: float


class Together(Reward):
    """For each two neighbouring words of the query, a share of the lower idf ÷ their least distance in the document.

    The distance is 1 as they stand in the query, and grows by 1 for each further word between them or for the
    reverse order.
    """

    def __init__(self, snapshot: Snapshot, terms: Sequence[QueryTerm], pairs: Sequence[_Neighbours]) -> None:
        allowances: dict[int, float] = {}
        for first, second, _, weight in pairs:
            commoner = first if terms[first].idf <= terms[second].idf else second
            allowances[commoner] = allowances.get(commoner, 0) + weight
        super().__init__("words of the query stand together", sum(allowances.values()), allowances=allowances)
        self._snapshot, self._terms, self._pairs = snapshot, terms, pairs

    @override
    def rows(self, docs: Ints, holders: Holders | None = None) -> SignalRows:
        if holders is None:
            anchors = {n for pair in self._pairs for n in (pair.first, pair.second)}
            lists = {n: self._snapshot.covering(self._terms[n].choice.term, docs) for n in anchors}
            holders = {n: intersection(each.docs, docs).tolist() for n, each in lists.items()}
        both = [{*holders.get(pair.first, ())}.intersection(holders.get(pair.second, ())) for pair in self._pairs]
        if not (owners := [doc for each in both for doc in each]):
            return []
        held, pairs = np.array(owners), np.arange(len(both)).repeat([*map(len, both)])
        amounts: list[float] = []
        for at in range(0, len(owners), _PAIRS_AT_ONCE):
            amounts += self._earned(held[at : at + _PAIRS_AT_ONCE], pairs[at : at + _PAIRS_AT_ONCE]).tolist()
        return [row for row in zip(owners, amounts, strict=True) if row[1]]

    def pairs_in(self, doc: Ints) -> Iterator[tuple[QueryTerm, QueryTerm, int, float]]:
        """For `explain`: each two terms that earn something in this one document, their distance and the amount."""
        for pair in self._pairs:
            for _, amount in Together(self._snapshot, self._terms, [pair]).rows(doc):
                yield self._terms[pair.first], self._terms[pair.second], round(pair.weight / amount), amount

    def _earned(self, docs: Ints, pairs: Ints) -> Floats:
        """These arrays have an item for each document and each pair of words that it holds."""
        terms = self._terms
        columns = [(terms[first].term_id, terms[second].term_id, gap) for first, second, gap, _ in self._pairs]
        firsts, seconds, gaps = np.array(columns)[pairs].T
        pairs_of_words = np.concatenate([firsts << 32 | docs, seconds << 32 | docs])
        places = read_places(self._snapshot.transaction, pairs_of_words)
        if (fields := terms[self._pairs[0].first].fields) is not None:
            places = places[np.isin(blocks.fields_of(places), fields)]
        # Moved to the same owners and sorted, each place stands beside the nearest ones of the other word.
        is_second, places = np.divmod(places, len(docs) << blocks.OWNER_SHIFT)
        places, is_second = np.divmod(np.sort(2 * places + is_second), 2)
        changes = (is_second[1:] != is_second[:-1]).nonzero()[0]
        earlier, is_reversed = places[changes], is_second[changes]
        owners = earlier >> blocks.OWNER_SHIFT
        between = np.maximum(places[changes + 1] - earlier - gaps[owners], 0)
        distances = np.full(len(docs), np.inf)
        np.minimum.at(distances, owners, between + is_reversed + 1.0)
        weights = np.array([each.weight for each in self._pairs])[pairs]
        earned: Floats = weights / distances * (distances <= FARTHEST)
        return earned


def together(
    snapshot: Snapshot, plan: Plan, terms: Sequence[QueryTerm], weighting: Weighting, scale: float
) -> Reward | None:
    if not (weight := scale * getattr(weighting.model, "together", 0)) or len(plan.words) < 2:
        return None
    placed = [*_anchors(snapshot, plan, terms)]
    pairs = []
    for (n, earlier), (m, later) in pairwise(placed):
        first, second = terms[n], terms[m]
        if first.term_id != second.term_id and first.fields == second.fields == terms[placed[0][0]].fields:
            lower = min(first.idf, second.idf, first.weight, second.weight)
            pairs.append(_Neighbours(n, m, max(1, later - earlier), weight * lower))
    return Together(snapshot, terms, pairs) if pairs else None


def _anchors(snapshot: Snapshot, plan: Plan, terms: Sequence[QueryTerm]) -> Iterator[tuple[int, int]]:
    """For each word, the index of its rarest term, and that term's position in the query.

    Where no document holds the word as typed, the commonest of its nearest stand-ins takes its place.
    """
    typed = {each.choice.term: n for n, each in reversed([*enumerate(terms)]) if each.choice.kind is Kind.TYPED}
    for word in plan.words:
        if held := [token for token in word.path if token.term in typed]:
            rarest = max(held, key=lambda token: terms[typed[token.term]].idf) if held[1:] else held[0]
            yield typed[rarest.term], word.position + (rarest.position if rarest.start else 0)
        elif others := {n: each.choice for n, each in enumerate(terms) if plan.slots[each.slot].word == word.text}:
            yield (
                max(others, key=lambda n: (others[n].discount, snapshot.lists[others[n].term].doc_freq)),
                word.position,
            )


class Factor(NamedTuple):
    """A signal that is multiplied in: a boost, with all of its numbers settled."""

    boost: Boost
    pivot: float
    now: float

    @classmethod
    def of(cls, snapshot: Snapshot, boost: Boost) -> Factor:
        if isinstance(boost, Recency):
            return cls(boost, boost.days * DAY_SECONDS, boost.moment())
        median = boost.pivot or snapshot.remembered(("median", boost.key), lambda: (_median(snapshot, boost.key), 0))
        return cls(boost, median, 0.0)

    def parameters(self, n: int) -> dict[str, object]:
        values = {"key": self.boost.key, "weight": self.boost.weight, "pivot": self.pivot, "now": self.now}
        return {f"boost_{name}{n}": value if name == "key" else float(value) for name, value in values.items()}  # type: ignore[arg-type]

    def factors(self, snapshot: Snapshot, docs: Ints) -> Floats:
        """Only for bounds. The SQL computes those that count."""
        is_age = isinstance(self.boost, Recency)
        column = column_for(snapshot, self.boost.key, View.TIME if is_age else View.AMOUNT, docs)
        ranks, highest_first = column.ranks_of(docs, descending=True), column.numbers[::-1]
        values = np.append(highest_first, -np.inf if is_age else 0).take(ranks)
        factors: Floats = self.boost.factor(
            np.maximum(self.now - values, 0) if is_age else values, self.boost.weight, self.pivot
        )
        return factors


def _median(snapshot: Snapshot, key: str) -> float:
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
