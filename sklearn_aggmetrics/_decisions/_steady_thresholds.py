"""From the exact optimum of the given samples to thresholds that hold on new ones."""

from collections.abc import Callable

import numpy as np

from .._counting._by_threshold import two_class_table
from .._diagnostics._constant_models import constant_cells, perfect_cells
from .._measures import Objective
from .._measures._constraints import Constraints
from .._typing import Bools, Cells, Floats
from ._image_thresholds import follows_images
from ._micro_thresholds import as_ratio
from ._smoothed_threshold import N_COPIES, smooth_sweep
from ._threshold_curve import shortfall_of_each, takes_pooled_cells, values_at
from ._threshold_input import ThresholdInput
from ._threshold_search import best_shared, judge, with_only

_FEWEST_COPIES, _COPIES_OF_ALL_LABELS = 16, 2**14  # with many labels, their noise averages out
_FEWEST_HITS, _SMALL_SHARE, _CONVINCING_HITS = 2, 0.1, 100


def steady_thresholds(data: ThresholdInput, objective: Objective, exact: float | Floats) -> Floats:
    """Return a threshold for each column of two-class or multilabel data.

    The exact ones stay where the others would miss a limit on the given samples.
    """
    objective = objective._replace(weights=data.outline.weights)
    found = np.full(data.n_columns, exact, dtype=np.float64)
    are_two_classes = data.classes is not None and not follows_images(data, objective)
    if np.ndim(exact):
        moved = _of_each_label(data, objective, found)
    elif are_two_classes or takes_pooled_cells(data, objective):
        moved = np.full(data.n_columns, _shared(data, objective, found[:1]))
    else:  # a mean over the samples is not a function of the labels' counts
        return found
    if objective.constraints and judge(data, objective, moved if np.ndim(exact) else moved[0])[1]:
        return found
    return moved


def _shared(data: ThresholdInput, objective: Objective, exact: Floats) -> Floats:
    def gain_of(cells: Cells) -> Floats:
        if data.classes is None or takes_pooled_cells(data, objective):
            return objective.sign * values_at(objective, cells)
        table = two_class_table(cells, data.classes, data.outline, data.has_labels)
        return objective.sign * objective.value(table)

    counted, units = data.shared_sweep(), _units(data).mean(axis=1, keepdims=True)
    return counted.thresholds(smooth_sweep(counted, counted.locate(exact), gain_of, units))


def _of_each_label(data: ThresholdInput, objective: Objective, exact: Floats) -> Floats:
    gain_of, units = _gain_of_a_label(data, objective, exact), _units(data)
    n_copies = min(max(_COPIES_OF_ALL_LABELS // data.n_columns, _FEWEST_COPIES), N_COPIES)
    thresholds, is_weak, start = np.empty_like(exact), np.empty(len(exact), dtype=bool), 0
    for counted in data.label_sweeps():
        own = slice(start, start + len(counted.labels))
        at = smooth_sweep(counted, counted.locate(exact[own]), gain_of, units[:, own], n_copies)
        thresholds[own] = counted.thresholds(at)
        is_weak[own] = _is_weak(counted.cells[:, at], gain_of, units[0, own])
        start = own.stop
    if is_weak.any():
        unlimited = objective._replace(constraints=Constraints())
        shared = best_shared(data, unlimited).threshold
        thresholds[is_weak] = np.maximum(thresholds[is_weak], shared)
    if own_limits := with_only(data, objective, None).constraints:
        cells = data.table(thresholds).cells
        missed = shortfall_of_each(data, cells, own_limits, objective.operator)
        thresholds = np.where(missed > 0, exact, thresholds)
    if objective.operator == "micro" and not np.isfinite(judge(data, objective, thresholds)[0]):
        return exact  # the formula has a limit in it
    return thresholds


def _gain_of_a_label(
    data: ThresholdInput, objective: Objective, exact: Floats
) -> Callable[[Cells], Floats]:
    """Return what one label's threshold should maximise, while the others stay as they are."""
    if objective.operator != "micro":
        return lambda cells: objective.sign * values_at(objective, cells)
    if (ratio := as_ratio(objective)) is None:  # only a limit gave the labels their own thresholds
        return lambda cells: np.zeros(cells.shape[1])
    above, below = ratio
    pooled = data.table(exact).cells.sum(axis=1)
    slopes = above - below * (above @ pooled / (below @ pooled or 1.0))
    return lambda cells: slopes @ cells


def _is_weak(cells: Cells, gain_of: Callable[[Cells], Floats], unit: Floats) -> Bools:
    """Mark the labels whose few hits may be luck, or gain little for the errors that they cost.

    Little is a small share of the way from never predicting the label to being always right.
    For F1 that share is F1 itself.
    """
    never = constant_cells(cells, np.array(False))
    found, least, most = (
        gain_of(own.astype(np.float64)) for own in (cells, never, perfect_cells(cells))
    )
    with np.errstate(invalid="ignore"):
        gains_little = found - least < _SMALL_SHARE * (most - least)
    hits = (cells[0] / unit).round(6)
    return np.asarray((hits < _FEWEST_HITS) | (gains_little & (hits < _CONVINCING_HITS)))


def _units(data: ThresholdInput) -> Floats:
    """Return what one positive and one negative sample weigh, with a column for each label.

    As in scikit-learn, weights that are whole multiples of the lightest stand for repeats.
    """
    samples, lightest = data.scores.samples, data.outline.weights.lightest
    units = np.full((2, data.n_columns), lightest, dtype=np.float64)
    if (weights := samples.weights_of_one_copy) is None or samples.weights is None:
        return units
    repeats = weights / lightest
    if samples.prevalence is None and np.abs(repeats - repeats.round()).max() < 1e-9:
        return units
    # A sum of unequal weights varies as if each sample weighed their weighted mean.
    is_true = data.scores.indicators()[0] == 1
    moments = [samples.weights * weights, samples.weights]
    positives = np.array([is_true.T @ moment for moment in moments])
    negatives = np.sum(moments, axis=1, keepdims=True) - positives
    with np.errstate(all="ignore"):
        means = np.array([squares / sums for squares, sums in (positives, negatives)])
    return np.asarray(np.fmin(np.fmax(means, lightest), weights.max()))
