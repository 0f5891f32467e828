"""A word as a small graph, which a phrase is matched along.

Its nodes are the positions between its parts, and each edge is the terms that span from one node to another. So
`wi-fi` can go by `wi` and then `fi`, or by `wifi`.
"""

from collections.abc import Callable

from searchstore.analysis.analyzer import Token

type Path = tuple[Token, ...]
type Edge = tuple[int, int, tuple[str, ...]]
"""Its start, its end and its terms."""


def edges(word: Path) -> tuple[Edge, ...]:
    if len(word) == 1:
        term, position, width = word[0][:3]
        return ((position, position + width, (term,)),)
    terms: dict[tuple[int, int], list[str]] = {}
    for token in word:
        terms.setdefault((token.position, token.position + token.width), []).append(token.term)
    return tuple([(start, end, tuple(each)) for (start, end), each in sorted(terms.items())])


def walk[T](
    word: Path, here: T | None, step: Callable[[T | None, tuple[str, ...]], T], merge: Callable[[list[T]], T]
) -> T:
    """Carry a value from the first node to the last, along every route."""
    if len(word) == 1:
        return step(here, (word[0].term,))
    arrivals: dict[int, list[T]] = {}
    node = 0
    for start, end, terms in edges(word):
        if start != node:
            node = start
            here = merge(arrivals.pop(start))
        arrivals.setdefault(end, []).append(step(here, terms))
    return merge(arrivals[max(arrivals)])


def at_one_position(terms: tuple[str, ...]) -> Path:
    return tuple(Token(term, 0, 1, 0, 0, "") for term in terms)
