"""Completions and respellings. Both offer only words that lead to a document, under the filter if there is one."""

from collections.abc import Sequence

import numpy as np

from searchstore.analysis import spelling
from searchstore.analysis.korean.letters import is_hangul
from searchstore.analysis.korean.segmenters import base
from searchstore.arrays import NO_IDS, Ints, union
from searchstore.index import Snapshot
from searchstore.query.syntax import cleaned
from searchstore.search.filtering import DocumentFilter
from searchstore.search.matching import best_covered, fetch_lists, holding_all, matching
from searchstore.search.plan import Condition, QueryWord, whole
from searchstore.search.spelling.expansion import in_right_layout
from searchstore.search.spelling.lexicon import ONE_EDIT_FROM, counts_in, near_spelling, shelf_for, spelled_as

SAMPLE = 1_000
"""Words are counted in this many documents at a time, the newest first."""

_MOST_RESPELLED = 10
_FEW_WORDS = 3
"""In a longer query an unknown word is usual, so its replacement must occur together with the most of the others."""


def suggest(snapshot: Snapshot, text: str, limit: int, filter_: DocumentFilter | None) -> list[str]:
    """Completions of the last word, each after the text that precedes it."""
    analyzer, text = snapshot.state.analyzer, cleaned(text)
    if not (words := list(analyzer.find(text))) or not limit or not (typed := spelling(words[-1][0])):
        return []
    paths = (
        analyzer.known_reading(each[0]).path
        for each in words[:-1]
        if not analyzer.is_stop_word(text, each.start(), each[0])
    )
    shelf = shelf_for(snapshot, typed)
    found = shelf.completing(typed)
    docs = holding_all(snapshot, [whole(path, None) for path in paths if path], filter_)
    counts = shelf.doc_freqs[found] if docs is None else _counts(snapshot, shelf.ids[found], docs, limit)
    best = found[(-counts).argsort(kind="stable")[: min(limit, np.count_nonzero(counts))]]
    return [text[: words[-1].start()].lstrip() + shelf.words[n] for n in best.tolist()]


def respell(snapshot: Snapshot, query: str, words: Sequence[QueryWord], filter_: DocumentFilter | None) -> str | None:
    unknown = [word for word in words if not _is_known(snapshot, word, filter_)]
    others = [word.held for word in words if word not in unknown]
    best = NO_IDS
    if unknown and others:
        fetch_lists(snapshot, others)
        best = best_covered(snapshot, others, None, filter_)[1]
    respelled = query
    for word in sorted(unknown[:_MOST_RESPELLED], key=lambda each: -each.start):
        if better := _nearest(snapshot, word.text, best, len(words) > _FEW_WORDS, filter_):
            respelled = respelled[: word.start] + better + respelled[word.start + len(word.text) :]
    return None if respelled == query else respelled


def _is_known(snapshot: Snapshot, word: QueryWord, filter_: DocumentFilter | None) -> bool:
    docs = _holders(snapshot, whole(word.path, None), None)
    if len(docs) and (not filter_ or len(filter_.passing(docs[-SAMPLE:])) or len(filter_.passing(docs[:-SAMPLE]))):
        return True
    return word.half_typed and bool(suggest(snapshot, word.text, 1, filter_))


def _nearest(snapshot: Snapshot, word: str, best: Ints, must_fit: bool, filter_: DocumentFilter | None) -> str | None:
    """`best` are the documents that hold the most of the query's other words."""
    if relaid := _visible(snapshot, in_right_layout(snapshot, word), NO_IDS, filter_):
        return base(relaid).stem if is_hangul(relaid) and len(spelling(relaid)) > len(word) else relaid
    stem, is_verb = base(word) if is_hangul(word) else (word, False)
    near = near_spelling(snapshot, spelling(word), 1 if word.isascii() and len(word) == ONE_EDIT_FROM - 1 else None)
    if is_hangul(word):
        # A verb is one key away from many others, and from its opposite too: 맞다고, 낮다고.
        near = {each: edits for each, edits in near.items() if edits == 1 and not (is_verb and len(stem) == 1)}
    endings = dict.fromkeys(near, "")
    if 1 < len(stem) < len(word) and word.startswith(stem):
        for each in near_spelling(snapshot, spelling(stem), 1).keys() - near.keys():
            near[each], endings[each] = 2, word[len(stem) :]
    for within in [best] * bool(len(best)) + [NO_IDS] * (not (must_fit and len(best) and is_hangul(word))):
        for distance in sorted(set(near.values())):
            if found := _visible(snapshot, [each for each in near if near[each] == distance], within, filter_):
                return base(found).stem + endings[found] if endings[found] else found
    return None


def _visible(snapshot: Snapshot, words: list[str], within: Ints, filter_: DocumentFilter | None) -> str | None:
    """The commonest of the words: in these documents if there are any, or else in all that pass."""
    rows = sorted(row for row in spelled_as(snapshot, map(spelling, words)) if row[0] in words) if words else []
    if not rows:
        return None
    known, doc_freqs, ids = zip(*rows, strict=True)
    counts = np.array(doc_freqs)
    if len(within) or filter_:
        paths = filter(None, (snapshot.state.analyzer.known_reading(word).path for word in known))
        docs = union([_holders(snapshot, whole(path, None, None), within if len(within) else None) for path in paths])
        counts = _counts(snapshot, np.array(ids), filter_.passing(docs) if filter_ else docs, 1)
    return known[counts.argmax()] if counts.any() else None


def _holders(snapshot: Snapshot, condition: Condition, within: Ints | None) -> Ints:
    fetch_lists(snapshot, [condition])
    return matching(snapshot, condition, within)


def _counts(snapshot: Snapshot, ids: Ints, docs: Ints, enough: int) -> Ints:
    """How many of the documents hold each word. Older ones are looked at only while too few words have been seen."""
    counts = np.zeros(len(ids), np.int64)
    while len(docs) and np.count_nonzero(counts) < min(enough, len(ids)):
        docs, sample = docs[:-SAMPLE], docs[-SAMPLE:]
        counts += counts_in(snapshot, ids, sample)
    return counts
