"""How a list of measures moves with the coordinates of a result."""

from typing import Any, NamedTuple

import numpy as np

from .._counting import CountTable
from .._counting._coordinates import ConfusionRates, LabelRates, coordinates
from .._measures._averaging import aggregate
from .._measures._parser import Item
from .._typing import Bools, Floats
from ._slopes import slope

_LEAST_TOLERANCE = 1e-8
_LOST_IN_ERROR = 1e-3  # a row whose error is more than this share of it has no known direction
_TP, _FP, _FN, _TN = range(4)


class Directions(NamedTuple):
    """A Jacobian's rows at length 1, or 0 if flat, in no more columns than there are rows."""

    rows: Floats
    tolerance: float  # a singular value up to this may be nothing but error

    def take(self, at: Any) -> "Directions":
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
        errors = np.linalg.norm(
            self.rates.compact_jacobian(-self.errors[0], self.errors[1]), axis=1
        )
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
