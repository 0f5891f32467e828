"""The same letters with other spaces: `ice cream` as `icecream`, and the reverse, where some document writes it so."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from searchstore.analysis.paths import at_one_position
from searchstore.analysis.stopwords import JOINING
from searchstore.index import Snapshot
from searchstore.search.equivalents import Equivalent
from searchstore.search.matching import fetch_lists, matching
from searchstore.search.plan import Kind, PhraseMatch
from searchstore.search.spelling.lexicon import frequencies

SPLIT_BUDGET = 3_000_000
"""Trying a word as several costs more the larger the store, and gains less the more documents hold the word as it is.
It is tried while the product of those two numbers is within this."""
SHORT_PARTS_BUDGET = 30_000
"""The same for parts of two letters. In a large vocabulary nearly any two are a word, as in `vi king`."""
_SPLITS_TRIED = 2

type Split = tuple[str, ...]


def respaced(
    snapshot: Snapshot, words: Sequence[str], stop_words: set[int], longest: int, needs_all: bool
) -> Iterator[Equivalent]:
    """The lists that the search will need are fetched here too, up to the `longest`, which saves a statement.

    Three words are tried as one only if the search `needs_all` its words, so that a plain search does not pay for it.
    """
    analyzer = snapshot.state.analyzer
    paths = {n: analyzer.known_reading(word).path for n, word in enumerate(words) if n not in stop_words}
    joins = [
        (range(n, n + 2), analyzer.joined(words[n], words[n + 1]))
        for n in paths
        if n + 1 in paths or (n + 1 < len(words) and words[n + 1].lower() in JOINING)
    ]
    if needs_all:
        joins += [(range(n, n + 3), analyzer.joined(*words[n : n + 3])) for n in paths if n + 2 in paths]
    own = [token.term for path in paths.values() for token in path]
    snapshot.lists.fetch(own + [term for _, terms in joins for term in terms], longest)
    for replaced, terms in joins:
        if terms and all(snapshot.lists[term].doc_freq for term in terms):
            yield Equivalent(replaced, (at_one_position(terms),), Kind.RESPACED)

    most = SPLIT_BUDGET / (snapshot.state.doc_count or 1)
    for n, path in paths.items():
        if len(path) == 1 and (doc_freq := snapshot.lists[path[0].term].doc_freq) <= most:
            found = snapshot.remembered(("split", path[0].word), partial(_split, snapshot, path[0].word, doc_freq))
            yield from (each._replace(replaced=range(n, n + 1)) for each in found)


def _split(snapshot: Snapshot, word: str, doc_freq: int) -> tuple[list[Equivalent], int]:
    """The word as a phrase, if some document has it so, and the bytes that this takes.

    A word that no document holds can be found only as parts, so more ways to cut it are tried.
    """
    pairs: Sequence[Split] = snapshot.state.analyzer.splits(word, rash=not doc_freq)
    if doc_freq and word.isalpha():
        shortest = _shortest_part(snapshot, doc_freq)
        pairs = [pair for pair in pairs if len(pair[0]) >= shortest <= len(pair[1])]
    known = frequencies(snapshot, [part for pair in pairs for part in pair]) if pairs else {}
    found = _first_held(snapshot, pairs, known, doc_freq)
    if not (found or doc_freq) and (triples := _in_three(word, known, _shortest_part(snapshot, 1))):
        found = _first_held(snapshot, triples, known | frequencies(snapshot, [each[1] for each in triples]), 0)
    return found, sum([each.holders.nbytes for each in found if each.holders is not None])


def _in_three(word: str, known: Mapping[str, int], shortest: int) -> list[Split]:
    """The ways to cut a word that leave a known word at each end, as `get user name` does."""
    cuts = range(shortest, len(word) - shortest + 1)
    firsts, lasts = [at for at in cuts if word[:at] in known], [at for at in cuts if word[at:] in known]
    return [(word[:a], word[a:b], word[b:]) for a in firsts for b in lasts if b - a >= shortest]


def _first_held(
    snapshot: Snapshot, splits: Sequence[Split], known: Mapping[str, int], joined_freq: int
) -> list[Equivalent]:
    """The first of the likeliest splits that some document has as a phrase."""
    rarest = {parts: min([known.get(part, 0) for part in parts]) for parts in splits if parts[0] in known}
    likely = [parts for parts, doc_freq in rarest.items() if doc_freq and 2 * doc_freq >= joined_freq]
    for parts in sorted(likely, key=lambda parts: (-min(map(len, parts)), -rarest[parts]))[:_SPLITS_TRIED]:
        phrase = PhraseMatch([snapshot.state.analyzer.known_reading(part).path for part in parts], 0, None)
        fetch_lists(snapshot, [phrase])
        if all(phrase.words) and len(holders := matching(snapshot, phrase)):
            return [Equivalent(range(1), tuple(phrase.words), Kind.RESPACED, holders)]
    return []


def _shortest_part(snapshot: Snapshot, doc_freq: int) -> int:
    return 2 if doc_freq * snapshot.state.doc_count <= SHORT_PARTS_BUDGET else 3
