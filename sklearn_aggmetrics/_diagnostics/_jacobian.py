"""How a list of measures moves with the coordinates of a result.

A formula is a black box, its cells may be 0 or differ by many orders of magnitude, and a rank
needs some ten good digits. No one step gives that, so differences are taken over a series of
steps and extrapolated. Of the estimates that agree with all those from smaller steps, the one
with the least error is kept.
"""

from typing import NamedTuple

import numpy as np

from .._counting import CountTable
from .._counting._coordinates import ConfusionRates, LabelRates, coordinates
from .._measures._any_formula import AnyFormula
from .._measures._averaging import aggregate
from .._measures._parser import Item
from .._typing import Bools, Cells, Codes, Floats

_EXTRAPOLATIONS = 4
_STEPS_BELOW = 16  # halvings of the step beyond the smallest cell
_MOST_STEPS = 64
_ROUNDING = 32 * np.finfo(np.float64).eps  # of a value, as extrapolation magnifies it
_CONVERGED = 1e-5  # the relative error beyond which the differences are held to have no limit
_SHARES = np.array([7, 3, 5, 11]) / 26  # ordinary cells, to tell the size of a formula's values

_LEAST_TOLERANCE = 1e-8
_LOST_IN_ERROR = 1e-3  # a row whose error is more than this share of it has no known direction
_TP, _FP, _FN, _TN = range(4)


def slope(formula: AnyFormula, cells: Cells, source: int, target: int) -> tuple[Floats, Floats]:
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


def _one_sided(
    formula: AnyFormula, cells: Cells, source: int, target: int
) -> tuple[Floats, Floats]:
    """Return slopes and their errors, which are infinite where there is no count to move."""
    slopes, errors = np.zeros(cells.shape[1]), np.full(cells.shape[1], np.inf)
    # A cell that is lost in the rounding of its partner gives no room to move.
    movable = cells[source] > _ROUNDING * cells[target]
    if movable.any():
        with np.errstate(all="ignore"):
            slopes[movable], errors[movable] = _limit(formula, cells[:, movable], source, target)
    return slopes, errors


def _limit(formula: AnyFormula, cells: Cells, source: int, target: int) -> tuple[Floats, Floats]:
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


class Directions(NamedTuple):
    """A Jacobian's rows at length 1, or 0 if flat, in no more columns than there are rows."""

    rows: Floats
    tolerance: float  # a singular value up to this may be nothing but error

    def take(self, at: slice | list[int] | Codes) -> "Directions":
        return Directions(self.rows[at], self.tolerance)

    def rank(self) -> int:
        return int(np.linalg.matrix_rank(self.rows, tol=self.tolerance)) if self.rows.size else 0

    def dependencies(self) -> dict[int, list[int]]:
        """Find each row that adds nothing to those before it, and those that it follows from."""
        basis: list[int] = []
        found = {}
        for at in range(len(self.rows)):
            if self.take(slice(at + 1)).rank() > len(basis):
                basis.append(at)
                continue
            needed = list(basis)
            for other in reversed(basis):
                rest = [kept for kept in needed if kept != other]
                if self.take([*rest, at]).rank() <= len(rest):
                    needed = rest
            found[at] = needed
        return found


class Jacobian(NamedTuple):
    """The slopes of some measures along each label's hits and alarms, with the chain rule."""

    rates: LabelRates | ConfusionRates
    slopes: Floats  # shape (2, n_items, n_labels): hits, then alarms
    errors: Floats
    held: Bools  # the labels at which a measure has no slope, and is taken as constant

    def in_full(self) -> Floats:
        return self.rates.jacobian(*self.slopes)

    def directions(self) -> Directions:
        rows = self.rates.compact_jacobian(*self.slopes)
        lengths = np.linalg.norm(rows, axis=1)
        # With these signs no error cancels another.
        error_rows = self.rates.compact_jacobian(-self.errors[0], self.errors[1])
        errors = np.linalg.norm(error_rows, axis=1)
        lengths[errors >= _LOST_IN_ERROR * lengths] = np.inf
        reduced = np.transpose(np.linalg.qr(rows.T / lengths, mode="r"))
        return Directions(reduced, max(float(np.linalg.norm(errors / lengths)), _LEAST_TOLERANCE))


def differentiate(table: CountTable, items: list[Item]) -> Jacobian:
    """Differentiate measures, each under its own operator."""
    slopes, errors = np.array([_slopes(table, item) for item in items]).transpose(2, 1, 0, 3)
    return Jacobian(coordinates(table), np.nan_to_num(slopes), errors, np.isnan(slopes).any(axis=0))


def _slopes(table: CountTable, item: Item) -> Floats:
    """Return (hit or alarm, slope or error, label), weighed by each label's share of the mean."""
    cells, measure, moves = table.cells, item.measure, ((_FN, _TP), (_TN, _FP))
    if item.operator == "micro":
        cells, shares = cells.sum(axis=1, keepdims=True), np.ones(len(table.labels))
    elif item.operator == "binary":
        # Asking for the positive class's place in this way raises what scoring would raise.
        places = np.tile(np.arange(1.0, len(table.labels) + 1), (4, 1))
        shares = (places[0] == table.positive_cells(places)[0, 0]) * 1.0
        if not shares.any():  # the positive class does not occur, and mirrors the one that does
            cells, shares, moves = cells[::-1], np.ones(1), ((_FP, _TN), (_TP, _FN))
    else:
        shares = ~np.isnan(aggregate(cells, measure, None, "warn").value) * 1.0
        if item.operator == "weighted" and (by_support := shares * (cells[_TP] + cells[_FN])).any():
            shares = by_support
        shares = shares / (shares.sum() or 1)
    slopes = np.array([slope(measure.fn, cells, *move) for move in moves])
    return np.where(shares > 0, slopes * shares, 0.0)
