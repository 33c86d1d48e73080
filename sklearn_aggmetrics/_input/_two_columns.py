"""Two columns of scores and one threshold: it applies to the positive column, or the difference."""

from typing import Any

import numpy as np

from .._typing import Array, Floats
from ._schema import Reading
from ._scores import add_up_to_one, is_rounded, spread_rows

_PERCENT = 100
_ROUNDING = 1e-6


def reading_of(scores: Array, threshold: Any) -> Reading:
    """Say what a threshold applies to, given the negative and the positive class's column.

    ``threshold`` is None where it is yet to be found. The reading depends on it only at 0, and
    only where no search can return 0.
    """
    rows = spread_rows(scores).astype(np.float64)
    is_zero = bool(np.ndim(threshold) < 2 and np.all(np.asarray(threshold) == 0))
    with np.errstate(all="ignore"):
        if add_up_to_one(rows):
            return "positive column"
        if np.allclose(rows[:, 0], -rows[:, 1], rtol=_ROUNDING, atol=0):
            # At 0 both readings decide alike, so a batch that is opposite by chance does no harm.
            return "difference" if is_zero else "positive column"
        if rows.max() <= 0 and add_up_to_one(np.exp(rows), is_coarse=is_rounded(rows)):
            return "difference" if is_zero else "positive column"  # log-probabilities
        if rows.min() < 0 or (is_zero and scores[:, 1].all()):
            return "difference"
        if _have_one_total(rows):
            return "positive column"
    return "one of two probabilities" if rows.max() <= 1 else "difference"


def difference(scores: Array) -> Array:
    """Return the positive class's score minus the other's: the log-odds, if they are logits."""
    dtype = np.result_type(scores.dtype, np.float32)
    negative, positive = scores.astype(dtype, copy=False).T
    with np.errstate(invalid="ignore", over="ignore"):
        return np.where(positive == negative, 0, positive - negative)  # infinities may tie


def _have_one_total(rows: Floats) -> bool:
    """Recognise percentages, and the votes of an ensemble."""
    totals = rows.sum(axis=1)
    if rows.max() > 1 and add_up_to_one(rows / _PERCENT, is_coarse=is_rounded(rows)):
        return True
    return bool((rows != rows[0]).any() and np.allclose(totals, totals[0], rtol=_ROUNDING, atol=0))
