"""Printing. What users stored stays text: it cannot steer a terminal or become a spreadsheet formula."""

import csv
import io
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_CONTROLS_IN_JSON = re.compile(r"[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_CONTROLS_IN_CSV = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_CELL_CHARACTERS = 80


def harmless(text: str) -> str:
    """One line, with control characters spelled out."""
    return _CONTROLS.sub(lambda match: " " if match[0].isspace() else ascii(match[0])[1:-1], text)


def tell(message: str) -> None:
    click.echo(harmless(message), err=True)


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(harmless(line))


def json_text(value: Any, indent: int | None = None) -> str:
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    return _CONTROLS_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def print_json(value: Any) -> None:
    click.echo(json_text(value, 2 if sys.stdout.isatty() else None))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Aligned on a terminal, and separated by tabs in a pipe."""
    rows = list(rows)
    if not sys.stdout.isatty():
        for row in (columns, *rows):
            click.echo("\t".join(harmless("" if value is None else str(value)) for value in row))
        return
    from wcwidth import wcswidth

    cells = [[_cell(value) for value in row] for row in (columns, *rows)]
    widths = [max(map(wcswidth, column)) for column in zip(*cells, strict=True)]
    numeric = [any(isinstance(row[n], int | float) for row in rows) for n in range(len(columns))]
    for number, row in enumerate(cells):
        gaps = [" " * (width - wcswidth(cell)) for cell, width in zip(row, widths, strict=True)]
        line = "  ".join(
            gap + cell if right else cell + gap for cell, gap, right in zip(row, gaps, numeric, strict=True)
        )
        click.secho(line.rstrip(), bold=number == 0)


def _cell(value: Any) -> str:
    text = harmless(
        "" if value is None else f"{value:.6g}" if isinstance(value, float) and abs(value) < 1e3 else str(value)
    )
    return text if len(text) <= _CELL_CHARACTERS else text[: _CELL_CHARACTERS - 1] + "…"


def print_csv(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    def as_text(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = _CONTROLS_IN_CSV.sub(lambda match: harmless(match[0]), value)
        return "'" + text if text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else text

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(newline="")  # The writer ends its own lines, and Windows would add to that.
    csv.writer(sys.stdout).writerows(map(as_text, row) for row in (columns, *rows))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextmanager
def progress(unit: str) -> Iterator[Callable[[int], object]]:
    """A counter on a terminal, and nothing elsewhere."""
    if not sys.stderr.isatty():
        yield lambda count: None
        return
    from tqdm import tqdm

    with tqdm(unit=f" {unit}", leave=False) as bar:
        yield bar.update
