"""The same letters with other spaces: `ice cream` as `icecream`, and the reverse, where some document writes it so."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from searchstore.analysis import Reading, Token
from searchstore.analysis.paths import Path, at_one_position
from searchstore.analysis.stopwords import JOINING
from searchstore.arrays import Ints
from searchstore.index import Snapshot
from searchstore.search.equivalents import Equivalent
from searchstore.search.matching import SHORT_LIST, matching
from searchstore.search.plan import Kind, PhraseMatch
from searchstore.search.spelling.lexicon import frequencies

_SPLITS_TRIED = 2
_SHORTEST_OF_THREE = 2

type Split = tuple[str, ...]


class _Phrase(NamedTuple):
    words: tuple[Path, ...]
    holders: Ints


def respaced(
    snapshot: Snapshot, words: Sequence[str], readings: Mapping[int, Reading], longest: int, needs_all: bool
) -> list[Equivalent]:
    """Neighbouring words as one, and each word as several. `readings` has the words that are no stop words, by index.

    The lists that the search will need are fetched here too, up to the `longest`, which saves a statement.
    Three words are tried as one only if the search `needs_all` its words.
    """
    joined = snapshot.state.analyzer.joined
    lists = snapshot.lists
    joins: dict[range, tuple[str, ...]] = {}
    single_tokens: dict[int, Token] = {}
    terms: list[str] = []
    for n, reading in readings.items():
        if n + 1 in readings or (n + 1 < len(words) and words[n + 1].lower() in JOINING):
            joins[range(n, n + 2)] = joined(words[n], words[n + 1])
        if needs_all and n + 2 in readings:
            joins[range(n, n + 3)] = joined(*words[n : n + 3])
        if len(reading.path) == 1:
            single_tokens[n] = reading.path[0]
        terms += [token.term for token in reading.path]
    lists.fetch(chain(terms, *joins.values()), longest)

    found = [
        Equivalent(replaced, (at_one_position(join),), Kind.RESPACED)
        for replaced, join in joins.items()
        if join and all([lists[term].doc_freq for term in join])
    ]
    terms_by_word = {token.word: token.term for token in single_tokens.values()}
    splits = snapshot.remembered_each("split", terms_by_word, partial(_splits, snapshot, terms_by_word))
    for n, token in single_tokens.items():
        if split := splits[token.word]:
            found.append(Equivalent(range(n, n + 1), split.words, Kind.RESPACED, split.holders))
    return found


def _splits(snapshot: Snapshot, terms: Mapping[str, str], words: list[str]) -> tuple[list[_Phrase | None], int]:
    """For each word, the phrase that it stands for if any, and the bytes that these take.

    Some document must have the phrase, and each part be at least half as common as the word. A word that no document
    holds can be found only as parts, so more ways to cut it are tried.
    """
    doc_freqs = {word: snapshot.lists[terms[word]].doc_freq for word in words}
    pairs = {word: snapshot.state.analyzer.splits(word, not doc_freqs[word]) for word in words}
    parts = [*chain(*chain(*pairs.values()))]
    known = frequencies(snapshot, parts) if parts else {}
    found = []
    for word, doc_freq in doc_freqs.items():
        phrase = _first_held(snapshot, pairs[word], known, doc_freq)
        if not (phrase or doc_freq) and (triples := _in_three(word, known)):
            phrase = _first_held(snapshot, triples, known | frequencies(snapshot, [each[1] for each in triples]), 0)
        found.append(phrase)
    return found, sum([phrase.holders.nbytes for phrase in found if phrase])


def _in_three(word: str, known: Mapping[str, int]) -> list[Split]:
    """The ways to cut a word that leave a known word at each end, as `get user name` does."""
    cuts = range(_SHORTEST_OF_THREE, len(word) - _SHORTEST_OF_THREE + 1)
    firsts = [at for at in cuts if word[:at] in known]
    lasts = [at for at in cuts if word[at:] in known]
    return [(word[:a], word[a:b], word[b:]) for a in firsts for b in lasts if b - a >= _SHORTEST_OF_THREE]


def _first_held(
    snapshot: Snapshot, splits: Sequence[Split], known: Mapping[str, int], joined_freq: int
) -> _Phrase | None:
    """The first of the likeliest splits that some document has as a phrase."""
    rarest = {parts: min(map(known.__getitem__, parts)) for parts in splits if all(map(known.__contains__, parts))}
    likely = [parts for parts, doc_freq in rarest.items() if 2 * doc_freq >= joined_freq]
    if len(likely) > 1:
        likely.sort(key=lambda parts: (-min(map(len, parts)), -rarest[parts]))
    for parts in likely[:_SPLITS_TRIED]:
        words = tuple([snapshot.state.analyzer.known_reading(part).path for part in parts])
        phrase = PhraseMatch(words, None)
        snapshot.lists.fetch(phrase.terms, SHORT_LIST)
        if all(words) and len(holders := matching(snapshot, phrase)):
            return _Phrase(words, holders)
    return None
