"""Reads a pipe or a growing file as its lines come."""

import codecs
import io
import os
import sys
import threading
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import override

from searchstore.errors import InputError
from searchstore.readers.files import Row, format_of, identified
from searchstore.readers.records import read_json_lines, read_lines
from searchstore.readers.source import LINE_CHARACTERS, ReadOptions, Source
from searchstore.readers.tables import read_live_csv

_READERS = {"jsonl": read_json_lines, "csv": read_live_csv, "tsv": read_live_csv, "lines": read_lines}
_POLL_SECONDS = 0.1
_BLOCK_BYTES = 64 * 1024


class _LiveSource(Source):
    """Its lines can be read only once."""

    def __init__(self, name: str, options: ReadOptions, lines: Iterator[str]) -> None:
        super().__init__(name, None, io.BytesIO(), replace(options, encoding=options.encoding or "utf-8"))
        self._lines = lines

    @override
    def lines(self) -> Iterator[str]:
        return self._lines


def follow_rows(path: str | Path, options: ReadOptions, stop: threading.Event) -> Iterator[Row]:
    """A pipe is read until it closes, and a file until `stop` is set. `-` is standard input."""
    name = "<stdin>" if str(path) == "-" else str(path)
    try:
        lines = _lines(_blocks(path, stop), options.encoding or "utf-8-sig", name)
        first = next(lines, "")
        kind = options.format or format_of(name)
        kind = kind if options.format or kind in _READERS else "jsonl" if first.lstrip().startswith("{") else "lines"
        if kind not in _READERS:
            raise InputError(f"the format {kind!r} cannot be followed; choose from {', '.join(_READERS)}")
        source = _LiveSource(name, replace(options, format=kind), chain([first], lines))
        # A file gives its rows the same ids each time that it is followed. What comes through a pipe is always new.
        home = str(Path(path).resolve()) if Path(name).is_file() else os.urandom(16).hex()
        yield from identified(source, _READERS[kind](source), home)
    except (OSError, LookupError) as error:
        raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}") from error


def _lines(blocks: Iterator[bytes], encoding: str, name: str) -> Iterator[str]:
    """A line that is half written waits for its end."""
    decoder, started = codecs.getincrementaldecoder(encoding)("surrogateescape"), list[str]()
    for block in blocks:
        *ends, rest = decoder.decode(block).split("\n")
        for end in ends:
            yield "".join([*started, end, "\n"])
            started = []
        started.append(rest)
        if sum(map(len, started)) > LINE_CHARACTERS:
            raise InputError(f"{name}: a line passes the limit of {LINE_CHARACTERS:,} characters")
    if not Path(name).is_file() and any(started):
        yield "".join(started)


def _blocks(path: str | Path, stop: threading.Event) -> Iterator[bytes]:
    """A file that is rotated or truncated is read again from its start."""
    while True:
        piped = str(path) == "-"
        with open(sys.stdin.fileno() if piped else path, "rb", buffering=0, closefd=not piped) as file:
            while True:
                replaced = not piped and file.seekable() and _is_replaced(Path(path), file)
                yield from iter(lambda: file.read(_BLOCK_BYTES), b"")
                if piped or not file.seekable() or stop.wait(_POLL_SECONDS):
                    return
                if replaced:
                    break


def _is_replaced(path: Path, file: io.FileIO) -> bool:
    try:
        now = path.stat()
    except FileNotFoundError:
        return False
    return not os.path.samestat(now, os.fstat(file.fileno())) or now.st_size < file.tell()
