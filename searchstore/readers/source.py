"""A file as bytes or as lines of text, compressed or not, which can be read more than once."""

import codecs
import gzip
import io
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, fields
from pathlib import Path, PurePath
from typing import IO, Any, Literal, TypedDict

from searchstore import limits
from searchstore.documents import Document
from searchstore.errors import InputError

type Entry = tuple[str, Document | InputError]
"""A place, such as `shop.csv:12`, and the document there or what is wrong with it."""

ENCODINGS = (
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "cp949",
    "cp932",
    "euc_jis_2004",
    "gb18030",
    "big5hkscs",
    "cp1251",
    "cp1252",
    "cp1253",
)
_NO_CONFIDENCE = 0.05
"""chardet gives a right guess on a few words of another script 0.1 or more, and any on a few accents about 0.02."""
_WESTERN_WORDS = re.compile(rb"(?:[\t-~]++|(?<=[A-Za-z])[\xc0-\xfc]++|[\xc0-\xfc]++(?=[A-Za-z]))*+")
LINE_CHARACTERS = 2 * limits.DOCUMENT_BYTES

_SAMPLE_BYTES = 64 * 1024
_BLOCK_BYTES = 256 * 1024
_GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGIC = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")
"""A frame of data, or a skippable one, with which pzstd begins."""
_UNDECODED = re.compile("[\udc80-\udcff]")


class BadRow(InputError):
    """A row that cannot be read, but whose id can."""

    def __init__(self, message: str, id: str | None = None) -> None:
        super().__init__(message)
        self.id = id


@dataclass
class Layout:
    """What a reader finds out about a file. A sync hands in the first three as they were the last time."""

    format: str | None = None
    """It is used where neither the file's name nor its content tells."""
    home: str | None = None
    """What a row with no id takes one from, beside its content."""
    types: dict[str, str] = field(default_factory=dict)
    """By column. In a workbook, a column's name follows that of its sheet."""
    columns: list[str] = field(default_factory=list)
    id_keys: set[str | None] = field(default_factory=set)
    """The keys that held the rows' ids, with None for rows that had none."""
    size: int = 0
    open_row: str | None = None
    """The place of a table's last row, if no line break ends it."""
    is_last_row_short: bool = False


class FileOptions(TypedDict, total=False):
    """How to read a file: the keywords of `add_files`, `follow`, `sync` and `read_documents`."""

    format: str | None
    id: str | None
    encoding: str | None
    delimiter: str | None
    header: int | None
    strings: Collection[str]
    numbers: Collection[str]
    dates: Literal["dmy", "mdy"] | None


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    id: str | None = None
    """The key or column that holds the ids."""
    id_prefix: str = ""
    """It begins each row's id."""
    encoding: str | None = None
    delimiter: str | None = None
    header: int | None = None
    """The row of a table that names its columns, counted from 1."""
    strings: Collection[str] = ()
    numbers: Collection[str] = ()
    """Columns whose type is not left to be detected."""
    dates: str | None = None
    """`dmy` or `mdy`, where a table's dates do not show which comes first."""
    note: Callable[[str], object] = lambda message: None
    """Told what a user would want to know, such as an encoding other than UTF-8."""
    dropped: Callable[[str], object] | None = None
    """Told, in place of `note`, of whatever is left out."""
    layout: Layout = field(default_factory=Layout)

    def tell_dropped(self, message: str) -> None:
        (self.dropped or self.note)(message)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> ReadOptions:
        known = [each.name for each in fields(cls)]
        if unknown := given.keys() - known:
            raise InputError(f"unknown option {min(unknown)!r}; there are {', '.join(known)}")
        return cls(**given)


class Source:
    def __init__(self, name: str, path: Path | None, file: IO[bytes], options: ReadOptions) -> None:
        self.name = name
        self.path = path
        self.options = options
        self._file = file
        self._encoding = options.encoding
        self.size = file.seek(0, io.SEEK_END)
        file.seek(0)
        magic = file.read(4)
        self.is_gzip = magic.startswith(_GZIP_MAGIC)
        self.is_zstd = bool(_ZSTD_MAGIC.match(magic))

    @property
    def suffix(self) -> str:
        return uncompressed(self.name).suffix.lower()

    @property
    def stem(self) -> str:
        return uncompressed(self.name).stem

    def binary(self) -> Any:
        self._file.seek(0)
        if self.is_gzip:
            return gzip.GzipFile(fileobj=self._file)
        if self.is_zstd:
            from compression import zstd

            return zstd.ZstdFile(self._file)
        return self._file

    def all_bytes(self, limit: int) -> bytes:
        data = io.BytesIO()
        stream = self.binary()
        while block := stream.read(1 << 20):
            if data.write(block) and data.tell() > limit:
                raise InputError(f"{self.name}: the file is larger than the limit of {limit:,} bytes")
        return data.getvalue()

    def archive(self) -> io.BytesIO:
        """All the bytes, of a file that may be a ZIP archive and must not unpack to much more."""
        data = io.BytesIO(self.all_bytes(limits.FILE_BYTES))
        with suppress(zipfile.BadZipFile):
            if sum(member.file_size for member in zipfile.ZipFile(data).infolist()) > 4 * limits.FILE_BYTES:
                raise InputError(f"{self.name}: the file unpacks past the limit of {4 * limits.FILE_BYTES:,} bytes")
        data.seek(0)
        return data

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        """Bytes that do not decode come through as lone surrogates, for `undecodable` to find."""
        encoding = self._encoding = self._encoding or self._detect()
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

    def lines(self) -> Iterator[str]:
        with self.text() as stream:
            for number, line in enumerate(iter(lambda: stream.readline(LINE_CHARACTERS + 1), ""), 1):
                if len(line) > LINE_CHARACTERS:
                    raise InputError(
                        f"{self.name}:{number}: the line passes the limit of {LINE_CHARACTERS:,} characters"
                    )
                yield line

    def placed_lines(self) -> Iterator[tuple[str, str]]:
        """Each line, stripped, after its place. One that does not decode is an error."""
        for number, line in enumerate(self.lines(), 1):
            place = f"{self.name}:{number}"
            if error := self.undecodable(line, place):
                raise error
            yield place, line.strip()

    def undecodable(self, text: str, place: str) -> InputError | None:
        if text.isascii() or not _UNDECODED.search(text):
            return None
        return InputError(f"{place}: this is not valid {self._encoding}; name the right encoding with --encoding")

    def _detect(self) -> str:
        """A guess with no confidence is not taken. A few accented letters are then read as Windows writes them.

        Any other file is read as UTF-8, and refused at a line that is not.
        """
        sample = self._telling_lines()
        if not sample:
            return "utf-8"
        import chardet

        usual = "cp1252" if _WESTERN_WORDS.fullmatch(sample) else "utf-8"
        guess = chardet.detect(sample, include_encodings=ENCODINGS, compat_names=False)
        encoding = guess["encoding"] if guess["encoding"] and guess["confidence"] > _NO_CONFIDENCE else usual
        if not encoding.startswith("utf-8"):
            self.options.note(f"{self.name}: read as {encoding}")
        return encoding

    def _telling_lines(self) -> bytes:
        """The first lines that are not plain ASCII, which may be few and far in."""
        stream = self.binary()
        sample = bytearray()
        while (
            len(sample) < _SAMPLE_BYTES and stream.tell() < limits.FILE_BYTES and (block := stream.read(_BLOCK_BYTES))
        ):
            block = block + stream.readline(_BLOCK_BYTES)
            if not block.isascii() or b"\0" in block:
                sample += b"".join(line for line in block.splitlines(True) if not line.isascii() or b"\0" in line)
        return bytes(sample)


def uncompressed(name: str) -> PurePath:
    """A file's name without the suffix that compression added."""
    path = PurePath(name)
    return path.with_suffix("") if path.suffix.lower() in (".gz", ".zst") else path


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
                file = spool
                file.seek(0)
            source = Source(name, None if once else Path(path).resolve(), file, options)
            if source.is_zstd:
                stack.enter_context(_explaining_zstd_errors(name))
            yield source
    except IsADirectoryError:
        raise InputError(f"{name} is a folder; index it with `sync`") from None
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}") from error


@contextmanager
def _explaining_zstd_errors(name: str) -> Iterator[None]:
    """Turns a damaged Zstandard file into an InputError. The module is optional in a build of Python."""
    try:
        from compression.zstd import ZstdError
    except ImportError:
        raise InputError(f"{name}: this Python was built without Zstandard; unpack the file with `unzstd`") from None
    try:
        yield
    except ZstdError as error:
        raise InputError(f"{name}: {error}") from error
