"""The steps of each part of a score that is no term: the two rewards, meaning and the boosts."""

from collections.abc import Iterator

import sqlalchemy as sa

from searchstore.arrays import Ints
from searchstore.database import Schema, Select
from searchstore.index.values import values_under
from searchstore.query.boosts import DAY_SECONDS, Boost, Recency
from searchstore.reports import Explanation
from searchstore.search.context import Search
from searchstore.search.meaning import baseline_of
from searchstore.search.plan import Similarity
from searchstore.search.proximity import proximity_of
from searchstore.search.scoring_sql import boost_factor
from searchstore.search.signals import Factor, equal_fields

Steps = tuple[Explanation, ...]


def signal_parts(search: Search, doc: Ints, subtotal: float) -> Iterator[Explanation]:
    """Each value is the one that ranks. A boost multiplies, so its part is what that adds to the parts before it."""
    rewards = search.scorer.rewards
    similarity = search.plan.similarity
    parts = []
    for reward in rewards:
        for _, amount in reward.rows(doc):
            is_meaning = similarity and reward is rewards[-1]
            steps = (
                _meaning_steps(search, similarity, amount)
                if similarity and is_meaning
                else _whole_field_steps(search, int(doc[0]))
            )
            parts.append(Explanation(amount, reward.name, steps))
    if pairs := tuple(_pair_steps(search, doc)):
        parts.append(Explanation(sum(each.value for each in pairs), "words of the query stand together", pairs))
    for part in parts:
        if part.value:
            subtotal += part.value
            yield part
    for each in search.scorer.factors:
        factor = _factor_step(search, each, int(doc[0]))
        name = type(each.boost).__name__.lower()
        steps = factor, Explanation(subtotal, "the score before it, which the factor multiplies")
        yield Explanation(subtotal * (factor.value - 1), f"{name} boost by {each.boost.key!r}", steps)
        subtotal *= factor.value


def idf_step(search: Search, doc_freq: int, holders: str) -> Explanation:
    weighting = search.scorer.weighting
    doc_count = weighting.statistics.doc_count
    counts = Explanation(doc_freq, f"df, {holders}"), Explanation(doc_count, "N, all documents")
    return Explanation(weighting.model.idf(doc_freq, doc_count), "idf", counts)


def scale_steps(search: Search) -> Steps:
    """Where meaning counts too, one more factor brings each part of the text's score down to the words' share."""
    if not search.plan.similarity:
        return () if search.plan.scale == 1 else (Explanation(search.plan.scale, "for an unlikely completion"),)
    scale = search.scorer.scale
    share = 1 - search.plan.similarity.share
    inputs = (Explanation(share, "the share of words"), Explanation(share / scale, "Σ idf")) if scale else ()
    return (Explanation(scale, "the share of words, over the sum of the query's idfs", inputs),)


def _pair_steps(search: Search, doc: Ints) -> Iterator[Explanation]:
    scale = scale_steps(search)
    cursors = search.scorer.cursors(search.lists_within(doc))
    terms = search.scorer.terms
    for pair in search.scorer.pairs:
        amount = proximity_of(cursors, [pair]).reward(int(doc[0]))
        if not amount:
            continue
        first = terms[pair.first]
        second = terms[pair.second]
        distance = round(pair.weight / amount)
        idfs = [Explanation(each.idf, f"idf of {each.text!r}") for each in (first, second)]
        for each in (first, second):
            boost = search.plan.slots[each.slot].boost * each.choice.discount
            if boost < 1:
                idfs.append(Explanation(each.idf * boost, f"idf of {each.text!r} times its boost"))
        factors = (
            Explanation(search.scorer.weighting.model.together, "together, the reward's weight"),
            Explanation(min(each.value for each in idfs), "the lower idf", tuple(idfs)),
            Explanation(1 / distance, "1 / distance", (Explanation(distance, "distance, where 1 is as in the query"),)),
        )
        yield Explanation(amount, f"{first.text!r} and {second.text!r}, the product of", factors + scale)


def _whole_field_steps(search: Search, doc: int) -> Steps:
    """Of several fields that are exactly the query, the one that the fewest documents share counts."""
    weighting = search.scorer.weighting
    doc_freq, key = min(
        (len(docs), key) for key, docs in equal_fields(search.snapshot, search.plan, weighting) if doc in docs
    )
    factors = (
        Explanation(weighting.model.exact, "exact, the reward's weight"),
        idf_step(search, doc_freq, f"documents with this {key}"),
        *scale_steps(search),
    )
    amount = weighting.model.exact * factors[1].value * search.scorer.scale
    return (Explanation(amount, f"the field {key!r}, the product of", factors),)


def _meaning_steps(search: Search, similarity: Similarity, amount: float) -> Steps:
    """The plan keeps only the similarity, so the cosine is worked back from it."""
    baseline = baseline_of(search.snapshot.state, search.plan.text)
    value = amount / similarity.share
    inputs = (
        Explanation(baseline + value * (1 - baseline), "cosine of the query and the document's closest stretch"),
        Explanation(baseline, "baseline, the model's cosine between unrelated texts"),
    )
    return (
        Explanation(value, "similarity, (cosine − baseline) / (1 − baseline)", inputs),
        Explanation(similarity.share, "the share of meaning"),
    )


def _factor_step(search: Search, factor: Factor, doc: int) -> Explanation:
    boost = factor.boost
    ((value, measure),) = search.snapshot.transaction.rows(_select_factor, type(boost), doc=doc, **factor.parameters(0))
    if measure is None:
        wanted = "date" if isinstance(boost, Recency) else "number above 0"
        return Explanation(value, f"factor, since the document has no {wanted} under {boost.key!r}")
    weight = Explanation(boost.weight, "weight")
    if isinstance(boost, Recency):
        age = Explanation(max(0.0, factor.now - measure) / DAY_SECONDS, f"age of {boost.key!r}, in days")
        days = Explanation(boost.days, "days, the age that earns half the weight")
        return Explanation(value, "factor, 1 + weight · days / (days + age)", (weight, days, age))
    held = Explanation(measure, f"value of {boost.key!r}")
    pivot = Explanation(factor.pivot, "pivot, as given" if boost.pivot else "pivot, the median of the values above 0")
    return Explanation(value, "factor, 1 + weight · value / (value + pivot)", (weight, held, pivot))


def _select_factor(schema: Schema, kind: type[Boost]) -> Select:
    """The factor as the ranking computes it, and the highest number or the latest time that it comes from."""
    doc = sa.bindparam("doc", type_=sa.BigInteger)
    values = values_under(schema, "boost_key0", of_id=False)
    highest = sa.select(sa.func.max(values.time if kind is Recency else values.amount, type_=sa.Double))
    measure = highest.select_from(values.table).where(values.doc_id == doc, values.under_key)
    return sa.select(boost_factor(schema, kind, 0, doc), measure.scalar_subquery())
