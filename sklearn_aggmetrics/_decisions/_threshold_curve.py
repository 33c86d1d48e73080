"""A measure's value at each cut of a sweep."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._counting import Parts, distinct
from .._counting._by_threshold import Sweep, levels, pool, sweep, two_class_table
from .._input import UNIT_WEIGHTS, SampleWeights
from .._input._data import sample_slices
from .._measures import Measure, get_measure
from .._measures._averaging import Undefined, aggregate, parts_for, score_table
from .._measures._formula import Formula
from .._measures._table_value import table_value
from .._progress import progress
from .._typing import Array, Floats
from ._constraints import Constraints
from ._threshold_input import ThresholdInput

_THRESHOLDS_AT_ONCE = 2**14  # a formula's temporary arrays then stay in the processor's cache


class Objective(NamedTuple):
    """What a cut is judged by."""

    measure: Measure
    operator: str
    undefined: Undefined
    weights: SampleWeights = UNIT_WEIGHTS  # of the data, for smoothing
    constraints: Constraints = Constraints()

    @property
    def sign(self) -> int:
        return self.measure.sign

    @property
    def parts(self) -> Parts:
        """The parts of a count table that the measure and the constraints need."""
        return (*parts_for(self.measure, self.operator), *self.constraints.parts(self.operator))

    def on(self, cells: Array, operator: str | None) -> Floats:
        return aggregate(cells, self.measure, operator, self.undefined, None, self.weights).value

    def at(self, data: ThresholdInput, threshold: Any, notes: list[str] | None = None) -> float:
        """Return what ``score`` returns at these thresholds."""
        table = data.table(threshold, parts_for(self.measure, self.operator))
        return float(table_value(table, self.measure, self.operator, self.undefined, notes))

    def each(self, cells: Array, verbose: int = 0) -> Floats:
        """Evaluate each column of (4, n) cells on its own."""
        runs = (cells[:, run, None].astype(np.float64) for run in _runs(cells.shape[1], verbose))
        return np.concatenate([self.on(run, "binary") for run in runs])


# The mean of this over the samples is the subset accuracy.
_ALL_RIGHT = Measure(
    "subset_accuracy",
    Formula(lambda tp, fp, fn, tn: 1.0 * (fp + fn == 0), vectorized=True),
    get_measure("subset_accuracy").properties,
)


def label_sweeps(data: ThresholdInput, verbose: int = 0) -> Iterator[Sweep]:
    """Sweep each column on its own."""
    columns = progress(data.scores.columns(), data.n_columns, "labels", verbose)
    return (sweep(levels(*column), data.floor) for column in columns)


def shared_curve(
    data: ThresholdInput, objective: Objective, verbose: int = 0
) -> tuple[Sweep, Floats]:
    """Evaluate every cut of two-class data, or every shared cut under micro or samples."""
    if data.classes is not None:
        (counted,) = label_sweeps(data)
        return counted, _two_class_values(data, counted, objective, verbose)
    counted = sweep(pool([levels(*column) for column in data.scores.columns()]), data.floor)
    if objective.operator == "overall":
        objective.at(data, 1.0, [])  # only subset_accuracy applies to multilabel data
        objective = objective._replace(measure=_ALL_RIGHT, operator="samples")
    if objective.operator == "samples":
        return counted, _sample_means(data, counted, objective, verbose)
    return counted, objective.each(counted.cells, verbose)


def _two_class_values(
    data: ThresholdInput, counted: Sweep, objective: Objective, verbose: int
) -> Floats:
    operator = objective.operator
    if operator == "binary":
        return objective.each(counted.cells, verbose)
    assert data.classes is not None
    values = np.empty(counted.cells.shape[1])
    for run in _runs(len(values), verbose):
        positive = counted.cells[:, run].astype(np.float64)
        table = two_class_table(positive, data.classes, data.outline, data.has_labels)
        values[run] = score_table(table, objective.measure, operator, objective.undefined).value
    if not counted.cells[[0, 2], 0].any() or not counted.cells[[1, 3], 0].any():
        # A class that is neither true nor predicted is no label, which changes the two ends.
        for at in (0, -1):
            values[at] = objective.at(data, counted.thresholds(at)[0], [])
    return values


def two_class_shortfall(data: ThresholdInput, counted: Sweep, objective: Objective) -> Floats:
    """Return by how much each threshold of two-class data misses the constraints."""
    assert data.classes is not None
    constraints, operator = objective.constraints, objective.operator
    missed = np.empty(counted.cells.shape[1])
    for run in _runs(len(missed), 0):
        positive = counted.cells[:, run].astype(np.float64)
        table = two_class_table(positive, data.classes, data.outline, data.has_labels)
        missed[run] = constraints.shortfall(table, operator)
    if not counted.cells[[0, 2], 0].any() or not counted.cells[[1, 3], 0].any():
        for at in (0, -1):
            table = data.table(counted.thresholds(at)[0], objective.parts)
            missed[at] = constraints.shortfall(table, operator)
    return missed


def _sample_means(
    data: ThresholdInput, counted: Sweep, objective: Objective, verbose: int
) -> Floats:
    """Follow the mean over the rows as the cut falls.

    Each score that the cut passes changes the value of one row, so the sums that make the mean
    are kept running, rather than taken anew at each cut.
    """
    n_blocks = len(sample_slices(data.scores.samples.count, data.n_columns))
    blocks = progress(data.scores.blocks(), n_blocks, "blocks of rows", verbose)
    parts = zip(*(_sample_changes(*block, objective) for block in blocks), strict=True)
    initial, sample_weights, scores, old, new, weights = map(np.concatenate, parts)
    order = scores.argsort()[::-1]
    old, new, weights = old[order], new[order], weights[order]
    # NaN sorts last, so no score is passed at the cut that has none above it.
    n_passed = len(scores) - scores[order[::-1]].searchsorted(counted.above)
    changes = np.concatenate([initial, np.column_stack([old, new]).ravel()])
    signed = np.concatenate([sample_weights, np.column_stack([-weights, weights]).ravel()])
    at = len(initial) - 1 + 2 * n_passed
    missing, is_worst = np.isnan(changes), np.isinf(changes)
    total = _running_sum(np.where(missing | is_worst, 0.0, changes * signed))[at]
    if is_worst.any():
        total[np.cumsum(is_worst * np.sign(signed))[at] > 0] = -objective.sign * np.inf
    if not missing.any():
        return np.asarray(total / sample_weights.sum())
    n_missing = np.cumsum(missing * np.sign(signed))[at]
    is_defined = n_missing < (1 if objective.undefined == "propagate" else len(initial))
    weight = _running_sum(np.where(missing, 0.0, signed))[at]
    return np.divide(total, weight, out=np.full(len(at), np.nan), where=is_defined)


def _sample_changes(
    y: Array, scores: Array, seen: Array, weights: Floats, objective: Objective
) -> tuple[Array, ...]:
    """Return each row's value with nothing predicted, and the change at each of its scores."""
    order = np.where(seen, scores, -np.inf).argsort(axis=1)[:, ::-1]
    y, scores, seen = (np.take_along_axis(part, order, axis=1) for part in (y, scores, seen))
    tp, fp = (np.pad(part.cumsum(axis=1), ((0, 0), (1, 0))) for part in (y & seen, ~y & seen))
    cells = np.array([tp, fp, tp[:, -1:] - tp, fp[:, -1:] - fp])
    vectors, which = distinct(cells.reshape(4, -1))
    values = objective._replace(weights=UNIT_WEIGHTS).each(vectors)[which].reshape(tp.shape)
    each_entry = np.broadcast_to(weights[:, None], y.shape)
    entries = (part[seen] for part in (scores, values[:, :-1], values[:, 1:], each_entry))
    return values[:, 0], weights, *entries


def _running_sum(terms: Floats) -> Floats:
    """Add up with the rounding errors put back, so that a term taken out leaves no trace."""
    sums = np.cumsum(terms)
    before = np.append(0.0, sums[:-1])
    added = sums - before
    return sums + np.cumsum((before - (sums - added)) + (terms - added))


def _runs(n_thresholds: int, verbose: int) -> Iterator[slice]:
    runs = [
        slice(at, at + _THRESHOLDS_AT_ONCE)
        for at in range(0, max(n_thresholds, 1), _THRESHOLDS_AT_ONCE)
    ]
    return progress(runs, len(runs), "blocks of cuts", verbose)
