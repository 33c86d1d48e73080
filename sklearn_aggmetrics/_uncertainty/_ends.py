"""Drawn values as the ends of an interval, and drawn differences as a test."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from .._typing import Array, Bools, Floats
from ._population import ratio

# Stands for an infinite score, as a broken constraint has, in differences and quantiles.
HUGE = 1e150
_ROUNDING = 1e-12  # scores that differ by less than this share of their size are equal
_LEAST_P = float(np.finfo(np.float64).tiny)


class Estimate(NamedTuple):
    """Scores or differences, with their intervals. Only a difference has a p-value."""

    value: Floats
    low: Floats
    high: Floats
    p_value: Floats  # two-sided; below alpha just when the interval excludes 0

    def holding(self, value: Floats) -> Floats:
        """Return both ends, moved to hold a value that rounding or smoothing made another."""
        ends = [np.fmin(self.low, value), np.fmax(self.high, value)]
        return np.where(np.isnan(self.low), np.nan, ends)


def rounding(scores: Floats) -> Floats:
    """Return the largest difference that means nothing among the scores along the first axis."""
    finite = np.where(np.abs(scores) < HUGE, np.abs(scores), 0)
    return np.asarray(_ROUNDING * finite.max(axis=0))


def by_quantiles(
    value: Floats, lows: Floats, highs: Floats, alpha: float, unit: Floats
) -> Estimate:
    """Take each end from its own draws. Where ``unit`` is not 0, the tail is on a log scale."""
    tails = np.array([alpha / 2, 0.01, ndtr(-1)])
    below, above = _quantiles(lows, tails), _quantiles(-highs, tails)
    n_against = np.where(value > 0, (lows <= 0).sum(axis=0), (highs >= 0).sum(axis=0))
    far, near = np.where(value > 0, below, above)[1:]
    far, near = (np.where(unit > 0, np.arcsinh(ratio(q, unit, 0.0)), q) for q in (far, near))
    # Counting draws can't give the small p-values that Holm's adjustment needs. A normal tail
    # through two quantiles can, and stays within what the count allows.
    distance = -ndtri(0.01) + (-ndtri(0.01) - 1) * ratio(far, near - far, np.inf)
    least = 2 * n_against / (len(lows) + 1)
    most = 2 * (n_against + 1) / (len(lows) + 1)
    p_value = np.where(n_against > 0, most, np.clip(2 * ndtr(-distance), least, most))
    return Estimate(value, below[0], 0 - above[0], p_value)


def by_student(
    value: Floats,
    centre: Floats,
    values: Floats,
    alpha: float,
    n_groups: float,
    stretch: Floats | None,
    bias: Floats | float,
) -> Estimate:
    """Widen plain draws about ``centre`` for few groups or, with a stretch, many small labels.

    ``bias`` is the jackknife's estimate for those labels.
    """
    lowest, middle = _quantiles(values, np.array([0.025, 0.5]))
    highest, other_middle = -_quantiles(-values, np.array([0.025, 0.5]))
    middle = (middle + other_middle) / 2
    freedom = min(max(n_groups - 1, 1.0), 1e9)
    factor = math.sqrt(1 + 2 / freedom) / ndtri(0.975)
    centres = np.array([middle, middle])
    if stretch is not None:
        factor = factor * stretch
        # Draws stray from the estimate as that does from the truth, so their quantiles carry
        # the bias twice. One shift centres them on the estimate, and a second on the truth.
        shifted = [centre, 2 * centre - middle, centre - bias]
        centres = np.array([np.min(shifted, axis=0), np.max(shifted, axis=0)])
    errors = factor * np.array([middle - lowest, highest - middle])
    return student(value, centres, errors, alpha, freedom)


def student(
    value: Floats, centres: Floats, errors: Floats, alpha: float, freedom: Array | float
) -> Estimate:
    """Use Student's t, given a centre and a standard error for the low and for the high end."""
    reach = -stdtrit(freedom, alpha / 2) * errors
    distance = np.where(value > 0, centres[0], -centres[1])
    statistic = ratio(distance, np.where(value > 0, errors[0], errors[1]), np.inf)
    p_value = np.where(distance > 0, 2 * stdtr(freedom, -statistic), 1.0)
    return Estimate(value, centres[0] - reach[0], centres[1] + reach[1], p_value)


def spanning(estimates: Sequence[Estimate]) -> Estimate:
    """Return the interval that holds all of these, and the largest p-value."""
    value, low, high, p_value = np.swapaxes(estimates, 0, 1)
    return Estimate(value[0], np.fmin.reduce(low), np.fmax.reduce(high), np.fmax.reduce(p_value))


def agreeing(difference: Estimate, alpha: float) -> Estimate:
    """Move the end near 0 to the side that the p-value gives, which noise may not have done."""
    value, low, high, p_value = difference
    p_value = np.where(value == 0, 1.0, p_value.clip(_LEAST_P, 1))
    p_value = np.where(np.isclose(p_value, alpha, rtol=1e-9, atol=0), alpha + 1e-15, p_value)
    near = np.where(value > 0, low, -high)
    # Where a normal distribution with this p-value would have that end.
    reach = ratio(-ndtri(np.array(alpha / 2)), -ndtri(p_value / 2), 1.0)
    beyond_zero = np.where(near > 0, near, np.abs(value) * (1 - reach))
    near = np.where(p_value < alpha, beyond_zero, np.minimum(near, 0))
    low = np.where(value > 0, near, low)
    high = np.where(value > 0, high, 0 - near)
    return Estimate(value, low, high, p_value)


def finished(estimate: Estimate, has_interval: Bools) -> Estimate:
    """Put NaN where there is no interval, and give infinite values back their infinity."""
    numbers = np.array([estimate.value, *np.where(has_interval, estimate[1:], np.nan)])
    is_infinite = np.abs(numbers) > HUGE / 1e10
    return Estimate(*np.where(is_infinite, np.copysign(np.inf, numbers), numbers))


def _quantiles(values: Floats, levels: Floats) -> Floats:
    """Return low quantiles that occur, since one between the sides of a step never does."""
    ordered = np.sort(np.moveaxis(values, 0, -1).copy(), axis=-1)
    size = np.count_nonzero(~np.isnan(ordered), axis=-1, keepdims=True)
    ranks = (np.ceil(levels * (size + 1)).astype(np.intp) - 2).clip(min=0)
    return np.moveaxis(np.take_along_axis(ordered, ranks, axis=-1), -1, 0)
