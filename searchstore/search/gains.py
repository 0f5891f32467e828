"""Fills the kernel's tables with the least and the most that a model can gain in each class of field, tf and length.

A model's gain never falls as tf rises, and never rises with length. So the extremes of a class are at its corners.
"""

from functools import partial

import numpy as np

from searchstore.index import Snapshot
from searchstore.kernel.addends import FIELD_CLASSES, Gains
from searchstore.kernel.blocks import LENGTH_CORNERS, LONGEST, TF_CORNERS
from searchstore.search.weights import Weighting

# Along the last axis: the corner that gains the least, and the one that gains the most.
_TFS = np.array([[1, *(tf + 1 for tf in TF_CORNERS[:-1])], TF_CORNERS], np.float64).T[:, None]
_LENGTHS = np.array([[*(length - 1 for length in LENGTH_CORNERS[1:]), LONGEST], LENGTH_CORNERS], np.float64).T.clip(1)
_ANY_LENGTH = np.array([LONGEST, 1.0])
"""A model that goes by each field's length is not told the document's."""


def gains_for(snapshot: Snapshot, weighting: Weighting) -> Gains:
    return snapshot.remembered(weighting, partial(_tables, weighting))


def _tables(weighting: Weighting) -> tuple[Gains, int]:
    """The tables, and their size in bytes."""
    rows = min(max(weighting.field_weights, default=0), FIELD_CLASSES) + 1
    tfs = np.ones((rows, len(TF_CORNERS), len(LENGTH_CORNERS), 2))
    filled = set()
    for id_, weight in weighting.field_weights.items():
        if weight:
            row = min(id_, FIELD_CLASSES)
            own = weighting.tf(id_, _TFS, _LENGTHS)
            if row in filled:
                own = np.where([True, False], np.minimum(tfs[row], own), np.maximum(tfs[row], own))
            tfs[row] = own
            filled.add(row)
    gains = np.minimum(weighting.gain(tfs, _ANY_LENGTH if weighting.by_field else _LENGTHS), weighting.ceiling)
    gains = np.broadcast_to(gains, tfs.shape).ravel().copy()
    tables = Gains(gains.data, tfs.ravel().data, weighting.ceiling, weighting.by_field, partial(_gain, weighting))
    return tables, 2 * tfs.nbytes


def _gain(weighting: Weighting, tf: float, length_class: int, is_high: bool) -> float:
    if not tf:
        return 0.0
    lengths = _ANY_LENGTH if weighting.by_field else _LENGTHS[length_class]
    return min(float(weighting.gain(tf, lengths.item(int(is_high)))), weighting.ceiling)
