"""Takes a score apart. The parts come from the statements that rank."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from searchstore.arrays import Ints
from searchstore.database import Schema, Select
from searchstore.database.statements import json_array
from searchstore.index.stored import Stored
from searchstore.inspection.signal_steps import idf_step, scale_steps, signal_parts
from searchstore.models import describe
from searchstore.query.logic import And, AtLeast, Not, Or
from searchstore.reports import Contribution, Explanation, ScoreExplanation
from searchstore.search.context import Search
from searchstore.search.coverage import Coverage
from searchstore.search.matching import matching
from searchstore.search.plan import Among, AnyTerm, Condition, Kind
from searchstore.search.scorer import Holders
from searchstore.search.scoring_sql import Ranking, select_contributions, select_scores
from searchstore.search.weights import QueryTerm


class _Posting(NamedTuple):
    field_id: int
    field: str
    term_freq: int
    field_length: int


def explain(search: Search, stored: Stored) -> ScoreExplanation:
    doc = np.array([stored.id], np.int64)
    scorer = search.scorer
    min_score = search.options["min_score"]
    if search.filter and not len(search.filter.passing(doc)):
        return ScoreExplanation(0.0, f"score of {stored.key!r}", reasons=("it does not pass the filter",))
    parts = sorted(_term_parts(search, stored), key=lambda each: -each[0].score)
    terms = tuple(contribution for contribution, _ in parts)
    signals = tuple(signal_parts(search, doc, sum(each.score for each in terms)))
    scoring, values = scorer.statement(_in_all_terms(search, stored), scorer.signal_rows(search.lists_within(doc), doc))
    scored = (
        [] if scorer.scores_nothing else search.snapshot.transaction.rows(select_scores, Ranking(scoring), **values)
    )
    score = next((score or 0.0 for _, _, score in scored), 0.0)

    reasons = list(_unmet(search, search.plan.condition, doc)) if search.plan.condition is not None else []
    if search.asks_nothing:
        reasons.append("the query has no words to look for")
    if not reasons and min_score is not None and score < min_score:
        reasons.append(f"its score of {score:.6g} is below min_score")

    held = {each.word for each in terms}
    return ScoreExplanation(
        0.0 if reasons else score,
        f"score of {stored.key!r} ({describe(scorer.weighting.model)})",
        () if reasons else (*(tree for _, tree in parts), *signals),
        matches=not reasons,
        terms=terms,
        signals=signals,
        coverage=0.0
        if reasons
        else Coverage(search.plan, search.lists_within(doc), [stored.id], [stored.key])(stored.key),
        doc_count=scorer.weighting.statistics.doc_count,
        length=stored.length,
        average_length=scorer.weighting.statistics.average_length,
        reasons=tuple(reasons),
        missing=tuple(dict.fromkeys(slot.word for slot in search.plan.slots if slot.word not in held)),
        ignored=tuple(search.plan.ignored),
    )


def _in_all_terms(search: Search, stored: Stored) -> Holders:
    """It has SQL look for the document under each term."""
    return {n: [stored.id] for n in range(len(search.scorer.terms))}


def _term_parts(search: Search, stored: Stored) -> Iterator[tuple[Contribution, Explanation]]:
    scorer = search.scorer
    transaction = search.snapshot.transaction
    if not scorer.terms:
        return
    # Each term gets a slot of its own here, so that SQL reports on all, and the best of each real slot is kept.
    rows = [(n, *term.row([stored.id])[1:]) for n, term in enumerate(scorer.terms)]
    scoring, values = scorer.statement(_in_all_terms(search, stored), [])
    scored = transaction.rows(select_contributions, scoring, **values | {"query": json_array(rows)})
    held = sorted((score, n) for _, n, score in scored if score is not None)
    for score, n in {scorer.terms[n].slot: (score, n) for score, n in held}.values():
        yield _term_part(search, stored, scorer.terms[n], score)


def _term_part(search: Search, stored: Stored, term: QueryTerm, score: float) -> tuple[Contribution, Explanation]:
    weighting = search.scorer.weighting
    word = search.plan.slots[term.slot].word
    rows = search.snapshot.transaction.rows(_select_postings, term=term.term_id, doc=stored.id)
    postings = [each for each in map(_Posting._make, rows) if term.fields is None or each.field_id in term.fields]
    fields = tuple(_field_part(search, each) for each in postings)
    text = term.text
    kind = term.choice.kind
    tf = sum(each.value for each in fields)
    gain = weighting.gain(tf, stored.length)
    boost = search.plan.slots[term.slot].boost * term.choice.discount

    inputs = [Explanation(tf, "tf, summed over fields", fields)]
    if not weighting.by_field:
        inputs.append(Explanation(stored.length, "length of this document"))
        inputs.append(Explanation(weighting.statistics.average_length, "average length"))
    factors = [
        idf_step(search, term.doc_freq, "documents with the term"),
        Explanation(gain, "gain from tf" if weighting.by_field else "gain from tf and length", tuple(inputs)),
    ]
    if boost != 1:
        factors.append(Explanation(boost, "boost, for repeats, ^ or an inexact match"))
    factors += scale_steps(search)
    notes = [*([f"from {word!r}"] if word != text else []), *([kind] if kind is not Kind.TYPED else [])]
    source = f" ({', '.join(notes)})" if notes else ""
    freqs = {each.field: each.term_freq for each in postings}
    return (
        Contribution(text, word, score, tf, freqs, term.doc_freq, term.idf, boost, gain, str(kind)),
        Explanation(score, f"term {text!r}{source}, the product of", tuple(factors)),
    )


def _field_part(search: Search, posting: _Posting) -> Explanation:
    weighting = search.scorer.weighting
    id_, name, term_freq, length = posting
    lengths = (
        Explanation(length, f"length of {name}"),
        Explanation(weighting.statistics.field_averages[id_], f"average length of {name}"),
    )
    description = f"{term_freq} in {name}, at weight {weighting.field_weights[id_]:g}"
    return Explanation(weighting.tf(id_, term_freq, length), description, lengths if weighting.by_field else ())


def _unmet(search: Search, condition: Condition, doc: Ints) -> Iterator[str]:
    if len(matching(search.snapshot, condition, doc)):
        return
    if isinstance(condition, And):
        for operand in condition.operands:
            yield from _unmet(search, operand, doc)
    elif isinstance(condition, Not):
        yield f"it holds {_described(search, condition.operand)}, which is excluded"
    else:
        yield f"it does not hold {_described(search, condition)}"


def _described(search: Search, condition: Condition) -> str:
    if isinstance(condition, And | Or):
        operands = dict.fromkeys(_described(search, each) for each in condition.operands)
        return f"({(' and ' if isinstance(condition, And) else ' or ').join(operands)})"
    if isinstance(condition, AtLeast):
        return f"{condition.count} of the query's {len(condition.operands)} words"
    if isinstance(condition, Not):
        return f"not {_described(search, condition.operand)}"
    if isinstance(condition, Among):
        return condition.description
    where = "" if condition.fields is None else " in the fields searched for it"
    terms = (
        condition.terms if isinstance(condition, AnyTerm) else [each.term for word in condition.words for each in word]
    )
    if search.filter and not {*terms} <= search.typed_terms:  # The others may be words of hidden documents.
        typed = {slot.word: None for slot in search.plan.slots if any(each in terms for each in slot.terms)}
        return (" or ".join(f"a form of {word!r}" for word in typed) or "a word of the query") + where
    if isinstance(condition, AnyTerm):
        return " or ".join(map(repr, terms[:10])) + (" or …" if terms[10:] else "") + where
    words = " ".join("+".join({token.term: None for token in word}) for word in condition.words)
    return f'"{words}"{f"~{condition.slop}" if condition.slop else ""}{where}'


def _select_postings(schema: Schema) -> Select:
    posting = schema.postings.c
    lengths = schema.lengths.c
    return (
        sa.select(posting.field_id, schema.fields.c.name, posting.term_freq, lengths.length)
        .join_from(schema.postings, schema.fields, schema.fields.c.id == posting.field_id)
        .join(schema.lengths, (lengths.doc_id == posting.doc_id) & (lengths.field_id == posting.field_id))
        .where(posting.term_id == sa.bindparam("term"), posting.doc_id == sa.bindparam("doc"))
        .order_by(posting.field_id)
    )
