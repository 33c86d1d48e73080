"""The cells at every cut that makes a difference, from one sort of the scores."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._input._labels import as_labels, positions
from .._input._scores import DEFAULT_THRESHOLD
from .._typing import Array, Bools, Cells, Floats
from ._table import Confusion, CountTable, SampleCells


class Levels(NamedTuple):
    """The distinct scores, rising, with the weight of the positives and negatives at each."""

    scores: Array
    positives: Array
    negatives: Array


class Sweep(NamedTuple):
    """Every way to cut some scores, from the lowest cut to the highest.

    All cuts in (below, above] predict the same. A bound is NaN where no score lies on its side.
    """

    below: Array
    above: Array
    cells: Array  # shape (4, n_cuts); may be integers, which a formula must not be given

    def take(self, kept: Bools | slice) -> "Sweep":
        return Sweep(self.below[kept], self.above[kept], self.cells[:, kept])

    def thresholds(self, at: int | Array | slice = slice(None)) -> Floats:
        """Place cuts midway between their bounds, or next to the only finite one.

        The arithmetic is done in the scores' own type, as is the comparison with a cut.
        """
        below, above = np.atleast_1d(self.below[at]), np.atleast_1d(self.above[at])
        with np.errstate(all="ignore"):
            middle = below / 2 + above / 2
            edge = np.where(np.isfinite(below), np.nextafter(below, above.dtype.type("inf")), above)
        # Between neighbouring floats the middle is rounded onto one of them.
        is_inside = (below < middle) & (middle < above)
        thresholds = np.where(is_inside, middle, np.where(np.isfinite(above), above, edge))
        return np.where(np.isnan(thresholds), DEFAULT_THRESHOLD, thresholds).astype(np.float64)


def levels(y: Bools, scores: Array, weights: Floats | None) -> Levels:
    """Group the entries of one column by score."""
    if weights is not None:
        order = scores.argsort()
        y, weights = y.take(order), weights.take(order)
        positives = weights * y
        return _join_ties(scores.take(order), positives, weights - positives)
    # Sorting values is several times quicker than sorting indices, and a stable sort
    # merges two sorted runs in one pass.
    first = np.sort(scores.compress(y))
    both = np.concatenate([first, np.sort(scores.compress(~y))])
    order = both.argsort(kind="stable")
    is_positive = order < len(first)
    return _join_ties(both.take(order), is_positive, ~is_positive)


def pool(columns: Sequence[Levels]) -> Levels:
    """Group the entries of several columns as one."""
    parts = [np.concatenate(part) for part in zip(*columns, strict=True)]
    order = parts[0].argsort()
    return _join_ties(*(part.take(order) for part in parts))


def sweep(grouped: Levels, floor: float | None) -> Sweep:
    """Count the cells at each cut above ``floor``."""
    scores, cells = grouped.scores, _accumulate(grouped.positives, grouped.negatives)
    nothing = np.array([np.nan], dtype=scores.dtype)
    bounds = np.concatenate([nothing, scores, nothing])
    first = 0
    if floor is not None:
        first = int(scores.searchsorted(floor, side="right"))
        bounds[first] = floor
    stop = len(scores) + 1 - bool(len(scores) and scores[-1] == np.inf)  # no cut lies above inf
    return Sweep(bounds[:-1], bounds[1:], cells).take(slice(first, stop))


def _accumulate(positives: Array, negatives: Array) -> Array:
    n_levels = len(positives)
    # Most of the time goes into writing the cells, so plain counts are kept small.
    is_plain = positives.dtype == bool and n_levels < 2**31
    cells = np.zeros((4, n_levels + 1), dtype=np.int32 if is_plain else np.float64)
    tp, fp, fn, tn = cells
    for weights, below, reached in ((positives, fn, tp), (negatives, tn, fp)):
        below[1:] = weights
        np.cumsum(below, dtype=cells.dtype, out=below)
        if is_plain:
            np.subtract(below[-1], below, out=reached)
        else:  # summed from its own end: a difference of weighted sums is not exactly 0
            np.cumsum(weights[::-1], out=reached[-2::-1])
    return cells


def _join_ties(scores: Array, positives: Array, negatives: Array) -> Levels:
    is_new = np.ones(len(scores), dtype=bool)
    np.not_equal(scores[1:], scores[:-1], out=is_new[1:])
    if is_new.all():
        return Levels(scores, positives, negatives)
    starts = np.flatnonzero(is_new)
    sums = (np.add.reduceat(part, starts, dtype=np.float64) for part in (positives, negatives))
    return Levels(scores.take(starts), *sums)


def two_class_table(
    positive: Cells, classes: list[Any], like: CountTable, has_labels: bool
) -> CountTable:
    """Return a table with a threshold axis, from the (4, n) cells of the positive class.

    ``classes`` are the negative and the positive one, and ``like`` is a table of the same data.
    Unless the user gave ``labels``, a class that ``like`` lacks is scored all the same.
    """
    names = as_labels(np.array(classes, dtype=object), "y_true")
    left_out = (positions(like.labels, names) < 0) & has_labels
    order = np.argsort(np.where(left_out, 2, positions(like.labels, names)), kind="stable")
    n_labels = 2 - np.count_nonzero(left_out)
    schema = replace(like.schema, labels=names[order[:n_labels]], others=names[order[n_labels:]])
    # The negative class has the cells of the positive one in reverse: its tp is the other's tn.
    layout = np.array([[3, 2, 1, 0], [0, 1, 2, 3]])[order[:n_labels]].T
    # There are four kinds of sample, and the positive class's cells tell how many of each.
    samples = SampleCells(np.eye(4)[layout].sum(axis=1), positive.T)
    place = order.argsort()
    confusion = Confusion(place[[1, 0, 1, 0]], place[[1, 1, 0, 0]], positive.T)
    cells = positive[layout].transpose(0, 2, 1)
    return replace(like, schema=schema, cells=cells, samples=samples, confusion=confusion)
