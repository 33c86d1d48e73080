"""From the exact optimum of the given samples to thresholds that hold on new ones.

The exact optimum follows the few samples next to it. Three estimates are therefore blended: the
mean of the best thresholds of reweighted copies of the samples, the best threshold under a
logistic curve through the samples nearby, and the exact optimum. The last takes over where the
share of positives jumps, since there it is the best of the three.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from .._counting._by_threshold import Sweep, two_class_table
from .._diagnostics._constant_models import constant_cells, perfect_cells
from .._measures import Objective
from .._measures._constraints import Constraints
from .._typing import Bools, Cells, Codes, Floats
from ._joint_thresholds import as_ratio
from ._logistic import fit_logistic
from ._threshold_curve import follows_images, shortfall_of_each, takes_pooled_cells, values_at
from ._threshold_input import ThresholdInput
from ._threshold_search import best_shared, judge, with_only

N_COPIES = 100
_STEPS = 32  # candidates on each side of the exact optimum
_GAINS_AT_ONCE = 2**16
_WINDOW = 4.0  # of the logistic curve, in standard deviations of the copies' best thresholds
_TAIL = 0.05  # the curve's threshold stays within all but this share of those, on each side
_JUMP_PENALTY = 1.5  # in log likelihood: the jump is placed where the samples favour it most
_MOST_LOSS = 1.5  # on the given samples, in interquartile ranges of the copies' best gains
_RIDGE = np.full(2, 0.02)  # of the curve's intercept and slope

_FEWEST_COPIES, _COPIES_OF_ALL_LABELS = 16, 2**14  # with many labels, their noise averages out
_FEWEST_HITS, _SMALL_SHARE, _CONVINCING_HITS = 2, 0.1, 100


class Scale(NamedTuple):
    """The scale on which thresholds are averaged: logits for probabilities, and else their own."""

    is_probability: Bools
    low: Floats  # the finite range on that scale, which holds 0, 1 and infinite scores too
    high: Floats

    @classmethod
    def of(cls, candidates: Floats) -> Self:
        """Choose a scale for each row of candidate thresholds."""
        # The threshold that predicts nothing lies a rounding step above the highest score.
        is_outside = np.isfinite(candidates) & ((candidates < 0) | (candidates > 1.001))
        is_probability = np.asarray(~is_outside.any(axis=-1, keepdims=True))
        places = cls(is_probability, np.array(-np.inf), np.array(np.inf)).place(candidates)
        places = np.where(np.isfinite(places), places, np.nan)
        ends = (end.reduce(places, axis=-1, keepdims=True) for end in (np.fmin, np.fmax))
        return cls(is_probability, *map(np.nan_to_num, ends))

    def place(self, thresholds: Floats) -> Floats:
        places = np.where(self.is_probability, special.logit(thresholds.clip(0, 1)), thresholds)
        return np.asarray(places.clip(self.low, self.high))

    def threshold(self, places: Floats) -> Floats:
        return np.where(self.is_probability, special.expit(places), places)


def smooth_threshold(candidates: Floats, gains: Floats) -> tuple[Floats, Floats]:
    """Return the mean of the best thresholds of some copies of the samples, and each of those.

    ``candidates`` has the shape (..., n_candidates), and ``gains`` (..., n_copies, n_candidates).
    A tie goes to the earlier candidate, and NaN loses to any number.
    """
    scale = Scale.of(candidates)
    best = np.take_along_axis(candidates, _first_best(gains), axis=-1)
    mean = scale.threshold(scale.place(best).mean(axis=-1, keepdims=True))[..., 0]
    # The scale is clipped and rounded, and must not move a threshold on which all copies agree.
    return mean.clip(best.min(axis=-1), best.max(axis=-1)), best


def smooth_sweep(
    counted: Sweep,
    exact: Codes,
    gain_of: Callable[[Cells], Floats],
    units: Floats,
    n_copies: int = N_COPIES,
) -> Codes:
    """Return a better position in the sweep for each label, given that of its exact optimum.

    ``gain_of`` takes (4, n) cells. ``units`` is the weight of one positive and of one negative
    sample, with the shape (2, n_labels).
    """
    labels = counted.labels
    firsts, lasts, lengths = labels.firsts, labels.lasts, labels.lengths
    thresholds, most_loss = counted.thresholds(exact), np.zeros(len(labels))
    movable = np.flatnonzero((firsts < exact) & (exact < lasts))
    step = max(1, _GAINS_AT_ONCE // (n_copies * 2 * min(_STEPS, lengths.max())))
    for start in range(0, len(movable), step):
        own = movable[start : start + step]
        at = (exact[own, None] + _offsets(lengths[own])).clip(firsts[own, None], lasts[own, None])
        thresholds[own], most_loss[own] = _blend(counted, at, gain_of, units[:, own], n_copies)
    found = counted.locate(thresholds)
    # A mean may fall between two peaks, or over the edge of a formula that has a limit in it.
    before, after = (gain_of(counted.cells[:, at].astype(np.float64)) for at in (exact, found))
    with np.errstate(invalid="ignore"):
        return np.where(before - after <= most_loss, found, exact)


def _offsets(lengths: Codes) -> Codes:
    """Return steps from the optimum that grow until they span the sweep, however long it is."""
    steps = np.arange(min(_STEPS, lengths.max()) + 1)
    growing = np.maximum(lengths[:, None] - _STEPS, 1) ** (steps / _STEPS)
    offsets = steps + growing.round().astype(np.intp) - 1
    return np.hstack([-offsets[:, :0:-1], offsets])


def _blend(
    counted: Sweep, at: Codes, gain_of: Callable[[Cells], Floats], units: Floats, n_copies: int
) -> tuple[Floats, Floats]:
    """Return each label's threshold, and how much it may lose on the given samples.

    ``at`` has a row of candidates for each label, with the exact optimum in the middle.
    """
    middle = at.shape[1] // 2
    outward = np.abs(np.arange(at.shape[1]) - middle).argsort(kind="stable")  # for ties

    def gains_of(bins: Floats) -> Floats:
        cells = _cells_of(bins)
        return gain_of(cells.reshape(4, -1)).reshape(cells.shape[1:])[..., outward]

    candidates, bins = counted.thresholds(at)[:, outward], _bins_of(counted.cells[:, at])
    gains = gains_of(_reweighted(bins, units, n_copies))
    mean, of_copies = smooth_threshold(candidates, gains)

    scale = Scale.of(candidates)
    places, centre = scale.place(of_copies), scale.place(mean[:, None])
    scores = counted.above[(at[:, :-1] + at[:, 1:]) // 2].astype(np.float64)
    with np.errstate(all="ignore"):
        distance = (scale.place(scores) - centre) / (_WINDOW * places.std(axis=1, keepdims=True))
        # The outer bins hold what no threshold moves, and take no part in the curve.
        distance = np.pad(distance, ((0, 0), (1, 1)), constant_values=np.nan)
        nearness = np.nan_to_num(np.exp(-(distance**2) / 2))
    nearby = bins * nearness
    share = _logistic_curve(np.where(nearness > 0, distance, 0.0), nearby, units)
    expected = bins - nearby + nearby.sum(axis=0) * np.array([share, 1 - share])
    by_curve = np.take_along_axis(candidates, _first_best(gains_of(expected))[:, None], axis=1)
    by_curve = scale.place(by_curve).clip(*np.quantile(places, [_TAIL, 1 - _TAIL], 1)[..., None])

    is_jump = _chance_of_jump(nearby, share, units, middle)[:, None]
    blended = is_jump * scale.place(candidates[:, :1]) + (1 - is_jump) * (centre + by_curve) / 2
    thresholds = scale.threshold(blended)[:, 0].clip(of_copies.min(axis=1), of_copies.max(axis=1))
    return thresholds, _most_loss(gains, gains_of(bins))


def _most_loss(of_copies: Floats, given: Floats) -> Floats:
    """Return the loss that noise can explain. One of half the measure's range is never noise."""
    with np.errstate(invalid="ignore"):
        low, high = np.quantile(np.fmax.reduce(of_copies, axis=-1), [0.25, 0.75], axis=-1)
        whole_range = np.fmax.reduce(given, axis=-1) - np.fmin.reduce(given, axis=-1)
        return np.asarray(np.minimum(_MOST_LOSS * (high - low), whole_range / 2))


def _first_best(gains: Floats) -> Codes:
    return np.asarray(np.where(np.isnan(gains), -np.inf, gains).argmax(axis=-1))


def _bins_of(cells: Cells) -> Floats:
    """Return the positives and the negatives below, between and above some thresholds."""
    between = np.diff(cells[2:], axis=-1, prepend=0).clip(min=0)
    return np.concatenate([between, cells[:2, ..., -1:]], axis=-1, dtype=np.float64)


def _cells_of(bins: Floats) -> Cells:
    above = bins[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    return np.concatenate([above, bins[..., :-1].cumsum(axis=-1)])


def _reweighted(bins: Floats, units: Floats, n_copies: int) -> Floats:
    """Vary each bin as a count of so many samples varies, and put the copies on a new axis.

    The draws are fixed and belong to the bins, so the order of the samples does not matter.
    """
    n_bins = bins.shape[-1]
    first = _STEPS + 1 - n_bins // 2
    draws = _DRAWS[:, None, :n_copies, first : first + n_bins]
    variance = np.log1p(units[..., None] / np.where(bins > 0, bins, np.inf))[:, :, None]
    return np.asarray(bins[:, :, None] * np.exp(np.sqrt(variance) * draws - variance / 2))


def _opposite_draws() -> Floats:
    """Draw normal numbers, in pairs of copies whose noise cancels in a mean."""
    # Unlike a Generator, a RandomState gives the same numbers in every release of NumPy.
    draws = np.random.RandomState(0).standard_normal((2, N_COPIES // 2, 1, 2 * _STEPS + 2))
    return np.concatenate([draws, -draws], axis=2).reshape(2, N_COPIES, -1)


_DRAWS = _opposite_draws()


def _logistic_curve(x: Floats, bins: Floats, units: Floats) -> Floats:
    """Fit each label's share of positives in its bins."""
    positives, negatives = bins / units[..., None]
    terms = np.stack([np.ones_like(x), x], axis=1)
    intercept, slope = fit_logistic(terms, positives, negatives, _RIDGE).T
    # The fit counts samples, and the result is a share of their weight.
    intercept = intercept + np.log(units[0] / units[1])
    return np.asarray(special.expit(intercept[:, None] + slope[:, None] * x))


def _chance_of_jump(bins: Floats, share: Floats, units: Floats, middle: int) -> Floats:
    """Weigh the curve against one share of positives below the exact optimum, and one above."""
    counts = bins / units[..., None]
    by_curve = np.array([share, 1 - share]) / units[..., None]
    sides = np.add.reduceat(counts, [0, middle + 1], axis=-1)

    def log_likelihood(found: Floats, odds: Floats) -> Floats:
        tiny = np.finfo(np.float64).tiny
        shares = odds / np.maximum(odds.sum(axis=0), tiny)
        return np.asarray((found * np.log(np.maximum(shares, tiny))).sum(axis=(0, 2)))

    evidence = log_likelihood(sides, sides) - log_likelihood(counts, by_curve)
    return np.asarray(special.expit(evidence - _JUMP_PENALTY))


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

    counted, units = data.shared_sweep(), data.units().mean(axis=1, keepdims=True)
    return counted.thresholds(smooth_sweep(counted, counted.locate(exact), gain_of, units))


def _of_each_label(data: ThresholdInput, objective: Objective, exact: Floats) -> Floats:
    gain_of, units = _gain_of_a_label(data, objective, exact), data.units()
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
