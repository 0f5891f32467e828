"""CSV, TSV and xlsx. A table is read twice: once to learn its columns, and once for its documents."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, TypeAlias

from searchstore import limits
from searchstore.documents import Document
from searchstore.errors import InputError
from searchstore.extras import extra
from searchstore.readers.ids import id_key
from searchstore.readers.numbers import ColumnSurvey, Converter
from searchstore.readers.source import Entry, Source

Rows: TypeAlias = Iterator[tuple[str, list[str]]]

_PREVIEW_ROWS = 50
_NUMBER_OR_DATE = re.compile(r"[-\d.,/: ]+")
_UNCOMPUTED = re.compile(rb"</f><v ?/>|</f><v></v>|</f></c>")
_DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)


def read_csv(source: Source) -> Iterator[Entry]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.DOCUMENT_BYTES))
    preview = [line[:10_000] for line in islice(source.lines(), _PREVIEW_ROWS)]
    declared = _DECLARED_DELIMITER.fullmatch(preview[0]) if preview else None
    given = source.options.delimiter
    delimiter = (
        {"\\t": "\t", "tab": "\t"}.get(given, given)
        if given
        else declared[1]
        if declared
        else _delimiter(source, preview)
    )
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise InputError(f"the delimiter must be one character, not {delimiter!r}")

    def rows(quoting: Any = csv.QUOTE_MINIMAL) -> Rows:
        skipped, line = bool(declared), 0
        lines = islice(source.lines(), skipped, None)
        reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, strict=True, skipinitialspace=spaced)
        try:
            for cells in reader:
                yield f"{source.name}:{line + skipped + 1}", cells
                line = reader.line_num
        except csv.Error as error:
            raise _QuotingError(f"{source.name}:{line + skipped + 1}: {error}; check the quotes in this row") from None

    # `a, b, c` in the header means that the spaces belong to the delimiter.
    spaced = any(0 < line.count(delimiter) == line.count(f"{delimiter} ") for line in preview[bool(declared) :][:1])
    try:
        return _documents(source, rows, delimiter)
    except _QuotingError:
        if delimiter != "\t":
            raise
        return _documents(source, partial(rows, csv.QUOTE_NONE), delimiter)  # Outside spreadsheets, TSV has no quoting.


class _QuotingError(InputError):
    pass


def _delimiter(source: Source, preview: list[str]) -> str:
    def evenness(delimiter: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in csv.reader(preview, delimiter=delimiter) if len(row) > 1)
        return max(((rows, width) for width, rows in widths.items()), default=(0, 0))

    return max("\t,;" if source.suffix == ".tsv" else ",;\t|", key=evenness)


def read_xlsx(source: Source) -> Iterator[Entry]:
    with extra("files"):
        import openpyxl
    data = io.BytesIO(source.all_bytes(limits.FILE_BYTES))

    def rows(sheet: Any) -> Rows:
        sheet.reset_dimensions()  # Some programs record them wrongly.
        for number, cells in enumerate(sheet.iter_rows(), 1):
            yield f"{source.name}:{sheet.title}:{number}", [_cell_text(cell) for cell in cells]

    try:
        archive = zipfile.ZipFile(data)
        if sum(member.file_size for member in archive.infolist()) > 4 * limits.FILE_BYTES:
            raise InputError(f"{source.name}: the workbook unpacks past the limit of {4 * limits.FILE_BYTES:,} bytes")
        if any(
            _UNCOMPUTED.search(archive.open(name).read(1 << 20)) for name in archive.namelist() if "worksheets/" in name
        ):
            source.options.note(
                f"{source.name}: formulas that were never computed are read as empty; save it in a spreadsheet program"
            )
        with warnings.catch_warnings(action="ignore"):
            workbook = openpyxl.load_workbook(data, read_only=True, data_only=True)
        for sheet in workbook.worksheets:
            if sheet.sheet_state == "visible":
                if len(workbook.worksheets) > 1:
                    source.options.note(f"{source.name}: read the sheet {sheet.title!r}")
                yield from _documents(source, partial(rows, sheet), ",")
            else:
                source.options.note(f"{source.name}: skipped the hidden sheet {sheet.title!r}")
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError, SyntaxError) as error:
        raise InputError(f"{source.name}: not a readable xlsx workbook: {error}") from error


def _cell_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and value == int(value) and abs(value) < 2**63:
        return str(int(value)).zfill(0 if cell.number_format.strip("0") else len(cell.number_format))
    return "" if value is None else str(value)


def _documents(source: Source, rows: Callable[[], Rows], delimiter: str) -> Iterator[Entry]:
    """The survey runs at once, and the documents follow lazily."""

    def filled() -> Rows:
        return (row for row in rows() if any(cell.strip("\x1a \t") for cell in row[1]))

    remaining = filled()
    if not (preview := list(islice(remaining, _PREVIEW_ROWS))):
        return iter(())
    options = source.options
    places = [place.rpartition(":")[2] for place, _ in preview]
    if options.header and str(options.header) not in places:
        raise InputError(f"{source.name}: row {options.header} is empty, or too far down to be the header")
    at = places.index(str(options.header)) if options.header else _header_row([cells for _, cells in preview])
    if at and not options.header:
        options.note(f"{preview[at][0]}: taken as the header, and what is above it skipped; --header names another row")
    names = _names(source, *preview[at])
    surveys = [ColumnSurvey(name, delimiter, name in options.numbers) for name in names]
    for _, cells in chain(preview[at + 1 :], remaining):
        for survey, cell in zip(surveys, cells, strict=False):
            survey.see(cell)

    ids, converters = id_key(names, options.id), []
    for number, (name, survey) in enumerate(zip(names, surveys, strict=True), 1):
        is_text = name == ids or (name in options.strings and name not in options.numbers)
        convert, remark = (None, "") if is_text else survey.verdict()
        if remark:
            options.note(f"{source.name}: column {name or number!r} {remark}")
        converters.append(convert)
    return (
        (place, source.undecodable("".join(cells), place) or _document(place, names, converters, ids, cells))
        for place, cells in islice(filled(), at + 1, None)
    )


def _header_row(preview: list[list[str]]) -> int:
    """About the first row that fills most of the table's width. Naming an id or holding no number settles it."""
    rows = [[cell.strip() for cell in cells if cell.strip()] for cells in preview]
    counts, worded = [*map(len, rows)], [not any(map(_NUMBER_OR_DATE.fullmatch, row)) for row in rows]
    usual = sorted(counts)[len(counts) // 2]
    at = next(n for n, count in enumerate(counts) if 2 * count > usual)
    for n in range(min(at + 2, len(rows))):
        if counts[n] > max(counts[:n], default=0) and id_key(rows[n], None):
            return n
    if not worded[at] and at + 1 < len(rows) and worded[at + 1] and counts[at + 1] > counts[at]:
        return at + 1
    return at - 1 if not worded[at] and at and worded[at - 1] and counts[at - 1] > 1 else at


def _names(source: Source, place: str, header: list[str]) -> list[str]:
    if error := source.undecodable("".join(header), place):
        raise error
    names = [cell.strip().lstrip("\ufeff") for cell in header]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"{place}: the header names {repeated[0]!r} twice; rename one of those columns")
    return names


def _document(
    place: str, names: list[str], converters: Sequence[Converter | None], ids: str | None, cells: list[str]
) -> Document | InputError:
    if any(cell.strip() for cell in cells[len(names) :]):
        return InputError(
            f"{place}: the row has {len(cells)} cells and the header {len(names)}; "
            "quote cells that hold the delimiter, or see --header"
        )
    document: Document = {}
    for n, (name, convert, cell) in enumerate(zip(names, converters, cells + [""] * len(names), strict=False), 1):
        value: Any = cell.strip() if name == ids else cell.replace("\r\n", "\n")
        if convert:
            converted = convert(cell.strip())
            value = converted if converted is not None else cell if cell.strip() else None
        if name or cell.strip():
            document[name or f"column_{n}"] = value
    return document
