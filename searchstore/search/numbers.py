"""The same number with other gaps: 020 7946 0132 as 02079460132, and 50만 원 as 50만원."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from searchstore.analysis.paths import Path, at_one_position
from searchstore.arrays import Ints
from searchstore.index import Snapshot
from searchstore.search.equivalents import Equivalent
from searchstore.search.matching import SHORT_LIST, matching
from searchstore.search.plan import Kind, PhraseMatch

_DIGITS = range(7, 20)
"""People write numbers of these lengths in groups, as they do those of telephones, cards and accounts."""
_GROUP = range(1, 9)
_KOREAN_POWERS = "십백천만억조"


def regrouped(snapshot: Snapshot, words: Sequence[str]) -> Iterator[Equivalent]:
    """What each run of numbers in a query stands for."""
    end = 0
    for is_number, group in groupby(words, lambda word: word.isascii() and word.isdigit()):
        run = [*group]
        start = end
        end = end + len(run)
        if is_number and len(digits := "".join(run)) in _DIGITS:
            for groups in snapshot.remembered(("groups", digits), lambda: ([*_groupings(snapshot, (), digits)], 0)):
                if [path[0].term for path in groups] != run:
                    yield Equivalent(range(start, end), groups, Kind.RESPACED)
        if is_number and end < len(words) and words[end][0] in _KOREAN_POWERS and words[end][1:]:
            apart = (snapshot.state.analyzer.known_reading(part).path for part in (words[end][0], words[end][1:]))
            yield Equivalent(range(end, end + 1), tuple(apart), Kind.RESPACED)


def _groupings(
    snapshot: Snapshot, before: tuple[Path, ...], rest: str, holders: Ints | None = None
) -> Iterator[tuple[Path, ...]]:
    """Each way in which some document goes on from the groups `before` to write the `rest` of the digits.

    Where there are several groups before, `holders` are the documents that have them.
    """
    heads = list(dict.fromkeys([*(rest[:size] for size in _GROUP), rest]))
    snapshot.lists.fetch(heads, SHORT_LIST)
    for head in heads:
        if not snapshot.lists[head].doc_freq:
            continue
        groups = (*before, at_one_position((head,)))
        found = matching(snapshot, PhraseMatch(groups, None), holders) if before else None
        if found is None or len(found):
            yield from [groups] if head == rest else _groupings(snapshot, groups, rest[len(head) :], found)
