"""Counts over all of a search's matches."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from searchstore.arrays import Ints, distinct, highest
from searchstore.documents import Scalar, as_number
from searchstore.index import Snapshot
from searchstore.index.column_cache import View, column_for
from searchstore.index.columns import Value
from searchstore.query.facets import Facet
from searchstore.tables import ValueType


class Counts(NamedTuple):
    documents: dict[Scalar, int]
    extremes: tuple[float, float] | None
    """The lowest and the highest number, if there are any."""


def count_values(snapshot: Snapshot, docs: Ints, facet: Facet) -> Counts:
    """How many of the documents hold each value, the most common first, or a value in each range."""
    column = column_for(snapshot, facet.key, View.EXACT, docs)
    owners, codes = column.codes_of(docs)
    counts = np.bincount(codes, minlength=len(column.values))
    first, end = column.span_of(ValueType.NUMBER)
    numbers = first + counts[first:end].nonzero()[0]
    extremes = (column.values[numbers[0]].number, column.values[numbers[-1]].number) if len(numbers) else None
    if facet.ranges is not None:
        edges = sorted(set(facet.ranges))
        numeric = (codes >= first) & (codes < end)
        buckets = np.searchsorted(edges, column.numbers[codes[numeric]], "right")
        held = distinct(owners[numeric] * (len(edges) + 1) + buckets) % (len(edges) + 1)
        sizes = np.bincount(held, minlength=len(edges) + 1).tolist()
        return Counts(dict(zip(_labels(edges), sizes, strict=False)), extremes)
    present = counts.nonzero()[0]
    chosen = present[highest(counts[present], len(present) if facet.limit is None else facet.limit)].tolist()
    has_bits = bool(np.isin(column.numbers[numbers], (0, 1)).any()) if first and len(numbers) else False
    return Counts({_scalar(column.values[n], has_bits): int(counts[n]) for n in chosen}, extremes)


def _labels(edges: Sequence[float]) -> list[str]:
    shown = [str(as_number(edge)) for edge in edges]
    return [f"<{shown[0]}", *(f"{low}-{high}" for low, high in pairwise(shown)), f">={shown[-1]}"] if shown else []


def _scalar(value: Value, has_bits: bool) -> Scalar:
    """A dict cannot tell True from 1, so beside the numbers 0 and 1 the truth values are spelled as in JSON."""
    if value.type == ValueType.BOOLEAN:
        return str(bool(value.number)).lower() if has_bits else bool(value.number)
    return None if value.type == ValueType.NULL else value.number if value.type == ValueType.NUMBER else value.string
