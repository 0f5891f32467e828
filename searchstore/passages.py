"""Splits long documents into passages, at the largest natural break that fits."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from searchstore.documents import PASSAGE, Record, record
from searchstore.errors import SettingsError

_BREAKS = [
    re.compile(pattern)
    for pattern in (
        r"\n(?=#{1,6}[ \t]|[^\n]{1,200}\n(?:={3,}|-{3,})[ \t\r]*\n)",  # before a heading
        r"\n[ \t\r\f]*\n",  # between paragraphs
        r"[.!?][\"'”’)]?\s|[。！？]",  # after a sentence
        r"\n",
        r"\s",
    )
]
_HEADING = re.compile(r"\s*#{1,6}[ \t][^\n]*\s*")


def prepare(document: Mapping[str, Any], chunk: int | None) -> tuple[str, list[Record]]:
    """A document's id, and what is stored for it: itself, or with `chunk` its passages."""
    whole = record(document)
    if not chunk or whole.source is not None:
        return whole.key, [whole]
    strings = {key: value for key, value in whole.document.items() if isinstance(value, str) and key != "id"}
    field = "text" if "text" in strings else max(strings, key=lambda key: len(strings[key]), default=None)
    text = strings[field] if field else ""
    spans = list(split(text, chunk)) if len(text) > chunk else []
    records, line, at = [], 1, 0
    for number, (start, end) in enumerate(spans or [(0, len(text))], 1):
        line, at = line + text.count("\n", at, start), start
        passage = {**whole.document, PASSAGE: {"source": whole.key, "start": start, "end": end, "line": line}}
        if field and spans:
            passage |= {"id": f"{whole.key}#{number}", field: text[start:end]}
        records.append(record(passage))
    return whole.key, records


def check_chunk(chunk: object) -> None:
    if chunk is not None and (not isinstance(chunk, int) or chunk < 0):
        raise SettingsError(f"chunk is a number of characters, or 0 for whole documents; not {chunk!r}")


def split(text: str, size: int) -> Iterator[tuple[int, int]]:
    """Spans of at most `size` characters that leave out only white space."""
    for start, end in _split(text, 0, len(text), size, 0):
        piece = text[start:end]
        if stripped := piece.strip():
            start += len(piece) - len(piece.lstrip())
            yield start, start + len(stripped)


def _split(text: str, start: int, end: int, size: int, level: int) -> Iterator[tuple[int, int]]:
    if level == len(_BREAKS):
        yield from ((at, min(at + size, end)) for at in range(start, end, size))
        return
    fits = start  # text[start:fits] is waiting to become a passage.
    for cut in (*(match.end() for match in _BREAKS[level].finditer(text, start, end)), end):
        # Sections are not packed together, and a heading is not parted from what follows it.
        if (cut - start > size or level == 0) and fits > start and not _HEADING.fullmatch(text, start, fits):
            yield start, fits
            start = fits
        if cut - start > size:
            yield from _split(text, start, cut, size, level + 1)
            start = cut
        fits = cut
    yield start, end
