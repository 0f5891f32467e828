"""Completions and respellings. Under a filter they offer only words that the passing documents hold."""

from collections import Counter
from collections.abc import Collection, Sequence

from searchstore.arrays import union
from searchstore.documents import flatten, searched_texts
from searchstore.index import Snapshot
from searchstore.index.stored import decoded, pages_of
from searchstore.query.filters import Filter
from searchstore.query.syntax import cleaned
from searchstore.search.filtering import DocumentFilter, filter_for
from searchstore.search.matching import fetch_lists, matching
from searchstore.search.plan import Typed, whole
from searchstore.search.spelling.lexicon import ONE_EDIT_FROM, completions, frequencies, near_words

SAMPLE = 1_000
"""Under a filter, words are counted in this many passing documents at a time, the newest first."""

_MOST_RESPELLED = 10


def suggest(index: Snapshot, text: str, limit: int, tree: Filter | None) -> list[str]:
    """Completions of the last word, each after the text that precedes it."""
    return _suggest(index, text, limit, filter_for(index.transaction, tree))


def _suggest(index: Snapshot, text: str, limit: int, sieve: DocumentFilter | None) -> list[str]:
    text = cleaned(text)
    words = list(index.state.analyzer.find(text))
    if not words or not limit:
        return []
    last = words[-1]
    counts = (
        _count_visible(index, completions(index, last[0], None), sieve, limit)
        if sieve
        else completions(index, last[0], limit)
    )
    head = text[: last.start()].lstrip()
    return [head + word for word in sorted(counts, key=lambda word: (-counts[word], word))[:limit]]


def respell(index: Snapshot, query: str, typed: Sequence[Typed], tree: Filter | None) -> str | None:
    sieve = filter_for(index.transaction, tree)
    unknown = [each for each in typed if not _is_known(index, each, sieve)][:_MOST_RESPELLED]
    respelled = query
    for word, start, _ in sorted(unknown, key=lambda each: -each[1]):
        if better := _nearest(index, word, sieve):
            respelled = respelled[:start] + better + respelled[start + len(word) :]
    return None if respelled == query else respelled


def _is_known(index: Snapshot, typed: Typed, sieve: DocumentFilter | None) -> bool:
    word, _, half_typed = typed
    condition = whole(index.state.analyzer.known_reading(word).path, None)
    fetch_lists(index, condition)
    docs = matching(index, condition)
    if len(docs) and (not sieve or len(sieve.passing(docs[-SAMPLE:])) or len(sieve.passing(docs[:-SAMPLE]))):
        return True
    return half_typed and bool(_suggest(index, word, 1, sieve))


def _nearest(index: Snapshot, word: str, sieve: DocumentFilter | None) -> str | None:
    near = near_words(index, word, 1 if word.isascii() and len(word) == ONE_EDIT_FROM - 1 else None)
    for distance in sorted(set(near.values())):
        words = [each for each in near if near[each] == distance]
        if counts := _count_visible(index, words, sieve, 1) if sieve else frequencies(index, words):
            return min(counts, key=lambda each: (-counts[each], each))
    return None


def _count_visible(index: Snapshot, words: Collection[str], sieve: DocumentFilter, enough: int) -> dict[str, int]:
    """Words that share a stem share a list, so only reading the documents tells which of them each holds."""
    analyzer, wanted = index.state.analyzer, set(words)
    index.fetch(terms := {token.term for word in wanted for token in analyzer.tokens(word)[:1]})
    docs = sieve.passing(union([index.lists[term].docs for term in terms])).tolist()
    counts: Counter[str] = Counter()
    while docs and len(counts) < enough:
        docs, sample = docs[:-SAMPLE], docs[-SAMPLE:]
        for page in pages_of(index.transaction, sample):
            for stored in page:
                document = decoded(stored.body)
                texts = searched_texts(document, flatten(document), index.state.declared)
                written = {word for _, text in texts for word in analyzer.words(text)}
                counts.update(
                    wanted.intersection(token.word for word in written for token in analyzer.known_tokens(word))
                )
    return counts
