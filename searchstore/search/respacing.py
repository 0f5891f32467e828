"""The same letters with other spaces: `ice cream` as `icecream`, and the reverse, where some document writes it so."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from searchstore.analysis import Reading, Token
from searchstore.analysis.paths import Path, at_one_position
from searchstore.analysis.stopwords import JOINING
from searchstore.index import Snapshot
from searchstore.search.equivalents import Equivalent
from searchstore.search.matching import SHORT_LIST, matching
from searchstore.search.plan import Among, Kind, PhraseMatch
from searchstore.search.spelling.lexicon import frequencies

_SPLITS_TRIED = 2
_SHORTEST_OF_THREE = 2

type Split = tuple[str, ...]


class _Phrase(NamedTuple):
    words: tuple[Path, ...]
    holders: Among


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
    lists = snapshot.lists
    pairs = {word: snapshot.state.analyzer.splits(word, not lists[terms[word]].doc_freq) for word in words}
    parts = [part for each in pairs.values() for pair in each for part in pair]
    known = frequencies(snapshot, parts) if parts else {}
    found = []
    size = 0
    for word in words:
        doc_freq = lists[terms[word]].doc_freq
        least = max(doc_freq / 2, 1)
        likely: list[Split] = [(a, b) for a, b in pairs[word] if known.get(a, 0) >= least and known.get(b, 0) >= least]
        phrase = _first_held(snapshot, likely, known, terms[word]) if likely else None
        if not (phrase or doc_freq) and (triples := _in_three(word, known)):
            middles = frequencies(snapshot, [middle for _, middle, _ in triples])
            likely = [each for each in triples if each[1] in middles]
            phrase = _first_held(snapshot, likely, known | middles, terms[word])
        found.append(phrase)
        size += phrase.holders.docs.nbytes if phrase else 0
    return found, size


def _in_three(word: str, known: Mapping[str, int]) -> list[Split]:
    """The ways to cut a word that leave a known word at each end, as `get user name` does."""
    cuts = range(_SHORTEST_OF_THREE, len(word) - _SHORTEST_OF_THREE + 1)
    firsts = [at for at in cuts if word[:at] in known]
    lasts = [at for at in cuts if word[at:] in known]
    return [(word[:a], word[a:b], word[b:]) for a in firsts for b in lasts if b - a >= _SHORTEST_OF_THREE]


def _first_held(snapshot: Snapshot, splits: Sequence[Split], known: Mapping[str, int], own_term: str) -> _Phrase | None:
    """The first of the likeliest splits that some document has as a phrase.

    A split that has the word's own term, as `cloth ing` has that of `clothing`, could find no further document.
    """
    reading = snapshot.state.analyzer.known_reading
    if len(splits) > 1:
        splits = sorted(splits, key=lambda parts: (-min(map(len, parts)), -min([known[part] for part in parts])))
    for parts in splits[:_SPLITS_TRIED]:
        phrase = PhraseMatch(tuple([reading(part).path for part in parts]), None)
        terms = phrase.terms
        if own_term in terms or not all(phrase.words):
            continue
        snapshot.lists.fetch(terms, SHORT_LIST)
        if len(holders := matching(snapshot, phrase)):
            return _Phrase(phrase.words, Among(holders, repr(" ".join(parts))))
    return None
