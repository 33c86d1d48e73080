"""The rates that a result is free in once the class sizes are fixed.

A measure sees them only through the cells of the labels. Each label moves in two ways: a
*hit* turns an fn into a tp, and an *alarm* turns a tn into an fp. Given the slopes of some
measures along those, as (n_measures, n_labels) arrays, the chain rule gives their Jacobian.
"""

from typing import Any

import numpy as np
import pandas as pd

from .._input._schema import thresholded_class
from .._typing import Bools, Floats
from ._table import Confusion, CountTable, check_dense_size

MOST_CLASSES = 10_000  # in a list of the rates of the confusion matrix: 100 million of them
_SAME_TOTAL = 1e-3  # probabilities that were rounded, or stored in 16 bits, don't quite add up


def is_single_label(table: CountTable) -> bool:
    """Tell whether each sample has one of the scored labels, and is predicted one of them."""
    if not _scores_every_class(table):
        return False
    tp, fp, fn, _ = table.cells.sum(axis=1)
    totals = np.append(table.cells.sum(axis=0), tp + fp)
    return bool(np.allclose(totals, tp + fn, rtol=_SAME_TOTAL, atol=0))


class LabelRates:
    """The recall and the specificity of each label, or of the positive one of two classes."""

    def __init__(self, table: CountTable) -> None:
        cells = table.cells
        self._is_pair = (
            _scores_every_class(table)
            and cells.shape[1] == 2
            and np.allclose(cells[:, 0], cells[::-1, 1], rtol=_SAME_TOTAL, atol=0)
        )
        self._own = [_positive_column(table)] if self._is_pair else slice(None)
        self._labels = table.labels[self._own]
        tp, fp, fn, tn = cells[:, self._own]
        self._right, self._sizes = np.concatenate([tp, tn]), np.concatenate([tp + fn, tn + fp])
        self._free = self._sizes > 0
        self.count = int(self._free.sum())

    def index(self) -> pd.MultiIndex:
        labels = self._labels.tolist()
        rates = ["recall"] * len(labels) + ["specificity"] * len(labels)
        return pd.MultiIndex.from_arrays([rates, labels * 2], names=["rate", "label"])[self._free]

    def values(self) -> Floats:
        return self._right[self._free] / self._sizes[self._free]

    def jacobian(self, hit: Floats, alarm: Floats) -> Floats:
        if self._is_pair:  # a hit on one class is one alarm fewer on the other
            hit, alarm = hit - alarm[:, ::-1], alarm - hit[:, ::-1]
        return (np.hstack([hit[:, self._own], -alarm[:, self._own]]) * self._sizes)[:, self._free]

    compact_jacobian = jacobian


class ConfusionRates:
    """The row-normalised confusion matrix off its diagonal, for the classes that are true."""

    def __init__(self, table: CountTable) -> None:
        self._classes, self._is_ordinal = table.classes, table.task == "ordinal"
        sizes = table.cells[0] + table.cells[2]
        if self._is_ordinal:
            above = np.concatenate([[table.cells[:, 0].sum()], sizes, [0]])
            sizes = -np.diff(above)
            sizes[sizes <= 1e-13 * above[:-1]] = 0  # the rounding in a difference of weights
        self._sizes, self._true = sizes, np.flatnonzero(sizes)
        self.count = len(self._true) * (len(sizes) - 1)

    def index(self) -> pd.MultiIndex:
        self._check_size()
        levels = [pd.Index(self._classes.tolist())] * 2
        rows, predicted = self._off_diagonal().nonzero()
        codes: Any = [self._true[rows], predicted]
        return pd.MultiIndex(levels, codes, names=["true", "predicted"])

    def values(self, pairs: Confusion) -> Floats:
        self._check_size()
        table = np.zeros((len(self._true), len(self._sizes)))
        rows = np.full(len(self._sizes), -1)
        rows[self._true] = np.arange(len(self._true))
        kept = rows[pairs.true] >= 0
        table[rows[pairs.true[kept]], pairs.predicted[kept]] = pairs.weights[kept]
        return (table / table.sum(axis=1, keepdims=True))[self._off_diagonal()]

    def jacobian(self, hit: Floats, alarm: Floats) -> Floats:
        self._check_size()
        remedy = "Pass fewer measures, or use suite_rank, which does not build it."
        check_dense_size((len(hit), self.count), "The Jacobian", remedy)
        true = self._true[:, None]
        if self._is_ordinal:
            # Predicting too high raises an alarm at each label on the way; too low, loses a hit.
            hits, alarms = (np.pad(s.cumsum(axis=1), ((0, 0), (1, 0))) for s in (hit, alarm))
            too_high = np.arange(len(self._sizes)) > true
            moves = np.where(
                too_high, alarms[:, None] - alarms[:, true], hits[:, None] - hits[:, true]
            )
        else:
            moves = alarm[:, None] - hit[:, true]
        moves *= self._sizes[true]
        return moves[:, self._off_diagonal()]

    def compact_jacobian(self, hit: Floats, alarm: Floats) -> Floats:
        """Return rows with the Jacobian's lengths and angles, in about 2m columns, not m².

        The entries for true class j are size[j] * (alarm[k] - hit[j]). Split into their mean
        over k and the rest, the rests of all j add up to one weighted sum over k.
        """
        if self._is_ordinal:
            squares = self._sizes**2
            too_low = _compact_runs(hit[:, ::-1], squares[::-1])
            return np.hstack([_compact_runs(alarm, squares), too_low])
        m, squares, blocks = len(self._sizes), self._sizes**2, []
        # A class far larger than all the others together would get a negative weight.
        while squares.max() * m > squares.sum() * (m - 1):
            j = int(squares.argmax())
            blocks.append(self._sizes[j] * (np.delete(alarm, j, axis=1) - hit[:, [j]]))
            squares[j] = 0
        mean_of_others = (alarm.sum(axis=1, keepdims=True) - alarm) / (m - 1)
        weights = (squares.sum() - squares * m / (m - 1)).clip(min=0)
        blocks.append(np.sqrt((m - 1) * squares) * (mean_of_others - hit))
        blocks.append(np.sqrt(weights) * (alarm - alarm.mean(axis=1, keepdims=True)))
        return np.hstack(blocks)

    def _off_diagonal(self) -> Bools:
        return self._true[:, None] != np.arange(len(self._sizes))

    def _check_size(self) -> None:
        if self.count > MOST_CLASSES**2:
            raise ValueError(
                f"The confusion matrix of {len(self._sizes):,} classes has {self.count:,} free "
                f"rates, and the limit is {MOST_CLASSES**2:,}, as for {MOST_CLASSES:,} classes. "
                "Merge some classes. suite_rank, select_suite and diagnose have no such limit."
            )


def _compact_runs(slopes: Floats, squares: Floats) -> Floats:
    """Stand for the columns size[j] * slopes[:, j:k].sum(axis=1), for all j < k, with one for
    each k. ``squares`` are the squared sizes.

    Split each sum into its weighted mean over j and the rest. By Welford's update of a variance,
    the rests are themselves multiples of the means of the smaller k.
    """
    up_to = squares.cumsum()
    below, n_above = up_to[:-1], np.arange(len(squares) - 1)[::-1]
    with np.errstate(invalid="ignore"):  # no class below k need be true
        means = (slopes * below).cumsum(axis=1) / below
        weights = below * (1 + n_above * squares[1:] / up_to[1:])
    return np.where(below > 0, np.sqrt(weights) * means, 0.0)


def coordinates(table: CountTable) -> LabelRates | ConfusionRates:
    """Return the coordinates of a result. Only a whole set of classes ties its labels."""
    if table.task == "ordinal" or (len(table.labels) > 2 and is_single_label(table)):
        return ConfusionRates(table)
    return LabelRates(table)


def _scores_every_class(table: CountTable) -> bool:
    """A class that is left out may be too rare to show in the totals."""
    is_part_of_a_table = table.closed and table.tnorm is None
    return table.schema.is_one_vs_rest and not (len(table.others) or is_part_of_a_table)


def _positive_column(table: CountTable) -> int:
    """Of two classes with no positive one, take the later, as scikit-learn's classifiers do."""
    named = table.pos_label if table.pos_label in table.labels.tolist() else None
    positive = thresholded_class(table.labels, named)
    return int(table.labels.tolist().index(positive))
