"""The best constant set of labels, where a measure scores each multilabel sample as a whole.

The counts don't determine it, since it depends on which labels are true together.
"""

from dataclasses import replace

import numpy as np

from .._counting import CountTable, SampleCells, distinct
from .._counting._confusion import sum_by
from .._diagnostics._constant_models import MOST_ENUMERATED, all_label_sets
from .._input import Data
from .._measures._averaging import Undefined, score_table, values_of
from .._measures._parser import Item
from .._typing import Bools, Floats

_AT_ONCE = 2**18  # pairs of a set of labels and a sample
_MOST_ENTRIES = 2**24  # of the matrix of the distinct samples


def best_label_set(
    data: Data, whole: CountTable, item: Item, undefined: Undefined, top_k: int | None
) -> float | None:
    """Return the best value of one segment; None if no exact search is feasible."""
    n_labels = len(whole.labels)
    if data.is_soft or data.samples.count * n_labels > _MOST_ENTRIES * 4:
        return None
    true, observed, weights = _distinct_truths(data)
    if not len(weights):
        return np.nan
    candidates = None
    if true.size <= _MOST_ENTRIES and observed.all():
        if item.operator == "overall":  # subset accuracy: the most common set
            can_match = top_k is None or true.sum(axis=1) == min(top_k, n_labels)
            if not np.any(can_match):
                return 0.0
            candidates = true[[(weights * can_match).argmax()]]
        elif (candidates := _best_of_each_size(true, weights, item, undefined)) is not None:
            candidates = candidates if top_k is None else candidates[[min(top_k, n_labels)]]
    if candidates is None and n_labels > MOST_ENUMERATED:
        return None
    candidates = all_label_sets(n_labels, top_k) if candidates is None else candidates
    step, gains = max(1, _AT_ONCE // len(weights)), []
    for start in range(0, len(candidates), step):
        samples = _sample_cells(candidates[start : start + step], true, observed, weights)
        table = replace(whole, samples=samples)
        values = score_table(table, item.measure, item.operator, undefined).value
        gains.append(np.fmax.reduce(item.measure.sign * values))
    return float(item.measure.sign * np.fmax.reduce(gains))


def _distinct_truths(data: Data) -> tuple[Bools, Bools, Floats]:
    """Return the distinct samples by their truth and their mask, and the weight of each."""
    rows = np.concatenate(
        [
            np.hstack([y, np.ones_like(y) if seen is None else seen])
            for y, _, seen, _ in data.blocks()
        ]
    )
    packed = np.ascontiguousarray(np.packbits(rows, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, examples, which = np.unique(keys, return_index=True, return_inverse=True)
    weights = np.bincount(which, data.samples.weights).astype(np.float64)
    true, observed = np.hsplit(rows[examples], 2)
    counted = (weights > 0) & observed.any(axis=1)
    return true[counted], observed[counted], weights[counted]


def _best_of_each_size(
    true: Bools, weights: Floats, item: Item, undefined: Undefined
) -> Bools | None:
    """Return the best set of each size, if every tp adds the same, as in an F-measure.

    Given how many labels a sample has and how many are predicted, the mean is then a sum over the
    predicted labels, and the best set takes the greatest terms.
    """
    n_labels = true.shape[1]
    sizes, which = np.unique(true.sum(axis=1), return_inverse=True)
    by_size = np.zeros((len(sizes), n_labels))
    np.add.at(by_size, which, true * weights[:, None])
    sets, n_true = np.zeros((n_labels + 1, n_labels), dtype=bool), sizes[:, None]
    for k in range(n_labels + 1):
        least, most = np.maximum(n_true + k - n_labels, 0), np.minimum(n_true, k)
        tp = np.minimum(least + np.arange((most - least).max() + 2), most)
        cells = np.array([tp, k - tp, n_true - tp, n_labels - k - n_true + tp], dtype=np.float64)
        gains = item.measure.sign * values_of(cells, item.measure, undefined).value
        gains[np.isnan(gains).all(axis=1)] = 0  # such samples are left out for every set
        if not np.isfinite(gains).all():
            return None
        slopes = gains[:, 1] - gains[:, 0]
        if not np.allclose(gains, gains[:, :1] + slopes[:, None] * (tp - least), 1e-9, 1e-12):
            return None
        sets[k, np.argsort(-slopes @ by_size, kind="stable")[:k]] = True
    return sets


def _sample_cells(chosen: Bools, true: Bools, observed: Bools, weights: Floats) -> SampleCells:
    """Return the cells of the samples, with a batch axis for the sets of labels."""
    sides = true, observed & ~true
    tp, fp = ((chosen.astype(np.float32) @ side.T.astype(np.float32)).astype(int) for side in sides)
    positives, negatives = (side.sum(axis=1) for side in sides)
    vectors, which = distinct(np.array([tp, fp, positives - tp, negatives - fp]).reshape(4, -1))
    width = vectors.shape[1]
    places = which.reshape(tp.shape) + width * np.arange(len(chosen))[:, None]
    sums = sum_by(np.tile(weights, len(chosen)), places.ravel(), width * len(chosen))
    return SampleCells(vectors.astype(np.float64), sums.reshape(-1, width))
