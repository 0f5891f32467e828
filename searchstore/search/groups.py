"""The groups into which `collapse` puts documents, from a column. `ordering.group_of` says the same in SQL."""

import numpy as np

from searchstore.arrays import Ints, lookup, run_starts
from searchstore.index import Snapshot
from searchstore.index.column_cache import View, column_for
from searchstore.tables import ValueType


def groups_of(snapshot: Snapshot, key: str, docs: Ints) -> Ints:
    """A number for each document, which the others of its group share. It means nothing outside this one call."""
    groups = -docs
    if key != "id":
        column = column_for(snapshot, key, View.EXACT, docs)
        owners, codes = column.codes_of(docs)
        has_value = codes >= column.span_of(ValueType.BOOLEAN)[0]
        owners = owners[has_value]
        codes = codes[has_value]
        lowest = run_starts(owners)
        groups[owners[lowest]] = codes[lowest]
    return groups


def led_by(snapshot: Snapshot, key: str, docs: Ints, leaders: list[int]) -> tuple[Ints, Ints]:
    """The indexes of the documents that are in a leader's group, and for each the index of that leader."""
    groups = groups_of(snapshot, key, np.concatenate([np.array(leaders, np.int64), docs]))
    groups += docs.max(initial=max(leaders))  # `lookup` takes no number below 0.
    order = groups[: len(leaders)].argsort()
    found, places = lookup(groups[len(leaders) :], groups[order])
    return found, order[places]
