"""Resampled scores as the ends of an interval, and resampled differences as a test."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, stdtr, stdtrit

from .._typing import Floats

_ROUNDING = 1e-12  # scores that differ by less than this share of their size are equal


class Difference(NamedTuple):
    """How much better one model scores than another, with its interval and p-value."""

    difference: float
    low: float
    high: float
    p_value: float


NO_DIFFERENCE = Difference(math.nan, math.nan, math.nan, math.nan)


def rounding(at: Floats | float, among: Floats, axis: int | None = None) -> Floats:
    """Return the largest difference from ``at`` that means nothing, for one of these values.

    Near 0 the size of the others sets it, but only up to 1: a ratio whose denominator is down
    to its guard is huge in some resamples, and would make ties of all else.
    """
    largest = np.fmax.reduce(np.abs(among), axis=axis, initial=0.0)
    return np.asarray(_ROUNDING * np.fmax(np.abs(at), np.minimum(largest, 1.0)))


def score_limits(
    estimates: Floats, values: Floats, alpha: float, size: Any, *, has_step: bool = False
) -> Floats:
    """Return the ends of percentile intervals, widened for few samples and moved against the bias.

    The first axis of ``values`` is the resamples, and the others are those of ``estimates``.
    """
    ordered, count = np.sort(values, axis=0), np.count_nonzero(~np.isnan(values), axis=0)
    freedom, widening = _small_sample(size)
    tail = np.broadcast_to(ndtr(widening * stdtrit(freedom, alpha / 2)), count.shape)
    levels, last = np.array([tail, np.full(tail.shape, 0.5), 1 - tail]), np.maximum(count - 1, 0)

    def at(ranks: Floats) -> Floats:
        return np.take_along_axis(ordered, ranks.astype(np.intp), axis=0)

    if has_step:  # the distance to the median may be the step itself, and no bias
        low, _, high = at(np.rint(levels * last))
        return np.array([np.minimum(low, estimates), np.maximum(high, estimates)])
    ranks = (levels * (count + 1) - 1).clip(0, last)  # NumPy's quantiles of the method "weibull"
    below = at(np.floor(ranks))
    low, middle, high = below + ranks % 1 * (at(np.ceil(ranks)) - below)
    # Resamples stray from the estimate as the estimate does from the truth, so plain
    # percentiles carry the bias twice: a macro mean over hundreds of classes would rarely be
    # covered. One shift centres them on the estimate and a second on the truth; span both.
    shifts = np.array([estimates - middle, 2 * (estimates - middle)])
    low, high = low + shifts.min(axis=0), high + shifts.max(axis=0)
    return np.array([np.minimum(low, estimates), np.maximum(high, estimates)])


def difference_limits(
    difference: float,
    differences: Floats,
    alpha: float,
    size: float,
    error_below: float | None = None,
    error_above: float | None = None,
) -> Difference:
    """Test a difference of 0 or more. The p-value is below alpha just when ``low`` is above 0.

    Report the larger of two p-values. Student's t on the standard error reaches the small
    p-values that Holm's adjustment needs, which counting resamples can't. Counting notices a
    difference that depends on a sample or two, which t does not. The standard errors are those
    of the resamples, unless they are given.
    """
    freedom, widening = _small_sample(size)
    error = widening * float(differences.std(ddof=1))
    below, above = (error if given is None else given for given in (error_below, error_above))
    if max(below, above) <= rounding(difference, differences):
        below = above = difference / math.sqrt(freedom + 1)  # all agree: a sign test's error
    by_t = student_limits(difference, below, above, alpha, freedom)

    ordered = np.sort(differences)
    # The p-value for each possible number of resamples that don't favour the better model.
    by_count = 2 * np.arange(len(differences) + 1) / (len(differences) + 1)
    end = int(np.searchsorted(by_count, alpha)) - 1
    return Difference(
        difference,
        min(by_t.low, float(ordered[end])),
        max(by_t.high, float(ordered[-1 - end])),
        min(max(by_t.p_value, float(by_count[np.count_nonzero(differences <= 0)])), 1.0),
    )


def student_limits(
    difference: float, error_below: float, error_above: float, alpha: float, freedom: float
) -> Difference:
    """Test a difference of 0 or more by Student's t, given its standard error on each side."""
    quantile = -float(stdtrit(freedom, alpha / 2))
    statistic = difference / error_below if error_below else math.inf
    p_value = 2 * float(stdtr(freedom, -statistic)) if difference else 1.0
    return Difference(
        difference,
        difference - quantile * error_below,
        difference + quantile * error_above,
        max(p_value, float(np.finfo(np.float64).tiny)),
    )


def unpaired_error(errors: Sequence[float], sizes: Sequence[float]) -> tuple[float, float]:
    """Return the standard error of a difference of independent scores, and Welch's sample size."""
    freedoms, widenings = np.transpose([_small_sample(size) for size in sizes])
    error = math.hypot(*(widenings * errors))
    if not error:
        return 0.0, min(sizes)
    return error, 1 + 1 / float(np.sum((widenings * errors / error) ** 4 / freedoms))


def holm(p_values: Floats) -> Floats:
    """Adjust p-values by Holm's step-down method. NaN is no test, and stays NaN."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    steps = p_values[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(steps), 1)
    return adjusted


def _small_sample(size: Any) -> tuple[Any, Any]:
    """Return the degrees of freedom, and the factor by which resamples spread too little."""
    freedom = np.maximum(size - 1, 1.0)
    return freedom, np.sqrt((freedom + 1) / freedom)
