"""What a search is asked to count."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from searchstore import limits
from searchstore.documents import as_scalar
from searchstore.errors import QueryError
from searchstore.query.filters import checked_key


@dataclass(frozen=True)
class Facet:
    key: str
    limit: int | None = None
    """Only this many of the commonest values are returned."""
    multi: bool = False
    """Count as if this key were not filtered, so that a page can offer its other values too."""
    ranges: Sequence[float] | None = None
    """Count numbers in the buckets between these edges. A bucket holds its lower edge."""

    def __post_init__(self) -> None:
        checked_key(self.key)
        if self.limit is not None and (not isinstance(self.limit, int) or self.limit < 0):
            raise QueryError(f"a facet's limit must be a whole number, not {self.limit!r}")
        if self.ranges is not None:
            object.__setattr__(self, "ranges", _checked_edges(self.ranges))


def _checked_edges(given: object) -> list[float]:
    """Decimals become numbers as they do in a document."""
    if isinstance(given, list | tuple | range) and len(given) <= limits.FACETS:
        edges = [each for each in map(as_scalar, given) if isinstance(each, int | float) and math.isfinite(each)]
        if len(edges) == len(given):
            return edges
    raise QueryError(f"ranges takes up to {limits.FACETS} numbers, such as [50, 100]; not {given!r:.80}")
