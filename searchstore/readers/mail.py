"""Mail: one message with its attachments, or a mailbox of many."""

import email
import email.policy
import io
import re
from collections.abc import Callable, Iterator
from copy import replace
from datetime import UTC
from typing import Any

from searchstore import limits
from searchstore.documents import Document
from searchstore.errors import InputError
from searchstore.extras import extra
from searchstore.readers.office import as_document
from searchstore.readers.prose import read_html, read_text
from searchstore.readers.source import Entry, Layout, Source

type ReadFile = Callable[[Source], Document | None]
"""Reads an attachment as a file of its name would be, or gives None if its format is not supported."""

_SEPARATOR = re.compile(rb"From .* \w{3} \w{3} +\d\d? \d\d:\d\d")
"""The sender and a time as in `Thu Jan  7 09:30`, which RFC 4155 puts before each message."""
_ESCAPED_FROM = re.compile(rb">(?=>*From )")
_PEOPLE = ("from", "to", "cc")
_DEEPEST = 10


def read_message(read_file: ReadFile, source: Source) -> Document:
    return _document(read_file, source, source.all_bytes(limits.FILE_BYTES))


def read_messages(read_file: ReadFile, source: Source) -> Iterator[Entry]:
    """An mbox, with a document for each message. Its Message-ID is its id."""
    for line, data in _messages(source):
        place = f"{source.name}:{line}"
        try:
            document = _document(read_file, source, data)
            yield place, {"id": document.pop("message_id")} | document if "message_id" in document else document
        except InputError as error:
            yield place, InputError(f"{place}: {error}")


def read_mailbox(read_file: ReadFile, source: Source) -> Document:
    """An mbox in a synced folder, as one document with a page for each message."""
    documents = (_document(read_file, source, data) for _, data in _messages(source))
    pages = ("\n".join(filter(None, map(each.get, ("title", *_PEOPLE, "date", "text")))) for each in documents)
    return as_document(source, None, pages)


def _messages(source: Source) -> Iterator[tuple[int, bytes]]:
    """Each message with the line on which it begins. The standard library's reader needs a path, and so no pipe."""
    first = 1
    message = bytearray()
    for number, line in enumerate(_lines(source), 1):
        if _SEPARATOR.match(line):
            if message.strip():
                yield first, bytes(message)
            first = number
            message = bytearray()
        else:
            message += line[1:] if _ESCAPED_FROM.match(line) else line
        if len(message) > limits.FILE_BYTES:
            raise InputError(f"{source.name}:{first}: the message passes the limit of {limits.FILE_BYTES:,} bytes")
    if message.strip():
        yield first, bytes(message)


def _lines(source: Source) -> Iterator[bytes]:
    """Latin-1 keeps each byte as it is, and text mode knows every kind of line end."""
    stream = io.TextIOWrapper(source.binary(), "latin-1", newline="")
    try:
        while line := stream.readline(limits.FILE_BYTES):
            yield line.encode("latin-1")
    finally:
        if not stream.closed:
            stream.detach()


def _document(read_file: ReadFile, source: Source, data: bytes) -> Document:
    try:
        message = email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf"), policy=email.policy.default)
        text = "\n\n".join(filter(str.strip, _texts(read_file, source, message, 0)))
        headers = {name: _header(message, name) for name in ("subject", *_PEOPLE, "message-id")}
        sent = getattr(message["date"], "datetime", None)
    except (ValueError, LookupError, AttributeError, RecursionError) as error:
        raise InputError(f"{source.name}: not readable mail: {error}") from error
    document = as_document(source, None, [text])
    document["title"] = headers.pop("subject") or document["title"]
    headers["message_id"] = headers.pop("message-id").strip("<>")
    headers["date"] = sent.replace(tzinfo=sent.tzinfo or UTC).isoformat() if sent else ""
    return document | {name: value for name, value in headers.items() if value}


def _texts(read_file: ReadFile, source: Source, part: Any, depth: int) -> Iterator[str]:
    """What a reader of the message sees, in order: its body, and each attachment under its name."""
    kind = part.get_content_type()
    name = part.get_filename()
    if name:
        yield name
    if part.is_multipart():
        inner = part.get_payload()
        if kind == "multipart/alternative":
            shown = [[*_texts(read_file, source, each, depth + 1)] for each in inner if depth < _DEEPEST]
            yield from max(reversed(shown), key=lambda texts: len(" ".join(texts).split()), default=())
            return
        for each in inner if depth < _DEEPEST else ():
            if part.get_content_maintype() == "message":
                yield "\n".join(_header(each, header) for header in ("subject", *_PEOPLE))
            yield from _texts(read_file, source, each, depth + 1)
        return
    attached = _source(source, name or kind, part.get_payload(decode=True) or b"", part.get_content_charset())
    try:
        if kind in ("text/plain", "text/html") and not (name and attached.suffix not in (".txt", ".html", ".htm")):
            yield (read_html if kind == "text/html" else read_text)(attached)["text"]
        elif document := read_file(attached):
            yield document["text"]
        elif name and part.get_content_disposition() == "attachment":
            source.options.tell_dropped(f"{attached.name}: only its name is searched, since its format cannot be read")
    except InputError as error:
        source.options.tell_dropped(f"{error}; this part of the message is not searched")


def _source(around: Source, name: str, data: bytes, charset: str | None) -> Source:
    """A part of a message as a file. Without a known charset, its encoding is detected."""
    text = _decoded(data, charset)
    data = data if text is None else text.replace("\0", "").encode()
    options = replace(around.options, encoding=None if text is None else "utf-8", note=lambda _: None, layout=Layout())
    return Source(f"{around.name}/{name}", None, io.BytesIO(data), options)


def _decoded(data: bytes, charset: str | None) -> str | None:
    """Decode as browsers do, which know the names that mail programs use. Python reads those that they refuse."""
    with extra("files"):
        import webencodings
    known = webencodings.lookup(charset or "") if charset not in ("us-ascii", "ascii") else None
    if not known or not charset:
        return None
    return data.decode(charset, "replace") if known.name == "replacement" else str(webencodings.decode(data, known)[0])


def _header(message: Any, name: str) -> str:
    """A header as plain text, whatever its syntax. Raw bytes are UTF-8, or else in the charset of the body."""
    written = next((value for key, value in message.raw_items() if key.lower() == name), "")
    data = written.encode(errors="surrogateescape")
    try:
        written = data.decode()
    except UnicodeDecodeError:
        written = _decoded(data, next(filter(None, message.get_charsets()), None)) or written
    text = str(email.policy.default.header_factory("subject", " ".join(written.split())))
    return " ".join(text.replace("\0", "").encode(errors="replace").decode().split())
