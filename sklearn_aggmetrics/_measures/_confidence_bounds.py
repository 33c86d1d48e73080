"""One-sided confidence bounds of a measure, for many count tables at once.

As in an interval, each count is a gamma variable with its mean and variance, and one harmful sample
is added. A search needs a bound at each threshold, so closed forms take the place of draws.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from .._counting import CountTable
from .._counting._by_threshold import two_class_table
from .._input import Data
from .._typing import Array, Cells, Codes, Floats
from ._averaging import Undefined, score_table, values_of
from ._matrix_formula import class_cells
from ._measure import Measure

_MANY = 2000  # successes and failures from which an expansion gives a bound to six digits
_NUDGE = 1e-6  # share of all samples by which a count is moved to find a slope


class CellWeights(NamedTuple):
    """What one independent sample weighs in tp, fp, fn and tn. There may be an axis of labels."""

    typical: Floats  # the variance of the count, over the count
    heaviest: Floats  # of the sample that is added


class Bounded(NamedTuple):
    """A measure as a function of the four cells of a label."""

    cells: Cells  # with a last axis of labels if the measure has a value for each
    value_of: Callable[[Cells], Floats]
    outcomes: Floats | None  # marks the successes and the failures, if it is a share of successes
    pick: Callable[[Array], Array]  # takes these cells' part of an array like the table's cells

    @classmethod
    def of(
        cls, table: CountTable, measure: Measure, operator: str | None, undefined: Undefined
    ) -> "Bounded":
        if measure.columns:
            raise ValueError(
                f"confidence_level is not supported for a limit on {measure.name}, which reads "
                "columns. Leave out confidence_level, or limit a count, such as selection_rate."
            )
        is_accuracy = measure.builtin and measure.name in ("accuracy", "subset_accuracy")
        if is_accuracy and table.task != "multilabel":
            outcomes = np.eye(4)[[0, 2]]
            cells = _right_and_wrong(class_cells(table))
            return cls(cells, lambda own: own[0] / own.sum(axis=0), outcomes, _right_and_wrong)

        def of_label(cells: Cells) -> Floats:
            return values_of(cells, measure, undefined, table.weights).value

        def of_both_classes(cells: Cells) -> Floats:
            both = two_class_table(cells.reshape(4, -1), table.labels.tolist(), table, False)
            return score_table(both, measure, operator, undefined).value.reshape(cells.shape[1:])

        def of_positive(cells: Array) -> Array:
            return table.positive_cells(cells)[..., 0]

        if operator is None:
            return cls(table.cells, of_label, _as_share(measure), np.asarray)
        if operator == "binary":
            return cls(of_positive(table.cells), of_label, _as_share(measure), of_positive)
        last = partial(np.take, indices=-1, axis=-1)
        if len(table.labels) == 1 and operator not in ("overall", "samples"):
            return cls(last(table.cells), of_label, _as_share(measure), last)
        if table.has_every_class and len(table.labels) == 2:
            return cls(last(table.cells), of_both_classes, None, last)
        if measure.input == "matrix":
            remedy = "Constrain a measure of each label instead, such as ('recall', None)"
        else:
            remedy = f"Constrain each label on its own with the key ({measure.name!r}, None)"
        raise ValueError(
            f"confidence_level is not supported for {measure.name} over {len(table.labels)} labels "
            f"(operator={operator!r}). {remedy}, or leave out confidence_level."
        )

    def bound(self, weights: CellWeights, side: int, level: float | Floats) -> Floats:
        """Return the lower bound if ``side`` is 1, or the upper bound if it is -1."""
        if self.outcomes is None:
            return self._combined_bound(weights, side, level)
        successes, failures = (np.flatnonzero(marks) for marks in self.outcomes)
        if side > 0:
            return self._lowest_share(successes, failures, weights, level)
        return 1 - self._lowest_share(failures, successes, weights, level)

    def _lowest_share(
        self, counted: Codes, others: Codes, weights: CellWeights, level: float | Floats
    ) -> Floats:
        """Bound the share of some cells. With equal weights this is Clopper and Pearson's bound."""
        shape, scale = self._gamma(counted, weights, 0.0)
        other_shape, other_scale = self._gamma(others, weights, weights.heaviest[others].max(0))
        share = _beta_quantile(shape, other_shape, 1 - level)
        return np.where(shape > 0, share / (share + (1 - share) * (other_scale / scale)), 0.0)

    def _combined_bound(self, weights: CellWeights, side: int, level: float | Floats) -> Floats:
        """Move each count to its own limits, and add the harmful changes in quadrature.

        This is the method of variance estimates recovery. Unlike the delta method it allows for a
        count of 0, and for a formula that jumps nearby.
        """
        value, total = self.value_of(self.cells), self.cells.sum(axis=0)
        squares = np.zeros_like(value)
        for at in range(4):
            harm = np.zeros_like(value)
            for added, quantile in ((0.0, 1 - level), (weights.heaviest[at], level)):
                shape, scale = self._gamma(np.array([at]), weights, added)
                moved = self.cells.astype(np.float64)
                moved[at] = np.where(shape > 0, scale * special.gammaincinv(shape, quantile), 0.0)
                with np.errstate(invalid="ignore"):
                    # The number of samples is fixed, which matters to a total such as a profit.
                    moved *= np.nan_to_num(total / moved.sum(axis=0))
                    harm = np.maximum(harm, side * (value - self.value_of(moved)))
            squares += harm**2
        with np.errstate(invalid="ignore"):
            return np.asarray(value - side * np.sqrt(squares))

    def _gamma(
        self, summed: Codes, weights: CellWeights, added: float | Floats
    ) -> tuple[Floats, Floats]:
        """Return the shape and the scale of the sum of some cells and a sample of this weight."""
        mean = self.cells[summed].sum(axis=0) + added
        variance = sum(self.cells[at] * weights.typical[at] for at in summed) + added**2
        with np.errstate(invalid="ignore"):
            scale = np.where(mean > 0, variance / mean, 1.0)
        return mean / scale, scale

    def cell_weights(self, data: Data, groups: Codes | None, n_labels: int) -> CellWeights:
        """Find what a sample weighs in each cell, from the predictions that were counted."""
        squares, heaviest, by_group = _weights_by_cell(data, groups, n_labels)
        squares = self.pick(squares)
        heaviest = _as_heavy_as_unseen(heaviest)
        heaviest = np.full(4, heaviest.max()) if self._is_accuracy else self.pick(heaviest)
        typical = (squares + heaviest**2) / np.maximum(self.cells + heaviest, np.finfo(float).tiny)
        if groups is None:
            return CellWeights(typical, heaviest)
        # By how much each group has more of each cell than its size would give it.
        by_group = self.pick(by_group)
        sizes = by_group.sum(axis=0)
        excess = by_group - self.cells[:, None] * sizes / np.maximum(sizes.sum(axis=0), 1e-300)
        effect = self._design_effect(excess, squares)
        largest = _as_heavy_as_unseen(np.abs(excess).max(axis=1))
        return CellWeights(typical * effect, np.maximum(heaviest * effect, largest))

    @property
    def _is_accuracy(self) -> bool:
        return self.pick is _right_and_wrong

    def _design_effect(self, excess: Floats, squares: Floats) -> Floats:
        """Return how many times more the measure varies with groups than with single samples."""
        total = self.cells.sum(axis=0)
        with np.errstate(all="ignore"):
            moved = [self.cells + np.multiply.outer(cell, _NUDGE * total) for cell in np.eye(4)]
            slopes = np.array([self.value_of(own) for own in moved]) - self.value_of(self.cells)
            slopes -= (slopes * self.cells).sum(axis=0) / total
            with_groups = ((slopes[:, None] * excess).sum(axis=0) ** 2).sum(axis=0)
            effect = with_groups / (slopes**2 * squares).sum(axis=0)
        n_groups = excess.shape[1]
        effect = np.where(np.isfinite(effect), effect, 1.0) * n_groups / max(n_groups - 1, 1)
        return np.asarray(np.maximum(effect, 1.0))


def _beta_quantile(a: Floats, b: Floats, chance: float | Floats) -> Floats:
    """Invert the beta distribution, which SciPy does slowly for large counts."""
    is_small = np.minimum(a, b) < _MANY
    with np.errstate(all="ignore"):  # Abramowitz and Stegun, 26.5.22
        z, first, second = -special.ndtri(chance), 1 / (2 * a - 1), 1 / (2 * b - 1)
        h, spread = 2 / (first + second), (z**2 - 3) / 6
        w = z * np.sqrt(h + spread) / h - (second - first) * (spread + 5 / 6 - 2 / (3 * h))
        quantiles = np.asarray(a / (a + b * np.exp(2 * w)))
    small = (part[is_small] for part in np.broadcast_arrays(a, b, chance))
    quantiles[is_small] = special.betaincinv(*small)
    return quantiles


def _right_and_wrong(cells: Array) -> Array:
    """Sum the classes' cells so that each sample is in one: tp if it is right, and else fn."""
    summed = cells.sum(axis=-1)
    summed[[1, 3]] = 0
    return np.asarray(summed)


def _as_share(measure: Measure) -> Floats | None:
    """Mark the cells that are successes and failures, if the measure is the share of successes."""
    if measure.linear is None or measure.properties.constraint is not None:
        return None
    a, b = np.array(measure.linear, dtype=np.float64)
    outcomes = np.array([a, b - a]) / b[np.abs(b).argmax()]
    is_share = np.isin(outcomes, (0, 1)).all() and outcomes.sum(axis=0).max() == 1
    return outcomes if is_share and outcomes.any(axis=1).all() else None


def _weights_by_cell(
    data: Data, groups: Codes | None, n_labels: int
) -> tuple[Floats, Floats, Floats]:
    """Return for each cell and label the sum of squared weights, the largest, and sums by group."""
    of_one_copy = data.samples.weights_of_one_copy
    squares, heaviest = np.zeros((2, 4, n_labels))
    by_group, start = np.zeros((4, 0 if groups is None else groups.max() + 1, n_labels)), 0
    for y, p, observed, weights in data.blocks():
        own = slice(start, start + len(y))
        start = own.stop
        each = np.ones(len(y)) if of_one_copy is None else of_one_copy[own]
        weights = each if weights is None else weights
        is_true, is_predicted = y != 0, p != 0
        neither = ~(is_true | is_predicted) & (True if observed is None else observed != 0)
        cells = (is_true & is_predicted, is_predicted & ~is_true, is_true & ~is_predicted, neither)
        for at, is_in in enumerate(cells):
            squares[at] += (weights * each) @ is_in
            heaviest[at] = np.maximum(heaviest[at], (each[:, None] * is_in).max(axis=0))
            if groups is not None:
                np.add.at(by_group[at], groups[own], weights[:, None] * is_in)
    return squares, heaviest, by_group


def _as_heavy_as_unseen(heaviest: Floats) -> Floats:
    """Return the weight that a further sample of each cell could have.

    Weights may follow the true class or the prediction, so it is the lesser of the heaviest with
    the same truth and the heaviest with the same prediction.
    """
    same_truth = np.maximum(heaviest, heaviest[[2, 3, 0, 1]])
    same_prediction = np.maximum(heaviest, heaviest[[1, 0, 3, 2]])
    lesser = np.minimum(same_truth, same_prediction)
    return np.where(lesser > 0, lesser, heaviest.max(axis=0))
