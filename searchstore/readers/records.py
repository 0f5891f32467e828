"""Files of many documents that are no tables: JSON Lines, JSON arrays, TREC and logs."""

import html
import json
import re
from collections.abc import Iterator
from typing import Any

from searchstore.errors import InputError
from searchstore.readers.dates import iso_date
from searchstore.readers.source import LINE_CHARACTERS, Entry, Source

_DECODER = json.JSONDecoder()
_BETWEEN = re.compile(r"[\s,]*")
_TREC_ID = re.compile(r"<DOCNO>(.*?)</DOCNO>", re.DOTALL | re.IGNORECASE)
_TREC_TITLE = re.compile(r"<(TITLE|HEADLINE|HEAD|HL)>(.{0,2000}?)</\1>", re.DOTALL | re.IGNORECASE)
_TREC_EDGE = re.compile(r"(</?DOC>)", re.IGNORECASE)
_TAG = re.compile(r"</?[A-Za-z!][^<>]*>")


def read_json_lines(source: Source) -> Iterator[Entry]:
    for number, line in enumerate(source.lines(), 1):
        if line := line.strip("\ufeff\x1a \t\r\n"):
            place = f"{source.name}:{number}"
            try:
                yield place, source.undecodable(line, place) or _object(source, _DECODER.decode(line), place)
            except (ValueError, RecursionError) as error:
                yield place, _invalid(place, error)


def read_lines(source: Source) -> Iterator[Entry]:
    """A log, with a document for each line."""
    for number, line in enumerate(source.lines(), 1):
        if text := line.replace("\0", "").strip():
            place = f"{source.name}:{number}"
            yield place, source.undecodable(line, place) or {"text": text, "line": number}


def read_json(source: Source) -> Iterator[Entry]:
    """The objects in an array, or one after another. Only one is in memory at a time."""
    with source.text() as stream:
        buffer = ""
        at = 0
        line = 1
        inside = False
        ended = False
        while True:
            start = _BETWEEN.match(buffer, at).end()  # type: ignore[union-attr]
            line = line + buffer.count("\n", at, start)
            at = start
            if buffer.startswith("]" if inside else "[", at):
                at = at + 1
                inside = not inside
                continue
            if ended and at == len(buffer) and not inside:
                return
            place = f"{source.name}:{line}"
            try:
                value, end = _DECODER.raw_decode(buffer, at)
            except (ValueError, RecursionError) as error:
                # The buffer may just end too early. That shows near its end, or as an open string.
                position = getattr(error, "pos", None)
                if ended or position is None or (position < len(buffer) - 16 and "Unterminated" not in str(error)):
                    raise _invalid(f"{source.name}:{line + buffer.count(chr(10), at, position or at)}", error) from None
                if len(buffer) - at > LINE_CHARACTERS:
                    raise InputError(
                        f"{place}: the document passes the limit of {LINE_CHARACTERS:,} characters"
                    ) from None
                more = stream.read(max(1 << 16, len(buffer) - at))
                buffer = buffer[at:] + more
                at = 0
                ended = not more
                continue
            yield place, source.undecodable(buffer[at:end], place) or _object(source, value, place)
            line = line + buffer.count("\n", at, end)
            at = end


def _with_iso_dates(value: Any, order: str) -> Any:
    if isinstance(value, dict):
        return {key: each if key == "id" else _with_iso_dates(each, order) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_iso_dates(each, order) for each in value]
    return (isinstance(value, str) and (iso_date(order, value) or iso_date("ymd", value))) or value


def _object(source: Source, value: object, place: str) -> dict[str, object] | InputError:
    if isinstance(value, dict):
        return dict(_with_iso_dates(value, source.options.dates)) if source.options.dates in ("dmy", "mdy") else value
    return InputError(f"{place}: a document must be a JSON object, not {type(value).__name__}")


def _invalid(place: str, error: Exception) -> InputError:
    cause = "it is nested too deeply" if isinstance(error, RecursionError) else getattr(error, "msg", error)
    return InputError(f"{place}: not valid JSON: {cause}")


def read_trec(source: Source) -> Iterator[Entry]:
    place = ""
    size = 0
    parts: list[str] = []
    for number, line in enumerate(source.lines(), 1):
        for part in _TREC_EDGE.split(line):
            edge = part.upper() if len(part) < 7 else ""
            if edge == "<DOC>":
                if place:
                    yield place, InputError(f"{place}: this <DOC> has no </DOC>")
                place = f"{source.name}:{number}"
                parts = []
                size = 0
            elif edge == "</DOC>":
                place = place or f"{source.name}:{number}"
                body = "".join(parts)
                yield place, source.undecodable(body, place) or _trec_document(body, place)
                place = ""
                parts = []
            elif place:
                parts.append(part)
                size = size + len(part)
                if size > LINE_CHARACTERS:
                    raise InputError(f"{place}: the document passes the limit of {LINE_CHARACTERS:,} characters")
    if place:
        yield place, InputError(f"{place}: this <DOC> has no </DOC>")


def _trec_document(body: str, place: str) -> dict[str, object] | InputError:
    def plain(markup: str) -> str:
        return " ".join(html.unescape(_TAG.sub(" ", markup)).split())

    id_ = _TREC_ID.search(body)
    if not id_:
        return InputError(f"{place}: this <DOC> has no <DOCNO>")
    body = body.replace(id_[0], " ", 1)
    if title := _TREC_TITLE.search(body):
        return {"id": id_[1].strip(), "title": plain(title[2]), "text": plain(body.replace(title[0], " ", 1))}
    return {"id": id_[1].strip(), "text": plain(body)}
