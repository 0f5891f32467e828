"""Other words that a stretch of the query stands for: its synonyms, and the same letters with other spaces."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from searchstore.analysis import Analyzer
from searchstore.analysis.paths import Path, at_one_position
from searchstore.analysis.stopwords import JOINING
from searchstore.index import Snapshot
from searchstore.search.matching import fetch_lists, matching
from searchstore.search.plan import Kind, PhraseMatch
from searchstore.search.spelling.lexicon import frequencies

_SPLITS_TRIED = 2
_SHORTEST_THIRD = 2
SPLIT_BUDGET = 3_000_000
"""Trying a word as two costs more the larger the store, and gains less the more documents hold the word as it is.
It is tried while the product of those two numbers is within this."""

_Key: TypeAlias = tuple[tuple[str, ...], ...]


class Equivalent(NamedTuple):
    replaced: range
    """The indexes of the query's words that it stands for."""
    words: tuple[Path, ...]
    kind: Kind


class Synonyms:
    """The groups of a store, by the terms of each member, so that any form of a word finds them."""

    def __init__(self, analyzer: Analyzer, groups: list[list[str]]) -> None:
        self._analyzer = analyzer
        self._groups: dict[_Key, list[list[tuple[str, ...]]]] = {}
        for group in groups:
            members = [words for text in group if (words := tuple(analyzer.words(text)))]
            if analyzer.respaces:  # 휴대 전화 is also written 휴대전화.
                members += [("".join(words),) for words in members if len(words) == 2 and _is_word(analyzer, words)]
            for words in members:
                self._groups.setdefault(self._key(words, literal=True), []).append(members)
        self._beginnings = {key[:size] for key in self._groups for size in range(1, len(key) + 1)}

    def within(self, words: Sequence[str]) -> Iterator[Equivalent]:
        """A Korean word is tried with an ending that may belong to it, and without."""
        found: dict[tuple[range, tuple[str, ...]], None] = {}
        for keys in {self._key(words, literal) for literal in (True, False)}:
            for start in range(len(keys)):
                end = start + 1
                while end <= len(keys) and keys[start:end] in self._beginnings:
                    for member in (each for group in self._groups.get(keys[start:end], ()) for each in group):
                        if self._key(member, literal=True) != keys[start:end]:
                            found[range(start, end), member] = None
                    end += 1
        for replaced, member in sorted(found, key=lambda each: (each[0].start, each[0].stop, each[1])):
            readings = [each for each in map(self._analyzer.known_reading, member) if each.path]
            yield Equivalent(replaced, tuple(each.path + each.ending for each in readings), Kind.SYNONYM)

    def _key(self, words: Sequence[str], literal: bool) -> _Key:
        keys = []
        for word in words:
            reading = self._analyzer.known_reading(word)
            ending = tuple(token.term for token in reading.ending[:1] if literal)
            keys.append((self._analyzer.completion(word, None) or reading.terms) + ending)
        return tuple(keys)


def _is_word(analyzer: Analyzer, words: Sequence[str]) -> bool:
    return len(analyzer.words("".join(words))) == 1


def synonyms_in(snapshot: Snapshot, words: Sequence[str]) -> Iterator[Equivalent]:
    state, lasting = snapshot.state, snapshot.cache.lasting
    if state.synonyms not in (None, "[]"):
        text, synonyms = lasting.get("synonyms", (None, None))
        if text != state.synonyms:  # Analyzing thousands of groups is too slow to do again after each write.
            synonyms = Synonyms(state.analyzer, json.loads(state.synonyms or ""))
            lasting["synonyms"] = state.synonyms, synonyms
        yield from (each for each in synonyms.within(words) if each.words)


def respaced(
    snapshot: Snapshot, words: Sequence[str], stop_words: set[int], longest: int, needs_all: bool
) -> Iterator[Equivalent]:
    """`ice cream` as `icecream`, and the reverse, where some document writes it so.

    The lists that the search will need are fetched here too, up to the `longest`, which saves a statement.
    Three words are tried as one only if the search `needs_all` its words, so that a plain search does not pay for it.
    """
    analyzer = snapshot.state.analyzer
    paths = {n: analyzer.known_reading(word).path for n, word in enumerate(words) if n not in stop_words}
    joins = {
        range(n, n + 2): analyzer.joined(words[n], words[n + 1])
        for n in paths
        if n + 1 in paths or (n + 1 < len(words) and words[n + 1].lower() in JOINING)
    }
    if needs_all:
        joins |= {range(n, n + 3): analyzer.joined(*words[n : n + 3]) for n in paths if n + 2 in paths}
    own = (token.term for path in paths.values() for token in path)
    snapshot.fetch([*own, *(term for terms in joins.values() for term in terms)], longest)
    for replaced, terms in joins.items():
        if terms and all(snapshot.lists[term].doc_freq for term in terms):
            yield Equivalent(replaced, (at_one_position(terms),), Kind.RESPACED)

    doc_freqs = {n: snapshot.lists[path[0].term].doc_freq for n, path in paths.items() if len(path) == 1}
    splits = {
        n: analyzer.splits(paths[n][0].word, rash=not doc_freq)
        for n, doc_freq in doc_freqs.items()
        if doc_freq * snapshot.state.doc_count <= SPLIT_BUDGET
    }
    if not (parts := [part for pairs in splits.values() for pair in pairs for part in pair]):
        return
    known = frequencies(snapshot, parts)
    for n, pairs in splits.items():
        phrase = _held_apart(snapshot, pairs, known, doc_freqs[n])
        if not (phrase or doc_freqs[n]) and (triples := _in_three(paths[n][0].word, known)):
            known |= frequencies(snapshot, [middle for _, middle, _ in triples])
            phrase = _held_apart(snapshot, triples, known, 0)
        if phrase:
            yield Equivalent(range(n, n + 1), phrase, Kind.RESPACED)


def _in_three(word: str, known: dict[str, int]) -> list[tuple[str, str, str]]:
    """The ways to cut a word that leave a known word at each end, as `get user name` does."""
    cuts = range(_SHORTEST_THIRD, len(word) - _SHORTEST_THIRD + 1)
    firsts, lasts = [at for at in cuts if word[:at] in known], [at for at in cuts if word[at:] in known]
    return [(word[:a], word[a:b], word[b:]) for a in firsts for b in lasts if b - a >= _SHORTEST_THIRD]


def _held_apart(
    snapshot: Snapshot, splits: Sequence[tuple[str, ...]], known: dict[str, int], joined_freq: int
) -> tuple[Path, ...]:
    """The first of the likeliest splits that some document has as a phrase."""
    rarest = {parts: min(known[part] for part in parts) for parts in splits if known.keys() >= {*parts}}
    likely = [parts for parts, doc_freq in rarest.items() if 2 * doc_freq >= joined_freq]
    for parts in sorted(likely, key=lambda parts: (-min(map(len, parts)), -rarest[parts]))[:_SPLITS_TRIED]:
        phrase = PhraseMatch([snapshot.state.analyzer.known_reading(part).path for part in parts], 0, None)
        fetch_lists(snapshot, [phrase])
        if all(phrase.words) and len(matching(snapshot, phrase)):
            return tuple(phrase.words)
    return ()
