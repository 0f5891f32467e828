"""Takes a score apart. Every number comes from the statements that rank."""

from collections.abc import Iterator

import numpy as np
import sqlalchemy as sa

from searchstore.arrays import Ints
from searchstore.database import Schema, Select
from searchstore.database.statements import json_array
from searchstore.index.stored import Stored
from searchstore.models import describe, gain
from searchstore.query.logic import And, Not, Or
from searchstore.results import Contribution, Explanation, ScoreExplanation
from searchstore.search.context import Search
from searchstore.search.matching import matching
from searchstore.search.plan import AnyTerm, Condition
from searchstore.search.scoring_sql import select_contributions


def explain(search: Search, stored: Stored) -> ScoreExplanation:
    doc = np.array([stored.id], np.int64)
    state, request = search.index.state, search.request
    terms = sorted(_contributions(search, doc), key=lambda each: -each.score)
    score = sum(each.score for each in terms) + 0.0

    reasons = list(_unmet(search, search.plan.condition, doc)) if search.plan.condition is not None else []
    if search.asks_nothing:
        reasons.append("the query has no words to look for")
    if search.sieve and not len(search.sieve.passing(doc)):
        reasons.append("it does not pass the filter")
    if not reasons and request.min_score is not None and score < request.min_score:
        reasons.append(f"its score of {score:.6g} is below min_score")

    held = {each.word for each in terms}
    return ScoreExplanation(
        0.0 if reasons else score,
        f"score of {stored.key!r} ({describe(search.scorer.weighting.model)})",
        () if reasons else tuple(_tree(search, each, stored.length) for each in terms),
        matches=not reasons,
        terms=tuple(terms),
        length=stored.length,
        average_length=state.average_length,
        reasons=tuple(reasons),
        missing=tuple(dict.fromkeys(slot.word for slot in search.plan.slots if slot.word not in held)),
        ignored=tuple(search.plan.ignored),
    )


def _contributions(search: Search, doc: Ints) -> Iterator[Contribution]:
    scorer, transaction = search.scorer, search.index.transaction
    names = {field.id: name for name, field in search.index.state.fields.items()}
    # Each term gets a slot of its own here, so that SQL reports on all, and the best of each real slot is kept.
    rows = [(n, term_id, weight, fields, doc) for n, (_, term_id, weight, fields) in enumerate(scorer.choices)]
    scored = transaction.rows(select_contributions, scorer.shape, query=json_array(rows), **scorer.values)
    slot_of = [slot for slot, *_ in scorer.choices]
    held = sorted((score, n) for _, _, n, score in scored if score is not None)
    for place, (score, n) in sorted({slot_of[n]: (score, n) for score, n in held}.items()):
        (slot, doc_freq, idf), term = scorer.slots[place], scorer.terms[n]
        postings = transaction.rows(_select_postings, term=search.index.lists[term].term_id, doc=int(doc[0]))
        freqs = {id_: freq for id_, freq in postings if slot.fields is None or id_ in slot.fields}
        tf = sum(scorer.weighting.field_weights[id_] * freq for id_, freq in freqs.items())
        by_name = {names[id_]: freq for id_, freq in freqs.items()}
        yield Contribution(term, slot.word, score, tf, by_name, doc_freq, idf, slot.boost * dict(slot.terms)[term])


def _tree(search: Search, part: Contribution, length: int) -> Explanation:
    state, weights = search.index.state, search.scorer.weighting.field_weights
    fields = tuple(
        Explanation(
            freq * weights[state.fields[name].id], f"{freq} in {name}, at weight {weights[state.fields[name].id]:g}"
        )
        for name, freq in part.field_freqs.items()
    )
    counts = (
        Explanation(part.doc_freq, "df, documents with the term"),
        Explanation(state.doc_count, "N, all documents"),
    )
    inputs = (
        Explanation(part.tf, "tf, summed over fields", fields),
        Explanation(length, "length of this document"),
        Explanation(state.average_length, "average length"),
    )
    factors = [
        Explanation(part.idf, "idf", counts),
        Explanation(
            gain(search.scorer.weighting.model, part.tf, length, state.average_length),
            "gain from tf and length",
            inputs,
        ),
    ]
    if part.boost != 1:
        factors.append(Explanation(part.boost, "boost, for repeats, ^ or an inexact match"))
    source = "" if part.word == part.term else f" (from {part.word!r})"
    return Explanation(part.score, f"term {part.term!r}{source}, the product of", tuple(factors))


def _unmet(search: Search, condition: Condition, doc: Ints) -> Iterator[str]:
    if len(matching(search.index, condition, doc)):
        return
    if isinstance(condition, And):
        for operand in condition.operands:
            yield from _unmet(search, operand, doc)
    elif isinstance(condition, Not):
        yield f"it holds {_described(condition.operand)}, which is excluded"
    else:
        yield f"it does not hold {_described(condition)}"


def _described(condition: Condition) -> str:
    if isinstance(condition, And | Or):
        return f"({(' and ' if isinstance(condition, And) else ' or ').join(map(_described, condition.operands))})"
    if isinstance(condition, Not):
        return f"not {_described(condition.operand)}"
    where = "" if condition.fields is None else " in the fields searched for it"
    if isinstance(condition, AnyTerm):
        return " or ".join(map(repr, condition.terms[:10])) + (" or …" if condition.terms[10:] else "") + where
    words = " ".join("+".join({token.term: None for token in word}) for word in condition.words)
    return f'"{words}"{f"~{condition.slop}" if condition.slop else ""}{where}'


def _select_postings(schema: Schema) -> Select:
    posting = schema.postings.c
    wanted = (posting.term_id == sa.bindparam("term"), posting.doc_id == sa.bindparam("doc"))
    return sa.select(posting.field_id, posting.term_freq).where(*wanted).order_by(posting.field_id)
