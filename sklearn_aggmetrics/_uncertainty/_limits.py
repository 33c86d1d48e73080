"""Resampled scores as the ends of an interval, and resampled leads as a test."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtr, stdtrit

from .._typing import Floats

_ROUNDING = 1e-12  # scores that differ by less than this share of their size are equal


class Difference(NamedTuple):
    """One model's lead over another."""

    difference: float
    low: float
    high: float
    p_value: float


NO_DIFFERENCE = Difference(math.nan, math.nan, math.nan, math.nan)


def rounding(at: Floats | float, among: Floats) -> Floats:
    """Return the largest difference from ``at`` that means nothing, for one of these values.

    Near 0 the size of the others sets it, but only up to 1: a ratio whose denominator is down
    to its guard is huge in some resamples, and would make ties of all else.
    """
    largest = float(np.fmax.reduce(np.abs(among), axis=None, initial=0.0))
    return np.asarray(_ROUNDING * np.fmax(np.abs(at), min(largest, 1.0)))


def score_limits(
    estimate: float, values: Floats, alpha: float, size: float, *, has_step: bool = False
) -> tuple[float, float]:
    """Return a percentile interval, widened for few units and moved against the bias."""
    values = values[~np.isnan(values)]
    if math.isnan(estimate) or not len(values):
        return math.nan, math.nan
    freedom, widening = _small_sample(size)
    tail = ndtr(widening * stdtrit(freedom, alpha / 2))
    if has_step:  # the distance to the median may be the step itself, and no bias
        low, high = np.quantile(values, [tail, 1 - tail], method="nearest")
        return min(low, estimate), max(high, estimate)
    low, middle, high = np.quantile(values, [tail, 0.5, 1 - tail], method="weibull")
    # Resamples stray from the estimate as the estimate does from the truth, so plain
    # percentiles carry the bias twice: a macro mean over hundreds of classes would rarely be
    # covered. One shift centres them on the estimate and a second on the truth; span both.
    shifts = estimate - middle, 2 * (estimate - middle)
    return min(low + min(shifts), estimate), max(high + max(shifts), estimate)


def difference_limits(
    difference: float, differences: Floats, alpha: float, size: float
) -> Difference:
    """Test a lead of 0 or more. The p-value is below alpha just when the interval is above 0.

    The more cautious of two methods speaks. Student's t on the standard error reaches the small
    p-values that Holm's adjustment needs, which counting resamples can't. Counting notices a
    lead that hangs on a row or two, which t does not.
    """
    freedom, widening = _small_sample(size)
    error = widening * float(differences.std(ddof=1))
    if error <= rounding(difference, differences):
        error = difference / math.sqrt(freedom + 1)  # all units agree: a sign test's error
    margin = -error * float(stdtrit(freedom, alpha / 2))
    by_t = 2 * float(stdtr(freedom, -difference / error)) if difference else 1.0

    ordered = np.sort(differences)
    by_count = (
        2 * np.arange(len(differences) + 1) / (len(differences) + 1)
    )  # if so many show no lead
    end = int(np.searchsorted(by_count, alpha)) - 1
    p_value = max(by_t, by_count[np.count_nonzero(differences <= 0)])
    return Difference(
        difference,
        min(difference - margin, float(ordered[end])),
        max(difference + margin, float(ordered[-1 - end])),
        float(np.clip(p_value, np.finfo(np.float64).tiny, 1)),
    )


def holm(p_values: Floats) -> Floats:
    """Adjust p-values by Holm's step-down method. NaN is no test, and stays NaN."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    steps = p_values[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(steps), 1)
    return adjusted


def _small_sample(size: float) -> tuple[float, float]:
    """Return the degrees of freedom, and the factor by which resamples spread too little."""
    freedom = max(size - 1, 1.0)
    return freedom, math.sqrt((freedom + 1) / freedom)
