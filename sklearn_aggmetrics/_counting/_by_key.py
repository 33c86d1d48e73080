"""A batch of count tables of single-label data, from one bincount with a key for each table.

Only the occupied entries of the confusion matrices are kept. Segments each have their own, as
``ConfusionEntries``. Predictions of the same samples share theirs, as a ``Confusion`` with a
batch axis.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._input._codes import chunks
from .._typing import Array, Bools, Cells, Codes, Floats
from ._single_label import cells_of_samples
from ._table import (
    Confusion,
    CountTable,
    Parts,
    SampleCells,
    distinct,
    needs_confusion,
    true_negatives,
)

_CHUNK = 2**16  # samples; their temporary arrays stay in the processor's cache
_DIRECT_PAIRS = 2**8  # up to here, or if most pairs of classes may occur, each gets an entry


class ConfusionEntries(NamedTuple):
    """Entries of several confusion matrices, with positions among the classes."""

    matrix: Codes  # which matrix each entry belongs to
    true: Codes
    predicted: Codes
    weights: Floats

    def take(self, at: Codes | Bools | slice) -> "ConfusionEntries":
        return ConfusionEntries(
            self.matrix[at], self.true[at], self.predicted[at], self.weights[at]
        )


def summed(entries: ConfusionEntries, n_matrices: int, n_classes: int) -> ConfusionEntries:
    """Add up equal entries, and sort them. Weights of None are 1; entries of weight 0 stay."""
    matrix, true, predicted, weights = entries
    size, pairs = n_classes * n_classes, None
    if n_matrices * size <= min(2 * len(matrix) + _CHUNK, 2**31 - 1):
        return _summed_densely(entries, n_matrices, n_classes)
    keys: Codes = true.astype(np.int64) * n_classes + predicted
    if n_matrices * size >= 2**63:
        pairs, keys = np.unique(keys, return_inverse=True)
        size = len(pairs)
    keys += np.multiply(matrix, size, dtype=np.int64)
    if weights is None:
        used, totals = np.unique(keys, return_counts=True)
    else:
        used, which = np.unique(keys, return_inverse=True)
        totals = np.bincount(which, weights)
    matrix, used = np.divmod(used, size)
    true, predicted = np.divmod(used if pairs is None else pairs[used], n_classes)
    return ConfusionEntries(matrix, true, predicted, totals.astype(np.float64))


def _summed_densely(entries: ConfusionEntries, n_matrices: int, n_classes: int) -> ConfusionEntries:
    size = n_matrices * n_classes * n_classes
    counts = np.zeros(size)
    sums = counts if entries.weights is None else np.zeros(size)
    for at in chunks(len(entries.matrix), _CHUNK):
        keys = np.multiply(entries.matrix[at], n_classes, dtype=np.int32, casting="unsafe")
        keys += entries.true[at]
        keys *= n_classes
        keys += entries.predicted[at]
        places = keys.astype(np.intp)
        np.add.at(counts, places, 1.0)  # bincount would make a new table for each chunk
        if entries.weights is not None:
            np.add.at(sums, places, entries.weights[at])
    used = np.flatnonzero(counts > 0)
    totals = sums.take(used)
    del counts, sums  # fresh memory takes longer to get than to fill, so let this be reused
    rows = used // n_classes
    used -= rows * n_classes
    matrix = rows // n_classes
    rows -= matrix * n_classes
    return ConfusionEntries(matrix, rows, used, totals)


def count_pairs(
    true: Codes, predicted: Codes, weights: Floats, batch: Codes, shape: tuple[int, int]
) -> Confusion:
    """Sum the weight of each pair of classes in each entry of a batch.

    The four arrays are broadcast together. ``shape`` is the size of the batch and the number of
    classes.
    """
    size, n_classes = shape
    keys = true * n_classes + predicted
    if n_classes**2 <= max(_DIRECT_PAIRS, keys.size // size):
        pairs = np.arange(n_classes**2)
    else:
        which, pairs = pd.factorize(keys.ravel())
        keys = which.reshape(keys.shape)
    sums = _sums(batch, keys, weights, size, len(pairs))
    return Confusion(pairs // n_classes, pairs % n_classes, sums)


def table_of_pairs(pairs: Confusion, like: CountTable, parts: Parts) -> CountTable:
    """Return a table of classes with the schema of another, and the batch axis of ``pairs``."""
    size = len(pairs.weights)
    entries = ConfusionEntries(np.arange(size)[:, None], *pairs)
    return _table(like, entries, size, parts, pairs)


def table_of_entries(
    like: CountTable, entries: ConfusionEntries, size: int, parts: Parts
) -> CountTable:
    """Return a table with the schema of another, and a batch axis of ``size`` matrices."""
    matrix, true, predicted, weights = entries
    confusion = None
    if needs_confusion(like, parts):
        n_classes = len(like.classes)
        pairs, which = np.unique(true * n_classes + predicted, return_inverse=True)
        by_matrix = _sums(matrix, which, weights, size, len(pairs))
        confusion = Confusion(pairs // n_classes, pairs % n_classes, by_matrix)
    return _table(like, entries, size, parts, confusion)


def _sums(rows: Codes, columns: Array, weights: Array, height: int, width: int) -> Floats:
    """Sum the weights into a matrix. The three arrays are broadcast together."""
    keys = rows * width + columns
    if weights.shape != keys.shape:
        weights = np.broadcast_to(weights, keys.shape)
    sums = np.bincount(keys.ravel(), weights.ravel(), height * width)
    return sums.astype(np.float64, copy=False).reshape(height, width)


def _table(
    like: CountTable,
    entries: ConfusionEntries,
    size: int,
    parts: Parts,
    confusion: Confusion | None,
) -> CountTable:
    matrix, true, predicted, weights = entries
    n_labels, samples = len(like.labels), None
    if like.task == "ordinal":
        cells = _ordinal_cells(entries, size, n_labels)
    else:
        cells = _one_vs_rest_cells(entries, size, n_labels)
    if "samples" in parts:
        vectors, which = distinct(cells_of_samples(true, predicted, n_labels, like.task))
        by_matrix = _sums(matrix, which, weights, size, vectors.shape[1])
        samples = SampleCells(vectors.astype(np.float64), by_matrix)
    return replace(like, cells=cells, samples=samples, confusion=confusion)


def _one_vs_rest_cells(entries: ConfusionEntries, size: int, n_labels: int) -> Cells:
    matrix, true, predicted, weights = entries
    right = np.flatnonzero(true == predicted)
    errors = weights.copy()
    errors[..., right] = 0

    def by_class(rows: Codes, codes: Codes, own: Floats) -> Floats:
        # One spare column takes the classes that are not scored.
        columns = codes if codes.max(initial=0) <= n_labels else np.minimum(codes, n_labels)
        return _sums(rows, columns, own, size, n_labels + 1)

    def count_again(is_heavy: Bools) -> Floats:
        tn = np.empty(is_heavy.shape)
        # A sample touches two labels at most, so no more are heavy in one matrix.
        for label in (is_heavy.argmax(axis=1), n_labels - 1 - is_heavy[:, ::-1].argmax(axis=1)):
            is_negative = (true != label[matrix]) & (predicted != label[matrix])
            tn[np.arange(size), label] = _sums(matrix, is_negative, weights, size, 2)[:, 1]
        return tn[is_heavy]

    are_shared = matrix.ndim == 2
    tp = by_class(matrix if are_shared else matrix[right], true[right], weights[..., right])
    fp, fn = by_class(matrix, predicted, errors), by_class(matrix, true, errors)
    cells = np.empty((4, size, n_labels))
    cells[0], cells[1], cells[2] = tp[:, :-1], fp[:, :-1], fn[:, :-1]
    totals, touched = (tp + fn).sum(axis=1, keepdims=True), cells[:3].sum(axis=0)
    is_exact = totals.max(initial=0) < 2**53 and (weights == np.rint(weights)).all()
    cells[3] = totals - touched if is_exact else true_negatives(totals, touched, count_again)
    return cells


def _ordinal_cells(entries: ConfusionEntries, size: int, n_labels: int) -> Cells:
    """An entry is a tp below both its classes, an error between them, and a tn from there on.

    For many matrices, running totals are quicker than the tree of ``_ordinal``.
    """
    matrix, true, predicted, weights = entries
    low, high = np.minimum(true, predicted), np.maximum(true, predicted)

    def up_to(classes: Codes, own: Array) -> Floats:
        return _sums(matrix, classes, own, size, n_labels + 1).cumsum(axis=1)[:, :-1]

    def between(own: Floats) -> Floats:
        # A difference of weighted sums is not exactly 0, but a difference of counts is.
        is_occupied = up_to(low, own > 0) > up_to(high, own > 0)
        return np.where(is_occupied, (up_to(low, own) - up_to(high, own)).clip(min=0), 0.0)

    fp, fn = between(weights * (true < predicted)), between(weights * (true > predicted))
    return np.array([up_to(n_labels - low, weights)[:, ::-1], fp, fn, up_to(high, weights)])
