"""The rule ``undefined="smooth"``: a value for undefined counts, by why they are undefined.

A formula is a black box here. The cause shows in its values at nearby counts, which come from
replacing a small share of the predictions by coin flips.
"""

from collections.abc import Callable
from itertools import product

import numpy as np

from .._counting import distinct
from .._input import SampleWeights
from .._typing import Bools, Cells, Floats
from ._any_formula import AnyFormula

_Rate = Floats | float

# Shares of coin flips. Each is the square of the one before, so that even a formula that grows
# like the root of a logarithm, as d' does, moves further in the second step than in the first.
_FAR, _NEAR, _NEAREST = 10**-2.5, 1e-5, 1e-10
_VANISHING = 1e-40

# A fair coin keeps recall equal to the false positive rate, and some formulas are undefined
# wherever those two are equal. So the coin is a little better, or a little worse, than chance.
_BETTER, _FAIR, _WORSE = (0.55, 0.45), (0.5, 0.5), (0.45, 0.55)

# Pairs of recall and false positive rate, at which to see if any prediction defines a formula.
_RATES = (0, 1e-3, 0.1, 0.4, 0.7, 0.999, 1)
_PREDICTIONS = np.array(np.meshgrid(_RATES, _RATES)).reshape(2, -1)

_ERRORS = np.array([[0, 1, 1, 0], [0, 1, 0, 0], [0, 0, 1, 0]])[..., None]  # both kinds, fp, fn
# What can make up for half an added error: nothing, one error fewer of the other kind, or half a
# sample moved so that the number of alerts stays as it was.
_CORRECTIONS = np.array(
    [[0, 0, 0, 0], [1, 0, -1, 0], [0, -1, 0, 1], [-0.5, 0, 0.5, 0], [0, 0.5, 0, -0.5]]
)[..., None]


def smooth(
    formula: AnyFormula,
    sign: int,
    cells: Cells,
    weights: SampleWeights,
    fallback: float | None = None,
) -> Floats:
    """Return a value for each column of (4, n) cells at which a formula is undefined.

    ``sign`` is 1 if greater is better and -1 if lower is. The value is NaN where no prediction
    would define the formula, and the worst infinity where it breaks a constraint. A ``fallback``
    takes the place of all values but that infinity.
    """
    cells, which = distinct(cells)
    values, is_pole = _limits(formula, sign, cells)
    if is_pole.any():
        values[is_pole] = _at_poles(formula, sign, cells[:, is_pole], values[is_pole], weights)
    is_lost = ~np.isfinite(values)
    if is_lost.any():
        worst = -sign * np.inf if sign else np.nan
        values[is_lost] = np.where(_can_be_defined(formula, cells[:, is_lost]), worst, np.nan)
    if fallback is not None:
        values[~np.isinf(values)] = fallback
    return values[which]


def pole_sides(formula: AnyFormula, sign: int, cells: Cells) -> Floats:
    """Return 1 where a formula rises to a pole, -1 where it falls to one, and 0 elsewhere."""
    limits, is_pole = _limits(formula, sign, cells)
    return np.where(is_pole, np.sign(limits), 0)


def _flipped(cells: Cells, share: float, coin: tuple[_Rate, _Rate]) -> Cells:
    """Replace a share of the predictions by a coin with this recall and false positive rate."""
    positives, negatives = cells[0] + cells[2], cells[1] + cells[3]
    return (1 - share) * cells + share * _predicted(positives, negatives, *coin)


def _predicted(positives: Floats, negatives: Floats, recall: _Rate, fpr: _Rate) -> Cells:
    return np.array(
        [recall * positives, fpr * negatives, (1 - recall) * positives, (1 - fpr) * negatives]
    )


def _limits(formula: AnyFormula, sign: int, cells: Cells) -> tuple[Floats, Bools]:
    """Return the limits, and where they are poles. A pole's limit is infinite; none is NaN."""
    tp, fp, fn, tn = cells
    recall = np.divide(tp, 2 * (tp + fn), out=np.full(len(tp), _WORSE[0]), where=tp > 0)
    fpr = 1 - np.divide(tn, 2 * (tn + fp), out=np.full(len(tp), 1 - _WORSE[1]), where=tn > 0)
    # A strict constraint that is only just broken holds on one side, so look to each side.
    fewer_alerts = np.divide(tp, 8 * (fp + tn) + tp, out=fpr.copy(), where=tp > 0)
    coins = (_BETTER, _WORSE, (recall, fpr), (recall, fewer_alerts))
    near = np.array([formula.on_cells(_flipped(cells, _NEAR, coin)) for coin in coins])
    limits, is_pole = np.full(len(tp), np.nan), np.zeros(len(tp), dtype=bool)

    at = np.flatnonzero(~np.isnan(near).any(axis=0))
    far, nearest = (formula.on_cells(_flipped(cells[:, at], s, _BETTER)) for s in (_FAR, _NEAREST))
    second, grows = nearest - near[0, at], _grows(far, near[0, at], nearest)
    is_pole[at[grows]], limits[at[grows]] = True, np.copysign(np.inf, second[grows])

    at, second = at[~grows], np.nan_to_num(second[~grows])
    limits[at] = (near[0, at] + near[1, at]) / 2
    slack = np.abs(near[0, at] - near[1, at]) + 2 * np.abs(second) + 1e-9 * np.abs(limits[at])
    roughly = limits[at]
    for share in (_NEAREST, _VANISHING):  # the least share that rounding inside the formula allows
        fair = formula.on_cells(_flipped(cells[:, at], share, _FAIR))
        limits[at] = np.where(np.abs(fair - roughly) <= slack, fair, limits[at])
    # An infinity where there is no pole was written by the author, to rule these counts out.
    limits[at[formula.on_cells(cells[:, at], keep_infinite=True) == -sign * np.inf]] = np.nan
    at = np.flatnonzero(np.isnan(near).any(axis=0) & (fp * fn == 0))
    if sign and len(at):
        at = at[_is_pole_at_edge(formula, sign, cells[:, at])]
        is_pole[at], limits[at] = True, sign * np.inf
    return limits, is_pole


def _grows(far: Floats, near: Floats, nearest: Floats) -> Bools:
    """Tell whether three values run off to an infinity."""
    first, second = near - far, nearest - near
    noise = 1e-3 * np.fmax(np.abs(far), np.abs(near))
    return np.asarray((first * second > 0) & (np.abs(second) > np.fmax(0.9 * np.abs(first), noise)))


def _is_pole_at_edge(formula: AnyFormula, sign: int, cells: Cells) -> Bools:
    """Tell whether a formula is infinitely good at cells that only just meet its constraint.

    Any coin flip would break the constraint, so only the kinds of error that are absent are tried.
    """
    is_pole = np.zeros(cells.shape[1], dtype=bool)
    for errors in _ERRORS * (cells == 0) * cells.sum(axis=0):
        # Errors that vanish in every sum cross no edge. A formula such as 1 - specificity loses
        # those, and needs larger ones, which are on no edge if their negatives are defined too.
        tiny, large = (
            [formula.on_cells(cells + share * errors) for share in shares]
            for shares in ((1e-20, 1e-40, 1e-80), (_FAR, _NEAR, _NEAREST))
        )
        is_inside = ~np.isnan(formula.on_cells(cells - _NEAR * errors))
        for values, applies in ((tiny, True), (large, is_inside)):
            is_pole |= _grows(*values) & (sign * (values[2] - values[1]) > 0) & applies
    return is_pole


def _at_poles(
    formula: AnyFormula, sign: int, cells: Cells, limits: Floats, weights: SampleWeights
) -> Floats:
    """Add half a sample to each cell, and keep the order of the neighbouring counts.

    At an infinitely good value, the result is no worse than with more errors. At an infinitely
    bad one, it is no better than with fewer.
    """
    side = np.sign(limits)
    bounds = [formula.on_cells(cells + weights.typical / 2)]
    if not sign:
        return bounds[0]
    if np.isnan(bounds[0]).any():
        # Those halves break a constraint. Add only the errors that are absent, and if that breaks
        # it too, make up for them in the other cells.
        for correction, errors in product(_CORRECTIONS * weights.typical, _ERRORS * (cells == 0)):
            tried = cells + errors * weights.typical / 2 + correction
            is_used = np.isnan(bounds[0]) & (side == sign) & (tried >= 0).all(axis=0)
            bounds[0][is_used] = formula.on_cells(tried[:, is_used])
    # Seen from a bad pole, right predictions play the part of errors.
    order = np.where(side == sign, np.arange(4)[:, None], np.array([[2], [3], [0], [1]]))
    tp, fp, fn, tn = np.take_along_axis(cells, order, axis=0)

    def moved(misses: Floats | float, alarms: Floats | float) -> Cells:
        changed = np.array([tp - misses, fp + alarms, fn + misses, tn - alarms])
        return np.take_along_axis(changed, order, axis=0)

    miss, alarm = np.minimum(tp, weights.lightest), np.minimum(tn, weights.lightest)
    bounds += [formula.on_cells(moved(*move)) for move in ((miss, 0), (0, alarm), (miss, alarm))]
    # A constant prediction often has a finite limit, and may be many errors away.
    for applies, constant in ((fp == 0, moved(tp, 0)), (fn == 0, moved(0, tn))):
        corners, which = distinct(constant[:, applies])
        limit, is_pole = _limits(formula, sign, corners)
        bounds.append(np.full(len(tp), np.nan))
        bounds[-1][applies] = np.where(is_pole, np.nan, limit)[which]
    return np.asarray(side * np.fmax.reduce(side * np.array(bounds)))


def _can_be_defined(formula: AnyFormula, cells: Cells) -> Bools:
    """Tell whether any prediction gives a value, with these positives and negatives."""
    truths, which = distinct(_predicted(cells[0] + cells[2], cells[1] + cells[3], 1, 0))
    tried = _predicted(truths[0], truths[3], *_PREDICTIONS[:, :, None])
    return np.asarray(~np.isnan(formula.on_cells(tried)).all(axis=0))[which]


def is_worst(formula: AnyFormula, sign: int, value: float) -> bool:
    """Tell whether no prediction seems to score worse than this, whatever the class sizes."""
    positives, negatives = np.array([[1000.0, 1000, 100_000], [1000, 100_000, 1000]])
    tried = formula.on_cells(_predicted(positives, negatives, *_PREDICTIONS[:, :, None]))
    return not (sign * tried < sign * value).any()


def smooth_sums(
    formula: AnyFormula,
    sign: int,
    cells: Cells,
    weights: SampleWeights,
    fallback: float | None = None,
) -> Floats:
    """Do the same for cells that are followed by the sums of columns, four rows for each."""
    by_channel = cells.reshape(-1, 4, cells.shape[-1]).swapaxes(0, 1)

    def value(moved: Cells) -> Floats:
        return formula.on_cells(moved.swapaxes(0, 1).reshape(cells.shape))

    far, near, nearest = (
        value(_flipped(by_channel, share, _FAIR)) for share in (_FAR, _NEAR, _NEAREST)
    )
    mean_sample = by_channel.sum(axis=0) / cells[:4].sum(axis=0)
    with_halves = value(by_channel + weights.typical / 2 * mean_sample)
    values = np.where(_grows(far, near, nearest), with_halves, nearest)
    if fallback is not None:
        values[~np.isnan(values)] = fallback
    tried = [value(_flipped(by_channel, 1, tuple(rates))) for rates in _PREDICTIONS.T]
    is_ruled_out = np.isnan(values) & ~np.isnan(tried).all(axis=0)
    return np.where(is_ruled_out, -sign * np.inf, values) if sign else values


def smooth_matrix(
    formula: Callable[[Floats], float], sign: int, weights: SampleWeights, matrix: Floats
) -> float:
    """Do the same for a confusion matrix, where a coin has a side for each class."""
    support = matrix.sum(axis=1, keepdims=True)
    chance = np.broadcast_to(support / len(matrix), matrix.shape)
    far, near, nearest = (formula((1 - s) * matrix + s * chance) for s in (_FAR, _NEAR, _NEAREST))
    if np.isnan(near):
        perfect = np.diag(support[:, 0])
        tried = (formula((1 - share) * perfect + share * chance) for share in (0, 0.01, 0.5, 1))
        return -sign * np.inf if sign and not np.isnan(list(tried)).all() else np.nan
    if not abs(nearest - near) > max(0.9 * abs(near - far), 1e-3 * abs(near)):
        return near if np.isnan(nearest) else nearest
    bounds = [formula(matrix + weights.typical / 2)]
    if sign * (nearest - near) > 0:  # no worse than with one more error, of any class
        for true in np.flatnonzero(matrix.diagonal()):
            for predicted in {(true + 1) % len(matrix), true - 1}:
                worse, moved = matrix.copy(), min(matrix[true, true], weights.lightest)
                worse[true, [true, predicted]] += [-moved, moved]
                bounds.append(formula(worse))
    return float(sign * np.fmax.reduce(sign * np.array(bounds))) if sign else bounds[0]
