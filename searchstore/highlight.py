"""Snippets: the passage of a document's original text that best shows why it matched."""

import html
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from searchstore.analysis import Analyzer
from searchstore.documents import Document, flatten, searched_texts

SNIPPET_CHARACTERS = 200


@dataclass(frozen=True)
class Snippet:
    text: str
    spans: list[tuple[int, int]]
    """Where the matching words are in `text`."""
    field: str | None = None
    start: int = 0
    """Where `text` begins in the field."""
    line: int = 1
    """The line of the first matching word in the field or, for a passage, in its source."""
    cut: tuple[bool, bool] = (False, False)
    """Whether the field goes on before `text`, and after it."""

    def parts(self) -> Iterator[tuple[str, bool]]:
        """The text in pieces, each with whether it is marked."""
        at = 0
        for start, end in self.spans:
            yield self.text[at:start], False
            yield self.text[start:end], True
            at = end
        yield self.text[at:], False

    @property
    def html(self) -> str:
        return "".join(
            f"<mark>{html.escape(text)}</mark>" if mark else html.escape(text) for text, mark in self.parts()
        )

    def __str__(self) -> str:
        return self.text


class Wanted(NamedTuple):
    """What a term is worth to a passage. Terms of one `slot` stand for the same query word and count once."""

    slot: int
    weight: float
    fields: Collection[str] | None


class _Mark(NamedTuple):
    start: int
    end: int
    wanted: Wanted


class Highlighter:
    def __init__(self, analyzer: Analyzer, declared: Mapping[str, float] | None, terms: Mapping[str, Wanted]) -> None:
        self._analyzer = analyzer
        self._declared = declared
        self._terms = terms

    def snippet(self, document: Document, size: int, field: str | None, first_line: int) -> Snippet:
        texts = searched_texts(document, flatten(document), self._declared if field is None else {field: 1})
        options = []
        for name, text in texts:
            marks = self._marks(name, text)
            options.append((*_best_window(marks, size), name, text, marks))
        if not options:
            return Snippet("", [])
        # Where a title and a body match alike, the body tells more.
        _, window, name, text, marks = max(options, key=lambda each: (each[0][0], min(len(each[3]), size), each[0]))
        start, end = _widened(text, window, size)
        spans = _merged(
            [(mark.start - start, mark.end - start) for mark in marks if start <= mark.start < mark.end <= end]
        )
        line = first_line + text.count("\n", 0, max(start, window[0]))
        return Snippet(
            text[start:end], spans, name, start, line, (bool(text[:start].strip()), bool(text[end:].strip()))
        )

    def _marks(self, field: str, text: str) -> list[_Mark]:
        marks, terms, tokens = [], self._terms, self._analyzer.known_tokens
        for match in self._analyzer.find(text) if terms else ():
            for token in tokens(match[0]):
                if (wanted := terms.get(token.term)) and (wanted.fields is None or field in wanted.fields):
                    marks.append(_Mark(match.start() + token.start, match.start() + token.end, wanted))
        return marks


def _best_window(marks: list[_Mark], size: int) -> tuple[tuple[float, int], tuple[int, int]]:
    """The stretch with the most valuable set of query words and, among those, the shortest."""
    best, window = (0.0, 0), (0, 0)
    inside: Counter[int] = Counter()
    weights = {mark.wanted.slot: round(mark.wanted.weight * 1000) + 1 for mark in marks}
    value = first = 0
    for last, mark in enumerate(marks):
        inside[mark.wanted.slot] += 1
        value += weights[mark.wanted.slot] * (inside[mark.wanted.slot] == 1)
        while first < last and (mark.end - marks[first].start > size or inside[marks[first].wanted.slot] > 1):
            slot = marks[first].wanted.slot
            inside[slot] -= 1
            value -= weights[slot] * (inside[slot] == 0)
            first += 1
        if (rank := (value, marks[first].start - mark.end)) > best:
            best, window = rank, (marks[first].start, mark.end)
    return best, window


def _widened(text: str, window: tuple[int, int], size: int) -> tuple[int, int]:
    """The window with context around it. It begins at a sentence if one is near, and cuts no word if it can help it."""
    first, last = window
    room = max(0, size - (last - first))
    start = max(0, min(first - room // 3, len(text) - size, first))
    if start:
        sentence = max(text.rfind(ending, max(0, first - room), first) + len(ending) for ending in (". ", "\n", "。"))
        start = sentence if sentence > max(1, first - room) else text.find(" ", start - 1, first) + 1 or start
    end = max(last, min(len(text), start + size))
    if end < len(text):
        space = max(text.rfind(" ", last, end + 1), text.rfind("\n", last, end + 1))
        end = space if space > start else end
    passage = text[start:end]
    return start + len(passage) - len(passage.lstrip()), max(start + len(passage.rstrip()), last)


def _merged(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
