"""Hits as one text for a language model."""

from collections.abc import Sequence
from typing import NamedTuple

_GAP = "\n\n"


class Excerpt(NamedTuple):
    source: str
    """The id of the document that it is from."""
    number: int
    """Which passage of the source it is."""
    label: str
    text: str


def as_prompt(hits: Sequence[Excerpt], neighbours: Sequence[Excerpt], characters: int) -> str:
    """The best hits that fit, and then the neighbours of those, with each run of passages under one label."""
    chosen: dict[tuple[str, int], Excerpt] = {}
    room = characters + len(_GAP)
    for excerpt, is_hit in [*((each, True) for each in hits), *((each, False) for each in neighbours)]:
        source, number = place = excerpt[:2]
        joins_a_run = (source, number - 1) in chosen or (source, number + 1) in chosen
        size = len(excerpt.text) + len(_GAP) + (len(excerpt.label) + len("[]\n") if is_hit else 0)
        if place not in chosen and size <= room and (is_hit or joins_a_run):
            chosen[place] = excerpt
            room -= size
    ranks = {source: rank for rank, source in enumerate(dict.fromkeys(source for source, _ in chosen))}
    labels = {excerpt[:2]: excerpt.label for excerpt in hits}
    runs: list[list[Excerpt]] = []
    for excerpt in sorted(chosen.values(), key=lambda each: (ranks[each.source], each.number)):
        if (excerpt.source, excerpt.number - 1) not in chosen:
            runs.append([])
        runs[-1].append(excerpt)
    named = ((next(labels[each[:2]] for each in run if each[:2] in labels), run) for run in runs)
    return _GAP.join(f"[{label}]\n" + _GAP.join(each.text for each in run) for label, run in named)
