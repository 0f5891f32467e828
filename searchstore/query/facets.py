"""What a search is asked to count."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from searchstore import limits
from searchstore.errors import QueryError
from searchstore.query.filters import checked_key


@dataclass(frozen=True)
class Facet:
    key: str
    limit: int | None = None
    """Only so many of the commonest values are returned."""
    multi: bool = False
    """Count as if this key were not filtered, so that a page can offer its other values too."""
    ranges: Sequence[float] | None = None
    """Count numbers in the buckets between these edges. A bucket holds its lower edge."""

    def __post_init__(self) -> None:
        checked_key(self.key)
        if self.limit is not None and (not isinstance(self.limit, int) or self.limit < 0):
            raise QueryError(f"a facet's limit must be a whole number, not {self.limit!r}")
        edges = self.ranges if isinstance(self.ranges, list | tuple | range) else [None]
        if self.ranges is not None and not (
            len(edges) <= limits.FACETS and all(isinstance(each, int | float) and math.isfinite(each) for each in edges)
        ):
            raise QueryError(f"ranges takes up to {limits.FACETS} numbers, such as [50, 100]; not {self.ranges!r:.80}")
