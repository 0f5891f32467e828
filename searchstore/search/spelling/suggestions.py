"""Completions and respellings. Both offer only words that lead to a document, under the filter if there is one."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from searchstore.analysis import spelling
from searchstore.analysis.folding import lowered
from searchstore.analysis.korean.letters import is_hangul, vowel
from searchstore.analysis.korean.particles import without_particle
from searchstore.analysis.korean.segmenters import base
from searchstore.analysis.paths import Path
from searchstore.arrays import NO_IDS, Ints, highest, union
from searchstore.index import Snapshot
from searchstore.kernel.spellings import Spellings
from searchstore.query.logic import all_of
from searchstore.query.syntax import cleaned
from searchstore.search.equivalents import synonyms_in
from searchstore.search.filtering import DocumentFilter
from searchstore.search.matching import SHORT_LIST, best_covered, fetch_lists, holding_all, matching
from searchstore.search.plan import Condition, QueryWord, whole
from searchstore.search.spelling.expansion import as_korean, in_right_layout
from searchstore.search.spelling.lexicon import counts_in, lexicon_for, spelled_as
from searchstore.search.spelling.typos import ONE_EDIT_FROM, near_spelling

SAMPLE = 1_000
"""Words are counted in this many documents at a time, the newest first."""

_MOST_RESPELLED = 10
_FEW_WORDS = 3
"""In a longer query an unknown word is usual, so unless it looks mistyped, its replacement must occur together with
the most of the others."""


def suggest(snapshot: Snapshot, text: str, limit: int, filter_: DocumentFilter | None) -> list[str]:
    """Completions of the last word, each after the text that precedes it."""
    analyzer = snapshot.state.analyzer
    text = cleaned(text)
    words = list(analyzer.find(text))
    if not words or not limit or not (typed := spelling(words[-1][0])):
        return []
    paths = (
        analyzer.known_reading(each[0]).path
        for each in words[:-1]
        if not analyzer.is_stop_word(text, each.start(), each[0])
    )
    lexicon = lexicon_for(snapshot, typed)
    found = lexicon.completing(typed)
    docs = holding_all(snapshot, [whole(path, None) for path in paths if path], filter_)
    counts = lexicon.doc_freqs[found] if docs is None else _counts(snapshot, lexicon.ids[found], docs, limit)
    best = found[highest(counts, min(limit, int(np.count_nonzero(counts))))]
    return [text[: words[-1].start()].lstrip() + lexicon.words[n] for n in best.tolist()]


def may_respell(snapshot: Snapshot, words: Sequence[QueryWord], filter_: DocumentFilter | None) -> bool:
    """False where the search that has just run shows that every word finds something."""
    lists = snapshot.lists
    for word in words:
        if len(word.path) > 1 or word.path[0].term not in lists or not lists[word.path[0].term].doc_freq:
            return True
    return filter_ is not None


def respell(snapshot: Snapshot, query: str, words: Sequence[QueryWord], filter_: DocumentFilter | None) -> str | None:
    synonyms = synonyms_in(snapshot, [word.text for word in words])
    meant = {n for each in synonyms if _finds(snapshot, each.words, filter_) for n in each.replaced}
    unknown = [word for n, word in enumerate(words) if n not in meant and not _is_known(snapshot, word, filter_)]
    others = [word.held for word in words if word not in unknown]

    @cache
    def best() -> Ints:
        fetch_lists(snapshot, others)
        return best_covered(snapshot, others, None, filter_)[1]

    respelled = query
    for word in sorted(unknown[:_MOST_RESPELLED], key=lambda each: -each.start):
        if better := _nearest(snapshot, word.text, best, len(words) > _FEW_WORDS, filter_):
            respelled = respelled[: word.start] + better + respelled[word.start + len(word.text) :]
    return None if respelled == query else respelled


def _is_known(snapshot: Snapshot, word: QueryWord, filter_: DocumentFilter | None) -> bool:
    return _finds(snapshot, [word.path], filter_) or bool(word.half_typed and suggest(snapshot, word.text, 1, filter_))


def _finds(snapshot: Snapshot, words: Sequence[Path], filter_: DocumentFilter | None) -> bool:
    docs = _holders(snapshot, all_of([whole(path, None) for path in words]), None)
    if not len(docs):
        return False
    return not filter_ or bool(len(filter_.passing(docs[-SAMPLE:])) or len(filter_.passing(docs[:-SAMPLE])))


def _nearest(
    snapshot: Snapshot, word: str, find_best: Callable[[], Ints], is_long: bool, filter_: DocumentFilter | None
) -> str | None:
    """`find_best` gives the documents that hold the most of the query's other words."""
    if relaid := _relaid(snapshot, word, filter_):
        return relaid
    stem, is_verb = base(word) if is_hangul(word) else (word, False)
    near = near_spelling(snapshot, spelling(word), 1 if word.isascii() and len(word) == ONE_EDIT_FROM - 1 else None)
    if is_hangul(word):
        # A verb is one key away from many others, and from its opposite too: 맞다고, 낮다고.
        near = {each: edits for each, edits in near.items() if edits == 1 and not (is_verb and len(stem) == 1)}
    offers = {each: _with_needed_particle(each, word) for each in near}
    if 1 < len(stem) < len(word) and word.startswith(stem):
        for each in near_spelling(snapshot, spelling(stem), 1).keys() - near.keys():
            near[each] = 2
            offers[each] = _with_needed_particle(each, stem) + word[len(stem) :]
    distances = sorted(set(near.values()))
    best = find_best() if near else NO_IDS
    tries = [(best, distance) for distance in distances if len(best)]
    if not (is_long and len(best)):
        tries += [(NO_IDS, distance) for distance in distances]
    elif _looks_mistyped(snapshot, word):
        tries.append((NO_IDS, 1))
    for within, distance in tries:
        if found := _visible(snapshot, [each for each in near if near[each] == distance], within, filter_):
            return offers[found]
    return None


def _relaid(snapshot: Snapshot, word: str, filter_: DocumentFilter | None) -> str | None:
    """What the same keys type in the other keyboard layout, if that finds a document."""
    korean = as_korean(word)
    if korean and _finds(snapshot, [snapshot.state.analyzer.known_reading(korean).path], filter_):
        return korean
    found = _visible(snapshot, in_right_layout(snapshot, word), NO_IDS, filter_)
    return without_particle(found) if found and is_hangul(found) and len(spelling(found)) > len(word) else found


def _with_needed_particle(found: str, typed: str) -> str:
    """A document's word may be near to what was typed only without its particle: 모적 is 목적, not 목적으로."""
    is_near = not is_hangul(found) or Spellings(spelling(found)).near(spelling(typed), 1)
    return found if is_near else without_particle(found)


def _looks_mistyped(snapshot: Snapshot, word: str) -> bool:
    """Whether an unknown word is likelier to be a slip than a right word that no document happens to hold.

    Short words have too many neighbours to tell, and one with a capital may be a name. In Korean a slip leaves a
    loose letter, or joins two syllables that no document joins.
    """
    if not is_hangul(word):
        return len(word) > ONE_EDIT_FROM and word.islower()
    if not all(map(vowel, lowered(word))):
        return True
    stem = base(word).stem
    terms = snapshot.state.analyzer.completion(word, None)
    snapshot.lists.fetch(terms, SHORT_LIST)
    return len(word) > 2 and len(stem) > 1 and not all(snapshot.lists[term].doc_freq for term in terms)


def _visible(snapshot: Snapshot, words: list[str], within: Ints, filter_: DocumentFilter | None) -> str | None:
    """The commonest of the words: in these documents if there are any, or else in all that pass."""
    rows = sorted(row for row in spelled_as(snapshot, map(spelling, words)) if row[0] in words) if words else []
    if not rows:
        return None
    known, doc_freqs, ids = zip(*rows, strict=True)
    counts = np.array(doc_freqs)
    if len(within) or filter_:
        paths = filter(None, (snapshot.state.analyzer.known_reading(word).path for word in known))
        docs = union(
            [_holders(snapshot, whole(path, None, anywhere=True), within if len(within) else None) for path in paths]
        )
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
