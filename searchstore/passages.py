"""Splits long documents into passages, at the largest natural break that fits."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import orjson

from searchstore import limits
from searchstore.documents import PASSAGE, Document, Record, as_scalar, record
from searchstore.errors import DocumentError, SettingsError
from searchstore.tables import is_long

_LARGE_BYTES = 2_000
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
    rest = {key: value for key, value in whole.document.items() if key != field}
    shared = _shared(whole.key, rest) if spans[1:] else rest
    records, line, at = [], 1, 0
    for number, (start, end) in enumerate(spans or [(0, len(text))], 1):
        line, at = line + text.count("\n", at, start), start
        passage = dict(whole.document) if number == 1 else {"id": "", **({field: ""} if field else {}), **shared}
        passage[PASSAGE] = {"source": whole.key, "start": start, "end": end, "line": line}
        if field and spans:
            passage |= {"id": f"{whole.key}#{number}", field: text[start:end]}
        records.append(record(passage))
    return whole.key, records


def _shared(key: str, rest: Document) -> Document:
    """What every passage repeats of its source. The first passage alone keeps the large values."""
    shared = _without_large(rest)
    if _size(shared) > limits.SHARED_BYTES:
        raise DocumentError(
            f"document {key!r}: each of its passages would repeat {_size(shared):,} bytes of its other keys, and the "
            f"limit is {limits.SHARED_BYTES:,}; add it whole, or with less beside its text"
        )
    return shared


def _without_large(members: Document) -> Document:
    """A long list of short values stays, since it may be tags or readers, which a filter must find on every passage."""
    return {
        name: _without_large(value) if isinstance(value, dict) else value
        for name, value in members.items()
        if isinstance(value, dict) or _size(value) <= _LARGE_BYTES or _is_list_of_labels(value)
    }


def _is_list_of_labels(value: object) -> bool:
    return isinstance(value, list | tuple) and not any(
        isinstance(item, float) or (isinstance(item, str) and is_long(item)) or _size(item) > _LARGE_BYTES
        for item in value
    )


def _size(value: object) -> int:
    return len(orjson.dumps(value, default=as_scalar))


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
