"""Splits long documents into passages, at the largest natural break that fits."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from searchstore import limits
from searchstore.documents import (
    FILE,
    LARGE_BYTES,
    PAGE_BREAK,
    PASSAGE,
    VECTOR,
    Document,
    Record,
    own_vector,
    record,
    size_of,
)
from searchstore.errors import DocumentError, SettingsError
from searchstore.headings import Heading, headings_of
from searchstore.tables import is_long

_HEADING_CHARACTERS = 200
_BREAKS = [
    re.compile(pattern)
    for pattern in (
        r"\n[ \t\r\f]*\n",  # between paragraphs
        r"[.!?][\"'”’)]?\s|[。！？]",  # after a sentence
        r"\n",
        r"\s",
    )
]
_WITHOUT_HEADINGS = ("text", "html", "pdf", "pptx", "xlsx", "hwp", "hwpx", "rtf", "eml", "mbox", "msg", "doc")
"""In a file of these formats, a line that begins with # is no heading."""


def prepare(document: Mapping[str, Any], chunk: int | None) -> tuple[str, list[Record]]:
    """A document's id, and what is stored for it: itself, or with `chunk` its passages."""
    whole = record(document)
    if VECTOR in whole.document:
        refuse_bad_vector(whole)
    if not chunk or whole.source is not None:
        return whole.key, [whole]
    field = cut_key(whole.document)
    text = whole.document[field] if field else ""
    is_plain = next(iter(whole.values.get(f"{FILE}.format", ())), None) in _WITHOUT_HEADINGS
    headings = [] if is_plain or len(text) <= chunk else headings_of(text)
    spans = list(split(text, chunk, headings)) if len(text) > chunk else []
    rest = {key: value for key, value in whole.document.items() if key != field}
    shared = _shared(whole.key, rest) if spans[1:] else rest
    records = []
    line = 1
    page = 1
    at = 0
    outline = _Outline(headings)
    for number, (start, end) in enumerate(spans or [(0, len(text))], 1):
        line = line + text.count("\n", at, start)
        page = page + text.count(PAGE_BREAK, at, start)
        at = start
        passage = dict(whole.document) if number == 1 else {"id": "", **({field: ""} if field else {}), **shared}
        passage[PASSAGE] = {"source": whole.key, "start": start, "end": end, "line": line}
        passage[PASSAGE] |= {"page": page} if page > 1 else {}
        passage[PASSAGE] |= {"headings": above} if (above := outline.above(start)) else {}
        if field and spans:
            passage |= {"id": f"{whole.key}#{number}", field: text[start:end]}
        records.append(record(passage))
    return whole.key, records


def refuse_bad_vector(given: Record) -> None:
    if given.document[VECTOR] is not None and not own_vector(given.document):
        raise DocumentError(f"document {given.key!r}: {VECTOR} must be a list of finite numbers")


def cut_key(document: Document) -> str | None:
    """The key whose string is, or was, cut into passages."""
    sizes = {key: len(value) for key, value in document.items() if isinstance(value, str) and key != "id"}
    if "text" in sizes:
        return "text"
    passage = document.get(PASSAGE)
    size = passage.get("end", 0) - passage.get("start", 0) if isinstance(passage, dict) else None
    return max(sizes, key=lambda key: (sizes[key] == size, sizes[key]), default=None)


class _Outline:
    """The headings in force at ever later places of a text."""

    def __init__(self, headings: list[Heading]) -> None:
        self._coming = headings[::-1]
        self._open = list[Heading]()

    def above(self, start: int) -> list[str]:
        """A heading with which the passage itself begins is not above it, but ends the section before."""
        while self._coming and self._coming[-1].start <= start:
            heading = self._coming.pop()
            self._open = [*(each for each in self._open if each.level < heading.level), heading]
        return [each.text[:_HEADING_CHARACTERS] for each in self._open if each.end <= start and each.text]


def _shared(key: str, rest: Document) -> Document:
    """What every passage repeats of its source. The first passage alone keeps the large values."""
    shared = _without_large(rest)
    if size_of(shared) > limits.SHARED_BYTES:
        raise DocumentError(
            f"document {key!r}: each of its passages would repeat {size_of(shared):,} bytes of its other keys, and the "
            f"limit is {limits.SHARED_BYTES:,}; add it whole, or with less beside its text"
        )
    return shared


def _without_large(members: Document) -> Document:
    """A long list of short values stays, since it may be tags or readers, which a filter must find on every passage."""
    return {
        name: _without_large(value) if isinstance(value, dict) else value
        for name, value in members.items()
        if isinstance(value, dict) or size_of(value) <= LARGE_BYTES or _is_list_of_labels(value)
    }


def _is_list_of_labels(value: object) -> bool:
    return isinstance(value, list | tuple) and not any(
        isinstance(item, float) or (isinstance(item, str) and is_long(item)) or size_of(item) > LARGE_BYTES
        for item in value
    )


def check_chunk(chunk: object) -> None:
    if chunk is not None and (not isinstance(chunk, int) or chunk < 0):
        raise SettingsError(f"chunk is a number of characters, or 0 for whole documents; not {chunk!r}")


def split(text: str, size: int, headings: Sequence[Heading] = ()) -> Iterator[tuple[int, int]]:
    """Spans of at most `size` characters that leave out only white space. Each section and each page begins one."""
    cuts = {*(each.start for each in headings), *(match.end() for match in re.finditer(PAGE_BREAK, text)), len(text)}
    ends = {each.start: each.end for each in headings}
    begin = previous = 0
    for cut in sorted(cuts):
        body = ends.get(previous, previous)
        previous = cut
        if text[body:cut].strip() or cut == len(text):  # A heading is not parted from what follows it.
            for start, end in _split(text, begin, cut, size, 0, body):
                if stripped := (piece := text[start:end]).strip():
                    start += len(piece) - len(piece.lstrip())
                    yield start, start + len(stripped)
            begin = cut


def _split(text: str, start: int, end: int, size: int, level: int, body: int) -> Iterator[tuple[int, int]]:
    """What lies before `body` is a heading."""
    if level == len(_BREAKS):
        yield from ((at, min(at + size, end)) for at in range(start, end, size))
        return
    fits = start  # text[start:fits] is waiting to become a passage.
    for cut in (*(match.end() for match in _BREAKS[level].finditer(text, start, end)), end):
        if cut - start > size and text[max(start, body) : fits].strip():
            yield start, fits
            start = fits
        if cut - start > size:
            yield from _split(text, start, cut, size, level + 1, body if level < len(_BREAKS) - 2 else 0)
            start = cut
        fits = cut
    yield start, end
