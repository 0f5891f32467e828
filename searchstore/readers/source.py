"""A file as bytes or as lines of text, gzipped or not, which can be read more than once."""

import codecs
import gzip
import io
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeAlias

from searchstore import limits
from searchstore.documents import Document
from searchstore.errors import InputError

Entry: TypeAlias = tuple[str, Document | InputError]
"""A place, such as `shop.csv:12`, and the document there or what is wrong with it."""

UNICODE = ("utf_8", "utf_16", "utf_16_le", "utf_16_be")
ANY_ENCODING = (*UNICODE, "cp949", "cp1252")
LINE_CHARACTERS = 2 * limits.DOCUMENT_BYTES

_SAMPLE_BYTES = 256 * 1024
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    id: str | None = None
    """The key or column that holds the ids."""
    encoding: str | None = None
    delimiter: str | None = None
    header: int | None = None
    """The row of a table that names its columns, counted from 1."""
    strings: Collection[str] = ()
    numbers: Collection[str] = ()
    """Columns whose type is not left to be detected."""
    note: Callable[[str], object] = lambda message: None
    """Told what a user would want to know, such as an encoding other than UTF-8."""

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "ReadOptions":
        if unknown := given.keys() - cls.__annotations__.keys():
            raise InputError(f"unknown option {min(unknown)!r}; there are {', '.join(cls.__annotations__)}")
        return cls(**given)


class Source:
    def __init__(self, name: str, path: Path | None, file: IO[bytes], options: ReadOptions) -> None:
        self.name = name
        self.path = path
        self.options = options
        self._file = file
        self._encoding = options.encoding
        self.gzipped = file.read(2) == b"\x1f\x8b"

    @property
    def suffix(self) -> str:
        return Path(self.name.lower().removesuffix(".gz")).suffix

    def binary(self) -> Any:
        self._file.seek(0)
        return gzip.GzipFile(fileobj=self._file) if self.gzipped else self._file

    def all_bytes(self, limit: int) -> bytes:
        data = io.BytesIO()
        stream = self.binary()
        while block := stream.read(1 << 20):
            if data.write(block) and data.tell() > limit:
                raise InputError(f"{self.name}: the file is larger than the limit of {limit:,} bytes")
        return data.getvalue()

    @contextmanager
    def text(self, encodings: tuple[str, ...] = ANY_ENCODING) -> Iterator[IO[str]]:
        """Bytes that do not decode come through as lone surrogates, for `undecodable` to find."""
        encoding = self._encoding = self._encoding or self._detect(encodings)
        try:
            encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
            stream = io.TextIOWrapper(self.binary(), encoding, "surrogateescape", newline="")
        except LookupError:
            raise InputError(f"unknown encoding {encoding!r}") from None
        try:
            yield stream
        finally:
            if not stream.closed:
                stream.detach()

    def lines(self, encodings: tuple[str, ...] = ANY_ENCODING) -> Iterator[str]:
        with self.text(encodings) as stream:
            for number, line in enumerate(iter(lambda: stream.readline(LINE_CHARACTERS + 1), ""), 1):
                if len(line) > LINE_CHARACTERS:
                    raise InputError(
                        f"{self.name}:{number}: the line passes the limit of {LINE_CHARACTERS:,} characters"
                    )
                yield line

    def undecodable(self, text: str, place: str) -> InputError | None:
        if text.isascii() or not _UNDECODED.search(text):
            return None
        return InputError(f"{place}: this is not valid {self._encoding}; name the right encoding with `add --encoding`")

    def _detect(self, encodings: tuple[str, ...]) -> str:
        sample = self._sample()
        if b"\0" not in sample and _is_mostly_utf8(sample):
            return "utf-8"
        from charset_normalizer import from_bytes

        if b"\0" not in sample and not sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            encodings = tuple(each for each in encodings if "16" not in each)  # Almost any bytes decode as UTF-16.
        best = from_bytes(sample, cp_isolation=list(encodings), threshold=1, preemptive_behaviour=False).best()
        encoding = codecs.lookup(best.encoding if best else "utf-8").name
        if encoding != "utf-8":
            self.options.note(f"{self.name}: read as {encoding}")
        return encoding

    def _sample(self) -> bytes:
        """The first stretch of the file that is not plain ASCII, which may be far in."""
        stream = self.binary()
        while (block := stream.read(_SAMPLE_BYTES)) and b"\0" not in block:
            block += stream.readline(LINE_CHARACTERS)
            if not block.isascii() or len(block) > LINE_CHARACTERS or stream.tell() > limits.FILE_BYTES:
                break
        return bytes(block)


def _is_mostly_utf8(sample: bytes) -> bool:
    """A stray byte in a UTF-8 file is an error to report, not a reason to read all of it as something else."""
    text = sample.decode(errors="replace")
    return 4 * text.count("\ufffd") <= len(text) - len(text.encode("ascii", "ignore")) or "\ufffd".encode() in sample


@contextmanager
def open_source(path: str | Path, options: ReadOptions) -> Iterator[Source]:
    """`-` is standard input. Whatever goes wrong with the file inside the block becomes an InputError."""
    piped = str(path) == "-"
    name = "<stdin>" if piped else str(path).encode(errors="replace").decode()
    try:
        with ExitStack() as stack:
            file: IO[bytes] = sys.stdin.buffer if piped else stack.enter_context(Path(path).open("rb"))
            if once := piped or not file.seekable():
                spool = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(file, spool)
                (file := spool).seek(0)
            yield Source(name, None if once else Path(path).resolve(), file, options)
    except IsADirectoryError:
        raise InputError(f"{name} is a folder; index it with `sync`") from None
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}") from error
