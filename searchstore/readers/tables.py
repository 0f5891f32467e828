"""CSV and TSV. A table is read twice: once to learn its columns, and once for its documents."""

import importlib.util
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from csv import QUOTE_MINIMAL, QUOTE_NONE
from functools import cache, partial
from itertools import chain, islice
from typing import Any

from searchstore import limits
from searchstore.documents import Document
from searchstore.errors import InputError
from searchstore.readers.columns import NUMBER, TEXT, ColumnSurvey, Converter, KnownColumn, converter
from searchstore.readers.ids import id_key
from searchstore.readers.margins import adds_up, holds_units, is_fence, is_labelled_total
from searchstore.readers.source import BadRow, Entry, ReadOptions, Source

type Rows = Iterator[tuple[str, list[str]]]

_PREVIEW_ROWS = 50
_NUMBER_OR_DATE = re.compile(r"[-\d.,/: ]+")
_DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)


def read_csv(source: Source) -> Iterator[Entry]:
    preview = [line[:10_000] for line in islice(source.lines(), _PREVIEW_ROWS)]
    declared = _DECLARED_DELIMITER.fullmatch(preview[0]) if preview else None
    delimiter = _checked_delimiter(
        source.options.delimiter or (declared[1] if declared else _delimiter(source, preview))
    )

    def noted_lines() -> Iterator[str]:
        for number, line in enumerate(source.lines(), 1):
            if not line.endswith(("\n", "\r")) and line.strip("\x1a \t"):
                source.options.layout.open_row = f"line {number}"
            yield line

    def rows(quoting: Any = QUOTE_MINIMAL) -> Rows:
        skipped = bool(declared)
        line = 0
        lines = islice(noted_lines(), skipped, None)
        reader = _csv().reader(lines, delimiter=delimiter, quoting=quoting, strict=True, skipinitialspace=spaced)
        try:
            for cells in reader:
                if (
                    delimiter == "\t"
                    and reader.line_num > line + 1
                    and any(_holds_a_row(each, len(cells)) for each in cells)
                ):
                    raise _QuotingError
                yield f"{source.name}:{line + skipped + 1}", cells
                line = reader.line_num
        except _csv().Error as error:
            raise _QuotingError(f"{source.name}:{line + skipped + 1}: {error}; check the quotes in this row") from None

    # `a, b, c` in the header means that the spaces belong to the delimiter.
    spaced = any(0 < line.count(delimiter) == line.count(f"{delimiter} ") for line in preview[bool(declared) :][:1])
    try:
        return documents_of(source, rows, delimiter)
    except _QuotingError:
        if delimiter != "\t":
            raise
        return documents_of(source, partial(rows, QUOTE_NONE), delimiter)  # Outside spreadsheets, TSV has no quoting.


def read_live_csv(source: Source) -> Iterator[Entry]:
    """A table that is being written cannot be surveyed: its first row is the header, and each cell is typed alone.

    After a rotation, a first row that has none of the columns' names is no header, and the earlier one holds.
    """
    lines = source.lines()
    options = source.options
    layout = source.options.layout
    first = next((line for line in lines if line.strip()), None)
    if first is None:
        return
    delimiter = "\t"
    if options.format != "tsv":
        delimiter = _checked_delimiter(options.delimiter or _delimiter(source, [first]))
    quoting = QUOTE_NONE if delimiter == "\t" else QUOTE_MINIMAL
    reader = _csv().reader(chain([first], lines), delimiter=delimiter, quoting=quoting)
    rows: Iterator[list[str]] = reader
    header = next(reader)
    if layout.columns and {*layout.columns}.isdisjoint(cell.strip() for cell in header if cell.strip()):
        rows = chain([header], reader)
    else:
        layout.columns = _names(source, f"{source.name}:1", header)
    names = layout.columns
    ids = id_key(names, options.id)
    for cells in filter(any, rows):
        surveys = [_survey(name, ids, delimiter, options, None) for name in names]
        for survey, cell in zip(surveys, cells, strict=False):
            survey.see(cell)
        converters = [converter(survey.verdict()[0]) for survey in surveys]
        place = f"{source.name}:{reader.line_num}"
        yield place, source.undecodable("".join(cells), place) or _document(place, names, converters, ids, cells)


@cache
def _csv() -> Any:
    """An instance of the csv module's core that is ours alone, since its limit on a cell's size is a global."""
    spec: Any = importlib.util.find_spec("_csv")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(limits.DOCUMENT_BYTES)
    return module


def _holds_a_row(cell: str, width: int) -> bool:
    """A quote at the start of one cell and an inch mark some rows on would make one cell of all between them."""
    return "\n" in cell and cell.count("\t") >= max(1, width - 1)


def _survey(
    name: str, ids: str | None, delimiter: str, options: ReadOptions, known: str | None
) -> ColumnSurvey | KnownColumn:
    """What decides a column's type: the options, or else the type that it is `known` to have, or else its cells."""
    if options.dates not in (None, "dmy", "mdy"):
        raise InputError(f"dates must be dmy or mdy, not {options.dates!r}")
    if name == ids or (name in options.strings and name not in options.numbers):
        return KnownColumn(TEXT)
    is_number = name in options.numbers
    if known is None or known == NUMBER or (is_number and not known.startswith(NUMBER)):
        return ColumnSurvey(name, delimiter, is_number or known == NUMBER, options.dates)
    return KnownColumn(known)


class _QuotingError(InputError):
    pass


def _checked_delimiter(written: str) -> str:
    delimiter = "\t" if written in ("\\t", "tab") else written
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise InputError(f"the delimiter must be one character, not {delimiter!r}")
    return delimiter


def _delimiter(source: Source, preview: list[str]) -> str:
    def evenness(delimiter: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in _csv().reader(preview, delimiter=delimiter) if len(row) > 1)
        return max(((rows, width) for width, rows in widths.items()), default=(0, 0))

    return max("\t,;" if source.suffix == ".tsv" else ",;\t|", key=evenness)


def documents_of(source: Source, rows: Callable[[], Rows], delimiter: str, sheet: str = "") -> Iterator[Entry]:
    """A document for each row. The survey runs at once, and the documents follow lazily.

    A workbook's `sheet` may have cells beyond its header.
    """

    def filled() -> Rows:
        found = (row for row in rows() if any(cell.strip("\x1a \t") for cell in row[1]))
        first = next(found, None)
        if first and is_fence(first[1]):
            return (row for row in found if not is_fence(row[1]))
        return chain([first] if first else [], found)

    remaining = filled()
    preview = list(islice(remaining, _PREVIEW_ROWS))
    if not preview:
        return iter(())
    options = source.options
    layout = source.options.layout
    places = [place.rpartition(":")[2] for place, _ in preview]
    if options.header and str(options.header) not in places:
        raise InputError(f"{source.name}: row {options.header} is empty, or too far down to be the header")
    at = places.index(str(options.header)) if options.header else _header_row([cells for _, cells in preview])
    if at and not options.header:
        options.tell_dropped(
            f"{preview[at][0]}: taken as the header, and what is above it skipped; --header names another row"
        )
    names = _names(source, *preview[at])
    layout.columns += names
    ids = id_key(names, options.id)
    scope = f"{sheet}!" if sheet else ""
    surveys = [_survey(name, ids, delimiter, options, layout.types.get(scope + name)) for name in names]
    start = at + 1
    if preview[start:] and holds_units(preview[start][1], [cells for _, cells in preview[start + 1 :]]):
        options.tell_dropped(f"{preview[start][0]}: skipped as a row of units")
        start += 1
    end = start
    last = preview[at]
    for last in chain(preview[start:], remaining):
        end = end + 1
        cells = last[1]
        while sheet and len(names) < len(cells):
            names.append("")
            surveys.append(_survey("", ids, delimiter, options, None))
        for survey, cell in zip(surveys, cells, strict=False):
            survey.see(cell)

    layout.is_last_row_short = len(last[1]) < len(names)

    converters = []
    for number, (name, survey) in enumerate(zip(names, surveys, strict=True), 1):
        type_, remark = survey.verdict()
        if name and type_:
            layout.types[scope + name] = type_
        if remark:
            options.note(f"{source.name}: column {name or number!r} {remark}")
        converters.append(converter(type_))
    if end > start and is_labelled_total(last[1]):
        if adds_up(last[1], (cells for _, cells in islice(filled(), start, end - 1)), converters):
            options.tell_dropped(f"{last[0]}: skipped as a row of totals")
            end -= 1
        else:
            options.note(f"{last[0]}: kept as a document, though it may be a row of totals; delete it if it is")
    return (
        (place, source.undecodable("".join(cells), place) or _document(place, names, converters, ids, cells))
        for place, cells in islice(filled(), start, end)
    )


def _header_row(preview: list[list[str]]) -> int:
    """About the first row that fills most of the table's width. Naming an id or holding no number settles it."""
    rows = [[cell.strip() for cell in cells if cell.strip()] for cells in preview]
    counts = [*map(len, rows)]
    worded = [not any(map(_NUMBER_OR_DATE.fullmatch, row)) for row in rows]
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
        return BadRow(
            f"{place}: the row has {len(cells)} cells and the header {len(names)}; "
            "quote cells that hold the delimiter, or see --header",
            cells[0].strip() if names[0] == ids else None,  # A later cell may have been pushed out of its column.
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
