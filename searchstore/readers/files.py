"""Chooses the reader for a file, and gives every document an id."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from searchstore.documents import FILE, Document
from searchstore.errors import InputError
from searchstore.readers import mail, markdown, office, prose, records, tables, typed_tables
from searchstore.readers.ids import content_id, id_key, with_id
from searchstore.readers.source import BadRow, Entry, ReadOptions, Source, open_source, uncompressed
from searchstore.readers.tally import tally


def read_any(source: Source) -> Document | None:
    """Any file as one document, or None if it is binary."""
    kind = format_of(source.name)
    if kind not in _ONE and _is_binary(source.binary().read(8192)):
        return None
    return _ONE.get(kind or "", prose.read_text)(source)


_MANY: dict[str, Callable[[Source], Iterator[Entry]]] = {
    "jsonl": records.read_json_lines,
    "json": records.read_json,
    "csv": tables.read_csv,
    "tsv": tables.read_csv,
    "xlsx": typed_tables.read_xlsx,
    "parquet": typed_tables.read_parquet,
    "lines": records.read_lines,
    "trec": records.read_trec,
    "mbox": partial(mail.read_messages, read_any),
}
_ONE: dict[str, Callable[[Source], Document]] = {
    "text": prose.read_text,
    "markdown": markdown.read_markdown,
    "html": prose.read_html,
    "pdf": office.read_pdf,
    "pptx": office.read_pptx,
    "hwpx": office.read_hwpx,
    "eml": partial(mail.read_message, read_any),
    "mbox": partial(mail.read_mailbox, read_any),
    **{kind: partial(office.read_other, kind) for kind in office.MEDIA_TYPES},
}
FORMATS = tuple({**_MANY, **_ONE})

_SUFFIXES = {
    "ndjson": "jsonl",
    "tab": "tsv",
    "xlsm": "xlsx",
    "docm": "docx",
    "mbx": "mbox",
    "txt": "text",
    "md": "markdown",
    "mdx": "markdown",
    "htm": "html",
}
_ARRAY_OR_PRETTY = re.compile(rb'\[\s*[{\]]|\{[ \t\r]*\n\s*"')
_REPEATS_NAMED = 5
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Row(NamedTuple):
    place: str
    document: Document | InputError


def read_documents(path: str | Path, **options: Any) -> Iterator[Document]:
    """The documents of a file, each with an id. `options` are those of ReadOptions."""
    for _, document in read_rows(path, ReadOptions.of(options)):
        if isinstance(document, InputError):
            raise document
        yield document


def read_rows(path: str | Path, options: ReadOptions) -> Iterator[Row]:
    """A row that is bad comes as its error, and reading goes on. A file that is bad raises."""
    with open_source(path, options) as source:
        kind = options.format or _format(source)
        if kind not in FORMATS:
            raise InputError(f"unknown format {kind!r}; choose from {', '.join(FORMATS)}")
        layout = options.layout
        layout.format = kind
        layout.size = source.size
        if kind in _MANY:
            yield from identified(source.name, options, _MANY[kind](source), layout.home or str(source.path or ""))
            return
        document = _ONE[kind](source)
        if source.path:
            where = located(source.path, source.path.name, kind, source.path.stat())
        else:
            document.pop(FILE, None)
            where = {"id": content_id("", document)}
        yield Row(source.name, at_place(where, document))


def read_whole(path: Path, options: ReadOptions) -> Document | None:
    with open_source(path, options) as source:
        return read_any(source)


def at_place(place: Document, document: Document) -> Document:
    """A reader's document with the keys that say which file it is. The reader may add to `_file`."""
    return place | document | ({FILE: place[FILE] | document.get(FILE, {})} if FILE in place else {})


def located(path: str | Path, name: str, kind: str | None, state: os.stat_result) -> Document:
    """The keys that say which file a document is. `name` is its path within a synced folder."""
    name = unicodedata.normalize("NFC", file_id(name))
    described = {"name": name, "stem": uncompressed(name).stem, "format": kind if kind in _ONE else "text"}
    described["modified"] = (_EPOCH + timedelta(seconds=int(state.st_mtime))).isoformat()
    return {"id": file_id(path), "path": file_id(path), FILE: described}


def file_id(path: str | Path) -> str:
    return str(path).replace(os.sep, "/").encode(errors="backslashreplace").decode()


def _is_binary(head: bytes) -> bool:
    """PostScript counts too. It is ASCII, but its words are lost among the commands that draw them."""
    if head.startswith(b"%!PS"):
        return True
    return not head.startswith((b"\xff\xfe", b"\xfe\xff")) and bool(re.search(rb"[\x00-\x06\x0e-\x19]", head))


def format_of(name: str) -> str | None:
    """The format that a file's name gives."""
    suffix = uncompressed(name).suffix.lower().removeprefix(".")
    return suffix if suffix in FORMATS else _SUFFIXES.get(suffix)


def _format(source: Source) -> str:
    named = format_of(source.name)
    raw = source.binary().read(8192)
    head = raw.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if named in (None, "text") and head[:5].upper() == b"<DOC>":
        return "trec"
    if named in (None, "jsonl", "json"):
        if _ARRAY_OR_PRETTY.match(head):
            return "json"
        if re.match(rb"\{.*\}\s*\n\s*\{", head) or (not named and head.startswith(b'{"')):
            return "jsonl"
    if not named and (usual := source.options.layout.format or (source.path is None and "jsonl")):
        return usual
    if not named and _is_binary(raw):
        raise InputError(f"{source.name}: this kind of file cannot be read; the formats are {', '.join(FORMATS)}")
    return named or "text"


def identified(name: str, options: ReadOptions, entries: Iterator[Entry], home: str) -> Iterator[Row]:
    """Give each row its id. One that has none gets one from its content and its `home`."""
    named = options.id
    prefix = options.id_prefix
    id_keys = options.layout.id_keys
    repeats = unnamed = 0
    with tally() as times_seen:
        for place, document in entries:
            if isinstance(document, InputError):
                if isinstance(document, BadRow) and document.id:
                    document.id = prefix + document.id
            elif (key := id_key(document, named)) and document[key] is not None:
                id_keys.add(key)
                document = with_id(document, key, prefix)
                if times_seen(str(document["id"])) > 1:
                    repeats += 1
                    if repeats <= _REPEATS_NAMED:
                        options.tell_dropped(
                            f"{place}: the id '{document['id']}' is repeated; the last document with it is kept"
                        )
            elif named:
                keys = ", ".join(document)[:200]
                document = InputError(f"{place}: there is no id under {named!r}; the keys are {keys}")
            else:
                id_keys.add(None)
                unnamed += 1
                id_ = prefix + content_id(home, document)
                times = times_seen(id_)
                document = {"id": "", **document} | {"id": id_ if times == 1 else f"{id_}-{times}"}
            yield Row(place, document)
    if unnamed and options.layout.format != "lines":
        options.note(f"{name}: rows with no id ({unnamed:,}) are added anew once edited; --id names a key to go by")
    if repeats > _REPEATS_NAMED:
        options.tell_dropped(f"{name}: {repeats:,} ids are repeated in all")
