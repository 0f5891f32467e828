"""The same letters with other spaces: `ice cream` as `icecream`, and the reverse, where some document writes it so."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from searchstore.analysis import Token
from searchstore.analysis.paths import Path, at_one_position
from searchstore.analysis.stopwords import JOINING
from searchstore.index import Snapshot
from searchstore.search.equivalents import Equivalent
from searchstore.search.matching import SHORT_LIST, matching
from searchstore.search.plan import Kind, PhraseMatch
from searchstore.search.spelling.lexicon import frequencies

_SPLITS_TRIED = 2
_SHORTEST_OF_THREE = 2

type Split = tuple[str, ...]


def respaced(
    snapshot: Snapshot, words: Sequence[str], paths: Mapping[int, Path], longest: int, needs_all: bool
) -> list[Equivalent]:
    """Neighbouring words as one, and each word as several. `paths` has the words that are no stop words, by index.

    The lists that the search will need are fetched here too, up to the `longest`, which saves a statement.
    Three words are tried as one only if the search `needs_all` its words.
    """
    analyzer, lists = snapshot.state.analyzer, snapshot.lists
    joins = [
        (range(n, n + 2), analyzer.joined(words[n], words[n + 1]))
        for n in paths
        if n + 1 in paths or (n + 1 < len(words) and words[n + 1].lower() in JOINING)
    ]
    if needs_all:
        joins += [(range(n, n + 3), analyzer.joined(*words[n : n + 3])) for n in paths if n + 2 in paths]
    own = [token.term for path in paths.values() for token in path]
    lists.fetch(own + [term for _, terms in joins for term in terms], longest)
    found = [
        Equivalent(replaced, (at_one_position(terms),), Kind.RESPACED)
        for replaced, terms in joins
        if terms and all([lists[term].doc_freq for term in terms])
    ]
    whole = {n: path[0] for n, path in paths.items() if len(path) == 1}
    splits = snapshot.remembered_each("split", whole.values(), partial(_splits, snapshot))
    return found + [split._replace(replaced=range(n, n + 1)) for n, token in whole.items() if (split := splits[token])]


def _splits(snapshot: Snapshot, words: list[Token]) -> Iterator[tuple[Equivalent | None, int]]:
    """For each word, the phrase that it stands for if any, and the bytes that this takes.

    Some document must have the phrase, and each part be at least half as common as the word. A word that no document
    holds can be found only as parts, so more ways to cut it are tried.
    """
    doc_freqs = [snapshot.lists[word.term].doc_freq for word in words]
    pairs = [snapshot.state.analyzer.splits(word.word, not doc_freqs[n]) for n, word in enumerate(words)]
    parts = [part for each in pairs for pair in each for part in pair]
    known = frequencies(snapshot, parts) if parts else {}
    for word, splits, doc_freq in zip(words, pairs, doc_freqs, strict=True):
        found = _first_held(snapshot, splits, known, doc_freq) if splits else None
        if not (found or doc_freq) and (triples := _in_three(word.word, known)):
            found = _first_held(snapshot, triples, known | frequencies(snapshot, [each[1] for each in triples]), 0)
        yield found, found.holders.nbytes if found and found.holders is not None else 0


def _in_three(word: str, known: Mapping[str, int]) -> list[Split]:
    """The ways to cut a word that leave a known word at each end, as `get user name` does."""
    cuts = range(_SHORTEST_OF_THREE, len(word) - _SHORTEST_OF_THREE + 1)
    firsts = [at for at in cuts if word[:at] in known]
    lasts = [at for at in cuts if word[at:] in known]
    return [(word[:a], word[a:b], word[b:]) for a in firsts for b in lasts if b - a >= _SHORTEST_OF_THREE]


def _first_held(
    snapshot: Snapshot, splits: Sequence[Split], known: Mapping[str, int], joined_freq: int
) -> Equivalent | None:
    """The first of the likeliest splits that some document has as a phrase."""
    rarest = {parts: min([known.get(part, 0) for part in parts]) for parts in splits if parts[0] in known}
    likely = [parts for parts, doc_freq in rarest.items() if doc_freq and 2 * doc_freq >= joined_freq]
    for parts in sorted(likely, key=lambda parts: (-min(map(len, parts)), -rarest[parts]))[:_SPLITS_TRIED]:
        words = tuple([snapshot.state.analyzer.known_reading(part).path for part in parts])
        phrase = PhraseMatch(words, None)
        snapshot.lists.fetch(phrase.terms, SHORT_LIST)
        if all(words) and len(holders := matching(snapshot, phrase)):
            return Equivalent(range(1), words, Kind.RESPACED, holders)
    return None
