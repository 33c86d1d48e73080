"""The cells at every threshold that makes a difference, from one sort of the scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._input._labels import as_labels, positions
from .._input._scores import DEFAULT_THRESHOLD, Entries
from .._typing import Array, Bools, Cells, Codes, Floats, Label
from ._table import Confusion, CountTable, SampleCells


@dataclass(slots=True)
class Ragged:
    """The lengths of consecutive pieces of one array, none of which is empty."""

    lengths: Codes

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def firsts(self) -> Codes:
        return np.asarray(self.lengths.cumsum() - self.lengths)

    @property
    def lasts(self) -> Codes:
        return np.asarray(self.lengths.cumsum() - 1)

    def reduce(self, ufunc: np.ufunc, values: Array) -> Array:
        """Return one value for each piece."""
        if len(self) == 1:
            return np.asarray(ufunc.reduce(values, keepdims=True))
        return np.asarray(ufunc.reduceat(values, self.firsts))

    def spread(self, values: Array) -> Array:
        """Turn one value for each piece into an array that broadcasts against the entries."""
        return values if len(self) == 1 else values.repeat(self.lengths, axis=-1)

    def take(self, kept: Bools) -> "Ragged":
        """Return the pieces of the kept entries. Each piece must keep one."""
        return Ragged(np.add.reduceat(kept, self.firsts, dtype=np.intp))

    def argmax(self, values: Array) -> Codes:
        """Return the position of the first greatest entry of each piece."""
        greatest = np.flatnonzero(values == self.spread(self.reduce(np.maximum, values)))
        return greatest[greatest.searchsorted(self.firsts)]

    def cumsum(self, values: Array) -> Array:
        """Sum within each piece. A difference of two overall sums would lose small weights."""
        sums, firsts = np.empty_like(values), self.firsts
        if values.dtype.kind == "i":
            values.cumsum(out=sums)
            return np.asarray(sums - self.spread(sums[firsts] - values[firsts]))
        powers = np.ceil(np.log2(self.lengths))
        for power in np.unique(powers):  # pieces of similar lengths are padded into one matrix
            lengths = self.lengths[powers == power, None]
            steps = np.arange(lengths.max())
            at, inside = firsts[powers == power, None] + steps, steps < lengths
            sums[at[inside]] = values.take(at, mode="clip").cumsum(axis=1)[inside]
        return sums


class Levels(NamedTuple):
    """The distinct scores, rising, with the weight of the positives and negatives at each."""

    scores: Array
    positives: Array
    negatives: Array


class Sweep(NamedTuple):
    """Every threshold that makes a difference, rising, for one label after another.

    All thresholds in (below, above] predict the same. A bound is NaN where no score lies on its
    side.
    """

    below: Array
    above: Array
    cells: Array  # shape (4, n_thresholds); may be integers, which a formula must not be given
    labels: Ragged  # the thresholds of each label

    def take(self, kept: Bools) -> "Sweep":
        below, above = self.below[kept], self.above[kept]
        return Sweep(below, above, self.cells[:, kept], self.labels.take(kept))

    def with_negatives(self, cells: Cells) -> "Sweep":
        """Add the fn and tn, of shape (2, n_labels), of entries that are never predicted."""
        counts = self.cells.astype(np.float64)
        counts[2:] += self.labels.spread(cells)
        return self._replace(cells=counts)

    def locate(self, thresholds: Floats) -> Codes:
        """Return the position at which each label predicts as it does at its threshold."""
        n_below = self.labels.reduce(np.add, self.above < self.labels.spread(thresholds))
        return np.minimum(self.labels.firsts + n_below, self.labels.lasts)

    def thresholds(self, at: int | Array | slice = slice(None)) -> Floats:
        """Place thresholds midway between their bounds, or next to the only finite one.

        The arithmetic is done in the scores' own type, as is the comparison with a threshold.
        """
        below, above = np.atleast_1d(self.below[at]), np.atleast_1d(self.above[at])
        with np.errstate(all="ignore"):
            middle = below / 2 + above / 2
            edge = np.where(np.isfinite(below), np.nextafter(below, above.dtype.type("inf")), above)
        # Between neighbouring floats the middle is rounded onto one of them.
        is_inside = (below < middle) & (middle < above)
        thresholds = np.where(is_inside, middle, np.where(np.isfinite(above), above, edge))
        return np.where(np.isnan(thresholds), DEFAULT_THRESHOLD, thresholds).astype(np.float64)


def sort_with_order(scores: Array) -> tuple[Array, Codes]:
    """Return the scores in rising order, and the position that each came from.

    Sorting values is several times quicker than ``argsort``, so each position is written into the
    last bits of its score. A second sort mends the order of scores that differ only there.
    """
    last_bits = (1 << len(scores).bit_length()) - 1
    order = scores.astype(np.float64).view(np.int64)
    if order.min(initial=0) < 0:  # the bits of a negative float fall as it rises
        order ^= (order >> 63) & np.iinfo(np.int64).max
    order &= ~last_bits
    order |= np.arange(len(scores))
    order.sort()
    order &= last_bits
    rising = scores.take(order)
    if not (n_wrong := np.count_nonzero(rising[1:] < rising[:-1])):
        return rising, order
    # A stable sort is quick on long sorted runs, and slow otherwise.
    mended = rising.argsort(kind="stable" if 16 * n_wrong < len(scores) else None)
    return rising.take(mended), order.take(mended)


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


def join(sweeps: Sequence[Sweep]) -> Sweep:
    """Put the labels of several sweeps into one."""
    below, above, cells, labels = zip(*sweeps, strict=True)
    lengths = np.concatenate([part.lengths for part in labels])
    return Sweep(np.concatenate(below), np.concatenate(above), np.hstack(cells), Ragged(lengths))


def sweep_each(entries: Entries, floor: float | None) -> Sweep:
    """Count the cells of each label at each of its thresholds above ``floor``."""
    y, scores, weights, lengths = entries
    if len(lengths) == 1:
        return sweep(levels(y, scores, weights), floor)
    label = np.arange(len(lengths), dtype=np.min_scalar_type(len(lengths))).repeat(lengths)
    order = scores.argsort()
    order = order[label[order].argsort(kind="stable")]
    y, scores = y[order], scores[order]
    is_new = np.ones(len(y), dtype=bool)
    is_new[1:] = (scores[1:] != scores[:-1]) | (label[1:] != label[:-1])
    # Each label has one more threshold than it has distinct scores.
    labels = Ragged(np.bincount(label[is_new], minlength=len(lengths)) + 1)
    at, size = is_new.cumsum() - 1 + label, int(labels.lengths.sum())
    below, above = np.full((2, size), np.nan, dtype=scores.dtype)
    above[at] = below[at + 1] = scores
    cells, backwards = np.empty((4, size)), Ragged(labels.lengths[::-1])
    for side, own in enumerate((np.flatnonzero(y), np.flatnonzero(~y))):
        sums = np.bincount(at[own], None if weights is None else weights[order[own]], size)
        cells[side] = backwards.cumsum(sums[::-1])[::-1]
        cells[2 + side] = labels.cumsum(np.roll(sums, 1))
    kept = below != np.inf  # no threshold lies above inf
    if floor is not None:
        kept &= ~(above <= floor)
        below[~(below > floor)] = floor
    counted = Sweep(below, above, cells, labels)
    return counted if kept.all() else counted.take(kept)


def sweep(grouped: Levels, floor: float | None) -> Sweep:
    """Count the cells of one label at each threshold above ``floor``."""
    scores, cells = grouped.scores, running_cells(grouped.positives, grouped.negatives)
    nothing = np.array([np.nan], dtype=scores.dtype)
    bounds = np.concatenate([nothing, scores, nothing])
    first = 0
    if floor is not None:
        first = int(scores.searchsorted(floor, side="right"))
        bounds[first] = floor
    has_infinity = len(scores) and scores[-1] == np.inf  # no threshold lies above that
    stop = len(scores) if has_infinity else len(scores) + 1
    whole = Ragged(np.array([stop - first]))
    return Sweep(bounds[first:stop], bounds[first + 1 : stop + 1], cells[:, first:stop], whole)


def running_cells(positives: Array, negatives: Array) -> Array:
    """Return the cells at each threshold, given what the classes weigh at each rising score."""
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
    positive: Cells, classes: list[Label], like: CountTable, has_labels: bool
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
