"""Tables whose cells have types of their own: xlsx and Parquet."""

import datetime
import math
import re
import warnings
import zipfile
from collections.abc import Iterator
from functools import partial
from typing import Any

from searchstore.errors import InputError
from searchstore.extras import extra
from searchstore.readers.source import Entry, Source
from searchstore.readers.tables import Rows, documents_of

_UNCOMPUTED = re.compile(rb"</f><v ?/>|</f><v></v>|</f></c>")
_EAST_ASIAN_DATE_FORMATS = frozenset([*range(27, 32), 34, 35, 36, *range(50, 59)])
"""The ids of number formats that are built into Excel, and that openpyxl takes for plain numbers."""
_PARQUET_BATCH_ROWS = 2_000


def read_xlsx(source: Source) -> Iterator[Entry]:
    with extra("files"):
        import openpyxl
    data = source.archive()

    def rows(sheet: Any) -> Rows:
        sheet.reset_dimensions()  # Some programs record them wrongly.
        for number, cells in enumerate(sheet.iter_rows(), 1):
            yield f"{source.name}:{sheet.title}:{number}", [_cell_text(cell, workbook.epoch) for cell in cells]

    try:
        archive = zipfile.ZipFile(data)
        if any(
            _UNCOMPUTED.search(archive.open(name).read(1 << 20)) for name in archive.namelist() if "worksheets/" in name
        ):
            source.options.tell_dropped(
                f"{source.name}: formulas that were never computed are read as empty; save it in a spreadsheet program"
            )
        with warnings.catch_warnings(action="ignore"):
            workbook = openpyxl.load_workbook(data, read_only=True, data_only=True)
        for sheet in workbook.worksheets:
            if sheet.sheet_state == "visible":
                if len(workbook.worksheets) > 1:
                    source.options.note(f"{source.name}: read the sheet {sheet.title!r}")
                yield from documents_of(source, partial(rows, sheet), ",", sheet.title)
            else:
                source.options.tell_dropped(f"{source.name}: skipped the hidden sheet {sheet.title!r}")
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError, SyntaxError) as error:
        raise InputError(f"{source.name}: not a readable xlsx workbook: {error}") from error


def _cell_text(cell: Any, epoch: datetime.datetime) -> str:
    from openpyxl.utils.datetime import from_excel
    from openpyxl.utils.escape import unescape

    value = cell.value
    if type(value) in (int, float) and cell.has_style and cell.style_array.numFmtId in _EAST_ASIAN_DATE_FORMATS:
        value = from_excel(value, epoch)
    if isinstance(value, datetime.datetime):
        return value.date().isoformat() if value.time() == datetime.time() else value.isoformat()
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and value == int(value) and abs(value) < 2**63:
        return str(int(value)).zfill(0 if cell.number_format.strip("0") else len(cell.number_format))
    return "" if value is None else unescape(str(value))


def read_parquet(source: Source) -> Iterator[Entry]:
    with extra("files"):
        import pyarrow
        import pyarrow.parquet
    try:
        table = pyarrow.parquet.ParquetFile(source.binary())
        schema = pyarrow.schema([field.with_type(_in_microseconds(field.type)) for field in table.schema_arrow])
        batches = (batch.cast(schema, safe=False) for batch in table.iter_batches(_PARQUET_BATCH_ROWS))
        rows = (row for batch in batches for row in batch.to_pylist(maps_as_pydicts="lossy"))
        for number, row in enumerate(rows, 1):
            yield f"{source.name}:{number}", _as_json(row)
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{source.name}: not a readable Parquet file: {error}") from error


def _in_microseconds(type_: Any) -> Any:
    """Python's times have no nanoseconds."""
    import pyarrow

    if pyarrow.types.is_struct(type_):
        return pyarrow.struct([field.with_type(_in_microseconds(field.type)) for field in type_])
    if pyarrow.types.is_list(type_):
        return pyarrow.list_(_in_microseconds(type_.value_type))
    if getattr(type_, "unit", None) != "ns":
        return type_
    if pyarrow.types.is_timestamp(type_):
        return pyarrow.timestamp("us", type_.tz)
    return pyarrow.duration("us") if pyarrow.types.is_duration(type_) else pyarrow.time64("us")


def _as_json(value: Any) -> Any:
    """A data frame writes NaN for a missing number. Bytes are given in hexadecimal, and a duration in seconds."""
    if isinstance(value, dict):
        return {str(key): _as_json(each) for key, each in value.items()}
    if isinstance(value, list):
        return [*map(_as_json, value)]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    return value.hex() if isinstance(value, bytes) else value
