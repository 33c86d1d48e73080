"""The influence of each sample: the slope of a measure as that sample gains weight."""

import numpy as np
import pandas as pd
from scipy import sparse

from .._counting import CountTable, cells_by_sample, distinct
from .._counting._by_group import GroupCounts, added
from .._counting._table import ROUNDING, channels_in
from .._input import Data
from .._input._data import hashed
from .._input._sample_data import values_of_channel
from .._typing import Codes, Floats
from ._objective import Objective

_STEP = 1e-6  # share of the total weight
_MOST_CELLS, _CELLS_AT_ONCE = 2**25, 2**20


def influence(data: Data, whole: CountTable, objective: Objective) -> Floats:
    """Return the slope for each sample of a snapshot, whose table is ``whole``.

    With too many distinct samples and labels to try each, the samples with equally many hits,
    false alarms and misses share their mean slope.
    """
    objective, parts = objective._replace(undefined="smooth"), objective.parts
    amounts = [values_of_channel(own, data.samples.columns) for own in channels_in(parts)]
    hashes = hashed(*data.signatures(), *(own.view(np.uint64) for own in amounts))
    kinds: Codes = pd.factorize(hashes)[0]
    if (kinds.max() + 1) * whole.cells.size > _MOST_CELLS:
        kinds = distinct(np.hstack([cells for cells, _ in cells_by_sample(data)]))[1]
    weights = np.ones(len(kinds)) if data.samples.weights is None else data.samples.weights
    totals = np.bincount(kinds, weights)
    shares = weights / np.where(totals > 0, totals, 1.0)[kinds]
    counts = GroupCounts(data, whole, sparse.csr_array((shares, (kinds, np.arange(len(kinds))))))

    observed, step = counts.table(totals[None], parts), _STEP * totals.sum()
    steps = sparse.csr_array(step * sparse.identity(len(totals)))
    at_once = 1 + _CELLS_AT_ONCE // counts.width(parts)
    blocks = (steps[start : start + at_once] for start in range(0, len(totals), at_once))
    moved = [objective.value(added(observed, counts.table(block, parts))) for block in blocks]
    value = objective.value(observed)
    with np.errstate(invalid="ignore"):  # a broken constraint is infinite
        changes = np.concatenate(moved) - value
    is_real = np.isfinite(changes) & (np.abs(changes) > ROUNDING / 100 * np.abs(value))
    return np.asarray(np.where(is_real, changes / step, 0.0)[kinds])
