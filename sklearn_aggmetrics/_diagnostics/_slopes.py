"""The slope of a formula as a count moves from one cell to another.

A formula is a black box, its cells may be 0 or differ by many orders of magnitude, and a rank
needs some ten good digits. No one step gives that, so differences are taken over a series of
steps and extrapolated. Of the estimates that agree with all those from smaller steps, the one
with the least error is kept.
"""

import numpy as np

from .._measures._formula import Formula
from .._typing import Cells, Floats

_EXTRAPOLATIONS = 4
_STEPS_BELOW = 16  # halvings of the step beyond the smallest cell
_MOST_STEPS = 64
_ROUNDING = 32 * np.finfo(np.float64).eps  # of a value, as extrapolation magnifies it
_CONVERGED = 1e-5  # the relative error beyond which the differences are held to have no limit
_SHARES = np.array([7, 3, 5, 11]) / 26  # ordinary cells, to tell the size of a formula's values


def slope(formula: Formula, cells: Cells, source: int, target: int) -> tuple[Floats, Floats]:
    """Return each label's slope, and a bound on its error.

    The slope is one-sided where one of the two cells is 0, and 0 where both are. It is NaN where
    the formula is undefined, jumps, has a corner or is infinitely steep.
    """
    forward, forward_error = _one_sided(formula, cells, source, target)
    backward, backward_error = _one_sided(formula, cells, target, source)
    best = np.where(forward_error <= backward_error, forward, -backward)
    slack = _CONVERGED * np.abs(best) + 10 * (forward_error + backward_error)
    best = np.where(np.abs(forward + backward) <= slack, best, np.nan)
    return best, np.where(np.abs(best) > 0, np.minimum(forward_error, backward_error), 0.0)


def _one_sided(formula: Formula, cells: Cells, source: int, target: int) -> tuple[Floats, Floats]:
    """Return slopes and their errors, which are infinite where there is no count to move."""
    slopes, errors = np.zeros(cells.shape[1]), np.full(cells.shape[1], np.inf)
    # A cell that is lost in the rounding of its partner gives no room to move.
    movable = cells[source] > _ROUNDING * cells[target]
    if movable.any():
        with np.errstate(all="ignore"):
            slopes[movable], errors[movable] = _limit(formula, cells[:, movable], source, target)
    return slopes, errors


def _limit(formula: Formula, cells: Cells, source: int, target: int) -> tuple[Floats, Floats]:
    room = np.floor(np.log2(cells[source]))
    span = (room - np.log2(np.where(cells > 0, cells, np.inf).min(axis=0))).max()
    n_steps = min(int(span) + _STEPS_BELOW, _MOST_STEPS)
    steps = 2.0 ** (room - np.arange(n_steps, 0, -1)[:, None])  # powers of 2 add without rounding
    moved = np.repeat(cells[:, None], n_steps, axis=1)
    moved[source] -= steps
    moved[target] += steps
    here = formula.on_cells(cells)
    table = (formula.on_cells(moved) - here) / steps
    for order in range(1, _EXTRAPOLATIONS + 1):
        table = table[:-1] + (table[:-1] - table[1:]) / (2**order - 1)

    estimates, change = table[:-1], np.abs(np.diff(table, axis=0))
    size = np.fmax(np.abs(here), np.abs(formula.on_cells(_SHARES[:, None] * cells.sum(axis=0))))
    rounding = _ROUNDING * size / steps[: len(estimates)]
    errors = change + rounding
    low = np.fmax.accumulate(estimates - 4 * errors)
    high = np.fmin.accumulate(estimates + 4 * errors)
    errors[(low > high) | np.isnan(errors)] = np.inf
    at = errors.argmin(axis=0), np.arange(cells.shape[1])
    best, error = estimates[at], errors[at]
    has_converged = error <= _CONVERGED * np.abs(best) + 10 * rounding[at]
    return np.where(has_converged, np.where(np.abs(best) <= error, 0.0, best), np.nan), error
