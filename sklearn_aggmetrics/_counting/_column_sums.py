"""The sum of a column over the samples in each cell. Such sums add up as the counts do."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse

from .._input import Data, ScoreData, SingleLabel
from .._input._sample_data import Channel, values_of_channel
from .._input._samples import Samples
from .._input._schema import intended_positive
from .._typing import Array, Codes, Floats, Sparse
from ._by_threshold import running_cells

Sums = dict[Channel, Floats]


def _cell_of_each(data: Data) -> Codes:
    """Return 0, 1, 2 or 3 for each sample that is a tp, an fp, an fn or a tn."""
    if not isinstance(data, SingleLabel) or data.task == "ordinal":
        raise ValueError(
            "A measure with columns serves two classes, with one predicted class for each sample, "
            "since an amount belongs to a whole sample. Score one label at a time, as a column."
        )
    positive = intended_positive(data.pos_label)
    if data.names is not None:
        names = data.names.tolist()
        positive = names.index(positive) if positive in names else -1
    is_positive, is_right = np.asarray(data.y == positive), np.asarray(data.y == data.p)
    # Any wrong answer is an fn of a positive, and an fp of a negative.
    is_not_flagged = is_positive != is_right
    return np.asarray(2 * is_not_flagged.view(np.int8) + (~is_positive).view(np.int8))


def _weighted(channel: Channel, samples: Samples) -> Floats:
    """Return what each sample adds to its cell."""
    values = values_of_channel(channel, samples.columns)
    return values if samples.weights is None else values * samples.weights


def count_sums(
    data: Data, channels: Iterable[Channel], keys: Codes | None = None, size: int = 1
) -> Sums:
    """Sum by cell and, given each sample's key among ``size``, by that too."""
    places = _cell_of_each(data).astype(np.intp)
    if keys is not None:
        places = places * size + keys
    shape = (4,) if keys is None else (4, size)
    sums: Sums = {}
    for channel in channels:
        found = np.bincount(places, _weighted(channel, data.samples), 4 * size)
        sums[channel] = found.astype(np.float64, copy=False).reshape(shape)
    return sums


def sums_of_groups(data: Data, channel: Channel, members: Sparse) -> Floats:
    """Return the (n_groups, 4) sums, given the weight that each group gives to each sample."""
    values, n_samples = values_of_channel(channel, data.samples.columns), data.samples.count
    entries = values, _cell_of_each(data), np.arange(n_samples + 1)
    by_cell = sparse.csr_array(entries, (n_samples, 4))
    return np.asarray((members @ by_cell).toarray())


def sums_by_threshold(scores: ScoreData, channels: Iterable[Channel], thresholds: Array) -> Sums:
    """Return the (4, n_thresholds) sums of two-class scores. NaN lies above every score."""
    truth, values, _ = scores.indicators()
    order = values[:, 0].argsort()
    is_positive, n_below = truth[order, 0], values[order, 0].searchsorted(thresholds)
    found = {}
    for channel in channels:
        each = _weighted(channel, scores.samples)[order]
        found[channel] = running_cells(each * is_positive, each * ~is_positive)[:, n_below]
    return found
