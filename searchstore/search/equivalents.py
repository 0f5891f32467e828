"""Other words that a stretch of the query stands for, and the synonyms among those."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from searchstore.analysis import Analyzer
from searchstore.analysis.paths import Path
from searchstore.index import Snapshot
from searchstore.query.syntax import ONE_WAY
from searchstore.search.plan import Among, Kind

_BYTES_PER_CHARACTER = 40

type _Key = tuple[tuple[str, ...], ...]


class Equivalent(NamedTuple):
    replaced: range
    """The indexes of the query's words that it stands for."""
    words: tuple[Path, ...]
    kind: Kind
    holders: Among | None = None
    """The documents that have the words in any field, if those are known already."""


class Synonyms:
    """The groups of a store, by the terms of each member, so that any form of a word finds them."""

    def __init__(self, analyzer: Analyzer, groups: list[list[str]]) -> None:
        self._analyzer = analyzer
        self._groups: dict[_Key, list[list[tuple[str, ...]]]] = {}
        for group in groups:
            at = group.index(ONE_WAY) if ONE_WAY in group else None
            finding = self._members(group[:at])
            found = finding if at is None else self._members(group[at + 1 :])
            for words in finding:
                self._groups.setdefault(self._key(words, literal=True), []).append(found)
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

    def _members(self, texts: list[str]) -> list[tuple[str, ...]]:
        analyzer = self._analyzer
        members = [words for text in texts if (words := tuple(analyzer.words(text)))]
        if analyzer.respaces:  # 휴대 전화 is also written 휴대전화.
            members += [("".join(words),) for words in members if len(words) == 2 and _is_word(analyzer, words)]
        return members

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
    state = snapshot.state
    cache = snapshot.cache
    if state.synonyms and state.synonyms != "[]":
        text, synonyms = cache.epoch.get(("synonyms",), (None, None))
        if text != state.synonyms:  # Analyzing thousands of groups is too slow to do again after each write.
            synonyms = Synonyms(state.analyzer, json.loads(state.synonyms))
            cache.put(
                cache.epoch, ("synonyms",), (state.synonyms, synonyms), _BYTES_PER_CHARACTER * len(state.synonyms)
            )
        yield from (each for each in synonyms.within(words) if each.words)
