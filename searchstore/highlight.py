"""Snippets: the passage of a document's original text that best shows why it matched."""

import dataclasses
import html
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, override

from searchstore.analysis import Analyzer, Token
from searchstore.analysis.paths import Path, walk
from searchstore.documents import FILE_NAME, HEADINGS, Document, flatten
from searchstore.fields import FieldRules

SNIPPET_CHARACTERS = 200
SECTION_CHARACTERS = 20_000
"""A longer text is skimmed for its best section of about this size, and only that one is analyzed."""

_SPACE = re.compile(r"\s")
_NO_SPACE = re.compile(r"\S")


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

    def as_json(self) -> dict[str, Any]:
        return {**vars(self), "html": self.html}

    @override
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


@dataclass(frozen=True)
class Highlighter:
    analyzer: Analyzer
    rules: FieldRules
    terms: Mapping[str, Wanted]
    phrases: Sequence[Sequence[Path]] = ()
    quoted_terms: Collection[str] = ()
    """Those that are marked only where they stand in one of the phrases."""
    _analyzed: set[str] = dataclasses.field(default_factory=set)
    _slots_by_lexeme: dict[str, set[int]] = dataclasses.field(default_factory=dict)
    """Of the lexemes that have been analyzed, those that hold a term."""

    def snippet(self, document: Document, size: int, field: str | None, first_line: int) -> Snippet:
        texts = (self.rules if field is None else FieldRules({field: 1})).texts(flatten(document))
        texts = [(key, text) for key, text in texts if key == field or key not in (FILE_NAME, HEADINGS)]
        found = [self._best_in(key, text, size) for key, text in texts if field in (None, key)]
        # Where a title and a body match alike, the body tells more.
        best = max(found, key=lambda each: (each.rank[0], min(len(each.text), size), each.rank), default=None)
        return best.snippet(size, first_line) if best else Snippet("", [])

    def marks(self, document: Document, size: int) -> dict[str, list[Snippet]]:
        """A snippet of each searched value that holds a word of the query, by its key."""
        marked: dict[str, list[Snippet]] = {}
        for key, text in self.rules.texts(flatten(document)):
            best = self._best_in(key, text, size)
            if best.marks:
                marked.setdefault(key, []).append(best.snippet(size, 1))
        return marked

    def _best_in(self, key: str, text: str, size: int) -> _Found:
        start, end = self._best_section(text) if len(text) > max(size, SECTION_CHARACTERS) else (0, len(text))
        marks = self._marks(key, text[start:end], start, whole=end - start == len(text)) if self.terms else []
        return _Found(key, text, marks, *_best_window(marks, size))

    def _best_section(self, text: str) -> tuple[int, int]:
        """The section that holds the most words of the query. The first that holds them all ends the search."""
        analyzer = self.analyzer
        every_slot = {wanted.slot for wanted in self.terms.values()}
        best = (0, SECTION_CHARACTERS)
        most = 0
        start = 0
        while start < len(text) and most < len(every_slot):
            space = _SPACE.search(text, start + SECTION_CHARACTERS, start + 2 * SECTION_CHARACTERS)
            end = space.start() if space else min(len(text), start + 2 * SECTION_CHARACTERS)
            held = self._slots_in(text[start:end])
            if len(held) > most and (not self.phrases or self._in_phrases([*analyzer.analyze(text[start:end])])):
                best = (start, end)
                most = len(held)
            start = end
        return best

    def _slots_in(self, text: str) -> set[int]:
        """The slots whose terms a text holds. Each distinct lexeme is analyzed once for all the hits."""
        lexemes = set(self.analyzer.lexemes(text).decode().split(" "))
        new = [*lexemes - self._analyzed]
        plain_terms, _ = self.analyzer.plain_each(new)
        for lexeme, plain in zip(new, plain_terms, strict=True):
            for term in [plain] if plain else [token.term for token in self.analyzer.analyze(lexeme)]:
                if term in self.terms:
                    self._slots_by_lexeme.setdefault(lexeme, set()).add(self.terms[term].slot)
        self._analyzed.update(new)
        return {
            slot for lexeme in lexemes.intersection(self._slots_by_lexeme) for slot in self._slots_by_lexeme[lexeme]
        }

    def _marks(self, field: str, text: str, offset: int, whole: bool) -> list[_Mark]:
        marks = []
        in_phrases = self._in_phrases([*self.analyzer.analyze(text)]) if self.phrases else ()
        quoted = self.quoted_terms if whole or in_phrases else ()  # A phrase may be longer than a section.
        terms = self.terms
        tokens_of = self.analyzer.known_tokens
        for match in self.analyzer.find(text):
            for token in tokens_of(match[0]):
                wanted = terms.get(token.term)
                if wanted and (wanted.fields is None or field in wanted.fields):
                    start = match.start() + token.start
                    if token.term not in quoted or start in in_phrases:
                        marks.append(_Mark(offset + start, offset + match.start() + token.end, wanted))
        return marks

    def _in_phrases(self, tokens: list[Token]) -> set[int]:
        """The offsets of the tokens that stand in one of the phrases."""
        spans: dict[str, set[tuple[int, int]]] = {}
        for token in tokens:
            spans.setdefault(token.term, set()).add((token.position, token.position + token.width))

        def step(reached: dict[int, int] | None, terms: tuple[str, ...]) -> dict[int, int]:
            """Each stretch of text so far, as its start by its end."""
            shared = set.intersection(*(spans.get(term, set()) for term in terms))
            return {
                end: start if reached is None else reached[start]
                for start, end in shared
                if reached is None or start in reached
            }

        positions: set[int] = set()
        for words in self.phrases:
            reached = None
            for word in words:
                reached = walk(
                    word, reached, step, lambda routes: {end: start for each in routes for end, start in each.items()}
                )
            positions.update(position for end, start in (reached or {}).items() for position in range(start, end))
        return {token.start for token in tokens if token.position in positions}


class _Found(NamedTuple):
    """The best stretch of one value."""

    key: str
    text: str
    marks: list[_Mark]
    rank: tuple[float, int]
    window: tuple[int, int]

    def snippet(self, size: int, first_line: int) -> Snippet:
        text = self.text
        start, end = _widened(text, self.window, size)
        spans = [(mark.start - start, mark.end - start) for mark in self.marks if start <= mark.start < mark.end <= end]
        line = first_line + text.count("\n", 0, max(start, self.window[0]))
        cut = bool(_NO_SPACE.search(text, 0, start)), bool(_NO_SPACE.search(text, end))
        return Snippet(text[start:end], _merged(spans), self.key, start, line, cut)


def _best_window(marks: list[_Mark], size: int) -> tuple[tuple[float, int], tuple[int, int]]:
    """The stretch with the most valuable set of query words and, among those, the shortest."""
    best = (0.0, 0)
    window = (0, 0)
    weights = {mark.wanted.slot: round(mark.wanted.weight * 1000) + 1 for mark in marks}
    inside = dict.fromkeys(weights, 0)
    value = first = 0
    for last, mark in enumerate(marks):
        inside[mark.wanted.slot] += 1
        value += weights[mark.wanted.slot] * (inside[mark.wanted.slot] == 1)
        while first < last and (mark.end - marks[first].start > size or inside[marks[first].wanted.slot] > 1):
            slot = marks[first].wanted.slot
            inside[slot] -= 1
            value -= weights[slot] * (inside[slot] == 0)
            first += 1
        rank = (value, marks[first].start - mark.end)
        if rank > best:
            best = rank
            window = (marks[first].start, mark.end)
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
