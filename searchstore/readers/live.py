"""Reads the rows of a pipe or a growing file as its lines come."""

import codecs
import io
import os
import sys
import threading
from collections.abc import Callable, Iterator
from copy import replace
from itertools import chain
from pathlib import Path
from typing import override

from searchstore.errors import InputError
from searchstore.readers.files import Row, format_of, identified
from searchstore.readers.records import read_json_lines, read_lines
from searchstore.readers.source import LINE_CHARACTERS, Entry, ReadOptions, Source
from searchstore.readers.tables import read_live_csv
from searchstore.readers.tail import BLOCK_BYTES, Tail

_READERS = {"jsonl": read_json_lines, "csv": read_live_csv, "tsv": read_live_csv, "lines": read_lines}


class _LiveSource(Source):
    """One generation of a feed. Its lines can be read only once."""

    def __init__(self, name: str, options: ReadOptions, lines: Iterator[str]) -> None:
        super().__init__(name, None, io.BytesIO(), replace(options, encoding=options.encoding or "utf-8"))
        self._lines = lines
        self.is_at_half_line = False

    @override
    def lines(self) -> Iterator[str]:
        for line in self._lines:
            self.is_at_half_line = not line.endswith("\n")
            yield line


def is_growing_file(path: str | Path) -> bool:
    return str(path) != "-" and Path(path).is_file()


def follow_rows(path: str | Path, options: ReadOptions, stop: threading.Event) -> Iterator[Row]:
    """A pipe is read until it closes, and a file until `stop` is set. `-` is standard input."""
    name = "<stdin>" if str(path) == "-" else str(path)
    try:
        # A file gives its rows the same ids each time that it is followed. What comes through a pipe is always new.
        home = str(Path(path).resolve()) if is_growing_file(path) else os.urandom(16).hex()
        yield from identified(name, options, _entries(path, name, options, stop), home)
    except (OSError, LookupError) as error:
        raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}") from error


def _entries(path: str | Path, name: str, options: ReadOptions, stop: threading.Event) -> Iterator[Entry]:
    tail = Tail(Path(path), stop) if is_growing_file(path) else None
    for blocks in tail.generations() if tail else [_piped_blocks(path)]:
        lines = _lines(blocks, options.encoding or "utf-8-sig", name, lambda: bool(tail and tail.has_stopped))
        first = next(lines, None)
        if first is None:
            continue
        options.layout.format = kind = options.layout.format or _format(name, options, first)
        source = _LiveSource(name, replace(options, format=kind), chain([first], lines))
        for place, document in _READERS[kind](source):
            if tail and source.is_at_half_line and isinstance(document, InputError):
                options.tell_dropped(f"{place}: skipped half a line, at which the file was rotated or truncated")
            else:
                yield place, document


def _format(name: str, options: ReadOptions, first_line: str) -> str:
    kind = options.format or format_of(name)
    if kind in _READERS:
        return kind
    if options.format:
        raise InputError(f"the format {kind!r} cannot be followed; choose from {', '.join(_READERS)}")
    return "jsonl" if first_line.lstrip().startswith("{") else "lines"


def _lines(blocks: Iterator[bytes], encoding: str, name: str, may_go_on: Callable[[], bool]) -> Iterator[str]:
    """Whole lines. A half-written one waits for its end, and is given as it is only if no more can come."""
    decoder = codecs.getincrementaldecoder(encoding)("surrogateescape")
    started: list[str] = []
    for block in blocks:
        *ends, rest = decoder.decode(block).split("\n")
        for end in ends:
            yield "".join([*started, end, "\n"])
            started = []
        started.append(rest)
        if sum(map(len, started)) > LINE_CHARACTERS:
            raise InputError(f"{name}: a line passes the limit of {LINE_CHARACTERS:,} characters")
    if any(started) and not may_go_on():
        yield "".join(started)


def _piped_blocks(path: str | Path) -> Iterator[bytes]:
    is_stdin = str(path) == "-"
    with io.FileIO(sys.stdin.fileno() if is_stdin else path, closefd=not is_stdin) as pipe:
        yield from iter(lambda: pipe.read(BLOCK_BYTES), b"")
